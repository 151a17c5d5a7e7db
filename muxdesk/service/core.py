"""The parts that the whole service shares."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from muxdesk.base.home import Home
from muxdesk.conversation.events import Alert, SettingsChanged
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import Request, StreamItem
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import Purpose, Usage
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.experiments import for_chat
from muxdesk.protocol.settings.schema import show_key
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.gateway import Gateway
from muxdesk.providers.retries import RetryPolicy
from muxdesk.service.event_stream import EventStream
from muxdesk.service.journal import Journal
from muxdesk.service.shell_variables import ShellVariables
from muxdesk.service.visitor import Visitor
from muxdesk.storage.keys import KeyStore
from muxdesk.storage.settings import Settings
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.storage.settings.strays import withheld_vendors
from muxdesk.storage.settings.values import InvalidSettingError
from muxdesk.storage.store import Store

if TYPE_CHECKING:
    from muxdesk.base.secrets.masker import Masker
    from muxdesk.providers.model import Model
    from muxdesk.system1.output_filter import OutputFilter
    from muxdesk.tools.mcp.hub import McpHub


class Core:
    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.events = EventStream()
        self.store = Store(home)
        self.journal = Journal(self.store, self.events, self.masker)
        self.settings_file = SettingsFile(home)
        self.keys = KeyStore()
        self.visitor = Visitor.current
        self.gateway = Gateway(home, self._key, self.masker, self.check_settings, self._agent_model)
        self._override: Callable[[Settings], Settings] = lambda settings: settings
        self._keys_sought: set[str] = set()
        self._seeking_keys = asyncio.Lock()
        # The ability of a program that holds the service itself. Other clients state their own.
        self.answers_questions = False
        self._announced: set[str] = set()
        self.shell_variables = ShellVariables(self.settings_changed)
        self._model_notices = self._configure_gateway()
        if self.visitor:
            # `ssh` starts a command with a bare environment, and the host's own keys come first.
            self.shell_variables.start_reading()
        else:
            with suppress(OSError):
                home.only_linked.unlink()

    # The first paint needs neither of these two, so they are not even imported until used.
    @cached_property
    def output_filter(self) -> "OutputFilter":
        from muxdesk.system1.output_filter import OutputFilter

        return OutputFilter(self.gateway)

    @cached_property
    def mcp(self) -> "McpHub":
        from muxdesk.tools.mcp.hub import McpHub

        return McpHub(self.home, self.events.emit, self.keys)

    @property
    def settings(self) -> Settings:
        self.reload_settings()
        return self._override(self.stored_settings)

    @property
    def stored_settings(self) -> Settings:
        """As last read. On a host, with those that the user's computer has brought."""
        own = self.settings_file.current
        return self.visitor.applied_to(own) if self.visitor else own

    def settings_for(self, session: Session) -> Settings:
        """A chat's own choice goes over the file's, and this process's over both."""
        self.reload_settings()
        return self._override(for_chat(self.stored_settings, session))

    def reload_settings(self) -> None:
        """The CLI or an editor may have changed the file."""
        if self.settings_file.reload_if_changed():
            self.settings_changed()

    def check_settings(self) -> None:
        """Raises while a mistake in the file leaves it unknown where prompts may go."""
        self.reload_settings()
        self.settings_file.check()
        if self.visitor and self.visitor.visit.refusal:
            raise InvalidSettingError(self.visitor.visit.refusal)

    def change_setting(self, key: str, value: object) -> Settings:
        self.settings_file.set(key, value)
        self.settings_changed()
        return self.settings

    def override_settings(self, override: Callable[[Settings], Settings]) -> None:
        """Changes the settings for this process alone."""
        self._override = override

    def settings_changed(self) -> None:
        self._model_notices = self._configure_gateway()
        self.announce_notices()
        self.events.emit(SettingsChanged())

    def announce_notices(self) -> None:
        notices = [*self.store.notices, *self.settings_file.warnings, *self._model_notices]
        for notice in notices:
            if notice not in self._announced:
                self.events.emit(Alert("warning", notice))
        self._announced = set(notices)

    def masker(self, session_id: str | None = None) -> "Masker":
        """It also knows what was masked in this chat, or else in the one whose turn is calling."""
        from muxdesk.storage.known_secrets import masker_for, memory_of

        memory = memory_of(self.store, self.home, session_id) if session_id else None
        return masker_for(self._override(self.stored_settings), memory)

    def chat_masker(self, chat_id: str) -> "Masker":
        """For a session that is known to be no sub-agent. It does not wait for the database."""
        from muxdesk.storage.known_secrets import masker_for, memory_of_chat

        return masker_for(self._override(self.stored_settings), memory_of_chat(self.home, chat_id))

    async def learn_stored_keys(self) -> None:
        """A key in the keyring can be masked only once it is read. Callers keep their order."""
        async with self._seeking_keys:
            settings = self.stored_settings
            # A stored key has an entry in the settings, and needless look-ups wake the keyring.
            names = {
                each.name
                for each in self.gateway.providers()
                if each.name in settings.providers and not os.environ.get(each.key_env)
            }
            if settings.tools.mask_secrets and (new := names - self._keys_sought):
                await asyncio.to_thread(lambda: [self.keys.get(name) for name in new])
                self._keys_sought |= new

    def facts(self, model: str) -> ModelFacts:
        return self.gateway.facts(model)

    def stream(
        self, request: Request, session_id: str, purpose: Purpose
    ) -> AsyncGenerator[StreamItem, None]:
        return self.gateway.stream(request, bill=self.bill(session_id, purpose, request.model))

    def bill(self, session_id: str, purpose: Purpose, model: str) -> Callable[[Usage], None]:
        """Adds the cost of every attempt to the session's usage."""

        def bill(usage: Usage) -> None:
            # A full disk must not cost the reply, and storing that reports it.
            with suppress(StorageError):
                self.store.add_usage(session_id, purpose, usage, model=model)

        return bill

    async def close(self) -> None:
        if "mcp" in self.__dict__:
            await self.mcp.close()
        await self.gateway.close()
        self.store.close()

    def _key(self, name: str) -> str | None:
        """A provider's key, or a secret header. It may wait: call it in a thread."""
        if (key := self.keys.get(name)) or not self.visitor:
            return key
        providers = {each.name: each for each in self.gateway.providers()}
        provider, host = providers[name.partition("/")[0]], self.visitor.visit.host
        if key := self.visitor.borrow(name, provider.base_url):
            # The turn may need its side models when the user's computer is gone.
            for side in filter(None, map(providers.get, _side_providers(self.stored_settings))):
                if not (os.environ.get(side.key_env) or self.keys.get(side.name)):
                    self.visitor.borrow(side.name, side.base_url, wait=False)
        elif provider.needs_key and name == provider.name:
            raise ProviderError(
                "setup",
                f"{host} has no key for {provider.title}, and none was lent. Set "
                f"{provider.key_env} there. To lend yours, add it in Settings and run: "
                f"muxdesk config {show_key(('hosts', host, 'lend_keys'))} true",
            )
        return key

    def _agent_model(self, model: str) -> "Model":
        from muxdesk.agents.catalog import AgentModel

        return AgentModel(self.stored_settings, self.store, model)

    def _configure_gateway(self) -> list[str]:
        settings = self.stored_settings
        self.shell_variables.adopt_for(settings)
        network = settings.network
        retry = RetryPolicy(network.attempts, network.retry_delay_secs, network.stall_secs)
        withheld = withheld_vendors(settings)
        if self.visitor:
            withheld |= self.visitor.withheld(self.settings_file.current)
        return self.gateway.configure(settings.providers, retry, withheld)


def _side_providers(settings: Settings) -> set[str]:
    system1 = settings.system1.model * settings.experiments.system1
    search = settings.search.model * (settings.search.enabled and not settings.search.searxng_url)
    models = system1, settings.compaction.model, settings.tools.subagent_model, search
    return {model.partition(":")[0] for model in models}
