"""A search through SearXNG's JSON API, at the address that the user gave and no other."""

import asyncio
import json
import re

import httpx2

from muxdesk import __version__
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.web_search import Findings, Source, is_web_address
from muxdesk.protocol.addresses import Address, parse_search_address
from muxdesk.providers.json_values import dig, objects, text
from muxdesk.providers.network import http_client

MAX_BYTES = 8 << 20
TIMEOUT_SECS = 30.0
_MAX_REDIRECTS = 4
_HEADERS = {"User-Agent": f"muxdesk/{__version__}", "Accept": "application/json"}
# To SearXNG, `!!` and `!go` pick another site or engine, `:is` a language and `<3` a time limit.
_SYNTAX = re.compile(r'(?<!\S)[!:<?][^\s"]*')
_ADVICE = {
    403: "Its JSON format is probably off: add json to search.formats in its settings.yml.",
    401: "Put the login in its address, as in https://user:password@host.",
    429: "Its limiter turns programs away: add this computer to pass_ip in its limiter.toml.",
}
_CHECK = "Check its address in Settings, under Tools."


async def search_searxng(given: str, query: str) -> Findings:
    address = parse_search_address(given)
    name = f"SearXNG at {address.roots[0]}"
    try:
        async with asyncio.timeout(TIMEOUT_SECS):
            status, body = await _get(address, _SYNTAX.sub(r'"\g<0>"', query))
    except (TimeoutError, httpx2.TimeoutException):
        raise MuxdeskError(f"{name} did not answer within {TIMEOUT_SECS:g} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise MuxdeskError(f"Cannot reach {name}: {reason}. {_CHECK}") from None
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    if status != 200 or not isinstance(dig(answer, "results"), list):
        advice = text(answer, "error")[:200] or _ADVICE.get(status, _CHECK)
        what = "something other than results" if status == 200 else f"HTTP {status}"
        raise MuxdeskError(f"{name} answered with {what}. {advice}")
    return _findings(answer)


async def _get(address: Address, query: str) -> tuple[int, bytes]:
    asked = {**dict(address.query), "q": query, "format": "json"}
    url = httpx2.URL(f"{address.roots[0]}/search", params=asked)
    async with await asyncio.to_thread(http_client, address) as client:
        for _ in range(_MAX_REDIRECTS):
            async with client.stream("GET", url, headers=_HEADERS, timeout=None) as response:
                if not response.has_redirect_location:
                    return response.status_code, await _body(response)
            before, url = url, url.join(response.headers["location"])
            # The query and the login are for this server alone.
            if url.netloc != before.netloc or url.scheme not in (before.scheme, "https"):
                break
    target = url.copy_with(query=None, fragment=None, userinfo=b"")
    raise MuxdeskError(f"SearXNG at {address.roots[0]} redirects to {target}. {_CHECK}")


async def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise MuxdeskError(f"SearXNG's answer is over the limit of {MAX_BYTES >> 20} MiB.")
    return bytes(body)


def _findings(answer: object) -> Findings:
    def listed(name: str) -> list[object]:
        return found if isinstance(found := dig(answer, name), list) else []

    boxes = (
        Source(text(each, "id"), text(each, "infobox"), text(each, "content"))
        for each in objects(listed("infoboxes"))
    )
    results = (
        Source(text(r, "url"), text(r, "title"), text(r, "content"), text(r, "publishedDate")[:10])
        for r in objects(listed("results"))
    )
    sources: dict[str, Source] = {}
    for source in (*boxes, *results):
        if is_web_address(source.url):
            sources.setdefault(source.url, source)
    # Older versions give each answer as plain text.
    said = "\n".join(a if isinstance(a, str) else text(a, "answer") for a in listed("answers"))
    failed = [
        ": ".join(map(str, each))[:80] if isinstance(each, list) else str(each)[:80]
        for each in listed("unresponsive_engines")[:10]
    ]
    notes = (f"These engines did not answer: {'; '.join(failed)}.",) if failed else ()
    return Findings(tuple(sources.values()), said.strip(), notes)
