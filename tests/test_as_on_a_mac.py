"""The code that macOS takes, run on whatever system this is."""

import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QKeyEvent

from muxdesk.base import platform
from muxdesk.base.home import Home
from muxdesk.protocol.channel import socket_address
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.terminals import CTRL, Key, Typed
from muxdesk.remote.relay import socket_path
from muxdesk.shell import ports
from muxdesk.shell.project_environment import terminal_environment
from muxdesk.storage.log_files import disk_use
from muxdesk.tools.places import Places
from muxdesk.ui.commands import file, view
from muxdesk.ui.terminal import keys
from muxdesk.workplace import editor
from muxdesk.workplace.worktrees.records import all_worktrees
from tests.support.driver import Driver
from tests.support.driving import named, until
from tests.support.repositories import make_repository
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import enter, finish_turn, press


@pytest.fixture(autouse=True)
def mac(monkeypatch):
    monkeypatch.setattr(platform, "IS_MAC", True)
    monkeypatch.setattr(platform, "IS_LINUX", False)


def runs(server, script):
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done."))


async def test_the_model_is_told_of_the_old_bash_and_the_bsd_tools(
    driver, server, tmp_path, monkeypatch
):
    (tmp_path / "bash").write_text("#!/bin/sh\necho 3.2\n")
    (tmp_path / "bash").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    await driver.say(await driver.session())
    for fact in ("Platform: macOS", "bash 3.2, which lacks |&", "BSD's"):
        assert fact in server.requests[0].text


async def test_commands_and_terminals_get_a_locale(driver, server, tmp_path, monkeypatch):
    monkeypatch.delenv("LANG", raising=False)
    session = await driver.session(access="full")
    runs(server, "echo $LANG ${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}")
    await driver.say(session)
    locale, version = driver.results(session)[0].content.split()[-2:]
    assert locale.endswith(".UTF-8") and f"run in bash {version}" in server.requests[0].text
    assert (await terminal_environment(tmp_path))["LANG"].endswith(".UTF-8")


async def test_new_work_has_no_space_in_its_path_and_stored_work_stays(
    server, tmp_path, monkeypatch
):
    monkeypatch.delenv("MUXDESK_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.home() / "Library/Application Support"))
    home, repo = Home.from_environment(), make_repository(tmp_path / "repo", {"a": "a\n"})
    sessions, folders = [], []
    # The first is the home as earlier releases had it.
    for each in (Home(home.config, home.data), home):
        each.create()
        server.write_settings(each)
        driver = await Driver.start(each, repo)
        sessions += [
            await driver.session(access="full", **options)
            for options in ({"worktree": "clean"}, {"folder": None})
        ]
        for session in sessions:
            runs(server, f"pwd; echo x >> {session}")
            await driver.say(session)
            folders.append(Path(driver.results(session)[-1].content.splitlines()[-1]))
        if each is home:
            for session in sessions[::2]:
                assert await driver.service.worktrees.bring_back(session, "apply") == [session]
        await driver.service.close()

    assert folders[:2] == folders[2:4]
    assert [" " in str(each) for each in folders[2:]] == [True, True, False, False]
    assert len(all_worktrees(home)) == 2
    for session, own in zip(sessions, folders[2:], strict=True):
        places = Places(own, home, session)
        kinds = [places.of(each / "a") for each in folders[2:]]
        assert kinds == ["inside" if each == own else "private" for each in folders[2:]]
    before = disk_use(home)
    (folders[-1] / "large").write_bytes(b"x" * 1000)
    assert disk_use(home) != before


def test_a_socket_may_have_a_path_of_any_length(tmp_path):
    path = tmp_path / ("long " * 30) / "socket"
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as caller:
        with socket_address(path) as address:
            listener.bind(address)
        listener.listen()
        with socket_address(path) as address:
            caller.connect(address)
    assert path.is_socket() and len(address) < 104 and not address.startswith("/proc")
    assert not Path(address).parent.parent.exists()


def test_a_host_finds_its_service_after_its_name_has_changed(home, monkeypatch):
    before = socket_path(home, "shared")
    monkeypatch.setattr(socket, "gethostname", lambda: "dhcp-7.example.com")
    assert socket_path(home, "shared") == before


def test_processes_are_found_without_proc():
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as child:
        assert platform.process_parents()[child.pid] == os.getpid()
        assert platform.process_name(child.pid) == "cat"
    assert platform.process_name(child.pid) == ""


@pytest.mark.skipif(not ports.find_lsof(), reason="needs lsof")
def test_ports_are_found_without_proc():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert ports.PortFinder(os.getppid()).find()[port] == "127.0.0.1"


@pytest.mark.skipif(sys.platform != "darwin", reason="needs fcopyfile")
async def test_a_write_keeps_extended_attributes(desk):
    path = desk.put("a", "1")
    subprocess.run(["xattr", "-w", "tag", "red", path], check=True)
    await desk.edit("a", "1", "2")
    assert subprocess.check_output(["xattr", "-p", "tag", path]) == b"red\n"


@pytest.mark.parametrize(
    ("setting", "app", "expected"),
    [
        ("", "", ["open", "-t", "/f"]),
        ("xed", "", ["xed", "--line", "7", "/f"]),
        ("open -a Nova", "", ["open", "-a", "Nova", "/f"]),
        ("", "Visual Studio Code.app/Contents/Resources/app/bin/code", ["-g", "/f:7:1"]),
        ("zed", "Zed.app/Contents/MacOS/cli", ["/f:7:1"]),
        ("", "PyCharm CE.app/Contents/MacOS/pycharm", ["--line", "7", "/f"]),
    ],
)
def test_the_editor_is_found_among_the_apps(tmp_path, monkeypatch, setting, app, expected):
    monkeypatch.setattr(editor, "_APPLICATIONS", ["~/Applications"])
    for name in ("open", "xed", "vim"):
        (tmp_path / name).touch(0o700)
    if app:
        (program := Path.home() / "Applications" / app).parent.mkdir(parents=True)
        program.touch(0o700)
        expected = [str(program), *expected]
    place, environment = FileLine("/f", 7), {"PATH": str(tmp_path)}
    assert editor.editor_command(setting, place, environment) == (expected, False)
    assert editor.terminal_editor(setting, place, environment) == ["vim", "+7", "/f"]


def test_no_shortcut_is_the_systems_or_types_a_character(open_window, server, tmp_path):
    window = open_window(str(tmp_path))
    runs(server, "touch made")
    enter(window, "go")
    assert "Cmd+Shift+Y" in named(window, "Allow").toolTip()
    press("Ctrl+Shift+Y")
    finish_turn(window)
    assert (tmp_path / "made").exists()

    actions = window.findChildren(QAction)
    taken = [key.toString() for each in actions for key in each.shortcuts()]
    assert len(taken) == len(set(taken)) and not [each for each in taken if each.startswith("Alt")]
    assert not {"Ctrl+Tab", "Ctrl+Shift+Tab", "Ctrl+`", "Ctrl+H", "Ctrl+Space", "F11"} & set(taken)
    roles = QAction.MenuRole
    moved = (roles.AboutRole, roles.PreferencesRole, roles.QuitRole)
    titles = {each.text() for each in actions if each.menuRole() in moved}
    assert titles == {"About muxdesk", "Settings", "Quit"}

    assert runpy.run_path(file.__file__)["close_window"].shortcut == "Ctrl+W"
    runpy.run_path(view.__file__)["minimize"].action(window)
    until(window.isMinimized)


def test_in_a_terminal_control_is_the_programs_and_command_the_windows(qapp):
    fresh, held = runpy.run_path(keys.__file__), Qt.KeyboardModifier
    command, control = held.ControlModifier, held.MetaModifier

    def meaning(key, modifiers, text="\0"):
        event = QKeyEvent(QEvent.Type.KeyPress, key, modifiers, text)
        return fresh["action_for"](event) or fresh["input_for"](event)

    assert meaning(Qt.Key.Key_C, control, "\x03") == Key("c", "c", CTRL)
    assert meaning(Qt.Key.Key_C, command, "c") == "copy"
    assert meaning(Qt.Key.Key_K, command, "k") == "window"
    assert meaning(Qt.Key.Key_QuoteLeft, control) == meaning(Qt.Key.Key_Tab, control) == "window"
    assert meaning(Qt.Key.Key_L, held.AltModifier, "@") == Typed("@")
    assert meaning(Qt.Key.Key_Up, held.KeypadModifier) == Key("arrow_up", "", 0)


def test_a_folder_dropped_on_the_icon_waits_for_the_window(tmp_path):
    script = """import sys
from muxdesk.base import home, platform
from muxdesk.ui.desktop import qt_start, single_window
from PySide6.QtGui import QFileOpenEvent
platform.IS_MAC = True
single = single_window.SingleWindow(home.Home.from_environment())
single.claim(None)
application = qt_start.start_qt(single.hand_over)
for path in sys.argv[1:]:
    application.sendEvent(application, QFileOpenEvent(path))
print(*single.calls())"""
    said = subprocess.check_output([sys.executable, "-c", script, __file__, tmp_path], text=True)
    assert said == f"{tmp_path}\n"
