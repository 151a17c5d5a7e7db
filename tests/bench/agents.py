"""What muxdesk adds to a call that it lends to an agent.

The agent of the tests times each `echo hi`, from announcing the call to having its result. The time
that bash takes by itself is taken off.
"""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from muxdesk.base.home import Home
from tests.support.driver import Driver
from tests.support.fixtures_agents import AGENT, SmallAgent, steps
from tests.support.repositories import make_repository

CALLS = 200


def bash_secs():
    began = time.perf_counter()
    subprocess.run(["bash", "-c", "echo hi"], stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


async def measure(root):
    (root / "agent").mkdir()
    (root / "project").mkdir()
    make_repository(root / "project", {"a.txt": "a\n"})
    agent, driver = (
        SmallAgent(root / "agent"),
        await Driver.start(Home.at(root / "home"), root / "project"),
    )
    try:
        driver.set("agents.small", agent.config())
        chat, call = await driver.session(AGENT), ["lent", "bash", {"script": "echo hi"}, False]
        await driver.say(chat, steps(call))
        began = time.process_time()
        await driver.say(chat, steps(*[call] * CALLS))
        cpu = (time.process_time() - began) / CALLS
    finally:
        await driver.service.close()
    results = agent.seen("result")[1:]
    assert len(results) == CALLS and all("hi" in each["content"][0]["text"] for each in results)
    bash = statistics.median(bash_secs() for _ in range(CALLS))
    added = [(each["seconds"] - bash) * 1000 for each in results]
    print(f"Added to a lent call, median | {statistics.median(added):.1f} ms | 15 ms")
    print(f"… 95th percentile | {statistics.quantiles(added, n=20)[-1]:.1f} ms |")
    print(f"… the service's CPU time | {cpu * 1000:.1f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        asyncio.run(measure(Path(folder)))
