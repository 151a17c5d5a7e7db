"""What stands in for a shelved result or argument: enough to tell if it is worth fetching."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from muxdesk.base.labels import short_line
from muxdesk.conversation.messages import Message, Stub
from muxdesk.conversation.parts import Attachment, Part, Text, ToolCall, ToolResult
from muxdesk.conversation.repair import arguments_of
from muxdesk.system1.ranker import cues as cue
from muxdesk.system1.ranker.landmarks import is_tally

_FIXED_TOKENS, _SHARE = 45, 0.04
_LONG_ARGUMENT, _ARGUMENT_START = 300, 120
_LINE_CHARS = 120
_RULES = " \t=_-*#⎯─━"
_TALLY_REACH = 30
_MOST_FILES, _MOST_DEFINITIONS, _MOST_NAMES, _CHARS_PER_ENTRY = 12, 25, 20, 100
# After the line number or the sign that a listing, a search or a diff puts first.
_DEFINITION = re.compile(
    r"^(?:[^\s:]+[:-]\d+[:-]| *+\d+[|:\t→]|[-+])?[ \t]*+"
    r"(?:(?:export|pub|public|private|static|async|default|abstract) )*"
    r"(?:def|class|func(?: \([^)]*\))?|function|fn|type|struct|enum|trait"
    r"|interface|module|(?<=export )const|(?<=pub )const) +((?!__)[A-Za-z_]\w{2,})",
    re.MULTILINE,
)
_FILE = re.compile(
    r"^(?:diff --git \S+ b/|\./| ?[MAD?]{1,2} )?([\w./@-]*\w\.[a-z]{1,5})(?=$|[:-]\d|:| +\|)",
    re.MULTILINE,
)
# A name from code: it has humps, underscores or dashes, which the words of prose lack.
_NAME = re.compile(
    r"\b(?!__)(?=[\w-]{0,60}?(?:[a-z\d][A-Z]|[A-Za-z\d]_\w|\w-\w{1,60}-\w))[A-Za-z_][\w-]{3,60}\w"
)
_HEADING = re.compile(
    r"(?i)\W*(?:(?:fail\w*|errors?|warnings?|tests?|suites?|summary|\d+)\b\W*)+|Traceback.*"
)
# What a watcher or a tool prints once it has said how things went.
_PROMPT = re.compile(
    r"(?i)\W*(?:press |hint:|watch(?:ing)? |waiting for |\(use |for more |see |run `)"
)
# All of a line of `ls -l` but the name.
_LONG_LISTING = re.compile(
    r"^(?:[-dlcbps](?:[-r][-w][-xsStT]){3}\S* +(?:\S+ +){4}.*?(?:\d\d:\d\d|\b\d{4}) +|total \S+\n)",
    re.MULTILINE,
)
_APPS_OWN = re.compile(
    r"Exit code: \d+$|\[(?:lines? \d|\d+ more |Kept |The output |Matches ).*\]$|\[[^]]*\]$|```"
)


def expected_stub_tokens(tokens: int) -> int:
    return _FIXED_TOKENS + int(tokens * _SHARE)


class StubWriter:
    """Lists a name once, in the first stub that has it, and only if no other text shows it."""

    def __init__(self, messages: Sequence[Message], leaving: Collection[tuple[str, int]]) -> None:
        staying = (
            _text_of(part)
            for message in messages
            for at, part in enumerate(message.parts)
            if (message.id, at) not in leaving
        )
        self._shown = set(_NAME.findall("\n".join(staying)))

    def stub(self, message: Message, at: int) -> Stub | None:
        """None if it would save nothing."""
        part = message.parts[at]
        fetch = f"search_history(entry={message.depth})"
        if isinstance(part, ToolResult):
            return Stub(message.id, at, self._of_result(part, fetch))
        if isinstance(part, ToolCall):
            arguments = arguments_of(part)
            if (short := self._shortened(arguments, fetch)) != arguments:
                return Stub(message.id, at, json.dumps(short, ensure_ascii=False))
        return None

    def _of_result(self, result: ToolResult, fetch: str) -> str:
        text = _LONG_LISTING.sub("", result.content)
        lines = [line for line in text.split("\n") if line.strip() and not _APPS_OWN.match(line)]
        facts = [f"{len(result.content.splitlines())} lines"]
        facts += [f"exit code {result.exit_code}"] * bool(result.exit_code)
        facts += [f"{len(result.images)} images"] * bool(result.images)
        told = [f"[Shelved: {', '.join(facts)}, in {fetch}]"]
        told += [
            f"{label}: {short_line(line, _LINE_CHARS)}" for label, line in _landmarks(result, lines)
        ]
        return "\n".join([*told, *self._index(text)])

    def _shortened(self, value: Any, fetch: str) -> Any:
        """The same keys and shape, so that the model sees no malformed call of its own."""
        if isinstance(value, dict):
            return {key: self._shortened(item, fetch) for key, item in value.items()}
        if isinstance(value, list):
            return [self._shortened(item, fetch) for item in value]
        if not isinstance(value, str) or len(value) <= _LONG_ARGUMENT:
            return value
        start, rest = value[:_ARGUMENT_START], value[_ARGUMENT_START:]
        index = "".join(f". {line}" for line in self._index(value))
        return f"{start}[Shelved: {len(rest)} more characters in {fetch}{index}]"

    def _index(self, text: str) -> list[str]:
        files = Counter(_FILE.findall(text))
        sections = (
            ("Files", _commonest(files) if files.total() > 2 else [], _MOST_FILES),
            ("Defines", _DEFINITION.findall(text), _MOST_DEFINITIONS),
            ("Mentions", _commonest(Counter(_NAME.findall(text))), _MOST_NAMES),
        )
        return [
            f"{label}: {' '.join(listed)}"
            for label, entries, most in sections
            if (listed := self._unshown(entries, min(most, len(text) // _CHARS_PER_ENTRY + 1)))
        ]

    def _unshown(self, entries: Iterable[str], most: int) -> list[str]:
        new = [entry for entry in dict.fromkeys(entries) if entry not in self._shown]
        self._shown.update(new[:most])
        return new[:most] + ["…"] * (len(new) > most)


def _commonest(counts: Counter[str]) -> list[str]:
    return [name for name, _ in counts.most_common()]


def _landmarks(result: ToolResult, lines: list[str]) -> list[tuple[str, str]]:
    """How a run came out. Of other text, how it starts."""
    lines = [line.strip(_RULES) for line in lines if any(map(str.isalnum, line))]
    if not lines:
        return []
    kinds = {each.kind for each in result.outputs}
    tallies = [line for line in lines[-_TALLY_REACH:] if is_tally(line)]
    is_run = bool(kinds & {"noise", "findings", "mixed"}) or (tallies and kinds != {"data"})
    if not (result.is_error or is_run):
        return [("Starts", lines[0])]
    said = (line for line in reversed(lines) if not _PROMPT.match(line))
    ending = tallies[-1] if tallies else next(said, lines[-1])
    problem = _worst([line for line in lines if line != ending and line not in tallies])
    return [*[("Says", problem)] * bool(problem), ("Ends", ending)]


def _worst(lines: list[str]) -> str:
    """The first of the lines that say most about what went wrong. Empty if none does."""
    for signs in (cue.TEST_FAILURE, cue.DIAGNOSIS | cue.EXCEPTION, cue.VERDICT, cue.FAILURE):
        found = [line for line in lines if _signs(line) & signs]
        # A runner's closing list gives the reason too.
        if found := [line for line in found if line.startswith("FAILED ")] or found:
            return found[0]
    return next((line for line in lines if _signs(line) & cue.WARNING), "")


@lru_cache(maxsize=2048)
def _signs(line: str) -> int:
    """None for a heading such as `FAILURES`, a count or quoted source, which name nothing."""
    reading = cue.read_line(line)
    names_nothing = _HEADING.fullmatch(line) or reading.cues & (cue.GUTTER | cue.ADVICE)
    return 0 if names_nothing else reading.cues


def _text_of(part: Part) -> str:
    if isinstance(part, ToolCall):
        return part.arguments.replace("\\n", " ").replace("\\t", " ")
    if isinstance(part, ToolResult):
        return part.content
    return part.text if isinstance(part, Text | Attachment) else ""
