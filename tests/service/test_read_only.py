"""Reads without approval, and plan mode, with a sandbox and without one."""

import shlex
import socket
import sys
from dataclasses import replace
from itertools import pairwise

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.driver import GPT
from tests.support.repositories import git, make_repository
from tests.support.strict_server import Answer, Call

PLAN = "# Plan\n\n1. Add `double`.\n2. Test it."
needs_sandbox = pytest.mark.skipif(sandbox_problem() is not None, reason="no sandbox here")


@pytest.fixture(params=[pytest.param(True, marks=needs_sandbox, id="sandbox"), False])
def has_sandbox(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr("muxdesk.tools.permissions.sandbox_problem", lambda: "There is none.")
    return request.param


@pytest.fixture
def folder(driver, tmp_path):
    driver.folder = make_repository(tmp_path / "project", {"a.py": "one = 1\n"})
    return driver.folder


def bash(script, **arguments):
    return Call("bash", {"script": script, **arguments})


async def turn(driver, server, session, *calls, answer=lambda request: "once"):
    """One call a step. Returns their results and the questions."""
    server.script(*(Answer(calls=[call]) for call in calls), Answer("Done."))
    asked = []
    await driver.begin(session)
    while True:
        kinds = events.ApprovalRequested | events.TurnEnded
        event = await driver.next(kinds, lambda each: getattr(each, "request", None) not in asked)
        if isinstance(event, events.TurnEnded):
            return driver.results(session)[-len(calls) :], asked
        asked.append(event.request)
        await driver.service.chat.answer(session, event.request.id, Decision(answer(event.request)))


async def test_a_small_task_takes_three_answers(driver, server, folder, has_sandbox):
    def widest(request):
        return next(each for each in ("reads", "always", "session") if each in request.choices)

    check = f"{shlex.quote(sys.executable)} check.py"
    results, asked = await turn(
        *(driver, server, await driver.session(GPT, access="ask")),
        *(
            bash("git status --short"),
            bash("ls && grep -rn one *.py | head"),
            bash("sed -n 1p a.py"),
        ),
        Call("file_edit", {"path": "a.py", "old_text": "1\n", "new_text": "1\ntwo = 2\n"}),
        Call("file_write", {"path": "check.py", "content": "import a; print(a.two)"}),
        *(bash(f"{check} 2>&1 | tail -5"), bash(f"{check} -v && git diff")),
        answer=widest,
    )
    assert [widest(request) for request in asked] == ["reads", "session", "always"]
    assert asked[2].prefixes == (check,)
    assert [result.status for result in results] == ["ok"] * 7
    assert driver.service.core.settings.tools.allow_reads


async def test_what_is_not_a_plain_read_in_the_folder_still_asks(desk, has_sandbox):
    desk.settings = replace(desk.settings, tools=replace(desk.settings.tools, allow_reads=True))
    desk.put("../beside", "")
    assert await desk.command("cat a | sort") is has_sandbox
    scripts = ["sort -o a a", "cat ../beside", "cat ~/muxdesk", "cat $A", "cat a > b", "ls; make"]
    for script in scripts:
        assert await desk.command(script) is False
    assert await desk.command("ls", outside_sandbox=True) is False
    assert [request.detail for request in desk.asked] == [*scripts, "ls"]
    assert not any("reads" in request.choices for request in desk.asked)


async def test_reads_cannot_be_allowed_from_a_prompt_that_does_not_offer_it(driver, server, folder):
    session = await driver.session(GPT, access="ask")
    await turn(driver, server, session, bash("touch made"), answer=lambda request: "reads")
    assert not driver.service.core.settings.tools.allow_reads


async def test_a_read_does_not_let_git_run_a_program_that_writes(
    driver, server, folder, has_sandbox
):
    git(folder, "config", "core.fsmonitor", "touch planted #")
    if has_sandbox:
        git(folder, "config", "diff.external", "touch planted #")
    (folder / "a.py").write_text("changed\n")
    driver.set("tools.allow_reads", True)
    session = await driver.session(GPT, access="ask")
    (result,), asked = await turn(driver, server, session, bash("git status --short; git diff"))
    assert "M a.py" in result.content and not asked
    assert not (folder / "planted").exists()


async def test_plan_mode_reads_unasked_and_changes_nothing(driver, server, folder, has_sandbox):
    results, asked = await turn(
        *(driver, server, await driver.session(GPT, access="plan")),
        *(bash("git log --oneline | wc -l && cat a.py"), Call("file_read", {"path": "a.py"})),
        Call("file_write", {"path": "made", "content": ""}),
        Call("file_edit", {"path": "a.py", "old_text": "1", "new_text": "2"}),
        *(bash("touch made"), bash("git branch made"), bash("touch made", outside_sandbox=True)),
    )
    assert not asked
    assert all("one = 1" in result.content for result in results[:2])
    assert all(result.is_error and "read-only for now" in result.content for result in results[2:])
    assert not git(folder, "status", "--porcelain") and not git(folder, "branch", "--list", "made")


async def test_plan_mode_refuses_an_mcp_call_without_a_question(desk):
    desk.update(access="plan")
    with pytest.raises(MuxdeskError, match="read-only"):
        await desk.permissions.for_mcp("git", "commit", {}, desk.context())
    assert not desk.asked


@needs_sandbox
async def test_in_the_sandbox_a_plan_may_run_any_program_but_has_no_network(driver, server, folder):
    driver.set("tools.sandbox_network", True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reach = bash(f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
        session = await driver.session(GPT, access="plan")
        results, _ = await turn(driver, server, session, bash("for f in *; do wc $f; done"), reach)
    assert [result.status for result in results] == ["ok", "error"]


async def test_a_plan_is_rejected_then_edited_and_accepted_on_one_cached_prefix(
    driver, server, folder
):
    session = await driver.session(access="ask")
    await driver.say(session)
    await driver.service.sessions.update(session, access="plan")
    server.script(Answer(f"I looked.\n\n{PLAN}"), Answer("Which one?"), Answer(PLAN))
    await driver.say(session, "Add a function")
    assert "`# Plan`" in server.requests[-1].text
    await driver.restart()
    plans = driver.service.plans
    assert await plans.proposed(session) == PLAN
    await plans.reject(session)
    with pytest.raises(MuxdeskError, match="No plan"):
        await plans.accept(session, "full")
    await driver.say(session, "Smaller")
    assert "I reject this plan." in server.requests[-1].text
    assert await plans.proposed(session) is None
    await driver.say(session, "The first")
    server.script(Answer(calls=[bash("touch made")]), Answer("Done."))
    await plans.accept(session, "full", "1. Only touch `made`.")
    await driver.ended(session)
    assert (folder / "made").exists()
    assert "Only touch `made`" in server.requests[-2].last_user_text
    assert "Access mode: full" in server.requests[-1].text
    assert all(later.extends(earlier) for earlier, later in pairwise(server.requests))
