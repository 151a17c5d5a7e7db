"""Apart from `tool`, because the window needs it before it can afford that import."""

from typing import Literal

from muxdesk.base.records import record


@record
class Display:
    """How a tool's calls are shown to the user."""

    icon: str
    label: str
    # The argument that says what a call works on. None shows all of them.
    subject: str | None = None
    # What an opened row shows of the call: its arguments, its subject as a script, or its diff.
    body: Literal["arguments", "script", "diff"] = "arguments"
    # An argument in which the model may give the call a better label.
    label_argument: str = ""
    # Its heading in the Tools menu.
    group: str = "Commands"
