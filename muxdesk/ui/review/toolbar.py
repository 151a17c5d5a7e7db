"""Above a review: what it covers, and what can be done with all of it."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.protocol.changes import Review, Turn
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.review.file_list import counts_of
from muxdesk.ui.review.section import Section
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, Chip, IconButton
from muxdesk.ui.widgets.formatting import format_age
from muxdesk.ui.widgets.labels import ElidedLabel, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup
from muxdesk.ui.widgets.segmented import SegmentedControl

_SCOPES = {"turn": "Turn", "chat": "Chat", "uncommitted": "Uncommitted", "branch": "Branch"}
_ABOUT = {
    "turn": "What one turn changed",
    "chat": "What this chat changed",
    "uncommitted": "All uncommitted work, whoever did it",
    "branch": "This branch against its base, with uncommitted work",
}


class Toolbar(QWidget):
    turn_chosen = Signal(str)
    file_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._turns: Sequence[Turn] = ()
        self._shown: Turn | None = None
        self._sections: Sequence[Section] = ()
        self.scope = SegmentedControl("What to review", _SCOPES)
        for scope, about in _ABOUT.items():
            self.scope.buttons[scope].setToolTip(about)
        self.split = IconButton("columns", "Side by side", checkable=True)
        self.widen = IconButton("widen", "Use the whole window")
        self.undo = Button("Undo turn", "default", "undo")
        self.redo = Button("Redo turn", "default", "redo")
        self.commit = Button("Commit…", "default", "check")
        self._turn = Chip("Turn shown", "chat", chevron=True)
        self._base = ElidedLabel("", "small")
        self._files = Chip("Go to file", chevron=True)
        self._view_buttons = row(self.split, self.widen, spacing=0)
        self._first = row(self.scope, STRETCH, self._view_buttons)
        self._second = row(
            *(self._turn, self._base, self._files, STRETCH, self.undo, self.redo, self.commit),
            spacing=Space.XS,
        )
        self._rows = column(self._first, self._second, margins=(Space.M, Space.S, Space.S, Space.S))
        self.setLayout(self._rows)
        self._turn.clicked.connect(self._choose_turn)
        self._files.clicked.connect(self._choose_file)

    def set_one_line(self, one_line: bool) -> None:
        directions = QBoxLayout.Direction
        wanted = directions.LeftToRight if one_line else directions.TopToBottom
        if wanted != self._rows.direction():
            self._rows.setDirection(wanted)
            self._rows.setStretchFactor(self._second, one_line)
            source, target = (self._first, self._second)[:: 1 if one_line else -1]
            source.removeItem(self._view_buttons)
            target.addLayout(self._view_buttons)

    def offer_checkout(self, offered: bool) -> None:
        for scope in ("uncommitted", "branch"):
            self.scope.buttons[scope].setVisible(offered)

    def show_review(self, review: Review | None, sections: Sequence[Section]) -> None:
        self._sections = sections
        if review is not None:
            self._turns, self._shown = review.turns, review.turn
            self.offer_checkout(review.checkout is not None)
        review = review or Review("chat")
        is_own = review.scope in ("turn", "chat")
        self._turn.setVisible(review.turn is not None)
        if review.turn is not None:
            self._turn.show_text(_title(review.turn))
            self._turn.setToolTip(plain_tooltip(review.turn.prompt))
        self._base.setText(f"Since {review.base}")
        self._base.setVisible(bool(review.base))
        counts = counts_of(*sections) if all(each.diff for each in sections) else ""
        self._files.show_text(f"{format_count(len(sections), 'file')}  {counts}".strip())
        self._files.setMinimumWidth(self._files.sizeHint().width())
        self._files.setVisible(bool(sections))
        stands = any(not entry.undone for entry in review.entries)
        what = "turn" if review.scope == "turn" else "all"
        for button, verb, applies in ((self.undo, "Undo", stands), (self.redo, "Redo", not stands)):
            button.set_text(f"{verb} {what}")
            button.setVisible(is_own and applies and bool(sections))
        self.commit.setVisible(not is_own and bool(sections))

    def _choose_turn(self) -> None:
        options = [
            Option(turn.id, _title(turn), format_age(turn.at), checked=turn == self._shown)
            for turn in self._turns
        ]
        popup = ChoicePopup(self._turn, options, name="Turns that changed files", width=380)
        popup.chosen.connect(self.turn_chosen)
        popup.open()

    def _choose_file(self) -> None:
        options = [
            Option(each.entry.path, reveal(each.entry.name).text, counts_of(each))
            for each in self._sections
        ]
        popup = ChoicePopup(self._files, options, name="Files", width=380, placeholder="Go to file")
        popup.chosen.connect(self._on_file_chosen)
        popup.open()

    def _on_file_chosen(self, path: str) -> None:
        for index, section in enumerate(self._sections):
            if section.entry.path == path:
                self.file_chosen.emit(index)


def _title(turn: Turn) -> str:
    return " ".join(turn.prompt.split()) or "A message without text"
