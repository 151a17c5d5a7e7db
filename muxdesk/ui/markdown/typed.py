"""A user's message. Code is set apart, and all else stays as typed: a * or # is seldom markup."""

import re
from collections.abc import Iterator

from muxdesk.ui.markdown.inline import bare_links
from muxdesk.ui.markdown.nodes import Code, Nesting
from muxdesk.ui.markdown.styled import Span, Styled

_FENCE = re.compile(r"^ {0,3}(`{3,})[ \t]*([\w+#.-]*)[^`\n]*$", re.MULTILINE)
# Tools quote like `this' and `that', which a word straight after the second backtick gives away.
_CODE = re.compile(r"(?<!`)(`++)([^`\n]+)\1(?![`A-Za-z0-9])")


def split_fences(text: str) -> Iterator[str | Code]:
    """A fence that never closes runs to the end."""
    done = 0
    while opening := _FENCE.search(text, done):
        if before := text[done : opening.start()].rstrip("\n"):
            yield before
        closer = re.compile(rf"\n {{0,3}}{opening[1]}`*[ \t\r]*$\n*", re.MULTILINE)
        closing = closer.search(text, opening.end())
        body = text[opening.end() : closing.start() if closing else None]
        # Words after the language are the user's too.
        words = text[opening.end(2) : opening.end()].strip()
        lines = (*filter(None, [words]), *body.split("\n")[1:])
        yield Code(Nesting(), opening[2], lines)
        done = closing.end() if closing else len(text)
    if done < len(text) or not text:
        yield text[done:]


def with_code(source: str) -> Styled:
    text, done = "", 0
    spans: list[Span] = []
    for found in _CODE.finditer(source):
        spans += bare_links(source[done : found.start()], len(text))
        text += source[done : found.start()]
        spans.append(Span(len(text), len(text) + len(found[2]), "code"))
        text, done = text + found[2], found.end()
    return Styled(text + source[done:], (*spans, *bare_links(source[done:], len(text))))
