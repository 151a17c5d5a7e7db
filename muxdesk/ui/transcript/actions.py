"""What the transcript's controls do."""

import os
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Image, Text, UserPart
from muxdesk.conversation.sessions import Entry
from muxdesk.protocol.client import RemoteService
from muxdesk.protocol.file_lines import FileLine, linked_file
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.editor import open_in_editor, open_in_viewer
from muxdesk.ui.transcript.approval_bar import ApprovalBar
from muxdesk.ui.transcript.editor import MessageEditor
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.transcript.state import Fold, State
from muxdesk.ui.widgets.model_picker import ModelPopup

if TYPE_CHECKING:
    from concurrent.futures import Future

    from muxdesk.protocol.changes import UndoPreview
    from muxdesk.ui.pictures.pixels import Pixels

_MOST_PIXELS = QSize(1520, 960)


class Actions(QObject):
    # The state changed. After `opened`, the view must hold still even if it is at the bottom.
    changed = Signal()
    opened = Signal()
    turn_started = Signal()
    # With the depth from which the branch is about to differ.
    stepping = Signal(int)
    editor_opened = Signal(int, object)
    copied = Signal()
    log_requested = Signal(str, object)
    changes_requested = Signal(str)
    # The chat's id, what undoing its files would do, and what to call once the user has chosen.
    undo_offered = Signal(str, object, object)
    session_requested = Signal(str)
    settings_requested = Signal(str)

    def __init__(self, bridge: Bridge, state: State, host: QWidget) -> None:
        """`host` is the parent of the widgets that sit among the blocks."""
        super().__init__(host)
        self._bridge, self._state, self._host = bridge, state, host
        # The Markdown file that relative links start from. In a chat, they start from its folder.
        self.beside = ""
        # Where the keyboard goes back to once an approval is answered, such as the composer.
        self.focus_to_restore: QWidget | None = None

    @property
    def _service(self) -> RemoteService:
        return self._bridge.service

    def toggle(self, fold: Fold) -> None:
        self._state.folds[fold] = not self._state.folds.get(fold, False)
        self.opened.emit()

    def toggle_run(self, fold: Fold, inside: list[Fold]) -> None:
        if self._state.folds.get(fold):
            for each in inside:
                self._state.folds.pop(each, None)
        self.toggle(fold)

    def follow(self, link: str) -> None:
        if place := linked_file(link):
            self.view_file(*place[:2])
        else:
            open_link(link, self._bridge, self._state.session_id)

    def view_file(self, path: str, line: int | None = None) -> None:
        open_in_viewer(self._bridge, FileLine(self._path_of(path), line))

    def edit_file(self, place: FileLine) -> None:
        path, session_id = self._path_of(place.path), self._state.session_id
        open_in_editor(self._bridge, path, place.line, place.column, session_id=session_id)

    def _path_of(self, linked: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(self.beside), linked))

    def picture(self, path: str) -> "tuple[Future[Pixels | str], Callable[[], object]]":
        """Starts to load one that Markdown names. The service refuses all but the project's."""
        from muxdesk.ui.pictures.pixels import pixels_of

        async def load() -> "Pixels | str":
            session_id = self._state.session_id or None
            data = await self._service.viewer.picture(session_id, path, self.beside or None)
            return await pixels_of(data, path, _MOST_PIXELS)

        return self._bridge.run(load(), failed=lambda _: None), partial(self.view_file, path)

    def copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.copied.emit()

    def regenerate(self, message: Message, model: str | None = None) -> None:
        work = partial(self._service.chat.regenerate, self._state.session_id, message.id, model)
        self._offer_rewind(message, lambda: self._start_turn(work()))

    def regenerate_with(self, message: Message) -> None:
        then = partial(self.regenerate, message)
        ModelPopup(self._bridge, self._host.window(), message.model or "", then).open()

    def resume(self) -> None:
        self._start_turn(self._service.chat.resume(self._state.session_id))

    def stop(self) -> None:
        self._bridge.run(self._service.chat.stop(self._state.session_id))

    def send_to_background(self, process_id: str) -> None:
        self._bridge.run(self._service.jobs.to_background(self._state.session_id, process_id))

    def fork(self, message: Message) -> None:
        self._bridge.run(
            self._service.sessions.fork(self._state.session_id, message.id),
            lambda session: self.session_requested.emit(session.id),
            owner=self,
        )

    def step_to(self, entry: Entry, sibling_id: str) -> None:
        self.stepping.emit(entry.message.depth)
        self._bridge.run(self._service.sessions.switch_branch(self._state.session_id, sibling_id))

    def undo_compaction(self, message: Message) -> None:
        self._bridge.run(self._service.compaction.undo(self._state.session_id, message.id))

    def undo_shelving(self, message: Message) -> None:
        self._bridge.run(self._service.compaction.unshelve(self._state.session_id, message.id))

    def edit(self, message: Message) -> None:
        session_id = self._state.session_id
        kept = [part for part in message.parts if isinstance(part, Image | Attachment)]

        def send(text: str) -> None:
            text_first = any(isinstance(part, Text) for part in message.parts[:1])
            parts: tuple[UserPart, ...] = (Text(text), *kept) if text_first else (*kept, Text(text))
            work = partial(self._service.chat.edit, session_id, message.id, parts)
            close = partial(self._close_editor, message.id)
            self._offer_rewind(message, lambda: self._start_turn(work(), close))

        editor = MessageEditor(
            message.text, "Edited message", "Resend", self._host, enter_submits=True
        )
        self._open_editor(message, editor, send)

    def edit_summary(self, message: Message) -> None:
        session_id = self._state.session_id

        def save(text: str) -> None:
            work = self._service.compaction.edit_summary(session_id, message.id, text)
            self._bridge.run(work, lambda _: self._close_editor(message.id), owner=self)

        summary = self._state.summaries.get(message.id) or message.text
        self._state.folds[message.id, 0] = True
        editor = MessageEditor(
            summary, "Edited summary", "Save summary", self._host, enter_submits=False
        )
        self._open_editor(message, editor, save)

    def sync_approvals(self) -> None:
        """Gives each open request its buttons, and removes those of closed ones."""
        bars = self._state.approval_bars
        requests = {request.id: request for request in self._state.live.approvals}
        for request_id in bars.keys() - requests.keys():
            self._discard(bars.pop(request_id))
        for request_id, request in requests.items():
            if request_id not in bars:
                bars[request_id] = ApprovalBar(request, self._host)
                bars[request_id].decided.connect(self._answer)

    def _answer(self, request_id: str, decision: Decision) -> None:
        self._bridge.run(self._service.chat.answer(self._state.session_id, request_id, decision))

    def _open_editor(
        self, message: Message, editor: MessageEditor, submit: Callable[[str], None]
    ) -> None:
        """The editor closes only once its text is stored, so a refusal loses nothing."""
        if message.id in self._state.editors:
            editor.deleteLater()
        else:
            self._state.editors[message.id] = editor
            editor.submitted.connect(submit)
            editor.cancelled.connect(partial(self._close_editor, message.id))
            editor.grown.connect(self.changed)
        self.editor_opened.emit(message.depth, self._state.editors[message.id])

    def _close_editor(self, message_id: str) -> None:
        if (editor := self._state.editors.pop(message_id, None)) is not None:
            self._discard(editor)
            self.changed.emit()

    def _discard(self, widget: QWidget) -> None:
        # Qt would hand the focus to the next button, which may approve something else.
        focused = self._host.window().focusWidget()
        if focused is not None and widget.isAncestorOf(focused):
            earlier, self.focus_to_restore = self.focus_to_restore, None
            (earlier if earlier is not None and isValid(earlier) else self._host).setFocus()
        widget.hide()
        widget.deleteLater()

    def _offer_rewind(self, message: Message, go_on: Callable[[], None]) -> None:
        """A new branch leaves the files as the old one had them, unless the user says otherwise."""
        session_id = self._state.session_id

        def ask(preview: "UndoPreview") -> None:
            if not preview.outcomes or self._state.live.activity != "idle":
                for note in preview.notes:
                    self._bridge.alert(note, "warning")
                go_on()
                return
            self.undo_offered.emit(session_id, preview, go_on)

        work = self._service.changes.preview_rewind(session_id, message.id)
        self._bridge.run(work, ask, owner=self)

    def _start_turn(
        self, work: Coroutine[Any, Any, None], then: Callable[[], None] | None = None
    ) -> None:
        def started(_: None) -> None:
            if then is not None:
                then()
            self.turn_started.emit()

        self._bridge.run(work, started, owner=self)
