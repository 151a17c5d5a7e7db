"""Writes to sessions, announces each write, and remembers what is in recent sessions' context."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from muxdesk.conversation.events import BranchChanged, MessageAdded, SessionChanged
from muxdesk.conversation.history import context_start
from muxdesk.conversation.masking import masked
from muxdesk.conversation.messages import Message, Notice, NoticeKind
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.errors import StorageError
from muxdesk.service.event_stream import EventStream
from muxdesk.storage.store import Store

if TYPE_CHECKING:
    from muxdesk.base.secrets.masker import Masker

_REMEMBERED_SESSIONS = 16
_PAGE = 128


class Journal:
    """Every message is stored through it, so it is where secrets are masked."""

    def __init__(
        self, store: Store, events: EventStream, masker: Callable[[str], "Masker"]
    ) -> None:
        self._masker = masker
        self._store = store
        self._events = events
        self._recent: OrderedDict[str, tuple[Message, ...]] = OrderedDict()
        # What the disk had no room for, in order. The first names the head that it follows.
        self._held: dict[str, list[Message]] = {}

    def history(self, session_id: str) -> tuple[Message, ...]:
        """The end of the branch in view, from where the model's context starts."""
        history = self._recent.get(session_id, ())
        # Another process may have moved the head.
        if (history[-1].id if history else None) != self._store.head_id(session_id):
            history = self._read(session_id)
        self._remember(session_id, history)
        return history

    async def newest_first(self, session_id: str) -> AsyncIterator[Message]:
        """The whole branch, backwards, with pauses so that a long one holds nothing up."""
        entries = self._store.page(session_id, None, _PAGE).entries
        while entries:
            for entry in reversed(entries):
                yield entry.message
            await asyncio.sleep(0)
            end = entries[0].message.depth
            entries = (
                self._store.page(session_id, max(0, end - _PAGE), min(end, _PAGE)).entries
                if end
                else ()
            )

    def opening(self, session_id: str) -> Message | None:
        """The message that began the latest turn, also if a summary has replaced it."""
        history = self.history(session_id)
        if history and (turn_id := history[-1].turn_id):
            return self._store.message(session_id, turn_id)
        end = history[-1].depth + 1 if history else 0
        # Format 1 stored no turns, and began one with each user message.
        for start in reversed(range(0, end, _PAGE)):
            for entry in reversed(self._store.page(session_id, start, _PAGE).entries):
                if entry.message.starts_turn:
                    return entry.message
        return None

    def next_message(self, session_id: str, message: Message) -> Message:
        """The message, placed after the head and in its turn."""
        history = self.history(session_id)
        turn_id = message.turn_id or (message.id if message.starts_turn else None)
        if not history:
            return replace(message, turn_id=turn_id)
        head = history[-1]
        if not (turn_id := turn_id or head.turn_id) and (opening := self.opening(session_id)):
            turn_id = opening.id
        return replace(message, parent_id=head.id, depth=head.depth + 1, turn_id=turn_id)

    def append(self, session_id: str, message: Message) -> Message:
        self.save_held(session_id)
        return self._append(session_id, message)

    def append_or_hold(self, session_id: str, message: Message) -> Message:
        """For what cannot be had again. If this raises, `save_held` stores the message later."""
        try:
            return self.append(session_id, message)
        except StorageError:
            self._held.setdefault(session_id, []).append(self.next_message(session_id, message))
            raise

    def holds(self, session_id: str) -> bool:
        return session_id in self._held

    def save_held(self, session_id: str) -> None:
        held = self._held.get(session_id, [])
        # Another process may have carried on without them.
        if held and held[0].parent_id == self._store.head_id(session_id):
            while held:
                saved = self._append(session_id, held[0])
                held[:] = [replace(message, parent_id=saved.id) for message in held[1:]]
        self.drop_held(session_id)

    def drop_held(self, session_id: str) -> None:
        self._held.pop(session_id, None)

    def append_beside(self, session_id: str, original: Message, message: Message) -> None:
        """Starts a branch in one write, so that a failure cannot leave the old one cut short."""
        turn_id = message.id if original.starts_turn else original.turn_id
        sibling = replace(
            message, parent_id=original.parent_id, depth=original.depth, turn_id=turn_id
        )
        self._store.append(session_id, masked(sibling, self._masker(session_id)))
        self._events.emit(BranchChanged(session_id))

    def note(
        self, session_id: str, kind: NoticeKind, text: str, compaction_id: str | None = None
    ) -> None:
        self.append(
            session_id, Message("notice", (Text(text),), notice=Notice(kind, compaction_id))
        )

    def update(self, session_id: str, **changes: object) -> Session:
        session = self._store.update_session(session_id, **changes)
        self._events.emit(SessionChanged(session_id, session))
        return session

    def move_head(self, session_id: str, message_id: str | None) -> None:
        self.update(session_id, head_id=message_id)
        self._events.emit(BranchChanged(session_id))

    def _append(self, session_id: str, message: Message) -> Message:
        history = self.history(session_id)
        message = masked(message, self._masker(session_id))
        entry = self._store.append(session_id, self.next_message(session_id, message))
        history = (*history, entry.message)
        if message.compaction:
            history = history[context_start(history) or 0 :]
        elif message.notice and message.notice.kind == "compaction_undone":
            history = ()
        self._remember(session_id, history)
        self._events.emit(MessageAdded(session_id, entry))
        return entry.message

    def _read(self, session_id: str) -> tuple[Message, ...]:
        """Reads backwards, so that a long chat costs only what follows its last compaction."""
        page = self._store.page(session_id, None, _PAGE)
        messages = tuple(entry.message for entry in page.entries)
        while (start := context_start(messages)) is None and messages and messages[0].depth:
            count = min(len(messages), messages[0].depth)
            page = self._store.page(session_id, messages[0].depth - count, count)
            messages = (*(entry.message for entry in page.entries), *messages)
        return messages[start or 0 :]

    def _remember(self, session_id: str, history: tuple[Message, ...]) -> None:
        self._recent[session_id] = history
        self._recent.move_to_end(session_id)
        if len(self._recent) > _REMEMBERED_SESSIONS:
            self._recent.popitem(last=False)
