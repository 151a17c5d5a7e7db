import asyncio
import json
import threading
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.events import Alert, ApprovalRequested, ToolProgress
from muxdesk.workplace.checkpoints import contents
from muxdesk.workplace.checkpoints.contents import digest
from muxdesk.workplace.checkpoints.snapshots import Snapshots
from muxdesk.workplace.review.patch import unified
from tests.support.checkpointed import LINES
from tests.support.driver import until
from tests.support.repositories import write
from tests.support.strict_server import Answer, Call, Gate


def bash(script, **more):
    return Answer(calls=[Call("bash", {"script": script, **more})])


async def changed(driver, session):
    return {name: diff.state for name, diff in (await driver.diffs(session)).items()}


async def test_edits_sed_and_a_formatter_are_one_change_that_reverts(driver, server, tmp_path):
    write(tmp_path, {"a": LINES, "b": "b\n", "gone": "x\n"})
    edit = Call("file_edit", {"path": "a", "old_text": "line 7", "new_text": "tool"})
    server.script(Answer(calls=[edit]), bash("sed -i 's/tool/formatted/;s/b/B/' a b; rm gone"))
    session = await driver.session()
    await driver.say(session)
    diffs = await driver.diffs(session, "turn")
    assert [(name, each.state, each.entry.kind) for name, each in diffs.items()] == [
        ("a", "current", "modified"),
        ("b", "current", "modified"),
        ("gone", "current", "deleted"),
    ]
    assert "-line 7\n+formatted\n" in unified(diffs["a"])
    assert not (await driver.service.changes.review(session)).notes
    await driver.undo(session)
    assert [(tmp_path / name).read_text() for name in ("a", "b", "gone")] == [LINES, "b\n", "x\n"]
    await driver.say(session, "And now?")
    assert "one turn's changes to a, b and gone. Now back: gone." in server.requests[-1].text


async def test_the_request_does_not_wait_for_the_snapshot_but_a_command_does(
    driver, server, tmp_path, monkeypatch
):
    def slow(self, **options):
        go_on.wait()
        return take(self, **options)

    go_on, take = threading.Event(), Snapshots.take
    monkeypatch.setattr(Snapshots, "take", slow)
    server.script(bash("touch new"))
    session = await driver.session()
    try:
        await driver.begin(session)
        await until(lambda: driver.branch(session)[-1].calls)
        assert not driver.seen(ToolProgress)
    finally:
        go_on.set()
    await driver.ended(session)
    assert await changed(driver, session) == {"new": "current"}


async def test_what_the_user_saves_while_being_asked_stays_theirs(driver, server, tmp_path):
    server.script(bash("touch new"))
    session = await driver.session(access="ask")
    await driver.begin(session)
    request = (await driver.next(ApprovalRequested)).request
    await driver.service.changes._runtimes[session].files_settled()
    write(tmp_path, {"mine": "x"})
    await driver.service.chat.answer(session, request.id, Decision("once"))
    await driver.ended(session)
    turn = await driver.service.changes.review(session)
    assert [each.name for each in turn.entries] == ["new"]
    assert turn.notes == ("Someone else changed mine during the turn. Undo leaves that.",)


async def test_a_stopped_command_and_a_chat_without_a_folder_are_recorded(driver, server, home):
    server.script(bash("touch new; sleep 60"))
    session = await driver.session(folder=None)
    await driver.begin(session)
    await until((home.scratch(session) / "new").exists)
    await driver.service.chat.stop(session)
    assert await changed(driver, session) == {"new": "current"}


async def test_what_a_background_job_does_during_the_turn_is_recorded(driver, server, tmp_path):
    job = "until [ -e go ]; do sleep 0.01; done; touch by-job; sleep 60"
    wait = "touch go; until [ -e by-job ]; do sleep 0.01; done"
    server.script(bash(job, run_in_background=True), bash(wait))
    session = await driver.session()
    await driver.say(session)
    turn = await driver.service.changes.review(session)
    assert [(each.name, each.shared) for each in turn.entries] == [("by-job", False), ("go", False)]


async def test_with_checkpoints_off_a_turn_says_so_and_git_is_not_run(driver, server, home):
    driver.set("tools.checkpoints", False)
    server.script(bash("touch new"))
    session = await driver.session()
    await driver.say(session)
    turn = await driver.service.changes.review(session)
    assert not turn.entries and "turned off" in turn.notes[0]
    assert not (home.data / "checkpoints").exists()


async def test_every_command_of_a_long_quick_turn_is_recorded(driver, server):
    server.script(*(bash(f"touch f{number}") for number in range(8)))
    session = await driver.session()
    await driver.say(session)
    assert len(await changed(driver, session)) == 8


async def test_the_next_start_finishes_an_undo_and_tells_everyone(
    driver, server, tmp_path, monkeypatch
):
    def crashing(path, *rest, **options):
        if path.name == "b":
            raise RuntimeError("killed")
        replace_content(path, *rest, **options)

    server.script(bash("touch a b"))
    session, replace_content = await driver.session(), contents.replace_content
    await driver.say(session)
    with monkeypatch.context() as broken, pytest.raises(RuntimeError):
        broken.setattr(contents, "replace_content", crashing)
        await driver.undo(session)
    assert [each.name for each in tmp_path.iterdir()] == ["b"]
    await driver.restart()
    assert not list(tmp_path.iterdir())
    assert "in the middle of an undo" in driver.seen(Alert)[-1].text
    await driver.restart()
    assert [each.notice.shown for each in driver.branch(session) if each.notice] == [
        "You undid the changes to a and b."
    ]


async def test_checkpoints_are_counted_shared_with_a_fork_and_go_with_their_chats(
    driver, server, tmp_path
):
    server.script(bash("head -c 100000 /dev/urandom > new"))
    session = await driver.session()
    await driver.say(session)
    service = driver.service
    assert (await service.config.disk_use()).checkpoint_bytes > 200_000
    fork = (await service.sessions.fork(session, driver.branch(session)[-1].id)).id
    await service.sessions.delete(session)
    await service.config.purge_deleted_chats()
    assert (await service.config.disk_use()).checkpoint_bytes < 110_000
    await driver.undo(fork)
    assert not (tmp_path / "new").exists()
    await service.sessions.delete(fork)
    await service.config.purge_deleted_chats()
    assert (await service.config.disk_use()).checkpoint_bytes == 0


async def test_format_1_file_history_is_listed_reverted_and_redone(driver, home, tmp_path):
    session = await driver.session()
    root = home.session_logs(session) / "files"
    write(root, {f"snapshots/{digest(text.encode())}": text for text in ("1\n", "2\n")})
    write(tmp_path, {"standing": "2\n", "reverted": "1\n"})
    for time, name in enumerate(("standing", "reverted"), 1):
        sides = {"before": digest(b"1\n"), "after": digest(b"2\n")}
        fields = {"path": str(tmp_path / name), **sides, "turn_id": "msg_1", "prompt": "Go"}
        fields |= {"nanoseconds": time, "reverted": name == "reverted"}
        write(root, {f"changes/{time:020}-0.json": json.dumps(fields)})
    assert await changed(driver, session) == {"reverted": "reverted", "standing": "current"}
    await driver.undo(session)
    assert (tmp_path / "standing").read_text() == "1\n"
    with pytest.raises(MuxdeskError, match="nothing to undo"):
        await driver.undo(session)
    await driver.service.changes.undo(
        session, (await driver.service.changes.review(session)).undone
    )
    assert {each.read_text() for each in tmp_path.iterdir()} == {"2\n"}


async def test_a_save_during_a_test_run_stays_and_the_edits_around_it_go(driver, server, tmp_path):
    write(tmp_path, {"a": LINES, "b": "b\n", "notes.md": "old\n"})
    edit = Call("file_edit", {"path": "a", "old_text": "line 7", "new_text": "tool"})
    tests = f"until [ -e {tmp_path}-saved ]; do sleep 0.01; done"
    server.script(Answer(calls=[edit]), bash(f"sed -i s/b/B/ b; {tests}"))
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: (tmp_path / "b").read_text() == "B\n")
    write(tmp_path, {"notes.md": "mine\n", "a": (tmp_path / "a").read_text() + "mine\n"})
    Path(f"{tmp_path}-saved").touch()
    await driver.ended(session)
    await driver.undo(session)
    texts = [(tmp_path / name).read_text() for name in ("a", "b", "notes.md")]
    assert texts == [f"{LINES}mine\n", "b\n", "mine\n"]


async def test_a_sub_agents_commands_are_evidence_and_its_thinking_is_not(driver, server, tmp_path):
    gate = Gate()
    task = Call("task", {"prompt": "Make it", "title": "Make it"})
    server.script(Answer(calls=[task]), bash("touch made"), Answer("Made it.", gate=gate))
    session = await driver.session()
    await driver.begin(session)
    await gate.wait()
    write(tmp_path, {"notes.md": "mine"})
    gate.open()
    await driver.ended(session)
    await driver.undo(session)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.md"]


async def test_the_user_is_warned_before_commands_run_without_a_checkpoint(driver, server):
    server.script(bash("touch one"), bash("touch two"))
    session = await driver.session(folder=Path.home())
    await driver.say(session)
    (alert,) = driver.seen(Alert)
    assert "cannot be undone" in alert.text and "home folder" in alert.text
    assert driver.events.index(alert) < driver.events.index(driver.seen(ToolProgress)[0])


async def test_a_save_while_a_job_runs_is_not_part_of_the_next_command(driver, server, tmp_path):
    write(tmp_path, {"a": LINES})
    gate, program = Gate(), Call("bash", {"script": "sed -i 1d a"})
    server.script(
        bash("sleep 60", run_in_background=True), Answer("Now", calls=[program], gate=gate)
    )
    session = await driver.session()
    await driver.begin(session)
    await gate.wait()
    await driver.service.changes._runtimes[session].files_settled()
    write(tmp_path, {"a": f"{LINES}mine\n"})
    await asyncio.sleep(0.3)
    gate.open()
    await driver.ended(session)
    await driver.undo(session)
    assert (tmp_path / "a").read_text() == f"{LINES}mine\n"


async def test_each_call_of_a_reply_has_its_own_checkpoint(driver, server, tmp_path):
    write(tmp_path, {"a": LINES, "run_tests": "echo mine >> a"})
    scripts = ("sh run_tests", "sed -i 1d a")
    server.script(Answer(calls=[Call("bash", {"script": script}) for script in scripts]))
    session = await driver.session()
    await driver.say(session)
    await driver.undo(session)
    assert (tmp_path / "a").read_text() == f"{LINES}mine\n"
