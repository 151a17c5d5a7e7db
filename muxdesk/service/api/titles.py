"""A session's automatic title. It comes from the first message, so it costs no request."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain, count

from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.parts import Text, UserPart

_MAX_CHARS = 60
_FORK_MARK = re.compile(r"^Fork (?:\d+ )?of ")
_COURTESY = re.compile(
    r"(?:(?:hi|hey|hello|ok|okay|so|please|(?:can|could|would) you)\b[\s,!.]+)+(?=\w)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=\w\w)[.!](?:\s|$)|(?<=[?？])\s|[。！]")


def fork_title(title: str, taken: Collection[str]) -> str:
    """The mark comes first, because a list cuts a long title at its end."""
    original = _FORK_MARK.sub("", title)
    titles = (f"Fork {number} of {original}" for number in count(2))
    return next(each for each in chain([f"Fork of {original}"], titles) if each not in taken)


def title_for(parts: Sequence[UserPart], mask: Callable[[str], str] = str) -> str:
    """Masked before it is cut: a title is exported, names a branch, and may end inside a key."""
    text = "\n".join(mask(part.text)[:2000] for part in parts if isinstance(part, Text))
    # A secret has been masked by now, and the mask is written for the model.
    text = MASK.sub("[secret]", text)
    lines = (line.strip(" \t#>*-") for line in text.splitlines() if not line.startswith("```"))
    line = " ".join(next((line for line in lines if line), "").replace("`", "").split())
    if not line:
        names = (part.name for part in parts if not isinstance(part, Text))
        return next(names, "")[:_MAX_CHARS] or "Untitled"
    if courtesy := _COURTESY.match(line):
        rest = line[courtesy.end() :]
        line = rest[0].upper() + rest[1:]
    if (end := _SENTENCE_END.search(line, 15)) and end.start() <= _MAX_CHARS:
        return line[: end.start()]
    if len(line) <= _MAX_CHARS:
        return line
    space = line.rfind(" ", _MAX_CHARS // 2, _MAX_CHARS)
    return line[: space if space > 0 else _MAX_CHARS - 1].rstrip(",;:") + "…"
