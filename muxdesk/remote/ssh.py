"""One run of the system's `ssh`, up to the point where muxdesk answers at its far end."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from muxdesk.base.children import own_command
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.protocol import wire
from muxdesk.protocol.channel import socket_address
from muxdesk.remote.lasting import Pipe, readable

_OPTIONS = (
    *("RemoteCommand=none", "ServerAliveInterval=5"),
    # As a master, it would take the user's other sessions down with it. It still uses theirs.
    "ControlMaster=no",
    # Another session may hold the ports that the user's config forwards.
    "ExitOnForwardFailure=no",
    # Only its words tell a refused login from a host that is away.
    "LogLevel=INFO",
)
_SSH_FAILED = 255
_NOT_FOUND = 127
_KEPT_ERROR_BYTES = 2000
# Trying again would not help, and a host may lock out whoever keeps failing to log in.
_LASTING = re.compile(
    r"Permission denied \(|Host key verification failed|Too many authentication failures"
    r"|[Bb]ad configuration|Bad owner or permissions|Unable to negotiate"
)


class UnreachableError(MuxdeskError):
    """It may work a moment later."""


class Ssh:
    def __init__(
        self,
        host: str,
        command: str,
        options: Sequence[str],
        environment: Mapping[str, str],
        home: Home,
        answer: Callable[[str, str], str],
    ) -> None:
        """`answer` gets the kind and the text of each question that `ssh` asks."""
        self._host, self._answer = host, answer
        self._errors = b""
        if not (program := shutil.which("ssh", path=environment.get("PATH"))):
            raise MuxdeskError("ssh is not installed on this computer. Install OpenSSH's client.")
        with ExitStack() as stack:
            self._asking = stack.enter_context(ExitStack())
            askpass = self._listen_for_questions(home)
            ours, theirs = socket.socketpair()
            self.pipe = Pipe(stack.enter_context(ours))
            flags = (f"-o{each}" for each in (*_OPTIONS, *options))
            with theirs:
                self._process = subprocess.Popen(
                    [program, "-T", *flags, "--", host, command],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    # Before OpenSSH 8.4, it takes a display and no terminal to use an askpass.
                    env={"DISPLAY": "none", **environment, **askpass},
                    start_new_session=True,
                )
            self._cleanup = stack.pop_all()
        self._reading_errors = threading.Thread(target=self._read_errors, daemon=True)
        self._reading_errors.start()

    def receive(self, patience_secs: float = float("inf")) -> object:
        """The next message, past any banner. The time that a question takes does not count."""
        pipe, deadline = self.pipe, time.monotonic() + patience_secs
        while time.monotonic() < deadline:
            while pipe.lines:
                if (line := pipe.lines.popleft()).startswith(b'{"$":'):
                    return wire.decode(line)
            ready = readable(pipe.connection, self._questions)
            if pipe.connection in ready:
                pipe.fill()
            elif ready:
                is_waiting_for_a_touch = self._take_question() == "none"
                deadline = time.monotonic() + max(patience_secs, 60 * is_waiting_for_a_touch)
        raise TimeoutError

    def stop_asking(self) -> None:
        self._asking.close()

    def failure(self) -> MuxdeskError:
        """Why the stream has ended."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._reading_errors.join(0.2)
        code, said = self._process.returncode, self._errors.decode(errors="replace").strip()
        said = said.replace("\r", "")
        if code is None or code < 0 or (code == _SSH_FAILED and not _LASTING.search(said)):
            last_line = said.rpartition("\n")[2].removeprefix("ssh: ")
            return UnreachableError(f"{self._host} cannot be reached. {last_line}".strip())
        if code == _SSH_FAILED:
            return MuxdeskError(f"ssh could not log in to {self._host}.\n{said}")
        advice = " Check its `command` under [hosts] in the settings." * (code in (2, _NOT_FOUND))
        return MuxdeskError(
            f"muxdesk did not start on {self._host} (exit {code}).{advice}\n{said}".strip()
        )

    def close(self) -> None:
        self.pipe.hang_up()
        if self._process.poll() is None:
            # The group holds its ProxyCommand and its askpass too.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._cleanup.close()

    def _listen_for_questions(self, home: Home) -> dict[str, str]:
        # In the data folder, which the sandbox hides.
        made = tempfile.TemporaryDirectory(prefix="askpass-", dir=home.data)
        folder = Path(self._asking.enter_context(made))
        self._questions = self._asking.enter_context(socket.socket(socket.AF_UNIX))
        with socket_address(folder / "socket") as address:
            self._questions.bind(address)
        self._questions.listen()
        script, command = folder / "askpass", own_command("--askpass", str(folder / "socket"))
        script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$1"\n'))
        script.chmod(0o700)
        return {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}

    def _take_question(self) -> str:
        connection = self._questions.accept()[0]
        try:
            with connection.makefile("rb") as question:
                kind, _, text = question.read().decode(errors="replace").partition("\n")
            answer = self._answer(kind, text.strip())
        except BaseException:
            # Left open until `ssh` is gone, which would otherwise try an empty password.
            self._asking.enter_context(connection)
            raise
        with connection, suppress(OSError):
            connection.sendall(os.fsencode(answer) + b"\n")
        return kind

    def _read_errors(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as errors:
            while data := os.read(errors.fileno(), 1 << 16):
                self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]
