"""Inline Markdown as styled text. HTML stays text, and an image becomes a link to itself."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from muxdesk.protocol.file_lines import file_lines, linked_file, parse_file_line
from muxdesk.ui.markdown.parser import parser
from muxdesk.ui.markdown.styled import Span, Styled

References = Mapping[str, Any]

_OPENABLE = re.compile(r"https?://[^\s/?#]|mailto:\S", re.IGNORECASE)
_IN_URL = r"[^\s<>\"`\u3000-\u303f\uff00-\uffef]"
_BARE_URL = re.compile(
    rf"https?://{_IN_URL}+"
    rf"|(?<![\w./@:-])(?P<local>localhost|127\.0\.0\.1|0\.0\.0\.0):\d{{2,5}}\b(?:/{_IN_URL}*)?"
)
_LOCAL_URL = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d\S*")
_MARKUP = re.compile(r"[\\`*_~\[<&$\n]")
_STYLES = {"strong": "strong", "em": "em", "s": "strike"}
# Brackets that never close cost the parser a scan each. No real paragraph has this many.
_MAX_UNCLOSED_BRACKETS = 100


def can_open(url: str) -> bool:
    return _OPENABLE.match(url) is not None


def with_links(text: str) -> Styled:
    """The text as typed, with its web addresses and lines of files clickable."""
    return Styled(text, (*bare_links(text, 0), *_file_links(text, 0)))


def parse_inline(
    source: str, references: References, *, cell: bool = False, joins_lines: bool = False
) -> Styled:
    """A file's lines are joined, as it was wrapped for an editor. A reply's stay apart."""
    if not _MARKUP.search(source) or source.count("[") - source.count("]") > _MAX_UNCLOSED_BRACKETS:
        return with_links(source)
    tokens = (
        parser().parseInline(source, {"references": references, "cell": cell})[0].children or []
    )
    text = ""
    spans: list[Span] = []
    opened: list[tuple[int, str, str]] = []
    for token in tokens:
        start = len(text)
        if token.nesting > 0:
            target = str(token.attrs.get("href", ""))
            target = unquote(target) if parse_file_line(target) else target
            opened.append((start, _STYLES.get(token.tag) or _link_style(target), target))
        elif token.nesting < 0:
            start, style, target = opened.pop()
            spans.append(Span(start, len(text), style, target))
        elif token.type in ("softbreak", "hardbreak"):
            text += " " if joins_lines and token.type == "softbreak" else "\n"
        elif token.type == "image":
            target = str(token.attrs["src"])
            text += f"[image: {token.content}]" if token.content else "[image]"
            spans.append(Span(start, len(text), _link_style(target), target))
        else:
            text += token.content
            if token.type == "code_inline":
                spans.append(Span(start, len(text), "code"))
                # Models put a server's address in backticks.
                if _LOCAL_URL.fullmatch(token.content) and not any(link for _, _, link in opened):
                    spans += bare_links(token.content, start)
            elif token.type == "formula":
                spans.append(Span(start, len(text), "formula"))
            elif token.type == "footnote_mark":
                spans.append(Span(start, len(text), "footnote", tip=token.info))
            elif not any(target for _, _, target in opened):
                spans += bare_links(token.content, start)
            if token.type in ("text", "code_inline") and not any(link for _, _, link in opened):
                spans += _file_links(token.content, start)
    return Styled(text, tuple(spans))


def linked_pictures(source: str, references: References) -> tuple[list[str], bool]:
    """The images that name a file, and whether one of them is all that the text holds."""
    tokens = parser().parseInline(source, {"references": references})[0].children or []
    places = (linked_file(str(each.attrs["src"])) for each in tokens if each.type == "image")
    paths = [place.path for place in places if place]
    return paths, len(paths) == 1 and sum(not each.nesting for each in tokens) == 1


def _link_style(target: str) -> str:
    return "link" if can_open(target) or linked_file(target) else "dead_link"


def _file_links(text: str, offset: int) -> Iterator[Span]:
    for start, end, place in file_lines(text):
        yield Span(offset + start, offset + end, "link", str(place))


def bare_links(text: str, offset: int) -> Iterator[Span]:
    for match in _BARE_URL.finditer(text):
        url = match.group().rstrip(".,;:!?'*]")
        if surplus := max(0, url.count(")") - url.count("(")):
            url = url[: max(len(url.rstrip(")")), len(url) - surplus)].rstrip(".,;:!?")
        if can_open(target := f"http://{url}" if match["local"] else url):
            start = offset + match.start()
            yield Span(start, start + len(url), "link", target)
