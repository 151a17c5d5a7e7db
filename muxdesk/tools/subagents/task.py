"""The `task` tool."""

import asyncio
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import short_line
from muxdesk.base.records import record
from muxdesk.base.repositories import repository_root
from muxdesk.conversation.parts import ToolResult, ToolStatus
from muxdesk.conversation.repair import clip_middle
from muxdesk.conversation.sessions import Session
from muxdesk.tools.aliases import Aliases, Arguments, label
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.host import Assignment
from muxdesk.tools.needs import Delegate, Effect, Need
from muxdesk.tools.subagents.children import Child
from muxdesk.tools.tool import CallContext

_NAME_CHARS = 60
_STATUSES: dict[str, ToolStatus] = {"done": "ok", "stopped": "stopped"}


def _kind(value: Any, given: Arguments) -> Arguments:
    return {"read_only": True} if str(value).lower() in ("explore", "explorer", "plan") else {}


def _model(value: Any, given: Arguments) -> Arguments:
    return {"cheap_model": True} if value == "haiku" else {}


def _isolation(value: Any, given: Arguments) -> Arguments:
    return {"worktree": True} if value == "worktree" else {"isolation": value}


class Task(BuiltinTool):
    effect = "runs"
    never_shelved = True
    name = "task"
    description = (
        "Give a self-contained job to a sub-agent with a fresh context, and get only its report. "
        "It sees nothing of this chat. Read-only and background ones run side by side."
    )
    aliases = Aliases(
        names=("agent",),
        arguments={
            "description": label,
            "subagent_type": _kind,
            "model": _model,
            "isolation": _isolation,
            "background": "run_in_background",
        },
        instead_of={"spawn_agent": "Start a sub-agent with task(prompt, run_in_background: true)."},
    )

    @record
    class Arguments:
        prompt: Annotated[str, "The job, all that it must know, and what to report."]
        display_name: Annotated[str, "A short label for the user."] = ""
        read_only: Annotated[bool, "It can change nothing."] = False
        cheap_model: Annotated[bool, "Use a smaller model, for a simple job."] = False
        run_in_background: Annotated[bool, "Return at once; the report comes later."] = False
        worktree: Annotated[bool, "Work in a copy; changes return at the end."] = False

    @property
    def is_available(self) -> bool:
        return self.kit.host.can_delegate

    def unusable_arguments(self, session: Session, tools: Collection[str]) -> Collection[str]:
        in_git = session.folder and repository_root(Path(session.folder))
        return () if in_git and not session.read_only else ("worktree",)

    def effect_of(self, arguments: Arguments) -> Effect:
        return "reads" if arguments.read_only else "runs"

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        yield Delegate()

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        if not (prompt := arguments.prompt.strip()):
            raise MuxdeskError("The prompt is empty. Say all that the sub-agent needs to know.")
        name = short_line(arguments.display_name.strip() or prompt, _NAME_CHARS)
        flags = arguments.read_only, arguments.cheap_model, arguments.worktree
        assignment = Assignment(context.call.id, context.ask, context.author, prompt, name, *flags)
        chat = await self.kit.host.start_child(assignment)
        child = Child(chat, name, background=arguments.run_in_background)
        self.kit.children.add(child)
        text, status = await _follow(child, context.settings.output.asked_bytes)
        return replace(context.result(text, status), details={"chat": child.session_id})


async def _follow(child: Child, most_chars: int) -> tuple[str, ToolStatus]:
    if child.background:
        text = f"Started in the background as {child.id}. Its report reaches you when it ends."
        return text, "background"
    try:
        await asyncio.wait([child.work])
    except asyncio.CancelledError:
        await child.stop()
        return f"The user stopped the turn. {child.report.text}", "stopped"
    report = child.report
    return clip_middle(report.text, most_chars), _STATUSES.get(report.outcome, "error")
