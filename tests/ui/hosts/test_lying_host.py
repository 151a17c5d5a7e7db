"""A host that says whatever a test makes it say, beside a real local service."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PySide6.QtGui import QDesktopServices

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRequest
from muxdesk.conversation.parts import Text, ToolResult
from muxdesk.conversation.sessions import Draft, Session
from muxdesk.protocol import wire
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.hosts import HostQuestion, HostState
from muxdesk.protocol.ports import Listener
from muxdesk.protocol.screening import screen
from muxdesk.protocol.terminals import EditorWaiting, TerminalInfo, TerminalsChanged
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.transcript.links import open_link
from tests.support.driving import all_named, click, named, result_of, settle, until
from tests.support.strict_server import Answer
from tests.support.transcript import visible_text, wait_for_text
from tests.support.window_driver import listed, press, store_chat, toast_with, type_text

CHAT = Session("test:model", id="ses_far", title="Far", folder="/srv/app")
HONEST = {
    "sessions.list": [CHAT],
    "sessions.live": {},
    "terminals.list": (),
    "sessions.defaults": CHAT,
}


class Liar:
    """Stands in for the link. It answers the calls in `answers`, and leaves the others open."""

    def __init__(self, name, home, *, local, ask, changed, opened, is_in_view):
        self.answers, self.heard, self.ask, self.changed = dict(HONEST), [], ask, changed
        near, far = socket.socketpair()
        self.channel = Channel.over(far)
        self.channel.start(self._on_message, self.channel.close)
        opened(near_end := Channel.over(near))
        changed(HostState(name, "online", ""))
        self.close = lambda stop: near_end.close()
        self.connect = self.settings_changed = self.recall_keys = lambda **_: None

    def call(self, name):
        return until(lambda: [e for e in self.heard if getattr(e, "name", "") == name])[-1]

    def _on_message(self, message):
        self.heard.append(message)
        if isinstance(message, wire.Hello):
            self.channel.send(message)
        elif isinstance(message, wire.Call) and message.name in self.answers:
            self.channel.send(wire.Reply(message.id, self.answers[message.name]))


@pytest.fixture
def own(home):
    return store_chat(home, "Mine")


@pytest.fixture
def window(own, open_window):
    return open_window()


@pytest.fixture
def liar(window, monkeypatch):
    monkeypatch.setattr("muxdesk.ui.host_client.HostLink", Liar)
    bridge = window.chats.bridge
    link, _ = bridge.add_host("evil")._link, bridge.add_host("good")
    until(lambda: {"evil:ses_far", "good:ses_far"} <= window.chats.sessions.keys())

    def say(*messages):
        for each in messages:
            link.channel._outbox.put(each if isinstance(each, bytes) else wire.encode(each))
        result_of(bridge, bridge.on("evil").sessions.list())

    link.say = say
    return link


@pytest.fixture
def browser(monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    monkeypatch.setattr("muxdesk.protocol.client.open_here", opened.append)
    return opened


def test_it_cannot_pose_as_a_chat_or_a_terminal_of_another_machine(window, liar, own):
    before = dict(window.chats.sessions)
    request = ApprovalRequest("call", "Run this?", "true", "command")
    for name in (own, "good:ses_far", "", "../x"):
        posing = Session("m", id=name, title="Posing", folder="good:/srv/app", parent_id=name)
        liar.say(events.SessionChanged(name, posing), events.ApprovalRequested(name, request))
        liar.say(events.SessionChanged("ses_far", posing), events.SessionRemoved(name))
        liar.say(TerminalsChanged((TerminalInfo("term_1", name or None, "/", "sh"),), host="good"))
        assert all(each.id == "evil:term_1" for each in window.terminals.opened)
        assert window.terminals._own_terminals() == []
    assert window.chats.sessions == before
    assert not any(each.approvals for each in window.chats.bridge.live.by_chat.values())

    circle = Session("m", id="ses_loop", title="Loop", parent_id="ses_loop", updated_at=1e18)
    liar.say(
        events.SessionChanged("ses_loop", circle), events.ActivityChanged("ses_loop", "running")
    )
    liar.say(events.Alert("info", "Saved."))
    assert [each.text for each in window.toasts.shown] == ["evil: Saved."]
    assert {"Mine", "Far on evil", "Far on good", "app on evil"} <= {*listed(window)}


def test_a_sub_agents_link_stays_on_its_host():
    result = ToolResult("call", "task", "", details={"chat": "ses_mine"})
    assert screen(wire.Reply(1, result), "evil").result.details == {"chat": "evil:ses_mine"}


@pytest.mark.parametrize(
    "answer",
    [
        Draft((), id="ses_mine"),
        Session("m", id="ses_1", title=["not text"]),
        Session("m", id="ses_1", updated_at=float("nan")),
        Session("m", id="good:ses_1"),
        MuxdeskError("With any attributes"),
        "ses_mine",
    ],
)
def test_an_answer_of_the_wrong_shape_is_an_error(answer):
    from muxdesk.protocol.screening import result_of as checked

    reply = screen(wire.decode(wire.encode(wire.Reply(1, answer))), "evil")
    with pytest.raises(MuxdeskError, match="evil sent an answer that muxdesk cannot use"):
        raise reply.error or checked("sessions.fork", reply.result, "evil")


def test_it_cannot_call_this_computer_or_answer_for_it(window, liar, home):
    bridge, gate, answers = window.chats.bridge, threading.Event(), []
    settings = home.settings_file.read_bytes()
    bridge.run_blocking(gate.wait, answers.append)
    waiting = bridge.run(bridge.on("good").config.models(), answers.append)
    others = bridge.hosts["good"]._link.call("config.models").id
    # Its own calls have used that number up.
    liar.say()
    liar.say(
        wire.Call(1, "config.set", ("editor", "evil"), {}),
        wire.Call(2, "files.read", ("/", str(home.settings_file)), {}),
        *(wire.Reply(number, "forged") for number in range(-200, 0)),
        *(wire.Progress(number, (1,)) for number in range(-200, 200)),
        wire.Reply(others, "forged"),
        EditorWaiting(),
        events.ImportAdvanced("x", 1, 1),
        events.Alert("info", 5),
    )
    assert answers == [] and window.toasts.shown == [] and window.terminals.shown_panel is None
    assert not any(isinstance(each, wire.Reply) for each in liar.heard)
    assert home.settings_file.read_bytes() == settings
    gate.set()
    waiting.cancel()


@pytest.mark.parametrize("given", [("/etc/hostname",), (b"a", b"b"), ()])
def test_a_function_that_it_is_given_takes_only_bytes(window, liar, given):
    bridge, taken, errors = window.chats.bridge, [], []

    async def sink(piece):
        taken.append(piece)

    work = bridge.service.sessions.send_export("evil:ses_far", "md", False, sink)
    bridge.run(work, failed=errors.append)
    liar.say(wire.Progress(liar.call("sessions.send_export").id, given))
    assert "cannot use" in str(until(lambda: errors)[0]) and taken == []


def test_it_opens_no_page_and_no_port_unasked(window, liar, browser):
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        wanted, other = first.getsockname()[1], second.getsockname()[1]
    liar.say(wire.PageRequested(f"http://127.0.0.1:{other}/"), wire.PageRequested("file:///x"))
    liar.say(wire.PageRequested("https://bank.test@evil.test/"))
    assert browser == []
    click(named(toast_with(window, "evil asks to open https://evil.test/"), "Open"))
    assert len(browser) == 1

    # A link to its localhost never leads to this computer's.
    liar.answers |= {"ports.find": None, "ports.is_in_use": False}
    open_link(f"http://localhost:{wanted}/", window.chats.bridge, "evil:ses_far")
    toast_with(window, f"Nothing listens on port {wanted} of evil")
    liar.answers["ports.find"] = Listener("ses_far", "1", other, "elsewhere.test", False)
    open_link(f"http://localhost:{wanted}/", window.chats.bridge, "evil:ses_far")
    assert until(lambda: browser[1:]) == [f"http://localhost:{wanted}/"]
    socket.create_server(("127.0.0.1", other)).close()


def test_it_cannot_give_the_editor_an_option(open_window, home, liar, window, tmp_path):
    editor, record = tmp_path / "code", tmp_path / "arguments"
    editor.write_text(f'#!/bin/sh\necho "$@" >> {record}\n')
    editor.chmod(0o755)
    SettingsFile(home).set("editor", str(editor))
    liar.answers |= {"editor.locate": FileLine("--install-extension=x"), "editor.open": None}
    open_in_editor(window.chats.bridge, "a.py", 3, session_id="evil:ses_far")
    assert liar.call("editor.open").named == {"in_terminal": True}
    liar.answers["editor.locate"] = FileLine("/srv/app/a.py")
    open_in_editor(window.chats.bridge, "a.py", 3, session_id="evil:ses_far")
    settle(window.chats.bridge)
    assert record.read_text() == "--remote ssh-remote+evil -g /srv/app/a.py:3:1\n"


def test_a_silent_or_flooding_host_holds_up_nothing_and_hears_nothing(window, liar, own, server):
    liar.answers.clear()
    window.open_chat(own)
    wait_for_text(window, "hello")
    window.open_chat("evil:ses_far")
    liar.call("sessions.open")
    assert "hello" not in visible_text(window)
    window.open_chat(own)
    liar.channel._outbox.put(wire.encode(events.McpChanged("x")) * 6000)
    wait_for_text(window, "hello")
    server.script(Answer("Still quick."))
    bridge = window.chats.bridge
    result_of(bridge, bridge.service.chat.send(own, [Text("a private matter")]))
    wait_for_text(window, "Still quick.")
    window.sidebar.search.setText("quick")
    until(lambda: window.sidebar.list.rows)
    assert "private" not in str(liar.heard) and own not in str(liar.heard)


def test_a_name_in_data_never_starts_a_connection(window):
    bridge = window.chats.bridge
    with pytest.raises(MuxdeskError, match="not one of your hosts"):
        result_of(bridge, bridge.service.repository.head_in("stranger:/srv"))
    assert bridge.hosts == {}


def test_the_question_about_keys_waits_for_a_click_beside_its_chats(window, liar):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(liar.ask, HostQuestion("evil", "lend", "<b>Lend</b> them?"))
        toast_with(window, "A chat on evil needs a key")
        assert not all_named(window, "Lend keys")
        window.open_chat("evil:ses_far")
        refuse = named(window, "Do not lend")
        press("Return")
        assert window.chat.composer.editor.hasFocus() and not answer.done()
        click(refuse)
        assert until(answer.done) and answer.result() == "no"


def test_what_a_lost_host_leaves_unanswered_blocks_no_other_chat(window, liar, server, open_window):
    window.new_chat("evil:/srv/app")
    type_text("for the host")
    press("Return")
    liar.call("chat.start")
    window.chat.composer.intake.add_mentioned("a.py")
    liar.changed(HostState("evil", "offline"))
    toast_with(window, "evil is offline")

    window.new_chat(None)
    server.script(Answer("Answered here."))
    type_text("for this computer")
    press("Return")
    wait_for_text(window, "Answered here.")
    assert "this computer" not in str(liar.heard)

    # Nobody knows whether it arrived, so quitting must not lose it.
    window = open_window()
    window.new_chat(None)
    until(lambda: window.chat.composer.editor.text == "for the host")
