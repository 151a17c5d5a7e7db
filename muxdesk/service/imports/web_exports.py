"""The export archives of ChatGPT and claude.ai, and the `conversations.json` inside them."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall
from muxdesk.service.imports.blocks import blocks_in, part_of, result_of
from muxdesk.service.imports.form import Chat, Picture, Result, call_of, seconds_of, text_of
from muxdesk.service.imports.json_files import JsonValues, as_text, check_unpacked

ZIP_MAGIC = b"PK\x03\x04"
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_ASSET_ID = re.compile(r"file[-_][A-Za-z0-9]+")
_MAX_ASSET_BYTES = 8 << 20
# ChatGPT's marks for its sources, between private characters, mean nothing anywhere else.
_CITATION = re.compile("\ue200[^\ue201]{0,2000}\ue201|[\ue200-\ue206]")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]{0,2000}\ue201')
_HIDDEN = ("user_editable_context", "model_editable_context", "reasoning_recap")
# ChatGPT stores the reasoning of some models as the results of this tool.
_THINKING_TOOL = "a8km123"
# And claude.ai once stored it among the words of a reply.
_THINKING_TAG = re.compile(r"<antThinking>(.*?)(?:</antThinking>\s*|\Z)", re.DOTALL)
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def in_archive(path: Path) -> Iterator[Chat]:
    """Nothing is unpacked to the disk, so a member's path does not matter."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [(PurePosixPath(each.filename).name, each) for each in archive.infolist()]
            lists = [each for name, each in members if _CONVERSATIONS.fullmatch(name)]
            assets = {found[0]: each for name, each in members if (found := _ASSET_ID.match(name))}
            if not lists:
                raise MuxdeskError(
                    "The archive has no conversations.json. If it holds other archives, "
                    "unpack it and import those."
                )
            check_unpacked(sum(each.file_size for each in lists), path.stat().st_size)

            def asset(name: str) -> bytes:
                with suppress(KeyError, *_BROKEN_ZIP), archive.open(assets[name]) as file:
                    return file.read(_MAX_ASSET_BYTES)
                return b""

            for member in lists:
                yield from _chats(archive.open(member), asset)
    except _BROKEN_ZIP as error:
        raise MuxdeskError(
            "The archive is incomplete, damaged or encrypted. Download it again."
        ) from error


def in_list(path: Path) -> Iterator[Chat]:
    """Of an archive that was unpacked."""
    places = (path.parent.glob(f"{folder}file[-_]*") for folder in ("", "dalle*/", "user-*/"))
    beside = (each for each in chain(*places) if not each.is_symlink())
    assets = {found[0]: each for each in beside if (found := _ASSET_ID.match(each.name))}

    def asset(name: str) -> bytes:
        with suppress(KeyError, OSError), assets[name].open("rb") as file:
            return file.read(_MAX_ASSET_BYTES)
        return b""

    yield from _chats(path.open("rb"), asset)


def _chats(data: Any, asset: Callable[[str], bytes]) -> Iterator[Chat]:
    with as_text(data) as file:
        for each in JsonValues(file).items():
            each = each if isinstance(each, dict) else {}
            yield ClaudeAiChat(each) if "chat_messages" in each else ChatGptChat(each, asset)


def _parents_first(nodes: dict[Any, Any], parent_name: str) -> Iterator[Any]:
    """Depth first, with siblings in their given order. None for each node in a circle."""
    children = defaultdict[Any, list[Any]](list)
    for key, node in nodes.items():
        parent = text_of(node.get(parent_name)) if isinstance(node, dict) else ""
        children[parent if parent in nodes else None].append(key)
    waiting = children.pop(None, [])[::-1]
    while waiting:
        below = children.pop(key := waiting.pop(), [])
        yield key, nodes[key], len(below) > 1
        waiting += below[::-1]
    yield from (None for keys in children.values() for _ in keys)


class ChatGptChat(Chat):
    program = "ChatGPT"

    def __init__(self, chat: dict[str, Any], asset: Callable[[str], bytes]) -> None:
        mapping = found if isinstance(found := chat.get("mapping"), dict) else {}
        key = chat.get("conversation_id") or chat.get("id") or next(iter(mapping), "")
        nodes = dict(sorted(mapping.items(), key=lambda each: _made_at(each[1])))
        records = _parents_first(nodes, "parent")
        super().__init__(str(key), records, chat.get("title"), chat.get("create_time"))
        self._chat, self._asset = chat, asset
        # Several nodes make one reply, unless the chat branches between them.
        self._forks: set[str | None] = set()

    def take(self, record: Any) -> None:
        key, node, is_fork = record
        self.head = self.places.get(node.get("parent"))
        try:
            if node.get("message"):
                self._take_message(key, node["message"])
        finally:
            self.places[key] = self.head
            self._forks |= {self.head} if is_fork else set()

    def finish(self) -> None:
        self.head = self.places.get(text_of(self._chat.get("current_node"))) or self.head

    def _take_message(self, key: str, message: Any) -> None:
        content, facts = message["content"], message.get("metadata") or {}
        role, kind = message["author"]["role"], content["content_type"]
        if role == "system" or kind in _HIDDEN or facts.get("is_visually_hidden_from_conversation"):
            return
        self.set_time(message.get("create_time"))
        parts = self._parts(content, facts.get("content_references") or ())
        text = "\n".join(each.text for each in parts if isinstance(each, Text))
        pictures = [each for each in parts if isinstance(each, Picture)]
        if role == "user":
            shown = str(content.get("parts")) if pictures else ""
            files = (x for x in facts.get("attachments") or () if str(x.get("id")) not in shown)
            self.start("user", key, *parts, *(_missing(text_of(x.get("name"))) for x in files))
            return
        name, tool = message["author"].get("name"), message.get("recipient") or "all"
        if name == _THINKING_TOOL or (
            (role, tool, message.get("channel")) == ("assistant", "all", "analysis") and text
        ):
            role, parts = "assistant", [Reasoning(text)]
        step = self.reply(key, is_new=True) if self.head in self._forks else None
        # Only a result can hold a picture.
        if role == "tool" or pictures:
            step = step or self.reply(key)
            calls = [each for each in step.parts if isinstance(each, ToolCall)]
            if len(calls) == len(step.results):
                step.parts.append(call := call_of(key, name or ("image" if pictures else ""), {}))
                calls.append(call)
            status: Any = "error" if kind == "system_error" else "ok"
            step.results.append(
                Result(calls[len(step.results)].id, text, status, pictures=pictures)
            )
            return
        step = step or self.says_more(key)
        if tool != "all":
            step.parts.append(call_of(key, tool, {"input": text}))
        else:
            step.parts += parts
        model = facts.get("model_slug") or self._chat.get("default_model_slug")
        step.model = f"openai:{model}" if model else None

    def _parts(self, content: Any, references: Any) -> list[Any]:
        if content["content_type"] == "thoughts":
            thoughts = (each.get("content") or each.get("summary") for each in content["thoughts"])
            return [Reasoning("\n\n".join(map(text_of, thoughts)))]
        links = {each.get("matched_text"): text_of(each.get("alt")) for each in references}
        parts: list[Any] = []
        for each in content["parts"] or () if "parts" in content else [content]:
            each = each if isinstance(each, dict) else {"text": each}
            if each.get("content_type") == "image_asset_pointer":
                parts.append(Picture(self._asset(each["asset_pointer"].rpartition("/")[2])))
            elif "text" in each or "result" in each:
                text = _ENTITY.sub(r"\1", text_of(each.get("text") or each.get("result")))
                parts.append(Text(_CITATION.sub(lambda mark: links.get(mark[0], ""), text)))
            else:
                self.unknown(each.get("content_type"))
        return parts


class ClaudeAiChat(Chat):
    program = "claude.ai"

    def __init__(self, chat: dict[str, Any]) -> None:
        listed = found if isinstance(found := chat["chat_messages"], list) else []
        nodes: dict[str, Any] = {}
        for each in listed:
            # Older exports are flat.
            node = {"parent_message_uuid": next(reversed(nodes), None)}
            node |= each if isinstance(each, dict) else {}
            nodes[str(node.get("uuid") or len(nodes))] = node
        records = _parents_first(nodes, "parent_message_uuid")
        key = chat.get("uuid") or next(iter(nodes), "")
        super().__init__(str(key), records, chat.get("name"), chat.get("created_at"))
        newest = max(reversed(nodes), key=lambda each: _made_at(nodes[each]), default="")
        self._leaf = text_of(chat.get("current_leaf_message_uuid")) or newest

    def take(self, record: Any) -> None:
        key, message, _ = record
        self.head = self.places.get(message["parent_message_uuid"])
        self.set_time(message.get("created_at"))
        try:
            self._take_message(key, message)
        finally:
            self.places[key] = self.head

    def finish(self) -> None:
        self.head = self.places.get(self._leaf) or self.head

    def _take_message(self, key: str, message: Any) -> None:
        blocks = blocks_in(message.get("content") or message["text"])
        if message["sender"] == "human":
            step = self.start("user", key, *filter(None, (part_of(b, self) for b in blocks)))
            names = set()
            for each in (*(message.get("attachments") or ()), *(message.get("files") or ())):
                name = text_of(each.get("file_name"))
                if text := text_of(each.get("extracted_content")):
                    step.parts.append(Attachment(name or "pasted text", text))
                elif name not in names:
                    step.parts.append(_missing(name))
                names.add(name)
            return
        step, waiting = self.start("assistant", key), list[str]()
        for number, block in enumerate(blocks):
            if block["type"] == "tool_result":
                step.results.append(result := result_of(block, self))
                # Older exports give calls no ids.
                if waiting and result.call_id not in waiting:
                    result.call_id = waiting[0]
                waiting = [each for each in waiting if each != result.call_id]
            elif part := part_of({**block, "id": block.get("id") or f"call_{number}"}, self):
                step = self.says_more(f"{key}/{number}")
                pieces = _THINKING_TAG.split(part.text) if isinstance(part, Text) else []
                told_apart = [Reasoning(x) if at % 2 else Text(x) for at, x in enumerate(pieces)]
                step.parts += told_apart or [part]
                waiting += [part.id] if isinstance(part, ToolCall) else []


def _made_at(node: Any) -> float:
    with suppress(AttributeError):
        return seconds_of(node.get("created_at") or node.get("message").get("create_time")) or 0
    return 0


def _missing(name: str) -> Text:
    return Text(f"[The export does not hold this file: {name}]")
