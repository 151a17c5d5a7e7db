"""The real bridge and window, on a home whose providers point at the strict server."""

import pytest


@pytest.fixture(scope="session")
def contained_errors(qapp):
    from muxdesk.ui.desktop.handlers import contain_errors

    contain_errors()


@pytest.fixture
def theme(contained_errors):
    """The light theme at 100%, whatever an earlier test left."""
    from muxdesk.ui.theme import current_theme

    current_theme().apply("light")
    return current_theme()


@pytest.fixture
def bridge(qtbot, theme, home, server):
    from tests.support.launching import bridge_to_thread

    server.write_settings(home)
    started = bridge_to_thread(home)
    yield started
    started.close()


@pytest.fixture
def open_window(qtbot, theme, home, server):
    """Each call quits the window before it and starts another, as a restart of the app does."""
    from tests.support.launching import bridge_to_thread, launch, quit_window

    server.write_settings(home)
    opened = []

    def quit_open_window():
        while opened:
            quit_window(opened.pop())

    def start(folder=None, bridge_to=bridge_to_thread):
        quit_open_window()
        opened.append(launch(home, folder, bridge_to))
        return opened[0]

    yield start
    quit_open_window()


@pytest.fixture
def window(open_window):
    return open_window()
