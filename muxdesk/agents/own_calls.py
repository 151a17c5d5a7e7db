"""What an agent does with a tool of its own, in the terms of muxdesk's calls and permissions."""

import base64
import json
import re
import shlex
import time
from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acp import schema

from muxdesk.agents.presets import SERVER
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import Image, ToolCall, ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.protocol.tool_displays import OWN_PREFIX
from muxdesk.tools.files.access import shown_path
from muxdesk.tools.images import checked_image
from muxdesk.tools.needs import Effect, FetchPage, Need, ReadFile, RunCommand, WriteFile, WriteFiles
from muxdesk.tools.permissions import Denied
from muxdesk.tools.tool import CallContext, Tool
from muxdesk.tools.web.addresses import reach_of
from muxdesk.workplace.disk import read_file, resolve
from muxdesk.workplace.lines import unified_diff

# By ACP's kind: its effect, and the tools of which one must be on in the chat.
_WRITES: tuple[Effect, tuple[str, ...]] = ("writes", ("file_edit", "file_write", "apply_patch"))
_KINDS: dict[str, tuple[Effect, tuple[str, ...]]] = {
    **dict.fromkeys(("edit", "delete", "move"), _WRITES),
    "read": ("reads", ("file_read",)),
    "search": ("reads", ("file_read", "bash")),
    "execute": ("runs", ("bash",)),
    "fetch": ("network", ("web_fetch",)),
    "think": ("none", ()),
}
# As agents write a server's tool: mcp__muxdesk__bash, muxdesk_bash, bash (muxdesk MCP Server).
_LENT = re.compile(rf"(?:mcp[_.]+)?{SERVER}(?:__|[_./]|: )([\w-]+)|([\w-]+) \({SERVER}\b[\w ]*\)")
_PATH_KEY = re.compile(r"(^|_)path$|Path$")

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class OwnCall(Tool):
    """Gathers the updates of one call. As a `Tool` it only says what it needs."""

    def __init__(self, folder: Path) -> None:
        self.id, self.started = new_id("call"), time.time()
        self._folder = folder
        self._fields: dict[str, Any] = {}
        self._meta: dict[str, Any] = {}
        self._diffs: list[schema.FileEditToolCallContent] = []
        # The agent wants leave for it, so it is not taken as harmless for lack of details.
        self._is_asked = False

    def update(self, update: Update) -> None:
        self._is_asked |= type(update) is schema.ToolCallUpdate
        self._fields |= {name: value for name, value in update if value}
        self._meta |= update.field_meta or {}
        diffs = [x for x in update.content or () if isinstance(x, schema.FileEditToolCallContent)]
        self._diffs = list(map(self._with_old_text, diffs)) or self._diffs
        effect = _KINDS.get(self.kind, ("network", ()))[0]
        self.effect = "network" if effect == "none" and self._is_asked else effect

    @property
    def kind(self) -> str:
        return str(self._fields.get("kind", "other"))

    @property
    def status(self) -> str:
        return str(self._fields.get("status", "pending"))

    @property
    def title(self) -> str:
        return str(self._fields.get("title") or self._fields.get("name") or self.kind)

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(f"the agent's own “{self._fields.get('name') or self.title[:80]}”", "", {})

    def is_lent(self, tools: Collection[str]) -> bool:
        """A command or a file could have such a name too, and is of another kind."""
        if self._meta.get("is_mcp_tool_call"):
            return self._given("server") == SERVER
        found = _LENT.fullmatch(self._fields.get("name") or self.title)
        return self.kind == "other" and found is not None and (found[1] or found[2]) in tools

    def announces(self, name: str, arguments: Any) -> bool:
        """Whether it is this lent call, under a title and kind of the agent's own making."""
        given = self._fields.get("raw_input")
        forms = [given, *given.values()] if isinstance(given, dict) else []
        with suppress(ValueError):
            forms.append(json.loads(self.title))
        return bool(arguments and arguments in forms) or (
            self.kind == "other" and name in self.title
        )

    @property
    def call(self) -> ToolCall:
        paths = ", ".join(shown_path(path, self._folder) for path in self._paths())
        subject = self._command() or self._given("url") or paths or self.title
        arguments = {"subject": subject, "input": self._fields.get("raw_input")}
        kept = {name: value for name, value in arguments.items() if value}
        kind = "edit" if self.effect == "writes" else self.kind
        return ToolCall(self.id, OWN_PREFIX + kind, json.dumps(kept, ensure_ascii=False))

    @property
    def script(self) -> str:
        """One that would change the same files, for the checkpoints."""
        paths = shlex.join(map(str, self._paths())) if self.effect == "writes" else ""
        return f"touch {paths}\nrm {paths}" if paths else self._command()

    async def needs(self, arguments: Any, context: CallContext) -> AsyncIterator[Need]:
        like, chosen = _KINDS.get(self.kind, ("", ()))[1], context.session.tools
        if like and chosen is not None and set(like).isdisjoint(chosen):
            raise Denied(f"The tool {like[0]} is off in this chat. Do not try it another way.")
        if self.kind == "switch_mode" and context.session.access != "full":
            raise Denied("Only the user can change the access mode.")
        # What yields no need is asked about as a whole.
        changes = self.changes()
        if self.effect == "reads":
            for path in self._paths() or ([] if self._is_asked else [self._folder.resolve()]):
                yield ReadFile(path)
        elif len(changes) >= (2 if self.kind == "move" else 1):
            yield WriteFiles(tuple(WriteFile(Path(x.path), None, b"", x.diff) for x in changes))
        elif self.effect == "runs" and self._command():
            yield RunCommand(self._command(), outside_sandbox=True)
        elif self.kind == "fetch":
            try:
                url = urlsplit(self._given("url"))
            except ValueError:
                return
            if url.hostname:
                yield FetchPage(url.geturl(), url.netloc, reach_of(url.hostname) or "public")

    async def run(self, arguments: Any, context: CallContext) -> ToolResult:
        raise TypeError("The agent runs its own calls")

    def changes(self) -> list[FileChange]:
        """Agents give only fragments, so a diff's line numbers are not the file's."""
        changes = []
        for path in self._paths() if self.effect == "writes" else ():
            name = shown_path(path, self._folder)
            own = (each for each in self._diffs if resolve(each.path, self._folder) == path)
            first, *rest = [unified_diff(name, x.old_text, x.new_text) for x in own] or [""]
            diff = "\n".join([first, *(each.split("\n", 2)[-1] for each in rest)])
            changes.append(FileChange(str(path), diff or f"--- a/{name}\n+++ b/{name}", None, ""))
        return changes

    def output(self) -> tuple[str, tuple[Image, ...]]:
        blocks = [getattr(each, "content", None) for each in self._fields.get("content", ())]
        text = "\n".join(filter(None, map(text_in, blocks)))
        raw = self._fields.get("raw_output", "")
        raw = raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)
        images = tuple(images_in(blocks))
        return text or ("" if images else raw), images

    def _with_old_text(
        self, diff: schema.FileEditToolCallContent
    ) -> schema.FileEditToolCallContent:
        """Codex shows a file that it is about to overwrite as a new one."""
        with suppress(MuxdeskError):
            if diff.old_text is None and (data := read_file(resolve(diff.path, self._folder))):
                old = data.decode(errors="replace")
                return diff if old == diff.new_text else diff.model_copy(update={"old_text": old})
        return diff

    def _given(self, *names: str) -> str:
        given = self._fields.get("raw_input")
        value = next(filter(None, map(given.get, names)), "") if isinstance(given, dict) else ""
        return shlex.join(map(str, value)) if isinstance(value, list) else str(value)

    def _command(self) -> str:
        command = self._given("command", "cmd", "script") if self.kind == "execute" else ""
        return command and f"{command} {self._given('args')}".rstrip()

    def _paths(self) -> list[Path]:
        named = [each.path for each in (*self._fields.get("locations", ()), *self._diffs)]
        if isinstance(given := self._fields.get("raw_input"), dict):
            named += [x for key, x in given.items() if _PATH_KEY.search(key) and isinstance(x, str)]
        return list(dict.fromkeys(resolve(each, self._folder) for each in named if each.strip()))


def text_in(block: object) -> str:
    """A resource stands for its text, or else for its address."""
    inner = getattr(block, "resource", block)
    if isinstance(inner, schema.ImageContentBlock):
        return ""
    return str(getattr(inner, "text", getattr(inner, "uri", "")))


def images_in(blocks: Iterable[object]) -> Iterator[Image]:
    """Only those that every provider takes, since the chat may be switched to one."""
    for block in blocks:
        if isinstance(block, schema.ImageContentBlock):
            with suppress(MuxdeskError, ValueError):
                yield checked_image(base64.b64decode(block.data), "image")[0]
