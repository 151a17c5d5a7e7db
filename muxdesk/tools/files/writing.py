"""The `file_edit` and `file_write` tools."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Generic, TypedDict, TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.restoring import restore
from muxdesk.conversation.parts import ToolResult
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import PATHS, Aliases, Arguments, name_key
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.files.access import PathArgument, locate
from muxdesk.tools.files.in_view import View, source_of
from muxdesk.tools.files.reading import missing
from muxdesk.tools.files.replacement import replace_text
from muxdesk.tools.files.seen import Sight, last_sight
from muxdesk.tools.files.text import EncodingArgument, TextFile
from muxdesk.tools.files.writes import PlannedWrite, checked, commit
from muxdesk.tools.needs import Need, ReadFile
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.disk import read_file
from muxdesk.workplace.lines import split_lines

_STALE = "The file has changed since it was read."


class _Edit(TypedDict):
    old_text: str
    new_text: str
    replace_all: bool


@record
class _EditArguments:
    path: PathArgument
    old_text: Annotated[str, "The text to replace."]
    new_text: Annotated[str, "What takes its place."]
    replace_all: Annotated[bool, "Replace every match."] = False
    encoding: EncodingArgument = ""
    more_edits: Sequence[_Edit] = ()


@record
class _WriteArguments:
    path: PathArgument
    content: Annotated[str, "The whole text."]
    encoding: EncodingArgument = ""


A = TypeVar("A", bound=_EditArguments | _WriteArguments)


class _Writer(BuiltinTool, Generic[A]):
    effect = "writes"
    is_core = True

    @abstractmethod
    def _create(self, path: Path, arguments: A, context: CallContext) -> str:
        """The text of a file that does not exist yet."""

    @abstractmethod
    def _change(
        self, file: TextFile, arguments: A, masker: Masker, sight: Sight
    ) -> tuple[str, str]:
        """The new text of a file that does, and perhaps a note."""

    def _seen_after(
        self, sight: Sight, data: bytes, old: str, new: str, context: CallContext
    ) -> Sight:
        return sight.edited(data, old, new, source_of(context))

    async def needs(self, arguments: A, context: CallContext) -> AsyncIterator[Need]:
        path = locate(arguments.path, context.folder)
        earlier = last_sight(path, context)
        if earlier is None and os.path.lexists(path):
            # The errors of a failed edit quote the file.
            yield ReadFile(path)
        yield await asyncio.to_thread(self._plan, path, earlier, arguments, context)

    async def run(self, arguments: A, context: CallContext) -> ToolResult:
        return await commit([context.allowed(PlannedWrite)], context)

    def _plan(
        self, path: Path, earlier: Sight | None, arguments: A, context: CallContext
    ) -> PlannedWrite:
        before, masker = read_file(path), masker_for(context.settings)
        file = TextFile.decode(path, before or b"", arguments.encoding)
        sight = Sight.of(before or b"", earlier)
        if before is None:
            raw = restore(self._create(path, arguments, context), "", masker)
            old, new, after, notes = None, raw.replace("\r\n", "\n"), file.encode_raw(raw), []
        else:
            stale = _STALE if earlier and earlier is not sight else ""
            view, lines = View(context.branch), len(split_lines(file.text))
            sight = sight.within(view)
            if sight.unseen(lines) and (
                whole := view.whole_file(path.name, file.text, masker.mask)
            ):
                sight, stale = sight.with_lines(range(lines), whole), ""
            try:
                new, note = self._change(file, arguments, masker, sight)
            except MuxdeskError as error:
                raise MuxdeskError(
                    " ".join(filter(None, (stale, file.guess, str(error))))
                ) from None
            old, after, notes = file.text, file.encode_text(new), [stale, note]
        seen = self._seen_after(sight, after, old or "", new, context)
        write = PlannedWrite(path, before, after, "", seen, tuple(notes))
        return checked(write, old, new, sight, context)


_EDIT_NAMES = {
    **dict.fromkeys(("oldtext", "oldstring", "oldstr"), "old_text"),
    **dict.fromkeys(("newtext", "newstring", "newstr"), "new_text"),
    **dict.fromkeys(("replaceall", "allowmultiple"), "replace_all"),
}


def _edits(value: Any) -> list[_Edit]:
    edits = []
    for item in value if isinstance(value, list) else [value]:
        given = item.items() if isinstance(item, dict) else ()
        named = [(_EDIT_NAMES.get(name_key(key)), each) for key, each in given if each is not None]
        match dict(named):
            case {"old_text": str(old), "new_text": str(new), **rest} if (
                rest in ({}, {"replace_all": False}, {"replace_all": True})
                and len(named) == len(rest) + 2
            ):
                edits.append(_Edit(old_text=old, new_text=new, replace_all=any(rest.values())))
            case _:
                raise MuxdeskError("Each edit takes old_text, new_text and perhaps replace_all.")
    return edits


def _several_edits(value: Any, given: Arguments) -> Arguments:
    if not (edits := _edits(value)):
        return {}
    return {**edits[0], "more_edits": edits[1:]} if edits[1:] else edits[0]


def _expected_matches(value: Any, given: Arguments) -> Arguments:
    if value not in (1, "1"):
        raise MuxdeskError("Matches are not counted. To change every one, set replace_all.")
    return {}


class FileEdit(_Writer[_EditArguments]):
    name = "file_edit"
    description = (
        "Replace exact text in a file. old_text must match in one place only, whitespace "
        "included, without line numbers. The file's encoding and line ends are kept."
    )
    Arguments = _EditArguments
    aliases = Aliases(
        names=("edit", "multi_edit", "edit_file", "replace", "str_replace"),
        arguments={
            **PATHS,
            **_EDIT_NAMES,
            "edits": _several_edits,
            "expected_replacements": _expected_matches,
        },
        ignored=("instruction",),
        instead_of={"notebook_edit": "Change the notebook's JSON with file_edit."},
    )
    unlisted = ("more_edits",)

    def _create(self, path: Path, arguments: _EditArguments, context: CallContext) -> str:
        raise MuxdeskError(f"{missing(path, context)} To create it, use file_write.")

    def _change(
        self, file: TextFile, arguments: _EditArguments, masker: Masker, sight: Sight
    ) -> tuple[str, str]:
        edits = [(arguments.old_text, arguments.new_text, arguments.replace_all)]
        more = _edits(list(arguments.more_edits))
        edits += [(each["old_text"], each["new_text"], each["replace_all"]) for each in more]
        text, notes = file.text, []
        for position, (old, new, everywhere) in enumerate(edits, 1):
            try:
                old, new = (restore(t.replace("\r\n", "\n"), file.text, masker) for t in (old, new))
                if everywhere and old:
                    _spare_secrets(text, old, masker)
                text, note = replace_text(text, old, new, everywhere=everywhere, mask=masker.mask)
            except MuxdeskError as error:
                which = f"Edit {position} of {len(edits)} failed, so none was made. " * bool(more)
                raise MuxdeskError(f"{which}{error}") from None
            notes.append(note)
        return text, " ".join(dict.fromkeys(filter(None, notes)))


class FileWrite(_Writer[_WriteArguments]):
    name = "file_write"
    description = (
        "Create a file and its folders, or replace one that you have read in full. For a part of "
        "a file, use file_edit."
    )
    Arguments = _WriteArguments
    aliases = Aliases(
        names=("write", "write_file", "create_file"),
        arguments={**PATHS, **dict.fromkeys(("contents", "file_text", "text"), "content")},
    )

    def _create(self, path: Path, arguments: _WriteArguments, context: CallContext) -> str:
        if arguments.path.endswith("/"):
            raise MuxdeskError("The path ends with a slash. To make a directory, use `mkdir`.")
        return arguments.content

    def _change(
        self, file: TextFile, arguments: _WriteArguments, masker: Masker, sight: Sight
    ) -> tuple[str, str]:
        if unseen := sight.unseen(len(split_lines(file.text))):
            lines = ", ".join(f"{start + 1}-{end}" for start, end in unseen[:5])
            raise MuxdeskError(
                f"{file.path} exists, and you have not seen all of lines {lines}. A read that was "
                "shelved or summarised no longer counts. Read it with file_read before replacing "
                "it, or use file_edit. To discard it unread, remove it with a command first."
            )
        content = restore(arguments.content, file.text, masker).replace("\r\n", "\n")
        return content.removeprefix("\ufeff") if file.encoding.bom else content, ""

    def _seen_after(
        self, sight: Sight, data: bytes, old: str, new: str, context: CallContext
    ) -> Sight:
        return Sight.of(data, None).with_lines(range(len(split_lines(new))), source_of(context))


def _spare_secrets(text: str, old: str, masker: Masker) -> None:
    """The model cannot see that a word is also part of a password, and would corrupt it."""
    for secret in masker.find(text):
        at = text.find(old, max(secret.start - len(old) + 1, 0), secret.end + len(old) - 1)
        if at >= 0 and not (at <= secret.start and secret.end <= at + len(old)):
            line = text.count("\n", 0, at) + 1
            raise MuxdeskError(
                f"Nothing was written: old_text is also part of the masked value in line {line}. "
                "Add the text around it, or replace the matches one by one."
            )
