"""The sandbox's view of the file system, as bubblewrap's arguments."""

import os
from pathlib import Path
from typing import Literal

_Rule = Literal["read", "write", "protect", "hide", "replace", "empty", "dev", "proc"]
_SHOWS_HOST = ("read", "write", "protect")


class Mounts:
    """Everything is read-only unless a rule says otherwise.

    The rule for the deepest path decides, and for one path, the last. Paths are absolute and
    have their links resolved. A rule for a path that does not exist is dropped.
    """

    def __init__(self) -> None:
        self._rules: dict[Path, _Rule] = {
            Path("/"): "read",
            Path("/dev"): "dev",
            Path("/proc"): "proc",
        }
        self._replacements: dict[Path, Path] = {}

    def allow_reading(self, path: Path) -> None:
        self._add(path, "read")

    def allow_writing(self, path: Path) -> None:
        self._add(path, "write")

    def protect(self, path: Path) -> None:
        """Read-only if it would be writable; it uncovers nothing."""
        if path not in self._rules:
            self._add(path, "protect")

    def hide(self, path: Path) -> None:
        if self._rules.get(path) not in ("replace", "empty"):
            self._add(path, "hide")

    def replace(self, path: Path, folder: Path) -> None:
        self._add(path, "replace")
        self._replacements[path] = folder

    def replace_with_empty(self, path: Path) -> None:
        if path not in self._rules:
            self._add(path, "empty")

    def can_write(self, path: str) -> bool:
        while (rule := self._rules.get(Path(path))) is None:
            path = os.path.dirname(path)
        return rule == "write"

    def arguments(self) -> list[str]:
        mounted: dict[Path, _Rule] = {}
        arguments: list[str] = []
        for path in sorted(self._rules):
            rule = self._rules[path]
            outer = next((each for each in path.parents if each in mounted), path)
            around = mounted.get(outer)
            if (rule == "protect" and around != "write") or (
                rule == "hide" and around not in _SHOWS_HOST
            ):
                continue
            if around == "replace":
                _clear_mount_point(self._replacements[outer], path.relative_to(outer))
            if around == "write":
                # A mount point cannot be renamed. Otherwise `mv .config x` would move a secret
                # out from under its rule, for the next command to read.
                for between in reversed(path.parents[: path.parents.index(outer)]):
                    mounted[between] = "write"
                    arguments += self._mount(between, "write")
            mounted[path] = rule
            arguments += self._mount(path, rule)
        # Last, since mount points inside them had to be made. A write must fail, not vanish.
        for path, rule in mounted.items():
            if rule == "hide" and path.is_dir():
                arguments += ["--remount-ro", str(path)]
        return arguments

    def _add(self, path: Path, rule: _Rule) -> None:
        if os.path.exists(path):
            self._rules[path] = rule

    def _mount(self, path: Path, rule: _Rule) -> list[str]:
        match rule:
            case "read" | "protect":
                return ["--ro-bind", str(path), str(path)]
            case "write":
                return ["--bind", str(path), str(path)]
            case "replace":
                return ["--bind", str(self._replacements[path]), str(path)]
            case "hide" if not path.is_dir():
                return ["--ro-bind", os.devnull, str(path)]
            case "hide" | "empty":
                return ["--tmpfs", str(path)]
            case "dev" | "proc":
                return [f"--{rule}", str(path)]


def real_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _clear_mount_point(root: Path, inside: Path) -> None:
    """bubblewrap would follow a link that an earlier command left on the way to a mount point."""
    for part in inside.parts:
        root /= part
        if root.is_symlink():
            root.unlink()
