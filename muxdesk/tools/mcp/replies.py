"""What a server offers and answers, free of the SDK's types."""

from collections.abc import Awaitable, Callable

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.parts import Image
from muxdesk.protocol.mcp import McpPrompt
from muxdesk.tools.mcp.specs import RemoteTool

# Takes a question and its choices. None means that the user skipped it.
Ask = Callable[[str, tuple[str, ...]], Awaitable[str | None]]


@record
class Blob:
    """Content that no model takes in a result."""

    media_type: str
    data: bytes


@record
class McpReply:
    text: str
    images: tuple[Image, ...] = ()
    failed: bool = False
    blobs: tuple[Blob, ...] = ()


@record
class Offering:
    tools: tuple[RemoteTool, ...] = ()
    prompts: tuple[McpPrompt, ...] = ()
    instructions: str = ""
    has_resources: bool = False


class ConnectionLostError(Exception):
    """The server went away before it answered."""


class SignInNeededError(MuxdeskError):
    def __init__(self, challenge: object) -> None:
        super().__init__("It needs you to sign in, or to give it an Authorization header.")
        self.challenge = challenge


class VisitNeededError(MuxdeskError):
    """The call can be repeated once the user has been to these pages, each with its reason."""

    def __init__(self, pages: tuple[tuple[str, str], ...]) -> None:
        listed = "\n".join(f"{reason} {url}" for url, reason in pages)
        super().__init__(f"The user has to open this in a browser before it can work:\n{listed}")
        self.pages = pages
