"""The File tab: one file, in the view that suits it. It follows the disk while it shows."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.viewing import ViewedFile
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.inspector.file.code import MOST_MATCHES, CodeView
from muxdesk.ui.inspector.log.find_bar import FindBar, GoToBar
from muxdesk.ui.inspector.log.latest_call import LatestCall
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.review.unsent import CommentButtons, UnsentComments
from muxdesk.ui.shortcuts import on_this_system
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.blocks.markdown import MAX_CHARS, MAX_LINES
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import ElidedLabel, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row

if TYPE_CHECKING:
    from muxdesk.ui.inspector.file.document import DocumentView
    from muxdesk.ui.inspector.file.large import LargeText
    from muxdesk.ui.inspector.file.pages import PageView

W = TypeVar("W", bound=QWidget)
# Nothing announces an edit in another program, so we look, for about a tenth of the time.
_POLL_MS, _POLL_RATIO = 500, 10
_KEY_EVENTS = (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride)
_MOST_LINES = 1_000_000
# More than this on average is a minified file, or data on one line.
_MOST_LINE_CHARS = 1000
_MARKDOWN = (".md", ".markdown", ".mdx")
_REMEMBERED = 50


class FileTab(QWidget):
    widen_requested = Signal(bool)

    def __init__(self, bridge: Bridge, unsent: UnsentComments) -> None:
        super().__init__()
        self._bridge, self._unsent = bridge, unsent
        self._session_id: str | None = None
        self.file: ViewedFile | None = None
        # By chat, the files that it has shown. The last is the present one.
        self._trails: dict[str | None, list[FileLine]] = {}
        self._wanted: FileLine | None = None
        self._widened = False
        self._matches: list[tuple[int, int, int]] | None = None
        self._read = LatestCall(bridge, self, self._on_failed)
        self._poll = QTimer(self, singleShot=True)
        self._poll.timeout.connect(self._look)
        self._name = ElidedLabel("", "strong", mode=Qt.TextElideMode.ElideLeft)
        self._back = IconButton("arrow-left", "Previous file", shortcut="Alt+Left")
        self._source = IconButton("code", "Show source", shortcut="S", checkable=True)
        self._search = IconButton("search", "Find", shortcut="Ctrl+F")
        self._zoom_out = IconButton("minus", "Smaller", shortcut="-")
        self._zoom_in = IconButton("plus", "Larger", shortcut="+")
        self._edit = IconButton("open-file", "Open in your editor", shortcut="O")
        self._widen = IconButton("widen", "Use the whole window")
        self._find, self._go_to = FindBar(), GoToBar()
        self._stack = QStackedWidget()
        self._empty = self._add(EmptyState("file", ""))
        self._empty.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._code = self._add(CodeView())
        self._status, buttons = ElidedLabel("", "caption"), CommentButtons(unsent)
        actions = (self._source, self._search, self._zoom_out, self._zoom_in, self._edit)
        top = row(self._back, Space.XS, self._name, STRETCH, *actions, self._widen, spacing=0)
        top.setContentsMargins(Space.S, Space.S, Space.S, Space.S)
        footer = row(self._status, STRETCH, buttons, margins=(Space.M, Space.XS, Space.S, Space.XS))
        footer.addStrut(30)
        self._footer = QWidget()
        self._footer.setLayout(column(Divider(), footer, spacing=0))
        bars = (top, self._find, self._go_to, Divider())
        self.setLayout(layout := column(*bars, self._stack, self._footer, spacing=0))
        layout.setStretchFactor(self._stack, 1)
        unsent.show_in(self._code.comments)
        unsent.changed.connect(self._show_status)
        buttons.acting.connect(self.take_focus)
        self._connect()

    @property
    def has_file(self) -> bool:
        return bool(self._trail)

    def show_session(self, session_id: str | None) -> None:
        self._note_line()
        if self._session_id is None and session_id not in self._trails:
            # The new chat has been stored.
            self._trails[session_id] = self._trails.pop(None, [])
        self._session_id = session_id
        self._begin(self._trail[-1] if self._trail else None)

    def show_file(self, place: FileLine) -> None:
        self._note_line()
        earlier = [each for each in self._trail[-_REMEMBERED:] if each.path != place.path]
        self._trails[self._session_id] = [*earlier, place]
        self._begin(place)
        # The service reads while the tab comes into view.
        self._look(even_hidden=True)

    def show_find(self) -> None:
        self._open_bar(self._find)

    def set_widened(self, widened: bool) -> None:
        self._widened = widened
        label = "Back to the chat" if widened else "Use the whole window"
        self._widen.set_icon("narrow" if widened else "widen", label, "Esc" * widened)

    def take_focus(self) -> None:
        self._page.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._look()

    def hideEvent(self, event: QHideEvent) -> None:
        self._poll.stop()
        self._code.comments.finish()

    def event(self, event: QEvent) -> bool:
        """Its keys come before the window's own."""
        if isinstance(event, QKeyEvent) and event.type() in _KEY_EVENTS:
            run = self._keys().get(QKeySequence(event.keyCombination()).toString())
            if run is not None:
                if event.type() == QEvent.Type.KeyPress:
                    run()
                event.accept()
                return True
        return super().event(event)

    def _keys(self) -> dict[str, Callable[[], object]]:
        keys: dict[str, Callable[[], object]] = {
            "O": self._open_editor,
            "Ctrl+F": self.show_find,
            "Ctrl+G": partial(self._open_bar, self._go_to),
            "F3": partial(self._find_next, 1),
            "Shift+F3": partial(self._find_next, -1),
        }
        if self._source.isVisible():
            keys["S"] = self._source.click
        if self._find.isVisible() or self._go_to.isVisible():
            keys["Esc"] = self._close_bars
        elif self._widened:
            keys["Esc"] = partial(self.widen_requested.emit, False)
        return keys

    @property
    def _trail(self) -> list[FileLine]:
        return self._trails.get(self._session_id, [])

    @property
    def _page(self) -> QWidget:
        return self._stack.currentWidget() or self._empty

    def _shows(self, view: str) -> bool:
        """It builds none."""
        return self._page is vars(self).get(view)

    @property
    def _line(self) -> int | None:
        if self._shows("_large"):
            return self._large.line
        return self._code.line if self._page is self._code else None

    @cached_property
    def _document(self) -> "DocumentView":
        from muxdesk.ui.inspector.file.document import DocumentView

        return self._add(DocumentView(self._bridge, self.show_find, self))

    @cached_property
    def _large(self) -> "LargeText":
        from muxdesk.ui.inspector.file.large import LargeText

        return self._add(LargeText(self._bridge))

    @cached_property
    def _pages(self) -> "PageView":
        from muxdesk.ui.inspector.file.pages import PageView

        view = self._add(PageView(self._bridge))
        view.changed.connect(self._show_status)
        view.failed.connect(self._on_not_drawn)
        return view

    def _add(self, page: W) -> W:
        self._stack.addWidget(page)
        return page

    def _connect(self) -> None:
        # The views take the arrow keys for themselves, whatever is held.
        back = QShortcut(QKeySequence(on_this_system("Alt+Left")), self, self._go_back)
        back.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self._back.clicked.connect(self._go_back)
        self._source.clicked.connect(lambda: self._present())
        self._search.clicked.connect(self.show_find)
        self._zoom_out.clicked.connect(lambda: self._pages.zoom_by(-1))
        self._zoom_in.clicked.connect(lambda: self._pages.zoom_by(1))
        self._edit.clicked.connect(self._open_editor)
        self._widen.clicked.connect(lambda: self.widen_requested.emit(not self._widened))
        self._code.open_requested.connect(lambda: self._open_editor())
        self._find.edited.connect(partial(self._find_next, 0))
        self._find.stepped.connect(self._find_next)
        self._go_to.chosen.connect(self._go_to_line)
        for bar in (self._find, self._go_to):
            bar.closed.connect(self._close_bars)

    def _begin(self, place: FileLine | None) -> None:
        self._read.cancel()
        self.file, self._wanted = None, place
        self._find.hide()
        self._go_to.hide()
        self._back.setVisible(len(self._trail) > 1)
        self._name.setText(reveal(place.path).text if place else "")
        self._empty.set_text("")
        self._turn_to(self._empty, blank=True)
        self._look()

    def _look(self, *, even_hidden: bool = False) -> None:
        file, place = self.file, self._wanted
        name, stamp = (file.named, file.stamp) if file else (place.path if place else "", None)
        if name and (even_hidden or self.isVisible()) and not self._read.busy:
            work = self._bridge.service.viewer.read(self._session_id, name, stamp)
            self._read.start(work, partial(self._on_read, time.monotonic()))

    def _on_read(self, asked_at: float, file: ViewedFile | None) -> None:
        if file is not None:
            self.file, self._matches = file, None
            place, self._wanted = self._wanted, None
            if place is not None:
                self._source.setChecked(place.line is not None)
            self._present()
            if place is not None and place.line is not None:
                self._show_line(place.line)
        spent = (time.monotonic() - asked_at) * 1000
        self._poll.start(max(_POLL_MS, min(round(spent * _POLL_RATIO), 20 * _POLL_MS)))

    def _on_failed(self, error: MuxdeskError) -> None:
        self._wanted, self.file = self._wanted or next(reversed(self._trail), None), None
        self._show_problem(str(error))
        self._poll.start(4 * _POLL_MS)

    def _on_not_drawn(self, problem: str) -> None:
        if self._shows("_pages"):
            self._show_problem(problem)

    def _present(self) -> None:
        if (file := self.file) is None:
            return
        lines = file.text.count("\n") + 1
        is_markdown = file.kind == "text" and file.path.lower().endswith(_MARKDOWN)
        is_document = is_markdown and len(file.text) <= MAX_CHARS and lines <= MAX_LINES
        has_two_forms = bool(file.text) and (is_document or file.kind == "picture")
        is_drawn = not (has_two_forms and self._source.isChecked())
        is_large = lines > _MOST_LINES or len(file.text) > lines * _MOST_LINE_CHARS
        self._name.setText(reveal(file.name).text)
        self._name.setToolTip(plain_tooltip(reveal(file.path).text))
        if file.kind == "none":
            self._show_problem(file.problem)
        elif file.kind == "text" and not file.text:
            self._empty.set_text("This file is empty")
            self._turn_to(self._empty)
        elif is_drawn and file.kind in ("picture", "pdf"):
            self._turn_to(self._pages)
            self._pages.show_file(file)
        elif is_drawn and is_document:
            self._document.show_file(file, self._session_id)
            self._turn_to(self._document)
        elif file.kind == "large" or is_large:
            self._turn_to(self._large)
            self._large.show_file(file)
        else:
            self._turn_to(self._code)
            self._code.show_file(file)
        self._source.setVisible(has_two_forms)
        self._show_status()

    def _show_problem(self, problem: str) -> None:
        self._empty.set_text("This file cannot be shown", problem.encode(errors="replace").decode())
        self._turn_to(self._empty)

    def _turn_to(self, page: QWidget, *, blank: bool = False) -> None:
        """While the file is on its way the page is `blank`, and holds the keyboard for it."""
        had_focus = self._page.isAncestorOf(QApplication.focusWidget() or self.window())
        if page is not self._page:
            if self._shows("_large"):
                self._large.show_file(None)
            self._code.comments.finish()
            self._stack.setCurrentWidget(page)
            if had_focus:
                page.setFocus()
        for child in self._empty.findChildren(QWidget):
            child.setHidden(blank)
        if blank:
            self._source.hide()
        self._search.setVisible(page is self._code or self._shows("_document"))
        for button in (self._zoom_out, self._zoom_in):
            button.setVisible(self._shows("_pages"))
        self._show_status()

    def _show_status(self) -> None:
        file, facts = self.file, []
        if file and self._shows("_pages"):
            facts = [self._pages.status, format_bytes(file.size)]
        elif file and self._page is self._code and self._code.section:
            facts = [format_count(len(self._code.section.lines), "line"), file.encoding]
        elif file and file.size:
            facts = [format_bytes(file.size), file.encoding]
        self._status.setText(" · ".join(filter(None, (self._unsent.status, *facts))))
        # The log's view has a footer of its own.
        self._footer.setVisible(not self._shows("_large"))
        self._status.set_role("small" if self._unsent.written else "caption")

    def _open_bar(self, bar: FindBar | GoToBar) -> None:
        """In a drawn file they act on its source."""
        if self._source.isVisible() and not self._source.isChecked():
            self._source.click()
        is_pdf = self.file is not None and self.file.kind == "pdf" and self._shows("_pages")
        if self._shows("_large"):
            self._large.open_find() if bar is self._find else self._large.go_to_bar.open()
        elif self._page is self._code or (is_pdf and bar is self._go_to):
            self._go_to.field.setPlaceholderText("Go to page" if is_pdf else "Go to line")
            bar.open()

    def _close_bars(self) -> None:
        self.take_focus()
        self._find.hide()
        self._go_to.hide()

    def _go_to_line(self, line: int) -> None:
        self._close_bars()
        self._show_line(line)

    def _show_line(self, line: int) -> None:
        if self._page is self._code:
            self._code.go_to_line(line)
        elif self._shows("_large"):
            self._large.go_to_line(max(line, 1))
        elif self._shows("_pages"):
            self._pages.go_to_page(max(line, 1))

    def _find_next(self, step: int) -> None:
        if self._page is not self._code or self._code.section is None:
            return
        try:
            query = self._find.query()
            if self._matches is None or not step:
                found = self._code.section.find(query) if query else iter(())
                self._matches = list(islice(found, MOST_MATCHES))
        except MuxdeskError as error:
            self._matches = None
            self._find.show_problem(str(error))
            return
        self._find.show_problem("")
        count = "No matches" if query else ""
        if matches := self._matches:
            at, more = self._code.step_through(matches, step), "+" * (len(matches) == MOST_MATCHES)
            count = f"{at + 1:,} of {len(matches):,}{more}"
        self._find.count.setText(count)

    def _note_line(self) -> None:
        """Going back to the file finds it as it was left."""
        if self.file and self._trail:
            self._trail[-1] = FileLine(self.file.named, self._line)

    def _go_back(self) -> None:
        if len(self._trail) > 1:
            self._trail.pop()
            self.take_focus()
            self._begin(self._trail[-1])

    def _open_editor(self) -> None:
        if self.file is not None:
            open_in_editor(self._bridge, self.file.named, self._line, session_id=self._session_id)
