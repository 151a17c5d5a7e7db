"""A session's options: their defaults, and the checks on what a user sets them to."""

import asyncio
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.sessions import Session, WorktreeStart
from muxdesk.conversation.thinking import parse_level
from muxdesk.service.core import Core

_MAX_TITLE_CHARS = 200


def defaults(core: Core) -> Session:
    settings = core.settings
    usable = (each.name for each in core.gateway.providers() if each.configured)
    if core.settings_file.faults:
        # The file may well name a model, so no other vendor stands in.
        return Session(settings.model, settings.thinking, access=settings.tools.access)
    model = settings.model or next(filter(None, map(core.gateway.default_model, usable)), "")
    return Session(model, settings.thinking, access=settings.tools.access)


def chosen_options(unsaved: Session) -> dict[str, Any]:
    """All but its id and its times, which it gets when it is stored."""
    names = {each.name for each in fields(Session)} - {"id", "created_at", "updated_at"}
    return {name: getattr(unsaved, name) for name in names}


async def new_session(core: Core, given: Mapping[str, Any]) -> Session:
    core.check_settings()
    session = defaults(core)
    if not (session.model or "model" in given):
        raise MuxdeskError(
            "No model is chosen. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, add a provider in "
            "Settings, or name one with: muxdesk config model PROVIDER:MODEL"
        )
    return replace(session, **await checked(core, {"model": session.model, **given}))


async def checked(core: Core, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as they are stored."""
    clean = dict(options)
    if "model" in clean:
        core.check_settings()
        clean["model"] = core.facts(normalize_model(clean["model"])).id
    if "thinking" in clean:
        clean["thinking"] = parse_level(clean["thinking"])
    if "title" in clean:
        clean["title"] = " ".join(clean["title"].split())[:_MAX_TITLE_CHARS]
        clean["title_is_draft"] = False
    if clean.get("folder"):
        clean["folder"] = _existing_folder(clean["folder"])
    if "folder" in clean:
        clean["project"] = project_of(core, clean["folder"])
    if clean.get("tools") is not None:
        clean["tools"] = _known_tools(clean["tools"])
    if "spending_limit" in clean:
        clean["spending_allowed"] = 0.0
    if "experiments" in clean:
        clean["experiments"] = tuple(dict(clean["experiments"]).items())
    if "mcp_servers" in clean:
        clean["mcp_servers"] = tuple(clean["mcp_servers"])
    if clean.get("access") == "sandbox":
        from muxdesk.shell.sandbox import sandbox_problem

        if problem := await asyncio.to_thread(sandbox_problem):
            raise MuxdeskError(problem)
    return clean


async def in_new_worktree(
    core: Core, session: Session, start: WorktreeStart, name: str, base: str = ""
) -> dict[str, Any]:
    """Makes a worktree of the session's folder, and returns the options that put it there."""
    from muxdesk.workplace.worktrees.making import make_worktree

    if not session.folder:
        raise MuxdeskError("A worktree needs a repository. Choose this chat's folder first.")
    made = await asyncio.to_thread(
        make_worktree,
        core.home,
        Path(session.folder),
        name,
        with_changes=start == "with_changes",
        base=base,
    )
    return await checked(core, {"folder": made})


def project_of(core: Core, folder: str | None) -> str | None:
    from muxdesk.workplace.worktrees.records import find_worktree

    worktree = find_worktree(core.home, folder)
    if folder is None or worktree is None:
        return None
    source = str(worktree.in_source(folder))
    # A worktree can be made from another.
    return project_of(core, source) or source


def _existing_folder(folder: str | Path) -> str:
    path = Path(folder).expanduser().resolve()
    if not path.is_dir():
        raise MuxdeskError(f"{folder} is not a folder. Check the path, or create it first.")
    return str(path)


def _known_tools(names: tuple[str, ...]) -> tuple[str, ...]:
    from muxdesk.tools.registry import BUILTIN_TOOL_NAMES

    for name in names:
        if name not in BUILTIN_TOOL_NAMES:
            raise MuxdeskError(
                f"There is no tool {name!r}. Choose from: {', '.join(BUILTIN_TOOL_NAMES)}."
            )
    return tuple(names)
