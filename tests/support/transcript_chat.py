"""A transcript view on the real service, with stored or live conversations to show in it."""

import json
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.ui.transcript.view import TranscriptView
from tests.support.driver import DEEPSEEK
from tests.support.driving import result_of, until
from tests.support.launching import served


def user(text, *parts):
    return Message("user", (*parts, Text(text)))


def reply(*parts, **fields):
    parts = tuple(Text(part) if isinstance(part, str) else part for part in parts)
    return Message("assistant", parts, **{"model": DEEPSEEK, "stop": "end", **fields})


def call(call_id, name="bash", **arguments):
    return ToolCall(call_id, name, json.dumps(arguments))


def result(call_id, content, name="bash", **fields):
    return Message("tool", (ToolResult(call_id, name, content, **fields),))


def numbered(count):
    return [(reply if index % 2 else user)(f"message {index}.") for index in range(count)]


def store_messages(store, session_id, messages):
    parent_id = None
    for depth, message in enumerate(messages):
        store.append(session_id, replace(message, parent_id=parent_id, depth=depth))
        parent_id = message.id


class Chat:
    def __init__(self, bridge, folder):
        self.bridge, self.service, self.folder = bridge, bridge.service, folder
        self.id = None
        self.view = TranscriptView(bridge)
        self.surface = self.view.surface
        self.view.resize(820, 560)
        self.view.show()
        self.view.activateWindow()

    def run(self, work):
        return result_of(self.bridge, work)

    def create(self, messages=(), **options):
        options = {"model": DEEPSEEK, "access": "full", "folder": self.folder, **options}
        session_id = self.run(self.service.sessions.create(**options)).id
        store_messages(served(self.bridge).core.store, session_id, messages)
        return session_id

    def open(self, messages=(), **options):
        self.id = self.create(messages, **options)
        self.view.show_session(self.id)
        self.settle()

    def settle(self):
        QApplication.processEvents()
        until(lambda: not self.bridge.busy and self.view.settled)

    def send(self, text="Hello"):
        self.run(self.service.chat.send(self.id, [Text(text)]))

    def finish(self):
        self.settle()
        self.run(self.service.chat.wait(self.id))
        self.settle()

    def say(self, text="Hello"):
        self.send(text)
        self.finish()

    def press(self, key, modifiers=Qt.KeyboardModifier.NoModifier):
        """On whichever widget has the keyboard."""
        QTest.keyClick(self.view.focusWidget() or self.surface, key, modifiers)
        self.settle()

    def branch(self):
        return served(self.bridge).core.store.branch(self.id)
