"""When to try again, and after how long."""

import random

from muxdesk.base.records import record
from muxdesk.providers.errors import ProviderError

_LONGEST_BACKOFF_SECS = 30.0
# Most limits are per minute, so the default four waits must add up to one.
_RATE_LIMIT_GROWTH, _LONGEST_RATE_LIMIT_SECS = 4.0, 60.0
_LONGEST_WAIT_SECS = 300.0
# An empty or garbled reply is billed, and a model that gives a few will give more.
_EMPTY_ATTEMPTS, _GARBLED_ATTEMPTS = 2, 3


@record
class RetryPolicy:
    attempts: int = 5
    delay_secs: float = 1.0
    stall_secs: float = 300.0

    def attempts_for(self, error: ProviderError) -> int:
        if not error.retryable:
            return 1
        # Each try at a lack of memory loads the model again.
        if error.failure.kind == "empty" or error.cause == "memory":
            return min(self.attempts, _EMPTY_ATTEMPTS)
        return min(self.attempts, _GARBLED_ATTEMPTS) if error.cause == "garbled" else self.attempts

    def wait_after(self, error: ProviderError, attempt: int) -> float:
        """Raises if the server asks for a longer wait than anyone would sit through."""
        if error.retry_after is None:
            growth, longest = 2.0, _LONGEST_BACKOFF_SECS
            if error.failure.kind == "rate_limit":
                growth, longest = _RATE_LIMIT_GROWTH, _LONGEST_RATE_LIMIT_SECS
            wait = min(self.delay_secs * growth ** (attempt - 1), max(longest, self.delay_secs))
            # The jitter keeps sessions that failed together from coming back together.
            return wait * random.uniform(0.75, 1)
        if error.retry_after > _LONGEST_WAIT_SECS:
            asked = f"It asks for a wait of {error.retry_after / 60:.0f} minutes."
            raise ProviderError(error.failure.kind, f"{error} {asked}")
        return error.retry_after
