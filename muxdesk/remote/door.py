"""The host's end of its links: it admits each connection to its session, new or resumed."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from muxdesk import __version__
from muxdesk.base.ids import new_id
from muxdesk.protocol import hosts, wire
from muxdesk.remote.lasting import LastingChannel, Pipe

# A service with no work waits this long for a client that left without a word.
AWAY_SECS = 15 * 60
_SILENCE_SECS = 15
# Beyond this many, the oldest session whose client is away makes room.
_MOST_SESSIONS = 8


class Door:
    """The callbacks come on its threads."""

    def __init__(self, listener: socket.socket, path: Path, build: str) -> None:
        self._listener, self._path, self._build = listener, path, build
        self._lock = threading.RLock()
        self._sessions: dict[str, LastingChannel] = {}
        self._attempts: dict[str, int] = {}
        self.is_shut = False
        self._attended_at = time.monotonic()
        self.opened: Callable[[LastingChannel], object] = lambda channel: None
        # Says whether the message was for the link itself.
        self.takes: Callable[[object], bool] = lambda message: False
        self.is_at_work: Callable[[], bool] = lambda: False
        self.stop: Callable[[], object] = lambda: None

    @property
    def sessions(self) -> list[LastingChannel]:
        """Those whose client is there, or may come back."""
        return [each for each in list(self._sessions.values()) if not each.ended.is_set()]

    @property
    def is_attended(self) -> bool:
        return any(each.is_carried for each in self.sessions)

    @property
    def is_deserted(self) -> bool:
        """Nobody is there, and nobody is expected any more."""
        is_overdue = time.monotonic() - self._attended_at > AWAY_SECS
        return not self.is_attended and (is_overdue or bool(self._attempts and not self.sessions))

    def open(self) -> None:
        def accept() -> None:
            with suppress(OSError):
                while True:
                    pipe = Pipe(self._listener.accept()[0])
                    threading.Thread(target=self._serve, args=(pipe,), daemon=True).start()

        threading.Thread(target=accept, name="door", daemon=True).start()

    def shut(self) -> None:
        """Whoever comes now waits for the next service."""
        self.is_shut = True
        with suppress(OSError):
            self._path.unlink()

    def _serve(self, pipe: Pipe) -> None:
        with pipe.connection, suppress(OSError, ValueError):
            knock = wire.decode(pipe.read(_SILENCE_SECS))
            with self._lock:
                channel = self._admit(pipe, knock)
            if channel:
                try:
                    channel.listen(pipe, _SILENCE_SECS)
                finally:
                    self._attended_at = time.monotonic()

    def _admit(self, pipe: Pipe, knock: hosts.Knock) -> LastingChannel | None:
        if self.is_shut:
            return None
        if knock.build == self._build and knock.version == __version__:
            return self._join(pipe, knock)
        # Until its first client is in, it has just been started for that one.
        is_in_use = self.is_attended or self.is_at_work() or not self._attempts
        if knock.build == self._build:
            reason = (
                f"It has muxdesk {__version__}, and this is muxdesk {knock.version}. Install the "
                "same version there, or remove its `command` under [hosts] in the settings."
            )
            pipe.send(wire.Refused(reason))
            self._make_way()
        elif is_in_use and not knock.replaces:
            pipe.send(hosts.Occupied(__version__))
        else:
            self._make_way()
        return None

    def _make_way(self) -> None:
        self.shut()
        self.stop()

    def _join(self, pipe: Pipe, knock: hosts.Knock) -> LastingChannel | None:
        name, received = knock.session, knock.received
        if (channel := self._sessions.get(name)) is None or channel.ended.is_set():
            name, received, channel = new_id("link"), 0, self._new_session()
            kept = {key: each for key, each in self._sessions.items() if not each.ended.is_set()}
            self._sessions = {**kept, name: channel}
            self.opened(channel)
        elif knock.attempt < self._attempts[name]:
            return None
        self._attempts[name] = knock.attempt
        channel.attach(pipe, received, lambda: hosts.Admitted(name, channel.received))
        return channel

    def _new_session(self) -> LastingChannel:
        def takes(message: object) -> bool:
            if not isinstance(message, hosts.Goodbye):
                return self.takes(message)
            channel.end()
            # Another window may be working here too.
            if message.stops_work and not self.is_attended:
                self._make_way()
            return True

        away = [each for each in self.sessions if not each.is_carried]
        if away and len(self.sessions) >= _MOST_SESSIONS:
            away[0].end()
        # A service that closes it is about to exit, and its last words should still arrive.
        channel = LastingChannel(takes, on_close=lambda: channel.closed.set())
        return channel
