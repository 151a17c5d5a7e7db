"""The error that every failed request ends in."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.failures import Failure, FailureKind
from muxdesk.providers.meanings import Cause


class ProviderError(MuxdeskError):
    def __init__(
        self,
        kind: FailureKind,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        context_window: int | None = None,
        said: str = "",
        cause: Cause = "",
        param: str = "",
        paths: tuple[str, ...] = (),
        status: int = 0,
    ) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        # Whether the same request could succeed a moment later.
        self.retryable = retryable
        self.retry_after = retry_after
        # The model's window, if an overflow names it.
        self.context_window = context_window
        # The server's own words, without keys.
        self.said = said
        self.cause = cause
        # The field, and the content blocks, that the server blames.
        self.param = param
        self.paths = paths
        self.status = status

    @property
    def is_about_the_provider(self) -> bool:
        """No model of this provider would have answered."""
        return self.failure.kind in ("setup", "auth", "network") or (
            self.failure.kind == "quota" and self.cause != "daily"
        )


class StreamError(Exception):
    """An error that a server sent as an event, after its status had said that all was well."""

    def __init__(self, body: object) -> None:
        self.body = body


class GarbledReplyError(Exception):
    """The reply cannot be used, but another may do. Its text goes on from "The model"."""
