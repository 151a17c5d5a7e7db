import asyncio
import os
import time

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.service.service import Service
from tests.support.driver import CLAUDE, DEEPSEEK, GPT, ONE_PER_PROTOCOL, until
from tests.support.strict_server import Answer, Call, Gate

every_protocol = pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
FAILED_RESPONSE = {"error": {"code": "server_error"}, "usage": {"input_tokens": 700}}


def bash(script, **more):
    return Call("bash", {"script": script, **more})


@every_protocol
async def test_a_tool_round_trip_streams_and_is_stored(driver, server, model):
    server.script(Answer("Let me see.", "Hmm.", [bash("echo $((6 * 7))")]), Answer("It is 42."))
    session = await driver.session(model)
    assert (await driver.say(session, "Please compute the answer")).outcome == "done"

    branch = driver.branch(session)
    assert [message.role for message in branch] == ["user", "assistant", "tool", "assistant"]
    assert "42" in server.requests[1].results[0]
    assert server.requests[1].extends(server.requests[0])
    assert server.requests[1].cached_tokens > 0
    deltas = [e.part.text for e in driver.seen(events.ReplyDelta) if isinstance(e.part, Text)]
    assert "".join(deltas) == "Let me see.It is 42."
    assert (await driver.service.sessions.get(session)).title == "Compute the answer"
    usage = await driver.service.context.usage(session)
    assert usage.main.input_tokens == sum(request.tokens for request in server.requests)


async def test_each_call_finds_those_before_it_done(driver, server):
    calls = [
        bash("sleep 0.1; echo new > b.txt"),
        bash("cat b.txt"),
        Call("file_edit", {"path": "b.txt", "old_text": "new", "new_text": "newer"}),
        Call("file_edit", {"path": "b.txt", "old_text": "newer", "new_text": "newest"}),
        Call("file_read", {"path": "b.txt"}),
        bash("sleep 0.1; echo late > b.txt", run_in_background=True),
        Call("task_await"),
        bash("cat b.txt"),
    ]
    server.script(Answer(calls=calls))
    await driver.say(await driver.session())
    results = server.requests[1].results
    assert results[1].endswith("\nnew") and "newest" in results[4] and "late" in results[7]


async def test_calls_that_only_read_run_side_by_side(driver, server):
    # Neither can end before both have begun.
    pipes = [driver.folder / name for name in ("a", "b")]
    for pipe in pipes:
        os.mkfifo(pipe)
    server.script(Answer(calls=[bash("cat a"), bash("cat b")]))
    session = await driver.session()
    await driver.begin(session)
    for pipe in reversed(pipes):
        await asyncio.to_thread(pipe.write_text, f"from {pipe.name}\n")
    await driver.ended(session)
    assert [result.split("\n")[-1] for result in server.requests[1].results] == ["from a", "from b"]


async def test_every_message_names_the_turn_that_it_belongs_to(driver, server):
    server.script(Answer(calls=[bash("true")]), Answer("One."), Answer("Two."), Answer("Three."))
    session = await driver.session()
    await driver.say(session)
    await driver.say(session)
    branch = driver.branch(session)
    assert [m.turn_id for m in branch] == [branch[0].id] * 4 + [branch[4].id] * 2

    await driver.service.chat.edit(session, branch[4].id, [Text("Other")])
    await driver.ended(session)
    edited = driver.branch(session)[4:]
    assert [m.turn_id for m in edited] == [edited[0].id] * 2 != [branch[4].id] * 2


async def test_a_chat_stored_without_turns_continues_its_last_one(driver):
    session, store = await driver.session(), driver.service.core.store
    asked = Message("user", (Text("Hello"),))
    store.append(session, asked)
    store.append(session, Message("assistant", parent_id=asked.id, depth=1, stop="stopped"))
    await driver.service.chat.resume(session)
    await driver.ended(session)
    assert driver.branch(session)[-1].turn_id == asked.id


async def test_a_command_after_a_write_finds_the_file(driver, server):
    write = Call("file_write", {"path": "new.txt", "content": "fresh\n"})
    server.script(Answer(calls=[write, bash("cat new.txt")]))
    await driver.say(await driver.session())
    assert "fresh" in server.requests[1].results[1]


async def test_calls_that_share_an_id_each_get_their_own_result(driver, server):
    calls = [Call("bash", {"script": f"echo {word}"}, id="same") for word in ("one", "two")]
    server.script(Answer(calls=calls))
    await driver.say(await driver.session())
    assert ["one" in text for text in server.requests[1].results] == [True, False]


async def test_a_command_waits_for_approval_and_a_denial_reaches_the_model(driver, server):
    server.script(Answer(calls=[bash("touch made")]))
    session = await driver.session(access="ask")
    await driver.begin(session)
    asked = await driver.next(events.ApprovalRequested)
    _, live = await driver.service.sessions.open(session)
    assert (live.activity, live.approvals) == ("waiting", (asked.request,))

    await driver.service.chat.answer(session, asked.request.id, Decision("deny", "use git"))
    await driver.ended(session)
    assert not (driver.folder / "made").exists()
    assert "use git" in server.requests[1].results[0]


async def test_changing_the_access_mode_takes_back_what_was_allowed(driver, server):
    session = await driver.session(access="ask")
    for _ in range(2):
        server.script(Answer(calls=[bash("true")]), Answer(calls=[bash("true")]), Answer("Done."))
        await driver.begin(session)
        asked = await driver.next(events.ApprovalRequested)
        await driver.service.chat.answer(session, asked.request.id, Decision("session"))
        await driver.ended(session)
        assert len(driver.seen(events.ApprovalRequested)) == 1
        for access in ("chat", "ask"):
            await driver.service.sessions.update(session, access=access)


@every_protocol
async def test_stop_keeps_what_had_streamed(driver, server, model):
    server.script(Answer("The first part, and then more that never comes", gate=Gate(after=1)))
    session = await driver.session(model)
    await driver.begin(session)
    await driver.next(events.ReplyDelta, lambda event: event.part.text)
    await driver.service.chat.stop(session)

    stopped = driver.branch(session)[-1]
    assert (stopped.stop, stopped.text) == ("stopped", "The first part, ")
    assert (await driver.service.sessions.open(session))[1] == LiveState()
    await driver.service.chat.resume(session)
    assert (await driver.ended(session)).outcome == "done"
    assert "The first part" in server.requests[-1].text


async def test_a_stopped_reply_counts_what_the_provider_had_reported(driver, server):
    server.script(Answer("The first part, and more", input_tokens=50_000, gate=Gate(after=1)))
    session = await driver.session()
    await driver.begin(session)
    await driver.next(events.ReplyDelta)
    await driver.service.chat.stop(session)
    spent = (await driver.service.context.usage(session)).main
    assert spent.input_tokens == 50_000 and spent.cost > 0.1


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (CLAUDE, Answer("Lost words. " * 9, fault="early_end", input_tokens=700)),
        (DEEPSEEK, Answer(input_tokens=700)),
        (GPT, Answer(events=[{"type": "response.failed", "response": FAILED_RESPONSE}])),
    ],
)
async def test_a_failed_attempt_counts_beside_the_one_that_works(driver, server, model, failure):
    server.script(failure, Answer("Done.", input_tokens=20))
    session = await driver.session(model)
    assert (await driver.say(session)).outcome == "done"
    assert (await driver.service.context.usage(session)).main.input_tokens == 720
    assert driver.branch(session)[-1].usage.input_tokens == 20


async def test_stop_is_heard_at_every_step_of_making_a_connection(driver, server):
    session = await driver.session(DEEPSEEK)
    await driver.say(session)
    server.respond_with(lambda request: Answer("Never ending " * 9, gate=Gate(after=1)))
    for steps in range(25):
        await driver.begin(session)
        while not driver.seen(events.ReplyStarted):
            await asyncio.sleep(0)
        for _ in range(steps):
            # Lets threads and sockets get ahead, so that each step of the loop has work to do.
            time.sleep(0.001)
            await asyncio.sleep(0)
        # A stop that got lost would leave the turn waiting at the gate.
        await asyncio.wait_for(driver.service.chat.stop(session), 30)
        assert (await driver.ended(session)).outcome == "stopped"
        assert driver.branch(session)[-1].stop == "stopped"


async def test_stop_before_the_turn_has_begun_still_ends_it(driver):
    session = await driver.session()
    await driver.begin(session)
    await driver.service.chat.stop(session)
    assert driver.seen(events.TurnEnded) == [events.TurnEnded(session, "stopped")]
    assert (await driver.say(session)).outcome == "done"


@pytest.mark.parametrize("access", ["ask", "full"])
async def test_stop_answers_every_call(driver, server, access):
    write = Call("file_write", {"path": "late.txt", "content": "x"})
    server.script(Answer(calls=[bash("echo begun; sleep 600"), write]))
    session = await driver.session(access=access)
    await driver.begin(session)
    await until(
        lambda: (
            driver.seen(events.ApprovalRequested)
            or any(e.lines for e in driver.seen(events.ToolProgress))
        )
    )
    await asyncio.gather(driver.service.chat.stop(session), driver.service.chat.stop(session))

    results = driver.results(session)
    assert [result.status for result in results] == ["stopped", "stopped"]
    assert ("begun" in results[0].content) == (access == "full")
    assert not (driver.folder / "late.txt").exists()
    _, live = await driver.service.sessions.open(session)
    assert live == LiveState()


@pytest.mark.parametrize(
    "call", [bash("true"), Call("file_write", {"path": "new.txt", "content": "x"})]
)
async def test_calls_stopped_at_an_approval_or_behind_one_took_no_time(driver, server, call):
    server.script(Answer(calls=[call, call]))
    session = await driver.session(access="ask")
    await driver.begin(session)
    await driver.next(events.ApprovalRequested)
    await driver.service.chat.stop(session)
    assert [(each.status, each.seconds) for each in driver.results(session)] == [("stopped", 0)] * 2


@every_protocol
async def test_a_call_that_was_cut_off_never_runs(driver, server, model):
    cut = Call("bash", '{"script": "touch made", "display_name": "Tou')
    server.script(Answer(calls=[cut], stop="length"))
    session = await driver.session(model)
    assert (await driver.say(session)).outcome == "paused"
    await driver.service.chat.resume(session)
    assert (await driver.ended(session)).outcome == "done"
    assert not (driver.folder / "made").exists()
    assert "not run" in server.requests[-1].results[0]


@every_protocol
async def test_a_model_that_leaves_a_brace_out_is_told_and_goes_on(driver, server, model):
    server.script(Answer(calls=[Call("bash", '{"script": "touch made"')]))
    assert (await driver.say(await driver.session(model))).outcome == "done"
    assert not (driver.folder / "made").exists()
    assert "Send it again" in server.requests[-1].results[0]


async def test_retry_after_a_failure_does_not_run_the_tool_again(driver, server):
    server.script(Answer(calls=[bash("echo x >> count")]), Answer(fault="quota"), Answer("Done."))
    session = await driver.session()
    assert (await driver.say(session)).failure.kind == "quota"
    failed = driver.branch(session)[-1]
    assert (failed.stop, failed.failure.kind) == ("error", "quota")

    await driver.service.chat.regenerate(session, failed.id)
    await driver.ended(session)
    assert driver.branch(session)[-1].text == "Done."
    assert (driver.folder / "count").read_text() == "x\n"


async def test_a_retried_stream_leaves_no_trace_of_its_first_attempt(driver, server):
    server.script(
        Answer("Lost words. " * 9, fault="reset"),
        Answer("Kept, and more", chunk_chars=4, gate=Gate(1)),
    )
    session = await driver.session()
    await driver.begin(session)
    await driver.next(events.ReplyDelta, lambda event: event.part.text == "Kept")
    await driver.service.chat.stop(session)
    assert driver.seen(events.RetryScheduled)[0].failure.kind == "network"
    assert driver.branch(session)[-1].text == "Kept"


async def test_stop_ends_a_countdown(driver, server):
    server.script(Answer(fault="rate_limit", retry_after=50))
    session = await driver.session()
    await driver.begin(session)
    await driver.next(events.RetryScheduled)
    await driver.service.chat.stop(session)
    assert len(server.requests) == 1
    assert (await driver.ended(session)).outcome == "stopped"


async def test_a_model_that_repeats_a_failing_call_is_paused(driver, server):
    server.respond_with(lambda request: Answer(calls=[bash("exit 3")]))
    session = await driver.session()
    assert (await driver.say(session)).outcome == "paused"
    assert len(server.requests) == driver.service.core.settings.tools.repeat_limit
    assert "same failing call" in driver.branch(session)[-1].text


async def test_repeating_a_call_that_works_is_no_reason_to_pause(driver, server):
    server.script(*(Answer(calls=[bash("true")]) for _ in range(5)))
    assert (await driver.say(await driver.session())).outcome == "done"


async def test_queued_messages_can_be_edited_and_cancelled_and_go_in_order(driver, server):
    gate = Gate()
    server.script(Answer("Busy", gate=gate))
    session, chat = await driver.session(), driver.service.chat
    for text in ("first", "typo", "never", "last"):
        await chat.send(session, [Text(text)])
    typo, never, _ = driver.seen(events.QueueChanged)[-1].queue
    await chat.edit_queued(session, Draft((Text("fixed"),), typo.id))
    await chat.cancel_queued(session, never.id)
    gate.open()
    await chat.wait(session)
    assert [request.last_user_text for request in server.requests] == ["first", "fixed", "last"]
    assert [e.activity for e in driver.seen(events.ActivityChanged)] == ["running", "idle"]


async def test_the_queue_outlasts_a_stop_and_a_restart(driver, server):
    server.script(Answer("Busy", gate=(gate := Gate())))
    session = await driver.session()
    await driver.begin(session)
    await gate.wait()
    await driver.service.chat.send(session, [Text("later")])
    await driver.restart()
    _, live = await driver.service.sessions.open(session)
    await driver.service.chat.send_queued(session, live.queue[0].id)
    await driver.ended(session)
    assert server.requests[-1].last_user_text == "later"


async def test_sessions_run_at_once(driver, server):
    server.script(Answer("Slow", gate=(gate := Gate())))
    slow, quick = await driver.session(), await driver.session(GPT)
    await driver.begin(slow)
    await gate.wait()
    assert (await driver.say(quick)).outcome == "done"
    assert await driver.service.sessions.activities() == {slow: "running"}


async def test_a_second_service_cannot_drive_a_busy_session_but_sees_it_afterwards(
    driver, server, home
):
    server.script(Answer("From the first", gate=(gate := Gate())))
    session, other = await driver.session(), Service(home)
    await driver.begin(session)
    await gate.wait()
    page, _ = await other.sessions.open(session)
    assert page.total == 1
    with pytest.raises(MuxdeskError, match=r"(?i)another"):
        await other.chat.send(session, [Text("Me too")])
    gate.open()
    await driver.ended(session)
    await other.chat.send(session, [Text("Now me")])
    await other.chat.wait(session)
    await other.close()
    await driver.say(session, "Back again")
    assert all(text in server.requests[-1].text for text in ("From the first", "Now me"))


async def test_a_change_of_model_waits_for_the_next_turn_but_less_access_does_not(driver, server):
    server.script(Answer("Wait", calls=[bash("true")], gate=(gate := Gate())))
    session = await driver.session()
    await driver.begin(session)
    await gate.wait()
    await driver.service.sessions.update(session, model=GPT, access="ask")
    gate.open()
    asked = await driver.next(events.ApprovalRequested)
    await driver.service.chat.answer(session, asked.request.id, Decision("once"))
    await driver.ended(session)
    await driver.say(session)
    assert [r.protocol for r in server.requests] == ["anthropic", "anthropic", "responses"]


async def test_a_bug_in_a_turn_becomes_an_error_card(driver, monkeypatch):
    monkeypatch.setattr(driver.service.core, "stream", lambda *_: 1 / 0)
    session = await driver.session()
    assert (await driver.say(session)).failure.kind == "internal"
    assert "ZeroDivisionError" in driver.branch(session)[-1].failure.message


async def test_a_turn_ends_even_if_its_failure_cannot_be_recorded(driver, monkeypatch):
    session = await driver.session()
    await driver.begin(session)
    monkeypatch.setattr(driver.service.core.journal, "save_held", lambda *_: 1 / 0)
    assert (await driver.ended(session)).failure.kind == "internal"


async def test_stopping_a_regeneration_at_once_leaves_the_old_reply_in_reach(driver):
    session = await driver.session()
    await driver.say(session)
    old = driver.branch(session)[-1]
    await driver.service.chat.regenerate(session, old.id)
    await driver.service.chat.stop(session)
    page, _ = await driver.service.sessions.open(session)
    assert page.entries[-1].message.stop == "stopped"
    assert old.id in page.entries[-1].sibling_ids


async def test_a_run_from_the_command_line_leaves_the_window_s_queue_alone(driver, server, home):
    server.script(Answer("Busy", gate=(gate := Gate())))
    session, other = await driver.session(), Service(home)
    await driver.begin(session)
    await gate.wait()
    await driver.service.chat.send(session, [Text("not yet")])
    await driver.service.chat.stop(session)
    await other.chat.send(session, [Text("From the CLI")])
    await other.chat.wait(session)
    await other.close()
    assert server.requests[-1].last_user_text == "From the CLI"
    assert len((await driver.service.sessions.open(session))[1].queue) == 1
