"""Opens the real window in this process, with its service on a thread behind the real wire."""

import asyncio
import os
import socket
import threading

from muxdesk.protocol.channel import Channel
from muxdesk.service.server import Server
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.desktop.qt_start import remove_import_hook
from muxdesk.ui.service_process import reach_service
from muxdesk.ui.snapshot import read_snapshot
from muxdesk.ui.window.main_window import MainWindow
from tests.support.driving import result_of, settle, until

# As the app does at its start.
remove_import_hook()


def bridge_to_thread(home):
    def serve():
        near, far = socket.socketpair()
        bridge.server = Server(home)
        work = bridge.server.run(Channel.over(far))
        threading.Thread(target=asyncio.run, args=(work,), name="service", daemon=True).start()
        return Channel.over(near)

    bridge = Bridge(home, serve)
    return bridge


def bridge_to_process(home):
    """As in the app, whose child finds the same home in its environment."""
    os.environ["MUXDESK_HOME"] = str(home.data)
    return Bridge(home, lambda: reach_service(home))


def served(bridge):
    """The service itself, for a test to look into or to change."""
    if not hasattr(bridge, "server") or bridge.server.service is None:
        result_of(bridge, bridge.service.sessions.list())
    return bridge.server.service


def launch(home, folder=None, bridge_to=bridge_to_thread):
    return show(MainWindow(bridge_to(home), read_snapshot(home), BUILT_IN, folder))


def show(window):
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
