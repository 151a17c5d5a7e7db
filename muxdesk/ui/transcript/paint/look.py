"""The theme as the transcript needs it, worked out once per theme and zoom."""

from functools import lru_cache
from typing import Literal

from PySide6.QtGui import QColor, QFont, QFontMetricsF, QTextCharFormat

from muxdesk.ui.theme import FontRole, current_theme

Face = Literal[
    "prose", "aside", "strong", "small", "caption", "mono", "cell", "header", "h1", "h2", "h3"
]
# The theme's role, then a size and weight in place of its own, then the line height.
_FACES: dict[Face, tuple[FontRole, int | None, QFont.Weight | None, int]] = {
    "prose": ("prose", None, None, 23),
    "aside": ("ui", None, None, 21),
    "strong": ("strong", None, None, 21),
    "small": ("small", None, None, 18),
    "caption": ("caption", None, None, 16),
    "mono": ("mono", None, None, 19),
    "cell": ("ui", None, None, 20),
    "header": ("ui", None, QFont.Weight.DemiBold, 20),
    "h1": ("title", None, None, 28),
    "h2": ("heading", 17, None, 25),
    "h3": ("heading", None, None, 23),
}


class Look:
    def __init__(self) -> None:
        theme = current_theme()
        self.px = theme.px
        self._colours = theme.colours
        self._syntax = theme.syntax
        self._formats: dict[tuple[str, Face], QTextCharFormat] = {}
        self.fonts: dict[Face, QFont] = {}
        self.line_heights: dict[Face, int] = {}
        for face, (role, size, weight, line_height) in _FACES.items():
            font = self.fonts[face] = theme.font(role)
            font.setPixelSize(theme.px(size) if size else font.pixelSize())
            font.setWeight(weight or font.weight())
            self.line_heights[face] = theme.px(line_height)
        self.metrics = {face: QFontMetricsF(font) for face, font in self.fonts.items()}

    def colour(self, token: str) -> QColor:
        found: QColor = getattr(self._colours, token)
        return found

    def char_format(self, style: str, face: Face) -> QTextCharFormat:
        if (style, face) not in self._formats:
            self._formats[style, face] = self._char_format(style, face)
        return self._formats[style, face]

    def _char_format(self, style: str, face: Face) -> QTextCharFormat:
        result = QTextCharFormat()
        match style:
            case "strong":
                result.setFontWeight(QFont.Weight.DemiBold)
            case "em":
                result.setFontItalic(True)
            case "strike":
                result.setFontStrikeOut(True)
            case "code":
                font = QFont(self.fonts["mono"])
                font.setPixelSize(round(self.fonts[face].pixelSize() * 0.91))
                font.setWeight(self.fonts[face].weight())
                result.setFont(font)
            case "wide_space":
                result.setFontWordSpacing(self.px(3))
            case "link":
                result.setForeground(self._colours.accent_text)
                result.setFontUnderline(True)
            case "dead_link":
                result.setUnderlineStyle(QTextCharFormat.UnderlineStyle.DotLine)
                result.setUnderlineColor(self._colours.text_faint)
            case "formula":
                pass
            case "footnote":
                result.setForeground(self._colours.accent_text)
                result.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignSuperScript)
            case "revealed":
                result.setForeground(self._colours.danger)
                result.setBackground(self._colours.danger_soft)
            case _:
                result.setForeground(self._syntax[style])
        return result


def current_look() -> Look:
    theme = current_theme()
    return _look_for(theme.dark, theme.zoom)


@lru_cache(maxsize=1)
def _look_for(dark: bool, zoom: float) -> Look:
    return Look()
