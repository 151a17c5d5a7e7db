"""Finds out what the user's hooks set in a folder, and again when their files have changed."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import field, replace
from pathlib import Path
from typing import NamedTuple

from muxdesk.base import sandbox_writes
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.repositories import holds_home, repository_root
from muxdesk.base.terminal import render_line
from muxdesk.base.user_environment import remember_of_project
from muxdesk.shell import direnv, start_up
from muxdesk.shell.guarded import in_home
from muxdesk.shell.start_up import StartUp, Visit
from muxdesk.shell.watched_files import Stamps, named_by, project_files, stamps

_COMPLAINT = re.compile(
    r"error|fail|not found|no such file|not trusted|denied|not installed|missing|cannot|can't"
    r"|fatal|unknown command|unbound variable|read-only",
    re.IGNORECASE,
)
# A blocked `.envrc` gets words of our own. The rest is chatter, or a tool's own bookkeeping.
_NO_COMPLAINT = re.compile(
    r"is blocked|^direnv: (?:export|loading)|MISE_VERBOSE|tracking config"
    r"|history|zoxide|atuin|autojump"
)
_MAX_COMPLAINTS, _MAX_COMPLAINT_CHARS = 3, 300
# They change when the user trusts a project's file, or installs what it asks for.
_TOOL_STATE = (
    *(
        ".local/state/mise/trusted-configs",
        ".local/share/mise/installs",
        ".config/mise/config.toml",
    ),
    *(".config/direnv/direnvrc", ".config/direnv/direnv.toml", ".nvm/versions/node"),
    *(".local/share/fnm/node-versions", ".pyenv/versions", ".conda/environments.txt"),
)
_MAX_READINGS = 64


class Confined(NamedTuple):
    """A chat's sandbox. Each has its own /tmp, to which a reading may point."""

    key: Hashable
    # What goes before a command, to run it there with nothing writable but that. It blocks.
    argv: Callable[[], Sequence[str]]


@record
class Reading:
    before: Mapping[str, str] = field(default_factory=dict, repr=False)
    after: Mapping[str, str] = field(default_factory=dict, repr=False)
    problems: tuple[str, ...] = ()
    # Those of its files that it was read without, since a sandboxed chat had written them.
    hidden: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()
    # None if they changed while it was being read.
    stamps: Stamps | None = None
    shell: StartUp | None = field(default=None, repr=False)

    @property
    def changes(self) -> dict[str, str | None]:
        """None stands for a variable that was unset."""
        return {
            name: self.after.get(name)
            for name in {*self.before, *self.after}
            if self.before.get(name) != self.after.get(name) and not start_up.is_shells_own(name)
        }


_readings: dict[tuple[Path, tuple[Hashable, str]], Future[Reading]] = {}


async def read_folder(
    folder: Path,
    shell: StartUp,
    environment: Callable[[], Mapping[str, str]],
    confined: Confined | None,
    purpose: str = "",
) -> Reading:
    """`environment` is what the shell starts with, and is the same for one `purpose`."""
    if not (shell.has_hooks or direnv.has_envrc(folder)):
        return Reading()
    key = folder, (confined and confined.key, purpose)
    known, last = _readings.get(key), None
    if known is not None and known.done():
        last = None if known.exception() else known.result()
        if last is not None and _is_current(last, folder, shell):
            return last
        known = None
    if known is None:
        if confined is None and sandbox_writes.is_being_written(project_root(folder)):
            return last or Reading(problems=_waits_for_the_sandbox(folder, shell))
        given = environment()
        _readings.pop(key, None)
        known = _readings[key] = start_up.in_background(
            lambda: _read(folder, shell, given, confined, last)
        )
        for oldest in list(_readings)[:-_MAX_READINGS]:
            del _readings[oldest]
    return await asyncio.wrap_future(known)


async def readings_outside_ended(folder: Path) -> None:
    """One that is under way would meet what a sandboxed command writes there now."""
    while under_way := [
        asyncio.wrap_future(reading)
        for (place, (sandbox, _)), reading in _readings.items()
        if sandbox is None and not reading.done() and place.is_relative_to(project_root(folder))
    ]:
        await asyncio.wait(under_way)


def project_root(folder: Path) -> Path:
    root = repository_root(folder)
    return folder if root is None or holds_home(root) else root


def _is_current(reading: Reading, folder: Path, shell: StartUp) -> bool:
    if reading.shell is not shell or reading.stamps is None:
        return False
    return stamps({*reading.watched, *project_files(folder, shell.file_names)}) == reading.stamps


def _places_read(folder: Path, files: Sequence[str], last: Reading | None) -> list[Path]:
    """The project, and the files elsewhere that it links to or names, such as a shared `.venv`."""
    root = project_root(folder)
    real = {Path(os.path.realpath(each)) for each in (*files, *(last.watched if last else ()))}
    return [root, *(each for each in real if not each.is_relative_to(root) and each.is_file())]


def _waits_for_the_sandbox(folder: Path, shell: StartUp) -> tuple[str, ...]:
    text = (
        f"The environment of {folder} is not loaded outside the sandbox while a sandboxed command "
        "runs there."
    )
    return (text,) if project_files(folder, shell.file_names) else ()


def _read(
    folder: Path,
    shell: StartUp,
    environment: Mapping[str, str],
    confined: Confined | None,
    last: Reading | None,
) -> Reading:
    began = time.time_ns()
    envrc = direnv.find_envrc(folder, {**shell.variables, **environment})
    files = named_by(project_files(folder, shell.file_names))
    problems, hidden = [], []
    found = Visit({}, {}, ())
    if envrc and envrc.is_blocked:
        problems.append(
            f"{envrc.path} is not allowed, so commands lack what it sets. "
            "If you trust it, run `direnv allow` in its folder."
        )
    try:
        if shell.has_hooks or (envrc and envrc.script):
            if confined is None:
                hidden = sandbox_writes.written_paths(*_places_read(folder, files, last))
                hidden = [
                    p for p in hidden if not (envrc and envrc.is_reviewed and p == envrc.path)
                ]
            wrapper = _in_sandbox(confined) if confined else _hiding(hidden)
            found = _visit(folder, shell, environment, envrc, wrapper)
    except MuxdeskError as error:
        problems.append(f"The environment of {folder} was not loaded. {error}")
    files += direnv.watched(found.after)
    missed = [path for path in dict.fromkeys(files) if _is_among(path, hidden)]
    # Without any file of the project's, a complaint is about the user's prompt.
    if (complaints := _complaints(found.said)) and stamps(files) and not missed:
        where = " in the sandbox" if confined else ""
        problems.append(f"Loading the environment of {folder}{where} reported: {complaints}")
    watched = (*files, *(envrc.permits if envrc else ()), *in_home(_TOOL_STATE))
    watched += (sandbox_writes.last_trust(),) * bool(hidden)
    now = stamps({*watched, *project_files(folder, shell.file_names)})
    reading = Reading(
        before=found.before,
        after=found.after,
        problems=tuple(problems),
        hidden=tuple(missed),
        watched=watched,
        stamps=now,
        shell=shell,
    )
    remember_of_project({name: value for name, value in reading.changes.items() if value})
    # Once only, since a hook may itself rewrite a file each time.
    is_unsettled = any(changed > began for changed, _ in now.values())
    return replace(reading, stamps=None) if is_unsettled and (not last or last.stamps) else reading


def _visit(
    folder: Path,
    shell: StartUp,
    environment: Mapping[str, str],
    envrc: direnv.Envrc | None,
    wrapper: Sequence[str],
) -> Visit:
    found = start_up.visit(
        folder,
        {**environment, "MUXDESK_ENVRC": envrc.path if envrc else ""},
        with_hooks=shell.has_hooks,
        last_step=envrc.script if envrc else "",
        wrapper=wrapper,
    )
    if found is None:
        seconds = start_up.FOLDER_TIMEOUT_SECS
        raise MuxdeskError(f"A hook of the shell exited, or took over {seconds:g} s.")
    return found


def _in_sandbox(confined: Confined) -> list[str]:
    # fnm keeps each shell's choice in a link there.
    return [*confined.argv(), "/usr/bin/env", "XDG_RUNTIME_DIR=/tmp"]


def _hiding(paths: Sequence[str]) -> list[str]:
    """What runs a program with all of the user's rights, but with these paths unreadable."""
    if not paths:
        return []
    program = sandbox_writes.find_program("bwrap")
    if program is None:
        raise MuxdeskError("It needs bubblewrap, to leave out what a sandboxed chat wrote there.")
    argv = [program, "--dev-bind", "/", "/"]
    for path in paths:
        if not _is_among(os.path.dirname(path), paths):
            as_folder = ("--tmpfs", path, "--remount-ro", path)
            argv += as_folder if os.path.isdir(path) else ("--ro-bind", os.devnull, path)
    return [*argv, "--"]


def _is_among(path: str, hidden: Sequence[str]) -> bool:
    real = f"{os.path.realpath(path)}/" if hidden else ""
    return any(real.startswith(f"{each}/") for each in hidden)


def _complaints(lines: Sequence[str]) -> str:
    shown = (render_line(line).strip() for line in lines)
    found = [line for line in shown if _COMPLAINT.search(line) and not _NO_COMPLAINT.search(line)]
    # A long line is left out, since a cut could hide a secret's shape from the masker.
    short = [line for line in dict.fromkeys(found) if len(line) <= _MAX_COMPLAINT_CHARS]
    return " | ".join(short[:_MAX_COMPLAINTS]) or ("an error." if found else "")
