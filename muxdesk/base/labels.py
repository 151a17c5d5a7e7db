"""Any text or path as a short label."""

from collections.abc import Sequence
from pathlib import Path


def short_line(text: str, width: int) -> str:
    """On one line with single spaces, and cut with an ellipsis if it is over `width`."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def format_path(path: str | Path) -> str:
    """With `~` for the user's home."""
    full, home = Path(path), Path.home()
    return str("~" / full.relative_to(home)) if full.is_relative_to(home) else str(full)


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
