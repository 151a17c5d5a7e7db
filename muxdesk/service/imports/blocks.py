"""Anthropic's content blocks, which Claude Code and claude.ai both store."""

from typing import Any

from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall
from muxdesk.service.imports.form import Chat, Picture, Result, call_of, text_of

_WITHOUT_CONTENT = ("redacted_thinking", "token_budget", "tool_reference")


def blocks_in(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def part_of(block: Any, chat: Chat) -> Text | Reasoning | Attachment | ToolCall | Picture | None:
    source = block.get("source") if isinstance(block.get("source"), dict) else {}
    match kind := block["type"]:
        case "text" | "voice_note":
            return Text(text_of(block["text"]))
        case "thinking":
            return Reasoning(text_of(block["thinking"]))
        case "tool_use" | "server_tool_use":
            return call_of(block.get("id"), block["name"], block.get("input"))
        case "image":
            return Picture(text_of(source.get("data")))
        case "document" if source.get("type") == "text":
            return Attachment(text_of(block.get("title")) or "document", text_of(source["data"]))
        case "knowledge":
            return Text(f"{block.get('title', '')} {block.get('url', '')}")
        case _ if kind not in _WITHOUT_CONTENT:
            chat.unknown(kind)
    return None


def result_of(block: Any, chat: Chat) -> Result:
    parts = [part_of(each, chat) for each in blocks_in(block.get("content"))]
    return Result(
        str(block.get("tool_use_id")),
        "\n".join(each.text for each in parts if isinstance(each, Text | Attachment)),
        "error" if block.get("is_error") else "ok",
        pictures=[each for each in parts if isinstance(each, Picture)],
    )
