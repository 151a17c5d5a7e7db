"""The end of the transcript: questions for the user, and what the turn is doing."""

import math
import time

from muxdesk.base.amounts import format_count
from muxdesk.conversation.events import RetryScheduled
from muxdesk.conversation.parts import Text
from muxdesk.ui.markdown.styled import hides_something, reveal
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.approval_bar import ApprovalBar
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item
from muxdesk.ui.transcript.blocks.block import PANEL, Block, Embedded, Frame, Gap, capped
from muxdesk.ui.transcript.blocks.diff import diff_lines, file_heading
from muxdesk.ui.transcript.blocks.listing import Listing, split_lines
from muxdesk.ui.transcript.blocks.prose import Paragraph, plain_text
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.row import CLOSING, Row
from muxdesk.ui.transcript.state import State
from muxdesk.ui.transcript.turns import is_todo_update
from muxdesk.ui.widgets.formatting import format_elapsed

_QUESTION = Frame(14, 14, "surface", "accent")
_RETRY = Frame(14, 10, "warning_soft")
_PATIENCE_SECS = 5
_HIDDEN = "This holds invisible or direction-changing characters. They are spelled out in red."


def add_status(row: Row) -> None:
    state, live = row.state, row.state.live
    children = sum(child.status == "running" for child in live.children)
    for bar in state.approval_bars.values():
        row.add(bar.serial, _approval, bar)
    if live.retry is not None:
        seconds = max(0, math.ceil(live.retry.retry_at - time.time()))
        row.add(CLOSING, _retry, row.actions, live.retry, seconds)
    elif live.activity == "compacting":
        row.add(CLOSING, _busy, "Compacting the conversation", row.actions)
    elif _shows_no_progress(state):
        row.add(CLOSING, _busy, _waiting_words(state), None)
    elif children and live.activity == "running" and not (live.reply or live.tools):
        row.add(CLOSING, _busy, f"Waiting for {format_count(children, 'sub-agent')}", None)
    row.add(CLOSING + 1, pieces.gap, 20)


def _shows_no_progress(state: State) -> bool:
    live = state.live
    if live.activity != "running" or live.approvals:
        return False
    if live.tools:
        return all(is_todo_update(each.call, None) for each in live.tools)
    if live.reply is not None:
        if calls := live.reply.calls:
            return all(is_todo_update(call, None) for call in calls)
        return all(isinstance(part, Text) and not part.text.strip() for part in live.reply.parts)
    # Straight after a reply, either its calls start or the turn ends: a row here would flicker.
    last = state.branch.message(state.branch.total - 1)
    return last is None or last.role != "assistant"


def _waiting_words(state: State) -> str:
    """A local model can read for a minute before its first word, which must not look hung."""
    reply = state.live.reply
    seconds = int(time.time() - reply.created_at) if reply else 0
    if seconds < _PATIENCE_SECS:
        return "Working"
    return f"Waiting for the model · {format_elapsed(seconds)}"


def _busy(text: str, cancels: Actions | None) -> list[Block]:
    items = [Item(icon="spinner"), Item(text, face="aside", fit="elastic")]
    if cancels is not None:
        cancel = Item("Cancel", colour="accent_text", action=cancels.stop, name="Cancel compaction")
        items += [Item(), cancel]
    return [Bar((), items)]


def _retry(actions: Actions, retry: RetryScheduled, seconds: int) -> list[Block]:
    when = f"Retrying in {seconds} s" if seconds else "Retrying"
    items = [
        Item(icon="spinner"),
        Item(when, colour="warning", face="strong"),
        Item(f"attempt {retry.attempt} of {retry.attempts} failed", fit="elastic"),
        STRETCH,
        Item("Cancel", colour="text", action=actions.stop, name="Cancel retry"),
    ]
    reason = plain_text(
        (_RETRY, Frame(22)), retry.failure.message, Lettering("small", "text_muted")
    )
    blocks = [Bar((_RETRY,), items, size=24), *reason, Gap(3, (_RETRY,))]
    return [Gap(6), *capped((), _RETRY, blocks)]


def _approval(bar: ApprovalBar) -> list[Block]:
    request, card = bar.request, (_QUESTION,)
    inside = (*card, PANEL)
    blocks: list[Block] = [ApprovalTitle(request.title), Gap(6, card)]
    if request.detail_kind == "diff":
        # An empty line parts the files, and no diff has one.
        files = request.detail.split("\n\n")
        for diff in files:
            blocks += file_heading(card, diff, alone=len(files) == 1)
            if lines := diff_lines(inside, diff):
                blocks += [*capped(card, PANEL, lines), Gap(8, card)]
    else:
        language = "bash" if request.detail_kind == "command" else ""
        lines = Listing(inside, language, revealing=True).grow(split_lines(request.detail))
        blocks += [*capped(card, PANEL, lines), Gap(8, card)]
    if hides_something(request.detail):
        blocks += [*pieces.remark("warning", _HIDDEN, "danger", card), Gap(10, card)]
    blocks.append(Embedded(card, bar, bar.fit))
    return [Gap(8), *capped((), _QUESTION, blocks, 12)]


class ApprovalTitle(Paragraph):
    def __init__(self, text: str) -> None:
        super().__init__((_QUESTION, Frame(22)), text, reveal, Lettering("strong"), "\n\n")
        self.icon = "shield"
