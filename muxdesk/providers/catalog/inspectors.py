"""What local servers say in their own APIs. A fact of None is one that they do not give."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from muxdesk.conversation.thinking import LEVELS, ThinkingLevel
from muxdesk.providers.catalog.profile import Facts
from muxdesk.providers.connection import Connection
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import count, dig, objects, text

# What Ollama is asked for at least. Its own default, on most machines, is 4,096.
_WORKING_WINDOW = 32_768
_LOAD_SECS = 300.0
_MODELFILE_WINDOW = re.compile(r"^num_ctx +(\d+) *$", re.MULTILINE)


async def _inspect_ollama(connection: Connection, model: str) -> Facts:
    shown = await connection.fetch("/api/show", body={"model": model}, native=True)
    family = text(shown, "model_info", "general.architecture")
    if not (family or connection.endpoint.preset_name == "ollama"):
        return {}
    facts: Facts = {}
    if isinstance(capabilities := dig(shown, "capabilities"), list):
        facts["accepts_images"] = "vision" in capabilities
        facts["accepts_tools"] = "tools" in capabilities
        facts["levels"] = None if "thinking" in capabilities else ("off",)
    trained = count(shown, "model_info", f"{family}.context_length") or None
    is_hosted = urlsplit(connection.root).hostname == "ollama.com"
    if is_hosted or text(shown, "remote_host") or model.endswith((":cloud", "-cloud")):
        return facts | {"context_window": trained, "structured_output": False, "ollama_api": False}
    in_modelfile = _MODELFILE_WINDOW.search(text(shown, "parameters"))
    window = int(in_modelfile[1]) if in_modelfile else 0
    if connection.endpoint.info.protocol == "chat":
        facts["ollama_api"], window = True, max(window, _WORKING_WINDOW)
    return facts | {"context_window": window or None, "trained_window": trained}


async def ollama_window(connection: Connection, model: str, facts: Facts) -> Facts:
    """The window that Ollama would give the model by itself, if that is larger than in `facts`.

    It tells that only of a loaded model, so an idle one is loaded, as a request would anyway.
    """
    window, trained = facts.get("context_window", 0), facts.get("trained_window", 0)
    if window >= trained:
        return {}
    with suppress(ProviderError):
        if (loaded := await _loaded_window(connection, model)) < (window or 1):
            body = {"model": model, "stream": False}
            await connection.fetch("/api/generate", body=body, native=True, seconds=_LOAD_SECS)
            loaded = await _loaded_window(connection, model)
        window = max(window, loaded)
    return {"context_window": window or None}


async def _loaded_window(connection: Connection, model: str) -> int:
    running = objects(dig(await connection.fetch("/api/ps", native=True), "models"))
    names = model.lower(), f"{model.lower()}:latest"
    return next(
        (count(m, "context_length") for m in running if text(m, "name").lower() in names), 0
    )


async def _inspect_llamacpp(connection: Connection, model: str) -> Facts:
    # In router mode, asking about a model would otherwise load it.
    query = {"model": model, "autoload": "false"}
    properties = await connection.fetch("/props", query=query, native=True)
    efforts = dig(properties, "chat_template_caps", "reasoning_effort_levels")
    return {
        # The list's `n_ctx_train` is what it was trained for, which is rarely what is served.
        "context_window": count(properties, "default_generation_settings", "n_ctx") or None,
        "accepts_images": _flag(properties, "modalities", "vision"),
        # The template's own default is not listed.
        "levels": _levels(["off", "medium", *efforts]) if isinstance(efforts, list) else None,
    }


async def _inspect_lmstudio(connection: Connection, model: str) -> Facts:
    for entry in objects(dig(await connection.fetch("/api/v1/models", native=True), "models")):
        instances = objects(entry.get("loaded_instances"))
        named = [each for each in instances if text(each, "id") == model]
        if named or text(entry, "key") == model.partition("@")[0]:
            loaded = next(iter(named or instances), None)
            options = dig(entry, "capabilities", "reasoning", "allowed_options")
            options = options if isinstance(options, list) else []
            return {
                "context_window": count(loaded, "config", "context_length") or None,
                "accepts_images": _flag(entry, "capabilities", "vision"),
                "levels": _levels(["medium" if each == "on" else each for each in options]),
            }
    return {}


def _flag(value: object, *path: str) -> bool | None:
    found = dig(value, *path)
    return found if isinstance(found, bool) else None


def _levels(names: list[object]) -> tuple[ThinkingLevel, ...] | None:
    return tuple(level for level in LEVELS if level in names) or None


INSPECTORS = {
    "ollama": _inspect_ollama,
    "llamacpp": _inspect_llamacpp,
    "lmstudio": _inspect_lmstudio,
}
