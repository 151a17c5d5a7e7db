"""The bars for invalid settings and a full disk."""

import shutil
from types import SimpleNamespace

from PySide6.QtWidgets import QDialog

from muxdesk.ui.make_room import MakeRoom
from muxdesk.ui.snapshot import clean_up_for
from tests.support.driving import choose, click, named, result_of, shown_text, until
from tests.support.forms import says
from tests.support.sample_session import write_log
from tests.support.window_driver import chat, enter, store_chat, toast_with

MODEL = "deepseek:deepseek-v4-flash"
BAR = "Nothing is sent until the settings are fixed"


def test_a_message_waits_in_the_composer_until_the_file_is_mended(open_window, home, server):
    server.write_settings(home, f'model = "{MODEL}"\nthinking = high')
    window = open_window()
    says(window, "line 2")
    enter(window, "private")
    assert (window.chat.composer.editor.text, server.requests) == ("private", [])
    server.write_settings(home, f'model = "{MODEL}"')
    until(lambda: BAR not in shown_text(window) and window.chats.current.model == MODEL)
    chat(window, "")
    assert [each.model for each in window.chats.sessions.values()] == [MODEL]


def test_a_file_that_turns_bad_stops_an_open_chat_and_can_be_reset(window, home, server):
    chat(window, "first")
    server.write_settings(home, "tools.access = 'chat only'")
    enter(window, "second")
    says(window, BAR)
    assert len(server.requests) == 1
    click(named(window, "Reset…"))
    click(named(window, "Reset providers, model and rules"))
    assert "before-reset" in toast_with(window, "The defaults apply").text
    until(lambda: BAR not in shown_text(window))


def test_a_full_disk_leads_to_the_clean_up(open_window, home, monkeypatch):
    session_id = store_chat(home, "Large")
    log = write_log(home, session_id, "log_large", b"x" * 100_000)
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda _: SimpleNamespace(total=2**40, free=0 if log.exists() else 2**30),
    )
    window = open_window()
    bridge = window.chats.bridge
    result_of(bridge, bridge.service.sessions.delete(session_id))
    for button in ("Free up space", "Remove deleted chats", "Remove for good"):
        click(named(window, button))
    says(window, "Freed")
    until(lambda: "The disk is full" not in shown_text(window))


def test_the_clean_up_needs_no_database(qtbot, theme, home):
    log = write_log(home, "ses_1", "log_large", b"x" * 102_400)
    qtbot.addWidget(dialog := MakeRoom(*clean_up_for(home)))
    dialog.show()
    says(dialog, "take 100 KB")
    choose(named(dialog, "Logs to delete"), "All logs")
    for button in ("Delete logs", "Delete for good"):
        click(named(dialog, button))
    assert dialog.result() == QDialog.DialogCode.Accepted
    assert not log.exists() and not home.database.exists()
