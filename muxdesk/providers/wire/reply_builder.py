"""Collects a reply's parts as they stream, and decides whether its calls may run."""

import json
import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Literal, assert_never

from muxdesk.base.ids import new_id
from muxdesk.conversation.messages import StopReason
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.requests import WINDOW_FULL, PartDelta, Reply, ReplyPart
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage
from muxdesk.providers.json_values import Json
from muxdesk.providers.plan import Plan

Kind = Literal["text", "reasoning", "call"]
_MAX_WARNINGS = 5
# A reply's limit leaves a little of the window spare.
_FULL = 0.9
# Nothing, or the beginning of a keyword, of a number's tail or of an escape.
_HALF_A_TOKEN = re.compile(r"|t|tru?|f|fal?|fals|n|nul?|[-.]|[eE][-+]?|u[0-9a-fA-F]{0,4}")


@dataclass
class OpenPart:
    kind: Kind
    pieces: list[str] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)
    call_id: str = ""
    name: str = ""
    item_id: str | None = None
    phase: str | None = None
    signature: str | None = None
    # Its index in the deltas, once it has had one.
    index: int | None = None
    # The first half of a surrogate pair whose second half is in the next event.
    half: str = ""
    # A call that is only the server's second mention of an earlier one.
    repeated: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def holding(self, text: str) -> ReplyPart:
        match self.kind:
            case "text":
                return Text(text, self.item_id, self.phase)
            case "reasoning":
                return Reasoning(text, dict(self.metadata))
            case "call":
                return ToolCall(self.call_id, self.name, text, self.item_id, self.signature)
            case _:
                assert_never(self.kind)


class ReplyBuilder:
    def __init__(self, thinking_is_notes: bool = False) -> None:
        self.thinking_is_notes = thinking_is_notes
        # In the reply's order, under whatever names the protocol's events use for them.
        self.parts: dict[Hashable, OpenPart] = {}
        # `end`, `length` or `refusal`, once the server has said so.
        self.stop: StopReason | None = None
        # Nothing of interest can follow.
        self.complete = False
        # The server's reason for the stop was a tool call.
        self.promises_calls = False
        self.usage = Usage(cost=None)
        self._warnings: dict[str, None] = {}
        self._deltas: list[PartDelta] = []
        self._shown = 0

    def part(self, key: Hashable, kind: Kind) -> OpenPart:
        if key not in self.parts:
            self.parts[key] = OpenPart(kind)
        return self.parts[key]

    def call(self, key: Hashable, call_id: str, name: str) -> OpenPart:
        # Results are paired by id, and some servers leave it out or use one for all.
        if not call_id or any(each.call_id == call_id for each in self.parts.values()):
            call_id = new_id("call")
        part = self.parts[key] = OpenPart(
            "call", call_id=well_formed(call_id), name=well_formed(name)
        )
        self._show(part, "")
        return part

    def append(self, part: OpenPart, text: str) -> None:
        if part.half or not text.isascii():
            text, part.half = part.half + text, ""
            if "\ud800" <= text[-1] <= "\udbff":
                text, part.half = text[:-1], text[-1]
            text = well_formed(text)
        if text:
            part.pieces.append(text)
            self._show(part, text)

    def settle(self, part: OpenPart, whole: str) -> None:
        """The server's final copy of a part outranks its deltas, of which there may be none."""
        whole, streamed = well_formed(whole), part.text
        if whole.startswith(streamed):
            part.half = ""
            self.append(part, whole[len(streamed) :])
        elif whole:
            part.pieces = [whole]

    def warn(self, sentence: str) -> None:
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings[well_formed(sentence)] = None

    def skip(self, kind: str) -> None:
        """For content that a reader does not understand."""
        self.warn(f"Part of this reply is left out: muxdesk cannot read “{kind[:80]}” content.")

    def take_deltas(self) -> list[PartDelta]:
        taken, self._deltas = self._deltas, []
        return taken

    def reply(self, plan: Plan) -> Reply:
        assert self.stop is not None
        opened = [part for part in self.parts.values() if not part.repeated]
        usage, stop = self._completed_usage(plan), self.stop
        calls = [part for part in opened if part.kind == "call"]
        for call in calls:
            _drop_repetition(call)
        # Local servers report a reply that hit the limit as complete.
        written = self.usage.output_tokens
        # Far below the limit, a lone call just lacks its end. Its tool will ask for it again.
        is_slip = len(calls) == 1 and 0 < written < plan.max_tokens // 2
        cut_off = not is_slip and any(_is_cut_off(call.text) for call in calls)
        if stop == "end" and (written == plan.max_tokens or cut_off):
            stop = "length"
        elif stop == "end" and calls:
            stop = "tool_use"
            for call in calls:
                call.pieces = call.pieces if call.text.strip() else ["{}"]
        held = self.usage.total_tokens
        if stop == "length" and 0 < plan.profile.context_window * _FULL <= held:
            self.warn(WINDOW_FULL)
        has_content = bool(calls) or any(part.text.strip() for part in opened)
        parts = tuple(part.holding(part.text) for part in opened) if has_content else ()
        return Reply(parts, stop, usage, plan.level, tuple(self._warnings))

    def _show(self, part: OpenPart, text: str) -> None:
        if part.index is None:
            part.index, self._shown = self._shown, self._shown + 1
        self._deltas.append(PartDelta(part.index, part.holding(text)))

    def _completed_usage(self, plan: Plan) -> Usage:
        """The context meter needs a figure even from a server that gives none."""
        written = sum(len(part.text) for part in self.parts.values())
        # A request that was blocked at the door is not charged for.
        is_free = self.stop == "refusal" and not written
        return replace(
            self.usage,
            input_tokens=self.usage.input_tokens or (0 if is_free else plan.estimated_input),
            output_tokens=self.usage.output_tokens or round(written / BYTES_PER_TOKEN),
        )


def is_whole_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments, strict=False), dict)
    except (ValueError, RecursionError):
        return False


def _drop_repetition(call: OpenPart) -> None:
    """Some servers end a call with all of its arguments again, or send them all in each piece."""
    if len(call.pieces) < 2 or is_whole_object(call.text):
        return
    *earlier, last = call.pieces
    streamed = "".join(earlier)
    if is_whole_object(streamed) and is_whole_object(last):
        before, after = (json.loads(each, strict=False) for each in (streamed, last))
        call.pieces = [last] if before in ({}, after) else call.pieces
    elif is_whole_object(last) and (
        last.startswith(streamed) or all(map(last.startswith, earlier))
    ):
        call.pieces = [last]
    elif earlier[0] == "{}" and is_whole_object(call.text[2:]):
        del call.pieces[0]


def _is_cut_off(arguments: str) -> bool:
    """True for the beginning of a JSON value. Other nonsense is for the tool to report."""
    try:
        json.loads(arguments.strip() or "{}", strict=False)
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos :]
        return error.msg.startswith("Unterminated") or bool(_HALF_A_TOKEN.fullmatch(rest))
    except (ValueError, RecursionError):
        pass
    return False
