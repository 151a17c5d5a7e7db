"""The user's comments on lines of a diff or a file, and the one message that they become."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, field

from muxdesk.base.fences import fence_for
from muxdesk.base.ids import new_id
from muxdesk.base.records import record

QUOTED_CHARS = 400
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
    # Its file may hold secrets, as an ignored one may, so the quote is not sent.
    is_private: bool = False

    @property
    def lines(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"

    @property
    def last_line(self) -> str:
        return self.quote.rpartition("\n")[2]


def as_message(comments: Sequence[Comment], folder: str | None) -> str:
    has_changes = any(re.search("(?m)^[-+]", each.quote) for each in comments)
    parts = ["My review of the changes:" if has_changes else "My comments on these lines:"]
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
