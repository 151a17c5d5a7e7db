"""The window's process, from launch to exit. Qt is imported only once it is sure to be needed."""

import os
import sys

from muxdesk.base import garbage
from muxdesk.base.app_log import start_app_log
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.ui.desktop.qt_start import show_fatal, start_qt
from muxdesk.ui.desktop.single_window import SingleWindow


def run_window(folder: str | None) -> int:
    try:
        _run(Home.from_environment(), _existing(folder) if folder else None)
    except MuxdeskError as error:
        print(f"muxdesk: {error}", file=sys.stderr, flush=True)
        show_fatal(str(error))
        return 1
    return 0


def _run(home: Home, folder: str | None) -> None:
    garbage.pause_for_launch()
    home.create()
    single = SingleWindow(home)
    if not single.claim(folder):
        return
    try:
        start_app_log(home, lambda sentence: print(f"muxdesk: {sentence}", file=sys.stderr))
        application = start_qt()
        from muxdesk.ui.main_loop import run_until_closed

        run_until_closed(application, home, folder, single)
    finally:
        single.release()


def _existing(folder: str) -> str:
    path = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise MuxdeskError(f"There is no folder {path}. Name one that exists, or none.")
    return path
