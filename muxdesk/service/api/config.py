"""Settings, keys, providers, models and disk use."""

import asyncio
import math
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from muxdesk.base.app_log import app_log_path, keep_secret
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.conversation.models import ModelFacts, ProviderConfig, normalize_model, split_model
from muxdesk.protocol.config import Configuration, DiskUse, OwnFiles, Troubles
from muxdesk.protocol.providers import KeySource, ProviderInfo, ProviderStatus
from muxdesk.protocol.settings.schema import describe, show_key
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.headers import clean_key
from muxdesk.service.api import session_options
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.storage import log_files
from muxdesk.storage.settings import Settings
from muxdesk.workplace.checkpoints.sweeping import sweep

# With less than this free, a disk counts as full.
_LEAST_FREE_BYTES = 2**20


class Config:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def settings(self) -> Settings:
        return self._core.settings

    async def current(self, *, wait_for_a_model: bool = False) -> Configuration:
        """With `wait_for_a_model`, if there is none, it first waits for the shell's keys."""
        core, shell = self._core, self._core.shell_variables
        shell.start_reading()
        if wait_for_a_model and not session_options.defaults(core).model:
            await shell.wait()
        return Configuration(core.settings, session_options.defaults(core), shell.pending)

    async def own_files(self) -> OwnFiles:
        home = self._core.home
        log = app_log_path(home)
        written = log if log.exists() else None
        return OwnFiles(home.data, home.settings_file, home.model_overrides, written)

    async def set(self, key: str, value: object) -> Settings:
        return self._core.change_setting(key, value)

    async def set_all(self, values: Mapping[str, object]) -> None:
        for key, value in values.items():
            self._core.change_setting(key, value)

    async def zoom_by(self, percent: int) -> None:
        """From the stored zoom, so that quick steps add up. It stops at the setting's limits."""
        key = "appearance.zoom_percent"
        shape, wanted = describe(key).shape, self._core.settings.appearance.zoom_percent + percent
        assert shape.low is not None and shape.high is not None
        self._core.change_setting(key, max(shape.low, min(shape.high, wanted)))

    async def unset(self, key: str) -> Settings:
        self._core.settings_file.unset(key)
        self._core.settings_changed()
        return self._core.settings

    async def reset(self) -> Path | None:
        """Goes back to the defaults. Returns where the settings file is kept, if there was one."""
        kept = self._core.settings_file.reset()
        self._core.settings_changed()
        return kept

    async def troubles(self) -> Troubles:
        core = self._core
        core.reload_settings()
        is_full = core.store.is_cramped
        with suppress(OSError):
            disk = shutil.disk_usage(core.home.data)
            # Some network file systems report no size at all.
            is_full = is_full or disk.free < _LEAST_FREE_BYTES < disk.total
        return Troubles(tuple(core.settings_file.faults), is_full)

    async def add_rule(self, rule: ApprovalRule) -> bool:
        """Takes a rule as typed. True if it is so broad that no prompt would have offered it."""
        from muxdesk.tools.command_rules import checked_rule, is_broad

        rule = await asyncio.to_thread(checked_rule, rule)
        self._core.settings_file.update(
            "rules", lambda now: tuple(dict.fromkeys((*now.rules, rule)))
        )
        self._core.settings_changed()
        return is_broad(rule.prefix)

    async def remove_rule(self, rule: ApprovalRule) -> None:
        self._core.settings_file.update(
            "rules", lambda now: tuple(each for each in now.rules if each != rule)
        )
        self._core.settings_changed()

    async def providers(self) -> list[ProviderStatus]:
        await self._core.shell_variables.wait()
        self._core.reload_settings()
        known = self._core.gateway.providers()
        return await asyncio.to_thread(lambda: [self._status(info) for info in known])

    async def enable_provider(self, provider: str) -> None:
        """Lists a preset in the settings, which is what puts its models on offer."""
        if provider.strip().lower() not in self._core.settings.providers:
            self._core.change_setting(show_key(("providers", provider)), ProviderConfig())

    async def set_key(self, provider: str, key: str) -> bool:
        """False if there is no keyring, and the key lasts only for this run."""
        in_keyring = await asyncio.to_thread(self._core.keys.set, provider, clean_key(key))
        await self.enable_provider(provider)
        self._core.settings_changed()
        return in_keyring

    async def delete_key(self, provider: str) -> None:
        await asyncio.to_thread(self._core.keys.delete, provider)
        self._core.settings_changed()

    async def keyring_problem(self) -> str | None:
        return await asyncio.to_thread(self._core.keys.problem)

    async def test_connection(self, provider: str, key: str | None = None) -> tuple[str, ...]:
        """The models that the provider lists. `key` is tried and not kept."""
        await self._core.shell_variables.wait()
        self._core.check_settings()
        tried = clean_key(key or "")
        keep_secret(tried)
        models = await self._core.gateway.discover(provider, key=tried or None)
        self._core.events.emit(events.SettingsChanged())
        return models

    async def list_models(self, provider: str, key: str | None = None) -> tuple[str, ...] | None:
        """As `test_connection`, but None for a server that has typed models in place of a list."""
        try:
            return await self.test_connection(provider, key)
        except ProviderError as error:
            config = self._core.settings.providers.get(provider)
            if error.cause == "no_api" and config and config.models:
                return None
            raise

    async def connect(
        self, provider: str, key: str | None = None
    ) -> tuple[tuple[str, ...] | None, list[str]]:
        """Enables a provider that answers. Returns `list_models`, and its models now on offer."""
        listed = await self.list_models(provider, key)
        await self.enable_provider(provider)
        offered = (each.id for each in await self.models())
        return listed, [model for model in offered if split_model(model)[0] == provider]

    async def models(self) -> list[ModelFacts]:
        gateway = self._core.gateway
        usable = [each.name for each in await self.providers() if each.usable]
        return [gateway.facts(model) for name in usable for model in gateway.known_models(name)]

    async def refresh_models(self) -> list[str]:
        """Asks every usable provider for its models. Returns why some did not answer."""

        async def refresh(provider: str) -> str | None:
            try:
                await self.list_models(provider)
            except MuxdeskError as error:
                return str(error)
            return None

        self._core.check_settings()
        # A list is not worth borrowing a key for.
        usable = [it.name for it in await self.providers() if it.usable and it.key_source != "lent"]
        problems = await asyncio.gather(*map(refresh, usable))
        self._core.settings_changed()
        return list(filter(None, problems))

    async def facts(self, model: str) -> ModelFacts:
        self._core.reload_settings()
        return self._core.facts(normalize_model(model))

    async def cheap_model(self, model: str) -> str | None:
        """A model fit for System 1 from the same provider, so that it needs no other key."""
        provider, _ = split_model(model)
        known = any(each.name == provider for each in self._core.gateway.providers())
        return self._core.gateway.cheap_model(provider) if known else None

    async def sandbox_problem(self) -> str | None:
        from muxdesk.shell.sandbox import sandbox_problem

        return await asyncio.to_thread(sandbox_problem)

    async def disk_use(self) -> DiskUse:
        return await asyncio.to_thread(log_files.disk_use, self._core.home)

    async def clear_logs(self, older_than_days: float = 0) -> int:
        """Returns the bytes freed. The logs of running commands stay."""
        running = {job.log_id for job in self._runtimes.running_jobs()}
        return await asyncio.to_thread(
            log_files.delete_logs, self._core.home, older_than_days, running
        )

    async def purge_deleted_chats(self) -> int:
        """Returns the bytes freed."""
        before = await self.disk_use()
        await asyncio.to_thread(self._core.store.purge_deleted, -math.inf)
        await asyncio.to_thread(sweep, self._core.store, self._core.home)
        return max(0, before.total_bytes - (await self.disk_use()).total_bytes)

    async def apply_retention(self) -> None:
        if days := self._core.settings.storage.log_retention_days:
            await self.clear_logs(days)

    def _status(self, info: ProviderInfo) -> ProviderStatus:
        keys = self._core.keys
        source: KeySource | None = None
        if key := os.environ.get(info.key_env, "").strip():
            source = "environment"
        # A stored key has an entry in the settings, and needless look-ups wake the keyring.
        elif info.configured and (key := keys.get(info.name) or ""):
            source = "run" if keys.is_for_this_run(info.name) else "keyring"
        elif self._core.visitor and self._core.visitor.offers(info.name, info.base_url):
            source = "lent"
        answered = self._core.gateway.has_answered(info.name, key)
        return ProviderStatus(**asdict(info), key_source=source, answered=answered)
