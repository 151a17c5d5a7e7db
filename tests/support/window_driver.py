"""What a user does in the main window, in a line each."""

from contextlib import closing

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from muxdesk.storage.store import Store
from muxdesk.ui.sessions.rows import ChatRow
from tests.support.driving import click, named, pick, result_of, settle, until
from tests.support.sample_session import add_chain
from tests.support.strict_server import Answer, Gate


def store_chat(home, title, texts=("hello", "hi"), **fields):
    """Put a chat in the home before a window opens on it."""
    with closing(Store(home)) as store:
        return add_chain(store, texts, title=title, **fields)


def press(keys):
    QTest.keySequence(QApplication.focusWidget(), QKeySequence(keys))


def type_text(text):
    QTest.keyClicks(QApplication.focusWidget(), text)


def paste(data):
    if isinstance(data, QMimeData):
        QApplication.clipboard().setMimeData(data)
    else:
        QApplication.clipboard().setText(data)
    press("Ctrl+V")
    # Qt would otherwise free the Python object after the interpreter has gone.
    QApplication.clipboard().clear()


def run_command(window, label):
    press("Ctrl+K")
    pick(window, label)
    settle(window.chats.bridge)


def enter(window, text):
    click(window.chat.composer.editor.viewport())
    type_text(text)
    press("Return")
    settle(window.chats.bridge)


def finish_turn(window):
    bridge = window.chats.bridge
    result_of(bridge, bridge.service.chat.wait(window.chats.current_id))
    settle(bridge)


def chat(window, text):
    enter(window, text)
    finish_turn(window)


def allow(root):
    click(named(root, "Allow"))


def allow_always(root, label):
    click(named(root, "Always"))
    pick(root, label)


def hold_turn(window, server, text="take your time"):
    """Start a turn that streams until the returned gate is opened."""
    gate = Gate()
    server.script(Answer("A reply that comes in several pieces.", gate=gate))
    enter(window, text)
    until(lambda: gate.reached.is_set() and window.chats.activity == "running")
    return gate


def toast_with(window, text):
    return until(lambda: [each for each in window.toasts.shown if text in each.text])[0]


def answer_dialog(window, path):
    dialog = until(lambda: [d for d in window.findChildren(QFileDialog) if d.isVisible()])[0]
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    window.activateWindow()
    until(window.isActiveWindow)


def listed(window):
    """The chat list as a screen reader would read it."""
    settle(window.chats.bridge)
    QApplication.processEvents()
    model = window.sidebar.list.model()
    return [model.index(row).data() for row in range(model.rowCount())]


def click_row(window, row):
    view = named(window, "Chats")
    row = ChatRow(row) if isinstance(row, str) else row
    until(lambda: row in view.rows)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.box_of(row).center())
    settle(window.chats.bridge)
