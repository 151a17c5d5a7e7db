"""A long text with what it takes to get around: find, go to line, copy, save and their keys."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QKeyCombination, QPoint, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.base.records import record
from muxdesk.protocol.logs import ErrorSearch, Excerpt
from muxdesk.ui import shortcuts
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.find_bar import FindBar, GoToBar
from muxdesk.ui.inspector.log.finder import MAX_COUNTED, Finder
from muxdesk.ui.inspector.log.footer import Footer
from muxdesk.ui.inspector.log.latest_call import LatestCall
from muxdesk.ui.inspector.log.selection import ROW_END, Selection, TextPosition
from muxdesk.ui.inspector.log.sources import TextRows
from muxdesk.ui.inspector.log.strip import Strip
from muxdesk.ui.inspector.log.view import LogView
from muxdesk.ui.theme import Space
from muxdesk.ui.transfers import Transfer
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.dialogs import choose_destination
from muxdesk.ui.widgets.layout import Divider, column, row

_KEY_EVENTS = (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride)


@record
class MenuEntry:
    label: str
    keys: str
    run: Callable[[], object]
    enabled: Callable[[], bool] = lambda: True


def text_document(text: str) -> LogDocument:
    return LogDocument(TextRows(text))


class TextPanel(QWidget):
    """Its owner puts its own controls at the start of `toolbar`."""

    def __init__(self, bridge: Bridge, name: str) -> None:
        super().__init__()
        self._bridge = bridge
        self.view = LogView(name)
        self.footer = Footer(self.view)
        # What the save dialog suggests.
        self.file_name = ""
        self.finder = Finder(bridge, self)
        self.find_bar, self.go_to_bar = FindBar(), GoToBar()
        # False while lines may yet be indexed, so a line past the end is worth waiting for.
        self.complete = True
        # A step that was asked for while the one before it was still being sought.
        self._next_step: Callable[[], None] | None = None
        self._last_step: tuple[int, ErrorSearch | None] = (1, None)
        self._if_none = ""
        self._copier = LatestCall(bridge, self, self.warn)
        find = IconButton("search", "Search", shortcut="Ctrl+F", size=26)
        self.wrap_button = IconButton(
            "wrap", "Wrap lines", shortcut="Alt+Z", checkable=True, size=26
        )
        self._more = IconButton("more", "More actions", size=26)
        margins = (Space.M, Space.S, Space.S, Space.S)
        self.toolbar = row(find, self.wrap_button, self._more, spacing=0, margins=margins)
        # By section. A subclass may add more.
        self.menu_entries = [
            [
                MenuEntry("Copy", "Ctrl+C", self.copy),
                MenuEntry("Select all", "Ctrl+A", self.view.select_all),
            ],
            [
                MenuEntry("Find…", "Ctrl+F", self.open_find),
                MenuEntry("Next match", "F3", lambda: self.step(1), self._has_query),
                MenuEntry("Previous match", "Shift+F3", lambda: self.step(-1), self._has_query),
                MenuEntry("Go to line…", "Ctrl+G", self.go_to_bar.open),
            ],
            [
                MenuEntry("Wrap lines", "Alt+Z", self.wrap_button.toggle),
                MenuEntry("Save as…", "Ctrl+S", self._save),
            ],
        ]
        body = row(self.view, Strip(self.view, self.finder), spacing=0)
        bars = (self.toolbar, self.find_bar, self.go_to_bar)
        layout = column(*bars, Divider(), body, self.footer, spacing=0)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
        find.clicked.connect(self.open_find)
        self.wrap_button.toggled.connect(self.view.set_wrapping)
        self._more.clicked.connect(self._on_more_clicked)
        self.footer.copy_requested.connect(self.copy)
        self.setFocusProxy(self.view)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._on_menu_requested)
        self.view.changed.connect(self._show_count)
        self.find_bar.edited.connect(self._on_query_edited)
        self.find_bar.stepped.connect(self.step)
        self.find_bar.closed.connect(self._close_bars)
        self.go_to_bar.chosen.connect(self.go_to_line)
        self.go_to_bar.closed.connect(self._close_bars)
        self.finder.found.connect(self._on_found)
        self.finder.counted.connect(self._show_count)
        self.finder.failed.connect(self._on_search_failed)

    def show_document(self, document: LogDocument, *, numbered: bool = True) -> None:
        self.view.show_document(document, numbered=numbered)
        self._search()

    def refresh(self) -> None:
        """Rows arrived, the document grew, or its marks changed."""
        self.view.document.refresh()
        self.view.refresh()
        self.finder.catch_up()

    def excerpt(self) -> Excerpt:
        """The selection, or else the caret's row."""
        selection = self.view.selection
        if selection.is_empty:
            selection = Selection(
                TextPosition(selection.caret.row), TextPosition(selection.caret.row, ROW_END)
            )
        return selection.excerpt(self.view.document)

    def copy(self) -> None:
        work = self._bridge.service.logs.copy(self.view.document.source.subject, self.excerpt())
        self._copier.start(work, self._on_gathered)

    def open_find(self) -> None:
        start, end = self.view.selection.start, self.view.selection.end
        was_hidden = self.find_bar.isHidden()
        if start.row == end.row and start != end and not self.view.document.gap_at(start.row):
            text = self.view.visible.layouts[start.row].text
            self.find_bar.field.setText(text[start.column : end.column][:200])
        self.find_bar.open()
        if was_hidden:
            self._search()

    def step(self, step: int, other: ErrorSearch | None = None, if_none: str = "") -> None:
        """Go to the next or previous match of the query, or of another search."""
        view = self.view
        if self.finder.seeking and (step, other) == self._last_step:
            self._next_step = partial(self.step, step, other, if_none)
        elif other or self.finder.query:
            self._last_step, self._next_step = (step, other), None
            self._if_none = f"{if_none} so far" if if_none and not self.complete else if_none
            self.footer.show_status("Searching…")
            start = view.selection.caret.row + step if view.has_caret else view.visible.top.row
            self.finder.seek(start - (step < 0 and not view.has_caret), step, other)

    def go_to_line(self, line: int) -> None:
        source = self.view.document.source

        def go() -> bool:
            if line > source.extent.lines and not self.complete:
                return False
            if (row := source.row_of_line(min(line, source.extent.lines))) is not None:
                self.view.jump_to(row)
            return row is not None

        self.go_to_bar.hide()
        self.view.setFocus()
        self.view.when_loaded(go)

    def warn(self, error: MuxdeskError) -> None:
        self._bridge.alert(str(error), "warning")

    def event(self, event: QEvent) -> bool:
        return (event.type() in _KEY_EVENTS and self._takes_key(event)) or super().event(event)

    def _save(self) -> None:
        bridge, source = self._bridge, self.view.document.source

        def save(path: str) -> None:
            Transfer(bridge, self, path).save(
                partial(bridge.service.logs.send, source.subject),
                lambda _: bridge.alert(f"Saved {format_path(path)}"),
                source.extent.size,
            )

        choose_destination(self, "Save as", self.file_name, save)

    def _on_more_clicked(self) -> None:
        self._open_menu(self._more.mapToGlobal(QPoint(0, self._more.height())))

    def _open_menu(self, where: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for section in self.menu_entries:
            menu.addSeparator()
            for entry in section:
                keys = shortcuts.shown(entry.keys)
                action = menu.addAction(f"{entry.label}\t{keys}" if keys else entry.label)
                action.setEnabled(entry.enabled())
                action.triggered.connect(lambda _=False, run=entry.run: run())
        menu.popup(where)

    def _takes_key(self, event: QEvent) -> bool:
        """Runs the entry that a key names. It comes before the window's own shortcuts."""
        if not isinstance(event, QKeyEvent):
            return False
        key = Qt.Key.Key_Return if event.key() == Qt.Key.Key_Enter else Qt.Key(event.key())
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        pressed = QKeySequence(QKeyCombination(held, key))
        escape = MenuEntry("Close", "Esc", self._close_bars, self._has_open_bar)
        for entry in (escape, *(each for section in self.menu_entries for each in section)):
            keys = shortcuts.on_this_system(entry.keys)
            if keys and QKeySequence(keys) == pressed and entry.enabled():
                event.accept()
                if event.type() == QEvent.Type.KeyPress:
                    entry.run()
                return True
        return False

    def _has_query(self) -> bool:
        return self.finder.query is not None

    def _has_open_bar(self) -> bool:
        return self.find_bar.isVisible() or self.go_to_bar.isVisible()

    def _close_bars(self) -> None:
        self.view.setFocus()
        self.go_to_bar.hide()
        self.find_bar.hide()
        self._search()

    def _search(self) -> None:
        self.footer.show_status("")
        try:
            self.view.query = self.find_bar.query()
            self.find_bar.show_problem("")
        except MuxdeskError as error:
            self._on_search_failed(str(error))
        self._last_step, self._next_step = (1, None), None
        search = self.find_bar.search() if self.view.query else None
        self.finder.search(self.view.document.source, search)
        self.view.refresh()

    def _on_query_edited(self) -> None:
        self._search()
        self._if_none = ""
        view = self.view
        self.finder.seek(view.selection.start.row if view.has_caret else view.visible.top.row, 1)

    def _on_search_failed(self, problem: str) -> None:
        self.view.query = None
        self.view.refresh()
        self.footer.show_status("")
        self.find_bar.show_problem(problem)

    def _on_found(self, found: int | None) -> None:
        self.footer.show_status(self._if_none if found is None else "")
        following, self._next_step = self._next_step, None
        if found is not None:
            self.view.jump_to(found)
            if following:
                following()

    def _on_gathered(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.footer.show_status("Copied")

    def _on_menu_requested(self, point: QPoint) -> None:
        self._open_menu(self.view.viewport().mapToGlobal(point))

    def _show_count(self) -> None:
        finder, words = self.finder, ""
        if finder.query is not None:
            more = "…" if finder.counting else "+" if len(finder.rows) >= MAX_COUNTED else ""
            number = finder.number_of(self.view.selection.caret.row) if self.view.has_caret else 0
            words = f"{number:,} of " if number else ""
            words = f"{words}{len(finder.rows):,}{more}" if finder.rows or more else "No matches"
        self.find_bar.count.setText(words)
