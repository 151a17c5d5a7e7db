"""The header's branch, and what can be done with it."""

from PySide6.QtCore import QSize, Signal

from muxdesk.base.labels import format_path
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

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
        self.hide()
        self.clicked.connect(self.open)
        chats.changed.connect(self._show)
        chats.head_read.connect(self._show)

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

    def _show(self) -> None:
        chat, head = self._chats.current, self._chats.head
        self.setVisible(head is not None)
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
