"""A port that a job listens on."""

from muxdesk.base.records import record


@record
class Listener:
    session_id: str
    # Empty for a program that is no job, such as one in a terminal.
    process_id: str
    port: int
    address: str
    # It is in a sandbox's own network, so only a forward reaches it.
    is_private: bool
