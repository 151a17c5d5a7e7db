"""A picture file as pixels, wherever one shows: the viewer, Changes, a reply or a document."""

from functools import cache, partial
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QByteArray, QRectF, QSize, Qt
from PySide6.QtGui import (
    QBrush,
    QImage,
    QImageIOHandler,
    QImageReader,
    QPainter,
    QPixmap,
    QPixmapCache,
)

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.client import in_thread
from muxdesk.protocol.viewing import raster_format

# Qt refuses what takes more than 256 MB.
_MAX_PIXELS = 64_000_000
_SVG_SIDE = 2400
_SQUARE = 8


class Pixels(NamedTuple):
    image: QImage
    # Its own, whatever size it was decoded at.
    size: QSize

    @property
    def dimensions(self) -> str:
        return f"{self.size.width():,} × {self.size.height():,}"


def decode(data: bytes, name: str, most: QSize) -> Pixels:
    """It blocks, and raises MuxdeskError with the reason."""
    if (kind := raster_format(data)) is None:
        if not name.lower().endswith(".svg"):
            raise MuxdeskError("It is not a picture that muxdesk can show.")
        from muxdesk.base.children import draw_in_child

        side = min(max(most.width(), most.height()), _SVG_SIDE)
        own, _, png = draw_in_child("svg", side, data=data).partition(b"\n")
        width, height = map(int, own.split())
        return Pixels(decode(png, "", most).image, QSize(width, height))
    buffer = QBuffer()
    buffer.setData(QByteArray(data))
    reader = QImageReader(buffer, kind.encode())
    reader.setAutoDetectImageFormat(False)
    reader.setAutoTransform(True)
    reader.setQuality(100)
    size = reader.size()
    if size.width() * size.height() > _MAX_PIXELS:
        raise MuxdeskError(
            f"It has {size.width():,} × {size.height():,} pixels, "
            f"and the limit is {_MAX_PIXELS // 10**6} million."
        )
    is_turned = reader.transformation() & QImageIOHandler.Transformation.TransformationRotate90
    reader.setScaledSize(fitted(size, most.transposed() if is_turned else most))
    if size.isEmpty() or (image := reader.read()).isNull():
        raise MuxdeskError("It is a damaged or incomplete picture.")
    return Pixels(image, size.transposed() if is_turned else size)


async def pixels_of(data: bytes, name: str, most: QSize) -> Pixels | str:
    """Or why there are none."""
    try:
        return await in_thread(partial(decode, data, name, most))
    except MuxdeskError as error:
        return str(error)


def fitted(size: QSize, room: QSize) -> QSize:
    """It is never enlarged."""
    scaled = size.scaled(size.boundedTo(room), Qt.AspectRatioMode.KeepAspectRatio)
    return scaled.expandedTo(QSize(1, 1))


def paint_picture(image: QImage, rect: QRectF, painter: QPainter) -> None:
    """On light squares in either theme, since most clear pictures are drawn for a white page."""
    painter.save()
    if image.hasAlphaChannel():
        painter.setBrushOrigin(rect.topLeft())
        painter.fillRect(rect, QBrush(_squares()))
    if (width := round(rect.width() * painter.device().devicePixelRatio())) < image.width():
        # Painting would skip pixels. Scaling averages them, and takes too long for every frame.
        key = f"picture {image.cacheKey()} {width}"
        if not QPixmapCache.find(key, scaled := QPixmap()):
            smooth = Qt.TransformationMode.SmoothTransformation
            QPixmapCache.insert(key, scaled := QPixmap(image.scaledToWidth(width, smooth)))
        image = scaled.toImage()
    # An icon that is blown up keeps its pixels sharp.
    painter.setRenderHint(
        QPainter.RenderHint.SmoothPixmapTransform, rect.width() < 3 * image.width()
    )
    painter.drawImage(rect, image)
    painter.restore()


@cache
def _squares() -> QImage:
    tile = QImage(2, 2, QImage.Format.Format_RGB32)
    tile.fill(0xF4F4F4)
    for corner in (0, 1):
        tile.setPixel(corner, corner, 0xFFDCDCDC)
    return tile.scaled(2 * _SQUARE, 2 * _SQUARE)
