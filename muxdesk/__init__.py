"""A native desktop app for chatting with models that run real commands."""

import sys

from muxdesk.moved import MovedModules

__version__ = "0.2.0"

sys.meta_path.append(MovedModules())
