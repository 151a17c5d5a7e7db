"""Codex's `sessions/YYYY/MM/DD/rollout-*.jsonl`.

What was said comes from the `response_item` lines, which every version has. The events add what
those lack: which words are the user's, and what a call written as JavaScript really ran.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from muxdesk.base.ids import is_id
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.conversation.repair import arguments_of
from muxdesk.conversation.usage import Usage
from muxdesk.service.imports.form import (
    MISSHAPEN,
    Chat,
    Picture,
    Result,
    Step,
    added_hunk,
    amount_of,
    call_of,
    text_of,
    usage_of,
)
from muxdesk.service.imports.json_files import json_lines

_BOOKKEEPING = ("session_meta", "world_state", "inter_agent_communication_metadata")
_BOOKKEEPING_ITEMS = ("ghost_snapshot", "compaction", "compaction_summary", "additional_tools")
# Items that the `response_item` lines also hold.
_REPEATED = (
    *("AgentMessage", "Reasoning", "ContextCompaction", "CollabAgentToolCall", "WebSearch"),
    "Plan",
)
_INJECTED = re.compile(
    r"\s*(<(\w+)[^>]*>.*</\2>\s*|</?image\b[^>]*>|# AGENTS\.md instructions.*)", re.DOTALL
)
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process \w+|Original token count|Total output lines)"
    r"\b.*\n)+Output:\n?"
)
_EXIT = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,4})")
_CWD = re.compile(r"<cwd>(.+?)</cwd>|Current working directory: (.+)")
_MAX_FORKS = 50


def titles_in(home: Path) -> dict[str, str]:
    titles = {}
    with suppress(OSError):
        for each in json_lines(home / "session_index.jsonl"):
            with suppress(*MISSHAPEN):
                titles[each["id"]] = each["thread_name"]
    return titles


def home_of(path: Path) -> Path | None:
    roots = (each for each in path.parents[:4] if each.name in ("sessions", "archived_sessions"))
    return next((each.parent for each in roots), None)


class CodexChat(Chat):
    program = "Codex"

    def __init__(self, path: Path, titles: dict[str, str] | None = None, prompt: str = "") -> None:
        """`prompt` is a sub-agent's, whose own copy of it may be encrypted."""
        self._path, self._prompt, meta = path, prompt, _meta(path)
        key = str(meta.get("id") or path.name)
        if titles is None:
            titles = titles_in(home) if (home := home_of(path)) else {}
        super().__init__(key, self._history(path), titles.get(key), meta.get("timestamp"))
        self.folder = text_of(meta.get("cwd"))
        source = meta.get("source")
        self.is_child = bool(meta.get("parent_thread_id")) or (
            isinstance(source, dict) and "subagent" in source
        )
        self._count = 0
        self._model: str | None = None
        # The step before each of the user's messages on this branch.
        self._turns: list[str | None] = []
        # The user's message is written twice. This is the kind of line that is still to come.
        self._awaited = ""
        self._is_answered = False
        self._spare_usage: Usage | None = None
        self._counted: object = None
        self._has_usage_records = False
        # Of the open reply: what the events said of its calls, and its JavaScript calls.
        self._known: dict[str, Result] = {}
        self._scripts: dict[str, ToolCall] = {}
        self._ran: list[Result] = []

    def take(self, record: Any) -> None:
        self.set_time(record.get("timestamp"))
        kind, payload = record.get("type"), record.get("payload")
        if payload is None:
            # The oldest files have bare items, after a first line with the id.
            if kind or not record.keys() & {"id", "record_type"}:
                self._take_item(record, {})
        elif kind == "response_item":
            self._take_item(payload, record.get("metadata") or {})
        elif kind == "event_msg":
            self._take_event(payload)
        elif kind == "turn_context":
            self._model = f"openai:{payload['model']}"
            self._is_answered = True
        elif kind == "token_usage_record":
            self._has_usage_records = True
            self._take_usage(payload["usage"])
        elif kind == "compacted":
            self._take_summary(text_of(payload.get("message")))
        elif kind not in _BOOKKEEPING:
            self.unknown(kind)

    def _history(self, path: Path, end: float = float("inf"), forks: int = 0) -> Iterator[Any]:
        """A fork's file holds only what came after it."""
        if isinstance(base := _meta(path).get("history_base"), dict):
            if forks < _MAX_FORKS and (origin := self._rollout(base.get("thread_id"))):
                stop = min(end, amount_of(base.get("end_ordinal_exclusive")))
                yield from self._history(origin, stop, forks + 1)
            else:
                self.skipped["beginnings of forks whose origin is gone"] += 1
        for record in json_lines(path):
            if isinstance(record, dict) and amount_of(record.get("ordinal")) >= end:
                return
            yield record

    def _rollout(self, thread: Any) -> Path | None:
        if not is_id(text_of(thread)):
            return None
        name, home = f"rollout-*-{thread}.jsonl*", home_of(self._path)
        places = [(self._path.parent, name)]
        if home:
            places += [(home, f"sessions/*/*/*/{name}"), (home, f"archived_sessions/{name}")]
        return next((path for folder, pattern in places for path in folder.glob(pattern)), None)

    def _next_key(self) -> str:
        return str(self._count)

    def start(self, role: Any, key: str, *parts: Any) -> Step:
        self._count += 1
        self._known, self._scripts, self._ran = {}, {}, []
        self._awaited, self._is_answered = "", False
        step = super().start(role, key, *parts)
        if role in ("assistant", "compaction"):
            step.model, step.usage, self._spare_usage = self._model, self._spare_usage, None
        return step

    def _says(self, *parts: Any) -> None:
        self.reply(self._next_key(), is_new=self._is_answered).parts += parts

    def _take_item(self, item: Any, metadata: Any) -> None:
        match kind := item["type"]:
            case "message" if item["role"] == "user":
                if not self._gives_viewed_image(parts := self._own_words(item)):
                    self._take_words(parts, "item")
            case "message":
                if item["role"] == "assistant" and not metadata.get("compaction_output"):
                    self._says(*_parts(item["content"]))
            case "reasoning":
                texts = _parts([*(item.get("summary") or ()), *(item.get("content") or ())])
                self._says(Reasoning(_joined(texts, "\n\n")))
            case "function_call" | "custom_tool_call" | "local_shell_call":
                self._says(call := _call(item))
                if call.name == "exec":
                    self._scripts[call.id] = call
            case "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
                self._take_output(str(item["call_id"]), item["output"])
            case "web_search_call":
                action = item.get("action")
                url = action.get("url") if isinstance(action, dict) else None
                name, given = ("web_fetch", {"url": url}) if url else ("web_search", action)
                self._says(call := call_of(f"web_{self._count}", name, given))
                self._answer(Result(call.id, "The provider searched, and kept the results."))
            case "agent_message" if self._prompt:
                self._take_words([Text(self._prompt)], "item")
                self._prompt = ""
            case "agent_message":
                text = _joined(_parts(item["content"])).rpartition("Payload:\n")[2]
                self.start("report", self._next_key(), Text(text))
            case _ if kind not in _BOOKKEEPING_ITEMS:
                self.unknown(kind)

    def _take_event(self, event: Any) -> None:
        match event["type"]:
            case "user_message" if event.get("kind") in (None, "plain"):
                pictures = [Picture(text_of(each)) for each in event.get("images") or ()]
                self._take_words([Text(text_of(event["message"])), *pictures], "event")
            case "item_completed":
                self._take_completed(event["item"])
            case "token_count" if event.get("info") and not self._has_usage_records:
                # The same count is repeated with each change of the rate limits.
                if self._counted != (total := event["info"]["total_token_usage"]):
                    self._counted = total
                    self._take_usage(event["info"]["last_token_usage"])
            case "task_started":
                self._is_answered = True
            case "turn_aborted":
                self.start("note", self._next_key(), Text("You stopped this turn."))
            case "thread_rolled_back" if self._turns and (count := int(event["num_turns"])) > 0:
                self.head, self._awaited = self._turns[-count:][0], ""
                del self._turns[-count:]

    def _take_completed(self, item: Any) -> None:
        result = Result(str(item["id"]), "", "ok")
        name: str
        arguments: Any
        match kind := item["type"]:
            case "UserMessage":
                self._take_words(_parts(item["content"]), "event")
                return
            case "SubAgentActivity":
                result.child = self._child(result.call_id, item["agent_thread_id"])
                self._known[result.call_id] = result
                return
            case "CommandExecution":
                name, arguments = "shell", {"command": item["command"]}
                if (cwd := _local(item.get("cwd"))) not in ("", self.folder):
                    arguments["cwd"] = cwd
                result.text, took = text_of(item.get("aggregated_output")), item.get("duration")
                result.exit_code = item.get("exit_code")
                result.seconds = took["secs"] + took["nanos"] / 1e9 if took else 0.0
            case "FileChange":
                result.text = text_of(item.get("stdout")) + text_of(item.get("stderr"))
                result.hunks = {path: _hunks(each) for path, each in item["changes"].items()}
                name, arguments = "apply_patch", {"patch": _patch(item["changes"])}
            case "ImageView":
                name, arguments = "view_image", {"path": _local(item["path"])}
            case "McpToolCall":
                name, arguments = f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
                result.text = _joined(_parts((item.get("result") or {}).get("content") or ()))
            case _:
                if kind not in _REPEATED:
                    self.unknown(kind)
                return
        if item.get("status") in ("failed", "declined"):
            result.status = "error" if item["status"] == "failed" else "denied"
            result.hunks = {}
        step = self.reply(self._next_key())
        if any(isinstance(p, ToolCall) and p.id == result.call_id for p in step.parts):
            self._known[result.call_id] = result
        else:
            step.parts.append(call_of(result.call_id, name, arguments))
            self._ran.append(result)
            self._answer(result)

    def _own_words(self, item: Any) -> list[Text | Picture]:
        facts = item.get("internal_chat_message_metadata_passthrough") or {}
        if kinds := facts.get("content_item_kinds"):
            pairs = zip(item["content"], kinds, strict=False)
            return _parts([each for each, kind in pairs if kind.startswith("user.")])
        parts = _parts(item["content"])
        injected = [p for p in parts if isinstance(p, Text) and _INJECTED.fullmatch(p.text)]
        if not self.folder and (found := _CWD.search(_joined(injected))):
            self.folder = found[1] or found[2]
        return [each for each in parts if each not in injected]

    def _gives_viewed_image(self, parts: list[Text | Picture]) -> bool:
        """Older versions send what `view_image` shows as a message of the user's."""
        pictures = [each for each in parts if isinstance(each, Picture)]
        for result in self.step.results if self.step and pictures == parts else ():
            if result.text == "attached local image path" and not result.pictures:
                result.pictures = pictures
                return True
        return False

    def _take_words(self, parts: list[Text | Picture], line: str) -> None:
        if not parts:
            return
        if self.step and self._awaited == line:
            # The event has the words as typed, and only the item has pictures from files.
            first, self._awaited = self.step.parts, ""
            typed, sent = (parts, first) if line == "event" else (first, parts)
            pictures = [each for each in sent if isinstance(each, Picture)]
            texts = [each for each in typed if isinstance(each, Text)]
            self.step.parts = [*texts, *pictures] if pictures else [*typed]
            return
        self._turns.append(self.head)
        self.start("user", self._next_key(), *parts)
        self._awaited = "event" if line == "item" else "item"

    def _take_output(self, call_id: str, output: Any) -> None:
        output = output.get("content", "") if isinstance(output, dict) else output
        parts = [Text(output)] if isinstance(output, str) else _parts(output)
        result = _unwrapped(call_id, _joined(parts))
        result.pictures = [each for each in parts if isinstance(each, Picture)]
        step, script = self.reply(self._next_key()), self._scripts.pop(call_id, None)
        if script and self._ran and result.text.startswith("Script completed"):
            # The rows of what it ran stand for it.
            step.parts.remove(script)
            self._ran[-1].pictures += result.pictures
            return
        if known := self._known.pop(call_id, None):
            exit_code = result.exit_code if known.exit_code is None else known.exit_code
            whole = known.text if len(known.text) > len(result.text) else None
            result = replace(
                known, text=result.text, pictures=result.pictures, exit_code=exit_code, whole=whole
            )
        elif result.text.startswith('{"agent_id"'):
            result.child = self._child(call_id, json.loads(result.text)["agent_id"])
        self._answer(result)

    def _answer(self, result: Result) -> None:
        self.reply(self._next_key()).results.append(result)
        self._is_answered = True

    def _child(self, call_id: str, thread: Any) -> Chat | None:
        parts = self.step.parts if self.step else ()
        call = next((p for p in parts if isinstance(p, ToolCall) and p.id == call_id), None)
        if not (call and call.name == "task" and (path := self._rollout(thread))):
            return None
        arguments = arguments_of(call)
        child = CodexChat(path, {}, text_of(arguments.get("prompt")))
        child.title = text_of(arguments.get("display_name"))
        return child

    def _take_usage(self, used: Any) -> None:
        cached = amount_of(used.get("cached_input_tokens"))
        usage = usage_of(amount_of(used["input_tokens"]) - cached, cached, 0, used["output_tokens"])
        thought = int(amount_of(used.get("reasoning_output_tokens")))
        usage = replace(usage, reasoning_tokens=thought)
        # Some versions count a reply before they write it.
        if self.step and self.step.role == "assistant" and not self.step.usage:
            self.step.usage = usage
        else:
            self._spare_usage = usage + (self._spare_usage or Usage())

    def _take_summary(self, summary: str) -> None:
        step = self.step
        said = _joined(step.parts).strip() if step and step.role == "assistant" else ""
        if not summary.strip():
            text = "Codex compacted the chat here. Its summary is encrypted, so it is not used."
            self.start("note", self._next_key(), Text(text))
        elif step and said and not step.results and summary.strip().endswith(said):
            step.role, step.parts = "compaction", [Text(summary)]
        else:
            self.start("compaction", self._next_key(), Text(summary))


def _meta(path: Path) -> dict[str, Any]:
    first = next((each for each in islice(json_lines(path), 5) if isinstance(each, dict)), {})
    return payload if isinstance(payload := first.get("payload"), dict) else first


def _parts(content: Any) -> list[Text | Picture]:
    return [
        Text(text_of(each["text"])) if "text" in each else Picture(text_of(each["image_url"]))
        for each in content
        if "text" in each or "image_url" in each
    ]


def _joined(parts: Any, between: str = "") -> str:
    return between.join(each.text for each in parts if isinstance(each, Text))


def _local(address: Any) -> str:
    text = text_of(address)
    return unquote(text.removeprefix("file://")) if text.startswith("file://") else text


def _call(item: Any) -> ToolCall:
    call_id, name = item.get("call_id") or item["id"], item.get("name")
    if item["type"] == "local_shell_call":
        kept = ("command", "working_directory", "timeout_ms")
        return call_of(call_id, "shell", {k: v for k, v in item["action"].items() if k in kept})
    if item["type"] == "custom_tool_call":
        return call_of(call_id, name, {"input": item["input"]})
    call = call_of(call_id, name, item["arguments"])
    if name != "spawn_agent":
        return call
    given = arguments_of(call)
    asked = {"prompt": text_of(given.get("message")), "display_name": given.get("task_name") or ""}
    return call_of(call_id, "task", asked)


def _unwrapped(call_id: str, text: str) -> Result:
    """An output comes under a few header lines, or in older versions inside JSON."""
    if header := _HEADER.match(text):
        code = _EXIT.search(header[0])
        return Result(call_id, text[header.end() :], exit_code=int(code[1]) if code else None)
    if text.startswith('{"output"'):
        with suppress(*MISSHAPEN):
            facts = (wrapped := json.loads(text))["metadata"]
            seconds = facts.get("duration_seconds")
            return Result(call_id, text_of(wrapped["output"]), "ok", facts["exit_code"], seconds)
    return Result(call_id, text, "denied" if text.endswith("rejected by user") else "ok")


def _hunks(change: Any) -> str:
    if change["type"] == "update":
        return text_of(change["unified_diff"])
    return added_hunk(change.get("content", ""), "+" if change["type"] == "add" else "-")


def _patch(changes: Any) -> str:
    lines = ["*** Begin Patch\n"]
    for path, change in changes.items():
        lines.append(f"*** {change['type'].title()} File: {path}\n")
        lines += [f"*** Move to: {change['move_path']}\n"] if change.get("move_path") else []
        heading = "@@\n" if change["type"] == "update" else ""
        if change["type"] != "delete":
            lines.append(re.sub(r"(?m)^@@ .*\n", heading, _hunks(change)))
    return "".join([*lines, "*** End Patch"])
