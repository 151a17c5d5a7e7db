"""What the window shows before its service is up."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from muxdesk.storage.store import Store
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.snapshot import LAYOUT_KEY, SavedLayout, read_snapshot
from muxdesk.ui.window.main_window import MainWindow
from tests.support.launching import bridge_to_thread, quit_window
from tests.support.sample_session import add_rich_session
from tests.support.strict_server import Answer, Call
from tests.support.transcript import wait_for_text
from tests.support.window_driver import chat, store_chat, toast_with

# The real launch, up to where the service would start. It prints what it should not have loaded.
UNTIL_THE_SERVICE = """
import os, sys
from muxdesk.__main__ import main
from muxdesk.ui.chats import Chats

def start(chats):
    slow = {"asyncio", "pydantic", "mathra", "muxdesk.service.service", "muxdesk.tools.registry"}
    print(*slow & sys.modules.keys())
    blocks = [each.block for each in chats.parent().chat.transcript.surface.viewport.placed]
    if any("notes.txt" in str(getattr(each, "items", "")) for each in blocks):
        print("painted", flush=True)
    os._exit(0)

Chats.start = start
main()
"""


def leave_open(home, chat_id):
    with closing(Store(home)) as store:
        store.set_state(LAYOUT_KEY, SavedLayout(chat_id=chat_id).dump())


def test_the_last_chat_is_painted_without_the_service(qtbot, theme, home):
    leave_open(home, store_chat(home, "Long", [f"Message **{number}**" for number in range(100)]))
    bridge = bridge_to_thread(home)
    bridge.start, bridge.service = lambda then: None, None
    window = MainWindow(bridge, read_snapshot(home), BUILT_IN)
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


def test_a_chat_with_calls_is_painted_again_without_the_slow_imports(open_window, home, server):
    server.script(Answer(calls=[Call("file_read", {"path": "notes.txt"})]), Answer("Done"))
    window = open_window()
    chat(window, "read it")
    wait_for_text(window, "notes.txt")
    open_window()
    ended = subprocess.run(
        [sys.executable, "-c", UNTIL_THE_SERVICE], capture_output=True, text=True
    )
    assert ended.stdout.split() == ["painted"], ended.stderr
