"""The `search_history` tool."""

import json
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.base.labels import short_line
from muxdesk.conversation.masking import as_sent
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Image, Text, ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.conversation.requests import ToolSpec
from muxdesk.logs import access
from muxdesk.logs.words import Hit, Words
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext, Display

_HITS_PER_ENTRY = 5
# A result that filled its budget comes back in one piece, with the lines above its output.
_HEADING_BYTES = 512


class SearchHistory(BuiltinTool):
    effect = "none"
    is_core = False
    display = Display("search", "Search history", group="Looking things up")
    spec = ToolSpec(
        "search_history",
        "Search all of this chat, also what was shelved, summarised or cut from a log, for lines "
        "with every word of `query`. Or fetch one `entry` whole.",
        {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "entry": {"type": "integer", "minimum": 0},
                "offset": {"type": "integer", "minimum": 0},
            },
        },
    )

    async def run(self, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
        query, entry = arguments.get("query", "").strip(), arguments.get("entry")
        # Some models fill every argument, and give 0 for an entry that they do not mean.
        if query and not entry:
            return context.result(await self._search(Words(query), context))
        if entry is None:
            raise MuxdeskError("Give a `query` to search for, or an `entry` to fetch.")
        async for message in _spoken(context):
            if message.depth == entry:
                return _whole(message, arguments.get("offset", 0), context)
        raise MuxdeskError(f"This chat has no entry {entry}. Search with `query` to find one.")

    async def _search(self, words: Words, context: CallContext) -> str:
        deadline = time.monotonic() + access.SEARCH_SECS
        room = context.settings.output.local_filter_bytes
        sections: list[str] = []
        # A result is named by its call, which comes later in this walk.
        answered: dict[str, tuple[Message, str, list[Hit]]] = {}
        async for message in _spoken(context):
            found = []
            for result in message.results:
                if result.name != self.spec.name:
                    log_id, hits = await self._in_result(result, words, deadline, context)
                    answered[result.call_id] = message, log_id, hits
            for call in reversed(message.calls):
                answer, log_id, hits = answered.pop(call.id, (message, "", []))
                source = f"result of {call.name} {short_line(' '.join(_values(call)), 80)}"
                found.append(_section(answer, source + f"; lines of {log_id}" * bool(log_id), hits))
            if message.role != "tool":
                parts = tuple(
                    p
                    for p in message.parts
                    if not (isinstance(p, ToolCall) and p.name == self.spec.name)
                )
                hits = words.in_text(_text_of(replace(message, parts=parts)), _HITS_PER_ENTRY + 1)
                found.append(_section(message, message.role, hits))
            for section in filter(None, found):
                if (room := room - len(section.encode(errors="replace"))) < 0 and sections:
                    return "\n".join([*sections, "[Older entries match too. Add words.]"])
                sections.append(section)
        late = ["[Time ran out, so not every log was searched to its end.]"]
        sections = sections or ["No line in this chat has all of these words."]
        return "\n".join(sections + late * (time.monotonic() > deadline))

    async def _in_result(
        self, result: ToolResult, words: Words, deadline: float, context: CallContext
    ) -> tuple[str, list[Hit]]:
        """In its full log, and with that log's id. Failing that, in what the model was sent."""
        masker = masker_for(context.settings)
        if result.log_id and is_id(result.log_id) and time.monotonic() < deadline:
            path = context.home.log_path(context.session.id, result.log_id)
            work = words.in_log(_HITS_PER_ENTRY + 1, deadline, masker)
            with suppress(MuxdeskError):
                if hits := await self.kit.logs.work_on(path, work):
                    return result.log_id, hits
        return "", words.in_text(masker.mask(result.content), _HITS_PER_ENTRY + 1)


async def _spoken(context: CallContext) -> AsyncIterator[Message]:
    """Newest first, and without the notices that are only for the user."""
    if context.whole_branch is not None:
        async for message in context.whole_branch():
            if message.notice is None or message.notice.kind in ("command", "reported"):
                yield as_sent(message)


def _section(message: Message, source: str, hits: list[Hit]) -> str:
    lines = [f"  {hit.line}| {hit.text}" for hit in hits[:_HITS_PER_ENTRY]]
    more = ["  …"] * (len(hits) > _HITS_PER_ENTRY)
    return "\n".join([f"entry {message.depth}, {source}", *lines, *more]) if hits else ""


def _whole(message: Message, offset: int, context: CallContext) -> ToolResult:
    data = masker_for(context.settings).mask(_text_of(message)).encode(errors="replace")
    if offset and offset >= len(data):
        raise MuxdeskError(f"Entry {message.depth} has only {len(data)} bytes.")
    end = offset + context.settings.output.asked_bytes + _HEADING_BYTES
    page = access.whole_characters(data[offset:end])
    text = page.decode(errors="replace")
    if end < len(data):
        text += f"\n[Go on with entry={message.depth}, offset={offset + len(page)}]"
    images = [part for part in message.parts if isinstance(part, Image)]
    images += [image for result in message.results for image in result.images]
    return replace(context.result(text), images=() if offset else tuple(images))


def _text_of(message: Message) -> str:
    """Never its reasoning, which may be another model's."""
    texts = []
    for part in message.parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, Attachment):
            texts.append(part.as_text)
        elif isinstance(part, ToolResult):
            texts.append(part.content)
        elif isinstance(part, ToolCall):
            arguments = zip(arguments_of(part), _values(part), strict=True)
            texts += [f"[Call of {part.name}]", *(f"{key}: {value}" for key, value in arguments)]
    return "\n".join(texts)


def _values(call: ToolCall) -> Iterator[str]:
    for value in arguments_of(call).values():
        yield value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
