"""Finding and checking the agents that can run a chat."""

import asyncio
import importlib
import tempfile
from pathlib import Path

from muxdesk.agents.catalog import agent_names, find_agent, known_offer
from muxdesk.conversation.models import ModelFacts
from muxdesk.protocol.agents import PROVIDER, AgentOffer, AgentStatus
from muxdesk.service.core import Core
from muxdesk.shell.environment import command_environment

_COMMANDS_SECS = 1.0


class Agents:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def statuses(self) -> list[AgentStatus]:
        """Of the known agents and the user's own. It starts none of them."""
        settings, path = self._core.settings, (await command_environment())["PATH"]
        found = (find_agent(settings, f"{PROVIDER}:{name}")[0] for name in agent_names(settings))
        return [agent.status(path) for agent in found]

    async def models(self) -> list[ModelFacts]:
        """The installed agents, and then their own models as far as they are known."""
        ids = []
        for status in (each for each in await self.statuses() if each.path):
            offer = known_offer(self._core.store, status.name)
            own = offer and offer.option("model")
            ids += [
                status.model,
                *(f"{status.model}:{x.value}" for x in (own.choices if own else ())),
            ]
        return [self._core.facts(each) for each in sorted(ids, key=lambda id: id.count(":") > 1)]

    async def offer(self, model: str) -> AgentOffer | None:
        """None until the agent has been started once."""
        return known_offer(self._core.store, find_agent(self._core.settings, model)[0].name)

    async def check(self, model: str) -> str:
        """Starts it in an empty folder, and sends no prompt. Returns what was found."""
        await asyncio.to_thread(importlib.import_module, "muxdesk.service.turn.outside.agent")
        from muxdesk.service.turn.outside.agent import new_link

        self._core.check_settings()
        link = new_link(self._core, find_agent(self._core.settings, model)[0], ())
        with tempfile.TemporaryDirectory(prefix="muxdesk-") as folder:
            try:
                await link.start(Path(folder))
                await link.open(Path(folder), "")
                await link.commands_listed(_COMMANDS_SECS)
                await link.check_sign_in()
            finally:
                await link.close()
        models = AgentOffer(link.options).option("model")
        offers = f" with {models.current}, of {len(models.choices)} model(s)" if models else ""
        return f"{link.agent.title} {link.version}".strip() + f" starts{offers}."

    async def use(self, model: str) -> None:
        """Makes it that of new chats, if it starts."""
        await self.check(model)
        self._core.change_setting("model", model)
