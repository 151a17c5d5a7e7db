"""What the user's shell defines when it starts: read once, in the background."""

import asyncio
import logging
import os
import pwd
import re
import subprocess
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import field
from pathlib import Path

from muxdesk.base.records import record
from muxdesk.base.user_environment import remember_exported
from muxdesk.shell.keeper.launch import guarded

TIMEOUT_SECS = 20.0
# Start-up files may print anything. Only an external program reads the same in every shell.
_MARK = "__muxdesk_start_up__"
_PRINT_MARK = f"/usr/bin/printf {_MARK}"
_PRINT_VARIABLES = f"{_PRINT_MARK}; /usr/bin/env -0; {_PRINT_MARK}"
# Fedora's handler offers to install a missing program, and waits for the answer. A `cd` such as
# zoxide's would take a script to another project when a folder is missing.
_PRINT_FUNCTIONS = (
    "set +e; unset -f command_not_found_handle cd; "
    # Any of them may need extended patterns to be parsed. Then the user's own choice holds.
    f"echo shopt -s extglob; builtin declare -f; shopt -p extglob; {_PRINT_MARK}"
)
_PROFILES = (".bash_profile", ".bash_login", ".profile")
# They describe that one shell, not the user's set-up.
_ITS_OWN = {"PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "PS1", "PROMPT_COMMAND", "_"}


@record
class StartUp:
    variables: Mapping[str, str] = field(repr=False)
    # As bash source. Commands run in bash, so another shell's functions are of no use.
    functions: str = field(default="", repr=False)
    function_names: frozenset[str] = frozenset()
    # Why nothing is known, for the user.
    problem: str = ""


_answers: dict[str, Future[StartUp]] = {}


async def read_start_up(inherited: Callable[[], Mapping[str, str]]) -> StartUp:
    known = asked_start_up(inherited)
    return known.result() if known.done() else await asyncio.wrap_future(known)


def known_start_up() -> StartUp:
    """Empty until the shell has answered."""
    known = _answers.get(_login_shell())
    return known.result() if known and known.done() else StartUp({})


def asked_start_up(inherited: Callable[[], Mapping[str, str]]) -> Future[StartUp]:
    """Asked once, however many callers wait for the answer or stop waiting."""
    shell, answer = _login_shell(), Future[StartUp]()
    # A running future cannot be cancelled by one of its waiters.
    answer.set_running_or_notify_cancel()
    if _answers.setdefault(shell, answer) is answer:
        environment = inherited()
        threading.Thread(
            target=lambda: answer.set_result(_ask(shell, environment)),
            name="login-shell",
            daemon=True,
        ).start()
    return _answers[shell]


def _login_shell() -> str:
    try:
        return os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    except KeyError:
        return "/bin/sh"


def _ask(shell: str, environment: Mapping[str, str]) -> StartUp:
    _, *printed = os.fsdecode(_output_of(_command(shell), environment)).split(_MARK)
    if len(printed) < 2:
        problem = (
            f"{shell} did not get through its start-up files in {TIMEOUT_SECS:g} s, so commands "
            "lack the variables and functions that those define."
        )
        logging.getLogger(__name__).warning(problem)
        return StartUp({}, problem=problem)
    entries = (entry.partition("=") for entry in printed[0].split("\0"))
    variables = {
        name: value
        for name, _, value in entries
        if name and name not in _ITS_OWN and (name == "PATH" or name not in environment)
    }
    remember_exported(variables)
    functions = printed[1] if len(printed) > 2 else ""
    return StartUp(variables, functions, frozenset(re.findall(r"(?m)^(\S+) \(\) *$", functions)))


def _command(shell: str) -> list[str]:
    # Interactive too, since nvm and its like load in .bashrc. csh takes no other flag beside -l.
    if shell.endswith("csh"):
        return [shell, "-i", "-c", _PRINT_VARIABLES]
    script = _PRINT_VARIABLES
    if Path(shell).name == "bash":
        script = f"{script}; {_PRINT_FUNCTIONS}"
        if not _profile_reads_bashrc():
            script = f". ~/.bashrc; {script}"
    return [shell, "-l", "-i", "-c", script]


def _profile_reads_bashrc() -> bool:
    """A terminal reads .bashrc, but a login shell only if the first of its profiles says so."""
    for name in _PROFILES:
        with suppress(OSError):
            lines = (Path.home() / name).read_bytes().splitlines()
            return any(b"bashrc" in line.partition(b"#")[0] for line in lines)
    return False


def _output_of(command: list[str], environment: Mapping[str, str]) -> bytes:
    try:
        process = subprocess.Popen(
            guarded(command),
            cwd="/",
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        return b""
    with process:
        try:
            # A start-up file may end in `exec zsh`, and that shell reads its commands from here.
            return process.communicate(f"{_PRINT_VARIABLES}\n".encode(), TIMEOUT_SECS)[0]
        except subprocess.TimeoutExpired as expired:
            process.terminate()
            return expired.output or b""
