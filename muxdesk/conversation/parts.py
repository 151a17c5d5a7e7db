"""The pieces that a message is made of."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any, Literal

from muxdesk.base.records import record
from muxdesk.conversation.outputs import FileChange, Filtering
from muxdesk.conversation.usage import Usage

ToolStatus = Literal["ok", "error", "denied", "stopped", "timeout", "background"]


@record
class Text:
    text: str
    # Responses only. The id is valid only beside the reasoning that came before it.
    item_id: str | None = None
    phase: str | None = None
    kind: Literal["text"] = "text"


@record
class Reasoning:
    """One block of thinking. It goes back only to the model that produced it."""

    text: str
    # What the provider needs to take it back: a signature, ciphertext, an item id.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    model: str = ""
    # Of the request that it answered. Empty for a block that must never be replayed.
    fingerprint: str = ""
    kind: Literal["reasoning"] = "reasoning"

    @property
    def is_note(self) -> bool:
        """Some Claudes write to the user between calls in the form of a thinking block."""
        return bool(self.metadata.get("note"))


@record
class Image:
    media_type: str
    # Base64.
    data: str
    name: str = ""
    kind: Literal["image"] = "image"


@record
class Pdf:
    # Base64.
    data: str
    pages: int
    # Its form fields and comments, which a provider does not read from the file.
    notes: str = ""
    # For a model that sees but does not get the file: the first of the pages that have no text.
    scans: tuple[Image, ...] = ()
    scanned_pages: int = 0


@record
class Attachment:
    """A file, or lines of a log, that the user added to a message."""

    name: str
    text: str
    kind: Literal["attachment"] = "attachment"
    # For the models that take it whole. Others get `text`, which is that of its pages. A request
    # holds no other kind of attachment.
    pdf: Pdf | None = None
    # The skill or custom command that added it, because the message starts with its name.
    command: str | None = None

    @property
    def as_text(self) -> str:
        tag = "command" if self.name == f"/{self.command}" else "file"
        return f"<{tag} name={json.dumps(self.name, ensure_ascii=False)}>\n{self.text}\n</{tag}>"


@record
class ToolCall:
    id: str
    name: str
    # The model's raw text, which may be cut off or invalid.
    arguments: str
    # Responses' `fc_` id and Gemini's thought signature. Both live and die with the reasoning.
    item_id: str | None = None
    signature: str | None = None
    kind: Literal["tool_call"] = "tool_call"


@record
class ToolResult:
    call_id: str
    name: str
    # Exactly what the model saw. It is written once and never filtered again.
    content: str
    status: ToolStatus = "ok"
    images: tuple[Image, ...] = ()
    exit_code: int | None = None
    seconds: float = 0.0
    # The log that this call created, if any. `outputs` may also cover other calls' logs.
    log_id: str | None = None
    outputs: tuple[Filtering, ...] = ()
    change: FileChange | None = None
    kind: Literal["tool_result"] = "tool_result"
    # JSON values for the window, which the model does not get. The tool decides their form.
    details: Mapping[str, Any] | None = None
    # The PDF whose text `content` holds. In a request it stands in for that text.
    document: Attachment | None = None
    # Those after `change`, of a call that wrote several files.
    more_changes: tuple[FileChange, ...] | None = None
    # Of a request that the tool itself made. The chat's totals already have it.
    usage: Usage | None = None

    @property
    def changes(self) -> tuple[FileChange, ...]:
        return (self.change, *(self.more_changes or ())) if self.change else ()

    @property
    def diffs(self) -> tuple[str, ...]:
        """The old place of a moved file has none."""
        return tuple(change.diff for change in self.changes if change.diff)

    @property
    def is_error(self) -> bool:
        return self.status not in ("ok", "background")


Part = Text | Reasoning | Image | Attachment | ToolCall | ToolResult
UserPart = Text | Image | Attachment


def pdfs_in(parts: Iterable[Part]) -> list[Pdf]:
    files = (part.document if isinstance(part, ToolResult) else part for part in parts)
    return [file.pdf for file in files if isinstance(file, Attachment) and file.pdf]
