"""A few small real requests that show what works with one model."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path

from muxdesk.base.ids import new_id
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import split_model
from muxdesk.conversation.parts import Reasoning, Text, ToolResult
from muxdesk.conversation.projection import project
from muxdesk.conversation.requests import Request, ToolSpec
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.presets import PRESETS
from muxdesk.protocol.providers import ModelFinding, Verdict
from muxdesk.providers.catalog.profile import SMALL_WINDOW
from muxdesk.providers.errors import ProviderError
from muxdesk.service.core import Core
from muxdesk.service.turn.reply import stored_parts
from muxdesk.system1.output import Output

_TOOL = ToolSpec(
    "read_note",
    "Read a note",
    {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
)
_QUESTION = "Use read_note to read the note named password. Then tell me the password."
_WORD = "marmalade"
_ANSWER_TOKENS = 512
_LOG = [
    *(f"tests/test_part{number}.py::test_case PASSED" for number in range(40)),
    "tests/test_cart.py::test_total FAILED: expected 19.99, got 20.00",
    *(f"tests/test_part{number}.py::test_case PASSED" for number in range(40, 60)),
]


class ModelCheck:
    def __init__(self, core: Core, model: str) -> None:
        self._core = core
        self._model = model
        self._branch = [Message("user", (Text(_QUESTION),))]
        self._spent = Usage()
        self._warnings: list[str] = []

    async def findings(self) -> AsyncGenerator[ModelFinding, None]:
        try:
            await self._core.gateway.inspect(self._model)
            reply = await self._ask()
        except ProviderError as error:
            yield ModelFinding("FAIL", "Request", str(error))
            return
        seconds = self._spent.seconds
        yield ModelFinding("ok", "Request", f"{self._model} answered in {seconds:.1f} s.")
        if reply.stop == "tool_use" and reply.calls[0].name == _TOOL.name:
            yield ModelFinding("ok", "Tool call", "It called the tool that it was asked to.")
            async for finding in self._return_result(reply):
                yield finding
        else:
            said = " ".join(reply.text.split())[:120]
            advice = "If it never does, it can only chat."
            yield ModelFinding("FAIL", "Tool call", f"It did not make the call: “{said}”. {advice}")
        yield await self._system1()
        yield self._limits()
        for warning in dict.fromkeys(self._warnings):
            yield ModelFinding("warn", "Server", warning)
        cost = self._spent.cost
        price = "an unknown price" if cost is None else f"${cost:.4f}" if cost else "no cost"
        yield ModelFinding("ok", "Spent", f"{self._spent.total_tokens:,} tokens, at {price}.")

    async def _return_result(self, reply: Message) -> AsyncGenerator[ModelFinding, None]:
        for call in reply.calls:
            result = ToolResult(call.id, call.name, f"The password is {_WORD}.")
            self._branch.append(Message("tool", (result,)))
        sent = (part for message in self._request().messages for part in message.parts)
        replays = any(isinstance(part, Reasoning) for part in sent)
        try:
            answer = await self._ask()
        except ProviderError as error:
            is_reasoning = error.failure.kind == "reasoning_rejected"
            yield ModelFinding("FAIL", "Reasoning" if is_reasoning else "Tool result", str(error))
            return
        if _WORD in answer.text.lower():
            yield ModelFinding("ok", "Tool result", "It read the result and answered from it.")
        else:
            yield ModelFinding(
                "warn", "Tool result", "It took the result, but did not answer from it."
            )
        if replays:
            yield ModelFinding("ok", "Reasoning", "Its reasoning was sent back and accepted.")
        elif reply.thinking == "off":
            yield ModelFinding(
                "ok", "Reasoning", "It does not think, so there is none to send back."
            )
        else:
            yield ModelFinding(
                "warn", "Reasoning", "Not tested: it returned none that can be sent back."
            )

    async def _system1(self) -> ModelFinding:
        settings = self._core.settings
        settings = replace(
            settings,
            experiments=replace(settings.experiments, system1=True),
            system1=replace(settings.system1, model=self._model, min_lines=1, min_bytes=1),
        )
        with tempfile.TemporaryDirectory(prefix="muxdesk-") as folder:
            log = Path(folder, "check.log")
            await asyncio.to_thread(log.write_text, "\n".join([*_LOG, ""]))
            output = Output(log, log_id="", command="pytest -v", exit_code=1)
            filtered = await self._core.output_filter.filter(
                output, settings=settings, session_model=self._model
            )
        record = filtered.record
        self._spent += record.usage or Usage()
        if record.method != "system1":
            why = (record.failure or record.reason).rstrip(".")
            return ModelFinding("warn", "System 1", f"{why}. The local filter would stand in.")
        kept = f"{record.kept_lines} of {record.total_lines} lines of a test log"
        verdict: Verdict = "ok" if record.kept_lines < record.total_lines / 2 else "warn"
        return ModelFinding(
            verdict, "System 1", f"Its pick kept {kept}, in {record.seconds:.1f} s."
        )

    def _limits(self) -> ModelFinding:
        facts = self._core.facts(self._model)
        text = (
            f"A window of {facts.context_window:,} tokens, replies of up to "
            f"{facts.max_output_tokens:,}, {'and' if facts.accepts_images else 'no'} images."
        )
        if not facts.window_known:
            advice = "That is a guess. Set context_window or same_as in models.toml."
        elif facts.context_window < SMALL_WINDOW:
            preset = PRESETS.get(split_model(facts.id)[0])
            advice = f"That is little for work with tools. {preset.window_advice if preset else ''}"
        else:
            return ModelFinding("ok", "Limits", text)
        return ModelFinding("warn", "Limits", f"{text} {advice}".strip())

    def _request(self) -> Request:
        facts = self._core.facts(self._model)
        system = "You are a helpful assistant."
        request = project(self._branch, facts, system=system, tools=(_TOOL,), thinking="medium")
        return replace(request, max_output_tokens=_ANSWER_TOKENS, cache_key=new_id("check"))

    async def _ask(self) -> Message:
        request = self._request()
        reply = await self._core.gateway.complete(request, attempts=2, bill=self._count)
        self._warnings += reply.warnings
        parts = stored_parts(reply, request)
        message = Message(
            "assistant", parts, model=request.model, thinking=reply.thinking, stop=reply.stop
        )
        self._branch.append(message)
        return message

    def _count(self, usage: Usage) -> None:
        self._spent += usage
