"""A provider's headers and deployments, and trying one of its models."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import aclosing

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import ProviderConfig, normalize_model
from muxdesk.protocol.providers import FROM_KEYRING, ModelFinding
from muxdesk.protocol.settings.schema import show_key
from muxdesk.providers.headers import is_sendable, keyring_name
from muxdesk.service.core import Core


class Providers:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def check_model(self, model: str, report: Callable[[ModelFinding], object]) -> None:
        """Makes up to three small requests, which cost what the model costs."""
        from muxdesk.service.model_check import ModelCheck

        self._core.check_settings()
        async with aclosing(ModelCheck(self._core, normalize_model(model)).findings()) as findings:
            async for finding in findings:
                report(finding)
        self._core.settings_changed()

    async def set_header(self, provider: str, name: str, value: str, *, secret: bool) -> None:
        """A secret goes to the keyring, and the settings get only a reference to it."""
        name, value = name.strip().removesuffix(":"), value.strip()
        if not value or not is_sendable(name, value):
            raise MuxdeskError(
                "A header needs a name of letters, digits and hyphens, and a line of ASCII as its "
                "value."
            )
        await self.remove_header(provider, name)
        if secret:
            await asyncio.to_thread(self._core.keys.set, keyring_name(provider, name), value)
        headers = {**self._config(provider).headers, name: FROM_KEYRING if secret else value}
        self._core.change_setting(show_key(("providers", provider, "headers")), headers)

    async def remove_header(self, provider: str, name: str) -> None:
        kept = dict(self._config(provider).headers)
        for each in [each for each in kept if each.lower() == name.lower()]:
            if FROM_KEYRING in kept.pop(each):
                await asyncio.to_thread(self._core.keys.delete, keyring_name(provider, each))
            self._core.change_setting(show_key(("providers", provider, "headers")), kept)

    async def forget(self, provider: str) -> None:
        """Its settings, its key and its secret headers."""
        for header in self._config(provider).headers:
            await self.remove_header(provider, header)
        await asyncio.to_thread(self._core.keys.delete, provider)
        self._core.settings_file.unset(show_key(("providers", provider)))
        self._core.settings_changed()

    async def deployments(self, provider: str) -> Mapping[str, str]:
        """Each of its typed models that is the same as a known one, with that one's name."""
        gateway, names = self._core.gateway, self._config(provider).models
        known = {name: gateway.same_as(f"{provider}:{name}") for name in names}
        return {name: model for name, model in known.items() if model}

    async def add_deployment(self, provider: str, name: str, same_as: str) -> None:
        if not (name := name.strip()):
            raise MuxdeskError("Type the deployment's name first.")
        await self._core.gateway.set_same_as(f"{provider}:{name}", same_as)
        self._set_models(provider, [*self._config(provider).models, name])

    async def remove_deployment(self, provider: str, name: str) -> None:
        await self._core.gateway.set_same_as(f"{provider}:{name}", None)
        self._set_models(provider, [each for each in self._config(provider).models if each != name])

    def _set_models(self, provider: str, names: list[str]) -> None:
        key = show_key(("providers", provider, "models"))
        self._core.change_setting(key, tuple(dict.fromkeys(names)))

    def _config(self, provider: str) -> ProviderConfig:
        return self._core.settings.providers.get(provider, ProviderConfig())
