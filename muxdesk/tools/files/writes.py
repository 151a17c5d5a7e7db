"""What every file tool's write goes through: its checks and its diff, then the disk."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.sandbox_writes import writing_period
from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import ToolResult
from muxdesk.tools.files.access import shown_path
from muxdesk.tools.files.formats import format_problem
from muxdesk.tools.files.seen import Sight, keep_sight
from muxdesk.tools.needs import WriteFile
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.checkpoints.contents import Content, Step
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.checkpoints.writes import write_recorded
from muxdesk.workplace.disk import MAX_FILE_BYTES
from muxdesk.workplace.lines import count_changes, unified_diff


@record
class PlannedWrite(WriteFile):
    # What the model has seen of the file once this is written.
    sight: Sight | None = None
    # What it could not know from its own call.
    notes: tuple[str, ...] = ()
    # The same in a word or two, for the call's row.
    warnings: tuple[str, ...] = ()
    # Before and after, of a file that is deleted or moved. Any other keeps its own.
    modes: tuple[int | None, int | None] = (None, None)
    moved_from: Path | None = None

    @property
    def step(self) -> Step:
        versions = zip((self.before, self.after), self.modes, strict=True)
        old, new = (None if data is None else Content(data, mode) for data, mode in versions)
        return Step(str(self.path), old, new)


def checked(
    write: PlannedWrite, old: str | None, new: str, sight: Sight, context: CallContext
) -> PlannedWrite:
    """With the diff of these texts, and warnings. `sight` is of the file before the write."""
    path, source = write.path, write.moved_from or write.path
    if "\0" in new:
        raise MuxdeskError("The new text has a NUL character. Write binary files with a command.")
    if len(write.after or b"") > MAX_FILE_BYTES:
        raise MuxdeskError(f"The file would be over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    problem, warnings = format_problem(path, new), {}
    # A template, or JSON with comments, was never valid and is not the model's to mend.
    if broken := bool(problem and (sight.broken or not old or not format_problem(path, old))):
        warnings["left invalid"] = f"Warning: the file is now {problem}."
    if split := _link_note(source):
        warnings["hard link split"] = split
    name, old_name = (shown_path(each, context.folder) for each in (path, source))
    return replace(
        write,
        diff=unified_diff(name, old, new, old_name),
        sight=write.sight and replace(write.sight, broken=broken),
        notes=(*filter(None, write.notes), *warnings.values()),
        warnings=tuple(warnings),
    )


async def commit(writes: Sequence[PlannedWrite], context: CallContext) -> ToolResult:
    """All of them or none."""
    if not (writes := [each for each in writes if each.before != each.after]):
        return context.result("The file already has this content. Nothing was written.")
    writing = asyncio.create_task(asyncio.to_thread(_commit, writes, context))
    try:
        return await asyncio.shield(writing)
    except asyncio.CancelledError:
        # The thread cannot be stopped, and the result must say what happened.
        return await writing


def _commit(writes: Sequence[PlannedWrite], context: CallContext) -> ToolResult:
    author, steps = context.author, [each.step for each in writes]
    ledger = FileLedger(context.home, author.session_id)
    is_unasked = context.session.access == "sandbox"
    with writing_period(context.folder) if is_unasked else nullcontext():
        recorded = write_recorded(ledger, steps, author.turn_id, author.prompt, author.reply_id)
    said, changes = [], []
    for write, kept in zip(writes, recorded, strict=True):
        if write.sight:
            keep_sight(write.path, write.sight, context)
        # The old place of a moved file has no diff of its own.
        said += [_summary(write, context.folder), *write.notes] * bool(write.diff)
        changes.append(FileChange(kept.path, write.diff, kept.before, kept.after))
    warning = ", ".join(dict.fromkeys(each for write in writes for each in write.warnings))
    return replace(
        context.result("\n".join(said)),
        change=changes[0],
        more_changes=tuple(changes[1:]) or None,
        details={"warning": warning} if warning else None,
    )


def _summary(write: PlannedWrite, folder: Path) -> str:
    added, removed = count_changes(write.diff)
    verb = "Created" if write.before is None else "Deleted" if write.after is None else "Changed"
    if write.moved_from:
        verb = f"Moved {shown_path(write.moved_from, folder)} to"
    return f"{verb} {shown_path(write.path, folder)} (+{added} -{removed} lines)."


def _link_note(path: Path) -> str:
    """Writing in place would keep the link, and so change a package store or another project."""
    with suppress(OSError):
        if (names := path.lstat().st_nlink) > 1:
            return (
                f"Warning: it was a hard link, with {names} names. It is now a separate file, "
                "and the other names keep the old content."
            )
    return ""
