"""Above the composer: the model's to-do list for the chat in view."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.sessions import Todo, TodoStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import Panel, Scrolled, clear_layout, column, row

# They differ in shape, not in colour alone.
_MARKS: dict[TodoStatus, tuple[str, str, str]] = {
    "pending": ("circle", "text_faint", "to do"),
    "in_progress": ("arrow-right", "accent_text", "in progress"),
    "completed": ("check", "success", "done"),
}
_ROW_HEIGHT = 22
_ROWS_SHOWN = 5
_ROOMY_HEIGHT = 700


class TodoCard(Panel):
    """One line with the step in hand, which opens into the whole list."""

    def __init__(self, chats: Chats) -> None:
        self._title, self._count = ElidedLabel(role="muted"), Label(role="caption")
        self._toggle = IconButton("chevron-up", "Show the to-do list", size=22)
        heading = row(IconLabel("checklist", "text_faint", 14), self._title, self._count)
        heading.addWidget(self._toggle)
        heading.setStretchFactor(self._title, 1)
        self._rows = column(spacing=0)
        self._list = Scrolled(self._rows)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        margins = (Space.M, Space.XS, Space.XS, Space.XS)
        super().__init__("card", column(heading, self._list, spacing=0, margins=margins))
        self.setAccessibleName("To-do list")
        self._chats = chats
        # What the user has chosen for a chat. Otherwise it opens for work, if there is room.
        self._opened: dict[str, bool] = {}
        self._shown: object = None
        self._toggle.clicked.connect(self.toggle)
        current_theme().changed.connect(self.refresh)

    def toggle(self) -> None:
        self._opened[self._chats.current_id] = self._list.isHidden()
        self.refresh()

    def refresh(self) -> None:
        todos, theme = self._chats.current.todos or (), current_theme()
        left = [todo for todo in todos if todo.status != "completed"]
        has_room = self.window().height() >= theme.px(_ROOMY_HEIGHT)
        is_open = self._opened.get(self._chats.current_id, bool(left) and has_room)
        if self._shown == (todos, is_open, theme.zoom):
            return
        self._shown = (todos, is_open, theme.zoom)
        in_hand = next((todo for todo in left if todo.status == "in_progress"), None)
        in_hand = in_hand or next(iter(left), None)
        self._title.setText(in_hand.content if in_hand and not is_open else "To-do list")
        self._count.setText(f"{len(todos) - len(left)} of {len(todos)} done")
        arrow, verb = ("chevron-down", "Hide") if is_open else ("chevron-up", "Show")
        self._toggle.set_icon(arrow, f"{verb} the to-do list")
        clear_layout(self._rows)
        for todo in todos:
            self._rows.addWidget(_row(todo))
        step = theme.px(_ROW_HEIGHT)
        self._list.setFixedHeight(min(len(todos), _ROWS_SHOWN) * step)
        self._list.setVisible(is_open)
        self.setVisible(bool(todos))
        # The step in hand is second in view, once the rows have their places.
        top = step * max(0, todos.index(in_hand) - 1) if in_hand else 0
        QTimer.singleShot(0, self, lambda: self._list.verticalScrollBar().setValue(top))


def _row(todo: Todo) -> QWidget:
    icon, colour, state = _MARKS[todo.status]
    text = ElidedLabel(todo.content, "body" if todo.status == "in_progress" else "muted")
    text.setToolTip(plain_tooltip(todo.content))
    text.setAccessibleName(f"{todo.content}, {state}")
    line = row(IconLabel(icon, colour, 14), text)
    line.setStretchFactor(text, 1)
    widget = QWidget()
    widget.setLayout(line)
    widget.setFixedHeight(current_theme().px(_ROW_HEIGHT))
    return widget
