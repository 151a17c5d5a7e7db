"""Asks a server which models it has, and what it knows about them."""

import asyncio
import re
from contextlib import suppress
from datetime import date

from muxdesk.conversation.thinking import LEVELS
from muxdesk.protocol.presets import PRESETS
from muxdesk.providers.catalog.inspectors import INSPECTORS
from muxdesk.providers.catalog.profile import Facts
from muxdesk.providers.connection import Connection
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import Json, count, dig, objects, text

_MAX_PAGES = 50
_INSPECTION_SECS = 2.0
_MAX_INSPECTED = 40
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|-tts|^tts-|transcribe|moderation|realtime|audio|dall-e|sora|imagen"
    r"|-image|veo-|davinci|babbage"
)


async def list_models(connection: Connection) -> dict[str, Facts]:
    endpoint = connection.endpoint
    if endpoint.preset_name == "openrouter":
        await _check_openrouter_key(connection)
    listing = {}
    for entry in await _entries(connection):
        name = text(entry, "id")
        name = name.removeprefix("models/") if endpoint.preset_name == "gemini" else name
        if name and not _is_retired(entry) and not _NOT_FOR_CHAT.search(name.lower()):
            listing[name] = _entry_facts(entry)
    if endpoint.preset_name in INSPECTORS:
        names = list(listing)[:_MAX_INSPECTED]
        found = await asyncio.gather(*(inspect_model(connection, name) for name in names))
        for name, facts in zip(names, found, strict=True):
            listing[name] |= facts
    return listing


async def inspect_model(connection: Connection, model: str) -> Facts:
    """What a local server says outside the common API, above all the window that it serves."""
    endpoint = connection.endpoint
    if inspector := INSPECTORS.get("ollama" if may_be_ollama(endpoint) else endpoint.preset_name):
        with suppress(ProviderError, TimeoutError):
            async with asyncio.timeout(_INSPECTION_SECS):
                return _known(await inspector(connection, model))
    return {}


def may_be_ollama(endpoint: Endpoint) -> bool:
    """Under a name of the user's. It serves no HTTPS by itself."""
    info = endpoint.info
    is_custom = endpoint.preset_name not in PRESETS and info.protocol == "chat"
    return is_custom and info.base_url.startswith("http:")


async def listed_facts(connection: Connection, model: str) -> Facts:
    """For a model that was typed in, on a server that nobody has asked for its list."""
    with suppress(ProviderError, TimeoutError):
        async with asyncio.timeout(_INSPECTION_SECS):
            for entry in await _entries(connection):
                if text(entry, "id") == model:
                    return _entry_facts(entry)
    return {}


async def _entries(connection: Connection) -> list[Json]:
    paged = connection.endpoint.info.protocol == "anthropic"
    path, query = ("/v1/models", {"limit": "1000"}) if paged else ("/models", {})
    entries = []
    for _ in range(_MAX_PAGES):
        page = await connection.fetch(path, query=query)
        data = page if isinstance(page, list) else dig(page, "data")
        # Ollama has null for "none yet".
        if not isinstance(data, list) and dig(page, "object") != "list":
            raise connection.diagnosis.not_the_api("something that is not a list of models")
        entries += objects(data)
        if not (paged and dig(page, "has_more") and text(page, "last_id")):
            break
        query["after_id"] = text(page, "last_id")
    return entries


async def _check_openrouter_key(connection: Connection) -> None:
    # Its list is public, so listing alone would pass any key.
    try:
        await connection.fetch("/key")
    except ProviderError as error:
        if error.failure.kind == "auth":
            raise


def _is_retired(entry: Json) -> bool:
    shutdown = text(entry, "shutdown_date")
    return entry.get("lifecycle") == "retired" or "" < shutdown < date.today().isoformat()


def _entry_facts(entry: Json) -> Facts:
    windows = ("max_input_tokens", "max_model_len", "context_length", "context_window")
    facts: Facts = {
        "context_window": next(filter(None, (count(entry, name) for name in windows)), None),
        "max_output_tokens": count(entry, "max_tokens")
        or count(entry, "top_provider", "max_completion_tokens")
        or None,
    }
    if isinstance(modalities := dig(entry, "architecture", "input_modalities"), list):
        facts["accepts_images"] = "image" in modalities
        facts["accepts_documents"] = "file" in modalities
    if isinstance(parameters := entry.get("supported_parameters"), list):
        facts["structured_output"] = "structured_outputs" in parameters
        facts["accepts_tools"] = "tools" in parameters
        facts |= {} if "reasoning" in parameters else {"levels": ("off",), "control": "none"}
    if dig(entry, "capabilities", "thinking", "types"):
        facts |= _claude_facts(entry["capabilities"])
    return _known(facts)


def _claude_facts(capabilities: Json) -> Facts:
    def supports(*path: str) -> bool:
        return dig(capabilities, *path, "supported") is True

    facts: Facts = {
        "accepts_images": supports("image_input"),
        "accepts_documents": supports("pdf_input") if "pdf_input" in capabilities else None,
        "structured_output": supports("structured_outputs"),
        "searches": supports("server_tools", "web_search")
        if "server_tools" in capabilities
        else None,
    }
    off = [kind for kind in ("disabled", "between_tools") if supports("thinking", "types", kind)]
    facts["off"] = off[0] if off else None
    if supports("thinking", "types", "adaptive"):
        facts["xhigh"] = "xhigh" if supports("effort", "xhigh") else "max"
        thinking = [
            level
            for level in LEVELS[1:]
            if supports("effort", facts["xhigh"] if level == "xhigh" else level)
        ]
        levels = (*(["off"] if off else []), *thinking)
        return facts | {"control": "adaptive", "levels": levels or None}
    budgeted = supports("thinking", "types", "enabled")
    return facts | {"control": "budget", "levels": LEVELS if budgeted else ("off",)}


def _known(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if value is not None}
