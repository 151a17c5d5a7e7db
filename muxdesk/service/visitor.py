"""On a host: the settings that the user's computer has brought, and the keys that it lends.

All of it stays in this process's memory.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from muxdesk.base.app_log import keep_secret
from muxdesk.base.memo import remember_last
from muxdesk.protocol import hosts
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.settings.tables import SearchSettings
from muxdesk.storage.settings import Settings

# The user may be asked first, or be offline.
_LENDING_SECS = 10 * 60


class Visitor:
    """A process that a link has started has one, which its `Core` finds in `current`."""

    current: "Visitor | None" = None

    def __init__(self, clients: Callable[[], Sequence[Channel]]) -> None:
        self.visit = hosts.Visit("", Settings(), "", {}, False, {}, {})
        self.on_change: Callable[[], object] = lambda: None
        self._clients = clients
        self._answered = threading.Condition()
        # Each key, with the address that it was lent for.
        self._lent: dict[str, tuple[str, str]] = {}
        self._awaited: set[str] = set()
        self._merged = remember_last(partial(_merged, self.visit.settings))

    def takes(self, message: object) -> bool:
        """On a thread of the link."""
        with self._answered:
            if isinstance(message, hosts.Visit):
                self._merged = remember_last(partial(_merged, message.settings))
                self.visit = message
                if message.recalls_keys:
                    self._lent.clear()
                # The user may have replaced one.
                self._ask_for(self._lent.keys() & message.keys.keys())
                self.on_change()
            elif isinstance(message, hosts.KeyLent):
                if message.key and message.name in self.visit.keys:
                    keep_secret(message.key)
                    self._lent[message.name] = message.key, self.visit.keys[message.name]
                self._awaited.discard(message.name)
                self._answered.notify_all()
        return isinstance(message, hosts.Visit | hosts.KeyLent)

    def folder_meant(self, typed: str) -> str:
        """The user's shell has turned `~/app` into a path on their own computer."""
        path, theirs = Path(os.path.expanduser(typed)), self.visit.home_folder
        if theirs and path.is_relative_to(theirs) and not os.path.isdir(path):
            path = Path.home() / path.relative_to(theirs)
        return str(path)

    def applied_to(self, own: Settings) -> Settings:
        return self._merged(own)

    def withheld(self, own: Settings) -> Mapping[str, str]:
        brought = self.visit.settings
        reasons = self.visit.withheld.items()
        return {name: why for name, why in reasons if not _is_own(name, own, brought)}

    def offers(self, name: str, address: str) -> bool:
        """A key is for its own server, and this host may have another of the same name."""
        return self.visit.keys.get(name) == address or self.holds(name, address)

    def holds(self, name: str, address: str) -> bool:
        return name in self._lent and self._lent[name][1] == address

    def borrow(self, name: str, address: str, *, wait: bool = True) -> str | None:
        """It may wait for the user: call it in a thread."""
        deadline = time.monotonic() + _LENDING_SECS * wait
        with self._answered:
            if not self.holds(name, address) and self.offers(name, address):
                self._ask_for({name})
                while name in self._awaited and self._clients() and time.monotonic() < deadline:
                    self._answered.wait(1)
            return self._lent[name][0] if self.holds(name, address) else None

    def _ask_for(self, names: set[str]) -> None:
        self._awaited |= names
        for client in self._clients():
            for name in names:
                client.send(hosts.KeyWanted(name))


def _is_own(provider: str, own: Settings, brought: Settings) -> bool:
    """An entry that names no address must not send prompts past the user's gateway."""
    mine, theirs = own.providers.get(provider), brought.providers.get(provider)
    return mine is not None and bool(mine.base_url or not (theirs and theirs.base_url))


def _merged(brought: Settings, own: Settings) -> Settings:
    providers = {name: it for name, it in own.providers.items() if _is_own(name, own, brought)}
    return replace(
        brought,
        model=brought.model or own.model,
        providers={**brought.providers, **providers},
        mcp={**brought.mcp, **own.mcp},
        agents={**brought.agents, **own.agents},
        search=brought.search if own.search == SearchSettings() else own.search,
        **{name: getattr(own, name) for name in hosts.STAYS_WITH_ITS_MACHINE},
    )
