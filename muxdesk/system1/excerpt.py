"""Shortens a tool result that is already in the conversation, or the end of a job's output."""

from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.omissions import is_omission
from muxdesk.system1.account.account import REMAINDER_BYTES, Account
from muxdesk.system1.account.census import Census
from muxdesk.system1.layout import CUT, Layout, line_ranges, longest_fit, size_of, unique, within
from muxdesk.system1.ranker.ranking import rank
from muxdesk.system1.rows import read_blocks

_ROOM_FOR_ACCOUNT = 4 * REMAINDER_BYTES


def shorten(text: str, max_chars: int) -> str:
    """The lines that matter and the count of the others, in at most `max_chars` characters.

    The first and last lines stay if they are short: a result has its exit code and log id there.
    The text must be masked already.
    """
    if len(text) <= max_chars:
        return text
    lines = text.rstrip("\n").split("\n")
    opening = [lines.pop(0)] if len(lines) > 2 and len(lines[0]) < max_chars // 4 else []
    closing = [lines.pop()] if len(lines) > 1 and len(lines[-1]) < max_chars // 3 else []
    # What an earlier cut left out is still missing.
    while len(lines) > 1 and is_omission(lines[-1]) and len("".join(closing)) < max_chars // 4:
        closing.insert(0, lines.pop())
    room = max_chars - sum(len(line) + 1 for line in opening + closing)
    if body := _chosen([line.encode(errors="replace") for line in lines], room):
        return "\n".join([*opening, *body, *closing])
    return (text[: max(0, max_chars - len(CUT))] + CUT)[:max_chars]


def _chosen(lines: list[bytes], room: int) -> list[str]:
    layout, census = Layout(1, len(lines), names_lines=False), Census()
    ranking = rank(census.watch(read_blocks([b"\n".join(lines)])), exit_code=None)
    account = Account(
        census, lambda ranges: {r: lines[r[0] - 1] for r in ranges}, Masker(enabled=False)
    )
    reserved = max(room // 6, REMAINDER_BYTES) if room >= _ROOM_FOR_ACCOUNT else 0
    room -= reserved
    sure, rest = ranking.preferred(room, layout, thrifty=False)
    examples = within(account.examples(account.alarming(is_logging=False), sure), room // 2)
    rows = unique([*sure, *examples, *rest])
    if not (rows := longest_fit(rows, lambda some: size_of(layout.text(some)) <= room)):
        return []
    omissions = account.omissions(line_ranges(rows), reserved, len(lines)) if reserved else []
    return [layout.text(rows), *omissions]
