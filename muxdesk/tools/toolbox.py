"""One session's tools: the service's only door to them."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.conversation.events import Event, ToolProgress
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.sessions import Job, Session
from muxdesk.logs.access import LogAccess
from muxdesk.shell.sandbox import Sandbox
from muxdesk.shell.tasks import Tasks
from muxdesk.storage.settings import Settings
from muxdesk.system1.output_filter import OutputFilter
from muxdesk.tools.arguments import parse_arguments, quote, validate_arguments
from muxdesk.tools.commands.background import BashOutput, TaskAwait, TaskList, TaskTerminate
from muxdesk.tools.commands.bash import Bash
from muxdesk.tools.commands.delivery import Delivery
from muxdesk.tools.commands.read_log import ReadLog
from muxdesk.tools.files.tools import FILE_TOOL_NAMES, file_tools
from muxdesk.tools.mcp.hub import McpHub
from muxdesk.tools.permissions import Denied, Permissions
from muxdesk.tools.tool import CallContext, Tool

BUILTIN_TOOL_NAMES: tuple[str, ...] = (
    *(tool.spec.name for tool in (Bash, BashOutput, TaskAwait, TaskList, TaskTerminate, ReadLog)),
    *FILE_TOOL_NAMES,
)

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
    ) -> None:
        self._session_id = session_id
        self._mcp = mcp
        self._permissions = Permissions(save_rule)
        self._tasks = Tasks(session_id, home, emit)
        self._sandbox = Sandbox(home, session_id)
        self._logs = LogAccess()
        delivery = Delivery(output_filter, self._logs)
        self._builtin: list[Tool] = [
            Bash(self._tasks, delivery, self._permissions, self._sandbox),
            BashOutput(self._tasks, delivery),
            TaskAwait(self._tasks, delivery),
            TaskList(self._tasks),
            TaskTerminate(self._tasks),
            ReadLog(self._logs),
            *file_tools(self._permissions),
        ]

    async def specs(self, session: Session, settings: Settings) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in await self._offered(session, settings))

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
            result = await self._run(replace(context, waiting=waiting))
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

    def revoke_grants(self) -> None:
        self._permissions.revoke_grants()

    def jobs(self) -> tuple[Job, ...]:
        return tuple(task.job for task in self._tasks)

    def send_to_background(self, process_id: str) -> None:
        self._tasks.find(process_id).send_to_background()

    async def terminate(self, process_id: str) -> None:
        task = self._tasks.find(process_id)
        task.end()
        await task.wait_until_gone()

    def rest(self) -> None:
        """Lets go of MCP servers and open logs until they are needed again. Jobs keep running."""
        self._logs.close()
        self._mcp.leave(self._session_id)

    async def close(self) -> None:
        """Ends every command, and returns when they are gone."""
        await self._tasks.close()
        self._logs.close()
        await self._sandbox.close()
        await self._mcp.release(self._session_id)

    async def _run(self, context: CallContext) -> ToolResult:
        session, name = context.session, context.call.name
        if session.access == "chat":
            raise Denied("This session is chat only, so no tool may run. Answer without tools.")
        is_builtin = name in BUILTIN_TOOL_NAMES
        # A built-in tool does not wait for a slow MCP server.
        offered = await self._offered(session, context.settings, with_mcp=not is_builtin)
        tool = next((each for each in offered if each.spec.name == name), None)
        if tool is None:
            names = ", ".join(each.spec.name for each in offered[:40]) or "none"
            raise MuxdeskError(f"This session has no tool {quote(name)}. Its tools: {names}.")
        arguments = parse_arguments(context.call.arguments)
        # An MCP server checks its own arguments, and its schema may use all of JSON Schema.
        if is_builtin:
            arguments = validate_arguments(arguments, tool.spec)
        return await tool.run(arguments, context)

    async def _offered(
        self, session: Session, settings: Settings, *, with_mcp: bool = True
    ) -> list[Tool]:
        if session.access == "chat":
            return []
        chosen = BUILTIN_TOOL_NAMES if session.tools is None else session.tools
        tools = [tool for tool in self._builtin if tool.spec.name in chosen]
        if with_mcp and session.mcp_servers:
            tools += await self._mcp.tools(session, settings, self._permissions)
        return tools
