"""Turns chosen rows into a result: the text with its markers and note, and the record of it."""

from collections.abc import Sequence
from dataclasses import replace

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.conversation.outputs import Filtering, FilterMethod, LineRange
from muxdesk.system1.layout import (
    CUT,
    Layout,
    first_within,
    line_ranges,
    longest_fit,
    marker,
    size_of,
)
from muxdesk.system1.output import Filtered
from muxdesk.system1.ranges import merge_ranges
from muxdesk.system1.rows import CUT_AFTER, CUT_BEFORE, Row
from muxdesk.system1.stretch import Stretch

# Left free in a filtered result, for the line in which the tool gives the exit code.
_STATUS_BYTES = 48
# A larger gap is not read to see what it holds.
_EXAMINED_GAP_BYTES = 256 * 1024
_REPEATS = "; each repeats the line above"
_ROOM_FOR_POINTER = 1024


class Composer:
    """The results have no reason or kind yet."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self._output = stretch.output

    @property
    def layout(self) -> Layout:
        return Layout(self._output.first_line, self._stretch.last_line)

    def room(self, budget: int) -> int:
        """What is left of a budget beside the note."""
        return budget - _STATUS_BYTES - size_of(self.note(self._stretch.total_lines, budget)) - 1

    def whole(self, budget: int, method: FilterMethod, lead: Sequence[str] = ()) -> Filtered | None:
        rows, complete = self._stretch.head(budget)
        if not complete:
            return None
        lines = [*lead, self.layout.text(rows)]
        kept = len({row.number for row in rows})
        if is_cut := kept < self._stretch.total_lines:
            lines.append(self.note(kept, budget))
        text = "\n".join(lines)
        return (
            self._result(text, line_ranges(rows), method, is_cut)
            if size_of(text) <= budget
            else None
        )

    def cut(
        self,
        rows: Sequence[Row],
        budget: int,
        method: FilterMethod,
        lead: Sequence[str] = (),
        points_on: bool = False,
    ) -> Filtered:
        """As many of the rows as fit, in their order of preference, with markers and the note.

        `points_on` adds the true size, and the call that reads on where the start breaks off.
        """

        def text(kept: Sequence[Row], layout: Layout = self.layout, filled: int = 0) -> str:
            body = layout.text(kept)
            partly = any(row.flags & (CUT_BEFORE | CUT_AFTER) for row in kept) and CUT in body
            lines = [*lead, body]
            if points_on and budget >= _ROOM_FOR_POINTER:
                lines.append(self._pointer(kept))
            count = len({row.number for row in kept}) + filled
            return "\n".join([*lines, self.note(count, budget, partly)])

        room = budget - _STATUS_BYTES
        rows = list({row.index: row for row in rows if row.size < room}.values())
        kept = longest_fit(first_within(rows, room), lambda some: size_of(text(some)) <= room)
        fills, repeats = self._examine_gaps(kept)
        filled = sum(last - first + 1 for first, last in fills)
        final = text(kept, replace(self.layout, stand_ins=fills | repeats), filled)
        if size_of(final) > room:
            final = text(kept, replace(self.layout, stand_ins=fills), filled)
        ranges = merge_ranges((*line_ranges(kept), *fills))
        return self.whole(size_of(final), "whole") or self._result(final, ranges, method, True)

    def retold(
        self, lines: Sequence[str], rows: Sequence[Row], budget: int, method: FilterMethod
    ) -> Filtered | None:
        """Lines that give the words of the rows in another form. None if they do not fit."""
        text = "\n".join([*lines, self.note(len({row.number for row in rows}), budget)])
        fits = size_of(text) <= budget - _STATUS_BYTES
        return self._result(text, line_ranges(rows), method, True) if fits else None

    def note(self, kept: int, budget: int, partly: bool = False) -> str:
        counts = f"Kept {kept} of {self._stretch.total_lines} lines"
        if self._stretch.starts_binary:
            counts += ", which hold binary data"
        elif partly:
            counts += ", some only in part"
        if not self._output.log_id:
            return f"[{counts}. The full log could not be saved.]"
        path = str(self._output.path).encode(errors="replace").decode()
        note = f"[{counts}. Full log {self._output.log_id}: {path}]"
        return note if size_of(note) <= budget // 2 else f"[{counts}. Log {self._output.log_id}]"

    def _examine_gaps(
        self, kept: Sequence[Row]
    ) -> tuple[dict[LineRange, str], dict[LineRange, str]]:
        """The lines of gaps that are shorter than a marker, and markers for mere repeats."""
        fills: dict[LineRange, str] = {}
        repeats: dict[LineRange, str] = {}
        if self._output.only_lines is not None:
            return fills, repeats
        above = {row.number + 1: row for row in kept}
        gaps = [gap for gap in self.layout.gaps(kept) if _may_be_trifling(gap, above.get(gap[0]))]
        for gap, raw in self._stretch.texts_of(gaps, _EXAMINED_GAP_BYTES).items():
            lines = raw.split(b"\n")
            if len(lines) <= len(marker(gap)):
                hidden = "\n".join(map(_rendered, lines))
                if size_of(hidden) <= len(marker(gap)):
                    fills[gap] = hidden
                    continue
            remarked = marker(gap, _REPEATS)
            if gap[0] in above and len(set(lines)) == 1 and len(remarked) <= len(raw):
                repeats |= {gap: remarked} if _rendered(lines[0]) == above[gap[0]].text else {}
        return fills, repeats

    def _pointer(self, kept: Sequence[Row]) -> str:
        size = f"The output has {self._stretch.size} bytes"
        if not self._output.log_id:
            return f"[{size}.]"
        line, offset, index = self._output.first_line, 0, -1
        for row in kept:
            if row.number != line or (offset and row.index != index + 1):
                break
            index = row.index
            line, offset = (line, offset + row.size - 1) if row.flags & CUT_AFTER else (line + 1, 0)
        gaps = self.layout.gaps(kept)
        end = gaps[-1][1] if gaps and gaps[-1][1] >= line else line
        call = f'log_id="{self._output.log_id}", start_line={line}, end_line={end}'
        return f"[{size}. For the rest: read_log({call}{f', offset={offset}' * (offset > 0)})]"

    def _result(
        self, text: str, kept: tuple[LineRange, ...], method: FilterMethod, is_cut: bool
    ) -> Filtered:
        text = self._stretch.masker.mask(text)
        record = Filtering(
            log_id=self._output.log_id,
            method=method,
            reason="",
            first_line=self._output.first_line,
            total_lines=self._stretch.total_lines,
            kept=kept,
            original_bytes=self._stretch.size,
            sent_bytes=size_of(text),
        )
        return Filtered(text, record, is_cut)


def _may_be_trifling(gap: LineRange, above: Row | None) -> bool:
    """Whether it could be shorter than its marker, or hold only copies of the row above."""
    lines = gap[1] - gap[0] + 1
    if lines <= len(marker(gap)):
        return True
    return above is not None and above.copies > lines and lines * above.size <= _EXAMINED_GAP_BYTES


def _rendered(raw: bytes) -> str:
    return render_line(decode_line(raw))
