import os

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.ui.sessions.rows import ChatRow
from tests.support.driving import click, named, settle, until
from tests.support.strict_server import Answer, Call
from tests.support.transcript import wait_for_text
from tests.support.window_driver import (
    answer_dialog,
    chat,
    click_row,
    enter,
    hold_turn,
    listed,
    press,
    run_command,
    store_chat,
    toast_with,
    type_text,
)


@pytest.fixture
def notifications(tmp_path, monkeypatch):
    """What has been handed to the desktop's notifier."""
    record, program = tmp_path / "notified", tmp_path / "notify-send"
    record.touch()
    program.write_text(f'#!/bin/sh\necho "$@" >> {record}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return record.read_text


def from_row_menu(window, session_id, label):
    view = window.sidebar.list
    box = view.box_of(ChatRow(session_id))
    button = QPoint(box.right() - 10, box.center().y())
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=button)
    menu = until(QApplication.activePopupWidget)
    (action,) = [each for each in menu.actions() if each.text() == label]
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())
    window.activateWindow()
    until(window.isActiveWindow)


def test_a_chat_is_renamed_pinned_and_archived_from_its_menu(open_window, home):
    store_chat(home, "Other", folder="/code/app", updated_at=2)
    chosen = store_chat(home, "Old name", folder="/code/app", updated_at=1)
    window = open_window()
    from_row_menu(window, chosen, "Rename")
    type_text("<b>New</b> name")
    press("Return")
    assert listed(window) == ["app", "Other", "<b>New</b> name"]
    from_row_menu(window, chosen, "Pin")
    assert listed(window) == ["Pinned", "<b>New</b> name", "app", "Other"]
    from_row_menu(window, chosen, "Archive")
    assert listed(window) == ["app", "Other", "Archived, collapsed"]
    click_row(window, window.sidebar.list.rows[-1])
    assert listed(open_window()) == ["app", "Other", "Archived", "<b>New</b> name"]


def test_a_chat_deleted_by_keyboard_comes_back_with_undo(open_window, home):
    chosen = store_chat(home, "Precious")
    window = open_window()
    click_row(window, chosen)
    press("Ctrl+Shift+F")
    for key in ("Down", "Down", "Del"):
        press(key)
    assert listed(window) == []
    assert window.chats.current_id == ""
    click(named(toast_with(window, "Deleted “Precious”"), "Undo"))
    assert listed(window) == ["Chats", "Precious"]
    assert window.chats.current_id == chosen


def test_deleting_a_running_chat_is_quiet_and_undo_brings_its_draft_back(window, server):
    hold_turn(window, server)
    type_text("half a thought")
    press("Ctrl+4")
    run_command(window, "Delete")
    toast_with(window, "Deleted")
    press("Ctrl+Shift+T")
    until(lambda: window.chat.composer.editor.text == "half a thought")
    assert [each.level for each in window.toasts.shown] == ["info"]


def test_a_chat_out_of_view_is_marked_and_announced_until_it_is_read(window, server, notifications):
    chat(window, "Watched")
    assert listed(window) == ["Chats", "Watched"]
    press("Ctrl+N")
    gate = hold_turn(window, server, "Slow one")
    slow = window.chats.current_id
    press("Ctrl+N")
    assert "Slow one, running" in listed(window)
    gate.open()
    until(lambda: "Slow one, done" in listed(window))
    assert "Slow one Finished" in until(notifications)
    assert "Watched" not in notifications()
    click_row(window, slow)
    assert listed(window) == ["Chats", "Slow one", "Watched"]


def test_a_question_out_of_view_is_marked_and_announced(window, server, notifications):
    gate = hold_turn(window, server, "Needs me")
    server.script(Answer(calls=[Call("bash", {"script": "touch x"})]))
    enter(window, "and then")
    press("Ctrl+,")
    gate.open()
    until(lambda: "Needs me, needs you" in listed(window))
    until(lambda: "Needs me Waiting for your answer" in notifications())


def test_search_finds_titles_and_messages_and_jumps_to_the_hit(open_window, home):
    texts = [f"filler {number}" for number in range(200)]
    texts[20] = 'the 東京 "needle" (AND) is here'
    haystack = store_chat(home, "Haystack", texts)
    store_chat(home, "Needle point")
    window = open_window()
    press("Ctrl+Shift+F")
    type_text("needle")
    until(lambda: listed(window) == ["Needle point", f"Haystack: {texts[20]}"])
    for key in ("Down", "Down", "Return"):
        press(key)
    settle(window.chats.bridge)
    assert window.chats.current_id == haystack
    wait_for_text(window, texts[20])
    window.sidebar.search.setText('" NOT (')
    until(lambda: listed(window) == [])
    assert not window.toasts.shown


def test_an_exported_chat_can_be_imported_and_a_bad_file_is_explained(window, tmp_path):
    chat(window, "Worth keeping")
    original = window.chats.current_id
    for label, name in (("Export as Markdown…", "chat.md"), ("Export as JSON…", "chat.json")):
        run_command(window, label)
        answer_dialog(window, tmp_path / name)
        toast_with(window, name)
    assert "Worth keeping" in (tmp_path / "chat.md").read_text()
    for name in ("chat.json", "chat.md"):
        run_command(window, "Import chats…")
        answer_dialog(window, tmp_path / name)
    until(lambda: [each for each in window.toasts.shown if each.level == "error"])
    assert listed(window) == ["Chats", "Worth keeping", "Worth keeping"]
    assert window.chats.current_id != original


def test_a_chat_made_by_another_process_appears_when_the_window_is_focused(window, home, tmp_path):
    press("Ctrl+O")
    until(lambda: not window.isActiveWindow())
    store_chat(home, "From the terminal")
    answer_dialog(window, tmp_path)
    until(lambda: "From the terminal" in listed(window))
    assert window.chats.current.folder == str(tmp_path)
