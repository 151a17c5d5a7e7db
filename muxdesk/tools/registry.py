"""The built-in tools, in the order in which the model is told of them."""

from muxdesk.tools.ask_user import AskUser
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.background import BashOutput, TaskAwait, TaskList, TaskTerminate
from muxdesk.tools.commands.bash import Bash
from muxdesk.tools.commands.bash_input import BashInput
from muxdesk.tools.commands.read_log import ReadLog
from muxdesk.tools.files.patching import ApplyPatch
from muxdesk.tools.files.reading import FileRead
from muxdesk.tools.files.writing import FileEdit, FileWrite
from muxdesk.tools.search_history import SearchHistory
from muxdesk.tools.skill import LoadSkill
from muxdesk.tools.subagents.task import Task
from muxdesk.tools.todo_write import TodoWrite
from muxdesk.tools.web.fetch import WebFetch
from muxdesk.tools.web.search import WebSearch

TOOLS: tuple[type[BuiltinTool], ...] = (
    Bash,
    BashInput,
    BashOutput,
    TaskAwait,
    TaskList,
    TaskTerminate,
    ReadLog,
    FileRead,
    FileEdit,
    FileWrite,
    ApplyPatch,
    WebSearch,
    WebFetch,
    LoadSkill,
    SearchHistory,
    TodoWrite,
    AskUser,
    Task,
)
BUILTIN_TOOL_NAMES = tuple(tool.spec.name for tool in TOOLS)
NEVER_SHELVED = frozenset(tool.spec.name for tool in TOOLS if tool.never_shelved)
