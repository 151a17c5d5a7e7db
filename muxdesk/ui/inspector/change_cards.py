"""One changed file or one turn in the Changes tab, each with its way back."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.tools.files.reverts import ChangedFile, ChangedTurn
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.diff_view import DiffView
from muxdesk.ui.settings.form import Note
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.formatting import format_age, format_count
from muxdesk.ui.widgets.labels import ElidedLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Panel, column, row

Revert = Callable[[], Coroutine[Any, Any, None]]
_STATES = {"edited": "Edited since", "deleted": "Deleted since", "reverted": "Reverted"}


class RevertPrompt(QWidget):
    """Asks before a revert, which has no undo, and shows why one was refused."""

    def __init__(self, bridge: Bridge, question: str, revert: Revert, opener: IconButton) -> None:
        super().__init__()
        self._bridge, self._question, self._revert, self._opener = bridge, question, revert, opener
        self._note = Note(question)
        self._confirm = Button("Revert", "danger")
        self._cancel = Button("Cancel", "ghost")
        buttons = row(STRETCH, self._cancel, self._confirm)
        self.setLayout(column(self._note, buttons, margins=(Space.M, 0, Space.S, Space.S)))
        self.hide()
        opener.clicked.connect(self._open)
        self._cancel.clicked.connect(self._close)
        self._confirm.clicked.connect(self._on_confirmed)

    def _open(self) -> None:
        self._note.say(self._question, "small")
        self._confirm.setEnabled(True)
        self.show()
        self._cancel.setFocus()

    def _close(self) -> None:
        self._opener.setFocus()
        self.hide()

    def _on_confirmed(self) -> None:
        self._cancel.setFocus()
        self._confirm.setEnabled(False)
        self._bridge.run(self._revert(), lambda _: self.hide(), self._on_refused, owner=self)

    def _on_refused(self, error: MuxdeskError) -> None:
        self._note.say(str(error), "danger")
        self._confirm.setEnabled(True)


class FileCard(Panel):
    def __init__(
        self, bridge: Bridge, file: ChangedFile, revert: Revert, *, expanded: bool
    ) -> None:
        self._file = file
        self._diff: DiffView | None = None
        self._toggle = IconButton("chevron-right", f"Show diff of {file.name}", size=24)
        self._more = Button("", "ghost")
        reverted = file.state == "reverted"
        name = ElidedLabel(
            file.name, "muted" if reverted else "strong", mode=Qt.TextElideMode.ElideMiddle
        )
        name.setToolTip(plain_tooltip(file.path))
        undo = IconButton("undo", f"Revert {file.name}")
        undo.setEnabled(not reverted)
        state = _STATES.get(file.state, "New" if file.created else "")
        added = Label(f"+{file.added:,}", "small" if reverted else "success")
        removed = Label(f"−{file.removed:,}", "small" if reverted else "danger")
        self._header = row(
            *(self._toggle, name, STRETCH, Label(state, "caption"), 2, added, removed, undo),
            spacing=Space.XS,
            margins=Space.XS,
        )
        question = (
            "Delete this new file?" if file.created else "Undo these changes? Other edits stay."
        )
        self._body = column(self._header, RevertPrompt(bridge, question, revert, undo), spacing=0)
        super().__init__("card", self._body)
        self.setAccessibleName(file.name)
        self._toggle.clicked.connect(self._on_toggled)
        self._more.clicked.connect(self._show_more)
        self._expanded = False
        if expanded and not reverted:
            self._on_toggled()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        on_header = self._header.geometry().contains(event.position().toPoint())
        if event.button() == Qt.MouseButton.LeftButton and on_header:
            self._on_toggled()

    def _on_toggled(self) -> None:
        self._expanded = not self._expanded
        if self._diff is None:
            self._diff = DiffView(self._file.name, self._file.diff)
            self._body.addWidget(self._diff)
            self._body.addWidget(self._more)
        icon, verb = ("chevron-down", "Hide") if self._expanded else ("chevron-right", "Show")
        self._toggle.set_icon(icon, f"{verb} diff of {self._file.name}")
        self._diff.setVisible(self._expanded)
        self._offer_more(self._diff.lines_left if self._expanded else 0)

    def _show_more(self) -> None:
        assert self._diff is not None
        self._diff.show_more()
        self._offer_more(self._diff.lines_left)

    def _offer_more(self, lines: int) -> None:
        self._more.set_text(f"Show more ({format_count(lines, 'line')} left)")
        self._more.setVisible(lines > 0)


class TurnSection(QWidget):
    def __init__(self, bridge: Bridge, session_id: str, turn: ChangedTurn) -> None:
        super().__init__()
        changes, turn_id = bridge.service.changes, turn.user_message_id
        standing = [file for file in turn.files if file.state != "reverted"]
        undo = IconButton("undo", "Revert turn")
        undo.setEnabled(bool(standing))
        title = ElidedLabel(turn.prompt or "A message without text", "strong")
        title.setToolTip(plain_tooltip(turn.prompt))
        header = row(
            title, STRETCH, Label(format_age(turn.at), "caption"), undo, margins=(2, 0, 5, 0)
        )
        question = (
            f"Undo this turn's changes to {format_count(len(standing), 'file')}? Other edits stay."
        )
        prompt = RevertPrompt(
            bridge, question, partial(changes.revert_turn, session_id, turn_id), undo
        )
        cards = [
            FileCard(
                bridge,
                file,
                partial(changes.revert_file, session_id, file.path, turn_id),
                expanded=False,
            )
            for file in turn.files
        ]
        self.setLayout(column(header, prompt, *cards, spacing=6, margins=(0, 0, 0, Space.S)))
