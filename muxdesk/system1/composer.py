"""Turns chosen rows into a result: the text with its markers and note, and the record of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.conversation.outputs import Filtered, Filtering, FilterMethod, LineRange
from muxdesk.system1.account.account import REMAINDER_BYTES
from muxdesk.system1.choice import Choice, cost
from muxdesk.system1.layout import (
    CUT,
    Layout,
    first_within,
    join_pieces,
    line_ranges,
    longest_fit,
    marker,
    size_of,
    unique,
    within,
)
from muxdesk.system1.ranges import merge_ranges
from muxdesk.system1.rows import CUT_AFTER, CUT_BEFORE, Row
from muxdesk.system1.stretch import Stretch

# Left free in a filtered result, for the line in which the tool gives the exit code.
_STATUS_BYTES = 48
# A larger gap is not read to see what it holds.
_EXAMINED_GAP_BYTES = 4 * 1024
_ROOM_FOR_POINTER, _ROOM_FOR_ACCOUNT = 1024, 512
_MOST_ACCOUNT_BYTES, _SLACK_BYTES, _AMPLE_BUDGET = 768, 16, 24 * 1024


class Composer:
    """The results have no reason or kind yet."""

    def __init__(self, stretch: Stretch, choice: Choice) -> None:
        self._stretch = stretch
        self._choice = choice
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
            lines += self._omissions(line_ranges(rows), budget, budget // 8)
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
        account_bytes: int | None = None,
        remarks: Callable[[Sequence[Row]], list[str]] = lambda kept: [],
    ) -> Filtered:
        """As many of the rows as fit, in their order of preference, and what is missing.

        `points_on` adds the true size, and the call that reads on where the start breaks off.
        `remarks` says more of the rows that were kept.
        """

        def text(
            kept: Sequence[Row],
            layout: Layout = self.layout,
            filled: int = 0,
            omissions: Sequence[str] = (),
        ) -> str:
            body = layout.text(kept)
            partly = any(row.flags & (CUT_BEFORE | CUT_AFTER) for row in kept) and CUT in body
            lines = [*lead, body]
            if budget >= _ROOM_FOR_ACCOUNT:
                lines += [*self._choice.wanted.shortfall(kept), *remarks(kept), *omissions]
            if points_on and budget >= _ROOM_FOR_POINTER:
                lines.append(self._pointer(kept))
            count = len({row.number for row in kept}) + filled
            return "\n".join([*lines, self.note(count, budget, partly)])

        room = budget - _STATUS_BYTES
        most = min(budget // 8, _MOST_ACCOUNT_BYTES) if account_bytes is None else account_bytes
        rows = first_within(unique(row for row in rows if row.size < room), room)
        reserved = self._room_to_reserve(rows, budget, most)
        kept = longest_fit(rows, lambda some: size_of(text(some)) <= room - reserved)
        fills = self._short_gaps(kept)
        filled = sum(last - first + 1 for first, last in fills)
        layout = replace(self.layout, stand_ins=fills)
        size = size_of(text(kept, layout, filled))
        ranges = merge_ranges((*line_ranges(kept), *fills))
        omissions = self._omissions(ranges, budget, min(most, room - size))
        final = text(kept, layout, filled, omissions)
        return self.whole(size_of(final), "whole") or self._result(final, ranges, method, True)

    def retold(
        self,
        lines: Sequence[str],
        rows: Sequence[Row],
        covered: Sequence[Row],
        budget: int,
        method: FilterMethod,
    ) -> Filtered | None:
        """Lines that give the words of the rows in another form. None if they do not fit.

        They answer for all of `covered`, and the account for the rest.
        """
        note = self.note(len({row.number for row in rows}), budget)
        if (room := budget - _STATUS_BYTES - size_of("\n".join([*lines, note]))) < 0:
            return None
        told = {row.number for row in (*covered, *rows)}
        if len(told) < self._stretch.total_lines:
            account = self._choice.account
            strays = account.examples(account.alarming(False), covered)
            strays = within(strays, min(room - REMAINDER_BYTES, budget // 8))
            told.update(row.number for row in strays)
            room = min(room - cost(strays), _MOST_ACCOUNT_BYTES)
            ranges = merge_ranges((number, number) for number in told)
            lines = [*lines, *(text for _, text in join_pieces(strays))]
            lines += self._omissions(ranges, budget, room)
            rows = [*rows, *strays]
        text = "\n".join([*lines, self.note(len({row.number for row in rows}), budget)])
        fits = size_of(text) <= budget - _STATUS_BYTES
        return self._result(text, line_ranges(rows), method, True) if fits else None

    def _room_to_reserve(self, rows: Sequence[Row], budget: int, most: int) -> int:
        """For the account. Only where room is short is its size worth foreseeing."""
        if budget < _ROOM_FOR_ACCOUNT:
            return 0
        if budget // 2 < cost(rows) and budget < _AMPLE_BUDGET:
            foreseen = self._omissions(line_ranges(rows[: len(rows) * 3 // 4]), budget, most)
            most = min(most, size_of("\n".join(foreseen)) + REMAINDER_BYTES + _SLACK_BYTES)
        return max(most, REMAINDER_BYTES)

    def _omissions(self, told: Sequence[LineRange], budget: int, room: int) -> list[str]:
        if budget < _ROOM_FOR_ACCOUNT or self._stretch.starts_binary:
            return []
        return self._choice.account.omissions(told, room, self._stretch.total_lines)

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

    def _short_gaps(self, kept: Sequence[Row]) -> dict[LineRange, str]:
        """The lines of the gaps that are shorter than a marker."""
        if self._output.only_lines is not None:
            return {}
        gaps = [gap for gap in self.layout.gaps(kept) if gap[1] - gap[0] < len(marker(gap))]
        texts = {
            gap: "\n".join(map(_rendered, raw.split(b"\n")))
            for gap, raw in self._stretch.texts_of(gaps, _EXAMINED_GAP_BYTES).items()
        }
        return {gap: text for gap, text in texts.items() if size_of(text) <= len(marker(gap))}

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


def _rendered(raw: bytes) -> str:
    return render_line(decode_line(raw))
