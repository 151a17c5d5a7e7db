"""Typesets formulas in one child process, where a hang or a crash costs only that formula."""

import json
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from weakref import WeakValueDictionary

from muxdesk.base.children import limit_memory, own_command
from muxdesk.ui.markdown.maths import MAX_CHARS, tex_of

TIMEOUT_SECS = 3
# They are there for browsers and screen readers.
_NOT_DRAWN = re.compile(r"<(title|metadata|style|text)\b.*?</\1>", re.DOTALL)
# An SVG, which is empty if the source should be shown instead.
Typesetting = Future[str]
# Whatever a layout holds stays known, or a large table would wait for ever for its own formulas.
_known = WeakValueDictionary[str, Typesetting]()
_recent = deque[Typesetting](maxlen=512)


def typeset(typed: str) -> Typesetting:
    """Returns at once."""
    if (typesetting := _known.get(typed)) is None:
        typesetting = _known[typed] = Typesetting()
        _recent.append(typesetting)
        if len(typed) > MAX_CHARS:
            typesetting.set_result("")
        else:
            _orders().put((typed, typesetting))
    return typesetting


@cache
def _orders() -> SimpleQueue[tuple[str, Typesetting]]:
    orders = SimpleQueue[tuple[str, Typesetting]]()
    # A daemon, so that quitting does not wait for it.
    threading.Thread(target=_work, args=(orders,), name="formulas", daemon=True).start()
    return orders


def _work(orders: SimpleQueue[tuple[str, Typesetting]]) -> None:
    child: subprocess.Popen[bytes] | None = None
    while True:
        (typed, typesetting), svg = orders.get(), ""
        with suppress(OSError, ValueError):
            if child is None or child.poll() is not None:
                child = subprocess.Popen(
                    own_command("--typeset", str(TIMEOUT_SECS)),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            svg = _ask(child, typed)
        typesetting.set_result(svg)


def _ask(child: "subprocess.Popen[bytes]", typed: str) -> str:
    assert child.stdin and child.stdout
    try:
        child.stdin.write(json.dumps(typed).encode() + b"\n")
        child.stdin.flush()
        return str(json.loads(child.stdout.readline()))
    except (OSError, ValueError):
        # Waited for, so that the next formula does not go to a process that is dying.
        with child:
            child.kill()
        raise


def typeset_for_parent(seconds: str) -> int:
    """The child. It ends with its input."""
    import mathra

    limit_memory()
    for line in sys.stdin.buffer:
        (tex, display), svg = tex_of(json.loads(line)), ""
        # The kernel ends it even inside native code, and even if the window has gone.
        signal.setitimer(signal.ITIMER_REAL, float(seconds))
        with suppress(ValueError):
            drawn = mathra.render(tex, display=display)
            # A warning means that the library had to guess.
            if not drawn["warnings"]:
                svg = _NOT_DRAWN.sub("", drawn["svg"])
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(svg), flush=True)
    return 0
