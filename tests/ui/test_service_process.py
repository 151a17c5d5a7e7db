"""The service as a process: it dies, it is left at work, and it ends with the window."""

import os
import stat
import sys
from contextlib import suppress

import psutil
import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui import service_process
from tests.support.driving import all_named, click, named, settle, until
from tests.support.inspecting import Inspecting, numbered_log
from tests.support.launching import bridge_to_process, launch, quit_window
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, wait_for_text
from tests.support.window_driver import (
    chat,
    enter,
    finish_turn,
    hold_turn,
    press,
    toast_with,
    type_text,
)

JOB = Call("bash", {"script": "sleep 600", "run_in_background": True})
# The real window, with a command at work.
WORKING = """
from muxdesk.__main__ import main
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.ui.chats import Chats

def start(chats, start=Chats.start):
    command = Draft((Text("sleep 600"),), kind="command")
    chats.started.connect(lambda: chats.send(command, lambda: None, print))
    start(chats)

Chats.start = start
main()
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def below(parent, last_word):
    found = []
    for each in parent.children(recursive=True):
        with suppress(psutil.Error):
            # Between its fork and its exec, a child has its parent's command line.
            words = each.cmdline()
            if words[-1:] == [last_word] and words != psutil.Process(each.ppid()).cmdline():
                found.append(each)
    return found


def services():
    return below(psutil.Process(), "--stdio")


@pytest.fixture(autouse=True)
def no_service_is_left():
    yield
    for each in services():
        each.kill()


def leave_at_work(window):
    window.close()
    click(named(window, "Keep working in the background"))
    until(lambda: not window.isVisible())
    window.chats.bridge.close()


def test_a_service_that_dies_is_restarted_and_no_draft_is_lost(open_window, server):
    window = open_window(bridge_to=bridge_to_process)
    hold_turn(window, server)
    (first,) = services()
    # The draft is on its way to a service that will never store it.
    first.suspend()
    type_text("precious words")
    press("Ctrl+N")
    type_text("and more")
    first.kill()
    toast_with(window, "stopped unexpectedly")
    until(lambda: not window.chats.activities)
    settle(window.chats.bridge)
    assert len(window.toasts.shown) == 1

    window = open_window()
    assert window.chat.composer.editor.text == "and more"
    window.open_chat(*window.chats.sessions)
    until(lambda: window.chat.composer.editor.text == "precious words")


def test_the_chat_in_view_goes_on_after_a_restart(open_window, server):
    window = open_window(bridge_to=bridge_to_process)
    server.script(Answer(calls=[Call("bash", {"script": "touch made"})]), Answer("Here again."))
    enter(window, "make it")
    wait_for_text(window, "touch made")
    named(window, "Allow")
    services()[0].kill()
    until(lambda: window.chats.activity == "idle" and not all_named(window, "Allow"))
    chat(window, "are you there?")
    wait_for_text(window, "Here again.")
    assert "quit before this call had a result" in server.requests[-1].results[-1]


def test_an_open_log_keeps_its_place_over_a_restart(qtbot, theme, server, home, tmp_path):
    server.write_settings(home)
    inspecting = Inspecting(bridge_to_process(home), server, tmp_path)
    qtbot.addWidget(inspecting.panel)
    try:
        inspecting.open(numbered_log(5000))
        (first,) = services()
        first.suspend()
        inspecting.press("End")
        until(lambda: inspecting.bridge.busy)
        assert inspecting.screen()[0] == "line 1"
        first.kill()
        until(lambda: inspecting.screen()[-1:] == ["line 5000"])
    finally:
        inspecting.bridge.close()


def test_work_goes_on_in_the_background_and_the_next_launch_finds_it(
    open_window, server, home, tmp_path, monkeypatch
):
    server.script(
        Answer(calls=[JOB]),
        Answer(calls=[Call("bash", {"script": "touch made"})]),
        Answer("All done."),
    )
    window = open_window(str(tmp_path), bridge_to_process)
    enter(window, "work")
    wait_for_text(window, "sleep 600")
    click_control(window, "Allow")
    wait_for_text(window, "touch made")
    until(lambda: window.chats.activity == "waiting")
    (service,) = services()
    job = until(lambda: below(service, "600"))[0]
    leave_at_work(window)
    modes = [each.stat().st_mode for each in (home.service_socket.parent, home.service_socket)]
    assert list(map(stat.S_IMODE, modes)) == [0o700, 0o600]

    with monkeypatch.context() as newer:
        newer.setattr(service_process, "__version__", "99.0")
        with pytest.raises(MuxdeskError, match=f"this is muxdesk 99.0.*`kill {service.pid}`"):
            service_process.reach_service(home)

    window = open_window(bridge_to=bridge_to_process)
    assert services() == [service]
    assert window.chats.activity == "waiting"
    assert len(window.chats.background_jobs(window.chats.current_id)) == 1
    wait_for_text(window, "touch made")
    click_control(window, "Allow")
    finish_turn(window)
    wait_for_text(window, "All done.")
    assert (tmp_path / "made").exists()

    # The choice was for that one time.
    window.close()
    click(named(window, "Stop and quit"))
    window.chats.bridge.close()
    until(lambda: not is_alive(service) and not is_alive(job))
    assert not home.service_socket.exists()


def test_a_service_in_the_background_ends_once_its_turn_has(qtbot, theme, server, tmp_path):
    # Too long for the address of a socket.
    home = Home.at(tmp_path / ("deep" * 30))
    home.create()
    server.write_settings(home)
    window = launch(home, bridge_to=bridge_to_process)
    gate = hold_turn(window, server)
    (service,) = services()
    leave_at_work(window)
    quit_window(window)
    assert home.service_socket.is_socket()
    gate.open()
    until(lambda: not is_alive(service))
    assert not home.service_socket.exists()
    window = launch(home)
    wait_for_text(window, "A reply that comes in several pieces.")
    quit_window(window)


def test_the_window_stays_if_work_cannot_go_on_without_it(window, server, home):
    home.service_socket.parent.touch()
    gate = hold_turn(window, server)
    window.close()
    click(named(window, "Keep working in the background"))
    toast_with(window, "cannot go on in the background")
    assert window.isVisible()
    gate.open()


def test_a_sandboxed_command_never_sees_the_socket(open_window, server, home, tmp_path):
    if problem := sandbox_problem():
        pytest.skip(problem)
    SettingsFile(home).set("tools.access", "sandbox")
    # It starts before there is a socket to hide.
    wait = "touch started; until [ -e go ]; do sleep 0.05; done"
    look = f"if [ -e {home.service_socket} ]; then touch seen; else touch hidden; fi"
    server.script(Answer(calls=[Call("bash", {"script": f"{wait}; {look}"})]), Answer("Done."))
    window = open_window(str(tmp_path), bridge_to_process)
    enter(window, "look")
    until((tmp_path / "started").exists)
    leave_at_work(window)
    assert home.service_socket.is_socket()
    (tmp_path / "go").touch()
    until(lambda: {"seen", "hidden"} & set(os.listdir(tmp_path)))
    assert not (tmp_path / "seen").exists()


def test_nothing_outlives_a_window_that_is_killed(qapp, server, home):
    server.write_settings(home)
    with psutil.Popen([sys.executable, "-c", WORKING]) as window:
        try:
            until(lambda: below(window, "600"))
            started = window.children(recursive=True)
        finally:
            window.kill()
    until(lambda: not any(map(is_alive, started)))
