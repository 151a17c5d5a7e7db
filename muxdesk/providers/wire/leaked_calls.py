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


def has_leaked_call(text: str, tools: Iterable[str]) -> bool:
    """Markup that is quoted as code, or names no tool that is on offer, is only talk."""
    names = "|".join(map(re.escape, tools))
    if not names:
        return False
    bare = rf'\{{\s*"name"\s*:\s*"({names})"\s*,\s*"(arguments|parameters)"'
    prose, name = _CODE.sub("", text), re.compile(rf"(?<![\w-])({names})(?![\w-])")
    # A reply that is nothing but the call does not talk about it.
    is_fenced = not prose.strip() and re.match(rf"\s*```\w*\s*{bare}", text)
    return bool(is_fenced or re.search(bare, prose)) or any(
        name.search(prose, opener.end(), opener.end() + _NAME_WITHIN_CHARS)
        for opener in _OPENER.finditer(prose)
    )
