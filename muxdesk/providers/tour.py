"""The tour's scripted assistant. It stands in for a model; the tools that it calls are real."""

import asyncio
import json
import tomllib
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from muxdesk.base.ids import new_id
from muxdesk.base.resources import resource_path
from muxdesk.conversation.codec import to_plain
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.parts import Text, ToolCall
from muxdesk.conversation.requests import PartDelta, Reply, ReplyPart, Request, StreamItem
from muxdesk.conversation.usage import Usage
from muxdesk.providers.model import Bill
from muxdesk.providers.retries import RetryPolicy

MODEL = "tour:scripted"
TITLE = "Tour (scripted assistant)"
OPENING = "Show me around."
FACTS = ModelFacts(
    MODEL, "chat", 1_000_000, 4096, levels=("off",), accepts_images=False, scripted=True
)
_SECS_PER_LINE = 0.08


class Tour:
    def facts(self) -> ModelFacts:
        return FACTS

    def stream(
        self, request: Request, retry: RetryPolicy, bill: Bill
    ) -> AsyncGenerator[StreamItem, None]:
        return stream(request)

    def wire_body(self, request: Request) -> dict[str, Any]:
        return dict(to_plain(request))

    async def load_prices(self) -> None:
        """It is free."""

    async def inspect(self) -> None:
        """Its facts are fixed."""

    async def warm_up(self) -> None:
        """It needs no SDK."""


async def stream(request: Request) -> AsyncGenerator[StreamItem, None]:
    step = _next_step(request)
    parts: list[ReplyPart] = [Text(step["say"].strip())]
    for line in step["say"].strip().splitlines(keepends=True):
        yield PartDelta(0, Text(line))
        await asyncio.sleep(_SECS_PER_LINE)
    if "tool" in step:
        parts.append(ToolCall(new_id("call"), step["tool"], json.dumps(step["arguments"])))
    yield Reply(tuple(parts), "tool_use" if "tool" in step else "end", Usage(), "off")


def _next_step(request: Request) -> Mapping[str, Any]:
    script = tomllib.loads(resource_path("tour.toml").read_text(encoding="utf-8"))
    results = [result for message in request.messages for result in message.results]
    last = request.messages[-1]
    if any(result.status == "denied" for result in last.results):
        return dict(script["denied"])
    done = sum(result.status not in ("denied", "stopped") for result in results)
    steps = script["steps"]
    if done >= len(steps) or (last.role == "user" and done == len(steps) - 1):
        return dict(script["over"])
    return dict(steps[done])
