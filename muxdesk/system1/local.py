"""Every row of the filter's table that needs no model. All of it may block."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby

from muxdesk.conversation.outputs import FilterMethod, LineRange
from muxdesk.storage.known_secrets import masker_for
from muxdesk.storage.settings import Settings
from muxdesk.system1.composer import Composer
from muxdesk.system1.kinds.decision import Decision, decide
from muxdesk.system1.kinds.findings import Report
from muxdesk.system1.kinds.forms import ROUTINE, STRUCTURED, forms_of
from muxdesk.system1.layout import first_within, size_of
from muxdesk.system1.outline import file_index, json_shape
from muxdesk.system1.output import Filtered, Output
from muxdesk.system1.ranker.landmarks import Landmarks
from muxdesk.system1.ranker.ranking import Ranking, rank
from muxdesk.system1.rows import Row
from muxdesk.system1.stretch import Stretch

# However many outputs share a result, each has room for a marker and a note.
MIN_BUDGET_BYTES = 256
# So much of each end of a mix is sorted row by row. What lies between is left to the ranker.
_MIXED_END_BYTES = 64 * 1024
_MOST_REPORT_BYTES = 4 * 1024 * 1024
# So many routine lines on end are a stretch of noise.
_LEAST_STRETCH = 12
_NEARLY_ALL = 0.85
_FAILURES_FOR_MODEL = 20


class LocalFilter:
    def __init__(
        self,
        output: Output,
        settings: Settings,
        share: float = 1.0,
        abandoned: threading.Event | None = None,
    ) -> None:
        self._output = output
        self._settings = settings
        self._share = min(share, 1.0)
        self.masker = masker_for(settings)
        self._stretch = Stretch(output, abandoned, self.masker)
        self._composer = Composer(self._stretch)
        self._asked_budget = self._budget(settings.output.asked_bytes)
        self._ranker_budget = self._budget(settings.output.local_filter_bytes)
        self._unfiltered_budget = self._budget(settings.output.unfiltered_bytes)

    def exempt(self) -> Filtered | None:
        """The result for output that is short or surely asked for, whatever the experiments."""
        system1 = self._settings.system1
        short = self._composer.whole(self._scaled(system1.min_bytes), "whole")
        if short and short.record.kept_lines <= system1.min_lines:
            return replace(short, record=replace(short.record, reason="The output is short"))
        return self._wanted() if self.decision.is_sure else None

    def without_system1(self) -> Filtered:
        if self.decision.kind != "noise":
            return self._wanted()
        if self._settings.experiments.local_filter:
            whole = self._composer.whole(self._ranker_budget, "whole")
            return self._told(whole, "it fits the budget") if whole else self._told(self._ranked())
        budget = self._unfiltered_budget
        result = self._composer.whole(budget, "whole")
        result = result or self._composer.cut(self._ends(budget, 1), budget, "head_tail")
        return self._told(result, "both filters are off")

    def failed_open(self) -> Filtered:
        if self.decision.kind != "noise":
            return self._wanted()
        result = self._composer.whole(self._unfiltered_budget, "whole") or self._ranked()
        return self._told(result, "System 1 failed")

    def numbered(self, budget: int) -> tuple[str, list[Row]]:
        """What the System 1 model reads: the log, narrowed by the ranker if it is too big."""
        layout = replace(self._composer.layout, numbered=True)
        rows, complete = self._stretch.head(budget)
        if not complete or size_of(layout.text(rows)) > budget:
            rows = self._ranking.choose_blocks(budget, layout)
        return layout.text(rows), rows

    def picked(self, shown: Sequence[Row], ranges: Sequence[LineRange]) -> Filtered | None:
        """System 1's choice and the ranker's surest lines. None if it chose no line that it saw."""
        limits = self._settings.system1
        picks = [row for row in shown if any(low <= row.number <= high for low, high in ranges)]
        if not (count := sum(bool(row.text.strip()) for row in picks)):
            return None
        if count >= _NEARLY_ALL * sum(bool(row.text.strip()) for row in shown):
            result = self._composer.whole(self._asked_budget, "system1")
            return self._told(result or self._too_large("system1"), "System 1 kept everything")
        budget = self._budget(limits.max_kept_bytes)
        most_lines = max(1, self._scaled(limits.max_kept_lines))
        sure = self._ranking.surest(max(1, most_lines // 2), budget // 2)
        rows = {row.index: row for row in (*sure, *self._ranking.best_first(picks))}
        numbers = set(list(dict.fromkeys(row.number for row in rows.values()))[:most_lines])
        wanted = [row for row in rows.values() if row.number in numbers]
        return self._told(self._composer.cut(wanted, budget, "system1"))

    @property
    def lines(self) -> LineRange:
        return self._output.first_line, self._stretch.last_line

    @cached_property
    def decision(self) -> Decision:
        return decide(self._stretch)

    @cached_property
    def _ranking(self) -> Ranking:
        failures = _FAILURES_FOR_MODEL if self._settings.experiments.system1 else 1
        landmarks = Landmarks(self._output.looking_for, failures)
        return rank(self._stretch.blocks(), self._output.exit_code, landmarks=landmarks)

    def _ranked(self) -> Filtered:
        budget = self._ranker_budget
        rows = self._ranking.choose(self._composer.room(budget), self._composer.layout)
        return self._composer.cut(rows, budget, "ranker")

    def _wanted(self) -> Filtered:
        """Output that is not known to be noise."""
        kind, experiments = self.decision.kind, self._settings.experiments
        method: FilterMethod = "whole" if kind == "unknown" else "asked"
        result = self._composer.whole(self._ranker_budget, method)
        if not result and kind == "findings":
            result = self._findings()
        if not result and kind == "mixed" and (experiments.local_filter or experiments.system1):
            result = self._mixed()
        if result := result or self._composer.whole(self._asked_budget, method):
            return self._told(result)
        return self._told(self._too_large("asked"), "it is too long to send whole")

    def _findings(self) -> Filtered | None:
        if self._stretch.size > _MOST_REPORT_BYTES:
            return self._ranked()
        report = Report(self._stretch.head(_MOST_REPORT_BYTES)[0])
        if not report.findings:
            return None
        lead, most = report.standouts(), self._asked_budget
        # Hundreds of copies of one message say no more than the message and its places do.
        budget = min(most, self._unfiltered_budget) if lead and report.is_one_message else most
        if whole := self._composer.whole(budget, "asked", lead):
            return whole
        if budget == most and (whole := self._composer.whole(budget, "asked")):
            return whole
        tries = [(report.counts(most), most)]
        if sum(len(each.place) for each in report.findings) < most:
            listings = list(report.listings())
            tries[:0] = [*((listing, budget) for listing in listings), (listings[-1], most)]
        for listing, room in tries:
            title = f"[{len(report.findings)} findings, with {listing.loss}:]"
            lines = [*lead[:-1], title, *listing.lines]
            if result := self._composer.retold(lines, listing.rows, room, "asked"):
                return result
        return None

    def _mixed(self) -> Filtered | None:
        """The ranker chooses within each long stretch of routine lines. All else stays."""
        rows, complete = self._stretch.head(_MIXED_END_BYTES)
        if not complete:
            last = rows[-1].index if rows else -1
            rows += [row for row in self._stretch.tail(_MIXED_END_BYTES) if row.index > last]
        wanted: list[Row] = []
        structured: list[Row] = []
        pairs = zip(rows, forms_of(rows), strict=True)
        budget = self._asked_budget
        # In `tail app.log; make`, the logging is what was asked for.
        keeps_logging = self.decision.is_sure and self._stretch.size <= budget
        routine = [form for form in ROUTINE if not (keeps_logging and form == "logged")]
        for is_routine, group in groupby(pairs, lambda pair: pair[1] in routine):
            stretch = list(group)
            if is_routine and len(stretch) >= _LEAST_STRETCH:
                stretch = [stretch[0], stretch[-1]]
            wanted += [row for row, _ in stretch]
            structured += [row for row, form in stretch if form in STRUCTURED]
        size = sum(row.size for row in wanted)
        if len(wanted) == len(rows) and size <= budget:
            return None
        picks = self._ranking.choose(self._ranker_budget * 3 // 4, self._composer.layout)
        if size + self._ranker_budget <= budget:
            return self._composer.cut([*wanted, *picks], budget, "ranker")
        ordered = [
            *picks,
            *first_within(structured, budget * 2 // 3),
            *_by_depth(wanted, wanted, 1),
        ]
        lead = file_index(self._stretch, budget // 4)
        return self._composer.cut(ordered, budget, "ranker", lead, points_on=True)

    def _too_large(self, method: FilterMethod) -> Filtered:
        """The start and the end, under an outline, and what stands out between them."""
        budget, stretch = self._asked_budget, self._stretch
        shape, beside = json_shape(stretch, self._ranker_budget // 3)
        rows = self._ends(budget, 3)
        if beside is not None and not self._output.full:
            # A query will serve better than any part of so long a line.
            budget, method = min(budget, self._ranker_budget + beside), "ranker"
            rows.sort(key=lambda row: bool(row.flags))
        picks: list[Row] = []
        if shape or self.decision.kind != "data":
            room = min(budget, self._ranker_budget) // 3
            picks = self._ranking.choose(room, self._composer.layout)
        elif self._output.looking_for:
            picks = self._ranking.matches(budget // 4)
        lead = shape or file_index(stretch, budget // 2)
        return self._composer.cut([*picks, *rows], budget, method, lead, points_on=True)

    def _ends(self, budget: int, head_parts: int) -> list[Row]:
        return _by_depth(self._stretch.head(budget)[0], self._stretch.tail(budget), head_parts)

    def _told(self, result: Filtered, remark: str = "") -> Filtered:
        record = replace(result.record, kind=self.decision.kind, reason=self.decision.told(remark))
        return replace(result, record=record)

    def _scaled(self, limit: int) -> int:
        return int(limit * self._share)

    def _budget(self, limit: int) -> int:
        return max(MIN_BUDGET_BYTES, self._scaled(limit))


def _by_depth(head: Sequence[Row], tail: Sequence[Row], head_parts: int) -> list[Row]:
    """From both ends inwards, with so many bytes of the head for each byte of the tail."""
    depths = [
        (depth * weight, row)
        for rows, weight in ((tail[::-1], head_parts), (head, 1))
        for depth, row in zip(accumulate(row.size for row in rows), rows, strict=True)
    ]
    return [row for _, row in sorted(depths, key=lambda pair: pair[0])]
