"""An attached image, a tool's, or one that Markdown names. It is decoded off the UI thread."""

import binascii
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial

from PySide6.QtCore import QBuffer, QByteArray, QRectF, QSize
from PySide6.QtGui import QGuiApplication, QImage, QImageIOHandler, QImageReader

from muxdesk.conversation.parts import Image
from muxdesk.ui.markdown.styled import Styled
from muxdesk.ui.markdown.worker import in_background
from muxdesk.ui.pictures.pixels import Pixels, fitted, paint_picture
from muxdesk.ui.theme import PROSE_WIDTH, current_theme
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.blocks.prose import Paragraph
from muxdesk.ui.transcript.paint.sheet import Control, Sheet
from muxdesk.ui.transcript.paint.text_box import Lettering

_FORMATS = {"image/png": b"png", "image/jpeg": b"jpeg", "image/gif": b"gif", "image/webp": b"webp"}
_THUMBNAIL = QSize(360, 200)
_ENLARGED = QSize(PROSE_WIDTH, 1600)
_LINKED_HEIGHT = 480
_MARGIN = 4
# Takes a path. Gives its pixels or why there are none, and what opens it.
Loader = Callable[[str], tuple[Future[Pixels | str], Callable[[], object]]]


class Picture(Block):
    def __init__(
        self, frames: Frames, image: Image, *, enlarged: bool, toggle: Callable[[], object]
    ) -> None:
        super().__init__(frames, _THUMBNAIL.height())
        self._image, self._toggle = image, toggle
        self._limit = _ENLARGED if enlarged else _THUMBNAIL
        self._decoding: Future[QImage] | None = None
        self._decoded = False

    @cached_property
    def _size(self) -> QSize:
        with _Reader(self._image) as reader:
            size = reader.size()
            return size.transposed() if _is_on_its_side(reader) else size

    def prepare(self, deadline: float) -> bool:
        if self._decoding is None:
            # Once, at the most that any width shows, so that a resize only scales it.
            ratio = max(screen.devicePixelRatio() for screen in QGuiApplication.screens())
            size = fitted(self._size, self._limit * (ratio * current_theme().zoom))
            self._decoding = in_background(partial(_decode, self._image, size))
        if not self._decoded and self._decoding.done():
            self._decoded, self.sheet = True, None
        return self._decoded

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        name = self._image.name or "image"
        pixels = self._decoding.result() if self._decoding and self._decoded else None
        if self._size.isEmpty() or (pixels is not None and pixels.isNull()):
            box = area.adjusted(0, 0, 0, sheet.px(24))
            sheet.label(f"This image cannot be shown: {name}", box, "small", "text_faint")
            return sheet.px(24)
        width = min(int(area.width()), sheet.px(self._limit.width()))
        size = fitted(self._size, QSize(width, sheet.px(self._limit.height())))
        margin = sheet.px(_MARGIN)
        rect = QRectF(area.x(), margin, size.width(), size.height())
        sheet.rounded(rect.adjusted(-1, -1, 1, 1), "hover", "border_strong", radius=2)
        if pixels is not None:
            sheet.layers["front"].append(partial(paint_picture, pixels, rect))
        label = f"{'Shrink' if self._limit is _ENLARGED else 'Enlarge'} {name}"
        sheet.controls.append(Control(label, rect, self._toggle, label))
        return size.height() + 2 * margin


class LinkedPicture(Paragraph):
    """It shows as its text, if it has any, unless its path turns out to be a project's picture."""

    def __init__(
        self,
        frames: Frames,
        source: str,
        parse: Callable[[str], Styled],
        lettering: Lettering,
        path: str,
        load: Loader,
    ) -> None:
        super().__init__(frames, source, parse, lettering, "\n\n" if source else "")
        self._path, self._load = path, load
        self.pixels: Pixels | None = None

    def prepare(self, deadline: float) -> bool:
        loading = self._load(self._path)[0]
        has_arrived = loading.done() and not loading.cancelled() and not loading.exception()
        if has_arrived and self.pixels is None and isinstance(found := loading.result(), Pixels):
            self.pixels, self.sheet = found, None
        return loading.done()

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        if self.pixels is None:
            return super().draw(sheet, area) if self.source else 0
        own = self.pixels.size * current_theme().zoom
        size = fitted(own, QSize(int(area.width()) - 2, sheet.px(_LINKED_HEIGHT)))
        margin, label = sheet.px(_MARGIN), f"View {self._path}"
        rect = sheet.stands_for_text = QRectF(area.x() + 1, margin, size.width(), size.height())
        sheet.rounded(rect.adjusted(-1, -1, 1, 1), "hover", "border_strong", radius=2)
        sheet.layers["front"].append(partial(paint_picture, self.pixels.image, rect))
        sheet.controls.append(Control(label, rect, self._load(self._path)[1], label))
        return size.height() + 2 * margin


class _Reader:
    """Keeps the buffer alive for as long as Qt's reader needs it."""

    def __init__(self, image: Image) -> None:
        try:
            data = binascii.a2b_base64(image.data) if image.media_type in _FORMATS else b""
        except ValueError:
            data = b""
        self._buffer = QBuffer()
        self._buffer.setData(QByteArray(data))
        # Only the stated format: left to guess, Qt would also read SVG, which can name files.
        self._reader = QImageReader(self._buffer, _FORMATS.get(image.media_type, b"png"))
        self._reader.setAutoDetectImageFormat(False)
        self._reader.setAutoTransform(True)

    def __enter__(self) -> QImageReader:
        return self._reader

    def __exit__(self, *error: object) -> None:
        self._buffer.close()


def _is_on_its_side(reader: QImageReader) -> bool:
    return bool(reader.transformation() & QImageIOHandler.Transformation.TransformationRotate90)


def _decode(image: Image, size: QSize) -> QImage:
    with _Reader(image) as reader:
        reader.setScaledSize(size.transposed() if _is_on_its_side(reader) else size)
        reader.setQuality(100)
        return reader.read()
