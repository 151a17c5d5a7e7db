"""Listing 2,000 chats and importing 200 MB: `python -m tests.bench.imports [MB]`.

The service runs in this process, and is called meanwhile. The import is one Claude Code chat whose
outputs are stretches of Python's standard library. As in real files, each output is stored twice.
"""

import asyncio
import json
import os
import random
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil

from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.service.service import Service
from tests.support import foreign_chats as foreign

LIBRARY = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
SOURCE = "".join(path.read_text(encoding="utf-8") for path in LIBRARY)


def write_chat(path, size, chance):
    def stretch(mean_chars):
        length = min(30_000, int(chance.expovariate(1 / mean_chars)) + 10)
        start = chance.randrange(len(SOURCE) - length)
        return SOURCE[start : start + length]

    chat = foreign.Claude(path.stem, f"/nowhere/project-{chance.randrange(40)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        while file.tell() < size:
            chat.user(f"Explain {stretch(150)}")
            for number in range(10):
                call = foreign.use(f"t{number}", "Bash", command=stretch(80))
                chat.reply(foreign.text(stretch(200)), call)
                chat.result(call["id"], output := stretch(4000), toolUseResult={"stdout": output})
            file.writelines(json.dumps(each) + "\n" for each in chat.records)
            chat.records.clear()
    return path


def clocks():
    wall, processor = time.perf_counter(), time.process_time()
    return lambda: (
        f"{time.perf_counter() - wall:.2f} s (CPU {time.process_time() - processor:.2f} s)"
    )


async def measure(user, megabytes):
    chance, service, rows = random.Random(1), Service(Home.at(user / "muxdesk")), []
    for number in range(2000):
        write_chat(user / f".claude/projects/p{number % 40}/{number}.jsonl", 1, chance)
    large = write_chat(user / "large.jsonl", megabytes * 10**6, chance)

    def arrived(more):
        if not rows:
            print(f"First rows of 2,000 chats | {since()} | ≤ 0.3 s")
        rows.extend(more)

    since = clocks()
    await service.imports.find(arrived)
    print(f"All {len(rows):,} rows | {since()} |")
    size, since = sum(os.path.getsize(each.path) for each in rows) // 10**6, clocks()
    await service.imports.add(rows)
    print(f"Import all of them, {size} MB | {since()} | ≤ {size * 30 / 200:.0f} s")
    for name, target in (("Import", "≤ 30 s"), ("Import again", "")):
        since, sizes, waits = clocks(), [], []
        work = asyncio.create_task(service.imports.add_files([large]))
        while not work.done():
            started = time.perf_counter()
            await asyncio.sleep(0.05)
            await service.sessions.state("any")
            waits.append(time.perf_counter() - started - 0.05)
            sizes.append(psutil.Process().memory_info().rss >> 20)
        assert work.result().session_ids
        print(f"{name}, {megabytes} MB | {since()} | {target}")
        early, late = max(sizes[: len(sizes) // 5 + 1]), max(sizes)
        print(f"Memory in its first fifth, and at most | {early} MiB, {late} MiB | Flat")
        median, worst = sorted(waits)[len(waits) // 2] * 1000, max(waits) * 1000
        print(f"A call of the window's meanwhile | median {median:.0f} ms, worst {worst:.0f} ms |")
    await service.close()


def main():
    switch_threads_often()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME"):
            os.environ.pop(name, None)
        os.environ["HOME"] = folder
        asyncio.run(measure(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 200))


if __name__ == "__main__":
    main()
