"""The turn loop: ask the model, run its calls, and go round until it is done."""

import logging
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Alert, ReplyDiscarded, TurnEnded
from muxdesk.conversation.failures import Failure
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import Request
from muxdesk.conversation.usage import ContextReport
from muxdesk.providers.errors import ProviderError
from muxdesk.service.compaction.compact import NothingToCompactError, compact
from muxdesk.service.recovery import NOT_RUN, close_calls
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn.calls import run_calls
from muxdesk.service.turn.reply import stream_reply
from muxdesk.service.turn_setup import TurnSetup, set_up_turn
from muxdesk.storage.errors import StorageError

_log = logging.getLogger(__name__)
_REFUSED = Failure("rejected", "The model declined to answer. Reword the request or switch models.")
_HELD = " If that happens before muxdesk quits, the last reply or result is still saved."
# A request whose estimate is this many windows cannot have been read whole.
_SURELY_TOO_LARGE = 1.5


async def run_turn(runtime: Runtime) -> TurnEnded:
    """Returns how the turn ended. A stop cancels it, after what had arrived is stored."""
    try:
        return await _Turn(runtime, await set_up_turn(runtime)).run()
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


class _Turn:
    def __init__(self, runtime: Runtime, setup: TurnSetup) -> None:
        self._runtime = runtime
        self._journal = runtime.core.journal
        self._id = runtime.session_id
        self._setup = setup
        self._may_compact = True
        self._overflowed = False
        self._failing_calls: object = None
        self._repeats = 0

    async def run(self) -> TurnEnded:
        while True:
            reply = await self._ask()
            if reply.stop != "tool_use":
                close_calls(self._runtime.core, self._id, NOT_RUN)
            if reply.stop == "refusal":
                return TurnEnded(self._id, "failed", _REFUSED)
            if reply.stop == "length":
                return self._pause("The reply reached the model's token limit.")
            if reply.stop != "tool_use" or not reply.calls:
                return TurnEnded(self._id, "done")
            results = await run_calls(self._runtime, self._setup, reply.calls)
            if self._is_stuck(reply, results):
                return self._pause(
                    f"The model has made the same failing call {self._repeats} times in a row. "
                    "Give it a hint, or let it continue."
                )

    async def _ask(self) -> Message:
        """One reply. Overflow and rejected reasoning are each repaired, once."""
        request, size = await self._fitted_request()
        repairs = {"overflow", "reasoning_rejected"}
        while True:
            try:
                reply = await stream_reply(self._runtime, request)
            except ProviderError as error:
                if error.failure.kind not in repairs:
                    raise
                repairs.remove(error.failure.kind)
                self._runtime.core.store.drop_checkpoint(self._id)
                self._runtime.core.events.emit(ReplyDiscarded(self._id))
                await self._repair(error, size)
            else:
                self._learn_window(reply, size)
                return reply
            request, size = await self._prepare()

    def _learn_window(self, reply: Message, size: ContextReport) -> None:
        """Ollama tells its window only once a model is loaded, and cuts what does not fit."""
        if self._overflowed:
            return
        facts = self._runtime.core.facts(self._setup.facts.id)
        self._set_window(facts.context_window, known=facts.window_known)
        window, read = facts.context_window, reply.usage.input_tokens if reply.usage else 0
        if facts.window_known and read <= window < size.tokens / _SURELY_TOO_LARGE:
            text = (
                f"The request had about {size.tokens:,} tokens and the window of {facts.id} holds "
                f"{window:,}, so the server has probably cut it. Give the model a larger window."
            )
            self._runtime.core.events.emit(Alert("warning", text))

    def _set_window(self, tokens: int, *, known: bool) -> None:
        facts = replace(self._setup.facts, context_window=tokens, window_known=known)
        self._setup = replace(self._setup, facts=facts)

    async def _prepare(self) -> tuple[Request, ContextReport]:
        return await self._setup.prepare(self._journal.history(self._id))

    async def _repair(self, error: ProviderError, size: ContextReport) -> None:
        if error.failure.kind == "reasoning_rejected":
            self._journal.note(
                self._id,
                "reasoning_dropped",
                "The provider rejected the earlier reasoning, so it is no longer sent.",
            )
            return
        # The provider has just shown that the window is smaller than this request.
        self._overflowed = True
        window = min(size.window, error.context_window or size.tokens)
        self._set_window(window, known=self._setup.facts.window_known or bool(error.context_window))
        try:
            await self._compact()
        except NothingToCompactError:
            raise error from None

    async def _fitted_request(self) -> tuple[Request, ContextReport]:
        request, size = await self._prepare()
        threshold = self._setup.threshold_tokens
        too_large = self._setup.facts.window_known and size.tokens >= size.window
        filling = self._setup.settings.compaction.auto and size.tokens >= threshold
        # No summary gets below a threshold that the prompt and the tools alone exceed.
        hopeless = size.system + size.tools >= threshold
        if not self._may_compact or not (too_large or (filling and not hopeless)):
            return request, size
        try:
            await self._compact()
        except NothingToCompactError:
            self._runtime.set_activity("running")
            return request, size
        except StorageError:
            raise
        except MuxdeskError as error:
            if too_large:
                raise
            self._stop_compacting(f"{error} The chat goes on without it for this turn.")
        request, size = await self._prepare()
        if self._may_compact and size.tokens >= threshold:
            self._stop_compacting(
                f"Compaction freed too little: {size.tokens:,} of {size.window:,} tokens are "
                "still in use, so it will not run again in this turn. "
                "Switch to a model with a larger window, or start a new chat."
            )
        return request, size

    async def _compact(self) -> None:
        self._runtime.set_activity("compacting")
        await compact(self._runtime, self._setup, automatic=True)
        # The cache is lost anyway, so this is the free moment to read instruction files again.
        fresh = await set_up_turn(self._runtime, self._setup.session)
        self._setup = replace(self._setup, system=fresh.system)
        self._runtime.set_activity("running")

    def _stop_compacting(self, why: str) -> None:
        self._may_compact = False
        self._journal.note(self._id, "info", why)
        self._runtime.set_activity("running")

    def _is_stuck(self, reply: Message, results: list[ToolResult]) -> bool:
        failed = all(result.is_error or result.exit_code for result in results)
        calls = [(call.name, call.arguments) for call in reply.calls] if failed else None
        self._repeats = self._repeats + 1 if calls == self._failing_calls else 1
        self._failing_calls = calls
        return failed and self._repeats >= self._setup.settings.tools.repeat_limit

    def _pause(self, why: str) -> TurnEnded:
        self._journal.note(self._id, "paused", why)
        return TurnEnded(self._id, "paused")
