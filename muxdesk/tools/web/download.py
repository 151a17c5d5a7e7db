"""One GET, with no cookie or key, that goes only where it has been allowed to."""

import asyncio
import socket
import urllib.request
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx2

from muxdesk import __version__
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.providers.network import trusted_certificates
from muxdesk.tools.needs import FetchPage
from muxdesk.tools.web.addresses import reach_of

MAX_BYTES = 16 * 1024 * 1024
MAX_REDIRECTS = 10
# For each request. The time that the user takes to answer does not count.
TIMEOUT_SECS = 30.0
_CONNECT_SECS = 8.0
_MAX_ADDRESSES = 4
_MAX_URL_CHARS = 8000
_HEADERS = {
    "User-Agent": f"muxdesk/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5",
}

Allow = Callable[[FetchPage], Awaitable[object]]


@record
class Download:
    # After redirects.
    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes
    location: str | None = None


def _parse_url(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    text = text.strip().strip("<>")
    try:
        url = base.join(text) if base else httpx2.URL(text if "://" in text else f"//{text}")
        if not url.scheme:
            url = url.copy_with(
                scheme="https" if reach_of(url.host) in (None, "public") else "http"
            )
        is_valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
    except (httpx2.InvalidURL, ValueError):
        is_valid = False
    if not is_valid or b"%" in url.raw_host or len(text) > _MAX_URL_CHARS:
        raise MuxdeskError(f"{text[:200]!r} is not an http or https address.")
    if url.userinfo:
        raise MuxdeskError("The address has a user name or password in it, and none is ever sent.")
    return url.copy_with(fragment=None)


def first_step(text: str) -> FetchPage:
    return _step(_parse_url(text))


def _step(url: httpx2.URL, source: str = "") -> FetchPage:
    # In Punycode, so that a look-alike letter cannot pass for a known host.
    return FetchPage(str(url), url.netloc.decode(), reach_of(url.host) or "public", source=source)


async def download(step: FetchPage, allow: Allow) -> Download:
    """`step` is allowed. `allow` hears of any other host before even its name is looked up."""
    allowed = {(step.host, step.reach)}

    async def ask(need: FetchPage) -> None:
        if (need.host, need.reach) not in allowed:
            await allow(need)
            allowed.add((need.host, need.reach))

    for _ in range(MAX_REDIRECTS + 1):
        await ask(step)
        url = httpx2.URL(step.url)
        try:
            found = await _from_any_address(step, ask)
        except (TimeoutError, httpx2.TimeoutException):
            raise MuxdeskError(f"{url} did not arrive within {TIMEOUT_SECS:g} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ImportError) as error:
            raise MuxdeskError(
                f"Cannot fetch {url}: {str(error) or type(error).__name__}"
            ) from None
        if found.location is None:
            return found
        step = _step(_parse_url(found.location, url), source=step.host)
    raise MuxdeskError(f"Gave up after {MAX_REDIRECTS} redirects, at {step.url}.")


async def _from_any_address(step: FetchPage, ask: Allow) -> Download:
    url = httpx2.URL(step.url)
    proxy = _proxy_for(url)
    try:
        addresses = await asyncio.wait_for(_resolve(url.raw_host.decode()), _CONNECT_SECS)
    except OSError:
        # Behind some proxies, only the proxy can look a name up.
        if proxy is None:
            raise MuxdeskError(f"Cannot find the host {url.host}. Check its spelling.") from None
        return await _get(url, url, proxy)
    if proxy and all(reach_of(address) == "public" for address in addresses):
        return await _get(url, url, proxy)
    for address in addresses:
        await ask(replace(step, reach=reach_of(address) or "private", address=address))
        try:
            # To the very address that was judged: a second look-up could give another.
            return await _get(url, url.copy_with(host=address), None)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if address == addresses[-1]:
                raise
    raise MuxdeskError(f"The host {url.host} has no address.")


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    # IPv4 first: where IPv6 is set up but broken, each of its addresses would cost a time-out.
    addresses = sorted(dict.fromkeys(str(each[4][0]) for each in found), key=lambda a: ":" in a)
    return addresses[:_MAX_ADDRESSES]


async def _get(url: httpx2.URL, target: httpx2.URL, proxy: str | None) -> Download:
    # With a transport of its own, a client takes no proxy from the environment. It is new for
    # each request, so it has no cookie to send.
    verify = await asyncio.to_thread(trusted_certificates) if url.scheme == "https" else False
    transport = httpx2.AsyncHTTPTransport(verify=verify, proxy=proxy)
    async with (
        asyncio.timeout(TIMEOUT_SECS),
        httpx2.AsyncClient(transport=transport, trust_env=False) as client,
        client.stream(
            "GET",
            target,
            headers={**_HEADERS, "Host": url.netloc.decode()},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECS),
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        location = response.headers["location"] if response.has_redirect_location else None
        body = b"" if location is not None else await _body(url, response)
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = response.charset_encoding
    return Download(str(url), response.status_code, media_type, charset, body, location)


async def _body(url: httpx2.URL, response: httpx2.Response) -> bytes:
    too_large = MuxdeskError(
        f"{url} is over the limit of {MAX_BYTES >> 20} MiB. Download it with a command."
    )
    if int(response.headers.get("content-length") or 0) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body)
