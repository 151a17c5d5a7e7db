"""Which scripts a saved prefix allows, and which prefixes are fit to offer."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.script import Command, parse_script
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.shell.mounts import real_path
from muxdesk.tools.command_paths import stays_in_bounds
from muxdesk.tools.places import Places
from muxdesk.tools.read_only import only_reads

# With free arguments each of these runs any code, overwrites any file or talks to any host.
_OPEN_ENDED = re.compile(
    r"(?:ba|da|z|k|c|tc|a|fi|pw|x?on)?sh|busybox|nu|\.|source|eval|exec|command|builtin|trap|alias"
    r"|enable|hash|set|shopt|printf|read|mapfile|readarray|let|test|\[|wait|getopts|bind|fc|compgen"
    r"|cd|pushd|popd|env|sudo|doas|su|pkexec|runuser|time|timeout|nice|ionice|nohup|setsid|stdbuf"
    r"|xargs|parallel|watch|flock|chroot|unshare|nsenter|taskset|bwrap|script|expect|screen|tmux"
    r"|[sl]trace|gdb|lldb|perf|valgrind|hyperfine|systemd-run|at|crontab|xdg-open|open|xvfb-run"
    r"|(?:i?python|pypy|node|perl|ruby|php|lua|luajit|tclsh|julia|java)[\d.]*|nodejs|tsx|ts-node"
    r"|R|Rscript|osascript|sqlite3|psql|[gmn]?awk|g?sed|find|fd|n?vim?|ex|ed|emacs|less|man"
    r"|rm|rmdir|mv|cp|ln|dd|tee|install|truncate|shred|chmod|chown|tar|zip|unzip|patch|rsync"
    r"|kill|pkill|killall|ssh|scp|sftp|curl|wget|nc|ncat|socat|muxdesk"
)
# The word after these says what they do, so the prefix includes it.
_HAS_SUBCOMMANDS = re.compile(
    r"git|hg|jj|svn|gh|glab|npm|pnpm|yarn|bun|deno|cargo|rustup|go|pip[\d.]*|pipx|uv|poetry|pdm"
    r"|pipenv|hatch|conda|mamba|pixi|bundle|gem|composer|dotnet|swift|mix|mvnw?|gradlew?|bazel"
    r"|docker|podman|kubectl|helm|terraform|aws|gcloud|az|apt|apt-get|dnf|brew|systemctl|nix"
)
_GROUPS_SUBCOMMANDS = re.compile(
    r"(?:gh|glab|aws|gcloud|az) \S+|(?:npm|pnpm|yarn|bun) run|deno task|uv (?:pip|tool)|go mod"
    r"|(?:docker|podman) (?:compose|container)|git (?:stash|submodule|bisect)"
)
_OPEN_ENDED_SUBCOMMAND = re.compile(
    r"git (?:config|rebase|clone|difftool|filter-branch|submodule foreach|bisect run)|gh api \S+"
    r"|(?:docker|podman|kubectl|nix|deno|go|pipx|conda|mamba|uv tool)(?: \w+)? (?:run|shell)"
    r"|.* (?:exec|eval|x|dlx|node)"
)
# These run the command that follows, so the prefix goes on into that command.
_RUNNER = re.compile(
    r"(?:uv|poetry|pdm|pipenv|hatch|pixi) run|(?:bundle|pnpm) exec|npx|bunx|uvx|python[\d.]* -m"
)
_RUNS_A_FILE = re.compile(r"(?:ba|z)?sh|(?:python|node|ruby|perl|php)[\d.]*")
_OPEN_ENDED_MODULES = ("timeit", "pdb", "cProfile", "profile", "runpy", "code", "trace")
_NAME = re.compile(r"[\w./@][\w./@:+-]*")
# With one of these a program writes outside the folder, although no argument says where.
_BEYOND_THE_FOLDER = re.compile(
    r"git config.* --(?:global|system)\b|(?:npm|pnpm|yarn|bun) (?:.* )?(?:-g|-?-?global)(?: |$)"
)


@record
class Verdict:
    # Rules, and the leave to read if it was given, cover every command.
    allowed: bool = False
    # Every command only reads, and only in the folder.
    reads: bool = False
    # The rules that would make it allowed. Empty if any of them would allow too much.
    prefixes: tuple[str, ...] = ()
    # A rule names a command, but its arguments reach further than a rule may.
    overreaches: bool = False


def judge(
    script: str,
    prefixes: Iterable[str],
    places: Places,
    *,
    may_read: bool = False,
    variables: Mapping[str, str] | None = None,
) -> Verdict:
    """`prefixes` are those of the folder's rules, and `variables` those that the script gets.

    It blocks, since it looks at the files.
    """
    variables = variables or {}
    steps = _steps(script, places)
    if steps is None:
        return Verdict()
    rules = [words for words in map(_split, prefixes) if words]
    reading = [step for step in steps if step.reads_in_folder()]
    wanted: list[tuple[str, ...]] = []
    for step in steps:
        if may_read and step in reading:
            continue
        words = step.command.words[: step.command.literal]
        if rule := max((each for each in rules if words[: len(each)] == each), default=()):
            if not step.fits(rule, variables):
                return Verdict(overreaches=True)
        else:
            rule = _prefix(words, complete=_is_literal(step.command))
            wanted.append(rule if rule and step.fits(rule, variables) else ())
    suggested = tuple(dict.fromkeys(map(shlex.join, wanted))) if all(wanted) else ()
    return Verdict(allowed=not wanted, reads=len(reading) == len(steps), prefixes=suggested)


def prefixes_for(folder: Path, rules: Iterable[ApprovalRule]) -> list[str]:
    """`folder` has its symlinks resolved."""
    named = ((os.path.expanduser(rule.folder), rule.prefix) for rule in rules)
    return [prefix for own, prefix in named if os.path.isabs(own) and real_path(own) == folder]


def checked_rule(typed: ApprovalRule) -> ApprovalRule:
    """As it is stored. Other tools write `npm test *` or `npm test:*`, and mean the same."""
    parsed = parse_script(re.sub(r"[ :]\*$", "", typed.prefix.strip()))
    commands = parsed.commands if parsed and parsed.plain else ()
    if len(commands) != 1 or not _is_literal(commands[0]) or commands[0].redirects:
        raise MuxdeskError(
            "Give the first words of one command, such as npm test, without pipes, variables or "
            "wildcards."
        )
    folder = os.path.expanduser(typed.folder.strip())
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise MuxdeskError("Give the whole path of a folder that exists, or choose one.")
    return ApprovalRule(os.path.realpath(folder), shlex.join(commands[0].words))


def is_broad(prefix: str) -> bool:
    return not _prefix(_split(prefix), complete=False)


@record
class _Step:
    command: Command
    # A `cd` may fail or be skipped, so every folder reached so far stays possible.
    folders: frozenset[Path]
    places: Places

    def reads_in_folder(self) -> bool:
        return only_reads(self.command) and all(
            stays_in_bounds(self.command, folder, self.places, may_read_outside=False)
            for folder in self.folders
        )

    def fits(self, rule: Sequence[str], variables: Mapping[str, str]) -> bool:
        # `echo` opens nothing, whatever a variable holds. A pattern would list a folder.
        if self.command.words[0] == "echo" and not re.search(
            r"[*\[]|(?<!\$)\?", "".join(self.command.expanding_words)
        ):
            return True
        for folder in self.folders:
            command = self.command.with_variables({**variables, "PWD": str(folder)})
            if _BEYOND_THE_FOLDER.match(" ".join(command.words)) or not stays_in_bounds(
                command, folder, self.places, may_read_outside=True, trusted_words=len(rule)
            ):
                return False
        return True


def _steps(script: str, places: Places) -> list[_Step] | None:
    """None if the script does more than run commands in the folder."""
    parsed = parse_script(script)
    if parsed is None or not parsed.plain:
        return None
    folders, steps = frozenset([places.folder]), []
    for command in parsed.commands:
        if command.words[0] != "cd":
            steps.append(_Step(command, folders, places))
        elif reached := _subfolders(command, folders, places):
            folders |= reached
        else:
            return None
    return steps


def _is_literal(command: Command) -> bool:
    return command.literal == len(command.words)


def _split(prefix: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(prefix))
    except ValueError:
        return ()


def _subfolders(cd: Command, folders: frozenset[Path], places: Places) -> set[Path]:
    """Where this `cd` may lead. Empty unless all of that is inside the folder."""
    if len(cd.words) != 2 or not _is_literal(cd) or len(folders) > 16:
        return set()
    target = Path(cd.words[1])
    if cd.words[1].startswith("-") or ".." in target.parts:
        return set()
    reached = {real_path(folder / target) for folder in folders}
    return reached if all(places.of(folder) == "inside" for folder in reached) else set()


def _prefix(words: Sequence[str], *, complete: bool) -> tuple[str, ...]:
    """The words that name what the command does. `complete` says that no others follow."""
    if not words or not _NAME.fullmatch(words[0]):
        return ()
    named = (words[0].rpartition("/")[2], *words[1:])
    for length in (1, 2):
        if len(words) >= length and _RUNNER.fullmatch(" ".join(named[:length])):
            inner = _prefix(words[length:], complete=complete)
            return (
                (*words[:length], *inner) if inner and inner[0] not in _OPEN_ENDED_MODULES else ()
            )
    if _RUNS_A_FILE.fullmatch(named[0]):
        return _first_names(words, 2) if re.search(r"\w\.\w+$", "".join(words[1:2])) else ()
    if _OPEN_ENDED.fullmatch(named[0]):
        return ()
    if _HAS_SUBCOMMANDS.fullmatch(named[0]):
        length = 3 if _GROUPS_SUBCOMMANDS.fullmatch(" ".join(named[:2])) else 2
        if _OPEN_ENDED_SUBCOMMAND.fullmatch(" ".join(named[:length])):
            return ()
        return _first_names(words, length)
    if named[0] in ("make", "just", "ruff") and (len(words) > 1 or not complete):
        return _first_names(words, 2)
    return (words[0],)


def _first_names(words: Sequence[str], count: int) -> tuple[str, ...]:
    first = tuple(words[:count])
    return first if len(first) == count and all(map(_NAME.fullmatch, first)) else ()
