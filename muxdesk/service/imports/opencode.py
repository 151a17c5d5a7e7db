"""opencode's chats: in its database, in the JSON folders of older versions, or as an export."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.conversation.parts import Attachment, Reasoning, Text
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
from muxdesk.service.imports.json_files import JsonValues, as_text

SQLITE_MAGIC = b"SQLite format 3\0"
# The other tables hold credentials.
_TABLES = ("session", "message", "part")
_BOOKKEEPING = ("step-start", "step-finish", "patch", "snapshot", "compaction", "agent", "retry")
_SESSIONS = (
    "SELECT id, parent_id, directory, title, time_created, time_updated, revert FROM session"
)


class OpencodeChat(Chat):
    program = "opencode"

    def __init__(
        self,
        info: Any,
        messages: Iterable[Any],
        find: Callable[[str], Chat | None] = lambda key: None,
        outputs: Path | None = None,
    ) -> None:
        """`find` gives a sub-agent's chat, and `outputs` is the folder of long outputs."""
        super().__init__(str(info["id"]), messages, info.get("title"), info["time"]["created"])
        if self.title.startswith(("New session - ", "Child session - ")):
            self.title = ""
        self.folder = text_of(info.get("directory"))
        self.is_child, self.updated = bool(info.get("parentID")), info["time"].get("updated")
        self._undone = text_of((info.get("revert") or {}).get("messageID"))
        self._find, self._outputs = find, outputs

    def take(self, record: Any) -> None:
        info, key = record["info"], str(record["info"]["id"])
        self.places[key] = self.head
        self.set_time(info["time"]["created"])
        self.folder = self.folder or text_of((info.get("path") or {}).get("cwd"))
        step = self.start("user" if info["role"] == "user" else "assistant", key)
        for part in record["parts"]:
            # One bad part does not cost the others.
            try:
                self._take_part(part, step)
            except MISSHAPEN:
                self.skipped["damaged parts of messages"] += 1
        if step.role == "user":
            return
        if info.get("summary") is True and not info.get("error"):
            step.role = "compaction"
        step.model = f"{info['providerID']}:{info['modelID']}"
        tokens, cache = info["tokens"], info["tokens"]["cache"]
        used = tokens["input"], cache["read"], cache["write"], tokens["output"], info.get("cost")
        step.usage = replace(usage_of(*used), reasoning_tokens=int(amount_of(tokens["reasoning"])))
        if error := info.get("error"):
            said = text_of((error.get("data") or {}).get("message")) or text_of(error["name"])
            self.start("note", f"{key}/error", Text(said))

    def finish(self) -> None:
        self.head = self.places.get(self._undone) or self.head

    def _take_part(self, part: Any, step: Step) -> None:
        match kind := part["type"]:
            case "text" if part.get("synthetic") and step.role == "user":
                # Such as the content of a file that the user named.
                if step.parts:
                    step.parts.append(Attachment("added by opencode", text_of(part["text"])))
            case "text" | "subtask":
                step.parts.append(Text(text_of(part.get("text") or part.get("prompt"))))
            case "reasoning":
                step.parts.append(Reasoning(text_of(part["text"])))
            case "file":
                step.parts += _pictures([part])
            case "tool":
                state = part["state"]
                step.parts.append(call_of(part["callID"], part["tool"], state.get("input")))
                if state["status"] in ("completed", "error"):
                    step.results.append(self._result(str(part["callID"]), part["tool"], state))
            case _ if kind not in _BOOKKEEPING:
                self.unknown(kind)

    def _result(self, call_id: str, tool: str, state: Any) -> Result:
        facts, times = state.get("metadata") or {}, state.get("time") or {}
        result = Result(call_id, text_of(state.get("output") or state.get("error")))
        if state["status"] == "error":
            result.status = "denied" if "rejected permission" in result.text else "error"
        result.exit_code = facts.get("exit")
        result.seconds = (amount_of(times.get("end")) - amount_of(times.get("start"))) / 1000
        result.pictures = _pictures(state.get("attachments") or ())
        if self._outputs and (saved := text_of(facts.get("outputPath"))):
            result.whole = self._outputs / Path(saved).name
        path = text_of((state.get("input") or {}).get("filePath"))
        for each in facts.get("files") or [{"filePath": path, "diff": facts.get("diff")}]:
            diff = isinstance(each, dict) and text_of(each.get("diff") or each.get("patch"))
            if diff and "\n@@" in diff:
                result.hunks[text_of(each["filePath"])] = diff[diff.index("\n@@") + 1 :]
        if tool == "write" and facts.get("exists") is False:
            result.hunks[path] = added_hunk(state["input"]["content"])
        if tool == "task" and is_id(child := text_of(facts.get("sessionId"))):
            result.child = self._find(child)
        return result


def _pictures(files: Iterable[Any]) -> list[Picture]:
    return [
        Picture(text_of(each["url"]), text_of(each.get("filename")) or "image")
        for each in files
        if each["mime"].startswith("image/")
    ]


def in_database(path: Path, key: str | None = None) -> list[OpencodeChat]:
    """All that are not sub-agents, or the one with this id. Their messages are read later."""
    where, given = ("id = ?", [key]) if key else ("parent_id IS NULL", [])
    with _opened(path) as db:
        rows = db.execute(f"{_SESSIONS} WHERE {where}", given).fetchall()

    def find(child: str) -> Chat | None:
        return next(iter(in_database(path, child)), None)

    chats = []
    for name, parent, directory, title, created, updated, revert in rows:
        info = {"id": name, "parentID": parent, "directory": directory, "title": title}
        info |= {"time": {"created": created, "updated": updated}, "revert": _parsed(revert)}
        chats.append(OpencodeChat(info, _rows(path, name), find, path.parent / "tool-output"))
    return chats


def _rows(path: Path, key: str) -> Iterator[Any]:
    with _opened(path) as db:
        query = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id"
        for (name,) in db.execute(query, (key,)):
            (info,) = db.execute("SELECT data FROM message WHERE id = ?", (name,)).fetchone()
            parts = db.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (name,))
            yield {"info": _parsed(info) | {"id": name}, "parts": [_parsed(p) for (p,) in parts]}


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Even read-only, SQLite would make its two working files where they are missing."""

    def only_chats(action: int, table: str | None, *_: object) -> int:
        allowed = action == sqlite3.SQLITE_SELECT or (
            action == sqlite3.SQLITE_READ and table in _TABLES
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    path = path.resolve()
    has_log, has_index = (Path(f"{path}-{each}").exists() for each in ("wal", "shm"))
    way = "immutable=1" if not has_log else "readonly_shm=1" if has_index else "vfs=unix-none"
    address = f"{path.as_uri()}?mode=ro&{way}"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as db:
            if has_log and not has_index:
                # The log's index is then kept in memory.
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.text_factory = lambda data: data.decode(errors="replace")
            db.set_authorizer(only_chats)
            yield db
    except sqlite3.Error as error:
        raise MuxdeskError(f"It cannot be read as opencode's database: {error}.") from error


def in_file(path: Path) -> OpencodeChat:
    """An export, or a chat's own file in `storage/session`."""
    file = as_text(path.open("rb"))
    values, members = JsonValues(file), dict[Any, Any]()
    try:
        values.skip("{")
        while not values.skip("}"):
            if (name := values.value()) == "messages" and "info" in members:
                return OpencodeChat(members["info"], _exported(values, file))
            members[name] = values.value()
        file.close()
        if "info" in members:
            return OpencodeChat(members["info"], members.get("messages") or ())
        storage = path.absolute().parent.parent.parent
        files = _files(path, str(members["id"]))
        outputs = storage.parent / "tool-output"
        return OpencodeChat(members, files, lambda key: _beside(path, key), outputs)
    except (MuxdeskError, *MISSHAPEN) as error:
        file.close()
        raise MuxdeskError(
            "It is not a whole chat. Make one with `opencode export ID > FILE`."
        ) from error


def _exported(values: JsonValues, file: Any) -> Iterator[Any]:
    with file:
        try:
            yield from values.items()
        except MuxdeskError:
            yield None


def _beside(path: Path, key: str) -> Chat | None:
    with suppress(OSError, MuxdeskError):
        return in_file(path.with_name(f"{key}.json"))
    return None


def _files(path: Path, key: str) -> Iterator[Any]:
    # The oldest layout has everything under `session`, and the parts by chat.
    is_oldest = path.parent.name == "info"
    root = path.absolute().parent.parent if is_oldest else path.absolute().parent.parent.parent
    for message in sorted((root / "message" / key).glob("*.json")) if is_id(key) else ():
        parts = sorted((root / "part" / (key if is_oldest else "") / message.stem).glob("*.json"))
        yield {
            "info": _parsed(message.read_bytes()),
            "parts": [_parsed(each.read_bytes()) for each in parts],
        }


def _parsed(data: Any) -> dict[str, Any]:
    with suppress(*MISSHAPEN):
        return dict(json.loads(data))
    return {}
