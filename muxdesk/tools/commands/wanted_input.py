"""Tells from a plain command's last words that it wanted input, which it cannot be given.

No system reports a read of /dev/null, so this is a guess, and only ever adds a note.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from muxdesk.base.script import Command, parse_script
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.conversation.sessions import Session
from muxdesk.logs.reader import read_bytes
from muxdesk.shell.task import Task
from muxdesk.shell.terminal import attended
from muxdesk.tools.read_only import only_reads

_TAIL_BYTES = 4096
_MOST_LINES, _LAST_LINES = 60, 12
_SCRIPT_BYTES = 64 * 1024
_END_OF_INPUT = re.compile(
    r"EOFError(?:: EOF when|$)|BdbQuit$|NoSuchElementException: No line|force closed the prompt"
)
_NO_TERMINAL = re.compile(
    r"(?i)\b(?:not|\w+n't|non|no|failed|without|requires?|needs?|must)\b.{0,30}\b(?:tty|terminal)\b"
    r"|\b(?:tty|terminal)\b.{0,12}\b(?:required|needed|disabled|not available)"
    r"|/dev/tty\b.*(?:no such device|not configured)|inappropriate ioctl|\bENOTTY\b"
    r"|(?:open|opening|initialize) (?:the )?terminal|raw ?mode is not"
    r"|non-?interactive (?:mode|sh|env|se)"
    r"|(?:not|requires?)(?: running)?(?: in| an?)* interactive|problem with the editor"
    r"|(?:reading|read) (?:from )?(?:input|stdin|password|line|prompt)\b.{0,20}\bEOF"
    r"|^(?:error: )?EOF$"
)
# A question with its choices, a debugger's or an interpreter's prompt, or a question that stops
# after a space. No answer follows, or only word of giving up.
_PROMPT = re.compile(
    r"(?:(?i:[\[(]y(?:es)?[/,|]no?\b[^\])]{0,40}[\])])[?: ]*|^\(\w{2,12}\+*\) |^[\w.-]{0,20}>{1,3} "
    r"|\w\? |(?i:press (?:enter|return|any key)\b.{0,40}))(?i:quit|abort(?:ed)?[.!]?)?$"
    r"|: Abort(?:ed)?[.!]$"
)
# The clearest of those count also where the script went on to other commands.
_PASSED_PROMPT = re.compile(
    r"(?i:[\[(]y(?:es)?[/,|]no?\b[^\])]{0,40}[\])])[?:]? $|^\((?:Pdb|gdb)\) $"
)
_FIELD = re.compile(r"\w.*(?:[:?>\u203a]|: \(.*\)|\]) $|(?i:password.*:)$")
# A menu or a text field hides the cursor, or moves it, and marks its question.
_DRAWS = re.compile(rb"\x1b\[(?:\?25l|\d+G)")
_QUESTION = re.compile(r"\s*[?\u25c6] +\S|\*  \S")
# These print no prompt unless they read from a terminal.
_SHELL_READ = re.compile(r"(?m)(?:^|;|&&|\bif|\bthen) *(?:read\b[^<\n]*$|select \w+ in\b)")
_INTERPRETER = re.compile(r"(?:i?python|pypy|lua)[\d.]*|node|irb|(?:ba|z)?sh|psql|mysql|sqlite3|bc")
_GAVE_UP = re.compile(r"(?i)\b(?:abort|cancel)")
_FEEDERS = ("yes", "printf", "echo", "cd", "export", "set", "sleep", "seq")


def advice(session: Session) -> str:
    if attended.is_available() and (session.tools is None or "bash_input" in session.tools):
        return "Run it with interactive: true, or give it the answers as options."
    return "Give it the answers as options, or through a pipe."


def wanted_input(task: Task, folder: Path) -> bool:
    """Of a command that has ended."""
    tail, script = _tail(task), task.job.script
    lines, failed = _last_lines(tail), bool(task.report.exit_code)
    if any(map(_END_OF_INPUT.search, lines[-_LAST_LINES if failed else -2 :])) or (
        failed and any(map(_NO_TERMINAL.search, lines[-_LAST_LINES:]))
    ):
        return not all(map(_only_prints, _commands(script)))
    if _ends_at_a_prompt(tail, lines, script, failed):
        return bool(_given_no_input(script))
    if not lines and _INTERPRETER.fullmatch(script.strip()):
        return True
    gave_up = task.report.size < _TAIL_BYTES and (failed or _GAVE_UP.search("".join(lines[-1:])))
    if "read" not in script and not gave_up:
        return False
    return any(_is_silent_read(each, folder, bool(gave_up)) for each in _given_no_input(script))


def stands_at_a_prompt(task: Task) -> bool:
    """Of a command that runs on. It takes a clearer sign, since the wait for it ends."""
    tail = _tail(task)
    is_prompt = not tail.endswith(b"\n") and any(map(_PROMPT.search, _last_lines(tail)[-1:]))
    return is_prompt and bool(_given_no_input(task.job.script))


def _tail(task: Task) -> bytes:
    size = task.report.size
    return read_bytes(task.log, max(size - _TAIL_BYTES, 0), size) if size else b""


def _last_lines(tail: bytes) -> list[str]:
    lines = (render_line(decode_line(each))[-300:] for each in tail.split(b"\n")[-_MOST_LINES:])
    return [line for line in lines if line.strip()]


def _ends_at_a_prompt(tail: bytes, lines: list[str], script: str, failed: bool) -> bool:
    if not lines:
        return False
    if any(map(_PROMPT.search, lines[-3:] if failed else lines[-1:])):
        return True
    if any(map(_PASSED_PROMPT.search, lines)) or (
        _DRAWS.search(tail) and any(map(_QUESTION.match, lines))
    ):
        return True
    # A label that the script prints itself, as with `printf 'Total: '`, is no question.
    is_own = lines[-1].strip() in script
    return not (is_own or tail.endswith(b"\n")) and _FIELD.search(lines[-1]) is not None


def _commands(script: str) -> tuple[Command, ...]:
    parsed = parse_script(script)
    return parsed.commands if parsed else (Command(("unknown",)),)


def _only_prints(command: Command) -> bool:
    return not command.words or command.program in _FEEDERS or only_reads(command)


def _given_no_input(script: str) -> list[Command]:
    """The commands that could ask, and that no pipe or redirect feeds."""
    parsed = parse_script(script)
    firsts = [pipeline[0] for pipeline in parsed.pipelines] if parsed else _commands(script)
    has_fed_group = re.search(r"\bwhile\b[^;\n]*\bread\b|\|\s*[{(]|[})]\s*<|exec\s*<", script)
    return [
        each
        for each in firsts
        if not (_only_prints(each) or any(r.lstrip("0").startswith("<") for r in each.redirects))
        and not (each.program == "read" and has_fed_group)
    ]


def _is_silent_read(command: Command, folder: Path, gave_up: bool) -> bool:
    if command.program == "read":
        return not any(re.fullmatch(r"-\w*[ut]", word) for word in command.words)
    is_shell = re.fullmatch(r"(?:ba|z|da)?sh", command.program)
    name = command.words[1] if is_shell and command.words[1:] else command.words[0]
    with suppress(OSError, ValueError):
        if gave_up and (is_shell or "/" in name) and os.path.isfile(path := folder / name):
            with open(path, "rb") as file:
                source = file.read(_SCRIPT_BYTES).decode(errors="replace")
            is_script = is_shell or re.match(r"#!.*sh\b", source)
            return bool(is_script and _SHELL_READ.search(source))
    return False
