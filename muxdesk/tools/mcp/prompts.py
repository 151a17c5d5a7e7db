"""A server's prompt as a slash command: its arguments from the words typed after its name."""

import re

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.mcp import McpPrompt

_WORD = re.compile(r'(?:(?P<name>[\w-]+)=)?(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+))')


def prompt_arguments(prompt: McpPrompt, typed: str) -> dict[str, str]:
    """In order, or as `name=value`. The last one takes the rest as it was typed."""
    left = [name for name, _ in prompt.arguments]
    values = {}
    for word in _WORD.finditer(typed):
        value = word["bare"] or word["quoted"]
        if not left:
            raise MuxdeskError(
                f"{prompt.name} takes no more arguments than: {prompt.hint or 'none'}"
            )
        if word["name"] in left:
            left.remove(word["name"])
            values[word["name"]] = value
        elif len(left) == 1 and typed[word.end() :].strip():
            values[left.pop()] = typed[word.start() :].strip()
            break
        else:
            values[left.pop(0)] = word[0] if word["name"] else value
    if missing := [name for name, required in prompt.arguments if required and name in left]:
        raise MuxdeskError(f"{prompt.name} needs {' and '.join(missing)}: {prompt.hint}")
    return values
