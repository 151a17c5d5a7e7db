"""A turn in a worktree: the model is told, and the set-up script runs once, with consent."""

import asyncio
import hashlib
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text
from muxdesk.conversation.approvals import ApprovalRequest, Choice
from muxdesk.conversation.events import Alert
from muxdesk.conversation.parts import ToolCall
from muxdesk.service.turn.hooks import TurnHook
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.git import FOR_BRINGING_BACK, GitError, require_git

if TYPE_CHECKING:
    from muxdesk.shell.task import Task
    from muxdesk.workplace.worktrees.records import Worktree

# The last two are mux's.
SCRIPTS = (".muxdesk/setup", ".xum/init", ".mux/init")
WAIT_SECS = 300
_JOB_NAME = "Set up the worktree"
_MAX_SCRIPT_BYTES = 256 * 1024
# By worktree, each with the time at which tool calls stop waiting for its set-up.
_watchers: dict[str, tuple[asyncio.Task[None], float]] = {}


class InWorktree(TurnHook):
    _worktree: "Worktree | None" = None

    async def start(self) -> None:
        session = self.turn.setup.session
        if session.project is None:
            return
        from muxdesk.workplace.worktrees.records import find_worktree

        worktree = self._worktree = find_worktree(self.turn.core.home, session.folder)
        if worktree and not worktree.set_up and session.access in ("ask", "sandbox", "full"):
            await self._set_up(worktree)

    async def before_request(self) -> None:
        if self._worktree is not None and self.turn.setup.tools:
            text = (
                f"{self._worktree.path} is your own git worktree of {self._worktree.source}. "
                "Change files only in the worktree; the user brings the work back."
            )
            if self.turn.told().get("worktree") != text:
                self.turn.tell("worktree", text)

    async def after_compaction(self) -> None:
        await self.before_request()

    async def before_calls(self, calls: Sequence[ToolCall]) -> None:
        if self._worktree and self._worktree.path in _watchers:
            watcher, deadline = _watchers[self._worktree.path]
            await asyncio.wait([watcher], timeout=max(deadline - time.time(), 0))

    async def end(self) -> None:
        if self._worktree is not None:
            from muxdesk.workplace.worktrees.loose import note_written_files

            worktree, ledger = self._worktree, FileLedger(self.turn.core.home, self.turn.session_id)
            with suppress(MuxdeskError):
                await asyncio.to_thread(
                    lambda: note_written_files(worktree, (each.path for each in ledger.writes()))
                )

    async def _set_up(self, worktree: "Worktree") -> None:
        from muxdesk.workplace.worktrees.loose import set_up_candidates
        from muxdesk.workplace.worktrees.records import update_worktree

        try:
            await asyncio.to_thread(require_git, FOR_BRINGING_BACK, "Bringing this work back")
        except GitError as error:
            self.turn.core.events.emit(Alert("warning", str(error)))
        scripts = (Path(worktree.path, name) for name in SCRIPTS)
        script = next(filter(Path.is_file, scripts), None)
        allowed = script is not None and await self._is_allowed(worktree, script)
        update_worktree(worktree, set_up=True)
        if script is not None and allowed:
            earlier = await asyncio.to_thread(set_up_candidates, worktree)
            task, deadline = await self._run(worktree, script), time.time() + WAIT_SECS
            watcher = asyncio.create_task(self._watch(worktree, task, deadline, earlier))
            _watchers[worktree.path] = watcher, deadline
            watcher.add_done_callback(lambda _: _watchers.pop(worktree.path, None))

    async def _is_allowed(self, worktree: "Worktree", script: Path) -> bool:
        core, name = self.turn.core, script.relative_to(worktree.path)
        if script.stat().st_size > _MAX_SCRIPT_BYTES or not os.access(script, os.R_OK):
            text = f"{name} was not run: it is unreadable, or too long to show (over 256 KiB)."
            core.events.emit(Alert("warning", text))
            return False
        content = script.read_bytes()
        trust = f"{self.turn.workplace.project} {hashlib.sha256(content).hexdigest()[:32]}"
        # In the sandbox a model may have changed, unasked, what the same script runs.
        lasts = self.turn.setup.session.access != "sandbox"
        if lasts and trust in core.settings.worktrees.trusted_scripts:
            return True
        choices: tuple[Choice, ...] = ("once", "always", "deny") if lasts else ("once", "deny")
        title = f"Run {name} to set up the new worktree? It gets all of your rights."
        request = ApprovalRequest("", title, decode_text(content), "command", choices)
        covers = "this script in this project, until it changes"
        decision = await self.turn.runtime.ask(replace(request, always_covers=covers))
        choice = decision.choice
        if choice == "deny":
            self.turn.tell("set-up", f"The user declined to run {name}. {decision.reason}".strip())
        if choice == "always" and lasts:
            trusted = (*core.settings.worktrees.trusted_scripts, trust)
            core.change_setting("worktrees.trusted_scripts", trusted)
        return choice != "deny"

    async def _run(self, worktree: "Worktree", script: Path) -> "Task":
        from muxdesk.service.own_commands import start_own_command

        root = Path(worktree.path)
        command = [*([] if os.access(script, os.X_OK) else ["bash"]), str(script)]
        variables = {"MUXDESK_PROJECT": worktree.source, "MUXDESK_BRANCH": worktree.branch}
        for tool in ("XUM", "MUX"):
            variables[f"{tool}_PROJECT_PATH"] = worktree.source
            variables[f"{tool}_WORKSPACE_NAME"] = root.name
            variables[f"{tool}_RUNTIME"] = "worktree"
        return await start_own_command(
            self.turn.runtime, _JOB_NAME, shlex.join(command), root, variables, background=True
        )

    async def _watch(
        self, worktree: "Worktree", task: "Task", deadline: float, earlier: set[str]
    ) -> None:
        from muxdesk.workplace.worktrees.loose import note_set_up_files
        from muxdesk.workplace.worktrees.records import update_worktree

        await task.wait_until(lambda: task.shell_ended)
        with suppress(MuxdeskError, OSError):
            if task.job.status == "terminated":
                # It was cut short, as by quitting, so the next turn offers it again.
                update_worktree(worktree, set_up=False)
                return
            # After that, the model's calls have made files too.
            if time.time() < deadline:
                await asyncio.to_thread(note_set_up_files, worktree, earlier)
        if task.job.exit_code:
            text = f"The worktree's set-up script failed. Its log is {task.job.log_id}, under Jobs."
            self.turn.core.events.emit(Alert("warning", text))
