"""The `task` tool."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import short_line
from muxdesk.conversation.parts import ToolResult, ToolStatus
from muxdesk.conversation.repair import clip_middle
from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.host import Assignment
from muxdesk.tools.needs import Delegate, Effect, Need
from muxdesk.tools.subagents.children import Child
from muxdesk.tools.tool import CallContext

_FLAG = {"type": "boolean"}
_NAME_CHARS = 60
_STATUSES: dict[str, ToolStatus] = {"done": "ok", "stopped": "stopped"}


class Task(BuiltinTool):
    effect = "runs"
    is_core = False
    never_shelved = True
    spec = ToolSpec(
        "task",
        "Give a self-contained job to a sub-agent with a fresh context, and get only its report. "
        "It sees nothing of this chat. Read-only and background ones run side by side.",
        {
            "type": "object",
            "properties": {
                "prompt": {"type": "string"},
                "display_name": {"type": "string"},
                "read_only": _FLAG,
                "cheap_model": _FLAG,
                "run_in_background": _FLAG,
                "worktree": {**_FLAG, "description": "Work in a copy; changes return at the end."},
            },
            "required": ["prompt"],
        },
    )

    @property
    def is_available(self) -> bool:
        return self.kit.host.can_delegate

    def effect_of(self, arguments: Mapping[str, Any]) -> Effect:
        return "reads" if arguments.get("read_only") else "runs"

    async def needs(
        self, arguments: Mapping[str, Any], context: CallContext
    ) -> AsyncIterator[Need]:
        yield Delegate()

    async def run(self, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
        if not (prompt := arguments["prompt"].strip()):
            raise MuxdeskError("The prompt is empty. Say all that the sub-agent needs to know.")
        name = short_line(arguments.get("display_name", "").strip() or prompt, _NAME_CHARS)
        flags = (arguments.get(each, False) for each in ("read_only", "cheap_model", "worktree"))
        assignment = Assignment(context.call.id, context.ask, context.author, prompt, name, *flags)
        chat = await self.kit.host.start_child(assignment)
        child = Child(chat, name, background=arguments.get("run_in_background", False))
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
