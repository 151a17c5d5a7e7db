"""Stores other programs' chats, and on a later import only what is new in them.

A message's id follows from its parent's, its key and its size. So a chat that is read again gives
the same ids, and a step that has grown since is another message.
"""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.imports import ImportReport
from muxdesk.protocol.locks import SessionLock, one_at_a_time
from muxdesk.service.core import Core
from muxdesk.service.imports.form import Chat, Picture, Step, one_line, stable_id
from muxdesk.service.imports.messages import Converter, clean, tidy
from muxdesk.service.imports.sources import cause_of
from muxdesk.storage.arrivals import Origin
from muxdesk.storage.errors import explained
from muxdesk.storage.tree import batches

_MAX_NESTING = 8
_WRITES_AHEAD = 2


class _Place(NamedTuple):
    """Of a step that is stored: its first and last message, and the last one's depth and turn."""

    first_id: str | None = None
    last_id: str | None = None
    depth: int = -1
    turn_id: str | None = None


class Importer:
    """It blocks. `tick` is called for each step, and stops the import by raising."""

    def __init__(
        self,
        core: Core,
        usual: Session,
        title_for: Callable[[Sequence[Text], Callable[[str], str]], str],
        project_of: Callable[[str], str | None],
        tick: Callable[[], None],
        stored: Callable[[Session, bool], None],
    ) -> None:
        """`usual` is a new chat. `stored` gets each changed one, and whether it was there."""
        self.core, self.tick, self._stored = core, tick, stored
        self.title_for, self.project_of = title_for, project_of
        self._writer, self._writes = ThreadPoolExecutor(1), deque[Future[None]]()
        self._begun: set[str] = set()
        # Nothing is read for a chat that is not among these, since a read waits for the writer.
        self.stored_ids: set[str] = set()
        # Among many files, as from a wildcard, a sub-agent's would arrive a second time.
        self.skips_children = False
        self.skipped = Counter[str]()
        self.problems: list[str] = []
        self.session_ids: dict[str, None] = {}
        self._counts = Counter[str]()
        # The file chooses the folder, so no mode that acts there without asking carries over.
        self._blank = replace(
            usual, access=usual.access if usual.access in ("chat", "plan") else "ask"
        )

    @property
    def report(self) -> ImportReport:
        added, updated, branched, homeless = (
            self._counts[each] for each in ("added", "updated", "branched", "homeless")
        )
        return ImportReport(
            tuple(self.session_ids),
            added,
            updated,
            branched,
            homeless,
            dict(self.skipped),
            tuple(self.problems),
        )

    def add_all(self, name: object, read: Callable[[], Iterable[Chat]]) -> None:
        with self.noting(name):
            if not sum(map(self._add, read())):
                raise MuxdeskError(
                    "It holds no messages that can be read. If the file was reformatted, "
                    "import it as the program wrote it."
                )

    @contextmanager
    def noting(self, name: object) -> Iterator[None]:
        """What is wrong with one file is noted, and does not stop the others."""
        before = len(self.session_ids)
        try:
            yield
        except StorageError:
            raise
        except (OSError, MuxdeskError) as error:
            rest = "the rest of " * (len(self.session_ids) > before)
            self.problems.append(f"Cannot import {rest}{name}. {cause_of(error)}")

    def note(self, session: Session) -> None:
        """One that came from muxdesk's own export."""
        self._wait(0)
        self.session_ids[session.id] = None
        self._counts["added"] += 1
        self._stored(session, False)

    @contextmanager
    def running(self) -> Iterator[None]:
        """All is stored when it ends. After a failure, the chats that were read whole are."""
        with one_at_a_time(self.core.home, "importing"), self._writer:
            self.stored_ids = self.core.store.arrivals.session_ids()
            yield
            self._wait(0)

    def write(self, work: Callable[[], None]) -> None:
        """In order, on another thread: SQLite indexes one batch while Python prepares the next."""
        earlier = self._writes[-1] if self._writes else None

        def unless_failed() -> None:
            if earlier:
                earlier.result()
            work()

        self._writes.append(self._writer.submit(unless_failed))
        self._wait(_WRITES_AHEAD)

    def _wait(self, left: int) -> None:
        while len(self._writes) > left:
            self._writes.popleft().result()

    def _add(self, chat: Chat) -> bool:
        """A chat and its sub-agents appear together, once all are read."""
        if chat.is_child and self.skips_children:
            self.skipped["sub-agents' files, which come with their chats"] += 1
            return True
        session_id, family = stable_id("ses", chat.program, chat.key), list[_Arrival]()
        if session_id in self._begun:
            self._wait(0)
        self._begun.add(session_id)
        blank = replace(self._blank, id=session_id)
        if not _Arrival(self, chat, blank, self.core.chat_masker(session_id), family).receive():
            self.skipped["empty chats"] += 1
            return False

        def finish() -> None:
            outcomes = [each.finish(chat.folder) for each in family if each.has_messages]
            for session, was_there, outcome in outcomes:
                if outcome:
                    self._stored(session, was_there)
            self._counts.update(outcomes[0][2] if is_first else ())

        is_first = session_id not in self.session_ids
        self.session_ids[session_id] = None
        self.write(finish)
        return True


class _Arrival:
    """One session's share of an import."""

    def __init__(
        self,
        importer: Importer,
        chat: Chat,
        blank: Session,
        masker: Masker,
        family: list["_Arrival"],
        nesting: int = 0,
    ) -> None:
        self._importer, self._chat, self._blank, self._masker = importer, chat, blank, masker
        self._family, self._nesting = family, nesting
        self._store, self._home = importer.core.store, importer.core.home
        self._converter = Converter(chat.program, masker, importer.skipped)
        self._started = time.time()
        self._old, self._known = Origin(chat.program), set[str]()
        self._store.arrivals.expect(blank.id)
        if blank.id in importer.stored_ids:
            self._old = self._store.arrivals.origin(blank.id) or self._old
            self._known = self._store.arrivals.message_ids(blank.id)
        importer.stored_ids.add(blank.id)
        self._places: dict[str | None, _Place] = {}
        self._first_at, self._last_at = float("inf"), 0.0
        self._opening, self._added, self._usage = "", 0, Usage()
        self._last: tuple[str, tuple[str, ...]] = ("", ())
        self._is_outgrown = self.has_messages = False
        family.append(self)

    def receive(self) -> bool:
        for batch in batches(self._new_messages()):
            self._importer.write(partial(self._store.arrivals.receive, self._blank, batch))
        self._importer.skipped.update(self._chat.skipped)
        return self.has_messages

    def finish(self, folder: str) -> tuple[Session, bool, list[str]]:
        """The session, whether it was there before, and what happened to it."""
        arrivals, old, chat = self._store.arrivals, self._old, self._chat
        before, was_there = arrivals.session(self._blank.id)
        title = one_line(self._masker.mask(chat.title)) or one_line(self._opening) or "Untitled"
        tip = self._places.get(chat.head, _Place()).last_id or self._last[1][-1]
        changes: dict[str, Any] = {}
        if not old.read_at:
            changes |= {"created_at": self._first_at, "updated_at": self._last_at}
            changes |= self._folder(chat.folder or folder)
        elif self._added:
            changes["updated_at"] = max(before.updated_at, self._last_at)
        usage = replace(self._usage, cost=self._usage.cost if chat.cost is None else chat.cost)
        extent = self._last_at, chat.records_read
        origin = Origin(chat.program, self._started, usage, title, tip, extent, *self._last)
        stale = old.last_ids if self._is_outgrown else ()
        lock = SessionLock(self._home, before.id)
        try:
            if extent < old.extent:
                # An older copy takes nothing back, and its unfinished last step is no news.
                origin = replace(old, read_at=self._started)
                stale = self._last[1] if self._added == len(self._last[1]) else ()
                self._added -= len(stale)
                changes = {}
            else:
                changes |= {"title": title} if before.title == old.title else {}
                # The view follows the source, unless the user has moved or is working here.
                if tip != before.head_id == old.tip_id and lock.take():
                    changes["head_id"] = tip
            session = arrivals.finish(before, changes, origin, stale)
        finally:
            lock.release()
        if not was_there:
            return (
                session,
                False,
                ["added"] + ["homeless"] * bool(chat.folder and not session.folder),
            )
        if not self._added:
            return session, True, ["changed"] * (session != before)
        return session, True, ["updated"] + ["branched"] * (session.head_id != origin.tip_id)

    def _folder(self, folder: str) -> dict[str, str | None]:
        if not (os.path.isabs(folder) and os.path.isdir(folder)):
            return {}
        folder = str(Path(folder).resolve())
        return {
            "folder": folder,
            "project": self._importer.project_of(folder),
        }

    def _new_messages(self) -> Iterator[Message]:
        for step in self._chat.steps():
            self._importer.tick()
            tidy(step)
            self._usage += step.usage or Usage()
            parent = self._places.get(step.parent, _Place())
            if not step.parts:
                self._places[step.key] = parent
                continue
            step.at = step.at or self._last_at or self._started
            self._first_at, self._last_at = (
                min(self._first_at, step.at),
                max(self._last_at, step.at),
            )
            if not self._opening and step.role in ("user", "compaction"):
                texts = [Text(clean(each.text)) for each in step.parts if isinstance(each, Text)]
                self._opening = self._importer.title_for(texts, self._masker.mask)
            yield from self._messages_of(step, parent)

    def _messages_of(self, step: Step, parent: _Place) -> Iterator[Message]:
        size, old = _size_of(step), self._old
        ids = tuple(
            stable_id("msg", parent.last_id or self._blank.id, step.key, size, number)
            for number in range(1 + len(step.results))
        )
        if step.key == old.last_key and ids != old.last_ids:
            self._is_outgrown = True
        turn_id = ids[0] if step.role == "user" else parent.turn_id or ids[0]
        self._places[step.key] = _Place(ids[0], ids[-1], parent.depth + len(ids), turn_id)
        self._last, self.has_messages = (step.key, ids), True
        children = [self._receive_child(each.child) for each in step.results]
        if self._known.issuperset(ids):
            return
        kept = self._places.get(step.kept, _Place())
        first = self._converter.message(step, kept.first_id if kept.depth <= parent.depth else None)
        messages, folder = [first], self._home.session_logs(self._blank.id)
        if not self._added:
            with explained(folder):
                folder.mkdir(mode=0o700, exist_ok=True)
        for number, (result, child_id) in enumerate(zip(step.results, children, strict=True)):
            log_id = stable_id("log", self._blank.id, step.key, result.call_id, number)
            messages.append(
                self._converter.answer(result, first, folder / f"{log_id}.log", child_id)
            )
        for number, message in enumerate(messages):
            if ids[number] not in self._known:
                self._added += 1
                yield replace(
                    message,
                    id=ids[number],
                    parent_id=ids[number - 1] if number else parent.last_id,
                    depth=parent.depth + 1 + number,
                    created_at=step.at,
                    turn_id=turn_id,
                )

    def _receive_child(self, chat: Chat | None) -> str | None:
        if chat is None or self._nesting >= _MAX_NESTING:
            return None
        # A fork's sub-agents are its own, though it shares their files with its origin.
        child_id = stable_id("ses", self._blank.id, chat.key)
        child = next((each for each in self._family if each._blank.id == child_id), None)
        if child is None:
            # A sub-agent has its parent's rights, which the user may have changed since.
            own = self._store.arrivals.session(self._blank.id)[0] if self._known else self._blank
            rights: dict[str, Any] = {"access": own.access, "tools": own.tools}
            blank = replace(self._blank, id=child_id, parent_id=own.id, **rights)
            child = _Arrival(
                self._importer, chat, blank, self._masker, self._family, self._nesting + 1
            )
            child.receive()
            self._usage += child._usage
        return child_id if child.has_messages else None


def _size_of(step: Step) -> int:
    texts = (len(getattr(each, "text", "")) for each in step.parts if not isinstance(each, Picture))
    tokens = step.usage.total_tokens if step.usage else 0
    return len(step.role) + len(step.parts) + sum(texts) + tokens + 1_000_003 * len(step.results)
