"""The chat's branch, which opens its menu."""

from PySide6.QtCore import QSize, Signal

from muxdesk.base.labels import format_path
from muxdesk.ui.chats import Chats
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip

_WIDEST = 240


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
        from muxdesk.ui.git.branch_menu import BranchMenu

        popup = BranchMenu(self, self._chats)
        popup.chosen.connect(self.command_chosen)
        popup.open()

    def sizeHint(self) -> QSize:
        """A long name must leave the other chips their room."""
        wanted = super().sizeHint()
        return QSize(min(wanted.width(), current_theme().px(_WIDEST)), wanted.height())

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
            base = self._chats.worktree_base
            text = f"Worktree from {base}" if base else "New worktree"
            about = f"Your first message makes a worktree from {base or head.label}"
        elif chat.project:
            about += f", in this chat's own worktree\n{format_path(chat.folder or '')}"
        is_apart = chat.project or self._chats.worktree_start
        self.show_text(text, colour="accent_text" if is_apart else "text_muted")
        self.setToolTip(plain_tooltip(about))
