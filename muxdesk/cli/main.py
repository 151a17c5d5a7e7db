"""Decides between the window and a subcommand. The window's start waits on every import here."""

import os
from collections.abc import Callable, Sequence

COMMANDS = {
    "run": "Send one prompt and print the reply",
    "compact": "Summarise a session's history to free its context",
    "changes": "Print what a session changed in its files, as a diff",
    "undo": "Take back what a session's last turn changed in its files",
    "sessions": "List sessions, newest first",
    "usage": "Show tokens and cost by day, project, model and purpose",
    "log": "Print a command's full log",
    "filter": "Run a command, or read a log, and print what a model would see",
    "export": "Print a session as Markdown or JSON",
    "import": "Add chats from an export, or from another program",
    "config": "Show or change settings",
    "serve": "Run the service for a client, as the window does",
    "trust": "Let a project's environment use what sandboxed chats wrote there",
    "doctor": "Check this machine, and say how to fix what is wrong",
}


def run_command_line(argv: Sequence[str], open_window: Callable[[str | None], int]) -> int:
    if not argv:
        return open_window(None)
    if argv[0].partition("=")[0] == "--host":
        from muxdesk.cli.dispatch import place_on_host

        return open_window(place_on_host(argv, COMMANDS))
    # A command wins over a folder of the same name, which can be written as ./name.
    if len(argv) == 1 and argv[0] not in COMMANDS and os.path.isdir(argv[0]):
        return open_window(os.path.abspath(argv[0]))
    from muxdesk.cli.dispatch import dispatch

    return dispatch(argv, COMMANDS)
