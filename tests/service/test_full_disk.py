"""The database refuses to grow, or to be written at all, in the middle of a turn."""

import asyncio
import os

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.history import open_calls
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.parts import Text
from muxdesk.service.service import Service
from tests.support.driver import until
from tests.support.strict_server import Answer, Call, Gate

LONG = " ".join(f"word{n}" for n in range(5000))


class Disk:
    """SQLite's own limits give the errors of a real disk. Permissions would not stop root."""

    def __init__(self, driver, fault):
        self._connection = driver.service.core.store._database._connection
        self._break, self._mend, self.words = {
            "full": ("max_page_count = 1", "max_page_count = 1000000", "disk is full"),
            "read-only": ("query_only = ON", "query_only = OFF", "read-only"),
        }[fault]

    def fail(self):
        self._connection.execute(f"PRAGMA {self._break}")

    def mend(self):
        self._connection.execute(f"PRAGMA {self._mend}")
        assert self._connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture(params=["full", "read-only"])
def disk(request, driver):
    return Disk(driver, request.param)


async def fails_clearly(driver, session, disk):
    failure = (await driver.ended(session)).failure
    assert failure.kind == "storage"
    assert disk.words in failure.message
    assert disk.words in driver.seen(events.Alert)[-1].text
    _, live = await driver.service.sessions.open(session)
    assert live == LiveState()
    with pytest.raises(MuxdeskError, match=disk.words):
        await driver.begin(session, "Not yet")


async def lose_a_reply(driver, server, disk):
    touch = Call("bash", {"script": "touch ran"})
    server.script(Answer(LONG, calls=[touch], chunk_chars=20_000, gate=(gate := Gate())))
    session = await driver.session()
    await driver.begin(session)
    await gate.wait()
    disk.fail()
    gate.open()
    await fails_clearly(driver, session, disk)
    disk.mend()
    return session


async def test_a_reply_is_saved_whole_once_there_is_room_and_its_call_never_runs(
    driver, server, disk
):
    session = await lose_a_reply(driver, server, disk)
    assert (await driver.say(session, "Again")).outcome == "done"
    assert [m.text for m in driver.branch(session)] == ["Hello", LONG, "", "Again", "ok"]
    assert "not run" in server.requests[-1].results[0]
    assert not (driver.folder / "ran").exists()


async def test_quitting_saves_the_reply_too(driver, server, disk):
    session = await lose_a_reply(driver, server, disk)
    await driver.restart()
    assert driver.branch(session)[1].text == LONG


async def test_a_held_reply_is_not_put_after_another_process_s_messages(driver, server, disk, home):
    session, other = await lose_a_reply(driver, server, disk), Service(home)
    await other.chat.send(session, [Text("From the CLI")])
    await other.chat.wait(session)
    await other.close()
    await driver.say(session, "Back")
    assert [m.text for m in driver.branch(session)[-4:]] == ["From the CLI", "ok", "Back", "ok"]


async def test_the_results_of_commands_that_ran_are_not_lost(driver, server, disk):
    (driver.folder / "source.py").write_text(LONG.replace(" ", "\n")[:40_000])
    # Reads run side by side. Each waits for its pipe, and would wait for ever if it ran again.
    pipes = [driver.folder / name for name in ("one", "two")]
    for pipe in pipes:
        os.mkfifo(pipe)
    scripts = ("cat one source.py", "cat two missing")
    server.script(Answer(calls=[Call("bash", {"script": script}) for script in scripts]))
    driver.set("output.local_filter_bytes", 64_000)
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: len(driver.seen(events.JobChanged)) == 2)
    disk.fail()
    for pipe in pipes:
        await asyncio.to_thread(pipe.write_text, "go\n")
    await fails_clearly(driver, session, disk)
    disk.mend()

    await driver.service.chat.resume(session)
    assert (await driver.ended(session)).outcome == "done"
    first, second = server.requests[-1].results
    assert "word4000" in first
    assert "Exit code: 1" in second
    assert not open_calls(driver.branch(session))


async def test_a_command_is_not_abandoned_when_its_checkpoint_cannot_be_written(driver, server):
    disk = Disk(driver, "read-only")

    def on_event(event):
        if isinstance(event, events.JobChanged):
            disk.fail() if event.job.status == "running" else disk.mend()

    driver.service.events.subscribe(on_event)
    server.script(Answer(calls=[Call("bash", {"script": "echo all is well"})]))
    assert (await driver.say(await driver.session())).outcome == "done"
    assert "all is well" in server.requests[-1].results[0]


async def test_an_edit_that_cannot_be_saved_leaves_the_branch_as_it_was(driver, disk):
    session = await driver.session()
    await driver.say(session)
    before = driver.branch(session)
    disk.fail()
    with pytest.raises(MuxdeskError, match=disk.words):
        await driver.service.chat.edit(session, before[0].id, [Text(LONG)])
    assert driver.branch(session) == before


async def test_a_session_that_could_not_be_deleted_can_still_run_commands(driver, server):
    session, disk = await driver.session(), Disk(driver, "read-only")
    await driver.say(session)
    disk.fail()
    with pytest.raises(MuxdeskError, match="read-only"):
        await driver.service.sessions.delete(session)
    disk.mend()
    server.script(Answer(calls=[Call("bash", {"script": "echo alive"})]))
    await driver.say(session)
    assert "alive" in server.requests[-1].results[0]
