"""Decides when old results are worth shelving, and which. It is pure, so chats can be replayed."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from muxdesk.base.amounts import format_count
from muxdesk.base.records import record
from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message, Notice, Shelving, Stub
from muxdesk.conversation.models import ModelFacts, Prices
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.conversation.shelves import shelved
from muxdesk.conversation.tokens import message_tokens, part_tokens
from muxdesk.protocol.settings.experiments.shelving import ShelvingSettings
from muxdesk.service.compaction.stubs import StubWriter, expected_stub_tokens

# For a model whose price is unknown or nothing. A local one pays in time, at much the same ratio.
_USUAL_PRICES = Prices(input=1, output=0, cached=0.1, cache_write=1.25)
# Even a batch that costs nothing loses the model its reasoning, so it must free this share.
_LEAST_SHARE = 0.2
_LEAST_GAIN_TOKENS = 40
# A file is being worked on if one of so many latest calls changed it.
_WORKING_CALLS = 30
_TOKENS_PER_FILE = 12_000


@record
class _Exchange:
    """A call and its result, each with its message and its place in that."""

    reply: Message
    part: int
    call: ToolCall
    answer: Message
    result: ToolResult

    @property
    def subject(self) -> str:
        """Where its files are named. A write may give its path last, or in JSON escapes."""
        start = json.dumps(arguments_of(self.call), ensure_ascii=False)[:500]
        return " ".join([start, *(change.path for change in self.result.changes)])

    @property
    def must_stay(self) -> bool:
        """A denial holds the user's words, and a sub-agent's report cannot be had again cheaply."""
        return self.result.status == "denied" or "reports" in (self.result.details or {})


def next_batch(
    branch: Sequence[Message],
    facts: ModelFacts,
    options: ShelvingSettings,
    *,
    now: float,
    kept_tools: Collection[str] = (),
    compacts_at: int | None = None,
) -> Message | None:
    """The message to append before the next request, or None if no batch pays yet.

    `compacts_at` is the size in tokens at which compaction would break the cache anyway.
    """
    context = in_context(branch)
    messages = shelved(context.messages, context.shelvings)
    # What the user brought back stays back.
    settled = {
        (stub.message_id, stub.part)
        for message in branch
        if message.shelving
        for stub in message.shelving.stubs
    }
    candidates = [
        (message, at, exchange)
        for exchange in _old(list(_exchanges(context.messages)), messages, options.keep_results)
        if exchange.call.name not in kept_tools and not exchange.must_stay
        for message, at in ((exchange.reply, exchange.part), (exchange.answer, 0))
        if (message.id, at) not in settled and _gain(message, at) >= _LEAST_GAIN_TOKENS
    ]
    before = message_tokens(messages)
    freed = sum(_gain(message, at) for message, at, _ in candidates)
    if freed < max(options.min_tokens, before * _LEAST_SHARE):
        return None
    replies = [message for message in messages if message.role == "assistant"]
    is_free = _is_cold(branch, facts, now) or before >= (compacts_at or before + 1)
    if not is_free and not _pays(freed, before, min(len(replies), options.horizon), facts.prices):
        return None
    writer = StubWriter(messages, {(message.id, at) for message, at, _ in candidates})
    written = (writer.stub(message, at) for message, at, _ in reversed(candidates))
    stubs = tuple(filter(None, written))[::-1]
    if not stubs:
        return None
    return _announced(stubs, messages, before)


def _exchanges(messages: Sequence[Message]) -> Iterator[_Exchange]:
    waiting: dict[str, tuple[Message, int, ToolCall]] = {}
    for message in messages:
        if message.role == "assistant":
            parts = enumerate(message.parts)
            waiting = {p.id: (message, at, p) for at, p in parts if isinstance(p, ToolCall)}
        for result in message.results:
            if asked := waiting.pop(result.call_id, None):
                yield _Exchange(*asked, message, result)


def _old(exchanges: list[_Exchange], messages: Sequence[Message], keep: int) -> list[_Exchange]:
    """Those that the model has read, that are not recent, and that show no file in work."""
    answered = [m for m in messages if m.role == "assistant" and (m.calls or m.text.strip())]
    read = [each for each in exchanges[: -keep or None] if each.reply.id != answered[-1].id]
    changes = (change for each in exchanges[-_WORKING_CALLS:] for change in each.result.changes)
    names = {PurePath(change.path).name for change in changes}
    spent: defaultdict[str, int] = defaultdict(int)
    old = []
    for each in reversed(read):
        subject = each.subject if names else ""
        shown = [name for name in names if name in subject]
        if not any(spent[name] < _TOKENS_PER_FILE for name in shown):
            old.append(each)
        for name in shown:
            spent[name] += part_tokens(each.call) + part_tokens(each.result)
    return old[::-1]


def _gain(message: Message, at: int) -> int:
    tokens = part_tokens(message.parts[at])
    return tokens - expected_stub_tokens(tokens)


def _is_cold(branch: Sequence[Message], facts: ModelFacts, now: float) -> bool:
    """Whether the next request would miss the cache as it is."""
    for message in reversed(branch):
        if message.compaction or message.shelving:
            return True
        if message.role == "assistant" and message.usage:
            is_stale = facts.cache_secs is not None and now - message.created_at > facts.cache_secs
            return is_stale or message.model != facts.id
    return True


def _pays(freed: int, before: int, requests: int, prices: Prices | None) -> bool:
    """What stays is written to the cache again. What goes is not read in so many requests."""
    prices = prices if prices and prices.input else _USUAL_PRICES
    rewriting = max(prices.cache_write, prices.input) - prices.cached
    return freed * prices.cached * requests >= (before - freed) * rewriting


def _announced(stubs: tuple[Stub, ...], messages: Sequence[Message], before: int) -> Message:
    draft = Message("notice", shelving=Shelving(stubs, before, 0))
    after = message_tokens(shelved(messages, [draft]))
    tools = {message.id for message in messages if message.role == "tool"}
    results = sum(stub.message_id in tools for stub in stubs)
    counts = ((results, "old result"), (len(stubs) - results, "long call"))
    what = " and ".join(format_count(count, noun) for count, noun in counts if count)
    text = f"Shelved {what} · freed about {before - after:,} tokens"
    shelving = Shelving(stubs, before, after)
    return Message("notice", (Text(text),), notice=Notice("shelved"), shelving=shelving)
