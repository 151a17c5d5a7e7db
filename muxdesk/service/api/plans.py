"""The user's answer to the plan that a chat in plan mode has proposed."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import AccessMode
from muxdesk.conversation.history import last_said
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.plans import proposed_plan
from muxdesk.service.api.chat import Chat
from muxdesk.service.api.sessions import Sessions
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes


class Plans:
    def __init__(self, core: Core, runtimes: Runtimes, sessions: Sessions, chat: Chat) -> None:
        self._core = core
        self._runtimes = runtimes
        self._sessions = sessions
        self._chat = chat

    async def proposed(self, session_id: str) -> str | None:
        """The plan that waits for an answer, if one does."""
        if self._core.store.session(session_id).access != "plan" or self._runtimes[session_id].busy:
            return None
        return proposed_plan(last_said(self._core.journal.history(session_id)))

    async def accept(self, session_id: str, access: AccessMode, edited: str | None = None) -> None:
        """Switches to `access`, and starts a turn that carries the plan out."""
        plan = await self._waiting(session_id)
        if access in ("plan", "chat"):
            raise MuxdeskError("A plan is carried out with ask, sandbox or full access.")
        if edited is not None and not edited.strip():
            raise MuxdeskError("The plan is empty. Write its steps, or reject it.")
        message = "Carry out the plan."
        if edited is not None and edited.strip() != plan:
            message = f"Carry out the plan as I have edited it:\n\n{edited.strip()}"
        await self._sessions.update_if_idle(session_id, access=access)
        try:
            await self._chat.send(session_id, [Text(message)])
        except MuxdeskError:
            await self._sessions.update(session_id, access="plan")
            raise

    async def reject(self, session_id: str) -> None:
        """Starts no turn: the model hears of it with the next message, still in plan mode."""
        await self._waiting(session_id)
        with self._runtimes[session_id].driving():
            self._core.journal.append(session_id, Message("user", (Text("I reject this plan."),)))
            self._core.journal.update(session_id, outcome="")

    async def _waiting(self, session_id: str) -> str:
        if (plan := await self.proposed(session_id)) is None:
            raise MuxdeskError("No plan is waiting for an answer. Ask for one in plan mode.")
        return plan
