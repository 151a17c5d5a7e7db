"""A session's permissions and file tools in a real folder, with a scripted user to answer."""

import inspect
import json
from dataclasses import replace

import pytest

from muxdesk.base.ids import new_id
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text, ToolCall
from muxdesk.conversation.sessions import Session
from muxdesk.storage.settings import Settings


class Desk:
    def __init__(self, home, folder):
        self.home = home
        self.folder = folder
        self.session = Session("openai:gpt-6-luna", folder=str(folder))
        self.settings = Settings()
        self.asked = []
        self.events = []
        # A choice, a Decision, or a function from the request to either.
        self.answer = "once"
        self.new_turn("Hello")
        self.restart()

    def restart(self):
        from muxdesk.providers.gateway import Gateway
        from muxdesk.system1.output_filter import OutputFilter
        from muxdesk.tools.kit import Kit
        from muxdesk.tools.permissions import Permissions
        from muxdesk.tools.registry import TOOLS
        from tests.support.shell_session import Unattended

        self.permissions = Permissions(self._save_rule)
        self.output_filter = OutputFilter(Gateway(self.home, lambda _: None))
        kit = Kit(self.session.id, self.home, self.output_filter, self.events.append, Unattended())
        self.tools = {tool.spec.name: tool(kit) for tool in TOOLS}

    def new_turn(self, text):
        self.turn = Message("user", (Text(text),))
        return self.turn.id

    def update(self, **changes):
        self.session = replace(self.session, **changes)

    def context(self, name="bash", arguments=None):
        from muxdesk.tools.tool import CallContext

        call = ToolCall(new_id("call"), name, json.dumps(arguments or {}))
        return CallContext(
            *(call, self.session, self.folder, self.home, self.settings, (self.turn,)),
            emit=self.events.append,
            ask=self._ask,
            whole_branch=self._whole_branch,
            opening=self.turn,
            output_filter=self.output_filter,
        )

    async def _whole_branch(self):
        yield self.turn

    async def command(self, script, **options):
        """Whether it is to run in the sandbox."""
        from muxdesk.tools.needs import RunCommand

        command = RunCommand(script, **options)
        return (await self.permissions.for_command(command, self.context())).sandboxed

    async def call(self, name, /, **arguments):
        """As the toolbox does, but errors are raised."""
        tool, context = self.tools[name], self.context(name, arguments)
        arguments = tool.read_arguments(arguments)
        cleared = await self.permissions.clear(tool, arguments, context)
        return await tool.run(
            arguments, replace(context, cleared=cleared, gate=self.permissions.for_need)
        )

    async def read(self, path, **options):
        return await self.call("file_read", path=str(path), **options)

    async def edit(self, path, old, new, **options):
        return await self.call("file_edit", path=str(path), old_text=old, new_text=new, **options)

    async def write(self, path, content):
        return await self.call("file_write", path=str(path), content=content)

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def _save_rule(self, rule):
        self.settings = replace(self.settings, rules=(*self.settings.rules, rule))

    async def _ask(self, request):
        self.asked.append(request)
        answer = self.answer(request) if callable(self.answer) else self.answer
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, Decision) else Decision(answer)


@pytest.fixture
def desk(home, tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return Desk(home, folder)
