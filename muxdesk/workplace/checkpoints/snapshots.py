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
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.repositories import git_dir_of, holds_home, is_repository
from muxdesk.protocol.changes import MAX_SNAPSHOT_BYTES
from muxdesk.protocol.locks import one_at_a_time
from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.checkpoints.choosing import MAX_IGNORED_BYTES, IgnoredChoice, most_bytes
from muxdesk.workplace.checkpoints.comparison import (
    Comparison,
    LeftOut,
    Snapshot,
    compared,
    folded,
    folders_above,
    stamp_of,
)
from muxdesk.workplace.checkpoints.contents import digest, is_folder
from muxdesk.workplace.checkpoints.nested import Copies, copy_git_dir, size_of
from muxdesk.workplace.checkpoints.origins import stashes_of
from muxdesk.workplace.checkpoints.sweeping import directories
from muxdesk.workplace.checkpoints.trash import trash_folders
from muxdesk.workplace.checkpoints.trees import Trees
from muxdesk.workplace.git import Git, GitError, GitResult, name_list, read_blobs

MAX_FILES = 250_000
MAX_BYTES = 1 << 30
MAX_SECS = 30.0
# Past this much of superseded versions, the directory starts afresh.
MAX_GROWTH_BYTES = 512 << 20
# Finding out again that a folder is too large would hold up every turn.
_REFUSAL_SECS = 3600
# A first snapshot that is cut short keeps the batches that it finished.
_BATCH_FILES, _BATCH_BYTES = 5000, 16 << 20
_FEW = 100
_WAY_OUT = "List what needs no undo in its .gitignore."
# Git compares times in whole seconds, so it can miss a second change to a file as new as this.
_RECENT_NANOSECONDS = 2 * 10**9
# A state without it is from an older release, and is built anew.
_STATE_FORMAT = 2
# One of these changes with each commit, checkout, reset, stash, fetch or new branch.
_SIGNS_OF_GIT = (".", "HEAD", "logs/HEAD", "logs/refs/stash", "refs/heads", "refs/tags", "reftable")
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


class LimitError(MuxdeskError):
    """The folder cannot have snapshots, and trying again would not help."""


@dataclass
class _State:
    format: int
    # Empty while the index is being changed, so that a crash cannot pass an old tree off as new.
    tree: str = ""
    modes: dict[str, int] = field(default_factory=dict)
    recent: dict[str, int] = field(default_factory=dict)
    # What the user's repository tracks although it is ignored, and the stamp of its index then.
    tracked: list[str] = field(default_factory=list)
    users_index: list[int] = field(default_factory=list)
    # The stamp of its `info/exclude`.
    users_excludes: list[int] = field(default_factory=list)
    # As in `Snapshot`. Ignored files have their sizes.
    ignored: dict[str, int] = field(default_factory=dict)
    links: dict[str, int] = field(default_factory=dict)
    folders: dict[str, int] = field(default_factory=dict)
    head: str = ""
    stashes: list[str] = field(default_factory=list)
    # The signs of git's work when those two were read.
    signs: list[int] = field(default_factory=list)
    # By folder: the signs, each file's blob, mode and stamp, and the folders with their modes.
    nested: dict[str, list[Any]] = field(default_factory=dict)
    # The stamps of ignored folders that had too many files to list.
    crowded: dict[str, list[int]] = field(default_factory=dict)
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
        self.directory = directories(home) / digest(os.fsencode(root))[:24]
        self._home = home
        self._session_id = session_id
        self._abandoned = abandoned
        self._deadline = 0.0
        self._made_progress = False

    def take(self, *, may_start_afresh: bool = False) -> Snapshot:
        """Raises MuxdeskError rather than return anything but the folder as it is."""
        if holds_home(self.root):
            raise LimitError("muxdesk takes no checkpoints of a home folder.")
        with self._working():
            state, ignoring = self._load(), list(stamp_of(self.root / ".gitignore"))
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
            files, folders = Trees(self._names, self._usual_modes).differences(before, after, also)
        return compared(self.root, before, after, files, folders)

    def blob_ids(self, snapshot: Snapshot) -> set[str]:
        with self._working():
            return {line.split()[2] for line in self._names("ls-tree", "-r", snapshot.tree)}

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
        touched, deleted = self._touched(state)
        untracked, empty, left_out = self._untracked(state)
        touched -= self._drop_old_spellings(state, untracked)
        own_rules = self._repository and self._repository.common_dir / "info/exclude"
        excludes = list(stamp_of(own_rules)) if own_rules else []
        has_new_rules = excludes != state.users_excludes or any(
            os.path.basename(name) == ".gitignore" for name in touched | untracked | deleted
        )
        if has_new_rules:
            state.users_index = []
        self._update(state, touched | untracked | self._tracked_anyway(state), left_out)
        if has_new_rules:
            cached = self._names("ls-files", "--cached", "--ignored", *self._excludes)
            ignored = set(cached).difference(state.tracked)
            state.ignored = {name: size for name, size in state.ignored.items() if name in ignored}
            # The small ones come back in the next step.
            self._remove(state, ignored - state.ignored.keys())
        state.users_excludes = excludes
        state.folders |= dict.fromkeys(empty, 0)
        self._add_ignored(state, left_out)
        self._read_folders(state)
        self._read_head(state)
        state.tree = state.tree or self._git("write-tree").stdout.decode().strip()
        state.complete = True
        self._save(state)
        folders, nested = dict(state.folders), {}
        for folder, (_, files, inside) in state.nested.items():
            nested[folder] = {name: (blob, mode) for name, (blob, mode, _) in files.items()}
            folders |= {folder + name: mode for name, mode in inside.items()}
        return Snapshot(
            state.tree,
            left_out,
            state.modes,
            folders,
            tuple(state.ignored),
            state.links,
            nested,
            state.head,
            tuple(state.stashes),
            (self.directory / "state.json").stat().st_ctime_ns,
        )

    def _add_ignored(self, state: _State, left_out: dict[str, LeftOut]) -> None:
        listed = self._names("ls-files", "--others", "--ignored", "--directory", *self._excludes)
        choice = IgnoredChoice(self.root, set(listed), self._private, state.ignored, state.crowded)
        left_out |= choice.left_out
        state.crowded = choice.crowded
        state.ignored |= choice.sizes
        state.folders |= dict.fromkeys(choice.folders, 0)
        self._drop_old_spellings(state, choice.sizes)
        self._update(state, set(choice.sizes), left_out)

    def _read_folders(self, state: _State) -> None:
        """Git knows neither their permissions nor the repositories in them."""
        known, nested = state.folders, state.nested
        state.folders, state.nested = {}, {}
        for name in known:
            path = f"{self.root}/{name}"
            try:
                mode = os.lstat(path[:-1]).st_mode
            except OSError:
                continue
            if stat.S_ISDIR(mode):
                state.folders[name] = stat.S_IMODE(mode)
                if os.access(f"{path}.git", os.F_OK) and (git_dir := git_dir_of(Path(path))):
                    signs, old = _signs(git_dir), nested.get(name, [None, {}])
                    is_known = old[0] == signs
                    state.nested[name] = (
                        old if is_known else [signs, *self._copy_git(state, name, old[1])]
                    )

    def _copy_git(self, state: _State, folder: str, known: Copies) -> tuple[Copies, dict[str, int]]:
        def store(paths: Sequence[str], size: int) -> list[str]:
            state.growth += size if state.complete else 0
            listed = os.fsencode("".join(f"{path}\n" for path in paths))
            hashed = self._git("hash-object", "-w", "--no-filters", "--stdin-paths", input=listed)
            return hashed.stdout.decode().split()

        room = MAX_IGNORED_BYTES - sum(size_of(each) for _, each, _ in state.nested.values())
        return copy_git_dir(self.root / folder, known, store, room, MAX_SNAPSHOT_BYTES)

    def _read_head(self, state: _State) -> None:
        checkout = self._repository if is_repository(self.root) else None
        signs = [*_signs(checkout.git_dir), *_signs(checkout.common_dir)] if checkout else []
        if signs != state.signs:
            state.head, state.stashes, state.signs = "", list(stashes_of(checkout)), signs
            with suppress(GitError):
                if checkout and (head := checkout.head()):
                    state.head = f"{head.branch} {head.commit}"

    def _drop_old_spellings(self, state: _State, new: Collection[str]) -> set[str]:
        """Where the disk ignores case, git still finds a renamed file by its old name."""
        sample = next((name for name in new if name.swapcase() != name), None)
        if not (state.complete and sample and self._is_same_file(sample, sample.swapcase())):
            return set()
        by_fold, stale = {folded(name): name for name in new}, set()
        for old in self._names("ls-files", "--cached"):
            if (name := by_fold.get(folded(old))) and self._is_same_file(old, name):
                stale.add(old)
                for folder in set(folders_above(old)).difference(folders_above(name)):
                    state.folders.pop(folder, None)
        self._remove(state, stale)
        return stale

    def _is_same_file(self, one: str, other: str) -> bool:
        return stamp_of(self.root / one) == stamp_of(self.root / other) != ()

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

    def _touched(self, state: _State) -> tuple[set[str], set[str]]:
        """The files in the index that may have changed, and those that are gone and leave it."""
        words = self._names("diff-files", "--name-status")
        changes = dict(zip(words[1::2], words[::2], strict=True))
        gone = {name for name, how in changes.items() if how == "D" or is_folder(self.root / name)}
        # First, or git would not look into a folder that has taken a file's name.
        self._remove(state, gone)
        touched, settled = changes.keys() - gone, time.time_ns() - _RECENT_NANOSECONDS
        for name, changed_at in list(state.recent.items()):
            with suppress(OSError):
                if name not in gone and os.lstat(f"{self.root}/{name}").st_ctime_ns != changed_at:
                    touched.add(name)
            if changed_at < settled or name in gone:
                del state.recent[name]
        return touched, gone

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
        filled = {folder for name in files if folders for folder in folders_above(name)}
        unreadable = _UNREADABLE_FOLDER.findall("\n".join(complaints))
        return files, folders - filled, dict.fromkeys(unreadable, LeftOut("unreadable", ()))

    def _tracked_anyway(self, state: _State) -> set[str]:
        """Asks the user's repository only when its index, or what it ignores, has changed."""
        if self._repository is None:
            return set()
        stamp = list(stamp_of(self._repository.git_dir / "index"))
        if stamp == state.users_index:
            return set()
        with suppress(GitError):
            state.tracked = Git(self.root).fields("ls-files", "-zci", "--exclude-standard")
        state.users_index = stamp
        return {name for name in state.tracked if _is_direct(self.root / name)}

    def _update(self, state: _State, names: set[str], left_out: dict[str, LeftOut]) -> None:
        if not names:
            return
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
            if status.st_size > (most_bytes(name) if name in state.ignored else MAX_SNAPSHOT_BYTES):
                left_out[name] = LeftOut("too large", stamp_of(path))
            elif not (os.access(path, os.R_OK) if regular else stat.S_ISLNK(status.st_mode)):
                left_out[name] = LeftOut("unreadable", stamp_of(path))
            else:
                sizes[name] = status.st_size
                state.modes.pop(name, None)
                state.links.pop(name, None)
                if name in state.ignored:
                    state.ignored[name] = status.st_size
                if regular and status.st_nlink > 1:
                    state.links[name] = status.st_ino
                if regular and mode not in usual:
                    state.modes[name] = mode
                if status.st_ctime_ns >= settled:
                    state.recent[name] = status.st_ctime_ns
        if sum(sizes.values()) > MAX_BYTES:
            raise LimitError(self._too_much(f"{MAX_BYTES >> 20:,} MB"))
        state.growth += sum(sizes.values()) if state.complete else 0
        self._remove(state, names - sizes.keys())
        for parent in {name[: name.rfind("/") + 1] for name in names} - {""}:
            state.folders |= dict.fromkeys((parent, *folders_above(parent)), 0)
        # Many files go straight into one pack, which is quicker and smaller than a file each.
        packed = ("core.bigFileThreshold=1",) if len(sizes) > _FEW else ()
        for batch in _batches(sizes, _BATCH_BYTES):
            options = ("--add", "--remove", "--replace", "--stdin")
            self._change_index(state, batch, *options, config=packed)
            self._made_progress = True

    def _remove(self, state: _State, names: set[str]) -> None:
        if names:
            for name in names:
                for facts in (state.modes, state.recent, state.links, state.ignored):
                    facts.pop(name, None)
            self._change_index(state, names, "--force-remove", "--stdin")

    def _change_index(
        self, state: _State, lines: Iterable[str], *options: str, config: tuple[str, ...] = ()
    ) -> None:
        state.tree = ""
        # After a crash, the files that the user's repository tracks are asked for again.
        self._save(replace(state, users_index=[]))
        self._git("update-index", "-z", *options, input=name_list(lines), config=config)

    @cached_property
    def _usual_modes(self) -> dict[str, int]:
        """What the user's umask gives. Asking for the umask itself would race with threads."""
        kinds = {"100644": "HEAD", "100755": "refs"}
        return {
            kind: (self.directory / name).stat().st_mode & 0o777 for kind, name in kinds.items()
        }

    @cached_property
    def _repository(self) -> Checkout | None:
        return find_checkout(self.root) if is_repository(self.root) else None

    @cached_property
    def _private(self) -> set[str]:
        """muxdesk's own folders, where they are inside the root."""
        own = (self._home.config, *self._home.stores, *trash_folders(self._home))
        inside = (each for each in map(os.path.realpath, own) if each.startswith(f"{self.root}/"))
        return {f"{Path(each).relative_to(self.root)}/" for each in inside}

    @property
    def _excludes(self) -> list[str]:
        patterns = [] if self._repository else [*_USUALLY_IGNORED]
        patterns += [re.sub(r"[\\*?[ ]", r"\\\g<0>", f"/{name}") for name in self._private]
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
            return _State(_STATE_FORMAT)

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


def _signs(git_dir: Path) -> list[int]:
    return [number for name in _SIGNS_OF_GIT for number in stamp_of(git_dir / name)]


def _is_direct(path: Path) -> bool:
    return os.path.realpath(path.parent) == str(path.parent) and not is_folder(path)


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
