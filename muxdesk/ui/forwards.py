"""Opens a job's server in the browser. A port of a sandbox or a host is forwarded to here."""

import errno
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QSocketNotifier, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.protocol.client import in_thread
from muxdesk.protocol.ports import Listener
from muxdesk.protocol.routing import host_of, on_host
from muxdesk.ui.bridge import Bridge

_PIECE_BYTES = 256 * 1024
_WITHOUT_IPV6 = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_TRIES = 10
_SIGN_IN_MS = 300_000


class Forwards(QObject):
    changed = Signal()

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge.live)
        self._bridge = bridge
        self._forwards: list[_Forward] = []
        bridge.live.changed.connect(self._follow_jobs)
        bridge.host_changed.connect(self._follow_jobs)
        bridge.closing.connect(self.close)

    @classmethod
    def of(cls, bridge: Bridge) -> "Forwards":
        return bridge.live.findChild(cls) or cls(bridge)

    def open(self, url: QUrl, session_id: str, *, prefer_own: bool = False) -> None:
        """With `prefer_own`, a server outside the sandbox comes before the chat's."""
        port = url.port(443 if url.scheme() == "https" else 80)
        host = host_of(session_id) if session_id else self._bridge.host_in_view()
        ports = self._bridge.on(host).ports

        async def work() -> None:
            found = await ports.find(session_id, port)
            is_own = (prefer_own or not found) and await ports.is_in_use(port)
            if url.host() in ("0.0.0.0", "::"):
                url.setHost("localhost")
            if host and (found or is_own):
                # The host has no say in which port opens here.
                job = found.process_id if found and not is_own else ""
                self._aim(url, Listener(session_id or on_host(host, ""), job, port, "", True))
            elif host:
                # The address would lead to a program on this computer.
                raise MuxdeskError(f"Nothing listens on port {port} of {host}.")
            elif found and not is_own:
                self._aim(url, found)
            elif not is_own:
                advice = "If the server has ended, restart it under Jobs."
                self._bridge.alert(f"Nothing listens on port {port}. {advice}", "warning")
            QDesktopServices.openUrl(url)

        self._bridge.run(work())

    def open_sign_in(self, address: str, host: str) -> bool:
        """A sign-in starts and ends at a port of the host. False for any other address."""
        url = QUrl(address)
        if url.host() not in ("127.0.0.1", "::1", "localhost") or url.port() < 1024:
            return False
        try:
            forward = self._aim(url, Listener(on_host(host, ""), "", url.port(), "", True))
        except MuxdeskError:
            return False
        QTimer.singleShot(_SIGN_IN_MS, self, partial(self._end, forward))
        QDesktopServices.openUrl(url)
        return True

    def local_port(self, session_id: str, process_id: str, port: int) -> int | None:
        """Where that port of a job is forwarded to, if it is."""
        forward = self._find(session_id, process_id, port)
        return forward.local_port if forward else None

    def close(self) -> None:
        while self._forwards:
            self._forwards.pop().close()

    def _aim(self, url: QUrl, listener: Listener) -> "_Forward | None":
        if not listener.is_private:
            if listener.address not in ("127.0.0.1", "::1"):
                url.setHost(listener.address)
            return None
        if not (forward := self._find(listener.session_id, listener.process_id, listener.port)):
            self._forwards.append(forward := _Forward(self._bridge, listener, self._end))
            self.changed.emit()
        if url.host() != "127.0.0.1" and not url.host().endswith(".localhost"):
            url.setHost("localhost")
        if forward.local_port != listener.port:
            url.setPort(forward.local_port)
            text = f"Port {listener.port} is not free here, so it opens on {forward.local_port}."
            self._bridge.alert(text)
        return forward

    def _find(self, session_id: str, process_id: str, port: int) -> "_Forward | None":
        by_port = {(e.to.session_id, e.to.process_id, e.to.port): e for e in self._forwards}
        return by_port.get((session_id, process_id, port))

    def _end(self, forward: "_Forward | None") -> None:
        if forward and forward in self._forwards:
            self._forwards.remove(forward)
            forward.close()

    def _follow_jobs(self) -> None:
        """A forward ends with its job, or passes to the job that a restart has put in its place."""
        for forward in tuple(self._forwards):
            live, own = self._bridge.live[forward.to.session_id], forward.to.process_id
            if not own:
                if host_of(forward.to.session_id) not in self._bridge.hosts:
                    self._end(forward)
            elif heir := next((job for job in live.running_jobs if job.replaces == own), None):
                forward.to = replace(forward.to, process_id=heir.process_id)
            elif not any(
                job.process_id == own and (job.status == "running" or job.restarting)
                for job in (*live.running_jobs, *live.jobs)
            ):
                self._end(forward)


class _Forward:
    def __init__(self, bridge: Bridge, to: Listener, end: Callable[["_Forward"], object]) -> None:
        self._bridge, self.to, self._end = bridge, to, end
        self._listeners = _listen(to.port)
        self.local_port: int = self._listeners[0].getsockname()[1]
        self._hang_ups: dict[str, Callable[[], None]] = {}
        self._notifiers = []
        for listener in self._listeners:
            listener.setblocking(False)
            notifier = QSocketNotifier(listener.fileno(), QSocketNotifier.Type.Read)
            notifier.activated.connect(partial(self._accept, listener))
            self._notifiers.append(notifier)

    def close(self) -> None:
        for notifier, listener in zip(self._notifiers, self._listeners, strict=True):
            notifier.setEnabled(False)
            listener.close()
        for hang_up in tuple(self._hang_ups.values()):
            hang_up()

    def _accept(self, listener: socket.socket, *_: object) -> None:
        with suppress(OSError):
            self._carry(listener.accept()[0])

    def _carry(self, browser: socket.socket) -> None:
        """Each direction waits for one piece to be taken before it reads the next."""
        browser.setblocking(True)
        browser.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ports, name = self._bridge.on(host_of(self.to.session_id)).ports, new_id("conn")
        has_answered = False

        async def to_browser(piece: bytes) -> None:
            nonlocal has_answered
            has_answered = True
            try:
                if piece:
                    await in_thread(partial(browser.sendall, piece))
                else:
                    browser.shutdown(socket.SHUT_WR)
            except OSError as error:
                raise MuxdeskError("The browser has hung up.") from error

        async def to_job() -> None:
            try:
                while await ports.send(name, await in_thread(partial(browser.recv, _PIECE_BYTES))):
                    pass
            except (OSError, MuxdeskError):
                hang_up()

        def hang_up(_: object = None) -> None:
            if self._hang_ups.pop(name, None):
                receiving.cancel()
                sending.cancel()
                # This wakes the threads that wait on it.
                with suppress(OSError), browser:
                    browser.shutdown(socket.SHUT_RDWR)

        def on_failed(_: MuxdeskError) -> None:
            hang_up()
            # With no job to follow, this is how a forward learns that its server has ended.
            host = host_of(self.to.session_id)
            if not self.to.process_id and not has_answered and host in self._bridge.online_hosts:
                self._end(self)

        self._hang_ups[name] = hang_up
        receiving = self._bridge.run(ports.connect(self.to, name, to_browser), hang_up, on_failed)
        sending = self._bridge.run(to_job())


def _listen(wanted: int) -> list[socket.socket]:
    """On both loopback addresses, or `localhost` could lead to another program."""
    for port in (wanted, *[0] * _TRIES):
        with suppress(OSError):
            first = socket.create_server(("127.0.0.1", port))
            try:
                address = "::1", first.getsockname()[1]
                return [first, socket.create_server(address, family=socket.AF_INET6)]
            except OSError as error:
                if error.errno in _WITHOUT_IPV6:
                    return [first]
                first.close()
    raise MuxdeskError(f"Port {wanted} cannot be opened: this computer has no port to spare.")
