"""The answers to an approval request. They are real widgets, for the keyboard's sake."""

from collections.abc import Callable
from functools import partial
from itertools import count, pairwise

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.labels import short_line
from muxdesk.conversation.approvals import ApprovalRequest, Choice, Decision
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel
from muxdesk.ui.widgets.layout import Divider, column, row
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_LABEL_CHARS = 32
_serials = count()


class ApprovalBar(QWidget):
    decided = Signal(str, object)
    # One of its own buttons decided, and not a shortcut.
    pressed = Signal()

    def __init__(self, request: ApprovalRequest, parent: QWidget) -> None:
        super().__init__(parent)
        self.request = request
        # Gets the request's id, and returns True if it has denied it with a typed reason.
        self.deny_with_reason: Callable[[str], bool] = lambda request_id: False
        # Orders the requests that are open together, and stays put when one of them closes.
        self.serial = next(_serials)
        self.setAccessibleName(request.title)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        allow, self._always, deny = Button("Allow", "primary"), Button("Always ▾"), Button("Deny")
        self._always.setAccessibleName("Always")
        allow.setToolTip(with_own_keys("Allow this once  (Alt+Y)"))
        deny.setToolTip(with_own_keys("Deny  (Alt+N)"))
        allow.clicked.connect(partial(self._press, "once"))
        deny.clicked.connect(partial(self._press, "deny"))
        self._always.clicked.connect(self._offer_lasting_answers)
        self.stops = [allow, self._always, deny] if _lasting_answers(request) else [allow, deny]
        self.title = ElidedLabel("", "muted")
        self.setLayout(line := row(*self.stops, Space.XS, self.title))
        line.setStretchFactor(self.title, 1)
        for earlier, later in pairwise([parent, *self.stops]):
            QWidget.setTabOrder(earlier, later)
            later.installEventFilter(self)
        self.hide()

    def show_title(self, shown: bool) -> None:
        """For when the card's own has scrolled out of view."""
        self.title.setText(f"↑ {reveal(self.request.title).text}" if shown else "")

    def decide(self, choice: Choice) -> None:
        if choice != "deny" or not self.deny_with_reason(self.request.id):
            self.decided.emit(self.request.id, Decision(choice))

    def fit(self, width: int) -> int:
        return self.sizeHint().height()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # The next request appears where the last one was, and must not take its second click.
        return event.type() == QEvent.Type.MouseButtonDblClick

    def _offer_lasting_answers(self) -> None:
        popup = ChoicePopup(self._always, _lasting_answers(self.request), name="Always", width=380)
        popup.chosen.connect(self._press)
        popup.open()

    def _press(self, choice: Choice, _checked: bool = False) -> None:
        self.decide(choice)
        self.pressed.emit()


def _lasting_answers(request: ApprovalRequest) -> list[Option]:
    """Each says in full what it allows beyond the call that is asked about."""
    prefixes = ", ".join(f"“{reveal(prefix).text}”" for prefix in request.prefixes)
    rule = request.always_covers or f"commands in this folder that start with {prefixes}"
    ruled = f" “{_shortened('”, “'.join(request.prefixes))}”" if prefixes else ""
    session = _shortened(request.session_label or "this")
    until = f"Covers {reveal(request.session_covers).text}, until you revoke it or quit."
    reads = "Covers commands that only look at a chat's folder, such as ls and git status."
    answers = (
        Option("always", f"Always allow{ruled}", about=f"Covers {rule}."),
        Option("reads", "Always allow reads", about=reads),
        Option("session", f"Allow {session} in this chat", about=until),
    )
    return [each for each in answers if each.value in request.choices]


def _shortened(text: str) -> str:
    return short_line(reveal(text).text, _LABEL_CHARS)


class ApprovalDock(QWidget):
    """Keeps a long request's title and answers in view while the user scrolls through it."""

    chosen = Signal(bool)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.title = ElidedLabel("", "muted")
        allow, deny = Button("Allow", "primary"), Button("Deny")
        line = row(allow, deny, Space.XS, self.title, margins=(Space.XL, Space.S))
        line.setStretchFactor(self.title, 1)
        self.setLayout(column(Divider(), line, spacing=0))
        self.setAccessibleName("Request in view")
        allow.clicked.connect(lambda: self.chosen.emit(True))
        deny.clicked.connect(lambda: self.chosen.emit(False))
        self.hide()
