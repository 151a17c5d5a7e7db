"""Reads models.toml, the shipped one and the user's."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, get_args

from muxdesk.base.files import read_configuration
from muxdesk.base.records import record
from muxdesk.base.resources import resource_path
from muxdesk.conversation.models import WireProtocol
from muxdesk.providers.catalog.profile import Facts, checked_facts
from muxdesk.providers.endpoints import Endpoint

_VENDOR = re.compile(r".*/|([\w-]+\.)?(anthropic|openai)\.")
_DATE = re.compile(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$")
# Bedrock's. Other models have a version in their real name.
_REVISION = re.compile(r"(?<=\d)-v\d(:\d)?$")


@record
class ModelRule:
    patterns: tuple[str, ...]
    exceptions: tuple[str, ...]
    protocol: str
    facts: Facts


def facts_from(entries: tuple[ModelRule, ...], endpoint: Endpoint, model: str) -> Facts:
    spellings = _spellings(endpoint, model)

    def any_match(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns for name in spellings)

    facts: Facts = {}
    for entry in entries:
        applies = entry.protocol in ("", endpoint.info.protocol) and any_match(entry.patterns)
        if applies and not any_match(entry.exceptions):
            facts |= entry.facts
    return facts


def bare_name(model: str) -> str:
    """A known model may be written as in the model picker, with its provider."""
    return re.sub(r"^(anthropic|openai|gemini|deepseek):", "", model.strip())


@cache
def shipped_entries() -> tuple[ModelRule, ...]:
    entries, problems = read_entries(resource_path("models.toml"))
    assert entries and not problems, problems
    return entries


def read_entries(path: Path) -> tuple[tuple[ModelRule, ...], list[str]]:
    """The entries that can be used, and a notice for each thing that cannot."""
    try:
        document = tomllib.loads(read_configuration(path))
    except FileNotFoundError:
        return (), []
    except (OSError, ValueError, RecursionError) as error:
        return (), [f"{path} is ignored until it is fixed: {error}."]
    tables = document.pop("model", [])
    problems = [f"{name} is not under a [[model]] heading" for name in document]
    entries = []
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
        entry, wrong = _entry(table if isinstance(table, dict) else {})
        entries.append(entry)
        problems += [f"in entry {number}, {each}" for each in wrong]
    return tuple(entries), [f"Part of {path} is ignored: {each}." for each in problems]


def _entry(table: dict[str, Any]) -> tuple[ModelRule, list[str]]:
    patterns, exceptions = _patterns(table.pop("match", [])), _patterns(table.pop("except", []))
    protocol = str(table.pop("protocol", "")).strip().lower()
    facts, problems = checked_facts(table)
    if known_as := facts.get("same_as"):
        facts["same_as"] = bare_name(known_as)
    if not patterns:
        problems.append('match must name models, as in match = "ollama:qwen3*"')
    if protocol not in ("", *get_args(WireProtocol)):
        problems.append(f"protocol must be one of {', '.join(get_args(WireProtocol))}")
    return ModelRule(patterns, exceptions, protocol, facts), problems


def _patterns(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else [value]
    texts = [each.strip().lower() for each in listed if isinstance(each, str)]
    return tuple(text if ":" in text else f"*:{text}" for text in texts if text)


def _spellings(endpoint: Endpoint, model: str) -> set[str]:
    full = model.lower()
    plain = _DATE.sub("", _REVISION.sub("", _VENDOR.sub("", full)))
    if plain.startswith("claude-"):
        # Gateways write claude-haiku-5.5.
        plain = plain.replace(".", "-")
    providers = (endpoint.info.name, endpoint.preset_name)
    return {f"{provider}:{name}" for provider in providers for name in (full, plain)}
