import re
from contextlib import closing

import psutil
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.storage.store import Store
from muxdesk.ui.snapshot import SavedLayout, read_snapshot
from muxdesk.ui.transcript.branch import PAGE
from tests.support.driving import (
    all_named,
    choose,
    click,
    named,
    open_popup,
    pick,
    settle,
    shown_text,
    until,
)
from tests.support.launching import served
from tests.support.strict_server import Answer, Call
from tests.support.transcript import wait_for_text
from tests.support.window_driver import (
    chat,
    click_row,
    enter,
    finish_turn,
    hold_turn,
    press,
    run_command,
    store_chat,
    toast_with,
    type_text,
)


def test_typing_after_a_click_in_the_transcript_goes_to_the_composer(open_window, home):
    chosen = store_chat(home, "Left open")
    window = open_window()
    click_row(window, chosen)
    click(window.chat.transcript.surface)
    for key in ("Space", "Alt+Q", "Down", "Backspace"):
        press(key)
    assert window.chat.transcript.hasFocus()
    for key in "why":
        type_text(key)
    assert QApplication.focusWidget().toPlainText() == "why"


def test_the_layout_and_the_open_chat_are_remembered(open_window, home):
    chosen = store_chat(home, "Left open")
    window = open_window()
    click_row(window, chosen)
    window.resize(780, 560)
    press("Ctrl+B")
    press("Ctrl+2")

    window = open_window()
    assert window.size().toTuple() == (780, 560)
    assert window.windowTitle() == "Left open — muxdesk"
    assert named(window, "Inspector").tab == "jobs"
    press("Ctrl+J")
    until(lambda: not all_named(window, "Inspector"))
    assert window.sidebar.isHidden()


def test_the_layout_is_stored_without_a_quit(window, home):
    press("Ctrl+B")
    until(lambda: not read_snapshot(home).layout.sidebar_shown)


@pytest.mark.parametrize("stored", ["", "{", "[1]", "null", '{"sidebar_width": "wide", "new": 1}'])
def test_a_damaged_layout_gives_the_default(stored):
    assert SavedLayout.parse(stored) == SavedLayout()


def test_the_sidebar_makes_room_for_the_inspector_only_in_a_small_window(window):
    window.resize(900, 600)
    press("Ctrl+J")
    until(lambda: window.chat.width() + window.inspector.width() == 899)
    assert window.chat.width() >= 450
    window.resize(1500, 900)
    until(window.sidebar.isVisible)
    assert window.inspector.isVisible()


def test_the_palette_runs_commands_and_opens_chats(open_window, home, theme):
    chosen = store_chat(home, "Llama census")
    window = open_window()
    for query in ("dark", "census llama"):
        press("Ctrl+K")
        type_text(query)
        press("Return")
        settle(window.chats.bridge)
    assert theme.dark
    assert window.chats.current_id == chosen
    assert window.chat.composer.editor.hasFocus()


def test_zoom_steps_add_up_and_outlive_a_restart(open_window, theme):
    window = open_window()
    for keys in ("Ctrl+=", "Ctrl+=", "Ctrl+=", "Ctrl+-"):
        press(keys)
    settle(window.chats.bridge)
    assert theme.zoom == 1.2
    assert window.chat.composer.editor.font().pixelSize() == 16
    theme.apply("light")
    open_window()
    assert theme.zoom == 1.2


def test_quitting_with_a_job_running_asks_first_and_then_stops_it(window, server, tmp_path):
    script = f"echo $$ > {tmp_path}/pid; exec sleep 600"
    arguments = {"script": script, "run_in_background": True, "display_name": "Dev server"}
    server.script(Answer(calls=[Call("bash", arguments)]))
    choose(named(window, "Access mode"), "Full access")
    chat(window, "serve")
    assert named(window, "Running jobs").accessibleDescription() == "1 running"
    job = psutil.Process(
        int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    )
    press("Ctrl+Q")
    assert "Dev server" in shown_text(window)
    press("Return")
    assert window.isVisible() and job.is_running()
    press("Ctrl+Q")
    click(named(window, "Stop and quit"))
    assert not window.isVisible()
    window.chats.bridge.close()
    assert not job.is_running()


def test_full_access_does_not_carry_over_to_the_next_chat(window):
    choose(named(window, "Access mode"), "Full access")
    chat(window, "hello")
    assert window.chats.current.access == "full"
    press("Ctrl+N")
    assert window.chats.current.access == "ask"


def test_an_unavailable_sandbox_says_why_and_cannot_be_chosen(window, monkeypatch):
    async def problem():
        return "bubblewrap is not installed."

    monkeypatch.setattr(served(window.chats.bridge).config, "sandbox_problem", problem)
    choose(named(window, "Access mode"), "Auto in sandbox")
    assert "bubblewrap is not installed." in [
        each.about for each in open_popup(window).list.options
    ]
    assert window.chats.current.access == "ask"


def test_the_set_up_bar_shows_the_instruction_files_that_the_model_gets(
    open_window, server, tmp_path
):
    (tmp_path / "AGENTS.md").write_text("Always rhyme.")
    window = open_window(str(tmp_path))
    assert named(window, "Instructions").accessibleDescription() == "AGENTS.md"
    chat(window, "hello")
    assert "Always rhyme." in server.requests[0].system
    choose(named(window, "Folder"), "No folder")
    until(lambda: not all_named(window, "Instructions"))


def test_tools_and_mcp_servers_are_chosen_for_one_chat(open_window, server, home):
    server.write_settings(home, '[mcp.notes]\ncommand = "false"')
    window = open_window()
    click(named(window, "Tools"))
    named(window, "Write").click()
    press("Esc")
    chat(window, "hello")
    assert "bash" in server.requests[0].tools
    assert "file_write" not in server.requests[0].tools
    click(named(window, "Tools"))
    click(named(window, "notes"))
    until(lambda: window.chats.current.mcp_servers == ("notes",))
    press("Esc")
    press("Ctrl+N")
    assert (window.chats.current.tools, window.chats.current.mcp_servers) == (None, ())


def test_with_no_model_the_welcome_page_comes_first_and_help_leads_back(open_window, home):
    home.settings_file.unlink()
    window = open_window()
    assert window.welcome.isVisible()
    press("Esc")
    assert named(window, "Set up a model")
    run_command(window, "Welcome and tour")
    assert window.welcome.isVisible()


def test_every_control_has_a_name_and_is_reached_by_tab(window):
    chat(window, "hello")
    type_text("a draft enables Send")
    named(window, "Context")
    controls = [
        each
        for part in (window.sidebar, window.chat.header, window.chat.composer, window.chat.setup)
        for kind in (QAbstractButton, QLineEdit)
        for each in part.findChildren(kind)
        if each.isVisible()
    ]
    reached = set()
    for _ in range(60):
        press("Tab")
        reached.add(QApplication.focusWidget())
    assert all(each.accessibleName() for each in controls)
    assert [each.accessibleName() for each in controls if each not in reached] == []


def test_shortcuts_are_distinct_and_in_the_manual(window, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "using.md").read_text()
    keys = [key.toString() for each in window.findChildren(QAction) for key in each.shortcuts()]
    assert len(keys) == len(set(keys)) > 20
    assert [each for each in keys if not re.search(f"`{re.escape(each)} ?`", manual)] == []


def test_the_edit_menu_acts_on_the_focused_field(window):
    type_text("moved words")
    for label in ("Select all", "Cut", "Paste", "Paste"):
        next(each for each in window.findChildren(QAction) if each.text() == label).trigger()
    QApplication.clipboard().clear()
    assert window.chat.composer.editor.text == "moved words" * 2


def test_a_damaged_database_is_reported_once_the_window_is_up(open_window, home):
    home.database.write_bytes(b"not a database" * 100)
    window = open_window()
    assert toast_with(window, "set aside").level == "warning"
    chat(window, "still works")
    assert window.chats.current.title == "still works"


def test_the_palette_finds_a_settings_page_by_what_it_holds(window):
    press("Ctrl+K")
    type_text("system 1")
    press("Return")
    assert named(window, "System 1")


def test_what_another_process_adds_shows_when_the_window_is_activated(open_window, home):
    chosen = store_chat(home, "Shared")
    window = open_window()
    click_row(window, chosen)
    wait_for_text(window, "hello")
    with closing(Store(home)) as store:
        head = store.message(chosen, store.session(chosen).head_id)
        added = Message("user", (Text("from the CLI"),), parent_id=head.id, depth=head.depth + 1)
        store.append(chosen, added)
    QApplication.sendEvent(window, QEvent(QEvent.Type.ActivationChange))
    wait_for_text(window, "from the CLI")


def test_a_message_with_no_model_stays_and_leads_to_the_set_up(open_window, home):
    home.settings_file.write_text("")
    window = open_window()
    click(named(window, "Skip for now"))
    enter(window, "hello")
    click(named(toast_with(window, "no model"), "Set up"))
    assert named(window, "Welcome")
    assert window.chat.composer.editor.text == "hello"


def test_the_model_picker_asks_the_users_own_servers_what_they_hold(window, server):
    server.listings["llamacpp"] = [{"id": "just-loaded"}]
    press("Ctrl+Shift+M")
    pick(window, "Just Loaded")
    until(lambda: window.chats.current.model == "llamacpp:just-loaded")


def test_up_edits_the_last_message_however_far_back_and_the_reply_regenerates(window, server):
    calls = [Call("file_read", {"path": f"{number}.txt"}) for number in range(PAGE + 5)]
    server.script(Answer(calls=calls), Answer("first"), Answer("second"), Answer("third"))
    chat(window, "read them")
    session_id = window.chats.current_id
    press("Ctrl+N")
    click_row(window, session_id)
    press("Up")
    until(named(window, "Edited message").hasFocus)
    type_text(" all")
    press("Return")
    wait_for_text(window, "second")
    finish_turn(window)
    assert server.requests[-1].last_user_text == "read them all"
    assert window.chat.composer.editor.hasFocus()
    run_command(window, "Regenerate last reply")
    wait_for_text(window, "third")


def test_a_queued_message_says_that_it_was_not_sent_once_the_turn_is_stopped(window, server):
    hold_turn(window, server)
    type_text("later")
    press("Alt+Return")
    until(lambda: "Queued" in shown_text(window))
    press("Esc")
    until(lambda: "Not sent yet" in shown_text(window))


def test_the_keyboard_steps_between_the_panes(window):
    window.resize(1300, 700)
    chat(window, "hello")
    press("Ctrl+3")
    panes = [window.inspector, window.sidebar, window.chat.transcript, window.chat.composer]
    for pane in (*panes, window.inspector):
        assert pane.isAncestorOf(QApplication.focusWidget())
        press("F6")
    press("Shift+F6")
    assert window.inspector.isAncestorOf(QApplication.focusWidget())


def test_the_model_picked_for_a_new_chat_outlives_a_restart(open_window, home):
    enter(open_window(), "/model deepseek:deepseek-v4-flash")
    assert open_window().chats.current.model == "deepseek:deepseek-v4-flash"
    home.settings_file.write_text("")
    assert named(open_window(), "Welcome")
