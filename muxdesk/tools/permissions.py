"""Decides what a session's calls may do unasked, and asks the user about the rest."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import AccessMode, ApprovalRequest, ApprovalRule, Choice, Grant
from muxdesk.conversation.events import Alert
from muxdesk.shell.project_environment import project_environment
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.tools.arguments import parse_arguments
from muxdesk.tools.command_rules import Verdict, judge, prefixes_for
from muxdesk.tools.denials import Denials
from muxdesk.tools.needs import (
    CallServer,
    Delegate,
    Effect,
    FetchPage,
    Need,
    Reach,
    ReadFile,
    RunCommand,
    SearchWeb,
    TypeInput,
    WriteFile,
    WriteFiles,
)
from muxdesk.tools.places import PathKind, Places
from muxdesk.tools.provider_keys import secret_names
from muxdesk.tools.skill import is_in_a_skill
from muxdesk.tools.tool import CallContext, Tool

_SHELL_ESCAPE = re.compile(r"^\s*(?::?!|shell\s)")
_ONCE: tuple[Choice, ...] = ("once", "deny")
_COMMANDS = Grant("every command", "all commands")
_BEYOND_ITS_RULE = "Run this command? It may reach files that its rule does not cover."
_READ_ONLY = "This chat is read-only for now, so the call was not run. Do not try it another way."
_PLAIN_READS = (
    "Only plain reads in the folder run, such as ls, cat, rg, find, sed -n and git log, joined by "
    "| or &&, with no variables, substitutions or redirects."
)
_WHERE: dict[PathKind, str] = {
    "inside": "",
    "logs": ", one of this session's logs",
    "outside": ", outside the folder",
    "private": ", which holds credentials or muxdesk's own data",
    "hook": ", which can make other programs run code",
}
_REACHES: dict[Reach, str] = {
    "public": "",
    "private": ", on your private network",
    "loopback": ", on this computer",
    "metadata": ", an address that can hand out cloud credentials",
}


class Denied(MuxdeskError):  # noqa: N818 (it is an answer, not a fault)
    """The call may not run. The text is for the model."""


class _Scope(NamedTuple):
    """A grant does not follow the session into another mode or folder, bar a worktree of it."""

    access: AccessMode
    folder: Path
    grant: Grant


class Permissions:
    """One per session. Each method returns when the call may go ahead, or raises Denied."""

    def __init__(
        self,
        save_rule: Callable[[ApprovalRule], None],
        show_grants: Callable[[tuple[Grant, ...]], None] = lambda grants: None,
    ) -> None:
        self._save_rule = save_rule
        self._show_grants = show_grants
        self._granted: list[_Scope] = []
        # One question per scope at a time, so that an answer can settle those that wait.
        self._asking: defaultdict[_Scope, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._saved: list[ApprovalRule] = []
        # How often the user has answered so. The service saves that answer as a setting.
        self._reads_allowed = 0

    def revoke_grants(self, grant: Grant | None = None) -> None:
        """This one, or else all."""
        self._set_grants([each for each in self._granted if grant not in (None, each.grant)])

    async def clear(self, tool: Tool, arguments: object, context: CallContext) -> Need | None:
        """The gate before every call. Returns the tool's last need, as it was allowed."""
        last, settled, strictest = None, {"none"}, context
        if context.session.read_only:
            strictest = replace(context, session=replace(context.session, access="plan"))
        async for need in tool.needs(arguments, context):
            last = await self.for_need(need, strictest)
            if strictest is not context and isinstance(need, RunCommand | TypeInput):
                # Plan mode runs reads unasked, which the parent's own mode may not.
                await self.for_need(need, context)
            settled.add(need.effect)
        if tool.effect not in settled:
            given = parse_arguments(context.call.arguments)
            await self._for_call(tool.spec.name, tool.effect, given, strictest)
        return last

    async def for_need(self, need: Need, context: CallContext) -> Need:
        match need:
            case RunCommand():
                return await self.for_command(need, context)
            case TypeInput():
                await self._for_input(need, context)
            case ReadFile():
                await self.for_file(need.path, context)
            case WriteFile() | WriteFiles():
                writes = need.writes if isinstance(need, WriteFiles) else (need,)
                diffs = {each.path: each.diff for each in writes if each.before != each.after}
                await self._for_writes(diffs, context)
            case Delegate():
                pass
            case CallServer():
                await self.for_mcp(need.server, need.tool, need.arguments, context)
            case FetchPage():
                await self._for_page(need, context)
            case SearchWeb():
                await self._for_search(need, context)
            case _:
                assert_never(need)
        return need

    async def for_command(self, command: RunCommand, context: CallContext) -> RunCommand:
        """The command, with the confinement under which it may run."""
        denials = _denials(context)
        if denials and (why := await asyncio.to_thread(denials.against_script, command.script)):
            raise Denied(f"The command was not run. {why}")
        if _is_unrestricted(context):
            return command
        if context.session.access == "plan":
            return await _as_read_for_a_plan(command, context)
        request = ApprovalRequest(context.call.id, "Run this command?", command.script, "command")
        if context.session.access == "sandbox":
            if not command.outside_sandbox:
                return replace(command, sandboxed=True)
            # No rule applies here: the model can have changed, unasked, what the command runs.
            title = "Run this command outside the sandbox?"
            await _ask(replace(request, title=title, choices=_ONCE), context)
            return command
        request = replace(request, session_covers=_COMMANDS.covers, session_label=_COMMANDS.label)
        scope, known, reads_known = _scope(context, request), len(self._saved), self._reads_allowed
        async with context.holding(self._asking[scope]):
            if scope in self._granted:
                return command
            # What the user allowed while this call waited is not in its settings.
            rules = (*context.settings.rules, *self._saved[known:])
            may_read = context.settings.tools.allow_reads or self._reads_allowed > reads_known
            # The way out for a read that the sandbox hinders, which then has to be asked about.
            may_read &= not command.outside_sandbox
            verdict = await _judge(command, context, rules, may_read=may_read)
            if not verdict.allowed:
                await self._ask_about_command(request, context, verdict)
            elif may_read and verdict.reads:
                return await _as_read(command)
        return command

    async def _for_input(self, typed: TypeInput, context: CallContext) -> None:
        """No rule applies: one that allows `python` says nothing of what is typed into it."""
        if typed.is_harmless:
            return
        if denials := _denials(context):
            # Debuggers and editors run what follows a `!` in a shell.
            lines = (_SHELL_ESCAPE.sub("", line) for line in typed.lines.splitlines())
            for script in dict.fromkeys((typed.lines, *lines)):
                if why := await asyncio.to_thread(denials.against_script, script):
                    raise Denied(f"Nothing was typed. {why}")
        access = context.session.access
        if _is_unrestricted(context) or (access == "sandbox" and typed.sandboxed):
            return
        if access == "plan" and typed.sandboxed and typed.read_only:
            return
        _refuse_in_plan_mode(context)
        title = f"Type this into {typed.program}"
        request = ApprovalRequest(context.call.id, f"{title}?", typed.shown, "text")
        if access == "sandbox":
            title = f"{title}, outside the sandbox?"
            await _ask(replace(request, title=title, choices=_ONCE), context)
        elif _scope(context, request)._replace(grant=_COMMANDS) not in self._granted:
            covers = f"all input to this run of {typed.program} ({typed.process_id})"
            await self._ask_in_scope(request, context, covers, "all input to it")

    async def for_file(self, path: Path, context: CallContext, *, diff: str | None = None) -> None:
        """A read of `path`, whose symlinks are resolved, or with `diff` a write."""
        if diff is not None:
            await self._for_writes({path: diff}, context)
            return
        _refuse_if_denied(path, context, to_write=False)
        if _is_unrestricted(context):
            return
        place = _places(context).of(path, to_read=True)
        if place in ("inside", "logs"):
            return
        if place == "outside" and await asyncio.to_thread(is_in_a_skill, path, context):
            return
        title = f"Read {_with_place(path, place, context)}?"
        request = ApprovalRequest(context.call.id, title, str(path), "text")
        if place == "outside":
            await self._ask_in_scope(
                request, context, f"reads in {path.parent}", f"reads in {path.parent.name}/"
            )
        else:
            await _ask(replace(request, choices=_ONCE), context)

    async def _for_writes(self, diffs: Mapping[Path, str], context: CallContext) -> None:
        """One question for them all, unless each of them is allowed already."""
        for path in diffs:
            _refuse_if_denied(path, context, to_write=True)
        if not diffs or _is_unrestricted(context):
            return
        _refuse_in_plan_mode(context)
        kinds = dict(zip(diffs, map(_places(context).of, diffs), strict=True))
        grants = {
            _grant_to_write(path, place)
            for path, place in kinds.items()
            if place != "inside" or context.session.access != "sandbox"
        }
        grants = {g for g in grants if g is None or _scope_of(context, g) not in self._granted}
        if not grants:
            return
        named = {path: _with_place(path, place, context) for path, place in kinds.items()}
        # A moved file has two paths and one diff.
        files = [named[path] for path, diff in diffs.items() if diff]
        title = files[0] if len(files) == 1 else f"{len(files)} files"
        if unusual := [n for path, n in named.items() if kinds[path] != "inside" and n != title]:
            title += f"{' and' if len(files) == 1 else ', including'} {'; '.join(unusual)}"
        detail = "\n".join(filter(None, diffs.values()))
        request = ApprovalRequest(context.call.id, f"Write {title}?", detail, "diff")
        if len(grants) == 1 and (grant := grants.pop()):
            await self._ask_in_scope(request, context, grant.covers, grant.label)
        else:
            await _ask(replace(request, choices=_ONCE), context)

    async def for_mcp(
        self, server: str, tool: str, arguments: Mapping[str, Any], context: CallContext
    ) -> None:
        await self._for_call(f"{tool} on {server}", "network", arguments, context)

    async def _for_page(self, page: FetchPage, context: CallContext) -> None:
        """Asks in every mode but full access, since an address can carry data out."""
        if _is_unrestricted(context):
            return
        where = _REACHES[page.reach]
        if page.address and page.address not in page.host:
            where = f" at {page.address}{where}"
        start = f"Follow a redirect from {page.source} to" if page.source else "Fetch a page from"
        request = ApprovalRequest(context.call.id, f"{start} {page.host}{where}?", page.url, "text")
        if page.reach == "metadata":
            await _ask(replace(request, choices=_ONCE), context)
        else:
            covers = f"pages from {page.host}{_REACHES[page.reach]}"
            await self._ask_in_scope(request, context, covers, page.host)

    async def _for_search(self, search: SearchWeb, context: CallContext) -> None:
        """Asks in every mode but full access, since a query can carry data out."""
        if not _is_unrestricted(context):
            service = search.service.title
            title = f"Search the web with {service}?"
            request = ApprovalRequest(context.call.id, title, search.query, "text")
            await self._ask_in_scope(request, context, f"searches with {service}", "all searches")

    async def _for_call(
        self, name: str, effect: Effect, arguments: Mapping[str, Any], context: CallContext
    ) -> None:
        """Asks in sandbox mode too, since only commands run in the sandbox."""
        if _is_unrestricted(context):
            return
        if effect != "reads":
            _refuse_in_plan_mode(context)
        detail = json.dumps(arguments, indent=2, ensure_ascii=False)
        request = ApprovalRequest(context.call.id, f"Call {name}?", detail, "text")
        await self._ask_in_scope(request, context, f"every call to {name}", name)

    async def _ask_in_scope(
        self, request: ApprovalRequest, context: CallContext, covers: str, label: str
    ) -> None:
        request = replace(request, session_covers=covers, session_label=label)
        scope = _scope(context, request)
        async with context.holding(self._asking[scope]):
            if scope not in self._granted and await _ask(request, context) == "session":
                self._set_grants([*self._granted, scope])

    def _set_grants(self, granted: list[_Scope]) -> None:
        if granted != self._granted:
            self._granted = granted
            self._show_grants(tuple(dict.fromkeys(each.grant for each in granted)))

    async def _ask_about_command(
        self, request: ApprovalRequest, context: CallContext, verdict: Verdict
    ) -> None:
        if verdict.overreaches:
            request = replace(request, title=_BEYOND_ITS_RULE)
        offers: dict[Choice, bool] = {
            "once": True,
            "reads": verdict.reads and not context.settings.tools.allow_reads,
            "session": True,
            "always": bool(context.session.folder and verdict.prefixes),
            "deny": True,
        }
        choices = tuple(choice for choice, is_offered in offers.items() if is_offered)
        prefixes = verdict.prefixes if offers["always"] else ()
        match await _ask(replace(request, choices=choices, prefixes=prefixes), context):
            case "session":
                self._set_grants([*self._granted, _scope(context, request)])
            case "reads":
                self._reads_allowed += 1
            case "always":
                folder = str(context.workplace.folder_in_project)
                for prefix in prefixes:
                    self._remember(ApprovalRule(folder, prefix), context)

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


def _refuse_if_denied(path: Path, context: CallContext, *, to_write: bool) -> None:
    if why := _denials(context).against_file(path, to_write=to_write):
        raise Denied(f"{why} Do not try it another way; ask the user for what you need.")


def _with_place(path: Path, place: PathKind, context: CallContext) -> str:
    shown = os.path.relpath(path, os.path.realpath(context.folder))
    return f"{shown if place in ('inside', 'hook') else path}{_WHERE[place]}"


def _grant_to_write(path: Path, place: PathKind) -> Grant | None:
    """None if it has to be asked about every time."""
    if place == "inside":
        return Grant("every write in this folder", "all edits")
    # A write is allowed for that file alone: its neighbour could be ~/.bashrc.
    return Grant(f"writes to {path}", f"edits of {path.name}") if place == "outside" else None


def _refuse_in_plan_mode(context: CallContext) -> None:
    """No question is asked, so no answer can let it through."""
    if context.session.access == "plan":
        raise Denied(_READ_ONLY)


async def _as_read_for_a_plan(command: RunCommand, context: CallContext) -> RunCommand:
    if command.outside_sandbox:
        raise Denied(_READ_ONLY)
    read = await _as_read(command)
    if not (read.sandboxed or (await _judge(command, context, (), may_read=True)).reads):
        raise Denied(f"{_READ_ONLY} {_PLAIN_READS}")
    return read


async def _as_read(command: RunCommand) -> RunCommand:
    problem = await asyncio.to_thread(sandbox_problem)
    return replace(command, sandboxed=problem is None, read_only=True)


async def _judge(
    command: RunCommand, context: CallContext, rules: Sequence[ApprovalRule], *, may_read: bool
) -> Verdict:
    values: Mapping[str, str] = {}
    # Only a rule lets a variable pass.
    if rules and "$" in command.script:
        names = await secret_names(context.settings)
        values = (await project_environment(context.folder, names)).variables

    def verdict() -> Verdict:
        prefixes = prefixes_for(context.workplace.folder_in_project, rules)
        places = _places(context)
        return judge(command.script, prefixes, places, may_read=may_read, variables=values)

    return await asyncio.to_thread(verdict)


def _scope(context: CallContext, request: ApprovalRequest) -> _Scope:
    return _scope_of(context, Grant(request.session_covers, request.session_label))


def _scope_of(context: CallContext, grant: Grant) -> _Scope:
    return _Scope(context.session.access, Path(context.session.project or context.folder), grant)


def _denials(context: CallContext) -> Denials:
    """They hold in every access mode, as they do in the tool that they were written for."""
    return Denials(context.workplace, from_home=context.settings.tools.set_up_from_home)


def _places(context: CallContext) -> Places:
    return Places(context.folder, context.home, context.session.id)


async def _ask(request: ApprovalRequest, context: CallContext) -> Choice:
    with context.waiting():
        decision = await context.ask(request)
    if decision.choice == "deny":
        if reason := decision.reason.strip():
            raise Denied(f"The user denied this call and said: {reason}")
        raise Denied("The user denied this call. Do not try it another way; ask what they want.")
    return decision.choice if decision.choice in request.choices else "once"
