"""Unknown keys that were probably meant as a guarded setting.

Most unknown keys are harmless, and stay. But `model = …` written below a [header] lands in that
table, and to ignore it would send prompts to whichever vendor has a key.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

from muxdesk.protocol.settings.schema import KeyPath, closest, describe, field_name, show_key
from muxdesk.protocol.settings.tables import Settings
from muxdesk.storage.settings.values import Problem

# The word that gives a stray key away, and the setting that it stands for.
_MEANT = {"model": "model", "access": "tools.access"}
_VENDORS = ("anthropic", "openai")


def misplaced(unknown: Iterable[tuple[KeyPath, Any]], settings: Settings) -> Iterator[Problem]:
    for path, text in _texts(unknown):
        if meant := _meant(path, text, settings):
            place = "" if "." in meant else ", above the first [header]"
            advice = f"Did you mean {meant}{place}? If not, remove it."
            yield Problem(f"{show_key(path)} is not a setting. {advice}", path, blocks=True)


def misspelt_vendors(settings: Settings) -> Iterator[Problem]:
    for name, (_, text) in _slips(settings).items():
        yield Problem(text, ("providers", name))


def withheld_vendors(settings: Settings) -> dict[str, str]:
    """The vendors to which nothing may be sent, each with the reason."""
    return dict(_slips(settings).values())


def _slips(settings: Settings) -> dict[str, tuple[str, str]]:
    """A proxy given under `[providers.antropic]` would leave prompts going to the vendor itself.

    Only that vendor is in doubt: the name may be a server that a chat or `--model` chooses.
    """
    models = (
        settings.model,
        settings.system1.model,
        settings.compaction.model,
        settings.tools.subagent_model,
        settings.search.model,
    )
    in_use = {model.partition(":")[0].strip().lower() for model in models}
    slips = {}
    for name, provider in settings.providers.items():
        vendor = closest(name, _VENDORS)
        # A name such as `openai-eu` is no slip, nor is one that is in use or says what it speaks.
        if vendor is None or vendor in name or provider.preset or provider.protocol:
            continue
        real = settings.providers.get(vendor)
        if provider.base_url and name.lower() not in in_use and not (real and real.base_url):
            text = (
                f"providers.{name} is not the built-in provider. Did you mean providers.{vendor}? "
                f"Nothing is sent to {vendor} until you rename it or, if it is a server of your "
                f"own, set providers.{name}.protocol."
            )
            slips[name] = vendor, text
    return slips


def _meant(path: KeyPath, text: str, settings: Settings) -> str | None:
    """Only a setting that is at its default: once it is given, the stray key changes nothing."""
    name = field_name(path[-1])
    if path[0] == "providers" and "://" in text:
        provider = settings.providers.get(path[1])
        return None if provider and provider.base_url else show_key((*path[:2], "base_url"))
    if path[0] != "mcp" and "://" in text and re.search("searx|search", "".join(path).lower()):
        return None if settings.search.searxng_url else "search.searxng_url"
    if name == "base_url" and path[0] != "mcp":
        return "providers.NAME.base_url"
    words = name.split("_")
    # Or its value does, as in `llm = "work:large"`, or in `mode = "chat"` among the tools.
    if len(path) == 1 and text.partition(":")[0] in settings.providers:
        words.append("model")
    if path[:-1] == ("tools",):
        words.append("access")
    for word in words:
        if key := _MEANT.get(closest(word, _MEANT) or ""):
            info = describe(key)
            fits = text.strip().lower() in info.shape.choices if info.shape.choices else ":" in text
            if fits and reduce(getattr, key.split("."), settings) == info.default:
                return key
    return None


def _texts(values: Iterable[tuple[KeyPath, Any]]) -> Iterator[tuple[KeyPath, str]]:
    for path, value in values:
        if isinstance(value, Mapping):
            yield from _texts(((*path, name), inner) for name, inner in value.items())
        elif isinstance(value, str):
            yield path, value
