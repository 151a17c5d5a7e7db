"""Servers in the real sandbox, reached from outside it as a browser would."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from PySide6.QtGui import QDesktopServices

from muxdesk.conversation.events import Alert
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.ui.markdown.inline import with_links
from muxdesk.ui.transcript.links import open_link
from tests.support.driving import click, named, result_of, until
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control
from tests.support.window_driver import chat

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="needs the sandbox")

# It speaks first and then echoes, so bytes go both ways on an open connection, as in a WebSocket.
SERVER = """
import os, socket, sys, threading
host, port = sys.argv[1], int(sys.argv[2])
family = socket.AF_INET6 if ":" in host else socket.AF_INET
listener = socket.create_server((host, port), family=family)
def serve(peer):
    with peer:
        peer.sendall(f"{os.getcwd()} {os.readlink('/proc/self/ns/net')}\\n".encode())
        while data := peer.recv(65536):
            peer.sendall(data)
        peer.sendall(b"bye")
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],)).start()
"""


@pytest.fixture
def browser(monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    return opened


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def start_server(inspecting, port, host="127.0.0.1", access="sandbox", ending="", **arguments):
    (inspecting.folder / "web").mkdir()
    (inspecting.folder / "web/server.py").write_text(SERVER)
    change = inspecting.service.sessions.update(inspecting.session.id, access=access)
    result_of(inspecting.bridge, change)
    script = f"python3 server.py {host} {port} {ending}"
    inspecting.turn("bash", script=script, cwd="web", run_in_background=not ending, **arguments)
    inspecting.panel.show_tab("jobs")
    inspecting.says(f"localhost:{port}")


def aside(function, *arguments):
    """The window has to keep running, since it carries the bytes."""
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(function, *arguments)
        until(outcome.done)
        return outcome.result()


def greeting(port, host="127.0.0.1"):
    with socket.create_connection((host, port), 20) as peer, peer.makefile("rb") as answers:
        return answers.readline().decode().split()


def is_refused(port, host="127.0.0.1"):
    with socket.socket() as peer:
        return peer.connect_ex((host, port)) != 0


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_open_forwards_one_port_to_the_loopback_until_the_job_ends(inspecting, browser, port):
    start_server(inspecting, port, "0.0.0.0")
    assert is_refused(port)
    click(named(inspecting.panel, f"Open port {port}"))
    assert until(lambda: browser) == [f"http://localhost:{port}/"]
    inspecting.says("forwarded")
    # A listener on all addresses would answer here too.
    assert is_refused(port, "127.0.0.2")

    def converse():
        data = os.urandom(3_000_000)
        with socket.create_connection(("127.0.0.1", port), 20) as peer:
            answers = peer.makefile("rb")
            answers.readline()
            for word in (b"one\n", b"two\n"):
                peer.sendall(word)
                assert answers.readline() == word
            with ThreadPoolExecutor() as pool, answers:
                echo = pool.submit(answers.read)
                peer.sendall(data)
                peer.shutdown(socket.SHUT_WR)
                assert echo.result() == data + b"bye"

    aside(converse)
    with socket.create_connection(("127.0.0.1", port), 20) as left_open:
        aside(left_open.recv, 1000)
        click(named(inspecting.panel, "Stop job"))
        inspecting.says("Stopped")
        assert aside(left_open.recv, 1000) == b""
    assert is_refused(port)
    until(lambda: not inspecting.bridge.busy)


def test_restart_keeps_the_sandbox_the_folder_and_the_forward(inspecting, browser, port):
    start_server(inspecting, port, wake_on_exit=True)
    bridge, chat_id = inspecting.bridge, inspecting.session.id
    click(named(inspecting.panel, f"Open port {port}"))
    until(lambda: browser)
    before = aside(greeting, port)
    assert before[0].endswith("/web") and before[1] != os.readlink("/proc/self/ns/net")
    (old,) = bridge.live[chat_id].running_jobs
    result_of(bridge, inspecting.service.sessions.update(chat_id, access="full"))
    click(named(inspecting.panel, "Restart job"))
    (new,) = until(lambda: [j for j in bridge.live[chat_id].running_jobs if j.replaces and j.ports])
    assert aside(greeting, port) == before
    assert len(inspecting.server.requests) == 2
    inspecting.turn("task_list")
    told = f"The user restarted bash:{old.process_id} as bash:{new.process_id}."
    assert str(inspecting.server.requests[-1].body).count(told) == 1


@pytest.mark.skipif(not has_ipv6(), reason="needs IPv6")
def test_a_link_reaches_an_ipv6_server_whose_port_is_taken_here(inspecting, browser, port):
    bridge, chat_id = inspecting.bridge, inspecting.session.id
    start_server(inspecting, port, "::1", ending=">/dev/null 2>&1 &")
    with socket.create_server(("::1", port), family=socket.AF_INET6):
        open_link(f"http://localhost:{port}/own", bridge, chat_id, prefer_own=True)
        assert until(lambda: browser).pop() == f"http://localhost:{port}/own"
        open_link(f"http://[::1]:{port}/a?b=c#d", bridge, chat_id)
        moved = urlsplit(until(lambda: browser)[0]).port
    assert moved != port and browser == [f"http://localhost:{moved}/a?b=c#d"]
    assert aside(greeting, moved) == aside(greeting, moved, "::1") != []
    inspecting.says(f"localhost:{port} → {moved}")


def test_a_server_on_a_terminal_is_found_and_restarted(inspecting, browser, port):
    start_server(inspecting, port, interactive=True)
    click(named(inspecting.panel, "Restart job"))
    live, chat_id = inspecting.bridge.live, inspecting.session.id
    until(lambda: [job for job in live[chat_id].running_jobs if job.replaces and job.ports])
    click(named(inspecting.panel, f"Open port {port}"))
    assert until(lambda: browser) and aside(greeting, port)


def test_a_server_outside_the_sandbox_needs_no_forward(inspecting, browser, port):
    start_server(inspecting, port, access="full")
    open_link(f"http://0.0.0.0:{port}", inspecting.bridge, inspecting.session.id)
    assert until(lambda: browser) == [f"http://localhost:{port}"]
    assert greeting(port)[1] == os.readlink("/proc/self/ns/net")


def test_a_link_to_a_port_that_nothing_listens_on_says_so(inspecting, browser, port):
    heard = []
    inspecting.bridge.event.connect(heard.append)
    open_link(f"http://localhost:{port}", inspecting.bridge, inspecting.session.id)
    (alert,) = until(lambda: [each for each in heard if isinstance(each, Alert)])
    assert f"Nothing listens on port {port}" in alert.text


def test_an_address_on_this_computer_is_a_link_without_its_scheme():
    text = "See localhost:5173/app, (127.0.0.1:80) but not redis://localhost:6379 or localhost:x."
    targets = [span.target for span in with_links(text).spans]
    assert targets == ["http://localhost:5173/app", "http://127.0.0.1:80"]


def test_the_models_link_to_its_sandboxed_server_opens(
    open_window, server, tmp_path, browser, port
):
    (tmp_path / "server.py").write_text(SERVER)
    window = open_window(str(tmp_path))
    window.chats.change(access="sandbox")
    start = {"script": f"python3 server.py 127.0.0.1 {port}", "run_in_background": True}
    server.script(Answer(calls=[Call("bash", start)]), Answer(f"It is at `localhost:{port}`."))
    chat(window, "Start it")
    assert "click a http://localhost:PORT link" in str(server.requests[-1].body)
    until(lambda: any(job.ports for job in window.chats.live.running_jobs))
    click_control(window, f"Open http://localhost:{port}")
    assert until(lambda: browser) == [f"http://localhost:{port}"]
    assert aside(greeting, port)[1] != os.readlink("/proc/self/ns/net")
