"""Gives a command what direnv would give a terminal in its folder. Everything here blocks."""

import base64
import json
import os
import shlex
import shutil
import subprocess
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_TIMEOUT_SECS = 120
# None stands for a variable that is unset.
_Changes = dict[str, str | None]
# What it last exported. Given that again, it reloads only if a file that it watches has changed.
_loaded: dict[tuple[Path, bool, str], _Changes] = {}


def unloaded(environment: Mapping[str, str]) -> dict[str, str]:
    """Less what direnv had loaded where the app was started, which may be another project."""
    changes: _Changes = {}
    if packed := environment.get("DIRENV_DIFF"):
        with suppress(ValueError, KeyError, TypeError, zlib.error):
            diff = json.loads(zlib.decompress(base64.urlsafe_b64decode(packed)))
            own = ("DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES")
            # A value that the user has changed since is theirs.
            loaded = {name for name, value in diff["n"].items() if environment.get(name) == value}
            loaded |= diff["p"].keys() - diff["n"].keys() - environment.keys()
            changes = {name: diff["p"].get(name) for name in loaded} | dict.fromkeys(own)
    return {name: value for name, value in {**environment, **changes}.items() if value is not None}


def has_envrc(folder: Path) -> bool:
    return any(os.access(f"{each}/.envrc", os.F_OK) for each in (folder, *folder.parents))


def exports(
    environment: Mapping[str, str],
    folder: Path,
    confine: Callable[[], Sequence[str]] | None,
    but: Collection[str],
) -> str:
    """What the folder's `.envrc` sets, as shell source. Empty unless the user has allowed it.

    For a sandboxed command it is read in the sandbox, since it may run the project's other files.
    It is source and no environment, so that nothing from there reaches bubblewrap itself.
    """
    program = shutil.which("direnv", path=environment.get("PATH"))
    if program is None:
        return ""
    key = (folder, confine is not None, environment.get("PATH", ""))
    changes = _loaded.get(key, {})
    script = f"{_source(changes)}exec {shlex.quote(program)} export json </dev/null"
    with suppress(OSError, ValueError, TypeError, subprocess.TimeoutExpired):
        said = subprocess.run(
            [*(confine() if confine else ()), "/bin/sh"],
            input=os.fsencode(script),
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=_TIMEOUT_SECS,
            start_new_session=True,
        ).stdout
        changes = _loaded[key] = changes | json.loads(said or "{}")
    return _source({name: value for name, value in changes.items() if name not in but})


def _source(changes: _Changes) -> str:
    return "".join(
        f"unset {name}\n" if value is None else f"export {name}={shlex.quote(str(value))}\n"
        for name, value in changes.items()
        if name.isascii() and name.isidentifier()
    )
