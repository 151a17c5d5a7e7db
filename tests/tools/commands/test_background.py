import asyncio
import re

import pytest

from muxdesk.shell import tasks
from muxdesk.tools.commands import delivery, unread
from tests.support.shell_session import (
    NOISY,
    ShellSession,
    fenced,
    gate,
    is_gone,
    process_in,
)


async def read(shell, process_id, **arguments):
    return await shell.call(
        "bash_output", process_id=process_id, **{"timeout_secs": 30} | arguments
    )


async def test_each_read_gives_only_what_is_new(shell):
    process_id = await shell.start(f"echo one; {gate()}; echo two; exit 7", display_name="Count")
    first = await read(shell, process_id)
    nothing = await read(shell, f"bash:{process_id}", timeout_secs=0)
    shell.open_gate()
    last = await shell.call("task_await", task_ids=[f"bash:{process_id}"])

    assert "status: running" in first.content
    assert fenced(first.content) == ["one\n"]
    assert nothing.content.endswith("No new output.")
    assert last.content == (
        f"### bash:{process_id} (Count)\nstatus: exited\nexitCode: 7\nlog: log_{process_id}\n"
        "```text\ntwo\n```"
    )
    assert last.outputs[0].kept == ((2, 2),)


async def test_a_read_waits_for_the_rest_of_a_burst(shell, monkeypatch):
    monkeypatch.setattr(delivery, "GATHER_SECS", 60)
    process_id = await shell.start(f"echo one; {gate()}; echo two")
    reading = asyncio.create_task(read(shell, process_id, timeout_secs=60))
    await shell.printed(process_id, 1)
    await asyncio.wait([reading], timeout=0.1)
    shell.open_gate()
    assert fenced((await reading).content) == ["one\ntwo\n"]


async def test_a_half_written_line_waits_for_its_end(shell):
    process_id = await shell.start(rf"env printf 'a\ncaf\xc3'; {gate()}; printf '\xa9\nend'")
    first = await read(shell, process_id)
    shell.open_gate()
    rest = await shell.call("task_await")

    assert fenced(first.content) == ["a\n"]
    assert "Line 2 is still being written" in first.content
    assert fenced(rest.content) == ["café\nend\n"]


async def test_a_character_that_a_leftover_process_is_writing_is_not_split(shell):
    first = await shell.bash(rf"printf 'caf\xc3'; ({gate()}; printf '\xa9\nnext\n') &")
    shell.open_gate()
    rest = await shell.call("task_await")

    assert first.content.endswith("\ncaf")
    assert fenced(rest.content) == ["é\nnext\n"]
    assert rest.outputs[0].kept == ((1, 2),)


async def test_a_chunk_is_filtered_with_the_line_numbers_of_the_full_log(shell):
    process_id = await shell.start(f"seq 7; {gate()}; {NOISY} --number 777; {gate('end')}")
    await read(shell, process_id, filter="^7$")
    shell.open_gate()
    await shell.printed(process_id, 368)
    results = [await shell.call("task_await", timeout_secs=0)]
    shell.open_gate("end")
    results.append(await shell.call("task_await"))

    assert "status: running" in results[0].content
    assert "ONLY_RELEVANT_NUMBER=777" in results[0].content + results[1].content
    records = [record for result in results for record in result.outputs]
    assert (records[0].first_line, records[0].method) == (8, "ranker")
    assert any(first <= 188 <= last for record in records for first, last in record.kept)


async def test_a_filter_waits_for_a_match_and_leaves_the_log_whole(shell):
    script = rf"echo booting; {gate()}; printf '\e[32mready\e[0m\n'; {gate('end')}"
    process_id = await shell.start(script)
    await shell.printed(process_id, 1)
    early = await read(shell, process_id, filter="^ready$", timeout_secs=0.05)
    waiting = asyncio.create_task(read(shell, process_id, filter="^ready$"))
    shell.open_gate()

    assert not fenced(early.content)
    assert "ready" in fenced((await waiting).content)[0]
    whole = await shell.call("read_log", log_id=f"log_{process_id}")
    assert whole.content.startswith("1| booting\n2| ready\n")


@pytest.mark.parametrize(("exclude", "kept"), [(False, ((2, 3),)), (True, ((1, 1), (4, 4)))])
async def test_a_filter_keeps_or_excludes_lines(shell, exclude, kept):
    process_id = await shell.start(r"printf 'a\npoll\npoll\nb'")
    await shell.ended(process_id)
    result = await read(shell, process_id, filter="poll", filter_exclude=exclude)
    assert result.outputs[0].kept == kept
    assert ("\npoll\n" in result.content) != exclude


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "Not a regular"), ("(a|aa)+$", "too long"), ("(a{9999}){9999}", "too large")],
)
async def test_a_bad_or_runaway_regex_is_explained_and_loses_nothing(shell, pattern, cause):
    process_id = await shell.start(f"echo {'a' * 60}b")
    await shell.ended(process_id)
    result = await read(shell, process_id, filter=pattern)

    assert result.status == "error"
    assert cause in result.content
    assert fenced((await read(shell, process_id)).content) == [f"{'a' * 60}b\n"]


@pytest.mark.parametrize("limit", ["MAX_RANGES", "MAX_ROWS"])
async def test_a_search_that_stops_early_leaves_the_rest_unread(shell, monkeypatch, limit):
    monkeypatch.setattr(unread, limit, 2)
    process_id = await shell.start("seq 9000")
    await shell.ended(process_id)
    first = await read(shell, process_id, filter="000$")
    second = await read(shell, process_id, filter="000$")

    assert "Call again for the rest" in first.content
    found = re.findall(r"^\d000$", first.content + second.content, re.MULTILINE)
    assert found == [f"{n}000" for n in range(1, 10)]


@pytest.mark.parametrize(("local_filter", "limit"), [(True, 6 * 1024), (False, 16 * 1024)])
async def test_many_tasks_share_one_budget_and_none_is_forgotten(shell, local_filter, limit):
    shell.configure("experiments", local_filter=local_filter)
    ids = [await shell.start(f"seq -f 'step %g of {n}' 3000") for n in range(12)]
    first, second = await shell.call("task_await"), await shell.call("task_await")

    assert max(len(first.content.encode()), len(second.content.encode())) <= limit
    assert "4 more tasks did not fit" in first.content
    reported = re.findall(r"^### bash:(\w+)", f"{first.content}\n{second.content}", re.MULTILINE)
    assert sorted(reported) == sorted(ids)
    assert (await shell.call("task_await")).content == "There is no background task to wait for."


async def test_a_reports_heading_counts_towards_the_budget(shell):
    shell.configure("experiments", local_filter=False)
    await shell.start("seq -f 'step %g' 20000", display_name="語" * 100)
    result = await shell.call("task_await")
    assert 15_000 < len(result.content.encode()) <= shell.settings.output.unfiltered_bytes


async def test_a_build_that_leaves_a_daemon_is_not_waited_for(shell):
    process_id = await shell.start("sleep 600 & echo built")
    result = await shell.call("task_await", timeout_secs=600)

    assert "status: exited\nexitCode: 0" in result.content
    assert shell.job(process_id).status == "running"


async def test_stopping_a_wait_leaves_the_task_running_and_unread(shell):
    process_id = await shell.start(f"echo kept; {gate()}")
    waiting = asyncio.create_task(shell.call("task_await"))
    await shell.progress(lambda event: event.call.name == "task_await")
    waiting.cancel()

    assert (await waiting).status == "stopped"
    assert fenced((await read(shell, process_id)).content) == ["kept\n"]
    assert shell.job(process_id).status == "running"


async def test_a_background_time_out_is_reported(shell):
    await shell.start("sleep 600", timeout_secs=0.1)
    assert "status: timeout" in (await shell.call("task_await")).content


async def test_terminate_ends_the_known_tasks_and_names_the_unknown(shell):
    done = await shell.start("exit 2", display_name="two\nlines")
    await shell.ended(done)
    process_id = await shell.start("echo $$ > pid; sleep 600")
    bash = await process_in(shell.folder / "pid")
    listing = (await shell.call("task_list")).content.splitlines()
    result = await shell.call("task_terminate", task_ids=["bash:nope", process_id, done])

    assert listing[0].startswith(f"bash:{process_id} running")
    assert re.fullmatch(rf"bash:{done} exited, exit code 2, .* \(two lines\)", listing[1])
    assert f"bash:{process_id} terminated" in result.content
    assert "There is no task 'bash:nope'" in result.content
    assert is_gone(bash)
    assert shell.job(done).status == "exited"


async def test_an_id_from_before_a_restart_points_at_its_log(shell, gateway):
    process_id = await shell.start("echo old")
    await shell.ended(process_id)
    restarted = ShellSession(shell.home, shell.folder, gateway, shell.session)
    result = await read(restarted, process_id)

    assert result.status == "error"
    assert "before a restart" in result.content
    log = await restarted.call("read_log", log_id=result.content.split()[-1])
    assert log.content.startswith("1| old")


async def test_a_deleted_log_does_not_hide_the_exit_code(shell):
    process_id = await shell.start("echo lost; exit 5")
    await shell.ended(process_id)
    shell.log(f"log_{process_id}").unlink()
    result = await shell.call("task_await")
    assert "exitCode: 5" in result.content
    assert "the log was deleted" in result.content


async def test_running_and_remembered_tasks_are_bounded(shell, monkeypatch):
    monkeypatch.setattr(tasks, "MAX_RUNNING", 1)
    monkeypatch.setattr(tasks, "MAX_ENDED", 3)
    unheard = await shell.start("true")
    await shell.ended(unheard)
    for _ in range(5):
        await shell.bash("true")

    assert len(shell.toolbox.jobs()) == 3
    assert shell.job(unheard).status == "exited"
    await shell.start("sleep 600")
    assert "which is the limit" in (await shell.bash("true")).content


async def test_until_delivers_everything_up_to_the_line_and_leaves_the_rest(shell):
    cycle = r"printf 'FAIL %s\n\e[2mWatching\e[0m for changes\n'"
    process_id = await shell.start(f"echo start; {gate()}; {cycle} one two; sleep 600")
    waiting = asyncio.create_task(read(shell, process_id, until="^Watching for"))
    await shell.printed(process_id, 1)
    assert not waiting.done()
    shell.open_gate()

    first, second = await waiting, await read(shell, process_id, until="^Watching for")
    assert fenced(first.content) == ["start\nFAIL one\nWatching for changes\n"]
    assert "Lines 4-5 follow" in first.content
    assert fenced(second.content) == ["FAIL two\nWatching for changes\n"]


@pytest.mark.parametrize(("rest", "then"), [("", "done\n"), ("yes", "Go on? yes\ndone\n")])
async def test_until_matches_a_prompt_without_a_line_feed_once(shell, rest, then):
    script = rf"printf 'one\nGo on? '; {gate()}; printf '{rest}\ndone\n'"
    process_id = await shell.start(script)
    found = await read(shell, process_id, until=r"on\? $")
    again = await read(shell, process_id, until=r"on\? $", timeout_secs=0.05)
    shell.open_gate()
    await shell.ended(process_id)

    assert fenced(found.content) == ["one\nGo on? \n"] and "matched." in found.content
    assert not fenced(again.content) and "No new line matched" in again.content
    assert fenced((await read(shell, process_id)).content) == [then]


@pytest.mark.parametrize(
    ("ending", "seconds", "told"),
    [("sleep 600", 0.05, "No new line matched `until` in 0.05 s"), ("exit 3", 600, "ended before")],
)
async def test_until_without_a_match_says_why_and_delivers_the_output(shell, ending, seconds, told):
    process_id = await shell.start(f"echo crashed; {ending}")
    await shell.printed(process_id, 1)
    result = await read(shell, process_id, until="ready", timeout_secs=seconds)
    assert told in result.content and fenced(result.content) == ["crashed\n"]


@pytest.mark.parametrize(("pattern", "cause"), [("(", "Not a regular"), ("(a|aa)+$", "too long")])
async def test_a_bad_until_is_explained_and_loses_nothing(shell, pattern, cause):
    process_id = await shell.start(f"echo {'a' * 60}b; sleep 600")
    result = await read(shell, process_id, until=pattern)
    assert result.status == "error" and cause in result.content
    assert fenced((await read(shell, process_id)).content) == [f"{'a' * 60}b\n"]


async def test_a_filter_tells_what_it_drops(shell):
    process_id = await shell.start(r"printf 'FAIL a\nFAIL b\nWatching\n'")
    await shell.ended(process_id)
    result = await read(shell, process_id, filter="Watching")
    assert "dropped 2 of lines 1-3" in result.content and "`until`" in result.content
