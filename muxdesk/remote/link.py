"""The user's end of the link to one host. It logs in, sets muxdesk up, and comes back by itself."""

import math
import re
import threading
import time
import zlib
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from muxdesk import __version__
from muxdesk.base.app_log import report_unexpected
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.protocol import hosts, wire
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import RemoteService
from muxdesk.protocol.hosts import HostQuestion, HostState, HostStatus, QuestionKind
from muxdesk.remote import own_copy
from muxdesk.remote.lasting import LastingChannel
from muxdesk.remote.relay import SHARED
from muxdesk.remote.ssh import Ssh, UnreachableError
from muxdesk.remote.ssh_config import checked_name

SILENCE_SECS = 5.0
_PATIENT_SECS = 45
_PAUSE_SECS = 0.3
# After this many attempts it pauses for longer. One in as many waits longer, for a slow network.
_MANY_ATTEMPTS = 30
# A host that stays away, and that nobody is looking at, is spared a login every second.
_ATTEMPTS_BEFORE_RESTING, _REST_SECS = 300, 30
_GOODBYE_SECS = 2
# Unlike a one-time code, these are good for the next login too.
_REUSABLE = re.compile(r"(?i)^Enter passphrase|'s password:$|^(\(\S+\) )?password( for \S+)?:$")

Local = Callable[[Callable[[RemoteService], Coroutine[Any, Any, Any]]], Any]


class _NeedsUserError(MuxdeskError):
    pass


class _Session(LastingChannel):
    """Calls wait for the service's `Hello`: a client sends earlier ones again to the next."""

    id = ""
    _held: list[object] | None = None

    def send(self, message: object) -> None:
        with self._changed:
            if self._held is not None and isinstance(message, wire.Call | wire.Cancel):
                wire.encode(message)
                self._held.append(message)
                return
            if isinstance(message, wire.Hello):
                self._held = []
            super().send(message)

    def release(self) -> None:
        with self._changed:
            held, self._held = self._held or [], None
            for message in held:
                super().send(message)


class HostLink:
    """Its callbacks come on threads of its own, and `local` and `ask` may take their time.

    `local` runs a coroutine on this computer's service. `opened` gets a channel whenever the two
    ends start afresh, after the last one has ended. A link that is resumed keeps its channel.
    """

    def __init__(
        self,
        name: str,
        home: Home,
        *,
        local: Local,
        ask: Callable[[HostQuestion], str | None],
        changed: Callable[[HostState], object],
        opened: Callable[[Channel], object],
        scope: str = SHARED,
        is_in_view: Callable[[], bool] = lambda: True,
    ) -> None:
        """With a `scope`, the host starts a service for this link alone."""
        self.name, self._home, self._scope = checked_name(name), home, scope
        self._local, self._ask, self._changed, self._opened = local, ask, changed, opened
        self._is_in_view = is_in_view
        self.state = HostState(self.name, "closed")
        self._thread = threading.Thread(target=self._keep_up, name=f"link {name}", daemon=True)
        self._errands = ThreadPoolExecutor(1, f"errands {name}")
        self._woken = threading.Event()
        self._ssh: Ssh | None = None
        self._session: _Session | None = None
        self._route: hosts.Route | None = None
        self._visit: hosts.Visit | None = None
        self._secrets: dict[str, str] = {}
        self._asked: set[str] = set()
        self._keys_wanted: set[str] = set()
        self._is_closed = self._may_ask = self._keeps_trying = self._fell_silent = False
        self._attempts = self._failures = 0
        self._login_secs = 1.0

    def connect(self, *, quietly: bool = False) -> None:
        """Returns at once. `quietly`, it asks nothing, and keeps trying a host that is away."""
        if self._is_closed or self.state.status in ("online", "installing"):
            return
        # It also holds for an attempt that is under way.
        self._may_ask |= not quietly
        self._keeps_trying |= quietly
        if self.state.status != "connecting":
            self._route = None
            self._tell("connecting")
            self._woken.set()
        if self._thread.ident is None:
            self._thread.start()

    def settings_changed(self) -> None:
        self._run_errand(self._send_visit)

    def recall_keys(self) -> None:
        if self._session and self._visit:
            self._visit = replace(self._visit, keys={}, recalls_keys=True)
            self._session.send(self._visit)

    def close(self, *, stop: bool = False) -> None:
        """Waits a moment to hand over what was sent. The host's work goes on, unless `stop`."""
        self._leave(stop)
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join(_GOODBYE_SECS if self.state.status == "online" else 0.3)

    def _leave(self, stop: bool) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._errands.shutdown(wait=False, cancel_futures=True)
        self._woken.set()
        if self._session and self._session.is_carried:
            # The host answers by hanging up.
            self._session.release()
            self._session.send(hosts.Goodbye(stop))
        elif ssh := self._ssh:
            ssh.pipe.hang_up()

    def _tell(self, status: HostStatus, text: str = "") -> None:
        state = HostState(self.name, status, text)
        if state != self.state and (status == "closed" or not self._is_closed):
            self.state = state
            self._changed(state)

    def _keep_up(self) -> None:
        pause: float | None = None
        while not self._is_closed:
            rest_until = time.time() + _REST_SECS * (self._failures >= _ATTEMPTS_BEFORE_RESTING)
            while not (self._woken.wait(pause) or time.time() >= rest_until or self._is_in_view()):
                pass
            self._woken.clear()
            pause = None
            try:
                if not self._is_closed:
                    self._attempt()
            except UnreachableError as error:
                self._failures += 1
                self._may_ask &= self._woken.is_set()
                if self._keeps_trying:
                    pause = _PAUSE_SECS * (1 if self._failures < _MANY_ATTEMPTS else 2)
                self._tell("offline" if self._keeps_trying else "failed", str(error))
            except MuxdeskError as error:
                self._secrets.clear()
                self._woken.clear()
                self._may_ask = False
                needs_user = isinstance(error, _NeedsUserError)
                self._tell("needs_you" if needs_user else "failed", str(error))
            except Exception as error:
                if not self._is_closed:
                    self._tell("failed", report_unexpected(self._home, error))
        self._secrets.clear()
        if self._session:
            self._session.end()
        self._tell("closed")

    def _attempt(self) -> None:
        """It lasts as long as the connection does."""
        if (route := self._route) is None:
            route = self._route = self._local(lambda service: service.hosts.route(self.name))
        arguments = f"serve --link {self._scope}"
        if route.command:
            command = f"{route.command} {arguments}"
            build = f"{__version__}-{zlib.crc32(route.command.encode()):08x}"
        else:
            command, build = own_copy.start_command(arguments), own_copy.build()
        # A network that drops packets would hold an attempt up long after its return.
        is_brisk = self._session and not self._may_ask and (self._failures + 1) % _MANY_ATTEMPTS
        connect_secs = max(2, math.ceil(self._login_secs)) if is_brisk else None
        options = [f"ConnectTimeout={connect_secs}"] if connect_secs else []
        # The user's own master went the same way as this link, and does not know it yet.
        options += ["ControlPath=none"] * (self._fell_silent and not self._may_ask)
        self._asked.clear()
        ssh = Ssh(self.name, command, options, route.environment, self._home, self._answer_ssh)
        with closing(ssh):
            self._ssh = ssh
            try:
                patience = 4 * connect_secs if connect_secs else _PATIENT_SECS
                session = self._enter(ssh, build, patience)
                self._keeps_trying, self._fell_silent, self._failures = True, False, 0
                self._may_ask = False
                self._tell("online")
                session.listen(ssh.pipe, SILENCE_SECS)
            except TimeoutError:
                self._fell_silent = True
                raise UnreachableError(f"{self.name} does not answer.") from None
            except OSError:
                if self.state.status != "online":
                    raise ssh.failure() from None
                raise UnreachableError(f"The connection to {self.name} was lost.") from None
            except (ValueError, TypeError) as error:
                raise MuxdeskError(f"{self.name} sent what muxdesk cannot read: {error}") from None

    def _enter(self, ssh: Ssh, build: str, patience: float) -> _Session:
        self._attempts += 1
        knock = hosts.Knock(__version__, build, attempt=self._attempts)
        if (session := self._session) and not session.ended.is_set():
            knock = replace(knock, session=session.id, received=session.received)
        began, answer = time.monotonic(), None
        while not isinstance(answer, hosts.Admitted):
            if self._is_closed:
                raise ConnectionAbortedError
            # What the other end said before it left is worth more than this error.
            with suppress(OSError):
                ssh.pipe.send(knock)
            is_first, answer = answer is None, ssh.receive(patience)
            if is_first and not self._asked:
                self._login_secs = time.monotonic() - began
            patience = _PATIENT_SECS
            match answer:
                case wire.Refused():
                    raise MuxdeskError(f"{self.name}: {answer.reason}")
                case hosts.NotInstalled():
                    self._confirm("install", own_copy.question(self.name))
                    own_copy.install(ssh, self.name, lambda text: self._tell("installing", text))
                case hosts.Occupied():
                    text = (
                        f"Another copy of muxdesk ({answer.version!s:.20}) is still in use on "
                        f"{self.name}. Stop its turns, jobs and terminals to connect now? "
                        "Messages and logs so far are kept."
                    )
                    self._confirm("replace", text)
                    knock = replace(knock, replaces=True)
                case _ if not isinstance(answer, hosts.Admitted):
                    raise ValueError("it is no answer to a greeting")
        ssh.stop_asking()
        if session and knock.session and answer.session == knock.session:
            session.attach(ssh.pipe, answer.received)
            return session
        if session:
            session.end()
        return self._begin(ssh, str(answer.session))

    def _begin(self, ssh: Ssh, session_id: str) -> _Session:
        def takes(message: object) -> bool:
            if isinstance(message, wire.Hello):
                session.release()
            elif isinstance(message, hosts.KeyWanted):
                self._want_key(message.name, session)
            return isinstance(message, hosts.KeyWanted)

        def on_close() -> None:
            # A client also closes a channel that has ended, and then waits for the next.
            if not session.ended.is_set():
                self._leave(stop=False)

        session = _Session(takes, on_close)
        session.id = session_id
        self._visit = self._local(lambda service: service.hosts.visit(self.name))
        session.send(self._visit)
        self._session = session
        if self._is_closed:
            session.send(hosts.Goodbye())
        session.attach(ssh.pipe, 0)
        self._opened(session)
        return session

    def _answer_ssh(self, kind: str, text: str) -> str:
        is_repeated = text in self._asked
        self._asked.add(text)
        if kind == "none":
            # A request to touch a hardware key, for which later attempts must leave time.
            self._login_secs = _PATIENT_SECS
            self._tell("connecting", text)
            return ""
        if kind == "confirm" or "(yes/no" in text:
            self._confirm("confirm", text)
            return "yes"
        if text in self._secrets and not is_repeated:
            return self._secrets[text]
        typed = self._ask(HostQuestion(self.name, "secret", text)) if self._may_ask else None
        if typed is None:
            raise _NeedsUserError(f"{self.name} needs an answer. {text}")
        if _REUSABLE.search(text):
            self._secrets[text] = typed
        return typed

    def _confirm(self, kind: QuestionKind, text: str) -> None:
        if not self._may_ask or self._ask(HostQuestion(self.name, kind, text)) != "yes":
            raise _NeedsUserError(f"{self.name} needs your consent. {text}")

    def _run_errand(self, errand: Callable[[], object]) -> None:
        def run() -> None:
            # The local service may be restarting. The next change or request makes up for it.
            with suppress(MuxdeskError):
                errand()

        # After `close` it takes no more.
        with suppress(RuntimeError):
            self._errands.submit(run)

    def _send_visit(self) -> None:
        if self._session:
            visit = self._local(lambda service: service.hosts.visit(self.name))
            if visit != self._visit:
                self._visit = visit
                self._session.send(visit)

    def _want_key(self, name: object, session: _Session) -> None:
        def lend() -> None:
            assert isinstance(name, str)
            key = None
            try:
                text = self._local(lambda service: service.hosts.lending_question(self.name))
                if text and (answer := self._ask(HostQuestion(self.name, "lend", text))):
                    is_lent = answer == "yes"
                    self._local(lambda service: service.hosts.set_lending(self.name, is_lent))
                key = self._local(lambda service: service.hosts.lent_key(self.name, name))
            finally:
                self._keys_wanted.discard(name)
                session.send(hosts.KeyLent(name, key))

        if not (isinstance(name, str) and self._visit and name in self._visit.keys):
            session.send(hosts.KeyLent(str(name), None))
        elif name not in self._keys_wanted:
            self._keys_wanted.add(name)
            self._run_errand(lend)
