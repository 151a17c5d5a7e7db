"""Find in chat: the bar, and stepping through matches on pages that may not be loaded."""

from concurrent.futures import Future
from functools import partial
from itertools import islice

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from muxdesk.ui.bridge import Bridge
from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import BlockAddress, Position
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Anchor
from muxdesk.ui.widgets.buttons import ENTER_KEYS, IconButton
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import Divider, Panel, column, row

_TYPING_MS = 150


class RowMatches:
    """The matches in one row, whose folds open if they hide any.

    There may be a million, so they are only counted until one is asked for.
    """

    def __init__(self, surface: Surface, depth: int, needle: Needle) -> None:
        self._needle = needle
        self._blocks: list[tuple[BlockAddress, str, int]] = []
        flow = surface.flow
        if (message := flow.message(depth)) is not None:
            flow.state.seeking = (message.id, needle)
            flow.invalidate()
            for place, block in flow.blocks_of(depth):
                if count := needle.count(text := block.text):
                    self._blocks.append((place, text, count))
            flow.state.seeking = None
            surface.schedule()

    def __len__(self) -> int:
        return sum([count for _, _, count in self._blocks])

    def __getitem__(self, index: int) -> Selection:
        for place, text, count in self._blocks:
            if index < count:
                start, end = next(islice(self._needle.spans(text), index, None))
                return Selection(Position(place, start), Position(place, end))
            index -= count
        raise IndexError(index)


class FindBar(Panel):
    """Enter goes to the older match, since a chat is searched from its end."""

    toggled = Signal()

    def __init__(self, bridge: Bridge, surface: Surface) -> None:
        super().__init__("background", parent=surface.parentWidget())
        self._bridge, self._surface, self._overlay = bridge, surface, surface.overlay
        self._counts: dict[int, int] = {}
        self._scan: Future[None] | None = None
        self._scanned_total = 0
        # The row of the current match, and which of that row's matches it is.
        self._at: tuple[int, int] | None = None
        # A row that has to load before it can be stepped into, and in which direction.
        self._awaited: tuple[int, bool] | None = None
        self._field = QLineEdit(placeholderText="Find in chat")
        self._field.setAccessibleName("Find in chat")
        self._field.setProperty("kind", "bare")
        self._status = Label("", "small")
        self._status.setAccessibleName("Matches")
        older = IconButton("arrow-up", "Previous match", shortcut="Enter", size=24)
        newer = IconButton("arrow-down", "Next match", shortcut="Shift+Enter", size=24)
        close = IconButton("close", "Close find", shortcut="Esc", size=24)
        older.clicked.connect(partial(self._step, False))
        newer.clicked.connect(partial(self._step, True))
        close.clicked.connect(self.dismiss)
        items = (IconLabel("search", "text_faint", 14), Space.XS, self._field, self._status)
        line = row(*items, Space.S, older, newer, close, spacing=2, margins=(Space.L, 6))
        self.setLayout(column(line, Divider(), spacing=0))
        self.hide()
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._search)
        self._field.textChanged.connect(lambda: self._typing.start())
        surface.arranged.connect(self._on_arranged, Qt.ConnectionType.QueuedConnection)

    def open(self, query: str = "") -> None:
        was_hidden = self.isHidden()
        self.show()
        self._field.setText(query or self._field.text())
        self._field.selectAll()
        self._field.setFocus()
        if was_hidden:
            self.toggled.emit()
            self._typing.start()

    def dismiss(self) -> None:
        if self._field.hasFocus():
            self._surface.setFocus()
        self._forget()
        self.hide()
        self.toggled.emit()

    def search_again(self) -> None:
        """For a branch that has changed under the search."""
        if not self.isHidden():
            self._search(jump=False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shifted = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._step(event.key() == Qt.Key.Key_Down)
        elif event.key() not in ENTER_KEYS:
            event.ignore()
        elif self._typing.isActive():
            self._search()
        else:
            self._step(shifted)

    def _forget(self) -> None:
        self._typing.stop()
        if self._scan is not None:
            self._scan.cancel()
        self._counts = {}
        self._scan = self._at = self._awaited = self._overlay.needle = self._overlay.match = None
        self._status.setText("")
        self._surface.update()

    def _search(self, *, jump: bool = True) -> None:
        self._forget()
        state, query = self._surface.state, self._field.text()
        if query.strip() and state.session_id:
            needle = self._overlay.needle = Needle(query)
            self._status.setText("Searching…")
            work = self._bridge.service.sessions.count_matches(state.session_id, query)
            self._scan = self._bridge.run(work, partial(self._on_counted, needle, jump), owner=self)

    def _on_counted(self, needle: Needle, jump: bool, counts: dict[int, int]) -> None:
        if needle is self._overlay.needle:
            self._counts, self._scan = counts, None
            self._scanned_total = self._surface.state.branch.total
            self._show_status()
            if jump:
                self._step(False)

    def _step(self, forward: bool, _checked: bool = False) -> None:
        if self._overlay.needle is None or self._scan is not None:
            return
        # Whatever has arrived since the scan is a candidate, the streaming reply included.
        total = self._surface.state.branch.total
        for depth in range(self._scanned_total, total + 1):
            if self._is_loaded(depth):
                self._count(depth)
            else:
                self._counts.setdefault(depth, 1)
        self._scanned_total = total
        if self._at is None:
            placed = self._surface.viewport.placed
            self._enter_next(placed[-1].place.depth + 1 if placed else total + 1, forward)
            return
        depth, index = self._at
        index += 1 if forward else -1
        if self._is_loaded(depth) and 0 <= index < len(matches := self._count(depth)):
            self._show(depth, index, matches[index])
        else:
            self._enter_next(depth, forward)

    def _enter_next(self, depth: int, forward: bool) -> None:
        """Goes to the first match beyond that row, wrapping round."""
        while self._counts:
            beyond = [each for each in self._counts if (each > depth if forward else each < depth)]
            depth = (min if forward else max)(beyond or self._counts)
            if self._enter(depth, forward):
                return
        self._at = self._overlay.match = None
        self._show_status()

    def _enter(self, depth: int, forward: bool) -> bool:
        if not self._is_loaded(depth):
            self._awaited, self._surface.state.sought = (depth, forward), depth
            self._surface.scroll_to(Anchor(BlockAddress(depth)))
            return True
        if matches := self._count(depth):
            index = 0 if forward else len(matches) - 1
            self._show(depth, index, matches[index])
        return bool(matches)

    def _on_arranged(self) -> None:
        if self._awaited is not None and self._is_loaded(self._awaited[0]):
            (depth, forward), self._awaited = self._awaited, None
            self._surface.state.sought = None
            if not self._enter(depth, forward):
                self._enter_next(depth, forward)

    def _is_loaded(self, depth: int) -> bool:
        sections = self._surface.flow.row(depth).sections.values()
        return all(block.loaded for blocks in sections for block in blocks[:1])

    def _count(self, depth: int) -> RowMatches:
        """The row's matches as shown, which corrects what the scan made of its source."""
        assert self._overlay.needle is not None
        matches = RowMatches(self._surface, depth, self._overlay.needle)
        self._counts.pop(depth, None)
        if matches:
            self._counts[depth] = len(matches)
        return matches

    def _show(self, depth: int, index: int, match: Selection) -> None:
        self._at, self._awaited, self._overlay.match = (depth, index), None, match
        self._surface.reveal(match.start, centred=True)
        self._show_status()

    def _show_status(self) -> None:
        total = sum(self._counts.values())
        if self._at is None:
            self._status.setText(f"{total:,} found" if total else "No matches")
            return
        before = sum(count for depth, count in self._counts.items() if depth < self._at[0])
        self._status.setText(f"{before + self._at[1] + 1:,} of {total:,}")
