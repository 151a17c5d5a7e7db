import asyncio
import socket
import threading
from operator import attrgetter

import pytest
import shiboken6
from PySide6.QtCore import QObject

from muxdesk.base.browser import open_in_browser
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.events import Alert
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import keep_working
from muxdesk.ui.bridge import Bridge
from tests.support.driver import DEEPSEEK
from tests.support.driving import result_of, settle, until
from tests.support.launching import bridge_to_thread, served


def test_a_result_arrives_on_the_ui_thread_between_the_events_around_it(bridge, monkeypatch):
    seen, service = [], served(bridge)

    def note(what):
        seen.append((getattr(what, "text", what), threading.current_thread()))

    async def work():
        emit = service.events.emit
        for number in range(2000):
            emit(Alert("info", str(number)))
        asyncio.get_running_loop().call_soon(emit, Alert("info", "after"))
        return "result"

    bridge.event.connect(note)
    monkeypatch.setattr(service.sessions, "list", work)
    bridge.run(bridge.service.sessions.list(), note)
    until(lambda: len(seen) == 2002)
    assert [what for what, _ in seen] == [*map(str, range(2000)), "result", "after"]
    assert {thread for _, thread in seen} == {threading.main_thread()}


def test_an_error_that_nobody_handles_becomes_an_alert(bridge):
    alerts = []
    bridge.event.connect(alerts.append)
    bridge.run(bridge.service.sessions.get("ses_missing"))
    assert until(lambda: alerts)[0].level == "error"
    assert "ses_missing" in alerts[0].text


def test_a_call_that_a_deletion_overtook_raises_no_alert(bridge):
    sessions, seen = bridge.service.sessions, []
    session = result_of(bridge, sessions.create(model=DEEPSEEK))
    result_of(bridge, sessions.delete(session.id))
    bridge.event.connect(seen.append)
    bridge.run(sessions.get(session.id))
    settle(bridge)
    assert seen == []


def test_a_bug_in_the_service_is_explained_and_logged(bridge, caplog, monkeypatch):
    async def broken():
        raise KeyError("sprocket")

    monkeypatch.setattr(served(bridge).sessions, "list", broken)
    with pytest.raises(MuxdeskError, match=r"unexpected.*KeyError"):
        result_of(bridge, bridge.service.sessions.list())
    assert "sprocket" in caplog.text


def test_a_result_for_a_widget_that_is_gone_is_dropped(bridge):
    owner, results = QObject(), []
    bridge.run(bridge.service.sessions.list(), results.append, owner=owner)
    shiboken6.delete(owner)
    settle(bridge)
    assert results == []


def test_a_write_made_just_before_closing_is_stored(bridge, home):
    bridge.run(bridge.service.sessions.set_state("note", "kept"))
    bridge.close()
    again = bridge_to_thread(home)
    assert result_of(again, again.service.sessions.state("note")) == "kept"
    again.close()


def test_a_home_that_cannot_be_made_is_refused(qapp, tmp_path):
    (tmp_path / "file").touch()
    bridge, reasons = bridge_to_thread(Home.at(tmp_path / "file" / "home")), []
    bridge.gave_up.connect(reasons.append)
    bridge.start(lambda: None)
    assert until(lambda: reasons)[0].startswith("Cannot create")
    bridge.close()


def test_a_service_that_never_starts_is_given_up_on(qapp, home):
    def dead_end():
        near, far = socket.socketpair()
        far.close()
        return Channel.over(near)

    bridge, reasons = Bridge(home, dead_end), []
    bridge.gave_up.connect(reasons.append)
    bridge.start(lambda: None)
    assert "does not start" in until(lambda: reasons)[0]
    bridge.close()


def test_progress_arrives_in_order_and_cancelling_stops_the_call(bridge, monkeypatch):
    seen, stopped = [], threading.Event()

    async def check_model(model, report):
        report("from the loop")
        await asyncio.to_thread(report, "from a thread")
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    monkeypatch.setattr(served(bridge).providers, "check_model", check_model)
    work = bridge.service.providers.check_model(DEEPSEEK, seen.append)
    call = bridge.run(work, seen.append, seen.append)
    until(lambda: len(seen) == 2)
    call.cancel()
    until(stopped.is_set)
    result_of(bridge, bridge.service.sessions.list())
    assert seen == ["from the loop", "from a thread"]


@pytest.mark.parametrize("ending", ["fails", "leaves"])
def test_a_call_that_awaits_the_client_ends_if_no_answer_can_come(bridge, monkeypatch, ending):
    answers, errors, ended = [], [], threading.Event()

    async def send(log, sink):
        try:
            answers.extend([await sink(b"one"), await sink(b"two")])
        finally:
            ended.set()

    async def sink(piece):
        answers.append(piece)
        if piece == b"two":
            if ending == "fails":
                raise MuxdeskError("No room.")
            await keep_working()
            bridge.close()

    monkeypatch.setattr(served(bridge).logs, "send", send)
    bridge.run(bridge.service.logs.send(b"", sink), failed=errors.append)
    until(ended.is_set)
    assert answers == [b"one", b"two"]
    assert list(map(str, errors)) == ["No room."] * (ending == "fails")


@pytest.mark.parametrize("name", ["close", "core.close", "chat.wake_if_wanted", "chat.nothing"])
def test_only_the_declared_calls_are_answered(bridge, name):
    with pytest.raises(MuxdeskError, match="no call named"):
        result_of(bridge, attrgetter(name)(bridge.service)())


def test_a_value_that_cannot_cross_fails_its_call_alone(bridge, monkeypatch):
    async def odd():
        return threading.Lock()

    monkeypatch.setattr(served(bridge).sessions, "defaults", odd)
    for work in (bridge.service.sessions.defaults(), bridge.service.sessions.get(object())):
        with pytest.raises(MuxdeskError, match="not a type of the protocol"):
            result_of(bridge, work)
    assert result_of(bridge, bridge.service.sessions.list()) == []


def test_a_page_is_opened_by_the_client_and_only_if_it_is_a_web_page(bridge, monkeypatch):
    opened = []

    async def sign_in(name):
        await open_in_browser("file:///notes.txt")
        await open_in_browser("https://example.test/sign-in")

    monkeypatch.setattr("muxdesk.protocol.client.open_here", opened.append)
    monkeypatch.setattr(served(bridge).mcp, "sign_in", sign_in)
    result_of(bridge, bridge.service.mcp.sign_in("shop"))
    assert opened == ["https://example.test/sign-in"]
