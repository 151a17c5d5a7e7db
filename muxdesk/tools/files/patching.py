"""The `apply_patch` tool."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.secrets.restoring import restore
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import Aliases
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.files.access import locate, shown_path
from muxdesk.tools.files.in_view import source_of
from muxdesk.tools.files.patch_format import BEGIN, Hunk, Section, parse_patch
from muxdesk.tools.files.patch_hunks import apply_hunks
from muxdesk.tools.files.patch_scripts import patch_in_call
from muxdesk.tools.files.reading import missing
from muxdesk.tools.files.seen import Sight, last_sight
from muxdesk.tools.files.text import TextFile
from muxdesk.tools.files.writes import PlannedWrite, checked, commit
from muxdesk.tools.needs import Need, ReadFile, WriteFiles
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.checkpoints.contents import LINK, Content, read_content
from muxdesk.workplace.disk import read_file
from muxdesk.workplace.lines import unified_diff

# The models that were trained on the format.
_GPT = re.compile(r"(?i)(?<![a-z])(gpt-|codex)")


@record
class _Plan(WriteFiles):
    writes: tuple[PlannedWrite, ...]


class ApplyPatch(BuiltinTool):
    effect = "writes"
    name = "apply_patch"
    description = (
        "Add, change, move or delete files with one patch. All of them change, or none. Give "
        "each hunk about 3 lines of context, or an anchor after @@, so that it matches only once."
    )
    aliases = Aliases(
        arguments=dict.fromkeys(("patch_text", "input"), "patch"),
        plain_text=("patch", BEGIN),
        takes_over=patch_in_call,
    )

    @record
    class Arguments:
        patch: Annotated[
            str,
            "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py (optional)\n@@ def f():\n"
            " context\n-old\n+new\n*** Add File: c.py\n+line\n*** Delete File: d.py\n*** End Patch",
        ]

    def is_offered(self, session: Session, tools: Collection[str]) -> bool:
        is_wanted = _GPT.search(session.model.partition(":")[2]) or "file_edit" not in tools
        return bool(is_wanted) and super().is_offered(session, tools)

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        draft = _Draft(context)
        try:
            writes = await asyncio.to_thread(draft.plan, arguments.patch)
        except MuxdeskError as error:
            # The error may quote the file, and shows that the sections before it matched.
            for path in draft.unseen():
                yield ReadFile(path)
            raise MuxdeskError(f"No file was changed. {error}") from None
        changed = {each.path for each in writes if each.before != each.after}
        for path in draft.unseen():
            if path not in changed:
                yield ReadFile(path)
        yield _Plan(writes)

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        return await commit(context.allowed(_Plan).writes, context)


@record
class _File:
    content: Content
    # None for a binary file or a symlink.
    text: TextFile | None
    # Where it is on disk, unless the patch has added it.
    origin: Path | None = None


class _Draft:
    """The files as the sections so far leave them. None is no file."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._masker = masker_for(context.settings)
        self._before: dict[Path, _File | None] = {}
        self._after: dict[Path, _File | None] = {}

    def plan(self, patch: str) -> tuple[PlannedWrite, ...]:
        actions = {"add": self._add, "delete": self._delete, "update": self._update}
        for section in parse_patch(patch):
            try:
                actions[section.action](section)
            except MuxdeskError as error:
                # This tool takes no encoding, since that would be one for all of its files.
                way = " file_edit takes that argument." * ("`encoding`" in str(error))
                raise MuxdeskError(f"{section.path}: {error}{way}") from None
        return tuple(map(self._write, self._after))

    def unseen(self) -> list[Path]:
        there = filter(os.path.lexists, self._before)
        return [path for path in there if last_sight(path, self._context) is None]

    def _add(self, section: Section) -> None:
        path = self._vacant(section.path, "To change it, use `*** Update File`.")
        deleted = self._before[path]
        if deleted and (file := deleted.text):
            text = restore(section.text, file.text, self._masker).removeprefix("\ufeff")
            self._after[path] = _with_text(deleted, file, text)
        else:
            empty = TextFile.decode(path, b"")
            text = restore(section.text, "", self._masker)
            self._after[path] = _with_text(_File(Content(b""), empty), empty, text)

    def _delete(self, section: Section) -> None:
        path = self._itself(section.path)
        self._present(path)
        self._after[path] = None

    def _update(self, section: Section) -> None:
        path = locate(section.path, self._context.folder)
        file = self._present(path)
        if section.hunks:
            # For a binary file this raises the reason.
            old = file.text or TextFile.decode(path, file.content.data)
            hunks = [self._restored(hunk, old.text) for hunk in section.hunks]
            file = _with_text(file, old, apply_hunks(old.text, hunks, self._masker.mask))
        if section.move_to and locate(section.move_to, self._context.folder) != path:
            if self._itself(section.path) != path:
                raise MuxdeskError("It is a symlink. Move it with `mv`.")
            self._after[self._vacant(section.move_to, "Move it elsewhere.")] = file
            self._after[path] = None
        else:
            self._after[path] = file

    def _restored(self, hunk: Hunk, text: str) -> Hunk:
        lines: list[tuple[str, str]] = []
        for mark, run in groupby(hunk.lines, lambda line: line[0]):
            real = restore("\n".join(line for _, line in run), text, self._masker)
            lines += [(mark, line) for line in real.split("\n")]
        anchors = tuple(restore(anchor, text, self._masker) for anchor in hunk.anchors)
        return replace(hunk, anchors=anchors, lines=tuple(lines))

    def _itself(self, name: str) -> Path:
        """A symlink, and not what it points to."""
        path, (parent, last) = locate(name, self._context.folder), os.path.split(name)
        link = locate(parent or ".", self._context.folder) / last
        return link if os.path.islink(link) else path

    def _present(self, path: Path) -> _File:
        if (file := self._current(path)) is None:
            if self._before[path]:
                raise MuxdeskError("An earlier section has deleted or moved it.")
            raise missing(path, self._context)
        if (mode := file.content.mode) not in (None, LINK) and not (mode or 0) & 0o222:
            raise MuxdeskError("It is read-only. Ask the user whether it may be changed.")
        return file

    def _vacant(self, name: str, way: str) -> Path:
        if name.endswith("/"):
            raise MuxdeskError(f"{name} ends with a slash. Name a file.")
        if self._current(path := locate(name, self._context.folder)):
            raise MuxdeskError(f"{name} exists already. {way} To replace it, delete it first.")
        return path

    def _current(self, path: Path) -> _File | None:
        if path not in self._before:
            self._before[path] = None
            content, text = read_content(path), None
            if content is None:
                # This raises if something else is in the way, such as a folder.
                read_file(path)
            elif content.mode != LINK:
                with suppress(MuxdeskError):
                    text = TextFile.decode(path, content.data)
                    # Some secrets are known only by the file that they are in, which may now go.
                    self._masker.recognise(str(path), text.text)
            self._before[path] = content and _File(content, text, path)
        return self._after.get(path, self._before[path])

    def _moved_from(self, path: Path) -> Path | None:
        """Where the file at this new path was, if nothing takes its place there."""
        file = self._after[path]
        origin = file.origin if file and self._before[path] is None else None
        return origin if origin and self._after[origin] is None else None

    def _write(self, path: Path) -> PlannedWrite:
        context, before, after = self._context, self._before[path], self._after[path]
        old_data, new_data = (each.content.data if each else None for each in (before, after))
        name, source = shown_path(path, context.folder), self._moved_from(path)
        write = PlannedWrite(path, old_data, new_data, "", moved_from=source)
        if not (after and after.origin in (None, path)):
            modes = (before.content.mode if before else None, after.content.mode if after else None)
            write = replace(write, modes=modes)
        earlier = self._before[source] if source else before
        old = None if earlier is None else earlier.text.text if earlier.text else ""
        if after is None and path in map(self._moved_from, self._after):
            return write
        if after is None or after.text is None:
            old_name = shown_path(source or path, context.folder)
            return replace(write, diff=unified_diff(name, old, "" if after else None, old_name))
        new, seen = after.text.text, last_sight(source or path, context)
        sight = Sight.of(earlier.content.data if earlier else b"", seen)
        written = sight.edited(after.content.data, old or "", new, source_of(context))
        return checked(replace(write, sight=written), old, new, sight, context)


def _with_text(file: _File, old: TextFile, text: str) -> _File:
    data = old.encode_text(text)
    body = data[len(old.encoding.bom) :]
    new = replace(old, raw=old.encoding.decode(body), data=body)
    return replace(file, content=file.content._replace(data=data), text=new)
