"""Tokens and money as people read and type them."""

import re

from muxdesk.base.errors import MuxdeskError


def format_tokens(tokens: int) -> str:
    size = abs(tokens)
    if size < 1000:
        return str(tokens)
    scaled, unit = (tokens / 1000, "k") if size < 999_500 else (tokens / 1_000_000, "M")
    if size >= 999_500_000:
        scaled, unit = scaled / 1000, "B"
    return f"{scaled:.{0 if abs(scaled) >= 100 else 1}f}".removesuffix(".0") + unit


def format_count(count: int, noun: str = "") -> str:
    """`4,120`, or with a noun `1 line` and `4,120 lines`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}" if noun else f"{count:,}"


def format_cost(dollars: float | None, *, has_unpriced: bool = False) -> str:
    """`has_unpriced` marks a sum that leaves out tokens whose price is unknown."""
    if dollars is None or (has_unpriced and not dollars):
        return "unknown"
    if has_unpriced:
        return f"{format_cost(dollars)}+"
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def parse_dollars(text: str) -> float:
    """`5`, `$2.50`, `2,50` or `1,000`. Nothing, `off` and `none` are 0."""
    typed = text.strip().lower().removesuffix("usd").strip("$ ")
    if typed in ("", "off", "none"):
        return 0.0
    typed = re.sub(r"(?<=[1-9]),(?=\d{3}\b)|(?<=\d0),(?=\d{3}\b)", "", typed).replace(",", ".")
    if not re.fullmatch(r"\d{1,9}\.?|\d{0,9}\.\d+", typed):
        raise MuxdeskError(f"{text.strip()[:40]!r} is not an amount. Write dollars, such as 2.50.")
    return float(typed)
