"""A host behind a real sshd, with 50 ms of delay each way. Both ends share this machine."""

import asyncio
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from http.server import ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

from muxdesk.base.children import own_command
from muxdesk.base.home import Home
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import SERVICE
from muxdesk.storage.settings.file import SettingsFile
from tests.bench.steps import MODEL, Instant, reply
from tests.support.linked import Linked
from tests.support.ssh_host import MUXDESK, SshHost

DELAY = 0.05
STEPS, ROUNDS, RETURNS = 100, 5, 8


async def step_secs(client, server, folder):
    server.replies = [reply(number, number == STEPS) for number in range(STEPS, -1, -1)]
    server.arrivals = []
    chat = await client.chat(folder, MODEL)
    assert (await client.turn(chat)).outcome == "done"
    return statistics.mean(later - earlier for earlier, later in pairwise(server.arrivals[1:]))


async def secs_of(client, work):
    began = time.perf_counter()
    await client.call(work)
    return time.perf_counter() - began


async def measure(home, host, server):
    project = host.user_folder / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    near, far = Linked(home), Linked(home)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = subprocess.Popen(own_command("serve", "--stdio"), **pipes)
    near.client.connect(Channel(child.stdout, child.stdin), lambda: None, lambda _: None)
    began = time.perf_counter()
    assert (await far.connect()).status == "online"
    print(f"Connecting, with the service's start | {time.perf_counter() - began:.2f} s |")

    rounds = [[await step_secs(it, server, project) for it in (far, near)] for _ in range(ROUNDS)]
    there, here = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
    print(f"A step | {there:.1f} ms, {there / here:.2f}x {here:.1f} ms | 1.1x")

    chats = await far.call(SERVICE.sessions.list())
    opening = statistics.median([await secs_of(far, SERVICE.sessions.open(it.id)) for it in chats])
    print(f"Opening a chat | {opening / 2 / DELAY:.1f} round trips | 3")

    dice = random.Random(1)
    for name, drop in (("refused", host.down), ("dropped", host.freeze)):
        noticed, back = [], []
        for _ in range(RETURNS):
            began = time.perf_counter()
            drop()
            await far.reaches("offline")
            noticed.append(time.perf_counter() - began)
            await asyncio.sleep(dice.uniform(0.5, 3))
            host.up()
            back.append(await secs_of(far, SERVICE.sessions.activities()))
        middle = statistics.median(back)
        print(f"Noticing {name} packets, at worst | {max(noticed):.1f} s |")
        print(f"An answer after their return | {middle:.2f} s, at worst {max(back):.2f} s | 2 s")
    near.client.close()
    await far.close(stop=True)
    child.wait()


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Instant)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder, "muxdesk"))
        host = SshHost(Path(folder, "host"), Path(folder))
        host.delay, host.variables["ANTHROPIC_API_KEY"] = DELAY, "none"
        os.environ.update(HOME=folder, MUXDESK_HOME=str(home.data), ANTHROPIC_API_KEY="none")
        os.environ["PATH"] = f"{host.tools}:{os.environ['PATH']}"
        address = f"http://127.0.0.1:{server.server_port}"
        for each in (home, host.home):
            SettingsFile(each).set("providers.anthropic.base_url", address)
        SettingsFile(home).set("hosts.box.command", MUXDESK)
        try:
            asyncio.run(measure(home, host, server))
        finally:
            host.close()


if __name__ == "__main__":
    main()
