"""What a session may do unasked, and the question and answer when it may not."""

from dataclasses import field
from typing import Literal

from muxdesk.base.ids import new_id
from muxdesk.base.records import record

AccessMode = Literal["ask", "sandbox", "full", "chat", "plan"]
# `reads` also turns on the setting that lets every command run which only reads.
Choice = Literal["once", "session", "always", "deny", "reads"]


@record
class ApprovalRequest:
    call_id: str
    # One line, such as "Run this command?".
    title: str
    # The exact command, diff, path or arguments.
    detail: str
    detail_kind: Literal["command", "diff", "text"]
    choices: tuple[Choice, ...] = ("once", "session", "deny")
    # What `always` would allow in the session's folder, such as "git status".
    prefixes: tuple[str, ...] = ()
    # What `session` would allow, such as "every command".
    session_covers: str = ""
    id: str = field(default_factory=lambda: new_id("ask"))
    # The same in the few words of a button, such as "all commands".
    session_label: str = ""
    # What `always` would allow, where that is no rule for commands.
    always_covers: str | None = None


@record
class Grant:
    """What a `session` answer has allowed, in the words of its request."""

    covers: str
    label: str


@record
class Decision:
    choice: Choice
    # With `deny`: passed on to the model.
    reason: str = ""


@record
class ApprovalRule:
    """Commands that start with these words run unasked in this folder."""

    folder: str
    prefix: str


@record
class Question:
    """The user picks a choice or types an answer."""

    call_id: str
    text: str
    choices: tuple[str, ...] = ()
    id: str = field(default_factory=lambda: new_id("ask"))
