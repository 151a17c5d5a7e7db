"""The user's message: its text as typed with code set apart, its attachments and its actions."""

import time
from functools import partial
from pathlib import PurePosixPath
from typing import assert_never

from muxdesk.base.amounts import format_count
from muxdesk.conversation.masking import masked_in
from muxdesk.conversation.parts import Attachment, Image, Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import Entry
from muxdesk.ui.markdown.typed import split_fences, with_code
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import PANEL, Block, Frame, Gap, capped
from muxdesk.ui.transcript.blocks.listing import Listing, split_lines
from muxdesk.ui.transcript.blocks.markdown import code_panel
from muxdesk.ui.transcript.blocks.prose import paragraphs
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.row import CLOSING, Row, part_section
from muxdesk.ui.transcript.state import Fold

BUBBLE = Frame(14, 14, "accent_soft")
_EDITING = Frame(14, 14, "surface", "accent")
# A text twice as long as this, such as a pasted log, starts folded to this.
_FOLDED_LINES = 12
_FOLDED_CHARS = 1200


def add_user(row: Row, entry: Entry) -> None:
    message, state, actions = entry.message, row.state, row.actions
    editor = state.editors.get(message.id)
    frame = BUBBLE if editor is None else _EDITING
    row.add(0, pieces.top_of, frame, 16)
    for index, part in enumerate(message.parts):
        section, fold = part_section(index), (message.id, index)
        match part:
            case Text():
                if editor is None:
                    is_open = state.is_open(fold, part.text)
                    row.add(section, _text, actions, part.text, fold, is_open)
            case Attachment():
                is_open = state.is_open(fold, part.text)
                row.add(section, _attachment, actions, frame, part, fold, is_open)
            case Image():
                row.add_pictures(section, (frame,), (part,), fold)
            case Reasoning() | ToolCall() | ToolResult():
                pass
            case _:
                assert_never(part)
    if editor is not None:
        row.add(CLOSING, pieces.editing, frame, editor, editor.lines)
    elif message.secrets:
        row.add(CLOSING, _masked, masked_in(message))
    row.add(CLOSING + 1, pieces.bottom_of, frame)
    row.add(CLOSING + 2, _footer, actions, entry)


def _masked(titles: tuple[str, ...]) -> list[Block]:
    text = f"Masked for the model: {', '.join(titles)}"
    return [Gap(6, (BUBBLE,)), *pieces.remark("key", text, frames=(BUBBLE,))]


def _text(actions: Actions, text: str, fold: Fold, is_open: bool) -> list[Block]:
    if len(text) <= 2 * _FOLDED_CHARS and text.count("\n") <= 2 * _FOLDED_LINES:
        return _as_typed(actions, text)
    start = "\n".join(text[:_FOLDED_CHARS].split("\n")[:_FOLDED_LINES])
    label = "Show less" if is_open else "Show all"
    more = Item(label, colour="accent_text", action=partial(actions.toggle, fold), flush=True)
    shown = _as_typed(actions, text if is_open else f"{start}…")
    return [*shown, Bar((BUBBLE,), [more], size=24)]


def _as_typed(actions: Actions, text: str) -> list[Block]:
    blocks: list[Block] = []
    for piece in split_fences(text):
        blocks += [Gap(8, (BUBBLE,))] if blocks else []
        if isinstance(piece, str):
            blocks += paragraphs((BUBBLE,), piece, with_code, Lettering())
        else:
            listing = Listing((BUBBLE, PANEL), piece.language)
            blocks += code_panel(piece, (BUBBLE,), listing, actions.copy)
    return blocks


def _attachment(
    actions: Actions, frame: Frame, attachment: Attachment, fold: Fold, is_open: bool
) -> list[Block]:
    lines = attachment.text.removesuffix("\n").count("\n") + 1
    size = (attachment.pdf.pages, "page") if attachment.pdf else (lines, "line")
    items = [
        Item(icon="book" if attachment.name == f"/{attachment.command}" else "file-text"),
        Item(attachment.name, colour="text", face="strong", fit="elastic"),
        Item(format_count(*size), fit="optional"),
        pieces.chevron(is_open),
    ]
    whole = pieces.expander(is_open, attachment.name, partial(actions.toggle, fold))
    blocks: list[Block] = [Bar((frame,), items, whole=whole)]
    if is_open:
        listing = Listing((frame, PANEL), PurePosixPath(attachment.name).suffix[1:])
        blocks += capped((frame,), PANEL, listing.grow(split_lines(attachment.text)))
        blocks.append(Gap(6, (frame,)))
    return blocks


def _footer(actions: Actions, entry: Entry) -> list[Block]:
    message = entry.message
    items = [
        STRETCH,
        Item(_when(message.created_at), colour="text_faint", quiet=True, fit="optional"),
        Item(),
        icon_button("copy", "Copy message", partial(actions.copy, message.text), quiet=True),
        icon_button("edit", "Edit message", partial(actions.edit, message), quiet=True),
        icon_button("branch", "Fork from here", partial(actions.fork, message), quiet=True),
        *pieces.branch_stepper(actions, entry),
    ]
    return [Bar((), items, size=26)]


def _when(timestamp: float) -> str:
    try:
        then = time.localtime(timestamp)
    except (OverflowError, OSError, ValueError):
        return ""
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%d %b %Y, %H:%M", then)
