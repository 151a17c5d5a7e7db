"""Nothing outlives its command, its keeper or the app."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from muxdesk.shell import process
from muxdesk.shell.keeper import launch
from muxdesk.shell.keeper.launch import guarded, keepers
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.shell_session import gate, is_gone, process_in, skip_ahead, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")

# One child ignores SIGTERM. The other leaves the session, its parent and its environment.
STUBBORN = """
(trap '' TERM; echo $BASHPID > deaf; exec sleep 600) &
(setsid env -i /bin/sh -c 'echo $$ > daemon; exec /bin/sleep 600' > /dev/null 2>&1 &)
wait
"""
APP = """
import asyncio, subprocess, sys
from pathlib import Path
from muxdesk.shell.keeper.launch import guarded
from muxdesk.shell.process import Process
from muxdesk.shell.orders import bash_order

async def main(script, folder):
    order = bash_order(script, folder / "job", {"PATH": "/usr/bin:/bin"}, 1 << 20, None)
    job = Process(order, folder / "job.log", lambda: None)
    server = guarded(["bash", "-c", script])
    subprocess.Popen(server, cwd=folder / "server", start_new_session=True)
    await asyncio.sleep(600)

asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
"""


@pytest.fixture
def app(tmp_path):
    """Another process that runs STUBBORN as a job and as a guarded server."""
    for name in ("job", "server"):
        (tmp_path / name).mkdir()
    argv = [sys.executable, "-c", APP, STUBBORN, str(tmp_path)]
    with subprocess.Popen(argv, cwd=Path(__file__).parents[2], start_new_session=True) as started:
        yield started
        started.kill()


async def children(folder, *names):
    return [await process_in(folder / name) for name in names]


async def test_terminate_ends_children_that_ignore_sigterm_or_call_setsid(shell):
    process_id = await shell.start(STUBBORN)
    stubborn = await children(shell.folder, "deaf", "daemon")
    await shell.toolbox.terminate(process_id)
    assert all(map(is_gone, stubborn))


async def test_a_command_may_clean_up_once_even_if_it_was_suspended(shell):
    process_id = await shell.start("trap 'echo tidied' TERM; echo $$ > pid; kill -STOP $$")
    bash = await process_in(shell.folder / "pid")
    await until(lambda: bash.status() == psutil.STATUS_STOPPED)
    await shell.toolbox.terminate(process_id)
    assert shell.log(f"log_{process_id}").read_text() == "tidied\n"


async def test_sigkill_of_the_app_leaves_no_job_server_or_helper(app, tmp_path):
    await children(tmp_path, "job/deaf", "job/daemon", "server/deaf", "server/daemon")
    everything = psutil.Process(app.pid).children(recursive=True)
    os.killpg(app.pid, signal.SIGKILL)

    assert len(everything) >= 9
    await until(lambda: all(map(is_gone, everything)))


async def test_sigkill_of_the_helpers_too_still_ends_the_process_groups(app, tmp_path):
    in_groups = await children(tmp_path, "job/deaf", "server/deaf")
    daemons = await children(tmp_path, "job/daemon", "server/daemon")
    python = psutil.Process(app.pid)
    (forker,) = (each for each in python.children() if "guard" not in each.cmdline())
    doomed = [python, *python.children(), *forker.children()]
    # A helper can tie its child to itself only after the child has started.
    await until(lambda: all(each.status() == psutil.STATUS_SLEEPING for each in doomed))
    # Suspended first, so that none of them can act on the death of another.
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for each in reversed(doomed):
            action(each)
    for daemon in daemons:
        daemon.kill()

    await until(lambda: all(map(is_gone, in_groups)))


async def test_a_killed_keeper_is_reported_and_the_next_command_runs(shell):
    running = asyncio.create_task(shell.bash("echo $$ > pid; echo up; sleep 600"))
    bash = await process_in(shell.folder / "pid")
    await shell.progress(lambda event: event.tail == "up")
    keeper = bash.parent()
    forker = keeper.parent()
    assert forker.ppid() == os.getpid()
    forker.kill()
    keeper.kill()

    assert "the process that wrote its log was killed" in (await running).content
    await until(lambda: is_gone(bash) and is_gone(forker))
    assert (await shell.bash("echo again")).content == "Exit code: 0\nagain"


async def keeper_of_a_command(shell):
    return psutil.Process(int((await shell.bash("echo $PPID")).content.split()[-1]))


async def test_a_keeper_stays_for_the_next_command_and_keeps_nothing_of_the_last(shell):
    keeper = await keeper_of_a_command(shell)
    descriptors = keeper.num_fds()
    for script in ("echo one; exit 3", "exec >&- 2>&-; sleep 0.02", "(sleep 0.02 &); kill -9 $$"):
        await shell.bash(script)
    assert await keeper_of_a_command(shell) == keeper
    assert keeper.num_fds() == descriptors

    process_id = await shell.start(STUBBORN)
    started = [await process_in(shell.folder / name) for name in ("deaf", "daemon")]
    assert all(keeper in each.parents() for each in started)
    await shell.toolbox.terminate(process_id)
    await until(lambda: all(map(is_gone, [*started, keeper])))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_a_waiting_keeper_that_is_killed_costs_no_command(shell, number):
    keeper = await keeper_of_a_command(shell)
    keeper.send_signal(number)
    await until(lambda: is_gone(keeper))
    assert (await shell.bash("echo again")).content == "Exit code: 0\nagain"


async def test_a_keeper_that_joined_the_sandbox_keeps_no_other_command(shell):
    if problem := sandbox_problem():
        pytest.skip(problem)
    script = "readlink /proc/self/ns/{net,user}; grep NoNewPrivs /proc/self/status"
    before = (await shell.bash(script)).content
    shell.change_session(access="sandbox")
    assert (await shell.bash(script)).content != before
    shell.change_session(access="full")
    assert (await shell.bash(script)).content == before


async def test_one_keeper_of_many_stays(shell):
    script = f"echo $PPID > keeper$$; {gate()}"
    running = [asyncio.create_task(shell.bash(script)) for _ in range(4)]
    await until(lambda: len(list(shell.folder.glob("keeper*"))) == 4)
    used = {await process_in(each) for each in shell.folder.glob("keeper*")}
    shell.open_gate()
    await asyncio.gather(*running)
    await until(lambda: sum(map(is_gone, used)) == 3)
    assert await keeper_of_a_command(shell) in used


async def test_the_app_holds_a_new_keepers_socket_until_it_answers_or_is_late(shell, monkeypatch):
    """macOS would shut a socket that only the message to the helper refers to."""
    keepers._stop()
    # A helper that reads no message, and then dies.
    monkeypatch.setattr(launch, "_helper", lambda: ["bash", "-c", gate(shell.folder / "gate")])
    monkeypatch.setattr(process, "_FIRST_REPORT_SECS", 60)
    running = asyncio.create_task(shell.bash("true"))
    await shell.progress(lambda event: event.log_id)
    (task,) = shell.toolbox.kit.tasks
    await asyncio.sleep(0)
    assert task._process._keeper.far_end.fileno() >= 0
    shell.open_gate()
    skip_ahead(61)
    assert "It did not start" in (await running).content
    keepers._stop()


async def test_a_suspended_keeper_cannot_hang_the_turn(shell, monkeypatch):
    monkeypatch.setattr(process, "PATIENCE_SECS", 0.1)
    running = asyncio.create_task(shell.bash("echo $$ > pid; echo up; sleep 600"))
    bash = await process_in(shell.folder / "pid")
    progress = await shell.progress(lambda event: event.tail == "up")
    keeper = bash.parent()
    keeper.suspend()
    try:
        await shell.toolbox.terminate(progress.process_id)
        assert "killed or hung" in (await running).content
        await until(lambda: is_gone(bash))
    finally:
        keeper.resume()


async def test_a_full_disk_stops_the_command_and_says_why(shell, monkeypatch):
    with open("/dev/full", "wb") as full:
        take = keepers.take
        monkeypatch.setattr(keepers, "take", lambda log: take(full.fileno()))
        result = await shell.bash("echo lost; sleep 600")

    assert result.status == "error"
    assert "No space left on device" in result.content


async def test_a_command_that_cannot_start_says_why(shell, monkeypatch):
    monkeypatch.setenv("TOO_LARGE", "x" * 200_000)
    for background in (False, True):
        result = await shell.bash("true", run_in_background=background)
        assert (result.status, result.exit_code) == ("error", None)
        assert "It could not start" in result.content


async def test_commands_leave_no_descriptors_open(shell):
    await shell.bash("echo warm")
    before = psutil.Process().num_fds()
    await asyncio.gather(*(shell.bash("echo x") for _ in range(10)))
    await until(lambda: psutil.Process().num_fds() <= before)


def test_a_guarded_program_has_its_own_streams_and_exit_code():
    argv = guarded(["sh", "-c", "cat; echo problem >&2; sleep 600 & exit 3"])
    done = subprocess.run(argv, input=b"request", capture_output=True)
    assert (done.stdout, done.stderr, done.returncode) == (b"request", b"problem\n", 3)


def test_a_missing_guarded_program_is_named():
    done = subprocess.run(guarded(["no-such-server"]), capture_output=True, text=True)
    assert done.returncode == 127
    assert "Cannot run no-such-server" in done.stderr
