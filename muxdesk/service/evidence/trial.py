"""Replays recent chats with one experiment on, and weighs them beside what really happened."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtered, Filtering
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.experiments import EXPERIMENTS, Quote, TrialOutcome, switched_on
from muxdesk.protocol.settings.experiments.shelving import ShelvingSettings
from muxdesk.providers import tour
from muxdesk.service.core import Core
from muxdesk.service.evidence.findings import effect_of, prices_of
from muxdesk.service.evidence.replay import StoredOutput, refiltered, reshelved, stored_outputs
from muxdesk.service.evidence.weighing import weigh
from muxdesk.storage.evidence import Tally
from muxdesk.storage.settings import Settings

_MOST_CHATS, _MOST_LOOKED_AT, _MOST_PAID_CALLS = 20, 200, 40
# No chat is added past this, so that a replay of long ones still ends within a minute.
_ENOUGH_MESSAGES = 6000
# For the price of a System 1 call: numbered log lines are dense, and the prompt comes on top.
_LOG_BYTES_PER_TOKEN, _PROMPT_TOKENS, _ANSWER_TOKENS, _THINKING_TOKENS = 2, 1000, 200, 2000


@record
class _Chat:
    session: Session
    branch: Sequence[Message]
    outputs: Sequence[StoredOutput]


@record
class PreparedTrial:
    experiment: str
    settings: Settings
    chats: Sequence[_Chat]
    quote: Quote


async def prepare(core: Core, experiment: str, settings: Settings) -> PreparedTrial:
    replayable = [name for name, each in EXPERIMENTS.items() if each.replays]
    if experiment not in replayable:
        raise MuxdeskError(
            f"{experiment} cannot be replayed. Choose from: {', '.join(replayable)}."
        )
    own, settings = EXPERIMENTS[experiment], switched_on(settings, experiment)
    chats: list[_Chat] = []
    paid: list[StoredOutput] = []
    for session in (await asyncio.to_thread(core.store.sessions))[:_MOST_LOOKED_AT]:
        is_enough = sum(len(each.branch) for each in chats) >= _ENOUGH_MESSAGES
        if is_enough or len(chats) == _MOST_CHATS or len(paid) == _MOST_PAID_CALLS:
            break
        # A damaged chat is no reason to refuse the others.
        with suppress(MuxdeskError):
            chat = await asyncio.to_thread(_read, core, session)
            if own.model_key:
                asked = await asyncio.to_thread(_for_system1, chat.outputs, settings)
                unaffordable = {each.message.id for each in asked[_MOST_PAID_CALLS - len(paid) :]}
                paid += asked[: _MOST_PAID_CALLS - len(paid)]
                chat = replace(
                    chat,
                    outputs=[each for each in chat.outputs if each.message.id not in unaffordable],
                )
            if chat.outputs if own.replays == "outputs" else any(it.results for it in chat.branch):
                chats.append(chat)
    return PreparedTrial(experiment, settings, chats, await quote_for(core, paid, settings))


async def run(
    core: Core, trial: PreparedTrial, progress: Callable[[int, int], object]
) -> TrialOutcome:
    """`progress` gets the steps done, and their number. Cancel the task to stop."""
    replays = EXPERIMENTS[trial.experiment].replays
    is_filter = replays == "outputs"
    steps = sum(len(chat.outputs) if is_filter else 1 for chat in trial.chats)
    done = 0
    recorded: list[Tally] = []
    replayed: list[Tally] = []
    for chat in trial.chats:
        if is_filter:
            records: dict[str, Filtering] = {}
            for stored in chat.outputs:
                progress(done, steps)
                records[stored.message.id] = (
                    await filter_again(core, stored, trial.settings)
                ).record
                done += 1
            changed = refiltered(chat.branch, records)
        else:
            progress(done, steps)
            changed = await _reshelved(core, chat.branch, trial.settings)
            done += 1
        for tallies, branch in ((recorded, chat.branch), (replayed, changed)):
            found, _ = await asyncio.to_thread(weigh, chat.session, branch, trial.settings.output)
            tallies += (each for each in found if EXPERIMENTS[each.experiment].replays == replays)
    prices = await prices_of(core.gateway, (each.model for each in (*recorded, *replayed)))
    return TrialOutcome(len(trial.chats), effect_of(recorded, prices), effect_of(replayed, prices))


async def filter_again(core: Core, stored: StoredOutput, settings: Settings) -> Filtered:
    """What System 1 uses is added to the usage of the chat that the log is from."""
    await core.learn_stored_keys()
    filtered = await core.output_filter.filter(
        stored.output, settings=settings, session_model=stored.session.model, branch=stored.branch
    )
    if usage := filtered.record.usage:
        core.store.add_usage(stored.session.id, "system1", usage, model=filtered.record.model)
    return filtered


async def quote_for(core: Core, outputs: Sequence[StoredOutput], settings: Settings) -> Quote:
    options = settings.system1
    answer = _ANSWER_TOKENS if options.thinking == "off" else _THINKING_TOKENS
    by_model: dict[str, Usage] = {}
    for each in outputs:
        size = min(each.message.results[0].outputs[0].original_bytes, options.max_input_bytes)
        usage = Usage(size // _LOG_BYTES_PER_TOKEN + _PROMPT_TOKENS, output_tokens=answer)
        model = options.model or each.session.model
        by_model[model] = by_model.get(model, Usage()) + usage
    total = Usage()
    for model, prices in (await prices_of(core.gateway, by_model)).items():
        total += replace(by_model[model], cost=prices.cost(by_model[model]) if prices else None)
    return Quote(len(outputs), tuple(by_model), total.total_tokens, total.cost)


def _read(core: Core, session: Session) -> _Chat:
    branch = core.store.branch(session.id)
    if all(each.model == tour.MODEL for each in branch if each.role == "assistant"):
        return _Chat(session, (), ())
    own = [
        each
        for each in stored_outputs(core.home, session, branch)
        if each.message.created_at >= session.created_at and each.branch[-1].model != tour.MODEL
    ]
    return _Chat(session, branch, own)


def _for_system1(outputs: Sequence[StoredOutput], settings: Settings) -> list[StoredOutput]:
    # The ranker compiles its patterns on import, which opening the page should not wait for.
    from muxdesk.system1.local import LocalFilter

    return [each for each in outputs if LocalFilter(each.output, settings).exempt() is None]


async def _reshelved(core: Core, branch: Sequence[Message], settings: Settings) -> list[Message]:
    facts = {}
    for model in {each.model for each in branch if each.model}:
        with suppress(MuxdeskError):
            facts[model] = await core.gateway.priced_facts(model)
    abandoned = threading.Event()
    try:
        return await asyncio.to_thread(
            reshelved, branch, facts, settings.options(ShelvingSettings), abandoned
        )
    finally:
        abandoned.set()
