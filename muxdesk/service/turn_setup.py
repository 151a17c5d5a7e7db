"""What stays fixed for a whole turn: model, level, settings, system prompt and tools."""

import asyncio
import platform
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path

from muxdesk.base.records import record
from muxdesk.base.resources import prompt
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.projection import Projector
from muxdesk.conversation.requests import Request, ToolSpec
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.tokens import measure, text_tokens, tool_tokens, upper_bound
from muxdesk.conversation.usage import BYTES_PER_TOKEN, ContextReport
from muxdesk.protocol.settings.declaring import KIB
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.service.runtime import Runtime
from muxdesk.storage.settings import Settings
from muxdesk.workplace.instructions import load_instructions
from muxdesk.workplace.skills import listing

# Of the window, less the prompt and the tools. The rest is for a summary and the next reply.
_OUTPUT_SHARE = 0.47
# Below this, a model gets only the core tools.
SMALL_WINDOW = 32_000
# A request's size is partly an estimate, and one token over the step raises the price of all.
_TIER_SHARE = 0.95
# Of the window, for the list of skills.
_SKILLS_SHARE = 0.03


@record
class TurnSetup:
    session: Session
    settings: Settings
    facts: ModelFacts
    system: str
    tools: tuple[ToolSpec, ...]
    projector: Projector = field(default_factory=Projector)

    @property
    def threshold_tokens(self) -> int:
        compaction, tier = self.settings.compaction, self.facts.price_tier_tokens
        threshold = self.facts.context_window * compaction.threshold_percent // 100
        if tier and compaction.before_price_tier:
            return min(threshold, int(tier * _TIER_SHARE))
        return threshold

    @property
    def fixed_tokens(self) -> int:
        return text_tokens(self.system) + tool_tokens(self.tools)

    @property
    def output_tokens(self) -> int:
        """The most that the results of one reply's calls should take together."""
        return int((self.facts.context_window - self.fixed_tokens) * _OUTPUT_SHARE)

    def settings_for(self, calls: int) -> Settings:
        """With budgets that fit the window. A result that does not is summarised unseen."""
        if not self.facts.window_known:
            return self.settings
        most = max(KIB, int(self.output_tokens * BYTES_PER_TOKEN / calls))
        output, system1 = self.settings.output, self.settings.system1
        return replace(
            self.settings,
            output=replace(
                output,
                local_filter_bytes=min(output.local_filter_bytes, most),
                unfiltered_bytes=min(output.unfiltered_bytes, most),
                asked_bytes=min(output.asked_bytes, most),
            ),
            system1=replace(
                system1,
                min_bytes=min(system1.min_bytes, most),
                max_kept_bytes=min(system1.max_kept_bytes, most),
            ),
        )

    async def prepare(self, history: Sequence[Message]) -> tuple[Request, ContextReport]:
        """The request that would follow `history`, and its size."""
        # Megabytes of history take long enough to delay a Stop.
        return await asyncio.to_thread(self._prepare, history)

    def _prepare(self, history: Sequence[Message]) -> tuple[Request, ContextReport]:
        request, shares = self.projector.project(
            history,
            self.facts,
            system=self.system,
            tools=self.tools,
            thinking=self.session.thinking,
        )
        size = measure(request, history, self.facts, shares)
        if self.settings.compaction.auto:
            size = replace(size, compacts_at=self.threshold_tokens)
        bound = upper_bound(size, history)
        return replace(request, cache_key=self.session.id, input_tokens=bound), size


def is_small(facts: ModelFacts) -> bool:
    return facts.window_known and facts.context_window < SMALL_WINDOW


async def set_up_turn(runtime: Runtime, session: Session | None = None) -> TurnSetup:
    from muxdesk.shell.environment import user_start_up
    from muxdesk.storage.known_secrets import current_memory
    from muxdesk.tools.skill import LoadSkill, model_skills

    core = runtime.core
    await core.shell_variables.wait()
    session = session or core.store.session(runtime.session_id)
    settings = core.settings_for(session)
    facts = core.facts(session.model)
    if facts.scripted:
        # The tour promises the local filter, and no request to any model.
        settings = replace(settings, experiments=ExperimentSettings())
    tools = await runtime.toolbox.specs(session, settings, small_window=is_small(facts))
    skills = ""
    if LoadSkill.spec in tools:
        room = int(facts.context_window * _SKILLS_SHARE * BYTES_PER_TOKEN)
        skills = await asyncio.to_thread(lambda: listing(model_skills(session, settings), room))
        tools = tuple(tool for tool in tools if skills or tool != LoadSkill.spec)
    system = await asyncio.to_thread(_system_prompt, session, settings, facts, tools, skills)
    await core.learn_stored_keys()
    if tools and settings.tools.mask_secrets:
        # A file may hold a secret that only the user's shell exports.
        await user_start_up()
    masker = core.masker(runtime.session_id)
    # For the rest of the turn: its tools, its filter and its summaries.
    current_memory.set(masker.memory)
    mask = masker.mask
    # An MCP server may quote its own configuration.
    tools = tuple(replace(tool, description=mask(tool.description)) for tool in tools)
    if tools and session.mcp_servers:
        for name, text in core.mcp.instructions(session.id).items():
            system += f"\n\n# From the MCP server {name}, on its tools\n\n{text}"
    return TurnSetup(session, settings, facts, mask(system), tools, runtime.projector)


def _system_prompt(
    session: Session, settings: Settings, facts: ModelFacts, tools: Sequence[ToolSpec], skills: str
) -> str:
    """Holds no date, time or id: one changed byte voids the cache and signed reasoning."""
    sections = [prompt("agent" if facts.agent else "chat")]
    if tools:
        place = session.folder or "an empty scratch folder"
        sections.append(prompt("tools"))
        sections += [prompt("logs")] * any(tool.name == "read_log" for tool in tools)
        sections.append(f"Commands run on {platform.system()}, in {place}.")
    if skills:
        sections.append(
            f"# Skills\n\nWhen a task fits one, load it with `skill` and follow it.\n{skills}"
        )
    if session.parent_id:
        sections.append(prompt("subagent"))
    if settings.instructions.strip():
        sections.append(f"# The user's instructions\n\n{settings.instructions.strip()}")
    folder = Path(session.folder) if session.folder else None
    files = load_instructions(folder, from_home=settings.tools.set_up_from_home)
    sections += [file.section for file in files if file.text]
    return "\n\n".join(sections)
