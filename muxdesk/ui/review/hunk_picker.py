"""One file's diff, whose hunks can be left out of a commit."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QPainter, QPaintEvent

from muxdesk.protocol.changes import FileDiff, UndoSelection
from muxdesk.ui.review.painting import HEADER_HEIGHT
from muxdesk.ui.review.section import Line, Section
from muxdesk.ui.review.view import Action, DiffView
from muxdesk.ui.theme import current_theme


class HunkPicker(DiffView):
    """A hunk that is left out is drawn as an undone one is."""

    # With the ids of the hunks that are in, or None if all are.
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__("Hunks to commit", preview=True)
        self._ids: frozenset[str] = frozenset()

    def show_diff(self, diff: FileDiff | None, chosen: Collection[str] | None) -> None:
        sections = [Section(diff.entry, diff)] if diff else []
        parts = diff.parts if diff else ()
        self._ids = frozenset(b.id for part in parts for hunk in part.hunks for b in hunk if b.id)
        self.show_sections(sections, sections)
        self.verticalScrollBar().setValue(0)
        self.show_choice(chosen)
        if chosen and not self._ids.issuperset(chosen):
            self.picked.emit(self._ids.intersection(chosen))

    def show_choice(self, chosen: Collection[str] | None) -> None:
        left_out = frozenset() if chosen is None else self._ids.difference(chosen)
        for section in self.sections:
            if diff := section.diff:
                parts = (replace(p, run=replace(p.run, undone_hunks=left_out)) for p in diff.parts)
                section.diff = replace(diff, parts=tuple(parts))
        self.viewport().update()

    def _hunk_at(self, row: object) -> UndoSelection | None:
        if not (self._ids and isinstance(row, Line)):
            return None
        return self.sections[0].hunk_selection(row.part, row.hunk)

    def _toggle(self, hunk: UndoSelection) -> Action:
        left_out = self.sections[0].part(0).run.undone_hunks.symmetric_difference(hunk.hunks)
        pick = partial(self.picked.emit, self._ids - left_out if left_out else None)
        return Action("Include" if hunk.redo else "Leave out", "Space", pick)

    def _actions(self) -> Iterator[Action]:
        yield from super()._actions()
        if self.marking and (hunk := self._hunk_at(self.marking.row)):
            yield self._toggle(hunk)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        px, seen = current_theme().px, set()
        with QPainter(self.viewport()) as painter:
            for place, band in self.in_view():
                hunk = self._hunk_at(self.row_at(place))
                if hunk and hunk not in seen and band.top() >= px(HEADER_HEIGHT):
                    seen.add(hunk)
                    label, _, pick = self._toggle(hunk)
                    self.canvas.pill(
                        painter, band.top(), "plus" if hunk.redo else "minus", label, pick
                    )
