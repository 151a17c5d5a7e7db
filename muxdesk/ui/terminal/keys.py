"""Who a key press in a terminal is for, and what the program is sent."""

from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

from muxdesk.base.platform import IS_MAC
from muxdesk.protocol.terminals import ALT, CTRL, SHIFT, SUPER, Key, Typed
from muxdesk.ui.shortcuts import on_this_system

Action = Literal[
    "copy", "paste", "select_all", "find", "attach", "page_up", "page_down", "top", "bottom",
    "next_tab", "previous_tab", "window",
]  # fmt: skip

_Modifier = Qt.KeyboardModifier
# On macOS, Qt calls Cmd "Ctrl" and Ctrl "Meta".
_BITS = {
    _Modifier.ShiftModifier: SHIFT,
    _Modifier.AltModifier: ALT,
    _Modifier.ControlModifier: SUPER if IS_MAC else CTRL,
    _Modifier.MetaModifier: CTRL if IS_MAC else SUPER,
}
_EDITING: dict[str, Action] = {"C": "copy", "V": "paste", "A": "select_all", "F": "find"}
_PREFIX = "Ctrl+" if IS_MAC else "Ctrl+Shift+"
_FOR_THE_WINDOW = (
    "Ctrl+`; Ctrl+Shift+`; Ctrl+Shift+~; Ctrl+~; F11; Ctrl+Tab; Ctrl+Shift+Tab; "
    "Ctrl+Shift+Backtab; Ctrl+=; Ctrl++; Ctrl+Shift++; Ctrl+-; Ctrl+0"
)
# The first for an action is the one that menus show.
SHORTCUTS: dict[str, Action] = {
    **{_PREFIX + letter: _EDITING[letter] for letter in "CVF"},
    _PREFIX + "L": "attach",
    "Ctrl+Ins": "copy",
    "Shift+Ins": "paste",
    "Shift+PgUp": "page_up",
    "Shift+PgDown": "page_down",
    "Ctrl+Shift+Home": "top",
    "Ctrl+Shift+End": "bottom",
    "Ctrl+PgDown": "next_tab",
    "Ctrl+PgUp": "previous_tab",
    **dict.fromkeys(on_this_system(_FOR_THE_WINDOW).split("; "), "window"),
}
_NAMED: dict[int, str] = {
    **{getattr(Qt.Key, f"Key_F{number}"): f"f{number}" for number in range(1, 26)},
    **{getattr(Qt.Key, f"Key_{way}"): f"arrow_{way}" for way in ("Up", "Down", "Left", "Right")},
    **{
        getattr(Qt.Key, f"Key_{name}"): name
        for name in ("Escape", "Tab", "Backspace", "Enter", "Insert", "Delete", "Home", "End")
    },
    Qt.Key.Key_Return: "enter",
    Qt.Key.Key_Backtab: "tab",
    Qt.Key.Key_PageUp: "page_up",
    Qt.Key.Key_PageDown: "page_down",
}
_SIGNS = {
    " ": "space", "`": "backquote", "\\": "backslash", "[": "bracket_left", "]": "bracket_right",
    ",": "comma", "=": "equal", "-": "minus", ".": "period", "'": "quote", ";": "semicolon",
    "/": "slash",
}  # fmt: skip
# By the key codes of X11 and Wayland.
_LATIN_BY_POSITION = {
    code: letter
    for first, letters in ((24, "QWERTYUIOP[]"), (38, "ASDFGHJKL"), (49, "`"), (52, "ZXCVBNM"))
    for code, letter in enumerate(letters, first)
}


def modifier_bits(modifiers: Qt.KeyboardModifier) -> int:
    return sum(bit for modifier, bit in _BITS.items() if modifiers & modifier)


def shortcut_for(action: Action) -> str:
    return next((keys for keys, each in SHORTCUTS.items() if each == action), "")


def action_for(event: QKeyEvent) -> Action | None:
    """None for a key that is the program's."""
    letter = _character(event).upper()
    if event.type() == QKeyEvent.Type.KeyPress and not (event.spontaneous() or event.text()):
        # The Edit menu presses keys, and its Copy and Undo must not interrupt or suspend.
        return _EDITING.get(letter, "window")
    held = event.modifiers() & ~(_Modifier.KeypadModifier | _Modifier.GroupSwitchModifier)
    key = ord(letter) if len(letter) == 1 and letter.isascii() else event.key()
    if action := SHORTCUTS.get(QKeySequence(held.value | key).toString()):
        return action
    bits = modifier_bits(held)
    # Programs cannot tell Ctrl+Shift+P from Ctrl+P, so they lose nothing.
    return "window" if bits & SUPER or (bits == CTRL | SHIFT and letter.isalpha()) else None


def input_for(event: QKeyEvent) -> Key | Typed | None:
    bits, text = modifier_bits(event.modifiers()), event.text()
    if name := _NAMED.get(event.key()):
        return Key(name.lower(), "", bits)
    if not bits & CTRL and text and (len(text) > 1 or (IS_MAC and bits & ALT)):
        return Typed(text)
    if not (character := _character(event)):
        return None
    plain = character.lower()
    name = f"digit_{plain}" if plain.isdigit() else _SIGNS.get(plain, plain)
    return Key(name if plain.isascii() else "", character, bits)


def _character(event: QKeyEvent) -> str:
    """What is on the key. With Ctrl, a layout of another script gives the Latin letter there."""
    text, key, modifiers = event.text(), event.key(), event.modifiers()
    if key in _NAMED:
        return ""
    if len(text) == 1 and text >= " " and not modifier_bits(modifiers) & CTRL:
        return text
    character = chr(key) if 0x20 <= key < Qt.Key.Key_Escape else ""
    if not character.isascii() and not IS_MAC:
        character = _LATIN_BY_POSITION.get(event.nativeScanCode(), character)
    return character if modifiers & _Modifier.ShiftModifier else character.lower()
