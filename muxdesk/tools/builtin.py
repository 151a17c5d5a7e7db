"""The base of muxdesk's own tools."""

from typing import TYPE_CHECKING

from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.tool import Tool

if TYPE_CHECKING:
    from muxdesk.tools.kit import Kit


class BuiltinTool(Tool):
    """A tool that `registry.py` lists. Each session has one of its own."""

    spec: ToolSpec
    # A small window gets only these.
    is_core = True

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @property
    def is_available(self) -> bool:
        """Whether it can work in this session, and so is offered."""
        return True
