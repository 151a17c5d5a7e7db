"""A session's first title. It is cut from the first message, so it costs no request."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain, count

from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.parts import Text, UserPart

_MAX_CHARS, _MOST_SENTENCES = 60, 6
_FORK_MARK = re.compile(r"^Fork (?:\d+ )?of ")
_COURTESY = re.compile(
    r"(?:(?:hi|hey|hello|ok|okay|so|now|please|thanks|(?:can|could|would|will) you|let['’]s"
    r"|i(?: want| need| would like|['’]d like)(?: you)? to|we (?:need to|should)|help me(?: to)?"
    r"|go ahead and|your (?:task|job) is to)(?: there)?\b[\s,!.:]+)+(?=\w)",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"(?:add|audit|build|change|check|clean|convert|create|debug|delete|document|explain|find|fix"
    r"|implement|improve|investigate|make|migrate|move|port|refactor|remove|rename|replace|review"
    r"|rewrite|run|speed|split|summari[sz]e|update|upgrade|write|why|what|how|where)"
    # "Fix it" and "Find out why" say less than the sentence before them.
    r" (?!(?:is |does )?(?:it|this|that|them|sure)\b|(?:out )?why(?:,| and\b|$))(?=\S+ \S)",
    re.IGNORECASE,
)
_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
# The folders of a long path, and the start of a web address.
_WAY_THERE = re.compile(
    r"https?://(?:[^\s/]+/)+(?=[^\s/]+/[^\s/])|(?<!\S)[@~]?/?(?:[\w.-]+/){2,}(?=\w)"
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
    sentences = _sentences(_CODE.sub("", text)) or _sentences(text)
    if not sentences:
        names = (part.name for part in parts if not isinstance(part, Text))
        return next(names, "")[:_MAX_CHARS] or "Untitled"
    # What is asked for often follows some background.
    line = next(filter(_REQUEST.match, sentences[:_MOST_SENTENCES]), sentences[0])
    if len(line) <= _MAX_CHARS:
        return line
    space = line.rfind(" ", _MAX_CHARS // 2, _MAX_CHARS)
    return line[: space if space > 0 else _MAX_CHARS - 1].rstrip(",;:") + "…"


def _sentences(text: str) -> list[str]:
    """Without the greetings and the polite words that they start with."""
    lines = (line.strip(" \t#>*-") for line in text.splitlines() if not line.startswith("```"))
    found = []
    for line in filter(None, lines):
        line = _WAY_THERE.sub("", " ".join(line.replace("`", "").split()))
        while line:
            if courtesy := _COURTESY.match(line):
                line = line[courtesy.end()].upper() + line[courtesy.end() + 1 :]
            end = _SENTENCE_END.search(line, 15)
            found.append(line[: end.start()] if end else line)
            line = line[end.end() :].lstrip() if end else ""
    return [each for each in found if _COURTESY.sub("", f"{each} x", 1) != "x"] or found
