import asyncio
import os
import stat

import pytest

from muxdesk.conversation.events import JobChanged, ToolProgress
from tests.support.shell_session import NOISY, gate, is_gone, process_in, skip_ahead, until


async def test_a_command_gives_its_exit_code_and_both_streams_in_order(shell):
    result = await shell.bash("echo one; echo two >&2; echo three > /dev/stderr; pwd; exit 3")

    assert result.content == f"Exit code: 3\none\ntwo\nthree\n{shell.folder}"
    assert (result.status, result.exit_code) == ("error", 3)
    log = shell.log(result.log_id)
    assert log.read_text() == f"one\ntwo\nthree\n{shell.folder}\n"
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


async def test_a_silent_command_says_so(shell):
    result = await shell.bash("true")
    assert (result.content, result.status) == ("Exit code: 0\n(no output)", "ok")


async def test_a_signal_gives_the_exit_code_that_a_shell_would(shell):
    assert (await shell.bash("kill -KILL $$")).exit_code == 137


async def test_a_closed_pipe_ends_its_writer_quietly(shell):
    result = await shell.bash("yes | head -n 1; echo ${PIPESTATUS[0]}")
    assert result.content == "Exit code: 0\ny\n141"


@pytest.mark.skipif(not os.path.islink("/dev/fd"), reason="lists descriptors as Linux does")
async def test_a_command_has_no_stdin_and_only_the_keepers_lifeline_beside_its_streams(shell):
    result = await shell.bash("cat\nread answer; echo read=$?\nLC_ALL=C ls /dev/fd | xargs")
    assert result.exit_code == 0 and result.content.endswith(".\nread=1\n0 1 2 210 3")


async def test_a_password_prompt_fails_at_once(shell):
    result = await shell.bash("read -s -p Password: secret < /dev/tty")
    assert result.exit_code == 1
    assert "/dev/tty" in result.content


async def test_a_command_leads_its_own_process_group(shell):
    script = "echo $(($(ps -o pgid= -p $$) == $$)); kill -TERM 0"
    assert (await shell.bash(script)).content == "Exit code: 143\n1"


async def test_a_script_larger_than_an_argument_runs(shell):
    result = await shell.bash(f"wc -c <<'END' | xargs\n{'é' * 500_000}\nEND")
    assert result.content == "Exit code: 0\n1000001"


@pytest.mark.parametrize(
    ("script", "cause"),
    [("touch ran #\0", "NUL"), ("touch ran #\ud83d", "surrogate"), (" \n", "empty")],
)
async def test_a_script_that_bash_cannot_read_is_refused_unasked(shell, script, cause):
    shell.change_session(access="ask")
    result = await shell.bash(script)

    assert result.status == "error"
    assert cause in result.content
    assert not shell.asked
    assert not (shell.folder / "ran").exists()


async def test_a_deleted_working_folder_is_named(shell):
    assert (await shell.bash('rmdir "$PWD"')).status == "ok"
    result = await shell.bash("pwd")
    assert result.status == "error"
    assert f"{shell.folder} does not exist" in result.content


async def test_a_log_that_cannot_be_created_keeps_the_command_from_running(shell):
    shell.home.session_logs(shell.session.id).write_text("in the way")
    result = await shell.bash("touch ran")
    assert "its log cannot be created" in result.content
    assert not (shell.folder / "ran").exists()


async def test_a_time_out_keeps_the_output_and_ends_the_children(shell):
    running = asyncio.create_task(
        shell.bash("echo early; sleep 600 & echo $! > pid; wait", timeout_secs=300)
    )
    child = await process_in(shell.folder / "pid")
    skip_ahead(300)
    result = await running

    assert result.status == "timeout"
    assert "timed out after 300 s" in result.content
    assert result.content.endswith("early")
    assert is_gone(child)


async def test_yes_is_stopped_at_the_log_cap(shell):
    shell.configure("tools", log_cap_mib=1)
    result = await shell.bash("yes")

    assert shell.log(result.log_id).stat().st_size == 1 << 20
    assert "reached 1 MiB" in result.content
    assert (result.status, shell.toolbox.jobs()[0].status) == ("error", "log_cap")


async def test_binary_output_is_logged_whole_and_sent_as_text(shell):
    data = bytes(range(256)) * 400
    (shell.folder / "blob").write_bytes(data)
    result = await shell.bash("dd if=blob status=none")

    assert shell.log(result.log_id).read_bytes() == data
    assert "\0" not in result.content
    assert len(result.content.encode()) <= shell.settings.output.local_filter_bytes


@pytest.mark.parametrize("size", [3_000_000, pytest.param(100_000_000, marks=pytest.mark.slow)])
async def test_one_huge_line_gives_a_small_result_and_small_events(shell, size):
    result = await shell.bash(f"printf '%*s' {size} end | tr ' ' x")

    assert shell.log(result.log_id).stat().st_size == size
    assert len(result.content.encode()) <= shell.settings.output.local_filter_bytes
    assert max(len(e.tail) for e in shell.events if isinstance(e, ToolProgress)) < 3000


async def test_the_number_reaches_the_model_and_the_noise_does_not(shell):
    result = await shell.bash(f"{NOISY} --bursts 5 --number 48151")

    assert "ONLY_RELEVANT_NUMBER=48151" in result.content
    (record,) = result.outputs
    assert (record.method, record.total_lines) == ("ranker", 601)
    assert record.kept_lines < 100


async def test_progress_has_the_tail_and_comes_at_a_limited_rate(shell):
    script = f"for n in $(seq 5000); do echo $n; done; printf '\\e[31mred'; {gate()}"
    running = asyncio.create_task(shell.bash(script))
    progress = await shell.progress(lambda event: event.lines == 5001)
    shell.open_gate()
    result = await running

    assert progress.tail.endswith("4999\n5000\nred")
    assert progress.log_id == result.log_id
    assert sum(isinstance(e, ToolProgress) for e in shell.events) <= 5 + 10 * result.seconds


async def test_a_stop_returns_what_was_printed_and_ends_the_command(shell):
    running = asyncio.create_task(shell.bash("trap '' TERM; echo $$ > pid; seq 2000; sleep 600"))
    bash = await process_in(shell.folder / "pid")
    await shell.progress(lambda event: event.lines == 2000)
    running.cancel()
    result = await running

    assert result.status == "stopped"
    assert result.log_id in result.content
    first, last = result.outputs[0].kept[0]
    assert f"[lines 1-{first - 1} omitted]\n{first}\n" in result.content
    assert result.content.endswith(f"\n{last}")
    assert last == 2000
    await until(lambda: is_gone(bash))


async def test_a_server_holding_the_pipe_lives_on_as_a_job(shell):
    result = await shell.bash(f"({gate()}; echo later; sleep 600) & echo $! > pid; printf started")
    server = await process_in(shell.folder / "pid")
    (job,) = shell.toolbox.jobs()

    assert (result.status, result.exit_code) == ("ok", 0)
    assert f"runs on as task bash:{job.process_id}\nstarted" in result.content
    assert (job.status, job.background) == ("running", True)
    shell.open_gate()
    news = await shell.call("bash_output", process_id=job.process_id, timeout_secs=30)
    assert "status: running" in news.content
    assert news.content.endswith("```text\nlater\n```")
    await shell.toolbox.terminate(job.process_id)
    assert is_gone(server)


async def test_the_user_can_send_a_command_to_the_background(shell):
    running = asyncio.create_task(shell.bash(f"echo before; {gate()}; echo after; exit 4"))
    progress = await shell.progress(lambda event: event.tail == "before")
    shell.toolbox.send_to_background(progress.process_id)
    result = await running
    shell.open_gate()
    report = await shell.call("task_await")

    assert result.status == "background"
    assert f"bash:{progress.process_id}" in result.content
    assert "exitCode: 4" in report.content
    assert "before\nafter" in report.content
    jobs = [event.job for event in shell.events if isinstance(event, JobChanged)]
    assert [(job.status, job.background) for job in jobs] == [
        ("running", False),
        ("running", True),
        ("exited", True),
    ]


async def test_a_command_sent_to_the_background_loses_its_time_out(shell):
    running = asyncio.create_task(shell.bash(gate(), timeout_secs=300))
    await until(shell.toolbox.jobs)
    shell.toolbox.send_to_background(shell.toolbox.jobs()[0].process_id)
    await running
    skip_ahead(300)
    await asyncio.sleep(0.001)
    shell.open_gate()
    assert "status: exited\nexitCode: 0" in (await shell.call("task_await")).content


async def test_cwd_finds_a_folder_that_only_looks_like_its_name(shell):
    (shell.folder / "Ann’s\xa0app").mkdir()
    assert (await shell.bash("pwd", cwd="Ann's app")).content.endswith("/Ann’s\xa0app")


async def test_cwd_is_where_all_of_the_script_runs_and_the_user_is_shown_it(shell):
    (shell.folder / "a b").mkdir()
    shell.change_session(access="ask")
    result = await shell.bash("true & touch made; pwd", cwd="a b")
    assert result.content.endswith(f"{shell.folder}/a b") and (shell.folder / "a b/made").exists()
    assert shell.asked[0].detail == "cd 'a b'\ntrue & touch made; pwd"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({"cwd": "gone"}, "is not a folder"), ({"output": "all"}, '"auto" or "full"')],
)
async def test_a_wrong_cwd_or_output_runs_nothing(shell, arguments, said):
    result = await shell.bash("touch made", **arguments)
    assert said in result.content and not (shell.folder / "made").exists()


async def test_output_in_another_encoding_leads_to_the_log_of_its_text(shell):
    (shell.folder / "notes").write_text("één\ntwee\n", "utf-16")
    result = await shell.bash("cat notes")
    assert shell.log(result.log_id).read_text() == "één\ntwee\n"
