"""One turn: ask the model, run its calls, and go round until it is done."""

from muxdesk.moved import former_names

__getattr__ = former_names(__name__)
