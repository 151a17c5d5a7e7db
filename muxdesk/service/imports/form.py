"""What every reader gives: a chat as a stream of steps, parents first."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from muxdesk.base.records import record
from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall, ToolStatus
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.usage import Usage

DAMAGED = "damaged or unfinished records"
# What reading a record raises if it has another shape than it should.
MISSHAPEN = (TypeError, AttributeError, LookupError, ValueError, ArithmeticError, RecursionError)
# A `report` is what a background task told the model. A `note` is for the user alone.
Role = Literal["user", "assistant", "compaction", "report", "note"]
_OPENING_RECORDS = 200
_MAX_TITLE_CHARS = 200
_NOT_IN_TITLES = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_YEAR_3000 = 32_503_680_000


@record
class Picture:
    """Not checked yet. The data is the bytes, Base64 or a data address, and empty if it is lost."""

    data: str | bytes
    name: str = "image"


@dataclass
class Result:
    call_id: str
    # What the model was given.
    text: str
    status: ToolStatus = "ok"
    exit_code: int | None = None
    seconds: float = 0.0
    pictures: list[Picture] = field(default_factory=list)
    # The whole output, where the program kept more than it gave.
    whole: str | Path | None = None
    # The hunks of each changed file, by its path.
    hunks: dict[str, str] = field(default_factory=dict)
    child: "Chat | None" = None


@dataclass
class Step:
    """A message, and for a reply the results of its calls."""

    role: Role
    # Names it in every later reading of the same chat.
    key: str
    parent: str | None
    at: float
    parts: list[Text | Reasoning | Attachment | ToolCall | Picture] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    model: str | None = None
    usage: Usage | None = None
    # For a compaction: the first step that stayed in context, and the sizes before and after.
    kept: str | None = None
    tokens: tuple[int, int] = (0, 0)


class Chat:
    """A reader takes one record at a time, and holds only the step that it is building.

    Its key is known at once. The other facts are complete when all steps have been read.
    """

    program = ""
    is_child = False

    def __init__(self, key: str, records: Iterable[Any], title: Any = "", at: Any = None) -> None:
        self.key, self.title, self.folder = key, text_of(title), ""
        # US dollars, if the program states the whole chat's cost.
        self.cost: float | None = None
        self.skipped = Counter[str]()
        # The step that the next one follows, and at the end the one in view.
        self.head: str | None = None
        self.step: Step | None = None
        self.now = seconds_of(at) or 0.0
        # For programs that store trees: the step that each record became, or came after.
        self.places: dict[str, str | None] = {}
        self.records_read = 0
        self._records = records
        self._done: list[Step] = []

    def take(self, record: Any) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """After the last record."""

    def steps(self) -> Iterator[Step]:
        for each in self._records:
            self._try(each)
            yield from self._done
            self._done.clear()
        self.finish()
        yield from filter(None, [*self._done, self.step])

    def opening(self) -> Step | None:
        """The user's first message, in place of `steps`."""
        for each in islice(self._records, _OPENING_RECORDS):
            self._try(each)
            if self.step and self.step.role in ("user", "compaction") and self.step.parts:
                return self.step
        return None

    def start(self, role: Role, key: str, *parts: Any) -> Step:
        self._done += filter(None, [self.step])
        self.step, self.head = Step(role, key, self.head, self.now, list(parts)), key
        return self.step

    def reply(self, key: str, *, is_new: bool = False) -> Step:
        """The reply that is being built, or else a new one."""
        step = self.step
        if step and step.role == "assistant" and step.key == self.head and not is_new:
            return step
        return self.start("assistant", key)

    def says_more(self, key: str) -> Step:
        """What a model says after it has had results is its next reply."""
        return self.reply(key, is_new=bool(self.step and self.step.results))

    def set_time(self, value: Any) -> None:
        self.now = seconds_of(value) or self.now

    def unknown(self, kind: Any) -> None:
        self.skipped[f"unknown {ascii(kind)[:40]}"] += 1

    def _try(self, record: Any) -> None:
        try:
            self.take(record)
            self.records_read += 1
        except MISSHAPEN:
            self.skipped[DAMAGED] += 1


def stable_id(prefix: str, *facts: object) -> str:
    return f"{prefix}_{sha256(ascii(facts).encode()).hexdigest()[:12]}"


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def one_line(title: str) -> str:
    return " ".join(_NOT_IN_TITLES.sub(" ", well_formed(title)).split())[:_MAX_TITLE_CHARS]


def amount_of(value: Any) -> float:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    return value if isinstance(value, int | float) and 0 <= value < 1e13 else 0


def seconds_of(value: Any) -> float | None:
    """From ISO 8601, seconds or milliseconds."""
    with suppress(ValueError, OverflowError):
        value = datetime.fromisoformat(value).timestamp() if isinstance(value, str) else value
    seconds = amount_of(value)
    return (seconds if seconds < _YEAR_3000 else seconds / 1000) or None


def usage_of(fresh: Any, cached: Any, written: Any, output: Any, cost: Any = None) -> Usage:
    new, read, put, out = (int(amount_of(each)) for each in (fresh, cached, written, output))
    return Usage(new + read + put, read, put, out, cost=None if cost is None else amount_of(cost))


def call_of(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall(str(call_id), text_of(name) or "unknown", "{}" if arguments is None else text)


def added_hunk(content: str, sign: str = "+") -> str:
    """For a whole file that is new, or with a minus one that is deleted."""
    lines = content.removesuffix("\n").split("\n")
    ranges = f"-0,0 +1,{len(lines)}" if sign == "+" else f"-1,{len(lines)} +0,0"
    return f"@@ {ranges} @@\n" + "".join(f"{sign}{line}\n" for line in lines)
