"""The door and the channel under it, over bare sockets."""

import random
import socket
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

from muxdesk import __version__
from muxdesk.protocol import hosts, wire
from muxdesk.remote import door as door_module
from muxdesk.remote import lasting
from muxdesk.remote.door import Door
from muxdesk.remote.lasting import LastingChannel, Pipe
from tests.support.linked import until

KNOCK = hosts.Knock(__version__, "build")


@pytest.fixture
def door(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        made = Door(listener, tmp_path / "socket", KNOCK.build)
        made.open()

        def knock(message):
            pipe = Pipe(socket.create_connection(listener.getsockname()))
            pipe.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pipe.send(message)
            return pipe, wire.decode(pipe.read(30))

        made.knock = knock
        yield made
        listener.shutdown(socket.SHUT_RDWR)


def listen(channel, pipe):
    def run():
        with pipe.connection, suppress(OSError, ValueError):
            channel.listen(pipe, 30)

    threading.Thread(target=run, daemon=True).start()


async def test_200_cuts_in_the_middle_of_messages(door):
    dice, sent, there, here = random.Random(1), [], [], []
    door.opened = lambda far: far.start(lambda it: (there.append(it), far.send(it)), lambda: None)
    near, session = LastingChannel(lambda _: False), ""
    near.start(here.append, lambda: None)
    for attempt in range(201):
        near.detach()
        knock = replace(KNOCK, session=session, received=near.received, attempt=attempt)
        pipe, admitted = door.knock(knock)
        assert session in ("", admitted.session)
        session = admitted.session
        near.attach(pipe, admitted.received)
        listen(near, pipe)
        for _ in range(dice.randrange(6)):
            sent.append(hosts.Printed(f"{len(sent)}" * dice.choice((1, 50, 30_000)), False))
            near.send(sent[-1])
        threading.Event().wait(dice.random() / 500)
    await until(lambda: len(here) >= len(sent))
    assert there == here == sent

    with pytest.raises(OSError):
        door.knock(replace(knock, attempt=3))
    assert door.is_attended


async def test_past_the_bound_a_client_starts_afresh(door, monkeypatch):
    monkeypatch.setattr(lasting, "MAX_KEPT_BYTES", 1000)
    pipe, first = door.knock(KNOCK)
    (far,) = door.sessions
    pipe.connection.close()
    await until(lambda: not door.is_attended)
    assert not door.is_deserted
    for _ in range(30):
        far.send(hosts.Printed("x" * 100, False))
    await until(far.ended.is_set)
    assert door.is_deserted
    pipe, second = door.knock(replace(KNOCK, session=first.session))
    assert second.session != first.session

    pipe.connection.close()
    monkeypatch.setattr(door_module, "AWAY_SECS", 0)
    await until(lambda: door.is_deserted)


async def test_another_build_replaces_it_when_idle_or_when_told_to(door):
    stops, other = [], replace(KNOCK, build="newer")
    assert door.knock(other)[1] == hosts.Occupied(__version__)
    door.stop, door.is_at_work = lambda: stops.append(1), lambda: True
    door.knock(KNOCK)[0].connection.close()
    await until(lambda: not door.is_attended)
    assert door.knock(other)[1] == hosts.Occupied(__version__) and not stops
    for count, knock in enumerate((replace(other, replaces=True), other), 1):
        with pytest.raises(OSError):
            door.knock(knock)
        assert len(stops) == count
        door.is_shut, door.is_at_work = False, lambda: False


@pytest.mark.parametrize("data", [b"#5\n", b'{"$":"os.system"}\n', b"x" * 2000])
async def test_nonsense_ends_the_channel(data, monkeypatch):
    monkeypatch.setattr(lasting, "MAX_LINE_BYTES", 1000)
    ours, theirs = socket.socketpair()
    channel, pipe = LastingChannel(lambda _: False), Pipe(ours)
    channel.attach(pipe, 0)
    with ours, theirs, pytest.raises(ValueError):
        theirs.sendall(data)
        channel.listen(pipe, 30)
    assert channel.ended.is_set()
