"""Writes a page's long tables as Markdown. The converter would take seconds for each megabyte."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from lxml import etree  # type: ignore[import-untyped]

NEVER_READ = ("script", "style", "template", "svg", "title")
# A table that holds one of these lays out the page.
LAYOUT = ("table", "pre", "h1", "h2", "h3")
_MANY_CELLS = 2000
_CELL = re.compile(r"<t[dh][\s>]", re.IGNORECASE)
_AROUND = {
    **dict.fromkeys(("code", "kbd", "samp"), "`{}`"),
    **dict.fromkeys(("b", "strong"), "**{}**"),
    **dict.fromkeys(("i", "em"), "*{}*"),
    **dict.fromkeys(("s", "del"), "~~{}~~"),
    **dict.fromkeys(("p", "div", "li", "dt", "dd", "blockquote", "h4", "h5", "h6"), " {} "),
    "sup": "^{}",
}


def with_long_tables_written(html: str, url: str) -> str:
    """On a page of many cells, each table of data becomes a `written-table` of plain text."""
    if len(_CELL.findall(html)) < _MANY_CELLS:
        return html
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    page = etree.fromstring(html.encode(errors="replace"), parser)
    if page is None:
        return html
    url = absolute(page.xpath("string(//base/@href)"), url) or url
    for table in list(page.iter("table")):
        if next(table.iterdescendants(*LAYOUT, "math"), None) is None:
            # lxml refuses control characters in a text. Such a table takes the slow way.
            with suppress(ValueError, RecursionError):
                table.text = _written(table, url)
                table.tag = "written-table"
                del table[:]
    return str(etree.tostring(page, method="html", encoding="unicode"))


def absolute(target: str, url: str) -> str:
    """Empty for a link that leads to no other page."""
    target = target.strip()
    if target and not target.lower().startswith(("#", "data:", "javascript:")):
        with suppress(ValueError):
            return urljoin(url, target)
    return ""


def _written(table: Any, url: str) -> str:
    rows = []
    for row in table.iter("tr"):
        cells = []
        for cell in row.iter("td", "th"):
            span = cell.get("colspan", "")
            cells.append(_line(cell, url).replace("|", "\\|"))
            cells += [""] * (min(int(span), 1000) - 1 if span.isdecimal() else 0)
        rows.append(cells)
    rows[1:1] = [["---"] * len(first) for first in rows[:1]]
    # Its caption, and whatever else stands outside the cells.
    beside = _line(table, url)
    return "\n".join([*[beside, ""] * bool(beside), *map(_row, rows)])


def _row(cells: list[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def _line(element: Any, url: str) -> str:
    """Less the cells inside it."""
    return " ".join(_inline(element, url).split())


def _inline(element: Any, url: str) -> str:
    pieces = [element.text or ""]
    for child in element:
        tag = child.tag
        if tag == "br":
            pieces.append(" ")
        elif tag == "img":
            pieces.append(child.get("alt", ""))
        elif isinstance(tag, str) and tag not in ("td", "th", *NEVER_READ):
            text = _inline(child, url)
            if words := text.strip():
                target = tag == "a" and absolute(child.get("href", ""), url)
                marked = f"[{words}]({target})" if target else _AROUND.get(tag, "{}").format(words)
                text = text.replace(words, marked, 1)
            pieces.append(text)
        pieces.append(child.tail or "")
    return "".join(pieces)
