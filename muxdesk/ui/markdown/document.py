"""Parses a growing Markdown text at a cost that follows what is new, not what is there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from muxdesk.base.records import record
from muxdesk.ui.markdown.nodes import (
    BULLET,
    CHECKED,
    UNCHECKED,
    AlertKind,
    AlertTitle,
    Code,
    Container,
    Maths,
    Nesting,
    Node,
    Prose,
    Rule,
    Table,
)
from muxdesk.ui.markdown.parser import parser

if TYPE_CHECKING:
    from markdown_it.token import Token


@record
class _Leaf:
    node: Node
    line: int
    # Where its top-level block or list item starts, and that item's number if it has one.
    root_line: int
    root_number: int | None
    # A fence's or table's first line that may be held back, and how many follow from there.
    body: tuple[int, int] = (0, 0)


class MarkdownDocument:
    """Only the tail is parsed again: the last top-level block or list item.

    If that ends in a code fence or a table, the finished lines of its body are held back too.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.references: dict[str, Any] = {}
        # The nodes before this index can no longer change.
        self.settled = 0
        self._settled_references: dict[str, Any] = {}
        self._tail = ""
        self._tail_number: int | None = None
        self._after_return = False
        # By the line in the tail on which their fence or table starts.
        self._held: dict[int, tuple[Any, ...]] = {}

    def extend(self, more: str) -> None:
        if not more:
            return
        split_line_end = self._after_return and more[0] == "\n"
        self._after_return = more[-1] == "\r"
        more = more[split_line_end:].replace("\r\n", "\n").replace("\r", "\n")
        self._tail += more.replace("\0", "\ufffd")

        tokens: list[Token] = []
        env: dict[str, Any] = {"references": dict(self._settled_references)}
        parser().block.parse(self._tail, parser(), env, tokens)
        self.references = env["references"]
        leaves = list(_Flattener(self._tail_number).leaves(tokens))
        self.nodes[self.settled :] = [self._with_held(leaf) for leaf in leaves]
        if leaves:
            self._shorten_tail(leaves)

    def _with_held(self, leaf: _Leaf) -> Node:
        node, held = leaf.node, self._held.get(leaf.line)
        if held and isinstance(node, Code):
            return replace(node, lines=held + node.lines)
        if held and isinstance(node, Table):
            return replace(node, rows=node.rows[:1] + held + node.rows[1:])
        return node

    def _shorten_tail(self, leaves: list[_Leaf]) -> None:
        lines = self._tail.split("\n")
        finished = len(lines) - 1
        # A block is sure to start where it does once two of its lines are whole: the second
        # decides whether the first is a table's header.
        sure = [leaf for leaf in leaves if leaf.root_line + 2 <= finished]
        self._hold_body(leaves[-1], lines)
        if sure and (cut := sure[-1].root_line):
            self.settled += sum(leaf.root_line < cut for leaf in leaves)
            self._tail_number = sure[-1].root_number
            self._held = {line - cut: held for line, held in self._held.items() if line >= cut}
            for label, reference in self.references.items():
                if reference["map"][0] < cut:
                    self._settled_references[label] = reference
            del lines[:cut]
        self._tail = "\n".join(lines)

    def _hold_body(self, leaf: _Leaf, lines: list[str]) -> None:
        first, count = leaf.body
        count = min(count, len(lines) - 1 - first)
        if count <= 0:
            return
        body: tuple[Any, ...]
        if isinstance(leaf.node, Table):
            body = leaf.node.rows[1:]
        elif isinstance(leaf.node, Code) and "|" not in lines[leaf.line]:
            # With a bar in it, the opening line could turn into the header of a table.
            body = leaf.node.lines
        else:
            return
        self._held[leaf.line] = self._held.get(leaf.line, ()) + body[:count]
        del lines[first : first + count]


class _Flattener:
    def __init__(self, first_number: int | None) -> None:
        self._first_number = first_number
        self._containers: list[Container] = []
        self._numbers: list[int | None] = []
        self._continued = 0
        self._marker = ""
        self._root: tuple[int, int | None] = (0, None)

    def leaves(self, tokens: Sequence["Token"]) -> Iterator[_Leaf]:
        for index, token in enumerate(tokens):
            line = token.map[0] if token.map else 0
            if token.level == 0 and token.map:
                self._root = (line, None)
            if self._marker and token.type in ("list_item_close", *_LIST_OPENERS):
                yield self._leaf(Prose(self._nesting(), ""), -1)
            match token.type:
                case "bullet_list_open":
                    self._numbers.append(None)
                case "ordered_list_open":
                    carried = self._first_number if index == 0 else None
                    start = int(token.attrs.get("start", 1))
                    self._numbers.append(start if carried is None else carried)
                case "bullet_list_close" | "ordered_list_close":
                    self._numbers.pop()
                case "list_item_open":
                    self._open_item(token, line)
                case "blockquote_open":
                    self._containers.append("quote")
                case "alert_open":
                    kind = cast(AlertKind, token.info.lower())
                    self._containers.append(kind)
                    yield self._leaf(AlertTitle(self._nesting(), kind), line)
                case "list_item_close" | "blockquote_close" | "alert_close":
                    self._close_container()
                case "footnote":
                    self._containers.append("footnote")
                    self._marker = f"{token.info}."
                    yield self._leaf(Prose(self._nesting(), token.content), line)
                    self._close_container()
                case "display":
                    closed, after = token.meta["closed"], token.meta["after"]
                    yield self._leaf(Maths(self._nesting(), token.content, closed), line)
                    if after:
                        yield self._leaf(Prose(self._nesting(), after), line)
                case "paragraph_open" | "heading_open":
                    level = 0 if token.tag == "p" else int(token.tag[1])
                    yield self._leaf(Prose(self._nesting(), tokens[index + 1].content, level), line)
                case "fence" | "code_block":
                    yield self._code(token, line)
                case "table_open":
                    yield self._table(tokens, index, line)
                case "hr":
                    yield self._leaf(Rule(self._nesting()), line)

    def _close_container(self) -> None:
        self._containers.pop()
        self._continued = min(self._continued, len(self._containers))

    def _open_item(self, token: "Token", line: int) -> None:
        number = self._numbers[-1]
        if token.level == 1:
            self._root = (line, number)
        if number is not None:
            self._numbers[-1] = number + 1
        self._containers.append("item")
        self._marker = BULLET if number is None else f"{number}."
        if "checked" in token.meta:
            self._marker = CHECKED if token.meta["checked"] else UNCHECKED

    def _code(self, token: "Token", line: int) -> _Leaf:
        lines = tuple(token.content.removesuffix("\n").split("\n")) if token.content else ()
        language = next(iter(token.info.split()), "")
        body = (line + 1, len(lines) if token.type == "fence" else 0)
        closed = token.map is not None and token.map[1] - line == len(lines) + 2
        return self._leaf(Code(self._nesting(), language, lines, closed), line, body)

    def _table(self, tokens: Sequence["Token"], start: int, line: int) -> _Leaf:
        alignments: list[str] = []
        rows: list[list[str]] = []
        for index in range(start, len(tokens)):
            token = tokens[index]
            if token.type == "table_close":
                break
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "th_open":
                alignments.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
            elif token.type == "inline":
                rows[-1].append(token.content)
        table = Table(self._nesting(), tuple(alignments), tuple(map(tuple, rows)))
        return self._leaf(table, line, (line + 2, len(rows) - 1))

    def _nesting(self) -> Nesting:
        nesting = Nesting(tuple(self._containers), self._continued, self._marker)
        self._continued, self._marker = len(self._containers), ""
        return nesting

    def _leaf(self, node: Node, line: int, body: tuple[int, int] = (0, 0)) -> _Leaf:
        return _Leaf(node, line, *self._root, body)


_LIST_OPENERS = ("bullet_list_open", "ordered_list_open")
