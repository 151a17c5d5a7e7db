"""How long Stop takes in every state of a turn, from the click until the session is idle."""

import asyncio
import logging
import os
import socket
import sys
import tempfile
import threading
import time
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.conversation import events
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from tests.bench.commands import LINE, row
from tests.support import mcp_server
from tests.support.driver import CLAUDE, GPT, Driver, until
from tests.support.strict_server import Answer, Call, Gate, StrictServer

ROUNDS = 5
TARGET = "≤ 200 ms"


def bash(script, **more):
    return Call("bash", {"script": script, **more})


class States:
    """Each method brings a new session into one state, and returns its id."""

    def __init__(self, driver, server, silent_port):
        self.driver, self.server, self.silent_port = driver, server, silent_port
        self.compacting = None

    async def begin(self, *answers, model=CLAUDE, **options):
        self.server.script(*answers)
        session = await self.driver.session(model, **options)
        await self.driver.begin(session)
        return session

    async def call(self, call, *, reached, **options):
        session = await self.begin(Answer(calls=[call]), **options)
        await self.driver.next(events.ToolProgress, reached)
        return session

    async def importing(self):
        self.server.respond_with(lambda request: Answer("Late", gate=Gate(0)))
        session = await self.begin()
        await until(lambda: "anthropic" in sys.modules)
        return session

    async def connecting(self):
        url = f"http://127.0.0.1:{self.silent_port}/v1"
        self.driver.set("providers.lmstudio.base_url", url)
        session = await self.begin(model="lmstudio:any")
        await self.driver.next(events.ReplyStarted)
        return session

    async def streaming(self):
        session = await self.begin(Answer("word " * 40_000, chunk_chars=5))
        await self.driver.next(events.ReplyDelta)
        return session

    async def countdown(self):
        session = await self.begin(Answer(fault="rate_limit", retry_after=50))
        await self.driver.next(events.RetryScheduled)
        return session

    async def approval(self):
        session = await self.begin(Answer(calls=[bash("touch file")]), access="ask")
        await self.driver.next(events.ApprovalRequested)
        return session

    async def command(self):
        script = "trap '' TERM; echo up; sleep 60"
        return await self.call(bash(script), reached=lambda event: event.tail)

    async def flood(self):
        return await self.call(bash("yes"), reached=lambda event: event.lines)

    async def ranking(self):
        script = f'seq -f "%.0f {LINE}" 1200000; exit 1'
        return await self.call(bash(script), reached=lambda event: event.phase == "filtering")

    async def system1(self):
        self.driver.set("experiments.system1", True)
        self.driver.set("system1.model", GPT)
        gate = Gate()
        session = await self.begin(Answer(calls=[bash("seq 5000")]), Answer("{ " * 50, gate=gate))
        await gate.wait()
        self.driver.set("experiments.system1", False)
        return session

    async def task_await(self):
        started = Answer(calls=[bash("sleep 60", run_in_background=True)])
        session = await self.begin(started, Answer(calls=[Call("task_await")]))
        await self.driver.next(events.ToolProgress, lambda event: event.call.name == "task_await")
        return session

    async def mcp_start(self):
        name = await self.driver.service.mcp.add_server("mute", mcp_server.config("--mute"))
        return await self.begin(mcp_servers=[name])

    async def mcp_call(self):
        mcp = self.driver.service.mcp
        await mcp.add_server("small", mcp_server.config())
        session = await self.begin(Answer(calls=[Call("mcp__small__hang")]), mcp_servers=["small"])
        await until(lambda: "hanging" in self.driver.service.core.mcp.status("small").stderr)
        return session

    async def long_history(self):
        session = await self.driver.session()
        messages = [Message(role, (Text(LINE * 6),)) for role in ("user", "assistant") * 2500]
        for message in messages:
            self.driver.service.core.journal.append(session, message)
        self.server.respond_with(lambda request: Answer("Late", gate=Gate(0)))
        await self.driver.begin(session)
        return session

    async def compaction(self):
        session = await self.begin()
        await self.driver.ended(session)
        self.server.script(Answer("A summary in several pieces", gate=(gate := Gate())))
        self.compacting = asyncio.create_task(self.driver.service.compaction.compact(session))
        await gate.wait()
        return session


async def stop_after(driver, session, delay):
    """The click comes from another thread, so time that the loop spends blocked counts too."""
    loop = asyncio.get_running_loop()
    clicked = loop.create_future()
    timer = threading.Timer(
        delay, lambda: loop.call_soon_threadsafe(clicked.set_result, time.perf_counter())
    )
    timer.start()
    started = await clicked
    assert await driver.service.sessions.activities(), "It ended before it could be stopped"
    await driver.service.chat.stop(session)
    return (time.perf_counter() - started) * 1000


async def measure(states, name, reach, delay=0.02):
    times = []
    for index in range(ROUNDS):
        session = await reach()
        times.append(await stop_after(states.driver, session, delay * (1 + 2 * index)))
        await states.driver.service.sessions.delete(session)
        states.server.reset()
    row(f"Stop {name}, worst of {ROUNDS}", f"{max(times):.0f} ms", TARGET)


async def main(folder, server, silent_port):
    home = Home.at(Path(folder, "home"))
    server.write_settings(home)
    switch_threads_often()
    states = States(await Driver.start(home, folder), server, silent_port)
    await measure(states, "during the first import of an SDK", states.importing, 0.06)
    server.respond_with(None)
    for model in (CLAUDE, GPT):
        await states.driver.say(await states.driver.session(model))
    for name, reach in (
        ("before the server answers", states.connecting),
        ("in a stream at full speed", states.streaming),
        ("in a retry countdown", states.countdown),
        ("at an approval", states.approval),
        ("in a command that ignores SIGTERM", states.command),
        ("in `yes`", states.flood),
        ("while a 100 MB log is ranked", states.ranking),
        ("while System 1 answers", states.system1),
        ("in task_await", states.task_await),
        ("while an MCP server starts", states.mcp_start),
        ("in an MCP call", states.mcp_call),
        ("in a compaction", states.compaction),
        # Last, because its stopped requests reach the server late and take the next answers.
        ("while 5,000 messages are prepared and sent", states.long_history),
    ):
        await measure(states, name, reach)
    await states.driver.service.close()


if __name__ == "__main__":
    # The user's own keys have no business here.
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    for variable in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL"))]:
        del os.environ[variable]
    # The MCP server prints a banner on purpose, and the SDK complains of it.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    with (
        tempfile.TemporaryDirectory() as scratch,
        StrictServer() as strict,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        asyncio.run(main(scratch, strict, silent.getsockname()[1]))
