"""Turns a reader's step into muxdesk's own messages: cleaned, translated, masked, with logs."""

import base64
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.masking import masked, secrets_in
from muxdesk.conversation.messages import Compaction, Message, Notice
from muxdesk.conversation.outputs import FileChange, Filtering, LineRange
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from muxdesk.conversation.repair import arguments_of, clip_middle, well_formed
from muxdesk.protocol.tool_displays import display_for
from muxdesk.service.imports.form import Picture, Result, Step, amount_of
from muxdesk.storage.errors import explained
from muxdesk.tools.images import checked_image
from muxdesk.tools.registry import BUILTIN_TOOL_NAMES
from muxdesk.tools.translation import real_name, translated

# More than any of the programs gives its model. The rest is in the log.
_MAX_RESULT_CHARS = 120_000
_END_BYTES = 64 * 1024
_KINDS = {"user": (Text, Attachment, Picture), "assistant": (Text, Reasoning, ToolCall)}
_WITHOUT_LOGS = ("Files", "Planning", "Sub-agents")
# A search's titles and addresses, as Claude Code, opencode and claude.ai list them.
_SOURCE_FORMS = (
    re.compile(r'"title": ?"(.{0,300}?)", ?"url": ?"(https?://[^\s"]+)"'),
    re.compile(r"^Title: (.*)\n(?:\w[\w ]*: .*\n){0,3}?URL: (https?://\S+)$", re.MULTILINE),
    re.compile(r"^(.{1,300}) (https?://\S+)$", re.MULTILINE),
)
_MOST_SOURCES = 10


def clean(text: str) -> str:
    return well_formed(text).replace("\0", "\ufffd")


def tidy(step: Step) -> None:
    """Leaves only what its role can hold, and gives every result a call."""
    kinds = _KINDS.get(step.role, (Text,))
    step.parts = [
        each
        for each in step.parts
        if isinstance(each, kinds) and (not isinstance(each, Text | Reasoning) or each.text.strip())
    ]
    step.results = step.results if step.role == "assistant" else []
    calls = Counter(each.id for each in step.parts if isinstance(each, ToolCall))
    for call_id in (Counter(each.call_id for each in step.results) - calls).elements():
        step.parts.append(ToolCall(call_id, "unknown_call", "{}"))


class Converter:
    def __init__(self, program: str, masker: Masker, skipped: Counter[str]) -> None:
        self._program, self._masker, self._skipped = program, masker, skipped

    def message(self, step: Step, first_kept_id: str | None) -> Message:
        """Its reasoning has no fingerprint, so no model ever gets it."""
        parts = tuple(map(self._part, step.parts))
        model = clean(step.model)[:200] if isinstance(step.model, str) else None
        if step.role == "assistant":
            has_calls = any(isinstance(each, ToolCall) for each in parts)
            reply = Message(
                "assistant",
                parts,
                model=model,
                usage=step.usage,
                stop="tool_use" if has_calls else "end",
            )
            # The model that goes on with the chat has not seen what this one wrote.
            return replace(reply, secrets=secrets_in(reply, self._masker))
        message = Message("user", parts)
        if step.role == "compaction":
            sizes = Compaction(first_kept_id, *step.tokens)
            message = Message("compaction", parts, model=model, usage=step.usage, compaction=sizes)
        elif step.role == "report":
            text = Text(f"A background task sent a message.\n\n{message.text}")
            message = Message("notice", (text,), notice=Notice("reported"))
        elif step.role == "note":
            message = Message("notice", parts, notice=Notice("info"))
        return masked(message, self._masker)

    def answer(self, result: Result, reply: Message, log: Path, child_id: str | None) -> Message:
        call = next(each for each in reply.calls if each.id == clean(result.call_id))
        display = display_for(call.name)
        if call.name == "file_read":
            self._masker.recognise(str(arguments_of(call).get("path")), result.text)
        shown = [self._part(each) for each in result.pictures]
        # Masked before it is cut, or the cut could hide a secret's shape.
        text = clip_middle(self._masker.mask(clean(result.text)), _MAX_RESULT_CHARS)
        code = result.exit_code
        is_command = display.group == "Commands" and isinstance(code, int | float)
        code = int(code) if code is not None and is_command and abs(code) < 2**32 else None
        lines = [] if code is None else [f"Exit code: {code}"]
        outputs: tuple[Filtering, ...] = ()
        is_long = len(result.text) > _MAX_RESULT_CHARS
        if result.text and (is_long or display.group not in _WITHOUT_LOGS):
            outputs = (self._log(result, text, log),)
            if outputs[0].method != "whole":
                lines.append(f"This is part of the output. read_log has all of {log.stem}.")
        lines += [text, *(each.text for each in shown if isinstance(each, Text))]
        changes = [_change(clean(path), clean(hunks)) for path, hunks in result.hunks.items()]
        details: dict[str, object] = {"imported": self._program}
        details |= {"chat": child_id} if child_id else {}
        details |= {"sources": _sources_in(text)} if call.name == "web_search" else {}
        part = ToolResult(
            call.id,
            call.name,
            "\n".join(lines),
            "error" if code and result.status == "ok" else result.status,
            tuple(each for each in shown if isinstance(each, Image)),
            code,
            amount_of(result.seconds),
            log.stem if outputs else None,
            outputs,
            changes[0] if changes else None,
            details=details,
            more_changes=tuple(changes[1:]) or None,
        )
        return Message("tool", (part,))

    def _part(self, part: Text | Reasoning | Attachment | ToolCall | Picture) -> Part:
        if isinstance(part, ToolCall):
            return _own_call(ToolCall(clean(part.id), clean(part.name), clean(part.arguments)))
        if isinstance(part, Attachment):
            return Attachment(clean(part.name), clean(part.text))
        if not isinstance(part, Picture):
            return type(part)(clean(part.text))
        name, data = clean(part.name), part.data
        with suppress(MuxdeskError, ValueError):
            data = base64.b64decode(data.rpartition(",")[2]) if isinstance(data, str) else data
            return checked_image(data, name)[0]
        self._skipped["images that are missing, damaged or too large"] += 1
        return Text(f"[An image is left out here, as it is missing, damaged or too large: {name}]")

    def _log(self, result: Result, sent: str, path: Path) -> Filtering:
        whole = result.whole
        if isinstance(whole, Path) and (whole.is_symlink() or not whole.is_file()):
            self._skipped["long outputs whose file is gone"] += 1
            whole = None
        is_whole = whole is None and len(result.text) <= _MAX_RESULT_CHARS
        with explained(path), open(path, "w+b", opener=partial(os.open, mode=0o600)) as log:
            if isinstance(whole, Path):
                with whole.open("rb") as source:
                    shutil.copyfileobj(source, log)
            else:
                log.write(well_formed(whole or result.text).encode())
            size, total, start, end = log.tell(), 0, b"", b""
            log.seek(0)
            while piece := log.read(_END_BYTES):
                total, start, end = total + piece.count(b"\n"), start or piece, end[-_END_BYTES:]
                end += piece
        total += bool(size) and not end.endswith(b"\n")
        kept = ((1, total),) if is_whole else tuple(_seen(sent, start, end, total))
        return Filtering(
            path.stem,
            "whole" if is_whole else "head_tail",
            f"As {self._program} gave it to its model",
            1,
            total,
            kept,
            size,
            size if is_whole else len(sent.encode()),
        )


def _seen(sent: str, start: bytes, end: bytes, total: int) -> Iterator[LineRange]:
    """The lines at the log's two ends that the model had."""
    lines = Counter(sent.encode().split(b"\n"))

    def use(line: bytes) -> bool:
        lines[line] -= 1
        return lines[line] >= 0

    first = min(total, len(list(takewhile(use, start.split(b"\n")))))
    last = len(list(takewhile(use, end.removesuffix(b"\n").split(b"\n")[::-1])))
    if first:
        yield 1, first
    if last := min(last, total - first):
        yield total - last + 1, total


def _own_call(call: ToolCall) -> ToolCall:
    with suppress(MuxdeskError):
        return translated(call, BUILTIN_TOOL_NAMES)
    # A limit or a shell that muxdesk would not take says little about what was done.
    plain = {k: v for k, v in arguments_of(call).items() if k not in ("timeout", "shell")}
    with suppress(MuxdeskError):
        if plain:
            return translated(replace(call, arguments=json.dumps(plain)), BUILTIN_TOOL_NAMES)
    return replace(call, name=real_name(call.name, BUILTIN_TOOL_NAMES))


def _sources_in(text: str) -> list[dict[str, str]]:
    found = next(filter(None, (form.findall(text) for form in _SOURCE_FORMS)), [])
    titles = {url: title.replace('\\"', '"') for title, url in found}
    return [{"url": url, "title": title} for url, title in titles.items()][:_MOST_SOURCES]


def _change(path: str, hunks: str) -> FileChange:
    name = path.lstrip("/")
    old = "/dev/null" if hunks.startswith("@@ -0,0 ") else f"a/{name}"
    return FileChange(path, f"--- {old}\n+++ b/{name}\n{hunks}", None, "")
