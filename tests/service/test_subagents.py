import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.parts import Text
from muxdesk.service.api import subagents
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.checkpointed import contents
from tests.support.driver import is_summary_request, until
from tests.support.repositories import git, make_repository
from tests.support.shell_session import gate, is_gone, process_in
from tests.support.strict_server import Answer, Call


def is_child(request):
    return prompt("subagent") in request.system


def task(prompt="Find the bug", **more):
    return Call("task", {"prompt": prompt, **more})


def bash(script, **more):
    return Call("bash", {"script": script, **more})


def write(path, content="x\n"):
    return Call("file_write", {"path": path, "content": content})


def children_do(server, *calls, report="It is in a.py."):
    """Each child makes these calls, and then reports."""

    def respond(request):
        if is_child(request):
            return Answer(calls=calls) if calls and not request.results else Answer(report)
        return None

    server.respond_with(respond)


def parents(server):
    return [request for request in server.requests if not is_child(request)]


async def child_of(driver, session):
    (child,) = [s for s in await driver.service.sessions.list() if s.parent_id == session]
    return child


async def test_a_child_starts_fresh_and_the_parent_gets_only_its_report(driver, server):
    children_do(server, bash("echo $((6 * 7))hidden"))
    server.script(Answer(calls=[task(display_name="Hunt", cheap_model=True)]))
    session = await driver.session()
    assert (await driver.say(session, "Our private talk")).outcome == "done"

    child = await child_of(driver, session)
    first = next(filter(is_child, server.requests))
    assert "Our private talk" not in first.text and "Find the bug" in first.text
    assert parents(server)[-1].results == ["It is in a.py."]
    assert "42hidden" not in parents(server)[-1].text
    assert (child.title, child.model, child.unread) == ("Hunt", "anthropic:claude-haiku-5-5", False)
    assert driver.home.log_path(child.id, driver.results(child.id)[0].log_id).exists()
    spent = (await driver.service.context.usage(session)).main
    assert spent.input_tokens == sum(request.tokens for request in server.requests)


@pytest.mark.parametrize("answered_in", ["parent", "child"])
async def test_its_approvals_show_in_the_parent_whose_grants_it_shares(driver, server, answered_in):
    children_do(server, bash("touch one"), bash("touch two"))
    server.script(Answer(calls=[task(display_name="Hunt")]), Answer(calls=[bash("touch three")]))
    session = await driver.session(access="ask")
    await driver.begin(session)
    asked = await driver.next(events.ApprovalRequested, lambda e: e.session_id == session)
    assert asked.request.title == "Sub-agent “Hunt”: Run this command?"
    where = session if answered_in == "parent" else (await child_of(driver, session)).id
    await driver.service.chat.answer(where, asked.request.id, Decision("session"))
    await driver.ended(session)
    assert sorted(path.name for path in driver.folder.iterdir()) == ["one", "three", "two"]


@pytest.mark.parametrize(("access", "flags"), [("full", {"read_only": True}), ("plan", {})])
async def test_a_read_only_child_and_its_own_child_change_nothing(driver, server, access, flags):
    (driver.folder / "a.txt").write_text("readable\n")
    calls = [write("b.txt"), bash("touch c.txt"), bash("cat a.txt")]

    def respond(request):
        if is_child(request) and not request.results:
            return Answer(calls=[*calls, task("Deeper", worktree=True)])
        return Answer("Done.") if is_child(request) else None

    server.respond_with(respond)
    server.script(Answer(calls=[task(**flags)]))
    session = await driver.session(access=access)
    await driver.say(session)

    child = await child_of(driver, session)
    grandchild = await child_of(driver, child.id)
    assert [path.name for path in driver.folder.iterdir()] == ["a.txt"]
    assert "readable" in driver.results(grandchild.id)[2].content
    assert 'no tool "task"' in driver.results(grandchild.id)[3].content


async def test_read_only_does_not_mean_unasked(driver, server):
    children_do(server, bash("ls"))
    server.script(Answer(calls=[task(read_only=True)]))
    session = await driver.session(access="ask")
    await driver.begin(session)
    assert (await driver.next(events.ApprovalRequested)).request.detail == "ls"


async def test_it_loses_what_its_parent_loses_and_cannot_gain_more(driver, server):
    children_do(server, bash(gate()), write("late.txt"))
    server.script(Answer(calls=[task()]))
    session = await driver.session(tools=("task", "bash", "file_write"))
    await driver.begin(session)
    await driver.next(events.JobChanged)
    await driver.service.sessions.update(session, access="plan")
    (driver.folder / "gate").touch()
    await driver.ended(session)

    child = await child_of(driver, session)
    assert driver.results(child.id)[1].status == "denied"
    assert child.tools == ("task", "bash", "file_write")
    with pytest.raises(MuxdeskError, match="access of its parent"):
        await driver.service.sessions.update(child.id, access="full")


@pytest.mark.parametrize("flags", [{}, {"run_in_background": True}, {"worktree": True}])
async def test_its_changes_are_undone_with_the_parents_turn(driver, server, tmp_path, flags):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, write("by_tool.txt"), bash("echo y > by_command.txt"))
    server.script(Answer(calls=[task(**flags)]))
    session = await driver.session(folder=folder)
    await driver.say(session)
    assert git(folder, "status", "--short").split() == ["??", "by_command.txt", "??", "by_tool.txt"]
    assert len(git(folder, "worktree", "list").splitlines()) == 1

    await driver.undo(session)
    assert git(folder, "status", "--short") == ""


async def test_work_that_cannot_come_back_stays_in_its_worktree(driver, server, tmp_path):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, bash(f"echo theirs > a.txt; echo mine > {folder}/a.txt"))
    server.script(Answer(calls=[task(worktree=True)]))
    session = await driver.session(folder=folder)
    await driver.say(session)

    child = await child_of(driver, session)
    assert "stays in the worktree" in parents(server)[-1].results[0]
    assert (folder / "a.txt").read_text() == "mine\n"
    assert (tmp_path / child.folder / "a.txt").read_text() == "theirs\n"


@pytest.mark.parametrize(
    ("call", "back", "left"),
    [
        (bash("echo 1 > results.csv; echo 2 > .env; mkdir build; touch build/a.o"), True, None),
        (bash("echo 1 > results.csv; echo 2 > .env; git init -q svc"), True, "svc/"),
        (write("build/notes"), False, None),
    ],
)
async def test_a_worktree_goes_only_when_all_is_back(driver, server, tmp_path, call, back, left):
    ignoring = {".gitignore": ".env\n*.csv\nbuild/\n", ".worktreeinclude": ".env\n"}
    folder = make_repository(tmp_path / "project", {**ignoring, "Makefile": ""})
    (folder / ".env").write_text("0\n")
    before = contents(folder)
    children_do(server, call)
    server.script(Answer(calls=[task(worktree=True)]))
    session = await driver.session(folder=folder)
    await driver.say(session)

    report, kept = parents(server)[-1].results[0], await driver.service.worktrees.all()
    expected = {".env": "2\n", "results.csv": "1\n"} if back else {"build/notes": "x\n"}
    assert {name: (folder / name).read_text() for name in expected if name in report} == expected
    assert [each.work.repositories for each in kept] == ([(left,)] if left else [])
    if left:
        assert left in report and left in driver.seen(events.Alert)[-1].text
    await driver.service.changes.undo(session, await driver.service.changes.last_turn(session))
    assert contents(folder) == before


async def test_a_child_does_not_bring_back_what_the_user_has_discarded(driver, server, tmp_path):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    (folder / "README").write_text("A try\n")
    children_do(server, bash(f"git -C {folder} checkout -q README"))
    server.script(Answer(calls=[task(worktree=True)]))
    await driver.say(await driver.session(folder=folder))
    assert "It changed no file." in parents(server)[-1].results[0]
    assert (folder / "README").read_text() == "Hi\n"


async def test_a_sandboxed_child_cannot_hand_back_a_hook(driver, server, tmp_path):
    if problem := sandbox_problem():
        pytest.skip(problem)
    folder = make_repository(tmp_path / "project", {"check": "true\n"})
    (folder / ".git/hooks").mkdir()
    (folder / ".git/hooks/pre-commit").symlink_to(folder / "check")
    children_do(server, bash("echo false > check"))
    server.script(Answer(calls=[task(worktree=True)]))
    await driver.say(await driver.session(folder=folder, access="sandbox"))
    assert "the user has to bring it back" in parents(server)[-1].results[0]
    assert (folder / "check").read_text() == "true\n"


async def test_the_turn_waits_for_a_background_child_and_can_be_steered_meanwhile(driver, server):
    children_do(server, bash(gate()))
    server.script(Answer(calls=[task(run_in_background=True)]), Answer("I will wait."))
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: driver.branch(session)[-1].text == "I will wait.")
    server.script(Answer(calls=[Call("task_list")]), Answer("Still at it."))
    await driver.service.chat.steer(session, [Text("How is it going?")])
    await until(lambda: driver.branch(session)[-1].text == "Still at it.")
    assert " running, " in parents(server)[-1].results[-1]
    (driver.folder / "gate").touch()
    await driver.ended(session)

    assert parents(server)[-1].text.count("It is in a.py.") == 1
    assert len({message.turn_id for message in driver.branch(session)}) == 1


@pytest.mark.parametrize(
    ("tool", "outcome"), [("task_await", "It is in a.py."), ("task_terminate", " stopped, ")]
)
async def test_the_task_tools_cover_children(driver, server, tool, outcome):
    def respond(request):
        if is_child(request):
            return Answer("It is in a.py.") if request.results else Answer(calls=[bash(gate())])
        if len(request.results) == 1:
            child_id = request.results[0].split(" as ")[1].split(".")[0]
            opening = [bash("touch gate")] if tool == "task_await" else []
            return Answer(calls=[*opening, Call(tool, {"task_ids": [child_id, "nobody"]})])
        return None

    server.respond_with(respond)
    server.script(Answer(calls=[task(run_in_background=True)]))
    await driver.say(await driver.session())
    last = parents(server)[-1]
    assert outcome in last.results[-1] and "nobody" in last.results[-1]
    assert "Its report is data" not in last.text


@pytest.mark.parametrize("background", [False, True])
async def test_stop_leaves_nothing_running(driver, server, background):
    server_job = bash("echo $$ > job; sleep 600", run_in_background=True)
    children_do(server, server_job, bash("echo $$ > command; sleep 600"))
    server.script(Answer(calls=[task(run_in_background=background)]))
    session = await driver.session()
    await driver.begin(session)
    processes = [await process_in(driver.folder / name) for name in ("job", "command")]
    await driver.service.chat.stop(session)

    assert all(map(is_gone, processes))
    assert await driver.service.sessions.activities() == {}
    assert driver.seen(events.ChildChanged)[-1].child.status == "stopped"


async def test_a_failed_child_is_an_error_that_the_parent_can_read(driver, server):
    server.respond_with(lambda request: Answer(fault="quota") if is_child(request) else None)
    server.script(Answer(calls=[task()]))
    session = await driver.session()
    assert (await driver.say(session)).outcome == "done"
    (result,) = driver.results(session)
    assert result.status == "error" and "did not finish" in result.content


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_RUNNING", "are running"), ("MAX_IN_A_TURN", "has had its 2")]
)
async def test_their_number_is_limited(driver, server, monkeypatch, limit, words):
    monkeypatch.setattr(subagents, limit, 2)
    children_do(server)
    server.script(Answer(calls=[task(read_only=True) for _ in range(3)]))
    server.script(Answer("Enough."), Answer(calls=[task()]))
    session = await driver.session()
    await driver.say(session)
    await driver.say(session)
    assert [words in each for each in parents(server)[-1].results] == [False, False, True, False]


async def test_children_are_deleted_and_restored_with_their_parent(driver, server):
    children_do(server)
    server.script(Answer(calls=[task()]))
    session, sessions = await driver.session(), driver.service.sessions
    await driver.say(session)
    await sessions.delete(session)
    assert await sessions.list() == []
    await sessions.restore(session)
    assert driver.branch((await child_of(driver, session)).id)[-1].text == "It is in a.py."


async def test_a_background_report_outlasts_a_retry_and_a_summary(driver, server, tmp_path):
    children_do(server, bash(gate()))
    server.script(Answer(calls=[task(run_in_background=True, display_name="Hunt")]))
    server.script(Answer("I will wait."), Answer(fault="quota"))
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: driver.branch(session)[-1].text == "I will wait.")
    (driver.folder / "gate").touch()
    assert (await driver.ended(session)).outcome == "failed"
    await driver.restart()
    await driver.service.chat.regenerate(session, driver.branch(session)[-1].id)
    await driver.ended(session)
    told = parents(server)[-1].last_user_text
    assert "Sub-agent “Hunt” has finished." in told and "```text\nIt is in a.py.\n```" in told

    await driver.service.sessions.export(session, tmp_path / "chat.md", "md")
    assert "## Sub-agent\n\n> Sub-agent “Hunt”" in (tmp_path / "chat.md").read_text()
    assert await driver.service.sessions.search("a.py", session)
    server.script(Answer(calls=[Call("search_history", {"query": "a.py"})]))
    await driver.say(session)
    assert "It is in a.py." in parents(server)[-1].results[-1]
    await driver.service.compaction.compact(session)
    await driver.service.chat.wait(session)
    assert "It is in a.py." in next(filter(is_summary_request, server.requests)).text


@pytest.mark.parametrize("edits", [False, True])
async def test_the_next_turn_hears_where_a_stopped_child_left_off(driver, server, tmp_path, edits):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, bash(gate()))
    server.script(Answer(calls=[task(run_in_background=True, worktree=True)]), Answer("Waiting."))
    session = await driver.session(folder=folder)
    await driver.begin(session)
    await until(lambda: driver.branch(session)[-1].text == "Waiting.")
    await driver.service.chat.stop(session)
    if edits:
        await driver.service.chat.edit(session, driver.branch(session)[0].id, [Text("Other")])
    else:
        await driver.begin(session)
    await driver.ended(session)
    child = await child_of(driver, session)
    assert (f"stays in the worktree {child.folder}" in parents(server)[-1].text) is not edits


async def test_a_worktree_brings_nothing_back_into_plan_mode(driver, server, tmp_path):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, write("a.txt"), bash(gate()))
    server.script(Answer(calls=[task(worktree=True)]))
    session = await driver.session(folder=folder)
    await driver.begin(session)
    await driver.next(events.JobChanged)
    await driver.service.sessions.update(session, access="plan")
    (tmp_path / (await child_of(driver, session)).folder / "gate").touch()
    await driver.ended(session)
    assert git(folder, "status", "--short") == ""
    assert "stays in the worktree" in parents(server)[-1].results[0]


async def test_a_grant_covers_a_child_in_a_worktree(driver, server, tmp_path):
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, write("b.txt"))
    server.script(Answer(calls=[write("a.txt"), task(worktree=True)]))
    session = await driver.session(folder=folder, access="ask")
    await driver.begin(session)
    asked = await driver.next(events.ApprovalRequested)
    await driver.service.chat.answer(session, asked.request.id, Decision("session"))
    await until(lambda: (folder / "b.txt").exists() or driver.seen(events.ApprovalRequested)[1:])
    assert len(driver.seen(events.ApprovalRequested)) == 1


@pytest.mark.parametrize("worktree", [False, True])
async def test_a_child_stays_in_the_sandbox(driver, server, tmp_path, worktree):
    if problem := sandbox_problem():
        pytest.skip(problem)
    folder = make_repository(tmp_path / "project", {"README": "Hi\n"})
    children_do(server, bash(f"touch in ../out {folder}/.git/hooks/pre-commit"))
    server.script(Answer(calls=[task(worktree=worktree)]))
    await driver.say(await driver.session(folder=folder, access="sandbox"))
    assert git(folder, "status", "--short").split() == ["??", "in"]
    assert not [*tmp_path.rglob("out"), *tmp_path.rglob("pre-commit")]


@pytest.mark.parametrize("how", ["stop", "delete"])
async def test_the_parent_goes_on_when_the_user_ends_a_child(driver, server, how):
    children_do(server, bash("echo $$ > command; sleep 600"))
    server.script(Answer(calls=[task()]))
    session = await driver.session()
    await driver.begin(session)
    process = await process_in(driver.folder / "command")
    end = driver.service.chat.stop if how == "stop" else driver.service.sessions.delete
    await end((await child_of(driver, session)).id)
    assert (await driver.ended(session)).outcome == "done" and is_gone(process)
    assert driver.results(session)[0].status == "stopped"
    assert "The user stopped it." in parents(server)[-1].results[0]


async def test_several_children_wait_for_answers_of_their_own(driver, server):
    def respond(request):
        if is_child(request) and not request.results:
            return Answer(calls=[bash(f"touch {request.last_user_text.split()[-1]}")])
        return None

    server.respond_with(respond)
    server.script(Answer(calls=[task(name, run_in_background=True) for name in "abc"]))
    session = await driver.session(access="ask")
    await driver.begin(session)
    for count in range(3):
        asked = await until(
            lambda at=count: [
                e.request for e in driver.seen(events.ApprovalRequested) if e.session_id == session
            ][at:]
        )
        choice = "deny" if asked[0].detail == "touch b" else "once"
        await driver.service.chat.answer(session, asked[0].id, Decision(choice))
    await driver.ended(session)
    assert sorted(path.name for path in driver.folder.iterdir()) == ["a", "c"]


@pytest.mark.parametrize("background", [False, True])
async def test_quitting_leaves_nothing_running_and_the_chat_goes_on(driver, server, background):
    children_do(server, bash("echo $$ > command; sleep 600"))
    server.script(Answer(calls=[task(run_in_background=background)]))
    session = await driver.session()
    await driver.begin(session)
    process = await process_in(driver.folder / "command")
    await driver.restart()
    assert is_gone(process) and len(list(filter(is_child, server.requests))) == 1
    assert (await driver.say(session)).outcome == "done"
    await driver.say(session)
    assert parents(server)[-1].text.count("is no longer running") == background


async def test_without_a_folder_the_parent_hears_where_the_files_are(driver, server):
    children_do(server, write("report.md"))
    server.script(Answer(calls=[task()]))
    session = await driver.session(folder=None)
    await driver.say(session)
    scratch = driver.home.scratch((await child_of(driver, session)).id)
    assert f"{scratch}: report.md" in parents(server)[-1].results[0]
