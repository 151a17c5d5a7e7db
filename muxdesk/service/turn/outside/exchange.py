"""One prompt to an agent: all that it says, asks and calls, in order, until it is done."""

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from acp import schema

from muxdesk.agents.link import LentCall, Link, Permission
from muxdesk.agents.own_calls import OwnCall, Update, images_in, text_in
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.sandbox_writes import writing_period
from muxdesk.conversation.approvals import ApprovalRequest, Decision
from muxdesk.conversation.events import Event, SessionChanged
from muxdesk.conversation.messages import Message, Remark
from muxdesk.conversation.parts import Reasoning, Text, ToolCall, ToolResult, ToolStatus
from muxdesk.conversation.projection import briefing_text
from muxdesk.logs.reader import write_log
from muxdesk.protocol.tool_displays import OWN_PREFIX
from muxdesk.service.turn.calls import CallContexts, run_calls
from muxdesk.service.turn.hooks import Pause, Turn, TurnHook
from muxdesk.service.turn.outside.handover import Prompt, remarks_for, scans_in
from muxdesk.service.turn.outside.holding import oversteps
from muxdesk.service.turn.outside.steps import Steps
from muxdesk.system1.excerpt import shorten
from muxdesk.tools.permissions import Denied
from muxdesk.tools.translation import translated_if_clear

_OWN_RESULT_CHARS = 8000
# A lent call comes by another way than the words before it, and may overtake them.
_ANNOUNCEMENT_SECS = 2.0
# An agent that does not ask may have begun a call before muxdesk hears of it.
_HEAD_START_SECS = 1.0


class Exchange:
    def __init__(self, turn: Turn, hooks: Sequence[TurnHook], link: Link) -> None:
        self._turn, self._hooks, self._link = turn, hooks, link
        self._lent_names = [tool.name for tool in link.tools]
        self._inbox: asyncio.Queue[object] = asyncio.Queue()
        self._own: dict[str, OwnCall] = {}
        # By the agent's id: the calls that need no further word, and those that were allowed.
        self._settled: set[str] = set()
        self._allowed: dict[str, ExitStack] = {}
        self._lent_ids: set[str] = set()
        # Those that the agent has reported as ended. Some pass on a model's ids, which repeat.
        self._ended: set[str] = set()
        self._announced = 0
        self._plan = ""
        self._prompt: asyncio.Task[schema.PromptResponse]
        self.steps = Steps(turn)
        self.response: schema.PromptResponse | None = None
        self.has_begun = False
        # The message before a lent call whose result the agent never got.
        self.heard_until: str | None = None
        # An own call was denied, and it has yet to go on, or to hear the user's reason.
        self._is_stuck = self._has_reason = False

    @property
    def owes_denial(self) -> bool:
        return "denial" in self._turn.briefing and (self._is_stuck or self._has_reason)

    async def run(self, prompt: Prompt) -> None:
        """Leaves the last reply to be stored."""
        link, session_id = self._link, self._turn.session_id

        def on_event(event: Event) -> None:
            if isinstance(event, SessionChanged) and event.session_id == session_id:
                self._inbox.put_nowait(event)

        if prompt.primer:
            priming = asyncio.create_task(link.prompt(prompt.primer, ()))
            try:
                await asyncio.wait([priming])
            finally:
                await link.end_prompt(priming)
            priming.result()
        # A command has no room for a briefing, which then goes with the first result.
        if not prompt.is_command:
            self.steps.begin()
        link.inbox = self._inbox
        self._prompt = asyncio.create_task(link.prompt(prompt.text, prompt.images))
        self._prompt.add_done_callback(self._inbox.put_nowait)
        unsubscribe = self._turn.core.events.subscribe(on_event)
        try:
            while (item := await self._inbox.get()) is not self._prompt:
                await self._take(item)
        finally:
            unsubscribe()
            await link.end_prompt(self._prompt)
            if not self._prompt.cancelled() and self._prompt.exception() is None:
                self.response = self._prompt.result()
            await self._close_own_calls()
        self._prompt.result()

    async def _take(self, item: object) -> None:
        match item:
            case schema.AgentMessageChunk() if text := text_in(item.content):
                self.steps.say(Text(text), item.message_id)
                self._is_stuck = False
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)) if text:
                self.steps.say(Reasoning(text, model=self._turn.setup.facts.id), item.message_id)
            case schema.AgentMessageChunk() if images := tuple(images_in([item.content])):
                call = ToolCall(new_id("call"), f"{OWN_PREFIX}image", '{"subject": ""}')
                self._store(call, ToolResult(call.id, call.name, "An image.", images=images))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._follow(item)
            case schema.AgentPlanUpdate() if "todo_write" in self._lent_names:
                steps = [{"content": x.content[:500], "status": x.status} for x in item.entries]
                if (plan := json.dumps({"todos": steps[:100]}, ensure_ascii=False)) != self._plan:
                    self._plan, call = plan, ToolCall(new_id("call"), "todo_write", plan)
                    self.steps.store(call)
                    await run_calls(self._turn, [call], self._hooks)
            case Permission():
                await self._permit(item)
            case LentCall():
                await self._lend(item)
            case SessionChanged() | schema.CurrentModeUpdate() | schema.ConfigOptionUpdate():
                if why := oversteps(
                    self._link, self._turn.core.store.session(self._turn.session_id)
                ):
                    raise Pause(why)
                return
            case _:
                return
        self.has_begun = True

    async def _lend(self, lent: LentCall) -> None:
        turn = self._turn
        await self._catch_up(lent)
        if lent.answer.done():
            return
        arguments = json.dumps(lent.arguments, ensure_ascii=False)
        call = translated_if_clear(ToolCall(new_id("call"), lent.name, arguments), self._lent_names)
        before, earlier = self.steps.store(call).parent_id, self.heard_until
        self.heard_until = earlier or before
        running = asyncio.create_task(run_calls(turn, [call], self._hooks))
        try:
            ends: list[asyncio.Future[Any]] = [running, lent.answer, self._prompt]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if running.cancel():
                await asyncio.wait([running])
        if running.cancelled():
            return
        (result,) = running.result()
        # As it was stored, which is masked.
        result = turn.history[-1].results[0] if turn.history[-1].results else result
        for hook in self._hooks:
            await hook.after_calls([call], [result])
        for hook in self._hooks:
            if not hook.adds_messages:
                await hook.before_request()
        link = self._link
        news = remarks_for(turn, again=link.has_compacted)
        if link.has_compacted and not link.takes_system_prompt:
            news.insert(0, Remark("instructions", turn.setup.system))
        link.has_compacted = False
        note, scans = scans_in(result, turn.setup.facts)
        texts = filter(None, (result.content, note, briefing_text(news) if news else ""))
        result = replace(result, content="\n\n".join(texts), images=(*result.images, *scans))
        self.steps.begin()
        if not lent.answer.done():
            lent.answer.set_result(result)
        self.heard_until = earlier

    async def _catch_up(self, lent: LentCall) -> None:
        """Takes the updates up to the one that announces a lent call."""
        later: list[object] = []
        try:
            while self._announced < 1 and not self._recognise(lent) and self._link.announces:
                item = await asyncio.wait_for(self._inbox.get(), _ANNOUNCEMENT_SECS)
                if isinstance(item, LentCall) or item is self._prompt:
                    later.append(item)
                else:
                    await self._take(item)
        except TimeoutError:
            self._link.announces = False
        self._announced -= 1
        while later and not self._inbox.empty():
            later.append(self._inbox.get_nowait())
        for item in later:
            self._inbox.put_nowait(item)

    def _updated(self, update: Update) -> OwnCall | None:
        """None if the call is a lent one, or is stored already."""
        key = update.tool_call_id
        if key in self._ended and not isinstance(update, schema.ToolCallProgress):
            for ids in (self._ended, self._settled, self._lent_ids):
                ids.discard(key)
        if update.status in ("completed", "failed"):
            self._ended.add(key)
        if key in self._settled:
            return None
        own = self._own.setdefault(key, OwnCall(self._turn.workplace.folder))
        own.update(update)
        if not own.is_lent(self._lent_names):
            return own
        self._count_as_lent(key)
        return None

    def _recognise(self, lent: LentCall) -> bool:
        for key, own in self._own.items():
            if own.announces(lent.name, lent.arguments):
                self._count_as_lent(key)
                return True
        return False

    def _count_as_lent(self, key: str) -> None:
        self.steps.hide(self._own.pop(key).id)
        self._settled.add(key)
        self._lent_ids.add(key)
        self._announced, self._link.announces = self._announced + 1, True

    async def _follow(self, update: Update) -> None:
        if (own := self._updated(update)) is None:
            return
        if own.status not in ("completed", "failed"):
            self.steps.show(own.call)
            return
        was_asked = update.tool_call_id in self._allowed
        await self._finish(update.tool_call_id, "ok" if own.status == "completed" else "error")
        if self._link.agent.preset.is_held:
            # A later version may have a tool that its preset does not turn off.
            has_acted = own.status == "completed" and bool(own.script)
        else:
            has_acted = own.kind == "execute" or (own.status == "completed" and own.kind != "other")
        if has_acted and not was_asked:
            await self._check_afterwards(own)

    async def _permit(self, request: Permission) -> None:
        key = request.call.tool_call_id
        # The toolbox asks about a lent call when it is made.
        if (own := self._updated(request.call)) is None:
            is_allowed = key in self._lent_ids
        else:
            self.steps.show(own.call)
            is_allowed = await self._clear(key, own)
        if not request.answer.done():
            request.answer.set_result(is_allowed)

    async def _clear(self, key: str, own: OwnCall) -> bool:
        async def ask(request: ApprovalRequest) -> Decision:
            decision = await self._turn.runtime.ask(request)
            self._has_reason |= bool(decision.reason.strip())
            return decision

        context = replace(CallContexts(self._turn, 1, ()).of(own.call), ask=ask)
        clearing = asyncio.create_task(self._turn.runtime.toolbox.clear(own, context))
        try:
            await asyncio.wait([clearing, self._prompt], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if clearing.cancel():
                await asyncio.wait([clearing])
        if clearing.cancelled():
            return False
        try:
            clearing.result()
        except MuxdeskError as denial:
            self._is_stuck = True
            await self._finish(key, "denied", str(denial))
            self._turn.tell("denial", f"About your call “{own.title[:200]}”: {denial}")
            return False
        if key not in self._allowed:
            self._allowed[key] = ExitStack()
            if context.session.access == "sandbox":
                self._allowed[key].enter_context(writing_period(context.folder))
            for hook in self._hooks:
                await hook.before_own_call(own.script)
        own.started = time.time()
        return True

    async def _check_afterwards(self, own: OwnCall) -> None:
        """Stops an agent that has done unasked what the access mode would have asked about."""

        async def refuse(request: ApprovalRequest) -> Decision:
            return Decision("deny")

        context = replace(CallContexts(self._turn, 1, ()).of(own.call), ask=refuse)
        try:
            await self._turn.runtime.toolbox.clear(own, context)
        except Denied:
            raise Pause(
                f"{self._link.agent.title} was stopped, because it did this without asking: "
                f"{own.title[:200]}. Set it to ask first, or choose Full access."
            ) from None

    async def _finish(self, key: str, status: ToolStatus, text: str = "") -> None:
        turn, own = self._turn, self._own.pop(key)
        self._settled.add(key)
        output, images = ("", ()) if status == "denied" else own.output()
        text, log_id, call = "\n".join(filter(None, (text, output))), None, own.call
        if len(text) > _OWN_RESULT_CHARS:
            log_id = new_id("log")
            await asyncio.to_thread(
                write_log, turn.core.home.log_path(turn.session_id, log_id), text
            )
            text = await asyncio.to_thread(
                lambda: shorten(turn.core.masker().mask(text), _OWN_RESULT_CHARS)
            )
            text += f"\n[The whole output is in {log_id}.]"
        changes = tuple(own.changes()) if status == "ok" else ()
        seconds = time.time() - own.started
        result = ToolResult(call.id, call.name, text, status, images, None, seconds, log_id)
        self._store(
            call,
            replace(result, change=next(iter(changes), None), more_changes=changes[1:] or None),
        )
        allowed = self._allowed.pop(key, None)
        if allowed or (own.script and status != "denied"):
            with allowed or ExitStack():
                for hook in self._hooks:
                    if not allowed:
                        await hook.before_own_call("")
                    await hook.after_own_call(
                        own.script, own.started - _HEAD_START_SECS * (not allowed)
                    )

    def _store(self, call: ToolCall, result: ToolResult) -> None:
        self.steps.store(call)
        self._turn.core.journal.append_or_hold(self._turn.session_id, Message("tool", (result,)))

    async def _close_own_calls(self) -> None:
        """Some agents leave a stopped command running, so such an agent is ended."""
        if any(own.effect == "runs" for own in self._own.values()):
            await self._link.close()
        for key in list(self._own):
            await self._finish(key, "stopped", "The turn ended before this call had a result.")
