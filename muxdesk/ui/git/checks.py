"""A pull request's checks, and handing a failed one's log to the model."""

from collections.abc import Callable
from functools import partial
from itertools import count

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import Check, Proposal, PullRequest
from muxdesk.ui.chats import Chats
from muxdesk.ui.git.branch_menu import remember
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.widgets.buttons import Button, ButtonKind, IconButton
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, Scrolled, clear_layout, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts

POLL_MS = 20_000
# An hour for those that run. Some take a minute to appear at all.
_MOST_POLLS, _POLLS_FOR_NONE = 180, 4
_ROWS_SHOWN, _ROW_HEIGHT = 8, 32
_MARKS = {
    "failed": ("error", "danger"),
    "running": ("clock", "text_muted"),
    "passed": ("check", "text_muted"),
    "skipped": ("minus", "text_faint"),
}
_SEND = "Send log to the model"


def _send_log(chats: Chats, chat_id: str, check: Check) -> None:
    chats.open(chat_id)
    chats.bridge.run(chats.bridge.service.pull_requests.send_log(chat_id, check))


def watch_checks(chats: Chats, toasts: Toasts, chat_id: str) -> None:
    """After a push or a new pull request: says when one fails, or when all have passed."""
    for earlier in toasts.findChildren(QTimer, f"checks {chat_id}"):
        earlier.deleteLater()
    timer, polls, failures = QTimer(toasts, interval=POLL_MS, singleShot=True), count(1), count(1)
    timer.setObjectName(f"checks {chat_id}")

    def on_read(found: Proposal) -> None:
        made = found.existing
        remember(chats, chat_id, found.standing.head.branch, made)
        checks = made.checks if made else ()
        states = {each.state for each in checks}
        if made and "failed" in states:
            first = checks[0]
            send = ("Send log", partial(_send_log, chats, chat_id, first)) if first.job_id else None
            toasts.show(f"“{first.name}” failed on pull request #{made.number}.", "error", send)
        elif made and states and "running" not in states:
            toasts.show(f"Pull request #{made.number}: {made.summary}.")
        elif made and next(polls) < (_MOST_POLLS if states else _POLLS_FOR_NONE):
            timer.start()

    def on_failed(_: MuxdeskError) -> None:
        if next(failures) < _POLLS_FOR_NONE:
            timer.start()

    def poll() -> None:
        work = chats.bridge.service.pull_requests.proposal(chat_id)
        chats.bridge.run(work, on_read, on_failed, owner=timer)

    timer.timeout.connect(poll)
    timer.start()


class ChecksDialog(Popup):
    """`another` opens a new pull request, once this one is over."""

    def __init__(
        self, window: QWidget, chats: Chats, made: PullRequest, another: Callable[[], object] | None
    ) -> None:
        content = column(margins=Space.L)
        super().__init__(window, content, 520)
        self._chats, self._chat_id, self._another = chats, chats.current_id, another
        self._made: PullRequest | None = None
        self._heading, self._summary = ElidedLabel("", "heading"), Label(role="muted", wrap=True)
        self._rows, self._buttons = column(spacing=0), row()
        self._list = Scrolled(self._rows)
        self._list.viewport().setAutoFillBackground(False)
        for widget in (self._heading, self._summary, self._list):
            content.addWidget(widget)
        content.addLayout(self._buttons)
        self._show(made)
        timer = QTimer(self, interval=POLL_MS)
        timer.timeout.connect(self._poll)
        timer.start()

    def _poll(self) -> None:
        work = self._chats.bridge.service.pull_requests.proposal(self._chat_id)
        self._chats.bridge.run(work, self._on_read, self._on_failed)

    def _on_read(self, found: Proposal) -> None:
        if found.existing:
            self._show(found.existing)

    def _on_failed(self, error: MuxdeskError) -> None:
        self._summary.setText(f"This may be out of date. {error}")
        self.place()

    def _show(self, made: PullRequest) -> None:
        self._heading.setText(f"#{made.number} {made.title}")
        self._summary.setText(f"{'Draft, ' * (made.state == 'draft')}{made.summary}".capitalize())
        if made == self._made:
            return
        self._made = made
        self.setFocus()
        clear_layout(self._rows)
        clear_layout(self._buttons)
        fixable = [each for each in made.checks if each.state == "failed" and each.job_id]
        for check in made.checks:
            self._rows.addWidget(self._row(check, can_send=len(fixable) > 1 and check in fixable))
        self._list.setFixedHeight(
            min(len(made.checks), _ROWS_SHOWN) * current_theme().px(_ROW_HEIGHT)
        )
        self._list.setVisible(bool(made.checks))
        steps: list[tuple[str, Callable[[], object]]] = [
            ("Open in the browser", partial(open_link, made.url))
        ]
        if fixable:
            label = _SEND if len(fixable) == 1 else "Send the first log to the model"
            steps.append((label, partial(_send_log, self._chats, self._chat_id, fixable[0])))
        elif self._another and made.state in ("merged", "closed"):
            steps.insert(0, ("Open another…", self._another))
        self._buttons.addStretch()
        for step in steps:
            button = self._button(*step, "primary" if step is steps[-1] else "default")
            self._buttons.addWidget(button)
            button.show()
        self.place()

    def _row(self, check: Check, *, can_send: bool) -> QWidget:
        name = ElidedLabel(check.name, "body" if check.state == "failed" else "muted")
        name.setAccessibleName(f"{check.name}, {check.state}")
        line, widget = row(IconLabel(*_MARKS[check.state]), name, STRETCH), QWidget()
        if can_send:
            send = partial(_send_log, self._chats, self._chat_id, check)
            line.addWidget(self._button("Send log", send, "ghost"))
        if check.url and check.state == "failed":
            line.addWidget(page := IconButton("open-file", f"Open {check.name} in the browser"))
            page.clicked.connect(lambda: open_link(check.url))
        widget.setLayout(line)
        widget.setFixedHeight(current_theme().px(_ROW_HEIGHT))
        return widget

    def _button(self, label: str, action: Callable[[], object], kind: ButtonKind) -> Button:
        button = Button(label, kind)
        button.clicked.connect(self.dismiss)
        button.clicked.connect(lambda: action())
        return button
