"""Messages that wait for the running turn, each with send now, edit and cancel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft, DraftKind
from muxdesk.ui.chats import Chats
from muxdesk.ui.composer.drafts import Drafts, text_of
from muxdesk.ui.composer.editor import Editor
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row
from muxdesk.ui.widgets.popup import Popup

_KINDS: dict[DraftKind, tuple[str, str]] = {
    "message": ("clock", "Queued"),
    "steering": ("arrow-right", "Goes with the next step"),
    "command": ("terminal", "Runs after this turn"),
}
_ROW_HEIGHT = 32
_ROWS_SHOWN = 4


class QueueView(QScrollArea):
    def __init__(self, chats: Chats, drafts: Drafts) -> None:
        super().__init__()
        self._chats, self._drafts = chats, drafts
        self.queue: Sequence[Draft] = ()
        self._idle = True
        self._rows = column(spacing=Space.XS)
        scrolled = QWidget()
        scrolled.setObjectName("scrolled")
        scrolled.setLayout(self._rows)
        self.setWidget(scrolled)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Queued messages")
        self.hide()
        chats.changed.connect(self._show)
        current_theme().changed.connect(self._fit)

    def edit(self, draft: Draft) -> None:
        editor, save = Editor("Queued message"), Button("Save", "primary")
        editor.set_text(text_of(draft.parts))
        foot = row(Label("Enter saves, Esc leaves it as it was", "small"), STRETCH, save)
        width = round(self.width() / current_theme().zoom)
        popup = Popup(self, column(editor, foot, margins=Space.M), width)
        popup.setFocusProxy(editor)
        chat_id = self._chats.current_id

        def finish() -> None:
            popup.dismiss()
            self._save(chat_id, draft, Text(editor.text))

        editor.submitted.connect(finish)
        save.clicked.connect(finish)
        editor.textChanged.connect(popup.place)
        popup.open()

    def _save(self, chat_id: str, draft: Draft, text: Text) -> None:
        def keep_the_words(error: MuxdeskError) -> None:
            self._chats.bridge.alert(str(error), "warning")
            self._drafts.add(chat_id, (text,))

        attached = (part for part in draft.parts if not isinstance(part, Text))
        work = self._chats.bridge.service.chat.edit_queued(
            chat_id, replace(draft, parts=(text, *attached))
        )
        self._chats.bridge.run(work, failed=keep_the_words, owner=self)

    def _show(self) -> None:
        now = (self._chats.live.queue, self._chats.activity == "idle")
        if now != (self.queue, self._idle):
            self.queue, self._idle = now
            clear_layout(self._rows)
            for draft in self.queue:
                self._rows.addWidget(self._row(draft))
            self._fit()
            self.setVisible(bool(self.queue))

    def _fit(self) -> None:
        step = current_theme().px(_ROW_HEIGHT) + Space.XS
        self.setFixedHeight(max(0, min(len(self.queue), _ROWS_SHOWN) * step - Space.XS))

    def _row(self, draft: Draft) -> Panel:
        chat, chat_id, run = (
            self._chats.bridge.service.chat,
            self._chats.current_id,
            self._chats.bridge.run,
        )
        attached = sum(not isinstance(part, Text) for part in draft.parts)
        icon, state = _KINDS[draft.kind]
        # After a stop or an error, nothing is under way that the message could follow.
        state = "Not sent yet" if self._idle else state
        note = f"{format_count(attached, 'attachment')} · {state}" if attached else state
        line = row(
            IconLabel(icon, "text_faint", 14),
            Space.XS,
            ElidedLabel(text_of(draft.parts), "muted"),
            STRETCH,
            Label(note, "caption"),
            _button("arrow-up", "Send now", lambda: run(chat.send_queued(chat_id, draft.id))),
            _button("edit", "Edit queued message", lambda: self.edit(draft)),
            _button(
                "close", "Cancel queued message", lambda: run(chat.cancel_queued(chat_id, draft.id))
            ),
            spacing=Space.XS,
            margins=(Space.M, 0, Space.XS, 0),
        )
        return Panel("card", line)


def _button(icon_name: str, label: str, action: Callable[[], object]) -> IconButton:
    button = IconButton(icon_name, label, size=22)
    button.clicked.connect(action)
    return button
