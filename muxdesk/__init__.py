"""A native desktop app for chatting with models that run real commands."""

__version__ = "0.2.0"
