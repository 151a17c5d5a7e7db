"""Calls tools as a model would, and watches the processes that they start."""

import asyncio
import json
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.sessions import Session
from muxdesk.shell import sandbox
from muxdesk.storage.settings import Settings
from muxdesk.system1.output_filter import OutputFilter
from muxdesk.tools.mcp.hub import McpHub
from muxdesk.tools.tool import CallContext
from muxdesk.tools.toolbox import Toolbox

NOISY = f"{sys.executable} -S {Path(__file__).with_name('noisy_output.py')}"


def show_tmp_to_the_sandbox(tmp_path, monkeypatch):
    """Its private /tmp would hide the test's own files."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(sandbox, "_SHARED_TEMP", str(tmp_path / "tmp"))
    # Other tests' sockets come and go there, and one that has just gone cannot be covered.
    listed = platform.bound_socket_paths
    monkeypatch.setattr(
        platform,
        "bound_socket_paths",
        lambda: {x for x in listed() if x.startswith(f"{tmp_path}/")},
    )


class Unattended:
    """The chat of tools that are tested alone: nobody to ask or wake, and no sub-agents."""

    can_ask = can_delegate = can_wake = False

    def search_service(self, model):
        raise MuxdeskError("Web search is off.")


class ShellSession:
    def __init__(self, home, folder, gateway, session=None):
        self.home, self.folder = home, folder
        self.session = session or Session("ollama:tiny", folder=str(folder), access="full")
        self.settings = Settings()
        self.events, self.asked = [], []
        self.decision = Decision("once")
        output_filter = OutputFilter(gateway)
        self.toolbox = Toolbox(
            self.session.id,
            home=home,
            output_filter=output_filter,
            mcp=McpHub(home, self.events.append),
            emit=self.events.append,
            save_rule=lambda rule: None,
            host=Unattended(),
        )

    def configure(self, section, **values):
        changed = replace(getattr(self.settings, section), **values)
        self.settings = replace(self.settings, **{section: changed})

    def change_session(self, **values):
        self.session = replace(self.session, **values)

    async def call(self, name, raw=None, **arguments):
        call = ToolCall(new_id("call"), name, json.dumps(arguments) if raw is None else raw)
        emit = self.events.append
        return await self.toolbox.run(
            CallContext(
                *(call, self.session, self.folder, self.home, self.settings, (), emit, self.ask),
                whole_branch=self._whole_branch,
            )
        )

    async def _whole_branch(self):
        for message in ():
            yield message

    async def ask(self, request):
        self.asked.append(request)
        return self.decision

    async def bash(self, script, **arguments):
        return await self.call("bash", script=script, **arguments)

    async def start(self, script, **arguments):
        """Runs it in the background, and returns its process id."""
        result = await self.bash(script, run_in_background=True, **arguments)
        assert result.status == "background", result.content
        return re.search(r"bash:(\S+)", result.content)[1]

    async def ended(self, *process_ids):
        await until(lambda: all(self.job(each).status != "running" for each in process_ids))

    async def printed(self, process_id, lines):
        """Until the app has heard of that many lines, which is later than the log has them."""
        await until(lambda: self.toolbox.kit.tasks.find(process_id).report.feeds >= lines)

    async def progress(self, wanted):
        """The first ToolProgress that satisfies `wanted`."""
        found = lambda: [e for e in self.events if isinstance(e, ToolProgress) and wanted(e)]  # noqa: E731
        return (await until(found))[0]

    def job(self, process_id):
        return next(job for job in self.toolbox.jobs() if job.process_id == process_id)

    def log(self, log_id):
        return self.home.log_path(self.session.id, log_id)

    def open_gate(self, name="gate"):
        (self.folder / name).touch()


def gate(name="gate"):
    """A piece of script that waits for `open_gate`."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)
    return value


def skip_ahead(seconds):
    """Moves the running loop's clock, so that a time-out passes exactly when the test is ready."""
    loop = asyncio.get_running_loop()
    clock = loop.time
    loop.time = lambda: clock() + seconds


async def process_in(pid_file):
    """The process whose id a command writes to this file."""
    await until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
    return psutil.Process(int(pid_file.read_text()))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def fenced(content):
    """The output inside each report of a result, as a Markdown parser finds it."""
    from markdown_it import MarkdownIt

    return [token.content for token in MarkdownIt().parse(content) if token.type == "fence"]
