"""Lists the chats of other programs by project, for the user to tick."""

from collections.abc import Callable, Iterator, Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.labels import format_path
from muxdesk.protocol.imports import FoundChat
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.formatting import format_age
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup

_WIDTH, _LIST_HEIGHT, _OTHER_HEIGHT = 720, 420, 200
# As many as a trial replays, and they are in within seconds.
_TICKED_AT_FIRST = 20
_STATES = {"new": "", "imported": "Imported", "changed": "Changed since its import"}
_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class ChatPicker(Popup):
    def __init__(
        self,
        bridge: Bridge,
        window: QWidget,
        chosen: Callable[[Sequence[FoundChat]], object],
        choose_file: Callable[[], object],
    ) -> None:
        content = column(spacing=Space.M, margins=Space.L)
        super().__init__(window, content, _WIDTH)
        self._rows: list[tuple[QTreeWidgetItem, FoundChat]] = []
        self._groups: dict[str, QTreeWidgetItem] = {}
        self._filter = QLineEdit(placeholderText="Filter by title, project or program")
        self._filter.setAccessibleName("Filter chats")
        self._tree = QTreeWidget(columnCount=3)
        self._tree.setHeaderHidden(True)
        self._tree.setStyleSheet(f"QTreeView::item {{ padding: {Space.XS}px 0; }}")
        self._tree.setUniformRowHeights(True)
        self._tree.setAccessibleName("Chats to import")
        self._tree.header().setStretchLastSection(False)
        self._tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for place, width in ((1, 100), (2, 170)):
            self._tree.setColumnWidth(place, current_theme().px(width))
        self._status = Label("Looking for chats…", "small", wrap=True, selectable=True)
        self._all, self._import = Button("Select all"), Button("Import", "primary")
        from_file, cancel = Button("From a file…", "ghost"), Button("Cancel", "ghost")
        from_file.setToolTip("An export from muxdesk, opencode, ChatGPT or claude.ai")
        content.addWidget(Label("Import chats", "heading"))
        content.addLayout(row(self._filter, self._all))
        content.addWidget(self._tree)
        content.addWidget(self._status)
        content.addLayout(row(from_file, STRETCH, cancel, self._import))
        self.setFocusProxy(self._filter)

        def leave(then: Callable[[], object]) -> None:
            self.dismiss()
            then()

        def start() -> None:
            chats = self._chosen()
            leave(lambda: chosen(chats))

        # Ticking a project changes each of its rows, and one count will do for all.
        self._counter = QTimer(self, singleShot=True)
        self._counter.timeout.connect(self._count)
        self._tree.itemChanged.connect(lambda: self._counter.start())
        self._filter.textChanged.connect(self._narrow)
        self._all.clicked.connect(self._tick_all)
        self._import.clicked.connect(start)
        from_file.clicked.connect(lambda: leave(choose_file))
        cancel.clicked.connect(self.dismiss)
        self._count()
        self._search = bridge.run(bridge.service.imports.find(self._add), self._found, owner=self)

    def place(self) -> None:
        px = current_theme().px
        room = self.height() * 6 // 7 - px(_OTHER_HEIGHT) - px(Space.L)
        self._tree.setFixedHeight(max(px(80), min(px(_LIST_HEIGHT), room)))
        super().place()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._search.cancel()

    def _add(self, chats: Sequence[FoundChat]) -> None:
        if self._search.cancelled():
            return
        faint = current_theme().colours.text_faint
        for chat in chats:
            age = _STATES[chat.state] or format_age(chat.updated_at)
            item = QTreeWidgetItem([chat.title, chat.program, age])
            is_recent = chat.state == "new" and len(self._rows) < _TICKED_AT_FIRST
            item.setCheckState(0, _ON if is_recent or chat.state == "changed" else _OFF)
            for place in (1, 2):
                item.setForeground(place, faint)
            self._group(chat.project).addChild(item)
            self._rows.append((item, chat))
        self._narrow()

    def _group(self, project: str) -> QTreeWidgetItem:
        if project not in self._groups:
            name = format_path(project) if project else "No folder"
            group = self._groups[project] = QTreeWidgetItem(self._tree, [name])
            group.setFlags(group.flags() | Qt.ItemFlag.ItemIsAutoTristate)
            group.setCheckState(0, _OFF)
            group.setFirstColumnSpanned(True)
            group.setExpanded(True)
            font = self._tree.font()
            font.setBold(True)
            group.setFont(0, font)
        return self._groups[project]

    def _found(self, problems: Sequence[str]) -> None:
        found = f"Found {format_count(len(self._rows), 'chat')}. Their files are only read."
        more = f" ({len(problems) - 1:,} more like this.)" if len(problems) > 1 else ""
        self._status.say(f"{found} {problems[0]}{more}" if problems else found)
        self.place()

    def _narrow(self) -> None:
        words, shown = self._filter.text().lower().split(), set()
        for item, chat in self._rows:
            text = f"{chat.title} {chat.project} {chat.program}".lower()
            is_match = all(word in text for word in words)
            if item.isHidden() == is_match:
                item.setHidden(not is_match)
            shown |= {chat.project} if is_match else set()
        for project, group in self._groups.items():
            group.setHidden(project not in shown)
        self._count()

    def _shown(self) -> Iterator[tuple[QTreeWidgetItem, FoundChat]]:
        return (each for each in self._rows if not each[0].isHidden())

    def _chosen(self) -> list[FoundChat]:
        """What the filter hides is not imported."""
        return [chat for item, chat in self._shown() if item.checkState(0) == _ON]

    def _tick_all(self) -> None:
        state = _OFF if len(self._chosen()) == len(list(self._shown())) else _ON
        for item, _ in self._shown():
            item.setCheckState(0, state)
        self._count()

    def _count(self) -> None:
        count = len(self._chosen())
        self._import.set_text(f"Import {format_count(count, 'chat')}" if count else "Import")
        self._import.setEnabled(bool(count))
        self._all.set_text("Select none" if count == len(list(self._shown())) > 0 else "Select all")
