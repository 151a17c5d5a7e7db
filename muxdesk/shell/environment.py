"""The environment that commands and MCP servers get in any folder."""

import os
import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from muxdesk.base import platform
from muxdesk.base.sandbox_writes import without_written
from muxdesk.shell import direnv
from muxdesk.shell.start_up import (
    StartUp,
    asked_start_up,
    is_shells_own,
    known_start_up,
    read_start_up,
)

_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "AWS_PAGER": "",
    # Accepts git's prepared message, so that `git rebase --continue` works.
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    # Into a pipe, Python would hold a server's first lines back.
    "PYTHONUNBUFFERED": "1",
    # Without a prompt, zoxide would complain of its missing hook.
    "_ZO_DOCTOR": "0",
}
# Ways to prompt, and traces of how the app itself was started.
_DROPPED = (
    *("GIT_ASKPASS", "SSH_ASKPASS", "SUDO_ASKPASS", "GPG_TTY"),
    *("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "MAKE_TERMOUT", "MAKE_TERMERR"),
    *("DESKTOP_STARTUP_ID", "XDG_ACTIVATION_TOKEN", "__PYVENV_LAUNCHER__", "OLDPWD", "_"),
    # With one of these, every `bash -c` would take itself for a login over SSH and run .bashrc.
    *("SSH_CLIENT", "SSH2_CLIENT"),
)
# No project sets these for a command.
FIXED = frozenset((*_UNATTENDED, *_DROPPED))
_WORD = re.compile(r"[^\s;&|()<>`'\"$=]+")
# Through these, a script can reach a function that it does not name.
_INDIRECT = re.compile(r"\b(?:source|eval|declare|compgen)\b|(?<![^\s;&|(])\. +[^\s;&|-]")


async def user_start_up() -> StartUp:
    return await read_start_up(safely_inherited)


async def command_environment(secret_names: Iterable[str] = ()) -> dict[str, str]:
    """It is safe for a program outside the sandbox, and so for bubblewrap itself."""
    return without_written(users_variables(await user_start_up(), secret_names), None)[0]


def users_variables(start_up: StartUp, secret_names: Iterable[str] = ()) -> dict[str, str]:
    environment = with_locale({**start_up.variables, **inherited()})
    for name in (*_DROPPED, *secret_names):
        environment.pop(name, None)
    return {**environment, **_UNATTENDED, "PATH": _users_path(start_up)}


def with_locale(environment: dict[str, str]) -> dict[str, str]:
    """On macOS it is the terminal that sets one, so an app from the Dock has none."""
    return {"LANG": "en_US.UTF-8", **environment} if platform.IS_MAC else environment


def command_path(*, wait: bool = False) -> str:
    """For muxdesk's own programs. Unless told to `wait`, it may still lack the shell's part."""
    start_up = asked_start_up(safely_inherited).result() if wait else known_start_up()
    return without_written({"PATH": _users_path(start_up)}, None)[0].get("PATH", os.defpath)


def _users_path(start_up: StartUp) -> str:
    login = start_up.variables.get("PATH", "").split(os.pathsep)
    # What the app has over the login shell was put there on purpose, so it comes first.
    needed = {name: os.environ[name] for name in ("PATH", "DIRENV_DIFF") if name in os.environ}
    own = direnv.unloaded(platform.without_bundle(needed)).get("PATH", os.defpath)
    return _join_path([*(entry for entry in own.split(os.pathsep) if entry not in login), *login])


async def functions_for(script: str) -> str:
    """The user's shell functions, or nothing if the script calls none: they take long to parse."""
    start_up = await user_start_up()
    named = not start_up.function_names.isdisjoint(_WORD.findall(script))
    return start_up.functions if named or _INDIRECT.search(script) else ""


def safely_inherited() -> dict[str, str]:
    """Less what would make a program load code that a sandboxed chat wrote."""
    return without_written(inherited(), None)[0]


def inherited() -> dict[str, str]:
    """What the app was started with, less its own traces and those of the shell that started it."""
    given = direnv.unloaded(platform.without_bundle(os.environ))
    environment = {
        name: value
        for name, value in given.items()
        if not (name in _DROPPED or is_shells_own(name))
    }
    if _is_own_environment(environment.get("VIRTUAL_ENV", "")):
        del environment["VIRTUAL_ENV"]
        environment.pop("VIRTUAL_ENV_PROMPT", None)
    environment["PATH"] = _join_path(environment.get("PATH", os.defpath).split(os.pathsep))
    return environment


def _join_path(entries: list[str]) -> str:
    kept = [each for each in entries if each and not _is_own_environment(os.path.dirname(each))]
    return os.pathsep.join(dict.fromkeys(kept)) or os.defpath


def _is_own_environment(folder: str) -> bool:
    if sys.prefix == sys.base_prefix or not os.path.isabs(folder):
        return False
    return _resolved(folder) == _resolved(sys.prefix)


@lru_cache(maxsize=256)
def _resolved(folder: str) -> str:
    """Every command asks this of each entry of the PATH."""
    return os.path.realpath(folder)
