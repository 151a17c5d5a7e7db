"""How tools' calls are shown. The last run's answers stand in until the tools are loaded.

Loading them would hold up the last chat at launch by most of an empty window's start.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from muxdesk.tools.display import Display

_MOST_REMEMBERED = 50
_known: dict[str, Display] = {}


def display_for(name: str) -> Display:
    if name not in _known or "muxdesk.tools.registry" in sys.modules:
        from muxdesk.tools import registry

        _known.pop(name, None)
        _known[name] = registry.display_for(name)
    return _known[name]


def remembered() -> dict[str, Any]:
    return {name: asdict(_known[name]) for name in sorted(list(_known)[-_MOST_REMEMBERED:])}


def recall(stored: Mapping[str, Any]) -> None:
    for name, fields in stored.items():
        with suppress(TypeError):
            _known[name] = Display(**fields)
