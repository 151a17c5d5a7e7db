"""The files that the user's Claude Code settings keep from models. Everything here blocks."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import lru_cache
from itertools import islice
from pathlib import Path

from muxdesk.base.files import decode_text
from muxdesk.base.records import record
from muxdesk.base.repositories import repository_root
from muxdesk.base.script import Command, parse_script
from muxdesk.shell.guarded import in_home, resolved
from muxdesk.tools.command_paths import named_paths
from muxdesk.workplace.git import Git, GitError, ignored_among
from muxdesk.workplace.workplace import Workplace

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_MAX_SETTINGS_BYTES = 1 << 20
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# Not a JSON parser, so that a comment or a stray comma does not lift every denial.
_DENY = re.compile(rf'"deny"\s*:\s*\[((?:[^\]"]|{_STRING})*)')
_RULE = re.compile(r"(Read|Edit)\((.+)\)")
_WILDCARDS = {"/**/": "(?:/.*)?/", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PRINTS = re.compile(
    r"[gz]?cat|bat|head|tail|nl|tac|cut|rev|paste|fold|comm|cmp|column|od|hexdump|xxd|strings|less"
    r"|more|base64|sort|uniq|diff|[ef]?grep|rg|g?sed|[gm]?awk|[jy]q"
    r"|git (?:show|diff|log|blame|grep|cat-file)"
)
# Their first operand is a pattern or a script, unless an option has given that.
_TAKES_A_PATTERN = re.compile(r"(?:git |[ef])?grep|rg|g?sed|[gm]?awk|[jy]q")
_NAMES_ONLY = re.compile(r"-[rRinwFE]*[lq]\w*|--(?:files.*|name-(?:only|status)|\w*stat)")
_EXCLUSION = re.compile(r"(?:--exclude(?:-dir)?[= ]|(?:^|[ =:]|-g)[!^]|:\(exclude\))(\S+)")
_INCLUSION = re.compile(r"(?:--include[= ]|--glob[= ]|(?:^| )-g ?)([^!\s]\S*)")
_SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)")
_COUNT = re.compile(r"(?:^| )(?:-n ?|-|--max-count[= ])(\d+)\b")
_MAX_COMMITS = 1000
_NOT_SEARCHED = (".git", "node_modules", "site-packages")
_MAX_FOLDERS = 20_000
_MOST_NAMED = 5


@record
class Denial:
    # As written, and the settings file that it stands in.
    rule: str
    file: str
    # It matches paths below this folder. Both have a slash at their end.
    base: str
    pattern: re.Pattern[str]


class Denials:
    def __init__(self, workplace: Workplace, *, from_home: bool) -> None:
        self._workplace = workplace
        folders, files = _folders(workplace), claude_settings(workplace, from_home=from_home)
        rules = ((rule, file) for file in files for rule in _rules_in(file))
        self._denials = [each for rule, file in rules for each in _denials(rule, file, folders)]

    def __bool__(self) -> bool:
        return bool(self._denials)

    def against_file(self, path: Path | str, *, to_write: bool = False) -> str | None:
        """Why the model may not have the file, whose symlinks are resolved."""
        for denial in self._denials:
            if (to_write or denial.rule.startswith("Read")) and denial.pattern.match(f"{path}/"):
                return f"The rule {denial.rule} in {denial.file} denies access to {path}."
        return None

    def against_script(self, script: str) -> str | None:
        """Why it may not run: one of its commands would print a denied file."""
        cwd = self._workplace.folder
        parsed = filter(None, map(parse_script, (script, *_SUBSTITUTION.findall(script))))
        for command in (command.unwrapped() for each in parsed for command in each.commands):
            if command.program == "cd":
                cwd = next(named_paths(command.words[-1], cwd), cwd)
            elif reason := self._against_command(command, cwd):
                return reason
        return None

    def _against_command(self, command: Command, cwd: Path) -> str | None:
        name, words = command.program, list(command.words[1:])
        while name == "git" and words:
            word = words.pop(0)
            if word == "-C" and words:
                cwd = next(named_paths(words.pop(0), cwd), cwd)
            elif not word.startswith("-"):
                name = f"git {word}"
        if not _PRINTS.fullmatch(name):
            return None
        options = [word for word in words if word.startswith("-")]
        said = " ".join(words)
        excluded = _EXCLUSION.findall(said)
        operands = [w for w in words if w not in options and w.lstrip(":!^") not in excluded]
        if _TAKES_A_PATTERN.fullmatch(name) and not {"-e", "-f"}.intersection(options):
            operands = operands[1:]
        operands += [each[1:].strip() for each in command.redirects if re.match("<[^<]", each)]
        paths = [path for word in operands for path in named_paths(word, cwd)]
        if reason := next(filter(None, map(self.against_file, paths)), None):
            return reason
        if any(map(_NAMES_ONLY.fullmatch, options)):
            return None
        folders = [path for path in paths if path.is_dir()] or [cwd] * (not paths)
        included = _INCLUSION.findall(said)
        # To rg, a file that a glob names is no longer hidden or ignored.
        options += ["--hidden"] * bool(included)
        found = (
            self._shown_by_git(name.removeprefix("git "), said, operands, cwd)
            if name.startswith("git ")
            else (path for folder in folders for path in self._searched(name, options, folder))
        )
        reached = [
            path
            for path in dict.fromkeys(found)
            if not any(_matches(os.path.relpath(path, cwd), each) for each in excluded)
            and (not included or any(_matches(os.path.relpath(path, cwd), p) for p in included))
        ]
        if not reached:
            return None
        names = ", ".join(os.path.relpath(path, cwd) for path in reached[:_MOST_NAMED])
        how = "--exclude=NAME or --exclude-dir=NAME"
        how = "':!PATH'" if name.startswith("git") else "-g '!PATH'" if name == "rg" else how
        return (
            f"{self.against_file(reached[0])} This command would also read {names}. "
            f"Give it a narrower path, or leave that out with {how}."
        )

    def _searched(self, name: str, options: Sequence[str], folder: Path) -> list[str]:
        """The denied files that the program would come to by itself."""
        letters = "".join(each[1:] for each in options if not each.startswith("--"))
        if name == "rg":
            takes_all = {*letters} & {*"u."} or re.search("hidden|no-ignore|unrestr", str(options))
            found = self._below(folder)
            if not takes_all:
                found = [each for each in found if "/." not in each.removeprefix(str(folder))]
                ignored = ignored_among(folder, found, "--no-index")
                found = [each for each in found if each not in ignored]
            return found
        descends = {*letters} & {*"rR"} or "recurs" in str(options)
        return self._below(folder) if descends and name.endswith(("grep", "diff")) else []

    def _below(self, top: Path) -> list[str]:
        inside = f"{top}/"
        if not any(inside.startswith(e.base) or e.base.startswith(inside) for e in self._denials):
            return []
        found: list[str] = []
        for parent, folders, files in islice(os.walk(top), _MAX_FOLDERS):
            folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
            found += filter(self.against_file, (f"{parent}/{name}" for name in files))
        return found

    def _shown_by_git(self, verb: str, said: str, operands: Sequence[str], cwd: Path) -> list[str]:
        """Git lists the files that the command would print. It gets none of its options."""
        given = [word for word in operands if not re.fullmatch(r"\d{0,4}|[:-].*", word)]
        paths = [word for word in given if os.path.exists(cwd / word)]
        names_only = ("-z", "--name-only", "--format=")
        if verb == "grep":
            listing = ["ls-files", "-z", "--full-name", *paths]
        elif verb == "diff":
            listing = [verb, *names_only, *["HEAD"] * (given == paths), *given]
        elif verb == "show":
            listing = [verb, *names_only, *given]
        elif verb == "log" and re.search(r"(?:^| )(?:-[pu]|--patch)\b", said):
            count = _COUNT.search(said)
            listing = [verb, *names_only, f"-{count[1] if count else _MAX_COMMITS}", *given]
        else:
            return []
        with suppress(GitError):
            git, root = Git(cwd, env={"GIT_LITERAL_PATHSPECS": "0"}), repository_root(cwd)
            names = git.fields(*listing)
            return list(filter(self.against_file, (f"{root}/{each.strip()}" for each in names)))
        return []


def claude_settings(workplace: Workplace, *, from_home: bool) -> list[str]:
    names = ("settings.json", "settings.local.json")
    files = [f"{folder}/.claude/{name}" for folder in _folders(workplace) for name in names]
    files += [f"{each}/managed-settings.json" for each in _MANAGED]
    return files + in_home([".claude/settings.json"] * from_home)


def is_followed(rule: str) -> bool:
    return bool(_RULE.fullmatch(rule.strip()))


def _folders(workplace: Workplace) -> tuple[str, ...]:
    own = (workplace.project, workplace.root, workplace.folder_in_project, workplace.folder)
    return tuple(dict.fromkeys(map(str, own)))


def _rules_in(file: str) -> Iterator[str]:
    if os.access(file, os.R_OK) and os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as opened:
            for listing in _DENY.findall(decode_text(opened.read(_MAX_SETTINGS_BYTES))):
                for string in re.findall(_STRING, listing):
                    with suppress(ValueError):
                        yield json.loads(string).strip()


def _denials(rule: str, file: str, folders: Sequence[str]) -> Iterator[Denial]:
    """As in a .gitignore. `//` starts at the top of the disk, and `/` at the project."""
    if not (found := _RULE.fullmatch(rule)) or "\0" in rule:
        return
    path, bases = found[2].strip().removeprefix("./"), folders
    if path.startswith("//"):
        bases = [""]
    elif path.startswith("~/"):
        path, bases = path[1:], [os.path.expanduser("~")]
    elif path.startswith("/"):
        # People write this for the top of the disk too. Denying both does no harm.
        bases = [*folders, os.path.dirname(file), ""]
    anywhere = "/" not in path.rstrip("/")
    names = path.strip("/").split("/")
    plain = next((n for n, name in enumerate(names) if re.search(r"[*?\[\\]", name)), len(names))
    rest = "".join(f"/{name}" for name in names[plain:]).removesuffix("/**")
    for base in bases:
        # Paths are judged with their links resolved, so those in the rule must be too.
        start = resolved(["/".join([base, *names[:plain]])])[0].rstrip("/")
        yield Denial(rule, file, f"{start}/", _compiled(start, rest))
        if anywhere:
            yield Denial(rule, file, f"{base}/", _compiled(base, f"/**/{names[0]}"))


@lru_cache(maxsize=1024)
def _compiled(folder: str, glob: str) -> re.Pattern[str]:
    def translated(piece: re.Match[str]) -> str:
        if piece["set"]:
            members = re.sub(r"[^\w.-]", r"\\\g<0>", piece["set"].removeprefix("!"))
            return f"[{'^' * piece['set'].startswith('!')}{members}]"
        return _WILDCARDS.get(piece[0]) or re.escape(piece[0][-1])

    pattern = re.sub(r"/\*\*/|\*\*|\[(?P<set>!?[^\]!][^\]]*)\]|\\?.", translated, glob)
    try:
        return re.compile(f"{re.escape(folder)}{pattern}/", re.IGNORECASE | re.DOTALL)
    except re.error:
        return re.compile(re.escape(f"{folder}{glob}/"))


def _matches(name: str, pattern: str) -> bool:
    """Whether an option such as `--exclude` covers the file, or a folder above it."""
    pattern = pattern.removeprefix("./").removeprefix("**/").removesuffix("**").strip("/")
    return fnmatch(f"/{name}/", f"*/{pattern}/*")
