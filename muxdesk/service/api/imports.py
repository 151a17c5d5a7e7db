"""Finding and importing chats: muxdesk's own exports, and those of other programs."""

import asyncio
import filecmp
import io
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import BranchChanged, Event, ImportAdvanced, SessionChanged
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.files import Source
from muxdesk.protocol.imports import FoundChat, ImportReport
from muxdesk.service.api import session_options
from muxdesk.service.api.titles import title_for
from muxdesk.service.client_files import ClientFile
from muxdesk.service.core import Core
from muxdesk.service.imports import sources
from muxdesk.service.imports.form import Chat, one_line, stable_id
from muxdesk.storage import log_files
from muxdesk.storage.errors import explained

if TYPE_CHECKING:
    from muxdesk.service.imports.writer import Importer

T = TypeVar("T")
# The chats that are done, and the messages that have been read.
Progress = Callable[[int, int], object]
_FIRST_ROWS, _MORE_ROWS = 20, 200
_REPORT_SECS = 0.3
_BULK_STEPS = 500


class _Work:
    """Runs in a thread, and reports on the loop. Once cancelled, its next `check` raises."""

    def __init__(self) -> None:
        self.tell = asyncio.get_running_loop().call_soon_threadsafe
        self._abandoned = threading.Event()

    def check(self) -> None:
        if self._abandoned.is_set():
            raise asyncio.CancelledError

    async def run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        finally:
            self._abandoned.set()


class Imports:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def programs(self) -> tuple[str, ...]:
        """Those that keep chats on this computer."""
        # The user's shell may name the folders that they are in.
        await self._core.shell_variables.wait()
        return await asyncio.to_thread(sources.programs_with_chats)

    async def find(self, report: Callable[[tuple[FoundChat, ...]], object]) -> tuple[str, ...]:
        """Reports the chats a few at a time, newest first. Returns what could not be read."""
        await self._core.shell_variables.wait()
        work, problems = _Work(), list[str]()

        def look() -> tuple[str, ...]:
            rows: list[FoundChat] = []
            wanted = _FIRST_ROWS
            for found in self._found(problems):
                work.check()
                rows.append(found)
                if len(rows) == wanted:
                    work.tell(report, tuple(rows))
                    rows, wanted = [], _MORE_ROWS
            work.tell(report, tuple(rows))
            return tuple(problems)

        return await work.run(look)

    async def add(
        self, chats: Sequence[FoundChat], progress: Progress = lambda chats, steps: None
    ) -> ImportReport:
        """A cancel keeps the chats that are complete."""

        def add(importer: "Importer") -> None:
            for each in chats:
                read = partial(sources.chats_at, each.program, Path(each.path), each.key)
                importer.add_all(each.path, read)

        return await self._import(add, progress)

    async def add_files(
        self, paths: Sequence[str | Path], progress: Progress = lambda chats, steps: None
    ) -> ImportReport:
        """Files on the service's machine, which may be pipes."""

        def add(importer: "Importer") -> None:
            importer.skips_children = len(paths) > 1
            for name in map(Path, paths):
                with importer.noting(name), name.open("rb") as file:
                    if name.is_file():
                        self._read(importer, name, file, is_here=True)
                        continue
                    # A pipe may give too little at once to tell what it holds.
                    with self._copied(name, file) as copy, copy.open("rb") as whole:
                        self._read(importer, name, whole)

        return await self._import(add, progress)

    async def receive(self, name: Path, source: Source) -> ImportReport:
        """A file of the client's. A call has only one function, so its progress comes as events."""

        def progress(chats: int, steps: int) -> None:
            self._core.events.emit(ImportAdvanced(str(name), chats, steps))

        file = ClientFile(source)
        with file.in_use():
            return await self._import(partial(self._read, name=name, data=file), progress)

    async def _import(self, add: Callable[["Importer"], None], progress: Progress) -> ImportReport:
        await self._core.learn_stored_keys()
        work, emit, steps, told_at = _Work(), self._core.events.emit, 0, time.monotonic()
        usual = session_options.defaults(self._core)

        # Sent a few times a second, since the window sorts its list again for each lot.
        news: list[Event] = []

        def stored(session: Session, was_there: bool) -> None:
            news.append(SessionChanged(session.id, session))
            news.extend([BranchChanged(session.id)] * was_there)

        def announce(session_events: list[Event]) -> None:
            for event in session_events:
                emit(event)

        def send_news() -> None:
            work.tell(announce, lot := news.copy())
            del news[: len(lot)]

        def run() -> ImportReport:
            from muxdesk.service.imports.writer import Importer

            def tick() -> None:
                nonlocal steps, told_at
                work.check()
                steps += 1
                if steps == _BULK_STEPS:
                    ending.enter_context(self._core.store.arrivals.in_bulk())
                if time.monotonic() - told_at > _REPORT_SECS:
                    told_at = time.monotonic()
                    send_news()
                    work.tell(progress, len(importer.session_ids), steps)

            project_of = partial(session_options.project_of, self._core)
            with ExitStack() as ending:
                ending.callback(send_news)
                importer = Importer(self._core, usual, title_for, project_of, tick, stored)
                with importer.running():
                    add(importer)
            return importer.report

        return await work.run(run)

    def _read(self, importer: "Importer", name: Path, data: Any, is_here: bool = False) -> None:
        from muxdesk.storage.exchange.json_import import import_json

        file = io.BufferedReader(data, sources.HEAD_BYTES)
        if (reader := sources.reader_for(file.peek(sources.HEAD_BYTES))) is None:
            try:
                importer.note(import_json(self._core.store, self._core.home, name, file))
            except MuxdeskError as error:
                importer.problems.append(str(error))
        elif is_here:
            importer.add_all(name, partial(reader, name.resolve()))
        else:
            with self._copied(name, file) as path:
                importer.add_all(name, partial(reader, path))

    @contextmanager
    def _copied(self, name: Path, file: IO[bytes]) -> Iterator[Path]:
        """Where the service has the same file, that is read, with what lies beside it."""
        logs = self._core.home.logs
        with tempfile.TemporaryDirectory(prefix=log_files.STAGING_PREFIX, dir=logs) as folder:
            copy = Path(folder, name.name)
            with explained(logs), copy.open("wb") as out:
                shutil.copyfileobj(file, out)
            is_same = False
            with suppress(OSError):
                is_same = name.is_file() and filecmp.cmp(name, copy, shallow=False)
            yield name.resolve() if is_same else copy

    def _found(self, problems: list[str]) -> Iterator[FoundChat]:
        mask, read_at = self._core.masker().mask, self._core.store.arrivals.read_times()
        for at, path, chat in sources.kept_chats(problems):
            try:
                title = _title(chat, mask)
            except (OSError, MuxdeskError) as error:
                problems.append(f"Cannot read {path}. {sources.cause_of(error)}")
                continue
            last = read_at.get(stable_id("ses", chat.program, chat.key))
            state: Any = "new" if last is None else "imported" if last >= at else "changed"
            if title:
                yield FoundChat(chat.program, str(path), chat.key, title, chat.folder, at, state)


def _title(chat: Chat, mask: Callable[[str], str]) -> str:
    """Empty for a chat in which the user said nothing."""
    if not (chat.title and chat.folder) and (opening := chat.opening()) and not chat.title:
        return one_line(title_for([p for p in opening.parts if isinstance(p, Text)], mask))
    return one_line(mask(chat.title))
