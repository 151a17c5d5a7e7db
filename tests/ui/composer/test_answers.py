"""The composer as the one place to type, and the keys that reach a request."""

import pytest

from muxdesk.conversation.parts import Attachment
from tests.support.driving import click, named, pick, settle, shown_text, until
from tests.support.strict_server import Answer, Call, Gate
from tests.support.window_driver import chat, enter, finish_turn, hold_turn, press, type_text

TOUCH = Call("bash", {"script": "touch made"})
QUESTION = Call("ask_user", {"question": "Which?", "choices": ["Red", "Blue"]})
PLAN = "# Plan\n\n1. Make the file.\n2. Check it."


def ask(window, server, *calls):
    server.script(Answer(calls=calls))
    enter(window, "go")
    return wait_for_request(window)


def wait_for_request(window):
    until(lambda: window.chat.request)
    settle(window.chats.bridge)
    return window.chat.composer.editor


@pytest.mark.parametrize(("call", "hint"), [(TOUCH, "reason to deny"), (QUESTION, "own answer")])
def test_typing_answers_and_attachments_go_along(window, server, call, hint):
    editor = ask(window, server, call)
    assert hint in editor.placeholderText()
    window.chat.composer.intake.add_part(Attachment("notes.txt", "the llama census"))
    enter(window, "the green one")
    finish_turn(window)
    assert "the green one" in server.requests[1].results[0]
    assert "the llama census" in server.requests[1].text
    assert len(server.requests) == 2 and not window.chat.composer.drafts.parts


def test_the_deny_button_takes_the_reason_that_was_typed_for_it(window, server):
    editor = ask(window, server, TOUCH)
    type_text("not there")
    click(named(window, "Deny"))
    finish_turn(window)
    assert "not there" in server.requests[1].results[0] and not editor.text


def test_a_draft_from_before_the_request_answers_only_when_told_to(window, server):
    gate = Gate()
    server.script(Answer("One moment, in several pieces.", calls=[QUESTION], gate=gate))
    enter(window, "go")
    until(gate.reached.is_set)
    type_text("also fix")
    gate.open()
    wait_for_request(window)
    type_text(" the docs")
    assert "You began this before" in shown_text(window.chat.composer)
    press("Ctrl+Return")
    finish_turn(window)
    assert "answered: also fix the docs" in server.requests[1].results[0]


def test_a_reason_for_one_request_does_not_deny_the_next(window, server):
    ask(window, server, TOUCH, Call("bash", {"script": "touch other"}))
    type_text("hm")
    named(window, "Allow")
    press("Alt+Y")
    until(lambda: [each for each in window.chats.live.approvals if "other" in each.detail])
    press("Return")
    until(lambda: window.chats.live.queue)
    assert window.chats.live.approvals


def test_the_shortcuts_reach_a_question_and_a_plan(window, server):
    editor = ask(window, server, QUESTION)
    press("Ctrl+Shift+A")
    press("Down")
    press("Return")
    finish_turn(window)
    assert "answered: Blue" in server.requests[1].results[0] and editor.hasFocus()
    server.script(Answer(PLAN))
    chat(window, "/plan make a file")
    wait_for_request(window)
    assert "change in the plan" in editor.placeholderText()
    press("Ctrl+Shift+A")
    assert named(window, "Accept…").hasFocus()
    press("Alt+Y")
    pick(window, "Ask")
    until(lambda: server.requests[-1].last_user_text.startswith("Carry out the plan."))
    assert editor.hasFocus()


def test_escape_closes_the_focused_panel_before_it_stops_the_turn(window, server):
    hold_turn(window, server)
    for keys in ("Ctrl+1", "Ctrl+2", "Ctrl+3", "Ctrl+4"):
        press(keys)
        settle(window.chats.bridge)
        press("Esc")
        settle(window.chats.bridge)
        assert not window.columns.inspector_open and window.chats.activity == "running", keys
    press("Esc")
    until(lambda: window.chats.activity == "idle")


def test_the_menu_greys_out_what_does_not_apply(window, server):
    menu = next(each.menu() for each in window.menuBar().actions() if each.text() == "Chat")

    def enabled():
        menu.aboutToShow.emit()
        found = {each.text() for each in menu.actions() if each.isEnabled()}
        menu.aboutToHide.emit()
        return found & {"Stop", "Allow or accept", "Compact"}

    chat(window, "hello")
    assert enabled() == {"Compact"}
    ask(window, server, TOUCH)
    assert enabled() == {"Stop", "Allow or accept"}


def test_shift_tab_steps_through_the_modes_but_never_to_full_access(window):
    window.chats.change(access="full")
    seen = []
    for _ in range(4):
        press("Shift+Tab")
        settle(window.chats.bridge)
        seen.append(window.chats.current.access)
    assert seen[:2] == ["ask", "plan"] and "full" not in seen


def test_an_answer_that_comes_too_late_returns_to_the_composer(window, server):
    editor, bridge = ask(window, server, QUESTION), window.chats.bridge
    type_text("green")
    (question,) = window.chats.live.questions
    bridge.run(bridge.service.chat.answer_question(window.chats.current_id, question.id, "Red"))
    press("Return")
    finish_turn(window)
    assert editor.text == "green" and "answered: Red" in server.requests[1].results[0]
