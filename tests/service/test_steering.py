"""What the user does while a turn runs, and the commands that they run themselves."""

import asyncio
from dataclasses import replace

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from tests.support.driver import ONE_PER_PROTOCOL, is_summary_request, until
from tests.support.made_up_secrets import github_token
from tests.support.shell_session import gate
from tests.support.strict_server import Answer, Call, Gate


def bash(script):
    return Call("bash", {"script": script})


async def held_in_a_command(driver, server, model=ONE_PER_PROTOCOL[0], later=()):
    calls = [bash(f"{gate()}; echo one"), bash("echo two")]
    server.script(Answer(reasoning="Hmm.", calls=calls), *later)
    session = await driver.session(model)
    await driver.begin(session, "Do it")
    await driver.next(events.JobChanged)
    return session


async def let_go(driver, session):
    (driver.folder / "gate").touch()
    return await driver.ended(session)


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_correction_follows_all_results_of_the_step_and_stops_nothing(
    driver, server, model
):
    session = await held_in_a_command(driver, server, model)
    await driver.service.chat.send(session, [Text("Afterwards")])
    await driver.service.chat.steer(session, [Text("Use tabs")])
    await let_go(driver, session)

    first, steered, later = server.requests
    assert [item.role for item in steered.items[-3:]] == ["tool", "tool", "user"]
    assert steered.items[-1].block["text"] == "Use tabs"
    assert steered.extends(first) and steered.reasoning_from == {steered.model_id}
    assert "Afterwards" not in steered.text and "Afterwards" in later.text
    assert [result.status for result in driver.results(session)] == ["ok", "ok"]
    opening, correction, after = (m for m in driver.branch(session) if m.role == "user")
    assert (correction.turn_id, after.turn_id) == (opening.id, after.id)


async def test_it_can_be_edited_or_taken_back_until_it_goes(driver, server):
    chat, session = driver.service.chat, await held_in_a_command(driver, server)
    for text in ("Use tabz", "Never mind"):
        await chat.steer(session, [Text(text)])
    typo, regretted = driver.seen(events.QueueChanged)[-1].queue
    await chat.edit_queued(session, replace(typo, parts=(Text("Use tabs"),)))
    await chat.cancel_queued(session, regretted.id)
    await let_go(driver, session)

    assert [m.text for m in driver.branch(session) if m.role == "user"] == ["Do it", "Use tabs"]
    with pytest.raises(MuxdeskError, match="already been sent"):
        await chat.edit_queued(session, typo)


async def test_typed_during_the_last_reply_it_starts_the_next_turn_ahead_of_the_queue(
    driver, server
):
    streaming = Gate()
    server.script(Answer("A reply in several pieces.", gate=streaming))
    session = await driver.session()
    await driver.begin(session)
    await streaming.wait()
    await driver.service.chat.send(session, [Text("Later")])
    await driver.service.chat.steer(session, [Text("Now")])
    streaming.open()
    await driver.ended(session)
    assert [m.text for m in driver.branch(session) if m.starts_turn] == ["Hello", "Now", "Later"]


async def test_after_a_stop_it_does_not_slip_into_another_turn(driver, server):
    session = await held_in_a_command(driver, server)
    await driver.service.chat.steer(session, [Text("Use tabs")])
    await driver.service.chat.stop(session)
    await driver.say(session, "Something else")
    assert "Use tabs" not in server.requests[1].text
    assert "Use tabs" in server.requests[2].text


async def test_a_summary_in_mid_turn_keeps_the_request_and_its_correction(driver, server):
    server.respond_with(lambda r: Answer("A summary.") if is_summary_request(r) else None)
    long_step = Answer("Words. " * 3000, calls=[bash("echo three")], chunk_chars=99_999)
    session = await held_in_a_command(driver, server, later=[long_step, Answer(fault="overflow")])
    await driver.service.chat.steer(session, [Text("Use tabs")])
    assert (await let_go(driver, session)).outcome == "done"

    last = server.requests[-1].text
    assert "A summary." in last and last.index("Do it") < last.index("Use tabs")


@pytest.mark.parametrize("access", ["ask", "plan", "chat"])
async def test_the_users_own_command_runs_unasked_and_goes_with_the_next_message(
    driver, server, access
):
    session = await driver.session(access=access)
    await driver.service.chat.run_command(
        session, "touch made; echo '```'; echo $((6 * 7)); exit 3"
    )
    await driver.ended(session)

    (result,) = driver.results(session)
    assert (driver.folder / "made").exists() and server.requests == []
    assert driver.home.log_path(session, result.log_id).read_text() == "```\n42\n"
    await driver.restart()
    await driver.say(session, "Why?")
    said = [item.block["text"] for item in server.requests[0].items if item.role == "user"]
    assert "````text\nExit code: 3\n```\n42\n````" in said[0] and said[-1] == "Why?"


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        ('export DB_PASSWORD="{}"; value=$DB_PASSWORD', "Tr0ub4dor-horse"),
        ('PGPASSWORD={} value="$PGPASSWORD" true; value={}', "Tr0ub4dor-horse"),
        ("value=postgres://me:{}@db/shop", "Tr0ub4dor-horse"),
        (f": {'long ' * 10}; value={{}}", github_token()),
    ],
)
async def test_it_runs_with_the_secret_that_was_typed_and_no_model_sees_that(
    driver, server, setting, secret
):
    session = await driver.session()
    driver.set("experiments.system1", True)
    noise = "for n in $(seq 3000); do echo Compiling crate$n; done"
    script = f'{setting.format(secret, secret)}; echo "$value" | tee got; {noise}; exit 1'
    await driver.service.chat.run_command(session, script)
    await driver.ended(session)
    assert secret in (driver.folder / "got").read_text() and len(server.requests) == 1

    server.script(Answer(calls=[Call("task_list", {})]), Answer("Seen."))
    await driver.say(session)
    assert "[masked:" in server.requests[-1].text
    assert not any(secret[:10] in request.text for request in server.requests)
    assert secret[:10] not in repr(driver.branch(session))


async def test_its_noise_is_filtered_and_it_survives_an_export(driver, server, tmp_path):
    session = await driver.session()
    noisy = (
        "for n in $(seq 3000); do echo \"Compiling crate$n v1.0\"; done; echo 'error: no'; exit 1"
    )
    await driver.service.chat.run_command(session, noisy)
    await driver.ended(session)
    await driver.service.sessions.export(session, tmp_path / "chat.json", "json")
    copy = await driver.service.sessions.import_file(tmp_path / "chat.json")
    await driver.say(copy.id)

    assert "error: no" in server.requests[0].text and "crate1500 " not in server.requests[0].text


async def test_during_a_turn_it_waits_and_a_stop_ends_it(driver, server):
    session = await held_in_a_command(driver, server)
    await driver.service.chat.run_command(session, "echo begun; touch begun; sleep 600")
    await asyncio.sleep(0)
    assert not (driver.folder / "begun").exists()
    (driver.folder / "gate").touch()
    await until((driver.folder / "begun").exists)
    await driver.service.chat.stop(session)

    assert driver.results(session)[-1].status == "stopped"
    assert await driver.service.jobs.running() == ()
    with pytest.raises(MuxdeskError, match="Type a command"):
        await driver.service.chat.run_command(session, " ")
