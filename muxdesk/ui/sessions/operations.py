"""What can be done to a stored chat, from the list, the menus or a slash command."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from muxdesk.base.labels import format_path
from muxdesk.conversation.sessions import SearchHit, Session
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.widgets.dialogs import choose_destination
from muxdesk.ui.widgets.toast import Toasts


class ChatOperations(QObject):
    def __init__(self, chats: Chats, toasts: Toasts, window: QWidget) -> None:
        super().__init__(window)
        self._chats, self._toasts, self._window = chats, toasts, window
        self._run = chats.bridge.run
        self._deleted: list[str] = []

    def toggle_pin(self, session: Session) -> None:
        self._chats.update(session.id, pinned=not session.pinned, archived=False)

    def toggle_archive(self, session: Session) -> None:
        if session.archived:
            self._chats.update(session.id, archived=False)
        else:
            self._minding_its_worktree(session, "Archive", partial(self._archive, session))

    def delete(self, session: Session) -> None:
        self._minding_its_worktree(session, "Delete", partial(self._delete, session))

    def _minding_its_worktree(
        self, session: Session, verb: Literal["Archive", "Delete"], then: Callable[[], None]
    ) -> None:
        if session.project is None:
            then()
            return
        from muxdesk.ui.git.worktree_dialogs import before_putting_away

        before_putting_away(self._window, self._chats, session, verb, then)

    def _archive(self, session: Session) -> None:
        self._chats.update(session.id, archived=True)
        undo = partial(self._chats.update, session.id, archived=False)
        self._toasts.show(f"Archived {_quoted(session)}", action=("Undo", undo))

    def _delete(self, session: Session) -> None:
        def offer_undo(_: None) -> None:
            self._deleted.append(session.id)
            undo = partial(self._restore, session.id)
            self._toasts.show(f"Deleted {_quoted(session)}", action=("Undo", undo))

        self._run(self._chats.bridge.service.sessions.delete(session.id), offer_undo, owner=self)

    def restore_last(self) -> None:
        if self._deleted:
            self._restore(self._deleted[-1])
        else:
            self._toasts.show("No chat has been deleted since muxdesk started.")

    def export(self, session: Session, kind: Literal["md", "json"]) -> None:
        bridge = self._chats.bridge

        def write(path: str, mask_secrets: bool = False) -> None:
            from muxdesk.ui.transfers import Transfer

            send = partial(bridge.service.sessions.send_export, session.id, kind, mask_secrets)
            Transfer(bridge, self._window, path).save(send, partial(report, path))

        def report(path: str, holds_secrets: bool) -> None:
            done = f"Exported to {format_path(path)}"
            if holds_secrets:
                mask = ("Mask them", partial(write, path, mask_secrets=True))
                self._toasts.show(f"{done}. The file holds keys or tokens.", "warning", mask)
            else:
                self._toasts.show(done)

        stem = re.sub(r"\W+", "-", session.title.lower())[:60].strip("-") or "chat"
        choose_destination(self._window, "Export chat", f"{stem}.{kind}", write)

    def jump_to(self, hit: SearchHit) -> None:
        work = self._chats.bridge.service.sessions.reveal(hit.session_id, hit.message_id)
        self._run(work, lambda _: self._chats.open(hit.session_id, hit), owner=self)

    def _restore(self, session_id: str) -> None:
        if session_id in self._deleted:
            self._deleted.remove(session_id)
            self._run(self._chats.bridge.service.sessions.restore(session_id), self._open)

    def _open(self, session: Session) -> None:
        self._chats.open(session.id)


def _quoted(session: Session) -> str:
    title = title_of(session)
    return f"“{title}”" if len(title) <= 40 else f"“{title[:39].rstrip()}…”"
