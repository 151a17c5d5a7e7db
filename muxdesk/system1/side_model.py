"""Asks the System 1 model which lines to keep, and fails open."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.outputs import Filtered
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.conversation.projection import project
from muxdesk.conversation.requests import Request
from muxdesk.conversation.thinking import ThinkingLevel, clamp_level
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.settings.experiments.system1 import System1Settings
from muxdesk.system1.layout import CUT
from muxdesk.system1.local import LocalFilter
from muxdesk.system1.output import Output
from muxdesk.system1.ranges import parse_kinds, parse_ranges

if TYPE_CHECKING:
    from muxdesk.providers.gateway import Gateway

_CONTEXT_CHARS = 1200
_ANSWER_TOKENS = 1024
# Logs are dense with numbers and paths, so they take more tokens than prose.
_LOG_BYTES_PER_TOKEN = 2
_MIN_INPUT_BYTES = 1024
# A small model carries on with whatever came last, so that must not be the log.
_LAST_WORD = "Which lines matter? Answer with the keep_ranges JSON alone."
_RANGE_SCHEMA = {
    "type": "object",
    "properties": {"start": {"type": "integer"}, "end": {"type": "integer"}},
    "required": ["start", "end"],
    "additionalProperties": False,
}
_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {
        "keep_ranges": {"type": "array", "items": _RANGE_SCHEMA},
        "keep_kinds": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["keep_ranges", "keep_kinds"],
    "additionalProperties": False,
}


class SideModel:
    """One stateless call."""

    def __init__(self, gateway: "Gateway", settings: System1Settings, session_model: str) -> None:
        self._gateway = gateway
        self._settings = settings
        self.model = settings.model or session_model
        self._thinking: ThinkingLevel = settings.thinking
        self.usage: Usage | None = None

    async def filter(
        self, local: LocalFilter, output: Output, branch: Sequence[Message]
    ) -> Filtered:
        result, failure = None, None
        try:
            result = await self._choose(local, output, branch)
        except MuxdeskError as error:
            failure = str(error)
        except Exception as error:
            # A fault in an optional side call must not cost the main model its tool result.
            logging.getLogger(__name__).exception("System 1 failed")
            failure = f"Unexpected {type(error).__name__}: {error}"
        result = result or await asyncio.to_thread(local.failed_open)
        record = replace(
            result.record,
            model=self.model,
            thinking=self._thinking,
            usage=self.usage,
            failure=failure,
        )
        return replace(result, record=record)

    async def _choose(
        self, local: LocalFilter, output: Output, branch: Sequence[Message]
    ) -> Filtered:
        facts = self._gateway.facts(self.model)
        self._thinking = clamp_level(self._thinking, facts.levels)
        task = _task(output, branch, self._settings, local.masker.mask)
        shown = await asyncio.to_thread(local.numbered, self._input_bytes(facts, task))
        # Importing an SDK can take seconds, which are not the model's to answer for.
        await self._gateway.warm_up(self.model)
        kinds = shown.listing and f"<kinds>\n{shown.listing}\n</kinds>\n\n"
        question = f"{task}\n\n<output>\n{shown.text}\n</output>\n\n{kinds}{_LAST_WORD}"
        answer = await self._ask(self._request(facts, local.masker.mask(question)))
        result = await asyncio.to_thread(
            lambda: local.picked(shown, parse_ranges(answer, *local.lines), parse_kinds(answer))
        )
        if result is None:
            quoted = _clip(" ".join(answer.split()), 120)
            raise MuxdeskError(f"The answer had no valid line ranges: {quoted!r}")
        return result

    def _input_bytes(self, facts: ModelFacts, task: str) -> int:
        answer = _ANSWER_TOKENS if self._thinking == "off" else facts.context_window // 3
        room = (facts.context_window - answer) * _LOG_BYTES_PER_TOKEN
        room -= len(task.encode()) + len(prompt("system1"))
        return max(_MIN_INPUT_BYTES, min(self._settings.max_input_bytes, room))

    def _request(self, facts: ModelFacts, question: str) -> Request:
        request = project(
            [Message("user", (Text(question),))],
            facts,
            system=prompt("system1"),
            thinking=self._thinking,
            strip_reasoning=True,
            strip_media=True,
        )
        return replace(request, max_output_tokens=_ANSWER_TOKENS, output_schema=_ANSWER_SCHEMA)

    async def _ask(self, request: Request) -> str:
        thinks = self._thinking != "off"
        seconds = self._settings.timeout_secs
        seconds = max(seconds, self._settings.thinking_timeout_secs) if thinks else seconds
        try:
            async with asyncio.timeout(seconds):
                reply = await self._gateway.complete(request, attempts=1, bill=self._count)
        except TimeoutError:
            raise MuxdeskError(f"It timed out after {seconds:g} s") from None
        self._thinking = reply.thinking
        answer = reply.text.strip()
        if not answer and not thinks:
            # llama.cpp files a whole answer as reasoning if a small model opens it with <think>.
            answer = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
        if not answer:
            cut_off = reply.stop == "length"
            raise MuxdeskError(
                "It ran out of tokens before it answered" if cut_off else "Its answer was empty"
            )
        return answer

    def _count(self, usage: Usage) -> None:
        """A call that times out or fails is paid for too."""
        self.usage = usage


def _task(
    output: Output, branch: Sequence[Message], limits: System1Settings, mask: Callable[[str], str]
) -> str:
    """Only what was said aloud: reasoning, attachments and earlier results stay out."""
    asked = [message.text for message in branch if message.role == "user" and message.text]
    context = {
        "The user's first request": asked[0] if len(asked) > 1 else "",
        "The user's goal": asked[-1] if asked else "",
        "The assistant's intent": _said_before(output.call_id, branch),
        "This call is for": output.intent,
        "It is looking for": output.looking_for,
        "Command": output.command,
    }
    lines = [
        f"{label}: {json.dumps(_clip(mask(text), _CONTEXT_CHARS), ensure_ascii=False)}"
        for label, text in context.items()
        if text.strip()
    ]
    if output.exit_code is not None:
        lines.append(f"Exit code: {output.exit_code}")
    room = f"{limits.max_kept_bytes} characters"
    if limits.max_kept_lines < System1Settings().max_kept_lines:
        room += f" and {limits.max_kept_lines} lines"
    return "\n".join([*lines, f"Of noise, there is room for {room}."])


def _said_before(call_id: str, branch: Sequence[Message]) -> str:
    """One reply can make several calls, and introduce each with words of its own."""
    said = ""
    for part in branch[-1].parts if branch and branch[-1].role == "assistant" else ():
        if isinstance(part, ToolCall) and part.id == call_id:
            break
        if isinstance(part, Text) and part.text.strip():
            said = part.text
    return said


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most * 2 // 3]}{CUT}{text[-(most // 3) :]}"
