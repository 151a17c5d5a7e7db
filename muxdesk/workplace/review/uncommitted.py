"""What differs between a commit and the files of the user's checkout. It writes nothing there."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.checkpoints.contents import LINK, Content, read_content
from muxdesk.workplace.checkpoints.history import FileRuns, Run
from muxdesk.workplace.checkpoints.ledger import Version
from muxdesk.workplace.checkpoints.snapshots import MAX_FILE_BYTES
from muxdesk.workplace.git import Git, read_blobs
from muxdesk.workplace.review.listing import Entry, Review, in_tree_order, stamp_of

MAX_ENTRIES = 5000
_ON_DISK = "on disk"
_SUBMODULE = 0o160000
_MODES = {"100644": 0o644, "100755": 0o755, "120000": LINK, "160000": _SUBMODULE}
_TRUNKS = ("main", "master", "origin/HEAD", "origin/main", "origin/master")
_TOO_LARGE = f"It is over {MAX_FILE_BYTES >> 20} MB, and is not shown."

Reader = Callable[[str, Version], Content]


def review_uncommitted(checkout: Checkout) -> Review:
    return _review(checkout, Review("uncommitted"), checkout.resolve("HEAD"))


def review_branch(checkout: Checkout, base: str | None) -> Review:
    """All that the branch has, committed or not, since it left `base` or else the trunk."""
    head = checkout.head()
    names = [base] if base else [each for each in (*_TRUNKS, "@{upstream}") if each != head.branch]
    if head.branch in _TRUNKS and not base:
        names = ["@{upstream}", f"origin/{head.branch}"]
    bases = {name: commit for name in names if (commit := _resolve(checkout, name))}
    fork = bases and head.commit and checkout.git.ask("merge-base", head.commit, *bases.values())
    if not fork:
        note = f"{head.label} has no base branch to compare with, so this is its uncommitted work."
        return _review(checkout, Review("branch", notes=(note,)), head.commit)
    name = next(iter(bases))
    if name in ("@{upstream}", "origin/HEAD"):
        name = checkout.git.text("rev-parse", "--abbrev-ref", name)
    return _review(checkout, Review("branch", base=name), fork)


def reader(root: Path, entries: Sequence[Entry]) -> Reader:
    """Fetches the committed side of all these entries at once."""
    runs = (run for entry in entries for run in entry.file.runs)
    ids = {run.before.digest for run in runs if run.before and run.before.mode != _SUBMODULE}
    # In a partial clone, git would otherwise go to the network for a blob that it lacks.
    git = Git(root, env={"GIT_NO_LAZY_FETCH": "1"})
    sizes = git.text("cat-file", "--batch-check", input="\n".join(ids).encode()) if ids else ""
    small = [
        words[0]
        for words in map(str.split, sizes.splitlines())
        if words[-1].isdecimal() and int(words[-1]) <= MAX_FILE_BYTES
    ]
    blobs = read_blobs(git, small)

    def read(path: str, version: Version) -> Content:
        if version.mode == _SUBMODULE or (version.digest == _ON_DISK and _is_repository(path)):
            raise MuxdeskError("It is a repository of its own, and has changed.")
        if version.digest != _ON_DISK:
            if version.digest not in blobs:
                raise MuxdeskError(_TOO_LARGE)
            return Content(blobs[version.digest], version.mode)
        if os.path.isfile(path) and os.lstat(path).st_size > MAX_FILE_BYTES:
            raise MuxdeskError(_TOO_LARGE)
        return read_content(Path(path)) or Content(b"")

    return read


def _review(checkout: Checkout, review: Review, commit: str | None) -> Review:
    git, root, status = checkout.git, checkout.root, checkout.status()
    tree = commit or git.text("hash-object", "-t", "tree", "--stdin")
    # Without a refresh of the user's index, git also lists files that were merely touched.
    changed = {each.path for each in status}
    if commit and review.base:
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
    entries = [
        Entry(FileRuns(f"{root}/{name}", (run,)), name, old, stamp=stamp_of(f"{root}/{name}"))
        for name, (run, old) in list(files.items())[:MAX_ENTRIES]
    ]
    notes = review.notes
    if len(files) > MAX_ENTRIES:
        notes += (f"Only {MAX_ENTRIES:,} of the {len(files):,} changed files are listed.",)
    entries.sort(key=in_tree_order)
    return Review(review.scope, tuple(entries), notes, checkout=str(root), base=review.base)


def _resolve(checkout: Checkout, name: str) -> str | None:
    try:
        return checkout.resolve(name)
    except MuxdeskError:
        # A branch without an upstream.
        return None


def _is_repository(path: str) -> bool:
    return not os.path.islink(path) and os.path.isdir(path)
