import pytest

from muxdesk.base.errors import MuxdeskError
from tests.support.repositories import commit, git, make_repository, write
from tests.support.strict_server import Answer


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "repo", {name: f"{name}\n" for name in ("a", "b", "pkg/c")})


@pytest.fixture
async def chat(driver, repo):
    return await driver.session(folder=repo / "pkg")


def hook(repo, script):
    write(repo, {".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o700)


async def test_only_the_chosen_files_are_committed(service, chat, repo, home):
    write(repo, {"a": "staged, not chosen\n", "*": "", "-it's $(new)": "", "not chosen": ""})
    git(repo, "add", "a")
    git(repo, "mv", "b", "moved")
    (repo / "pkg/c").unlink()
    hook(repo, "echo checked $(git ls-files 'mov*')")
    chosen = ["*", "-it's $(new)", "moved", "pkg/c"]
    done = await service.repository.commit(chat, chosen, "Do `it`\n\n#1 stays")

    assert done.commit == git(repo, "rev-parse", "HEAD")
    assert git(repo, "log", "-1", "--format=%B") == "Do `it`\n\n#1 stays"
    assert git(repo, "status", "--porcelain") == 'M  a\n?? "not chosen"'
    assert "checked moved" in home.log_path(chat, done.log_id).read_text()


async def test_a_refusing_hook_leaves_the_index_as_it_was(service, chat, repo):
    write(repo, {"a": "changed\n", "new": ""})
    hook(repo, "echo a:1: too long; exit 1")
    done = await service.repository.commit(chat, ["a", "new"], "Try")

    assert (done.commit, done.tail) == (None, "a:1: too long")
    assert git(repo, "status", "--porcelain") == " M a\n?? new"


async def test_the_first_commit_of_a_repository(driver, service, tmp_path):
    repo = make_repository(tmp_path / "empty")
    write(repo, {"a": "", "b": ""})
    assert (await service.repository.commit(await driver.session(folder=repo), ["a"], "One")).commit
    assert git(repo, "ls-files") == "a"


async def test_a_merge_is_committed_whole(service, chat, repo):
    git(repo, "switch", "-qc", "side")
    commit(repo, {"a": "side\n", "b": "side\n"})
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "--no-ff", "--no-commit", "side")
    with pytest.raises(MuxdeskError, match="every staged file"):
        await service.repository.commit(chat, ["a"], "Merge")
    await service.repository.commit(chat, ["a", "b"], "Merge")
    assert len(git(repo, "log", "-1", "--format=%p").split()) == 2


@pytest.mark.parametrize(
    ("paths", "message", "reason"),
    [([], "m", "at least one"), (["b"], "m", "b has no uncommitted"), (["a"], " \n", "a message")],
)
async def test_what_cannot_be_committed_is_explained(service, chat, repo, paths, message, reason):
    write(repo, {"a": "changed\n"})
    with pytest.raises(MuxdeskError, match=reason):
        await service.repository.commit(chat, paths, message)


async def test_a_draft_sees_the_chosen_changes_and_stays_out_of_the_chat(
    driver, server, chat, repo
):
    write(repo, {"a": "small fix\n", "b": "not chosen\n", "huge.lock": "pin\n" * 100_000})
    server.script(Answer("```text\nFix a\n```"))
    draft = await driver.service.repository.draft_message(chat, ["huge.lock", "a"])

    sent = str(server.requests[0].body)
    assert draft == "Fix a"
    assert "+small fix" in sent and "Start" in sent and "not chosen" not in sent
    assert len(sent) < 40_000
    assert not driver.branch(chat)


async def test_a_draft_gets_no_secret_and_no_denied_file(driver, server, chat, repo):
    denial = '{"permissions": {"deny": ["Read(b)"]}}'
    files = {"a": "db_password: Q8agOMTNwncxvjcn7Lk2\n", ".env": "DB_PASSWORD=ioK6cPTt9iOqHOBSWhge"}
    write(repo, {**files, "b": "private", ".claude/settings.json": denial})
    await driver.service.repository.draft_message(chat, ["a", "b", ".env"])
    sent = str(server.requests[0].body)
    assert "DB_PASSWORD" in sent
    assert not any(each in sent for each in ("Q8agOMTN", "ioK6cPTt", "private"))


async def test_the_model_hears_of_untracked_files_that_git_is_told_to_hide(
    driver, server, chat, repo
):
    git(repo, "config", "status.showUntrackedFiles", "no")
    write(repo, {"new": ""})
    await driver.say(chat)
    assert "1 untracked" in server.requests[0].text


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_chosen_hunks_leave_the_rest_as_it_was(driver, server, service, chat, repo, line_end):
    def text(*changed):
        return "".join(f"{'new ' * (n in changed)}{n}\n" for n in range(60))

    def put(*changed):
        (repo / "a").write_text(text(*changed), newline=line_end)

    git(repo, "config", "core.autocrlf", str(line_end != "\n"))
    put()
    commit(repo, {})
    put(50)
    write(repo, {"b": "staged\n"})
    git(repo, "add", "a", "b")
    put(5, 25, 50)
    write(repo, {"new": "whole\n"})
    (repo / "pkg/c").unlink()
    first = (await service.repository.difference(chat, "a")).parts[0].hunks[0]
    paths, hunks = ["a", "new", "pkg/c"], {"a": [block.id for block in first]}
    server.script(Answer("Part"))
    await service.repository.draft_message(chat, paths, hunks)
    assert "+new 5" in str(server.requests[0].body) and "new 25" not in str(server.requests[0].body)

    hook(repo, "test -e .git/fine")
    assert not (await service.repository.commit(chat, paths, "Part", hunks)).commit
    assert git(repo, "status", "--porcelain") == "MM a\nM  b\n D pkg/c\n?? new"
    write(repo, {".git/fine": ""})
    done = await service.repository.commit(chat, paths, "Part", hunks)
    assert (git(repo, "show", "HEAD:a"), git(repo, "show", ":a")) == (
        text(5)[:-1],
        text(5, 50)[:-1],
    )
    assert (repo / "a").read_text() == text(5, 25, 50)
    assert git(repo, "status", "--porcelain") == "MM a\nM  b"
    assert [each.text for each in driver.branch(chat)] == [
        f"Committed {done.commit[:8]} on main: Part"
    ]
    with pytest.raises(MuxdeskError, match="a has changed since you chose"):
        await service.repository.commit(chat, ["a"], "Again", hunks)
