"""The one door to the backend, for the window and the CLI alike."""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.service.api.chat import Chat
from muxdesk.service.api.compactions import Compactions
from muxdesk.service.api.context import Context
from muxdesk.service.api.jobs import Jobs
from muxdesk.service.api.plans import Plans
from muxdesk.service.api.sessions import Sessions
from muxdesk.service.core import Core
from muxdesk.service.recovery import mark_interrupted
from muxdesk.service.runtime import Runtime, Runtimes

if TYPE_CHECKING:
    from muxdesk.service.api.agents import Agents
    from muxdesk.service.api.changes import Changes
    from muxdesk.service.api.config import Config
    from muxdesk.service.api.editor import Editor
    from muxdesk.service.api.experiments import Experiments
    from muxdesk.service.api.files import Files
    from muxdesk.service.api.first_run import FirstRun
    from muxdesk.service.api.hosts import Hosts
    from muxdesk.service.api.imports import Imports
    from muxdesk.service.api.logs import Logs
    from muxdesk.service.api.mcp_servers import McpServers
    from muxdesk.service.api.model_titles import ModelTitles
    from muxdesk.service.api.ports import Ports
    from muxdesk.service.api.providers import Providers
    from muxdesk.service.api.pull_requests import PullRequests
    from muxdesk.service.api.repository import Repository
    from muxdesk.service.api.terminals import Terminals
    from muxdesk.service.api.usage import UsageHistory
    from muxdesk.service.api.viewer import Viewer
    from muxdesk.service.api.worktree_summaries import WorktreeSummaries
    from muxdesk.service.api.worktrees import Worktrees
    from muxdesk.tools.host import Host

# A deleted session can be restored for this long. Then its messages and logs go for good.
_UNDO_DELETE_SECS = 3600


class Service:
    """Create it on the loop that will run it. Its methods raise MuxdeskError for users to read."""

    def __init__(self, home: Home) -> None:
        self.core = Core(home)
        self.events = self.core.events
        self._runtimes = Runtimes(self.core, self._host_for)
        self.sessions = Sessions(self.core, self._runtimes)
        self.chat = Chat(self.core, self._runtimes)
        self.compaction = Compactions(self.core, self._runtimes, self.chat)
        self.plans = Plans(self.core, self._runtimes, self.sessions, self.chat)
        self.context = Context(self.core, self._runtimes)
        self.jobs = Jobs(self.core, self._runtimes)

    @cached_property
    def config(self) -> "Config":
        from muxdesk.service.api.config import Config

        return Config(self.core, self._runtimes)

    @cached_property
    def providers(self) -> "Providers":
        from muxdesk.service.api.providers import Providers

        return Providers(self.core)

    @cached_property
    def agents(self) -> "Agents":
        from muxdesk.service.api.agents import Agents

        return Agents(self.core)

    @cached_property
    def first_run(self) -> "FirstRun":
        from muxdesk.service.api.first_run import FirstRun

        return FirstRun(self.core, self.config, self.sessions, self.chat)

    @cached_property
    def hosts(self) -> "Hosts":
        from muxdesk.service.api.hosts import Hosts

        return Hosts(self.core, self.config)

    @cached_property
    def changes(self) -> "Changes":
        from muxdesk.service.api.changes import Changes

        return Changes(self.core, self._runtimes)

    @cached_property
    def imports(self) -> "Imports":
        from muxdesk.service.api.imports import Imports

        return Imports(self.core)

    @cached_property
    def logs(self) -> "Logs":
        from muxdesk.service.api.logs import Logs

        return Logs(self.core.home)

    @cached_property
    def ports(self) -> "Ports":
        from muxdesk.service.api.ports import Ports

        return Ports(self._runtimes)

    @cached_property
    def mcp(self) -> "McpServers":
        from muxdesk.service.api.mcp_servers import McpServers

        return McpServers(self.core)

    @cached_property
    def worktrees(self) -> "Worktrees":
        from muxdesk.service.api.worktrees import Worktrees

        return Worktrees(self.core, self._runtimes, self.chat)

    @cached_property
    def worktree_summaries(self) -> "WorktreeSummaries":
        from muxdesk.service.api.worktree_summaries import WorktreeSummaries

        return WorktreeSummaries(self.core)

    @cached_property
    def titles(self) -> "ModelTitles":
        from muxdesk.service.api.model_titles import ModelTitles

        return ModelTitles(self.core)

    @cached_property
    def repository(self) -> "Repository":
        from muxdesk.service.api.repository import Repository

        return Repository(self.core, self._runtimes)

    @cached_property
    def pull_requests(self) -> "PullRequests":
        from muxdesk.service.api.pull_requests import PullRequests

        return PullRequests(self.core, self._runtimes, self.chat)

    @cached_property
    def files(self) -> "Files":
        from muxdesk.service.api.files import Files

        return Files()

    @cached_property
    def viewer(self) -> "Viewer":
        from muxdesk.service.api.viewer import Viewer

        return Viewer(self.core, self.logs)

    @cached_property
    def editor(self) -> "Editor":
        from muxdesk.service.api.editor import Editor

        return Editor(self.core, self.terminals)

    @cached_property
    def terminals(self) -> "Terminals":
        from muxdesk.service.api.terminals import Terminals

        return Terminals(self.core, self._runtimes)

    @cached_property
    def usage(self) -> "UsageHistory":
        from muxdesk.service.api.usage import UsageHistory

        return UsageHistory(self.core)

    @cached_property
    def experiments(self) -> "Experiments":
        from muxdesk.service.api.experiments import Experiments

        return Experiments(self.core)

    async def start(self) -> None:
        """Call after subscribing: it announces what was wrong with the stored files."""
        self.core.announce_notices()
        if self.core.visitor:
            await self.core.shell_variables.wait()
        # Housekeeping can wait for the next start if the disk is full or read-only.
        with suppress(MuxdeskError):
            mark_interrupted(self.core, await asyncio.to_thread(self.core.store.sessions))
            await asyncio.to_thread(self.core.store.purge_deleted, _UNDO_DELETE_SECS)
            await self.config.apply_retention()
            if any(each.exists() for each in self.core.home.worktree_folders):
                await self.worktrees.sweep()
            await self.changes.tidy_up()

    async def close(self) -> None:
        closing = [runtime.close() for runtime in self._runtimes]
        if "terminals" in self.__dict__:
            closing.append(self.terminals.close_all())
        await asyncio.gather(*closing)
        await self.core.close()

    def _host_for(self, runtime: Runtime) -> "Host":
        from muxdesk.service.api.subagents import Subagents
        from muxdesk.service.api.tool_host import ToolHost

        subagents = Subagents(self.core, self._runtimes, self.sessions, self.chat)
        return ToolHost(runtime, self.chat, subagents)
