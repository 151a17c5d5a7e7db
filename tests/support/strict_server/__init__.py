"""A loopback model server that rejects what the real providers reject.

It shares no code and no model table with muxdesk.providers, so it can catch their mistakes.
"""

from tests.support.strict_server.received import Received
from tests.support.strict_server.script import Answer, Call, Gate, HttpError, Say, Search, Think
from tests.support.strict_server.server import MODELS, StrictServer

__all__ = [
    "MODELS",
    "Answer",
    "Call",
    "Gate",
    "HttpError",
    "Received",
    "Say",
    "Search",
    "StrictServer",
    "Think",
]
