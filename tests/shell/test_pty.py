"""A real process on a real pseudo-terminal, in the sandbox and outside it."""

import asyncio
import os
import shutil

import psutil
import pytest

from muxdesk.shell.orders import bash_order, terminal_order
from muxdesk.shell.sandbox import Sandbox, sandbox_problem
from muxdesk.shell.terminal.pty import Pty
from tests.support.shell_session import until

ENVIRONMENT = {"PATH": os.defpath, "TERM": "xterm", "PS1": "ready$ ", "HISTFILE": ""}
SHELL = ["bash", "--norc", "-i"]


class Running:
    def __init__(self, order):
        self.output = bytearray()
        self.pty = Pty(order, 80, 24, self.output.extend, lambda: None)

    async def types(self, keys, expected):
        self.output.clear()
        self.pty.write(keys)
        await until(lambda: expected in self.output)

    async def end(self):
        self.pty.end()
        await until(lambda: self.pty.report.gone)


@pytest.fixture(params=["unconfined", "sandboxed"])
async def confinement(request, home, tmp_path):
    if request.param == "sandboxed" and (problem := sandbox_problem()):
        pytest.skip(problem)
    sandbox = Sandbox(home, "ses_pty")
    yield sandbox.confine(tmp_path, network=False) if request.param == "sandboxed" else None
    await sandbox.close()


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
async def test_a_shell_has_job_control_and_nothing_outlives_it(confinement, tmp_path):
    shell = Running(terminal_order(SHELL, tmp_path, ENVIRONMENT, confinement))
    await shell.types(b"", b"ready$ ")
    await shell.types(b"(echo $((6*7)); exec sleep 600)\r", b"42")
    await shell.types(b"\x1a", b"Stopped")
    await shell.types(b"(echo $((6*8)); exec sleep 600)\r", b"48")
    await shell.types(b"\x03", b"ready$ ")
    shell.pty.resize(100, 30)
    await shell.types(b"stty size </dev/tty\r", b"30 100")
    await shell.types(b"setsid sleep 600 & echo $((6*9))\r", b"54")
    everything = psutil.Process(shell.pty.report.pid).parent().children(recursive=True)
    await shell.end()
    assert len(everything) >= 3
    assert [each for each in everything if each.is_running()] == []


async def test_a_script_reads_the_terminal_and_its_last_output_arrives(confinement, tmp_path):
    script = 'read -p "Name? " name; seq 30000; echo "hi $name"; exit 3'
    running = Running(bash_order(script, tmp_path, ENVIRONMENT, 0, confinement, on_terminal=True))
    await running.types(b"", b"Name? ")
    running.pty.write("é\x7fAda\r".encode())
    await until(lambda: running.pty.report.gone)
    assert running.output.endswith(b"30000\r\nhi Ada\r\n")
    assert running.pty.report.exit_code == 3


async def test_a_pause_holds_the_program_back_and_long_input_is_queued(tmp_path):
    running = Running(terminal_order(["sh", "-c", "stty raw -echo; echo go; cat"], tmp_path, {}))
    await running.types(b"", b"go\n")
    running.pty.pause()
    running.output.clear()
    running.pty.write(b"x" * 500_000)
    await asyncio.sleep(0.1)
    assert not running.output
    running.pty.resume()
    await until(lambda: len(running.output) == 500_000)
    await running.end()
