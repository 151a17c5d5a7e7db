"""What is particular to direnv: it needs no hook, and it knows which files are allowed."""

import base64
import json
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.base.repositories import git_dir_of, read_git_file, repository_root

_STATUS_SECS = 10
# For bash. After the user's own hook it finds nothing left to do.
_EXPORT = 'eval "$(direnv export bash)"'
# As direnv would load it. `direnv allow` is no way: it would also hold for the user's terminals.
_LOAD_COPY = """eval "$(direnv stdlib)"
for each in "$direnv_config_dir"/lib/*.sh "$direnv_config_dir/direnvrc" ~/.direnvrc; do
    [[ -f $each ]] && source "$each"
done
source_env "$MUXDESK_ENVRC"
unset DIRENV_IN_ENVRC"""


@record
class Envrc:
    path: str
    # The bash source that loads it.
    script: str = ""
    is_blocked: bool = False
    # Whether the user has allowed this very content, and not just its folder.
    is_reviewed: bool = False
    # They change when the user allows or denies it.
    permits: tuple[str, ...] = ()


def unloaded(environment: Mapping[str, str]) -> dict[str, str]:
    """Less what direnv had loaded where the app was started, which may be another project."""
    changes: dict[str, str | None] = {}
    if diff := _unpacked(environment.get("DIRENV_DIFF", "")):
        with suppress(KeyError, TypeError):
            own = ("DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES")
            # A value that the user has changed since is theirs.
            loaded = {name for name, value in diff["n"].items() if environment.get(name) == value}
            loaded |= diff["p"].keys() - diff["n"].keys() - environment.keys()
            changes = {name: diff["p"].get(name) for name in loaded} | dict.fromkeys(own)
    return {name: value for name, value in {**environment, **changes}.items() if value is not None}


def has_envrc(folder: Path) -> bool:
    return any(os.access(f"{each}/.envrc", os.F_OK) for each in (folder, *folder.parents))


def find_envrc(folder: Path, environment: Mapping[str, str]) -> Envrc | None:
    """The one that direnv would load there. It blocks, and runs nothing of the project's."""
    paths = (f"{each}/.envrc" for each in (folder, *folder.parents))
    path = next(filter(os.path.isfile, paths), None)
    if path is None or not shutil.which("direnv", path=environment.get("PATH")):
        return None
    verdict, permit = _status(path, environment)
    if verdict in ("true", "0"):
        return Envrc(path, _EXPORT, is_reviewed=os.path.exists(permit), permits=(permit,))
    if verdict == "2":
        # The user has denied it, and needs no reminder.
        return Envrc(path, permits=(permit,))
    if (original := _original_of(path)) is None:
        return Envrc(path, is_blocked=True, permits=(permit,))
    verdict, other = _status(original, environment)
    if verdict in ("true", "0"):
        return Envrc(path, _LOAD_COPY, permits=(permit, other, original))
    return Envrc(path, is_blocked=True, permits=(permit, other, original))


def watched(variables: Mapping[str, str]) -> list[str]:
    """The files after whose change direnv would load again."""
    with suppress(KeyError, TypeError):
        files = _unpacked(variables.get("DIRENV_WATCHES", "")) or ()
        return [str(each.get("path") or each["Path"]) for each in files if isinstance(each, dict)]
    return []


def _status(path: str, environment: Mapping[str, str]) -> tuple[str, str]:
    """Whether it is allowed, in the words of any version, and the file that records that."""
    said = ""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            ["direnv", "status"],
            cwd=os.path.dirname(path),
            env={**environment, "PWD": os.path.dirname(path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_STATUS_SECS,
        )
        said = os.fsdecode(done.stdout)
    facts = dict(re.findall(r"(?m)^Found RC (allowed|allowPath) (.*)$", said))
    return facts.get("allowed", ""), facts.get("allowPath", "")


def _original_of(path: str) -> str | None:
    """For a worktree that muxdesk made, the checkout's file, if it has the same content.

    Any other worktree may hold a stranger's branch.
    """
    root = repository_root(Path(path).parent)
    worktrees = map(os.path.realpath, Home.from_environment().worktree_folders)
    if (
        root is None
        or not any(map(root.is_relative_to, worktrees))
        or not (own := git_dir_of(root))
    ):
        return None
    checkout = (own / read_git_file(own / "commondir")).resolve().parent
    original = checkout / Path(path).relative_to(root)
    with suppress(OSError):
        if original.is_file() and original.read_bytes() == Path(path).read_bytes():
            return str(original)
    return None


def _unpacked(packed: str) -> Any:
    with suppress(ValueError, zlib.error):
        return json.loads(zlib.decompress(base64.urlsafe_b64decode(packed)))
    return None
