"""Shows the window, then runs it on the qasync loop until it is closed."""

import gc
import signal

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from muxdesk.base.app_log import start_app_log
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.errors import DiskFullError
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.desktop.single_window import SingleWindow
from muxdesk.ui.service_process import reach_service
from muxdesk.ui.snapshot import Snapshot, clean_up_for, read_snapshot
from muxdesk.ui.theme import app_icon
from muxdesk.ui.window.main_window import MainWindow

_QUIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_until_closed(
    application: QApplication, home: Home, folder: str | None, single: SingleWindow, first: Channel
) -> None:
    switch_threads_often()
    unused = [first]
    bridge = Bridge(home, lambda: unused.pop() if unused else reach_service(home))
    try:
        window = MainWindow(bridge, _snapshot_once_there_is_room(home), BUILT_IN, folder)
        start_app_log(home, lambda sentence: bridge.alert(sentence, "error"))
        _open(window)
        if window.isVisible():
            import qasync

            application.setWindowIcon(app_icon())
            with qasync.QEventLoop(application) as loop:
                loop.run_until_complete(_stay_open(window, single))
    finally:
        single.stop_listening()
        bridge.close()


def _snapshot_once_there_is_room(home: Home) -> Snapshot:
    while True:
        try:
            return read_snapshot(home)
        except DiskFullError:
            from muxdesk.ui.make_room import MakeRoom

            if not MakeRoom(*clean_up_for(home)).exec():
                raise


def _open(window: MainWindow) -> None:
    """Qt's own loop serves the window until the service has answered: asyncio is slow to load."""
    opening, refusals = QEventLoop(), list[str]()
    window.chats.bridge.gave_up.connect(refusals.append)
    window.chats.bridge.gave_up.connect(window.quit)
    window.chats.started.connect(opening.quit)
    window.closed.connect(opening.quit)
    for number in _QUIT_SIGNALS:
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit))
    window.show()
    opening.exec()
    if refusals:
        raise MuxdeskError(refusals[0])


async def _stay_open(window: MainWindow, single: SingleWindow) -> None:
    import asyncio

    loop, closed = asyncio.get_running_loop(), asyncio.Event()
    window.closed.connect(closed.set)
    for number in _QUIT_SIGNALS:
        loop.add_signal_handler(number, window.quit)

    def on_called() -> None:
        for folder in single.calls():
            window.come_forward(folder)

    if single.descriptor is not None:
        loop.add_reader(single.descriptor, on_called)
    bridge = window.chats.bridge
    bridge.run(bridge.service.chat.warm_up(window.chats.current.model))
    gc.freeze()
    gc.enable()
    if window.isVisible():
        await closed.wait()
