"""Making room in the model's context."""

from muxdesk.moved import former_names

__getattr__ = former_names(__name__)
