"""Through the real `gh`."""

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.as_user import AsUser
from tests.support.fixtures_forge import HOST, sign_in
from tests.support.repositories import commit, git, make_repository
from tests.support.strict_server import Answer

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def repo(tmp_path, forge):
    files = {"a": "a\n", ".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## Risk\r\n"}
    repo = make_repository(tmp_path / "repo", files)
    forge.host(repo, tmp_path / "bare.git")
    git(repo, "switch", "-qc", "fix")
    commit(repo, {"a": f"rounded\ntoken = {KEY}\n"}, f"Round the tax\n\nWith {KEY}.")
    return repo


@pytest.fixture
async def chat(driver, repo):
    return await driver.session(folder=repo)


@pytest.fixture
async def opened(service, chat):
    await service.repository.push(chat)
    return await service.pull_requests.create(chat, "main", "-x $(y)", "@a é", draft=True)


async def test_a_draft_follows_the_template_is_masked_and_is_paid_for(service, server, chat):
    server.script(Answer("# Round the tax\n\n## Risk\nNone."))
    assert await service.pull_requests.draft(chat, "main") == ("Round the tax", "## Risk\nNone.")
    sent = str(server.requests[0].body)
    assert "<template>\\n## Risk\\n" in sent and "+rounded" in sent and KEY not in sent
    assert (await service.context.usage(chat)).main.cost > 0
    plain = await service.pull_requests.draft(chat, "main", by_model=False)
    assert plain == ("Round the tax", "With [secret].\n\n## Risk")


async def test_it_is_opened_as_written_and_a_refusal_gives_the_reason(driver, forge, chat, opened):
    sent = {"head": "fix", "base": "main", "title": "-x $(y)", "body": "@a é", "draft": True}
    assert forge.pulls[0]["sent"] == sent
    assert driver.branch(chat)[-1].text == f"Opened pull request #1 into main: {opened.url}"
    with pytest.raises(MuxdeskError, match="already exists"):
        await driver.service.pull_requests.create(chat, "main", "Again", "")


async def test_opening_never_pushes(service, forge, chat):
    with pytest.raises(MuxdeskError, match="head is invalid"):
        await service.pull_requests.create(chat, "main", "Title", "")
    assert git(forge.bare, "branch", "--format=%(refname:short)") == "main"


async def test_a_forks_goes_to_the_project(service, forge, chat, repo, tmp_path):
    git(repo, "remote", "rename", "origin", "upstream")
    forge.host(repo, tmp_path / "fork.git", "me/shop", "fork")
    await service.repository.push(chat, "fork")
    await service.pull_requests.create(chat, "main", "Title", "")
    assert (forge.paths, forge.pulls[0]["sent"]["head"]) == (["/repos/acme/shop/pulls"], "me:fix")


async def test_a_failed_checks_log_is_filtered_masked_and_kept(driver, server, forge, chat, opened):
    noise = [f"tests/test_cart.py::test_{n} PASSED" for n in range(4000)]
    log = [*noise[:2000], f"E   AssertionError: tax is 3, with {KEY}", *noise[2000:], "1 failed"]
    for number in range(120):
        forge.add_run(f"lint {number}", "success")
    forge.add_run("tests", "failure", "".join(f"2026-01-02T03:04:05.0Z {each}\n" for each in log))
    forge.add_run("wiped", "timed_out")
    forge.statuses.append({"context": "deploy", "state": "pending", "target_url": None})
    calls = driver.service.pull_requests
    found = (await calls.proposal(chat)).existing
    assert [each.name for each in found.checks[:3]] == ["tests", "wiped", "deploy"]
    assert found.summary == "2 checks failed"
    with pytest.raises(MuxdeskError, match="Not Found"):
        await calls.send_log(chat, found.checks[1])

    server.script(Answer("Fixed."))
    await calls.send_log(chat, found.checks[0])
    await driver.ended(chat)
    (result,), sent = driver.results(chat), str(server.requests[0].body)
    assert "tax is 3" in sent and KEY not in sent and len(result.content) < 8000
    assert driver.home.log_path(chat, result.log_id).read_text().splitlines() == log


@pytest.mark.parametrize(
    ("token", "why"), [("", "not signed in"), ("old", "no longer"), (None, "not installed")]
)
async def test_without_gh_there_is_the_compare_page(
    service, chat, tmp_path, monkeypatch, token, why
):
    sign_in(tmp_path / "gh", token)
    if token is None:
        monkeypatch.setattr(AsUser, "find", lambda *_: None)
    assert why in (await service.pull_requests.proposal(chat)).without_gh
    page = await service.pull_requests.page(chat, "main", "T", "B")
    assert page.url == f"http://{HOST}/acme/shop/compare/main...fix?expand=1&title=T&body=B"
