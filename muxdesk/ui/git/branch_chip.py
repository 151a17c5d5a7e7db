"""The header's branch, and what can be done with it."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QSize, Signal

from muxdesk.base.labels import format_path
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

if TYPE_CHECKING:
    from muxdesk.protocol.repository import Head

_WIDEST = 160
_COMMIT = Option("commit", "Commit…", icon="check")
_IN_A_WORKTREE = (
    Option("bring_work_back", "Bring the work back…", icon="download"),
    Option("remove_worktree", "Remove worktree…", icon="trash"),
)


class BranchChip(Chip):
    # With a command's id.
    command_chosen = Signal(str)

    def __init__(self, chats: Chats) -> None:
        super().__init__("Branch", "branch")
        self._chats = chats
        self._folder: str | None = None
        self._head: Head | None = None
        self._read_for: object = None
        self.hide()
        self.clicked.connect(self.open)
        chats.changed.connect(self._refresh)

    def open(self) -> None:
        chats = self._chats
        options = [] if chats.current_id == NEW_CHAT else [_COMMIT]
        options += _IN_A_WORKTREE if chats.current.project and options else self._starts()
        popup = ChoicePopup(self, options, name="Branch actions", width=340)
        popup.chosen.connect(self.command_chosen)
        popup.open()

    def sizeHint(self) -> QSize:
        """A long name must leave the title its room."""
        wanted = super().sizeHint()
        return QSize(min(wanted.width(), current_theme().px(_WIDEST)), wanted.height())

    def event(self, event: QEvent) -> bool:
        # The user may have switched branches in a terminal.
        if event.type() == QEvent.Type.WindowActivate:
            self._read_for = None
        return super().event(event)

    def _starts(self) -> list[Option]:
        is_new, start = self._chats.current_id == NEW_CHAT, self._chats.worktree_start
        here = Option("use_checkout", "Work in this checkout", icon="folder", checked=not start)
        clean = Option(
            "use_worktree",
            "Work in a new worktree",
            about="Its own branch and files, from the last commit.",
            icon="branch",
            checked=start == "clean",
        )
        with_changes = Option(
            "use_worktree_with_changes",
            "New worktree with my changes",
            about="Also copies what is uncommitted here.",
            icon="diff",
            checked=start == "with_changes",
        )
        return [here, clean, with_changes] if is_new else [clean, with_changes]

    def _refresh(self) -> None:
        """It is read again after each message, since any command may have switched branches."""
        chats, chat = self._chats, self._chats.current
        now = (chat.folder, chat.head_id, chats.activity, len(chats.running_jobs))
        if chat.folder and now != self._read_for:
            self._read_for = now
            work = chats.bridge.service.repository.head_in(chat.folder)
            chats.bridge.run(work, partial(self._on_read, chat.folder), lambda _: None, owner=self)
        self._show()

    def _on_read(self, folder: str, head: "Head | None") -> None:
        if folder == self._chats.current.folder:
            self._folder, self._head = folder, head
            self._show()

    def _show(self) -> None:
        chat, head = self._chats.current, self._head
        self.setVisible(head is not None and chat.folder == self._folder)
        if head is None:
            return
        text, about = (
            head.label,
            f"On {head.branch}" if head.branch else f"Detached at {head.label}",
        )
        if self._chats.worktree_start:
            text, about = "New worktree", f"Your first message makes a worktree from {head.label}"
        elif chat.project:
            about += f", in this chat's own worktree\n{format_path(chat.folder or '')}"
        is_apart = chat.project or self._chats.worktree_start
        self.show_text(text, colour="accent_text" if is_apart else "text_muted")
        self.setToolTip(plain_tooltip(about))
