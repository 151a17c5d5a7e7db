"""Numbers, times and paths as people read them."""

import time


def format_bytes(size: int) -> str:
    scaled = float(size)
    for unit in ("B", "KB", "MB"):
        if scaled < 1000:
            return f"{scaled:.{0 if scaled >= 100 else 1}f}".removesuffix(".0") + f" {unit}"
        scaled /= 1024
    return f"{scaled:.1f}".removesuffix(".0") + " GB"


def format_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def format_elapsed(seconds: int) -> str:
    """For a clock that ticks in whole seconds."""
    return format_duration(seconds).replace(".0", "")


def format_age(timestamp: float, now: float | None = None) -> str:
    """`now`, `5m`, `3h`, `2d`, `6w` or `1y`."""
    age = (time.time() if now is None else now) - timestamp
    for unit, seconds in (("y", 31_536_000), ("w", 604_800), ("d", 86_400), ("h", 3600), ("m", 60)):
        if age >= seconds:
            return f"{int(age // seconds)}{unit}"
    return "now"
