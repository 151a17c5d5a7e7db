"""One session's tools: the service's only door to them."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.approvals import ApprovalRule, Grant
from muxdesk.conversation.events import Event, GrantsChanged, ToolProgress
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.sessions import Job, JobNote, Session
from muxdesk.storage.settings import Settings
from muxdesk.system1.output_filter import OutputFilter
from muxdesk.tools.arguments import parse_arguments
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.host import Host
from muxdesk.tools.kit import Kit
from muxdesk.tools.mcp.hub import McpHub
from muxdesk.tools.needs import Effect
from muxdesk.tools.permissions import Denied, Permissions
from muxdesk.tools.registry import BUILTIN_TOOL_NAMES, TOOLS
from muxdesk.tools.tool import CallContext, Tool
from muxdesk.tools.translation import no_such_tool, translated

_log = logging.getLogger(__name__)


class Toolbox:
    def __init__(
        self,
        session_id: str,
        *,
        home: Home,
        output_filter: OutputFilter,
        mcp: McpHub,
        emit: Callable[[Event], None],
        save_rule: Callable[[ApprovalRule], None],
        host: Host,
        parent: "Toolbox | None" = None,
    ) -> None:
        """A sub-agent has its `parent`'s grants, and what it is granted shows there."""
        self._is_child = parent is not None
        self._session_id = session_id
        self._mcp = mcp
        self._permissions: Permissions = (
            parent._permissions
            if parent
            else Permissions(save_rule, lambda grants: emit(GrantsChanged(session_id, grants)))
        )
        self._output_filter = output_filter
        self.kit = Kit(session_id, home, output_filter, emit, host)
        self._builtin = {tool.spec.name: tool(self.kit) for tool in TOOLS}

    async def specs(
        self, session: Session, settings: Settings, *, small_window: bool = False
    ) -> tuple[ToolSpec, ...]:
        if small_window and session.tools is None:
            session = replace(session, tools=tuple(t.spec.name for t in TOOLS if t.is_core))
        return _offer(await self._allowed(session, settings), session)

    def effect_of(self, call: ToolCall) -> Effect:
        """The most that this call can do."""
        tool = self._builtin.get(call.name)
        if tool is None:
            return "network"
        try:
            return tool.effect_of(tool.read_arguments(parse_arguments(call.arguments)))
        except MuxdeskError:
            return tool.effect

    async def run(self, context: CallContext) -> ToolResult:
        """Never raises. Cancelling it gives a `stopped` result."""
        started: float | None = time.monotonic()

        @contextmanager
        def waiting() -> Iterator[None]:
            nonlocal started
            started = None
            yield
            started = time.monotonic()

        try:
            context.emit(ToolProgress(context.session.id, context.call, time.time()))
            result = await self._run(
                replace(context, waiting=waiting, output_filter=self._output_filter)
            )
        except asyncio.CancelledError:
            result = context.result("The user stopped this call before it finished.", "stopped")
        except Denied as denial:
            result = context.result(str(denial), "denied")
        except MuxdeskError as error:
            result = context.result(str(error), "error")
        except Exception as error:
            _log.exception("The tool %s failed", context.call.name)
            text = f"The tool failed unexpectedly: {type(error).__name__}: {str(error)[:500]}"
            result = context.result(text, "error")
        if result.seconds or started is None:
            return result
        return replace(result, seconds=time.monotonic() - started)

    async def clear(self, tool: Tool, context: CallContext) -> None:
        """For a call that an agent runs by itself. Raises Denied unless it may."""
        await self._permissions.clear(tool, None, context)

    def revoke_grants(self, grant: Grant | None = None) -> None:
        self._permissions.revoke_grants(grant)

    def jobs(self) -> tuple[Job, ...]:
        return tuple(task.job for task in self.kit.tasks)

    def has_told_of(self, note: JobNote) -> bool:
        """Whether a result has already told the model that this job has ended."""
        task = next((t for t in self.kit.tasks if t.job.process_id == note.job.process_id), None)
        if task is None:
            return False
        return task.ended_by_model or (task.exit_delivered and not note.outlived_shell)

    def send_to_background(self, process_id: str) -> None:
        self.kit.tasks.find(process_id).send_to_background()

    async def terminate(self, process_id: str) -> None:
        task = self.kit.tasks.find(process_id)
        task.end()
        await task.wait_until_gone()

    def release_idle_resources(self) -> None:
        """Lets go of MCP servers and open logs until they are needed again. Jobs keep running."""
        self.kit.logs.close()
        self._mcp.leave(self._session_id)

    async def close(self) -> None:
        """Ends every command, and returns when they are gone."""
        if not self._is_child:
            self.revoke_grants()
        await self.kit.close()
        await self._mcp.release(self._session_id)

    async def _run(self, context: CallContext) -> ToolResult:
        session, name = context.session, context.call.name
        if session.access == "chat":
            raise Denied("This session is chat only, so no tool may run. Answer without tools.")
        is_builtin = name in BUILTIN_TOOL_NAMES
        # A built-in tool does not wait for a slow MCP server.
        allowed = await self._allowed(session, context.settings, with_mcp=not is_builtin)
        tools = {tool.spec.name: tool for tool in allowed}
        # A stored call is translated already, unless it is unclear. Then this says why.
        context = replace(context, call=translated(context.call, tools))
        if (tool := tools.get(context.call.name)) is None:
            raise no_such_tool(context.call.name, [spec.name for spec in _offer(allowed, session)])
        arguments = tool.read_arguments(parse_arguments(context.call.arguments))
        # The file tools put a value back in place of its mask. Nothing else can.
        if tool.effect in ("runs", "network") and (mask := MASK.search(str(arguments))):
            raise MuxdeskError(
                f"Nothing ran: {mask[0]} masks a secret, and is not its value. Read the value "
                "from its file or variable within the command, or use file_edit."
            )
        cleared = await self._permissions.clear(tool, arguments, context)
        return await tool.run(
            arguments, replace(context, cleared=cleared, gate=self._permissions.for_need)
        )

    async def _allowed(
        self, session: Session, settings: Settings, *, with_mcp: bool = True
    ) -> list[Tool]:
        if session.access == "chat":
            return []
        chosen = BUILTIN_TOOL_NAMES if session.tools is None else session.tools
        tools: list[Tool] = [
            tool for name, tool in self._builtin.items() if name in chosen and tool.is_available
        ]
        if with_mcp and session.mcp_servers:
            tools += await self._mcp.tools(session, settings, self.kit.host)
        return tools


def _offer(tools: list[Tool], session: Session) -> tuple[ToolSpec, ...]:
    """What the model is told of them."""
    names = [tool.spec.name for tool in tools]
    return tuple(
        tool.offered_spec(session, names) if isinstance(tool, BuiltinTool) else tool.spec
        for tool in tools
        if not isinstance(tool, BuiltinTool) or tool.is_offered(session, names)
    )
