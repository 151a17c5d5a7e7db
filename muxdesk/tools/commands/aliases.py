"""What other programs call the tools for commands, and their arguments."""

import json
import shlex
from contextlib import suppress
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.tools.aliases import TIMEOUTS, Aliases, Arguments, label, milliseconds, timeout
from muxdesk.tools.arguments import quote

_SHELLS = ("bash", "sh")


def _script(value: Any, given: Arguments) -> Arguments:
    words = value
    if isinstance(value, str) and value.startswith('["'):
        with suppress(ValueError, RecursionError):
            words = json.loads(value, strict=False)
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        return {"script": value}
    match words:
        case [shell, "-c" | "-lc" | "-cl", script] | [shell, "-l", "-c", script] if _is_bash(shell):
            return {"script": script}
        case [script]:
            return {"script": script}
    if any(word in ("|", "&&", "||") for word in words):
        raise MuxdeskError("A list of words cannot hold a pipe, && or ||. Give `script` as text.")
    return {"script": shlex.join(words)}


def _is_bash(program: Any) -> bool:
    return str(program).rpartition("/")[2] in _SHELLS


def _shell(value: Any, given: Arguments) -> Arguments:
    if not _is_bash(value):
        raise MuxdeskError(f"Scripts run in bash. To use {quote(value)}, start it in the script.")
    return {}


def _sandbox(value: Any, given: Arguments) -> Arguments:
    return {} if value == "use_default" else {"outside_sandbox": True}


def _no_wait(value: Any, given: Arguments) -> Arguments:
    return {"timeout_secs": 0} if value is False else {}


def _wait(value: Any, given: Arguments) -> Arguments:
    return {} if given.get("block") is False else timeout(value, given)


_SEARCH = "Search with bash, as in `rg -n PATTERN PATH` or `grep -rn PATTERN PATH`."
_FIND = "List files with bash, as in `ls PATH`, `rg --files -g '*.py'` or `find . -name '*.py'`."
_IDS = ("task_id", "process_id", "bash_id", "shell_id", "session_id", "id")

BASH = Aliases(
    names=(
        *("shell", "shell_command", "local_shell", "exec_command", "container.exec"),
        *("run_shell_command", "run_command", "execute_command", "execute_bash"),
    ),
    arguments={
        **dict.fromkeys(("script", "command", "cmd"), _script),
        **dict.fromkeys(("workdir", "working_directory", "dir_path", "directory"), "cwd"),
        **TIMEOUTS,
        **dict.fromkeys(("is_background", "background"), "run_in_background"),
        "description": label,
        "shell": _shell,
        "tty": "interactive",
        "dangerously_disable_sandbox": "outside_sandbox",
        "with_escalated_permissions": "outside_sandbox",
        "sandbox_permissions": _sandbox,
    },
    ignored=("yield_time_ms", "max_output_tokens", "login", "justification", "prefix_rule"),
    instead_of={
        **dict.fromkeys(("grep", "grep_search", "grep_files", "search_file_content"), _SEARCH),
        **dict.fromkeys(("glob", "find", "ls", "list", "list_dir", "list_directory"), _FIND),
        "exec": "Nothing here runs JavaScript. Call bash and the other tools directly.",
    },
)
BASH_OUTPUT = Aliases(
    arguments={**dict.fromkeys(_IDS, "process_id"), **TIMEOUTS, "yield_time_ms": milliseconds},
    ignored=("max_output_tokens",),
)
BASH_INPUT = Aliases(
    names=("write_stdin",),
    arguments={
        **dict.fromkeys(_IDS, "process_id"),
        **dict.fromkeys(("chars", "input"), "text"),
        **TIMEOUTS,
        "yield_time_ms": milliseconds,
    },
    ignored=("max_output_tokens",),
)
TASK_AWAIT = Aliases(
    names=("task_output",),
    arguments={
        **dict.fromkeys((*_IDS, "ids"), "task_ids"),
        **TIMEOUTS,
        "timeout": _wait,
        "block": _no_wait,
    },
)
TASK_TERMINATE = Aliases(
    names=("task_stop", "kill_shell", "kill_bash"),
    arguments=dict.fromkeys((*_IDS, "ids"), "task_ids"),
)
