"""A bash script as the commands that it runs, for approvals and for telling a deliberate read."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from muxdesk.base.records import record

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SCRIPT_BYTES = 64 * 1024
_MAX_PARSE_SECS = 0.1

# `(?>(?:…)*)` stands for a possessive group, which matches wrongly before Python 3.11.5.
_VARIABLE = r"\$(?:[A-Za-z_]\w*+|\{[A-Za-z_]\w*\}|\?)"
_QUOTED = rf"""'[^']*'|"(?>(?:[^"\\`$]|\\.|{_VARIABLE}|\$(?=[" |)]|\\[^\n]))*)\""""
# Bash runs nothing while it expands a word of this form.
_INERT_WORD = re.compile(
    rf"""(?!#)(?>(?:[^\s\\'"`$;&|<>()]|\\[^\n]|{_QUOTED}|{_VARIABLE})+)""", re.DOTALL
)
_PIECE = re.compile(r"""'([^']*)'|"((?>(?:[^"\\]|\\.)*))"|\\(.)|([^'"\\]+|.)""", re.DOTALL)
# Within double quotes. A `$` that ends a pattern, as in "a$" or "a$|b", stays as it is.
_SUBSTITUTES = re.compile(r"`|\$(?![ |)]|\\[^\n]|\Z)")
_BLANKS = re.compile(r"(?:\\\n)*[ \t](?:[ \t]|\\\n)*")
_SPACE = r"(?>(?:[ \t\n]|(?<=[ \t])\\\n|(?<![^ \t\n])#[^\n]*+)*)"
_BETWEEN_COMMANDS = re.compile(rf"(?>(?:[ \t]++(?:\\\n|#[^\n]*+)?)*)(?:;|&&|\|\||\|&?|\n){_SPACE}")
_OPENING = re.compile(_SPACE)
_CLOSING = re.compile(rf"(?!#)[ \t]*;?{_SPACE}")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null")
_STDOUT_REDIRECT = re.compile(r"(?:1|&)?>(?!&[12]\b)")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_KEYWORD = re.compile(
    r"!|\[\[|\]\]|[{}]|case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|until"
    r"|while|[A-Za-z_]\w*(?:\[.*|\+?=.*)",
    re.DOTALL,
)
# Programs that run their arguments as a command, and their options that take a value.
_WRAPPERS = {
    "builtin": (),
    "command": (),
    "doas": ("-u", "-C"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "exec": ("-a",),
    "nice": ("-n", "--adjustment"),
    "nohup": (),
    "stdbuf": ("-i", "-o", "-e"),
    "sudo": ("-u", "-g", "-C", "-D", "-h", "-p", "-R", "-T", "-U", "--user", "--group"),
    "time": ("-f", "-o"),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
}


@record
class Command:
    # Without their quotes. Variables, globs and substitutions stay as they were written.
    words: tuple[str, ...]
    # How many of the first words reach the program exactly as they stand in `words`.
    literal: int = 0
    # Such as "CI=1".
    assignments: tuple[str, ...] = ()
    # As written, such as "2>&1" or "< input.txt". A here-document is "<<".
    redirects: tuple[str, ...] = ()
    # Those of `words` that bash may turn into something else.
    expanding_words: tuple[str, ...] = ()
    # With their quotes.
    written_words: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        """The program's name without its folder."""
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def hides_output(self) -> bool:
        return any(_STDOUT_REDIRECT.match(redirect) for redirect in self.redirects)

    @property
    def edits_in_place(self) -> bool:
        flags = (re.match(r"-[anErszpl0]*i|--in-place", word) for word in self.words[1:])
        return self.program in ("sed", "gsed", "perl") and any(flags)

    def with_variables(self, values: Mapping[str, str]) -> "Command":
        """With those filled in whose values bash would neither split nor expand further."""

        def value(found: re.Match[str]) -> str:
            known = values.get(found[0].strip("${}"), "") if found[0][0] == "$" else ""
            return known if re.fullmatch(r"[\w./:@%+,=-]+", known) else found[0]

        def filled(piece: re.Match[str]) -> str:
            return piece[0] if piece[0][0] == "'" else re.sub(rf"\\.|{_VARIABLE}", value, piece[0])

        written = [_PIECE.sub(filled, word) for word in self.written_words]
        return _of_words(written, self.assignments, self.redirects)

    def unwrapped(self) -> "Command":
        """The command that `sudo`, `env`, `timeout` and their like run in the end."""
        command = self
        while (valued := _WRAPPERS.get(command.program)) is not None:
            words, index = command.words, 1
            while index < len(words) and re.match(r"-|\w+=", words[index]):
                index += 2 if words[index] in valued else 1
            index += command.program == "timeout"
            if index >= len(words) or words[:2] in (("command", "-v"), ("command", "-V")):
                break
            command = replace(command, words=words[index:], literal=max(command.literal - index, 0))
        return command


Pipeline = tuple[Command, ...]


@record
class Script:
    # In the order written, also from inside loops, conditions and groups. Commands inside a
    # substitution are left out, since their output is not the script's.
    pipelines: tuple[Pipeline, ...]
    # True if `commands` is certainly all that the script does: they are joined only by `;`, `&&`,
    # `||`, `|` and line breaks, set no variable, substitute nothing, and redirect only between
    # stdout, stderr and /dev/null.
    plain: bool

    @property
    def commands(self) -> tuple[Command, ...]:
        return tuple(command for pipeline in self.pipelines for command in pipeline)


@lru_cache(maxsize=16)
def parse_script(text: str) -> Script | None:
    """None for a syntax error, and for a script too long or too deeply nested to judge."""
    source = text.encode(errors="replace")
    root = _parse(source) if len(source) <= MAX_SCRIPT_BYTES else None
    if root is None or root.has_error:
        return None
    try:
        pipelines = _pipelines(root)
    except RecursionError:
        return None
    return Script(
        pipelines=tuple(tuple(_command(nodes) for nodes in pipeline) for pipeline in pipelines),
        plain=not _CONTROL.search(text)
        and _is_plain(source, [nodes for pipeline in pipelines for nodes in pipeline]),
    )


def _parse(source: bytes) -> "Node | None":
    from tree_sitter import Parser

    parser = Parser(_bash())
    # Recovery from a syntax error can be quadratic, and it holds the interpreter throughout.
    deadline = time.thread_time() + _MAX_PARSE_SECS
    try:
        parser.parse(
            lambda start, _: source[start : start + 1024],
            progress_callback=lambda _, __: time.thread_time() > deadline,
        )
    except ValueError:
        return None
    # Only a parse through a callback can be cut short, but its nodes are slow to give their text.
    return parser.parse(source).root_node


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _pipelines(node: "Node") -> list[list[list["Node"]]]:
    """Each pipeline as its commands, and each command as its words and redirects."""
    if node.type == "command":
        return [[node.named_children]]
    if node.type in _SUBSTITUTIONS:
        return []
    found: list[list[list[Node]]] = []
    for child in node.named_children:
        if child.type.endswith("_redirect") and found:
            # The grammar hangs a redirect on the whole list; bash gives it to the last command.
            found[-1][-1].append(child)
        inner = _pipelines(child)
        if found and inner and (node.type == "pipeline" or _pipes_on(child)):
            found[-1] += inner.pop(0)
        found += inner
    return found


def _pipes_on(node: "Node") -> bool:
    """In `cat <<EOF | wc`, the grammar puts the rest of the pipeline inside the redirect."""
    return node.type == "heredoc_redirect" and any(c.type == "pipeline" for c in node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _command(nodes: list["Node"]) -> Command:
    words, assignments, redirects = [], [], []
    for node in nodes:
        if node.type == "variable_assignment":
            assignments.append(_text(node))
        elif node.type.endswith("_redirect"):
            redirects.append("<<" if node.type == "heredoc_redirect" else _text(node))
        else:
            words.append(_text(node))
    return _of_words(words, tuple(assignments), tuple(redirects))


def _of_words(
    written: list[str], assignments: tuple[str, ...], redirects: tuple[str, ...]
) -> Command:
    words = [_unquote(word) for word in written]
    literal = next((i for i, (_, expands) in enumerate(words) if expands), len(words))
    return Command(
        tuple(word for word, _ in words),
        literal,
        assignments,
        redirects,
        tuple(word for word, expands in words if expands),
        tuple(written),
    )


def _unquote(word: str) -> tuple[str, bool]:
    """The word without quotes, and whether bash may expand it into something else."""
    pieces, expands = [], word.startswith("~")
    for single, double, escaped, bare in _PIECE.findall(word):
        # Braces with no comma, as in `HEAD@{1}`, stay as they are.
        expands |= bool(
            re.search(r"[$`*?\[]|\{(?!\w*\})|[=:]~", bare) or _SUBSTITUTES.search(double)
        )
        double = re.sub(r'\\(?:\n|([$`"\\]))', r"\1", double)
        pieces.append(single + double + escaped.replace("\n", "") + bare)
    return "".join(pieces), expands


def _is_plain(source: bytes, commands: list[list["Node"]]) -> bool:
    """Accounts for every byte, because the grammar and bash disagree in places.

    The grammar reads a line that starts with a backslash as more arguments of the line before,
    and splits a word at a line continuation.
    """
    if not commands or not all(commands):
        return False
    for nodes in commands:
        if nodes[0].type != "command_name" or _KEYWORD.fullmatch(_text(nodes[0])):
            return False
        for node in nodes:
            form = _HARMLESS_REDIRECT if node.type.endswith("_redirect") else _INERT_WORD
            if not form.fullmatch(_text(node)):
                return False
    return all(
        form.fullmatch(source[start:end].decode(errors="replace"))
        for form, start, end in _gaps(commands, len(source))
    )


def _gaps(commands: list[list["Node"]], size: int) -> Iterator[tuple[re.Pattern[str], int, int]]:
    yield _OPENING, 0, commands[0][0].start_byte
    for nodes in commands:
        for left, right in pairwise(nodes):
            yield _BLANKS, left.end_byte, right.start_byte
    for before, after in pairwise(commands):
        yield _BETWEEN_COMMANDS, before[-1].end_byte, after[0].start_byte
    yield _CLOSING, commands[-1][-1].end_byte, size
