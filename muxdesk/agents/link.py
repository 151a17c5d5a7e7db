"""One running agent and its one session. Importing the SDK is slow, so do that in a thread."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamEvent
from pydantic import ValidationError

from muxdesk import __version__
from muxdesk.agents.catalog import AgentProgram
from muxdesk.agents.lending import Lender
from muxdesk.agents.presets import SERVER
from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.conversation.parts import Image, ToolResult
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.requests import ToolSpec
from muxdesk.protocol.agents import AgentChoice, AgentCommand, AgentOption
from muxdesk.protocol.settings.tables import McpServerConfig, Settings
from muxdesk.providers.errors import ProviderError
from muxdesk.shell.keeper.launch import guarded
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.mcp.variables import expand
from muxdesk.tools.provider_keys import environment_without_secrets

_SET_UP_SECS = 90
_STOP_SECS = 2
_COMPACTED_SHARE = 0.7
_STDERR_BYTES = 2000
# The last line of an uncaught error. The adapters fail so on an old Node, without saying why.
_NODE_CRASHED, _LEAST_NODE = re.compile(r"\nNode\.js v(\d+)\S*$"), 22
# Many JSON-RPC libraries give this code to any error, so its words count too.
_NOT_SIGNED_IN = -32000
_ABOUT_SIGN_IN = re.compile(r"auth|(log|sign)(ged|ed)?[ -]?in\b|credential|api.?key", re.IGNORECASE)
# They sign in, or undo the way in which muxdesk has set the agent up.
_HIDDEN_COMMANDS = ("login", "logout", "config", "mcp", "plugin", "remote-control")
# Stands for the modes of an agent that does not list them among its options.
_MODES = "modes"
_NOT_RUN = ToolResult("", "", "This call was not run: the turn has ended.", "stopped")


@record
class LentCall:
    name: str
    arguments: Any
    answer: "asyncio.Future[ToolResult]"


@record
class Permission:
    call: schema.ToolCallUpdate
    answer: "asyncio.Future[bool]"


class Link:
    def __init__(
        self,
        agent: AgentProgram,
        home: Home,
        settings: Settings,
        tools: Sequence[ToolSpec],
        on_offer: Callable[..., None],
    ) -> None:
        """`on_offer` gets fields of `AgentOffer` as they become known."""
        self.agent, self.tools = agent, tools
        self.session_id = self.version = ""
        # The last message of the chat that this process has. Another may have gone on since.
        self.head_id = ""
        self.options: tuple[AgentOption, ...] = ()
        self.capabilities = schema.AgentCapabilities()
        self.usage: schema.UsageUpdate | None = None
        # Agents do not say when they compact, but their context shrinks.
        self.has_compacted, self.context_tokens = False, 0
        # It reports a lent call before making it, as far as is known.
        self.announces = True
        # Of the last prompt.
        self.tokens: schema.Usage | None = None
        # What the agent sends during a prompt: updates, `LentCall`s and `Permission`s.
        self.inbox: asyncio.Queue[object] | None = None
        self._home, self._settings, self._on_offer = home, settings, on_offer
        self._lender = Lender(home, tools, self._lend)
        self._process: asyncio.subprocess.Process | None = None
        self._ending: asyncio.Task[None] | None = None
        self._connection: Any = None
        self._stderr, self._was_ended = b"", False
        self._has_commands = asyncio.Event()
        self._waiting: list[LentCall | Permission] = []

    @property
    def is_alive(self) -> bool:
        return (
            not self._was_ended and self._process is not None and self._process.returncode is None
        )

    async def start(self, folder: Path) -> None:
        agent, preset = self.agent, self.agent.preset
        variables = await environment_without_secrets(self._settings)
        if problem := (status := agent.status(variables["PATH"])).problem:
            raise ProviderError("setup", problem)
        given = expand(McpServerConfig(args=agent.config.args or preset.args, env=agent.config.env))
        variables |= given.env
        variables |= preset.variables(variables, folder, self._lender.command)
        if preset.is_held:
            # Codex runs `git status`, and so the filters that a sandboxed command may have set.
            variables["GIT_DIR"] = os.devnull
        self._home.agents.mkdir(mode=0o700, exist_ok=True)
        await self._lender.start()
        # Not in the project, whose files could make a launcher such as npx run something else.
        process = self._process = await asyncio.create_subprocess_exec(
            *guarded([status.path, *given.args]),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=self._home.agents,
            env=variables | {"PWD": str(self._home.agents)},
            start_new_session=True,
        )
        self._connection = acp.connect_to_agent(
            cast(acp.Client, self),
            process.stdin,
            process.stdout,
            use_unstable_protocol=True,
            observers=[self._observe],
        )
        self._ending = asyncio.create_task(self._wait_for_end(process))
        async with self.explained(_SET_UP_SECS):
            about = schema.Implementation(name="muxdesk", version=__version__)
            hello = await self._connection.initialize(acp.PROTOCOL_VERSION, client_info=about)
        self.capabilities = hello.agent_capabilities or self.capabilities
        self.version = hello.agent_info.version if hello.agent_info else ""

    @property
    def takes_system_prompt(self) -> bool:
        return getattr(self.capabilities.session_capabilities, "system_prompt", None) is not None

    async def open(self, folder: Path, system: str, earlier: str = "") -> bool:
        """Resumes the `earlier` session, or else makes a new one. Returns whether it resumed."""
        program, *args = self._lender.command
        server = schema.McpServerStdio(name=SERVER, command=program, args=args, env=[])
        request: dict[str, Any] = {"cwd": str(folder), **self.agent.preset.meta}
        request["mcp_servers"] = [] if self.agent.preset.names_server else [server]
        if system and self.takes_system_prompt:
            request["system_prompt"] = schema.SystemPrompt(mode="append", content=[_text(system)])
        can_resume = getattr(self.capabilities.session_capabilities, "resume", None) is not None
        resume = self._connection.resume_session if can_resume else self._connection.load_session
        async with self.explained(_SET_UP_SECS):
            if earlier and (can_resume or self.capabilities.load_session):
                with suppress(acp.RequestError):
                    self._read_session(await resume(session_id=earlier, **request))
                    self.session_id = earlier
                    return True
            made = await self._connection.new_session(**request)
        self.session_id = made.session_id
        self._read_session(made)
        images = getattr(self.capabilities.prompt_capabilities, "image", False)
        self._on_offer(options=self.options, accepts_images=bool(images))
        return False

    async def check_sign_in(self) -> None:
        """Of an agent that can tell before its first prompt."""
        if getattr(self.capabilities.auth, "status", None) is not None:
            async with self.explained(_SET_UP_SECS):
                with suppress(acp.RequestError):
                    if (await self._connection.auth_status()).state == "unauthenticated":
                        raise ProviderError("auth", self.agent.sign_in_advice)

    async def set_title(self, title: str) -> None:
        """Codex would have a model write one, with the tools and servers that are off here."""
        if getattr(self.capabilities.session_capabilities, "title", None) is not None:
            async with self.explained(_SET_UP_SECS):
                with suppress(acp.RequestError):
                    await self._connection.set_session_title(
                        session_id=self.session_id, title=title
                    )

    async def commands_listed(self, seconds: float) -> None:
        """They follow the new session, if the agent has any."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_commands.wait(), seconds)

    async def choose(self, option: AgentOption, value: str) -> None:
        if value == option.current:
            return
        async with self.explained(_SET_UP_SECS):
            if option.id == _MODES:
                await self._connection.set_session_mode(session_id=self.session_id, mode_id=value)
                self._set_mode(value)
            else:
                changed = await self._connection.set_config_option(
                    config_id=option.id, session_id=self.session_id, value=value
                )
                self._read_options(changed.config_options)

    async def prompt(self, text: str, images: Sequence[Image]) -> schema.PromptResponse:
        pictures = (
            schema.ImageContentBlock(type="image", data=each.data, mime_type=each.media_type)
            for each in images
        )
        blocks = [_text(text), *pictures]
        self.tokens = None
        async with self.explained(None):
            answer = await self._connection.prompt(session_id=self.session_id, prompt=blocks)
        return cast(schema.PromptResponse, answer)

    async def end_prompt(self, prompt: "asyncio.Task[Any]") -> None:
        """Stops it if it still runs. An agent that does not stop at once is ended."""
        self.inbox = None
        if not prompt.done():
            with suppress(ConnectionError, TimeoutError):
                await asyncio.wait_for(self._connection.cancel(self.session_id), _STOP_SECS)
        # Only now, or the agent would take the answers and go on.
        for request in self._waiting:
            if isinstance(request, LentCall) and not request.answer.done():
                request.answer.set_result(_NOT_RUN)
            request.answer.cancel()
        if not (await asyncio.wait([prompt], timeout=_STOP_SECS))[0]:
            await self.close()
            await asyncio.wait([prompt])

    def end(self) -> None:
        self._was_ended = True
        self._lender.close()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.terminate()

    async def close(self) -> None:
        """Returns once all that it started is gone."""
        self.end()
        if self._ending:
            await asyncio.shield(self._ending)

    @asynccontextmanager
    async def explained(self, seconds: float | None) -> AsyncIterator[None]:
        title, mask = self.agent.title, masker_for(self._settings).mask
        try:
            async with asyncio.timeout(seconds):
                yield
        except acp.RequestError as error:
            data = error.data.values() if isinstance(error.data, Mapping) else [error.data]
            said = " ".join(
                [str(error), *(x for x in data if isinstance(x, str) and x not in str(error))]
            )
            said = mask(said)[:1000]
            if error.code == _NOT_SIGNED_IN and _ABOUT_SIGN_IN.search(said):
                raise ProviderError("auth", self.agent.sign_in_advice) from None
            raise ProviderError("server", f"{title} failed: {said}") from None
        except (ConnectionError, TimeoutError, ValidationError) as error:
            if isinstance(error, ConnectionError) and self._ending:
                await asyncio.wait([self._ending], timeout=_STOP_SECS)
            code = self._process and self._process.returncode
            await self.close()
            what = "did not answer as an ACP agent" if code is None else f"exited with code {code}"
            lines = mask(self._stderr.decode(errors="replace")).strip().splitlines()[-8:]
            last = "\n".join(["\nIts last output:", *lines]) if lines else ""
            node = _NODE_CRASHED.search(last)
            if node and int(node[1]) < _LEAST_NODE:
                what += f". It ran on Node {node[1]}, and may need Node {_LEAST_NODE} or later"
            text = f"{title} {what}. The chat is saved, and Retry starts it again.{last}"
            raise ProviderError("server", text) from None

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AvailableCommandsUpdate():
                listed = (x for x in update.available_commands if x.name not in _HIDDEN_COMMANDS)
                self._on_offer(commands=tuple(map(_command, listed)))
                self._has_commands.set()
            case schema.ConfigOptionUpdate():
                self._read_options(update.config_options)
            case schema.CurrentModeUpdate():
                self._set_mode(update.current_mode_id)
            case schema.UsageUpdate():
                earlier = self.usage and self.usage.cost
                self.has_compacted |= update.used < self.context_tokens * _COMPACTED_SHARE
                self.context_tokens = update.used
                self.usage = update.model_copy(update={"cost": update.cost or earlier})
        if self.inbox is not None:
            self.inbox.put_nowait(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Never for always: the agent would keep that answer, whatever the access mode."""
        request = Permission(tool_call, asyncio.Future())
        await self._pass_on(request)
        if not request.answer.cancelled():
            kind = "allow_once" if request.answer.result() else "reject_once"
            for option in (each for each in options if each.kind == kind):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _observe(self, event: StreamEvent) -> None:
        """The SDK leaves this field out of a prompt's result."""
        match event.message:
            case {"result": {"stopReason": _, "usage": dict(usage)}}:
                with suppress(ValidationError):
                    self.tokens = schema.Usage.model_validate(usage)

    async def _lend(self, name: str, arguments: Any) -> ToolResult:
        call = LentCall(name, arguments, asyncio.Future())
        await self._pass_on(call)
        return _NOT_RUN if call.answer.cancelled() else call.answer.result()

    async def _pass_on(self, request: LentCall | Permission) -> None:
        """Its answer is cancelled if no prompt runs, or the agent gives up."""
        self._waiting.append(request)
        try:
            if self.inbox is not None:
                self.inbox.put_nowait(request)
                await asyncio.wait([request.answer])
        finally:
            self._waiting.remove(request)
            request.answer.cancel()

    async def _wait_for_end(self, process: asyncio.subprocess.Process) -> None:
        while process.stderr and (data := await process.stderr.read(65536)):
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
        with suppress(ConnectionError):
            await self._connection.close()
        if process.stdin and process.stdout:
            process.stdin.close()
            await process.stdout.read()
        await process.wait()

    def _read_session(self, answer: Any) -> None:
        modes = getattr(answer, "modes", None)
        if modes:
            choices = tuple(self._choice("mode", x.id, x.name) for x in modes.available_modes)
            self.options = (AgentOption(_MODES, "Mode", "mode", modes.current_mode_id, choices),)
        self._read_options(getattr(answer, "config_options", None) or ())

    def _read_options(self, listed: Sequence[Any]) -> None:
        options = []
        for each in (x for x in listed if isinstance(x, schema.SessionConfigOptionSelect)):
            category = "mode" if each.id == "mode" else each.category or ""
            flat = (x for entry in each.options for x in getattr(entry, "options", [entry]))
            choices = tuple(self._choice(category, x.value, x.name) for x in flat)
            options.append(AgentOption(each.id, each.name, category, each.current_value, choices))
        if all(each.category != "mode" for each in options):
            options += [each for each in self.options if each.id == _MODES]
        self.options = tuple(options)

    def _choice(self, category: str, value: str, name: str) -> AgentChoice:
        return AgentChoice(value, name, category == "mode" and value not in self.agent.preset.modes)

    def _set_mode(self, mode: str) -> None:
        self.options = tuple(
            replace(each, current=mode) if each.category == "mode" else each
            for each in self.options
        )


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=well_formed(text))


def _command(command: schema.AvailableCommand) -> AgentCommand:
    hint = getattr(getattr(command.input, "root", command.input), "hint", "")
    return AgentCommand(command.name, command.description, hint)
