"""The turn loop: ask the model, run its calls, and go round until it is done."""

import asyncio
import importlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Alert, TurnEnded
from muxdesk.conversation.failures import Failure
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.requests import WINDOW_FULL
from muxdesk.protocol.errors import StorageError
from muxdesk.providers.errors import ProviderError
from muxdesk.service.recovery import NOT_RUN, close_calls
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn.agent import Agent, OwnLoop
from muxdesk.service.turn.calls import run_calls
from muxdesk.service.turn.changed_tools import ChangedTools
from muxdesk.service.turn.checkpoints import Checkpoints
from muxdesk.service.turn.child_reports import ChildReports
from muxdesk.service.turn.environment import EnvironmentProblems, load_environment
from muxdesk.service.turn.hooks import Pause, Turn, TurnHook
from muxdesk.service.turn.job_news import JobNews
from muxdesk.service.turn.limits import RepeatLimit, SpendingLimit
from muxdesk.service.turn.masks import MaskSecrets
from muxdesk.service.turn.nested_instructions import NestedInstructions
from muxdesk.service.turn.other_tools import OtherToolsSettings
from muxdesk.service.turn.shared_folder import SharedFolder
from muxdesk.service.turn.shelve import Shelve
from muxdesk.service.turn.situation import Situation
from muxdesk.service.turn.system1_trouble import System1Trouble
from muxdesk.service.turn.todos import TodoReminder
from muxdesk.service.turn.worktree import InWorktree
from muxdesk.service.turn_setup import is_small, set_up_turn


class InspectModel(TurnHook):
    """Asks the server about the model before the turn relies on what is known of it."""

    async def start(self) -> None:
        core, setup = self.turn.core, self.turn.setup
        core.check_settings()
        # The request itself will meet the same trouble, and report it.
        with suppress(ProviderError):
            await core.gateway.inspect(setup.facts.id)
        facts = core.facts(setup.facts.id)
        if is_small(facts) != is_small(setup.facts):
            setup = await set_up_turn(self.turn.runtime, setup.session)
        self.turn.setup = replace(setup, facts=facts)


class Steering(TurnHook):
    """Passes on what the user types during a turn, with the next request."""

    adds_messages = True

    async def before_request(self) -> None:
        turn = self.turn
        for draft in turn.runtime.steering():
            # In this order a crash in between repeats the message and does not lose it.
            turn.core.journal.append(turn.session_id, Message("user", draft.parts, turn_id=turn.id))
            turn.runtime.unqueue(draft.id)


# They are called in this order, and end in the reverse.
HOOKS: tuple[type[TurnHook], ...] = (
    InspectModel,
    SharedFolder,
    OtherToolsSettings,
    InWorktree,
    Steering,
    # Before any hook that tells the model something only once.
    SpendingLimit,
    ChildReports,
    JobNews,
    TodoReminder,
    Situation,
    EnvironmentProblems,
    ChangedTools,
    NestedInstructions,
    MaskSecrets,
    System1Trouble,
    RepeatLimit,
    Shelve,
    # Last, so that what another hook waits for is not counted as the calls' work.
    Checkpoints,
)

_log = logging.getLogger(__name__)
_REFUSED = Failure("rejected", "The model declined to answer. Reword the request or switch models.")
_HELD = " If that happens before muxdesk quits, the last reply or result is still saved."


async def run_turn(runtime: Runtime) -> TurnEnded:
    """Returns how the turn ended. A stop cancels it, after what had arrived is stored."""
    return await _with_failure_recorded(runtime, _with_hooks)


async def run_own_command(runtime: Runtime, call: ToolCall) -> TurnEnded:
    """Runs the user's call, whose masked copy ends the branch. No model is asked."""

    async def as_the_user(turn: Turn) -> TurnEnded:
        await run_calls(turn, [call], by_user=True)
        return TurnEnded(turn.session_id, "done")

    return await _with_failure_recorded(runtime, as_the_user)


async def _with_hooks(turn: Turn) -> TurnEnded:
    hooks = [hook(turn) for hook in HOOKS if hook.applies_to(turn)]
    async with AsyncExitStack() as ending:
        for hook in hooks:
            ending.push_async_callback(hook.end)
            await hook.start()
        return await _go_round(turn, hooks)


async def _with_failure_recorded(
    runtime: Runtime, work: Callable[[Turn], Awaitable[TurnEnded]]
) -> TurnEnded:
    try:
        await load_environment(runtime)
        return await work(Turn(runtime, await set_up_turn(runtime)))
    except ProviderError as error:
        failure = error.failure
    except StorageError as error:
        failure = Failure("storage", str(error))
    except MuxdeskError as error:
        failure = Failure("setup", str(error))
    except Exception as error:
        _log.exception("A turn failed")
        failure = Failure(
            "internal",
            f"muxdesk hit a bug ({type(error).__name__}). The app log has the details. "
            "The chat is saved, and you can retry.",
        )
    _record_failure(runtime, failure)
    return TurnEnded(runtime.session_id, "failed", failure)


async def _go_round(turn: Turn, hooks: Sequence[TurnHook]) -> TurnEnded:
    agent = await _agent_for(turn, hooks)
    try:
        while True:
            reply = await agent.answer()
            if reply.stop == "refusal":
                return TurnEnded(turn.session_id, "failed", _REFUSED)
            if reply.stop == "length":
                is_full = WINDOW_FULL in (reply.warnings or ())
                limit = "the end of the window" if is_full else "the model's token limit"
                raise Pause(f"The reply reached {limit}.")
            if not any([await hook.has_more() for hook in hooks]):
                return TurnEnded(turn.session_id, "done")
    except Pause as pause:
        close_calls(turn.core, turn.session_id, "This call was not run: the turn was paused.")
        turn.core.journal.note(turn.session_id, "paused", str(pause))
        return TurnEnded(turn.session_id, "paused")


async def _agent_for(turn: Turn, hooks: Sequence[TurnHook]) -> Agent:
    if not turn.setup.facts.agent:
        return OwnLoop(turn, hooks)
    await asyncio.to_thread(importlib.import_module, "acp")
    from muxdesk.service.turn.outside.agent import OutsideAgent

    return OutsideAgent(turn, hooks)


def _record_failure(runtime: Runtime, failure: Failure) -> None:
    core, session_id = runtime.core, runtime.session_id
    try:
        core.journal.save_held(session_id)
        if (partial := runtime.live.reply) is None:
            close_calls(core, session_id, "This call has no result: the turn failed.")
        failed = replace(partial or Message("assistant"), stop="error", failure=failure)
        save = core.journal.append_or_hold if failed.parts else core.journal.append
        save(session_id, failed)
        close_calls(core, session_id, NOT_RUN)
    except StorageError:
        held = _HELD if core.journal.holds(session_id) else ""
        core.events.emit(Alert("error", failure.message + held))
    except Exception:
        # The turn must end all the same, or whoever waits for that would wait for ever.
        _log.exception("A failed turn could not be recorded")
