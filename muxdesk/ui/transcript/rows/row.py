"""A message's blocks, in numbered sections that are rebuilt only when their inputs change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from muxdesk.conversation.parts import Image
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.blocks.markdown import MarkdownBlocks
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.state import Fold, State

# A part's sections are numbered from `part_section(index)`. The message's own come after them.
_SECTIONS_PER_PART = 64
CLOSING = 1 << 40


def part_section(index: int) -> int:
    return (index + 1) * _SECTIONS_PER_PART


class Row:
    def __init__(self, state: State, actions: Actions) -> None:
        self.state, self.actions = state, actions
        self.sections: dict[int, list[Block]] = {}
        self._built: dict[int, tuple[tuple[object, ...], list[Block]]] = {}
        self._markdown: dict[int, MarkdownBlocks] = {}

    @property
    def height(self) -> int:
        return sum([block.height for blocks in self.sections.values() for block in blocks])

    def fill(self, build: Callable[["Row"], None]) -> None:
        """`build` adds the sections. Those that it leaves out are forgotten."""
        self.sections = {}
        build(self)
        self.sections = dict(sorted(self.sections.items()))
        for cache in (self._built, self._markdown):
            for section in cache.keys() - self.sections.keys():
                del cache[section]

    def add(self, section: int, build: Callable[..., list[Block]], *inputs: Any) -> None:
        """`build(*inputs)` must depend on nothing else."""
        key = (build, *inputs)
        if section not in self._built or self._built[section][0] != key:
            self._built[section] = (key, build(*inputs))
        self.sections[section] = self._built[section][1]

    def add_markdown(
        self, section: int, text: str, frames: Frames, lettering: Lettering, *, finished: bool
    ) -> None:
        known = self._markdown.get(section)
        if known is None or (known.frames, known.lettering) != (frames, lettering):
            known = MarkdownBlocks(frames, lettering, self.actions.copy, self.actions.picture)
            self._markdown[section] = known
        self.sections[section] = known.blocks(text, finished=finished)

    def add_pictures(
        self, section: int, frames: Frames, images: tuple[Image, ...], fold: Fold
    ) -> None:
        self.add(section, _pictures, self.actions, frames, images, fold, self.state.is_open(fold))


def _pictures(
    actions: Actions, frames: Frames, images: tuple[Image, ...], fold: Fold, enlarged: bool
) -> list[Block]:
    from muxdesk.ui.transcript.blocks.picture import Picture

    toggle = partial(actions.toggle, fold)
    return [Picture(frames, image, enlarged=enlarged, toggle=toggle) for image in images]
