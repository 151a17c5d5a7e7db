"""What keeping the chat list's worktree lines current costs: `python -m tests.bench.chat_list`."""

import asyncio
import os
import tempfile
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.service.service import Service
from tests.support.repositories import make_repository, write

FILES, WORKTREES = 2000, 5


async def cpu_ms(work, times):
    before = sum(os.times()[:4])
    for _ in range(times):
        await work()
    return (sum(os.times()[:4]) - before) * 1000 / times / WORKTREES


async def main(top):
    repo = make_repository(top / "repo", {f"{n % 40}/{n}": f"{n}\n" * 50 for n in range(FILES)})
    service, ids = Service(Home(top / "home", top / "home")), []
    for _ in range(WORKTREES):
        chat = await service.sessions.create(
            model="openai:gpt-6-luna", folder=repo, worktree="clean"
        )
        write(Path(chat.folder), {"0/0": "changed\n", "new": "new\n"})
        ids.append(chat.id)
    read = service.worktree_summaries.read
    changed, same = await cpu_ms(lambda: read(ids, ids), 3), await cpu_ms(lambda: read(ids), 200)
    print(f"CPU to sum up a worktree of {FILES:,} files | {changed:.0f} ms |")
    print(f"CPU to find it unchanged | {same:.2f} ms |")
    await service.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder).resolve()))
