"""Draws Mermaid diagrams in a child process, where a hang or a crash costs only the picture."""

import importlib.util
import json
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.platform import bundle_folder

TIMEOUT_SECS = 10
_START_SECS = 20
_FILL = re.compile(
    r"^(\s*(?:style|classDef)\s.*?fill:\s*#([\da-f]{6}|[\da-f]{3}))\b.*", re.I | re.M
)


def draw(source: str, config: Mapping[str, object], scale: float) -> tuple[bytes, float]:
    """A PNG, and its width at a scale of 1. It blocks, and raises MuxdeskError with the reason."""
    if importlib.util.find_spec("mmdr") is None:
        raise MuxdeskError("Install muxdesk with its “diagrams” extra to see this as a picture.")
    # The last directive wins, and at the end it leaves front matter and line numbers alone.
    themed = f"{_FILL.sub(_with_legible_text, source)}\n%%{{init: {json.dumps(config)}}}%%"
    script = ["-P", str(Path(__file__).with_name("mermaid_child.py"))]
    try:
        child = subprocess.run(
            [sys.executable, *(script if bundle_folder() is None else ["--diagram"])],
            input=json.dumps([themed, scale, TIMEOUT_SECS]).encode(),
            capture_output=True,
            timeout=TIMEOUT_SECS + _START_SECS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MuxdeskError("Not drawn: the renderer did not start.") from error
    first_line, _, png = child.stdout.partition(b"\n")
    if child.returncode == -signal.SIGALRM:
        raise MuxdeskError(f"Not drawn: it took over {TIMEOUT_SECS:g} seconds.")
    if child.returncode:
        reason = first_line.decode(errors="replace") or "the renderer failed"
        raise MuxdeskError(f"Not drawn: {reason.rstrip('.')}.")
    return png, float(first_line)


def _with_legible_text(style: re.Match[str]) -> str:
    """Models choose pale fills for a white page, and leave the text to the theme."""
    if re.search(r"[\s,]color\s*:", style[0]):
        return style[0]
    digits = style[2] if len(style[2]) == 6 else "".join(2 * each for each in style[2])
    red, green, blue = bytes.fromhex(digits)
    colour = "#111" if 0.3 * red + 0.59 * green + 0.11 * blue > 140 else "#fff"
    return f"{style[1]},color:{colour}{style[0][len(style[1]) :]}"
