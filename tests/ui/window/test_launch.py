"""What the window shows before its service is up."""

import sqlite3
from contextlib import closing

from muxdesk.storage.store import Store
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.snapshot import LAYOUT_KEY, SavedLayout, read_snapshot
from muxdesk.ui.window.main_window import MainWindow
from tests.support.launching import quit_window
from tests.support.sample_session import add_rich_session
from tests.support.transcript import wait_for_text
from tests.support.window_driver import store_chat, toast_with


def leave_open(home, chat_id):
    with closing(Store(home)) as store:
        store.set_state(LAYOUT_KEY, SavedLayout(chat_id=chat_id).dump())


def test_the_last_chat_is_painted_without_the_service(qtbot, theme, home, monkeypatch):
    leave_open(home, store_chat(home, "Long", [f"Message **{number}**" for number in range(100)]))
    monkeypatch.setattr(Bridge, "start", lambda bridge, then: None)
    monkeypatch.setattr(Bridge, "service", None)
    window = MainWindow(Bridge(home), read_snapshot(home), BUILT_IN)
    window.show()
    try:
        wait_for_text(window, "Message 99")
    finally:
        quit_window(window)


def test_the_snapshot_reads_every_kind_of_message_as_the_service_does(home):
    with closing(Store(home)) as store:
        chat_id = add_rich_session(store, home)
        validated = store.page(chat_id, None, 20)
    leave_open(home, chat_id)
    assert len(validated.entries) > 4
    assert read_snapshot(home).last_messages == validated


def test_a_damaged_last_message_is_reported_and_the_window_opens(open_window, home):
    leave_open(home, store_chat(home, "Bent"))
    with closing(sqlite3.connect(home.database)) as db, db:
        db.execute("""UPDATE bodies SET json = '{"parts": [{}]}'""")
    assert toast_with(open_window(), "damaged").level == "error"
