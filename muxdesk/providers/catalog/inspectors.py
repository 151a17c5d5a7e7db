"""What local servers say in their own APIs. A fact of None is one that they do not give."""

import re
from contextlib import suppress

from muxdesk.conversation.thinking import LEVELS, ThinkingLevel
from muxdesk.providers.catalog.profile import Facts
from muxdesk.providers.connection import Connection
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import count, dig, objects, text

# Ollama's own defaults. Its compatible API puts 1.0 in place of these and of the Modelfile's.
_OLLAMA_SAMPLING = {"temperature": 0.8, "top_p": 0.9}
_LOAD_SECS = 300.0
_PARAMETER = re.compile(r"^(\w+) +(\d+(?:\.\d+)?) *$", re.MULTILINE)


async def _inspect_ollama(connection: Connection, model: str) -> Facts:
    facts: Facts = {}
    shown = await connection.fetch("/api/show", body={"model": model}, native=True)
    if isinstance(capabilities := dig(shown, "capabilities"), list):
        facts["accepts_images"] = "vision" in capabilities
        facts["accepts_tools"] = "tools" in capabilities
        facts["levels"] = None if "thinking" in capabilities else ("off",)
    family = text(shown, "model_info", "general.architecture")
    trained = count(shown, "model_info", f"{family}.context_length")
    if text(shown, "remote_host") or model.endswith((":cloud", "-cloud")):
        return facts | {"context_window": trained or None, "structured_output": False}
    parameters = {
        name: float(value) for name, value in _PARAMETER.findall(text(shown, "parameters"))
    }
    facts |= {name: parameters.get(name, usual) for name, usual in _OLLAMA_SAMPLING.items()}
    wanted = int(parameters.get("num_ctx", 0))
    facts["context_window"] = min(wanted, trained or wanted) or None
    for loaded in objects(dig(await connection.fetch("/api/ps", native=True), "models")):
        if text(loaded, "name") in (model, f"{model}:latest"):
            facts["context_window"] = count(loaded, "context_length") or None
    return facts


async def load_model(connection: Connection, model: str, facts: Facts) -> bool:
    """Has Ollama load a model that `facts` show to be idle, as its first request would anyway.

    Only then is the window known, and Ollama cuts a request that does not fit without a word.
    """
    if connection.endpoint.preset_name != "ollama" or not facts or "context_window" in facts:
        return False
    with suppress(ProviderError):
        body = {"model": model, "stream": False}
        await connection.fetch("/api/generate", body=body, native=True, seconds=_LOAD_SECS)
    return True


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
