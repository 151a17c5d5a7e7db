"""The untracked files that a new worktree gets: instructions, and what `.worktreeinclude` names."""

import os
import shutil
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.worktrees.records import changed_at
from muxdesk.workplace.worktrees.snapshots import untracked_files

MAX_FILES = 100_000
MAX_BYTES = 4 << 30
_LIST = ".worktreeinclude"
_INSTRUCTIONS = (
    *("AGENTS.md", "AGENTS.local.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"),
    *(".agents", ".claude", ".muxdesk", ".mcp.json"),
)


def files_to_include(source: Checkout, folder: Path) -> list[str]:
    inside = folder.relative_to(source.root)
    places = [str(each / name) for each in (inside, *inside.parents) for name in _INSTRUCTIONS]
    names = untracked_files(source.git, "--", *places)
    if patterns := _patterns(source.root / _LIST):
        names += untracked_files(source.git, "--ignored", *(f"--exclude={p}" for p in patterns))
    if len(names) > MAX_FILES or sum((source.root / n).lstat().st_size for n in names) > MAX_BYTES:
        raise MuxdeskError(
            f"{_LIST} names over {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB, which is the limit. "
            "Leave dependencies out of it, and install them in .muxdesk/setup."
        )
    return names


def copy_files(names: list[str], source: Path, root: Path) -> dict[str, int]:
    """Overwrites nothing. Returns each copy's time of change."""
    copied = {}
    for name in names:
        target = root / name
        # A tracked link may stand where the source now has a folder.
        if not os.path.lexists(target) and target.parent.resolve() == target.parent:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, target, follow_symlinks=False)
            copied[name] = changed_at(target)
    return copied


def _patterns(file: Path) -> list[str]:
    lines = read_configuration(file).split("\n") if file.is_file() else []
    return [line for line in map(str.strip, lines) if line and line[0] != "#" and "\0" not in line]
