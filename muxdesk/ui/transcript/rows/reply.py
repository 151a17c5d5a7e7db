"""The model's message: reasoning, text, calls, how it ended and what can be done with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import assert_never

from muxdesk.base.amounts import format_cost, format_tokens
from muxdesk.conversation.failures import FailureKind
from muxdesk.conversation.messages import Message, StopReason
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.parts import Attachment, Image, Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import Entry
from muxdesk.conversation.usage import CacheMiss
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, button, icon_button
from muxdesk.ui.transcript.blocks.block import Block, Frame, Gap, capped
from muxdesk.ui.transcript.blocks.prose import plain_text
from muxdesk.ui.transcript.branch import result_for_each
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.calls import add_call
from muxdesk.ui.transcript.rows.row import CLOSING, Row, part_section
from muxdesk.ui.transcript.rows.runs import add_run
from muxdesk.ui.transcript.state import Fold
from muxdesk.ui.transcript.turns import Turn, is_todo_update
from muxdesk.ui.widgets.formatting import format_elapsed

_THOUGHT = (Frame(6), Frame(16, bar="border"))
_ERROR = Frame(14, 14, "danger_soft")
_PREVIEW_CHARS = 200
_BETWEEN_FIGURES = "  ·  "
_MARKS: dict[StopReason, tuple[str, str, str]] = {
    "stopped": ("stop", "Stopped", "text_faint"),
    "interrupted": ("warning", "Interrupted: muxdesk closed before this reply ended", "warning"),
    "length": ("warning", "Cut off at the model's token limit", "warning"),
}
_FAILURE_TITLES: dict[FailureKind, str] = {
    "setup": "Something needs setting up",
    "auth": "The key was not accepted",
    "model_not_found": "The model was not found",
    "rate_limit": "Rate limit reached",
    "quota": "Out of quota",
    "server": "The provider had an error",
    "network": "The connection failed",
    "empty": "The reply was empty",
    "overflow": "The chat is too long for this model",
    "storage": "The chat could not be saved",
}
# The same request is likely to meet these again.
_FAILS_AGAIN: tuple[FailureKind, ...] = ("rejected", "overflow", "reasoning_rejected", "empty")
_NEEDS_SETTINGS: tuple[FailureKind, ...] = ("setup", "auth", "model_not_found", "quota", "network")


def add_reply(row: Row, entry: Entry, results: Sequence[ToolResult]) -> None:
    message, state, actions = entry.message, row.state, row.actions
    latest = state.branch.is_latest(message.depth)
    add_reply_parts(row, message, message.depth, results, latest=latest, streaming=False)
    can_go_on = latest and state.live.activity == "idle"
    opening = _opening(row, message) if can_go_on else None
    if message.warnings:
        row.add(CLOSING - 1, _warnings, message.warnings)
    if message.failure is not None:
        row.add(CLOSING, _failure, actions, message, can_go_on, opening)
    elif message.stop == "refusal":
        row.add(CLOSING, _refusal, actions, message, can_go_on, opening)
    elif message.stop is not None and message.stop in _MARKS:
        row.add(CLOSING, _mark, actions, message.stop, can_go_on)
    elif can_go_on and any(result.status == "stopped" for result in results):
        row.add(CLOSING, _mark, actions, "stopped", can_go_on)
    if message.caching and message.caching.miss:
        row.add(1, _cache_miss, message.caching.miss)
    turn = state.turns.at(message.depth)
    totals = _totals(row, message, turn) if turn.closing == message.depth else ()
    has_tools = (not message.calls and message.failure is None) or len(entry.sibling_ids) > 1
    if has_tools or any(totals):
        row.add(CLOSING + 1, _footer, actions, entry, has_tools, can_go_on, *totals)


def add_reply_parts(
    row: Row,
    message: Message,
    depth: int,
    results: Sequence[ToolResult],
    *,
    latest: bool,
    streaming: bool,
) -> None:
    answers, turn = result_for_each(message.calls, results), row.state.turns.at(depth)
    for index, part in enumerate(message.parts):
        section, fold = part_section(index), (message.id, index)
        growing = streaming and index == len(message.parts) - 1
        if (run := turn.runs.get(fold)) and run.is_foldable and run.steps[0].fold == fold:
            add_run(row, run)
        folded = fold in turn.folded
        match part:
            case Text() | Reasoning(is_note=True):
                if part.text and not part.text.isspace():
                    row.add(section, pieces.gap, 10)
                    row.add_markdown(section + 1, part.text, (), Lettering(), finished=not growing)
                    row.add(section + 2, pieces.gap, 6)
            case Reasoning():
                if row.state.is_open(fold, part.text) if folded else growing or part.text.strip():
                    _add_reasoning(row, fold, part.text, growing)
            case ToolCall():
                if not is_todo_update(part, result := answers.pop(0)):
                    add_call(
                        row, fold, part, result, latest=latest, streaming=streaming, folded=folded
                    )
            case Image() | Attachment() | ToolResult():
                pass
            case _:
                assert_never(part)


def _add_reasoning(row: Row, fold: Fold, text: str, growing: bool) -> None:
    section, is_open = part_section(fold[1]), row.state.is_open(fold, text)
    preview = "" if is_open else _preview(text, growing)
    row.add(section, _reasoning_bar, row.actions, fold, is_open, growing, preview)
    if is_open:
        aside = Lettering("aside", "text_muted")
        row.add_markdown(section + 1, text, _THOUGHT, aside, finished=not growing)
        row.add(section + 2, pieces.gap, 8)


def _preview(text: str, growing: bool) -> str:
    """The start of a finished thought, or the latest whole sentence of one under way."""
    if growing:
        sentences = text[-4 * _PREVIEW_CHARS :].replace("\n", ". ").split(". ")
        line = next((each for each in reversed(sentences[:-1]) if each.strip()), sentences[-1])
    else:
        line = text.lstrip()[:_PREVIEW_CHARS].partition("\n")[0]
    return line.replace("**", "").replace("`", "").strip("# ")


def _reasoning_bar(
    actions: Actions, fold: Fold, is_open: bool, growing: bool, preview: str
) -> list[Block]:
    items = [
        Item(icon="spinner" if growing else "reasoning", colour="text_faint"),
        Item("Thinking" if growing else "Reasoning", face="aside"),
        Item(preview, colour="text_faint", face="aside", fit="elastic"),
        STRETCH,
        pieces.chevron(is_open),
    ]
    whole = pieces.expander(is_open, "reasoning", partial(actions.toggle, fold))
    return [Bar((), items, whole=whole)]


def _cache_miss(miss: CacheMiss) -> list[Block]:
    words = Item(miss.sentence, colour="text_faint", face="aside", fit="elastic")
    return [Bar((), [Item(icon="info", colour="text_faint"), words])]


def _mark(actions: Actions, stop: StopReason, can_go_on: bool) -> list[Block]:
    icon, text, colour = _MARKS[stop]
    items = [Item(icon=icon, colour=colour), Item(text, colour=colour, fit="elastic")]
    if can_go_on:
        items += [Item(), Item("Continue", colour="accent_text", action=actions.resume)]
    return [Bar((), items)]


def _warnings(warnings: tuple[str, ...]) -> list[Block]:
    return [Gap(4), *(block for each in warnings for block in pieces.remark("info", each)), Gap(4)]


def _refusal(
    actions: Actions, message: Message, can_go_on: bool, opening: Message | None
) -> list[Block]:
    text = "The model declined. Later requests leave this turn out, or it would decline again."
    choices = [*_edit_buttons(actions, opening), _other_model_button(actions, message)]
    said = pieces.remark("warning", text, "warning")
    return [Gap(4), *said, *pieces.buttons((Frame(22),), choices if can_go_on else []), Gap(4)]


def _opening(row: Row, reply: Message) -> Message | None:
    """The message that began a turn which went wrong, unless it is too far up to be loaded."""
    if reply.failure or reply.stop == "refusal":
        for depth in reversed(range(reply.depth)):
            if (message := row.state.branch.message(depth)) is None or message.starts_turn:
                return message
    return None


def _edit_buttons(actions: Actions, opening: Message | None) -> list[Item]:
    return [button("Edit my message", "edit", partial(actions.edit, opening))] if opening else []


def _other_model_button(actions: Actions, reply: Message) -> Item:
    return button("Try another model", "sparkle", partial(actions.regenerate_with, reply))


def _failure(
    actions: Actions, message: Message, can_go_on: bool, opening: Message | None
) -> list[Block]:
    assert message.failure is not None
    kind, inside = message.failure.kind, (_ERROR,)
    title = _FAILURE_TITLES.get(kind, "The request failed")
    indented = (_ERROR, Frame(22))
    heading = Item(title, colour="danger", face="strong", fit="elastic")
    choices = []
    if can_go_on:
        choices = [
            button("Retry", "refresh", partial(actions.regenerate, message)),
            _other_model_button(actions, message),
        ]
        if kind in _FAILS_AGAIN:
            choices[1:1] = _edit_buttons(actions, opening)
        if kind in _NEEDS_SETTINGS:
            opener = partial(actions.settings_requested.emit, "providers")
            choices.insert(1, button("Open Settings", "settings", opener))
    blocks = [
        Bar(inside, [Item(icon="error", colour="danger"), heading], size=24),
        *plain_text(indented, message.failure.message, Lettering("aside")),
        *pieces.buttons(indented, choices),
    ]
    return [Gap(6), *capped((), _ERROR, blocks, 11), Gap(4)]


def _totals(row: Row, closing: Message, turn: Turn) -> tuple[str, str]:
    """What the turn changed, and what all of its requests took, its sub-agents' too."""
    children = filter(None, map(row.state.child_usage.get, turn.child_chats))
    usage, facts = sum(children, turn.usage), []
    if usage.total_tokens:
        facts += [f"{format_tokens(usage.total_tokens)} tokens"]
        facts += [format_cost(usage.cost)] if usage.cost else []
        facts += [format_elapsed(round(turn.seconds))] if turn.seconds >= 1 else []
    return row.state.changed_files.get(closing.turn_id or "", ""), _BETWEEN_FIGURES.join(facts)


def _footer(
    actions: Actions,
    entry: Entry,
    has_tools: bool,
    prominent: bool,
    changed: str = "",
    totals: str = "",
) -> list[Block]:
    message = entry.message
    tools = [
        icon_button("copy", "Copy message", partial(actions.copy, message.text)),
        icon_button("refresh", "Regenerate", partial(actions.regenerate, message)),
        icon_button(
            "sparkle", "Regenerate with another model", partial(actions.regenerate_with, message)
        ),
        icon_button("branch", "Fork from here", partial(actions.fork, message)),
    ]
    review = partial(actions.changes_requested.emit, message.turn_id)
    model = model_name(message.model or "")
    # Half a figure would mislead, so without room only the first one stays.
    brief = totals.partition(_BETWEEN_FIGURES)[0]
    items = [
        *([Item(changed, "diff", "accent_text", action=review), Item()] if changed else []),
        *([Item(totals, colour="text_faint", brief=brief, fit="optional")] if totals else []),
        STRETCH,
        Item(model, colour="text_faint", fit="optional", quiet=True),
        Item(),
        *(replace(item, quiet=not prominent) for item in tools if has_tools),
        *pieces.branch_stepper(actions, entry),
    ]
    if changed:
        items[0] = replace(items[0], flush=True)
    return [Bar((), items, size=26)]
