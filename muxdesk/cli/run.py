"""`muxdesk run`: one turn, with no window."""

import argparse
import asyncio
import os
import sys
from dataclasses import replace
from typing import Any, get_args

from muxdesk.base import advice
from muxdesk.base.amounts import parse_dollars
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text
from muxdesk.base.memo import remember_last
from muxdesk.cli.console import complain, one_line, tell
from muxdesk.cli.reporters import JsonReporter, TextReporter, WithoutSubagents
from muxdesk.cli.serving import serve
from muxdesk.conversation import events
from muxdesk.conversation.approvals import AccessMode, Decision
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import WorktreeStart
from muxdesk.conversation.thinking import LEVELS
from muxdesk.service.api.titles import title_for
from muxdesk.service.service import Service
from muxdesk.service.visitor import Visitor
from muxdesk.storage.settings import Settings

MAX_PROMPT_BYTES = 16 * 1024 * 1024
_DENIED = Decision(
    "deny",
    "This run has nobody to ask. The user must run it again with `--approve all` to allow this.",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    level: dict[str, Any] = {"metavar": "L", "choices": LEVELS, "type": _word}
    add, modes = parser.add_argument, get_args(AccessMode)
    add("prompt", metavar="PROMPT", help="the message, or - to read it from standard input")
    add("--model", metavar="M", help="the model, as provider:model, or an agent, as agent:NAME")
    add("--thinking", **level, help=f"its thinking level: {', '.join(LEVELS)}")
    add("--system1-model", metavar="M", help="turn System 1 on for this run, with this model")
    add("--system1-thinking", **level, help="System 1's thinking level for this run")
    add("--session", metavar="ID", type=str.strip, help="continue this session")
    add("--cwd", metavar="DIR", help="the session's folder; a new one gets the current folder")
    add("--host", metavar="HOST", help="run on this machine over SSH; DIR and ID are then its own")
    add("--worktree", action="store_true", help="work in a new git worktree and branch")
    add("--tools", metavar="NAME,...", type=_names, help="offer only these built-in tools")
    add("--mcp", metavar="NAME,...", type=_servers, help="turn on these MCP servers from Settings")
    add("--access", metavar="MODE", choices=modes, type=_word, help=f"one of {', '.join(modes)}")
    add("--approve", choices=("all",), type=_word, help="allow every call that needs approval")
    add("--limit", metavar="USD", help="pause once the session has cost this much; 0 is no limit")
    add("--json", action="store_true", help="print one JSON event a line")


def run(args: argparse.Namespace) -> int:
    prompt = args.prompt = _read_prompt() if args.prompt == "-" else args.prompt
    if not prompt.strip():
        raise MuxdeskError("The prompt is empty.")
    if args.host is not None:
        from muxdesk.cli.on_host import run_on_host

        return run_on_host(args)
    reporter = WithoutSubagents(JsonReporter() if args.json else TextReporter(), args.session)
    return serve(lambda service: _converse(service, prompt, args), reporter)


async def _converse(service: Service, prompt: str, args: argparse.Namespace) -> int:
    await _override_settings(service, args)
    session_id = await _session(service, args, prompt)
    inbox: asyncio.Queue[events.ApprovalRequested | events.TurnEnded] = asyncio.Queue()

    alerts: list[str] = []

    def listen(event: events.Event) -> None:
        if isinstance(event, events.Alert) and not args.json:
            alerts.append(event.text)
        if (
            isinstance(event, events.ApprovalRequested | events.TurnEnded)
            and event.session_id == session_id
        ):
            inbox.put_nowait(event)

    service.events.subscribe(listen)
    if not args.json:
        tell(f"Session {session_id}")
    await service.chat.send(session_id, [Text(prompt)])
    while isinstance(event := await inbox.get(), events.ApprovalRequested):
        if not args.approve:
            complain(f"Denied: {one_line(event.request.detail, 100)}. Allow it with --approve all.")
        decision = Decision("once") if args.approve else _DENIED
        await service.chat.answer(session_id, event.request.id, decision)
    for job in await service.jobs.running():
        complain(f"Stopping the background job {one_line(job.name, 60)} ({job.log_id}).")
    # A failure that could not be stored has already been shown, as an alert.
    if event.failure and not any(event.failure.message in alert for alert in alerts):
        complain(event.failure.message)
    again = advice.command("run", "--session", session_id)
    if not args.json and await service.plans.proposed(session_id):
        tell(f"To accept: {again} --access MODE 'Carry out the plan.'")
    if not args.json and event.outcome == "paused":
        tell(f"To continue: {again} 'Go on.' At a spending limit, add a higher `--limit`.")
    return 0 if event.outcome == "done" else 1


async def _override_settings(service: Service, args: argparse.Namespace) -> None:
    model = args.system1_model and normalize_model(args.system1_model)
    if model:
        # System 1 fails open, so a mistyped provider would otherwise go unnoticed.
        await service.config.facts(model)

    @remember_last
    def override(settings: Settings) -> Settings:
        system1 = replace(
            settings.system1,
            model=model or settings.system1.model,
            thinking=args.system1_thinking or settings.system1.thinking,
        )
        # The run ends with its turn, so no job can start another.
        settings = replace(settings, tools=replace(settings.tools, wake_limit=0))
        is_on = bool(model) or settings.experiments.system1
        return replace(
            settings, system1=system1, experiments=replace(settings.experiments, system1=is_on)
        )

    service.core.override_settings(override)


async def _session(service: Service, args: argparse.Namespace, prompt: str) -> str:
    given = {
        "model": args.model,
        "thinking": args.thinking,
        "folder": args.cwd,
        "access": args.access,
        "tools": args.tools,
        "spending_limit": None if args.limit is None else parse_dollars(args.limit),
        "mcp_servers": args.mcp and _configured(args.mcp, service.core.settings),
    }
    options = {name: value for name, value in given.items() if value is not None}
    if args.session is None:
        options["folder"] = args.cwd or _current_folder()
        start: WorktreeStart | None = "clean" if args.worktree else None
        name = title_for([Text(prompt)], service.core.masker().mask) if start else ""
        session = await service.sessions.create(**options, worktree=start, worktree_name=name)
    else:
        session = await service.sessions.update_if_idle(args.session, **options)
        if args.worktree and session.project is None:
            session = await service.worktrees.move_into_one(session.id)
    if args.worktree and not args.json:
        status = await service.worktrees.status(session.id)
        tell(f"Worktree {status.path}, on the branch {status.branch}")
    return session.id


def _configured(names: tuple[str, ...], settings: Settings) -> tuple[str, ...]:
    by_folded = {name.lower(): name for name in settings.mcp}
    found = [name if name in settings.mcp else by_folded.get(name.lower(), name) for name in names]
    for name in found:
        if Visitor.current and name not in settings.mcp:
            visit = Visitor.current.visit
            if reason := visit.left_behind.get(f"mcp.{name}"):
                raise MuxdeskError(
                    f"The MCP server {name} stays on your computer. {reason} "
                    f"Add it to the settings on {visit.host}."
                )
        if name not in settings.mcp:
            choices = f"Choose from: {', '.join(settings.mcp)}. " if settings.mcp else ""
            raise MuxdeskError(
                f"There is no MCP server {name!r}. {choices}Add one in Settings, or with: "
                """muxdesk config mcp.NAME '{"command": "PROGRAM", "args": []}'"""
            )
    return tuple(dict.fromkeys(found))


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise MuxdeskError("The current folder no longer exists. Name one with --cwd.") from None


def _read_prompt() -> str:
    data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if len(data) > MAX_PROMPT_BYTES:
        raise MuxdeskError(
            f"The prompt is over the limit of {MAX_PROMPT_BYTES >> 20} MiB. "
            "Save it as a file, and ask the model to read that."
        )
    return decode_text(data).rstrip("\n")


def _word(text: str) -> str:
    return text.strip().lower()


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.lower().replace(",", " ").split()))


def _servers(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
