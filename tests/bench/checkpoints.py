"""What checkpoints cost in a large repository: `python -m tests.bench.checkpoints`.

The files are 1 KB stretches of Python's standard library, twenty to a folder. A checkpoint is all
that follows a command: the snapshot, the comparison, and the copies of three changed files.
"""

import asyncio
import os
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.conversation.events import ReplyDelta
from tests.support.checkpointed import Chat
from tests.support.driver import Driver
from tests.support.repositories import make_repository
from tests.support.strict_server import StrictServer

ROUNDS = 9
SOURCE = b"".join(p.read_bytes() for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


def fill(folder, count):
    make_repository(folder, {".gitignore": "*.log\nbuild/\n"})
    paths = [folder / f"p{n // 1000}/m{n // 20 % 50}/f{n % 20}.py" for n in range(count)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        start = number * 997 % (len(SOURCE) - 1000)
        path.write_bytes(b"# %d\n" % number + SOURCE[start : start + 1000])
    # Git reads a file again for as long as it is as new as the index.
    time.sleep(2)
    return paths


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def first_snapshot(chat):
    """Past the time limit, the next turn goes on with it."""
    while chat.run("true") and "goes on from there" in chat.recorder.failure:
        pass


def checkpoints(home, folder, paths):
    chat = Chat(home, folder)
    first, times = seconds(lambda: first_snapshot(chat)), []
    for number in range(ROUNDS):
        with chat.turn() as turn:
            chat.recorder.open("")
            for path in paths[number :: len(paths) // 3 + 1]:
                path.write_bytes(path.read_bytes() + b"changed\n")
            times.append(seconds(chat.recorder.close))
        assert len(chat.kinds(turn)) == 3, chat.notes(turn)
    return first, statistics.median(times)


async def first_tokens(home, folders):
    """The folders take turns. Snapshots are dropped each time, so each turn starts a first one."""
    with StrictServer() as server:
        server.write_settings(home)
        driver, times = await Driver.start(home, None), {folder: [] for folder in folders}
        for folder in folders * (ROUNDS + 1):
            session = await driver.session(folder=folder)
            began = time.perf_counter()
            await driver.begin(session)
            await driver.next(ReplyDelta)
            times[folder].append(time.perf_counter() - began)
            await driver.ended(session)
            await driver.service.sessions.delete(session)
            await driver.service.config.purge_deleted_chats()
        await driver.service.close()
    return [statistics.median(each[1:]) for each in times.values()]


def main():
    with tempfile.TemporaryDirectory() as top:
        os.environ.update(HOME=top, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
        home, medians = Home.at(Path(top, "home")), []
        home.create()
        for count, target in ((20_000, "≤ 200 ms"), (200_000, "≤ 12×")):
            folder = Path(top, str(count))
            first, median = checkpoints(home, folder, fill(folder, count))
            medians.append(median)
            ratio = f", {median / medians[0]:.1f}×" * (len(medians) > 1)
            print(f"First snapshot of {count:,} files | {first:.1f} s |")
            print(f"Checkpoint with 3 of them changed | {median * 1000:.0f} ms{ratio} | {target}")
        folders = [make_repository(Path(top, "empty")), Path(top, "20000")]
        empty, large = asyncio.run(first_tokens(home, folders))
        figure = f"{large * 1000:.0f} ms; {empty * 1000:.0f} ms in an empty folder"
        print(f"First token beside a first snapshot of 20,000 files | {figure} | No delay")


if __name__ == "__main__":
    main()
