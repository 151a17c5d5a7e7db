"""The servers that a repository's `.mcp.json` suggests.

Nothing ever starts from that file. Consent copies one server, as it was shown, into the user's
settings, so a later commit cannot change what runs.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text
from muxdesk.protocol.mcp import OfferedServer, Offers
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.tools.mcp.config import parse_servers
from muxdesk.tools.mcp.variables import in_folder
from muxdesk.workplace.disk import read_file


def find_offers(folders: Iterable[Path], accepted: Mapping[str, McpServerConfig]) -> Offers:
    """Leaves out the servers that are in the settings already."""
    servers, problems = [], []
    for folder in folders:
        file = folder / ".mcp.json"
        try:
            data = read_file(Path(os.path.realpath(file)))
            if data is None:
                continue
            parsed = parse_servers(decode_text(data))
        except MuxdeskError as error:
            problems.append(f"{file}: {error}")
            continue
        problems += [f"{file}: {problem}" for problem in parsed.problems]
        for name, given in parsed.servers.items():
            config = in_folder(given, str(folder))
            if not any(
                replace(config, timeout_secs=a.timeout_secs) == a for a in accepted.values()
            ):
                servers.append(OfferedServer(name, config, str(file)))
    return Offers(tuple(servers), tuple(problems))
