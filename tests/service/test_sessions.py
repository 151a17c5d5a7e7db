import json

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.parts import Attachment, Text
from muxdesk.providers import tour
from muxdesk.service.api.titles import title_for
from muxdesk.service.service import Service
from tests.support.driver import CLAUDE, GPT
from tests.support.strict_server import Answer, Call


def texts(driver, session):
    return [message.text for message in driver.branch(session)]


async def test_edit_and_regenerate_make_branches_and_keep_the_old_ones(driver, server):
    server.script(Answer("A"), Answer("B"), Answer("C"))
    session, chat, sessions = await driver.session(), driver.service.chat, driver.service.sessions
    await driver.say(session, "one")
    question, answer = driver.branch(session)
    await chat.regenerate(session, answer.id, model=GPT)
    await chat.wait(session)
    assert (texts(driver, session), server.requests[-1].model_id) == (["one", "B"], GPT)

    await chat.edit(session, question.id, [Text("two")])
    await chat.wait(session)
    assert texts(driver, session) == ["two", "C"]
    await sessions.switch_branch(session, question.id)
    assert texts(driver, session) == ["one", "B"]
    assert await sessions.reveal(session, answer.id) == 1
    assert texts(driver, session) == ["one", "A"]


async def test_a_fork_inside_a_call_carries_on_and_leaves_the_original_alone(driver, server):
    server.script(Answer("Look", "Hmm", [Call("bash", {"script": "echo hi"})]))
    session = await driver.session()
    await driver.say(session)
    before = driver.branch(session)
    fork = await driver.service.sessions.fork(session, before[1].id)
    assert (await driver.say(fork.id, "Never mind")).outcome == "done"
    assert driver.branch(session) == before


async def test_delete_stops_jobs_and_can_be_undone(driver, server):
    server.script(Answer(calls=[Call("bash", {"script": "sleep 600", "run_in_background": True})]))
    session, sessions = await driver.session(), driver.service.sessions
    await driver.say(session)
    assert len(await driver.service.jobs.running()) == 1
    await sessions.delete(session)
    assert (await sessions.list(), await driver.service.jobs.running()) == ([], ())
    await sessions.restore(session)
    assert (await driver.say(session)).outcome == "done"


async def test_export_and_import_give_a_session_that_carries_on(driver, server, tmp_path):
    server.script(Answer("Look", "Hmm", [Call("bash", {"script": "seq 5000"})]))
    session, sessions = await driver.session(), driver.service.sessions
    await driver.say(session)
    await sessions.export(session, tmp_path / "out.json", "json")
    copy = await sessions.import_file(tmp_path / "out.json")
    assert driver.branch(copy.id) == driver.branch(session)
    assert (await driver.say(copy.id)).outcome == "done"
    with pytest.raises(MuxdeskError, match="Cannot write"):
        await sessions.export(session, tmp_path / "missing" / "out.md", "md")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": "gpt"}, "provider:model"),
        ({"model": "nowhere:x"}, "nowhere"),
        ({"folder": "/no/such/folder"}, "not a folder"),
        ({"tools": ("bash", "zsh")}, "no tool 'zsh'"),
        ({"thinking": "max"}, "thinking level"),
    ],
)
async def test_a_bad_option_is_named_and_no_session_is_made(driver, options, complaint):
    with pytest.raises(MuxdeskError, match=complaint):
        await driver.session(**options)
    assert await driver.service.sessions.list() == []


async def test_a_key_in_the_environment_is_enough_to_pick_a_model(home, monkeypatch):
    service = Service(home)
    with pytest.raises(MuxdeskError, match="No model"):
        await service.sessions.create()
    await service.close()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    service = Service(home)
    assert (await service.sessions.create()).model.startswith("openai:")
    await service.close()


async def test_the_next_request_view_is_what_is_then_sent(driver, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-very-secret")
    (driver.folder / "AGENTS.md").write_text("Use tabs.")
    driver.set("instructions", "Be terse.")
    server.script(Answer("Hi", "Hmm"))
    session = await driver.session(CLAUDE)
    await driver.say(session)
    shown = await driver.service.context.next_request(session)
    await driver.say(session, "(your next message)")
    assert json.loads(shown) == server.requests[-1].body
    assert "very-secret" not in shown
    assert all(rule in server.requests[-1].system for rule in ("Use tabs.", "Be terse."))


async def test_the_meter_builds_on_reported_usage_and_splits_it(driver, server):
    server.script(
        Answer("Look", "Hmm " * 50, [Call("bash", {"script": "seq -f 'Compiling c%g' 3000"})]),
        Answer("ok", input_tokens=50_000),
    )
    session = await driver.session()
    assert not (await driver.service.context.report(session)).reported
    await driver.say(session)
    report = await driver.service.context.report(session)
    shares = (report.system, report.tools, report.chat, report.tool_output, report.reasoning)
    assert report.reported
    assert 50_000 < report.tokens == sum(shares) < 50_100
    assert all(shares)
    assert (await driver.service.context.usage(session)).tokens_saved > 9000


async def test_every_reading_of_a_jobs_log_is_found(driver, server):
    start = Call("bash", {"script": "echo one", "run_in_background": True})
    server.script(Answer(calls=[start]), Answer(calls=[Call("task_await")]))
    session = await driver.session()
    await driver.say(session)
    (job,) = await driver.service.jobs.list(session)
    facts = await driver.service.jobs.log_facts(session, job.log_id)
    assert facts.results == (driver.results(session)[1],)
    assert (facts.call, facts.job) == (driver.branch(session)[1].calls[0], job)


async def test_the_tour_runs_real_tools_and_asks_no_model(driver, server):
    driver.set("experiments.system1", True)
    driver.set("system1.model", GPT)
    session = (await driver.service.first_run.start_tour()).id
    asked = await driver.next(events.ApprovalRequested)
    await driver.service.chat.answer(session, asked.request.id, Decision("session"))
    assert (await driver.ended(session)).outcome == "done"

    noisy, _, awaited = driver.results(session)
    assert (noisy.exit_code, noisy.outputs[0].method) == (1, "ranker")
    assert "expected 19.99" in noisy.content
    assert "Build finished" in awaited.content
    assert (driver.home.scratch(session) / "build.toml").exists()
    await driver.say(session, "Who are you?")
    assert "only a script" in texts(driver, session)[-1]
    assert server.requests == []
    assert tour.MODEL not in [facts.id for facts in await driver.service.config.models()]


@pytest.mark.parametrize(
    ("part", "title"),
    [
        (
            Text("Hi, can you fix the `login` test in auth.py? It fails."),
            "Fix the login test in auth.py?",
        ),
        (Text("```\n\n# Why   so slow\nmore"), "Why so slow"),
        (Text("hello"), "hello"),
        (Text("Hi there!\nI'd like you to add a dark theme"), "Add a dark theme"),
        (Text("We ship on Friday, as you know. Please fix the login test."), "Fix the login test"),
        (Text("The export drops the last row. Fix it for me."), "The export drops the last row"),
        (Text("The login test fails. Find out why and fix it."), "The login test fails"),
        (Text("It is Monday again. Find out why login fails."), "Find out why login fails"),
        (Text("```\nKeyError: 'a'\n```\nThe importer crashes"), "The importer crashes"),
        (Text("Split src/app/billing/invoice.py in two"), "Split invoice.py in two"),
        (Text("Look at https://example.com/acme/shop/issues/12"), "Look at issues/12"),
        (Text("Use [masked:github:0a1b2c] to log in"), "Use [secret] to log in"),
        (Text("word " * 40), "word " * 11 + "word…"),
        (Text("修" * 80), "修" * 59 + "…"),
        (Attachment("notes.txt", "x"), "notes.txt"),
    ],
)
def test_a_title_comes_from_the_first_message(part, title):
    assert title_for([part]) == title
