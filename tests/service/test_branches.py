"""Switching, pulling and pushing, against a bare repository."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from muxdesk.base import sandbox_writes
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import RepositoryChanged
from muxdesk.protocol.repository import BehindError, DivergedError, RemoteError
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.workplace import as_user
from tests.support.driver import until
from tests.support.fixtures_forge import add_remote
from tests.support.repositories import commit, git, make_repository, write
from tests.support.strict_server import Answer, Call, Gate


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "repo", {"a": "a\n", "b": "b\n", ".gitignore": ".env\n"})


@pytest.fixture
def bare(repo, tmp_path):
    return add_remote(repo, tmp_path / "bare.git")


@pytest.fixture
async def chat(driver, repo):
    return await driver.session(folder=repo)


@pytest.fixture
def calls(service):
    return service.repository


def colleague_pushes(repo, files, branch="main"):
    other = make_repository(repo.with_name("other"))
    git(other, "pull", "-q", repo.with_name("bare.git"), branch)
    commit(other, files, "Theirs")
    git(other, "push", "-q", repo.with_name("bare.git"), f"HEAD:{branch}")


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o700)
    return path


def lines(driver, chat):
    return [each.text for each in driver.branch(chat) if each.notice]


async def test_a_switch_takes_uncommitted_work_along_or_refuses(driver, calls, chat, repo):
    await calls.switch(chat, "side", create=True)
    write(repo, {".env": "tracked here\n"})
    git(repo, "add", "-f", ".env")
    commit(repo, {"a": "side\n"})
    write(repo, {"b": "mine\n"})
    await calls.switch(chat, "main")
    for name in ("a", ".env"):
        write(repo, {name: "precious\n"})
        with pytest.raises(MuxdeskError, match=f"overwrite your uncommitted {name},"):
            await calls.switch(chat, "side")
        assert (repo / name).read_text() == "precious\n"
        git(repo, "restore", "a")
    assert (repo / "b").read_text() == "mine\n"
    assert lines(driver, chat) == ["Switched to a new branch, side.", "Switched to main."]
    assert driver.seen(RepositoryChanged) == [RepositoryChanged(str(repo))] * 2


async def test_bad_and_taken_names_are_explained(calls, repo, bare):
    for name in ("-f", "+main", "a..b", "a b", "", "HEAD", "@{-1}", "a\0"):
        with pytest.raises(MuxdeskError, match="cannot name a branch"):
            await calls.switch(str(repo), name, create=True)
    for name in ("Main", "main/x", "origin/main"):
        with pytest.raises(MuxdeskError, match="already a branch"):
            await calls.switch(str(repo), name, create=True)


async def test_a_remote_branch_becomes_a_local_one_that_follows_it(calls, repo, bare):
    git(repo, "push", "-q", "origin", 'main:it"s')
    await calls.switch(str(repo), 'origin/it"s')
    assert git(repo, "rev-parse", "--abbrev-ref", "HEAD", "@{u}") == 'it"s\norigin/it"s'


async def test_a_detached_head_is_neither_pushed_nor_left_behind(calls, chat, repo, bare):
    git(repo, "switch", "-q", "--detach")
    commit(repo, {"a": "loose\n"})
    for refused in (calls.push, calls.pull):
        with pytest.raises(MuxdeskError, match="HEAD is detached"):
            await refused(chat)
    with pytest.raises(MuxdeskError, match="Create one for them"):
        await calls.switch(chat, "main")


async def test_under_a_turn_files_stay_and_a_push_is_told_after_it(
    driver, server, calls, chat, repo, bare
):
    commit(repo, {"a": "new\n"})
    server.script(Answer("Slowly, in pieces.", gate=(gate := Gate())))
    await driver.begin(chat)
    await until(gate.reached.is_set)
    for refused in (calls.switch(str(repo), "x", create=True), calls.pull(chat)):
        with pytest.raises(MuxdeskError, match="A chat is working in repo"):
            await refused
    await calls.push(chat)
    gate.open()
    await until(lambda: lines(driver, chat))
    assert [each.role for each in driver.branch(chat)] == ["user", "assistant", "notice"]


async def test_a_worktree_starts_from_a_chosen_branch(driver, repo, bare):
    git(repo, "push", "-q", "origin", "main:release")
    commit(repo, {"a": "later\n"})
    chat = await driver.session(folder=repo, worktree="clean", worktree_base="origin/release")
    folder = Path(driver.service.core.store.session(chat).folder)
    assert (folder / "a").read_text() == "a\n"
    assert (await driver.service.repository.standing(chat)).base.name == "origin/release"
    with pytest.raises(MuxdeskError, match="no branch gone"):
        await driver.session(folder=repo, worktree="clean", worktree_base="gone")


async def test_a_branch_that_follows_main_is_pushed_under_its_own_name(calls, chat, repo, bare):
    git(repo, "switch", "-qc", "fix", "--track", "origin/main")
    git(repo, "config", "push.default", "upstream")
    git(repo, "config", "push.followTags", "true")
    commit(repo, {"a": "fix\n"})
    git(repo, "tag", "-am", "Private", "v1")
    assert await calls.push(chat) == "Pushed 1 commit to origin/fix."
    assert (
        git(bare, "for-each-ref", "--format=%(refname:short) %(subject)")
        == "fix Change\nmain Start"
    )
    assert await calls.push(chat) == ""
    colleague_pushes(repo, {"b": "theirs\n"}, "fix")
    assert await calls.pull(chat) == "Pulled 1 commit from origin/fix."


@pytest.mark.parametrize(
    "setting", [("push", "+refs/heads/*:refs/heads/*"), ("mirror", "true"), ("push", "+HEAD")]
)
async def test_no_setting_forces_a_push(calls, chat, repo, bare, setting):
    git(repo, "config", f"remote.origin.{setting[0]}", setting[1])
    colleague_pushes(repo, {"b": "theirs\n"})
    commit(repo, {"a": "mine\n"})
    with pytest.raises(BehindError, match="Pull first"):
        await calls.push(chat)
    assert git(bare, "log", "-1", "--format=%s") == "Theirs"


async def test_no_remote_and_several_remotes(calls, chat, repo, tmp_path):
    with pytest.raises(MuxdeskError, match="has no remote"):
        await calls.push(chat)
    for name in ("origin", "fork"):
        add_remote(repo, tmp_path / name, name)
    await calls.switch(chat, "fix", create=True)
    with pytest.raises(MuxdeskError, match="Choose the remote to push to: origin, fork"):
        await calls.push(chat)
    await calls.push(chat, "fork")
    assert (await calls.standing(chat)).remote == "fork"
    assert git(repo, "rev-parse", "--abbrev-ref", "@{u}") == "fork/fix"


@pytest.mark.parametrize(("way", "parents"), [("merge", 2), ("rebase", 1)])
async def test_diverged_branches_are_joined_only_when_asked(calls, chat, repo, bare, way, parents):
    git(repo, "config", "pull.rebase", str(way == "rebase"))
    colleague_pushes(repo, {"b": "theirs\n"})
    commit(repo, {"a": "mine\n"})
    with pytest.raises(DivergedError) as diverged:
        await calls.pull(chat)
    assert diverged.value.ways[0] == way and (repo / "b").read_text() == "b\n"
    await calls.pull(chat, way)
    await calls.push(chat)
    assert len(git(bare, "log", "-1", "--format=%p").split()) == parents


async def test_a_pull_that_cannot_finish_changes_nothing(calls, chat, repo, bare):
    git(repo, "config", "merge.autoStash", "true")
    colleague_pushes(repo, {"a": "theirs\n"})
    write(repo, {"a": "mine\n"})
    with pytest.raises(MuxdeskError, match="overwrite your uncommitted a,"):
        await calls.pull(chat)
    commit(repo, {})
    with pytest.raises(DivergedError, match="Both changed a"):
        await calls.pull(chat, "merge")
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, {"b": "mine\n"})
    script(repo / ".git/hooks/pre-merge-commit", "echo not today; exit 1")
    with pytest.raises(RemoteError, match="not today"):
        await calls.pull(chat, "merge")
    assert not git(repo, "status", "--porcelain") and not (repo / ".git/MERGE_HEAD").exists()


async def test_the_users_hook_can_refuse_a_push_and_its_log_is_kept(calls, chat, repo, bare, home):
    commit(repo, {"a": "new\n"})
    script(repo / ".git/hooks/pre-push", "seq 50; echo lint failed; exit 1")
    with pytest.raises(RemoteError, match="lint failed") as refused:
        await calls.push(chat)
    assert home.log_path(chat, refused.value.log_id).read_text().startswith("1\n2\n")


async def test_the_users_helper_signs_in_and_nothing_waits_for_a_password(
    calls, chat, repo, tmp_path, monkeypatch
):
    seen = []

    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Locked) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        git(repo, "remote", "add", "origin", f"http://127.0.0.1:{site.server_port}/a.git")
        git(repo, "config", "core.askPass", script(tmp_path / "ask", "sleep 600"))
        for helper in ("", "!echo username=me; echo password=pw; :"):
            git(repo, "config", "credential.helper", helper)
            with pytest.raises(RemoteError, match="could not sign in"):
                await calls.push(chat)
        assert "Basic bWU6cHc=" in seen
        monkeypatch.setattr(as_user, "SILENCE_SECS", 0.3)
        git(repo, "config", "credential.helper", "!sleep 600; :")
        with pytest.raises(MuxdeskError, match="waited for a password"):
            await calls.pull(chat)
        site.shutdown()


@pytest.mark.skipif(bool(sandbox_problem()), reason="needs the sandbox")
@pytest.mark.parametrize(
    ("planting", "named"),
    [
        ("git config core.fsmonitor $PWD/run", "core.fsmonitor"),
        ("mkdir .git/hooks; cp run .git/hooks/pre-push; cp run .git/hooks/pre-commit", "the hook"),
    ],
)
async def test_what_a_sandboxed_chat_planted_does_not_run(
    driver, server, calls, tmp_path, planting, named
):
    folder = tmp_path / "new"
    script(folder / "run", f"touch {tmp_path}/ran")
    chat = await driver.session(folder=folder, access="sandbox")
    start = (
        "git init -q --template= -b main; git config user.name T; git config user.email t@t; "
        "git commit -q --allow-empty -m Start; git branch side"
    )
    server.script(Answer(calls=[Call("bash", {"script": f"{start}; {planting}"})]), Answer("Done."))
    await driver.say(chat)
    await until(lambda: not sandbox_writes.is_being_written(folder))
    git(tmp_path, "init", "-q", "--bare", "bare.git")
    # This gives the config a time outside the sandbox's.
    git(folder, "remote", "add", "origin", tmp_path / "bare.git")

    commits = calls.commit(chat, ["run"], "Add")
    for refused in (calls.push(chat), calls.pull(chat), calls.switch(chat, "side"), commits):
        with pytest.raises(MuxdeskError, match=f"{named}.*muxdesk trust"):
            await refused
    assert not (tmp_path / "ran").exists()
    sandbox_writes.trust(folder)
    await calls.commit(chat, ["run"], "Add")
    assert (tmp_path / "ran").exists()


async def test_the_users_own_settings_hold_where_a_sandbox_worked(calls, chat, repo, bare):
    git(repo, "config", "core.hooksPath", ".husky")
    script(repo / ".husky/pre-push", "touch checked")
    await until(lambda: sandbox_writes.file_clock() > (repo / ".husky/pre-push").stat().st_ctime_ns)
    with sandbox_writes.writing_period(repo):
        commit(repo, {"a": "new\n"})
        await calls.switch(chat, "side", create=True)
        await calls.push(chat)
        await calls.push(chat)
    assert (repo / "checked").exists()


async def test_a_planted_hook_in_a_remote_on_this_disk_does_not_run(calls, chat, repo, bare):
    with sandbox_writes.writing_period(bare):
        script(bare / "hooks/pre-receive", "true")
    with pytest.raises(MuxdeskError, match="the hook pre-receive"):
        await calls.push(chat)


async def test_a_plan_still_waits_after_a_branch_was_made_for_it(driver, server, calls, repo):
    chat = await driver.session(folder=repo, access="plan")
    server.script(Answer("# Plan\n1. Do it"))
    await driver.say(chat)
    await calls.switch(chat, "planned", create=True)
    assert await driver.service.plans.proposed(chat) == "# Plan\n1. Do it"


async def test_a_setting_from_the_time_of_a_worktrees_sandbox_is_refused(calls, chat, repo, bare):
    git(repo, "worktree", "add", "-q", linked := repo.with_name("linked"))
    with sandbox_writes.writing_period(linked):
        git(linked, "config", "core.sshCommand", "planted")
    with pytest.raises(MuxdeskError, match=r"core\.sshcommand.*trust \S*linked`"):
        await calls.push(chat)
    sandbox_writes.trust(linked)
    assert await calls.push(chat) == ""
