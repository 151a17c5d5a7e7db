"""Turns the tokens into Qt's palette and style sheet."""

import re
from dataclasses import fields
from string import Template

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from muxdesk.base.resources import resource_path
from muxdesk.ui.theme.tokens import Colours

# Hairlines and their margins keep their width at every zoom.
_ZOOMED_LENGTH = re.compile(r"\b([3-9]|\d\d+)px")


def style_application(colours: Colours, font: QFont, mono_family: str, zoom: float) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setFont(font)
    application.setPalette(_palette(colours))
    application.setStyleSheet(_style_sheet(colours, font.family(), mono_family, zoom))


def _style_sheet(colours: Colours, family: str, mono_family: str, zoom: float) -> str:
    source = resource_path("themes", "app.qss").read_text(encoding="utf-8")
    zoomed = _ZOOMED_LENGTH.sub(lambda found: f"{int(int(found[1]) * zoom)}px", source)
    names = (each.name for each in fields(colours))
    return Template(zoomed).substitute(
        {name: colours.resolve(name).name(QColor.NameFormat.HexArgb) for name in names},
        sans=f'"{family}"',
        mono=f'"{mono_family}"',
        images=resource_path("themes").as_posix(),
    )


def _palette(colours: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(colours.raised, colours.background)
    for roles, colour in (
        ((role.Base,), colours.background),
        ((role.AlternateBase,), colours.surface),
        ((role.ToolTipBase,), colours.raised),
        ((role.PlaceholderText,), colours.text_faint),
        ((role.Highlight,), colours.selection),
        ((role.Accent,), colours.accent),
        ((role.Link, role.LinkVisited), colours.accent_text),
        ((role.WindowText, role.Text, role.ButtonText), colours.text),
        ((role.ToolTipText, role.HighlightedText), colours.text),
    ):
        for each in roles:
            palette.setColor(each, colour)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, colours.text_faint)
    return palette
