"""The app's own messages: notices, compaction dividers and model switches."""

import re
from functools import partial

from muxdesk.base.amounts import format_tokens
from muxdesk.conversation.messages import Compaction, Message
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.sessions import Entry
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import RULE, STRETCH, Bar, Item, button
from muxdesk.ui.transcript.blocks.block import CARD, INDENT, Block, Gap, Hairline
from muxdesk.ui.transcript.blocks.prose import plain_text
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.calls import add_call
from muxdesk.ui.transcript.rows.row import CLOSING, Row

_OLD_REVERT = re.compile(r"^The user reverted (.*) Read before editing again\.$", re.DOTALL)
_REFERENCES = (
    "A few notes that must stay exact, such as the ids of recent logs, are sent with it. "
    "The inspector's Context tab shows the whole request."
)
_ICONS = {
    "paused": "pause",
    "woken": "activity",
    "summary_edited": "edit",
    "compaction_undone": "undo",
    "shelving_undone": "undo",
    "files_reverted": "undo",
    "git": "branch",
}


def add_notice(row: Row, entry: Entry) -> None:
    state, message = row.state, entry.message
    if message.shelving:
        is_undone = state.summaries.get(message.id, "") is None
        row.add(0, _shelved, row.actions, message, is_undone, state.live.activity == "idle")
        return
    if message.calls:
        _add_own_command(row, message)
        return
    if message.notice and message.notice.kind == "reported":
        _add_report(row, message)
        return
    can_go_on = state.live.activity == "idle" and state.branch.is_latest(message.depth)
    before = state.branch.message(state.branch.row_of(message.depth - 1))
    if before and before.stop == "length" and message.notice and message.notice.kind == "paused":
        # The reply's own mark says so.
        return
    row.add(0, _notice, row.actions, message, can_go_on)


def _add_own_command(row: Row, message: Message) -> None:
    """It starts open: the user ran it to see what it prints."""
    branch, fold = row.state.branch, (message.id, 0)
    result = next(iter(branch.results_of(message.depth) or ()), None)
    if result is not None:
        row.state.folds.setdefault(fold, True)
    row.add(0, pieces.gap, 8)
    latest = branch.is_latest(message.depth)
    add_call(row, fold, message.calls[0], result, latest=latest, streaming=False, by_user=True)


def _add_report(row: Row, message: Message) -> None:
    ending, _, report = message.text.partition("\n\n")
    is_open = row.state.is_open((message.id, 0), report)
    row.add(0, _report_bar, row.actions, message.id, ending, is_open)
    if is_open:
        row.add_markdown(1, report, (INDENT,), Lettering("aside"), finished=True)
        row.add(2, pieces.gap, 8)


def _report_bar(actions: Actions, message_id: str, ending: str, is_open: bool) -> list[Block]:
    items = [Item(icon="subagent"), Item(ending, fit="elastic"), STRETCH, pieces.chevron(is_open)]
    whole = pieces.expander(is_open, "report", partial(actions.toggle, (message_id, 0)))
    return [Bar((), items, whole=whole)]


def _notice(actions: Actions, message: Message, can_go_on: bool) -> list[Block]:
    kind = message.notice.kind if message.notice else "info"
    # That notice's text is the whole new summary, which the divider shows.
    text = "You edited the summary." if kind == "summary_edited" else message.text
    if message.notice and kind == "files_reverted":
        # Format 1 has only the model's text.
        text = message.notice.shown or _OLD_REVERT.sub(r"You undid \1", text)
    offers = [button("Continue", "play", actions.resume)] if kind == "paused" and can_go_on else []
    said = pieces.remark(_ICONS.get(kind, "info"), text)
    return [Gap(6), *said, *pieces.buttons((INDENT,), offers), Gap(6)]


def _shelved(actions: Actions, message: Message, is_undone: bool, is_idle: bool) -> list[Block]:
    text = "Shelved old results (undone)" if is_undone else message.text
    items = [Item(text, "archive", colour="text_faint", fit="elastic")]
    if is_idle and not is_undone:
        undo = partial(actions.undo_shelving, message)
        items.append(Item("Undo", colour="accent_text", action=undo, name="Undo shelving"))
    return [Gap(4), Bar((), items), Gap(4)]


def add_compaction(row: Row, entry: Entry) -> None:
    message, state, actions = entry.message, row.state, row.actions
    summary = state.summaries.get(message.id, message.text)
    is_open = state.is_open((message.id, 0), summary or message.text)
    row.add(0, _divider, actions, message, summary is None, is_open)
    if not is_open:
        return
    editor = state.editors.get(message.id)
    row.add(1, pieces.top_of, CARD, 0)
    row.add(2, _summary_header, actions, message, summary is None, editor is not None)
    if editor is not None:
        row.add(3, pieces.editing, CARD, editor, editor.lines)
    else:
        row.add_markdown(4, summary or message.text, (CARD,), Lettering("aside"), finished=True)
    row.add(5, _references, message.compaction)
    row.add(6, pieces.bottom_of, CARD)
    row.add(7, pieces.gap, 8)


def _divider(actions: Actions, message: Message, undone: bool, is_open: bool) -> list[Block]:
    items = [Item("Compaction undone" if undone else "Compacted", "compact")]
    if (sizes := message.compaction) and sizes.tokens_after and not undone:
        before, after = format_tokens(sizes.tokens_before), format_tokens(sizes.tokens_after)
        items.append(Item(f"{before} → {after} tokens", colour="text_faint", fit="elastic"))
    whole = pieces.expander(is_open, "summary", partial(actions.toggle, (message.id, 0)))
    return [Gap(8), Bar((), [RULE, *items, pieces.chevron(is_open), RULE], whole=whole), Gap(8)]


def _summary_header(actions: Actions, message: Message, undone: bool, editing: bool) -> list[Block]:
    title = "This summary is no longer sent" if undone else "Sent in place of the earlier messages"
    items = [Item(title, colour="text_faint", fit="elastic"), STRETCH]
    if not undone and not editing:
        edit = partial(actions.edit_summary, message)
        undo = partial(actions.undo_compaction, message)
        items.append(Item("Edit summary", "edit", action=edit, fit="optional"))
        items.append(Item("Undo compaction", "undo", action=undo, fit="optional"))
    return [Bar((CARD,), items, size=24), Gap(8, (CARD,))]


def _references(compaction: Compaction | None) -> list[Block]:
    if compaction is None or not compaction.references.strip():
        return [Gap(4, (CARD,))]
    text = plain_text((CARD,), _REFERENCES, Lettering("small", "text_faint"))
    return [Hairline((CARD,), 10, bleed=True), *text]


def add_model_switch(row: Row, reply: Message, depth: int) -> None:
    earlier = row.state.branch.model_before(depth)
    if earlier and reply.model and reply.model != earlier:
        row.add(0, _model_switch, reply.model, earlier)


def _model_switch(model: str, earlier: str) -> list[Block]:
    name = model if model_name(model) == model_name(earlier) else model_name(model)
    switched = Item(f"Switched to {name}", "sparkle", "text_faint", fit="elastic")
    return [Bar((), [RULE, switched, RULE])]


def add_stepper(row: Row, entry: Entry) -> None:
    """An edit or a retry can branch off beside any message, so any may need a way back."""
    if len(entry.sibling_ids) > 1:
        row.add(CLOSING, _stepper, row.actions, entry)


def _stepper(actions: Actions, entry: Entry) -> list[Block]:
    return [Bar((), [STRETCH, *pieces.branch_stepper(actions, entry)], size=26)]
