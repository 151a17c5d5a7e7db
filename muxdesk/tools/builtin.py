"""The base of muxdesk's own tools."""

from typing import TYPE_CHECKING

from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.tool import Display, Tool

if TYPE_CHECKING:
    # The transcript reads `display`, and should not load the shell and the sandbox for that.
    from muxdesk.tools.kit import Kit


class BuiltinTool(Tool):
    """A tool that `registry.py` lists. Each session has one of its own."""

    spec: ToolSpec
    display: Display

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit
