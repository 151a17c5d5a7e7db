"""What a test tells the server to answer."""

import asyncio
import json
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Fault = Literal[
    # In place of a stream.
    "unauthorized",
    "no_model",
    "rate_limit",
    "quota",
    "server_error",
    "html",
    "overflow",
    "bad_reasoning",
    # After half of the stream.
    "overloaded",
    "reset",
    "stall",
    "early_end",
    "malformed",
]


@dataclass
class Say:
    text: str
    phase: str | None = None
    # Titles by address.
    cites: dict[str, str] = field(default_factory=dict)


@dataclass
class Search:
    """One by the provider itself. A `paused` one lacks its result, and a `resumed` one its call."""

    text: str = "query"
    pages: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    paused: bool = False
    resumed: bool = False


@dataclass
class Think:
    text: str = ""
    redacted: bool = False


@dataclass
class Call:
    name: str
    # A string is sent as it is, so it can be cut off or invalid.
    arguments: Any = field(default_factory=dict)
    id: str | None = None

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    def id_or_new(self, prefix):
        return f"{prefix}_{os.urandom(8).hex()}" if self.id is None else self.id


class Gate:
    """Holds a stream after `after` pieces of content, or before its end if it has fewer.

    With `after=0` not even the response's headers are sent.
    """

    def __init__(self, after=1):
        self.after = after
        self.reached = threading.Event()
        self.opened = threading.Event()

    def open(self):
        self.opened.set()

    async def wait(self, timeout=30):
        """Returns once a stream is being held."""
        async with asyncio.timeout(timeout):
            while not self.reached.is_set():
                await asyncio.sleep(0.002)


@dataclass
class HttpError(Exception):
    status: int
    # Text is sent as HTML, anything else as JSON.
    body: Any
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Answer:
    """`Answer()` is an empty reply, and `Answer(reasoning="…")` one of thinking alone."""

    text: str = ""
    reasoning: str | None = None
    calls: Sequence[Call] = ()
    # In place of the three above, for any other order.
    blocks: Sequence[Say | Think | Call | Search] | None = None
    stop: Literal["length", "refusal", "pause"] | None = None
    chunk_chars: int = 16
    # Seconds from one piece of content to the next.
    pace: float = 0.0
    gate: Gate | None = None
    fault: Fault | None = None
    retry_after: float | None = None
    # Reported in place of the request's real size.
    input_tokens: int | None = None
    # The whole response, for what nothing above can express.
    error: HttpError | None = None
    events: Sequence[dict] | None = None

    @property
    def content(self):
        if self.blocks is not None:
            return list(self.blocks)
        thinking = [] if self.reasoning is None else [Think(self.reasoning)]
        return [*thinking, *([Say(self.text)] if self.text else []), *self.calls]

    @property
    def has_calls(self):
        return any(isinstance(block, Call) for block in self.content)

    def tokens(self, kind=object):
        return sum(len(block.text) // 4 + 1 for block in self.content if isinstance(block, kind))

    def pieces(self, text):
        size = self.chunk_chars
        return [text[start : start + size] for start in range(0, len(text), size)]


class Frame(NamedTuple):
    """One server-sent event. Gates and pacing count those that carry content."""

    data: dict | str
    content: bool = False
