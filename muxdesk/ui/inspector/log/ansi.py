"""Terminal styles as Qt text formats, readable in either theme."""

from PySide6.QtGui import QColor, QFont, QTextCharFormat

from muxdesk.base.terminal import Colour, Style
from muxdesk.ui.theme import current_theme

_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)
_LEAST_CONTRAST = 0.3


def text_format(style: Style) -> QTextCharFormat:
    colours = current_theme().colours
    ink = colours.text if style.foreground is None else palette_colour(style.foreground)
    paper = colours.background if style.background is None else palette_colour(style.background)
    if style.inverse:
        ink, paper = paper, ink
    ink = readable(ink, paper)
    result = QTextCharFormat()
    ink.setAlphaF(0.7 if style.dim else 1)
    result.setForeground(ink)
    if style.inverse or style.background is not None:
        result.setBackground(paper)
    if style.bold:
        result.setFontWeight(QFont.Weight.Bold)
    result.setFontItalic(style.italic)
    result.setFontUnderline(style.underline)
    result.setFontStrikeOut(style.strike)
    return result


def palette_colour(colour: Colour) -> QColor:
    if isinstance(colour, tuple):
        return QColor(*colour)
    if colour < 16:
        return current_theme().ansi[colour]
    if colour < 232:
        red, green, blue = (_CUBE_LEVELS[(colour - 16) // place % 6] for place in (36, 6, 1))
        return QColor(red, green, blue)
    grey = 8 + 10 * (colour - 232)
    return QColor(grey, grey, grey)


def readable(ink: QColor, paper: QColor) -> QColor:
    """Programs pick colours for one kind of terminal, such as pale yellow for a dark one."""
    if abs(_brightness(ink) - _brightness(paper)) >= _LEAST_CONTRAST:
        return QColor(ink)
    lightness = 0.25 if _brightness(paper) > 0.5 else 0.85
    return QColor.fromHslF(max(ink.hslHueF(), 0), ink.hslSaturationF(), lightness)


def _brightness(colour: QColor) -> float:
    return 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()
