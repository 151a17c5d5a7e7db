"""Finds the window's service: the one at work in the background, or else a new child process."""

import socket
import subprocess
import threading

from muxdesk import __version__
from muxdesk.base.children import own_command
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.protocol import wire
from muxdesk.protocol.channel import Channel, attach

_ANSWER_SECS = 20


def reach_service(home: Home) -> Channel:
    """Call it before the store is opened, which could migrate it under an older service."""
    if connection := attach(home):
        with connection:
            if _is_at_work(connection):
                return Channel.over(connection.dup())
    try:
        # It ends when its input does, however the window ends. Ctrl+C is for the window alone.
        child = subprocess.Popen(
            own_command("serve", "--stdio"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise MuxdeskError(f"muxdesk's service cannot start: {error.strerror}.") from error
    assert child.stdin is not None and child.stdout is not None
    threading.Thread(target=child.wait, name="service", daemon=True).start()
    return Channel(child.stdout, child.stdin)


def _is_at_work(connection: socket.socket) -> bool:
    """False if it was just leaving."""
    connection.settimeout(_ANSWER_SECS)
    try:
        with connection.makefile("rb", buffering=0) as lines:
            line = next(filter(bytes.strip, lines), None)
    except TimeoutError:
        raise MuxdeskError(
            "muxdesk is working in the background, but does not answer. Try again, or end the "
            "process whose command ends in `serve --stdio`."
        ) from None
    except OSError:
        return False
    connection.settimeout(None)
    found: wire.InBackground | None = wire.decode(line) if line else None
    if found and found.version != __version__:
        raise MuxdeskError(
            f"muxdesk {found.version} is still working in the background, and this is muxdesk "
            f"{__version__}. Wait until it is done, open it with {found.version}, or stop it with "
            f"`kill {found.process_id}`. Messages and logs so far are kept."
        )
    return found is not None
