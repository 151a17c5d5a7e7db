"""What a tool is, and what it is given to work with."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.conversation.approvals import ApprovalRequest, Decision
from muxdesk.conversation.events import Event, ToolProgress
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall, ToolResult, ToolStatus
from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.sessions import Session
from muxdesk.logs.reader import write_log
from muxdesk.storage.settings import Settings
from muxdesk.system1.output import Output
from muxdesk.tools.host import Author
from muxdesk.tools.needs import Effect, Need
from muxdesk.workplace.workplace import Workplace

if TYPE_CHECKING:
    from muxdesk.system1.output_filter import OutputFilter

N = TypeVar("N", bound=Need)


@record
class CallContext:
    call: ToolCall
    session: Session
    # The session's folder, or a scratch folder of its own if it has none.
    folder: Path
    home: Home
    settings: Settings
    # Up to and including the message that made the call.
    branch: Sequence[Message]
    emit: Callable[[Event], None]
    # Always asks the user. Whether asking is needed is for `Permissions` to decide.
    ask: Callable[[ApprovalRequest], Awaitable[Decision]]
    # Newest first, and also what a summary has replaced.
    whole_branch: Callable[[], AsyncIterator[Message]]
    # The call's time counts from the end of such a block. One that ends in it never ran.
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext
    # The message that began the turn. Its id is the turn's.
    opening: Message | None = None
    # The toolbox sets these three.
    output_filter: "OutputFilter | None" = None
    cleared: Need | None = None
    gate: Callable[[Need, "CallContext"], Awaitable[Need]] | None = None
    # For a sub-agent in its parent's folder: the parent's turn.
    writes_for: Author | None = None
    # The user made the call, with `!`.
    by_user: bool = False

    @property
    def workplace(self) -> Workplace:
        return Workplace.of(self.session, self.home)

    @property
    def author(self) -> Author:
        turn = (self.opening.id, self.opening.text) if self.opening else ("", "")
        reply_id = self.branch[-1].id if self.branch else ""
        return self.writes_for or Author(self.session.id, *turn, reply_id)

    def allowed(self, kind: type[N]) -> N:
        """The tool's last need, as it was allowed. `run` must do just that."""
        if not isinstance(self.cleared, kind):
            raise TypeError(f"{self.call.name} must be run through a Toolbox")
        return self.cleared

    async def allow(self, need: Need) -> None:
        """For a need that shows only once the call is under way, such as a redirect."""
        if self.gate is None:
            raise TypeError(f"{self.call.name} must be run through a Toolbox")
        await self.gate(need, self)

    def result(self, content: str, status: ToolStatus = "ok") -> ToolResult:
        return ToolResult(self.call.id, self.call.name, content, status)

    @asynccontextmanager
    async def holding(self, lock: asyncio.Lock) -> AsyncIterator[None]:
        """Waits for a lock that another call may keep while it waits for the user."""
        with self.waiting():
            await lock.acquire()
        try:
            yield
        finally:
            lock.release()

    async def deliver(self, text: str, status: ToolStatus = "ok") -> ToolResult:
        """A result of any length: all of it goes to a log, and the model gets what matters."""
        if self.output_filter is None:
            raise TypeError(f"{self.call.name} must be run through a Toolbox")
        if not text.strip():
            return self.result("[No output]", status)
        log_id = new_id("log")
        path = self.home.log_path(self.session.id, log_id)
        await asyncio.to_thread(write_log, path, text)
        self.emit(ToolProgress(self.session.id, self.call, time.time(), "filtering", log_id))
        command = f"{self.call.name} {self.call.arguments[:500]}"
        try:
            filtered = await self.output_filter.filter(
                Output(path, log_id, command, None, call_id=self.call.id, is_script=False),
                settings=self.settings,
                session_model=self.session.model,
                branch=self.branch,
            )
        except asyncio.CancelledError:
            content = f"The call finished, then the user stopped the turn. Its output is {log_id}."
            return replace(self.result(content, "stopped"), log_id=log_id)
        result = self.result(filtered.text, status)
        return replace(result, log_id=log_id, outputs=(filtered.record,))


class Tool(Protocol):
    """A tool may raise MuxdeskError: its text becomes an error result.

    A stop reaches `run` as a cancellation. A tool with something worth keeping, such as a
    log, catches it and returns a `stopped` result at once.
    """

    # The most that a call can do. Unless it is `none`, no call runs until it is allowed.
    effect: Effect = "runs"
    # True if its calls and results hold what the model must keep in view, such as a plan.
    never_shelved: bool = False

    @property
    def spec(self) -> ToolSpec: ...

    def read_arguments(self, given: Mapping[str, Any]) -> Any:
        """What the methods below get as `arguments`. By default, the call's JSON object."""
        return given

    async def run(self, arguments: Any, context: CallContext) -> ToolResult: ...

    async def needs(self, arguments: Any, context: CallContext) -> AsyncIterator[Need]:
        """What exactly the call would do. It goes on past each need once that is allowed.

        If none of them has the tool's effect, the user is asked about the call as a whole.
        """
        nothing: tuple[Need, ...] = ()
        for need in nothing:
            yield need

    def effect_of(self, arguments: Any) -> Effect:
        """Of one call, where that is known to be less. Calls that only read run side by side."""
        return self.effect
