"""One block, laid out for one width: shapes, text and controls in the block's own coordinates."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Literal, get_args

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from muxdesk.base.records import record
from muxdesk.ui.markdown.styled import Styled
from muxdesk.ui.theme import RADIUS, paint_icon
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.transcript.paint.look import Face, Look
from muxdesk.ui.transcript.paint.text_box import Lettering, TextBox, printable

if TYPE_CHECKING:
    from muxdesk.ui.markdown.typesetter import Typesetting

Stroke = Callable[[QPainter], object]
# From the bottom. Hover and selection lie on "back", and "quiet" shows while the message is in use.
Layer = Literal["frame", "back", "front", "quiet"]
_LAYERS: tuple[Layer, ...] = get_args(Layer)
_MAX_LABEL_CHARS = 300


@record
class Control:
    name: str
    rect: QRectF
    action: Callable[[], object]
    tooltip: str = ""
    # A link: Tab stops at it, but the mouse treats it as text, which a drag selects.
    link: str = ""
    # For the mouse, in place of `action`: takes the x of the press, and the x now.
    drag: Callable[[float, float], object] | None = None


class Sheet:
    def __init__(self, look: Look, width: int) -> None:
        self.look = look
        self.px = look.px
        self.width = width
        self.height = 0
        self.layers: dict[Layer, list[Stroke]] = {name: [] for name in _LAYERS}
        self.boxes: list[TextBox] = []
        # It is laid out again when one of these formulas is ready.
        self.awaited: list[Typesetting] = []
        self.controls: list[Control] = []
        self.spinners: list[QRectF] = []
        self.widget: tuple[QWidget, QRectF] | None = None
        # While it scrolls sideways, the left and right edge of what shows.
        self.window: tuple[float, float] | None = None
        # A picture that is marked when any of the block's text is selected or found.
        self.stands_for_text: QRectF | None = None

    def fill(self, rect: QRectF, colour: str, layer: Layer = "back") -> None:
        brush = self.look.colour(colour)
        self.layers[layer].append(lambda painter: painter.fillRect(rect, brush))

    def rounded(
        self,
        rect: QRectF,
        fill: str,
        border: str = "",
        *,
        radius: float = RADIUS,
        clip: QRectF | None = None,
        layer: Layer = "back",
    ) -> None:
        look = self.look
        self.layers[layer].append(
            lambda painter: paint_rounded(painter, look, rect, fill, border, radius, clip)
        )

    def icon(
        self, name: str, rect: QRectF, colour: str, size: int = 14, layer: Layer = "front"
    ) -> None:
        if name == "spinner":
            self.spinners.append(rect)
        else:
            tint = self.look.colour(colour)
            self.layers[layer].append(lambda painter: paint_icon(painter, name, rect, tint, size))

    def label_width(self, text: str, face: Face) -> int:
        return int(self.look.metrics[face].horizontalAdvance(_one_line(text))) + 2

    def label(
        self, text: str, rect: QRectF, face: Face, colour: str, layer: Layer = "front"
    ) -> None:
        """One elided line that cannot be selected."""
        metrics, font, pen = (
            self.look.metrics[face],
            self.look.fonts[face],
            self.look.colour(colour),
        )
        shown = metrics.elidedText(_one_line(text), Qt.TextElideMode.ElideRight, rect.width())
        origin = QPointF(rect.x(), rect.y() + round((rect.height() + metrics.capHeight()) / 2))

        def stroke(painter: QPainter) -> None:
            painter.setFont(font)
            painter.setPen(pen)
            painter.drawText(origin, shown)

        self.layers[layer].append(stroke)

    def text(self, styled: Styled, lettering: Lettering, area: QRectF, start: int = 0) -> int:
        """Selectable text from the top of `area`. Returns its height."""
        box = TextBox(self.look, styled, lettering, area, start)
        self.boxes.append(box)
        self.awaited += box.awaited
        self.layers["front"].append(box.paint)
        for span in styled.spans:
            if span.style == "code":
                for rect in box.span_rects(span):
                    inset = self.px(2)
                    self.rounded(rect.adjusted(-inset, inset, inset, -inset), "pressed", radius=4)
            elif span.style == "link":
                name = f"Open {span.target}"
                for rect in islice(box.span_rects(span), 1):
                    action = partial(open_link, span.target)
                    self.controls.append(Control(name, rect, action, link=span.target))
        return int(box.rect.height())


def paint_rounded(
    painter: QPainter,
    look: Look,
    rect: QRectF,
    fill: str,
    border: str = "",
    radius: float = RADIUS,
    clip: QRectF | None = None,
) -> None:
    painter.save()
    if clip is not None:
        painter.setClipRect(clip, Qt.ClipOperation.IntersectClip)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(look.colour(border) if border else Qt.PenStyle.NoPen)
    painter.setBrush(look.colour(fill) if fill else Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5) if border else rect, radius, radius)
    painter.restore()


def _one_line(text: str) -> str:
    return printable(text[:_MAX_LABEL_CHARS].replace("\n", " ").expandtabs(4))
