"""A tool call with its result: one quiet row, and what that opens into."""

import re
import time
from dataclasses import replace
from functools import partial
from typing import Literal

from PySide6 import QtCore

from muxdesk.base.amounts import format_count
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.web_search import Source
from muxdesk.protocol.file_lines import FileLine
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import INDENT, PANEL, Block, Gap, Hairline, capped
from muxdesk.ui.transcript.blocks.diff import counts, diff_lines, file_heading
from muxdesk.ui.transcript.blocks.listing import Listing, Tail, split_lines
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.call_summary import (
    CallSummary,
    badge,
    child_chat,
    chooser,
    detail,
    kept,
    log_ids,
    outcome_of,
    sources_of,
    summarise,
)
from muxdesk.ui.transcript.rows.row import Row, part_section
from muxdesk.ui.transcript.state import Fold
from muxdesk.ui.widgets.formatting import format_duration, format_elapsed

Phase = Literal["writing", "queued", "waiting", "running", "filtering", "unanswered"]
_PHASES: dict[Phase, str] = {
    "queued": "queued",
    "waiting": "waiting for approval",
    "filtering": "filtering output",
    "unanswered": "no result",
}
_OUTER = (INDENT,)
_INSIDE = (INDENT, PANEL)
_FOLDED_FILES = 4
_FOLDED_SOURCES = 3
_TAIL_LINES = 6
_FIRST_CHANGE = re.compile(r"\n\+\+\+ b/(.+)\n@@ -(\d+)\S* \+(\d{1,9}).*\n((?: .*\n)*)")


def add_call(
    row: Row,
    fold: Fold,
    call: ToolCall,
    result: ToolResult | None,
    *,
    latest: bool,
    streaming: bool,
    by_user: bool = False,
    folded: bool = False,
) -> None:
    if folded and not row.state.seeking:
        return
    actions, live = row.actions, row.state.live
    section, summary = part_section(fold[1]), summarise(call)
    if by_user:
        summary = replace(summary, title="You ran", by_user=True)
    child = child_chat(call, result, live)
    result = result and outcome_of(call, result, live)
    diffs = result.diffs if result else ()
    shown = diffs or (summary.request, result.content if result else "")
    is_open = row.state.is_open(fold, *shown)
    if folded and not is_open:
        return
    # Ids repeat between replies, so only the latest reply's calls can be the ones at work.
    at_work = result is None and latest and not streaming and live.activity != "idle"
    progress = next((each for each in live.tools if at_work and each.call.id == call.id), None)
    if result is not None:
        row.add(section, _finished_bar, actions, summary, fold, is_open, result, child)
    else:
        phase: Phase = "writing" if streaming else "queued" if at_work else "unanswered"
        if at_work and any(request.call_id == call.id for request in live.approvals):
            phase, progress = "waiting", None
        elif progress is not None and live.approvals and not (progress.log_id or child):
            # Reads start together, but are asked about one at a time.
            progress = None
        elif progress is not None:
            phase = progress.phase
        seconds = int(time.time() - progress.started_at) if progress else 0
        ids = (progress.log_id, progress.process_id) if progress else (None, None)
        row.add(section, _working_bar, actions, summary, fold, is_open, phase, seconds, *ids, child)
    if diffs:
        row.add(section + 1, _changes, actions, diffs, fold, is_open)
    elif result and (sources := sources_of(result)):
        row.add(section + 1, _sources, actions, sources, fold, is_open)
    if is_open and (summary.request or result):
        row.add(section + 2, _details, actions, summary, result)
    if progress is not None and progress.tail.strip():
        row.add(section + 3, _tail, progress)
    if result is not None and result.images:
        row.add_pictures(section + 4, _OUTER, result.images, (fold[0], -1 - fold[1]))


def _heading(summary: CallSummary, icon: str) -> list[Item]:
    return [
        Item(icon=icon, colour="text_faint"),
        Item(summary.title, colour="text", face="aside", fit="elastic"),
        Item(summary.subject, face="mono", fit="elastic"),
        STRETCH,
    ]


def _row(
    actions: Actions, summary: CallSummary, fold: Fold, is_open: bool, items: list[Item]
) -> Bar:
    subject = f"{summary.title} {summary.subject}".strip()
    whole = pieces.expander(is_open, subject, partial(actions.toggle, fold))
    return Bar((), [*items, pieces.chevron(is_open)], whole=whole)


def _log_button(actions: Actions, log_id: str, result: ToolResult | None) -> Item:
    return icon_button("log", "Open full log", partial(actions.log_requested.emit, log_id, result))


def _file_button(actions: Actions, diff: str, named: FileLine | None = None) -> list[Item]:
    """It goes to the first line that the diff changes. A new file opens as a whole."""
    found = _FIRST_CHANGE.search(diff)
    path, line, _ = named or FileLine(found[1] if found else "")
    if found and found[2] != "0":
        line = int(found[3]) + found[4].count("\n")
    view = partial(actions.view_file, path, line)
    return [icon_button("file-text", f"View {path}", view, quiet=True)] if path else []


def _child_button(actions: Actions, chat_id: str) -> list[Item]:
    show = partial(actions.session_requested.emit, chat_id)
    return (
        [Item(), icon_button("arrow-right", "Open the sub-agent's chat", show)] if chat_id else []
    )


def _working_bar(
    actions: Actions,
    summary: CallSummary,
    fold: Fold,
    is_open: bool,
    phase: Phase,
    seconds: int,
    log_id: str | None,
    process_id: str | None,
    child: str,
) -> list[Block]:
    busy = phase in ("writing", "running", "filtering")
    items = _heading(summary, "spinner" if busy else summary.icon)
    if process_id and phase == "running":
        send = partial(actions.send_to_background, process_id)
        items += [Item("Send to background", "background", action=send, fit="optional"), Item()]
    if phase in _PHASES:
        colour = "accent_text" if phase == "waiting" else "text_faint"
        items.append(Item(_PHASES[phase], colour=colour, fit="optional"))
    elif seconds >= 1:
        items.append(Item(format_elapsed(seconds), colour="text_faint"))
    if log_id:
        items += [Item(), _log_button(actions, log_id, None)]
    items += _child_button(actions, child)
    return [_row(actions, summary, fold, is_open, items)]


def _finished_bar(
    actions: Actions,
    summary: CallSummary,
    fold: Fold,
    is_open: bool,
    result: ToolResult,
    child: str,
) -> list[Block]:
    items = _heading(summary, summary.icon)
    logs = log_ids(result)
    if result.change is not None:
        items += counts(result.diffs)
    items += cut_label(result.outputs)
    if any(each.failure for each in result.outputs):
        items.append(Item("System 1 failed", colour="warning", fit="optional"))
    if isinstance(warning := (result.details or {}).get("warning"), str):
        items.append(Item(warning, "", "warning", "caption", "warning_soft"))
    if (mark := badge(result)) is not None:
        text, tone = mark
        colour = {"": "text_muted", "accent": "accent_text"}.get(tone, tone)
        items.append(Item(text, "", colour, "caption", f"{tone}_soft" if tone else "hover"))
    if result.seconds >= 1:
        items.append(Item(format_duration(result.seconds), colour="text_faint", fit="optional"))
    if len(logs) == 1:
        items += [Item(), _log_button(actions, logs[0], result)]
    if result.status == "ok" and len(result.diffs) == 1:
        items += _file_button(actions, result.diffs[0], summary.file)
    elif result.status == "ok" and summary.file:
        items += _file_button(actions, "", summary.file)
    items += _child_button(actions, child)
    blocks: list[Block] = [_row(actions, summary, fold, is_open, items)]
    if remark := detail(result, "remark"):
        blocks += [*pieces.remark("chat", remark, frames=_OUTER), Gap(4)]
    if len(logs) > 1:
        blocks += [_output_bar(actions, log_id, result) for log_id in logs]
    return blocks


def cut_label(outputs: tuple[Filtering, ...]) -> list[Item]:
    if not (cut := kept(outputs)):
        return []
    brief = cut.removeprefix("kept ").rpartition(" ")[0]
    # In a narrow row only the icon is left to say who cut.
    icon = "sparkle" if any(each.method == "system1" for each in outputs) else "filter"
    return [Item(chooser(outputs) + cut, icon, "text_faint", brief=brief, fit="optional")]


def _output_bar(actions: Actions, log_id: str, result: ToolResult) -> Bar:
    outputs = tuple(each for each in result.outputs if each.log_id == log_id)
    lines = format_count(sum(each.total_lines for each in outputs), "line")
    items = [
        Item(icon="log", colour="text_faint"),
        Item(log_id, face="mono", fit="elastic"),
        Item(kept(outputs) or lines, colour="text_faint", fit="optional"),
    ]
    show = partial(actions.log_requested.emit, log_id, result)
    return Bar(_OUTER, items, size=24, whole=Item(name=f"Open full log {log_id}", action=show))


def _details(actions: Actions, summary: CallSummary, result: ToolResult | None) -> list[Block]:
    blocks: list[Block] = []
    # The diff above says what a change asked for, and better than its arguments would.
    is_repeat = summary.by_user and summary.request == summary.subject and result
    if summary.request and not is_repeat and not (result and result.change):
        title = "Command" if summary.language == "bash" else "Arguments"
        copy = icon_button("copy", f"Copy {title.lower()}", partial(actions.copy, summary.request))
        listing = Listing(_INSIDE, summary.language, revealing=True)
        blocks += [pieces.panel_header(_OUTER, title, copy)]
        blocks += listing.grow(split_lines(summary.request))
    if result is not None:
        copy = icon_button("copy", "Copy output", partial(actions.copy, result.content))
        blocks += [Hairline(_INSIDE, 8, bleed=True)] if blocks else []
        logs = log_ids(result)
        show = [partial(actions.log_requested.emit, log_id, result) for log_id in logs]
        full = [Item("Full log", colour="accent_text", action=show[0])] if len(logs) == 1 else []
        title = "What the model gets" if summary.by_user else "What the model saw"
        blocks += [pieces.panel_header(_OUTER, title, *full, copy)]
        blocks += Listing(_INSIDE, colour="text_muted").grow(split_lines(result.content))
    return _panel([*blocks, Gap(2, _INSIDE)])


def _changes(actions: Actions, diffs: tuple[str, ...], fold: Fold, is_open: bool) -> list[Block]:
    blocks: list[Block] = []
    shown = diffs if is_open or len(diffs) <= _FOLDED_FILES + 1 else diffs[:_FOLDED_FILES]
    for diff in shown:
        view = _file_button(actions, diff) if len(diffs) > 1 else []
        blocks += file_heading(_OUTER, diff, *view, alone=len(diffs) == 1)
        if is_open and (lines := diff_lines(_INSIDE, diff.replace("\r\n", "\n"))):
            blocks += _panel(lines)
    if hidden := len(diffs) - len(shown):
        label, toggle = f"Show {hidden:,} more files", partial(actions.toggle, fold)
        blocks.append(Bar(_OUTER, [Item(label, colour="accent_text", action=toggle)], size=24))
    return blocks


def _sources(
    actions: Actions, sources: tuple[Source, ...], fold: Fold, is_open: bool
) -> list[Block]:
    blocks: list[Block] = []
    shown = sources if is_open or len(sources) <= _FOLDED_SOURCES + 1 else sources[:_FOLDED_SOURCES]
    for source in shown:
        # A title can claim anything. In Punycode, a look-alike cannot pass for a known host.
        host = QtCore.QUrl(source.url).host(QtCore.QUrl.ComponentFormattingOption.FullyEncoded)
        follow = partial(actions.follow, source.url)
        link = Item(source.title or source.url, "", "accent_text", action=follow, name=source.url)
        items = [replace(link, flush=True, fit="elastic"), Item(host, colour="text_faint")]
        blocks.append(Bar(_OUTER, items, size=22))
    if hidden := len(sources) - len(shown):
        more = Item(f"Show {hidden} more", action=partial(actions.toggle, fold), flush=True)
        blocks.append(Bar(_OUTER, [more], size=22))
    return [*blocks, Gap(4)]


def _tail(progress: ToolProgress) -> list[Block]:
    lines = split_lines(progress.tail)[-_TAIL_LINES:]
    return _panel([Tail(_INSIDE, lines)])


def _panel(blocks: list[Block]) -> list[Block]:
    return [Gap(2), *capped(_OUTER, PANEL, blocks), Gap(8)]
