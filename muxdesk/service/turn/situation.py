"""Tells the model where and when it is, and again whenever that has changed."""

import asyncio
import time
from pathlib import Path
from typing import assert_never

from muxdesk.base import platform
from muxdesk.base.repositories import is_repository
from muxdesk.conversation.approvals import AccessMode
from muxdesk.protocol.settings.tables import ToolSettings
from muxdesk.service.turn.hooks import TurnHook
from muxdesk.shell.environment import command_path
from muxdesk.shell.orders import bash_version
from muxdesk.workplace.git import Git, GitError

# A huge repository must not hold up the first token.
_GIT_SECS = 0.5


class Situation(TurnHook):
    _access: AccessMode | None = None

    async def start(self) -> None:
        await self._say_what_is_new()

    async def after_compaction(self) -> None:
        await self._say_what_is_new()

    async def before_request(self) -> None:
        # The mode is the one thing here that the user changes in mid-turn.
        if self.turn.core.store.session(self.turn.session_id).access != self._access:
            await self._say_what_is_new()

    async def _say_what_is_new(self) -> None:
        turn = self.turn
        self._access = turn.core.store.session(turn.session_id).access
        facts = {"date": f"Today is {time.strftime('%Y-%m-%d')}."}
        if turn.setup.tools:
            limits = turn.setup.settings.tools
            facts["platform"] = f"Platform: {platform.describe()}."
            if platform.IS_MAC:
                facts["platform"] += await asyncio.to_thread(_tools_of_a_mac)
            if visitor := turn.core.visitor:
                facts["host"] = (
                    f"This machine is {visitor.visit.host}. The user reaches it over SSH from "
                    "another, and can open a server's http://localhost:PORT link."
                )
            facts["access"] = f"Access mode: {self._access}. {_meaning(self._access, limits)}"
            session = turn.setup.session
            if session.read_only or (session.parent_id and self._access == "plan"):
                facts["access"] = "Access mode: read-only. Nothing can be changed; no network."
            facts["timeout"] = f"Commands time out after {limits.timeout_secs:g} s by default."
            if turn.setup.session.folder:
                facts["git"] = await asyncio.to_thread(_git_state, turn.workplace.root)
        told = turn.told()
        for topic, text in facts.items():
            turn.briefing.pop(topic, None)
            if text and told.get(topic) != text:
                turn.tell(topic, text)


def _tools_of_a_mac() -> str:
    version = bash_version(command_path())
    lacks = ", which lacks |&, declare -A, mapfile and ${x,,}" if version.startswith("3.") else ""
    return (
        f" Commands run in {f'bash {version}'.strip()}{lacks}. The system's tools are BSD's: "
        "write sed -i '', and expect no grep -P or timeout."
    )


def _meaning(access: AccessMode, limits: ToolSettings) -> str:
    match access:
        case "ask" if limits.allow_reads:
            return "Plain reading commands run unasked. The user approves others, and writes."
        case "ask":
            return "The user approves commands and writes."
        case "sandbox":
            network = "with" if limits.sandbox_network else "without"
            return (
                f"Commands run unasked, {network} network, and write only in the folder or /tmp. "
                "The user can open a server's http://localhost:PORT link."
            )
        case "full":
            return "Calls run unasked."
        case "chat":
            return "No tool may run."
        case "plan":
            return (
                "Read and search freely; nothing can be changed, and commands have no network. "
                "When you know enough, end your reply with the steps under the heading `# Plan`. "
                "The user will accept, edit or reject it."
            )
        case _:
            assert_never(access)


def _git_state(root: Path) -> str:
    """Empty if git cannot tell."""
    if not is_repository(root):
        return "The folder is not in a git repository."
    status = ("status", "--porcelain", "--branch", "--untracked-files=normal")
    try:
        # Nobody has asked for this, so the repository's own filters run only if they are confined.
        listing = Git(root, own_filters="if confined").run(*status, timeout=_GIT_SECS).stdout
    except GitError:
        return _branch_alone(root)
    heading, *files = listing.decode(errors="replace").splitlines()
    untracked = sum(line.startswith("??") for line in files)
    conflicted = sum("U" in line[:2] or line[:2] in ("AA", "DD") for line in files)
    counts = {
        "changed": len(files) - untracked - conflicted,
        "in conflict": conflicted,
        "untracked": untracked,
    }
    state = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count) or "clean"
    state += ", not counting edits inside submodules" * (root / ".gitmodules").exists()
    return f"Git branch: {heading.removeprefix('## ')}. Working tree: {state}."


def _branch_alone(root: Path) -> str:
    try:
        branch = Git(root).ask("symbolic-ref", "--quiet", "HEAD") or "none (detached)"
    except GitError:
        return ""
    return f"Git branch: {branch.removeprefix('refs/heads/')}."
