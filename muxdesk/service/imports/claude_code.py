"""Claude Code's `projects/FOLDER/ID.jsonl`: a tree of records, one for each block of a message."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from muxdesk.base.ids import is_id
from muxdesk.conversation.parts import Attachment, Text, ToolCall
from muxdesk.conversation.repair import arguments_of
from muxdesk.service.imports.blocks import blocks_in, part_of, result_of
from muxdesk.service.imports.form import (
    MISSHAPEN,
    Chat,
    Result,
    added_hunk,
    amount_of,
    text_of,
    usage_of,
)
from muxdesk.service.imports.json_files import json_lines

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Records that hold nothing of the chat.
_BOOKKEEPING = re.compile(
    r"api-request.*|file-history.*|agent-.*|queue-operation|last-prompt|atis-latch|tools-used"
    r"|(permission-)?mode|progress|attachment|system|tag|pr-link"
)
_INJECTED = re.compile(r"\s*<(command-name|local-command-\w+|ide_\w+)>|Caveat: The messages below")
# The program's own begin a line. Elsewhere the tag is part of what was typed or printed.
_REMINDER = re.compile(r"(?ms)^(<system-reminder>((?!<system-reminder>).)*?</system-reminder>\s*)+")
_SHELL_TAG = re.compile(r"</?bash-(input|stdout|stderr)>")
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_EXIT = re.compile(r"(?:Error: )?Exit code (\d{1,4})(?:\n|\Z)")
_SAVED = re.compile(r"<persisted-output>\n.*?saved to: .*?([\w.-]+)\n")
_DENIED = ("The user doesn't want to ", "Permission to use ", "Permission for this ")
_INTERRUPTED = "[Request interrupted by user"
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}
_TAIL_BYTES = 32 * 1024


def read(path: Path) -> "ClaudeCodeChat":
    # A resumed chat's file may begin with records of the chat that it came from.
    key = path.stem
    if not _UUID.fullmatch(key):
        named = (each for each in islice(json_lines(path), 200) if isinstance(each, dict))
        first = next((each for each in named if "uuid" in each), {})
        agent = f"/{first['agentId']}" if "agentId" in first else ""
        key = f"{first.get('sessionId') or first.get('uuid')}{agent}"
    chat = ClaudeCodeChat(key, json_lines(path), path.with_suffix(""))
    chat.is_child = "/" in key
    return chat


def latest_title(path: Path) -> str:
    """Without reading the chat: the program repeats its title near the end."""
    chat = ClaudeCodeChat("", (), path)
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        for line in (line for line in file if b'-title"' in line):
            with suppress(*MISSHAPEN):
                chat.take(json.loads(line))
    chat.finish()
    return chat.title


class ClaudeCodeChat(Chat):
    program = "Claude Code"

    def __init__(self, key: str, records: Iterable[Any], beside: Path) -> None:
        """`beside` is the folder of its long outputs and sub-agents."""
        super().__init__(key, records)
        self._beside = beside
        self._titles: dict[str, str] = {}
        self._summaries: dict[str, str] = {}
        self._is_sidechain: bool | None = None
        # Older versions kept sub-agents in the same file. Each waits here for its call's result.
        self._sidechains: list[dict[str, Any]] = []
        self._boundary: Any = {}
        self._reply_id: object = None

    def take(self, record: Any) -> None:
        kind, uuid = record["type"], text_of(record.get("uuid"))
        if kind in _TITLES:
            self._titles[kind] = text_of(record[_TITLES[kind]])
        elif kind == "summary":
            self._summaries[record["leafUuid"]] = text_of(record["summary"])
        elif kind == "cost-state":
            self.cost = amount_of(record["totalCostUSD"])
        elif kind not in ("user", "assistant") and not _BOOKKEEPING.fullmatch(kind):
            self.unknown(kind)
        if not uuid or uuid in self.places:
            return
        if self._is_sidechain is None:
            self._is_sidechain = bool(record.get("isSidechain"))
        if record.get("isSidechain") and not self._is_sidechain:
            self._hold(record)
            return
        self.folder = self.folder or text_of(record.get("cwd"))
        self.set_time(record.get("timestamp"))
        latest, parent = self.head, record.get("parentUuid") or record.get("logicalParentUuid")
        is_compaction = record.get("isCompactSummary") or "compactMetadata" in record
        self.head = self.places.get(parent, latest) if parent or is_compaction else None
        before = self.step
        try:
            self._take_message(record, kind, uuid)
        finally:
            self.places[uuid] = self.head
            if self.step is before:
                # Only a message moves the chat to another branch.
                self.head = latest

    def finish(self) -> None:
        # A file may also hold the summaries of other chats.
        own = [text for leaf, text in self._summaries.items() if leaf in self.places]
        titles = [*map(self._titles.get, _TITLES), *own[::-1], self.title]
        self.title = next(filter(None, titles), "")
        self.skipped.update(["unfinished sub-agents"] * len(self._sidechains))

    def _take_message(self, record: Any, kind: str, uuid: str) -> None:
        if kind == "assistant":
            self._take_reply(record, uuid)
        elif record.get("subtype") == "compact_boundary":
            self._boundary = record.get("compactMetadata") or {}
        elif kind == "attachment" and record["attachment"].get("type") == "queued_command":
            self._take_words(blocks_in(record["attachment"]["prompt"]), uuid)
        elif kind == "user" and not record.get("isMeta"):
            blocks = blocks_in(record["message"]["content"])
            if record.get("isCompactSummary"):
                self._take_summary(blocks, uuid)
                return
            for block in (each for each in blocks if each["type"] == "tool_result"):
                self._take_result(block, record.get("toolUseResult"), uuid)
            self._take_words([each for each in blocks if each["type"] != "tool_result"], uuid)

    def _take_reply(self, record: Any, uuid: str) -> None:
        message = record["message"]
        parts = [*filter(None, (part_of(each, self) for each in blocks_in(message["content"])))]
        if message.get("model") == "<synthetic>":
            if parts != [Text("No response requested.")]:
                self.start("note", uuid, *parts)
            return
        reply_id = message.get("id") or uuid
        step = self.reply(uuid, is_new=reply_id != self._reply_id)
        self._reply_id = reply_id
        step.parts += parts
        step.model = message.get("model") and f"anthropic:{message['model']}"
        if used := message.get("usage"):
            names = ("input", "cache_read_input", "cache_creation_input", "output")
            fresh, cached, written, output = (used.get(f"{name}_tokens") for name in names)
            step.usage = usage_of(fresh, cached, written, output, record.get("costUSD"))

    def _take_words(self, blocks: list[Any], uuid: str) -> None:
        parts = []
        for part in filter(None, (part_of(each, self) for each in blocks)):
            if isinstance(part, Text):
                text = _without_reminders(part.text)
                if text.startswith("<bash-input>"):
                    text = "!" + _SHELL_TAG.sub("", text)
                if text.startswith("<command-message>"):
                    text = " ".join(_COMMAND.findall(text)).strip()
                if _INJECTED.match(text) or not text.strip():
                    continue
                part = Text(text)
            parts.append(part)
        first = parts[0].text if parts and isinstance(parts[0], Text) else ""
        if first.startswith(_INTERRUPTED) and len(parts) == 1:
            self.start("note", uuid, Text("You stopped this turn."))
        elif first.startswith("<bash-stdout>") and self.step and self.step.role == "user":
            self.step.parts.append(Attachment("output", _SHELL_TAG.sub("\n", first).strip()))
        elif parts:
            self.start(
                "report" if first.startswith("<task-notification>") else "user", uuid, *parts
            )

    def _take_summary(self, blocks: list[Any], uuid: str) -> None:
        facts, self._boundary = self._boundary, {}
        step = self.start("compaction", uuid, *filter(None, (part_of(b, self) for b in blocks)))
        step.tokens = (
            int(amount_of(facts.get("preTokens"))),
            int(amount_of(facts.get("postTokens"))),
        )
        kept = (facts.get("preservedMessages") or {}).get("uuids") or [
            (facts.get("preservedSegment") or {}).get("headUuid")
        ]
        step.kept = self.places.get(kept[0])

    def _take_result(self, block: Any, details: Any, uuid: str) -> None:
        result, step = result_of(block, self), self.reply(uuid)
        step.results.append(result)
        result.text = _without_reminders(result.text)
        details = details if isinstance(details, dict) else {}
        calls = (p for p in step.parts if isinstance(p, ToolCall) and p.id == result.call_id)
        call = next(calls, ToolCall("", "", ""))
        if result.status == "error" and result.text.startswith(_DENIED):
            result.status = "denied"
        elif details.get("interrupted") or result.text.startswith(_INTERRUPTED):
            result.status = "stopped"
        elif call.name == "Bash" and result.status == "ok":
            result.exit_code = None if details.get("backgroundTaskId") else 0
        elif call.name == "Bash" and (ending := _EXIT.match(result.text)):
            result.exit_code, result.text = int(ending[1]), result.text[ending.end() :]
        if saved := _SAVED.match(result.text):
            result.whole = self._beside / "tool-results" / saved[1]
        if patch := details.get("structuredPatch"):
            result.hunks[text_of(details["filePath"])] = "".join(map(_hunk, patch))
        elif details.get("type") == "create":
            result.hunks[text_of(details["filePath"])] = added_hunk(details["content"])
        if call.name in ("Task", "Agent"):
            self._find_child(result, arguments_of(call), text_of(details.get("agentId")))

    def _hold(self, record: Any) -> None:
        chain = next((c for c in self._sidechains if record.get("parentUuid") in c), None)
        if chain is None:
            self._sidechains.append(chain := {})
        chain[record["uuid"]] = record

    def _find_child(self, result: Result, arguments: Any, agent: str) -> None:
        name = f"agent-{agent}" if is_id(agent) else self._agents.get(result.call_id, "")
        folders = (self._beside / "subagents", self._beside.parent)
        file = next(filter(Path.is_file, (each / f"{name}.jsonl" for each in folders)), None)
        records: Iterable[Any] | None = json_lines(file) if file else None
        for chain in self._sidechains:
            asked = blocks_in(next(iter(chain.values())).get("message", {}).get("content"))
            if records is None and asked and asked[0].get("text") == arguments.get("prompt"):
                records = chain.values()
                self._sidechains.remove(chain)
                break
        if records is not None:
            key = f"{self.key}/{name.removeprefix('agent-') or result.call_id}"
            result.child = ClaudeCodeChat(key, records, self._beside)
            result.child.title = text_of(arguments.get("description"))

    @cached_property
    def _agents(self) -> dict[str, str]:
        """The names of the sub-agents' files by call, since a failure's result lacks them."""
        names = {}
        for path in (self._beside / "subagents").glob("agent-*.meta.json"):
            with suppress(OSError, *MISSHAPEN):
                names[json.loads(path.read_bytes())["toolUseId"]] = path.name.partition(".")[0]
        return names


def _without_reminders(text: str) -> str:
    return _REMINDER.sub("", text).rstrip() if "</system-reminder>" in text else text


def _hunk(hunk: Any) -> str:
    heading = "@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk)
    return "\n".join([heading, *hunk["lines"], ""])
