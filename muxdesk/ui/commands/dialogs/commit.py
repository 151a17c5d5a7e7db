"""Committing chosen files and hunks, with a message that the model drafts and the user can edit."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QPlainTextEdit, QWidget
from shiboken6 import isValid

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.protocol.changes import FileDiff
from muxdesk.protocol.repository import Committed, FileStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.review.hunk_picker import HunkPicker
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane

_KINDS = {"?": "new", "A": "new", "D": "deleted", "R": "renamed", "U": "conflict"}
_ROWS_SHOWN = 6
_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked
_PARTLY = Qt.CheckState.PartiallyChecked
_DIFF_HEIGHT = 380


class _Unfinished(NamedTuple):
    message: str
    left_out: set[str]
    # The chosen hunks of the files that go in only in part.
    hunks: dict[str, frozenset[str]]


# By chat and folder. It outlasts a closed dialog or a refusing hook.
_unfinished: dict[tuple[str, str], _Unfinished] = {}


def open_commit(
    chats: Chats,
    toasts: Toasts,
    pane: ChatPane,
    folder: str = "",
    ticked: Collection[str] = (),
    then: Callable[[], object] = lambda: None,
) -> None:
    """In `folder` instead of the chat's own, and perhaps with only some files `ticked`."""
    session_id, bridge = chats.current_id, chats.bridge

    def show(files: Sequence[FileStatus]) -> None:
        if not files:
            toasts.show("There is nothing to commit.")
        elif session_id == chats.current_id:
            CommitDialog(chats, toasts, pane, files, folder, ticked, then).open()

    bridge.run(bridge.service.repository.uncommitted(folder or session_id), show, owner=pane)


class CommitDialog(Popup):
    def __init__(
        self,
        chats: Chats,
        toasts: Toasts,
        pane: ChatPane,
        files: Sequence[FileStatus],
        folder: str,
        ticked: Collection[str],
        then: Callable[[], object],
    ) -> None:
        content = column(margins=Space.L)
        super().__init__(pane.window(), content, 980)
        self._toasts, self._bridge, self._then = toasts, chats.bridge, then
        self._open_log = partial(show_log, chats, pane, chats.current_id)
        self._key = self._session_id, self._folder = chats.current_id, folder
        self._paths = [each.path for each in files]
        self._drafting: Future[None] | None = None
        self._reading: Future[None] | None = None
        self._committing: Future[None] | None = None
        self._log_id = ""
        fresh = _Unfinished("", set(self._paths).difference(ticked or self._paths), {})
        message, left_out, hunks = _unfinished.get(self._key, fresh)
        self._hunks = {path: ids for path, ids in hunks.items() if path in self._paths}
        self._all = QCheckBox()
        self._files = _file_list(files, set(self._paths) - left_out, self._hunks)
        self._message = QPlainTextEdit(message, tabChangesFocus=True)
        self._message.setAccessibleName("Commit message")
        self._picker = HunkPicker()
        self._problem = Label(role="danger", wrap=True, selectable=True)
        self._output = Label(role="mono", wrap=True, selectable=True)
        self._draft, self._log = Button("Draft", "ghost", "sparkle"), Button("Log", "ghost", "log")
        self._close, self._commit = Button("Close"), Button("Commit", "primary")
        where = f"in {format_path(folder)}" if folder else chats.head.label if chats.head else ""
        content.addLayout(row(Label("Commit", "heading"), ElidedLabel(where, "muted"), STRETCH))
        self._body = QWidget()
        body = row(column(self._message, self._all, self._files), self._picker, spacing=Space.M)
        body.setStretch(0, 2)
        body.setStretch(1, 3)
        self._body.setLayout(body)
        for widget in (self._body, self._problem, self._output):
            content.addWidget(widget)
        keys = Label(with_own_keys("Ctrl+Enter commits"), "small")
        content.addLayout(row(self._draft, self._log, STRETCH, keys, self._close, self._commit))
        self.setFocusProxy(self._message)
        self._all.clicked.connect(self._tick_all)
        self._files.itemChanged.connect(self._on_ticked)
        self._files.currentRowChanged.connect(self._read_diff)
        self._picker.picked.connect(self._on_picked)
        self._message.textChanged.connect(self._refresh)
        self._draft.clicked.connect(self._start_draft)
        self._log.clicked.connect(self._show_log)
        self._commit.clicked.connect(self._start_commit)
        self._close.clicked.connect(self._stop_or_close)
        QShortcut(QKeySequence("Ctrl+Return"), self, self._commit.click)
        self._files.setCurrentRow(self._paths.index((self._chosen() or self._paths)[0]))
        self._report("")
        if not message and self._chosen():
            self._start_draft()

    def place(self) -> None:
        """The diff gives way to what a hook has said."""
        wanted = max(current_theme().px(_DIFF_HEIGHT), self.height() * 3 // 5)
        self._body.setFixedHeight(wanted)
        super().place()
        excess = self.card.height() + 2 * Space.XL - self.height()
        self._body.setFixedHeight(max(wanted - max(excess, 0), wanted // 3))
        super().place()

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop_drafting()

    def _chosen(self) -> list[str]:
        item = self._files.item
        return [path for at, path in enumerate(self._paths) if item(at).checkState() != _UNCHECKED]

    def _tick_all(self, ticked: bool) -> None:
        self._files.blockSignals(True)
        for at in range(self._files.count()):
            self._files.item(at).setCheckState(_CHECKED if ticked else _UNCHECKED)
        self._files.blockSignals(False)
        self._hunks.clear()
        self._on_ticked(self._files.currentItem())

    def _on_ticked(self, item: QListWidgetItem) -> None:
        if item.checkState() != _PARTLY:
            self._hunks.pop(self._paths[self._files.row(item)], None)
        self._picker.show_choice(self._choice())
        self._refresh()

    def _choice(self) -> Collection[str] | None:
        """Among the hunks of the file in view. None is all of them."""
        is_out = self._files.currentItem().checkState() == _UNCHECKED
        return () if is_out else self._hunks.get(self._paths[self._files.currentRow()])

    def _read_diff(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._picker.show_diff(None, None)
        path = self._paths[self._files.currentRow()]
        work = self._bridge.service.repository.difference(self._folder or self._session_id, path)
        self._reading = self._bridge.run(work, self._on_diff, owner=self)

    def _on_diff(self, diff: FileDiff | None) -> None:
        if diff and diff.entry.name == self._paths[self._files.currentRow()]:
            self._picker.show_diff(diff, self._choice())

    def _on_picked(self, ids: frozenset[str] | None) -> None:
        item = self._files.currentItem()
        if ids:
            self._hunks[self._paths[self._files.currentRow()]] = ids
        item.setCheckState(_CHECKED if ids is None else _PARTLY if ids else _UNCHECKED)
        self._on_ticked(item)

    def _refresh(self) -> None:
        chosen, message = self._chosen(), self._message.toPlainText()
        self._all.setChecked(len(chosen) == len(self._paths) and not self._hunks)
        partly = f", {len(self._hunks):,} in part" * bool(self._hunks)
        self._all.setText(f"{len(chosen):,} of {format_count(len(self._paths), 'file')}{partly}")
        self._close.set_text("Stop" if self._committing else "Close")
        self._message.setPlaceholderText("Drafting a message…" if self._drafting else "Message")
        self._draft.setEnabled(bool(chosen) and not self._drafting and not self._committing)
        self._commit.setEnabled(bool(chosen and message.strip()) and not self._committing)
        self._commit.set_text("Committing…" if self._committing else "Commit")
        # A draft that nobody touched would be stale by the next time.
        keeps = self._message.document().isModified() or self._committing or self._log_id
        if keeps or self._hunks or self._key in _unfinished:
            left_out = set(self._paths).difference(chosen)
            _unfinished[self._key] = _Unfinished(message, left_out, dict(self._hunks))

    def _report(self, problem: str, output: str = "") -> None:
        self._problem.say(problem)
        self._output.say(output)
        self._log.setVisible(bool(self._log_id))
        self._refresh()
        self.place()

    def _start_draft(self) -> None:
        self._message.setFocus()
        work = self._bridge.service.repository.draft_message(
            self._session_id, self._chosen(), dict(self._hunks), self._folder
        )
        drafted = partial(self._on_drafted, self._message.toPlainText())
        self._drafting = self._bridge.run(work, drafted, self._on_not_drafted, owner=self)
        self._report("")

    def _stop_drafting(self) -> None:
        if self._drafting is not None:
            self._drafting.cancel()
            self._drafting = None

    def _on_drafted(self, before: str, draft: str) -> None:
        self._drafting = None
        if self._message.toPlainText() == before and not self._committing:
            # As an edit, so that Undo brings back what it replaces.
            self._message.selectAll()
            self._message.insertPlainText(draft)
            self._message.document().setModified(bool(before))
            if not before:
                _unfinished.pop(self._key, None)
        self._refresh()

    def _on_not_drafted(self, error: MuxdeskError) -> None:
        self._drafting = None
        self._report(f"No message was drafted. {error}")

    def _start_commit(self) -> None:
        self._stop_drafting()
        self._message.setFocus()
        message = self._message.toPlainText()
        work = self._bridge.service.repository.commit(
            self._session_id, self._chosen(), message, dict(self._hunks), self._folder
        )
        # Hooks can take minutes, so the outcome must not depend on the dialog staying open.
        ended = partial(CommitDialog._on_ended, self)
        self._committing = self._bridge.run(work, ended, ended, owner=self._toasts)
        self._report("")

    def _stop_or_close(self) -> None:
        if self._committing:
            self._committing.cancel()
        self.dismiss()

    def _on_ended(self, outcome: Committed | MuxdeskError) -> None:
        toasts, is_open = self._toasts, isValid(self) and self.isVisible()
        self._committing = None
        if isinstance(outcome, MuxdeskError):
            self._report(str(outcome)) if is_open else self._bridge.show_error(outcome)
            if is_open:
                self._read_diff()
            return
        self._log_id = outcome.log_id
        log = ("Log", partial(self._open_log, outcome.log_id))
        if outcome.commit:
            _unfinished.pop(self._key, None)
            toasts.show(f"Committed {outcome.commit[:8]}", action=log)
            if is_open:
                self.dismiss()
                self._then()
        elif is_open:
            lines = (line[:120] for line in outcome.tail.split("\n"))
            self._report("Nothing was committed. Git or a hook refused:", "\n".join(lines))
        else:
            toasts.show("Nothing was committed. Your message is kept.", "warning", log)

    def _show_log(self) -> None:
        self.dismiss()
        self._open_log(self._log_id)


def show_log(chats: Chats, pane: ChatPane, session_id: str, log_id: str) -> None:
    chats.open(session_id)
    pane.log_requested.emit(log_id, None)


def _file_list(
    files: Sequence[FileStatus], ticked: Collection[str], partly: Collection[str]
) -> QListWidget:
    listing = QListWidget()
    listing.setAccessibleName("Files to commit")
    listing.setUniformItemSizes(True)
    listing.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    listing.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    for each in files:
        kind = next((_KINDS[letter] for letter in each.code if letter in _KINDS), "")
        item = QListWidgetItem(reveal(each.path).text + (f"  · {kind}" if kind else ""), listing)
        state = _PARTLY if each.path in partly else _CHECKED
        item.setCheckState(state if each.path in ticked else _UNCHECKED)
    listing.ensurePolished()
    listing.setFixedHeight(min(len(files), _ROWS_SHOWN) * listing.sizeHintForRow(0) + 2)
    return listing
