"""The words in which settings and experiments are declared."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, Literal, TypeVar

from muxdesk.base.records import record
from muxdesk.conversation.messages import Shelving
from muxdesk.conversation.outputs import Filtering, FilterMethod
from muxdesk.conversation.usage import CacheMiss

T = TypeVar("T")
# What a chat's messages record of a cut, or of its cost.
Trace = Filtering | Shelving | CacheMiss
KIB = 1024
# The metadata of a guarded field that is no plain setting.
GUARDED = {"guarded": True}


@record
class Row:
    """How a setting shows in the window. Its control follows from its type."""

    title: str = ""
    # Follows a number. With "KiB", the setting itself counts bytes.
    unit: str = ""
    # What an empty value stands for, or an example of a value.
    empty: str = ""
    # A name from `ui/settings/pages.py`, and the heading of a card there. Default: its table's.
    page: str = ""
    section: str = ""
    # The key of a switch. The row sits in that one's card, and shows while that is on.
    under: str = ""
    # Under its switch, it is folded away until it is asked for.
    advanced: bool = False
    multiline: bool = False


def setting(
    default: T,
    about: str,
    low: float | None = None,
    high: float | None = None,
    *,
    guarded: bool = False,
    **row: Any,
) -> T:
    """`about` is the help text, and `row` holds the fields of a `Row`.

    A `guarded` setting decides where prompts go or what may run. While it is invalid nothing is
    sent, where any other falls back to its default.
    """
    metadata = {"about": about, "low": low, "high": high, "guarded": guarded, "row": Row(**row)}
    return field(default=default, metadata=metadata)


def table(kind: type[T], **row: Any) -> T:
    """`row` gives the page, section or switch of the settings that name none themselves."""
    return field(default_factory=kind, metadata={"row": Row(**row)})


@record
class Experiment:
    title: str
    about: str
    # Whether that was its doing, and so counts in its evidence.
    claims: Callable[[Trace], bool] = lambda _: False
    on_by_default: bool = False
    # For a filter: the method that is recorded with the lines that it chose.
    method: FilterMethod | None = None
    # A record of `setting`s. It becomes the table that is named like the experiment.
    options: type | None = None
    # What a replay does again: filter each stored output, or go through each chat's requests.
    replays: Literal["outputs", "requests", ""] = ""
    # The experiments that must be off for it to work.
    yields_to: tuple[str, ...] = ()
    # The keys of its side model, and of the size and the line count above which it filters.
    model_key: str = ""
    size_key: str = ""
    lines_key: str = ""


def switch(experiment: Experiment) -> bool:
    metadata = {"about": experiment.about, "row": Row(experiment.title), "experiment": experiment}
    return field(default=experiment.on_by_default, metadata=metadata)
