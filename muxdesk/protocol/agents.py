"""The agents that can run a chat in place of a model, and what each offers."""

from muxdesk.base.records import record

# A chat's model is `agent:NAME`, or `agent:NAME:MODEL` for one of the agent's own models.
PROVIDER = "agent"


@record
class AgentStatus:
    name: str
    title: str
    # Its program. Empty if that was not found, and then `problem` says what to do.
    path: str
    problem: str = ""
    # The command that installs it, if one is known.
    install: str = ""

    @property
    def model(self) -> str:
        return f"{PROVIDER}:{self.name}"


@record
class AgentChoice:
    value: str
    name: str
    # It may let the agent act unasked, so it holds only with full access.
    needs_full_access: bool = False


@record
class AgentOption:
    id: str
    name: str
    # `model`, `thought_level` and `mode` have a meaning to muxdesk.
    category: str
    current: str
    choices: tuple[AgentChoice, ...]


@record
class AgentCommand:
    name: str
    description: str
    hint: str = ""


@record
class AgentOffer:
    """As the agent last said, with each option at its default."""

    options: tuple[AgentOption, ...] = ()
    commands: tuple[AgentCommand, ...] = ()
    accepts_images: bool = True

    def option(self, category: str) -> AgentOption | None:
        return next((each for each in self.options if each.category == category), None)
