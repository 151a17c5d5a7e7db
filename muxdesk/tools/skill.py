"""The `skill` tool."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.context import Skill
from muxdesk.storage.settings import Settings
from muxdesk.tools.aliases import Aliases
from muxdesk.tools.arguments import quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.invocation import called
from muxdesk.workplace.skills import find_skill, load_skills


class LoadSkill(BuiltinTool):
    # It reads only what the user or the repository put there for the model, like AGENTS.md.
    effect = "none"
    never_shelved = True
    name = "skill"
    description = "Load a listed skill's instructions."
    aliases = Aliases(("activate_skill",), {"skill": "name", "args": "arguments"})

    @record
    class Arguments:
        name: Annotated[str, "As listed."]
        arguments: Annotated[str, "What the skill is to work on."] = ""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        skills = await asyncio.to_thread(model_skills, context.session, context.settings)
        skill = find_skill(arguments.name, skills)
        if skill is None:
            names = ", ".join(each.name for each in skills) or "none"
            raise MuxdeskError(f"There is no skill {quote(arguments.name)}. There are: {names}.")
        text = await asyncio.to_thread(called, skill, arguments.arguments, context.session)
        return replace(context.result(text), details={"skill": skill.name})


def model_skills(session: Session, settings: Settings) -> list[Skill]:
    skills = load_skills(session.folder, from_home=settings.tools.set_up_from_home)
    return [skill for skill in skills if skill.for_model]


def is_in_a_skill(path: Path, context: CallContext) -> bool:
    """A skill's text refers to the files beside it. `path` has its symlinks resolved."""
    skills = load_skills(context.session.folder, from_home=context.settings.tools.set_up_from_home)
    return any(
        path.is_relative_to(os.path.realpath(skill.path.parent))
        for skill in skills
        if skill.body and not skill.is_command and path.is_relative_to(skill.root or "/")
    )
