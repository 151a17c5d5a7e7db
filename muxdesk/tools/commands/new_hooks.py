"""Sets aside the hooks that a sandboxed command has made. Only what exists can be read-only.

It also records how long the command could write, for `base.sandbox_writes`.
"""

import asyncio
import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.repositories import git_dir_of
from muxdesk.base.sandbox_writes import WritingPeriod, file_clock, note_new_repository
from muxdesk.conversation.events import Alert
from muxdesk.conversation.parts import ToolResult
from muxdesk.shell.guarded import resolved
from muxdesk.shell.task import Task
from muxdesk.tools.files.access import shown_path
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.disk import opened_parent

_SUFFIX = ".blocked"
_JOB_SECS = 2
# Longer than a command outlives the order to end it.
_ENDING_SECS = 2


class NewHooks:
    """Make it before the command starts, with the hooks that the command could put in place."""

    def __init__(self, paths: Sequence[str], context: CallContext) -> None:
        self._context = context
        self._began, self._first_stamp = time.time_ns(), file_clock()
        self._before = _targets(paths)
        self._links = {link: os.readlink(link) for path in paths for link in _links_on(path)}
        self._git_dir = git_dir_of(context.folder) if paths else None
        self._notes: list[str] = []
        self._watcher: asyncio.Task[None] | None = None

    def watch(self, task: Task, watchers: set[asyncio.Task[None]]) -> None:
        """Until the command and all that it started are gone, or the watchers are cancelled."""
        if self._before:
            try:
                period = WritingPeriod(self._context.folder, self._first_stamp)
            except MuxdeskError:
                task.end()
                raise
            self._watcher = asyncio.create_task(self._watch(task))
            self._watcher.add_done_callback(lambda _: period.end(_ENDING_SECS * task.running))
            watchers.add(self._watcher)
            self._watcher.add_done_callback(watchers.discard)

    async def told_in(self, result: ToolResult, task: Task) -> ToolResult:
        if self._watcher and not task.running:
            await asyncio.wait([self._watcher])
        return replace(result, content="\n".join([result.content, *self._notes]))

    async def _watch(self, task: Task) -> None:
        try:
            while task.running:
                await task.wait_until_gone(_JOB_SECS)
                if task.running and task.job.background:
                    self._set_aside()
        finally:
            self._set_aside()

    def _set_aside(self) -> None:
        if (git_dir := git_dir_of(self._context.folder)) and git_dir != self._git_dir:
            note_new_repository(git_dir)
        now = _targets(self._before)
        made = [path for path, target in now.items() if target not in (None, self._before[path])]
        ledger = FileLedger(self._context.home, self._context.author.session_id)
        # The user has approved what a file tool wrote meanwhile.
        written = [Path(each.path) for each in ledger.writes(self._began)] if made else []
        for path in made:
            with suppress(OSError):
                # Renaming what a new link leads to could take one of the user's own files away.
                new = (e for e in _links_on(path) if os.readlink(e) != self._links.get(e))
                named = Path(next(new, path))
                old = Path(*resolved([named.parent]), named.name)
                if os.path.exists(path) and not any(each.is_relative_to(old) for each in written):
                    self._tell(shown_path(old, self._context.folder), _rename(old))

    def _tell(self, old: str, new: str) -> None:
        what = f"{old} can make other programs run code outside the sandbox"
        self._notes.append(
            f"[{what}, so it was renamed to {new}. To keep it, use file_write or outside_sandbox, "
            "which ask the user.]"
        )
        text = f"{what}. It appeared while a sandboxed command ran, so it was renamed to {new}."
        self._context.emit(Alert("warning", text))


def _targets(paths: Collection[str]) -> dict[str, str | None]:
    """Where each leads. None if nothing is there."""
    pairs = zip(paths, resolved(paths), strict=True)
    return {path: real if os.access(real, os.F_OK) else None for path, real in pairs}


def _links_on(path: str) -> list[str]:
    """Those on the way to it, outermost first."""
    if resolved([path]) == [path]:
        return []
    return [str(each) for each in (*reversed(Path(path).parents), Path(path)) if each.is_symlink()]


def _rename(path: Path) -> str:
    names = (f"{path.name}{_SUFFIX}{number or ''}" for number in count())
    name = next(each for each in names if not os.path.lexists(path.with_name(each)))
    with opened_parent(path) as parent:
        os.rename(path.name, name, src_dir_fd=parent, dst_dir_fd=parent)
    return name
