"""A Mermaid diagram, with its source in its place until there is a picture, or on request."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QGuiApplication, QImage, QPainter

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.markdown import mermaid
from muxdesk.ui.markdown.styled import Styled
from muxdesk.ui.theme import current_theme
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.paint.sideways import Sideways
from muxdesk.ui.transcript.paint.text_box import Lettering

# A longer source is shown as code.
MAX_CHARS = 20_000
# Mermaid's text is 16 px. It shrinks to fit as far as the second, and then scrolls.
_SCALE, _LEAST_SCALE = 0.85, 0.6
_one_at_a_time = threading.Lock()


class _Drawn(NamedTuple):
    image: QImage | None = None
    width: float = 0
    problem: str = ""


class Diagram(Block):
    selectable = True
    lead = "\n\n"
    sideways: Sideways

    def __init__(self, frames: Frames, source: str, copy: Callable[[str], object]) -> None:
        super().__init__(frames, 240)
        self.code, self._source, self._copy = source.split("\n"), source, copy
        self.sideways = Sideways()
        # After a change of theme or zoom, the old picture stays until the new one is ready.
        self._drawn = _Drawn()
        self._drawn_for: object = None
        self._drawing: Future[_Drawn] | None = None
        self._shows_source = False

    @property
    def text(self) -> str:
        return self._source

    @property
    def problem(self) -> str:
        return self._drawn.problem

    def prepare(self, deadline: float) -> bool:
        theme = current_theme()
        if self._drawn_for != (theme.dark, theme.zoom):
            self._drawn_for = (theme.dark, theme.zoom)
            ratio = max(screen.devicePixelRatio() for screen in QGuiApplication.screens())
            self._drawing = _start_drawing(self._source, theme.dark, _SCALE * theme.zoom * ratio)
        if self._drawing is not None and self._drawing.done():
            self._drawn, self._drawing, self.sheet = self._drawing.result(), None, None
        return self._drawing is None

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        image, problem = self._drawn.image, self.problem
        items = [Item("mermaid", colour="text_faint", face="caption", fit="elastic"), STRETCH]
        if image is not None:
            icon, name = (
                ("image", "Show diagram") if self._shows_source else ("code", "Show source")
            )
            items.append(icon_button(icon, name, self._toggle))
        items.append(icon_button("copy", "Copy code", partial(self._copy, self._source)))
        top = Bar((), items, size=20).draw(sheet, area) + sheet.px(2)
        if image is not None and not self._shows_source:
            return top + self._draw_picture(sheet, area.translated(0, top), image)
        self.sideways.enter(sheet, area, 0)
        top += sheet.text(Styled(self._source), Lettering("mono"), area.translated(0, top))
        if problem:
            line = area.adjusted(0, top + sheet.px(6), 0, top + sheet.px(24))
            sheet.label(problem, line, "small", "text_faint")
            top = int(line.bottom())
        return top

    def _draw_picture(self, sheet: Sheet, area: QRectF, image: QImage) -> int:
        least, most = (sheet.px(self._drawn.width * scale) for scale in (_LEAST_SCALE, _SCALE))
        width = max(least, min(most, int(area.width())))
        height = round(width * image.height() / image.width())
        place = self.sideways.enter(sheet, area, width)
        rect = QRectF(round(place.center().x() - width / 2), area.y(), width, height)

        def paint(painter: QPainter) -> None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(rect, image)

        sheet.layers["front"].append(paint)
        sheet.stands_for_text = rect
        return height + self.sideways.draw_bar(sheet, area.translated(0, height))

    def _toggle(self) -> None:
        self._shows_source, self.sheet = not self._shows_source, None


@lru_cache(maxsize=16)
def _start_drawing(source: str, dark: bool, scale: float) -> Future[_Drawn]:
    config, drawing = _config(dark), Future[_Drawn]()

    def work() -> None:
        drawn = _Drawn(problem="Not drawn: the renderer failed.")
        try:
            with _one_at_a_time:
                png, width = mermaid.draw(source, config, scale)
            if not (image := QImage.fromData(png)).isNull():
                drawn = _Drawn(image, width)
        except MuxdeskError as error:
            drawn = _Drawn(problem=str(error))
        finally:
            drawing.set_result(drawn)

    # A daemon, so that quitting does not wait for it.
    threading.Thread(target=work, name="diagram", daemon=True).start()
    return drawing


def _config(dark: bool) -> dict[str, object]:
    theme = current_theme()
    tokens = {
        "raised": ("mainBkg", "actorBkg", "stateBkg", "labelBoxBkgColor"),
        "accent_text": ("nodeBorder", "actorBorder", "labelBoxBorderColor"),
        "surface": ("clusterBkg", "noteBkgColor"),
        "border_strong": ("clusterBorder", "noteBorderColor", "actorLineColor"),
        "code_background": ("edgeLabelBackground", "labelBackgroundColor", "pieSectionTextColor"),
        "text": ("textColor", "nodeTextColor", "noteTextColor", "actorTextColor"),
        "text_muted": ("lineColor", "signalColor"),
    }
    variables = {
        name: theme.colours.resolve(token).name()
        for token, names in tokens.items()
        for name in names
    }
    slices = (*theme.ansi[1:7], *theme.ansi[9:15])
    variables |= {f"pie{number}": colour.name() for number, colour in enumerate(slices, 1)}
    return {"theme": "dark" if dark else "default", "themeVariables": variables}
