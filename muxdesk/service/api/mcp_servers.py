"""The MCP servers in the settings, and those that repositories offer."""

import asyncio
from itertools import count

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.service.core import Core
from muxdesk.storage.settings import McpServerConfig, Settings
from muxdesk.storage.settings.schema import show_key
from muxdesk.tools.mcp.config import (
    ParsedServers,
    default_name,
    parse_servers,
    server_name,
    typed_server,
)
from muxdesk.tools.mcp.hub import ServerStatus
from muxdesk.tools.mcp.repository import OfferedServer, Offers, find_offers
from muxdesk.workplace.workplace import Workplace

_RECENT_FOLDERS = 10


@record
class ConfiguredServer:
    name: str
    config: McpServerConfig
    status: ServerStatus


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
        self._core.settings_file.unset(_key(name))
        self._core.settings_changed()
        # Or a later server of the same name would be on in these sessions, unasked.
        for session in self._core.store.sessions():
            if name in session.mcp_servers:
                others = tuple(each for each in session.mcp_servers if each != name)
                self._core.journal.update(session.id, mcp_servers=others)
        await self._core.mcp.remove(name)

    async def restart_server(self, name: str) -> ServerStatus:
        settings = self._core.settings
        if name not in settings.mcp:
            raise MuxdeskError(f"There is no MCP server {name!r} in the settings.")
        await self._core.mcp.restart(name, settings)
        return self._core.mcp.status(name)

    async def offered_servers(self, folder: str | None) -> Offers:
        """What the folder's repository suggests and the user has not accepted."""
        self._folder_in_view = folder
        return await asyncio.to_thread(_offers, [folder], self._core.settings)

    async def recent_offers(self) -> Offers:
        """For recent sessions' folders and the one last asked about, which may have no session."""
        used = dict.fromkeys(
            each.folder for each in self._core.store.sessions() if not each.archived
        )
        folders = [self._folder_in_view, *list(used)[:_RECENT_FOLDERS]]
        return await asyncio.to_thread(_offers, folders, self._core.settings)

    async def accept_server(self, offer: OfferedServer) -> str:
        return await self.add_server(offer.name, offer.config)


def _offers(folders: list[str | None], settings: Settings) -> Offers:
    places = (
        place for folder in folders if folder for place in Workplace.at(folder).folders_from_root
    )
    return find_offers(dict.fromkeys(places), settings.mcp)


def _key(name: str) -> str:
    return show_key(("mcp", name))
