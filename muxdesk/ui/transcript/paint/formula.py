"""A formula as a picture that scales with the text around it."""

from functools import lru_cache

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgRenderer

# The maths font's letters are smaller than the text's at the same size.
_ENLARGED = 1.14
_UNITS_PER_EM = 1000
_MAX_WIDTH_EMS, _MAX_HEIGHT_EMS = 400, 80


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
def formula_of(svg: str, colour: str) -> Formula | None:
    """None if the source should be shown instead."""
    if not svg:
        return None
    formula = Formula(svg.replace("currentColor", colour))
    fits = 0 < formula.width < _MAX_WIDTH_EMS and 0 < formula.height < _MAX_HEIGHT_EMS
    return formula if fits else None
