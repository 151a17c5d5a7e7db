"""The MCP servers in the settings, and those that repositories offer."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from itertools import count

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text, UserPart
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.mcp import (
    ConfiguredServer,
    McpPrompt,
    OfferedServer,
    Offers,
    ParsedServers,
    ServerStatus,
)
from muxdesk.protocol.settings.schema import show_key
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.service.core import Core
from muxdesk.storage.settings import Settings
from muxdesk.tools.mcp.caller import Caller
from muxdesk.tools.mcp.config import default_name, parse_servers, server_name, typed_server
from muxdesk.tools.mcp.prompts import prompt_arguments
from muxdesk.tools.mcp.repository import find_offers
from muxdesk.tools.mcp.server import Server
from muxdesk.workplace.workplace import Workplace

_RECENT_FOLDERS = 10
# Stands for whichever chat is in view, among those that keep a server running.
_IN_VIEW = "in-view"


class McpServers:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._folder_in_view: str | None = None

    async def servers(self) -> list[ConfiguredServer]:
        return [
            ConfiguredServer(name, config, self._core.mcp.status(name))
            for name, config in sorted(self._core.settings.mcp.items())
        ]

    async def add_server(self, name: str, config: McpServerConfig) -> str:
        """Returns the name it is saved under: numbered, if another server has the one given."""
        base, taken = server_name(name), self._core.settings.mcp
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        name = next(each for each in names if taken.get(each, config) == config)
        self._core.change_setting(_key(name), config)
        return name

    async def add_typed(self, name: str, target: str, pairs: str) -> ParsedServers:
        config = typed_server(target, pairs)
        name = await self.add_server(name.strip() or default_name(config), config)
        return ParsedServers({name: config}, ())

    async def import_json(self, text: str) -> ParsedServers:
        """Adds the servers, and returns them under the names that they were given."""
        parsed = await asyncio.to_thread(parse_servers, text)
        added = {await self.add_server(name, each): each for name, each in parsed.servers.items()}
        return ParsedServers(added, parsed.problems)

    async def remove_server(self, name: str) -> None:
        if (config := self._core.settings.mcp.get(name)) and config.url:
            with suppress(MuxdeskError):
                await self.sign_out(name)
        self._core.settings_file.unset(_key(name))
        self._core.settings_changed()
        # Or a later server of the same name would be on in these sessions, unasked.
        for session in self._core.store.sessions():
            if name in session.mcp_servers:
                others = tuple(each for each in session.mcp_servers if each != name)
                self._core.journal.update(session.id, mcp_servers=others)
        await self._core.mcp.remove(name)

    async def restart_server(self, name: str) -> ServerStatus:
        await self._core.mcp.restart(name, self._settings_with(name))
        return self._core.mcp.status(name)

    async def sign_in(self, name: str) -> ServerStatus:
        """Opens the browser, and waits for the user for up to five minutes."""
        await self._core.mcp.sign_in(name, self._settings_with(name))
        return self._core.mcp.status(name)

    async def sign_out(self, name: str) -> None:
        await self._core.mcp.sign_out(name, self._settings_with(name))

    async def prompts(self, chat: Session) -> list[McpPrompt]:
        """Of the chat in view, which need not be stored. It starts that chat's servers."""
        servers = await self._servers_in_view(chat)
        return [each for server in servers if server.offering for each in server.offering.prompts]

    async def expand_prompt(self, chat: Session, prompt: McpPrompt, typed: str) -> list[UserPart]:
        arguments, caller = prompt_arguments(prompt, typed), Caller()
        servers = {server.name: server for server in await self._servers_in_view(chat)}
        if prompt.server not in servers:
            raise MuxdeskError(f"The MCP server {prompt.server} is no longer on in this chat.")
        reply = await servers[prompt.server].send(
            lambda link: link.prompt(prompt.name, arguments, caller), caller
        )
        if reply.failed or not (reply.text.strip() or reply.images):
            raise MuxdeskError(f"{prompt.server} gave no prompt. {reply.text[:500]}".strip())
        left_out = "".join(f"\n[Left out: {blob.media_type} content]" for blob in reply.blobs)
        return [Text(reply.text + left_out), *reply.images]

    async def offered_servers(self, folder: str | None) -> Offers:
        """What the folder's repository suggests and the user has not accepted."""
        self._folder_in_view = folder
        return await asyncio.to_thread(_offers, [folder], self._core.settings)

    async def recent_offers(self) -> Offers:
        """For recent sessions' folders and the one last asked about, which may have no session."""
        used = dict.fromkeys(
            each.project_folder for each in self._core.store.sessions() if not each.archived
        )
        folders = [self._folder_in_view, *list(used)[:_RECENT_FOLDERS]]
        return await asyncio.to_thread(_offers, folders, self._core.settings)

    async def accept_server(self, offer: OfferedServer) -> str:
        return await self.add_server(offer.name, offer.config)

    async def _servers_in_view(self, chat: Session) -> list[Server]:
        return await self._core.mcp.use(replace(chat, id=_IN_VIEW), self._core.settings)

    def _settings_with(self, name: str) -> Settings:
        settings = self._core.settings
        if name not in settings.mcp:
            raise MuxdeskError(f"There is no MCP server {name!r} in the settings.")
        return settings


def _offers(folders: list[str | None], settings: Settings) -> Offers:
    places = (
        place for folder in folders if folder for place in Workplace.at(folder).folders_from_root
    )
    return find_offers(dict.fromkeys(places), settings.mcp)


def _key(name: str) -> str:
    return show_key(("mcp", name))
