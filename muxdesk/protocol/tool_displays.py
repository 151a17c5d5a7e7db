"""How the calls of each tool are shown."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from muxdesk.base.records import record
from muxdesk.conversation.parts import ToolCall

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Delete|Update) File|Move to):(.+)", re.MULTILINE)


@record
class Display:
    icon: str
    label: str
    # The argument that says what a call works on. None shows all of them.
    subject: str | None = None
    # What an opened row shows of the call: its arguments, its subject as a script, or its diff.
    body: Literal["arguments", "script", "diff"] = "arguments"
    # An argument in which the model may give the call a better label.
    label_argument: str = ""
    # Its heading in the Tools menu.
    group: str = "Commands"


# The built-in tools, in the order of the Tools menu.
DISPLAYS = {
    "bash": Display("terminal", "Bash", "script", "script", label_argument="display_name"),
    "bash_input": Display("terminal", "Send input", "text"),
    "bash_output": Display("terminal", "Check output", "process_id", group="Background jobs"),
    "task_await": Display("clock", "Wait for tasks", "task_ids", group="Background jobs"),
    "task_list": Display("activity", "List tasks", group="Background jobs"),
    "task_terminate": Display("stop", "Stop tasks", "task_ids", group="Background jobs"),
    "read_log": Display("log", "Read log", "log_id"),
    "file_read": Display("file-text", "Read", "path", group="Files"),
    "file_edit": Display("edit", "Edit", "path", "diff", group="Files"),
    "file_write": Display("edit", "Write", "path", "diff", group="Files"),
    "apply_patch": Display("edit", "Patch", "patch", "diff", group="Files"),
    "web_search": Display("search", "Search the web", "query", group="Looking things up"),
    "web_fetch": Display("globe", "Fetch", "url", group="Looking things up"),
    "skill": Display("book", "Skill", "name", group="Looking things up"),
    "search_history": Display("search", "Search history", group="Looking things up"),
    "todo_write": Display("checklist", "Update to-do list", "", group="Planning"),
    "ask_user": Display("help", "Question", "question", group="Planning"),
    "task": Display(
        "subagent", "Sub-agent", "prompt", label_argument="display_name", group="Sub-agents"
    ),
}


# A call that an agent made with a tool of its own is named by this and its kind.
OWN_PREFIX = "agent_"
_OWN_ICONS = {"edit": "edit", "execute": "terminal", "read": "file-text", "fetch": "globe"}


def display_for(name: str) -> Display:
    """Any other name is an MCP server's tool, or one that the model made up."""
    if (kind := name.removeprefix(OWN_PREFIX)) != name:
        word = {"execute": "command", "other": "tool"}.get(kind, kind.replace("_", " "))
        body: Any = {"edit": "diff", "execute": "script"}.get(kind, "arguments")
        return Display(_OWN_ICONS.get(kind, "plug"), f"Agent's {word}", "subject", body)
    return DISPLAYS.get(name) or Display("plug", name or "Tool")


def subject_of(name: str, arguments: Mapping[str, Any]) -> Any:
    """What a call works on. Raises KeyError if its display or its arguments do not say."""
    subject = arguments[display_for(name).subject or ""]
    return ", ".join(patched_paths(str(subject))) if name == "apply_patch" else subject


def patched_paths(patch: str) -> list[str]:
    return list(dict.fromkeys(map(str.strip, _PATCHED.findall(patch))))


def shown_request(call: ToolCall) -> tuple[str, str]:
    """What the call asks for in full, as a script or else as its arguments, and that language."""
    display = display_for(call.name)
    try:
        arguments = json.loads(call.arguments)
        pretty = json.dumps(arguments, indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return call.arguments, ""
    if display.body == "script" and isinstance(script := arguments.get(display.subject), str):
        return script, "bash"
    if call.name == "apply_patch" and isinstance(patch := arguments.get("patch"), str):
        return patch, "diff"
    return pretty if arguments else "", "json"
