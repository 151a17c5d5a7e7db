"""Gives the model a subfolder's instructions when it first works there.

They go at the end of the request and not into the system prompt, so that the cache holds.
"""

import asyncio
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.protocol.context import InstructionFile
from muxdesk.protocol.tool_displays import patched_paths
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.tools.arguments import parse_arguments
from muxdesk.workplace.disk import resolve
from muxdesk.workplace.instructions import instructions_for

_TOPIC = "instructions:"
_NOTE = "Added when the model worked there"
_WORD = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|([\w./~@+-]+)""")
_MAX_WORDS = 60


class NestedInstructions(TurnHook):
    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._looked_at: set[str] = set()
        self._latest: set[str] = set()

    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        denied = {result.call_id for result in results if result.status == "denied"}
        self._latest = {name for call in calls if call.id not in denied for name in _names(call)}
        await self._tell_about(self._latest - self._looked_at)

    async def after_compaction(self) -> None:
        self._looked_at.clear()
        await self._tell_about(self._latest)

    async def _tell_about(self, names: set[str]) -> None:
        if not names or not self.turn.setup.session.folder:
            return
        self._looked_at |= names
        files = await asyncio.to_thread(self._files_for, names)
        told = self.turn.told() if files else {}
        for file in files:
            section = self.turn.core.masker().mask(file.section)
            if file.text and told.get(f"{_TOPIC}{file.path}") != section:
                self.turn.tell(f"{_TOPIC}{file.path}", section)

    def _files_for(self, names: set[str]) -> Sequence[InstructionFile]:
        folder, paths = self.turn.workplace.folder, list[Path]()
        for name in sorted(names):
            with suppress(MuxdeskError):
                paths += filter(os.path.exists, [resolve(name, folder)])
        from_home = self.turn.setup.settings.tools.set_up_from_home
        return instructions_for(paths, folder, from_home=from_home) if paths else ()


def nested_in(messages: Sequence[Message]) -> tuple[InstructionFile, ...]:
    """Those that the model can still see."""
    told = {each.topic: each.text for message in messages for each in message.briefing or ()}
    return tuple(
        InstructionFile(Path(topic.removeprefix(_TOPIC)), text.partition("\n\n")[2], note=_NOTE)
        for topic, text in told.items()
        if topic.startswith(_TOPIC)
    )


def _names(call: ToolCall) -> Iterator[str]:
    """Its paths, or the words of its script, some of which may be paths."""
    with suppress(MuxdeskError):
        arguments = parse_arguments(call.arguments)
        if isinstance(path := arguments.get("path"), str):
            yield path
        if isinstance(patch := arguments.get("patch"), str):
            yield from patched_paths(patch)
        if isinstance(script := arguments.get("script"), str):
            yield from map("".join, _WORD.findall(script[:4000])[:_MAX_WORDS])
