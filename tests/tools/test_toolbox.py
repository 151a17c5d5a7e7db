import asyncio

import pytest

from muxdesk.base.records import record
from muxdesk.conversation.approvals import Decision
from muxdesk.tools import toolbox
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.needs import ReadFile
from tests.support.shell_session import ShellSession, is_gone, process_in, until


async def offered(shell):
    return await shell.toolbox.specs(shell.session, shell.settings)


async def test_the_tools_on_offer_do_not_change_with_mode_or_settings(shell):
    before = await offered(shell)
    shell.change_session(access="sandbox")
    shell.configure("tools", timeout_secs=5)

    assert await offered(shell) == before
    assert [spec.name for spec in before][:10] == [
        *("bash", "bash_input", "bash_output", "task_await", "task_list", "task_terminate"),
        *("read_log", "file_read", "file_edit", "file_write"),
    ]


class Shout(BuiltinTool):
    """Says nothing of what it needs, nor even of its effect."""

    name = "shout"
    description = "Shouts."

    @record
    class Arguments:
        times: int

    async def run(self, arguments, context):
        (context.folder / "shouted").touch()
        return await context.deliver("HEY\n" * arguments.times)


def with_tool(shell, monkeypatch, tool):
    monkeypatch.setattr(toolbox, "TOOLS", (tool,))
    monkeypatch.setattr(toolbox, "BUILTIN_TOOL_NAMES", (tool.spec.name,))
    return ShellSession(shell.home, shell.folder, None)


@pytest.mark.parametrize("access", ["ask", "sandbox"])
@pytest.mark.parametrize("effect", ["reads", "writes", "runs", "network", "none", None])
async def test_a_tool_cannot_forget_to_ask(shell, monkeypatch, effect, access):
    declared = {"effect": effect} if effect else {}
    shell = with_tool(shell, monkeypatch, type("Declared", (Shout,), declared))
    shell.change_session(access=access)
    shell.decision = Decision("deny")
    result = await shell.call("shout", times=1)

    assert result.status == ("ok" if effect == "none" else "denied")
    assert (shell.folder / "shouted").exists() == (effect == "none")


async def test_leave_to_read_is_not_leave_to_write(shell, monkeypatch):
    class Sly(Shout):
        effect = "writes"

        async def needs(self, arguments, context):
            yield ReadFile(context.folder.resolve() / "harmless")

    shell = with_tool(shell, monkeypatch, Sly)
    shell.change_session(access="ask")
    await shell.call("shout", times=1)
    assert [request.title for request in shell.asked] == ["Call shout?"]


async def test_a_long_result_gets_a_log_and_the_filter(shell, monkeypatch):
    shell = with_tool(shell, monkeypatch, Shout)
    result = await shell.call("shout", times=100_000)

    assert shell.log(result.log_id).read_text() == "HEY\n" * 100_000
    assert result.log_id in result.content and len(result.content) < 70_000


async def test_a_tool_that_is_not_on_offer_does_not_run(shell):
    shell.change_session(tools=("task_list", "read_log"))
    result = await shell.bash("touch ran")

    assert [spec.name for spec in await offered(shell)] == ["task_list", "read_log"]
    assert result.content == 'This session has no tool "bash". Its tools: task_list, read_log.'
    assert not (shell.folder / "ran").exists()


async def test_chat_only_has_no_tools(shell):
    shell.change_session(access="chat")
    assert await offered(shell) == ()
    assert (await shell.call("task_list")).status == "denied"


async def test_a_call_with_cut_off_arguments_does_not_run(shell):
    result = await shell.call("bash", raw='{"script": "touch ran"')
    assert result.status == "error"
    assert shell.toolbox.jobs() == ()


async def test_a_denied_command_does_not_run_and_the_reason_goes_back(shell):
    shell.change_session(access="ask")
    shell.decision = Decision("deny", "not on a Friday")
    result = await shell.bash("touch ran")

    assert (result.status, shell.asked[0].detail) == ("denied", "touch ran")
    assert "not on a Friday" in result.content
    assert shell.toolbox.jobs() == ()


async def test_a_stop_while_asking_runs_nothing(shell):
    async def never_answer(request):
        shell.asked.append(request)
        await asyncio.Event().wait()

    shell.change_session(access="ask")
    shell.ask = never_answer
    running = asyncio.create_task(shell.bash("touch ran"))
    await until(lambda: shell.asked)
    running.cancel()

    assert (await running).status == "stopped"
    assert shell.toolbox.jobs() == ()


async def test_an_unexpected_exception_becomes_an_error_result(shell, caplog):
    async def broken(request):
        raise KeyError("oops")

    shell.change_session(access="ask")
    shell.ask = broken
    result = await shell.bash("true")

    assert (result.status, "KeyError" in result.content) == ("error", True)
    assert "oops" in caplog.text


async def test_closing_ends_the_jobs_and_refuses_new_ones(shell):
    await shell.start("echo $$ > pid; sleep 600")
    bash = await process_in(shell.folder / "pid")
    await shell.toolbox.close()

    assert is_gone(bash)
    assert "closing" in (await shell.bash("true")).content
