"""Turns a script into an order for a keeper."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.shell.keeper.protocol import SCRIPT_DESCRIPTOR, Order
from muxdesk.shell.sandbox import Confinement

# The script travels on stdin: an argument holds at most 128 KiB, and there a `pkill -f name`
# would match its own shell. What it runs reads from /dev/null.
_RUN_STDIN = 'eval "$(</dev/stdin)" </dev/null'
_RUN_ON_TERMINAL = f'eval "$(</dev/fd/{SCRIPT_DESCRIPTOR})" {SCRIPT_DESCRIPTOR}<&-'


def check_script(script: str, folder: Path) -> None:
    """Refuse what cannot run, before anyone is asked to approve it."""
    if not script.strip():
        raise MuxdeskError("The script is empty. Put the command to run in `script`.")
    if "\0" in script:
        raise MuxdeskError(
            r"The script holds a NUL character, which bash cannot read. Print one with printf '\0'."
        )
    try:
        script.encode()
    except UnicodeEncodeError:
        raise MuxdeskError(
            r"The script holds half of a surrogate pair. Write raw bytes as $'\xff'."
        ) from None
    if not os.path.isdir(folder):
        raise MuxdeskError(
            f"The working folder {folder} does not exist any more. "
            "The user has to restore it, or choose another folder for this session."
        )


@cache
def bash_version(search_path: str) -> str:
    """Of the bash that runs commands, such as "3.2". Empty if it does not say. It blocks."""
    with suppress(OSError, subprocess.SubprocessError):
        if bash := _find_bash(search_path):
            command = [bash, "-c", "echo ${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}"]
            said = subprocess.check_output(command, stdin=subprocess.DEVNULL, env={}, timeout=5)
            return said.decode(errors="replace").strip()
    return ""


def _find_bash(search_path: str | None) -> str | None:
    return shutil.which("bash", path=search_path) or shutil.which("bash", path="/bin")


def bash_order(
    script: str,
    folder: Path,
    environment: dict[str, str],
    log_cap: int,
    sandbox: Confinement | None,
    functions: str = "",
    *,
    on_terminal: bool = False,
) -> Order:
    bash = _find_bash(environment.get("PATH"))
    if bash is None:
        raise MuxdeskError("bash is not installed, or not on the PATH. Install it to run commands.")
    argv = [bash, "-c", _RUN_ON_TERMINAL if on_terminal else _RUN_STDIN, "bash"]
    order = (terminal_order if on_terminal else _order)(argv, folder, environment, sandbox)
    source = _after_functions(functions, script) if functions else script
    return order._replace(script=script, stdin=source, log_cap=log_cap)


def terminal_order(
    argv: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    sandbox: Confinement | None = None,
) -> Order:
    """For a `Pty`."""
    if sandbox:
        # If bubblewrap's own session had the terminal, Ctrl-C would end bubblewrap.
        setsid = shutil.which("setsid", path=os.defpath) or shutil.which("setsid")
        if setsid is None:
            raise MuxdeskError("A terminal in the sandbox needs setsid. Install util-linux.")
        argv = [setsid, "-c", *argv]
    return _order(argv, folder, environment, sandbox)._replace(on_terminal=True)


def _order(
    argv: Sequence[str], folder: Path, environment: Mapping[str, str], sandbox: Confinement | None
) -> Order:
    return Order(
        argv=[*(sandbox.argv if sandbox else ()), *argv],
        script="",
        stdin="",
        folder=str(folder),
        environment={**environment, "PWD": str(folder)},
        log_cap=0,
        sandboxed=sandbox is not None,
        loopback=sandbox.loopback if sandbox else None,
    )


def _after_functions(functions: str, script: str) -> str:
    """All on one line, so that bash's messages count the script's own lines."""
    return f"eval {_quoted(functions)} 2>/dev/null; eval {_quoted(script)}"


def _quoted(text: str) -> str:
    escaped = text.encode(errors="surrogateescape").decode("latin-1").encode("unicode_escape")
    return "$'" + escaped.decode().replace("'", r"\'") + "'"
