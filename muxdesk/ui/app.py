"""The window's process, from launch to exit. Qt is imported only once it is sure to be needed."""

import gc
import os
import sys

from muxdesk.base.app_log import start_app_log
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.ui.desktop.qt_start import show_fatal, start_qt
from muxdesk.ui.desktop.single_window import SingleWindow
from muxdesk.ui.service_process import reach_service


def run_window(folder: str | None) -> int:
    """`folder` is an absolute path, or `HOST:FOLDER`."""
    try:
        _run(
            Home.from_environment(),
            _existing(folder) if folder and os.path.isabs(folder) else folder,
        )
    except MuxdeskError as error:
        print(f"muxdesk: {error}", file=sys.stderr, flush=True)
        show_fatal(str(error))
        return 1
    return 0


def _run(home: Home, folder: str | None) -> None:
    # A launch makes no garbage worth the search. The main loop ends the pause.
    gc.disable()
    home.create()
    single = SingleWindow(home)
    if not single.claim(folder):
        return
    try:
        start_app_log(home, lambda sentence: print(f"muxdesk: {sentence}", file=sys.stderr))
        # The service loads its code while this process loads Qt.
        channel = reach_service(home)
        # The pipe holds a dropped folder until the window is ready for it.
        application = start_qt(single.hand_over)
        from muxdesk.ui.main_loop import run_until_closed

        run_until_closed(application, home, folder, single, channel)
    finally:
        single.release()


def _existing(folder: str) -> str:
    path = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise MuxdeskError(f"There is no folder {path}. Name one that exists, or none.")
    return path
