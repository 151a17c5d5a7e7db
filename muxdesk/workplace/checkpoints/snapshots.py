"""Snapshots of a folder, in a git directory of muxdesk's own. Everything here blocks.

The chats of a folder share the directory, so only the first pays for reading every file. It is a
cache: what a turn changed is copied into that chat's ledger at once, and undo reads only that.
"""

import json
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.storage.errors import NoSessionError
from muxdesk.storage.locks import one_at_a_time
from muxdesk.storage.store import Store
from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.checkpoints.contents import LINK, digest
from muxdesk.workplace.checkpoints.neighbours import is_watching
from muxdesk.workplace.git import Git, GitError, GitResult, read_blobs

MAX_FILE_BYTES = 10 << 20
MAX_FILES = 250_000
MAX_BYTES = 1 << 30
MAX_SECS = 30.0
# Past this much of superseded versions, the directory starts afresh.
MAX_GROWTH_BYTES = 512 << 20
_UNUSED_SECS = 30 * 86_400
# Finding out again that a folder is too large would hold up every turn.
_REFUSAL_SECS = 3600
# A first snapshot that is cut short keeps the batches that it finished.
_BATCH_FILES, _BATCH_BYTES = 5000, 16 << 20
_FEW = 100
_WAY_OUT = "List what needs no undo in its .gitignore."
# Git compares times in whole seconds, so it can miss a second change to a file as new as this.
_RECENT_NANOSECONDS = 2 * 10**9
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_UNREADABLE_FOLDER = re.compile(r"could not open directory '(.*?/)'", re.DOTALL)
# Where no repository says what to ignore.
_USUALLY_IGNORED = ("node_modules/", ".venv/", "__pycache__/")
# These outrank the user's global settings and the project's attributes: bytes are kept as they are.
_LAYOUT = {
    "config": "[core]\nrepositoryformatversion = 0\nfileMode = true\nsymlinks = true\n"
    "ignoreCase = false\nignoreStat = false\ntrustctime = true\ncheckStat = default\n"
    "splitIndex = false\nuntrackedCache = false\nsparseCheckout = false\nprotectNTFS = false\n"
    "autocrlf = false\nsafecrlf = false\ncompression = 1\nfsync = none\n"
    "[index]\nskipHash = true\n",
    "info/attributes": "* -text -ident !filter !eol !working-tree-encoding\n",
    "HEAD": "ref: refs/heads/unused\n",
}

Reason = Literal["ignored", "too large", "unreadable"]


class LimitError(MuxdeskError):
    """The folder cannot have snapshots, and trying again would not help."""


class LeftOut(NamedTuple):
    reason: Reason
    # Its inode, size and time, which tell whether it has changed or moved.
    stamp: tuple[int, ...]


@record
class Snapshot:
    """Names start at the root, and those of folders end with a slash."""

    tree: str
    left_out: Mapping[str, LeftOut]
    # Git keeps only the executable bit. These are the permissions that it would not give back.
    modes: Mapping[str, int]
    empty_folders: frozenset[str]
    # It changes with each commit, checkout or reset in the user's repository.
    head_stamp: tuple[int, ...] = ()

    def leaves_out(self, name: str) -> LeftOut | None:
        return next(filter(None, map(self.left_out.get, (name, *_folders(name)))), None)


DELETED_FOLDER = Snapshot("4b825dc642cb6eb9a060e54bf8d69288fbee4904", {}, {}, frozenset())


class Blob(NamedTuple):
    id: str
    mode: int


class Difference(NamedTuple):
    name: str
    before: Blob | None
    after: Blob | None
    renamed_from: str | None = None


@record
class Comparison:
    files: tuple[Difference, ...]
    new_folders: tuple[str, ...]
    # Files that changed, of which a snapshot has no copy.
    left_out: Mapping[str, Reason]


@dataclass
class _State:
    # Empty while the index is being changed, so that a crash cannot pass an old tree off as new.
    tree: str = ""
    modes: dict[str, int] = field(default_factory=dict)
    recent: dict[str, int] = field(default_factory=dict)
    # What the user's repository tracks although it is ignored, and the stamp of its index then.
    tracked: list[str] = field(default_factory=list)
    users_index: list[int] = field(default_factory=list)
    complete: bool = False
    growth: int = 0
    # Why the folder was past a limit, when, and the stamp of its .gitignore then.
    refusal: tuple[str, float, list[int]] | None = None


class Snapshots:
    """`abandoned` says when nobody waits for the snapshot any more."""

    def __init__(
        self, home: Home, root: Path, session_id: str, abandoned: Callable[[], bool] = bool
    ) -> None:
        self.root = root
        self.directory = _directories(home) / digest(os.fsencode(root))[:24]
        self._home = home
        self._session_id = session_id
        self._abandoned = abandoned
        self._deadline = 0.0
        self._made_progress = False

    def take(self, *, may_start_afresh: bool = False) -> Snapshot:
        """Raises MuxdeskError rather than return anything but the folder as it is."""
        if Path(os.path.realpath(Path.home())).is_relative_to(self.root):
            raise LimitError("muxdesk takes no checkpoints of a home folder.")
        with self._working():
            state, ignoring = self._load(), list(_stamp(self.root / ".gitignore"))
            reason, refused_at, ignored_then = state.refusal or ("", 0, [])
            if 0 <= time.time() - refused_at < _REFUSAL_SECS and ignored_then == ignoring:
                raise LimitError(reason)
            if may_start_afresh and state.growth > MAX_GROWTH_BYTES:
                shutil.rmtree(self.directory)
            try:
                # Git gives up on a file that changes while it reads it, so it gets a second try.
                with suppress(GitError):
                    return self._take()
                return self._take()
            except LimitError as error:
                self._save(replace(self._load(), refusal=(str(error), time.time(), ignoring)))
                raise

    def compare(self, before: Snapshot, after: Snapshot, also: Iterable[str] = ()) -> Comparison:
        """Files named in `also` are listed even if they are the same."""
        with self._working():
            files, folders = self._differences(before, after)
            modes = {name for name, _ in before.modes.items() ^ after.modes.items()}
            files |= self._same_content(before, after, {*also, *modes} - files.keys())
        gone = {
            each.stamp: each for name, each in before.left_out.items() if name not in after.left_out
        }
        left_out = {
            name: (after.left_out.get(name) or before.left_out[name]).reason
            for name, _ in before.left_out.items() ^ after.left_out.items()
            if not name.endswith("/")
        }
        for name, (_, old, new, _) in list(files.items()):
            # A file that a snapshot left out was not absent, and neither was one moved from there.
            unknown = after.leaves_out(name) if new is None else None
            if old is None:
                stamps = (_stamp(self.root / each) for each in (name, *_folders(name)) if gone)
                moved = next((gone[each] for each in stamps if each in gone), None)
                unknown = unknown or before.leaves_out(name) or moved
            if unknown:
                del files[name]
                if old != new:
                    left_out[name] = unknown.reason
        existed = dict.fromkeys([*before.empty_folders, *before.left_out], True)
        made = (each for each in folders if not any(map(existed.get, (each, *_folders(each)))))
        return Comparison(tuple(files.values()), tuple(made), left_out)

    def changed_names(self, before: Snapshot, after: Snapshot) -> list[str]:
        if before.tree == after.tree:
            return []
        with self._working():
            return self._names("diff-tree", "-r", "--name-only", before.tree, after.tree)

    def read(self, blob_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        for batch in _batches(dict.fromkeys(blob_ids, 1), _FEW * 2):
            with self._working():
                blobs = read_blobs(self._objects, batch)
                if len(blobs) < len(batch):
                    raise GitError(f"The snapshots in {self.directory} were damaged.", 1)
            yield from blobs.items()

    @contextmanager
    def _working(self) -> Iterator[None]:
        with one_at_a_time(self._home, f"snapshots-{self.directory.name}"):
            self._deadline, self._made_progress = time.monotonic() + MAX_SECS, False
            try:
                yield
            except OSError as error:
                raise MuxdeskError(f"{error.filename or self.root}: {error.strerror}.") from error
            except GitError as error:
                # Whatever is wrong with the directory must not outlast this turn.
                if error.exit_code is not None:
                    shutil.rmtree(self.directory, ignore_errors=True)
                raise

    def _take(self) -> Snapshot:
        state = self._load()
        self._prepare(state)
        touched = self._touched(state)
        untracked, empty, left_out = self._untracked(state)
        has_new_rules = any(os.path.basename(name) == ".gitignore" for name in touched | untracked)
        if has_new_rules:
            state.users_index = []
        self._update(state, touched | untracked | self._tracked_anyway(state), left_out)
        if has_new_rules:
            ignored = self._names("ls-files", "--cached", "--ignored", *self._excludes)
            self._remove(state, set(ignored) - set(state.tracked))
        listed = self._names("ls-files", "--others", "--ignored", "--directory", *self._excludes)
        # Git also lists a folder that merely holds nothing else, before what it holds.
        holders = {folder for name in listed for folder in _folders(name)}
        for name in set(listed) - holders:
            left_out[name] = LeftOut("ignored", _stamp(self.root / name))
        state.tree = state.tree or self._git("write-tree").stdout.decode().strip()
        state.complete = True
        self._save(state)
        head_stamp = _stamp(self._repository.git_dir / "logs/HEAD") if self._repository else ()
        return Snapshot(state.tree, left_out, state.modes, frozenset(empty), head_stamp)

    def _prepare(self, state: _State) -> None:
        if not (self.directory / "HEAD").exists():
            self.directory.parent.mkdir(mode=0o700, exist_ok=True)
            for folder in ("objects/pack", "refs", "info", "chats"):
                (self.directory / folder).mkdir(parents=True, exist_ok=True)
            for name, text in _LAYOUT.items():
                (self.directory / name).write_text(text)
        (self.directory / "chats" / self._session_id).touch()
        # We hold the lock that counts, so these are left from a git that was killed.
        (self.directory / "index.lock").unlink(missing_ok=True)
        if not state.tree:
            for leftover in self.directory.glob("objects/*/tmp_*"):
                leftover.unlink()

    def _touched(self, state: _State) -> set[str]:
        """The files in the index that may have changed. Those that are gone leave it."""
        words = self._names("diff-files", "--name-status")
        changes = dict(zip(words[1::2], words[::2], strict=True))
        gone = {name for name, how in changes.items() if how == "D" or _is_folder(self.root / name)}
        # First, or git would not look into a folder that has taken a file's name.
        self._remove(state, gone)
        touched, settled = changes.keys() - gone, time.time_ns() - _RECENT_NANOSECONDS
        for name, changed_at in list(state.recent.items()):
            with suppress(OSError):
                if name not in gone and os.lstat(f"{self.root}/{name}").st_ctime_ns != changed_at:
                    touched.add(name)
            if changed_at < settled or name in gone:
                del state.recent[name]
        return touched

    def _untracked(self, state: _State) -> tuple[set[str], set[str], dict[str, LeftOut]]:
        """The new files, the folders without any, and the folders that cannot be listed."""
        complaints = []

        def listing(*options: str) -> tuple[set[str], set[str]]:
            result = self._git("ls-files", "-z", "--others", *self._excludes, *options)
            complaints.append(result.stderr)
            names = set(os.fsdecode(result.stdout).split("\0")[:-1])
            folders = {name for name in names if name.endswith("/")}
            return names - folders, folders

        files, folders = listing("--directory")
        inside, placeholders = folders, set[str]()
        while inside:
            found, inside = listing("--", *(inside if len(inside) < _FEW else ()))
            files |= found
            # These are repositories, which git enters only once the index has a file of theirs.
            if new := {f"{name}.muxdesk-placeholder" for name in inside} - placeholders:
                entries = (f"100644 {_EMPTY_BLOB}\t{name}" for name in new)
                self._change_index(state, entries, "--index-info")
                placeholders |= new
            else:
                break
        self._remove(state, placeholders)
        filled = {folder for name in files if folders for folder in _folders(name)}
        unreadable = _UNREADABLE_FOLDER.findall("\n".join(complaints))
        return files, folders - filled, dict.fromkeys(unreadable, LeftOut("unreadable", ()))

    def _tracked_anyway(self, state: _State) -> set[str]:
        """Asks the user's repository only when its index, or what it ignores, has changed."""
        if self._repository is None:
            return set()
        stamp = list(_stamp(self._repository.git_dir / "index"))
        if stamp == state.users_index:
            return set()
        with suppress(GitError):
            state.tracked = Git(self.root).fields("ls-files", "-zci", "--exclude-standard")
        state.users_index = stamp
        return {name for name in state.tracked if _is_direct(self.root / name)}

    def _update(self, state: _State, names: set[str], left_out: dict[str, LeftOut]) -> None:
        if len(names) > MAX_FILES:
            raise LimitError(self._too_much(f"{MAX_FILES:,} files"))
        sizes: dict[str, int] = {}
        settled, usual = time.time_ns() - _RECENT_NANOSECONDS, self._usual_modes.values()
        for name in sorted(names):
            path = f"{self.root}/{name}"
            try:
                status = os.lstat(path)
            except PermissionError:
                left_out[name] = LeftOut("unreadable", ())
                continue
            except OSError:
                continue
            mode, regular = stat.S_IMODE(status.st_mode), stat.S_ISREG(status.st_mode)
            if status.st_size > MAX_FILE_BYTES:
                left_out[name] = LeftOut("too large", _stamp(path))
            elif not (os.access(path, os.R_OK) if regular else stat.S_ISLNK(status.st_mode)):
                left_out[name] = LeftOut("unreadable", _stamp(path))
            else:
                sizes[name] = status.st_size
                state.modes.pop(name, None)
                if regular and mode not in usual:
                    state.modes[name] = mode
                if status.st_ctime_ns >= settled:
                    state.recent[name] = status.st_ctime_ns
        if sum(sizes.values()) > MAX_BYTES:
            raise LimitError(self._too_much(f"{MAX_BYTES >> 20:,} MB"))
        state.growth += sum(sizes.values()) if state.complete else 0
        self._remove(state, names - sizes.keys())
        # Many files go straight into one pack, which is quicker and smaller than a file each.
        packed = ("core.bigFileThreshold=1",) if len(sizes) > _FEW else ()
        for batch in _batches(sizes, _BATCH_BYTES):
            options = ("--add", "--remove", "--replace", "--stdin")
            self._change_index(state, batch, *options, config=packed)
            self._made_progress = True

    def _remove(self, state: _State, names: set[str]) -> None:
        if names:
            for name in names:
                state.modes.pop(name, None)
                state.recent.pop(name, None)
            self._change_index(state, names, "--force-remove", "--stdin")

    def _change_index(
        self, state: _State, lines: Iterable[str], *options: str, config: tuple[str, ...] = ()
    ) -> None:
        state.tree = ""
        # After a crash, the files that the user's repository tracks are asked for again.
        self._save(replace(state, users_index=[]))
        listed = os.fsencode("".join(f"{line}\0" for line in lines))
        self._git("update-index", "-z", *options, input=listed, config=config)

    def _differences(
        self, before: Snapshot, after: Snapshot
    ) -> tuple[dict[str, Difference], list[str]]:
        files: dict[str, Difference] = {}
        folders: list[str] = []
        if before.tree == after.tree:
            return files, folders
        words = iter(self._names("diff-tree", "-t", "-M", "-l400", before.tree, after.tree))
        for header in words:
            old_mode, new_mode, old_id, new_id, how = header[1:].split()
            source = next(words)
            name = next(words) if how[0] == "R" else source
            if new_mode == "040000" and how != "M":
                folders.append(f"{name}/")
            old = self._blob(before, source, old_mode, old_id)
            new = self._blob(after, name, new_mode, new_id)
            if source == name and (old or new):
                files[name] = Difference(name, old, new)
            elif old and new:
                files[source] = Difference(source, old, None)
                files[name] = Difference(name, None, new, source)
        return files, folders

    def _same_content(
        self, before: Snapshot, after: Snapshot, names: set[str]
    ) -> dict[str, Difference]:
        files = {name: Difference(name, None, None) for name in names}
        chosen = names if len(names) < _FEW else ()
        for line in self._names("ls-tree", "-r", after.tree, "--", *chosen) if names else ():
            header, _, name = line.partition("\t")
            mode, _, blob_id = header.split()
            if name in names:
                sides = (self._blob(each, name, mode, blob_id) for each in (before, after))
                files[name] = Difference(name, next(sides), next(sides))
        return files

    def _blob(self, snapshot: Snapshot, name: str, git_mode: str, blob_id: str) -> Blob | None:
        if git_mode == "120000":
            return Blob(blob_id, LINK)
        usual = self._usual_modes.get(git_mode)
        return None if usual is None else Blob(blob_id, snapshot.modes.get(name, usual))

    @cached_property
    def _usual_modes(self) -> dict[str, int]:
        """What the user's umask gives. Asking for the umask itself would race with threads."""
        kinds = {"100644": "HEAD", "100755": "refs"}
        return {
            kind: (self.directory / name).stat().st_mode & 0o777 for kind, name in kinds.items()
        }

    @cached_property
    def _repository(self) -> Checkout | None:
        return find_checkout(self.root) if os.path.lexists(self.root / ".git") else None

    @property
    def _excludes(self) -> list[str]:
        patterns = [] if self._repository else [*_USUALLY_IGNORED]
        for private in map(Path, map(os.path.realpath, (self._home.config, self._home.data))):
            if private.is_relative_to(self.root):
                patterns.append(
                    re.sub(r"[\\*?[ ]", r"\\\g<0>", f"/{private.relative_to(self.root)}")
                )
        options = ["--exclude-standard", *(f"--exclude={each}" for each in patterns)]
        if self._repository and (own := self._repository.common_dir / "info/exclude").is_file():
            options.append(f"--exclude-from={own}")
        return options

    def _too_much(self, limit: str) -> str:
        return f"{self.root} has over {limit} that are not ignored. {_WAY_OUT}"

    def _load(self) -> _State:
        try:
            return _State(**json.loads((self.directory / "state.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            (self.directory / "index").unlink(missing_ok=True)
            return _State()

    def _save(self, state: _State) -> None:
        (new := self.directory / "state.new").write_text(json.dumps(vars(state)))
        new.replace(self.directory / "state.json")

    def _names(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self._git(command, "-z", *arguments).stdout).split("\0")[:-1]

    @property
    def _objects(self) -> Git:
        """For what needs no work tree, and so still works once a command has deleted it."""
        return Git(self.directory, self.directory)

    def _git(self, *arguments: str, input: bytes = b"", config: tuple[str, ...] = ()) -> GitResult:
        left = self._deadline - time.monotonic()
        if left > 0 and not self._abandoned():
            try:
                on_trees = arguments[0] in ("diff-tree", "ls-tree")
                git = self._objects if on_trees else Git(self.root, self.directory, config=config)
                return git.run(*arguments, input=input, timeout=left)
            except GitError:
                if time.monotonic() < self._deadline:
                    raise
        took = f"Reading {self.root} took over {MAX_SECS:g} s."
        if self._made_progress or self._abandoned():
            raise MuxdeskError(f"{took} The next turn goes on from there.")
        raise LimitError(f"{took} {_WAY_OUT}")


def sweep(store: Store, home: Home) -> None:
    """Drops each directory that a deleted chat has used, or that no chat has used for a month."""
    # An open span still needs its first snapshot.
    for directory in () if is_watching(home) else _directories(home).glob("*/"):
        with suppress(OSError):
            users = {each.name: each.stat().st_mtime for each in directory.glob("chats/*")}
            used = max(users.values(), default=directory.stat().st_mtime)
            if used < time.time() - _UNUSED_SECS or not all(_exists(store, each) for each in users):
                with one_at_a_time(home, f"snapshots-{directory.name}"):
                    shutil.rmtree(directory)


def _exists(store: Store, session_id: str) -> bool:
    with suppress(NoSessionError):
        return bool(store.session(session_id))
    return False


def _directories(home: Home) -> Path:
    return home.data / "checkpoints"


def _folders(name: str) -> Iterator[str]:
    """Those above it, nearest first."""
    while name := name.rstrip("/").rpartition("/")[0]:
        yield f"{name}/"


def _stamp(path: Path | str) -> tuple[int, ...]:
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_direct(path: Path) -> bool:
    return os.path.realpath(path.parent) == str(path.parent) and not _is_folder(path)


def _batches(sizes: Mapping[str, int], most: int) -> Iterator[Sequence[str]]:
    batch: list[str] = []
    total = 0
    for name, size in sizes.items():
        batch.append(name)
        total += size
        if total >= most or len(batch) >= _BATCH_FILES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
