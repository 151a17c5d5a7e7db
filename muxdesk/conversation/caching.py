"""Whether a request missed the provider's prompt cache, why, and what that cost."""

import zlib
from collections.abc import Sequence

from muxdesk.base.memo import remember_last
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import Request, ToolSpec
from muxdesk.conversation.tokens import message_tokens
from muxdesk.conversation.usage import CacheMiss, Caching, MissReason, Usage

# Providers cache in blocks, and nothing that is short, so a small shortfall means nothing.
_LEAST_TOKENS = 2048
_LEAST_SHARE = 0.2
_SHORTEST_CACHE_SECS = 300


def caching_of(
    reply: Message, request: Request, history: Sequence[Message], facts: ModelFacts
) -> Caching | None:
    """`history` is the branch before the reply."""
    if reply.usage is None or reply.usage.input_tokens < _LEAST_TOKENS:
        return None
    sent = Caching(_digest(request.system), _tools_digest(request.tools))
    if (at := _last_answered(history)) is None:
        return sent
    previous, usage = history[at], reply.usage
    assert previous.usage is not None
    reusable = min(previous.usage.input_tokens, usage.input_tokens)
    if any(each.compaction or each.shelving for each in history[at:]):
        # The context has shrunk, so the smaller count includes what no cache could have held.
        reusable = min(reusable, usage.input_tokens - unsent_tokens(history))
    missed = reusable - usage.cached_tokens
    if missed < max(_LEAST_TOKENS, _LEAST_SHARE * reusable):
        return sent
    reason = _reason(previous, history[at + 1 :], reply, sent, facts)
    # A server that reports nothing about its cache would seem to miss it every time.
    was_in_use = _used_cache(previous.usage) and previous.model == reply.model
    if not (was_in_use or (reason != "unknown" and (_used_cache(usage) or facts.cache_secs))):
        return sent
    cost = None
    if prices := facts.prices:
        paid = prices.cache_write if usage.cache_write_tokens else prices.input
        cost = missed * (paid - prices.cached) / 1e6
    return Caching(sent.system, sent.tools, CacheMiss(reason, missed, cost))


def unsent_tokens(history: Sequence[Message]) -> int:
    """An estimate of what no request has carried yet: the last reply, and all that follows it."""
    start = _last_answered(history) or 0
    return message_tokens(
        each for each in history[start:] if each.role not in ("notice", "compaction")
    )


def _reason(
    previous: Message, between: Sequence[Message], reply: Message, sent: Caching, facts: ModelFacts
) -> MissReason:
    before = previous.caching or sent
    notices = {each.notice.kind for each in between if each.notice}
    idle_secs = reply.created_at - previous.created_at
    # The first that applies would have caused the miss without those below it.
    causes: dict[MissReason, object] = {
        "model": previous.model != reply.model,
        "idle": idle_secs > (facts.cache_secs or _SHORTEST_CACHE_SECS),
        "tools": before.tools != sent.tools,
        "compaction": any(each.compaction for each in between)
        or notices & {"summary_edited", "compaction_undone"},
        "shelving": notices & {"shelved", "shelving_undone"},
        "secrets": "secrets_masked" in notices,
        "instructions": before.system != sent.system,
        "thinking": previous.thinking != reply.thinking or "reasoning_dropped" in notices,
    }
    return next((reason for reason, applies in causes.items() if applies), "unknown")


def _last_answered(history: Sequence[Message]) -> int | None:
    for at in range(len(history) - 1, -1, -1):
        if history[at].role == "assistant" and (usage := history[at].usage) and usage.input_tokens:
            return at
    return None


def _used_cache(usage: Usage) -> bool:
    return bool(usage.cached_tokens or usage.cache_write_tokens)


@remember_last
def _tools_digest(tools: tuple[ToolSpec, ...]) -> int:
    return _digest(repr(tools))


def _digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
