"""Shows the window, then runs it on the qasync loop until it is closed."""

import signal

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from muxdesk.base import garbage
from muxdesk.base.app_log import start_app_log
from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.protocol.errors import DiskFullError
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.desktop.single_window import SingleWindow
from muxdesk.ui.snapshot import Snapshot, read_snapshot
from muxdesk.ui.theme import app_icon
from muxdesk.ui.window.main_window import MainWindow

_QUIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_until_closed(
    application: QApplication, home: Home, folder: str | None, single: SingleWindow
) -> None:
    switch_threads_often()
    bridge = Bridge(home)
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

            if not MakeRoom(home).exec():
                raise


def _open(window: MainWindow) -> None:
    """Qt's own loop serves the window until the service's thread has imported asyncio."""
    opening = QEventLoop()
    window.chats.started.connect(opening.quit)
    window.closed.connect(opening.quit)
    for number in _QUIT_SIGNALS:
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit))
    window.show()
    opening.exec()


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
    warming = loop.create_task(_warm_up(window))
    if window.isVisible():
        await closed.wait()
    warming.cancel()


async def _warm_up(window: MainWindow) -> None:
    bridge, collector = window.chats.bridge, garbage.Collector()

    def on_focus_moved() -> None:
        if QApplication.focusWindow() is None and not window.chats.activities:
            collector.sweep()

    try:
        await bridge.call(bridge.service.start())
        await bridge.call(bridge.service.chat.warm_up(window.chats.current.model))
    finally:
        collector.start()
        window.windowHandle().activeChanged.connect(on_focus_moved)
