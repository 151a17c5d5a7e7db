"""Keeps a turn's requests within the model's window."""

from collections.abc import Sequence
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Alert
from muxdesk.conversation.messages import Message
from muxdesk.conversation.requests import Request
from muxdesk.conversation.usage import ContextReport
from muxdesk.protocol.errors import StorageError
from muxdesk.providers.errors import ProviderError
from muxdesk.service.compaction.compact import NothingToCompactError, compact
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.service.turn_setup import is_small, set_up_turn

# A request whose estimate is this many windows cannot have been read whole.
_SURELY_TOO_LARGE = 1.5
_NEARLY = 0.9
_AGAIN = "You undid the last compaction, but the chat no longer fits the window without one."


class WindowFitter:
    def __init__(self, turn: Turn, hooks: Sequence[TurnHook]) -> None:
        self._turn = turn
        self._hooks = hooks
        self._may_compact = True
        self._overflowed = False
        # Of the tools that the provider's last count includes, and that are no longer sent.
        self._freed_tokens = 0

    async def request(self) -> tuple[Request, ContextReport]:
        """The next request as the history stands, and its size."""
        turn = self._turn
        request, size = await turn.setup.prepare((*turn.history, turn.empty_reply()))
        return request, replace(size, tokens=size.tokens - self._freed_tokens * size.reported)

    async def fitted_request(self) -> tuple[Request, ContextReport]:
        """Compacts first if the window is filling up."""
        request, size = await self.request()
        threshold = self._turn.setup.threshold_tokens
        too_large = self._turn.setup.facts.window_known and size.tokens >= size.window
        filling = self._turn.setup.settings.compaction.auto and size.tokens >= threshold
        # No summary gets below a threshold that the prompt and the tools alone exceed.
        hopeless = size.system + size.tools >= threshold
        declined = (too_large or filling) and self._was_declined(threshold)
        if not self._may_compact or not (too_large or (filling and not hopeless and not declined)):
            return request, size
        try:
            await self._compact()
            if declined:
                self._turn.core.journal.note(self._turn.session_id, "info", _AGAIN)
        except NothingToCompactError:
            self._turn.runtime.set_activity("running")
            return request, size
        except StorageError:
            raise
        except MuxdeskError as error:
            if too_large:
                raise
            self._stop_compacting(f"{error} The chat goes on without it for this turn.")
        request, size = await self.request()
        if self._may_compact and size.tokens >= threshold:
            self._stop_compacting(
                f"Compaction freed too little: {size.tokens:,} of {size.window:,} tokens are "
                "still in use, so it will not run again in this turn. "
                "Switch to a model with a larger window, or start a new chat."
            )
        return request, size

    async def learn_window(self, reply: Message, size: ContextReport) -> None:
        """Some servers tell their window only once a model is loaded, or cut what does not fit."""
        self._freed_tokens = 0
        if self._overflowed:
            return
        facts = self._turn.core.facts(self._turn.setup.facts.id)
        was_small = is_small(self._turn.setup.facts)
        self._set_window(facts.context_window, known=facts.window_known)
        if is_small(facts) and not was_small:
            before = self._turn.setup.fixed_tokens
            await self._renew_prompt_and_tools()
            self._freed_tokens = before - self._turn.setup.fixed_tokens
        window, read = facts.context_window, reply.usage.input_tokens if reply.usage else 0
        if facts.window_known and read <= window < size.tokens / _SURELY_TOO_LARGE:
            text = (
                f"The request had about {size.tokens:,} tokens and the window of {facts.id} holds "
                f"{window:,}, so the server has probably cut it. Give the model a larger window."
            )
            self._turn.core.events.emit(Alert("warning", text))

    async def shrink_after(self, overflow: ProviderError, size: ContextReport) -> None:
        """The provider has just shown that the window is smaller than this request."""
        self._overflowed = True
        reported = overflow.context_window
        known = self._turn.setup.facts.window_known or bool(reported)
        self._set_window(min(size.window, reported or size.tokens), known=known)
        try:
            await self._compact()
        except NothingToCompactError:
            raise overflow from None

    def _was_declined(self, threshold: int) -> bool:
        """Whether the user undid the latest compaction of a context that was filling up."""
        undone = None
        for message in reversed(self._turn.history):
            if message.notice and message.notice.kind == "compaction_undone":
                undone = undone or message.notice.compaction_id
            elif message.compaction and undone in (None, message.id):
                was_filling = message.compaction.tokens_before >= threshold * _NEARLY
                return undone is not None and was_filling
        return False

    def _set_window(self, tokens: int, *, known: bool) -> None:
        facts = replace(self._turn.setup.facts, context_window=tokens, window_known=known)
        self._turn.setup = replace(self._turn.setup, facts=facts)

    async def _compact(self) -> None:
        self._turn.runtime.set_activity("compacting")
        await compact(self._turn.runtime, self._turn.setup, automatic=True)
        # The cache is lost anyway, so this is the free moment to read instruction files again.
        await self._renew_prompt_and_tools()
        for hook in self._hooks:
            await hook.after_compaction()
        self._turn.runtime.set_activity("running")

    async def _renew_prompt_and_tools(self) -> None:
        fresh = await set_up_turn(self._turn.runtime, self._turn.setup.session)
        self._turn.setup = replace(self._turn.setup, system=fresh.system, tools=fresh.tools)

    def _stop_compacting(self, why: str) -> None:
        self._may_compact = False
        self._turn.core.journal.note(self._turn.session_id, "info", why)
        self._turn.runtime.set_activity("running")
