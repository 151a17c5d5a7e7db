"""A stored branch as it would have been under other settings. The model's replies stay the same."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.conversation.caching import unsent_tokens
from muxdesk.conversation.history import context_start
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import CacheMiss, Caching
from muxdesk.protocol.settings.experiments.shelving import ShelvingSettings
from muxdesk.system1.output import Output


@record
class StoredOutput:
    """A call's whole output, ready to be filtered again."""

    session: Session
    message: Message
    output: Output
    # What was said up to the reply that made the call.
    branch: Sequence[Message]


def stored_outputs(
    home: Home, session: Session, branch: Sequence[Message]
) -> Iterator[StoredOutput]:
    """Not those of background jobs, which arrive in pieces, nor those whose log is gone."""
    said: list[Message] = []
    for message in branch:
        if message.role == "user":
            said = [*(each for each in said[:1] if each.role == "user"), message]
        elif message.role == "assistant":
            said = [*(each for each in said if each.role == "user"), message]
        for result in message.results:
            calls = (each for each in said[-1].calls if each.id == result.call_id) if said else ()
            if (call := next(iter(calls), None)) and (
                output := _output(home, session, call, result)
            ):
                yield StoredOutput(session, message, output, said)


def refiltered(branch: Sequence[Message], records: Mapping[str, Filtering]) -> list[Message]:
    """`records` are by the id of the message whose output they replace."""
    return [
        replace(each, parts=(replace(each.results[0], outputs=(records[each.id],)),))
        if each.id in records
        else each
        for each in branch
    ]


def reshelved(
    branch: Sequence[Message],
    facts: Mapping[str, ModelFacts],
    options: ShelvingSettings,
    abandoned: threading.Event,
) -> list[Message]:
    from muxdesk.service.compaction.shelving import next_batch
    from muxdesk.tools.registry import NEVER_SHELVED

    replayed: list[Message] = []
    start = 0

    def append(message: Message) -> None:
        replayed.append(replace(message, parent_id=replayed[-1].id if replayed else None))

    for message in (each for each in branch if not each.shelving):
        if abandoned.is_set():
            break
        if (
            message.usage
            and message.role == "assistant"
            and (model := facts.get(message.model or ""))
        ):
            at = message.created_at
            batch = next_batch(replayed[start:], model, options, now=at, kept_tools=NEVER_SHELVED)
            if batch is not None:
                append(replace(batch, depth=message.depth, created_at=at))
            message = _with_its_cache(message, batch, replayed)
        append(message)
        if message.compaction or message.notice:
            start = context_start(replayed) or 0
    return replayed


def _with_its_cache(reply: Message, batch: Message | None, before: Sequence[Message]) -> Message:
    assert reply.usage is not None
    caching, usage = reply.caching or Caching(0, 0), reply.usage
    if caching.miss and caching.miss.reason == "shelving":
        # Without the batch that broke it, the cache would have held.
        usage = replace(usage, cached_tokens=usage.cached_tokens + caching.miss.tokens)
        caching = replace(caching, miss=None)
    if batch and batch.shelving and usage.cached_tokens and not caching.miss:
        rewritten = max(0, batch.shelving.tokens_after - unsent_tokens(before))
        caching = replace(caching, miss=CacheMiss("shelving", rewritten, None))
    return replace(reply, usage=usage, caching=caching)


def _output(home: Home, session: Session, call: ToolCall, result: ToolResult) -> Output | None:
    log_id = result.log_id
    if (
        not log_id
        or result.status == "background"
        or [each.log_id for each in result.outputs] != [log_id]
    ):
        return None
    if not (path := home.log_path(session.id, log_id)).is_file():
        return None
    arguments = arguments_of(call)
    script = arguments.get("script")
    return Output(
        path,
        log_id,
        script if isinstance(script, str) else f"{call.name} {call.arguments}",
        result.exit_code,
        full=arguments.get("output") == "full",
        looking_for=str(arguments.get("looking_for") or ""),
        call_id=call.id,
        is_script=isinstance(script, str),
    )
