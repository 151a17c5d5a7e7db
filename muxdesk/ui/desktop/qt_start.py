"""Starts Qt, or says why it cannot start. Left to itself it would abort with a core dump."""

import builtins
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError

if TYPE_CHECKING:
    from PySide6.QtCore import QtMsgType
    from PySide6.QtWidgets import QApplication

_WITHOUT_A_WINDOW = "`muxdesk run` and the other subcommands work without one."
# A desktop session sets the first on Linux and the second on macOS.
_DESKTOP_VARIABLES = ("XDG_CURRENT_DESKTOP", "__CFBundleIdentifier")


def start_qt(open_folder: Callable[[str], object] = lambda _: None) -> "QApplication":
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        problem = _missing_libraries() or f"Qt cannot be loaded ({error}). Install muxdesk again."
        raise MuxdeskError(problem) from error
    remove_import_hook()
    from muxdesk.ui.desktop.handlers import contain_errors

    contain_errors()

    def on_start_message(kind: "QtMsgType", _context: object, _text: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(f"muxdesk: {_why_no_window()}", file=sys.stderr, flush=True)
            # Qt aborts as soon as this returns.
            os._exit(1)

    def on_message(kind: "QtMsgType", _context: object, text: str) -> None:
        if kind not in (QtMsgType.QtDebugMsg, QtMsgType.QtInfoMsg):
            logging.getLogger("qt").warning(text)

    qInstallMessageHandler(on_start_message)
    # Fusion is the one built-in style that obeys a palette and a style sheet on every platform.
    arguments = ["muxdesk", "-style", "fusion"]
    if platform.IS_MAC:
        from muxdesk.ui.desktop.mac_application import MacApplication

        application: QApplication = MacApplication(arguments, open_folder)
    else:
        application = QApplication(arguments)
    qInstallMessageHandler(on_message)
    application.setDesktopFileName("muxdesk")
    application.setQuitOnLastWindowClosed(False)
    return application


def remove_import_hook() -> None:
    """PySide hooks every import, for a `__feature__` that we do not use.

    The hook keeps each module's source, and can break an import on another thread by probing it.
    """
    if builtins.__import__.__name__ == "__feature_import__":
        builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def _why_no_window() -> str:
    display = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
    chosen = os.environ.get("QT_QPA_PLATFORM")
    if not display and chosen in (None, "", "xcb", "wayland"):
        return (
            "There is no display to open the window on: neither DISPLAY nor WAYLAND_DISPLAY is "
            f"set. Start it from a desktop session. {_WITHOUT_A_WINDOW}"
        )
    advice = f"Unset QT_QPA_PLATFORM, which is {chosen!r}" if chosen else "Check that it is running"
    return _missing_libraries() or (
        f"Qt cannot open a window on the display {display or '(none)'}. {advice}. "
        f"{_WITHOUT_A_WINDOW}"
    )


def _missing_libraries() -> str | None:
    from muxdesk.base.system_packages import install_command, missing_qt_libraries

    if not (missing := missing_qt_libraries()):
        return None
    if command := install_command(missing):
        return f"The window needs system libraries. Install them with:\n  sudo sh -c '{command}'"
    names = ", ".join(each.debian for each in missing)
    return f"The window needs system libraries. Install what Debian calls: {names}."


def show_fatal(text: str) -> None:
    """Someone who started the app from a launcher sees no terminal, so they get a dialog."""
    on_desktop = any(name in os.environ for name in _DESKTOP_VARIABLES)
    if not on_desktop or sys.stderr.isatty():
        return
    with suppress(ImportError, MuxdeskError):
        from PySide6.QtCore import Qt
        from PySide6.QtWidgets import QApplication, QMessageBox

        if QApplication.instance() is None:
            start_qt()
        box = QMessageBox(QMessageBox.Icon.Critical, "muxdesk cannot start", text)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.exec()
