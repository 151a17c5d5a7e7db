"""A message without its bulk: enough to fold and total a turn of any length."""

from dataclasses import replace

from muxdesk.conversation.parts import Part, Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import Entry

_TEXT_CHARS = 40
_ARGUMENT_CHARS = 300


def outline_of(entry: Entry) -> Entry:
    message = entry.message
    parts = tuple(map(_shortened, message.parts)) if message.role != "user" else ()
    bare = replace(message, parts=parts, briefing=None, shelving=None, secrets=None)
    return Entry(bare, entry.sibling_ids)


def _shortened(part: Part) -> Part:
    match part:
        case Text():
            return Text(part.text.lstrip()[:_TEXT_CHARS])
        case Reasoning():
            return Reasoning(part.text.lstrip()[:_TEXT_CHARS], {"note": part.is_note})
        case ToolCall():
            return ToolCall(part.id, part.name, part.arguments[:_ARGUMENT_CHARS])
        case ToolResult():
            changes = [replace(each, diff=each.diff[:1]) for each in part.changes]
            return replace(
                part,
                content="",
                images=(),
                document=None,
                change=changes[0] if changes else None,
                more_changes=tuple(changes[1:]),
            )
    return Text("")
