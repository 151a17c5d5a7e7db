"""Runs a turn with another program, which starts when needed and stays for the next turn."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.agents.catalog import AgentProgram, find_agent, keep_offer, known_offer
from muxdesk.agents.link import Link
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import SettingsChanged
from muxdesk.conversation.messages import Message, StopReason
from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.agents import AgentOffer
from muxdesk.protocol.errors import StorageError
from muxdesk.service.core import Core
from muxdesk.service.turn.hooks import Pause, Turn, TurnHook
from muxdesk.service.turn.outside.exchange import Exchange
from muxdesk.service.turn.outside.handover import AgentSession, digest, prompt_for
from muxdesk.service.turn.outside.holding import apply_options, may_act_unasked, refusal

_STOPS: dict[str, StopReason] = {"max_tokens": "length", "refusal": "refusal"}
# Some agents end their turn at a denial, and so never hear its reason.
_MOST_DENIALS = 3


def new_link(core: Core, agent: AgentProgram, tools: Sequence[ToolSpec]) -> Link:
    def on_offer(**changes: Any) -> None:
        with suppress(StorageError):
            if keep_offer(core.store, agent.name, **changes):
                core.events.emit(SettingsChanged())

    return Link(agent, core.home, core.settings, tools, on_offer)


class OutsideAgent:
    def __init__(self, turn: Turn, hooks: Sequence[TurnHook]) -> None:
        self._turn, self._hooks, self._store = turn, hooks, turn.core.store
        self._agent, self._model = find_agent(turn.setup.settings, turn.setup.facts.id)
        self._kept = AgentSession.of(self._store, turn.session_id)

    async def answer(self) -> Message:
        turn = self._turn
        if why := refusal(self._agent, self._store.session(turn.session_id)):
            await turn.runtime.end_agent()
            raise MuxdeskError(why)
        for _ in range(_MOST_DENIALS):
            for hook in self._hooks:
                await hook.before_request()
            exchange = Exchange(turn, self._hooks, link := await self._connect())
            for hook in self._hooks if may_act_unasked(link) else ():
                # It may write at any moment, so the whole turn is one call to the checkpoints.
                await hook.before_own_call("")
            reply = await self._ask(link, exchange)
            if exchange.response and exchange.response.stop_reason == "max_turn_requests":
                raise Pause(f"{self._agent.title} has reached its limit of steps for one turn.")
            if not exchange.owes_denial:
                return reply
        raise Pause(f"{self._agent.title} keeps making calls that are denied. Give it a hint.")

    async def _connect(self) -> Link:
        """To a session that holds the start of this branch, and nothing else."""
        turn, agent, kept = self._turn, self._agent, self._kept
        folder, link = turn.workplace.folder, turn.runtime.agent
        if agent.preset.is_kept_out_of(folder):
            text = f"The tools work in {folder}. Ignore any other working directory."
            folder = turn.core.home.agents
            if turn.told().get("folder") != text:
                turn.tell("folder", text)
        if (kept.agent, kept.folder) != (agent.name, str(folder)) or (
            kept.depth_in(turn.history) is None
        ):
            kept = AgentSession(agent.name, str(folder))
        self._kept, has = kept, link and (link.agent, link.tools, link.session_id, link.head_id)
        if not (link and link.is_alive) or has != (
            agent,
            turn.setup.tools,
            kept.session_id,
            kept.head_id,
        ):
            link = await self._start(folder)
        offer = known_offer(self._store, agent.name) or AgentOffer()
        session = replace(turn.setup.session, access=self._store.session(turn.session_id).access)
        if why := refusal(agent, session):
            raise MuxdeskError(why)
        await apply_options(link, session, self._model, offer)
        turn.setup = replace(turn.setup, facts=turn.core.facts(turn.setup.facts.id))
        return link

    async def _start(self, folder: Path) -> Link:
        turn, agent, kept = self._turn, self._agent, self._kept
        await turn.runtime.end_agent()
        if not turn.setup.session.folder:
            turn.workplace.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        link = turn.runtime.agent = new_link(turn.core, agent, turn.setup.tools)
        try:
            await link.start(folder)
            if not await link.open(folder, turn.setup.system, kept.session_id):
                told = digest(turn.setup.system) * link.takes_system_prompt
                kept = AgentSession(agent.name, str(folder), link.session_id, instructions=told)
                await link.set_title(f"muxdesk {turn.session_id}")
        except BaseException:
            await turn.runtime.end_agent()
            raise
        self._kept, link.context_tokens = kept, kept.tokens
        return link

    async def _ask(self, link: Link, exchange: Exchange) -> Message:
        turn, kept, began = self._turn, self._kept, time.monotonic()
        offer = known_offer(self._store, self._agent.name) or AgentOffer()
        commands = [each.name for each in offer.commands]
        prompt = await asyncio.to_thread(prompt_for, turn, turn.history, kept, commands)
        told, is_owed = digest(turn.setup.system), kept.has_compacted and prompt.is_command
        self._keep(link, replace(kept, head_id="", instructions=told, has_compacted=is_owed))
        stop: StopReason = "stopped"
        try:
            await exchange.run(prompt)
            stop = _STOPS.get(exchange.response.stop_reason if exchange.response else "", "end")
            # More follows, so the reply is no answer that is missing.
            stop = "tool_use" if stop == "end" and exchange.owes_denial else stop
        except asyncio.CancelledError:
            raise
        except Pause:
            stop = "tool_use"
            raise
        except BaseException:
            stop = "error"
            await turn.runtime.end_agent()
            raise
        finally:
            usage = self._bill(link, time.monotonic() - began)
            # What a failure leaves of the reply is stored with that failure.
            if stop != "error":
                warnings = _warnings(turn, self._agent.title)
                reply = exchange.steps.store(stop=stop, usage=usage, warnings=warnings)
                has_all = stop == "end" or (stop != "refusal" and exchange.has_begun)
                if has_all and exchange.response:
                    self._keep(link, replace(self._kept, head_id=exchange.heard_until or reply.id))
        return reply

    def _keep(self, link: Link, kept: AgentSession) -> None:
        self._kept, link.head_id = kept, kept.head_id
        kept.save(self._store, self._turn.session_id)

    def _bill(self, link: Link, seconds: float) -> Usage | None:
        kept, said, cost = self._kept, link.usage, None
        if said:
            kept = replace(kept, tokens=said.used, window=said.size)
        if link.has_compacted:
            link.has_compacted = False
            told = kept.instructions * link.takes_system_prompt
            kept = replace(kept, has_compacted=True, instructions=told)
        if said and said.cost and said.cost.currency == "USD":
            # A total, which an agent may count from nothing again once it has been restarted.
            total = said.cost.amount
            cost = total - kept.cost if total >= kept.cost else total
            kept = replace(kept, cost=total)
        tokens = link.tokens
        usage = Usage(cost=cost, seconds=seconds)
        if tokens:
            read, written = tokens.cached_read_tokens or 0, tokens.cached_write_tokens or 0
            sent, received = (tokens.input_tokens or 0) + read + written, tokens.output_tokens or 0
            usage = Usage(sent, read, written, received, tokens.thought_tokens or 0, cost, seconds)
        # A full disk must not cost the reply, and storing that reports it.
        with suppress(StorageError):
            self._keep(link, kept)
            if tokens or cost:
                turn = self._turn
                self._store.add_usage(turn.session_id, "main", usage, model=turn.setup.facts.id)
        return usage if tokens or cost else None


def _warnings(turn: Turn, title: str) -> tuple[str, ...] | None:
    has_images = turn.opening and any(part.kind == "image" for part in turn.opening.parts)
    if has_images and not turn.setup.facts.accepts_images:
        return (f"{title} takes no images, so it got only the text.",)
    return None
