"""The attachments of the message being written, as tiles that wrap."""

import base64
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.conversation.parts import Image
from muxdesk.ui.composer.attachments import Attached
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

_TILE = QSize(176, 42)
_THUMBNAIL = 96


class _Tile(QWidget):
    def __init__(self, part: Attached, parent: QWidget) -> None:
        super().__init__(parent)
        self.part = part
        self.remove = IconButton("close", f"Remove {part.name}", size=20)
        self.setLayout(row(STRETCH, self.remove, margins=Space.XS))
        self.setToolTip(plain_tooltip(part.name))
        self._thumbnail: QImage | None = None
        if isinstance(part, Image):
            image = QImage.fromData(base64.b64decode(part.data))
            self._detail = f"{image.width()} × {image.height()}"
            side = min(image.width(), image.height())
            square = image.copy((image.width() - side) // 2, 0, side, side)
            self._thumbnail = square.scaledToWidth(
                _THUMBNAIL, Qt.TransformationMode.SmoothTransformation
            )
        elif part.pdf:
            size = format_bytes(len(part.pdf.data) * 3 // 4)
            self._detail = f"{format_count(part.pdf.pages, 'page')} · {size}"
        else:
            lines = part.text.count("\n") + (not part.text.endswith("\n"))
            self._detail = f"{format_count(lines, 'line')} · {format_bytes(len(part.text))}"

    def paintEvent(self, event: QPaintEvent) -> None:
        side = self.height() - 2 * 5
        picture = QRect(5, 5, side, side)
        text = QRect(side + Space.M, 5, self.remove.x() - side - Space.M, side // 2)
        with QPainter(self) as painter:
            fill_rounded(painter, self.rect(), "hover", 8)
            draw_line(painter, text, self.part.name, "small")
            draw_line(painter, text.translated(0, side // 2), self._detail, "caption", "text_faint")
            if self._thumbnail is None:
                fill_rounded(painter, picture, "accent_soft", 5)
                paint_icon(painter, "file-text", picture, "accent_text")
                return
            corners = QPainterPath()
            corners.addRoundedRect(picture, 5, 5)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setClipPath(corners)
            painter.drawImage(picture, self._thumbnail)


class AttachmentStrip(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._tiles: list[_Tile] = []
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.hide()
        current_theme().changed.connect(self._arrange)

    @property
    def parts(self) -> tuple[Attached, ...]:
        return tuple(tile.part for tile in self._tiles)

    def set_parts(self, parts: Sequence[Attached]) -> None:
        for tile in self._tiles[:]:
            self._remove(tile)
        for part in parts:
            self.add(part)

    def add(self, part: Attached) -> None:
        tile = _Tile(part, self)
        tile.remove.clicked.connect(partial(self._remove, tile))
        tile.show()
        self._tiles.append(tile)
        self._arrange()
        self.changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _remove(self, tile: _Tile, _checked: bool = False) -> None:
        self._tiles.remove(tile)
        tile.hide()
        tile.deleteLater()
        self._arrange()
        self.changed.emit()

    def _arrange(self) -> None:
        size = _TILE * current_theme().zoom
        across, down = size.width() + Space.XS, size.height() + Space.XS
        columns = max(1, (self.width() + Space.XS) // across)
        for index, tile in enumerate(self._tiles):
            line, place = divmod(index, columns)
            tile.setGeometry(place * across, line * down, size.width(), size.height())
        self.setFixedHeight(-(-len(self._tiles) // columns) * down)
        self.setVisible(bool(self._tiles))
