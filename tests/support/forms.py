"""Filling in the settings pane, and reading back what reached the file."""

from PySide6.QtTest import QTest

from muxdesk.storage.settings.file import SettingsFile
from tests.support.driving import named, shown_text, until


def fill(root, name, text):
    """Replace a field's text by typing. End `text` with a carriage return to press Enter."""
    field = named(root, name)
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    return field


def stored(home):
    """As the next start of the app would read them."""
    return SettingsFile(home).current


def says(root, words):
    until(lambda: words in shown_text(root))
