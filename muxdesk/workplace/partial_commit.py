"""Committing some of a file's hunks. The files stay as they are, and it all blocks.

Hunks are those between the stored forms of a file, after its filters and line-end conversion.
"""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.changes import MAX_SNAPSHOT_BYTES, FileDiff
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.checkpoints.contents import Content
from muxdesk.workplace.checkpoints.hunks import identified, texts, without
from muxdesk.workplace.git import Git, name_list
from muxdesk.workplace.lines import split_lines
from muxdesk.workplace.review.diffs import diff_of
from muxdesk.workplace.review.uncommitted import reader, review_uncommitted

# By file, the ids of the hunks to commit.
Hunks = Mapping[str, Collection[str]]


def choosable_diff(checkout: Checkout, name: str) -> FileDiff | None:
    """A file that can only be committed whole has hunks without ids."""
    entry = next((e for e in review_uncommitted(checkout).entries if e.name == name), None)
    if entry is None:
        return None
    if entry.kind == "modified" and (sides := _sides(checkout, name)):
        before = entry.file.runs[0].before
        return diff_of(entry, lambda _, version: sides[version != before])
    diff = diff_of(entry, reader(checkout.root, [entry]), committed=True)
    parts = (
        replace(part, hunks=tuple(tuple(b._replace(id="") for b in hunk) for hunk in part.hunks))
        for part in diff.parts
    )
    return replace(diff, parts=tuple(parts))


def _sides(checkout: Checkout, name: str) -> tuple[Content, Content] | None:
    git, path = checkout.git, checkout.root / name
    old = _entry(git.text("ls-tree", "-z", "HEAD", "--", name), 2)
    is_plain = old and old[0].startswith("100") and path.is_file() and not path.is_symlink()
    if not (old and is_plain) or path.stat().st_size > MAX_SNAPSHOT_BYTES:
        return None
    new = git.text("hash-object", "-w", "--", name)
    sides = Content(_read(git, old[1])), Content(_read(git, new))
    return sides if texts(*sides) else None


def partial_blobs(checkout: Checkout, hunks: Hunks) -> dict[str, str]:
    """By file, what it would be with only those hunks."""
    blobs = {}
    for name, chosen in hunks.items():
        sides = _sides(checkout, name)
        both = sides and texts(*sides)
        found = identified(*(split_lines(each.characters) for each in both)) if both else {}
        if not (sides and chosen and found.keys() >= set(chosen)):
            raise MuxdeskError(f"{name} has changed since you chose its hunks. Choose again.")
        content = without(*sides, found.keys() - set(chosen))
        assert content is not None
        blobs[name] = _store(checkout.git, content.data)
    return blobs


def index_for(checkout: Checkout, whole: Sequence[str], blobs: Mapping[str, str], to: Path) -> None:
    """Writes an index that holds HEAD with just these changes."""
    git = replace(checkout.git, index=to, config=("core.splitIndex=false",))
    # A copy spares git reading every file, and knows what a sparse checkout leaves out.
    with suppress(FileNotFoundError):
        shutil.copy2(checkout.git_dir / "index", to)
    git.run("read-tree", "--reset", "--no-recurse-submodules", "HEAD")
    git.run("update-index", "--add", "--remove", "-z", "--stdin", input=name_list(whole))
    for name, blob in blobs.items():
        mode = git.text("ls-tree", "HEAD", "--", name).split()[0]
        git.run("update-index", "--cacheinfo", mode, blob, name)


def catch_up_index(checkout: Checkout, before: str, partial: Collection[str], spare: Path) -> None:
    """Puts the new commit into the user's index. The other hunks stay staged, or unstaged."""
    git, entries = checkout.git, []
    fields = git.fields("diff-tree", "-r", "-z", "--no-renames", before, "HEAD")
    for header, name in zip(fields[::2], fields[1::2], strict=True):
        _, mode, old, new, _ = header[1:].split()
        if name in partial and (staged := _entry(git.text("ls-files", "-z", "-s", "--", name), 1)):
            files = [spare / each for each in ("staged", "old", "new")]
            for file, blob in zip(files, (staged[1], old, new), strict=True):
                file.write_bytes(_read(git, blob))
            merged = git.run("merge-file", "--stdout", "--theirs", *files, ok=(0, 255))
            mode, new = staged[0], new if merged.exit_code else _store(git, merged.stdout)
        entries.append(os.fsencode(f"{mode} {new}\t{name}\0"))
    git.run("update-index", "-z", "--index-info", input=b"".join(entries))


def _entry(line: str, column: int) -> tuple[str, str] | None:
    """Its mode and its blob."""
    words = line.split()
    return (words[0], words[column]) if words else None


def _read(git: Git, blob: str) -> bytes:
    return git.run("cat-file", "blob", blob).stdout


def _store(git: Git, data: bytes) -> str:
    return git.text("hash-object", "-w", "--no-filters", "--stdin", input=data)
