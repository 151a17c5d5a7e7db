import os
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRule, Decision
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.workplace.worktrees.records import all_worktrees
from tests.support.driver import CLAUDE, until
from tests.support.repositories import commit, git, make_repository, pretend_git_is, write
from tests.support.strict_server import Answer, Call, Gate

SET_UP = {".muxdesk/setup": 'echo "$MUXDESK_PROJECT" > ready\n', ".gitignore": "ready\n"}


@pytest.fixture
def repo(driver, tmp_path):
    driver.folder = make_repository(tmp_path / "repo", {"a": "a\n", "pkg/b": "b\n"})
    return driver.folder


async def in_worktree(driver, **options):
    session_id = await driver.session(worktree="clean", **options)
    return session_id, Path((await driver.service.sessions.get(session_id)).folder)


def runs(server, script):
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done."))


async def answer(driver, session_id, choice):
    request = (await driver.next(events.ApprovalRequested)).request
    await driver.service.chat.answer(session_id, request.id, Decision(choice))
    await driver.ended(session_id)
    return request


async def test_it_has_the_projects_rules_and_instructions(driver, server, repo):
    write(repo, {"AGENTS.md": "Never committed, yet loaded."})
    rules = (ApprovalRule(str(repo / "pkg"), "touch"),)
    driver.service.core.settings_file.update("rules", lambda _: rules)
    session_id, folder = await in_worktree(driver, access="ask", folder=repo / "pkg")
    runs(server, "touch made")
    await driver.say(session_id)

    assert (folder / "made").exists() and not (repo / "pkg/made").exists()
    assert "Never committed, yet loaded." in server.requests[0].system
    assert f"own git worktree of {repo}" in str(server.requests[0].body)


async def test_a_sandboxed_chat_edits_and_commits_unasked(driver, server, repo):
    if problem := sandbox_problem():
        pytest.skip(problem)
    session_id, _ = await in_worktree(driver, access="sandbox")
    server.script(Answer(calls=[Call("file_write", {"path": "new", "content": "x\n"})]))
    runs(server, "git add new && git commit -qm Made")
    await driver.say(session_id)

    assert await driver.service.worktrees.bring_back(session_id, "merge") == ["new"]
    assert git(repo, "log", "-1", "--format=%s") == "Made"


@pytest.mark.parametrize("choice", ["once", "deny"])
async def test_the_set_up_script_needs_consent_even_with_full_access(driver, server, repo, choice):
    commit(repo, SET_UP)
    session_id, _ = await in_worktree(driver)
    runs(server, "cat ready")
    await driver.begin(session_id)
    request = await answer(driver, session_id, choice)

    assert request.detail == SET_UP[".muxdesk/setup"]
    assert (str(repo) in driver.results(session_id)[0].content) == (choice == "once")
    server.script(Answer("No second question."))
    assert (await driver.say(session_id)).outcome == "done"


async def test_lasting_consent_ends_when_the_script_changes(driver, server, repo):
    commit(repo, SET_UP)
    server.script(*[Answer("Hello.")] * 3)
    first, _ = await in_worktree(driver)
    await driver.begin(first)
    await answer(driver, first, "always")
    second, folder = await in_worktree(driver)
    await driver.say(second)
    await until((folder / "ready").exists)

    commit(repo, {".muxdesk/setup": "exit 3\n"})
    third, _ = await in_worktree(driver)
    await driver.begin(third)
    await answer(driver, third, "once")
    assert "set-up script failed" in (await driver.next(events.Alert)).text


async def test_a_set_up_that_quitting_cut_short_is_offered_again(driver, server, repo):
    commit(repo, {".muxdesk/setup": "sleep 600\n"})
    server.script(*[Answer("Hello.")] * 2)
    session_id, _ = await in_worktree(driver)
    for _ in range(2):
        await driver.begin(session_id)
        await answer(driver, session_id, "once")
        await driver.restart()


async def test_archiving_and_deleting_keep_work_and_only_an_empty_worktree_goes(driver, repo, home):
    sessions = driver.service.sessions
    (worked, kept), (idle, empty), (archived, third) = [await in_worktree(driver) for _ in "123"]
    write(kept, {"work": ""})
    await sessions.update(archived, archived=True)
    for session_id in (worked, idle):
        await sessions.delete(session_id)
    for worktree in all_worktrees(home):
        os.utime(worktree.record_file, (0, 0))
    await driver.restart()
    assert empty.exists(), "its chat can still be restored"

    driver.service.core.store.purge_deleted(-1)
    await driver.restart()
    assert (kept / "work").exists() and third.exists() and not empty.exists()
    listed = await driver.service.worktrees.all()
    assert {(len(each.chats), each.is_empty) for each in listed} == {(0, False), (1, True)}


async def test_removing_it_returns_its_chats_and_their_forks(driver, server, service, repo):
    session_id, folder = await in_worktree(driver, folder=repo / "pkg")
    runs(server, "touch work")
    await driver.say(session_id)
    fork = await service.sessions.fork(session_id, driver.branch(session_id)[-1].id)
    with pytest.raises(MuxdeskError, match="1 uncommitted file"):
        await service.worktrees.remove(fork.id)

    await service.worktrees.remove(fork.id, discard=True)
    assert not folder.exists()
    assert {(s.folder, s.project) for s in await service.sessions.list()} == {
        (str(repo / "pkg"), None)
    }


async def test_a_chat_that_leaves_its_worktree_leaves_the_projects_rules(driver, repo, tmp_path):
    session_id, _ = await in_worktree(driver)
    assert (await driver.service.sessions.update(session_id, folder=tmp_path)).project is None


async def test_two_running_chats_in_one_checkout_are_warned(driver, server, service, repo):
    gate = Gate()
    server.script(Answer("A reply in several pieces.", gate=gate), *[Answer("Hello.")] * 4)
    first, second = await driver.session(), await driver.session(folder=repo / "pkg")
    await driver.begin(first)
    await until(gate.reached.is_set)
    await driver.say(second)
    assert driver.seen(events.FolderShared) == [events.FolderShared(second, str(repo), True)]

    await service.worktrees.move_into_one(second)
    for quiet in (second, await driver.session(access="chat")):
        await driver.say(quiet)
        assert not driver.seen(events.FolderShared)
    await service.chat.stop(first)
    await driver.say(await driver.session())
    assert not driver.seen(events.FolderShared)


def test_run_makes_one_and_says_where(muxdesk, server, home, tmp_path):
    server.write_settings(home)
    repo = make_repository(tmp_path / "repo", SET_UP)
    runs(server, "cp ready made")
    done = muxdesk("run", "Add it", "--model", CLAUDE, "--cwd", repo, "--worktree", "--approve=all")

    (worktree,) = all_worktrees(home)
    assert done.code == 0 and worktree.path in done.err
    assert worktree.branch == "muxdesk/add-it"
    assert Path(worktree.path, "made").read_text() == f"{repo}\n"
    assert git(repo, "status", "--porcelain") == ""
    refused = muxdesk("run", "Add it", "--model", CLAUDE, "--worktree")
    assert refused.code == 1 and "needs a git repository" in refused.err


async def test_changes_that_came_back_can_be_undone_and_come_again(driver, server, repo):
    set_up = 'touch ready; ln -s "$MUXDESK_PROJECT/pkg" data\n'
    commit(repo, {**SET_UP, ".muxdesk/setup": set_up})
    session_id, folder = await in_worktree(driver)
    runs(server, "echo more >> a")
    await driver.begin(session_id)
    await answer(driver, session_id, "once")
    worktrees, changes = driver.service.worktrees, driver.service.changes

    assert await worktrees.bring_back(session_id, "changes") == ["a"]
    await changes.undo(session_id, await changes.last_turn(session_id))
    assert ((repo / "a").read_text(), (folder / "a").read_text()) == ("a\n", "a\nmore\n")
    write(folder, {"new": ""})
    assert await worktrees.bring_back(session_id, "changes") == ["a", "new"]


async def test_an_old_git_is_named_before_the_work_is_done(driver, repo, tmp_path, monkeypatch):
    pretend_git_is("2.34.1", tmp_path / "bin", monkeypatch)
    await driver.say((await in_worktree(driver))[0])
    assert "needs git 2.38" in driver.seen(events.Alert)[0].text
