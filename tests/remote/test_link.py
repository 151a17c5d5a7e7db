"""A client, the system's ssh, a real sshd and the host's own service."""

import asyncio
import os
import random
import socket
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.parts import Text
from muxdesk.protocol.client import SERVICE, ServiceStoppedError
from muxdesk.remote import relay
from muxdesk.remote.link import HostLink
from muxdesk.service.service import Service
from muxdesk.storage.settings.file import SettingsFile
from tests.support.linked import until
from tests.support.ssh_host import MUXDESK, make_key
from tests.support.strict_server import Answer, Call, Gate

KEY = "lent-0a1b2c3d4e5f6a7b8c9d"


def bash(script, text=""):
    return Answer(text, calls=[Call("bash", {"script": script})], pace=0.004, chunk_chars=8)


@pytest.mark.parametrize(
    "rounds", [1, pytest.param(50, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])]
)
async def test_cuts_lose_nothing_and_repeat_nothing(linked, ssh_host, server, rounds):
    """Four in a round: as the message leaves, in the stream, as an approval does, in a command."""
    server.write_settings(ssh_host.home)
    near, dice, ran = linked(), random.Random(27), ssh_host.user_folder / "ran"
    await near.connect()
    chat = await near.chat(ssh_host.user_folder, access="ask")
    ssh_host.delay = 0.004

    async def cut():
        await near.reaches("online")
        await asyncio.sleep(dice.uniform(0, 0.012))
        before = len(near.states)
        ssh_host.cut()
        await until(lambda: len(near.states) >= before + 2)

    said = []
    for number in range(rounds):
        said += [" ".join(f"{number}.{word}" for word in range(60)), f"Done {number}."]
        script = f"echo {number} >> ran; for i in 1 2 3 4 5; do echo $i; sleep 0.02; done"
        asking, first = bash(script, said[-2]), len(near.events)
        asking.gate = Gate(after=2)
        server.script(asking, Answer(said[-1]))
        sending = near.call(SERVICE.chat.send(chat, [Text(f"Round {number}")]))
        await cut()
        await sending
        await asking.gate.wait()
        asking.gate.open()
        await cut()
        (asked,) = await until(lambda: near.seen(events.ApprovalRequested)[number:])  # noqa: B023
        answering = near.call(SERVICE.chat.answer(chat, asked.request.id, Decision("once")))
        cutting = asyncio.create_task(cut())
        await until(lambda: ran.exists() and len(ran.read_text().split()) > number)  # noqa: B023
        await cutting
        await cut()
        assert await answering, near.events[first:]
        await until(lambda: near.seen(events.TurnEnded)[number:])  # noqa: B023

    assert ran.read_text().split() == [str(number) for number in range(rounds)]
    stored = [it.message for it in (await near.call(SERVICE.sessions.page(chat, 0, 999))).entries]
    assert [each.entry.message for each in near.seen(events.MessageAdded)] == stored
    assert [it.text for it in stored if it.role == "user"] == [f"Round {n}" for n in range(rounds)]
    deltas = (each.part for each in near.seen(events.ReplyDelta))
    assert "".join(part.text for part in deltas if isinstance(part, Text)) == "".join(said)
    assert [each.outcome for each in near.seen(events.TurnEnded)] == ["done"] * rounds
    assert (len(near.channels), ssh_host.connections) == (1, 1 + 4 * rounds)


async def test_work_waits_for_another_window_and_only_the_needed_key_is_lent(
    linked, ssh_host, server, home, monkeypatch
):
    server.write_settings(ssh_host.home)
    server.write_settings(home, 'instructions = "Speak like a pirate."')
    SettingsFile(home).set("hosts.box.command", MUXDESK)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "unneeded-9f8e7d6c5b4a")
    server.required_key = KEY
    # The key is split, so that only the output holds it.
    server.script(bash(f"env; ps -eww -o args; echo {KEY[:9]}''{KEY[9:]} | tee /dev/null"))
    first = linked(lend=["yes"])
    await first.connect()
    chat = await first.chat(ssh_host.user_folder, access="ask")
    await first.call(SERVICE.chat.send(chat, [Text("Go.")]))
    (asked,) = await until(lambda: first.seen(events.ApprovalRequested))
    assert all(each in str(server.requests[0].body) for each in ("pirate", "machine is box"))
    await first.close()
    (service,) = ssh_host.services()
    on_disk = b"".join(it.read_bytes() for it in ssh_host.user_folder.rglob("*") if it.is_file())
    assert KEY.encode() not in on_disk and b"pirate" not in ssh_host.home.settings_file.read_bytes()
    assert KEY not in str((service.environ(), service.cmdline()))

    # A muxdesk that the user starts on the host finds the chat, and leaves its turn alone.
    beside = Service(ssh_host.home)
    await beside.start()
    assert (await beside.sessions.get(chat)).outcome == "running"
    await beside.close()

    # Another copy does not stop it unasked.
    SettingsFile(home).set("hosts.box.command", f"env {MUXDESK}")
    other = linked(replace=["no"])
    assert (await other.connect()).status == "needs_you"
    assert [each.kind for each in other.questions] == ["replace"]
    SettingsFile(home).set("hosts.box.command", MUXDESK)

    second = linked()
    await second.connect(quietly=True)
    assert await second.call(SERVICE.chat.answer(chat, asked.request.id, Decision("once")))
    await until(lambda: second.seen(events.TurnEnded))
    (log,) = ssh_host.home.logs.glob("*/*.log")
    assert log.read_text().count(KEY) == 1 and "unneeded" not in log.read_text()
    assert "MUXDESK_HOME" in str(server.requests[1].body) and KEY not in str(
        server.requests[1].body
    )
    assert [each.kind for each in (*first.questions, *second.questions)] == ["lend"]
    assert SettingsFile(home).current.hosts["box"].lend_keys is True

    SettingsFile(home).set("hosts.box.lend_keys", False)
    changes = len(second.seen(events.SettingsChanged))
    second.link.settings_changed()
    await until(lambda: second.seen(events.SettingsChanged)[changes:])
    assert (await second.turn(chat)).outcome == "failed"
    await second.close(stop=True)
    await until(lambda: not ssh_host.services())


async def test_a_host_that_is_forgotten_loses_its_lent_key(
    linked, ssh_host, server, home, monkeypatch
):
    for each in (home, ssh_host.home):
        server.write_settings(each)
    SettingsFile(home).set("hosts.box.command", MUXDESK)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.required_key = KEY
    server.script(bash("touch began; until [ -e go ]; do sleep 0.02; done"))
    near = linked(lend=["yes"])
    await near.connect()
    await near.call(SERVICE.chat.send(await near.chat(ssh_host.user_folder), [Text("Go.")]))
    await until((ssh_host.user_folder / "began").exists)
    near.link.recall_keys()
    await near.call(SERVICE.sessions.list())
    (ssh_host.user_folder / "go").touch()
    (ended,) = await until(lambda: near.seen(events.TurnEnded))
    assert ended.failure.kind == "auth"


async def test_a_dead_link_is_noticed_and_a_reboot_starts_afresh(linked, ssh_host, monkeypatch):
    monkeypatch.setattr("muxdesk.remote.link.SILENCE_SECS", 1.5)
    near = linked()
    await near.connect()
    ssh_host.freeze()
    waiting = near.call(SERVICE.sessions.list())
    await near.reaches("offline")
    ssh_host.up()
    assert await waiting == [] and len(near.channels) == 1

    ssh_host.down()
    lost = near.call(SERVICE.sessions.set_state("sent", "twice"))
    ssh_host.reboot()
    ssh_host.up()
    with pytest.raises(ServiceStoppedError):
        await lost
    assert await near.call(SERVICE.sessions.state("sent")) is None
    assert len(near.channels) == 2


async def test_ssh_asks_through_the_client_and_a_changed_host_key_is_refused(linked, ssh_host):
    known, key = ssh_host.ssh_folder / "known_hosts", ssh_host.ssh_folder / "key"
    known.write_text("")
    key.unlink()
    (ssh_host.folder / "authorized").write_text(make_key(key, "open sesame"))
    near = linked(confirm=["no", "yes"], secret=["wrong", "open sesame"])
    assert (await near.connect(quietly=True)).status == "needs_you" and not near.questions
    assert (await near.connect()).status == "needs_you" and not known.read_text()
    assert (await near.connect()).status == "online"
    assert [each.kind for each in near.questions] == ["confirm"] * 2 + ["secret"] * 2
    assert "SHA256:" in near.questions[0].text and "passphrase" in near.questions[-1].text

    ssh_host.cut()
    assert await near.call(SERVICE.sessions.list()) == [] and len(near.questions) == 4
    known.write_text(f"box {make_key(ssh_host.folder / 'another')}")
    ssh_host.cut()
    await near.reaches("failed")
    assert "IDENTIFICATION HAS CHANGED" in near.link.state.text


async def test_failures_name_their_cause(linked, ssh_host, home, monkeypatch):
    near = linked()
    ssh_host.down()
    assert "box cannot be reached" in (await near.connect()).text
    ssh_host.up()
    monkeypatch.setattr("muxdesk.remote.link.__version__", "9.9")
    assert "this is muxdesk 9.9. Install the same version" in (await near.connect()).text
    SettingsFile(home).set("hosts.box.command", "/opt/gone/muxdesk")
    state = await near.connect()
    assert state.status == "failed" and "`command`" in state.text and "/opt/gone" in state.text
    await until(lambda: not ssh_host.services())
    assert not list(Path(home.data).glob("askpass-*"))


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "", "a b", "a;b", "me@-box", "$(x)", "a/b"])
def test_a_name_that_ssh_could_misread_is_refused(home, name):
    with pytest.raises(MuxdeskError, match="cannot name a host"):
        HostLink(name, home, local=None, ask=None, changed=None, opened=None)


def test_the_service_follows_a_forwarded_agent_to_its_next_socket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for agent in ("/first", "/second"):
        monkeypatch.setenv("SSH_AUTH_SOCK", agent)
        relay._follow_agent(Path("agent"))
        assert (os.environ["SSH_AUTH_SOCK"], os.readlink("agent")) == ("agent", agent)


async def test_an_ssh_config_with_a_taken_port_and_no_messages(linked, ssh_host):
    config, near = ssh_host.ssh_folder / "config", linked()
    allowed = (ssh_host.folder / "authorized").rename(ssh_host.folder / "later")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        config.write_text(
            f"LogLevel QUIET\nExitOnForwardFailure yes\nLocalForward {address} {address}\n"
            + config.read_text()
        )
        refused = await near.connect(quietly=True)
        assert refused.status == "failed" and "Permission denied" in refused.text
        allowed.rename(ssh_host.folder / "authorized")
        assert (await near.connect()).status == "online"
    (ssh_host.user_folder / "app").mkdir()
    found = await near.call(SERVICE.files.find_folder(str(Path.home() / "app")))
    assert found == str(ssh_host.user_folder / "app")


async def test_a_host_that_stays_away_is_left_in_peace_until_it_is_in_view(
    linked, ssh_host, monkeypatch
):
    monkeypatch.setattr("muxdesk.remote.link._ATTEMPTS_BEFORE_RESTING", 1)
    monkeypatch.setattr("muxdesk.remote.link._REST_SECS", 600)
    near, looks = linked(), []
    near.link._is_in_view = lambda: looks.append(ssh_host.connections) or len(looks) > 20
    ssh_host.down()
    assert (await near.connect(quietly=True)).status == "offline"
    ssh_host.up()
    await near.reaches("online")
    assert looks == [0] * 21
