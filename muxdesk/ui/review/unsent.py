"""A chat's comments that are not sent yet. Changes and the file viewer show the same ones."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Attachment
from muxdesk.protocol import comments
from muxdesk.protocol.comments import Comment
from muxdesk.protocol.routing import host_of
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.review.commenting import Commenting
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.layout import row

_MOST_LISTED = 20


class UnsentComments(QObject):
    changed = Signal()
    sent = Signal()
    # A new chat has nowhere to send them yet, so they go with its first message.
    attach_requested = Signal(object)

    def __init__(self, bridge: Bridge, parent: QObject) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self._session_id: str | None = None
        self._views: list[Commenting] = []
        self.written: list[Comment] = []
        self.discarded: list[Comment] = []

    @property
    def status(self) -> str:
        return f"{format_count(len(self.written), 'comment')} not sent yet" if self.written else ""

    def show_in(self, view: Commenting) -> None:
        self._views.append(view)
        view.set_comments(self.written)
        view.edited.connect(lambda: self._keep(view.written))

    def show_session(self, session_id: str | None) -> None:
        self._finish()
        self._session_id, self.discarded = session_id, []
        self._show([])
        stored = self._bridge.service.sessions.state(comments.state_key(session_id or ""))
        self._bridge.run(stored, partial(self._on_read, session_id), owner=self)

    def swap_discarded(self) -> None:
        self._finish()
        restored, self.discarded = [] if self.written else self.discarded, self.written
        self._keep(restored)

    def send(self) -> None:
        self._finish()
        session_id, unsent, chat = self._session_id, self.written, self._bridge.service.chat

        def refused(error: MuxdeskError) -> None:
            self._settle(session_id, unsent, are_sent=False)
            self._bridge.show_error(error)

        def on_sent(_: None) -> None:
            if host_of(session_id):
                # They are kept on this computer, where the host cannot drop them.
                self._settle(session_id, unsent, are_sent=True)
            self.sent.emit()

        def attach(text: str) -> None:
            self._store(None, [])
            self.sent.emit()
            self.attach_requested.emit(Attachment(format_count(len(unsent), "comment"), text))

        if unsent:
            # They leave the view at once, so that a second click sends nothing.
            self.discarded = []
            self._show([])
        if unsent and session_id:
            work = chat.send_review(session_id, unsent)
            self._bridge.run(work, on_sent, refused, owner=self)
        elif unsent:
            self._bridge.run(chat.review_text(None, unsent), attach, refused, owner=self)

    def _settle(self, session_id: str | None, batch: list[Comment], *, are_sent: bool) -> None:
        """While a host took its time, the user may have written more, left, or come back."""
        sessions, key = self._bridge.service.sessions, comments.state_key(session_id or "")

        def settled(held: list[Comment]) -> list[Comment]:
            return [*(() if are_sent else batch), *(each for each in held if each not in batch)]

        async def store() -> None:
            held = comments.load(await sessions.state(key))
            await sessions.set_state(key, comments.dump(settled(held)))

        if session_id == self._session_id:
            self._keep(settled(self.written))
        else:
            self._bridge.run(store())

    def _finish(self) -> None:
        for view in self._views:
            view.finish()

    def _on_read(self, session_id: str | None, stored: str | None) -> None:
        if session_id == self._session_id and (found := comments.load(stored)):
            self._show([*(each for each in found if each not in self.written), *self.written])

    def _keep(self, written: list[Comment]) -> None:
        self._show(written)
        self._store(self._session_id, written)

    def _store(self, session_id: str | None, written: list[Comment]) -> None:
        key = comments.state_key(session_id or "")
        self._bridge.run(self._bridge.service.sessions.set_state(key, comments.dump(written)))

    def _show(self, written: list[Comment]) -> None:
        self.written = written
        for view in self._views:
            # A new one that is being written has no text yet.
            view.set_comments([*written, *(each for each in view.placed if not each.text)])
        self.changed.emit()


class CommentButtons(QWidget):
    # Before a click hides the button that has the focus.
    acting = Signal()

    def __init__(self, unsent: UnsentComments) -> None:
        super().__init__()
        self._unsent = unsent
        self._restore = Button("Restore comments", "ghost")
        self._discard, self._send = Button("Discard", "ghost"), Button("Send", "primary")
        self.setLayout(row(self._restore, self._discard, self._send, spacing=Space.XS))
        for button in (self._restore, self._discard, self._send):
            button.clicked.connect(self.acting)
            button.clicked.connect(unsent.send if button is self._send else unsent.swap_discarded)
        unsent.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        written = self._unsent.written
        self._restore.setVisible(bool(self._unsent.discarded) and not written)
        self._send.set_text(f"Send {format_count(len(written), 'comment')}")
        places = (f"{c.path.rpartition('/')[2]}:{c.lines}" for c in written[:_MOST_LISTED])
        self._send.setToolTip(plain_tooltip("\n".join(places)))
        for button in (self._discard, self._send):
            button.setVisible(bool(written))
