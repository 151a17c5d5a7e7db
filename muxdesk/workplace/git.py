"""Runs git for muxdesk's own purposes. Every call blocks, so the service makes them on a thread."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import field
from pathlib import Path

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

TIMEOUT_SECS = 60.0
_GRACE_SECS = 2.0
# Who the user is and how their git is installed. Any other GIT_ variable could point a command at
# another repository or change its output, as when muxdesk is started from a hook.
_KEPT_VARIABLES = (
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
    *("GIT_CEILING_DIRECTORIES", "GIT_SSH", "GIT_SSH_COMMAND"),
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
_OVERRIDES = (
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false"),
    *("color.ui=false", "gc.auto=0", "maintenance.auto=false", "log.showSignature=false"),
)
# To see whether a submodule has changes, these would run git there, under its config.
_COMPARING = ("status", "diff", "diff-files", "diff-index")
# These read no file of the work tree, so they can do without the look at the config.
_WITHOUT_FILTERS = (
    *("config", "rev-parse", "symbolic-ref", "for-each-ref", "rev-list", "merge-base"),
    *("cat-file", "ls-tree", "commit-tree"),
)
_PROGRAM_KEYS = (
    r"^(filter|lfs\.extension)\..*\.(clean|smudge|process|required)$|^merge\..*\.driver$"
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
    no filter or merge driver from there runs, and nothing is fetched. The user's global ones run.
    """

    folder: Path
    git_dir: Path | None = None
    index: Path | None = None
    config: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    trusted: bool = False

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
        environment = without_git_variables(platform.without_bundle(os.environ)) | _UNATTENDED
        if self.git_dir is not None:
            environment |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        if self.index is not None:
            environment["GIT_INDEX_FILE"] = str(self.index)
        if not self.trusted:
            environment["GIT_ALLOW_PROTOCOL"] = "none"
            if self.git_dir is None and arguments[0] not in _WITHOUT_FILTERS:
                environment |= self._without_local_programs()
            if arguments[0] in _COMPARING:
                arguments = (arguments[0], "--ignore-submodules=dirty", *arguments[1:])
        settings = [word for each in (*_OVERRIDES, *self.config) for word in ("-c", each)]
        try:
            return subprocess.Popen(
                ["git", *settings, *arguments],
                cwd=self.folder,
                env={**environment, **self.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error.filename == "git":
                raise GitError("This needs git. Install your system's package named git.") from None
            raise GitError(f"git cannot run in {self.folder}: {error.strerror}.") from error

    def _without_local_programs(self) -> dict[str, str]:
        """As variables, since `-c` cannot name a key that holds an equals sign."""
        listing = ("config", "-z", "--show-scope", "--get-regexp", _PROGRAM_KEYS)
        words = (self.ask(*listing) or "").split("\0")
        values = {}
        for scope, entry in zip(words[::2], words[1::2], strict=False):
            key, _, value = entry.partition("\n")
            is_the_users = scope in ("system", "global", "unknown", "command")
            if is_the_users or key not in values:
                off = "false" if key.endswith((".required", ".driver")) else ""
                values[key] = value if is_the_users else off
        variables = {"GIT_CONFIG_COUNT": str(len(values))}
        for number, (key, value) in enumerate(values.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables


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
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith("GIT_") or name in _KEPT_VARIABLES
    }


def _end(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM comes first, because git then removes its lock files.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(_GRACE_SECS)
