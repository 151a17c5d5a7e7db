"""Shortcuts are written as on Linux. On macOS, Qt takes "Ctrl" for Cmd and "Meta" for Control."""

import re

from PySide6.QtGui import QKeySequence

from muxdesk.base import platform

# There, Option types characters, and the system has Cmd+Tab, Cmd+` and F11.
_ON_A_MAC = {
    "Alt+Y": "Ctrl+Shift+Y",
    "Alt+N": "Ctrl+Shift+N",
    "Alt+Z": "Ctrl+Alt+Z",
    "Alt+Left": "Ctrl+[",
    "Ctrl+Tab": "Ctrl+}; Meta+Tab",
    "Ctrl+Shift+Tab": "Ctrl+{; Meta+Shift+Tab",
    "Ctrl+Shift+Backtab": "Meta+Shift+Backtab",
    "Ctrl+`": "Meta+`",
    "Ctrl+~": "Meta+~",
    "Ctrl+Shift+`": "Meta+Shift+`",
    "Ctrl+Shift+~": "Meta+Shift+~",
    "F11": "Ctrl+Meta+F",
}
_IN_A_SENTENCE = re.compile(r"\b(?:(?:Ctrl|Alt|Shift)\+)+\w+")
_NAMES_ON_A_MAC = {"Ctrl": "Cmd", "Meta": "Ctrl", "Alt": "Option"}


def on_this_system(shortcut: str) -> str:
    """Alternatives are separated by "; "."""
    if not platform.IS_MAC:
        return shortcut
    return "; ".join(_ON_A_MAC.get(each, each) for each in shortcut.split("; "))


def shown(shortcut: str) -> str:
    """The first alternative, as menus show it."""
    first = on_this_system(shortcut).split("; ")[0]
    return QKeySequence(first).toString(QKeySequence.SequenceFormat.NativeText)


def with_own_keys(sentence: str) -> str:
    """With the shortcuts in it named as on this system's keyboard."""

    def reworded(found: re.Match[str]) -> str:
        keys = on_this_system(found[0]).split("; ")[0].split("+")
        return "+".join(_NAMES_ON_A_MAC.get(each, each) for each in keys)

    return _IN_A_SENTENCE.sub(reworded, sentence) if platform.IS_MAC else sentence
