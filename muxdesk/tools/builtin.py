"""The base of muxdesk's own tools."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.arguments import schema_of, validate_arguments
from muxdesk.tools.tool import Tool

if TYPE_CHECKING:
    from muxdesk.tools.kit import Kit


class BuiltinTool(Tool):
    """A tool that `registry.py` lists. Each session has one of its own."""

    name: str
    description: str
    # A record. The schema comes from its fields, and `run` gets the checked arguments as one.
    Arguments: type[Any]
    spec: ToolSpec
    # A small window gets only these.
    is_core = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            cls.spec = ToolSpec(cls.name, cls.description, schema_of(cls.Arguments))

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @property
    def is_available(self) -> bool:
        """Whether it can work in this session, and so is offered."""
        return True

    def read_arguments(self, given: Mapping[str, Any]) -> Any:
        return self.Arguments(**validate_arguments(given, self.spec))
