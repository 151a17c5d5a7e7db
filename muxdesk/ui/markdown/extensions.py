"""What models write beyond CommonMark, as rules for the parser. It loads with the parser."""

import re

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Scanned
from markdown_it.token import Token
from markdown_it.utils import EnvType

from muxdesk.ui.markdown import maths
from muxdesk.ui.markdown.styled import EAST_ASIAN

_FOOTNOTE = re.compile(r"\[\^([^\s\[\]]{1,60})\]")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_CODE_OR_ESCAPE = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|\\\|")
_BAR = re.compile(r"(?<!\\)\|")
_TIP_CHARS = 300


def extend(markdown: MarkdownIt) -> None:
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    markdown.block.ruler.after("fence", "display", _display, {"alt": interrupts})
    markdown.block.ruler.before("reference", "footnote", _footnote, {"alt": interrupts})
    markdown.inline.ruler.before("escape", "formula", _formula)
    markdown.inline.ruler.before("link", "footnote_mark", _footnote_mark)
    markdown.inline.ruler.before("autolink", "cell_break", _cell_break)


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Models leave the bar in `a | b` unescaped. The standard then drops the row's last cells."""
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    rows: dict[int, list[Token]] = {}
    for token in state.tokens[first:]:
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(token)
    for number, cells in rows.items():
        line = _line(state, number).strip().removeprefix("|")
        line = line if line.endswith("\\|") else line.removesuffix("|")
        if len(_BAR.findall(line)) >= len(cells):
            for cell, text in zip(cells, _cells(line, len(cells)), strict=True):
                cell.content = text.strip().replace("\\|", "|")
    return True


def _cells(line: str, most: int) -> list[str]:
    """Split at the bars outside code and formulas. What is still left over shares the last."""
    cells: list[str] = []
    start = at = 0
    while at < len(line) and len(cells) < most - 1:
        if line[at] == "|":
            cells.append(line[start:at])
            start = at + 1
        code = _CODE_OR_ESCAPE.match(line, at)
        formula = maths.formula_at(line, at, len(line)) if line[at] in "$\\" else None
        at = code.end() if code else formula or at + 1
    return [*cells, line[start:].rstrip("| "), *[""] * most][:most]


def _display(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Its lines are not Markdown, though they may start with - or be a lone =."""
    first = _line(state, start)
    if state.is_code_block(start) or not maths.opens_display(first):
        return False
    if silent:
        return True
    closer, lines = maths.closer_of(first), [first]
    closed = closer in first[2:]
    # TeX allows no blank line in a formula, so one that never closes cannot swallow the reply.
    for number in range(start + 1, end):
        if closed or state.isEmpty(number) or state.sCount[number] < state.blkIndent:
            break
        lines.append(_line(state, number))
        closed = closer in lines[-1]
    state.line = start + len(lines)
    token = state.push("display", "", 0)
    tex, found, after = "\n".join(lines)[2:].partition(closer)
    token.map, token.content = [start, state.line], first[:2] + tex + found
    token.meta = {"closed": closed, "after": after.strip()}
    return True


def _footnote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """It stays where it was written, and its marks find it among the link references."""
    line = _line(state, start)
    found = _FOOTNOTE.match(line)
    if found is None or not line.startswith(":", found.end()) or state.is_code_block(start):
        return False
    if silent:
        return True
    first, number = len(state.tokens), start
    # Indented paragraphs after it belong to it.
    while number == start or (number < end and state.sCount[number] >= state.blkIndent + 4):
        paragraph(state, number, end, silent)
        number = state.skipEmptyLines(state.line)
    text = "\n".join(each.content for each in state.tokens[first:] if each.type == "inline")
    del state.tokens[first:]
    token = state.push("footnote", "", 0)
    token.map, token.content = [start, state.line], text[found.end() + 1 :].strip()
    references = state.env["references"]
    count = sum(label.startswith(" ^") for label in references)
    shown = found[1] if found[1].isdecimal() and len(found[1]) < 4 else str(count + 1)
    entry = {"href": token.content[:_TIP_CHARS], "title": shown, "map": token.map}
    token.info = references.setdefault(_key(found[1]), entry)["title"]
    return True


def _key(label: str) -> str:
    # No link's label starts with a space.
    return f" ^{label.casefold()}"


def _footnote_mark(state: StateInline, silent: bool) -> bool:
    """Without its note it stays as typed, as the [^a-z] of a pattern must."""
    found = _FOOTNOTE.match(state.src, state.pos, state.posMax)
    if found is None or (note := state.env["references"].get(_key(found[1]))) is None:
        return False
    if not silent:
        token = state.push("footnote_mark", "", 0)
        token.content, token.info = f"[{note['title']}]", note["href"]
    state.pos = found.end()
    return True


def _formula(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    if (end := maths.formula_at(state.src, state.pos, state.posMax)) is None:
        return False
    if not silent:
        state.push("formula", "", 0).content = state.src[state.pos : end]
    state.pos = end
    return True


def _cell_break(state: StateInline, silent: bool) -> bool:
    """A table's cell has no other way to break a line."""
    found = _BREAK.match(state.src, state.pos, state.posMax) if state.env.get("cell") else None
    if found is None:
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


class _EastAsianState(StateInline):
    """CommonMark wants a space between punctuation's ** and a word. These scripts have none."""

    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:  # noqa: N803
        scanned = super().scanDelims(start, canSplitWord)
        before, after = self.src[start - 1 : start], self.src[start + scanned.length :][:1]
        between_letters = canSplitWord and before.strip() and after.strip()
        if between_letters and re.search(EAST_ASIAN, before + after):
            return Scanned(True, True, scanned.length)
        return scanned


class InlineParser(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = _EastAsianState(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens
