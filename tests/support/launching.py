"""Opens the real window in this process."""

from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.snapshot import read_snapshot
from muxdesk.ui.window.main_window import MainWindow
from tests.support.driving import settle, until


def launch(home, folder=None):
    window = MainWindow(Bridge(home), read_snapshot(home), BUILT_IN, folder)
    started = []
    window.chats.started.connect(lambda: started.append(True))
    window.show()
    window.activateWindow()
    until(lambda: started and window.isActiveWindow())
    settle(window.chats.bridge)
    return window


def quit_window(window):
    window.quit()
    window.chats.bridge.close()
    window.deleteLater()
