"""One file's differences: whole texts, so that a view can colour them and show more context."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import detect_encoding
from muxdesk.protocol.changes import (
    ChangedFile,
    ChangedLines,
    FileDiff,
    FileState,
    Run,
    RunDiff,
    Version,
)
from muxdesk.workplace.checkpoints.contents import LINK, Content, Text, digest, read_content
from muxdesk.workplace.checkpoints.hunks import identified
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.lines import grouped, split_lines


def diff_of(
    entry: ChangedFile, read: Callable[[str, Version], Content], *, committed: bool = False
) -> FileDiff:
    """With `committed`, the old side is from a repository, which may keep other line ends."""
    parts, remarks, is_binary = [], [], False
    for run in entry.file.runs:
        try:
            old, new = (
                version and read(entry.path, version) for version in (run.before, run.after)
            )
        except MuxdeskError as error:
            remarks.append(str(error))
            continue
        if committed and old and new:
            old, new = _as_git_sees(old, new)
        part = _part(run, old, new)
        is_binary |= part is None and not (old and old.same(new))
        remarks += _remarks(old, new, part)
        parts += [part] if part and part.hunks else []
    blocks = [block for part in parts for hunk in part.hunks for block in hunk]
    return FileDiff(
        entry,
        tuple(parts),
        tuple(dict.fromkeys(remarks)),
        added=sum(block.new_end - block.new_start for block in blocks),
        removed=sum(block.end - block.start for block in blocks),
        is_binary=is_binary,
    )


def chat_diff(ledger: FileLedger, entry: ChangedFile) -> FileDiff:
    diff = diff_of(entry, lambda _, version: Content(ledger.snapshot(version.digest), version.mode))
    return replace(diff, state=_state(entry))


def _state(entry: ChangedFile) -> FileState:
    if entry.undone:
        return "reverted"
    try:
        now = read_content(Path(entry.path))
    except MuxdeskError:
        return "edited"
    own = entry.file.runs[-1].after
    if (now and digest(now.data)) in (entry.left_as, own and own.digest):
        return "current"
    return "edited" if now else "deleted"


def _part(run: Run, old: Content | None, new: Content | None) -> RunDiff | None:
    """None if either is binary."""
    texts = [Text.of(each.data if each else b"") for each in (old, new)]
    if not (texts[0] and texts[1]):
        return None
    before, after = (split_lines(each.characters) for each in texts if each)
    blocks, shift = [], 0
    for name, (start, end, lines) in identified(before, after).items():
        blocks.append(ChangedLines(start, end, start + shift, start + shift + len(lines), name))
        shift += len(lines) - (end - start)
    shown = _readable(before, old), _readable(after, new)
    differs = shown != (before, after) and texts[0].codec == texts[1].codec == "utf-8"
    return RunDiff(run, *shown, grouped(blocks), (before, after) if differs else None)


def _readable(lines: list[str], content: Content | None) -> list[str]:
    """Lines are compared as bytes, and shown in the encoding that they seem to have."""
    if content is None or content.data.isascii():
        return lines
    encoding = detect_encoding(content.data)
    decoded = split_lines(encoding.decode(content.data[len(encoding.bom) :]))
    return decoded if len(decoded) == len(lines) else lines


def _as_git_sees(old: Content, new: Content) -> tuple[Content, Content]:
    if new.mode not in (None, LINK):
        new = new._replace(mode=0o755 if (new.mode or 0) & 0o100 else 0o644)
    plain = new.data.replace(b"\r\n", b"\n")
    if b"\r" not in old.data and plain != old.data:
        new = new._replace(data=plain)
    return old, new


def _remarks(old: Content | None, new: Content | None, part: RunDiff | None) -> Iterator[str]:
    sides = [each for each in (old, new) if each]
    if part is None and not (old and old.same(new)):
        sizes = " to ".join(f"{len(each.data):,}" for each in sides)
        yield f"A binary file, {'from ' if old and new else 'of '}{sizes} bytes."
    elif len(sides) == 1 and not sides[0].data:
        yield "An empty file."
    links = [each.mode == LINK for each in sides]
    if any(links):
        became = "A file became a symlink." if links[-1] else "A symlink became a file."
        yield "A symlink." if all(links) else became
    elif old and new and old.mode is not None and new.mode not in (None, old.mode):
        yield f"Permissions changed from {old.mode:o} to {new.mode:o}."
    if old and new and old.data != new.data and _without_cr(old) == _without_cr(new):
        yield "Only the line ends changed."


def _without_cr(content: Content) -> bytes:
    return content.data.replace(b"\r\n", b"\n")
