"""What a command needs in order to run on a terminal, where somebody can answer it."""

import importlib.util
import shutil
from collections.abc import Mapping
from functools import cache

from muxdesk.base.user_environment import variable

_EDITORS = ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "EDITOR", "VISUAL")
# A plain command gets these to keep it from asking. Pagers stay off, since they only hide output.
_NO_PROMPTS = (
    *("GIT_TERMINAL_PROMPT", "GCM_INTERACTIVE", "GH_PROMPT_DISABLED"),
    *("PIP_NO_INPUT", "DEBIAN_FRONTEND"),
)


@cache
def is_available() -> bool:
    """The emulator has no build for some systems."""
    return importlib.util.find_spec("pyghostty") is not None


async def prepare(environment: Mapping[str, str], *, for_user: bool) -> dict[str, str]:
    """Loads the emulator, and returns a plain command's environment as it should be there."""
    from muxdesk.shell.terminal.terminal import VARIABLES, load_emulator

    await load_emulator()

    changed = (*_EDITORS, *_NO_PROMPTS)
    kept = {name: value for name, value in environment.items() if name not in changed}
    if for_user:
        return kept | VARIABLES | {name: variable(name) for name in changed if variable(name)}
    # The user's editor may open a window, which the model cannot see.
    editors = (each for each in ("vim", "vi", "nano") if shutil.which(each, path=kept.get("PATH")))
    # Python's newer prompt would add its own indentation to what is typed.
    own = {"PYTHON_BASIC_REPL": "1", **dict.fromkeys(_EDITORS, next(editors, "false"))}
    return kept | VARIABLES | own
