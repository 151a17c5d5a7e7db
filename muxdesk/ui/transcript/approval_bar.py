"""The answers to an approval request. They are real widgets, for the keyboard's sake."""

from functools import partial
from itertools import count, pairwise
from typing import assert_never

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.base.labels import short_line
from muxdesk.conversation.approvals import ApprovalRequest, Choice, Decision
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, plain_tooltip
from muxdesk.ui.widgets.layout import Divider, column, row

_LABEL_CHARS = 32
_REASON_WIDTH = 190
_serials = count()


class ApprovalBar(QWidget):
    decided = Signal(str, object)

    def __init__(self, request: ApprovalRequest, parent: QWidget) -> None:
        super().__init__(parent)
        self.request = request
        # Orders the requests that are open together, and stays put when one of them closes.
        self.serial = next(_serials)
        self.setAccessibleName(request.title)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self._allows = [self._button(each) for each in request.choices if each != "deny"]
        self._reason = QLineEdit(self, placeholderText="Tell the model why not")
        self._reason.setAccessibleName("Reason for denying")
        self._reason.returnPressed.connect(partial(self._decide, "deny"))
        self._deny = self._button("deny")
        self.stops: list[QWidget] = [*self._allows, self._reason, self._deny]
        for earlier, later in pairwise([parent, *self.stops]):
            QWidget.setTabOrder(earlier, later)
        self.hide()

    def fit(self, width: int) -> int:
        """Flows the buttons into as many lines as they need. The reason takes what is left."""
        gap, height = current_theme().px(Space.S), self._deny.sizeHint().height()
        left = top = 0
        for button in self._allows:
            wanted = min(width, button.sizeHint().width())
            if left and left + wanted > width:
                left, top = 0, top + height + gap
            button.setGeometry(left, top, wanted, height)
            left += wanted + gap
        deny_left = width - self._deny.sizeHint().width()
        left += gap
        if deny_left - gap - left < current_theme().px(_REASON_WIDTH):
            left, top = 0, top + height + gap
        self._reason.setGeometry(left, top, deny_left - gap - left, height)
        self._deny.setGeometry(deny_left, top, width - deny_left, height)
        return top + height

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # The next request appears where the last one was, and must not take its second click.
        return event.type() == QEvent.Type.MouseButtonDblClick

    def _button(self, choice: Choice) -> Button:
        button = Button(
            _label(self.request, choice), "primary" if choice == "once" else "default", parent=self
        )
        if meaning := _meanings(self.request).get(choice):
            button.setToolTip(plain_tooltip(meaning))
            button.setAccessibleDescription(meaning)
        button.installEventFilter(self)
        button.clicked.connect(partial(self._decide, choice))
        return button

    def _decide(self, choice: Choice, _checked: bool = False) -> None:
        reason = self._reason.text().strip() if choice == "deny" else ""
        self.decided.emit(self.request.id, Decision(choice, reason))


def _label(request: ApprovalRequest, choice: Choice) -> str:
    match choice:
        case "once":
            return "Allow once"
        case "reads":
            return "Always allow reads"
        case "session":
            return f"Allow {_shortened(request.session_label or 'this')} in this chat"
        case "always" if not request.prefixes:
            return "Always allow"
        case "always":
            return f"Always allow “{_shortened('”, “'.join(request.prefixes))}”"
        case "deny":
            return "Deny"
        case _:
            assert_never(choice)


def _shortened(text: str) -> str:
    return short_line(reveal(text).text, _LABEL_CHARS)


def hint(request: ApprovalRequest) -> str:
    """A rule outlasts the chat, and may not fit on its button."""
    return f"Alt+Y allows once, Alt+N denies. {_meanings(request).get('always', '')}".strip()


def _meanings(request: ApprovalRequest) -> dict[Choice, str]:
    """What each answer allows beyond the call that is asked about."""
    prefixes = ", ".join(f"“{reveal(prefix).text}”" for prefix in request.prefixes)
    covers: dict[Choice, str] = {
        "reads": "Reads are commands that only look at a chat's folder, such as ls and git status.",
        "session": f"This covers {reveal(request.session_covers).text}, until you revoke it in the "
        "header or quit.",
        "always": f"A rule covers commands in this folder that start with {prefixes}.",
    }
    if request.always_covers:
        covers["always"] = f"Always covers {request.always_covers}."
    return {choice: covers[choice] for choice in request.choices if choice in covers}


class ApprovalDock(QWidget):
    """Keeps a long request's title and answers in view while the user scrolls through it."""

    chosen = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._title = ElidedLabel("", "strong")
        allow, deny = Button("Allow once", "primary"), Button("Deny")
        icon = IconLabel("shield", "text_muted", 14)
        line = row(icon, self._title, allow, deny, margins=(Space.XL, Space.S))
        line.setStretchFactor(self._title, 1)
        self.setLayout(column(Divider(), line, spacing=0))
        self.setAccessibleName("Request in view")
        allow.clicked.connect(lambda: self.chosen.emit("once"))
        deny.clicked.connect(lambda: self.chosen.emit("deny"))
        self.hide()

    def show_request(self, request: ApprovalRequest | None) -> None:
        self._title.setText(reveal(request.title).text if request else "")
        self.setVisible(request is not None)
