"""Reading the painted transcript, and really clicking its controls by name.

`root` is a TranscriptView or any widget that holds one, such as the window.
"""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from muxdesk.ui.transcript.blocks.bar import Bar
from muxdesk.ui.transcript.blocks.listing import Tail
from muxdesk.ui.transcript.view import TranscriptView
from tests.support.driving import all_named, click, until


def transcript_of(root):
    if isinstance(root, TranscriptView):
        return root
    return until(lambda: root.findChild(TranscriptView))


def _surface(root):
    surface = transcript_of(root).surface
    if not surface.settled:
        surface.arrange()
    return surface


def _words(block):
    if isinstance(block, Bar):
        return "  ".join(item.text for item in block.items if item.text)
    return "\n".join(block.lines) if isinstance(block, Tail) else block.text


def visible_text(root):
    """What is in the viewport, a block a line. A tool row's labels share one line."""
    return "\n".join(filter(None, (_words(each.block) for each in _surface(root).viewport.placed)))


def wait_for_text(root, text):
    until(lambda: text in visible_text(root))


def control_names(root):
    return [control.name for _, control, _ in _surface(root).controls()]


def click_control(root, name, index=-1):
    """Click a control in view, painted or not, once it is there: the last of that name.

    A name that ends in `*` matches by its start, as in "Expand Bash*".
    """

    def matches(control):
        return control.name.startswith(name[:-1]) if name[-1] == "*" else control.name == name

    def found():
        painted = [rect for _, control, rect in _surface(root).controls() if matches(control)]
        return painted or all_named(transcript_of(root), name)

    target = until(found)[index]
    if hasattr(target, "isVisible"):
        click(target)
        return
    surface = transcript_of(root).surface
    shown = target.intersected(surface.rect())
    # A row's own buttons are at its right end, so aim near the left.
    point = QPointF(shown.x() + min(shown.width() / 2, 40), shown.center().y()).toPoint()
    QTest.mouseClick(surface, Qt.MouseButton.LeftButton, pos=point)


def rect_of(root, text):
    """Where `text` is painted, in the surface's coordinates. None if it is not in view."""
    surface = _surface(root)
    for placed in surface.viewport.placed:
        if (start := placed.block.text.find(text)) >= 0:
            rects = (r for box in placed.sheet.boxes for r in box.rects(start, start + len(text)))
            return next(r for r in rects if r.width()).translated(surface.origin(placed))
    return None


def wheel(root, notches):
    """Positive notches scroll down."""
    surface = transcript_of(root).surface
    point = QPointF(surface.rect().center())
    event = QWheelEvent(
        point,
        surface.mapToGlobal(point),
        QPoint(),
        QPoint(0, round(-120 * notches)),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(surface, event)


def open_menu(root, text):
    """Right-click on `text`, and return the menu."""
    surface = transcript_of(root).surface
    point = until(lambda: rect_of(root, text)).center().toPoint()
    reason = QContextMenuEvent.Reason.Mouse
    QApplication.sendEvent(surface, QContextMenuEvent(reason, point, surface.mapToGlobal(point)))
    return shown_menu(root)


def shown_menu(root):
    return until(lambda: [m for m in transcript_of(root).findChildren(QMenu) if m.isVisible()])[0]


def choose_from(menu, label):
    action = next(each for each in menu.actions() if each.text() == label)
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())
