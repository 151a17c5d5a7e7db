"""Markdown code fences that their content cannot close."""

import re


def fence_for(text: str, longest: int | None = None) -> str:
    """With `longest`, the caller must disarm the runs of backticks that are that long or longer."""
    runs = (len(run) for run in re.findall("`{3,}", text) if longest is None or len(run) < longest)
    return "`" * (max(runs, default=2) + 1)


def fenced(text: str, language: str = "text") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text}\n{fence}"
