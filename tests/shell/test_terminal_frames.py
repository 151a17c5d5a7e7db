import asyncio
import os

from muxdesk.protocol.terminals import CTRL, Key
from muxdesk.shell.orders import terminal_order
from muxdesk.shell.terminal.terminal import Terminal
from tests.support.driver import until


async def test_a_flood_queues_no_frames_for_a_watcher_that_is_behind(tmp_path):
    frames, received = [], []
    order = terminal_order(["seq", "inf"], tmp_path, os.environ)
    terminal = Terminal(order, 40, 5, on_output=lambda output: received.append(len(output)))
    terminal.watch(frames.append)
    await until(lambda: len(frames) == 3)
    received.clear()
    await until(lambda: sum(received) > 1_000_000)
    await asyncio.sleep(0.1)
    assert len(frames) == 3
    terminal.take(Key("c", "c", CTRL))
    await until(lambda: terminal.pty.report.gone)
    terminal.acknowledge()
    await until(lambda: len(frames) == 4)
    rows = {y: row for frame in frames for y, row in frame.changed}
    shown = "\n".join("".join(run.text for run in rows[y].runs) for y in range(5))
    assert shown.rstrip() == terminal.screen.text().rstrip()
    terminal.unwatch()


async def test_a_watcher_sees_no_half_drawn_screen_unless_the_program_never_finishes(tmp_path):
    frames = []
    script = r"stty -echo; echo ready; read; printf '\e[?2026hhalf'; read"
    terminal = Terminal(terminal_order(["bash", "-c", script], tmp_path, os.environ), 40, 5)
    await until(lambda: "ready" in terminal.screen.text())
    loop = asyncio.get_running_loop()
    terminal.watch(lambda frame: frames.append(loop.time()))
    await until(lambda: frames)
    terminal.pty.write(b"\n")
    await until(lambda: len(frames) == 2)
    assert frames[1] - frames[0] >= 0.2
    terminal.unwatch()
    terminal.pty.end()
    await until(lambda: terminal.pty.report.gone)
