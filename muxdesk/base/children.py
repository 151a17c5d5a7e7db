"""muxdesk as a child of itself: to draw a file where a hang or a crash costs only the picture."""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.platform import bundle_folder

DRAWING_SECS = 15
_DRAWING_BYTES = 1 << 30
_REFUSED = 3
# It runs this very copy of muxdesk, and never one in the folder that it was started in.
_BOOTSTRAP = """import sys
if (root := sys.argv.pop(1)) not in sys.path: sys.path.insert(0, root)
from muxdesk.__main__ import main
sys.exit(main())"""


def own_command(*arguments: str) -> list[str]:
    python = [] if bundle_folder() else ["-P", "-c", _BOOTSTRAP, str(Path(__file__).parents[2])]
    return [sys.executable, *python, *arguments]


def draw_in_child(kind: str, *arguments: object, data: bytes = b"") -> bytes:
    """It blocks. `kind` is one that `muxdesk.__main__` knows."""
    command = own_command("--draw", kind, str(DRAWING_SECS), *map(str, arguments))
    try:
        child = subprocess.run(command, input=data, capture_output=True)
    except OSError as error:
        raise MuxdeskError(f"The renderer did not start: {error.strerror}.") from error
    if child.returncode == _REFUSED:
        raise MuxdeskError(child.stdout.decode(errors="replace"))
    if child.returncode == -signal.SIGALRM:
        raise MuxdeskError(f"Drawing it takes more than {DRAWING_SECS} seconds.")
    if child.returncode:
        raise MuxdeskError("It is damaged, or drawing it takes more than 1 GB of memory.")
    return child.stdout


def draw_for_parent(draw: Callable[..., bytes], seconds: str, *arguments: str) -> int:
    # The kernel ends it even inside native code, and even if its parent has gone.
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    limit_memory()
    try:
        sys.stdout.buffer.write(draw(*arguments))
    except MuxdeskError as error:
        sys.stdout.buffer.write(os.fsencode(str(error)))
        return _REFUSED
    return 0


def limit_memory() -> None:
    """Of this process, which also leaves no core dump."""
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, _DRAWING_BYTES)):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
