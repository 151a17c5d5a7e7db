"""A file's differences as text, in the form that `git apply` takes."""

import os
from collections.abc import Iterator

from muxdesk.workplace.checkpoints.contents import LINK
from muxdesk.workplace.checkpoints.ledger import Version
from muxdesk.workplace.lines import hunk_range, marked
from muxdesk.workplace.review.diffs import CONTEXT, FileDiff, Part

_ESCAPES = {ord("\t"): r"\t", ord("\n"): r"\n", ord('"'): r"\"", ord("\\"): r"\\"}


def git_patch(diff: FileDiff) -> str:
    """Its remarks come first, where `git apply` skips them."""
    entry = diff.entry
    runs = entry.file.runs
    old_name = entry.old_name or entry.name
    before, after = _git_mode(runs[0].before), _git_mode(runs[-1].after)
    lines = [f"# {quoted(entry.name)}: {remark}" for remark in diff.remarks]
    header = []
    if not before or not after:
        header.append(f"new file mode {after}" if after else f"deleted file mode {before}")
    elif before != after:
        header += [f"old mode {before}", f"new mode {after}"]
    if entry.old_name:
        header += [f"rename from {quoted(old_name)}", f"rename to {quoted(entry.name)}"]
    if header or diff.parts:
        lines += [f"diff --git {quoted(old_name, 'a/')} {quoted(entry.name, 'b/')}", *header]
    return "".join(f"{line}\n" for line in lines) + unified(diff)


def unified(diff: FileDiff) -> str:
    out: list[str] = []
    name = diff.entry.name
    for index, part in enumerate(diff.parts):
        old_name = name if index else diff.entry.old_name or name
        out.append(f"--- {quoted(old_name, 'a/') if part.run.before else os.devnull}\n")
        out.append(f"+++ {quoted(name, 'b/') if part.run.after else os.devnull}\n")
        out += _hunks(part)
    return "".join(out)


def _hunks(part: Part) -> Iterator[str]:
    for hunk in part.hunks:
        first, last = hunk[0], hunk[-1]
        above, below = min(CONTEXT, first.start), min(CONTEXT, len(part.old) - last.end)
        position = first.start - above
        old = hunk_range(position, last.end + below)
        yield f"@@ -{old} +{hunk_range(first.new_start - above, last.new_end + below)} @@\n"
        for block in hunk:
            yield from marked(" ", part.old[position : block.start])
            yield from marked("-", part.old[block.start : block.end])
            yield from marked("+", part.new[block.new_start : block.new_end])
            position = block.end
        yield from marked(" ", part.old[position : position + below])


def _git_mode(version: Version | None) -> str:
    if version is None:
        return ""
    if version.mode == LINK:
        return "120000"
    return "100755" if (version.mode or 0) & 0o100 else "100644"


def quoted(name: str, prefix: str = "") -> str:
    name = prefix + name.lstrip("/") if prefix else name
    if name.isprintable() and not {'"', "\\"} & set(name):
        return name
    escaped = (
        _ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in os.fsencode(name)
    )
    return f'"{"".join(escaped)}"'
