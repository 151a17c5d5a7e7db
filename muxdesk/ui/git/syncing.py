"""Pulling, pushing and switching, with their progress and the questions that they raise."""

from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from PySide6.QtWidgets import QApplication, QPlainTextEdit, QTextEdit, QWidget
from shiboken6 import isValid

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import (
    BehindError,
    Branch,
    DivergedError,
    Joining,
    RemoteError,
    Standing,
)
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup, Popup
from muxdesk.ui.widgets.toast import Toasts


def place_of(chats: Chats) -> str:
    """What names the repository of the chat in view to the service."""
    if not chats.current.folder:
        raise MuxdeskError("This chat has no folder, so it is not in a git repository.")
    return chats.current.folder if chats.current_id == NEW_CHAT else chats.current_id


def branch_options(branches: Sequence[Branch], current: str | None) -> list[Option]:
    """A remote branch is left out where a local one stands for it."""
    local = {each.name for each in branches if not each.remote}
    return [
        Option(
            each.name,
            each.name,
            "in another checkout" * bool(each.used_in),
            icon="globe" if each.remote else "branch",
            checked=each.name == current,
        )
        for each in branches
        if not each.remote or each.name.removeprefix(f"{each.remote}/") not in local
    ]


class Syncing:
    """For the chat that is in view now. `open_log` and `suggest` get its id first."""

    def __init__(
        self,
        window: QWidget,
        chats: Chats,
        toasts: Toasts,
        open_log: Callable[[str, str], object],
        suggest: Callable[[str, str], object],
    ) -> None:
        self._window, self._chats, self._toasts = window, chats, toasts
        self._open_log, self._suggest = open_log, suggest
        self._where, self._chat_id = place_of(chats), chats.current_id
        self._focused: QWidget | None = None
        self._repository = chats.bridge.service.repository

    def switch(self, name: str, *, create: bool = False) -> None:
        self._run("", self._repository.switch(self._where, name, create=create), "")

    def pull(self, how: Joining | None = None) -> None:
        self._run("Pulling…", self._repository.pull(self._where, how), "There is nothing to pull.")

    def push(self, then: Callable[[], object] | None = None) -> None:
        def push_to(remote: str) -> None:
            work = self._repository.push(self._where, remote)
            self._run("Pushing…", work, "There is nothing to push.", then)

        def choose_remote(standing: Standing) -> None:
            if standing.remote or not (standing.remotes and standing.head.branch):
                push_to(standing.remote)
                return
            options = [Option(each, f"Push to {each}", icon="upload") for each in standing.remotes]
            popup = ChoicePopup(self._window, options, name="Remotes", width=340)
            popup.chosen.connect(push_to)
            popup.open()

        work = self._repository.standing(self._where)
        self._chats.bridge.run(work, choose_remote, owner=self._window)

    def _run(
        self,
        doing: str,
        work: Coroutine[Any, Any, str],
        nothing: str,
        then: Callable[[], object] | None = None,
    ) -> None:
        chats, self._focused = self._chats, QApplication.focusWidget()

        def ended(outcome: str | MuxdeskError) -> None:
            if progress and isValid(progress):
                progress.dismiss()
            if isinstance(outcome, MuxdeskError):
                self._explain(outcome)
                return
            is_told = self._where == chats.current_id and chats.activity == "idle"
            if not (outcome and is_told):
                self._toasts.show(outcome or nothing)
            if then:
                then()

        running = chats.bridge.run(work, ended, ended, owner=self._window)
        progress = self._toasts.show(doing, action=("Stop", running.cancel)) if doing else None
        if progress:
            progress.show_progress(doing)

    def _explain(self, error: MuxdeskError) -> None:
        if isinstance(error, BehindError):
            self._ask("The remote branch has moved on", str(error), [("Pull", self.pull)])
        elif isinstance(error, DivergedError):
            request = (
                f"Merge {error.upstream} into this branch, resolve the conflicts so that both "
                "sides' changes hold, and commit the merge."
            )
            ways = [(way.capitalize(), partial(self.pull, way)) for way in error.ways]
            resolve = "Ask the model to resolve it", partial(self._suggest, self._chat_id, request)
            self._ask("The branches have diverged", str(error), ways or [resolve])
        elif isinstance(error, RemoteError) and error.log_id:
            log = partial(self._open_log, self._chat_id, error.log_id)
            self._toasts.show(str(error), "error", ("Log", log))
        else:
            self._chats.bridge.show_error(error)

    def _has_moved_on(self) -> bool:
        focused = QApplication.focusWidget()
        is_typing = isinstance(focused, QPlainTextEdit | QTextEdit) and bool(focused.toPlainText())
        is_elsewhere = (
            focused not in (self._focused, None) or self._chat_id != self._chats.current_id
        )
        return is_typing or is_elsewhere

    def _ask(
        self, title: str, text: str, answers: Sequence[tuple[str, Callable[[], object]]]
    ) -> None:
        """The first answer is the filled button."""
        if self._has_moved_on():
            # Or the keys that the user is typing would answer it.
            self._toasts.show(text, "warning", answers[0])
            return
        cancel, line = Button("Cancel", "ghost"), row(STRETCH)
        words = Label(title, "heading"), Label(text, "muted", wrap=True)
        popup = Popup(self._window, column(*words, line, margins=Space.L), 440)
        line.addWidget(cancel)
        cancel.clicked.connect(popup.dismiss)
        for at, (label, answer) in reversed(list(enumerate(answers))):
            line.addWidget(button := Button(label, "default" if at else "primary"))
            button.clicked.connect(popup.dismiss)
            button.clicked.connect(lambda _=False, answer=answer: answer())
        popup.open()
