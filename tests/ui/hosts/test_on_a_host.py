"""The window, with a project behind a real sshd."""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest
from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtGui import QDesktopServices

from muxdesk.cli.main import run_command_line
from muxdesk.protocol.client import Client
from muxdesk.protocol.logs import LogPart
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.inspector.file.tab import FileTab
from muxdesk.ui.snapshot import read_snapshot
from tests.support import driving, reviewing
from tests.support.driving import (
    all_named,
    click,
    named,
    open_popup,
    pick,
    result_of,
    settle,
    shown_text,
    until,
)
from tests.support.fixtures_agents import steps
from tests.support.fixtures_forge import add_remote
from tests.support.inspecting import texts_of
from tests.support.repositories import git, make_repository
from tests.support.sdk_servers import Provider, serving, shop
from tests.support.ssh_host import MUXDESK
from tests.support.strict_server import Answer, Call
from tests.support.transcript import visible_text, wait_for_text
from tests.support.window_driver import (
    answer_dialog,
    chat,
    enter,
    finish_turn,
    hold_turn,
    listed,
    paste,
    press,
    run_command,
    store_chat,
    toast_with,
    type_text,
)


@pytest.fixture
def project(open_window, ssh_host, server, home):
    SettingsFile(home).set("hosts.box.command", MUXDESK)
    ssh_host.home.create()
    server.write_settings(ssh_host.home)
    return make_repository(ssh_host.user_folder / "shop", {"notes.txt": "first\n"})


@pytest.fixture
def window(open_window, project):
    window = open_window("box:shop")
    until(lambda: window.chats.current.folder == f"box:{project}")
    settle(window.chats.bridge)
    return window


@pytest.fixture
def browser(monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    return opened


def says(window, text):
    until(lambda: text in shown_text(window))


def aside(function, *arguments, **options):
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(function, *arguments, **options)
        until(outcome.done)
        return outcome.result()


def runs(script, **options):
    return Answer(calls=[Call("bash", {"script": script, **options})])


def test_the_command_line_names_a_host_and_a_folder(capsys):
    assert run_command_line(["--host", "me@dev", "~/a b"], lambda place: place) == "me@dev:~/a b"
    assert run_command_line(["--host=dev"], lambda place: place) == "dev:"
    with pytest.raises(SystemExit, match="2"):
        run_command_line(["--host=-oProxyCommand=x"], pytest.fail)
    assert "-oProxyCommand" in capsys.readouterr().err


def test_from_the_first_login_to_forgetting(open_window, project, ssh_host, server, home):
    (ssh_host.ssh_folder / "known_hosts").write_text("")
    key = ssh_host.ssh_folder / "key"
    subprocess.run(["ssh-keygen", "-qp", "-N", "sesame", "-f", key], check=True)
    store_chat(home, "Here", ("a local walnut", "yes"))
    window = open_window()
    run_command(window, "Open folder on a host…")
    pick(window, "box")
    says(window, "SHA256:")
    window.come_forward("box:")
    press("Return")
    assert (ssh_host.ssh_folder / "known_hosts").read_text() == ""
    click(named(window, "Connect"))
    until(named(window, "Password or passphrase").hasFocus)
    type_text("sesame")
    press("Return")
    pick(window, "shop")
    until(lambda: open_popup(window).list.options[0].detail == f"box:{project}")
    press("Return")
    says(window, "What shall we do in shop on box?")
    server.script(Answer("A far walnut."))
    chat(window, "Hi")
    assert {"shop on box", "Hi on box", "Here"} <= {*listed(window)}
    window.sidebar.search.setText("walnut")
    until(lambda: len(listed(window)) == 2)
    assert [each.partition(":")[0] for each in listed(window)] == ["Here", "Hi on box"]
    window.sidebar.search.clear()

    # A launch asks for nothing by itself.
    window = open_window_offline(open_window)
    says(window, "box is not connected")
    assert not all_named(window, "Password or passphrase")
    window.show_settings("hosts")
    click(named(window, "Lend keys to box"))
    until(lambda: SettingsFile(home).current.hosts["box"].lend_keys)
    click(named(window, "Forget…"))
    click(named(window, "Forget"))
    until(lambda: not SettingsFile(home).current.hosts)
    assert [each.title for each in open_window().chats.sessions.values()] == ["Here"]
    assert [each.title for each in read_snapshot(ssh_host.home).sessions] == ["Hi"]


def open_window_offline(open_window):
    """`settle` would wait for the host."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.support.launching.settle", lambda _: None)
        return open_window()


def test_offline_it_keeps_the_list_and_the_draft_and_catches_up(
    window, open_window, ssh_host, server
):
    gate = hold_turn(window, server)
    ssh_host.down()
    says(window, "box is offline")
    type_text("a draft")
    press("Return")
    toast_with(window, "box is offline")
    assert window.chat.composer.editor.text == "a draft"
    window.close()
    says(window, "It cannot be stopped on box")

    window = open_window_offline(open_window)
    says(window, "box is offline")
    until(lambda: window.chat.composer.editor.text == "a draft")
    assert window.chats.current.title == "take your time"
    gate.open()
    ssh_host.up()
    wait_for_text(window, "A reply that comes in several pieces.")
    until(lambda: not all_named(window, "Connection") and window.chats.activity == "idle")

    gate = hold_turn(window, server, " again")
    ssh_host.cut()
    gate.open()
    finish_turn(window)
    assert visible_text(window).count("A reply that comes in several pieces.") == 2
    hold_turn(window, server)
    window.close()
    click(named(window, "Stop and quit"))
    window.chats.bridge.close()
    until(lambda: not ssh_host.services())
    assert len(server.requests) == 3


def test_files_review_and_terminals(window, project, server, tmp_path):
    bridge, notes, dropped = window.chats.bridge, project / "notes.txt", tmp_path / "near.txt"
    dropped.write_text("from this computer")
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(dropped)])
    paste(data)
    type_text("See @not")
    named(window, "Completions")
    press("Tab")
    server.script(runs("echo second >> notes.txt"), Answer("It printed plenty."))
    enter(window, "please")
    named(window, "Allow")
    press("Alt+Y")
    finish_turn(window)
    assert "from this computer" in server.requests[0].text and "first\n" in server.requests[0].text

    chat_id = window.chats.current_id
    window.show_inspector("log")
    click(named(window, "Changes"))
    diff = reviewing.loaded(window)
    assert reviewing.changed_lines(diff) == ["+second"]
    reviewing.click_control(diff, "Undo notes.txt")
    click(named(window, "Undo 1 file"))
    until(lambda: notes.read_text() == "first\n")

    press("Ctrl+P")
    type_text("notes")
    pick(window, "notes.txt")
    assert until(lambda: window.inspector.findChild(FileTab).file).text == "first\n"
    run_command(window, "Export as Markdown…")
    answer_dialog(window, tmp_path / "chat.md")
    toast_with(window, "Exported to")
    assert "It printed plenty." in (tmp_path / "chat.md").read_text()

    press("Ctrl+`")
    view = named(window, "Terminal")
    until(lambda: view.text().strip() and view.hasFocus())
    type_text('echo "$PWD:${SSH_CONNECTION:+over-ssh}"')
    press("Return")
    until(lambda: f"{project}:over-ssh" in view.text().replace("\n", ""))
    if shutil.which("vi") or shutil.which("nano"):
        open_in_editor(bridge, "notes.txt", 1, session_id=chat_id)
        until(lambda: "first" in named(window, "Terminal").text())
    assert all(each.level == "info" for each in window.toasts.shown)


def test_comments_on_a_slow_link_are_neither_lost_nor_offered_twice(window, ssh_host, server):
    window.chats.change(access="full")
    server.script(runs("echo second >> notes.txt"), Answer("Done."))
    chat(window, "Go")
    bridge, chat_id = window.chats.bridge, window.chats.current_id
    press("Ctrl+Shift+D")
    unsent = reviewing.loaded(window).comments
    ssh_host.down()
    toast_with(window, "box is offline")
    ssh_host.up()
    until(lambda: bridge.online_hosts)

    def comment(text):
        if not all_named(window, "Diff"):
            press("Ctrl+Shift+D")
        reviewing.loaded(window).setFocus()
        press("C")
        type_text(text)
        press("Return")

    comment("First")
    ssh_host.delay = 0.3
    click(named(window, "Send 1 comment"))
    press("Ctrl+N")
    window.open_chat(chat_id)
    ssh_host.delay = 0
    settle(bridge)
    assert not unsent.written

    finish_turn(window)
    comment("Second")
    ssh_host.delay = 0.3
    click(named(window, "Send 1 comment"))
    comment("Third")
    press("Ctrl+N")
    ssh_host.delay = 0
    settle(bridge)
    window.open_chat(chat_id)
    settle(bridge)
    assert [each.text for each in unsent.written] == ["Third"]


def test_a_worktree_is_committed_pushed_and_brought_back(window, project, server, tmp_path):
    bare = add_remote(project, tmp_path / "bare.git")
    window.chats.change(access="full")
    until(window.chat.setup.branch.isVisible)
    server.script(runs("echo more >> notes.txt"), Answer("Done."), Answer("Add more"))
    enter(window, "/worktree Add more")
    until(lambda: window.chats.current_id)
    finish_turn(window)
    until(lambda: any("+1" in each for each in listed(window)))
    for step, keys in (("Commit…", "Ctrl+Return"), ("Push to origin", None)):
        press("Ctrl+Shift+G")
        pick(window, step)
        settle(window.chats.bridge)
        if keys:
            press(keys)
            settle(window.chats.bridge)
    assert "add-more" in git(bare, "branch")
    window.commands.run("bring_work_back")
    click(named(window, "Merge"))
    until(lambda: (project / "notes.txt").read_text() == "first\nmore\n")


@pytest.mark.parametrize("access", ["full", "sandbox"])
def test_a_jobs_port_is_forwarded(window, server, browser, access):
    if access == "sandbox" and sandbox_problem():
        pytest.skip("needs the sandbox")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    window.chats.change(access=access)
    script = f"python3 -m http.server -b 127.0.0.1 {port}"
    server.script(runs(script, run_in_background=True), Answer("Serving."))
    chat(window, "Serve it")
    window.show_inspector("jobs")
    click(named(window, f"Open port {port}"))
    (url,) = until(lambda: browser)
    # The host is this machine too, so outside a sandbox the job itself has that port.
    assert (urlsplit(url).port == port) == (access == "sandbox")
    assert aside(httpx2.get, f"{url}notes.txt", trust_env=False).text == "first\n"


def test_an_mcp_server_is_signed_in_to_and_an_agent_runs(
    window, browser, home, ssh_host, project, small_agent
):
    with serving(lambda url: shop(**Provider().options(url))) as server:
        bridge = window.chats.bridge
        result_of(bridge, bridge.here.mcp.add_server("shop", McpServerConfig(url=server.url)))
        window.chats.change(mcp_servers=("shop",))
        window.show_settings("mcp")
        click(named(window, "Sign in"))
        aside(httpx2.get, until(lambda: browser)[0], follow_redirects=True, trust_env=False)
        until(lambda: "shop:review" in window.commands.by_slash_name)
        assert not SettingsFile(home).current.mcp
        window.show_chat()
        window.chats.change(mcp_servers=())
    for key, value in small_agent.config().items():
        result_of(bridge, bridge.here.config.set(f"agents.small.{key}", value))
    click(window.chat.composer.model)
    type_text("agent:small")
    pick(window, "small")
    until(lambda: window.chats.current.model == "agent:small")
    enter(window, steps(["write", "a.txt", "new\n"]))
    click(named(window, "Allow"))
    finish_turn(window)
    assert (project / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize(
    "lines", [200_000, pytest.param(10_000_000, marks=pytest.mark.slow)], ids=["20 MB", "1 GB"]
)
def test_a_chat_and_the_end_of_a_log_take_three_round_trips(
    window, ssh_host, server, monkeypatch, lines
):
    monkeypatch.setattr(driving, "TIMEOUT_SECS", 30 + lines // 50_000)
    window.chats.change(access="full")
    script = f"yes '{'all is well ' * 8}...' | head -n {lines}; echo the end"
    server.script(
        *[runs("true")] * 30, runs(script, timeout_secs=300), Answer("It printed plenty.")
    )
    chat(window, "Make some noise")
    # Each reply is one trip deeper than the deepest that had arrived when its call was made.
    depths, deepest, begin, resume = {}, [0], Client._begin, Client._resume
    far = window.chats.bridge.hosts["box"].client

    def counting_begin(client, task, request):
        begin(client, task, request)
        depths[client, task.call_id] = deepest[0] + 1

    def counting_resume(client, call_id, *outcome):
        # While the host indexes a log, the window looks in on it, but waits for no answer.
        part = outcome[0]
        is_progress = isinstance(part, LogPart) and 9 << 20 < part.extent.size < part.file_size
        if client is far and not is_progress:
            deepest[0] = max(deepest[0], depths.get((client, call_id), 0))
        resume(client, call_id, *outcome)

    def round_trips(act, is_done):
        settle(window.chats.bridge)
        depths.clear()
        deepest[0], ssh_host.delay = 0, 0.05
        act()
        until(is_done)
        ssh_host.delay = 0
        return deepest[0]

    monkeypatch.setattr(Client, "_begin", counting_begin)
    monkeypatch.setattr(Client, "_resume", counting_resume)
    chat_id = window.chats.current_id
    press("Ctrl+N")
    opening = round_trips(
        lambda: window.open_chat(chat_id), lambda: "plenty" in visible_text(window)
    )
    assert 1 <= opening <= 3

    def shows_the_end():
        views = all_named(window, "Log text")
        if views and views[0].document.extent.lines:
            views[0].setFocus()
            press("End")
        return views and texts_of(views[0].screen_rows())[-1:] == ["the end"]

    assert 1 <= round_trips(lambda: window.show_inspector("log"), shows_the_end) <= 3

    for log in ssh_host.home.logs.glob("*/*.log"):
        log.unlink()
