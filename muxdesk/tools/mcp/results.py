"""Turns what a server answered into text and media, leaving nothing out.

It reads plain JSON, so that one block of an unknown or broken kind costs no other.
"""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text
from muxdesk.conversation.parts import Image
from muxdesk.tools.images import checked_image
from muxdesk.tools.mcp.replies import Blob, McpReply

_MAX_IMAGES = 8


def tool_reply(result: Mapping[str, Any]) -> McpReply:
    content = result.get("content") or []
    reader = _Reader(content if isinstance(content, list) else [content])
    structured = result.get("structuredContent")
    if structured is not None and not _is_repeated(structured, reader.texts):
        reader.texts.append(as_json(structured))
    return reader.reply(failed=result.get("isError") is True)


def blocks_reply(blocks: Iterable[object]) -> McpReply:
    return _Reader(blocks).reply(failed=False)


def describe_resource(resource: Mapping[str, Any]) -> str:
    size = f"{resource['size']} bytes" if resource.get("size") is not None else None
    facts = (resource.get("title") or resource.get("name"), resource.get("mimeType"), size)
    about = f" {resource['description']}" if resource.get("description") else ""
    uri = resource.get("uri") or resource.get("uriTemplate")
    return f"[Resource {uri} ({', '.join(str(each) for each in facts if each)})]{about}"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """The SDKs send a value as text too, and wrap one that is no object in `result`."""
    wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
    value = structured["result"] if isinstance(structured, dict) and wrapped else structured
    parsed = [_parsed(text) for text in texts]
    return (
        structured in parsed
        or value in (*texts, *parsed)
        or bool(texts and value in (texts, parsed))
    )


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class _Reader:
    def __init__(self, blocks: Iterable[object]) -> None:
        self.texts: list[str] = []
        self._images: list[Image] = []
        self._blobs: list[Blob] = []
        for block in blocks:
            self._read(block)

    def reply(self, *, failed: bool) -> McpReply:
        return McpReply("\n".join(self.texts), tuple(self._images), failed, tuple(self._blobs))

    def _read(self, block: object) -> None:
        match block:
            case {"type": "resource", "resource": {"uri": uri} as resource}:
                self.texts.append(f"[Resource {uri}]")
                self._read(resource)
            case {"type": "resource_link"} if isinstance(block, dict):
                self.texts.append(describe_resource(block))
            case {"text": str(text)} | str(text):
                self.texts.append(text)
            case {"data": str(encoded)} | {"blob": str(encoded)} if isinstance(block, dict):
                self._read_bytes(encoded, str(block.get("mimeType") or "application/octet-stream"))
            case _:
                self.texts.append(as_json(block))

    def _read_bytes(self, encoded: str, media_type: str) -> None:
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            self.texts.append(f"[Not valid base64, as {media_type}:] {encoded}")
            return
        if media_type.startswith("text/") or media_type.endswith(("json", "/xml")):
            self.texts.append(decode_text(data))
            return
        if media_type.startswith("image/") and len(self._images) < _MAX_IMAGES:
            try:
                image, description = checked_image(data, "The image")
            except MuxdeskError as error:
                self.texts.append(f"[An image cannot be shown. {error}]")
            else:
                self._images.append(image)
                self.texts.append(f"[{description}]")
                return
        self._blobs.append(Blob(media_type, data))
