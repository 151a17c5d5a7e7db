"""What the experiments have done, and what a replay shows."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from muxdesk.base.records import record
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.settings.declaring import Experiment
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.protocol.settings.tables import OutputSettings, Settings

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


def bytes_without_filter(output: Filtering, limits: OutputSettings) -> int:
    """What every saving is measured against. A long log is never sent whole, filter or not."""
    is_noise = output.kind in ("noise", None)
    return min(output.original_bytes, limits.unfiltered_bytes if is_noise else limits.asked_bytes)


def standing_in(settings: Settings, experiment: str) -> list[str]:
    """The experiments that are on, and so do this one's work."""
    return [
        name for name in EXPERIMENTS[experiment].yields_to if getattr(settings.experiments, name)
    ]


def is_in_use(settings: Settings, experiment: str) -> bool:
    return getattr(settings.experiments, experiment) and not standing_in(settings, experiment)


def switches_for(experiment: str) -> dict[str, bool]:
    """What it takes to put it to use."""
    return dict.fromkeys(EXPERIMENTS[experiment].yields_to, False) | {experiment: True}


def switched_on(settings: Settings, experiment: str) -> Settings:
    return replace(settings, experiments=replace(settings.experiments, **switches_for(experiment)))


def for_chat(settings: Settings, session: Session) -> Settings:
    """The settings as they apply to one chat."""
    # A chat may name an experiment that has since ended.
    own = {
        name: is_on for name, is_on in session.experiments if hasattr(settings.experiments, name)
    }
    return replace(settings, experiments=replace(settings.experiments, **own)) if own else settings
