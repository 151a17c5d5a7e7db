"""The stretches of a session's branch that are in memory, by depth."""

from collections.abc import Iterable, Sequence

from muxdesk.conversation.messages import Message
from muxdesk.conversation.outline import outline_of
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Entry

PAGE = 40
MAX_LOADED = 10 * PAGE


class Branch:
    def __init__(self, total: int = 0, entries: Iterable[Entry] = ()) -> None:
        self.total = total
        self.entries: dict[int, Entry] = {}
        # Of messages that were forgotten, or were only needed to fold or total their turn.
        self._outlines: dict[int, Entry] = {}
        # Counts the times that something new became known.
        self.version = 0
        self.pages_in_view: set[int] = set()
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        self.version += 1
        for entry in entries:
            self.entries[entry.message.depth] = entry
            self.total = max(self.total, entry.message.depth + 1)

    def add_outlines(self, entries: Iterable[Entry]) -> None:
        self.version += 1
        self._outlines.update((entry.message.depth, entry) for entry in entries)

    def outline(self, depth: int) -> Message | None:
        """The message, or at least its outline."""
        entry = self.entries.get(depth) or self._outlines.get(depth)
        return entry.message if entry else None

    def has_siblings(self, depth: int) -> bool:
        return len((self.entries.get(depth) or self._outlines[depth]).sibling_ids) > 1

    def message(self, depth: int) -> Message | None:
        entry = self.entries.get(depth)
        return entry.message if entry else None

    def trim(self, around: int) -> None:
        """Forgets what is furthest from `around`, but not the last page or one in view."""
        if len(self.entries) > MAX_LOADED:
            older = [
                depth
                for depth in self.entries
                if depth < self.total - PAGE and depth // PAGE not in self.pages_in_view
            ]
            older.sort(key=lambda depth: abs(depth - around))
            for depth in older[MAX_LOADED - 3 * PAGE :]:
                self._outlines[depth] = outline_of(self.entries.pop(depth))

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

    def model_before(self, depth: int) -> str | None:
        """That of the last reply above, as far as the branch is loaded."""
        while (message := self.outline(depth := depth - 1)) is not None:
            if message.role == "assistant" and message.model:
                return message.model
        return None

    def row_of(self, depth: int) -> int:
        """The depth at which a message is shown: for a result, that of its call."""
        while depth and (message := self.outline(depth)) is not None and message.role == "tool":
            depth -= 1
        return depth

    def orphans(self, message: Message) -> list[ToolResult]:
        """Those of its results that are known to answer no call."""
        for depth in range(message.depth - 1, -1, -1):
            earlier = self.outline(depth)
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
