"""What a command costs the app, and how fast logs are written, stopped and read."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.conversation.events import ToolProgress
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.shell_session import ShellSession

LINE = "a line of output that is about as long as most of the lines in a build's log"


def row(measure, figure, target="none"):
    print(f"{measure} | {figure} | {target}", flush=True)


async def milliseconds(awaitable):
    started = time.perf_counter()
    await awaitable
    return (time.perf_counter() - started) * 1000


async def overhead(shell):
    for access in ("full", "sandbox")[: 1 if sandbox_problem() else 2]:
        shell.change_session(access=access)
        times = [await milliseconds(shell.bash("echo hi")) for _ in range(50)]
        row(f"`echo hi`, {access} access, median of 50", f"{statistics.median(times):.1f} ms")
    shell.change_session(access="full")


async def typing(shell):
    task = (await shell.bash("python3 -q", interactive=True)).log_id
    calls = (shell.call("bash_input", process_id=task, text="1 + 1\n") for _ in range(20))
    times = [await milliseconds(call) for call in calls]
    await shell.call("task_terminate", task_ids=[task])
    row("A line typed into Python, median of 20", f"{statistics.median(times):.0f} ms")
    script = f'yes "{LINE}" | head -c 50000000'
    taken = await milliseconds(shell.bash(script, interactive=True, timeout_secs=600))
    row("Log 50 MB from a terminal", f"{50_000 / taken:.0f} MB/s")


async def stop(shell):
    times = []
    for _ in range(10):
        shell.events.clear()
        running = asyncio.create_task(shell.bash("trap '' TERM; echo up; sleep 60"))
        await shell.progress(lambda event: event.tail)
        running.cancel()
        times.append(await milliseconds(running))
    row("Stop a command that ignores SIGTERM, worst of 10", f"{max(times):.0f} ms", "≤ 200 ms")


async def flood(shell):
    shell.events.clear()
    started, cpu = time.perf_counter(), time.process_time()
    running = asyncio.create_task(shell.bash(f'yes "{LINE}" | head -c 1000000000; sleep 60'))
    while not (events := [e for e in shell.events if isinstance(e, ToolProgress)]) or (
        events[-1].lines < 1_000_000_000 // (len(LINE) + 1)
    ):
        await asyncio.sleep(0.05)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    running.cancel()
    row("Write a 1 GB log", f"{1000 / seconds:.0f} MB/s", "≥ 50 MB/s")
    row("The app's CPU meanwhile", f"{cpu / seconds:.1%} of a core")
    row("Progress events meanwhile", f"{len(events) / seconds:.0f} a second")
    return (await running).log_id


async def read(shell, log_id):
    for measure, arguments in (
        ("first page", {}),
        ("last lines, first time", {"start_line": -20}),
        ("any page after that", {"start_line": 7_000_000}),
        ("search of 100 MB of it", {"pattern": "panic|Traceback", "end_line": 1_300_000}),
    ):
        taken = await milliseconds(shell.call("read_log", log_id=log_id, **arguments))
        row(f"read_log on that log: {measure}", f"{taken:,.0f} ms")


async def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        folder.mkdir()
        shell = ShellSession(Home.at(Path(scratch, "home")), folder, gateway=None)
        await overhead(shell)
        await typing(shell)
        await stop(shell)
        await read(shell, await flood(shell))
        await shell.toolbox.close()


if __name__ == "__main__":
    asyncio.run(main())
