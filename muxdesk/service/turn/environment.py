"""Loads the folder's environment before a turn, and tells the user and the model what is wrong."""

import asyncio

from muxdesk.base.sandbox_writes import WritingPeriod
from muxdesk.conversation.events import Alert
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.shell.start_up import forget_if_changed, known_start_up
from muxdesk.workplace.workplace import Workplace

_PATIENCE_SECS = 3.0
_SLOW = "Waiting for your shell's start-up files and the project's environment."
_SHELL_ADVICE = "Look there for a slow step, or one that waits for input."
_MENDED = "The project's environment now loads without a problem."


async def load_environment(runtime: Runtime) -> None:
    """Before the turn is set up, so that its secrets are known before anything is sent."""
    from muxdesk.shell.sandbox import sandbox_problem
    from muxdesk.tools.commands.environment import environment_in, is_confined

    core, session = runtime.core, runtime.core.store.session(runtime.session_id)
    if session.access == "chat" or session.tools == () or not session.folder:
        return
    folder = Workplace.of(session, core.home).folder
    problem = await asyncio.to_thread(sandbox_problem) if is_confined(session) else None
    if problem:
        return
    if session.access == "sandbox" and session.mcp_servers:
        # So that they do not start with a PATH on which a command is about to write.
        WritingPeriod(folder).end()
    forget_if_changed()
    loop = asyncio.get_running_loop()
    notice = loop.call_later(_PATIENCE_SECS, core.events.emit, Alert("info", _SLOW))
    try:
        sandbox, settings = runtime.toolbox.kit.sandbox, core.settings_for(session)
        await environment_in(folder, settings, sandbox, session, sandboxed=is_confined(session))
    finally:
        notice.cancel()


class EnvironmentProblems(TurnHook):
    @classmethod
    def applies_to(cls, turn: Turn) -> bool:
        return bool(turn.setup.tools)

    async def start(self) -> None:
        self._told = self.turn.told().get("shell", _MENDED)
        await self.before_request()

    async def after_compaction(self) -> None:
        await self.start()

    async def before_request(self) -> None:
        from muxdesk.tools.commands.environment import problems_of

        turn, shell = self.turn, known_start_up().problem
        problems = [f"{shell} {_SHELL_ADVICE}"] if shell else []
        problems += problems_of(turn.setup.session, turn.workplace.folder)
        mask = turn.core.masker().mask
        text = mask(f"The user was told: {' '.join(problems)}") if problems else _MENDED
        if text != self._told:
            for problem in map(mask, problems):
                if problem not in self._told:
                    turn.core.events.emit(Alert("warning", problem))
            turn.tell("shell", text)
            self._told = text
