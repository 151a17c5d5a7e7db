"""Advice from a host is read on the user's computer, so it has to name the host."""

import shlex

# As the user calls this machine, in a process that a link has started.
host = ""


def command(subcommand: str, *arguments: object) -> str:
    """What the user types to run it on this machine."""
    flag = ("--host", host) if host else ()
    return shlex.join(["muxdesk", subcommand, *flag, *map(str, arguments)])


def on_host() -> str:
    return f" on {host}" if host else ""
