"""The whole transcript as one sequence of blocks, built only where someone looks."""

from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from typing import assert_never

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.sessions import Entry
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.block import Block
from muxdesk.ui.transcript.rows.calls import add_call
from muxdesk.ui.transcript.rows.notes import (
    add_compaction,
    add_model_switch,
    add_notice,
    add_stepper,
)
from muxdesk.ui.transcript.rows.reply import add_reply, add_reply_parts
from muxdesk.ui.transcript.rows.row import Row
from muxdesk.ui.transcript.rows.runs import skeleton
from muxdesk.ui.transcript.rows.status import add_status
from muxdesk.ui.transcript.rows.user import add_user
from muxdesk.ui.transcript.state import END_DEPTH, BlockAddress, State

MAX_ROWS = 160
START = BlockAddress(0)
# Just after the last block.
END = BlockAddress(END_DEPTH + 1)


class Flow:
    """Its depths are the branch's, then one for the streaming reply, then `END_DEPTH`."""

    def __init__(self, state: State, actions: Actions) -> None:
        self.state = state
        self.actions = actions
        self._rows: OrderedDict[int, Row] = OrderedDict()
        self._fresh: set[int] = set()

    def invalidate(self) -> None:
        """The state has changed. Rows find out what that means for them when next asked for."""
        self._fresh.clear()

    def clear(self) -> None:
        self._rows.clear()
        self._fresh.clear()

    def message(self, depth: int) -> Message | None:
        return self.state.message(depth)

    def row(self, depth: int) -> Row:
        if depth not in self._rows:
            self._rows[depth] = Row(self.state, self.actions)
            if len(self._rows) > MAX_ROWS:
                self._fresh.discard(self._rows.popitem(last=False)[0])
        self._rows.move_to_end(depth)
        row = self._rows[depth]
        if depth not in self._fresh:
            row.fill(partial(self._build, depth))
            self._fresh.add(depth)
        return row

    def blocks_of(self, depth: int) -> Iterator[tuple[BlockAddress, Block]]:
        for section, blocks in self.row(depth).sections.items():
            for index, block in enumerate(blocks):
                yield BlockAddress(depth, section, index), block

    def forwards(self, start: BlockAddress) -> Iterator[tuple[BlockAddress, Block]]:
        """From `start`, or from the next block if that one is gone."""
        last = [END_DEPTH] if start.depth <= END_DEPTH else []
        for depths in (
            self.state.turns.shown(range(start.depth, self.state.branch.total + 1)),
            last,
        ):
            for depth in depths:
                for section, blocks in self.row(depth).sections.items():
                    if (depth, section) >= start[:2]:
                        first = start.block if (depth, section) == start[:2] else 0
                        for index in range(first, len(blocks)):
                            yield BlockAddress(depth, section, index), blocks[index]

    def backwards(self, end: BlockAddress) -> Iterator[tuple[BlockAddress, Block]]:
        """From the block before `end`."""
        first = [END_DEPTH] if end.depth >= END_DEPTH else []
        earlier = range(min(end.depth, self.state.branch.total), -1, -1)
        for depths in (first, self.state.turns.shown(earlier)):
            for depth in depths:
                for section, blocks in reversed(self.row(depth).sections.items()):
                    if (depth, section) <= end[:2]:
                        limit = end.block if (depth, section) == end[:2] else len(blocks)
                        for index in reversed(range(min(limit, len(blocks)))):
                            yield BlockAddress(depth, section, index), blocks[index]

    def _build(self, depth: int, row: Row) -> None:
        branch, reply = self.state.branch, self.state.live.reply
        entry = branch.entries.get(depth)
        if depth == END_DEPTH:
            add_status(row)
        elif depth >= branch.total:
            if reply is not None:
                add_model_switch(row, reply, depth)
                add_reply_parts(row, reply, depth, (), latest=True, streaming=True)
        elif entry is None:
            row.add(0, skeleton)
        else:
            self._add_message(row, entry)

    def _add_message(self, row: Row, entry: Entry) -> None:
        message = entry.message
        match message.role:
            case "user":
                add_user(row, entry)
            case "assistant":
                if (results := self.state.branch.results_of(message.depth)) is None:
                    row.add(0, skeleton)
                else:
                    add_model_switch(row, message, message.depth)
                    add_reply(row, entry, results)
            case "compaction":
                add_compaction(row, entry)
            case "notice":
                add_notice(row, entry)
            case "tool":
                self._add_orphans(row, message)
            case _:
                assert_never(message.role)
        if message.role not in ("user", "assistant"):
            add_stepper(row, entry)

    def _add_orphans(self, row: Row, message: Message) -> None:
        """A result is shown with its call. One that has none, as in an import, stands alone."""
        for index, result in enumerate(self.state.branch.orphans(message)):
            call = ToolCall(result.call_id, result.name, "")
            add_call(row, (message.id, index), call, result, latest=False, streaming=False)
