"""Base URLs as people paste them."""

import ipaddress
import re
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlsplit

from muxdesk.base.records import record
from muxdesk.conversation.models import WireProtocol

_ENDPOINT = re.compile(r"/(chat/completions|responses|messages|models)$")
_VERSION = re.compile(r"/v\d+\w*(/|$)")
_AZURE = re.compile(r"\.(openai|services\.ai|cognitiveservices)\.azure\.(com|us|cn)$")
WRAPPING = " \t\r\n\"'`<>\u00a0\u200b\ufeff“”‘’"


@record
class Address:
    # Where the API may start, likeliest first. They hold no credentials, so they can be shown.
    roots: tuple[str, ...]
    loopback: bool
    query: tuple[tuple[str, str], ...] = ()
    login: tuple[str, str] | None = None


def parse_address(text: str, protocol: WireProtocol) -> Address:
    """Raises ValueError for what is not a web address."""
    text = text.strip(WRAPPING)
    schemeless = "://" not in text
    url = urlsplit(f"//{text}" if schemeless else text)
    host, port = url.hostname or "", url.port
    loopback = is_loopback(host)
    scheme = url.scheme or ("http" if loopback or port not in (None, 443) else "https")
    if scheme not in ("http", "https") or not _is_host(host) or not text.isprintable():
        raise ValueError("not an http(s) URL")
    origin = f"{scheme}://{url.netloc.rpartition('@')[2]}"
    path = _ENDPOINT.sub("", url.path.rstrip("/"))
    paths: tuple[str, ...]
    if path in ("", "/openai") and (is_azure(origin) or host.startswith("bedrock-mantle.")):
        # Their consoles show the host alone. Azure's older API is the one with a version.
        is_older = path and "api-version" in url.query
        paths = (path if is_older else "/anthropic" if protocol == "anthropic" else "/openai/v1",)
    elif protocol == "anthropic":
        # That SDK's paths begin with /v1.
        paths = (path.removesuffix("/v1"),)
    elif _VERSION.search(path):
        paths = (path,)
    else:
        paths = (path, f"{path}/v1") if path else ("/v1", "")
    return Address(
        roots=tuple(origin + each for each in paths),
        loopback=loopback,
        query=tuple(parse_qsl(url.query)),
        login=(unquote(url.username), unquote(url.password or "")) if url.username else None,
    )


def parse_search_address(text: str) -> Address:
    """SearXNG's, with or without its /search. Raises ValueError for what is not a web address."""
    address = parse_address(text, "anthropic")
    root = re.sub(r"(?<!/)/(search|preferences)$", "", address.roots[0])
    return replace(address, roots=(root,))


def _is_host(host: str) -> bool:
    if re.fullmatch(r"[\d.]+|.*:.*", host):
        return bool(ipaddress.ip_address(host))
    return bool(re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", host, re.ASCII))


def is_azure(url: str) -> bool:
    return bool(_AZURE.search(urlsplit(url).hostname or ""))


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
