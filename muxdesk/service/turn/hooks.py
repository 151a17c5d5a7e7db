"""A turn as its hooks see it, and the moments at which they can act."""

from collections.abc import Sequence

from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message, Remark
from muxdesk.conversation.models import Ability
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn_setup import TurnSetup
from muxdesk.workplace.workplace import Workplace


class Pause(Exception):  # noqa: N818 (it is a decision, not a fault)
    """Ends the turn with this sentence, and an offer to continue."""


class Turn:
    def __init__(self, runtime: Runtime, setup: TurnSetup) -> None:
        self.runtime = runtime
        self.core = runtime.core
        self.session_id = runtime.session_id
        # Replaced when the window turns out to have another size, and after a compaction.
        self.setup = setup
        self.opening = self.core.journal.opening(self.session_id)
        self.id = self.opening.id if self.opening else ""
        self.workplace = Workplace.of(setup.session, self.core.home)
        # What the next request tells the model. It is stored with the reply.
        self.briefing: dict[str, Remark] = {}

    @property
    def history(self) -> tuple[Message, ...]:
        return self.core.journal.history(self.session_id)

    def empty_reply(self) -> Message:
        """Where the next reply goes. Already now it projects to its briefing."""
        return Message("assistant", briefing=tuple(self.briefing.values()) or None)

    def tell(self, topic: str, text: str) -> None:
        """Adds to the end of the next request, so that all before it stays cached."""
        self.briefing[topic] = Remark(topic, self.core.masker().mask(text))

    def told(self) -> dict[str, str]:
        """By topic, the last that the model was told and can still see."""
        messages = in_context(self.history).messages
        return {each.topic: each.text for m in messages if m.briefing for each in m.briefing}


class TurnHook:
    """Made for each turn from the list in `loop.py`. Between start and end it may raise Pause."""

    # What the turn's agent must be able to do for it.
    needs: Ability | None = None
    # Its `before_request` may store what the user says, which an agent takes only in a prompt.
    adds_messages = False

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    @classmethod
    def applies_to(cls, turn: Turn) -> bool:
        return cls.needs not in turn.setup.facts.lacks

    async def start(self) -> None:
        """Also when a turn is continued or regenerated, under the id that it had."""

    async def before_request(self) -> None:
        """Every call has its result, so messages may be appended here."""

    async def after_compaction(self) -> None:
        """A summary has just replaced part of the context, on the way to a request."""

    async def before_calls(self, calls: Sequence[ToolCall]) -> None:
        """`turn.runtime.toolbox.effect_of` says what each can do."""

    async def before_wave(self, calls: Sequence[ToolCall]) -> None:
        """Those of the calls that now run together: a single one, unless they only read."""

    async def after_wave(self, calls: Sequence[ToolCall]) -> None:
        """They have ended."""

    async def before_question(self) -> None:
        """A call is about to wait for the user."""

    async def after_question(self) -> None:
        """The user has answered, and the call has not yet gone on."""

    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """The results are stored."""

    async def before_own_call(self, script: str) -> None:
        """An agent is about to use a tool of its own, to the effect of this script if known."""

    async def after_own_call(self, script: str, started: float) -> None:
        """That call has ended."""

    async def has_more(self) -> bool:
        """The model has finished. True asks it again, and this may wait until there is a reason."""
        return False

    async def end(self) -> None:
        """However the turn ends. A stop waits for it, so it must be quick."""
