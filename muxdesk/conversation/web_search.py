"""Who searches the web for a chat, and what a search has found."""

import re

from muxdesk.base.records import record
from muxdesk.conversation.usage import Usage

_WEB_ADDRESS = re.compile(r"https?://[^\s/?#\\]\S{0,2000}", re.IGNORECASE)


@record
class SearchService:
    """A SearXNG `address`, or else `models` that search, of which the first that exists is used."""

    title: str
    address: str = ""
    models: tuple[str, ...] = ()


@record
class Source:
    url: str
    title: str = ""
    excerpt: str = ""
    date: str = ""


@record
class Findings:
    # An answer cites a source by its place among them, from [1].
    sources: tuple[Source, ...]
    answer: str = ""
    # What went wrong on the way, so that a thin result is not taken for all there is.
    notes: tuple[str, ...] = ()
    usage: Usage | None = None


def is_web_address(url: object) -> bool:
    return isinstance(url, str) and url.isprintable() and bool(_WEB_ADDRESS.fullmatch(url))
