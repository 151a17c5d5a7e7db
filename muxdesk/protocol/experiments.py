"""What the experiments have done, and what a replay shows."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.settings.declaring import Experiment
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.protocol.settings.tables import Settings

EXPERIMENTS: Mapping[str, Experiment] = {
    each.name: each.metadata["experiment"] for each in fields(ExperimentSettings)
}


@record
class Miss:
    """Someone went back for what an experiment had cut."""

    experiment: str
    session_id: str
    # The message with the cut result, and its log if it has one.
    message_id: str
    log_id: str
    subject: str
    by_user: bool
    at: float


@record
class Effect:
    calls: int
    failures: int
    misses: int
    # What would have been sent of the same output with no experiment, and what was.
    bytes_before: int
    bytes_after: int
    seconds: float
    # US dollars, net of the experiment's own cost, for the models that have a price.
    saved: float
    # Net tokens, for each model that has none or is free.
    saved_tokens: Mapping[str, int]


@record
class Suggestion:
    values: Mapping[str, object]
    # Outputs up to this size were filtered so many times, at this loss in dollars.
    size: int
    calls: int
    loss: float


@record
class Evidence:
    effect: Effect
    recent_misses: Sequence[Miss]
    suggestion: Suggestion | None


@record
class Quote:
    """What System 1 would be asked, and about what that costs. None if a price is unknown."""

    calls: int
    models: tuple[str, ...]
    tokens: int
    cost: float | None


@record
class Trial:
    """Ready to run. The service keeps the chats that it has read, and nothing has been sent."""

    id: str
    chats: int
    quote: Quote


@record
class TrialOutcome:
    chats: int
    recorded: Effect
    replayed: Effect


def switched_on(settings: Settings, experiment: str) -> Settings:
    switches = dict.fromkeys(EXPERIMENTS[experiment].yields_to, False) | {experiment: True}
    return replace(settings, experiments=replace(settings.experiments, **switches))


def for_chat(settings: Settings, session: Session) -> Settings:
    """The settings as they apply to one chat."""
    # A chat may name an experiment that has since ended.
    own = {
        name: is_on for name, is_on in session.experiments if hasattr(settings.experiments, name)
    }
    return replace(settings, experiments=replace(settings.experiments, **own)) if own else settings
