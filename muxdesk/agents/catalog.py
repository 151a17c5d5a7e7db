"""Which agents there are. Only the user's own settings and PATH can name a program."""

import json
import os
import shutil
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from muxdesk.agents.presets import PRESETS, Preset
from muxdesk.base import advice
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.codec import from_plain, to_plain
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import Request, StreamItem
from muxdesk.conversation.thinking import LEVELS
from muxdesk.protocol.agents import PROVIDER, AgentOffer, AgentStatus
from muxdesk.protocol.settings.tables import AgentConfig, Settings
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.model import Bill, Model
from muxdesk.providers.retries import RetryPolicy
from muxdesk.storage.store import Store

# It sizes only what is handed over to an agent, which keeps its own context from then on.
_ASSUMED_WINDOW = 200_000


@record
class AgentProgram:
    name: str
    config: AgentConfig
    preset: Preset

    @property
    def title(self) -> str:
        return model_name(f"{PROVIDER}:{self.name}")

    @property
    def sign_in_advice(self) -> str:
        how = f" (`{self.preset.sign_in}`)" if self.preset.sign_in else ""
        return (
            f"{self.title} is not signed in. Sign in to it in a terminal{how}, then retry. "
            f"It gets none of muxdesk's keys; to give it one, set agents.{self.name}.env."
        )

    def status(self, path: str) -> AgentStatus:
        """`path` is the user's PATH, and not a project's."""
        command = os.path.expanduser(self.config.command or self.preset.command)
        folders = os.pathsep.join(filter(os.path.isabs, path.split(os.pathsep)))
        found = shutil.which(command, path=folders) or ""
        if os.path.isabs(found):
            return AgentStatus(self.name, self.title, found)
        if self.config.command or not self.preset.package:
            problem = (
                f"The program of {self.title}, {command!r}, was not found. Set "
                f"agents.{self.name}.command to its full path, or to a name on your PATH."
            )
            return AgentStatus(self.name, self.title, "", problem)
        problem = (
            f"{command} is not installed. Run{advice.on_host()}:\n"
            f"npm install -g {self.preset.package}"
        )
        return AgentStatus(self.name, self.title, "", problem)


def agent_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys((*PRESETS, *settings.agents)))


def find_agent(settings: Settings, model: str) -> tuple[AgentProgram, str]:
    """The agent of `agent:NAME:MODEL`, and that model of its own, which may be empty."""
    name, _, own_model = (each.strip() for each in model.partition(":")[2].partition(":"))
    if (name := name.lower()) not in agent_names(settings):
        raise MuxdeskError(
            f"There is no agent {name!r}. Choose from: {', '.join(agent_names(settings))}. "
            f"To add it: muxdesk config agents.{name}.command PROGRAM"
        )
    config = settings.agents.get(name, AgentConfig())
    preset = PRESETS.get(config.preset or name, Preset())
    return AgentProgram(name, config, preset), own_model


def known_offer(store: Store, name: str) -> AgentOffer | None:
    stored = store.state(f"agent-offer {name}")
    return from_plain(AgentOffer, json.loads(stored)) if stored else None


def keep_offer(store: Store, name: str, **changes: Any) -> bool:
    """Whether that is news."""
    known = known_offer(store, name)
    if (offer := replace(known or AgentOffer(), **changes)) != known:
        store.set_state(f"agent-offer {name}", json.dumps(to_plain(offer)))
    return offer != known


class AgentModel(Model):
    """An agent as the gateway sees it: it has facts, and takes no request."""

    def __init__(self, settings: Settings, store: Store, model: str) -> None:
        self._agent, self._own_model = find_agent(settings, model)
        self._offer = known_offer(store, self._agent.name) or AgentOffer()

    def facts(self) -> ModelFacts:
        effort, models = self._offer.option("thought_level"), self._offer.option("model")
        offered = {each.value for each in effort.choices} if effort else set()
        names = {each.value: each.name for each in models.choices} if models else {}
        own = self._own_model
        return ModelFacts(
            ":".join(filter(None, (PROVIDER, self._agent.name, own))),
            "chat",
            _ASSUMED_WINDOW,
            _ASSUMED_WINDOW,
            tuple(level for level in LEVELS if level in offered) or ("off",),
            self._offer.accepts_images,
            window_known=False,
            agent=" · ".join(filter(None, (self._agent.title, names.get(own, own)))),
            lacks=("compaction", "steering", "requests"),
        )

    def stream(
        self, request: Request, retry: RetryPolicy, bill: Bill
    ) -> AsyncGenerator[StreamItem, None]:
        raise ProviderError(
            "setup",
            f"{self._agent.title} is an agent, and answers only in a chat. "
            "Choose a model for this in Settings.",
        )

    def wire_body(self, request: Request) -> dict[str, Any]:
        raise MuxdeskError(f"{self._agent.title} makes its own requests, which muxdesk cannot see.")

    async def load_prices(self) -> None:
        """It reports its own cost."""

    async def inspect(self) -> None:
        """It says what it offers when it starts."""

    async def warm_up(self) -> None:
        """It starts with the first message."""
