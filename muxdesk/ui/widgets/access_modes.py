"""The access modes in the words that the chip and the settings share."""

from dataclasses import replace

from muxdesk.ui.widgets.options import Option

ACCESS_MODES = {
    option.value: option
    for option in (
        Option("ask", "Ask", about="You approve each command and edit.", icon="shield-check"),
        Option(
            "sandbox",
            "Auto in sandbox",
            about="Commands run unasked, and write only here.",
            icon="sandbox",
        ),
        Option(
            "full",
            "Full access",
            about="Everything runs unasked, with all of your rights.",
            icon="unlock",
        ),
        Option("plan", "Plan", about="The model only reads, and proposes a plan.", icon="book"),
        Option("chat", "Chat only", about="The model gets no tools.", icon="chat"),
    )
}


def access_mode(name: str, *, allow_reads: bool) -> Option:
    """It must not promise questions that will not be asked."""
    if name == "ask" and allow_reads:
        return replace(ACCESS_MODES[name], about="Reads run unasked. You approve the rest.")
    return ACCESS_MODES[name]


def access_modes(sandbox_problem: str | None, *, allow_reads: bool = False) -> list[Option]:
    """Where there is no sandbox, that mode is disabled and says why."""
    return [
        replace(mode, detail="Unavailable", about=sandbox_problem, enabled=False)
        if sandbox_problem and mode.value == "sandbox"
        else mode
        for mode in (access_mode(name, allow_reads=allow_reads) for name in ACCESS_MODES)
    ]
