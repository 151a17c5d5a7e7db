"""Lays out the few rows that are on screen."""

import re

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFont, QFontMetricsF, QTextLayout, QTextOption

from muxdesk.base.query import Query
from muxdesk.base.terminal import PLAIN, StyledLine, render_line, styled_line
from muxdesk.protocol.log_rows import ShownRow
from muxdesk.ui.inspector.log.ansi import text_format
from muxdesk.ui.inspector.log.sources import RowSource
from muxdesk.ui.theme import current_theme

_LINE_HEIGHT = 19
_CACHED_ROWS = 400
_HIGHLIGHT_TIMEOUT_SECS = 0.002
_UNWRAPPED = 1e6
_NOT_ARRIVED = ShownRow(0, True, "", "")
# Qt would break the line at these, or reorder its text.
_DISRUPTIVE = re.compile("[\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class RowLayout:
    """Columns are indexes into `text`. Qt's own count UTF-16 units, and stay inside."""

    def __init__(self, row: ShownRow, owner: "RowLayouts") -> None:
        self.row = row
        source = row.text
        style = styled_line(row.style_codes).carried if row.style_codes else PLAIN
        if style == PLAIN and "\x1b" not in source:
            styled = StyledLine(render_line(source), (), PLAIN)
        else:
            styled = styled_line(source, style)
        self.text = styled.text
        self._line_height = owner.line_height
        self._shown = _DISRUPTIVE.sub("·", self.text)
        self._matches: tuple[Query, list[tuple[int, int]]] | None = None
        is_simple = self._shown.replace("·", "").isascii()
        self.layout = QTextLayout(self._shown, owner.unshaped_font if is_simple else owner.font)
        self.layout.setCacheEnabled(True)
        self.layout.setTextOption(owner.option)
        formats = []
        for span in styled.spans:
            each = QTextLayout.FormatRange()
            each.start = self._units(span.start)
            each.length = self._units(span.end) - each.start
            each.format = text_format(span.style)
            formats.append(each)
        self.layout.setFormats(formats)
        self.height, self.width = 0, 0.0
        self.layout.beginLayout()
        while (line := self.layout.createLine()).isValid():
            line.setLineWidth(owner.wrap_width or _UNWRAPPED)
            baseline = self.height * self._line_height + owner.baseline
            line.setPosition(QPointF(0, baseline - line.ascent()))
            self.height += 1
            self.width = max(self.width, line.naturalTextWidth())
        self.layout.endLayout()

    def matches(self, query: Query) -> list[tuple[int, int]]:
        if self._matches is None or self._matches[0] is not query:
            self._matches = query, query.spans(self.text, _HIGHLIGHT_TIMEOUT_SECS)
        return self._matches[1]

    def column_at(self, part: int, x: float) -> int:
        units = self.layout.lineAt(min(part, self.height - 1)).xToCursor(x)
        return len(self._shown.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def locate(self, column: int) -> tuple[int, float]:
        """The wrapped part that holds the column, and its x."""
        units = self._units(column)
        part = self.layout.lineForTextPosition(units).lineNumber()
        return part, self._x(part, units)

    def boxes(self, first: int, last: int) -> list[QRectF]:
        """The visible of a range of columns: one box for each wrapped part."""
        (top, left), (bottom, right) = self.locate(first), self.locate(last)
        found = []
        for part in range(top, bottom + 1):
            start = left if part == top else 0
            end = right if part == bottom else self.layout.lineAt(part).naturalTextWidth()
            found.append(QRectF(start, part * self._line_height, end - start, self._line_height))
        return found

    def _x(self, part: int, units: int) -> float:
        found: object = self.layout.lineAt(part).cursorToX(units)
        assert isinstance(found, tuple)
        return float(found[0])

    def _units(self, column: int) -> int:
        return len(self._shown[:column].encode("utf-16-le")) // 2


class RowLayouts:
    """A cache for one log, theme and width. When any of them changes, make another."""

    def __init__(self, source: RowSource, wrap_width: float | None) -> None:
        theme = current_theme()
        self._source = source
        self.wrap_width = wrap_width
        self.font = theme.font("mono")
        self.unshaped_font = QFont(self.font)
        self.unshaped_font.setStyleStrategy(QFont.StyleStrategy.PreferNoShaping)
        metrics = QFontMetricsF(self.font)
        self.char_width = metrics.horizontalAdvance("0")
        self.line_height = theme.px(_LINE_HEIGHT)
        self.baseline = round((self.line_height + metrics.ascent() - metrics.descent()) / 2)
        self.option = QTextOption()
        self.option.setTabStopDistance(8 * self.char_width)
        self.option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._cache: dict[int, RowLayout] = {}

    def __getitem__(self, index: int) -> RowLayout:
        """A row that has not arrived is empty."""
        row, found = self._source.row(index) or _NOT_ARRIVED, self._cache.pop(index, None)
        if found is None or found.row != row:
            found = RowLayout(row, self)
        self._cache[index] = found
        if len(self._cache) > _CACHED_ROWS:
            del self._cache[next(iter(self._cache))]
        return found
