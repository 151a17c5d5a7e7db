"""Finds the patch in a script that calls `apply_patch` as a program, which Codex's shell has."""

import re

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.script import Command, parse_script
from muxdesk.tools.aliases import Arguments
from muxdesk.tools.files.patch_format import BEGIN, below

_PROGRAMS = ("apply_patch", "applypatch")
_HERE_DOCUMENT = re.compile(
    r"""(?P<start>.*?)<<(?P<tabs>-?)[ \t]*(?P<quote>['"\\]?)(?P<word>[\w-]+)['"]?"""
    r"(?P<rest>[^\n]*)\n(?P<body>\s*\*\*\* Begin Patch.*\*\*\* End Patch)\s*(?:(?P=word)\s*)?",
    re.DOTALL,
)
_ALL_ESCAPED = re.compile(r'"(?:[^"\\$`]|\\.)*"', re.DOTALL)
_NOT_ALONE = (
    "apply_patch is no program here, so it cannot be part of a longer script, or be given text "
    "that bash would expand. Call the apply_patch tool with the text as `patch`, and run other "
    "commands in a call of their own."
)


def patch_in_call(tool: str, arguments: Arguments) -> Arguments | None:
    script, cwd = arguments.get("script"), arguments.get("cwd") or ""
    if tool != "bash" or not (isinstance(script, str) and isinstance(cwd, str)):
        return None
    patch = _patch_in(script) if BEGIN in script else None
    return None if patch is None else {"patch": below(cwd, patch)}


def _patch_in(script: str) -> str | None:
    if script.lstrip().startswith(BEGIN):
        return script
    # Without its body the script is short enough to parse.
    here = _HERE_DOCUMENT.fullmatch(script)
    if here and not re.search(rf"^\t*{here['word']}$", here["body"], re.MULTILINE):
        parsed = parse_script(f"{here['start']} {here['rest']}")
    else:
        here = None
    if here is None or parsed is None:
        here, parsed = None, parse_script(script)
    commands = list(parsed.commands) if parsed else []
    words = [each.words for each in commands]
    match words:
        case [("bash" | "sh", "-c" | "-lc", inner)] if _is_literal(commands[0]):
            return _patch_in(inner)
    if not any(each.unwrapped().program in _PROGRAMS for each in commands):
        return None
    is_literal = all(map(_is_literal, commands))
    if not (parsed and parsed.plain and is_literal) or "||" in script.partition(BEGIN)[0]:
        raise MuxdeskError(_NOT_ALONE)
    while words[0][0] == "set":
        del words[0]
    folder = words.pop(0)[1] if words[0][0] == "cd" and len(words[0]) == 2 else ""
    match words:
        case [(program, patch)] if program in _PROGRAMS and not here:
            return below(folder, patch)
        case [(program,)] | [("cat",), (program,)] if program in _PROGRAMS and here:
            return below(folder, _body(here))
    raise MuxdeskError(_NOT_ALONE)


def _is_literal(command: Command) -> bool:
    """Whether bash would expand none of its words."""
    return all(map(_ALL_ESCAPED.fullmatch, command.written_words[command.literal :]))


def _body(here: re.Match[str]) -> str:
    """`$x` stays as it is even without quotes, as in Codex. But then `\\$` has two meanings."""
    if not here["quote"] and re.search(r"\\[$`]", here["body"]):
        raise MuxdeskError(_NOT_ALONE)
    return re.sub(r"(?m)^\t+", "", here["body"]) if here["tabs"] else here["body"]
