"""What only a whole turn can tell: which of its rows fold into one line, and what it took.

A run is the calls and reasoning between two things that somebody said. All of this is worked out
from outlines, so a folded run costs no more to show for being long.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.usage import Usage
from muxdesk.ui.transcript.branch import Branch, result_for_each

# A message's id, and which of its parts.
Fold = tuple[str, int]


class Source(Protocol):
    """The part of the transcript's state that decides what folds."""

    branch: Branch
    live: LiveState
    folds: dict[Fold, bool]
    spared: set[Fold]
    sought: int | None

    def message(self, depth: int) -> Message | None: ...


class Step(NamedTuple):
    """One call, or without `call` one piece of reasoning."""

    depth: int
    fold: Fold
    call: ToolCall | None
    result: ToolResult | None
    can_fold: bool


@dataclass(eq=False)
class Run:
    steps: list[Step] = field(default_factory=list)
    # False while it may go on in messages that have not been read.
    is_whole: bool = True
    is_growing: bool = False

    @cached_property
    def fold(self) -> Fold:
        message_id, index = self.steps[0].fold
        return f"run {message_id}", index

    @cached_property
    def finished(self) -> list[tuple[ToolCall, ToolResult]]:
        return [(each.call, each.result) for each in self.steps if each.call and each.result]

    @cached_property
    def is_foldable(self) -> bool:
        """A line that stood for only one row would say less in the same room."""
        saves_rows = sum(each.can_fold for each in self.steps) > 1
        return not self.is_whole or (saves_rows and bool(self.finished))


@dataclass(eq=False)
class Turn:
    depths: range
    # The nearest depth that belongs to it, or may, and has not been read.
    unread: int | None = None
    runs: dict[Fold, Run] = field(default_factory=dict)
    folded: set[Fold] = field(default_factory=set)
    # The depths that have nothing to show.
    hidden: set[int] = field(default_factory=set)
    # The depth of its last reply, once it has ended.
    closing: int | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    child_chats: list[str] = field(default_factory=list)


class Turns:
    def __init__(self, state: Source) -> None:
        self._state = state
        self._known: list[Turn] = []
        self._known_for: object = None

    def at(self, depth: int) -> Turn:
        state, branch, live = self._state, self._state.branch, self._state.live
        parts = live.reply and [(type(p), _says_something(p)) for p in live.reply.parts]
        inputs = (branch, branch.version, live.activity, live.children, parts, len(state.spared))
        if self._known_for != (inputs, state.folds):
            self._known, self._known_for = [], (inputs, dict(state.folds))
        for turn in self._known:
            if depth in turn.depths:
                return turn
        if depth != branch.total and branch.outline(depth) is None:
            return Turn(range(depth, depth + 1))
        self._known = [self._read(depth), *self._known[:40]]
        return self._known[0]

    def shown(self, depths: Iterable[int]) -> Iterator[int]:
        turn = None
        for depth in depths:
            if turn is None or depth not in turn.depths:
                turn = self.at(depth)
            if depth not in turn.hidden or depth == self._state.sought:
                yield depth

    def spare(self, depths: Iterable[int]) -> None:
        """Someone is reading these. What they can see does not fold when it finishes."""
        state = self._state
        for depth, turn in [(depth, self.at(depth)) for depth in depths]:
            message = state.message(depth)
            for fold in [(message.id, n) for n in range(len(message.parts))] if message else ():
                if (run := turn.runs.get(fold)) and not run.is_foldable:
                    state.spared.add(fold)
                elif run and fold not in turn.folded and not state.folds.get(run.fold):
                    state.folds.setdefault(fold, False)

    def _read(self, depth: int) -> Turn:
        branch, live = self._state.branch, self._state.live
        first = last = depth
        while not _begins(branch.outline(first)) and branch.outline(first - 1):
            first -= 1
        while (later := branch.outline(last + 1)) and not _begins(later):
            last += 1
        has_start = first == 0 or _begins(branch.outline(first))
        is_last = last + 1 >= branch.total
        has_end = is_last or later is not None
        turn = Turn(range(first, branch.total + 1 if is_last else last + 1))
        turn.unread = first - 1 if not has_start else None if has_end else last + 1
        messages = [each for each in map(branch.outline, turn.depths) if each]
        answered = self._pair(turn, messages)
        replies = [(m, results) for m, results in answered if m.role == "assistant"]
        if replies and turn.unread is None:
            helpers = any(child.status == "running" for child in live.children)
            goes_on = live.reply or replies[-1][0].calls or helpers
            if not (is_last and goes_on and live.activity != "idle"):
                turn.closing = replies[-1][0].depth
                _total(turn, [each for each in answered if each[0].depth <= turn.closing])
        if is_last and live.reply is not None:
            answered.append((live.reply, []))
        runs = self._runs(answered)
        runs[0].is_whole = has_start
        runs[-1].is_whole &= has_end
        runs[-1].is_growing = is_last and live.activity != "idle"
        self._fold(turn, runs, [reply for reply, _ in replies])
        return turn

    def _pair(self, turn: Turn, messages: list[Message]) -> list[tuple[Message, list[Message]]]:
        """Each message with the results of its calls, which have no rows of their own."""
        answered: list[tuple[Message, list[Message]]] = []
        asked: set[str] | None = None if turn.unread == turn.depths[0] - 1 else set()
        results: list[Message] = []
        for message in messages:
            if message.role != "tool":
                if message.starts_step:
                    asked, results = {call.id for call in message.calls}, []
                answered.append((message, results if message.starts_step else []))
            elif asked is None or all(each.call_id in asked for each in message.results):
                results.append(message)
                if not self._state.branch.has_siblings(message.depth):
                    turn.hidden.add(message.depth)
        return answered

    def _runs(self, answered: list[tuple[Message, list[Message]]]) -> list[Run]:
        runs = [Run()]
        for message, results in answered:
            for step in self._steps(message, results) if message.role == "assistant" else [None]:
                if step is not None and step.fold not in self._state.spared:
                    runs[-1].steps.append(step)
                else:
                    runs.append(Run())
        return runs

    def _steps(self, reply: Message, results: list[Message]) -> Iterator[Step | None]:
        """None where the reply says something."""
        streaming = reply is self._state.live.reply
        depth = self._state.branch.total if streaming else reply.depth
        answers = iter(result_for_each(reply.calls, [r for m in results for r in m.results]))
        for index, part in enumerate(reply.parts):
            fold = (reply.id, index)
            if isinstance(part, ToolCall):
                if not is_todo_update(part, result := next(answers)):
                    yield Step(depth, fold, part, result, bool(result and not _stands_out(result)))
            elif isinstance(part, Reasoning) and not part.is_note:
                growing = streaming and index == len(reply.parts) - 1
                if growing or _says_something(part):
                    yield Step(depth, fold, None, None, not growing)
            elif _says_something(part):
                yield None

    def _fold(self, turn: Turn, runs: list[Run], replies: list[Message]) -> None:
        state, with_rows = self._state, set()
        for run in runs:
            is_closed = run.steps and run.is_foldable and not state.folds.get(run.fold)
            for step in run.steps:
                turn.runs[step.fold] = run
                # What the user has opened, or Find has, stays out.
                if is_closed and step.can_fold and step.fold not in state.folds:
                    turn.folded.add(step.fold)
                if step.fold not in turn.folded or step is run.steps[0]:
                    with_rows.add(step.depth)
        spared = {message_id for message_id, _ in state.spared}
        for before, reply in pairwise(replies[:-1]):
            if not (
                reply.depth in with_rows
                or reply.id in spared
                or reply.model != before.model
                or _has_more_than_steps(reply)
                or state.branch.has_siblings(reply.depth)
            ):
                turn.hidden.add(reply.depth)


def is_todo_update(call: ToolCall, result: ToolResult | None) -> bool:
    """The to-do card shows these, so only one that failed has a row."""
    return call.name == "todo_write" and not (result and result.is_error)


def _stands_out(result: ToolResult) -> bool:
    """Whether its row stays in view when its run folds."""
    return bool(
        result.status != "ok"
        or result.exit_code
        or result.change
        or (result.details or {}).keys() & {"remark", "warning"}
        or any(each.failure for each in result.outputs)
    )


def _begins(message: Message | None) -> bool:
    return message is not None and (message.starts_turn or message.turn_id == message.id)


def _says_something(part: object) -> bool:
    return isinstance(part, Text | Reasoning) and bool(part.text) and not part.text.isspace()


def _has_more_than_steps(reply: Message) -> bool:
    words = (p for p in reply.parts if not isinstance(p, Reasoning) or p.is_note)
    return bool(
        any(map(_says_something, words))
        or not reply.calls
        or reply.stop not in (None, "end", "tool_use")
        or reply.failure
        or reply.warnings
        or (reply.caching and reply.caching.miss)
    )


def _total(turn: Turn, answered: list[tuple[Message, list[Message]]]) -> None:
    """The time is that of its steps, so a night before Continue does not count."""
    for message, later in answered:
        results = [result for each in later for result in each.results]
        filters = [output.usage for result in results for output in result.outputs]
        searches = [result.usage for result in results]
        turn.usage = sum(filter(None, [message.usage, *filters, *searches]), turn.usage)
        chats = [(result.details or {}).get("chat") for result in results]
        turn.child_chats += [chat for chat in chats if isinstance(chat, str)]
        waited = later[-1].created_at - message.created_at if later else 0
        turn.seconds += max(message.usage.seconds if message.usage else 0, waited)
