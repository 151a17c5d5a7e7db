"""The window at the far end of a slow pipe, with no way to the service's files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from muxdesk.base.home import Home
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import Client
from muxdesk.protocol.wire import Reply
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.snapshot import read_snapshot
from muxdesk.ui.window.main_window import MainWindow
from tests.support import driving, reviewing
from tests.support.driving import click, named, settle, shown_text, until
from tests.support.inspecting import texts_of
from tests.support.launching import quit_window, show
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, wait_for_text
from tests.support.window_driver import (
    answer_dialog,
    enter,
    finish_turn,
    listed,
    press,
    run_command,
    toast_with,
    type_text,
)

# Runs a command, and passes on each chunk of its input and its output 50 ms late.
SLOW_PIPE = """
import os, queue, subprocess, sys, threading, time

def delay(source, target):
    chunks = queue.SimpleQueue()
    def take():
        while chunk := os.read(source.fileno(), 1 << 16):
            chunks.put((time.monotonic() + 0.05, chunk))
        chunks.put(None)
    threading.Thread(target=take, daemon=True).start()
    for due, chunk in iter(chunks.get, None):
        time.sleep(max(0, due - time.monotonic()))
        target.write(chunk)
        target.flush()
    target.close()

child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
threading.Thread(target=delay, args=(sys.stdin, child.stdin), daemon=True).start()
delay(child.stdout, sys.stdout.buffer)
os._exit(child.wait())
"""
LINE = "all is well " * 8 + "..."
_watches = []


def _on_audit(event, arguments):
    if _watches and event in ("open", "sqlite3.connect", "os.listdir", "os.scandir"):
        folders, touched = _watches[0]
        if any(folder in str(arguments[0]) for folder in folders):
            touched.append((event, arguments[0]))


@pytest.fixture(scope="module")
def audited():
    sys.addaudithook(_on_audit)


@pytest.fixture
def far_window(qtbot, theme, audited, home, server, tmp_path):
    """Fails if this process opens anything in the service's home or in the project."""
    far, project, touched = Home.at(tmp_path / "far"), tmp_path / "project", []
    far.create()
    project.mkdir()
    (project / "notes.txt").write_text("first\n")
    server.write_settings(far)
    SettingsFile(far).set("tools.timeout_secs", 300)
    serve = [sys.executable, "-c", SLOW_PIPE, sys.executable, "-m", "muxdesk", "serve", "--stdio"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(serve, env={**os.environ, "MUXDESK_HOME": str(far.data)}, **options)
    _watches.append(([str(far.data), str(project)], touched))
    bridge = Bridge(home, lambda: Channel(process.stdout, process.stdin))
    window = MainWindow(bridge, read_snapshot(home), BUILT_IN, str(project))
    try:
        yield show(window)
    finally:
        quit_window(window)
        _watches.clear()
    assert process.wait(30) == 0
    for log in far.logs.glob("*/*.log"):
        log.unlink()
    assert touched == []
    assert list(home.logs.iterdir()) == []
    assert read_snapshot(home).sessions == []


@pytest.mark.parametrize(
    "lines", [50_000, pytest.param(10_000_000, marks=pytest.mark.slow)], ids=["5 MB", "1 GB"]
)
def test_a_turn_a_log_search_review_and_undo(far_window, server, lines, monkeypatch):
    monkeypatch.setattr(driving, "TIMEOUT_SECS", 30 + lines // 50_000)
    window, notes = far_window, Path(far_window.chats.current.folder, "notes.txt")
    half = f"yes '{LINE}' | head -n {lines // 2}"
    script = f"echo second >> notes.txt; {half}; echo the needle; {half}; echo the end"
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("It printed plenty."))

    def on_disk():
        return subprocess.run(["cat", notes], capture_output=True, text=True).stdout

    enter(window, "Make some noise.")
    wait_for_text(window, "echo second")
    click_control(window, "Allow")
    finish_turn(window)
    wait_for_text(window, "It printed plenty.")
    assert on_disk() == "first\nsecond\n"

    press("Ctrl+N")
    click(named(window, "Search chats"))
    type_text("plenty")
    settle(window.chats.bridge)
    until(lambda: any("plenty" in each for each in listed(window)))
    press("Return")
    wait_for_text(window, "It printed plenty.")

    click(named(window, "Toggle inspector"))
    click(named(window, "Log"))
    view = named(window, "Log text")

    def screen():
        return texts_of(view.screen_rows())

    until(lambda: view.document.extent.lines == lines + 2)
    view.setFocus()
    press("End")
    until(lambda: screen()[-2:] == [LINE, "the end"])
    press("Ctrl+F")
    type_text("needle")
    press("Return")
    until(lambda: "the needle" in screen())

    click(named(window, "Changes"))
    diff = reviewing.loaded(window)
    assert reviewing.changed_lines(diff) == ["+second"]
    reviewing.click_control(diff, "Undo notes.txt")
    click(named(window, "Undo 1 file"))
    until(lambda: reviewing.files_in(diff) == {"notes.txt": "reverted"})
    assert on_disk() == "first\n"
    assert all(each.level == "info" for each in window.toasts.shown)


def test_a_file_is_found_and_attached_by_a_mention(far_window, server):
    server.script(Answer("Read it."))
    type_text("See @not")
    named(far_window, "Completions")
    press("Tab")
    enter(far_window, "please")
    finish_turn(far_window)
    assert "notes.txt" in server.requests[0].text and "first\n" in server.requests[0].text


@pytest.fixture
def noisy_window(far_window, server):
    """Its chat has a log of several pieces."""
    script = f"yes '{LINE}' | head -n 25000"
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("It printed plenty."))
    enter(far_window, "Make some noise.")
    wait_for_text(far_window, "head -n")
    click_control(far_window, "Allow")
    finish_turn(far_window)
    return far_window


def test_exports_and_logs_cross_as_bytes_and_a_cancel_leaves_nothing(
    noisy_window, tmp_path, monkeypatch
):
    window, near, log = noisy_window, tmp_path / "near", f"{LINE}\n" * 25_000
    near.mkdir()
    calls, send = [], Channel.send
    monkeypatch.setattr(Channel, "send", lambda *given: (calls.append(given[1]), send(*given)))

    monkeypatch.setattr("muxdesk.ui.transfers._QUIET_MS", 0)

    def cancel_after_a_piece(label):
        # The answer to the first piece is held back, so the transfer cannot end by itself.
        with monkeypatch.context() as held:
            held.setattr(Client, "_answer", lambda *_: None)
            run_command(window, label)
            answer_dialog(window, near / "chat.json")
            toast = toast_with(window, "ing chat.json")
            until(lambda: "KB" in shown_text(toast) or ": 1 MB" in shown_text(toast))
            click(named(toast, "Cancel"))
            settle(window.chats.bridge)

    cancel_after_a_piece("Export as JSON…")
    assert list(near.iterdir()) == []
    run_command(window, "Export as JSON…")
    answer_dialog(window, near / "chat.json")
    toast_with(window, "Exported to")
    chunks = json.loads((near / "chat.json").read_text())["logs"]
    assert "".join(each["text"] for each in chunks) == log

    cancel_after_a_piece("Import chats…")
    original = window.chats.current_id
    run_command(window, "Import chats…")
    answer_dialog(window, near / "chat.json")
    until(lambda: window.chats.current_id != original)
    assert len(window.chats.sessions) == 2

    click(named(window, "Toggle inspector"))
    click(named(window, "Log"))
    view = named(window, "Log text")
    until(lambda: view.document.extent.lines)
    window.activateWindow()
    view.setFocus()
    until(view.hasFocus)
    press("Ctrl+S")
    answer_dialog(window, near / "noise.log")
    toast_with(window, "Saved")
    assert (near / "noise.log").read_text() == log
    assert all(each.level == "info" for each in window.toasts.shown)
    assert len([each for each in calls if isinstance(each, Reply)]) < 15
    # An import names its file, for messages only.
    assert {each.name for each in calls if str(near) in str(each)} == {"imports.receive"}
