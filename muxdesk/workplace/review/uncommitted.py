"""What differs between a commit and the files of the user's checkout. It writes nothing there."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.repositories import repository_root
from muxdesk.protocol.changes import MAX_SNAPSHOT_BYTES, ChangedFile, FileRuns, Review, Run, Version
from muxdesk.protocol.repository import FileStatus
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.checkpoints.contents import LINK, Content, is_folder, read_content
from muxdesk.workplace.checkpoints.history import grouped
from muxdesk.workplace.git import Git, GitError, name_list, read_blobs
from muxdesk.workplace.review.listing import in_tree_order, stamp_of

MAX_ENTRIES = 5000
_ON_DISK = "on disk"
_SUBMODULE = 0o160000
_MODES = {"100644": 0o644, "100755": 0o755, "120000": LINK, "160000": _SUBMODULE}
_TRUNKS = ("main", "master")
# Bases too, but on one of them the work since the trunk is what counts.
_OTHER_BASES = ("develop", "trunk")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n.*^size (\d+)$", re.DOTALL | re.MULTILINE)
_TOO_LARGE = f"It is over {MAX_SNAPSHOT_BYTES >> 20} MB, and is not shown."

Reader = Callable[[str, Version], Content]


def review_uncommitted(checkout: Checkout) -> Review:
    return _review(checkout, Review("uncommitted"), checkout.resolve("HEAD"))


def review_branch(checkout: Checkout, base: str | None) -> Review:
    """All that the branch has, committed or not, since it left `base` or else the trunk."""
    head = checkout.head()
    forks = list(_forks(checkout, [base] if base else _bases(checkout, head.branch)))
    if not forks:
        note = f"{head.label} has no base branch to compare with, so this is its uncommitted work."
        return _review(checkout, Review("branch", notes=(note,)), head.commit)
    # A local trunk may lag behind the remote one, or the other way round.
    _, name, fork = min(forks, key=lambda each: each[0])
    return _review(checkout, Review("branch", base=name), fork)


def _bases(checkout: Checkout, branch: str | None) -> list[str]:
    """The trunks, local and remote. On a trunk, or without one, the branch's upstream."""
    columns = "--format=%(refname) %(symref) %(upstream)"
    listing = checkout.git.text("for-each-ref", columns, "refs/heads", "refs/remotes")
    rows = [line.split(" ") for line in listing.split("\n") if line]
    default = checkout.git.ask("config", "init.defaultBranch")
    trunks = {*_TRUNKS, *(_branch_of(target) for _, target, _ in rows if target)}
    names = {*trunks, *_OTHER_BASES, default} - {branch}
    found = [ref for ref, _, _ in rows if _branch_of(ref) in names and branch not in trunks]
    upstream = [up for ref, _, up in rows if ref == f"refs/heads/{branch}" and up]
    return found or upstream or [f"refs/remotes/origin/{branch}"]


def _branch_of(ref: str) -> str:
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]


def _forks(checkout: Checkout, bases: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """For each that shares history with HEAD: the commits since, its name, and where they part."""
    head = checkout.resolve("HEAD")
    for base in bases:
        commit = head and checkout.resolve(base)
        if fork := commit and checkout.git.ask("merge-base", "HEAD", commit):
            since = int(checkout.git.text("rev-list", "--count", f"{fork}..{head}"))
            yield since, re.sub(r"^refs/(heads|remotes)/", "", base), fork


def reader(root: Path, entries: Sequence[ChangedFile]) -> Reader:
    """Fetches the committed side of all these entries at once."""
    by_repository = grouped(entries, lambda e: str(repository_root(Path(e.path).parent) or root))
    readers: dict[str, Reader] = {}
    for folder, own in by_repository.items():
        readers |= dict.fromkeys((entry.path for entry in own), _reader(Path(folder), own))
    return lambda path, version: readers[path](path, version)


def _reader(root: Path, entries: Sequence[ChangedFile]) -> Reader:
    runs = (run for entry in entries for run in entry.file.runs)
    ids = {run.before.digest for run in runs if run.before and run.before.mode != _SUBMODULE}
    # In a partial clone, git would otherwise go to the network for a blob that it lacks.
    git = Git(root, env={"GIT_NO_LAZY_FETCH": "1"}, own_filters="always")
    sizes = git.text("cat-file", "--batch-check", input="\n".join(ids).encode()) if ids else ""
    small = [
        words[0]
        for words in map(str.split, sizes.splitlines())
        if words[-1].isdecimal() and int(words[-1]) <= MAX_SNAPSHOT_BYTES
    ]
    blobs = read_blobs(git, small)
    paths = name_list(entry.path for entry in entries)
    attributes = git.fields("check-attr", "-z", "--stdin", "filter", input=paths)
    pairs = zip(attributes[::3], attributes[2::3], strict=True)
    filtered = {path for path, value in pairs if value not in ("unspecified", "unset")}
    # Those whose filter only takes something out, as of a notebook. Git compares what is left.
    one_way = set()

    def read(path: str, version: Version) -> Content:
        if version.mode == _SUBMODULE or (version.digest == _ON_DISK and is_folder(path)):
            raise MuxdeskError("It is a repository of its own, and has changed.")
        if version.digest != _ON_DISK:
            if version.digest not in blobs:
                raise MuxdeskError(_TOO_LARGE)
            data = stored = blobs[version.digest]
            if path in filtered and version.mode != LINK:
                data = _as_checked_out(git, path, version.digest, stored)
                one_way.update([path] * (data == stored))
            return Content(data, version.mode)
        if os.path.isfile(path) and os.lstat(path).st_size > MAX_SNAPSHOT_BYTES:
            raise MuxdeskError(_TOO_LARGE)
        found = read_content(Path(path)) or Content(b"")
        data = _as_stored(git, path) if path in one_way and found.mode != LINK else found.data
        # Git's word on the mode, since `core.fileMode` may have it ignore the disk's.
        return Content(data, version.mode or found.mode)

    return read


def _as_checked_out(git: Git, path: str, blob_id: str, stored: bytes) -> bytes:
    pointer = _LFS_POINTER.match(stored)
    if pointer and int(pointer[1]) > MAX_SNAPSHOT_BYTES:
        raise MuxdeskError(_TOO_LARGE)
    # An address with no server behind it keeps Git LFS to what is on this computer.
    offline = replace(git, config=("lfs.url=file:///dev/null", "lfs.skipDownloadErrors=true"))
    name = os.path.relpath(path, git.folder)
    data = offline.run("cat-file", "--filters", f"--path={name}", blob_id).stdout
    if pointer and data == stored:
        raise MuxdeskError("Git LFS has not fetched its committed version, so it is not compared.")
    return data


def _as_stored(git: Git, path: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="muxdesk-") as objects:
        spare = replace(git, env={"GIT_OBJECT_DIRECTORY": objects})
        return spare.run("cat-file", "blob", spare.text("hash-object", "-w", "--", path)).stdout


def _review(checkout: Checkout, review: Review, commit: str | None) -> Review:
    root, notes = checkout.root, list(review.notes)
    files = _changed_files(checkout, commit, notes, since_base=bool(review.base))
    entries = [
        ChangedFile(FileRuns(f"{root}/{name}", (run,)), name, old, stamp=stamp_of(f"{root}/{name}"))
        for name, (run, old) in list(files.items())[:MAX_ENTRIES]
    ]
    if len(files) > MAX_ENTRIES:
        notes.append(f"Only {MAX_ENTRIES:,} of the {len(files):,} changed files are listed.")
    entries.sort(key=in_tree_order)
    return Review(review.scope, tuple(entries), tuple(notes), checkout=str(root), base=review.base)


def _changed_files(
    checkout: Checkout, commit: str | None, notes: list[str], *, since_base: bool = False
) -> dict[str, tuple[Run, str | None]]:
    """By name, each with its earlier name. Those in submodules are compared with their own HEAD."""
    git, status = _status(checkout, notes)
    tree = commit or git.text("hash-object", "-t", "tree", "--stdin")
    # Without a refresh of the user's index, git also lists files that were merely touched.
    changed = {each.path for each in status}
    if commit and since_base:
        changed.update(git.fields("diff-tree", "-r", "-z", "--name-only", commit, "HEAD"))
    files: dict[str, tuple[Run, str | None]] = {}
    words = iter(git.fields("diff-index", "-z", "--raw", "-M", "-l400", tree, "--"))
    for header in words:
        old_mode, new_mode, old_id, _, how = header[1:].split()
        source = next(words)
        name = next(words) if how[0] == "R" else source
        before = Version(old_id, _MODES[old_mode]) if old_mode in _MODES else None
        after = Version(_ON_DISK, _MODES[new_mode]) if new_mode in _MODES else None
        if name in changed and (before or after):
            files[name] = Run(before, after), (source if source != name else None)
    for name in (each.path.removesuffix("/") for each in status if each.untracked):
        before = files[name][0].before if name in files else None
        files[name] = Run(before, Version(_ON_DISK)), None
    for folder, inner in checkout.submodules().items():
        for name, (run, old) in _changed_files(inner, inner.resolve("HEAD"), notes).items():
            files[f"{folder}/{name}"] = run, old and f"{folder}/{old}"
    return files


def _status(checkout: Checkout, notes: list[str]) -> tuple[Git, list[FileStatus]]:
    """With the git that could tell it."""
    try:
        return checkout.git, checkout.status()
    except GitError as error:
        unfiltered = replace(checkout, own_filters="never")
        status = unfiltered.status()
        notes.append(f"Files with a git filter may be listed although unchanged. {error}")
        return unfiltered.git, status
