"""Runs git for muxdesk's own purposes. Every call blocks, so the service makes them on a thread."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field
from functools import lru_cache
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.shell.environment import command_path, safely_inherited
from muxdesk.workplace.git_programs import HOOK_KEYS, PROGRAM_KEYS, OwnFilters, safe_programs

TIMEOUT_SECS = 60.0
# The first that takes settings from variables, without which a repository's programs would run.
FOR_FILES = (2, 31)
# The first that can merge without touching any file.
FOR_BRINGING_BACK = (2, 38)
_GRACE_SECS = 2.0
# Who the user is and how their git is installed. Any other GIT_ variable could point a command at
# another repository or change its output, as when muxdesk is started from a hook.
_KEPT_VARIABLES = (
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
    *("GIT_CEILING_DIRECTORIES", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_SSL_NO_VERIFY"),
    *("GIT_PROXY_COMMAND", "GIT_PROXY_SSL_CAINFO", "GIT_LFS_SKIP_SMUDGE"),
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
# The hooks that muxdesk's commands can set off. Those named in a config ignore `core.hooksPath`.
_EVENTS = (
    *("post-index-change", "reference-transaction", "post-checkout", "pre-auto-gc"),
    *("pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge"),
)
# The one release that has such hooks, but cannot turn off all of an event's.
_HOOKS_BY_NAME_ONLY = (2, 54)
_OVERRIDES = (
    *(f"hook.{event}.enabled=false" for event in _EVENTS),
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false"),
    *("color.ui=false", "gc.auto=0", "maintenance.auto=false", "log.showSignature=false"),
)
# To see whether a submodule has changes, these would run git there, under its config.
_COMPARING = ("status", "diff", "diff-files", "diff-index")
# These set off no filter or hook, so they can do without the look at the config.
_WITHOUT_PROGRAMS = (
    *("config", "rev-parse", "symbolic-ref", "for-each-ref", "rev-list", "merge-base"),
    *("cat-file", "ls-tree", "commit-tree", "ls-files", "check-attr", "version"),
    *("remote", "check-ref-format", "merge-file"),
)
_FILTER_FAILED = re.compile(r"filter .*failed")
_FILTER_HINT = (
    "Filters from a repository's own config run without network or credentials. "
    "If this one needs them, set it with `git config --global` instead."
)


class GitError(MuxdeskError):
    """`exit_code` is None if git did not start or did not finish."""

    def __init__(self, message: str, exit_code: int | None = None, stderr: str = "") -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.stderr = stderr


@record
class GitResult:
    exit_code: int
    stdout: bytes
    stderr: str


@record
class Git:
    """Git in `folder`, with no prompts, hooks or optional locks.

    With `git_dir`, that is the repository and `folder` is its work tree. Paths are literal;
    `env={"GIT_LITERAL_PATHSPECS": "0"}` allows patterns, which `check-ignore` insists on.

    A sandboxed command can make a repository, and so write its config. Unless it is `trusted`,
    no merge driver from there runs, and nothing is fetched. Its `own_filters` run in the sandbox;
    "always" runs them also where there is no sandbox. The user's global ones run as they are.
    """

    folder: Path
    git_dir: Path | None = None
    index: Path | None = None
    config: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    trusted: bool = False
    own_filters: OwnFilters = "never"

    def run(
        self,
        *arguments: str | Path,
        input: bytes = b"",
        ok: Collection[int] = (0,),
        timeout: float = TIMEOUT_SECS,
    ) -> GitResult:
        """Raises GitError unless the exit code is in `ok`."""
        name = f"git {arguments[0]}"
        with self._start(arguments) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except subprocess.TimeoutExpired:
                _end(process)
                raise GitError(
                    f"{name} took over {timeout:g} s in {self.folder}, and was stopped."
                ) from None
        said = stderr.decode(errors="replace").strip()
        if process.returncode not in ok:
            reason = said or stdout.decode(errors="replace").strip() or "It gave no reason."
            if self.own_filters != "never" and _FILTER_FAILED.search(said):
                reason += f"\n{_FILTER_HINT}"
            raise GitError(f"{name} failed in {self.folder}: {reason}", process.returncode, said)
        return GitResult(process.returncode, stdout, said)

    def text(self, *arguments: str | Path, input: bytes = b"") -> str:
        """The output less its last line feed, decoded as file names are."""
        return os.fsdecode(self.run(*arguments, input=input).stdout).removesuffix("\n")

    def fields(self, *arguments: str | Path, input: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*arguments, input=input).stdout).split("\0")[:-1]

    def ask(self, *arguments: str | Path) -> str | None:
        """The output, or None where git answers "no" with exit code 1."""
        result = self.run(*arguments, ok=(0, 1))
        return None if result.exit_code else os.fsdecode(result.stdout).removesuffix("\n")

    def _start(self, arguments: tuple[str | Path, ...]) -> subprocess.Popen[bytes]:
        environment = without_git_variables(safely_inherited()) | _UNATTENDED
        programs: dict[str, str] = {}
        if self.git_dir is not None:
            environment |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        if self.index is not None:
            environment["GIT_INDEX_FILE"] = str(self.index)
        if arguments[0] not in _WITHOUT_PROGRAMS or "--filters" in arguments:
            if self.git_dir is None and not self.trusted:
                require_git(FOR_FILES, "This")
                programs = self._safe_programs(PROGRAM_KEYS)
            elif git_version()[:2] == _HOOKS_BY_NAME_ONLY:
                programs = self._safe_programs(HOOK_KEYS)
        if not self.trusted:
            environment["GIT_ALLOW_PROTOCOL"] = "none"
            if arguments[0] in _COMPARING:
                arguments = (arguments[0], "--ignore-submodules=dirty", *arguments[1:])
        _add_settings(environment, list(programs.items()))
        # Only a program that git starts, such as git-lfs, is worth a wait for the user's shell.
        environment["PATH"] = command_path(wait=self.trusted or bool(programs))
        settings = [word for each in (*_OVERRIDES, *self.config) for word in ("-c", each)]
        try:
            return subprocess.Popen(
                [git_program(), *settings, *arguments],
                cwd=self.folder,
                env={**environment, **self.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git cannot run in {self.folder}: {error.strerror}.") from error

    def _safe_programs(self, keys: str) -> dict[str, str]:
        listing = self.ask("config", "-z", "--show-scope", "--get-regexp", keys)
        return safe_programs(listing or "", self.folder, self.own_filters)


def git_program() -> str:
    """The one that commands get."""
    for wait in (False, True):
        if program := shutil.which("git", path=command_path(wait=wait)):
            return os.path.abspath(program)
    raise GitError("This needs git. Install your system's package named git.")


def git_version() -> tuple[int, ...]:
    program = git_program()
    return _version_of(program, os.stat(program).st_mtime_ns)


def require_git(oldest: tuple[int, int], subject: str) -> None:
    """Raises GitError if the installed one is older."""
    # The user's shell may know of a newer one.
    if git_version() < oldest and command_path(wait=True) and git_version() < oldest:
        needed, found = (".".join(map(str, each)) for each in (oldest, git_version()))
        raise GitError(
            f"{subject} needs git {needed} or newer, and {git_program()} is {found}. Update git."
        )


@lru_cache(maxsize=4)
def _version_of(program: str, changed_at: int) -> tuple[int, ...]:
    said = Git(Path("/")).text("version")
    if not (found := re.search(r"\d+(?:\.\d+){1,2}", said)):
        raise GitError(f"{program} does not say which version of git it is.")
    return tuple(map(int, found[0].split(".")))


def ignored_among(folder: Path, paths: Iterable[str], *options: str) -> set[str]:
    """None of them if git cannot tell."""
    with contextlib.suppress(GitError):
        git, listed = Git(folder, env={"GIT_LITERAL_PATHSPECS": "0"}), name_list(paths)
        return set(git.fields("check-ignore", "-z", *options, "--stdin", input=listed))
    return set()


def name_list(names: Iterable[str]) -> bytes:
    """As the input of a command that is given `-z --stdin`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def read_blobs(git: Git, ids: Collection[str]) -> dict[str, bytes]:
    """Less those that the repository lacks."""
    data = git.run("cat-file", "--batch", input="\n".join(ids).encode()).stdout if ids else b""
    blobs, position = {}, 0
    for name in ids:
        start = data.index(b"\n", position) + 1
        size, position = data[position:start].split()[-1], start
        if size.isdigit():
            position += int(size) + 1
            blobs[name] = data[start : position - 1]
    return blobs


def without_git_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Of the settings in them, only the user's word that a checkout is safe is kept."""
    kept = {
        name: value
        for name, value in environment.items()
        if not name.startswith("GIT_") or name in _KEPT_VARIABLES
    }
    count = environment.get("GIT_CONFIG_COUNT", "")
    for number in range(min(int(count), len(environment)) if count.isdecimal() else 0):
        key, value = (environment.get(f"GIT_CONFIG_{x}_{number}", "") for x in ("KEY", "VALUE"))
        if key.lower() == "safe.directory":
            _add_settings(kept, [(key, value)])
    return kept


def _add_settings(environment: dict[str, str], settings: list[tuple[str, str]]) -> None:
    """As variables, since `-c` cannot name a key that holds an equals sign."""
    for number, (key, value) in enumerate(settings, int(environment.get("GIT_CONFIG_COUNT", 0))):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        environment["GIT_CONFIG_COUNT"] = str(number + 1)


def _end(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM comes first, because git then removes its lock files.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(_GRACE_SECS)
