"""Facts that a rejection states outright. No table can list every model on every server."""

import re

from muxdesk.providers.catalog.profile import Facts
from muxdesk.providers.errors import ProviderError

_INPUT_COUNT = re.compile(
    r"(\d+) (?:in the messages|of text input|input tokens|`inputs` tokens)|context limit: (\d+) \+"
)


def lesson_from(error: ProviderError) -> Facts:
    if error.context_window:
        return {"context_window": error.context_window}
    return {"accepts_images": False} if error.cause == "blind" else {}


def counted_input(error: ProviderError) -> int:
    """The input's size, if an overflow says that only the room for the answer did not fit."""
    found = _INPUT_COUNT.search(error.said)
    tokens = int(found[found.lastindex or 0]) if found else 0
    return tokens if tokens < (error.context_window or 0) else 0
