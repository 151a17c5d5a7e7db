"""The `web_search` tool."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace
from typing import Annotated, Any

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.web_search import Findings, Source
from muxdesk.logs.reader import write_log
from muxdesk.providers.loading import load
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import Aliases
from muxdesk.tools.aliases import Arguments as Given
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.needs import Need, SearchWeb
from muxdesk.tools.tool import CallContext

_MAX_QUERY_CHARS = 1000
_MOST_SOURCES = 10
_EXCERPT_BYTES, _TITLE_BYTES = 400, 200
_NOTE_BYTES = 150


def _with_sites(query: Any, given: Given) -> Given:
    """Claude Code's lists of domains, as the operators that every search engine knows."""

    def sites(name: str, operator: str) -> list[str]:
        value = given.get(name) or []
        return [f"{operator}:{each}" for each in (value if isinstance(value, list) else [value])]

    words = [" OR ".join(sites("alloweddomains", "site")), *sites("blockeddomains", "-site")]
    return {"query": " ".join([query, *filter(None, words)]) if isinstance(query, str) else query}


def _queries(value: Any, given: Given) -> Given:
    """Codex records the first of them as `query` too."""
    if "query" in given:
        return {}
    if not isinstance(value, list) or len(value) != 1:
        raise MuxdeskError("Give one `query`, and call again for each other one.")
    return _with_sites(value[0], given)


class WebSearch(BuiltinTool):
    effect = "network"
    name = "web_search"
    description = "Search the web. Link the sources that you use."
    aliases = Aliases(
        names=("google_web_search", "search_web"),
        arguments={
            **dict.fromkeys(("query", "q", "search_term", "search_query"), _with_sites),
            "queries": _queries,
        },
        ignored=(
            *("allowed_domains", "blocked_domains", "type", "explanation", "livecrawl"),
            *("num_results", "max_results", "count", "limit", "context_max_characters", "sources"),
        ),
    )

    @record
    class Arguments:
        query: Annotated[str, "All that the search gets."]

    def is_offered(self, session: Session, tools: Collection[str]) -> bool:
        try:
            self.kit.host.search_service(session.model)
        except MuxdeskError:
            return False
        return True

    def read_arguments(self, given: Given) -> Arguments:
        """An error that is looked up may well hold a mask, which no page has."""
        return self.Arguments(MASK.sub(" ", super().read_arguments(given).query))

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        try:
            service = self.kit.host.search_service(context.session.model)
        except MuxdeskError as error:
            way = "The user can choose a search service in Settings, under Tools."
            raise MuxdeskError(f"{error} {way}") from None
        query = _one_line(MASK.sub(" ", masker_for(context.settings).mask(arguments.query)))
        if not 0 < len(query) <= _MAX_QUERY_CHARS:
            raise MuxdeskError(
                f"`query` must have 1 to {_MAX_QUERY_CHARS:,} characters, not counting secrets."
            )
        yield SearchWeb(query, service)

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        search = context.allowed(SearchWeb)
        if search.service.address:
            await load("muxdesk.tools.web.searxng")
            from muxdesk.tools.web.searxng import search_searxng

            found = await search_searxng(search.service.address, search.query)
        else:
            found = await self.kit.host.search_with_model(search.service, search.query)
        return await asyncio.to_thread(_result, search, found, context)


def _result(search: SearchWeb, found: Findings, context: CallContext) -> ToolResult:
    mask, budget = masker_for(context.settings).mask, context.settings.output.unfiltered_bytes
    count = format_count(len(found.sources), "source") if found.sources else "no sources"
    heading = f"{search.service.title} found {count} for: {search.query}"
    start = [heading, *(mask(_one_line(each)) for each in found.notes)]
    answer = mask(well_formed(found.answer))
    sources = [_cleaned(each, mask) for each in found.sources]
    whole = _text(start, answer, sources)
    answer, shown = _clipped(answer, budget // 2), list(map(_shortened, sources[:_MOST_SOURCES]))
    while shown and len(_text(start, answer, shown).encode()) > budget - _NOTE_BYTES:
        shown.pop()
    text, log_id = _text(start, answer, shown), None
    if text != whole:
        log_id = new_id("log")
        write_log(context.home.log_path(context.session.id, log_id), whole)
        more = format_count(left := len(sources) - len(shown), "more source")
        cuts = [more] * bool(left) + ["what follows each …"] * (shown != sources[: len(shown)])
        cuts += ["the end of the answer"] * (answer not in whole)
        text += f"\n\n[Left out: {', '.join(cuts)}. read_log has all of {log_id}.]"
    details = {"sources": [{"url": each.url, "title": each.title} for each in shown]}
    # With its engines down, SearXNG finds nothing for any query.
    has_failed = found.notes and not (sources or answer)
    result = context.result(text, "error" if has_failed else "ok")
    return replace(result, log_id=log_id, details=details, usage=found.usage)


def _text(start: list[str], answer: str, sources: list[Source]) -> str:
    def entry(number: int, source: Source) -> str:
        heading = " ".join(filter(None, (source.title, source.date and f"({source.date})")))
        return f"[{number}] " + "\n".join(filter(None, (heading, source.url, source.excerpt)))

    entries = (entry(*each) for each in enumerate(sources, 1))
    return "\n\n".join(filter(None, ["\n".join(start), answer, *entries]))


def _cleaned(source: Source, mask: Callable[[str], str]) -> Source:
    """On one line each, so that a page cannot pass for several results."""
    parts = (source.url, source.title, source.excerpt, source.date)
    return Source(*(_one_line(mask(well_formed(each))) for each in parts))


def _shortened(source: Source) -> Source:
    title, excerpt = _clipped(source.title, _TITLE_BYTES), _clipped(source.excerpt, _EXCERPT_BYTES)
    return replace(source, title=title, excerpt=excerpt)


def _clipped(text: str, size: int) -> str:
    data = text.encode()
    return text if len(data) <= size else data[:size].decode(errors="ignore") + "…"


def _one_line(text: str) -> str:
    return " ".join(well_formed(text).split())
