"""The `todo_write` tool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypedDict, get_args

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.codec import to_plain
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Todo, TodoStatus
from muxdesk.tools.aliases import Aliases, Arguments
from muxdesk.tools.arguments import quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext

MAX_ITEMS = 100
MAX_CHARS = 500
_STATUSES: tuple[TodoStatus, ...] = get_args(TodoStatus)
# Models bring these words from other tools' lists.
_SYNONYMS = {
    "todo": "pending",
    "doing": "in_progress",
    "active": "in_progress",
    "done": "completed",
}


class _Item(TypedDict):
    """What the model is asked for. `_todo` also accepts its near misses."""

    content: Annotated[str, "One step."]
    status: Annotated[TodoStatus, "Keep one in progress."]


def _standing(value: Any, given: Arguments) -> Arguments:
    """Other programs keep a cancelled step in the list."""
    if isinstance(value, list):
        value = [x for x in value if not (isinstance(x, dict) and x.get("status") == "cancelled")]
    return {"todos": value}


class TodoWrite(BuiltinTool):
    effect = "none"
    never_shelved = True
    name = "todo_write"
    description = (
        "Replace the to-do list that the user sees. Use it for work of 3 steps or more, and keep "
        "it current."
    )
    aliases = Aliases(
        names=("write_todos", "update_plan"),
        arguments=dict.fromkeys(("todos", "plan"), _standing),
        instead_of=dict.fromkeys(
            ("todo_read", "task_create", "task_update"), "Send the whole list with todo_write."
        ),
    )

    @record
    class Arguments:
        todos: Annotated[Sequence[_Item], "The whole list."]

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        if len(arguments.todos) > MAX_ITEMS:
            raise MuxdeskError(f"The list holds at most {MAX_ITEMS} items. Join some of them.")
        todos = tuple(map(_todo, arguments.todos))
        self.kit.host.show_todos(todos)
        done = sum(todo.status == "completed" for todo in todos)
        text = f"Saved: {done} of {len(todos)} done." if todos else "The list is cleared."
        return replace(context.result(text), details={"todos": to_plain(todos)})


def _todo(item: object) -> Todo:
    fields = item if isinstance(item, dict) else {"content": item}
    content = next(filter(None, map(fields.get, ("content", "text", "step", "description"))), "")
    content = " ".join(content.split()) if isinstance(content, str) else ""
    if not 0 < len(content) <= MAX_CHARS:
        raise MuxdeskError(
            f"The list is unchanged: {quote(item)} needs `content` of 1 to {MAX_CHARS} characters."
        )
    word = "_".join(str(fields.get("status") or "pending").lower().replace("-", " ").split())
    for status in _STATUSES:
        if status == _SYNONYMS.get(word, word):
            return Todo(content, status)
    raise MuxdeskError(
        f"The list is unchanged: a status is one of {', '.join(_STATUSES)}, not {quote(word)}."
    )
