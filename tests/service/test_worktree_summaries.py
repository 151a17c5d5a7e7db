from dataclasses import astuple
from pathlib import Path

import pytest

from muxdesk.service.api import worktree_summaries
from tests.support.repositories import commit, git, make_repository, write


@pytest.fixture
def repo(driver, tmp_path):
    driver.folder = make_repository(tmp_path / "repo", {"a": "1\n2\n", "logo": "\0"})
    return driver.folder


async def start(driver, how="clean"):
    chat_id = await driver.session(worktree=how)

    async def summary(afresh=True):
        found = await driver.service.worktree_summaries.read([chat_id], [chat_id] * afresh)
        return astuple(found[chat_id])[1:]

    return chat_id, Path((await driver.service.sessions.get(chat_id)).folder), summary


async def test_it_follows_edits_commits_a_merge_and_its_undo(driver, repo):
    chat_id, tree, summary = await start(driver)
    write(tree, {"logo": "\0"})
    assert await summary() == ("empty", 0, 0, 0)
    objects = git(repo, "count-objects")
    write(tree, {"a": "1\nb\nc\n", "-new *\tfile": "x\n"})
    assert await summary() == ("unmerged", 2, 3, 1)
    # Git stores the empty file once, and nothing else.
    assert int(git(repo, "count-objects").split()[0]) <= int(objects.split()[0]) + 1
    assert "??" in git(tree, "status", "--short")
    commit(tree, {"a": "1\nb\nc\n", "-new *\tfile": "x\n"})
    commit(repo, {"elsewhere": "1\n"})
    assert await summary(afresh=False) == ("unmerged", 2, 3, 1)
    await driver.service.worktrees.bring_back(chat_id, "merge")
    assert (await summary(afresh=False))[0] == "merged"
    await driver.service.worktrees.undo_merge(chat_id)
    assert (await summary(afresh=False))[0] == "unmerged"


async def test_a_squash_from_outside_counts_as_merged_until_the_work_goes_on(driver, repo):
    _, tree, summary = await start(driver)
    commit(tree, {"a": "3\n"})
    git(repo, "merge", "--squash", git(tree, "rev-parse", "HEAD").strip())
    git(repo, "commit", "-m", "Squashed")
    assert (await summary())[0] == "merged"
    write(tree, {"b": "more\n"})
    assert (await summary())[0] == "unmerged"


async def test_a_commit_that_was_thrown_away_is_not_merged(driver, repo):
    _, tree, summary = await start(driver)
    commit(tree, {"a": "3\n"})
    git(tree, "reset", "--hard", "HEAD^")
    assert (await summary())[0] == "empty"


async def test_changes_count_from_its_start_and_are_back_only_while_the_source_has_them(
    driver, repo
):
    write(repo, {"a": "mine\n", "notes": "mine\n"})
    chat_id, tree, summary = await start(driver, "with_changes")
    assert (await summary())[0] == "empty"
    write(tree, {"b": "new\n"})
    assert await summary() == ("unmerged", 1, 1, 0)
    await driver.service.worktrees.bring_back(chat_id, "changes")
    assert (await summary(afresh=False))[0] == "brought back"
    (repo / "b").unlink()
    assert (await summary())[0] == "unmerged"


async def test_git_runs_only_after_a_change_and_a_broken_worktree_is_unknown(
    driver, repo, monkeypatch
):
    _, tree, summary = await start(driver)
    await summary()
    with monkeypatch.context() as patched:
        patched.setattr(worktree_summaries, "summarise", lambda *_: pytest.fail("git ran"))
        patched.setattr(worktree_summaries, "_SHARE_OF_TIME", 1e-9)
        assert (await summary(afresh=False))[0] == "empty"
    (tree / ".git").unlink()
    assert (await summary())[0] == "unknown"
