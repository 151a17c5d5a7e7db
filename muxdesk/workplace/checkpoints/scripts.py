"""What each command of a script may do to files, as far as its words tell."""

import glob
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

from muxdesk.base.records import record
from muxdesk.base.script import Command, parse_script

# reads: changes nothing. waits: takes time, and leaves people's files alone, as a test run does.
# edits: writes its own words into the files that it names. fills: writes what it has read there.
Kind = Literal[
    "reads", "waits", "edits", "fills", "copies", "moves", "deletes", "chmods", "formats", "runs"
]
_PROGRAMS: dict[Kind, str] = {
    "reads": "cd pushd popd pwd echo printf true false : test [ exit set shopt source . export "
    "unset trap ls cat head tail wc sort uniq cut tr nl tac grep egrep rg diff cmp jq stat file "
    "du df which type date seq env basename dirname realpath readlink mkdir rmdir sed find kill "
    "yes git-status git-diff git-log git-show git-add git-branch git-tag git-grep git-ls-files "
    "git-rev-parse",
    "waits": "sleep wait read watch mypy pyright",
    "edits": "touch truncate ln",
    "fills": "tee gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd",
    "copies": "cp install",
    "moves": "mv git-mv",
    "deletes": "rm unlink shred trash git-rm git-clean",
    "chmods": "chmod",
}
_KINDS = {name: kind for kind, names in _PROGRAMS.items() for name in names.split()}
# What these run is named by their first operand.
_LAUNCHER = re.compile(
    r"python[\d.]*|node|deno|ruby|perl|php|(?:ba|z|da)?sh|npm|npx|pnpm|yarn|bunx?|uvx?|poetry|pipx"
    r"|make|just|task|rake|cargo|go|dotnet|mvnw?|gradlew?|bundle|composer|mix|swift|ruff|biome"
    r"|run|exec|manage\.py"
)
_TESTS = re.compile(
    r"(?<![a-z])(?:(?:py|unit|vi|c|doc|nose|nex|run)?tests?|r?specs?|(?:type)?checks?|bench|verify"
    r"|(?:es|py)?lint|jest|mocha|cypress|playwright|[tn]ox|phpunit|ci|e2e)(?![a-z])"
)
_FORMATTER = re.compile(r"fmt|format|prettier|^(?:black|isort|yapf|autopep8|stylua|pre-commit)$")
_FIXING = re.compile(r"(?<![a-z])(?:fix|update|gen)")
_PACKAGING = "add install i remove uninstall update lock sync get mod init version"
_OUTPUT_OPTION = re.compile(r"-o|--out(?:put|file)?(?:-file)?")
_INSTRUCTIONS = (".patch", ".diff", ".sed", ".awk", ".sql")
_GIT_KEEPS_FILES = ("git-commit", "git-push", "git-fetch", "git-remote", "git-config")
_MANIFESTS = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "*.lock", "pyproject.toml"),
    *("Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json"),
)
# They give what they write the time of its original, which they leave where it is.
_KEEPS_TIMES = re.compile(
    r"cp|install|rsync|scp|tar|bsdtar|unzip|7za?|curl|wget|touch|docker|npm|pnpm|yarn|pip3?|uv"
    r"|cargo|go|g(?:un)?zip|b(?:un)?zip2|(?:un)?(?:xz|zstd)"
)
_REDIRECT = re.compile(r"[\d&]?(>>|>\||>|<)(?![&<(])\s*(.+)", re.DOTALL)
_UNKNOWN_VALUE = re.compile(r"[$`{]")
_VARIABLE = re.compile(r"\$\w+|\$\{[^}]*\}")
_NUMBERED = re.compile(r"(?:^|/)\w[^/]*\$[^/]*$")
_PATH_IN_CODE = re.compile(r"(?:~|(?<![\w@+.*-]))[\w@+.*-]*[./][\w@+./*-]+")
_MOST_IN_CODE = 200


@record
class Action:
    """One command. Its paths are absolute patterns, as `glob` takes them."""

    kind: Kind
    # What it is given to work on, less the program and the script that it runs.
    operands: tuple[str, ...] = ()
    # The operands that it surely changes, and the files that its output goes to.
    targets: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # For a copy or a move, the last operand.
    destination: str | None = None
    # It changes files that its words do not spell out, such as `$file`.
    has_unnamed: bool = False
    # What its variables may stand for: the paths in the script's assignments and loops.
    hints: tuple[str, ...] = ()
    # All that it writes is in its own words, so none of that can be another file's last copy.
    is_literal: bool = False
    keeps_times: bool = False
    # Its number in the stash, if it applies an entry.
    stash: int | None = None
    # Its pipeline's place in the script.
    position: int = 0
    # The words that say what runs, which may be files or recipes in the folder.
    program_words: tuple[str, ...] = ()
    folder: str = ""
    # It is git, and may put what the repository holds into files.
    checks_out: bool = False
    # Outputs such as `part$n.txt`, with a wildcard for each variable.
    numbered_outputs: tuple[str, ...] = ()

    @property
    def takes_time(self) -> bool:
        return self.kind in ("waits", "formats", "runs")


@lru_cache(maxsize=64)
def actions_of(script: str, folder: str) -> tuple[Action, ...]:
    parsed = parse_script(script)
    if parsed is None or not parsed.commands:
        return (Action("runs"),)
    actions, folders = [], [folder]
    words = Counter(word for command in parsed.commands for word in command.words)
    in_code = [*(_path_words(script) - words)][:_MOST_IN_CODE]
    for position, pipeline in enumerate(parsed.pipelines):
        for written in pipeline:
            command = written.with_variables({"HOME": os.path.expanduser("~"), "PWD": folder})
            command = command.unwrapped()
            actions.append(_action(command, folders, in_code, position, len(pipeline) > 1))
            if command.program in ("cd", "pushd"):
                found = _patterns(_literal(command), command.words[-1:], folders)
                reached = [_unescaped(each) for each in found]
                # The parse does not say where a subshell ends.
                may_return = re.search(r"\(\s*cd |popd|cd -", script)
                folders = [*reached, *(folders if may_return else ())][:4]
    return tuple(actions)


def runs_a_program(script: str, folder: str) -> bool:
    """One of which the script does not say what it does to files."""
    return any(action.kind == "runs" for action in actions_of(script, folder))


def paths_in_code(code: str, folder: str) -> tuple[str, ...]:
    """As patterns, whatever looks like a path in a program of any language."""
    return _patterns(set(), [*_path_words(code)][:_MOST_IN_CODE], [folder])


def _path_words(code: str) -> Counter[str]:
    return Counter(_PATH_IN_CODE.findall(re.sub(r"\"?\$\{?HOME\b\}?\"?", "~", code)))


def _action(
    command: Command, folders: Sequence[str], in_code: Sequence[str], position: int, is_piped: bool
) -> Action:
    names, arguments = _named(command)
    kind, literal = _kind(names, arguments), _literal(command)
    words = [w.partition("=")[2] if w.startswith("-") else w for w in arguments]
    words = [word for word in words if word and names[0] not in ("cd", "pushd", "ls")]
    if "--" in arguments:
        words += [word for word in arguments[arguments.index("--") + 1 :] if word.startswith("-")]
    if kind in ("formats", "runs"):
        # A patch has `a/` before each name.
        exact = [word for word in in_code if "*" not in word or word[0] == "~"]
        words += [*exact, *(word[2:] for word in exact if word.startswith("a/"))]
    last = None
    if kind in ("copies", "moves") and words:
        last = words.pop(0 if "-t" in arguments else -1)
    redirects = [*_redirects(command)]
    inputs = [word for sign, word in redirects if sign == "<"]
    outputs = [word for sign, word in redirects if sign != "<"]
    targets = [] if kind in ("reads", "waits", "copies", "formats", "runs") else words
    if names[0] == "ln":
        targets = [words[-1], f"{words[-1]}/{os.path.basename(words[0])}"] if words[1:] else []
    elif kind == "fills" and names[0] != "tee":
        targets = [*words, *(name for w in words for name in (f"{w}.*", os.path.splitext(w)[0]))]
    elif kind == "edits":
        targets = [*words, *(w + a[2:] for a in arguments if a[:3] == "-i." for w in words)]
    elif kind == "runs" and _LAUNCHER.fullmatch(names[0]) and {*names} & {*_PACKAGING.split()}:
        targets = [*_MANIFESTS]
    elif kind == "runs":
        spread = [part for word in arguments for part in word.split("=", 1)]
        targets = [word for option, word in pairwise(spread) if _OUTPUT_OPTION.fullmatch(option)]
    changed = [*targets, *outputs, *filter(None, [last]), *(words if kind == "copies" else ())]
    has_unnamed = any(_is_unknown(literal, word) for word in changed) or bool(
        changed and not folders
    )
    if kind not in ("reads", "waits", "formats", "runs"):
        has_unnamed |= command.program in ("xargs", "find") or names[0] == "git-clean" or not words
    is_echo = names[0] in ("echo", "printf", ":") or (names[0] == "cat" and not words + inputs)
    is_stash = names[0] == "git-stash" and words[:1] in (["apply"], ["pop"], ["branch"])
    # As in `uv run fetch.py`, a package manager may also run anything.
    unpacks = not _LAUNCHER.fullmatch(names[0]) or bool({*names} & {"pip", *_PACKAGING.split()})
    unpacks &= "--remove-source-files" not in arguments
    number = re.search(r"(\d+)\}?$", words[-1]) if is_stash and words[0] != "branch" else None
    return Action(
        kind,
        _patterns(literal, [*words, *inputs], folders),
        _patterns(literal, () if command.program == "find" else targets, folders),
        _patterns(literal, outputs, folders),
        next(iter(_patterns(literal, [last] if last else [], folders)), None),
        has_unnamed,
        _patterns(literal, in_code if any(map(_UNKNOWN_VALUE.search, words)) else (), folders),
        (kind == "edits" or is_echo) and not is_piped and not _has_substitution(command),
        unpacks and bool(_KEEPS_TIMES.fullmatch(names[0])),
        (int(number[1]) if number else 0) if is_stash else None,
        position,
        _program_words(command, names, inputs) if kind in ("edits", "formats", "runs") else (),
        next(iter(folders), ""),
        kind == "runs" and names[0].split("-")[0] == "git" and names[0] not in _GIT_KEEPS_FILES,
        _patterns(set(), [_VARIABLE.sub("*", w) for w in outputs if _NUMBERED.search(w)], folders),
    )


def _program_words(command: Command, names: list[str], inputs: list[str]) -> tuple[str, ...]:
    """The first, those that a launcher runs, and files of instructions such as a patch."""
    later = (
        word
        for option, word in pairwise([*command.words, *inputs])
        if os.path.basename(word) in names
        or word.endswith(_INSTRUCTIONS)
        or option in ("-f", "apply")
    )
    return (*command.words[:1], *later)


def _named(command: Command) -> tuple[list[str], list[str]]:
    """The words that say what runs, as in `uv run pytest`, and the arguments."""
    name, arguments = command.program, list(command.words[1:])
    if name == "find" and "-delete" in arguments:
        return ["rm"], []
    if name in ("xargs", "find"):
        start = next((n for n, w in enumerate(arguments) if w.startswith("-exec")), None)
        rest = arguments if name == "xargs" else [] if start is None else arguments[start + 1 :]
        index = next((n for n, w in enumerate(rest) if w[:1].isalpha()), None)
        return ([name], arguments) if index is None else _named(Command(tuple(rest[index:])))
    names = [name]
    while (_LAUNCHER.fullmatch(names[-1]) or names == ["git"]) and not command.edits_in_place:
        options = [*takewhile(lambda word: word.startswith("-"), arguments)]
        # What follows these is code, or another folder.
        if len(options) == len(arguments) or {"-c", "-e", "-", "-C"} & set(options):
            break
        names.append(os.path.basename(arguments.pop(len(options))))
    return ["-".join(names)] if name == "git" else names, arguments


def _kind(names: Sequence[str], arguments: Sequence[str]) -> Kind:
    if Command((names[0], *arguments)).edits_in_place:
        return "edits"
    if known := _KINDS.get(names[0]):
        return known
    name = names[-1].lower()
    if _FORMATTER.search(name) or {"--fix", "--write"} & set(arguments):
        return "waits" if "--check" in arguments else "formats"
    is_test = _TESTS.search(name) and not _FIXING.search(name) and not name.startswith("git-")
    return "waits" if is_test else "runs"


def _redirects(command: Command) -> Iterator[tuple[str, str]]:
    for found in filter(None, map(_REDIRECT.fullmatch, command.redirects)):
        with suppress(ValueError, IndexError):
            word = shlex.split(found[2])[0]
            if not word.startswith("/dev/"):
                yield found[1], word


def _has_substitution(command: Command) -> bool:
    return any("$" in word or "`" in word for word in command.expanding_words)


def _literal(command: Command) -> set[str]:
    """The words that bash leaves as they are."""
    return set(command.words).difference(command.expanding_words)


def _is_unknown(literal: set[str], word: str) -> bool:
    return word == "{}" or (word not in literal and bool(_UNKNOWN_VALUE.search(word)))


def _patterns(literal: set[str], words: Sequence[str], folders: Sequence[str]) -> tuple[str, ...]:
    found = []
    for word in words:
        if "\0" in word or _is_unknown(literal, word):
            continue
        pattern = glob.escape(word) if word in literal else os.path.expanduser(word)
        bases = ["/"] if pattern.startswith("/") else map(glob.escape, folders)
        found += [os.path.normpath(os.path.join(base, pattern)) for base in bases]
    return tuple(dict.fromkeys(found))


def _unescaped(pattern: str) -> str:
    return re.sub(r"\[([*?[])\]", r"\1", pattern)


def literal_path(pattern: str) -> str | None:
    """The one path that it stands for, if it has no wildcard."""
    path = _unescaped(pattern)
    return path if glob.escape(path) == pattern else None
