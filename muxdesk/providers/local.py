"""For the first run: finds model servers on this machine, and has Ollama download a model."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from urllib.parse import urlsplit

from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.presets import PRESETS
from muxdesk.protocol.providers import LocalServer, PullProgress
from muxdesk.providers.catalog.discovery import list_models
from muxdesk.providers.connection import connect
from muxdesk.providers.diagnosis import Diagnosis
from muxdesk.providers.endpoints import Endpoint, resolve_endpoints
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import count, text
from muxdesk.providers.loading import load
from muxdesk.providers.network import http_client

DEFAULT_URLS = {name: preset.base_url for name, preset in PRESETS.items() if preset.local}
# Ollama is silent while it verifies a large download.
_PULL_STALL_SECS = 600.0


async def find_local_servers(
    urls: Mapping[str, str] | None = None, *, timeout_secs: float = 5.0
) -> tuple[LocalServer, ...]:
    """Those that answer with a list of models. `urls` maps preset names to base URLs."""
    usual = resolve_endpoints({})
    wanted = {name: usual[name].info.base_url for name in DEFAULT_URLS} if urls is None else urls
    probes = (_probe(_endpoint(name, url), timeout_secs) for name, url in wanted.items() if url)
    return tuple(filter(None, await asyncio.gather(*probes)))


async def pull_ollama_model(base_url: str, name: str) -> AsyncGenerator[PullProgress, None]:
    """Ends when the model is ready, or raises ProviderError. Ollama resumes a cancelled pull."""
    name = name.strip().removeprefix("ollama:")
    layers: dict[str, tuple[int, int]] = {}
    async with aclosing(_pull_events(_endpoint("ollama", base_url), name)) as events:
        async for event in events:
            if said := text(event, "error"):
                raise _pull_failure(name, said)
            if digest := text(event, "digest"):
                layers[digest] = count(event, "completed"), count(event, "total")
            done, total = (sum(layer[side] for layer in layers.values()) for side in (0, 1))
            yield PullProgress(text(event, "status"), done, total)
            if text(event, "status") == "success":
                return
    raise ProviderError("network", f"Ollama stopped before it had {name}. Pull again to resume.")


def _endpoint(name: str, url: str) -> Endpoint:
    usual = resolve_endpoints({})[name]
    if url == usual.info.base_url and not usual.problem:
        # It knows the other places where that server may be.
        return usual
    endpoint = resolve_endpoints({name: ProviderConfig(base_url=url)})[name]
    if endpoint.problem:
        raise ProviderError("setup", endpoint.problem)
    return endpoint


async def _probe(endpoint: Endpoint, timeout_secs: float) -> LocalServer | None:
    # No key goes to whatever happens to listen on a port.
    async with aclosing(await connect(endpoint, key="")) as connection:
        try:
            listing = await asyncio.wait_for(list_models(connection), timeout_secs)
        except (ProviderError, TimeoutError):
            return None
    info = endpoint.info
    models = tuple(f"{info.name}:{model}" for model in listing)
    # Whether it wants /v1 is found out at each connection, but another port is worth saving.
    moved = urlsplit(connection.root).port != urlsplit(info.base_url).port
    return LocalServer(info.name, info.title, connection.root if moved else info.base_url, models)


async def _pull_events(endpoint: Endpoint, name: str) -> AsyncGenerator[object, None]:
    await load("httpx2")
    import httpx2

    diagnosis = Diagnosis(endpoint, key="")
    url = f"{endpoint.info.base_url.removesuffix('/v1')}/api/pull"
    try:
        async with (
            await asyncio.to_thread(http_client, endpoint.address) as client,
            client.stream("POST", url, json={"model": name}, timeout=_PULL_STALL_SECS) as response,
        ):
            async for line in response.aiter_lines():
                if line.strip():
                    yield json.loads(line)
    except httpx2.HTTPError as error:
        raise diagnosis.of_transport(error, _PULL_STALL_SECS) from None
    except ValueError:
        raise diagnosis.not_the_api("something other than Ollama's progress") from None


def _pull_failure(name: str, said: str) -> ProviderError:
    if "does not exist" in said or "invalid model name" in said:
        advice = "Check its name at ollama.com/library."
        return ProviderError("model_not_found", f"Ollama knows no model {name!r}. {advice}")
    advice = "Check your network and free disk space, then pull again to resume."
    return ProviderError("server", f"Ollama could not download {name}: {said[:300]}. {advice}")
