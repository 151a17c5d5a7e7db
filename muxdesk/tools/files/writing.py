"""The `file_edit` and `file_write` tools."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.restoring import restore
from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.files.access import PATH_PARAMETER, shown_path
from muxdesk.tools.files.ledger import FileLedger, digest
from muxdesk.tools.files.lines import count_changes, unified_diff
from muxdesk.tools.files.reading import missing
from muxdesk.tools.files.replacement import replace_exactly
from muxdesk.tools.files.text import TextFile
from muxdesk.tools.needs import Need, ReadFile, WriteFile
from muxdesk.tools.tool import CallContext, Display
from muxdesk.workplace.disk import MAX_FILE_BYTES, ChangedError, read_file, replace_file, resolve

_PROMPT_CHARS = 200


class _Writer(BuiltinTool):
    effect = "writes"

    @abstractmethod
    def _create(self, path: Path, arguments: Mapping[str, Any], context: CallContext) -> str:
        """The text of a file that does not exist yet."""

    @abstractmethod
    def _change(
        self, file: TextFile, arguments: Mapping[str, Any], masker: Masker, *, was_read: bool
    ) -> str:
        """The new text of a file that does."""

    async def needs(
        self, arguments: Mapping[str, Any], context: CallContext
    ) -> AsyncIterator[Need]:
        path = resolve(arguments["path"], context.folder)
        seen = FileLedger(context.home, context.session.id).seen(path)
        if seen is None and os.path.lexists(path):
            # The errors of a failed edit quote the file.
            yield ReadFile(path)
        yield await asyncio.to_thread(self._plan, path, seen, arguments, context)

    async def run(self, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
        plan = context.allowed(WriteFile)
        if plan.before == plan.after:
            return context.result("The file already has this content. Nothing was written.")
        writing = asyncio.create_task(asyncio.to_thread(_commit, plan, context))
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            # The thread cannot be stopped, and the result must say what happened.
            return await writing

    def _plan(
        self, path: Path, seen: str | None, arguments: Mapping[str, Any], context: CallContext
    ) -> WriteFile:
        before, masker = read_file(path), masker_for(context.settings)
        if before is None:
            old, new = None, restore(self._create(path, arguments, context), "", masker)
            after = TextFile.decode(path, b"").encode_raw(new)
            new = new.replace("\r\n", "\n")
        else:
            if seen not in (None, digest(before)):
                raise ChangedError(path)
            file = TextFile.decode(path, before)
            old, new = file.text, self._change(file, arguments, masker, was_read=seen is not None)
            after = file.encode_text(new)
        if "\0" in new:
            raise MuxdeskError(
                "The new text has a NUL character. Write binary files with a command."
            )
        if len(after) > MAX_FILE_BYTES:
            raise MuxdeskError(f"The file would be over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return WriteFile(
            path, before, after, unified_diff(shown_path(path, context.folder), old, new)
        )


class FileEdit(_Writer):
    display = Display("edit", "Edit", "path", "diff")
    spec = ToolSpec(
        "file_edit",
        "Replace exact text in a file. old_text must match in one place only, whitespace "
        "included, without line numbers. The file's encoding and line ends are kept.",
        {
            "type": "object",
            "properties": {
                "path": PATH_PARAMETER,
                "old_text": {"type": "string", "description": "The text to replace."},
                "new_text": {"type": "string", "description": "What takes its place."},
                "replace_all": {"type": "boolean", "description": "Replace every match."},
            },
            "required": ["path", "old_text", "new_text"],
        },
    )

    def _create(self, path: Path, arguments: Mapping[str, Any], context: CallContext) -> str:
        raise MuxdeskError(f"{missing(path, context)} To create it, use file_write.")

    def _change(
        self, file: TextFile, arguments: Mapping[str, Any], masker: Masker, *, was_read: bool
    ) -> str:
        old, new = (arguments[name].replace("\r\n", "\n") for name in ("old_text", "new_text"))
        old, new = (restore(text, file.text, masker) for text in (old, new))
        everywhere = bool(arguments.get("replace_all"))
        return replace_exactly(file.text, old, new, everywhere=everywhere, mask=masker.mask)


class FileWrite(_Writer):
    display = Display("edit", "Write", "path", "diff")
    spec = ToolSpec(
        "file_write",
        "Create a file and its folders, or replace all of a file that you have read with "
        "file_read. For a part of a file, use file_edit.",
        {
            "type": "object",
            "properties": {
                "path": PATH_PARAMETER,
                "content": {"type": "string", "description": "The whole text."},
            },
            "required": ["path", "content"],
        },
    )

    def _create(self, path: Path, arguments: Mapping[str, Any], context: CallContext) -> str:
        if arguments["path"].endswith("/"):
            raise MuxdeskError("The path ends with a slash. To make a directory, use `mkdir`.")
        return str(arguments["content"])

    def _change(
        self, file: TextFile, arguments: Mapping[str, Any], masker: Masker, *, was_read: bool
    ) -> str:
        if file.raw and not was_read:
            raise MuxdeskError(f"{file.path} exists. Read it with file_read before replacing it.")
        content = restore(arguments["content"], file.text, masker).replace("\r\n", "\n")
        return content.removeprefix("\ufeff") if file.encoding.bom else content


def _commit(plan: WriteFile, context: CallContext) -> ToolResult:
    path, turn, ledger = plan.path, context.opening, FileLedger(context.home, context.session.id)
    turn_id, prompt = (turn.id, turn.text[:_PROMPT_CHARS]) if turn else ("", "")
    # First, so that a crash cannot leave a write that has no way back.
    write = ledger.add(path, plan.before, plan.after, turn_id, prompt)
    try:
        replace_file(path, plan.before, plan.after)
    except MuxdeskError:
        ledger.discard(write)
        raise
    # The write has happened. Without this mark the next edit only asks for a fresh read.
    with suppress(MuxdeskError):
        ledger.mark_seen(path, plan.after)
    added, removed = count_changes(plan.diff)
    verb = "Created" if plan.before is None else "Changed"
    summary = f"{verb} {shown_path(path, context.folder)} (+{added} -{removed} lines)."
    change = FileChange(write.path, plan.diff, write.before, write.after)
    return replace(context.result(summary), change=change)
