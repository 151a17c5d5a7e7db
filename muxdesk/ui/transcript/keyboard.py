"""The keyboard: scrolling, walking through messages and controls, and selecting."""

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QFocusEvent, QKeyEvent, QKeySequence

from muxdesk.ui.transcript.blocks.block import Block
from muxdesk.ui.transcript.copying import Copier
from muxdesk.ui.transcript.flow import START
from muxdesk.ui.transcript.overlay import Target
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import END_DEPTH, BlockAddress, Position
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Anchor
from muxdesk.ui.widgets.buttons import ENTER_KEYS
from muxdesk.ui.widgets.speech import announce

_Key = Qt.Key
_Standard = QKeySequence.StandardKey
_Reason = Qt.FocusReason
_LINE = 46
_OWN_KEYS = (_Standard.Copy, _Standard.SelectAll)
# Each selecting key's direction and reach.
_SELECTING = {
    _Standard.SelectNextChar: (True, "character"),
    _Standard.SelectPreviousChar: (False, "character"),
    _Standard.SelectNextWord: (True, "word"),
    _Standard.SelectPreviousWord: (False, "word"),
    _Standard.SelectNextLine: (True, "line"),
    _Standard.SelectPreviousLine: (False, "line"),
    _Standard.SelectEndOfLine: (True, "block"),
    _Standard.SelectStartOfLine: (False, "block"),
}


class Keyboard(QObject):
    # Where on the screen, and the message's depth.
    menu_requested = Signal(QPoint, object)

    def __init__(self, surface: Surface, copier: Copier) -> None:
        super().__init__(surface)
        self._surface, self._overlay, self._flow = surface, surface.overlay, surface.flow
        self._copier = copier
        surface.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        taken = False
        match event:
            case QKeyEvent() if event.type() == QEvent.Type.KeyPress:
                taken = self._press(event)
            case QKeyEvent() if event.type() == QEvent.Type.ShortcutOverride:
                taken = any(map(event.matches, _OWN_KEYS))
            case QContextMenuEvent() if event.reason() == QContextMenuEvent.Reason.Keyboard:
                self._ask_for_menu()
                taken = True
            case QFocusEvent():
                self._on_focus(event)
        if taken:
            event.accept()
        return taken

    def _on_focus(self, event: QFocusEvent) -> None:
        overlay, reason = self._overlay, event.reason()
        comes_back = reason in (_Reason.PopupFocusReason, _Reason.ActiveWindowFocusReason)
        if event.gotFocus() and reason in (_Reason.TabFocusReason, _Reason.BacktabFocusReason):
            controls = [target for target, _, _ in self._surface.controls()]
            first = reason == _Reason.TabFocusReason
            overlay.focused = controls[0 if first else -1] if controls else None
            announce(self._surface, overlay.focused[1] if overlay.focused else "")
        elif event.lostFocus() and not comes_back:
            overlay.focused = overlay.current_depth = None
        self._surface.update()

    def _ask_for_menu(self) -> None:
        surface = self._surface
        depth = self._overlay.current_depth = self._depth_in_use()
        shown = [
            surface.origin(each) for each in surface.viewport.placed if each.place.depth == depth
        ]
        corner = QPoint(int(shown[0].x()), max(0, int(shown[0].y()))) if shown else QPoint()
        surface.update()
        self.menu_requested.emit(surface.mapToGlobal(corner), depth)

    def _press(self, event: QKeyEvent) -> bool:
        """Returns whether the key meant something here."""
        surface, overlay, key = self._surface, self._overlay, event.key()
        page = max(_LINE, surface.height() - _LINE)
        steps = {_Key.Key_Up: -_LINE, _Key.Key_Down: _LINE}
        distances = {**steps, _Key.Key_PageUp: -page, _Key.Key_PageDown: page}
        selecting = next((how for keys, how in _SELECTING.items() if event.matches(keys)), None)
        if event.matches(_Standard.Copy):
            self._copier.copy()
        elif event.matches(_Standard.SelectAll):
            self._copier.select_all()
        elif key == _Key.Key_F10 and event.modifiers() == Qt.KeyboardModifier.ShiftModifier:
            self._ask_for_menu()
        elif key in (_Key.Key_Tab, _Key.Key_Backtab):
            shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            return surface.hasFocus() and self._tab(key == _Key.Key_Tab and not shifted)
        elif selecting is not None:
            self._select(*selecting)
        elif key in steps and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._step_message(forward=key == _Key.Key_Down)
        elif key in distances:
            surface.scroll_by(distances[_Key(key)])
        elif key in (_Key.Key_Left, _Key.Key_Right):
            self._scroll_sideways(_LINE if key == _Key.Key_Right else -_LINE)
        elif key in (_Key.Key_Home, _Key.Key_End):
            surface.scroll_to(Anchor(START) if key == _Key.Key_Home else None)
        elif key in (*ENTER_KEYS, _Key.Key_Space) and overlay.focused is not None:
            self._activate(overlay.focused)
        elif key == _Key.Key_Escape and overlay.selection and not overlay.selection.empty:
            overlay.selection = None
        else:
            return False
        surface.update()
        return True

    def _tab(self, forward: bool) -> bool:
        """Goes through the controls in view. False past either end, so that Tab can leave."""
        overlay = self._overlay
        targets = list(dict.fromkeys(target for target, _, _ in self._surface.controls()))
        if overlay.focused in targets:
            at = targets.index(overlay.focused)
            ahead = targets[at + 1 :] if forward else targets[:at]
        else:
            depth = overlay.current_depth or 0
            ahead = [each for each in targets if each[0].depth >= depth] if forward else []
        overlay.focused = ahead[0 if forward else -1] if ahead else None
        overlay.copied = None
        if overlay.focused is not None:
            announce(self._surface, overlay.focused[1])
        self._surface.update()
        return overlay.focused is not None

    def _depth_in_use(self) -> int | None:
        """The message that the keyboard is on, or else the last one in view."""
        overlay = self._overlay
        shown = [each.place.depth for each in self._surface.viewport.placed]
        messages = [depth for depth in shown if depth != END_DEPTH]
        chosen = overlay.focused[0].depth if overlay.focused else overlay.current_depth
        return chosen if chosen in messages else max(messages, default=None)

    def _scroll_sideways(self, distance: int) -> None:
        """Moves whatever in view is wider than the column."""
        wide = {each.block.sideways for each in self._surface.viewport.placed if each.sheet.window}
        for sideways in filter(None, wide):
            sideways.move_by(distance)
        self._surface.schedule()

    def _activate(self, focused: Target) -> None:
        controls = [each for each in self._surface.controls() if each[0][0] == focused[0]]
        for index, (target, control, _) in enumerate(controls):
            if target == focused:
                if control.link:
                    self._surface.flow.actions.follow(control.link)
                else:
                    control.action()
                # "Expand" has become "Collapse": the focus stays on the control in that slot.
                self._surface.arrange()
                now = [each[0] for each in self._surface.controls() if each[0][0] == focused[0]]
                if self._overlay.focused is not None and index < len(now):
                    self._overlay.focused = now[index]
                return

    def _step_message(self, *, forward: bool) -> None:
        overlay, depth = self._overlay, self._depth_in_use()
        if depth is None:
            return
        if overlay.current_depth == depth:
            walk = self._flow.forwards if forward else self._flow.backwards
            found = next(walk(BlockAddress(depth + forward)), None)
            depth = found[0].depth if found and found[0].depth != END_DEPTH else depth
        overlay.current_depth, overlay.focused = depth, None
        self._surface.reveal(Position(BlockAddress(depth), 0), centred=True)
        if (message := self._flow.message(depth)) is not None:
            calls = ", ".join(call.name for call in message.calls)
            announce(self._surface, f"{message.role}: {message.text or calls}")

    def _select(self, forward: bool, reach: str) -> None:
        selection = self._overlay.selection
        if selection is None:
            depth = self._overlay.current_depth or 0
            texts = [each for each in self._surface.viewport.placed if each.sheet.boxes]
            if not texts:
                return
            first = next((each for each in texts if each.place.depth >= depth), texts[0])
            selection = Selection(Position(first.place, 0), Position(first.place, 0))
        caret = self._moved(selection.caret, forward, reach)
        self._overlay.selection = Selection(selection.origin, caret)
        self._surface.reveal(caret)

    def _moved(self, caret: Position, forward: bool, reach: str) -> Position:
        found = next(self._flow.forwards(caret.place), None)
        if found is not None and found[0] == caret.place:
            offset = self._moved_within(found[1], caret.offset, forward, reach)
            if offset != caret.offset or reach == "block":
                return Position(caret.place, offset)
        after = caret.place._replace(block=caret.place.block + 1)
        walk = self._flow.forwards(after) if forward else self._flow.backwards(caret.place)
        for place, block in walk:
            if not block.loaded:
                break
            if block.selectable:
                edge = 0 if forward else len(block.text)
                # A line always takes some text with it, or the key would seem to do nothing.
                inside = (
                    self._moved_within(block, edge, forward, reach) if reach == "line" else edge
                )
                return Position(place, inside)
        return caret

    def _moved_within(self, block: Block, offset: int, forward: bool, reach: str) -> int:
        edge = len(block.text) if forward else 0
        boxes = self._surface.viewport.sheet(block).boxes
        box = next((each for each in boxes if each.start <= offset <= each.end), None)
        if box is None or reach == "block" or offset == edge:
            return edge
        if reach == "line":
            line = next(box.rects(offset, offset), box.rect)
            y = line.center().y() + (line.height() if forward else -line.height())
            inside = box.rect.top() <= y < box.rect.bottom()
            return box.offset_at(QPointF(line.x(), y)) if inside else edge
        if offset == (box.end if forward else box.start):
            return offset + (1 if forward else -1)
        return box.step(offset, forward, by_word=reach == "word")
