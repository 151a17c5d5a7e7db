"""Notices a tool call that a server's parser missed and left in the text."""

import re
from collections.abc import Iterable

_CODE = re.compile(r"^ *(```|~~~).*?(^ *\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
# How the chat templates of open models begin a call.
_OPENER = re.compile(
    r"<(\w+:)?(function|tool_call|function_calls?|invoke|tool_use)\b|\[TOOL_(CALLS|REQUEST)\]"
    r"|<\|(python_tag|tool_call\w*|channel)\|?>|<\uff5c(tool.calls?.begin|DSML)"
)
_NAME_WITHIN_CHARS = 200
# A reply that ends so has made a call, also of a tool that it knows from another program.
_CLOSER = re.compile(r"</(\w+:)?(function|tool_call|function_calls?|invoke|tool_use)>\s*\Z")


def has_leaked_call(text: str, tools: Iterable[str]) -> bool:
    """Markup that is quoted as code, or names no tool that is on offer, is only talk."""
    if not (names := "|".join(map(re.escape, tools))):
        return False
    names = f"(?i:{names})"
    bare = rf'\{{\s*"name"\s*:\s*"({names})"\s*,\s*"(arguments|parameters)"'
    prose, name = _CODE.sub("", text), re.compile(rf"(?<![\w-])({names})(?![\w-])")
    if _CLOSER.search(prose) and _OPENER.search(prose):
        return True
    # A reply that is nothing but the call does not talk about it.
    is_fenced = not prose.strip() and re.match(rf"\s*```\w*\s*{bare}", text)
    return bool(is_fenced or re.search(bare, prose)) or any(
        name.search(prose, opener.end(), opener.end() + _NAME_WITHIN_CHARS)
        for opener in _OPENER.finditer(prose)
    )
