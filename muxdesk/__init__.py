"""A native desktop app for chatting with models that run real commands."""

__version__ = "0.3.0"
