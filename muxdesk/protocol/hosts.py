"""Other machines: what their user sees of the link, and what its two ends tell each other."""

from collections.abc import Mapping
from typing import Any, Literal

from muxdesk.base.records import record
from muxdesk.protocol.settings.tables import Settings

# While "offline" it keeps trying. After "needs_you" and "failed" it waits to be told to.
HostStatus = Literal[
    "connecting", "installing", "online", "offline", "needs_you", "failed", "closed"
]
QuestionKind = Literal["secret", "confirm", "install", "replace", "lend"]
# Settings about a machine's own files, programs and trust.
STAYS_WITH_ITS_MACHINE = ("rules", "worktrees", "editor", "storage", "hosts")


@record
class HostState:
    host: str
    status: HostStatus
    text: str = ""


@record
class HostQuestion:
    """The answer to a "secret" is what the user typed, and to the others "yes" or "no"."""

    host: str
    kind: QuestionKind
    text: str


@record
class Route:
    """How to start `ssh`, and muxdesk at its far end."""

    # Empty for the one that muxdesk installs.
    command: str
    environment: Mapping[str, str]


@record
class Knock:
    """A connection's first line. It and its answers never change, so any version reads them."""

    version: str
    # Tells apart two copies of one version.
    build: str
    # The session to resume, and how many of its messages have arrived.
    session: str = ""
    received: int = 0
    # A connection that was held up on the way must not displace a later one.
    attempt: int = 0
    # Another build is to stop, even if it is at work.
    replaces: bool = False


@record
class Admitted:
    """With another session than the one asked for, both sides start afresh."""

    session: str
    received: int


@record
class Occupied:
    """Another build is at work. A second `Knock` may follow."""

    version: str


@record
class NotInstalled:
    """A Python on the host waits for the installer."""


@record
class Installing:
    text: str
    is_done: bool = False


@record
class Visit:
    """What the user's computer brings to a host. It holds no secret that was not lent."""

    host: str
    settings: Settings
    # Why nothing may be sent, if the settings file has a fault.
    refusal: str
    # The keys that the host may ask for, each with the address of its provider.
    keys: Mapping[str, str]
    # The user has said no, so the host forgets what it was lent before.
    recalls_keys: bool
    # The providers that cannot be used from there, and the servers and agents that stayed here.
    withheld: Mapping[str, str]
    left_behind: Mapping[str, str]
    # What the user's shell puts for `~`.
    home_folder: str = ""


@record
class KeyWanted:
    name: str


@record
class KeyLent:
    name: str
    key: str | None


@record
class Goodbye:
    """The client will not resume this session."""

    stops_work: bool = False


@record
class Subcommand:
    """Has a service of its own run a subcommand that was given `--host`."""

    arguments: Mapping[str, Any]
    prints_to_terminal: bool


@record
class Printed:
    text: str
    is_error: bool


@record
class Signalled:
    number: int


@record
class Exited:
    code: int
