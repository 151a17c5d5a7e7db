"""The bar over the transcript: the chat's title, what it has running, and the panels' switches."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QMouseEvent, QResizeEvent

from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Chip, IconButton
from muxdesk.ui.widgets.inline_edit import InlineEdit
from muxdesk.ui.widgets.labels import ElidedLabel, plain_tooltip
from muxdesk.ui.widgets.layout import TopBar, row

# Below this width the chips keep only their icon, so that the title has room.
_ROOM_FOR_WORDS = 560


class Header(TopBar):
    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self.sidebar_button = IconButton("sidebar", "Toggle sidebar", shortcut="Ctrl+B")
        self.inspector_button = IconButton("inspector", "Toggle inspector", shortcut="Ctrl+J")
        self.terminal_button = IconButton("terminal", "Toggle terminal", shortcut="Ctrl+`")
        self._title = ElidedLabel(role="strong")
        self._host = ElidedLabel(role="small")
        self._host.setAccessibleName("Host")
        self.jobs = Chip("Running jobs", "activity")
        self.interactive = Chip("Watch the running program", "terminal")
        line = row(
            *(self.sidebar_button, Space.XS, self._title, Space.S, self._host, Space.S),
            *(self.interactive, self.jobs, self.terminal_button, self.inspector_button),
            spacing=2,
            margins=(Space.S, 0),
        )
        line.setStretchFactor(self._title, 1)
        super().__init__(line)
        chats.changed.connect(self._refresh)
        self._refresh()

    def rename(self) -> None:
        chat, height = self._chats.current, current_theme().px(28)
        width = max(self._title.width(), current_theme().px(240))
        box = QRect(self._title.x() - Space.XS, (self.height() - height) // 2, width, height)

        def save(title: str) -> None:
            if chat.id == self._chats.current_id:
                self._chats.change(title=title)
            elif chat.id in self._chats.sessions:
                self._chats.update(chat.id, title=title)

        InlineEdit(self, box, "Chat title", title_of(chat), save)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._title.underMouse():
            self.rename()

    def resizeEvent(self, event: QResizeEvent) -> None:
        for chip in (self.interactive, self.jobs):
            chip.set_compact(self.width() < current_theme().px(_ROOM_FOR_WORDS))

    def _refresh(self) -> None:
        chat = self._chats.current
        self._title.setText(title_of(chat))
        self._title.setToolTip(plain_tooltip(chat.title))
        self._host.setText(f"on {self._chats.host}")
        self._host.setVisible(bool(self._chats.host))
        self._show_interactive()
        jobs = self._chats.background_jobs(chat.id)
        self.jobs.show_text(f"{len(jobs)} running", colour="success")
        self.jobs.setToolTip(plain_tooltip("\n".join(job.name for job in jobs)))
        self.jobs.setVisible(bool(jobs))

    def _show_interactive(self) -> None:
        jobs = [job for job in self._chats.live.running_jobs if job.interactive]
        # Most of the user's own commands are over in a moment, and never ask for anything.
        jobs = [job for job in jobs if job.waiting or job.background or not job.by_user]
        self.interactive.show_text("Watch", colour="accent_text")
        self.interactive.setToolTip(plain_tooltip("\n".join(job.name for job in jobs)))
        self.interactive.setVisible(bool(jobs))
