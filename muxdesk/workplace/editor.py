"""Opens a file at a line in the user's editor. It blocks."""

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.file_lines import FileLine
from muxdesk.workplace.git import Git, GitError
from muxdesk.workplace.workplace import Workplace

_COLONS, _PLUS = ("{file}:{line}:{column}",), ("+{line}", "{file}")
_JETBRAINS = ("idea", "pycharm", "webstorm", "goland", "clion", "rustrover", "phpstorm")
# Their arguments, in the order in which they are looked for.
_WINDOWED = {
    **dict.fromkeys(("code", "cursor", "windsurf", "codium", "code-insiders"), ("-g", *_COLONS)),
    **dict.fromkeys(("zed", "zeditor", "subl"), _COLONS),
    **dict.fromkeys((*_JETBRAINS, "kate"), ("--line", "{line}", "{file}")),
    **dict.fromkeys(("gvim", "mvim", "emacs", "emacsclient", "geany", "gedit", "xed"), _PLUS),
    **dict.fromkeys(("gnome-text-editor", "pluma"), _PLUS),
}
_IN_A_TERMINAL = {
    **dict.fromkeys(("nvim", "vim", "vi", "nano", "micro", "kak"), _PLUS),
    **dict.fromkeys(("hx", "helix"), _COLONS),
}
# How those that can reach a host by themselves are told of a file there.
_OVER_SSH = {
    **dict.fromkeys(
        ("code", "cursor", "windsurf", "codium", "code-insiders"),
        ("--remote", "ssh-remote+{host}", "-g", "{file}:{line}:{column}"),
    ),
    **dict.fromkeys(("zed", "zeditor"), ("ssh://{host}{quoted}:{line}:{column}",)),
}
# macOS has these whether or not they are the user's editor. Its `xed` is Xcode's.
_OF_A_MAC = {"xed": ("--line", "{line}", "{file}"), "open": ("{file}",)}
_APPLICATIONS = ("/Applications", "~/Applications")
# Where a Mac's apps keep the command that is seldom on the PATH.
_IN_AN_APP = {
    "code": "Visual Studio Code.app/Contents/Resources/app/bin/code",
    "cursor": "Cursor.app/Contents/Resources/app/bin/cursor",
    "windsurf": "Windsurf.app/Contents/Resources/app/bin/windsurf",
    "codium": "VSCodium.app/Contents/Resources/app/bin/codium",
    "zed": "Zed.app/Contents/MacOS/cli",
    "subl": "Sublime Text.app/Contents/SharedSupport/bin/subl",
    "mvim": "MacVim.app/Contents/bin/mvim",
    **{name: f"*.app/Contents/MacOS/{name}" for name in _JETBRAINS},
}
_NAME_ONE = "Set the editor in Settings, under Tools."
# An editor that cannot start says so at once.
_FAILURE_SECS = 1.0


def find_file(workplace: Workplace | None, name: str) -> Path:
    """Tools print paths from wherever they ran, so the one file that ends like this counts too."""
    path = Path(os.path.expanduser(name))
    starts = reversed(workplace.folders_from_root) if workplace else [Path.home()]
    if found := next(filter(os.path.isfile, (start / path for start in starts)), None):
        return found
    matches = []
    if workplace and not path.is_absolute():
        ending = "/" + "/".join(part for part in path.parts if part != "..")
        with suppress(GitError):
            listed = Git(workplace.root).fields("ls-files", "-zco", "--exclude-standard")
            matches = [workplace.root / each for each in listed if f"/{each}".endswith(ending)]
    if len(matches) > 1:
        raise MuxdeskError(f"{len(matches)} files in this project are called {name}.")
    if not matches:
        raise MuxdeskError(f"There is no file {name} in this chat's folder.")
    return matches[0]


def editor_command(
    setting: str, place: FileLine, environment: Mapping[str, str]
) -> tuple[list[str], bool]:
    """The command, and whether it needs a terminal.

    `place.path` is absolute. It fills in words, and no shell ever reads it.
    """
    chosen = setting.strip() or environment.get("VISUAL") or environment.get("EDITOR")
    try:
        words = shlex.split(chosen or _usual_editor(environment))
    except ValueError as error:
        raise MuxdeskError(f"The editor's command cannot be read: {error}. {_NAME_ONE}") from None
    if not words:
        raise MuxdeskError(f"No editor was found. {_NAME_ONE}")
    if not (program := _program(os.path.expanduser(words[0]), environment)):
        raise MuxdeskError(f"The editor {words[0]} is not installed. {_NAME_ONE}")
    words[0], name = program, _name_of(program)
    windowed = {**_WINDOWED, **_OF_A_MAC} if platform.IS_MAC else _WINDOWED
    # By custom, an editor in the environment runs in a terminal and takes `+line`.
    needs_terminal = name in _IN_A_TERMINAL or not (setting.strip() or name in windowed)
    if not any("{file}" in word for word in words):
        known = windowed.get(name) or _IN_A_TERMINAL.get(name)
        words += known or (_PLUS if needs_terminal else ("{file}",))
    for key, value in (("line", place.line), ("column", place.column), ("file", place.path)):
        words = [word.replace(f"{{{key}}}", str(value or 1)) for word in words]
    is_textual = "emacs" in name and not {"-nw", "-t", "--tty"}.isdisjoint(words)
    return words, needs_terminal or is_textual


def command_over_ssh(
    setting: str, host: str, place: FileLine, environment: Mapping[str, str]
) -> list[str] | None:
    """None unless the user's editor can open a file on a host."""
    with suppress(MuxdeskError):
        program = editor_command(setting, place, environment)[0][0]
        if (words := _OVER_SSH.get(_name_of(program))) and place.path.startswith("/"):
            names = {"host": host, "file": place.path, "quoted": quote(os.fsencode(place.path))}
            at = {"line": place.line or 1, "column": place.column or 1}
            return [program, *(word.format(**names, **at) for word in words)]
    return None


def terminal_editor(setting: str, place: FileLine, environment: Mapping[str, str]) -> list[str]:
    """For a machine whose screen the user does not see."""
    for chosen in (setting, "", _installed(_IN_A_TERMINAL, environment)):
        with suppress(MuxdeskError):
            command, needs_terminal = editor_command(chosen, place, environment)
            if needs_terminal:
                return command
    raise MuxdeskError("This host has no editor for a terminal. Install one, such as nano or Vim.")


def start_editor(command: list[str], folder: Path, environment: Mapping[str, str]) -> None:
    """It outlives muxdesk."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=platform.without_bundle(environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise MuxdeskError(f"{command[0]} does not start: {error.strerror}. {_NAME_ONE}") from None
    reaper = threading.Thread(target=process.wait, name="editor", daemon=True)
    reaper.start()
    reaper.join(_FAILURE_SECS)
    if process.returncode:
        raise MuxdeskError(f"{command[0]} ended with exit code {process.returncode}. {_NAME_ONE}")


def _usual_editor(environment: Mapping[str, str]) -> str:
    if not platform.IS_MAC:
        return _installed((*_WINDOWED, *_IN_A_TERMINAL), environment)
    # Every Mac has Vim too, so that says nothing of its user.
    return _installed((e for e in _WINDOWED if e not in _OF_A_MAC), environment) or "open -t"


def _installed(programs: Iterable[str], environment: Mapping[str, str]) -> str:
    return next((each for each in programs if _program(each, environment)), "")


def _program(name: str, environment: Mapping[str, str]) -> str:
    """What to run for it, or nothing."""
    if shutil.which(name, path=environment.get("PATH")):
        return name
    folders = _APPLICATIONS if platform.IS_MAC and name in _IN_AN_APP else ()
    found = (path for each in folders for path in Path(each).expanduser().glob(_IN_AN_APP[name]))
    return str(next(found, ""))


def _name_of(program: str) -> str:
    return "zed" if program.endswith(_IN_AN_APP["zed"]) else Path(program).stem
