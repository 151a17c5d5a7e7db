"""What the app and a command's keeper tell each other, as one JSON array a line.

For each command, the app sends one byte that carries the open log, and then an `Order`. Closing its
end of the socket, by choice or by dying, ends the command. The keeper answers with a `CommandState`
whenever something has changed. For a command on a terminal, the byte carries that terminal instead,
and the app reads the output itself.
"""

import json
from typing import NamedTuple

REPORT_INTERVAL_SECS = 0.1
# Where a command on a terminal finds its order's `stdin`.
SCRIPT_DESCRIPTOR = 209


class Order(NamedTuple):
    argv: list[str]
    # As the model wrote it. `stdin` may define the user's functions before it.
    script: str
    stdin: str
    folder: str
    environment: dict[str, str]
    log_cap: int
    sandboxed: bool
    # The path of a network namespace to start in.
    loopback: str | None = None
    on_terminal: bool = False


class CommandState(NamedTuple):
    pid: int | None = None
    # The log's bytes, its line feeds, and its bytes up to and including the last of those.
    size: int = 0
    feeds: int = 0
    fed_size: int = 0
    # Set once the shell has ended and its output is in the log.
    exit_code: int | None = None
    # Nothing that the command started is left, and the log is final.
    gone: bool = False
    capped: bool = False
    # Why the command could not start or go on.
    problem: str = ""
    # The command is gone, and the keeper waits for another.
    is_free: bool = False
    keeper_pid: int | None = None


def encode(message: Order | CommandState) -> bytes:
    return json.dumps(message).encode() + b"\n"
