"""The Usage and Experiments pages on 10,000 chats: `python -m tests.bench.pages`.

The chats are spread over a year, 40 projects and three models. Each has three filtered commands.
The clock runs from the click until the page is painted with its figures.
"""

import asyncio
import random
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import CacheMiss, Caching, Usage
from muxdesk.service.service import Service
from muxdesk.storage.store import Store
from tests.support.driving import all_named, click, named, result_of, settle, until
from tests.support.launching import bridge_to_process, launch, quit_window

CHATS = 10_000
MODELS = ("anthropic:claude-opus-5-5", "openai:gpt-6-luna", "deepseek:deepseek-v4-flash")


def conversation(model, chance):
    def reply(*parts):
        tokens = chance.randrange(10_000, 90_000)
        miss = CacheMiss(chance.choice(("idle", "idle", "model", "tools")), tokens, tokens * 4e-6)
        usage = Usage(tokens, tokens * 9 // 10, 0, 400, 0, tokens * chance.random() * 2e-6)
        caching = Caching(0, 0, miss if chance.random() < 0.03 else None)
        return Message("assistant", parts, model=model, usage=usage, caching=caching)

    yield Message("user", (Text("Why does the build fail?"),))
    for step in range(3):
        size, log_id = chance.randrange(7000, 40_000), f"log_{step}"
        record = Filtering(log_id, "ranker", "", 1, 400, ((1, 30),), size, 2000, 0.01)
        if chance.random() < 0.5:
            side = Usage(1200, output_tokens=30, cost=0.0004)
            size = chance.randrange(900, 20_000)
            record = replace(record, method="system1", model=MODELS[1], usage=side, seconds=0.8)
            record = replace(record, original_bytes=size, sent_bytes=800)
        yield reply(ToolCall("c", "bash", '{"script": "make test"}'))
        yield Message("tool", (ToolResult("c", "bash", "error", log_id=log_id, outputs=(record,)),))
    if chance.random() < 0.05:
        yield reply(ToolCall("c", "read_log", '{"log_id": "log_2"}'))
        yield Message("tool", (ToolResult("c", "read_log", "more"),))
    yield reply(Text("A typo."))


def fill(home, chats):
    chance = random.Random(1)
    with closing(Store(home)) as store:
        for _ in range(chats):
            model, at = chance.choice(MODELS), time.time() - chance.random() * 365 * 86_400
            messages = []
            for depth, each in enumerate(conversation(model, chance)):
                parent_id = messages[-1].id if messages else None
                messages.append(replace(each, parent_id=parent_id, depth=depth, created_at=at))
            sides = (out.usage for m in messages for r in m.results for out in r.outputs)
            ledger = {
                "main": (sum((m.usage for m in messages if m.usage), Usage()), 0),
                "system1": (sum(filter(None, sides), Usage()), 0),
            }
            folder = f"/srv/project-{int(40 * chance.random() ** 3)}"
            session = Session(model, title="Build", folder=folder, head_id=messages[-1].id)
            store.add_whole(replace(session, created_at=at, updated_at=at), messages, ledger)


async def read_all(home):
    service = Service(home)
    try:
        await service.experiments.catch_up(3600)
    finally:
        await service.close()


def report(measure, work, target=""):
    started = time.perf_counter(), time.process_time()
    work()
    wall, processor = time.perf_counter() - started[0], time.process_time() - started[1]
    print(
        f"{measure} | {wall * 1000:.0f} ms (CPU {processor * 1000:.0f} ms) | {target}", flush=True
    )


def measure(window):
    def show(page, figure):
        window.show_settings(page)
        until(lambda: any(each.text() for each in all_named(window.settings, figure)))
        window.repaint()

    def all_time():
        requests = named(window.settings, "Requests")
        before = requests.text()
        click(named(window.settings, "All time"))
        until(lambda: requests.text() != before)
        window.repaint()

    bridge = window.chats.bridge
    # As after the launch: the model's code and the price list are loaded.
    result_of(bridge, bridge.service.chat.warm_up(MODELS[0]))
    window.show_settings("appearance")
    settle(bridge)
    report(f"Open Usage on {CHATS:,} chats", lambda: show("usage", "Requests"), "≤ 300 ms")
    report("Switch it to all time", all_time, "≤ 300 ms")
    report("Open Experiments", lambda: show("experiments", "Calls"), "≤ 300 ms")


def main():
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        fill(home, CHATS)
        report("Read every chat for evidence, once", lambda: asyncio.run(read_all(home)))
        window = launch(home, bridge_to=bridge_to_process)
        measure(window)
        quit_window(window)
    application.quit()


if __name__ == "__main__":
    main()
