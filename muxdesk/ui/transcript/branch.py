"""The stretches of a session's branch that are in memory, by depth."""

from collections.abc import Iterable, Sequence

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Entry

PAGE = 40
MAX_LOADED = 10 * PAGE


class Branch:
    def __init__(self, total: int = 0, entries: Iterable[Entry] = ()) -> None:
        self.total = total
        self.entries: dict[int, Entry] = {}
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.entries[entry.message.depth] = entry
            self.total = max(self.total, entry.message.depth + 1)

    def message(self, depth: int) -> Message | None:
        entry = self.entries.get(depth)
        return entry.message if entry else None

    def trim(self, around: int) -> None:
        """Forgets what is furthest from `around`, but never the last page."""
        if len(self.entries) > MAX_LOADED:
            older = [depth for depth in self.entries if depth < self.total - PAGE]
            older.sort(key=lambda depth: abs(depth - around))
            for depth in older[MAX_LOADED - 2 * PAGE :]:
                del self.entries[depth]

    def missing_pages(self, first: int, last: int) -> set[int]:
        depths = range(max(0, first), min(self.total, last + 1))
        return {depth // PAGE for depth in depths if depth not in self.entries}

    def results_of(self, depth: int) -> list[ToolResult] | None:
        """The results that follow the reply at `depth`. None until all of them are loaded."""
        expected = len(self.entries[depth].message.calls)
        results: list[ToolResult] = []
        for later in range(depth + 1, self.total):
            if len(results) >= expected:
                break
            message = self.message(later)
            if message is None:
                return None
            if message.starts_step:
                break
            results += message.results
        return results

    def is_latest(self, depth: int) -> bool:
        """Whether only results and the app's own messages follow."""
        for later in range(depth + 1, self.total):
            message = self.message(later)
            if message is None or message.starts_step:
                return False
        return True

    def is_last_reply(self, reply: Message) -> bool:
        """Of its turn, which goes on past a closing word while sub-agents are at work."""
        depth = reply.depth
        while (later := self.message(depth := depth + 1)) and later.turn_id == reply.turn_id:
            if later.role == "assistant":
                return False
        return True

    def model_before(self, depth: int) -> str | None:
        """That of the last reply above, as far as the branch is loaded."""
        while (message := self.message(depth := depth - 1)) is not None:
            if message.role == "assistant" and message.model:
                return message.model
        return None

    def row_of(self, depth: int) -> int:
        """The depth at which a message is shown: for a result, that of its call."""
        while depth and (message := self.message(depth)) is not None and message.role == "tool":
            depth -= 1
        return depth

    def orphans(self, message: Message) -> list[ToolResult]:
        """Those of its results that are known to answer no call."""
        for depth in range(message.depth - 1, -1, -1):
            earlier = self.message(depth)
            if earlier is None:
                return []
            if earlier.starts_step:
                asked = {call.id for call in earlier.calls}
                return [result for result in message.results if result.call_id not in asked]
        return list(message.results)


def result_for_each(
    calls: Sequence[ToolCall], results: Sequence[ToolResult]
) -> list[ToolResult | None]:
    """Each call's result. Calls that share an id take their results in order."""
    waiting: dict[str, list[ToolResult]] = {}
    for result in reversed(results):
        waiting.setdefault(result.call_id, []).append(result)
    return [waiting[call.id].pop() if waiting.get(call.id) else None for call in calls]
