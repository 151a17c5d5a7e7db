"""A file's differences as text, in the form that `git apply` takes."""

import os
from collections.abc import Iterator
from dataclasses import replace

from muxdesk.protocol.changes import (
    ChangedFile,
    ChangedLines,
    FileDiff,
    FileRuns,
    Run,
    RunDiff,
    Version,
)
from muxdesk.workplace.checkpoints.contents import LINK
from muxdesk.workplace.lines import diff_body

_ESCAPES = {ord("\t"): r"\t", ord("\n"): r"\n", ord('"'): r"\"", ord("\\"): r"\\"}


def git_patch(diff: FileDiff, *, exact: bool = False) -> str:
    """Its remarks come first, where `git apply` skips them. `exact` is as in `RunDiff`."""
    if diff.entry.ignored:
        return f"# {quoted(diff.entry.name)}: Git ignores it, so only the window shows its lines.\n"
    if exact:
        parts = (replace(p, old=p.exact[0], new=p.exact[1]) if p.exact else p for p in diff.parts)
        diff = replace(diff, parts=tuple(parts))
    remarks = (f"# {quoted(diff.entry.name)}: {remark}\n" for remark in diff.remarks)
    return "".join([*remarks, *map(_patch, _by_type(diff))])


def _by_type(diff: FileDiff) -> Iterator[FileDiff]:
    """To git, a file that becomes a symlink, or the other way round, is deleted and made anew."""
    entry = diff.entry
    before, after = entry.file.runs[0].before, entry.file.runs[-1].after
    if not (before and after and diff.parts) or (before.mode == LINK) == (after.mode == LINK):
        yield diff
        return
    for run, old, new in (
        (Run(before, None), diff.parts[0].old, ()),
        (Run(None, after), (), diff.parts[-1].new),
    ):
        whole = RunDiff(run, old, new, ((ChangedLines(0, len(old), 0, len(new), ""),),))
        half = ChangedFile(FileRuns(entry.path, (run,)), entry.name)
        yield FileDiff(half, (whole,) if old or new else ())


def _patch(diff: FileDiff) -> str:
    entry = diff.entry
    runs = entry.file.runs
    old_name = entry.old_name or entry.name
    before, after = _git_mode(runs[0].before), _git_mode(runs[-1].after)
    header = []
    if not before or not after:
        header.append(f"new file mode {after}" if after else f"deleted file mode {before}")
    elif before != after:
        header += [f"old mode {before}", f"new mode {after}"]
    if entry.old_name:
        header += [f"rename from {quoted(old_name)}", f"rename to {quoted(entry.name)}"]
    names = quoted(old_name, "a/"), quoted(entry.name, "b/")
    if diff.is_binary:
        # Or `git apply` would make an empty file of a new one, and pass over a changed one.
        header += ["index 0000000..0000000", f"Binary files {' and '.join(names)} differ"]
    lines = [f"diff --git {' '.join(names)}", *header] if header or diff.parts else []
    return "".join(f"{line}\n" for line in lines) + unified(diff)


def unified(diff: FileDiff) -> str:
    out: list[str] = []
    name = diff.entry.name
    for index, part in enumerate(diff.parts):
        old_name = name if index else diff.entry.old_name or name
        out.append(f"--- {quoted(old_name, 'a/') if part.run.before else os.devnull}\n")
        out.append(f"+++ {quoted(name, 'b/') if part.run.after else os.devnull}\n")
        out += diff_body(part.old, part.new, part.hunks)
    return "".join(out)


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
