"""A port that a job listens on."""

from muxdesk.base.records import record


@record
class Listener:
    session_id: str
    process_id: str
    port: int
    address: str
    # It is in a sandbox's own network, so only a forward reaches it.
    is_private: bool
