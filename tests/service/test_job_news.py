"""Background jobs report back, and can wake the model."""

import re

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from tests.support.driver import is_summary_request, until
from tests.support.shell_session import gate
from tests.support.strict_server import Answer, Call, Gate


def job(script, **more):
    arguments = {"script": script, "run_in_background": True, "display_name": "dev", **more}
    return Answer(calls=[Call("bash", arguments)])


def told(request):
    """What the app said in the request's last message."""
    blocks = [item.block.get("text", "") for item in request.items[-2:] if item.role == "user"]
    return next((text for text in blocks if text.startswith("<muxdesk>")), "")


async def start(driver, server, script, **more):
    server.script(job(script, **more), Answer("Started."))
    session = await driver.session()
    await driver.say(session)
    return session


async def end_job(driver):
    (driver.folder / "gate").touch()
    await driver.next(events.JobChanged, lambda event: event.job.status != "running")


async def turns_end(driver, count):
    await until(lambda: len(driver.seen(events.TurnEnded)) >= count)


async def test_the_next_request_says_once_how_it_ended_and_consumes_nothing(driver, server):
    script = f"{gate()}; seq 2000; echo 'Error: port 80 is in use'; seq 2000; echo bye; exit 7"
    session = await start(driver, server, script)
    await end_job(driver)
    assert len(server.requests) == 2
    server.script(Answer(calls=[Call("task_await", {"output": "full"})]))
    await driver.say(session)

    news = told(server.requests[2])
    assert re.search(r"bash:\w+ \(dev\) exited with code 7", news)
    assert "port 80 is in use" in news and "bye" in news and len(news) < 1500
    assert "exitCode: 7" in server.requests[3].results[-1]
    assert "1999\n2000\nError" in server.requests[3].results[-1]
    assert server.requests[3].text.count("exited with code 7") == 1
    assert server.requests[3].extends(server.requests[2])


@pytest.mark.parametrize("tool", ["task_await", "task_terminate"])
async def test_an_end_that_a_result_has_told_is_no_news(driver, server, tool):
    session = await start(driver, server, gate())
    (running,) = await driver.service.jobs.running()
    opening = [Call("bash", {"script": "touch gate"})] if tool == "task_await" else []
    server.script(Answer(calls=[*opening, Call(tool, {"task_ids": [running.process_id]})]))
    await driver.say(session)
    await driver.restart()
    await driver.say(session)
    assert "Background task" not in server.requests[-1].text


async def test_a_server_that_a_shell_left_behind_does_not_look_alive(driver, server):
    server.script(Answer(calls=[Call("bash", {"script": f"({gate()}; echo crashed) &"})]))
    session = await driver.session()
    await driver.say(session)
    assert "Background task" not in server.requests[-1].text
    await end_job(driver)
    await driver.say(session)
    assert "has ended, with all it started" in told(server.requests[-1])


async def test_after_a_restart_the_row_and_the_model_know_that_it_is_gone(driver, server):
    session = await start(driver, server, "sleep 600")
    await driver.restart()
    _, live = await driver.service.sessions.open(session)
    await driver.say(session)
    assert [each.status for each in live.jobs] == ["terminated"]
    assert "(dev) was stopped" in told(server.requests[-1])


async def test_a_regenerated_reply_is_told_again(driver, server):
    session = await start(driver, server, gate())
    await end_job(driver)
    await driver.say(session)
    await driver.service.chat.regenerate(session, driver.branch(session)[-1].id)
    await driver.ended(session)
    assert "exited with code 0" in told(server.requests[-1])


async def test_its_end_wakes_an_idle_chat(driver, server):
    session = await start(driver, server, f"{gate()}; exit 2", wake_on_exit=True)
    await end_job(driver)
    await turns_end(driver, 2)

    woken, reply = driver.branch(session)[-2:]
    assert woken.text.startswith("“dev” exited with code 2.") and reply.turn_id == woken.id
    assert "exited with code 2" in told(server.requests[2])
    assert server.requests[2].extends(server.requests[1])


async def test_a_matching_line_wakes_it_once_and_stays_unread(driver, server):
    script = f"echo starting; {gate('go')}; echo 'ready on :80'; echo 'ready on :81'; {gate()}"
    session = await start(driver, server, script, wake_on_line=r"ready on :\d+")
    (running,) = await driver.service.jobs.running()
    server.script(Answer(calls=[Call("bash_output", {"process_id": running.process_id})]))
    (driver.folder / "go").touch()
    await turns_end(driver, 2)
    await end_job(driver)
    await driver.service.chat.wait(session)

    assert "ready on :80" in told(server.requests[2])
    assert "starting\nready on :80" in server.requests[3].results[-1]
    assert len(server.requests) == 4


async def test_a_job_that_dies_before_its_line_wakes_it_too(driver, server):
    await start(driver, server, f"{gate()}; exit 1", wake_on_line="ready")
    await end_job(driver)
    await turns_end(driver, 2)
    assert "exited with code 1" in told(server.requests[2])


async def test_waking_is_bounded_until_the_user_writes(driver, server):
    driver.set("tools.wake_limit", 2)
    started = []

    def respond(request):
        if any(item.role == "tool" for item in request.items[-2:]):
            return Answer("Waiting.")
        started.append(f"gate{len(started)}")
        return job(gate(started[-1]), wake_on_exit=True)

    server.respond_with(respond)
    driver.service.events.subscribe(
        lambda e: isinstance(e, events.TurnEnded) and (driver.folder / started[-1]).touch()
    )
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: "waits for you" in driver.branch(session)[-1].text)
    assert len(started) == 3

    await driver.service.chat.send(session, [Text("Go on")])
    await until(lambda: len(started) == 6 and "waits for you" in driver.branch(session)[-1].text)


async def test_a_stopped_chat_stays_stopped(driver, server):
    streaming = Gate()
    server.script(job(gate(), wake_on_exit=True), Answer("Some more words.", gate=streaming))
    session = await driver.session()
    await driver.begin(session)
    await streaming.wait()
    await driver.service.chat.stop(session)
    await end_job(driver)
    await until(lambda: driver.service.core.store.job_notes(session)[0].wakes)
    assert await driver.service.sessions.activities() == {}


async def test_a_bad_pattern_starts_nothing(driver, server):
    session = await start(driver, server, "touch ran", wake_on_line="(")
    assert "cannot be used" in driver.results(session)[0].content
    assert not (driver.folder / "ran").exists()


async def test_a_summary_hears_how_a_job_ended_and_news_outlasts_one(driver, server):
    session = await start(driver, server, f"{gate()}; exit 3")
    await end_job(driver)
    await driver.service.compaction.compact(session)
    await driver.service.chat.wait(session)
    await driver.say(session)
    assert "exited with code 3" in told(server.requests[-1])
    await driver.say(session, "A long question " * 200)
    await driver.service.compaction.compact(session)
    await driver.service.chat.wait(session)
    summarised = list(filter(is_summary_request, server.requests))[-1].text
    assert "exited with code 3" in summarised and "Today is" not in summarised


async def test_the_users_own_command_can_be_found_and_exported(driver, server, tmp_path):
    session = await driver.session()
    await driver.service.chat.run_command(session, "echo $((6 * 7))nd")
    await driver.ended(session)
    server.script(Answer(calls=[Call("search_history", {"query": "42nd"})]))
    await driver.say(session)
    assert "1| 42nd" in server.requests[-1].results[-1]
    await driver.service.sessions.export(session, tmp_path / "chat.md", "md")
    assert "## User's command\n\n**Call** bash" in (tmp_path / "chat.md").read_text()
