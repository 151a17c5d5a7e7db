"""System 1 on each path from a command to the model, through the loopback server."""

import asyncio
import json
import re

import pytest

from tests.support.shell_session import NOISY, gate, until
from tests.support.strict_server import Answer, Gate


@pytest.fixture
def shell(shell):
    shell.configure("experiments", system1=True)
    shell.configure("system1", timeout_secs=100)
    shell.change_session(model="llamacpp:local")
    return shell


def keep(start, end, **options):
    return Answer(json.dumps({"keep_ranges": [{"start": start, "end": end}]}), **options)


def keep_the_number(received):
    found = re.search(r"(\d+)\| ONLY_RELEVANT_NUMBER", received.text)
    return keep(int(found[1]), int(found[1]))


@pytest.mark.parametrize("path", ["bash", "bash_output", "running", "completed"])
async def test_every_path_is_filtered_with_the_full_logs_line_numbers(shell, server, path):
    server.respond_with(keep_the_number)
    noise = f"{NOISY} --bursts 1 --number 4711"
    if path == "bash":
        result = await shell.bash(f"echo first; {noise}")
    else:
        process_id = await shell.start(f"echo first; {gate()}; {noise}; {gate('end')}")
        await shell.call("bash_output", process_id=process_id, timeout_secs=30)
        shell.open_gate()
        await shell.printed(process_id, 122)
        if path == "bash_output":
            result = await shell.call(path, process_id=process_id, timeout_secs=30)
        elif path == "running":
            result = await shell.call("task_await", timeout_secs=0)
        else:
            shell.open_gate("end")
            result = await shell.call("task_await")

    (record,) = result.outputs
    assert record.method == "system1", record.failure
    assert any(first <= 62 <= last for first, last in record.kept)
    assert "ONLY_RELEVANT_NUMBER=4711" in result.content
    assert result.content.count("noise ") < 5


@pytest.mark.parametrize("tool", ["bash", "bash_output", "task_await"])
async def test_the_caller_can_ask_for_everything_or_for_certain_words(shell, server, tool):
    async def read(**wishes):
        script = f"{NOISY}; echo 'a lone heron'; {NOISY}"
        if tool == "bash":
            return (await shell.bash(script, **wishes)).content
        process_id = await shell.start(script)
        await shell.ended(process_id)
        named = {"process_id": process_id} if tool == "bash_output" else {}
        return (await shell.call(tool, **named, **wishes)).content

    shell.configure("output", asked_bytes=64 * 1024)
    assert (await read(output="full")).count("noise ") == 720 and not server.requests
    server.script(keep(1, 1))
    assert "a lone heron" in await read(looking_for="heron")
    assert 'looking for: "heron"' in server.requests[0].last_user_text


async def test_the_tasks_of_one_result_are_filtered_side_by_side(shell, server):
    gates = [Gate(after=0) for _ in range(3)]
    server.script(*(keep(1, 60, gate=each) for each in gates))
    for _ in gates:
        await shell.start(NOISY)
    waiting = asyncio.create_task(shell.call("task_await"))
    await until(lambda: all(each.reached.is_set() for each in gates))
    for each in gates:
        each.open()
    result = await waiting

    assert [record.method for record in result.outputs] == ["system1"] * 3
    assert result.content.count("lines that System 1 chose did not fit]") == 3
    assert len(result.content.encode()) <= shell.settings.system1.max_kept_bytes


async def test_failing_open_on_many_tasks_stays_within_one_budget(shell, server):
    server.respond_with(lambda received: Answer("no ranges here"))
    for _ in range(4):
        await shell.start("seq -f 'step %g' 1200")
    result = await shell.call("task_await")

    assert [bool(record.failure) for record in result.outputs] == [True] * 4
    assert len(result.content.encode()) <= shell.settings.output.unfiltered_bytes


async def test_a_stop_while_filtering_keeps_the_exit_code_and_the_last_lines(shell, server):
    server.script(keep(1, 1, gate=(held := Gate(after=0))))
    running = asyncio.create_task(shell.bash(f"{NOISY}; echo the end; exit 3"))
    await held.wait()
    running.cancel()
    result = await running
    held.open()

    assert (result.status, result.exit_code) == ("stopped", 3)
    assert result.log_id in result.content
    assert result.content.endswith("the end")


async def test_a_read_that_is_stopped_while_filtering_can_be_repeated(shell, server):
    server.script(keep(1, 1, gate=(held := Gate(after=0))))
    await shell.start(f"{NOISY} --number 99")
    reading = asyncio.create_task(shell.call("task_await"))
    await held.wait()
    reading.cancel()
    assert (await reading).status == "stopped"
    held.open()
    server.respond_with(keep_the_number)

    assert "ONLY_RELEVANT_NUMBER=99" in (await shell.call("task_await")).content
