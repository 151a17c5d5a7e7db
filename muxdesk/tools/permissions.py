"""Decides what a session's calls may do unasked, and asks the user about the rest."""

import asyncio
import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, assert_never

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import ApprovalRequest, ApprovalRule, Choice
from muxdesk.conversation.events import Alert
from muxdesk.tools.command_rules import allows, suggest_prefixes
from muxdesk.tools.needs import CallServer, Need, ReadFile, RunCommand, WriteFile
from muxdesk.tools.places import Place, place_of
from muxdesk.tools.tool import CallContext, Tool

_ONCE: tuple[Choice, ...] = ("once", "deny")
_WHERE: dict[Place, str] = {
    "inside": "",
    "logs": ", one of this session's logs",
    "outside": ", outside the folder",
    "private": ", which holds credentials or muxdesk's own data",
    "hook": ", which can make other programs run code",
}


class Denied(MuxdeskError):  # noqa: N818 (it is an answer, not a fault)
    """The call may not run. The text is for the model."""


class Permissions:
    """One per session. Each method returns when the call may go ahead, or raises Denied."""

    def __init__(self, save_rule: Callable[[ApprovalRule], None]) -> None:
        self._save_rule = save_rule
        self._granted: set[Hashable] = set()
        # One question per scope at a time, so that an answer can settle those that wait.
        self._asking: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._saved: list[ApprovalRule] = []

    def revoke_grants(self) -> None:
        self._granted.clear()

    async def clear(
        self, tool: Tool, arguments: Mapping[str, Any], context: CallContext
    ) -> Need | None:
        """The gate before every call. Returns the tool's last need, as it was allowed."""
        last, settled = None, {"none"}
        async for need in tool.needs(arguments, context):
            last = await self._for_need(need, context)
            settled.add(need.effect)
        if tool.effect not in settled:
            await self._for_call(tool.spec.name, arguments, context)
        return last

    async def _for_need(self, need: Need, context: CallContext) -> Need:
        match need:
            case RunCommand():
                outside = need.outside_sandbox
                sandboxed = await self.for_command(need.script, context, outside_sandbox=outside)
                return replace(need, sandboxed=sandboxed)
            case ReadFile():
                await self.for_file(need.path, context)
            case WriteFile():
                if need.before != need.after:
                    await self.for_file(need.path, context, diff=need.diff)
            case CallServer():
                await self.for_mcp(need.server, need.tool, need.arguments, context)
            case _:
                assert_never(need)
        return need

    async def for_command(
        self, script: str, context: CallContext, *, outside_sandbox: bool = False
    ) -> bool:
        """Returns whether the command must run in the sandbox."""
        if _is_unrestricted(context):
            return False
        request = ApprovalRequest(context.call.id, "Run this command?", script, "command")
        if context.session.access == "sandbox":
            if not outside_sandbox:
                return True
            # No rule applies here: the model can have changed, unasked, what the command runs.
            title = "Run this command outside the sandbox?"
            await _ask(replace(request, title=title, choices=_ONCE), context)
            return False
        request = replace(request, session_covers="every command")
        scope, known = _scope(context, request.session_covers), len(self._saved)
        async with context.holding(self._asking[scope]):
            if scope not in self._granted:
                # Rules saved while this call waited are not in its settings.
                rules = (*context.settings.rules, *self._saved[known:])
                if await self._ask_about_command(request, context, rules) == "session":
                    self._granted.add(scope)
        return False

    async def for_file(self, path: Path, context: CallContext, *, diff: str | None = None) -> None:
        """A read of `path`, whose symlinks are resolved, or with `diff` a write."""
        if _is_unrestricted(context):
            return
        place = place_of(path, context)
        if diff is None:
            if place in ("inside", "hook", "logs"):
                return
            verb, request = "Read", ApprovalRequest(context.call.id, "", str(path), "text")
        else:
            if place == "inside" and context.session.access == "sandbox":
                return
            verb, request = "Write", ApprovalRequest(context.call.id, "", diff, "diff")
        shown = os.path.relpath(path, os.path.realpath(context.folder))
        name = shown if place in ("inside", "hook") else path
        request = replace(request, title=f"{verb} {name}{_WHERE[place]}?")
        if place == "inside":
            await self._ask_in_scope(request, context, "every write in this folder")
        elif place == "outside":
            # A write is allowed for that file alone: its neighbour could be ~/.bashrc.
            covers = f"reads in {path.parent}" if diff is None else f"writes to {path}"
            await self._ask_in_scope(request, context, covers)
        else:
            await _ask(replace(request, choices=_ONCE), context)

    async def for_mcp(
        self, server: str, tool: str, arguments: Mapping[str, Any], context: CallContext
    ) -> None:
        await self._for_call(f"{tool} on {server}", arguments, context)

    async def _for_call(
        self, name: str, arguments: Mapping[str, Any], context: CallContext
    ) -> None:
        """Asks in sandbox mode too, since only commands run in the sandbox."""
        if _is_unrestricted(context):
            return
        detail = json.dumps(arguments, indent=2, ensure_ascii=False)
        request = ApprovalRequest(context.call.id, f"Call {name}?", detail, "text")
        await self._ask_in_scope(request, context, f"every call to {name}")

    async def _ask_in_scope(
        self, request: ApprovalRequest, context: CallContext, covers: str
    ) -> None:
        request, scope = replace(request, session_covers=covers), _scope(context, covers)
        async with context.holding(self._asking[scope]):
            if scope not in self._granted and await _ask(request, context) == "session":
                self._granted.add(scope)

    async def _ask_about_command(
        self, request: ApprovalRequest, context: CallContext, rules: Sequence[ApprovalRule]
    ) -> Choice:
        if await asyncio.to_thread(allows, rules, request.detail, context.folder):
            return "once"
        if context.session.folder and (
            prefixes := suggest_prefixes(rules, request.detail, context.folder)
        ):
            choices: tuple[Choice, ...] = ("once", "session", "always", "deny")
            request = replace(request, choices=choices, prefixes=prefixes)
        choice = await _ask(request, context)
        if choice == "always":
            for prefix in request.prefixes:
                self._remember(ApprovalRule(os.path.realpath(context.folder), prefix), context)
        return choice

    def _remember(self, rule: ApprovalRule, context: CallContext) -> None:
        self._saved.append(rule)
        try:
            self._save_rule(rule)
        except MuxdeskError as error:
            context.emit(Alert("warning", f"The rule for “{rule.prefix}” was not saved. {error}"))


def _is_unrestricted(context: CallContext) -> bool:
    if context.session.access == "chat":
        raise Denied("This session is chat only, so no tool may run. Answer without tools.")
    return context.session.access == "full"


def _scope(context: CallContext, covers: str) -> Hashable:
    """A grant does not follow the session into another mode or folder."""
    return (context.session.access, context.folder, covers)


async def _ask(request: ApprovalRequest, context: CallContext) -> Choice:
    with context.waiting():
        decision = await context.ask(request)
    if decision.choice == "deny":
        if reason := decision.reason.strip():
            raise Denied(f"The user denied this call and said: {reason}")
        raise Denied("The user denied this call. Do not try it another way; ask what they want.")
    return decision.choice if decision.choice in request.choices else "once"
