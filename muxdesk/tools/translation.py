"""Turns a call written as for another program into the call of the tool that it means.

A reply is translated before it is stored. So approvals, hooks, rows and exports see only real
tools, and the model finds the real names in its history.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import ToolCall
from muxdesk.tools.aliases import Arguments, name_key
from muxdesk.tools.arguments import parse_arguments, quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.registry import BUILTIN_TOOL_NAMES, TOOLS

# Where the prompts of GPT and Gemini put all tools.
_NAMESPACE = re.compile(r"^(functions|default_api|tools)[.:]")
_BY_NAME = {name_key(name): tool for tool in TOOLS for name in (tool.name, *tool.aliases.names)}
_LACKING = {
    name_key(name): (tool.name, way)
    for tool in TOOLS
    for name, way in tool.aliases.instead_of.items()
}


def translated(call: ToolCall, offered: Collection[str]) -> ToolCall:
    """The call itself if there is nothing to change. Raises MuxdeskError if it is unclear."""
    tool = _tool_named(call.name, offered)
    if tool is None:
        return call
    given, is_json = _given(call, tool)
    try:
        name, arguments = tool.name, _real_arguments(given, tool)
        for other in TOOLS:
            if (take := other.aliases.takes_over) and (taken := take(name, arguments)):
                name, arguments = other.name, taken
    except MuxdeskError as error:
        raise MuxdeskError(f"The call was not run. {error}") from None
    if is_json and (name, arguments) == (call.name, given):
        return call
    text = json.dumps(arguments, ensure_ascii=False)
    # Gemini's signature may cover the call as it was made.
    return replace(call, name=name, arguments=text, signature=None)


def translated_if_clear(call: ToolCall, offered: Collection[str]) -> ToolCall:
    """Running an unclear one tells the model what is wrong with it."""
    with suppress(MuxdeskError):
        return translated(call, offered)
    return call


def real_name(name: str, offered: Collection[str]) -> str:
    """For a call whose arguments are still to come."""
    with suppress(MuxdeskError):
        if tool := _tool_named(name, offered):
            return tool.name
    return name


def no_such_tool(name: str, offered: Collection[str]) -> MuxdeskError:
    tool, way = _LACKING.get(_key_of_tool(name), ("", ""))
    if remote := _remote_named(name, offered):
        way = f"Did you mean {' or '.join(remote)}?"
    elif tool not in offered:
        way = f"Its tools: {', '.join(list(offered)[:40]) or 'none'}."
    return MuxdeskError(f"This session has no tool {quote(name)}. {way}")


def _key_of_tool(name: str) -> str:
    return name_key(_NAMESPACE.sub("", name))


def _tool_named(name: str, offered: Collection[str]) -> type[BuiltinTool] | None:
    if name.startswith("mcp__"):
        return None
    tool = _BY_NAME.get(_key_of_tool(name))
    if tool and name not in BUILTIN_TOOL_NAMES and (remote := _remote_named(name, offered)):
        raise MuxdeskError(
            f"The call was not run: {quote(name)} may mean {' or '.join([tool.name, *remote])}. "
            "Call one of them by its full name."
        )
    return tool


def _remote_named(name: str, offered: Collection[str]) -> list[str]:
    """The MCP tools that have this name on their servers."""
    remote, key = (each for each in offered if each.startswith("mcp__")), _key_of_tool(name)
    return [each for each in remote if name_key(each.rpartition("__")[2]) == key]


def _given(call: ToolCall, tool: type[BuiltinTool]) -> tuple[Arguments, bool]:
    """The arguments, and whether they came as a JSON object."""
    if tool.aliases.plain_text:
        (name, start), text = tool.aliases.plain_text, call.arguments.lstrip()
        if text.startswith('"'):
            with suppress(ValueError):
                text = json.loads(text, strict=False).lstrip()
        if text.startswith(start):
            return {name: text}, False
    return parse_arguments(call.arguments), True


def _real_arguments(given: Arguments, tool: type[BuiltinTool]) -> Arguments:
    """What is not understood stays, for the check against the schema to name."""
    own = tool.accepted.parameters["properties"]
    meanings = {name_key(name): name for name in own}
    meanings |= {name_key(name): meaning for name, meaning in tool.aliases.arguments.items()}
    ignored = set(map(name_key, tool.aliases.ignored))
    by_key = {name_key(name): value for name, value in given.items() if value is not None}
    real: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for name, value in given.items():
        meaning = meanings.get(name_key(name), name)
        if name_key(name) in ignored or (value is None and name not in own):
            continue
        if isinstance(meaning, str):
            meant: Arguments = {meaning: value}
        else:
            meant = {name: value} if value is None or value == "" else meaning(value, by_key)
        for key, each in meant.items():
            if real.get(key) is None:
                real[key], sources[key] = each, name
            elif each is not None and each != real[key]:
                raise MuxdeskError(f"`{sources[key]}` and `{name}` disagree. Give only `{key}`.")
    return real
