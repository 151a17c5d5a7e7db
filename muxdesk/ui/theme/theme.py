"""The look in force: light or dark, at some zoom."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from string import Template
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from muxdesk.base.resources import resource_path
from muxdesk.ui.theme.tokens import FONTS, MONO_FAMILIES, SANS_FAMILIES, Colours, FontRole

ThemeChoice = Literal["system", "light", "dark"]
# Hairlines and their margins keep their width at every zoom.
_ZOOMED_LENGTH = re.compile(r"\b([3-9]|\d\d+)px")


class Theme(QObject):
    """One object for the life of the app. Read from it when painting; it changes in place."""

    changed = Signal()

    dark: bool
    zoom: float
    colours: Colours
    syntax: dict[str, QColor]
    ansi: tuple[QColor, ...]

    def __init__(self) -> None:
        super().__init__()
        self._choice: ThemeChoice = "system"
        self._styled = False
        self._sans = _installed(SANS_FAMILIES, QFontDatabase.SystemFont.GeneralFont)
        self._mono = _installed(MONO_FAMILIES, QFontDatabase.SystemFont.FixedFont)
        self._load(_system_is_dark(), 1.0)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._on_system_changed)

    def apply(self, choice: ThemeChoice, zoom_percent: int = 100) -> None:
        """Style the whole application. It does nothing when nothing would change."""
        self._choice = choice
        dark = _system_is_dark() if choice == "system" else choice == "dark"
        zoom = zoom_percent / 100
        if self._styled and (dark, zoom) == (self.dark, self.zoom):
            return
        self._load(dark, zoom)
        style_application(self.colours, self.font(), self._mono, zoom)
        self._styled = True
        self.changed.emit()

    def px(self, length: float) -> int:
        return round(length * self.zoom)

    def font(self, role: FontRole = "ui") -> QFont:
        size, weight = FONTS[role]
        font = QFont(self._mono if role == "mono" else self._sans)
        font.setPixelSize(self.px(size))
        font.setWeight(weight)
        if role == "mono":
            font.setStyleHint(QFont.StyleHint.Monospace)
            # A command must look like the characters that will run, so no ligatures.
            font.setFeature(QFont.Tag("calt"), 0)
        return font

    def _load(self, dark: bool, zoom: float) -> None:
        path = resource_path("themes", "dark.json" if dark else "light.json")
        stored = json.loads(path.read_bytes())
        self.dark = dark
        self.zoom = zoom
        self.colours = Colours(**{name: QColor(code) for name, code in stored["colours"].items()})
        self.syntax = {name: QColor(code) for name, code in stored["syntax"].items()}
        self.ansi = tuple(QColor(code) for code in stored["ansi"])

    def _on_system_changed(self) -> None:
        self.apply(self._choice, round(self.zoom * 100))


@cache
def current_theme() -> Theme:
    return Theme()


def _system_is_dark() -> bool:
    return QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def _installed(families: Sequence[str], fallback: QFontDatabase.SystemFont) -> str:
    found = next(filter(QFontDatabase.hasFamily, families), None)
    return found or QFontDatabase.systemFont(fallback).family()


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
