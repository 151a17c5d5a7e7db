"""The to-do list, questions, and how much the model is told at all."""

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.sessions import Todo
from tests.support.driver import CLAUDE, is_summary_request
from tests.support.repositories import git, make_repository
from tests.support.strict_server import Answer, Call

LIST = [{"content": "Read it", "status": "completed"}, {"content": "Fix it", "status": "pending"}]
SHOWN = (Todo("Read it", "completed"), Todo("Fix it", "pending"))
CORE = ["bash", "read_log", "file_read", "file_edit", "file_write"]


def calling(name, **arguments):
    return Answer(calls=[Call(name, arguments)])


async def todos(driver, session):
    return (await driver.service.sessions.get(session)).todos


async def test_the_list_survives_a_summary_and_a_restart(driver, server):
    server.respond_with(lambda r: Answer("A summary.") if is_summary_request(r) else None)
    server.script(calling("todo_write", todos=LIST), Answer("Words. " * 300))
    session = await driver.session(access="ask")
    for _ in range(3):
        await driver.say(session)
    assert "Your to-do list" not in server.requests[-1].text
    await driver.service.compaction.compact(session)
    await driver.restart()
    await driver.say(session)
    await driver.say(session)

    assert await todos(driver, session) == SHOWN
    assert server.requests[-1].text.count("- [pending] Fix it") == 1


async def test_a_finished_list_goes_with_the_next_message(driver, server):
    server.script(calling("todo_write", todos=[{"content": "A", "status": "completed"}]))
    session = await driver.session()
    await driver.say(session)
    assert await todos(driver, session) == (Todo("A", "completed"),)
    await driver.say(session)
    assert await todos(driver, session) == ()


async def test_the_list_is_that_of_the_branch_in_view(driver, server):
    server.script(calling("todo_write", todos=LIST))
    session = await driver.session()
    await driver.say(session)
    asked, listed, *_ = driver.branch(session)
    assert (await driver.service.sessions.fork(session, asked.id)).todos == ()
    await driver.service.chat.regenerate(session, listed.id)
    await driver.ended(session)
    assert await todos(driver, session) == ()
    await driver.service.sessions.switch_branch(session, listed.id)
    assert await todos(driver, session) == SHOWN


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (["One\nline"], (Todo("One line", "pending"),)),
        ([{"step": "A", "status": "In-Progress", "id": 1}], (Todo("A", "in_progress"),)),
        ([{"content": "A", "status": "done"}], (Todo("A", "completed"),)),
        ([], ()),
        ([{"content": "A", "status": "maybe"}], SHOWN),
        ([{"content": " "}], SHOWN),
        ([7], SHOWN),
        (["A"] * 101, SHOWN),
    ],
)
async def test_slips_are_mended_and_a_bad_list_changes_nothing(driver, server, given, shown):
    server.script(calling("todo_write", todos=LIST), calling("todo_write", todos=given))
    session = await driver.session()
    await driver.say(session)
    assert await todos(driver, session) == shown
    assert driver.results(session)[-1].is_error == (shown == SHOWN)


@pytest.mark.parametrize(("typed", "heard"), [(" Both ", "answered: Both"), (" ", "skipped")])
async def test_a_question_waits_for_its_answer(driver, server, typed, heard):
    driver.service.core.answers_questions = True
    server.script(calling("ask_user", question="Which?", choices=["Red", "Blue", "Red"]))
    session = await driver.session(access="plan")
    await driver.begin(session)
    question = (await driver.next(events.QuestionAsked)).question
    _, live = await driver.service.sessions.open(session)
    assert (live.activity, live.questions[0].choices) == ("waiting", ("Red", "Blue"))
    assert await driver.service.chat.answer_question(session, question.id, typed)
    assert not await driver.service.chat.answer_question(session, question.id, "Too late")
    await driver.ended(session)
    assert heard in server.requests[1].results[0]


async def test_of_two_decisions_at_once_the_second_is_told_that_it_did_not_count(driver, server):
    server.script(calling("bash", script="touch made"))
    session, chat = await driver.session(access="ask"), driver.service.chat
    await driver.begin(session)
    request = (await driver.next(events.ApprovalRequested)).request
    assert await chat.answer(session, request.id, Decision("deny"))
    assert not await chat.answer(session, request.id, Decision("once"))
    await driver.ended(session)
    assert not (driver.folder / "made").exists()


async def test_a_stop_closes_a_question(driver, server):
    driver.service.core.answers_questions = True
    server.script(calling("ask_user", question="Which?"))
    session = await driver.session()
    await driver.begin(session)
    await driver.next(events.QuestionAsked)
    await driver.service.chat.stop(session)
    assert driver.seen(events.QuestionClosed) and driver.results(session)[0].status == "stopped"


async def test_where_nobody_can_answer_it_is_not_offered_and_does_not_wait(driver, server):
    server.script(calling("ask_user", question="Which?"))
    await driver.say(await driver.session())
    assert "ask_user" not in server.requests[0].tools
    assert "no tool" in server.requests[1].results[0]


async def test_a_small_window_gets_only_the_core_tools_unless_the_user_chooses(driver, server):
    driver.set_window(CLAUDE, 16_000)
    await driver.say(await driver.session())
    await driver.say(await driver.session(tools=("bash", "todo_write")))
    assert [each.tools for each in server.requests] == [CORE, ["bash", "todo_write"]]


async def test_the_model_is_told_where_it_is_and_then_only_what_changes(driver, server, tmp_path):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    git(folder, "switch", "-c", "topic")
    session = await driver.session(folder=folder, access="ask")
    await driver.say(session)
    await driver.say(session, "Same")
    (folder / "new.txt").touch()
    await driver.service.sessions.update(session, access="full")
    await driver.say(session, "Changed")

    first, _, third = server.requests
    for fact in ("Today is 2", "Platform: Linux", "branch: topic", "clean", "mode: ask", "120 s"):
        assert fact in first.text and fact not in first.system
    briefings = [m.briefing or () for m in driver.branch(session) if m.role == "assistant"]
    assert [[each.topic for each in said] for said in briefings[1:]] == [[], ["access", "git"]]
    assert "1 untracked" in third.text and third.items[-1].block["text"] == "Changed"
    assert third.extends(server.requests[1]) and server.requests[1].extends(first)
