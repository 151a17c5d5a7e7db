"""The text of the programs that a script runs, where they are files. Everything here blocks."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from muxdesk.workplace.checkpoints.contents import Text
from muxdesk.workplace.checkpoints.scripts import Action, actions_of, paths_in_code

_MOST_BYTES = 1 << 20
_MOST_PROGRAMS = 20
_RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_SHELL = re.compile(r"(?:ba|z|da)?sh")
_SHEBANG = re.compile(r"#!.*")


class Program(NamedTuple):
    text: str
    # The folder that it runs in.
    folder: str
    is_shell: bool

    @property
    def actions(self) -> Sequence[Action]:
        if self.is_shell:
            return actions_of(self.text, self.folder)
        return [Action("runs", hints=paths_in_code(self.text, self.folder))]


class Programs:
    """Keeps each file as it first read it, since a script may delete the program that it ran."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def run_by(self, script: str, folder: str) -> list[Program]:
        """The script itself, then its programs and theirs."""
        found = [Program(script, folder, is_shell=True)]
        # The list grows as it is read.
        for program in found:
            for action in program.actions if len(found) < _MOST_PROGRAMS else ():
                found += [each for each in self._of(action) if each.text and each not in found]
        return found

    def _of(self, action: Action) -> Iterator[Program]:
        if not action.program_words:
            return
        folder, (name, *words) = action.folder, action.program_words
        if name in _RECIPE_FILES:
            rules = "".join(self._text(folder, each) for each in _RECIPE_FILES[name])
            yield Program(_recipe(rules, words[:1]), folder, is_shell=True)
        elif name in ("npm", "pnpm", "yarn", "bun") and words:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                scripts = json.loads(self._text(folder, "package.json"))["scripts"]
                yield Program(str(scripts[words[-1]]), folder, is_shell=True)
        for word in [name] * ("/" in name) + words:
            module = word.replace(".", "/")
            files = (word, f"{module}.py", f"{module}/__main__.py")
            text = next(filter(None, (self._text(folder, each) for each in files)), "")
            shebang = _SHEBANG.match(text)
            runner = re.split(r"[\s/.]", shebang[0] if shebang else f"{name} {word}")
            is_shell = any(map(_SHELL.fullmatch, runner))
            yield Program(text[shebang.end() if shebang else 0 :], folder, is_shell)

    def _text(self, folder: str, name: str) -> str:
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
        if path not in self._texts and (text := small_text(path)):
            self._texts[path] = text
        return self._texts.get(path, "")


def small_text(path: str) -> str:
    """Empty unless that is a small text file."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_BYTES:
            text = Text.of(Path(path).read_bytes())
            return text.characters.replace("\r\n", "\n") if text else ""
    return ""


def _recipe(rules: str, goals: Sequence[str]) -> str:
    """The commands that make or just has for those goals and what they need, or for the first."""
    values = dict(re.findall(r"^(\w+)[ \t]*[:?]?=[ \t]*(.*)", rules, re.MULTILINE))
    rules = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda use: values.get(use[1], use[0]), rules)
    found = re.findall(r"^(\w[^:=\n]*):(?!=)(.*)((?:\n[ \t].*)*)", rules, re.MULTILINE)
    wanted = [*goals] or [names.split()[0] for names, _, _ in found[:1]]
    commands: list[str] = []
    # The list grows as it is read.
    for goal in wanted:
        for names, rest, body in found:
            if goal in names.split():
                needs, _, inline = rest.partition(";")
                wanted += [each for each in needs.split() if each not in wanted]
                lines = re.sub(r"^\s*[@+-]*", "", inline + body, flags=re.MULTILINE)
                commands.insert(0, lines.replace("$@", goal).replace("$$", "$"))
    return "\n".join(commands)
