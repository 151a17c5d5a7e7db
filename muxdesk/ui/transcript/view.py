"""The transcript as the window sees it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Entry, Page
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.markdown.parser import parser
from muxdesk.ui.markdown.worker import in_background
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.transcript.approval_bar import ApprovalDock
from muxdesk.ui.transcript.blocks.block import Embedded
from muxdesk.ui.transcript.branch import Branch
from muxdesk.ui.transcript.copying import Copier
from muxdesk.ui.transcript.feed import Feed
from muxdesk.ui.transcript.keyboard import Keyboard
from muxdesk.ui.transcript.pointer import Pointer
from muxdesk.ui.transcript.rows.status import ApprovalTitle
from muxdesk.ui.transcript.state import END_DEPTH, BlockAddress, Position, State
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Anchor, Placed
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.speech import announce

if TYPE_CHECKING:
    from muxdesk.ui.transcript.find import FindBar

_REMEMBERED_POSITIONS = 100


class TranscriptView(QWidget):
    # A card's button has done its work, so the keyboard can go back to the composer.
    answered = Signal()
    log_requested = Signal(str, object)
    changes_requested = Signal(str)
    session_requested = Signal(str)
    settings_requested = Signal(str)

    def __init__(self, bridge: Bridge, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self._state = State()
        self.deny_with_reason: Callable[[str], bool] = lambda request_id: False
        self._positions: dict[str, Anchor] = {}
        self._hit: tuple[int, str] | None = None
        self._to_edit: Message | None = None
        self._find: FindBar | None = None
        self.surface = surface = Surface(bridge, self._state, self)
        self._latest = Button("", icon_name="arrow-down", parent=surface)
        self._latest.hide()
        surface.floating_button = self._latest
        self._latest.clicked.connect(self.jump_to_latest)
        self._dock = ApprovalDock(self)
        self._dock.chosen.connect(lambda yes: self.answer(yes=yes))
        self._dock.chosen.connect(self.answered)
        self.setFocusProxy(surface)

        self._feed = feed = Feed(bridge, self._state, self._depth_in_view, self)
        feed.opened.connect(self._on_opened)
        feed.loaded.connect(self._on_loaded)
        feed.changed.connect(self._on_changed)
        feed.streamed.connect(surface.refresh_soon)
        feed.announced.connect(partial(announce, surface))
        surface.arranged.connect(self._on_arranged)
        self._copier = Copier(bridge, surface)
        pointer, keyboard = Pointer(surface), Keyboard(surface, self._copier)
        pointer.selected.connect(self._copier.offer_to_middle_click)
        pointer.menu_requested.connect(self._open_menu)
        keyboard.menu_requested.connect(self._open_menu)
        actions = surface.flow.actions
        actions.changed.connect(surface.refresh)
        actions.opened.connect(self._on_toggled)
        actions.turn_started.connect(self.jump_to_latest)
        actions.turn_started.connect(self.answered)
        actions.stepping.connect(self._on_stepping)
        actions.editor_opened.connect(self._on_editor_opened)
        actions.log_requested.connect(self.log_requested)
        actions.changes_requested.connect(self.changes_requested)
        actions.session_requested.connect(self.session_requested)
        actions.settings_requested.connect(self.settings_requested)

    @property
    def settled(self) -> bool:
        """Whether what is painted is up to date."""
        return self.surface.settled and not self._feed.opening

    def show_session(
        self, session_id: str | None, depth: int | None = None, text: str = ""
    ) -> None:
        """With `depth`, that message is marked and brought into view, and `text` in it too."""
        state, surface = self._state, self.surface
        if (session_id or "") != state.session_id:
            self._leave_session()
            state.session_id = session_id or ""
            surface.viewport.move_to(self._positions.pop(state.session_id, None))
        in_background(parser)
        self._hit = None if depth is None else (depth, text)
        self._to_edit = None
        if depth is not None:
            surface.viewport.move_to(Anchor(BlockAddress(depth), self.height() // 5))
        self._feed.open()
        surface.awaiting_branch = self._feed.opening
        surface.refresh()

    def preview(self, session_id: str, page: Page) -> None:
        """Paints these last messages now. `show_session` must follow once the service is up."""
        self._feed.preview(session_id, page)
        self.surface.repaint()

    def show_find(self, query: str = "") -> None:
        if self._find is None:
            from muxdesk.ui.transcript.find import FindBar

            self._find = FindBar(self._bridge, self.surface)
            self._find.toggled.connect(self._place_children)
        self._find.open(query)

    def jump_to_latest(self) -> None:
        if self._latest.hasFocus():
            self.surface.setFocus()
        self.surface.scroll_to(None)

    def focus_request(self) -> None:
        """Brings the oldest open request into view and puts the keyboard on its first answer."""
        if bar := next(iter(self._state.approval_bars.values()), None):
            self._reveal_widget(END_DEPTH, bar)
            bar.stops[0].setFocus(Qt.FocusReason.ShortcutFocusReason)

    def answer(self, *, yes: bool) -> None:
        """Answers the oldest open request. One that is out of sight is only brought into view."""
        bar = next(iter(self._state.approval_bars.values()), None)
        if bar and (bar.isVisible() or self._dock.isVisible()):
            bar.decide("once" if yes else "deny")
        elif bar:
            self._reveal_widget(END_DEPTH, bar)

    def edit_last_message(self) -> None:
        def edit(message: Message) -> None:
            self._restore_focus_later()
            if message.depth in self._state.branch.entries:
                self.surface.flow.actions.edit(message)
            else:
                self.show_session(self._state.session_id, message.depth)
                self._to_edit = message

        self._feed.find_last("user", edit)

    def regenerate_last_reply(self) -> None:
        self._feed.find_last("assistant", self.surface.flow.actions.regenerate)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_children()

    def _open_menu(
        self, where: QPoint, depth: int | None, under: Placed | None = None, link: str | None = None
    ) -> None:
        from muxdesk.ui.transcript.menu import build_menu

        build_menu(self.surface, self._copier, self.show_find, depth, under, link).popup(where)

    def _restore_focus_later(self) -> None:
        if (focused := self.window().focusWidget()) and not self.isAncestorOf(focused):
            self.surface.flow.actions.focus_to_restore = focused

    def _leave_session(self) -> None:
        state, surface = self._state, self.surface
        if not surface.viewport.following:
            self._positions[state.session_id] = surface.viewport.anchor
            if len(self._positions) > _REMEMBERED_POSITIONS:
                del self._positions[next(iter(self._positions))]
        state.branch, state.live = Branch(), LiveState()
        surface.flow.actions.sync_approvals()
        surface.clear()
        if self._find is not None:
            self._find.dismiss()

    def _depth_in_view(self) -> int | None:
        viewport = self.surface.viewport
        return None if viewport.following else viewport.anchor.place.depth

    def _on_opened(self, entries: Sequence[Entry]) -> None:
        surface = self.surface
        surface.overlay.selection = None
        surface.scroll_bar.forget()
        self._on_loaded(entries)
        if self._hit is not None:
            self._show_hit(*self._hit)
            self._hit = None
        surface.arrange()
        if self._to_edit is not None:
            surface.flow.actions.edit(self._to_edit)
            self._to_edit = None
        if self._find is not None:
            self._find.search_again()

    def _show_hit(self, depth: int, text: str) -> None:
        from muxdesk.ui.transcript.find import RowMatches

        surface = self.surface
        depth = surface.overlay.current_depth = self._state.branch.row_of(depth)
        if message := self._state.message(depth):
            for index in range(len(message.parts) if message.role == "assistant" else 0):
                self._state.folds.setdefault((message.id, index), False)
        surface.viewport.move_to(Anchor(BlockAddress(depth), self.height() // 5))
        if text and (matches := RowMatches(surface, depth, Needle(text))):
            surface.overlay.selection = matches[0]
            surface.reveal(matches[0].start, centred=True)

    def _on_loaded(self, entries: Sequence[Entry]) -> None:
        self.surface.scroll_bar.estimate(entries)
        self._on_changed()

    def _on_changed(self) -> None:
        surface = self.surface
        surface.awaiting_branch = surface.awaiting_branch and self._feed.opening
        known = set(self._state.approval_bars)
        surface.flow.actions.sync_approvals()
        for request_id in self._state.approval_bars.keys() - known:
            bar = self._state.approval_bars[request_id]
            bar.deny_with_reason = self.deny_with_reason
            bar.pressed.connect(self.answered)
        surface.refresh()

    def _on_arranged(self) -> None:
        viewport = self.surface.viewport
        if viewport.placed and self._state.session_id:
            self._feed.load_around(viewport.placed[0].place.depth, viewport.placed[-1].place.depth)
        self._latest.setVisible(not viewport.following and self._is_far_from_end())
        self._update_dock()
        self._place_latest()

    def _update_dock(self) -> None:
        bars, was_hidden = list(self._state.approval_bars.values()), self._dock.isHidden()
        # Judged by the upper half, which the dock never takes away.
        is_being_read = any(
            each.place.depth == END_DEPTH and each.top < self.height() // 2
            for each in self.surface.viewport.placed
        )
        # With two requests open, it would not be clear which one the dock answers.
        docks = len(bars) == 1 and bars[0].isHidden() and is_being_read
        titled = {
            each.place.section
            for each in self.surface.viewport.placed
            if each.place.depth == END_DEPTH
            and isinstance(each.block, ApprovalTitle)
            and each.top >= 0
        }
        for bar in bars:
            bar.show_title(bar.serial not in titled)
        self._dock.setVisible(docks)
        self._dock.title.setText(bars[0].title.text() if docks else "")
        if self._dock.isHidden() != was_hidden:
            self._place_children()

    def _is_far_from_end(self) -> bool:
        """The button must not cover the last lines, or an approval's buttons, for a few pixels."""
        bar = self.surface.scroll_bar
        return bar.maximum() - bar.value() > current_theme().px(48)

    def _on_toggled(self) -> None:
        """A row stays under the pointer. A summary, which mostly ends the chat, comes into view."""
        surface, viewport = self.surface, self.surface.viewport
        before = {each.block for each in viewport.placed}
        surface.hold_still()
        surface.arrange()
        header = next((each for each in viewport.placed if each.block not in before), None)
        message = surface.flow.message(header.place.depth) if header else None
        if header and message and message.role == "compaction":
            blocks = surface.flow.blocks_of(header.place.depth)
            height = sum(viewport.sheet(block).height for _, block in blocks)
            hidden = header.top + height + Space.XL - surface.height()
            surface.scroll_by(max(0, min(hidden, header.top)))

    def _on_stepping(self, depth: int) -> None:
        """Keeps the start of the message in view: the rest of it is about to be replaced."""
        viewport = self.surface.viewport
        # Under the last reply, staying at the bottom keeps the arrows under the pointer.
        if not viewport.following or depth < self._state.branch.total - 1:
            viewport.move_to(min(viewport.anchor, Anchor(BlockAddress(depth), Space.S)))

    def _on_editor_opened(self, depth: int, editor: QWidget) -> None:
        self.surface.hold_still()
        self._reveal_widget(depth, editor)
        editor.setFocus()

    def _reveal_widget(self, depth: int, widget: QWidget) -> None:
        for place, block in self.surface.flow.blocks_of(depth):
            if isinstance(block, Embedded) and block.widget is widget:
                self.surface.reveal(Position(place, 0))

    def _place_children(self) -> None:
        surface, top = self.surface, 0
        if self._find is not None and not self._find.isHidden():
            top = self._find.sizeHint().height()
            self._find.setGeometry(0, 0, self.width(), top)
        if not surface.viewport.following and not surface.viewport.at_top:
            # The find bar comes and goes without moving the text under it.
            surface.viewport.move_by(top - surface.y())
        docked = 0 if self._dock.isHidden() else self._dock.sizeHint().height()
        self._dock.setGeometry(0, self.height() - docked, self.width(), docked)
        surface.setGeometry(0, top, self.width(), self.height() - top - docked)
        self._place_latest()

    def _place_latest(self) -> None:
        button = self._latest
        asked = any(bar.isHidden() for bar in self._state.approval_bars.values())
        name = "Approval needed" if asked else "Jump to latest"
        if name != button.accessibleName():
            button.set_text(name)
            button.setToolTip(name)
            # It floats over the text, so it is only an arrow unless it has news.
            button.setText(button.text() if asked else "")
        size = button.sizeHint()
        top = self.surface.height() - size.height() - Space.M
        button.setGeometry((self.width() - size.width()) // 2, top, size.width(), size.height())
