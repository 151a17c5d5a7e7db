"""The TCP ports that processes listen on. It all blocks."""

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from muxdesk.base import platform
from muxdesk.shell.keeper.tree import descendants

_LISTENING = re.compile(r"^ *\d+: (\w+):(\w+) \w+:\w+ 0A(?: +\S+){5} +(\d+)", re.MULTILINE)
_NAMED_BY_LSOF = re.compile(r"^t(IPv[46])\nn\[?(\S+?)\]?:(\d+)$", re.MULTILINE)


class PortFinder:
    """For the processes below one, which share its network."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._last: tuple[dict[str, tuple[int, str]], dict[int, str]] = {}, {}

    def find(self) -> dict[int, str]:
        """Each port, with an address at which it answers."""
        if not platform.IS_LINUX:
            pids = ",".join(map(str, descendants(self._pid)))
            return _by_port(_from_lsof("-a", "-p", pids)) if pids else {}
        # Looking at every process is the costly part, so it waits for a change in the table.
        if (table := _sockets_beside(self._pid)) != self._last[0]:
            own = table.keys() & _open_files(descendants(self._pid))
            self._last = table, _by_port([table[each] for each in own])
        return self._last[1]


def ports_of_this_machine() -> Collection[int]:
    return _by_port(_sockets_beside(os.getpid()).values() if platform.IS_LINUX else _from_lsof())


def _by_port(sockets: Collection[tuple[int, str]]) -> dict[int, str]:
    everywhere = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    found = ((port, everywhere.get(address, address)) for port, address in sockets)
    # Of several addresses for one port, the last counts.
    return dict(sorted(found, key=lambda each: (each[0], ip_address(each[1]).is_loopback, each)))


def _sockets_beside(pid: int) -> dict[str, tuple[int, str]]:
    """All that listen in its network, by the name that a link in /proc gives them."""
    found = {}
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for host, port, inode in _LISTENING.findall(
                Path(f"/proc/{pid}/net/{table}").read_text()
            ):
                words = (struct.pack("=I", int(each, 16)) for each in re.findall(".{8}", host))
                address = ip_address(b"".join(words))
                plain = getattr(address, "ipv4_mapped", None) or address
                found[f"socket:[{inode}]"] = int(port, 16), str(plain)
    return found


def _open_files(pids: Collection[int]) -> set[str]:
    names = set()
    for pid in pids:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    names.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return names


def find_lsof() -> str | None:
    return shutil.which("lsof", path="/usr/sbin:/usr/bin")


def _from_lsof(*selection: str) -> list[tuple[int, str]]:
    if not (lsof := find_lsof()):
        return []
    command = [lsof, "-nP", "-iTCP", "-sTCP:LISTEN", "-Ftn", *selection]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return [
        (int(port), host.replace("*", "::" if family == "IPv6" else "0.0.0.0"))
        for family, host, port in _NAMED_BY_LSOF.findall(listing)
    ]
