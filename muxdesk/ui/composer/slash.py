"""Tells a typed command from a message that starts with a slash, such as a path."""

from collections.abc import Mapping

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.command_registry import Command
from muxdesk.ui.shortcuts import with_own_keys

# What other tools call our commands.
_EQUIVALENTS = {
    "clear": "new",
    "reset": "new",
    "cost": "usage",
    "stats": "usage",
    "config": "settings",
    "status": "context",
    "tokens": "context",
    "models": "model",
    "effort": "thinking",
    "reasoning": "thinking",
    "permissions": "access",
    "approvals": "access",
    "summarize": "compact",
    "compress": "compact",
    "rewind": "undo",
    "cd": "folder",
}
_HINTS = {
    "exit quit": "Ctrl+Q quits.",
    "resume sessions continue": "Ctrl+P opens an earlier chat.",
    "init": "Ask the model to write an AGENTS.md. Chats in this folder then read it.",
    "memory": "Put lasting instructions in AGENTS.md, or in Settings under Models.",
    "review": "/diff shows the changes, or ask the model to review them.",
    "mcp tools": "Tools, under the composer, chooses tools and MCP servers.",
    "login logout auth connect": "Keys are in /settings, under Providers.",
    "add mention": "Type @ to attach a file.",
    "add-dir": "/folder moves the chat to another folder.",
    "fork copy": "Right-click a message to copy it, or to fork the chat there.",
    "theme": "The View menu has the themes.",
    "doctor": "Run “muxdesk doctor” in a terminal.",
}
_AS_TEXT = "To send this as a message, start it with a space."


def parse(text: str, commands: Mapping[str, Command]) -> tuple[str, str] | None:
    """A command's id and argument, or None for a message. It refuses what could be either."""
    if not (text := text.lstrip("\n")).startswith("/"):
        return None
    first, *rest = text.split(maxsplit=1)
    name, argument = first[1:].lower(), "".join(rest).strip()
    found = commands.get(name) or commands.get(_EQUIVALENTS.get(name, ""))
    if found is None or found.slash is None:
        if "/" not in name and (hint := _hint(name, commands)):
            raise MuxdeskError(f"There is no {first}. {hint} {_AS_TEXT}")
        return None
    if found.slash.is_message:
        return None
    if argument and not found.slash.argument:
        raise MuxdeskError(f"{first} takes no words after it. {_AS_TEXT}")
    return found.id, argument


def _hint(name: str, commands: Mapping[str, Command]) -> str:
    from rapidfuzz.distance import OSA

    hints = {each: hint for names, hint in _HINTS.items() for each in names.split()}
    if name in hints:
        return with_own_keys(hints[name])
    # Short paths are one letter from many words, as /host is from /cost.
    known = [each for each in (*commands, *_EQUIVALENTS) if len(each) > 5 or each[0] == name[:1]]
    nearest = min(known, key=lambda each: OSA.distance(name, each), default="")
    is_near = len(name) > 2 and OSA.distance(name, nearest) <= 1 + (len(name) > 6)
    return f"Did you mean /{nearest}?" if is_near else ""
