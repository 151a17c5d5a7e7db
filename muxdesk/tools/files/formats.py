"""Whether a data file is still valid after a write. No compiler or test would say so."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from xml.parsers import expat

_MAX_CHARS = 4_000_000
_MAX_REASON_CHARS = 200


def format_problem(path: Path, text: str) -> str | None:
    """Such as "not valid JSON (…)". None for a valid text, and for other kinds of file."""
    name, parse = _FORMATS.get(path.suffix.lower(), ("", None))
    if parse is None or len(text) > _MAX_CHARS:
        return None
    try:
        parse(text)
    except RecursionError:
        return None
    except (ValueError, expat.ExpatError) as error:
        return f"not {name} ({str(error)[:_MAX_REASON_CHARS]})"
    return None


def _json_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            json.loads(line.strip() or "0")
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg}: line {number} column {error.colno}") from None


def _notebook(text: str) -> None:
    match json.loads(text):
        case {"cells": [*cells], "nbformat": int()}:
            for number, cell in enumerate(cells, 1):
                if not isinstance(cell, dict) or not {"cell_type", "source"} <= cell.keys():
                    raise ValueError(f"cell {number} needs cell_type and source")
        case _:
            raise ValueError("it needs cells and nbformat")


def _yaml(text: str) -> None:
    import yaml

    try:
        # Syntax only, since tags such as CloudFormation's `!Ref` are their readers' business.
        for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        reason = str(error).replace('in "<unicode string>",', "at")
        raise ValueError(" ".join(reason.split())) from None


def _xml(text: str) -> None:
    expat.ParserCreate().Parse(text, True)


_FORMATS: dict[str, tuple[str, Callable[[str], object] | None]] = {
    ".json": ("valid JSON", json.loads),
    ".ipynb": ("a valid notebook", _notebook),
    ".toml": ("valid TOML", tomllib.loads),
    **dict.fromkeys((".jsonl", ".ndjson"), ("valid JSON Lines", _json_lines)),
    **dict.fromkeys((".yaml", ".yml"), ("valid YAML", _yaml)),
    **dict.fromkeys((".xml", ".svg"), ("valid XML", _xml)),
}
