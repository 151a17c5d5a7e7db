"""What exactly a call is about to do. A tool says it, and `Permissions` decides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

from muxdesk.base.records import record
from muxdesk.conversation.web_search import SearchService

# `none` is for a tool that touches nothing but the chat's own state.
Effect = Literal["reads", "writes", "runs", "network", "none"]
# `metadata` is any link-local address, and wherever else a cloud hands out its credentials.
Reach = Literal["public", "private", "loopback", "metadata"]


@record
class RunCommand:
    effect: ClassVar[Effect] = "runs"
    script: str
    outside_sandbox: bool = False
    # `Permissions` sets these two.
    sandboxed: bool = False
    # It was allowed only to read. A sandbox holds it to that, and gives it no network.
    read_only: bool = False


@record
class TypeInput:
    """Keys for a program on a terminal, which may do with them whatever a command could."""

    effect: ClassVar[Effect] = "runs"
    process_id: str
    program: str
    # As a person reads them, and as lines. Both start with what is already on the line.
    shown: str
    lines: str
    # Nothing, or only Ctrl-C.
    is_harmless: bool
    # How the program was started.
    sandboxed: bool
    read_only: bool


@record
class ReadFile:
    effect: ClassVar[Effect] = "reads"
    # With its symlinks resolved, here and in `WriteFile`.
    path: Path


@record
class WriteFile:
    effect: ClassVar[Effect] = "writes"
    path: Path
    # None is no file.
    before: bytes | None
    after: bytes | None
    diff: str


@record
class WriteFiles:
    """They are allowed together or not at all."""

    effect: ClassVar[Effect] = "writes"
    writes: tuple[WriteFile, ...]


@record
class CallServer:
    effect: ClassVar[Effect] = "network"
    server: str
    tool: str
    arguments: Mapping[str, Any]


@record
class FetchPage:
    effect: ClassVar[Effect] = "network"
    url: str
    # With its port, unless that is the usual one.
    host: str
    # A name counts as public until it is resolved. Then `address` is what would be connected to.
    reach: Reach
    address: str = ""
    # The host that redirected here.
    source: str = ""


@record
class SearchWeb:
    effect: ClassVar[Effect] = "network"
    # As it would be sent, without secrets.
    query: str
    service: SearchService


@record
class Delegate:
    """Starting a sub-agent needs no leave, since each of its own calls does."""

    effect: ClassVar[Effect] = "runs"


Need = (
    RunCommand
    | TypeInput
    | ReadFile
    | WriteFile
    | WriteFiles
    | CallServer
    | FetchPage
    | SearchWeb
    | Delegate
)
