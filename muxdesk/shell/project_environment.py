"""What the user's shell would have in one folder, for commands, MCP servers and terminals."""

import os
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import field
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from muxdesk.base import advice
from muxdesk.base.records import record
from muxdesk.base.repositories import git_dir_of
from muxdesk.base.sandbox_writes import without_written
from muxdesk.shell.environment import FIXED, inherited, user_start_up, users_variables, with_locale
from muxdesk.shell.folder_reading import (
    Confined,
    Reading,
    project_root,
    read_folder,
    readings_outside_ended,
)
from muxdesk.shell.start_up import StartUp, known_start_up
from muxdesk.shell.watched_files import project_files

Use = Literal["sandbox", "outside", "server"]

# Enough for a shell to find its start-up files and its tools' data.
_FOR_ANY_SHELL = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "TERM", "ZDOTDIR", "TMPDIR")
_MAX_NAMED = 3
# The latest of each folder.
_problems: dict[tuple[Path, Use], tuple[str, ...]] = {}


class _Launch(NamedTuple):
    """Where the app was started."""

    folder: Path
    root: Path


@record
class ProjectEnvironment:
    variables: Mapping[str, str] = field(repr=False)
    # As `command_environment` gives them: without the folder's, and so safe for bubblewrap.
    plain: Mapping[str, str] = field(repr=False)
    # What the folder's hooks set, also the secrets that `variables` lacks.
    own: Mapping[str, str] = field(repr=False)

    @property
    def source(self) -> str:
        """The bash source that turns `plain` into `variables`."""
        gone = (
            f"unset {name}\n"
            for name in self.plain.keys() - self.variables.keys()
            if _is_name(name)
        )
        new = self.variables.items() - self.plain.items()
        exports = (f"export {name}={shlex.quote(value)}\n" for name, value in new if _is_name(name))
        return "".join((*gone, *exports))


async def project_environment(
    folder: Path,
    secret_names: Collection[str],
    use: Use = "outside",
    confined: Confined | None = None,
    cwd: Path | None = None,
) -> ProjectEnvironment:
    """With `confined`, the hooks run in that sandbox. `cwd` is where the command starts."""
    shell = await user_start_up()
    folder = Path(os.path.realpath(folder))
    place = _nearest_with_files(cwd, folder, shell) if cwd else folder
    usual = users_variables(shell, secret_names)
    launch = await _launch_reading(place, shell)
    elsewhere = _less_launch(usual, launch, place)

    def for_the_shell() -> dict[str, str]:
        given = _less_launch(inherited(), launch, place) if shell.has_hooks else elsewhere
        # Also in the sandbox, since bubblewrap gets the same.
        safe = without_written(given, None)[0]
        return {name: value for name, value in safe.items() if name not in secret_names}

    reading = await read_folder(place, shell, for_the_shell, confined)
    own = {name: value for name, value in reading.changes.items() if name not in FIXED}
    if reading.after:
        own["PATH"] = _path_after(reading, elsewhere["PATH"], shell)
    variables = {
        name: value
        for name, value in {**elsewhere, **own}.items()
        if value is not None and name not in secret_names
    }
    left_out: list[str] = []
    if use == "sandbox":
        await readings_outside_ended(folder)
    else:
        variables, left_out = without_written(variables, place, or_writable=use == "server")
    left_out = [
        *reading.hidden,
        *filter(os.path.exists, (os.path.join(place, e) for e in left_out)),
    ]
    _problems[folder, use] = (*reading.problems, *_why_left_out(left_out, place, use))
    set_here = {name: value for name, value in own.items() if value}
    usable = {name: variables[name] for name in set_here if name in variables}
    secrets = {name: set_here[name] for name in set_here if name in secret_names}
    return ProjectEnvironment(variables, without_written(usual, None)[0], secrets | usable)


def problems_in(folder: Path, *uses: Use) -> list[str]:
    """What was wrong when it was last loaded, in sentences for the user."""
    folder = Path(os.path.realpath(folder))
    return list(dict.fromkeys(text for use in uses for text in _problems.get((folder, use), ())))


async def terminal_environment(folder: Path) -> dict[str, str]:
    """What the user's own shell starts with there. It runs its hooks itself."""
    folder = Path(os.path.realpath(folder))
    # A shell that has not answered must not keep its terminal from opening.
    shell = known_start_up() if _is_launch_project(folder) else await user_start_up()
    return with_locale(_less_launch(inherited(), await _launch_reading(folder, shell), folder))


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _nearest_with_files(cwd: Path, folder: Path, shell: StartUp) -> Path:
    """Most subfolders have nothing of their own, and are not worth starting a shell for."""
    cwd, shared = Path(os.path.realpath(cwd)), set(project_files(folder, shell.file_names))
    is_alike = set(project_files(cwd, shell.file_names)) == shared
    return folder if is_alike and cwd.is_relative_to(folder) else cwd


def _path_after(reading: Reading, usual: str, shell: StartUp) -> str:
    """What the hooks put first, then what only the app has, then the shell's."""
    before, after = (each.get("PATH", "").split(":") for each in (reading.before, reading.after))
    entries, login = usual.split(":"), shell.variables.get("PATH", "").split(":")
    # A link that one shell made for itself, as fnm's is, may be gone or hidden later.
    fleeting = {each: os.path.realpath(each) for each in before if each not in entries}
    if before == after and not fleeting:
        return usual
    old = next((at for at, each in enumerate(after) if before[:1] == [each]), 0)
    missing = [each for each in entries if each not in before]
    only_app = [each for each in missing if each not in login]
    joined = [*after[:old], *only_app, *after[old:], *missing]
    return ":".join(dict.fromkeys(fleeting.get(each, each) for each in joined if each))


def _why_left_out(paths: list[str], folder: Path, use: Use) -> tuple[str, ...]:
    if not paths:
        return ()
    root = project_root(folder)
    names = list(dict.fromkeys(path.removeprefix(f"{root}/") for path in paths))
    listed = ", ".join(names[:_MAX_NAMED]) + " and more" * (len(names) > _MAX_NAMED)
    if use == "server":
        return (f"MCP servers run without {listed} of {root}, which a sandboxed chat can write.",)
    return (
        f"Outside the sandbox, commands run without {listed} of {root}, which a sandboxed chat may "
        f"have written. After checking that, run `{advice.command('trust', root)}`.",
    )


def _launch() -> _Launch | None:
    """None if it was started in no project, as by a launcher."""
    with suppress(OSError):
        return _launch_in(os.getcwd(), os.path.expanduser("~"))
    return None


@lru_cache(maxsize=1)
def _launch_in(folder: str, home: str) -> _Launch | None:
    if Path(os.path.realpath(home)).is_relative_to(folder):
        return None
    return _Launch(Path(folder), project_root(Path(folder)))


def _is_launch_project(folder: Path) -> bool:
    """Or a worktree of it, which has no tools of its own at first."""
    if (launch := _launch()) is None or folder.is_relative_to(launch.root):
        return True
    git_dir = git_dir_of(project_root(folder))
    return git_dir is not None and git_dir.is_relative_to(launch.root)


async def _launch_reading(folder: Path, shell: StartUp) -> Reading:
    """What the hooks had set in the terminal that started the app, as a new shell there shows."""
    launch = _launch()
    if launch is None or launch.folder == folder or not shell.has_hooks:
        return Reading()

    def bare() -> dict[str, str]:
        given = inherited()
        kept = (name for name in given if name in _FOR_ANY_SHELL or name.startswith("XDG_"))
        safe = without_written({name: given[name] for name in (*kept, "PATH")}, None)[0]
        # Under another spelling, so that a hook which adds one of them shows a change.
        entries = (f"{each}/." for each in safe.get("PATH", "").split(":") if each)
        return safe | {"PATH": ":".join((*entries, os.defpath))}

    return await read_folder(launch.folder, shell, bare, None, "launch")


def _less_launch(variables: Mapping[str, str], launch: Reading, folder: Path) -> dict[str, str]:
    """Less what belongs to the project that the app was started from."""
    kept = dict(variables)
    for name, value in launch.changes.items():
        if name != "PATH" and name in kept and kept[name] == value:
            del kept[name]
            kept |= {name: launch.before[name]} if name in launch.before else {}
    before, after = (set(each.get("PATH", "").split(":")) for each in (launch.before, launch.after))
    entries = [each for each in kept["PATH"].split(":") if each not in after - before]
    # Also what the user activated there by hand.
    inside = f"{start.root}/" if (start := _launch()) else ""
    is_named = inside and inside in f"{kept['PATH']}/:{kept.get('VIRTUAL_ENV')}"
    if is_named and not _is_launch_project(folder):
        entries = [each for each in entries if not f"{each}/".startswith(inside)]
        if kept.get("VIRTUAL_ENV", "").startswith(inside):
            kept = {n: v for n, v in kept.items() if not n.startswith("VIRTUAL_ENV")}
    return kept | {"PATH": ":".join(entries) or os.defpath}
