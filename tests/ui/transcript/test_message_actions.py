import re
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.conversation.parts import Attachment, Text
from tests.support.driver import GEMINI
from tests.support.driving import all_named, named, open_popup, until
from tests.support.launching import served
from tests.support.strict_server import Answer, Gate
from tests.support.transcript import (
    choose_from,
    click_control,
    open_menu,
    shown_menu,
    visible_text,
    wait_for_text,
)
from tests.support.transcript_chat import call, reply, result, user

CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.mark.parametrize("order", [1, -1])
def test_editing_makes_a_branch_that_keeps_attachments_and_can_be_left(chat, server, order):
    attached = Attachment("a.txt", "text")
    server.script(Answer("New answer"))
    question = replace(user(""), parts=(Text("Question"), attached)[::order])
    chat.open([question, reply("Old answer")])
    click_control(chat.view, "Edit message")
    chat.press(Qt.Key.Key_Return, SHIFT)
    QTest.keyClicks(named(chat.view, "Edited message"), "more")
    chat.press(Qt.Key.Key_Return)
    chat.finish()
    assert chat.branch()[0].parts == (Text("Question\nmore"), attached)[::order]
    assert "2 / 2\nNew answer" in visible_text(chat.view)
    click_control(chat.view, "Previous branch")
    wait_for_text(chat.view, "1 / 2\nOld answer")


def test_an_edit_that_is_refused_or_being_composed_stays_in_its_editor(chat, server):
    server.script(Answer("Busy now", chunk_chars=4, gate=Gate()))
    chat.open()
    chat.send("Question")
    click_control(chat.view, "Edit message")
    field = named(chat.view, "Edited message")
    QTest.keyClicks(field, " two")
    chat.press(Qt.Key.Key_Return)
    chat.run(chat.service.chat.stop(chat.id))
    QApplication.sendEvent(field, QInputMethodEvent("に", []))
    chat.press(Qt.Key.Key_Return)
    assert field.isVisible()
    assert field.toPlainText().strip() == "Question two"
    chat.press(Qt.Key.Key_Escape)
    assert not all_named(chat.view, "Edited message")
    assert chat.branch()[0].text == "Question"


def test_regenerating_with_the_same_model_and_with_another(chat, server):
    server.script(Answer("Second"), Answer("Third"))
    chat.open([user("Question"), reply("First")])
    click_control(chat.view, "Regenerate")
    chat.finish()
    assert re.search(r"Second\n.*2 / 2", visible_text(chat.view))
    click_control(chat.view, "Regenerate with another model")
    search = open_popup(chat.view).search
    QTest.keyClicks(search, GEMINI)
    QTest.keyClick(search, Qt.Key.Key_Return)
    until(lambda: re.search(r"Third\n.*3 / 3", visible_text(chat.view)))
    assert chat.branch()[-1].model == GEMINI


def test_the_context_menu_copies_and_forks(chat):
    forks = []
    chat.view.session_requested.connect(forks.append)
    chat.open([user("One"), reply("**Two**\n```\ncode\n```"), user("Three")])
    choose_from(open_menu(chat.view, "code"), "Copy code")
    assert QGuiApplication.clipboard().text() == "code"
    choose_from(open_menu(chat.view, "Two"), "Copy message")
    assert QGuiApplication.clipboard().text() == "**Two**\n```\ncode\n```"
    choose_from(open_menu(chat.view, "Two"), "Fork from here")
    until(lambda: forks)
    assert len(served(chat.bridge).core.store.branch(forks[0])) == 2


def test_the_keyboard_reaches_a_message_and_its_menu(chat):
    chat.open([user("One"), reply("Two"), user("Three"), reply("Four")])
    chat.view.setFocus()
    for _ in range(2):
        chat.press(Qt.Key.Key_Up, CTRL)
    assert chat.surface.accessibleDescription() == "user: Three"
    chat.press(Qt.Key.Key_F10, SHIFT)
    choose_from(shown_menu(chat.view), "Edit and resend")
    assert named(chat.view, "Edited message").toPlainText() == "Three"


def test_tab_names_each_control_and_enter_works_it(chat):
    chat.open([reply(call("a", script="ls")), result("a", "listing", log_id="log_1")])
    chat.view.setFocus()
    chat.press(Qt.Key.Key_Tab)
    assert chat.surface.accessibleDescription() == "Expand Bash ls"
    for shown in (True, False):
        chat.press(Qt.Key.Key_Return)
        assert ("listing" in visible_text(chat.view)) == shown
    chat.press(Qt.Key.Key_Tab)
    assert chat.surface.accessibleDescription() == "Open full log"
