"""The sub-agents of one session."""

import asyncio
import time
from collections.abc import Iterator, Sequence

from muxdesk.conversation.repair import clip_middle
from muxdesk.tools.host import ChildChat, ChildReport

_PREFIX = "task:"
STOPPED = ChildReport("stopped", "The sub-agent was stopped before it could report.")


class Child:
    def __init__(self, chat: ChildChat, name: str, *, background: bool) -> None:
        self.session_id = chat.session_id
        self.id = _PREFIX + chat.session_id
        self.name = name
        self.background = background
        # Whether the model has had its report, or has ended it and wants none.
        self.delivered = False
        self.work = asyncio.create_task(chat.report())
        self._started = time.monotonic()
        self._seconds: float | None = None
        self.work.add_done_callback(self._note_end)

    @property
    def running(self) -> bool:
        return not self.work.done()

    @property
    def report(self) -> ChildReport:
        return STOPPED if self.work.cancelled() else self.work.result()

    @property
    def summary(self) -> str:
        seconds = time.monotonic() - self._started if self._seconds is None else self._seconds
        status = "running" if self.running else self.report.outcome
        return f"{self.id} {status}, {seconds:.0f} s, sub-agent ({self.name})"

    def deliver(self, most_chars: int) -> str:
        """Its state and, once it has ended, its report."""
        if self.running:
            return f"### {self.summary}\nNo report yet."
        self.delivered = True
        return f"### {self.summary}\n{clip_middle(self.report.text, most_chars)}"

    async def stop(self) -> None:
        if self.running:
            # Its first step must have run, or it would not get to clear up.
            await asyncio.sleep(0)
            if not self.work.cancelling():
                self.work.cancel()
            await asyncio.wait([self.work])

    def _note_end(self, work: "asyncio.Task[ChildReport]") -> None:
        self._seconds = time.monotonic() - self._started


class Children:
    def __init__(self) -> None:
        self._children: list[Child] = []

    def __iter__(self) -> Iterator[Child]:
        return iter(tuple(self._children))

    def add(self, child: Child) -> None:
        self._children.append(child)

    def unreported(self) -> list[Child]:
        return [child for child in self if child.background and not child.delivered]

    def among(self, ids: Sequence[str]) -> tuple[list[Child], list[str]]:
        """The children that these ids name, and the other ids."""
        by_id = {child.session_id: child for child in self}
        named = {each: by_id.get(each.strip().removeprefix(_PREFIX)) for each in ids}
        found = dict.fromkeys(child for child in named.values() if child)
        return list(found), [each for each, child in named.items() if child is None]

    async def stop(self) -> None:
        await asyncio.gather(*(child.stop() for child in self))
