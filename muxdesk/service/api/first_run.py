"""The three ways to start: a key, a local server, or the tour."""

from collections.abc import Callable
from contextlib import aclosing

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import split_model
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.providers import LocalServer, PullProgress
from muxdesk.providers import local, tour
from muxdesk.service.api.chat import Chat
from muxdesk.service.api.config import Config
from muxdesk.service.api.sessions import Sessions
from muxdesk.service.core import Core


class FirstRun:
    def __init__(self, core: Core, config: Config, sessions: Sessions, chat: Chat) -> None:
        self._core = core
        self._config = config
        self._sessions = sessions
        self._chat = chat
        self._found_at: dict[str, str] = {}

    async def use_key(self, provider: str, key: str) -> bool:
        """Keeps the key only if the provider accepts it. False if there is no keyring for it."""
        if not key.strip():
            raise MuxdeskError("Paste a key first.")
        await self._config.test_connection(provider, key)
        in_keyring = await self._config.set_key(provider, key)
        if model := self._core.gateway.default_model(provider):
            self._core.change_setting("model", model)
        return in_keyring

    async def find_local_servers(self) -> tuple[LocalServer, ...]:
        servers = await local.find_local_servers(self._local_urls())
        self._found_at = {server.provider: server.base_url for server in servers}
        return servers

    async def use_local_model(self, model: str) -> None:
        provider, _ = split_model(model)
        await self._config.enable_provider(provider)
        if (url := self._found_at.get(provider)) and url != self._local_urls()[provider]:
            self._core.change_setting(f"providers.{provider}.base_url", url)
        await self._core.gateway.discover(provider)
        self._core.change_setting("model", model)

    async def pull_ollama_model(self, name: str, report: Callable[[PullProgress], None]) -> str:
        """Returns the model's full name once Ollama has it."""
        name = name.strip().removeprefix("ollama:")
        if not name:
            raise MuxdeskError("Type a model's name first, such as qwen3.")
        async with aclosing(local.pull_ollama_model(self._local_urls()["ollama"], name)) as steps:
            async for progress in steps:
                report(progress)
        return f"ollama:{name if ':' in name else name + ':latest'}"

    async def start_tour(self) -> Session:
        session = await self._sessions.create(model=tour.MODEL, access="ask", title=tour.TITLE)
        await self._chat.send(session.id, [Text(tour.OPENING)])
        return session

    def _local_urls(self) -> dict[str, str]:
        providers = self._core.gateway.providers()
        return {each.name: each.base_url for each in providers if each.name in local.DEFAULT_URLS}
