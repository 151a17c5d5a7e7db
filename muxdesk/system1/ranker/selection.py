"""Spends a budget of bytes on the rows that are worth most, in as few runs as pays."""

from collections.abc import Sequence

_SEARCH_STEPS = 11


def select(
    values: Sequence[float],
    sizes: Sequence[int],
    breaks: Sequence[bool],
    budget: int,
    marker_bytes: int,
    least_price: float,
) -> list[int]:
    """Positions of the best rows. No byte is spent that brings less than `least_price`.

    At a given price per byte the best choice is found exactly, counting a marker for each gap.
    The price is then searched for at which that choice just fits.
    """

    def attempt(price: float) -> tuple[list[int], bool]:
        chosen, runs = _best_at(price, values, sizes, breaks, marker_bytes)
        return chosen, sum(sizes[at] for at in chosen) + (runs + 1) * marker_bytes <= budget

    over, fits = attempt(least_price)
    if fits:
        return sorted(over, key=lambda at: -values[at] / sizes[at] ** 0.5)
    best: list[int] = []
    low, high = least_price, max(values) / 4
    for _ in range(_SEARCH_STEPS):
        price = (low * high) ** 0.5
        chosen, fits = attempt(price)
        if fits:
            best, high = chosen, price
        else:
            over, low = chosen, price
    # A long run comes or goes as a whole, so its rows follow for whatever room is left.
    best.sort(key=lambda at: -values[at] / sizes[at] ** 0.5)
    return best + sorted(set(over) - set(best), key=lambda at: (-round(values[at], 2), at))


def _best_at(
    price: float,
    values: Sequence[float],
    sizes: Sequence[int],
    breaks: Sequence[bool],
    marker_bytes: int,
) -> tuple[list[int], int]:
    """A two-state Viterbi pass. `lead` is how far keeping a row is ahead of dropping it."""
    opening = price * marker_bytes
    leads = []
    lead = -opening
    for value, size, is_break in zip(values, sizes, breaks, strict=True):
        carried = -opening if is_break or lead < -opening else 0.0 if lead > 0 else lead
        lead = carried + value - price * size
        leads.append(lead)
    chosen: list[int] = []
    runs, continues = 0, False
    for position in range(len(leads) - 1, -1, -1):
        if leads[position] > (-opening if continues else 0):
            chosen.append(position)
            runs += not continues
            continues = not breaks[position]
        else:
            continues = False
    return chosen, runs
