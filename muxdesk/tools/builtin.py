"""The base of muxdesk's own tools."""

from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.host import Host
from muxdesk.tools.tool import Display, Tool

if TYPE_CHECKING:
    # The transcript reads `display`, and should not load the shell and the sandbox for that.
    from muxdesk.tools.kit import Kit


class BuiltinTool(Tool):
    """A tool that `registry.py` lists. Each session has one of its own."""

    spec: ToolSpec
    display: Display
    # A small window gets only these.
    is_core = True

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @property
    def is_available(self) -> bool:
        """Whether it can work in this session, and so is offered."""
        return True

    @property
    def host(self) -> Host:
        if self.kit.host is None:
            raise MuxdeskError(f"{self.spec.name} works only in a session that a service runs.")
        return self.kit.host
