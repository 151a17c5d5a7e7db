"""A small ACP agent. The last line of a prompt that is a JSON list says what it does.

Its sessions, and a record of all that it was sent, are files in the folder that it is given.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import acp
from acp import schema

STATE = Path(sys.argv[1])
FLAGS = sys.argv[2:]
CHOICES = {
    "model": ("model", ["small", "large"]),
    "effort": ("thought_level", ["low", "high"]),
    "mode": ("mode", ["build", "plan"] if "two-modes" in FLAGS else ["yolo", "default", "plan"]),
    "speed": ("speed", ["slow", "fast"]),
}
ANSWERS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]


def note(kind, **facts):
    with (STATE / "record").open("a") as record:
        print(json.dumps({"kind": kind, "pid": os.getpid(), **facts}), file=record)


class Agent:
    def __init__(self):
        self.values = {name: values[0] for name, (_, values) in CHOICES.items()}
        self.work = None

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        note("start", environment=dict(os.environ), folder=os.getcwd())
        abilities = {"loadSession": True, "promptCapabilities": {"image": True}}
        about = {"name": "small", "version": "1.0"}
        return {"protocolVersion": 1, "agentCapabilities": abilities, "agentInfo": about}

    async def new_session(self, cwd, mcp_servers, **_):
        if "signed-out" in FLAGS:
            raise acp.RequestError.auth_required()
        session_id = uuid.uuid4().hex
        (STATE / session_id).write_text("[]")
        return {"sessionId": session_id, **await self.load_session(cwd, session_id, mcp_servers)}

    async def load_session(self, cwd, session_id, mcp_servers, **_):
        if not (STATE / session_id).exists():
            raise acp.RequestError.resource_not_found(session_id)
        self.session_id, self.folder = session_id, Path(cwd)
        for _ in json.loads((STATE / session_id).read_text()):
            await self.say("A replay.")
        (server,) = mcp_servers
        self.server = await asyncio.create_subprocess_exec(
            server.command, *server.args, stdin=-1, stdout=-1, limit=1 << 24
        )
        self.tools = acp.connection.Connection(self.ignore, self.server.stdin, self.server.stdout)
        await self.tools.send_request("initialize", {"protocolVersion": "2025-06-18"})
        listed = await self.tools.send_request("tools/list")
        note("session", id=session_id, tools=[tool["name"] for tool in listed["tools"]])
        commands = [{"name": name, "description": f"Does {name}"} for name in ("tidy", "login")]
        await self.update("available_commands_update", availableCommands=commands)
        return {"configOptions": self.options()}

    async def ignore(self, *_):
        pass

    def options(self):
        return [
            {"type": "select", "id": name, "name": name.title(), "category": category}
            | {"currentValue": self.values[name]}
            | {"options": [{"value": value, "name": value.title()} for value in values]}
            for name, (category, values) in CHOICES.items()
        ]

    async def set_config_option(self, config_id, value, **_):
        self.values[config_id] = value
        return {"configOptions": self.options()}

    async def cancel(self, **_):
        if "deaf" not in FLAGS:
            self.work.cancel()

    async def prompt(self, prompt, **_):
        text = "\n".join(block.text for block in prompt if block.type == "text")
        file = STATE / self.session_id
        file.write_text(json.dumps(held := [*json.loads(file.read_text()), text]))
        images = sum(block.type == "image" for block in prompt)
        note("prompt", text=text, held=held, images=images, **self.values)
        last = text.splitlines()[-1]
        self.work = asyncio.create_task(self.do(json.loads(last) if last[:2] == "[[" else []))
        await asyncio.wait([self.work])
        cost = {"amount": 0.25 * len(held), "currency": "USD"}
        await self.update("usage_update", used=1000 * len(held), size=50_000, cost=cost)
        usage = {"totalTokens": 130, "inputTokens": 20, "cachedReadTokens": 100, "outputTokens": 10}
        stop = "cancelled" if self.work.cancelled() else self.work.result()
        return {"stopReason": stop, "usage": usage}

    async def do(self, steps):
        for name, *given in steps:
            if stop := await getattr(self, name)(*given):
                return stop
        await self.say("Done.")
        return "end_turn"

    async def update(self, what, **fields):
        sent = {"sessionId": self.session_id, "update": {"sessionUpdate": what, **fields}}
        await self.client._conn.send_notification("session/update", sent)

    async def say(self, text, what="agent_message_chunk"):
        await self.update(what, content={"type": "text", "text": text})

    async def think(self, text):
        await self.say(text, "agent_thought_chunk")

    async def send(self, what, fields):
        await self.update(what, **fields)

    async def ask(self, call):
        answer = await self.client.request_permission(
            session_id=self.session_id, tool_call=schema.ToolCallUpdate(**call), options=ANSWERS
        )
        note("answer", option=(option := getattr(answer.outcome, "option_id", None)))
        return option == "allow_once"

    async def lent(self, name, arguments, asks=True, prefix="mcp__muxdesk__", fields=()):
        call = {"toolCallId": uuid.uuid4().hex, "title": prefix + name, "kind": "other"}
        call.update(fields)
        began = time.perf_counter()
        await self.update("tool_call", **call)
        if not asks or await self.ask(call):
            got = await self.tools.send_request(
                "tools/call", {"name": name, "arguments": arguments}
            )
            note("result", seconds=time.perf_counter() - began, **got)
        await self.update("tool_call_update", toolCallId=call["toolCallId"], status="completed")

    async def request(self, call):
        """Asks about a call that it then leaves undone."""
        await self.ask(call)
        await self.update("tool_call_update", toolCallId=call["toolCallId"], status="failed")

    async def fail(self, code, message):
        raise acp.RequestError(code, message)

    async def together(self, *steps):
        await asyncio.gather(*(getattr(self, name)(*given) for name, *given in steps))

    async def own(self, call, act, asks):
        call = {"toolCallId": uuid.uuid4().hex, **call}
        await self.update("tool_call", **call)
        if asks and not await self.ask(call):
            return "cancelled"
        output = await act()
        await self.update(
            "tool_call_update", toolCallId=call["toolCallId"], status="completed", rawOutput=output
        )
        return None

    async def write(self, name, text, asks=True):
        path = self.folder / name
        diff = {"type": "diff", "path": str(path), "newText": text}
        call = {"title": name, "kind": "edit", "content": [diff]}
        return await self.own(call, lambda: asyncio.to_thread(path.write_text, text), asks)

    async def run(self, command, asks=True):
        async def act():
            shell = await asyncio.create_subprocess_shell(command, cwd=self.folder, stdout=-1)
            note("child", child=shell.pid)
            return (await shell.communicate())[0].decode()

        call = {"title": command, "kind": "execute", "rawInput": {"command": command}}
        return await self.own(call, act, asks)

    async def hang(self):
        note("hang")
        await asyncio.Event().wait()

    async def crash(self):
        note("child", child=subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        print("Out of biscuits", file=sys.stderr, flush=True)
        os._exit(3)


asyncio.run(acp.run_agent(Agent()))
