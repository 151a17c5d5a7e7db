import asyncio
import json
import re

import pytest

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.protocol.settings.experiments.system1 import System1Settings
from muxdesk.providers.retries import RetryPolicy
from muxdesk.storage.settings import Settings
from muxdesk.system1.output_filter import OutputFilter
from tests.support.planted_logs import WORDS
from tests.support.strict_server import Answer, Gate

MAIN, SIDE = "anthropic:claude-main", "ollama:small"
ERROR = "pay.c:9:2: error: unknown type name 'money'"


def noise(count):
    return [" ".join(WORDS[(n * k) % len(WORDS)] for k in range(1, 8)) for n in range(count)]


def keep(*ranges):
    return Answer(json.dumps({"keep_ranges": [{"start": a, "end": b} for a, b in ranges]}))


@pytest.fixture
def run(gateway):
    def filtered(output, branch=(), session_model=MAIN, **system1):
        settings = Settings(
            experiments=ExperimentSettings(system1=True),
            system1=System1Settings(**{"model": SIDE, "timeout_secs": 60, **system1}),
        )
        return OutputFilter(gateway).filter(
            output, settings=settings, session_model=session_model, branch=branch
        )

    return filtered


@pytest.mark.parametrize("count", [100, 30_000])
async def test_the_hidden_number_comes_through_and_the_noise_stays_out(
    run, server, output_of, count
):
    def pick(received):
        number = int(re.search(r"(\d+)\| ONLY_RELEVANT", received.text)[1])
        return keep((number, number))

    server.respond_with(pick)
    lines = noise(count)
    lines[count // 2] = "ONLY_RELEVANT_NUMBER=4821"
    result = await run(output_of(lines, exit_code=0))
    assert result.text.split("\n")[:3] == [
        f"[lines 1-{count // 2} omitted]",
        "ONLY_RELEVANT_NUMBER=4821",
        f"[lines {count // 2 + 2}-{count} omitted]",
    ]
    assert len(server.requests[0].last_user_text.encode()) < 25 * 1024
    record = result.record
    assert (record.method, record.model, record.failure) == ("system1", SIDE, None)
    assert record.usage.input_tokens > 0 and record.seconds > 0


async def test_the_request_has_the_goal_and_intent_and_nothing_else_of_the_chat(
    run, server, output_of
):
    thought = Reasoning("private thought", {"signature": "s"}, MAIN, "print")
    branch = [
        Message("user", (Text("Fix the build"), Attachment("a.txt", "attached text"))),
        Message("assistant", (thought, Text("I will run make"), ToolCall("c", "bash", "{}"))),
    ]
    server.script(keep((1, 1)))
    await run(output_of(noise(50), "make -k", 2), branch)
    [request] = server.requests
    assert (request.model_id, request.effort, request.tools) == (SIDE, "off", [])
    for said in ("Fix the build", "I will run make", "make -k", "Exit code: 2", "\n50| "):
        assert said in request.last_user_text
    assert "private" not in request.text and "attached text" not in request.text


async def test_each_call_of_a_reply_brings_its_own_intent(run, server, output_of):
    parts = (Text("First the build"), ToolCall("a", "bash", "{}"), Text("Then the docs"))
    server.script(keep((1, 1)))
    output = output_of(noise(50), call_id="a", intent="Compile pay", looking_for="the linker")
    await run(output, [Message("assistant", (*parts, ToolCall("b", "bash", "{}")))])
    asked = server.requests[0].last_user_text
    assert all(said in asked for said in ("First the build", "Compile pay", "the linker"))
    assert "Then the docs" not in asked


@pytest.mark.parametrize("count", [200, 900])
async def test_a_pick_of_nearly_all_is_sent_whole(run, server, output_of, count):
    server.script(keep((2, count - 3)))
    result = await run(output_of(noise(count), exit_code=0))
    assert (result.text, result.record.method) == ("\n".join(noise(count)), "system1")


async def test_data_in_doubt_goes_to_the_model_and_is_whole_if_that_fails(run, server, output_of):
    rows = [f"order {n} of {line}" for n, line in enumerate(noise(500))]
    server.script(Answer(fault="unauthorized"))
    result = await run(output_of(rows, "python orders.py", 0))
    assert result.text == "\n".join(rows) and result.record.failure


async def test_the_model_reads_a_late_failure_whole(run, server, output_of):
    steps = [f"    {word} = load(shelf)" for word in WORDS[:12]]
    later = ["____ test_tax ____", *steps, "E   KeyError: 'rate'"]
    log = [*noise(900), "____ test_a ____", "E   assert 0", "=== RUN", *noise(900), *later]
    server.script(keep((1, 1)))
    await run(output_of([*log, *noise(900)]))
    assert "\n".join(later) in re.sub(r"(?m)^\d+\| ", "", server.requests[0].last_user_text)


async def test_it_defaults_to_the_sessions_model_at_its_own_clamped_level(
    run, gateway, server, output_of
):
    server.script(keep((1, 1)))
    result = await run(output_of(noise(50)), session_model=SIDE, model="", thinking="xhigh")
    highest = gateway.facts(SIDE).levels[-1]
    assert (server.requests[0].model_id, server.requests[0].effort) == (SIDE, highest)
    assert result.record.thinking == highest


@pytest.mark.parametrize(("count", "command"), [(10, "make"), (300, "cat a.c")])
async def test_short_or_asked_for_output_makes_no_call(run, server, output_of, count, command):
    assert (await run(output_of(noise(count), command))).text == "\n".join(noise(count))
    assert not server.requests


async def test_sure_lines_survive_wrong_and_greedy_ranges(run, server, output_of):
    lines = noise(300)
    lines[250], lines[280] = ERROR, "CONFLICT (content): Merge conflict in pay.c"
    server.script(keep((1, 200)))
    result = await run(output_of(lines))
    assert ERROR in result.text and lines[280] in result.text
    assert 40 < result.record.kept_lines < 200 and len(result.text) <= 6 * 1024
    assert (
        f"[{202 - result.record.kept_lines} of the lines that System 1 chose did not fit]"
        in result.text
    )


@pytest.mark.parametrize("exit_code", [0, None])
async def test_a_compilers_error_survives_without_a_failing_exit_code(
    run, server, output_of, exit_code
):
    lines = [*noise(300), "done"]
    lines[250] = ERROR
    server.script(keep((1, 3)))
    result = await run(output_of(lines, "make; echo done", exit_code))
    assert ERROR in result.text and result.record.kept_lines == 4


async def test_the_original_is_sent_if_filtering_saves_nothing(run, server, output_of):
    server.script(keep((1, 10)))
    result = await run(output_of(noise(12)))
    assert (result.text, result.record.method) == ("\n".join(noise(12)), "whole")
    assert result.record.usage is not None


async def test_an_answer_filed_as_reasoning_counts_when_thinking_is_off(run, server, output_of):
    server.script(Answer(reasoning='{"keep_ranges": [{"start": 3, "end": 4}]}', stop="length"))
    result = await run(output_of(noise(200)))
    assert (result.record.method, result.record.kept) == ("system1", ((3, 4),))


@pytest.mark.parametrize(
    ("answer", "system1", "reason"),
    [
        (Answer("I cannot help with that."), {}, "no valid line ranges"),
        (keep((9000, 9001)), {}, "no valid line ranges"),
        (Answer(reasoning="On and on", stop="length"), {"thinking": "low"}, "ran out of tokens"),
        (Answer(fault="server_error"), {}, "500|server"),
        (Answer("{}", gate=Gate(after=0)), {"timeout_secs": 0.1}, "timed out after 0.1 s"),
        (Answer(), {"model": "nowhere:small"}, "nowhere"),
    ],
)
async def test_any_failure_sends_the_original_and_says_why(
    run, server, output_of, answer, system1, reason
):
    server.script(answer)
    result = await run(output_of(noise(200)), **system1)
    assert result.text == "\n".join(noise(200))
    assert re.search(reason, result.record.failure)
    assert len(server.requests) <= 1


async def test_a_call_that_breaks_off_still_has_its_tokens_counted(run, server, output_of):
    server.script(Answer("{} " * 40, fault="overloaded"))
    record = (await run(output_of(noise(200)), model="anthropic:claude-haiku-5-5")).record
    assert record.failure and record.usage.input_tokens > 0


async def test_a_failure_on_a_big_log_falls_to_the_ranker(run, server, output_of):
    server.script(Answer(fault="unauthorized"))
    result = await run(output_of([*noise(500), ERROR, *noise(500)]))
    assert result.record.method == "ranker" and result.record.failure
    assert ERROR in result.text


async def test_the_log_is_narrowed_to_a_small_window(run, gateway, server, home, output_of):
    home.model_overrides.write_text(f'[[model]]\nmatch = "{SIDE}"\ncontext_window = 4096\n')
    assert gateway.configure(server.providers(), RetryPolicy()) == []
    server.script(keep((501, 501)))
    await run(output_of([*noise(500), ERROR, *(f"{n} {WORDS[n % 60]}" for n in range(4000))]))
    assert len(server.requests[0].text) < 2 * 4096
    assert f"\n501| {ERROR}\n" in server.requests[0].text


async def test_a_stop_does_not_wait_for_the_model(run, server, output_of):
    gate = Gate(after=0)
    server.script(Answer("{}", gate=gate))
    task = asyncio.create_task(run(output_of(noise(50))))
    await gate.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def orders(count, wrong=()):
    return [
        f"2031-03-04 10:00:00,{n % 1000:03} "
        + (f"WARNING order {n}: paid {2 * n}, expected {n}" if n in wrong else f"INFO order {n} ok")
        for n in range(1, count + 1)
    ]


async def test_a_pick_of_whole_failures_is_limited_by_bytes_and_not_by_lines(
    run, server, output_of
):
    failures = [f"  {word} is wrong" for word in WORDS[:60]] * 2
    server.script(keep((201, 320)))
    result = await run(output_of([*noise(200), *failures, *noise(100)]))
    assert "\n".join(failures) in result.text and "did not fit" not in result.text


async def test_a_limit_on_lines_still_binds_and_says_what_it_dropped(run, server, output_of):
    server.script(keep((1, 100)))
    result = await run(output_of(noise(300)), max_kept_lines=30)
    assert "30 lines." in server.requests[0].last_user_text
    assert result.record.kept_lines == 30
    assert "[70 of the lines that System 1 chose did not fit]" in result.text


@pytest.mark.parametrize("pick", [(1, 1), (1, 300)], ids=["idle", "greedy"])
async def test_a_poor_pick_hides_no_warning_and_no_rare_line(run, server, output_of, pick):
    lines = orders(450, wrong=range(400, 420))
    lines[350] = "2031-03-04 10:00:00,350 INFO config reloaded"
    server.script(keep(pick))
    text = (await run(output_of(lines, "python check.py", 0))).text
    assert lines[399] in text and lines[350] in text
    counted = re.search(r"\[(\d+) more like: WARNING order", text)
    assert text.count(" WARNING order 4") + (int(counted[1]) if counted else 0) == 20


async def test_it_picks_a_whole_kind_from_a_log_that_it_cannot_read(run, server, output_of):
    lines = orders(30_000)
    refunds = range(77, 30_000, 600)
    for n in refunds:
        lines[n] = f"2031-03-04 10:00:00,000 INFO refund {n * 7919 % 1000} queued"

    def pick(received):
        kind = re.search(r"K(\d+): 50 like: INFO refund # queued", received.last_user_text)[1]
        return Answer(json.dumps({"keep_ranges": [], "keep_kinds": [int(kind)]}))

    server.respond_with(pick)
    result = await run(output_of(lines, "tail -n 30000 shop.log", 0))
    assert result.record.method == "system1"
    assert [n for n in refunds if lines[n] not in result.text] == []


@pytest.mark.parametrize("command", ["python export.py", "cat events.jsonl"])
async def test_it_is_asked_about_many_json_lines(run, server, output_of, command):
    server.script(keep((1, 1)))
    await run(output_of([json.dumps({"event": "paid", "id": n}) for n in range(3000)], command, 0))
    assert "<kinds>" in server.requests[0].last_user_text
