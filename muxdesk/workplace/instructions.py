"""The instruction files that the user's home and a folder give to a chat."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from muxdesk.protocol.context import InstructionFile
from muxdesk.shell.guarded import in_home
from muxdesk.workplace.prompt_files import (
    MAX_CHARS,
    UnusableError,
    mentioned_files,
    read_prompt_file,
    split_front_matter,
    within_limit,
)
from muxdesk.workplace.workplace import Workplace

MAX_INSTRUCTION_CHARS = MAX_CHARS
MAX_TOTAL_CHARS = 4 * MAX_CHARS
MAX_IMPORT_DEPTH = 4
_MAX_RULES = 200
# A folder gives the first of these that it has. The others are mostly copies, for other tools.
_MAIN = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "AGENT.md")
_ADDED = (".claude/CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")
_IN_HOME = (".agents", ".claude", ".codex", ".config/opencode")
_RULES = ".claude/rules"
# Their files instruct the people who work on a dependency.
_VENDORED = {"node_modules", "site-packages", ".git"}
_BRACES = re.compile(r"\{([^{}]*)\}")


def load_instructions(
    folder: Path | None, *, from_home: bool = True
) -> tuple[InstructionFile, ...]:
    """The user's own, then each folder's from the repository's root down. Later ones weigh more."""
    return tuple(_at_start(folder, from_home).files)


def instructions_for(
    paths: Iterable[Path], folder: Path, *, from_home: bool = True
) -> tuple[InstructionFile, ...]:
    """What working on these files and folders adds to `load_instructions(folder)`."""
    loader, place = _at_start(folder, from_home), Workplace.at(folder)
    known, visited = len(loader.files), set(place.folders_from_root)
    for path in paths:
        if not path.is_relative_to(place.root):
            continue
        names = path.relative_to(place.root).parts
        for depth, name in enumerate(names, 1):
            if name in _VENDORED:
                break
            if (each := place.root.joinpath(*names[:depth])) not in visited:
                visited.add(each)
                loader.add_folder(each, place.bounds_of(each))
        loader.add_rules_for(path, place.root)
    return tuple(loader.files[known:])


def _at_start(folder: Path | None, from_home: bool) -> "_Loader":
    loader = _Loader(from_home)
    if from_home:
        for own in in_home(_IN_HOME):
            loader.add_main(Path(own), None)
        for rules in in_home([_RULES]):
            loader.add_rules(Path(rules), None)
    if folder is not None:
        place = Workplace.at(folder)
        for each in place.folders_from_root:
            loader.add_folder(each, place.bounds_of(each))
    return loader


class _Loader:
    def __init__(self, from_home: bool) -> None:
        self._from_home = from_home
        self.files: list[InstructionFile] = []
        # Links and copies are common, and each text is sent once.
        self._paths: set[str] = set()
        self._texts: set[str] = set()
        # Rules that wait for a path to match: the file, its repository, its base and its patterns.
        self._waiting: list[tuple[InstructionFile, Path | None, Path, list[str]]] = []

    def add_folder(self, folder: Path, root: Path) -> None:
        self.add_main(folder, root)
        for file in _existing(folder, _ADDED, root):
            self._add(file, root)
        self.add_rules(folder / _RULES, root)

    def add_main(self, folder: Path, root: Path | None) -> None:
        if not (found := list(_existing(folder, _MAIN, root))):
            return
        first, *others = found
        # One that imports the first is meant as an addition to it.
        added = [f for f in others if first.path in mentioned_files(f.text, folder)]
        unused = [f.path.name for f in others if f not in added and f.text != first.text]
        self._add(
            replace(first, note=f"In place of {', '.join(unused)}") if unused else first, root
        )
        for file in added:
            self._add(file, root)

    def add_rules(self, rules: Path, root: Path | None) -> None:
        folder = rules.parent.parent
        for path in sorted(islice(rules.rglob("*.md"), _MAX_RULES)):
            file = _read(path, root)
            fields, body = split_front_matter(file.text)
            if patterns := _patterns(fields.get("paths", "")):
                note = f"For {', '.join(patterns)}"
                self._waiting.append((replace(file, text=body, note=note), root, folder, patterns))
            else:
                self._add(replace(file, text=body), root)

    def add_rules_for(self, path: Path, project: Path) -> None:
        for file, root, base, patterns in self._waiting:
            name = os.path.relpath(path, base if root else project)
            if any(
                fnmatchcase(name, p) or fnmatchcase(name, p.replace("**/", "")) for p in patterns
            ):
                self._add(file, root)

    def _add(self, file: InstructionFile, root: Path | None, depth: int = 0) -> None:
        real = os.path.realpath(file.path)
        if real in self._paths or file.text in self._texts or not (file.text or file.problem):
            return
        self._paths.add(real)
        room = MAX_TOTAL_CHARS - sum(len(each.text) for each in self.files)
        if room <= 0 or depth > MAX_IMPORT_DEPTH:
            limit = f"imports go only {MAX_IMPORT_DEPTH} deep."
            reason = (
                f"the others already have {MAX_TOTAL_CHARS:,} characters." if room <= 0 else limit
            )
            file = replace(file, text="", problem=str(UnusableError(reason)))
        elif file.text:
            self._texts.add(file.text)
            text, problem = within_limit(file.text, min(room, MAX_INSTRUCTION_CHARS))
            file = replace(file, text=text, problem=problem)
        self.files.append(file)
        for path in mentioned_files(file.text, Path(real).parent):
            if os.path.realpath(path) not in self._paths:
                within = None if self._from_home and _is_users_own(path) else root
                imported = replace(_read(path, within), note=f"Imported by {file.path.name}")
                self._add(imported, within, depth + 1)


def _is_users_own(path: Path) -> bool:
    """Claude Code's way to share personal notes between checkouts is @~/.claude/NAME.md."""
    return path.suffix == ".md" and str(path.parent) in in_home(_IN_HOME)


def _existing(folder: Path, names: Iterable[str], root: Path | None) -> Iterator[InstructionFile]:
    for name in names:
        spellings = (
            folder / each for each in (name, name.lower(), name.capitalize(), name.upper())
        )
        files = (_read(path, root) for path in spellings if os.path.lexists(path))
        yield from islice((file for file in files if file.text or file.problem), 1)


def _read(path: Path, root: Path | None) -> InstructionFile:
    try:
        return InstructionFile(path, read_prompt_file(path, root))
    except UnusableError as error:
        return InstructionFile(path, "", str(error))


def _patterns(field: str) -> list[str]:
    """From a list, or a line with commas, in which `*.{ts,tsx}` stands for two."""
    pending = [each.strip() for each in re.split(r"\n|,(?![^{}]*\})", field) if each.strip()]
    patterns: list[str] = []
    while pending and len(patterns) < _MAX_RULES:
        pattern = pending.pop()
        if found := _BRACES.search(pattern):
            start, end = pattern[: found.start()], pattern[found.end() :]
            pending += [start + choice + end for choice in found[1].split(",")]
        else:
            patterns.append(pattern)
    return patterns[::-1]
