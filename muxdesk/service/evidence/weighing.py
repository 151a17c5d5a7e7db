"""Weighs what the experiments did in one chat, from its messages alone.

Text that is cut once is missing from every later request, until a summary or a stub would have
replaced it anyway. Each of those requests has its own model, and found the text cached or not.
What the tour's script did is not the user's work, and does not count.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from muxdesk.base.labels import short_line
from muxdesk.base.records import record
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import Attachment, ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.tokens import part_tokens
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage
from muxdesk.protocol.experiments import EXPERIMENTS, Miss, bytes_without_filter
from muxdesk.protocol.settings.declaring import Trace
from muxdesk.protocol.settings.tables import OutputSettings
from muxdesk.providers import tour
from muxdesk.storage.evidence import Tally
from muxdesk.tools.search_history import SearchHistory

_FOUND_ENTRY = re.compile(r"^entry (\d{1,9}),", re.MULTILINE)
_LOG_ID = re.compile(r"log_[A-Za-z0-9]+")


@record
class _Cut:
    experiment: str
    size: int
    # Kept out of each later request. Negative for what was fetched back.
    tokens: int
    # The message that holds the cut, or for shelving the batch.
    message: Message
    output: Filtering | None = None
    subject: str = ""
    # The depth of the text, for a summary to replace. Default: that of the message.
    depth: int | None = None


@record
class _Context:
    """What a message inherits from those before it on its branch."""

    cuts: tuple[_Cut, ...] = ()
    # The compactions and batches of shelving in force.
    removers: tuple[Message, ...] = ()
    reply: Message | None = None


def weigh(
    session: Session, messages: Iterable[Message], limits: OutputSettings
) -> tuple[list[Tally], list[Miss]]:
    """Parents come first. `limits` say how much would have been sent with no experiment."""
    scales = _Scales(session, limits)
    for message in messages:
        scales.add(message)
    return [Tally(*key, **sums) for key, sums in scales.sums.items()], list(scales.misses.values())


def _experiment_of(trace: Trace) -> str | None:
    return next((name for name, each in EXPERIMENTS.items() if each.claims(trace)), None)


def subject_of(call: ToolCall | None) -> str:
    if call is None:
        return ""
    first = next((each for each in arguments_of(call).values() if isinstance(each, str)), "")
    return str(arguments_of(call).get("script") or f"{call.name} {first}")


class _Scales:
    def __init__(self, session: Session, limits: OutputSettings) -> None:
        self.sums: dict[tuple[str, int, str], dict[str, Any]] = defaultdict(
            lambda: defaultdict(int)
        )
        self.misses: dict[tuple[str, str], Miss] = {}
        self._session, self._limits = session, limits
        self._contexts: dict[str | None, _Context] = {}
        self._messages: dict[str | None, Message] = {}
        self._is_own = True

    def add(self, message: Message) -> None:
        context = self._contexts.get(message.parent_id) or _Context()
        self._messages[message.id] = message
        # A fork's first messages count in its origin.
        self._is_own = message.created_at >= self._session.created_at
        cuts: list[_Cut] = []
        if message.role == "assistant":
            self._request(message, context)
            context = replace(context, reply=message)
        elif message.role == "user":
            cuts += self._attached(message, context)
        elif message.compaction or message.shelving:
            context = replace(context, removers=(*context.removers, message))
            cuts += self._shelved(message)
        elif message.notice and message.notice.kind in ("compaction_undone", "shelving_undone"):
            kept = (each for each in context.removers if each.id != message.notice.compaction_id)
            context = replace(context, removers=tuple(kept))
        for result in message.results:
            if context.reply and context.reply.model == tour.MODEL:
                continue
            cuts += self._fetched(message, result, context)
            cuts += self._filtered(message, result, context)
        self._contexts[message.id] = (
            replace(context, cuts=(*context.cuts, *cuts)) if cuts else context
        )

    def _filtered(self, message: Message, result: ToolResult, context: _Context) -> Iterable[_Cut]:
        for output in result.outputs:
            if (experiment := _experiment_of(output)) is None:
                continue
            before = bytes_without_filter(output, self._limits)
            if "imported" in (result.details or {}):
                # The other program had its own limit, so this is what its model was sent.
                before = min(output.original_bytes, len(result.content.encode(errors="replace")))
            size = 1 << max(0, output.original_bytes - 1).bit_length()
            tokens = round((before - output.sent_bytes) / BYTES_PER_TOKEN)
            cut = _Cut(
                experiment, size, tokens, message, output, subject_of(_call(result, context.reply))
            )
            self._count(
                cut, "", calls=1, failures=int(bool(output.failure)), seconds=output.seconds
            )
            self._count(cut, "", bytes_before=before, bytes_after=output.sent_bytes)
            if output.model and output.usage:
                self._charge(cut, output.model, output.usage)
            yield cut

    def _shelved(self, message: Message) -> Iterable[_Cut]:
        if (batch := message.shelving) and (experiment := _experiment_of(batch)):
            depths = (self._messages.get(stub.message_id, message).depth for stub in batch.stubs)
            freed = batch.tokens_before - batch.tokens_after
            cut = _Cut(experiment, 0, freed, message, depth=max(depths, default=0))
            before, after = (
                round(BYTES_PER_TOKEN * each) for each in (batch.tokens_before, batch.tokens_after)
            )
            self._count(cut, "", calls=1, bytes_before=before, bytes_after=after)
            yield cut

    def _request(self, reply: Message, context: _Context) -> None:
        if not (context.cuts and reply.usage and reply.model) or reply.model == tour.MODEL:
            return
        miss = reply.caching.miss if reply.caching else None
        uncached = "written" if reply.usage.cache_write_tokens else "fresh"
        was_warm = bool(reply.usage.cached_tokens) and not miss
        broke_cache = _experiment_of(miss) if miss else None
        last_sent = context.reply.depth if context.reply else -1
        for cut in self._in_force(context):
            if cut.message.shelving:
                # Without the batch, this old text would have been read from the cache.
                is_cached = was_warm or broke_cache == cut.experiment
            else:
                is_cached = was_warm and cut.message.depth < last_sent
            self._count(cut, reply.model, **{"cached" if is_cached else uncached: cut.tokens})
        if miss and broke_cache:
            own = _Cut(broke_cache, 0, 0, reply)
            self._count(own, reply.model, **{uncached: -miss.tokens, "cached": miss.tokens})

    def _in_force(self, context: _Context) -> Iterable[_Cut]:
        batches = {each.id for each in context.removers}
        stubbed = {
            stub.message_id
            for each in context.removers
            if each.shelving
            for stub in each.shelving.stubs
        }
        kept = (
            self._messages.get(each.compaction.first_kept_id, each)
            for each in context.removers
            if each.compaction
        )
        start = max((each.depth for each in kept), default=0)
        for cut in context.cuts:
            is_there = (
                cut.message.id in batches if cut.message.shelving else cut.message.id not in stubbed
            )
            if is_there and (cut.message.depth if cut.depth is None else cut.depth) >= start:
                yield cut

    def _fetched(self, message: Message, result: ToolResult, context: _Context) -> Iterable[_Cut]:
        reply = context.reply
        if not (context.cuts and reply and (call := _call(result, reply))):
            return
        if found := self._sought(call, result, context):
            cut, origin = found
            self._miss(cut, origin, message)
            if reply.usage and reply.model and len(reply.calls) == 1:
                # The model spent a whole request on it.
                self._charge(cut, reply.model, reply.usage)
            yield _Cut(cut.experiment, cut.size, -part_tokens(result), message)

    def _sought(
        self, call: ToolCall, result: ToolResult, context: _Context
    ) -> tuple[_Cut, Message] | None:
        """The cut that this call went back for, and the message that it had shortened."""
        named, entry = set(_LOG_ID.findall(call.arguments)), _entry_sought(call, result)
        in_full = subject_of(call) if arguments_of(call).get("output") == "full" else None
        for cut in reversed(context.cuts):
            if (batch := cut.message.shelving) and entry is not None:
                stubbed = (self._messages.get(stub.message_id) for stub in batch.stubs)
                if origin := next((each for each in stubbed if each and each.depth == entry), None):
                    return cut, origin
            elif (output := cut.output) and output.sent_bytes < output.original_bytes:
                is_meant = output.log_id in named or entry == cut.message.depth
                if (is_meant or cut.subject == in_full) and not _had_seen(output, result):
                    return cut, cut.message
        return None

    def _attached(self, message: Message, context: _Context) -> Iterable[_Cut]:
        for part in (each for each in message.parts if isinstance(each, Attachment)):
            named = _LOG_ID.findall(part.name)
            for cut in context.cuts:
                if cut.output and cut.output.log_id in named:
                    self._miss(cut, cut.message, message)
                    yield _Cut(cut.experiment, cut.size, -part_tokens(part), message)
                    break

    def _miss(self, cut: _Cut, origin: Message, by: Message) -> None:
        """Several reads of one log are one miss."""
        if not self._is_own or (cut.experiment, origin.id) in self.misses:
            return
        self._count(cut, "", misses=1)
        reply = origin if origin.calls else self._contexts[origin.id].reply
        result = next(iter(origin.results), None)
        call = _call(result, reply) if result else next(iter(origin.calls), None)
        log_id = cut.output.log_id if cut.output else (result and result.log_id) or ""
        subject = short_line(subject_of(call), 200)
        self.misses[cut.experiment, origin.id] = Miss(
            cut.experiment,
            self._session.id,
            origin.id,
            log_id,
            subject,
            by.role == "user",
            by.created_at,
        )

    def _charge(self, cut: _Cut, model: str, usage: Usage) -> None:
        cached, written = usage.cached_tokens, usage.cache_write_tokens
        fresh = usage.input_tokens - cached - written
        self._count(
            cut, model, fresh=-fresh, written=-written, cached=-cached, output=-usage.output_tokens
        )

    def _count(self, cut: _Cut, model: str, **amounts: float) -> None:
        if self._is_own:
            for name, amount in amounts.items():
                self.sums[cut.experiment, cut.size, model][name] += amount


def _call(result: ToolResult, reply: Message | None) -> ToolCall | None:
    return (
        next((each for each in reply.calls if each.id == result.call_id), None) if reply else None
    )


def _entry_sought(call: ToolCall, result: ToolResult) -> object:
    """The depth of the message that a search of the history fetched, or else found first."""
    if call.name != SearchHistory.spec.name:
        return None
    arguments, found = arguments_of(call), _FOUND_ENTRY.search(result.content)
    if arguments.get("entry") or not arguments.get("query"):
        return arguments.get("entry")
    return int(found[1]) if found else None


def _had_seen(cut: Filtering, result: ToolResult) -> bool:
    """Whether the result shows only lines of the log that the cut had kept."""
    read = [lines for each in result.outputs if each.log_id == cut.log_id for lines in each.kept]
    return bool(read) and all(
        any(low <= first and last <= high for low, high in cut.kept) for first, last in read
    )
