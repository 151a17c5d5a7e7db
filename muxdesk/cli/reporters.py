"""The event stream as text for people, or as JSON lines for programs."""

import json
import re
import sys
import time
from typing import Protocol

from muxdesk.cli.console import complain, inert, one_line, tell
from muxdesk.conversation import events
from muxdesk.conversation.codec import to_plain
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Reasoning, Text, ToolCall, ToolResult
from muxdesk.protocol.tool_displays import subject_of

_WIDTH = 160


class Reporter(Protocol):
    def report(self, event: events.Event) -> None: ...


def event_type(kind: type[events.Event]) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()


class JsonReporter:
    def report(self, event: events.Event) -> None:
        print(json.dumps({"type": event_type(type(event)), **to_plain(event)}), flush=True)


class WithoutSubagents:
    """Their approvals and reports reach the parent, and so are reported all the same."""

    def __init__(self, reporter: Reporter, own_id: str | None) -> None:
        self._reporter = reporter
        self._own_id = own_id
        self._hidden: set[str] = set()

    def report(self, event: events.Event) -> None:
        is_child = isinstance(event, events.SessionChanged) and event.session.parent_id
        if isinstance(event, events.SessionEvent) and event.session_id != self._own_id:
            if is_child:
                self._hidden.add(event.session_id)
            if event.session_id in self._hidden:
                return
        self._reporter.report(event)


class TextReporter:
    """Replies go to standard output, and all else to standard error.

    A terminal gets a reply as it streams. A pipe gets it once it is stored, because a retry voids
    what came before it and a pipe cannot take that back.
    """

    def __init__(self) -> None:
        self._live = sys.stdout.isatty()
        # The part that the unfinished line on the terminal belongs to.
        self._streaming_index: int | None = None
        # A reply's calls end in any order, so where it has several they are numbered.
        self._numbers: dict[str, str] = {}

    def report(self, event: events.Event) -> None:
        match event:
            case events.ReplyDelta(part=Text(text=text)) if self._live and text:
                if self._streaming_index != event.index:
                    self._end_line()
                self._streaming_index = event.index
                print(inert(text), end="", flush=True)
            case events.MessageAdded():
                self._report_message(event.entry.message)
            case events.RetryScheduled():
                self._end_line()
                seconds = max(0.0, event.retry_at - time.time())
                tell(f"{event.failure.message} Trying again in {seconds:.0f} s.")
            case events.ReplyDiscarded():
                self._end_line()
            case events.ActivityChanged(activity="compacting"):
                tell("Compacting…")
            case events.FolderShared():
                way_out = " `--worktree` keeps them apart." * event.in_repository
                complain(f"Another chat is working in {event.folder}.{way_out}")
            case events.Alert():
                complain(event.text)

    def _report_message(self, message: Message) -> None:
        streamed = self._end_line()
        if message.role == "assistant" and message.text.strip() and not streamed:
            text = message.text.removesuffix("\n")
            print(inert(text) if self._live else text, flush=True)
        elif message.stop == "end" and not (message.text.strip() or message.warnings):
            complain("The model gave no answer. Ask again, or choose another model.")
        elif message.role == "notice":
            tell((message.notice and message.notice.shown) or message.text)
        elif done := message.compaction:
            tell(f"Compacted from {done.tokens_before:,} to {done.tokens_after:,} tokens.")
        for part in message.parts:
            if isinstance(part, Reasoning) and part.is_note and part.text.strip():
                tell(part.text.strip())
        if message.caching and message.caching.miss:
            tell(message.caching.miss.sentence)
        for warning in message.warnings or ():
            complain(warning)
        for position, call in enumerate(message.calls, 1):
            number = self._numbers[call.id] = f"[{position}] " * (len(message.calls) > 1)
            tell(f"> {number}{one_line(f'{call.name}: {_subject(call)}', _WIDTH)}")
        for result in message.results:
            number = self._numbers.pop(result.call_id, "")
            tell(f"< {number}{one_line(result.name, _WIDTH)}: {', '.join(_facts(result))}")

    def _end_line(self) -> bool:
        was_streaming, self._streaming_index = self._streaming_index is not None, None
        if was_streaming:
            print(flush=True)
        return was_streaming


def _subject(call: ToolCall) -> str:
    try:
        return str(subject_of(call.name, json.loads(call.arguments)))
    except (ValueError, RecursionError, TypeError, KeyError):
        return call.arguments


def _facts(result: ToolResult) -> list[str]:
    facts = [result.status if result.exit_code is None else f"exit {result.exit_code}"]
    if result.status == "error" and result.exit_code is None:
        facts.append(one_line(result.content, _WIDTH))
    elif result.status in ("timeout", "stopped") and result.exit_code is not None:
        facts.append(result.status)
    if result.seconds >= 0.05:
        facts.append(f"{result.seconds:.1f} s")
    for output in result.outputs:
        if output.kept_lines < output.total_lines:
            facts.append(f"kept {output.kept_lines:,} of {output.total_lines:,} lines")
        if output.failure:
            facts.append(f"System 1 failed ({one_line(output.failure, _WIDTH)})")
    return [*facts, result.log_id] if result.log_id else facts
