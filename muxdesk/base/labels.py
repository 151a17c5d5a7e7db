"""Any text or path as a short label."""

from pathlib import Path


def short_line(text: str, width: int) -> str:
    """On one line with single spaces, and cut with an ellipsis if it is over `width`."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def format_path(path: str | Path) -> str:
    """With `~` for the user's home."""
    full, home = Path(path), Path.home()
    return str("~" / full.relative_to(home)) if full.is_relative_to(home) else str(full)
