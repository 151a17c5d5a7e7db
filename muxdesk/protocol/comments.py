"""The user's comments on lines of a diff, and the one message that they become."""

import json
import os
from collections.abc import Iterable
from dataclasses import astuple, field

from muxdesk.base.fences import fence_for
from muxdesk.base.ids import new_id
from muxdesk.base.records import record

_MOST_QUOTED = 40


@record
class Comment:
    path: str
    # Counted from 1, in the new text unless all of the lines were removed.
    first: int
    last: int
    removed: bool
    # The lines, each with its diff mark.
    quote: str
    text: str = ""
    id: str = field(default_factory=lambda: new_id("comment"))
    # Its file is ignored, and may hold secrets, so the quote is not sent.
    is_private: bool = False

    @property
    def lines(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"

    @property
    def last_line(self) -> str:
        return self.quote.rpartition("\n")[2]


def as_message(comments: Iterable[Comment], folder: str | None) -> str:
    parts = ["My review of the changes:"]
    for each in sorted(comments, key=lambda each: (each.path, each.first)):
        name = os.path.relpath(each.path, os.path.realpath(folder)) if folder else each.path
        lines = each.quote.split("\n")
        where = (
            f"{name}, removed at old line {each.lines}" if each.removed else f"{name}:{each.lines}"
        )
        if len(lines) > _MOST_QUOTED:
            lines[_MOST_QUOTED // 2 : -_MOST_QUOTED // 2] = ["…"]
        fence = fence_for(each.quote)
        quote = [] if each.is_private else [f"{fence}diff", *lines, fence]
        parts.append("\n".join([where, *quote, each.text]))
    return "\n\n".join(parts)


def state_key(session_id: str) -> str:
    """For `sessions.state`, which keeps the comments that are not sent yet."""
    return f"review_comments:{session_id}"


def dump(comments: Iterable[Comment]) -> str:
    return json.dumps([astuple(each) for each in comments])


def load(stored: str | None) -> list[Comment]:
    try:
        return [Comment(*values) for values in json.loads(stored or "[]")]
    except (ValueError, TypeError):
        return []
