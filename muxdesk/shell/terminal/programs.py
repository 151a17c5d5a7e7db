"""What runs on a terminal besides its shell."""

import os
from contextlib import suppress

from muxdesk.base import platform
from muxdesk.shell.terminal.pty import Pty

# A start-up file may replace one shell with another.
_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "elvish"}


def running_program(pty: Pty, shell: str) -> str:
    """The name of the command in front, or else of a job. Empty if there is only the shell."""
    if (pid := pty.report.pid) is None:
        return ""
    own_name = platform.process_name(pid)
    # As after `exec ssh`. Linux keeps 15 characters of a name.
    if own_name and own_name not in _SHELLS and own_name != shell[:15]:
        return own_name
    front, jobs = pty.foreground, []
    for child in platform.process_children(pid):
        with suppress(OSError):
            group, name = os.getpgid(child), platform.process_name(child)
            if group == front != pid:
                return name
            # Prompts keep copies of the shell as helpers.
            if group != pid and name != own_name:
                jobs.append(name)
    return next(filter(None, jobs), "")
