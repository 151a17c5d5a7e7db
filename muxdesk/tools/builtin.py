"""The base of muxdesk's own tools."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.sessions import Session
from muxdesk.tools.aliases import Aliases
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
    aliases = Aliases()
    # Those of the arguments that only an alias gives. `accepted` has them, and `spec` does not.
    unlisted: tuple[str, ...] = ()
    accepted: ToolSpec
    spec: ToolSpec
    # A small window gets only these.
    is_core = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            cls.accepted = ToolSpec(cls.name, cls.description, schema_of(cls.Arguments))
            cls.spec = _without(cls.accepted, cls.unlisted)

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @property
    def is_available(self) -> bool:
        """Whether it can work in this session. If not, it is neither offered nor run."""
        return True

    def is_offered(self, session: Session, tools: Collection[str]) -> bool:
        """Whether the model is told of it, beside these tools. A call is understood either way."""
        return not (session.read_only and self.effect == "writes")

    def unusable_arguments(self, session: Session, tools: Collection[str]) -> Collection[str]:
        """The model is not told of these. They must not vary much, since that voids the cache."""
        return ()

    def offered_spec(self, session: Session, tools: Collection[str]) -> ToolSpec:
        return _without(self.spec, self.unusable_arguments(session, tools))

    def read_arguments(self, given: Mapping[str, Any]) -> Any:
        return self.Arguments(**validate_arguments(given, self.accepted, self.unlisted))


def _without(spec: ToolSpec, names: Collection[str]) -> ToolSpec:
    kept = {key: each for key, each in spec.parameters["properties"].items() if key not in names}
    return replace(spec, parameters={**spec.parameters, "properties": kept})
