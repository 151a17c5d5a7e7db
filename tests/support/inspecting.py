"""The inspector on a real session, and a look at what its log view shows."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.base.ids import new_id
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import Text, ToolResult
from muxdesk.ui.inspector.log.document import Gap
from muxdesk.ui.inspector.panel import Inspector
from tests.support.driver import DEEPSEEK
from tests.support.driving import named, result_of, settle, shown_text, until
from tests.support.strict_server import Answer, Call


def numbered_log(count):
    return b"".join(b"line %d\n" % (index + 1) for index in range(count))


def texts_of(screen):
    """The text of each row. A gap is the range of lines in it."""
    return [
        (each.first_line, each.last_line) if isinstance(each, Gap) else each.text
        for _, _, each in screen
    ]


class Inspecting:
    def __init__(self, bridge, server, folder):
        self.bridge, self.server, self.folder = bridge, server, folder
        self.service = bridge.service
        create = self.service.sessions.create(model=DEEPSEEK, folder=str(folder), access="full")
        self.session = result_of(bridge, create)
        self.panel = Inspector(bridge)
        self.panel.resize(360, 600)
        self.panel.show_session(self.session.id)
        self.panel.show()
        self.panel.activateWindow()
        until(self.panel.isActiveWindow)
        self.attached = []
        self.panel.attach_requested.connect(self.attached.append)

    @property
    def view(self):
        return named(self.panel, "Log text")

    def open(self, data, kept=None, sent=""):
        """Stores a log and opens it. `kept` are the lines that a filter is said to have kept."""
        log_id = new_id("log")
        path = self.bridge.home.log_path(self.session.id, log_id)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        result = None
        if kept is not None:
            lines = data.count(b"\n")
            record = Filtering(log_id, "ranker", "Too long", 1, lines, kept, len(data), len(sent))
            result = ToolResult("call", "bash", sent, log_id=log_id, outputs=(record,))
        self.panel.show_log(log_id, result)
        until(lambda: self.screen() if data else self.view.document.source.is_open)
        settle(self.bridge)
        return path

    def start_turn(self, tool, **arguments):
        self.server.script(Answer(calls=[Call(tool, arguments)]), Answer("Done."))
        result_of(self.bridge, self.service.chat.send(self.session.id, [Text("Go on.")]))

    def finish_turn(self):
        """The result of the turn's call."""
        result_of(self.bridge, self.service.chat.wait(self.session.id))
        page, _ = result_of(self.bridge, self.service.sessions.open(self.session.id))
        return [result for entry in page.entries for result in entry.message.results][-1]

    def turn(self, tool, **arguments):
        self.start_turn(tool, **arguments)
        return self.finish_turn()

    def says(self, words):
        until(lambda: words in shown_text(self.panel).replace("\u00a0", " "))

    def screen(self, view=None):
        return texts_of((view or self.view).screen_rows())

    def caret_text(self):
        view = self.view
        if not view.has_caret:
            return None
        until(lambda: view.document.source.row(view.selection.caret.row))
        return view.visible.layouts[view.selection.caret.row].text

    def point(self, line_on_screen, column=0):
        """Where that character is. A negative column is in the gutter."""
        layouts = self.view.visible.layouts
        x = self.view.gutter + round(column * layouts.char_width)
        return QPoint(x, round((line_on_screen + 0.7) * layouts.line_height))

    def click_at(self, point, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.mouseClick(self.view.viewport(), Qt.MouseButton.LeftButton, modifier, point)

    def press(self, *keys):
        for each in keys:
            combination = QKeySequence(each)[0]
            target = QApplication.focusWidget()
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)
