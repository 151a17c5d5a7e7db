"""A formula as a picture that scales with the text around it."""

import re
from functools import lru_cache

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgRenderer

from muxdesk.ui.markdown.maths import MAX_CHARS, tex_of

# The maths font's letters are smaller than the text's at the same size.
_ENLARGED = 1.14
_UNITS_PER_EM = 1000
_MAX_WIDTH_EMS, _MAX_HEIGHT_EMS = 400, 80
# They are there for browsers and screen readers.
_NOT_DRAWN = re.compile(r"<(title|metadata|style|text)\b.*?</\1>", re.DOTALL)


class Formula:
    """Its lengths are in multiples of the text's font size."""

    def __init__(self, svg: str) -> None:
        self._renderer = QSvgRenderer(svg.encode())
        box, unit = self._renderer.viewBoxF(), _ENLARGED / _UNITS_PER_EM
        self.width, self.height = box.width() * unit, box.height() * unit
        self.ascent = -box.top() * unit

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        self._renderer.render(painter, rect)


@lru_cache(maxsize=512)
def typeset(typed: str, colour: str) -> Formula | None:
    """None if the source should be shown instead, as it is whenever the library has to guess."""
    import mathra

    if len(typed) > MAX_CHARS:
        return None
    tex, display = tex_of(typed)
    try:
        result = mathra.render(tex, display=display)
    except ValueError:
        return None
    if result["warnings"]:
        return None
    formula = Formula(_NOT_DRAWN.sub("", result["svg"]).replace("currentColor", colour))
    fits = 0 < formula.width < _MAX_WIDTH_EMS and 0 < formula.height < _MAX_HEIGHT_EMS
    return formula if fits else None
