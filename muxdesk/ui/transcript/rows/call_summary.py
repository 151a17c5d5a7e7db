"""A tool call in a few words."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from muxdesk.base.amounts import format_count
from muxdesk.base.records import record
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolCall, ToolResult, ToolStatus
from muxdesk.conversation.web_search import Source, is_web_address
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.tool_displays import display_for, patched_paths, shown_request, subject_of
from muxdesk.ui.markdown.styled import reveal

_STATUSES: dict[ToolStatus, tuple[str, str]] = {
    "error": ("failed", "danger"),
    "denied": ("denied", "warning"),
    "stopped": ("stopped", ""),
    "timeout": ("timed out", "warning"),
    "background": ("background", "accent"),
}
_JOB_ENDINGS: dict[str, ToolStatus] = {
    "terminated": "stopped",
    "timeout": "timeout",
    "log_cap": "stopped",
}
_CHILD_ENDINGS: dict[str, ToolStatus] = {"done": "ok", "stopped": "stopped"}
_SUBJECT_CHARS = 200
# How a run's line counts the calls of each tool, in the order that it names them.
_DEEDS = {
    "file_read": ("read", "file"),
    "bash": ("ran", "command"),
    "edit": ("edited", "file"),
    "read_log": ("read", "log"),
    "web_search": ("searched the web", "time"),
    "web_fetch": ("fetched", "page"),
    "task": ("ran", "sub-agent"),
    "skill": ("loaded", "skill"),
    "ask_user": ("asked", "question"),
}


@record
class CallSummary:
    icon: str
    title: str
    subject: str
    # What the call asks for, in full: a script, or else its arguments.
    request: str
    language: str
    by_user: bool = False
    # The one that it reads or writes.
    file: FileLine | None = None


@lru_cache(maxsize=128)
def summarise(call: ToolCall) -> CallSummary:
    display = display_for(call.name)
    key = display.subject or ""
    request, language = shown_request(call)
    if language:
        arguments = json.loads(call.arguments)
        label = arguments.get(display.label_argument)
        title = _one_line(label) if isinstance(label, str) and label.strip() else display.label
        named = subject_of(call.name, arguments) if key in arguments else ""
        subject = _one_line(list(arguments.values()) if display.subject is None else named)
    elif call.name == "apply_patch":
        start = call.arguments[: 50 * _SUBJECT_CHARS].replace("\\n", "\n")
        title, subject = display.label, _one_line(patched_paths(start))
    else:
        title, subject = display.label, _unfinished(call.arguments, key)
    file = _named_file(json.loads(call.arguments)) if language and key == "path" else None
    return CallSummary(display.icon, title, subject, request, language, file=file)


def _named_file(arguments: dict[str, Any]) -> FileLine | None:
    path, line = arguments.get("path"), arguments.get("start_line")
    return FileLine(path, line if type(line) is int else None) if isinstance(path, str) else None


def _unfinished(arguments: str, key: str) -> str:
    """The subject out of arguments that are still streaming, or were cut off."""
    found = re.search(rf'"{key}"\s*:\s*"((?:[^"\\]|\\.)*)', arguments[: 5 * _SUBJECT_CHARS])
    return _one_line(found[1].replace("\\n", " ").replace('\\"', '"')) if found else ""


def _one_line(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    lines = (line.strip(" \t") for line in text[:_SUBJECT_CHARS].split("\n"))
    return reveal(" ↵ ".join(filter(None, lines))).text


def outcome_of(call: ToolCall, result: ToolResult, live: LiveState) -> ToolResult:
    """For a call that went to the background, the result as it has turned out since."""
    if result.status != "background":
        return result
    for job in live.jobs:
        if job.log_id == result.log_id and job.has_ended:
            status = _JOB_ENDINGS.get(job.status, "error" if job.exit_code else "ok")
            seconds = (job.ended_at or job.started_at) - job.started_at
            return replace(result, status=status, exit_code=job.exit_code, seconds=seconds)
    for child in live.children:
        if child.session_id == child_chat(call, result, live) and child.status != "running":
            return replace(result, status=_CHILD_ENDINGS.get(child.status, "error"), seconds=0)
    # The time that it took to start would pass for the job's.
    return replace(result, seconds=0)


def child_chat(call: ToolCall, result: ToolResult | None, live: LiveState) -> str:
    """The id of the sub-agent that the call started, if it started one."""
    if result is not None:
        return detail(result, "chat")
    running = (c for c in live.children if c.call_id == call.id and c.status == "running")
    return next((child.session_id for child in running), "")


def detail(result: ToolResult, name: str) -> str:
    """An import may hold anything there."""
    value = (result.details or {}).get(name)
    return value if isinstance(value, str) else ""


def sources_of(result: ToolResult) -> tuple[Source, ...]:
    """Only web addresses, whatever an import holds."""
    listed = (result.details or {}).get("sources")
    return tuple(
        Source(each["url"], _one_line(each.get("title") or ""))
        for each in (listed if isinstance(listed, list | tuple) else ())
        if isinstance(each, Mapping) and is_web_address(each.get("url"))
    )


def badge(result: ToolResult) -> tuple[str, str] | None:
    """Its text and its tone: danger, warning, accent or none. Success has no badge."""
    if result.exit_code and result.status in ("ok", "error"):
        return f"exit {result.exit_code}", "danger"
    return _STATUSES.get(result.status)


def describe(calls: Sequence[tuple[ToolCall, ToolResult]]) -> str:
    """Such as "Read 14 files, ran 6 commands, edited 2 files". It claims only what was done."""
    done: dict[str, set[object]] = {name: set() for name in _DEEDS}
    others = undone = 0
    for number, (call, result) in enumerate(calls):
        if result.change:
            done["edit"].update(each.path for each in result.changes if each.diff)
        elif result.status == "denied" or (result.is_error and not result.log_id):
            undone += 1
        elif call.name not in done or call.name == "edit":
            others += 1
        elif call.name in ("file_read", "read_log", "web_fetch"):
            done[call.name].add(_unfinished(call.arguments, display_for(call.name).subject or ""))
        else:
            done[call.name].add(number)
    deeds = [
        f"{verb} {format_count(len(done[k]), n)}" for k, (verb, n) in _DEEDS.items() if done[k]
    ]
    if others:
        deeds.append(f"made {format_count(others, 'other call' if deeds else 'tool call')}")
    words = (
        ", ".join(deeds).replace("the web 1 time", "the web")
        or f"tried {format_count(undone, 'tool call')}"
    )
    return words[0].upper() + words[1:]


def chooser(outputs: tuple[Filtering, ...]) -> str:
    """Who cut, to go before `kept`. Empty if no filter did, or more than one."""
    names = {"system1": "System 1 ", "ranker": "local filter "}
    methods = {each.method for each in outputs if each.kept_lines < each.total_lines}
    return names.get(methods.pop(), "") if len(methods) == 1 else ""


def kept(outputs: tuple[Filtering, ...]) -> str:
    """Empty if the model saw everything."""
    seen, total = (sum(each.kept_lines for each in outputs), sum(o.total_lines for o in outputs))
    return f"kept {seen:,} of {format_count(total, 'line')}" if seen < total else ""


def log_ids(result: ToolResult) -> list[str]:
    named = (result.log_id, *(output.log_id for output in result.outputs))
    return [log_id for log_id in dict.fromkeys(named) if log_id]
