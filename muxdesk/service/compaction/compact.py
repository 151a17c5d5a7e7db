"""Replaces the older part of the context with a summary, or changes nothing."""

from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.history import context_start, in_context
from muxdesk.conversation.messages import Compaction, Message
from muxdesk.conversation.parts import Text
from muxdesk.service.compaction.cut import TAIL_SHARE, choose_cut
from muxdesk.service.compaction.references import kept_skills, references
from muxdesk.service.compaction.summary import Summarizer
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn_setup import TurnSetup
from muxdesk.tools.search_history import SearchHistory

# Of the room under the threshold. What it and the tail leave is for the chat to go on in.
_SKILLS_SHARE = 0.15
_SUMMARY_SHARE = 0.25
_MAX_TAIL_TOKENS = 24_000
# A step is its results and the reply that asked for them.
_STEP_PER_OUTPUT = 1.25
_SUMMARY_TOKENS = (400, 6000)


class NothingToCompactError(MuxdeskError):
    def __init__(self) -> None:
        super().__init__("There is nothing to compact yet. Compact once the model has replied.")


async def compact(
    runtime: Runtime,
    setup: TurnSetup,
    *,
    automatic: bool,
    focus: str = "",
    model: str | None = None,
) -> Message:
    history = runtime.core.journal.history(runtime.session_id)
    context = in_context(history)
    _, before = await setup.prepare(history)
    room = max(0, setup.threshold_tokens - before.system - before.tools)
    budget = min(int(room * TAIL_SHARE), _MAX_TAIL_TOKENS)
    cut = choose_cut(context.messages, budget, int(setup.output_tokens * _STEP_PER_OUTPUT))
    if cut == 0 and (automatic or context.compaction is None):
        raise NothingToCompactError
    older, tail = context.messages[:cut], context.messages[cut:]

    low, high = _SUMMARY_TOKENS
    summarizer = Summarizer(
        runtime, setup, model, focus, min(max(int(room * _SUMMARY_SHARE), low), high)
    )
    summary = await summarizer.summarize(context.summary, older)

    opening = runtime.core.journal.opening(runtime.session_id)
    record = Compaction(
        first_kept_id=tail[0].id if tail else None,
        tokens_before=before.tokens,
        tokens_after=0,
        references=await references(
            runtime, history, older, tail, SearchHistory.spec in setup.tools
        ),
        skills=kept_skills(context, cut, opening.id if opening else "", int(room * _SKILLS_SHARE)),
    )
    message = Message(
        "compaction",
        (Text(summary),),
        model=summarizer.facts.id,
        thinking=summarizer.thinking,
        usage=summarizer.usage,
        compaction=record,
    )
    compacted = (*history, message)
    _, after = await setup.prepare(compacted[context_start(compacted) or 0 :])
    if automatic and after.tokens >= before.tokens:
        raise MuxdeskError(
            "Compaction freed too little: the summary is no shorter than what it would replace, "
            "so nothing changed. Switch to a model with a larger window, or start a new chat."
        )
    message = replace(message, compaction=replace(record, tokens_after=after.tokens))
    return runtime.core.journal.append(runtime.session_id, message)
