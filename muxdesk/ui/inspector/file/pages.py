"""A picture, or a PDF's pages, to scroll and zoom. Only the pages in view are drawn."""

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.client import SERVICE, in_thread
from muxdesk.protocol.viewing import ViewedFile
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.latest_call import LatestCall
from muxdesk.ui.pictures.pixels import decode, paint_picture
from muxdesk.ui.theme import Space, current_theme

_SETTLE_MS = 80
_KEPT_PAGES = 8
_STEP, _ZOOM_LIMITS = 1.25, (0.02, 16)
_MOST_PIXELS = QSize(16_000, 16_000)
_PIXELS_PER_POINT = 96 / 72
# A PDF page grows with the view up to this scale. A picture is never enlarged to fit.
_MOST_FITTED_PAGE = 1.25


class Page(NamedTuple):
    # Those of all pages, at 100%.
    sizes: list[QSizeF]
    image: QImage


async def _picture(file: ViewedFile, index: int, width: int) -> Page:
    image, size = await in_thread(partial(decode, file.picture, file.path, _MOST_PIXELS))
    if width < image.width():
        smooth = Qt.TransformationMode.SmoothTransformation
        image = await in_thread(partial(image.scaledToWidth, width, smooth))
    return Page([QSizeF(size)], image)


async def _pdf_page(file: ViewedFile, index: int, width: int) -> Page:
    page = await SERVICE.viewer.pdf_page(file.path, index + 1, width)
    image = await in_thread(lambda: QImage.fromData(zlib.decompress(page.pixels)))
    return Page([QSizeF(*size) * _PIXELS_PER_POINT for size in page.sizes], image)


class PageView(QAbstractScrollArea):
    changed = Signal()
    # With the reason, if not even the first page can be drawn.
    failed = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.sizes: list[QSizeF] = []
        # Each with the width that it was asked for at, which is 0 once its file has changed.
        self.drawn: dict[int, tuple[int, QImage | str]] = {}
        self._file: ViewedFile | None = None
        # None fits it to the view.
        self._zoom: float | None = None
        self._scale = 1.0
        self._tops = [0.0]
        self._asked = (0, 0)
        self._start_at = 0
        self._call = LatestCall(bridge, self, self._on_failed)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._load_next)
        self.setAccessibleName("Pages")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        # A bar that came and went would change the width that decides whether it is needed.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setStyleSheet("::handle:disabled { background: transparent; }")

    @property
    def status(self) -> str:
        if not self.sizes or self._file is None:
            return ""
        size, page = self.sizes[0].toSize(), next(self._in_view(), (0,))[0] + 1
        is_pdf = self._file.kind == "pdf"
        what = f"Page {page:,} of {len(self.sizes):,}"
        return f"{what if is_pdf else f'{size.width():,} × {size.height():,}'} · {self._scale:.0%}"

    def show_file(self, file: ViewedFile) -> None:
        """A file that has only changed keeps its place, and its old pixels until the new come."""
        if self._file is None or self._file.path != file.path:
            self.sizes, self.drawn, self._zoom, self._start_at = [], {}, None, 0
        self._file = file
        self.drawn = {index: (0, image) for index, (_, image) in self.drawn.items()}
        self._call.cancel()
        self._lay_out()
        self._load_next()

    def go_to_page(self, page: int) -> None:
        self._start_at = 0 if self.sizes else page
        if self.sizes:
            self.verticalScrollBar().setValue(round(self._tops[min(page, len(self.sizes)) - 1]))

    def zoom_by(self, steps: int) -> None:
        """No steps fit it to the view again."""
        least, most = _ZOOM_LIMITS
        self._zoom = max(least, min(self._scale * _STEP**steps, most)) if steps else None
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), theme.colours.background)
            for index, rect in self._in_view():
                painter.fillRect(rect.adjusted(-1, -1, 1, 1), theme.colours.border_strong)
                painter.fillRect(rect, theme.colours.surface)
                shown = self.drawn.get(index, (0, ""))[1]
                if isinstance(shown, QImage):
                    paint_picture(shown, rect, painter)
                else:
                    painter.setPen(theme.colours.text_muted)
                    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, shown)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._settling.start()
        self.viewport().update()
        self.changed.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """What was clicked stays under the pointer."""
        point, scale = event.position(), self._scale
        if under := [(index, rect) for index, rect in self._in_view() if rect.contains(point)]:
            index, rect = under[0]
            self._zoom = None if self._zoom else 1 if scale < 1 else 2 * scale
            self._lay_out()
            to = (point - rect.topLeft()) * (self._scale / scale) - point
            gap = current_theme().px(Space.M)
            self.horizontalScrollBar().setValue(round(gap + to.x()))
            self.verticalScrollBar().setValue(round(gap + self._tops[index] + to.y()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        bar, steps = self.verticalScrollBar(), {"+": 1, "=": 1, "-": -1, "0": 0}
        if event.text() in steps:
            self.zoom_by(steps[event.text()])
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            bar.setValue(0 if event.key() == Qt.Key.Key_Home else bar.maximum())
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        """What is in the middle of the view stays there."""
        room, gap = self.viewport().size(), current_theme().px(Space.M)
        widest = max((size.width() for size in self.sizes), default=1)
        fit = max(room.width() - 2 * gap, 1) / max(widest, 1)
        if self._file and self._file.kind == "pdf":
            fit = min(fit, _MOST_FITTED_PAGE)
        elif self.sizes:
            # A picture shows whole, unless it is a long one such as a page's screenshot.
            whole = max(room.height() - 2 * gap, 1) / self.sizes[0].height()
            fit = min(fit, 1, whole if self.sizes[0].height() < 2 * widest else 1)
        self._scale = self._zoom or fit
        heights = (size.height() * self._scale + gap for size in self.sizes)
        self._tops = list(accumulate(heights, initial=0.0))
        for bar, length, shown in (
            (self.verticalScrollBar(), self._tops[-1] + gap, room.height()),
            (self.horizontalScrollBar(), widest * self._scale + 2 * gap, room.width()),
        ):
            middle = (bar.value() + bar.pageStep() / 2) / (bar.maximum() + bar.pageStep() or 1)
            at_start = not bar.value() and bar is self.verticalScrollBar()
            bar.setRange(0, max(min(int(length), 2**30) - shown, 0))
            bar.setPageStep(shown)
            bar.setSingleStep(current_theme().px(Space.XL))
            bar.setValue(0 if at_start else round(middle * min(length, 2**30) - shown / 2))
            bar.setEnabled(bar.maximum() > 0)
        self.scrollContentsBy(0, 0)

    def _in_view(self) -> Iterator[tuple[int, QRectF]]:
        room, gap, across = (
            self.viewport().size(),
            current_theme().px(Space.M),
            self.horizontalScrollBar(),
        )
        top: float = gap - self.verticalScrollBar().value()
        top += max(room.height() - self._tops[-1] - gap, 0) // 2 if len(self.sizes) == 1 else 0
        for index, size in enumerate(self.sizes):
            if top + self._tops[index] >= room.height():
                return
            if top + self._tops[index + 1] > gap + 1:
                left = (room.width() + across.maximum() - size.width() * self._scale) // 2
                corner = QPointF(left - across.value(), round(top + self._tops[index]))
                yield index, QRectF(corner, size * self._scale)

    def _load_next(self) -> None:
        """The pages in view, and then the one after them."""
        shown = [index for index, _ in self._in_view()] or [0]
        for index in (*shown, min(shown[-1] + 1, max(len(self.sizes) - 1, 0))):
            own = self.sizes[index].width() * self._scale if self.sizes else self.width()
            width = max(round(own * self.devicePixelRatio()), 1)
            if self._file and not self._call.busy and self.drawn.get(index, (0,))[0] != width:
                self._asked = index, width
                load = _pdf_page if self._file.kind == "pdf" else _picture
                self._call.start(load(self._file, index, width), self._on_loaded)

    def _on_loaded(self, page: Page) -> None:
        if page.sizes != self.sizes:
            self.sizes = page.sizes
            self._lay_out()
        if self._start_at:
            self.go_to_page(self._start_at)
        self._keep(page.image)

    def _on_failed(self, error: MuxdeskError) -> None:
        if any(width for width, _ in self.drawn.values()):
            self._keep(str(error))
        else:
            self._file = None
            self.failed.emit(str(error))

    def _keep(self, shown: QImage | str) -> None:
        index, width = self._asked
        self.drawn[index] = width, shown
        near = {each for each, _ in self._in_view()}
        for far in sorted(self.drawn, key=lambda each: abs(each - index))[
            _KEPT_PAGES + len(near) :
        ]:
            del self.drawn[far]
        self.viewport().update()
        self._load_next()
