import asyncio
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import ApprovalRule, Decision
from muxdesk.tools.permissions import Denied, Permissions
from tests.support.repositories import git, make_repository


def after_a_while(choice):
    async def answer(request):
        await asyncio.sleep(0.02)
        return choice

    return answer


async def test_allowing_once_shows_the_exact_command_and_asks_again_next_time(desk):
    assert await desk.command("ls  -l") is False
    await desk.command("ls  -l")
    assert [request.detail for request in desk.asked] == ["ls  -l", "ls  -l"]


async def test_a_denial_carries_the_reason_to_the_model(desk):
    desk.answer = Decision("deny", "use make clean")
    with pytest.raises(Denied, match="use make clean"):
        await desk.command("rm -r build")


async def test_parallel_commands_wait_for_one_session_answer(desk):
    desk.answer = after_a_while("session")
    await asyncio.gather(*(desk.command(script) for script in ("ls", "rm x", "make")))
    assert len(desk.asked) == 1


async def test_parallel_commands_are_settled_by_a_rule_saved_while_they_wait(desk):
    desk.answer = after_a_while("always")
    await asyncio.gather(*(desk.command(s) for s in ("git log", "git log -1", "git push")))
    assert [request.prefixes for request in desk.asked] == [("git log",), ("git push",)]


async def test_a_saved_rule_outlives_a_restart_and_ends_when_it_is_removed(desk):
    desk.answer = "always"
    await desk.command("git status")
    assert desk.settings.rules == (ApprovalRule(str(desk.folder), "git status"),)
    desk.settings = replace(desk.settings, rules=())
    await desk.command("git status")
    desk.restart()
    await desk.command("git status -s")
    assert len(desk.asked) == 2


async def test_always_saves_nothing_where_it_was_not_on_offer(desk):
    desk.answer = "always"
    await desk.command("bash -c ls")
    assert "always" not in desk.asked[0].choices
    assert desk.settings.rules == ()


async def test_a_rule_that_cannot_be_saved_is_reported_and_the_command_runs(desk):
    def refuse(rule):
        raise MuxdeskError("The disk is full.")

    desk.permissions, desk.answer = Permissions(refuse), "always"
    await desk.command("ls")
    assert "The disk is full." in desk.events[0].text


async def test_a_stopped_question_lets_the_next_one_through(desk):
    desk.answer = lambda request: asyncio.Event().wait()
    waiting = asyncio.create_task(desk.command("ls"))
    while not desk.asked:
        await asyncio.sleep(0.001)
    waiting.cancel()
    desk.answer = "once"
    await desk.command("pwd")
    assert desk.asked[-1].detail == "pwd"


async def test_a_session_grant_covers_neither_another_folder_nor_files(desk, tmp_path):
    desk.answer = "session"
    await desk.command("ls")
    await desk.write("a", "1")
    await desk.write("b", "1")
    desk.folder = tmp_path
    await desk.command("ls")
    assert [request.detail_kind for request in desk.asked] == ["command", "diff", "command"]


async def test_full_access_never_asks(desk, tmp_path):
    desk.update(access="full")
    assert await desk.command("rm x") is False
    await desk.write(tmp_path / "outside", "1")
    await desk.permissions.for_mcp("git", "commit", {}, desk.context())
    assert desk.asked == []


async def test_chat_only_refuses_every_kind_of_call(desk):
    desk.update(access="chat")
    desk.put("a", "1")
    mcp = desk.permissions.for_mcp("git", "status", {}, desk.context())
    for call in (desk.command("ls"), desk.read("a"), desk.write("b", "1"), mcp):
        with pytest.raises(Denied, match="chat only"):
            await call
    assert desk.asked == []


async def test_sandbox_mode_runs_commands_confined_and_writes_in_the_folder_unasked(desk):
    desk.update(access="sandbox")
    assert await desk.command("rm x") is True
    await desk.write("src/a.py", "1")
    assert desk.asked == []


async def test_leaving_the_sandbox_asks_whatever_was_allowed_before(desk):
    for desk.answer in ("always", "session"):
        await desk.command(f"pytest; {desk.answer}")
    desk.update(access="sandbox")
    desk.asked.clear()
    for _ in range(2):
        assert await desk.command("pytest", outside_sandbox=True) is False
    assert [request.choices for request in desk.asked] == [("once", "deny")] * 2


@pytest.mark.parametrize("access", ["ask", "sandbox"])
@pytest.mark.parametrize("name", ["../secret", "link", "folder-link/secret", "../project-2/secret"])
async def test_files_outside_the_folder_ask_with_symlinks_resolved(desk, access, name):
    desk.update(access=access)
    desk.answer = "deny"
    desk.put("../project-2/secret", "password")
    (desk.folder / "link").symlink_to(desk.put("../secret", "password"))
    (desk.folder / "folder-link").symlink_to(desk.folder.parent)
    for call in (desk.read(name), desk.edit(name, "passw0rd", "x"), desk.write(name, "x")):
        with pytest.raises(Denied):
            await call
    assert (desk.folder / name).read_text() == "password"
    assert desk.asked[0].title == f"Read {(desk.folder / name).resolve()}, outside the folder?"


async def test_a_dangling_link_cannot_create_a_file_outside_the_sandbox(desk):
    desk.update(access="sandbox")
    desk.answer = "deny"
    (desk.folder / "link").symlink_to("../new")
    with pytest.raises(Denied):
        await desk.write("link", "x")
    assert not (desk.folder.parent / "new").exists()


async def test_a_folder_swapped_for_a_link_after_the_check_is_not_followed(desk, tmp_path):
    (desk.folder / "sub").mkdir()

    def swap(request):
        (desk.folder / "sub").rmdir()
        (desk.folder / "sub").symlink_to(tmp_path)
        return "once"

    desk.answer = swap
    with pytest.raises(MuxdeskError, match="not a directory"):
        await desk.write("sub/new", "x")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "name",
    [
        *(".git/hooks/pre-commit", ".git/commondir", "lib/.GIT/config", ".mcp.json", "hooks/x"),
        *(".husky/_/pre-commit", "app/.vscode/tasks.json", ".claude/settings.local.json"),
        *("checks/pre-commit", "shared.conf", "inner/own-checks/pre-push"),
    ],
)
async def test_files_that_run_code_outside_the_sandbox_always_ask(desk, name):
    git(make_repository(desk.folder), "config", "includeIf.onbranch:x.path", "../shared.conf")
    git(desk.folder, "config", "--global", "core.hooksPath", "checks")
    git(make_repository(desk.folder / "inner"), "config", "core.hooksPath", "own-checks")
    (desk.folder / ".git/hooks").symlink_to("../hooks")
    desk.update(access="sandbox")
    desk.answer = "deny"
    with pytest.raises(Denied):
        await desk.write(name, "x")
    assert desk.asked[0].choices == ("once", "deny")


async def test_a_home_folder_session_asks_for_credentials_settings_and_start_up_files(desk):
    desk.folder = Path.home()
    desk.update(access="sandbox", folder=str(desk.folder))
    desk.answer = "deny"
    desk.put(".ssh/id_ed25519", "key")
    for call in (
        desk.read("~/.ssh/id_ed25519"),
        desk.read(desk.home.database),
        desk.write(desk.home.settings_file, "[tools]\naccess = 'full'"),
        desk.write(".bashrc", "x"),
    ):
        with pytest.raises(Denied):
            await call


async def test_a_session_reads_its_own_logs_and_scratch_folder_but_no_other_logs(desk):
    desk.folder = desk.home.scratch(desk.session.id)
    desk.update(access="sandbox", folder=None)
    desk.answer = "deny"
    own = desk.put(desk.home.log_path(desk.session.id, "log_1"), "mine")
    await desk.write("note", "x")
    assert (await desk.read(own)).content == "1| mine"
    with pytest.raises(Denied):
        await desk.edit(own, "mine", "forged")
    with pytest.raises(Denied):
        await desk.read(desk.put(desk.home.log_path("ses_other", "log_1"), "theirs"))


async def test_a_session_grant_outside_covers_reads_of_that_folder_and_writes_of_that_file(desk):
    desk.answer = "session"
    for name in ("../lib/a", "../lib/b", "../other/c"):
        await desk.read(desk.put(name, "1"))
    for name, content in (("../lib/a", "2"), ("../lib/a", "3"), ("../lib/b", "2")):
        await desk.write(name, content)
    assert [request.title.split()[0] for request in desk.asked] == ["Read"] * 2 + ["Write"] * 2


@pytest.mark.parametrize("access", ["ask", "sandbox"])
async def test_mcp_calls_ask_and_a_session_grant_covers_one_tool(desk, access):
    desk.update(access=access)
    desk.answer = "session"
    for tool in ("status", "status", "reset"):
        await desk.permissions.for_mcp("git", tool, {"path": "é"}, desk.context())
    assert [request.title for request in desk.asked] == [
        "Call status on git?",
        "Call reset on git?",
    ]
    assert '"path": "é"' in desk.asked[0].detail


async def test_a_question_says_what_a_session_answer_would_cover(desk, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere").resolve() / "notes.txt"
    context = desk.context("any", {})
    await desk.command("make")
    await desk.permissions.for_file(desk.folder / "a.txt", context, diff="+x")
    await desk.permissions.for_file(elsewhere, context)
    await desk.permissions.for_file(elsewhere, context, diff="+x")
    await desk.permissions.for_mcp("git", "log", {}, context)
    assert [request.session_covers for request in desk.asked] == [
        "every command",
        "every write in this folder",
        f"reads in {elsewhere.parent}",
        f"writes to {elsewhere}",
        "every call to log on git",
    ]


async def test_waiting_for_another_call_s_answer_does_not_count_as_the_tool_s_time(desk):
    answered, restarts = [], []

    async def answer(request):
        await asyncio.sleep(0.02)
        answered.append(request)
        return "session"

    @contextmanager
    def waiting():
        yield
        restarts.append(len(answered))

    desk.answer = answer
    first = desk.context("any", {})
    second = replace(first, waiting=waiting)
    await asyncio.gather(*(desk.permissions.for_mcp("a", "b", {}, c) for c in (first, second)))
    assert restarts == [1]


async def test_a_command_that_goes_beyond_its_rule_asks_and_says_so(desk):
    desk.answer = "always"
    await desk.command("git log")
    await desk.command("git log -1 --output=../.bashrc")
    assert "its rule does not cover" in desk.asked[1].title
    assert "always" not in desk.asked[1].choices


async def test_one_grant_can_be_revoked_and_the_others_stay(desk):
    shown = []
    desk.permissions, desk.answer = Permissions(print, shown.append), "session"
    await desk.command("make")
    await desk.write("a", "1")
    desk.permissions.revoke_grants(shown[0][0])
    desk.answer = "once"
    await desk.write("b", "1")
    await desk.command("make")
    assert [request.detail_kind for request in desk.asked] == ["command", "diff", "command"]
    labels = [[grant.label for grant in grants] for grants in shown]
    assert labels == [["all commands"], ["all commands", "all edits"], ["all edits"]]
