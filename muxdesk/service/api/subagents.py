"""Starts child chats for the `task` tool, and sees them to their end."""

import asyncio
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed
from muxdesk.conversation.approvals import ApprovalRequest, Decision
from muxdesk.conversation.events import Alert, ChildChanged
from muxdesk.conversation.models import split_model
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import ChildRun, Session
from muxdesk.service.api.chat import Chat
from muxdesk.service.api.sessions import Sessions
from muxdesk.service.api.worktrees import ChildWorktrees
from muxdesk.service.core import Core
from muxdesk.service.runtime import Delegation, Runtime, Runtimes
from muxdesk.tools.host import Assignment, ChildChat, ChildReport
from muxdesk.tools.subagents.children import STOPPED
from muxdesk.workplace.git import FOR_BRINGING_BACK, require_git

# A sub-agent may have sub-agents, but those may not.
MAX_DEPTH = 2
# Below one chat, at any depth.
MAX_RUNNING = 8
MAX_IN_A_TURN = 40
_MOST_FILES_NAMED = 30


class Subagents:
    def __init__(self, core: Core, runtimes: Runtimes, sessions: Sessions, chat: Chat) -> None:
        self.core = core
        self.chat = chat
        self.worktrees = ChildWorktrees(core, runtimes, chat)
        self._runtimes = runtimes
        self._sessions = sessions

    async def start(self, parent: Runtime, assignment: Assignment) -> ChildChat:
        top = parent.top
        if top.children_running >= MAX_RUNNING:
            raise MuxdeskError(
                f"{MAX_RUNNING} sub-agents are running, which is the limit. "
                "Wait for some with task_await, or end some with task_terminate."
            )
        if top.children_started >= MAX_IN_A_TURN:
            raise MuxdeskError(
                f"This turn has had its {MAX_IN_A_TURN} sub-agents. Do the rest yourself."
            )
        # Counted before the first await, since read-only ones start side by side.
        top.children_started += 1
        top.children_running += 1
        try:
            session = await self._create(self.core.store.session(parent.session_id), assignment)
        except BaseException:
            top.children_running -= 1
            raise
        return _ChildChat(self, parent, self._runtimes[session.id], assignment)

    async def _create(self, parent: Session, assignment: Assignment) -> Session:
        read_only = assignment.read_only or parent.read_only
        # A chat that can change nothing has nothing to keep apart.
        apart = assignment.worktree and not read_only and parent.access != "plan"
        if apart:
            await asyncio.to_thread(require_git, FOR_BRINGING_BACK, "A sub-agent's worktree")
        return await self._sessions.create(
            model=self._cheap_model(parent) if assignment.cheap_model else parent.model,
            thinking=parent.thinking,
            folder=parent.folder,
            access=parent.access,
            worktree="with_changes" if apart else None,
            title=assignment.name,
            tools=parent.tools,
            experiments=parent.experiments,
            mcp_servers=parent.mcp_servers,
            parent_id=parent.id,
            read_only=read_only,
        )

    def _cheap_model(self, parent: Session) -> str:
        """Another vendor only if the user names it: a model must not choose where text goes."""
        chosen = self.core.settings.tools.subagent_model
        if "requests" in self.core.facts(parent.model).lacks:
            return chosen or parent.model
        return chosen or self.core.gateway.cheap_model(split_model(parent.model)[0]) or parent.model


class _ChildChat:
    def __init__(
        self, subagents: Subagents, parent: Runtime, runtime: Runtime, assignment: Assignment
    ) -> None:
        self.session_id = runtime.session_id
        self._subagents = subagents
        self._core = subagents.core
        self._parent = parent
        self._runtime = runtime
        self._assignment = assignment
        folders = [self._core.store.session(each.session_id).folder for each in (parent, runtime)]
        self._worktree = folders[1] if folders[0] != folders[1] else None
        self._kept = f"Its work stays in the worktree {self._worktree}"
        # Only a chat without a folder has one.
        self._scratch = self._core.home.scratch(self.session_id)
        shares_folder = folders[0] is not None and not self._worktree
        runtime.delegation = Delegation(
            parent, self._ask, assignment.author if shares_folder else None
        )

    async def report(self) -> ChildReport:
        runtime, report, returning = self._runtime, STOPPED, None
        self._announce("running")
        try:
            await self._subagents.chat.send(self.session_id, [Text(self._assignment.prompt)])
            await runtime.wait()
            report = self._last_words()
            # Its jobs end first, so that nothing writes while its work is brought back.
            await runtime.close()
            if self._worktree:
                returning = asyncio.create_task(self._bring_back(report))
                report = replace(report, text=f"{report.text}\n\n{await asyncio.shield(returning)}")
            elif made := sorted(each.name for each in self._scratch.glob("*")):
                where = f"Its files are in its own folder, {self._scratch}: {listed(made)}."
                report = replace(report, text=f"{report.text}\n\n{where}")
        except asyncio.CancelledError:
            left = f"{self._kept}." if self._worktree else "What it had changed stays."
            # Files that are being written cannot be left half done, or called unchanged.
            left = await returning if returning else left
            report = ChildReport("stopped", f"{STOPPED.text} {left}")
        except MuxdeskError as error:
            report = ChildReport("failed", f"The sub-agent failed. {error}")
        finally:
            await runtime.close()
            runtime.delegation = None
            self._parent.top.children_running -= 1
            self._announce(report.outcome)
        return report

    async def _ask(self, request: ApprovalRequest) -> Decision:
        title = f"Sub-agent “{self._assignment.name}”: {request.title}"
        return await self._assignment.ask(
            replace(request, call_id=self._assignment.call_id, title=title)
        )

    def _last_words(self) -> ChildReport:
        history, ended = self._core.journal.history(self.session_id), self._runtime.last_turn
        said = (m.text for m in reversed(history) if m.role == "assistant" and m.text.strip())
        text = next(said, "")
        if ended is not None and ended.outcome == "done":
            return ChildReport("done", text or "The sub-agent finished without a report.")
        if ended is None or ended.outcome == "stopped":
            outcome, why = "stopped", "The user stopped it."
        else:
            outcome = ended.outcome
            why = ended.failure.message if ended.failure else history[-1].text
        words = f"\nIts last words:\n{text}" if text else ""
        return ChildReport(outcome, f"The sub-agent did not finish. {why}{words}")

    async def _bring_back(self, report: ChildReport) -> str:
        may_write = self._core.store.session(self._parent.session_id).access not in ("plan", "chat")
        author = self._assignment.author if may_write and report.outcome == "done" else None
        handed = await self._subagents.worktrees.hand_back(self.session_id, author)
        said = []
        if handed.files:
            named = listed(handed.files, _MOST_FILES_NAMED)
            said.append(f"These changes of its are now in your folder, uncommitted: {named}.")
        elif not handed.left:
            said.append("It changed no file.")
        if handed.generated:
            said.append(f"Its build output was not kept: {listed(handed.generated)}.")
        if handed.left:
            why = handed.problem if may_write else "This chat may not change its folder now."
            subject = "The rest of its work" if handed.files else "Its work"
            kept = f"stays in the worktree {self._worktree}, which has {handed.left}. {why}".strip()
            said.append(f"{subject} {kept}")
            text = f"Work of the sub-agent “{self._assignment.name}” {kept}"
            self._core.events.emit(Alert("warning", text))
        return " ".join(said)

    def _announce(self, status: str) -> None:
        run = ChildRun(self._assignment.call_id, self.session_id, status)
        self._core.events.emit(ChildChanged(self._parent.session_id, run))
