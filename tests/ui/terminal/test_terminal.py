"""Terminals in the real window, on a real bash."""

import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QPoint, Qt, QVariantAnimation
from PySide6.QtGui import QDesktopServices, QInputMethodEvent, QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.protocol.terminals import CTRL, Key
from muxdesk.shell.terminal.pty import Pty
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.terminal.keys import input_for
from tests.support import made_up_secrets
from tests.support.driver import CLAUDE
from tests.support.driving import (
    all_named,
    click,
    named,
    open_popup,
    pick,
    settle,
    shown_text,
    until,
)
from tests.support.launching import bridge_to_process
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import (
    chat,
    click_row,
    enter,
    finish_turn,
    press,
    toast_with,
    type_text,
)

LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier
# Prints what it is sent, until that ends in a full stop.
RECORDER = """
import os, sys, tty
tty.setraw(0)
print(sys.argv[1].replace("E", "\\x1b") + "ready\\r")
got = b""
while not got.endswith(b"."):
    got += os.read(0, 1000)
open("got.tmp", "wb").write(got[:-1])
os.rename("got.tmp", "got")
"""


@pytest.fixture
def window(bashrc, open_window, tmp_path):
    bashrc.write_text("PS1='$ '")
    opened = open_window(str(tmp_path))
    opened.chats.change(model=CLAUDE, access="full")
    return opened


def open_terminal(window, keys="Ctrl+`"):
    press(keys)
    view = named(window, "Terminal")
    until(lambda: view.text().endswith("$") and view.hasFocus())
    return view


def run(view, line, expected):
    type_text(line)
    press("Return")
    until(lambda: expected in view.text().splitlines())


def cell_of(view, text, offset=0):
    row, line = [each for each in enumerate(view.text().splitlines()) if text in each[1]][-1]
    return view.cell_box(line.index(text) + offset, row).topLeft() + QPoint(1, 3)


def drag(view, start, end):
    QTest.mousePress(view, LEFT, pos=start)
    QTest.mouseMove(view, end)
    QTest.mouseRelease(view, LEFT, pos=end)
    until(lambda: view.frame.has_selection)


def record(view, folder, modes, act):
    (folder / "recorder.py").write_text(RECORDER)
    run(view, f"{sys.executable} -I recorder.py '{modes}'", "ready")
    act()
    type_text(".")
    until((folder / "got").exists)
    return (folder / "got").read_bytes()


def process_from(view, line):
    run(view, f"{line} & echo $! > pid; echo started", "started")
    return psutil.Process(int(Path(view.window().chats.current.folder, "pid").read_text()))


def test_one_key_opens_a_shell_in_the_folder_and_leaves_it(window, tmp_path):
    assert not all_named(window, "Terminal")
    press("Ctrl+`")
    # Typed before the shell has started.
    view = named(window, "Terminal")
    run(view, "echo $TERM; stty size; pwd", str(tmp_path))
    until(lambda: view.frame.columns == view.capacity[0])
    assert "xterm-256color\n{1} {0}\n".format(*view.capacity) in view.text()
    press("Ctrl+`")
    assert not view.isVisible() and window.chat.composer.editor.hasFocus()
    assert open_terminal(window) is view
    type_text("exit")
    press("Return")
    until(lambda: not all_named(window, "Terminal") and window.chat.composer.editor.hasFocus())
    assert not window.toasts.shown


def test_keys_reach_the_program_and_not_the_window(window, tmp_path):
    keys = {
        **{f"Ctrl+{letter}": bytes([ord(letter) - 64]) for letter in "CRWKNPBJFLUOQZVA"},
        **{f"Alt+{letter}": b"\x1b" + letter.lower().encode() for letter in "FEYN"},
        "Esc": b"\x1b",
        "Tab": b"\t",
        "Alt+<": b"\x1b<",
        "Ctrl+/": b"\x1f",
        "Ctrl+Space": b"\0",
        "Up": b"\x1b[A",
        "F2": b"\x1bOQ",
        "F6": b"\x1b[17~",
    }

    def act():
        for each in keys:
            press(each)
        # The Edit menu's entries are not Ctrl+C and Ctrl+Z.
        window.commands.run("press Ctrl+C")
        window.commands.run("press Ctrl+Z")
        composing, committed = QInputMethodEvent("にほ", []), QInputMethodEvent()
        committed.setCommitString("日本")
        QApplication.sendEvent(view, composing)
        QApplication.sendEvent(view, committed)

    view = open_terminal(window)
    assert record(view, tmp_path, "", act) == b"".join(keys.values()) + "日本".encode()
    press("Ctrl+Shift+P")
    assert open_popup(window)


def test_ctrl_c_works_on_a_cyrillic_layout(qapp):
    event = QKeyEvent(QKeyEvent.Type.KeyPress, ord("С"), CONTROL, 54, 0, 0, "с")
    assert input_for(event) == Key("c", "c", CTRL)


def test_pastes_and_clicks_go_as_the_program_asks(window, tmp_path):
    def act():
        QApplication.clipboard().setText("a\nb")
        press("Ctrl+Shift+V")
        until(lambda: view.frame.wants_mouse)
        QTest.mouseClick(view, LEFT, pos=view.cell_box(4, 2).center())

    view = open_terminal(window)
    got = record(view, tmp_path, "E[?2004hE[?1000hE[?1006h", act)
    assert got == b"\x1b[200~a\nb\x1b[201~\x1b[<0;5;3M\x1b[<0;5;3m"


def test_output_cannot_touch_the_clipboard_but_the_user_can_copy_and_find(window):
    view = open_terminal(window)
    QApplication.clipboard().setText("mine")
    run(view, r"printf '\e]52;c;dGhlaXJz\a'; echo first; seq 200", "200")
    assert QApplication.clipboard().text() == "mine"
    drag(view, cell_of(view, "199"), cell_of(view, "200", 2))
    press("Ctrl+Shift+C")
    until(lambda: QApplication.clipboard().text() == "199\n20")
    press("Ctrl+Shift+F")
    type_text("FIRST")
    until(lambda: "1 of 2" in shown_text(window) and "first" in view.text().splitlines())
    press("Esc")
    assert view.hasFocus()
    run(view, "echo back", "back")
    assert not view.frame.matches and "200" in view.text()


def test_only_an_attached_selection_reaches_the_model_and_it_is_masked(
    window, server, home, tmp_path
):
    token, key = made_up_secrets.github_token(), made_up_secrets.pem(size=100)
    (tmp_path / "out").write_text("\n".join(["un" + "chosen", *key, "chosen", token, ""]))
    view = open_terminal(window)
    run(view, "clear; cat out", token)
    # It begins inside the key and ends inside the token, so neither has its shape.
    drag(view, cell_of(view, key[2]), cell_of(view, token, 25))
    click(named(window, "Add to message"))
    until(lambda: window.chat.composer.drafts.parts)
    server.script(Answer("Seen."))
    chat(window, "Look")
    sent = json.dumps(server.requests[0].body)
    assert "chosen" in sent and "[masked:" in sent and "unchosen" not in sent
    assert not made_up_secrets.leaks(token, sent) and not made_up_secrets.leaks(key[2], sent)
    stored = b"".join(path.read_bytes() for path in home.data.rglob("*") if path.is_file())
    assert b"unchosen" not in stored


def test_each_chat_keeps_its_terminals_until_it_is_deleted(window, server):
    first = open_terminal(window)
    job = process_from(first, "sleep 600")
    server.script(Answer("Hi."))
    chat(window, "Hello")
    chat_id = window.chats.current_id
    assert first.isVisible()
    second = open_terminal(window, "Ctrl+Shift+`")
    assert second is not first
    press("Ctrl+PgUp")
    assert first.hasFocus()
    press("Ctrl+Shift+P")
    pick(window, "New chat")
    assert not all_named(window, "Terminal")
    click_row(window, chat_id)
    until(lambda: first.isVisible() and "started" in first.text())
    window.chats.bridge.run(window.chats.bridge.service.sessions.delete(chat_id))
    until(lambda: not job.is_running() and not window.terminals.opened)


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_are_idle_at_their_prompt(window, shell, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which(shell) or pytest.skip(f"needs {shell}"))
    (Path.home() / ".zshrc").touch()
    # Or fish would index the system's manual pages.
    (Path.home() / ".local/share/fish/generated_completions").mkdir(parents=True)
    press("Ctrl+`")
    view = named(window, "Terminal")
    until(view.text)
    run(view, "echo begun; sleep 600", "begun")
    named(window, "sleep")
    press("Ctrl+C")
    named(window, shell)
    assert window.close()


def test_the_emulator_is_not_loaded_until_a_terminal_opens(bashrc, open_window, server):
    window = open_window(bridge_to=bridge_to_process)
    window.chats.change(model=CLAUDE, access="full")
    server.script(Answer(calls=[Call("bash", {"script": "echo hi"})]), Answer("Done."))
    chat(window, "Go")

    def is_loaded():
        children = (each for each in psutil.Process().children() if each.status() != "zombie")
        return any("libghostty" in each.path for child in children for each in child.memory_maps())

    assert not is_loaded()
    press("Ctrl+`")
    until(named(window, "Terminal").text)
    assert is_loaded()


def test_closing_and_quitting_ask_only_while_a_program_runs(window):
    view = open_terminal(window)
    type_text("sleep 600")
    press("Return")
    named(window, "sleep")
    window.close()
    assert "sleep in a terminal" in shown_text(window)
    click(named(window, "Cancel"))
    view.setFocus()
    press("Ctrl+C")
    named(window, "bash")
    job = process_from(view, "nohup sleep 600 >/dev/null 2>&1")
    named(window, "sleep")
    click(named(window, "Close terminal"))
    click(named(window, "Stop and close"))
    until(lambda: not job.is_running() and not all_named(window, "Terminal"))
    open_terminal(window)
    click(named(window, "Close terminal"))
    until(lambda: not all_named(window, "Terminal"))
    run(open_terminal(window), "echo $$ > pid; echo done", "done")
    shell = psutil.Process(int(Path(window.chats.current.folder, "pid").read_text()))
    assert window.close()
    window.chats.bridge.close()
    until(lambda: not shell.is_running())


def test_a_terminal_goes_on_in_the_background(bashrc, open_window, tmp_path):
    bashrc.write_text("PS1='$ '")
    window = open_window(str(tmp_path), bridge_to_process)
    job = process_from(open_terminal(window), "sleep 600")
    named(window, "sleep")
    window.close()
    click(named(window, "Keep working in the background"))
    until(lambda: not window.isVisible())
    window = open_window(str(tmp_path), bridge_to_process)
    assert "started" in open_terminal(window).text() and job.is_running()
    window.quit()
    window.chats.bridge.close()
    until(lambda: not job.is_running())


@pytest.mark.skipif(not shutil.which("vim"), reason="needs vim")
def test_a_link_opens_vim_here_at_its_line(window, home, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    sizes, resize = set(), Pty.resize
    monkeypatch.setattr(Pty, "resize", lambda pty, *size: (sizes.add(size), resize(pty, *size)))
    SettingsFile(home).set("editor", "vim -u NONE -N")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.py").write_text("one\ntwo\nthree\n")
    # The viewer's panel would otherwise slide in later, and resize the shell.
    window.show_inspector("log")
    slide = window.columns.findChild(QVariantAnimation)
    until(lambda: slide.state() == slide.State.Stopped)
    view = open_terminal(window)
    run(view, "cd sub; clear; echo a.py:2; echo http://localhost:1/x.", "http://localhost:1/x.")
    QTest.mouseClick(view, LEFT, pos=cell_of(view, "http"))
    QTest.mouseClick(view, LEFT, CONTROL, cell_of(view, "http"))
    assert until(lambda: opened) == ["http://localhost:1/x"]
    QTest.mouseClick(view, LEFT, CONTROL, cell_of(view, "a.py:2"))
    until(lambda: "3 lines" in shown_text(window))
    press("O")
    until(lambda: "three" in named(window, "Terminal").text())
    type_text("dd:wq")
    press("Return")
    until(view.hasFocus)
    assert (tmp_path / "sub/a.py").read_text() == "one\nthree\n"
    # From a reply, it opens the panel only for as long as it runs.
    press("Ctrl+`")
    open_in_editor(window.chats.bridge, tmp_path / "sub/a.py")
    until(lambda: "three" in named(window, "Terminal").text())
    type_text("ZZ")
    until(lambda: window.chat.composer.editor.hasFocus() and not all_named(window, "Terminal"))
    assert sizes == {view.capacity}


def test_a_shell_that_fails_to_start_says_why(window, bashrc, monkeypatch):
    bashrc.write_text("echo broken start-up file; exit 3")
    press("Ctrl+`")
    assert "exit code 3" in toast_with(window, "broken start-up file").text
    monkeypatch.setenv("SHELL", "/no/such/shell")
    until(lambda: not all_named(window, "Terminal"))
    press("Ctrl+`")
    toast_with(window, "/no/such/shell")
    until(window.chat.composer.editor.hasFocus)


def test_the_users_command_opens_its_terminal_only_to_ask(window):
    chat(window, "!echo quick")
    assert not all_named(window, "Terminal")
    enter(window, "!read -p 'Name? ' name; echo Hello $name")
    view = named(window, "Terminal")
    until(lambda: "Name?" in view.text() and view.hasFocus())
    type_text("Ada")
    press("Return")
    finish_turn(window)
    until(lambda: "Hello Ada" in view.text())
    # Keys that were meant for the program must not become a message.
    type_text("secret")
    press("Return")
    editor = window.chat.composer.editor
    assert editor.hasFocus() and not editor.toPlainText() and not all_named(window, "Terminal")


def test_the_user_can_watch_the_models_program_and_take_the_keyboard(window, server, tmp_path):
    script = "read -p 'Name? ' name; echo $name > name"
    server.script(
        Answer(calls=[Call("bash", {"script": script, "interactive": True})]), Answer(".")
    )
    chat(window, "Ask")
    assert not all_named(window, "Terminal")
    # The key gives the user a shell, and never drops them into the model's program.
    open_terminal(window)
    press("Ctrl+`")
    click(named(window, "Watch the running program"))
    view = named(window, "Terminal")
    until(lambda: "Name?" in view.text())
    settle(window.chats.bridge)
    assert not view.hasFocus() and view.frame.height > view.capacity[1]
    press("Ctrl+`")
    until(lambda: view.frame.height == view.capacity[1])
    type_text("Ada")
    press("Return")
    until(lambda: view.has_ended)
    assert (tmp_path / "name").read_text() == "Ada\n"
