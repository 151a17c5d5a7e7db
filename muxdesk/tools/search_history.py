"""The `search_history` tool."""

import json
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.base.labels import short_line
from muxdesk.base.records import record
from muxdesk.conversation.masking import as_sent
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Image, Text, ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.logs import access
from muxdesk.logs.words import Hit, SomeWords
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.arguments import Count
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext

_HITS_PER_ENTRY, _MOST_HITS = 5, 300
# A match that weighs less than this share of the best is left out.
_WEAK = 0.15
# A result that filled its budget comes back in one piece, with the lines above its output.
_HEADING_BYTES = 512


@record
class _Found:
    depth: int
    source: str
    hits: list[Hit]


class SearchHistory(BuiltinTool):
    effect = "none"
    name = "search_history"
    description = (
        "Search all of this chat, also what was shelved, summarised or cut from a log, for the "
        "lines with the most words of `query`. Or fetch one `entry` whole."
    )

    @record
    class Arguments:
        query: Annotated[str, "Plain words."] = ""
        entry: Annotated[Count | None, "A number from a search or a stub."] = None
        offset: Annotated[Count, "Bytes of the entry to skip."] = 0

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        query, entry = arguments.query.strip(), arguments.entry
        # Some models fill every argument, and give 0 for an entry that they do not mean.
        if query and not entry:
            return context.result(
                await self._search(SomeWords(query, _HITS_PER_ENTRY + 1), context)
            )
        if entry is None:
            raise MuxdeskError("Give a `query` to search for, or an `entry` to fetch.")
        async for message in _spoken(context):
            if message.depth == entry:
                return _whole(message, arguments.offset, context)
        raise MuxdeskError(f"This chat has no entry {entry}. Search with `query` to find one.")

    async def _search(self, words: SomeWords, context: CallContext) -> str:
        deadline = time.monotonic() + access.SEARCH_SECS
        room = context.settings.output.local_filter_bytes
        found: list[_Found] = []
        whole_bytes = 0
        async for each in self._entries(words, deadline, context):
            found.append(each)
            whole = [hit for hit in each.hits if len(hit.words) == len(words.words)]
            whole_bytes += sum(len(hit.text) for hit in whole[:_HITS_PER_ENTRY])
            if whole_bytes > room:
                break
        sections: list[str] = []
        for section in _ranked(found, words):
            if (room := room - len(section.encode(errors="replace"))) < 0 and sections:
                return "\n".join([*sections, "[More entries match. Add words.]"])
            sections.append(section)
        late = ["[Time ran out, so not every log was searched to its end.]"]
        sections = sections or ["No line in this chat has any of these words."]
        return "\n".join(sections + late * (time.monotonic() > deadline))

    async def _entries(
        self, words: SomeWords, deadline: float, context: CallContext
    ) -> AsyncIterator[_Found]:
        """Those with a match, newest first."""
        # A result is named by its call, which comes later in this walk.
        answered: dict[str, tuple[Message, str, list[Hit]]] = {}
        async for message in _spoken(context):
            for result in message.results:
                if result.name != self.spec.name:
                    log_id, hits = await self._in_result(result, words, deadline, context)
                    answered[result.call_id] = message, log_id, hits
            for call in reversed(message.calls):
                answer, log_id, hits = answered.pop(call.id, (message, "", []))
                source = f"result of {call.name} {short_line(' '.join(_values(call)), 80)}"
                if hits:
                    yield _Found(answer.depth, source + f"; lines of {log_id}" * bool(log_id), hits)
            if message.role != "tool":
                parts = tuple(
                    p
                    for p in message.parts
                    if not (isinstance(p, ToolCall) and p.name == self.spec.name)
                )
                if hits := words.in_text(_text_of(replace(message, parts=parts))):
                    yield _Found(message.depth, message.role, hits)

    async def _in_result(
        self, result: ToolResult, words: SomeWords, deadline: float, context: CallContext
    ) -> tuple[str, list[Hit]]:
        """In its full log, and with that log's id. Failing that, in what the model was sent."""
        masker = masker_for(context.settings)
        if result.log_id and is_id(result.log_id) and time.monotonic() < deadline:
            path = context.home.log_path(context.session.id, result.log_id)
            words.start_anew()
            with suppress(MuxdeskError):
                work = words.in_log(_MOST_HITS, deadline, masker)
                if hits := await self.kit.logs.work_on(path, work):
                    return result.log_id, hits
        is_hit = words.may_match(result.content)
        return "", words.in_text(masker.mask(result.content)) if is_hit else []


async def _spoken(context: CallContext) -> AsyncIterator[Message]:
    """Newest first, and without the notices that are only for the user."""
    async for message in context.whole_branch():
        if message.notice is None or message.notice.kind in ("command", "reported"):
            yield as_sent(message)


def _ranked(found: list[_Found], words: SomeWords) -> Iterator[str]:
    """The entries with the best lines first, and of equals the newest. No weak matches."""

    def best(entry: _Found) -> float:
        return max(words.weight(hit.words) for hit in entry.hits)

    least = 0.0 if words.are_alternatives else _WEAK * max(map(best, found), default=0.0)
    for entry in sorted(found, key=best, reverse=True):
        if not (hits := [hit for hit in entry.hits if words.weight(hit.words) >= least]):
            break
        # Each combination of words has a line before any has a second.
        hits.sort(key=lambda hit: -words.weight(hit.words))
        firsts = {hit.words: hit for hit in reversed(hits)}
        hits.sort(key=lambda hit: firsts[hit.words] is not hit)
        shown = sorted(hits[:_HITS_PER_ENTRY], key=lambda hit: hit.line)
        lines = [f"  {hit.line}| {hit.text}" for hit in shown]
        more = ["  …"] * (len(hits) > _HITS_PER_ENTRY)
        yield "\n".join([f"entry {entry.depth}, {entry.source}", *lines, *more])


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
