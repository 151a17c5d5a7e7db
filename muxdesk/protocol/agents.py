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

    def allowed(self, has_full_access: bool) -> list[str]:
        return [x.value for x in self.choices if has_full_access or not x.needs_full_access]

    def chosen(self, wish: str | None, has_full_access: bool) -> str | None:
        """The wish if it is allowed, or else the default. A default mode is one that asks."""
        asking = self.allowed(has_full_access=False)
        if has_full_access:
            # These may do no work at all, which only a lack of rights would justify.
            asking = [each for each in asking if each not in ("plan", "ask")]
        default = self.current if self.current in asking else next(iter(asking), self.current)
        allowed = self.allowed(has_full_access)
        return next((each for each in (wish, default) if each in allowed), None)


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


def option_key(model: str, option: AgentOption) -> str:
    """In `Session.agent_options`."""
    return f"{model.split(':')[1]} {option.id}"
