"""The one configured CommonMark parser."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

# A quote is one level and a list is two. Markup any deeper is shown as it was typed.
MAX_NESTING = 20


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import paragraph

    from muxdesk.ui.markdown.extensions import InlineParser, extend

    def too_deep(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        return state.level >= MAX_NESTING and paragraph(state, start, end, silent)

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            # Nothing is rendered as HTML, and `inline.can_open` decides what a click may open.
            return True

    # The library drops whatever lies past its own limit, so ours has to apply first.
    options = {"html": False, "tasklists": True, "alerts": True, "maxNesting": MAX_NESTING + 4}
    markdown = Parser()
    markdown.inline = InlineParser()
    markdown.configure("commonmark", options).enable(["table", "strikethrough"])
    extend(markdown)
    markdown.block.ruler.before("table", "too_deep", too_deep)
    return markdown
