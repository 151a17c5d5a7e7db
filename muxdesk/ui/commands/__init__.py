"""The window's commands. Each is a function under `@command`, in a module that is listed here."""

from muxdesk.ui.command_registry import Command
from muxdesk.ui.commands import (
    access,
    branches,
    changes,
    chat,
    edit,
    experiments,
    file,
    git,
    help,
    usage,
    view,
)

# Menus, their groups and their entries come in the order in which they are first declared.
_MODULES = (
    file,
    edit,
    view,
    chat,
    changes,
    access,
    git,
    branches,
    usage,
    help,
)

BUILT_IN = (
    tuple(
        each for module in _MODULES for each in vars(module).values() if isinstance(each, Command)
    )
    + experiments.COMMANDS
)
