"""Steering, the to-do list, questions, jobs, sub-agents and the user's own commands."""

import pytest

from muxdesk.base.resources import prompt
from muxdesk.conversation.live import LiveState
from muxdesk.ui.window.prompts import unfinished_work
from tests.support.driver import CLAUDE
from tests.support.driving import click, named, open_popup, result_of, shown_text, until
from tests.support.shell_session import gate
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, visible_text, wait_for_text
from tests.support.window_driver import (
    allow_always,
    chat,
    click_row,
    enter,
    finish_turn,
    listed,
    press,
    run_command,
    toast_with,
    type_text,
)


@pytest.fixture
def window(open_window, tmp_path):
    opened = open_window(str(tmp_path))
    opened.chats.change(model=CLAUDE, access="full")
    return opened


def calling(name, **arguments):
    return Answer(calls=[Call(name, arguments)])


def test_enter_steers_and_alt_enter_queues(window, server, tmp_path):
    server.script(calling("bash", script=gate()))
    enter(window, "Do it")
    until(lambda: window.chats.running_jobs)
    type_text("Afterwards")
    press("Alt+Return")
    enter(window, "Use tabs")
    until(lambda: "Goes with the next step" in shown_text(window))
    assert "Queued" in shown_text(window)
    (tmp_path / "gate").touch()
    finish_turn(window)
    assert [each.last_user_text for each in server.requests] == ["Do it", "Use tabs", "Afterwards"]


def test_the_windows_fold_agrees_with_the_services_also_for_a_chat_out_of_view(
    window, server, tmp_path
):
    server.script(calling("bash", script=gate()))
    enter(window, "Do it")
    until(lambda: window.chats.running_jobs)
    type_text("Afterwards")
    press("Alt+Return")
    bridge, chat_id = window.chats.bridge, window.chats.current_id
    until(lambda: "Queued" in shown_text(window))
    press("Ctrl+N")
    assert "Queued" not in shown_text(window)

    def agree():
        return result_of(bridge, bridge.service.sessions.live())[chat_id] == bridge.live[chat_id]

    assert agree() and bridge.live[chat_id].queue and bridge.live[chat_id].tools
    (tmp_path / "gate").touch()
    until(lambda: len(server.requests) == 3 and not window.chats.activities)
    assert agree() and bridge.live[chat_id] == LiveState()


def test_a_command_can_begin_a_chat_and_shows_its_output(window, server):
    chat(window, "!echo $((6 * 7)); exit 3")
    wait_for_text(window, "42")
    assert "You ran" in visible_text(window) and "exit 3" in visible_text(window)
    assert server.requests == []
    chat(window, "![a picture](a.png)")
    assert "42" in server.requests[0].text and server.requests[0].last_user_text.endswith("a.png)")


def test_the_list_is_pinned_folds_to_the_step_in_hand_and_outlasts_a_restart(
    window, open_window, server
):
    items = {"Read": "completed", "Fix <b>it</b>": "in_progress", "Test": "pending"}
    todos = [{"content": text, "status": status} for text, status in items.items()]
    server.script(calling("todo_write", todos=todos))
    chat(window, "Go")
    window.resize(800, 780)
    window = open_window()
    card = until(lambda: window.chat.todos.isVisible() and window.chat.todos)
    assert all(text in shown_text(card) for text in (*items, "1 of 3 done"))
    click(named(card, "Hide the to-do list"))
    assert "Fix <b>it</b>" in shown_text(card) and "Test" not in shown_text(card)
    press("Ctrl+N")
    assert card.isHidden()


@pytest.mark.parametrize("answer", ["Blue & green", "typed", "Skip"])
def test_a_question_takes_a_choice_or_free_text(window, server, answer):
    server.script(
        calling("ask_user", question="Which <i>one</i>?", choices=["Red", "Blue & green"])
    )
    enter(window, "Go")
    card = until(lambda: window.chat.question.isVisible() and window.chat.question)
    assert "Which <i>one</i>?" in shown_text(card)
    if answer == "typed":
        type_text("typed")
        press("Return")
    else:
        click(named(card, answer))
    finish_turn(window)

    assert ("skipped" if answer == "Skip" else answer) in server.requests[1].results[0]
    wait_for_text(window, "You skipped" if answer == "Skip" else f"You answered: {answer}")
    assert card.isHidden() and window.chat.composer.editor.hasFocus()


def test_a_job_marks_its_chat_and_its_row_gets_the_exit_code(window, open_window, server, tmp_path):
    script = f"{gate()}; exit 7"
    server.script(calling("bash", script=script, run_in_background=True, display_name="dev"))
    chat(window, "Serve")
    until(lambda: "Serve, has background jobs" in listed(window))
    assert unfinished_work(window.chats) == [("terminal", "dev · Serve", "")]
    (tmp_path / "gate").touch()
    until(lambda: "Serve" in listed(window))
    assert "exit 7" in visible_text(window).replace(script, "").split("dev")[1]
    window = open_window()
    until(lambda: "background" not in visible_text(window) and "exit 7" in visible_text(window))


def test_a_sub_agent_opens_under_its_parent_and_asks_there(window, server):
    def respond(request):
        if prompt("subagent") not in request.system:
            return None
        return Answer("Found it.") if request.results else calling("bash", script="touch made")

    server.respond_with(respond)
    server.script(calling("task", prompt="Find the bug", display_name="Hunt"))
    window.chats.change(access="ask")
    enter(window, "Delegate")
    wait_for_text(window, "Sub-agent “Hunt”: Run this command?")
    click_control(window, "Allow")
    finish_turn(window)
    parent = window.chats.current_id
    assert listed(window)[-2:] == ["Delegate", "Hunt"]

    click_control(window, "Open the sub-agent's chat")
    wait_for_text(window, "Found it.")
    assert window.chats.current.parent_id == parent
    click_row(window, parent)
    press("Ctrl+N")
    assert "Hunt" not in listed(window)


def test_a_background_report_shows_in_the_parent(window, server, tmp_path):
    def respond(request):
        if prompt("subagent") not in request.system:
            return None
        return Answer("Found **it**.") if request.results else calling("bash", script=gate())

    server.respond_with(respond)
    server.script(calling("file_write", path="a.txt", content="a"))
    server.script(calling("task", prompt="Hunt", run_in_background=True), Answer("I will wait."))
    enter(window, "Delegate")
    wait_for_text(window, "I will wait.")
    (tmp_path / "gate").touch()
    finish_turn(window)
    wait_for_text(window, " changed")
    assert visible_text(window).count(" changed") == 1
    click_control(window, "Expand report")
    wait_for_text(window, "Sub-agent “Hunt” has finished.\nFound it.")


@pytest.mark.parametrize(("read_only", "shown"), [(True, "Read-only"), (False, "Allows all edits")])
def test_a_sub_agents_header_says_what_it_may_do(window, server, read_only, shown):
    server.script(calling("file_write", path="a.txt", content="a"))
    server.script(calling("task", prompt="Hunt", read_only=read_only))
    window.chats.change(access="ask")
    enter(window, "Delegate")
    allow_always(window, "Allow all edits in this chat")
    finish_turn(window)
    click_control(window, "Open the sub-agent's chat")
    until(lambda: window.chats.current.parent_id)
    assert named(window, "Access mode").toolTip().count("You have allowed") == (not read_only)
    click(named(window, "Access mode"))
    assert open_popup(window).list.options[-1].detail == "Set by its parent"
    assert named(window, "Access mode").text() == shown


def test_the_row_of_a_deleted_sub_agent_says_that_it_is_gone(window, server):
    server.script(calling("task", prompt="Hunt"))
    chat(window, "Delegate")
    parent = window.chats.current_id
    click_control(window, "Open the sub-agent's chat")
    until(lambda: window.chats.current.parent_id)
    run_command(window, "Delete")
    click_row(window, parent)
    click_control(window, "Open the sub-agent's chat")
    assert toast_with(window, "no longer exists").text == "That chat no longer exists."
