"""One provider's SDK client. Plain JSON goes in and comes out, and failures are ProviderErrors.

The SDKs' stream readers are not used: they repair cut-off arguments into valid-looking ones, crash
on the events of local servers, skip frames that have no name, and hide whether `[DONE]` came.
"""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from muxdesk.protocol.addresses import is_azure
from muxdesk.protocol.presets import PRESETS
from muxdesk.providers.diagnosis import Diagnosis
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError, StreamError
from muxdesk.providers.json_values import DONE, Json, dig
from muxdesk.providers.loading import load
from muxdesk.providers.network import http_client

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
_CONNECT_SECS = 10.0
_FETCH_SECS = 20.0
# Older llama.cpp builds report a failure in a field that a standard reader skips.
_ERROR_LINES = partial(re.compile(rb"^error:", re.MULTILINE).sub, b"event: error\ndata:")
# Ollama's own API sends one object a line.
_JSON_LINES = partial(re.compile(rb".+").sub, rb"data: \g<0>\n")
# Without a key, an SDK would take one from the environment and send it to this server.
_NO_KEY = "none"
# What the SDKs read from the environment for their own vendor alone.
_AMBIENT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


async def load_sdk(endpoint: Endpoint) -> None:
    await load(_sdk_name(endpoint))


async def connect(endpoint: Endpoint, key: str) -> "Connection":
    await load_sdk(endpoint)
    return await asyncio.to_thread(Connection, endpoint, key)


class Connection:
    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self.endpoint = endpoint
        self.key = key
        self.diagnosis = Diagnosis(endpoint, key)
        # Ways to ask, likeliest first. The one that is answered moves to the front.
        self._roots = list(endpoint.address.roots)
        self._key_headers = _key_headers(endpoint) if key else [()]
        # llama.cpp offers to keep a connection, and then drops it as the next request arrives.
        self._may_be_dropped = self._drops_connections = False
        # Only this module knows which SDK it holds. Both are generated alike.
        self._sdk: Any = __import__(_sdk_name(endpoint))
        claude = endpoint.info.protocol == "anthropic"
        self._client = (self._sdk.AsyncAnthropic if claude else self._sdk.AsyncOpenAI)(
            api_key=key or _NO_KEY,
            base_url=self._roots[0],
            max_retries=0,
            default_headers=self._headers(),
            default_query=dict(endpoint.address.query),
            http_client=http_client(endpoint.address),
        )

    async def events(
        self,
        path: str,
        model: str,
        content: bytes,
        stall_secs: float,
        headers: Mapping[str, str],
        *,
        native: bool = False,
    ) -> AsyncGenerator[Json, None]:
        """The body comes as bytes, because an SDK would walk the whole history, on the loop."""
        import httpx2

        timeout = httpx2.Timeout(stall_secs, connect=_CONNECT_SECS)

        def post(root: str, credentials: Json) -> Awaitable[Any]:
            return self._client.post(  # type: ignore[no-any-return]
                _url(root, path, native),
                content=content,
                cast_to=object,
                options={"timeout": timeout, "headers": credentials | self._beside_own(headers)},
                stream=True,
                stream_cls=self._sdk.AsyncStream[object],
            )

        stream = await self._at_any_root(post, model, stall_secs)
        with self._translating(model, stall_secs):
            async with stream:
                await self._require_events(stream.response, model)
                async for frame in _frames(stream.response, native):
                    if frame.data.startswith("[DONE]"):
                        yield DONE
                    elif frame.data.strip() and isinstance(event := frame.json(), dict):
                        labels = frame.event, event.get("type"), event.get("object")
                        if "error" in labels or event.get("error"):
                            raise StreamError(event)
                        yield event
                    elif frame.event == "error":
                        raise StreamError({"error": frame.data})

    async def fetch(
        self,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        native: bool = False,
        seconds: float = _FETCH_SECS,
    ) -> object:
        """A GET, or a POST of `body`."""
        import httpx2

        timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECS)

        async def send(root: str, credentials: Json) -> object:
            options = {"timeout": timeout, "params": query or {}, "headers": credentials}
            url = _url(root, path, native)
            if body is None:
                response = await self._client.get(url, cast_to=httpx2.Response, options=options)
            else:
                response = await self._client.post(
                    url, body=body, cast_to=httpx2.Response, options=options
                )
            return self._json(response)

        return await self._at_any_root(send, "", seconds)

    @property
    def root(self) -> str:
        return self._roots[0]

    async def aclose(self) -> None:
        await self._client.close()

    async def _at_any_root(
        self, send: Callable[[str, Json], Awaitable[T]], model: str, stall_secs: float
    ) -> T:
        """A base URL may or may not want /v1, and a local server may be on its former port."""
        errors = []
        for root in tuple(self._roots):
            try:
                result = await self._with_any_key_header(partial(send, root), model, stall_secs)
            except ProviderError as error:
                is_elsewhere = error.cause in ("no_api", "unreachable")
                if not is_elsewhere and error.failure.kind != "bad_response":
                    raise
                errors.append(error)
            else:
                self._roots.sort(key=lambda each: each != root)
                return result
        raise errors[0]

    async def _with_any_key_header(
        self, send: Callable[[Json], Awaitable[T]], model: str, stall_secs: float
    ) -> T:
        errors = []
        for names in tuple(self._key_headers):
            moved = {"Authorization": self._sdk.omit, **dict.fromkeys(names, self.key)}
            try:
                with self._translating(model, stall_secs):
                    result = await self._on_a_live_connection(
                        send, self._beside_own(moved) if names else {}
                    )
            except ProviderError as error:
                if error.failure.kind != "auth":
                    raise
                errors.append(error)
            else:
                self._key_headers.sort(key=lambda each: each != names)
                return result
        raise errors[0]

    async def _on_a_live_connection(self, send: Callable[[Json], Awaitable[T]], headers: Json) -> T:
        """A local server that has dropped a kept connection gets a new one for every request."""
        import httpx2

        if not self._drops_connections:
            was_kept = self._may_be_dropped
            self._may_be_dropped = self.endpoint.address.loopback or self.endpoint.info.local
            try:
                return await send(headers)
            except self._sdk.APIConnectionError as error:
                dropped = httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError
                if not (was_kept and isinstance(error.__cause__, dropped)):
                    raise
            self._drops_connections = True
        return await send(headers | {"Connection": "close"})

    def _beside_own(self, headers: Mapping[str, object]) -> Json:
        """Without those that the user has set."""
        own = {name.lower() for name in self.endpoint.headers}
        return {name: value for name, value in headers.items() if name.lower() not in own}

    async def _require_events(self, response: "httpx2.Response", model: str) -> None:
        kind = response.headers.get("content-type", "")
        if "ndjson" in kind or ("html" not in kind and "json" not in kind):
            return
        if (await response.aread()).lstrip().startswith((b"data:", b"event:")):
            return
        body = self._json(response)
        if dig(body, "error"):
            raise self.diagnosis.of_response(200, body, response.headers, model)
        raise self.diagnosis.not_the_api("a document in place of a stream")

    def _json(self, response: "httpx2.Response") -> object:
        try:
            return response.json()
        except ValueError:
            raise self.diagnosis.of_page(response.text) from None

    @contextmanager
    def _translating(self, model: str, stall_secs: float) -> Iterator[None]:
        # `from None` throughout: an SDK's exception may quote the key, and tracebacks get logged.
        import httpx2

        sdk, diagnosis = self._sdk, self.diagnosis
        try:
            yield
        except sdk.APIStatusError as error:
            headers = error.response.headers
            raise diagnosis.of_response(error.status_code, error.body, headers, model) from None
        except (sdk.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise diagnosis.of_transport(error, stall_secs) from None
        except (ValueError, RecursionError):
            raise diagnosis.of_stream("bad_response", "sent a malformed event") from None

    def _headers(self) -> dict[str, object]:
        vendor = _sdk_name(self.endpoint)
        headers: dict[str, object] = {}
        if self.endpoint.info.name != vendor:
            lines = os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
            names = [*_AMBIENT_HEADERS, *(line.partition(":")[0].strip() for line in lines)]
            bearer = f"Bearer {self.key or _NO_KEY}"
            headers = {
                name: bearer if name.lower() == "authorization" else self._sdk.omit
                for name in names
            }
        return {**headers, **self.endpoint.headers}


def _url(root: str, path: str, native: bool) -> str:
    """A server's native API lies beside /v1."""
    return (root.removesuffix("/v1") if native else root) + path


def _frames(response: "httpx2.Response", native: bool) -> "httpx2.EventSource":
    import httpx2

    # Some servers label their streams wrongly.
    labels = {"content-type": "text/event-stream; charset=utf-8"}
    content = _rewritten(response.aiter_bytes(), _JSON_LINES if native else _ERROR_LINES)
    relabelled = httpx2.Response(200, headers=labels, content=content, request=response.request)
    relabelled.encoding = "utf-8"
    return httpx2.EventSource(relabelled, max_event_size=None)


async def _rewritten(
    chunks: AsyncIterator[bytes], as_events: Callable[[bytes], bytes]
) -> AsyncIterator[bytes]:
    unfinished: list[bytes] = []
    async for chunk in chunks:
        lines, feed, rest = chunk.rpartition(b"\n")
        if feed:
            yield as_events(b"".join([*unfinished, lines, feed]))
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)


def _key_headers(endpoint: Endpoint) -> list[tuple[str, ...]]:
    """The names that the key may go under. None is the SDKs' way: `Authorization: Bearer`."""
    named = ("x-api-key", "api-key") if endpoint.info.protocol == "anthropic" else ("api-key",)
    if is_azure(endpoint.info.base_url):
        # An Entra token, in place of a key, goes as a bearer.
        return [named, ()]
    return [()] if endpoint.info.name in PRESETS else [(), named]


def _sdk_name(endpoint: Endpoint) -> str:
    return "anthropic" if endpoint.info.protocol == "anthropic" else "openai"
