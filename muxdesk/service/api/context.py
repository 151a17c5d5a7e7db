"""Shows what the next request holds and what the session has cost."""

import asyncio
import json
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import Ability
from muxdesk.conversation.parts import Text
from muxdesk.conversation.requests import Request
from muxdesk.conversation.usage import ContextReport, UsageReport
from muxdesk.protocol.context import ContextOverview, InstructionFile, Skill
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.service.turn.nested_instructions import nested_in
from muxdesk.service.turn_setup import set_up_turn
from muxdesk.workplace.instructions import load_instructions
from muxdesk.workplace.skills import load_skills


class Context:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def report(self, session_id: str) -> ContextReport:
        store = self._core.store
        if "compaction" not in self._core.facts(store.session(session_id).model).lacks:
            return (await self._prepare(session_id))[1]
        from muxdesk.service.turn.outside.handover import AgentSession

        kept = AgentSession.of(store, session_id)
        if not kept.window:
            raise MuxdeskError("The agent keeps its own context, and has not yet said its size.")
        return ContextReport(kept.tokens, kept.window, True, 0, 0, kept.tokens, 0, 0)

    async def usage(self, session_id: str) -> UsageReport:
        return self._core.store.usage(session_id)

    async def overview(self, session_id: str) -> ContextOverview:
        from muxdesk.service.api.experiments import Experiments

        context: ContextReport | str
        lacks: tuple[Ability, ...] = ()
        try:
            lacks = self._core.facts(self._core.store.session(session_id).model).lacks
            context = await self.report(session_id)
        except MuxdeskError as error:
            context = str(error)
        files, runtime = await self.instructions(session_id), self._runtimes[session_id]
        effect = await Experiments(self._core).effect_in(session_id, refresh=not runtime.busy)
        usage, own = self._core.store.usage(session_id), self._core.settings.instructions.strip()
        return ContextOverview(context, usage, own, files, runtime.live.activity, effect, lacks)

    async def next_request(self, session_id: str) -> str:
        """The body as JSON. Keys travel in headers, which are not part of it."""
        request, _ = await self._prepare(session_id, next_message="(your next message)")
        body = await self._core.gateway.wire_body(request)
        return await asyncio.to_thread(json.dumps, body, indent=2, ensure_ascii=False)

    async def instructions(self, session_id: str) -> tuple[InstructionFile, ...]:
        """With those of the subfolders that the model has worked in."""
        files = await self.instructions_in(self._core.store.session(session_id).folder)
        return files + nested_in(in_context(self._core.journal.history(session_id)).messages)

    async def instructions_in(self, folder: str | None) -> tuple[InstructionFile, ...]:
        path, from_home = (
            Path(folder) if folder else None,
            self._core.settings.tools.set_up_from_home,
        )
        return await asyncio.to_thread(load_instructions, path, from_home=from_home)

    async def skills_in(self, folder: str | None) -> tuple[Skill, ...]:
        """And custom commands. A message that starts with `/name` calls one."""
        from_home = self._core.settings.tools.set_up_from_home
        return await asyncio.to_thread(load_skills, folder, from_home=from_home)

    async def guidance(
        self, folder: str | None, session_id: str | None
    ) -> tuple[tuple[InstructionFile, ...], tuple[Skill, ...]]:
        """The instructions and skills of a chat in that folder, which need not be stored."""
        files = self.instructions(session_id) if session_id else self.instructions_in(folder)
        return await files, await self.skills_in(folder)

    async def _prepare(
        self, session_id: str, next_message: str = ""
    ) -> tuple[Request, ContextReport]:
        runtime = self._runtimes[session_id]
        setup = await set_up_turn(runtime)
        history = self._core.journal.history(session_id)
        if next_message and not runtime.busy:
            history = (*history, Message("user", (Text(next_message),)))
        return await setup.prepare(history)
