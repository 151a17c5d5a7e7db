"""Arrangements of blocks that several kinds of message share."""

from collections.abc import Callable, Sequence
from functools import partial

from muxdesk.conversation.sessions import Entry
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import PANEL, Block, Cap, Embedded, Frame, Frames, Gap
from muxdesk.ui.transcript.blocks.prose import Paragraph, plain_text
from muxdesk.ui.transcript.editor import MessageEditor
from muxdesk.ui.transcript.paint.text_box import Lettering


def gap(size: int, frames: Frames = ()) -> list[Block]:
    return [Gap(size, frames)]


def top_of(frame: Frame, above: int) -> list[Block]:
    return [Gap(above), Cap((), frame, top=True, size=10)]


def bottom_of(frame: Frame) -> list[Block]:
    return [Cap((), frame, top=False, size=10)]


def editing(frame: Frame, editor: MessageEditor, lines: int) -> list[Block]:
    """`lines` is here so that the section is built again when the editor grows."""
    return [Gap(2, (frame,)), Embedded((frame,), editor, editor.fit)]


def chevron(is_open: bool) -> Item:
    return Item(icon="chevron-down" if is_open else "chevron-right", colour="text_faint")


def expander(is_open: bool, subject: str, toggle: Callable[[], object]) -> Item:
    return Item(name=f"{'Collapse' if is_open else 'Expand'} {subject}", action=toggle)


def panel_header(frames: Frames, title: str, *trailing: Item) -> Bar:
    label = Item(title, colour="text_faint", face="caption", fit="elastic")
    return Bar((*frames, PANEL), [label, STRETCH, *trailing], size=22)


def remark(icon: str, text: str, colour: str = "text_muted", frames: Frames = ()) -> list[Block]:
    """A small wrapped sentence beside an icon."""
    blocks = plain_text((*frames, Frame(22)), text, Lettering("small", colour))
    if isinstance(first := blocks[0], Paragraph):
        first.icon = icon
    return blocks


def buttons(frames: Frames, items: Sequence[Item]) -> list[Block]:
    return [Gap(8, frames), Bar(frames, items, size=30)] if items else []


def branch_stepper(actions: Actions, entry: Entry) -> list[Item]:
    siblings = entry.sibling_ids
    if len(siblings) < 2 or entry.message.id not in siblings:
        return []
    at = siblings.index(entry.message.id)

    def arrow(icon: str, name: str, target: int) -> Item:
        # Stepping wraps round, so both arrows always work and neither moves.
        step = partial(actions.step_to, entry, siblings[target % len(siblings)])
        return icon_button(icon, name, step)

    return [
        arrow("chevron-left", "Previous branch", at - 1),
        Item(f"{at + 1} / {len(siblings)}"),
        arrow("chevron-right", "Next branch", at + 1),
    ]
