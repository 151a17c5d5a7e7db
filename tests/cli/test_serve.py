"""`muxdesk serve --stdio`, as a client in another program meets it."""

import subprocess
import sys

from muxdesk import __version__
from muxdesk.protocol import wire

# The real command, with a login script before it and a call that prints and starts a program.
NOISY = """
import subprocess, sys
from muxdesk.__main__ import main
from muxdesk.service.api.sessions import Sessions

async def state(self, key):
    print('{"$": stray', flush=True)
    subprocess.run(["sh", "-c", "cat; echo from a child"])
    return " ".join(name for name in sys.modules if name.startswith(("PySide", "muxdesk.ui")))

Sessions.state = state
print("Welcome", end="", flush=True)
sys.exit(main())
"""


def serve(*messages, replies):
    """What it answered, and what it wrote to standard error. It must end with its input."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", NOISY, "serve", "--stdio"], **pipes) as process:
        process.stdin.write(b"".join(map(wire.encode, messages)))
        process.stdin.flush()
        assert process.stdout.readline() == b"Welcome\n"
        answers = [wire.decode(process.stdout.readline()) for _ in range(replies)]
        errors = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 0
    return answers, errors


def test_it_answers_without_qt_and_no_print_reaches_its_stream():
    call = wire.Call(1, "sessions.state", ("key",), {})
    answers, errors = serve(wire.Hello(__version__), call, replies=2)
    assert answers == [wire.Hello(__version__), wire.Reply(1, "")]
    assert errors.splitlines() == ['{"$": stray', "from a child"]


def test_another_version_is_refused_before_the_store_is_touched(home):
    (refused,), _ = serve(wire.Hello("0.0.1"), wire.Call(1, "sessions.list", (), {}), replies=1)
    assert f"muxdesk 0.0.1, but its service is muxdesk {__version__}" in refused.reason
    assert not home.database.exists()
