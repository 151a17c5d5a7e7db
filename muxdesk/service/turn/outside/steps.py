"""Stores what an agent does in the form of muxdesk's own steps: a reply, then its call's result."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from muxdesk.conversation import events
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.protocol.errors import StorageError
from muxdesk.service.turn.hooks import Turn

_CHECKPOINT_SECS = 0.5


class Steps:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._core, self._id = turn, turn.core, turn.session_id
        self._saved_at = 0.0
        self._message_id: str | None = None
        # The agent's own calls that are under way. Each is stored only with its result.
        self._shown: dict[str, ToolCall] = {}

    def begin(self) -> None:
        """An empty reply, with what the agent has just been told."""
        self._open(self._turn.empty_reply())
        self._turn.briefing.clear()

    def say(self, part: Text | Reasoning, message_id: str | None) -> None:
        parts = self._reply().parts
        goes_on = parts and type(parts[-1]) is type(part) and message_id == self._message_id
        self._message_id = message_id
        self._core.events.emit(events.ReplyDelta(self._id, len(parts) - bool(goes_on), part))
        if time.monotonic() - self._saved_at > _CHECKPOINT_SECS:
            # Storing the finished reply reports a full disk.
            with suppress(StorageError):
                self._checkpoint()

    def show(self, call: ToolCall) -> None:
        if self._shown.get(call.id) != call:
            self._shown[call.id] = call
            self._start(self._reply())

    def hide(self, call_id: str) -> None:
        if self._shown.pop(call_id, None) and self._turn.runtime.live.reply:
            self._start(self._reply())

    def store(self, *calls: ToolCall, **fields: Any) -> Message:
        for call in calls:
            self._shown.pop(call.id, None)
        reply = self._without_calls()
        stored = replace(reply, parts=(*reply.parts, *calls), **{"stop": "tool_use", **fields})
        return self._core.journal.append_or_hold(self._id, stored)

    def _reply(self) -> Message:
        if self._turn.runtime.live.reply is None:
            self._open(Message("assistant"))
        return self._turn.runtime.live.reply or Message("assistant")

    def _open(self, empty: Message) -> None:
        empty = replace(empty, model=self._turn.setup.facts.id)
        self._start(self._core.journal.next_message(self._id, empty))
        self._checkpoint()

    def _without_calls(self) -> Message:
        reply = self._reply()
        return replace(reply, parts=tuple(p for p in reply.parts if not isinstance(p, ToolCall)))

    def _start(self, reply: Message) -> None:
        said = (part for part in reply.parts if not isinstance(part, ToolCall))
        shown = replace(reply, parts=(*said, *self._shown.values()))
        self._core.events.emit(events.ReplyStarted(self._id, shown))

    def _checkpoint(self) -> None:
        self._saved_at = time.monotonic()
        self._core.store.checkpoint(self._id, self._without_calls())
