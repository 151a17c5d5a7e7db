"""Every row of the filter's table that needs no model. All of it may block."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby

from muxdesk.base.records import record
from muxdesk.conversation.outputs import Filtered, FilterMethod, LineRange
from muxdesk.storage.known_secrets import masker_for
from muxdesk.storage.settings import Settings
from muxdesk.system1.account.account import REMAINDER_BYTES
from muxdesk.system1.account.gravity import WARNING
from muxdesk.system1.account.grouping import LineKind
from muxdesk.system1.choice import Choice, cost
from muxdesk.system1.composer import Composer
from muxdesk.system1.kinds.decision import Decision, decide
from muxdesk.system1.kinds.findings import CheckerOutput
from muxdesk.system1.kinds.forms import ROUTINE, STRUCTURED, forms_of
from muxdesk.system1.layout import first_within, fitting_lines, size_of, unique, within
from muxdesk.system1.outline import file_index, json_shape
from muxdesk.system1.output import Output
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


@record
class Shown:
    """What System 1 chooses from."""

    text: str
    rows: Sequence[Row]
    # If it cannot read every line: the numbered list of their kinds, and those kinds.
    listing: str = ""
    kinds: Sequence[LineKind] = ()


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
        failures = _FAILURES_FOR_MODEL if settings.experiments.system1 else 1
        self._choice = Choice(self._stretch, failures)
        self._composer = Composer(self._stretch, self._choice)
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
            most = self._unfiltered_budget if self.decision.is_counted else self._ranker_budget
            whole = self._composer.whole(most, "whole")
            return (
                self._told(whole, "It was short enough to send whole")
                if whole
                else self._told(self._ranked())
            )
        budget = self._unfiltered_budget
        result = self._composer.whole(budget, "whole")
        if not result:
            rows = [*self._standouts(budget // 3), *self._ends(budget, 1)]
            result = self._composer.cut(rows, budget, "head_tail")
        return self._told(result, "Both filters are off")

    def failed_open(self) -> Filtered:
        if self.decision.kind != "noise":
            return self._wanted()
        result = self._composer.whole(self._unfiltered_budget, "whole") or self._ranked()
        return self._told(result, "System 1 failed")

    def numbered(self, budget: int) -> Shown:
        """What the System 1 model reads: the log or, if that is too big, its best and its kinds."""
        layout = replace(self._composer.layout, numbered=True)
        rows, complete = self._stretch.head(budget)
        if complete and size_of(text := layout.text(rows)) <= budget:
            return Shown(text, rows)
        ranking, account = self._choice.ranking, self._choice.account
        kinds = account.worth_naming()
        lines = (
            f"K{n}: {kind.count} like: {account.label(kind)}" for n, kind in enumerate(kinds, 1)
        )
        listed = fitting_lines(list(lines), budget // 5, "kinds")
        room = budget - size_of("\n".join(listed))
        rows = ranking.choose_blocks(room, layout, self._standouts(room // 3))
        return Shown(layout.text(rows), rows, "\n".join(listed), kinds)

    def picked(
        self, shown: Shown, ranges: Sequence[LineRange], kind_numbers: Collection[int] = ()
    ) -> Filtered | None:
        """System 1's choice, and what no choice may hide. None if it chose nothing that it saw."""
        choice, limits = self._choice, self._settings.system1
        picks = [r for r in shown.rows if any(low <= r.number <= high for low, high in ranges)]
        kinds = [kind for n, kind in enumerate(shown.kinds, 1) if n in kind_numbers]
        count = sum(bool(row.text.strip()) for row in picks)
        if not count and not kinds:
            return None
        if count >= _NEARLY_ALL * sum(bool(row.text.strip()) for row in shown.rows):
            result = self._composer.whole(self._asked_budget, "system1")
            return self._told(result or self._too_large("system1"), "System 1 kept everything")
        budget = self._widened(self._budget(limits.max_kept_bytes))
        most_lines = max(1, self._scaled(limits.max_kept_lines))
        ordered = choice.of_picks(picks, kinds, budget, most_lines, self.decision.is_logging)
        numbers = set(list(dict.fromkeys(row.number for row in ordered))[:most_lines])

        def dropped(kept: Sequence[Row]) -> list[str]:
            sent = {row.number for row in kept}
            lost = {row.number for row in picks} - sent
            count = sum(choice.account.kind_of_line(number) not in kinds for number in lost)
            count += sum(kind.count for kind in kinds)
            count -= sum(choice.account.kind_of_line(number) in kinds for number in sent)
            return [f"[{count} of the lines that System 1 chose did not fit]"] if count > 0 else []

        rows = [row for row in ordered if row.number in numbers]
        return self._told(
            self._composer.cut(
                rows, budget, "system1", account_bytes=self._account_bytes(budget), remarks=dropped
            )
        )

    @property
    def lines(self) -> LineRange:
        return self._output.first_line, self._stretch.last_line

    @cached_property
    def decision(self) -> Decision:
        return decide(self._stretch, self._asked_budget)

    def _ranked(self) -> Filtered:
        budget = self._widened(self._ranker_budget)
        rows = self._noise(self._composer.room(budget) - REMAINDER_BYTES)
        return self._composer.cut(rows, budget, "ranker", account_bytes=self._account_bytes(budget))

    def _noise(self, room: int) -> list[Row]:
        return self._choice.of_noise(room, self._composer.layout, self.decision.is_logging)

    @property
    def _is_log(self) -> bool:
        """Whether it is a program's own log, with no failure of the command to explain."""
        return self.decision.is_logging and not self._output.exit_code

    def _account_bytes(self, budget: int) -> int:
        return budget // (5 if self._is_log else 14)

    def _widened(self, budget: int) -> int:
        """A program's own log may have the room for one line of each kind of warning and error."""
        if not self._is_log:
            return budget
        _ = self._choice.ranking
        account = self._choice.account
        kinds = [kind for kind in account.kinds if kind.gravity >= WARNING]
        needed = (
            cost(unique([*account.examples(kinds), *account.wordings(kinds)])) * 5 // 4
            + budget // 4
        )
        return max(budget, min(needed, 3 * budget, self._unfiltered_budget))

    def _standouts(self, budget: int) -> list[Row]:
        """What must not be lost between the start and the end."""
        choice = self._choice
        telling, rare = choice.telling(self.decision.is_logging)
        rows = [
            *choice.asked(budget * 3 // 4),
            *telling,
            *choice.alarms(self.decision.is_logging),
            *rare,
        ]
        return within(unique(rows), budget)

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
        return self._told(self._too_large("asked"), "It was too long to send whole")

    def _findings(self) -> Filtered | None:
        if self._stretch.size > _MOST_REPORT_BYTES:
            return self._ranked()
        report = CheckerOutput(self._stretch.head(_MOST_REPORT_BYTES)[0])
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
        covered = [row for each in report.findings for row in each.rows]
        for listing, room in tries:
            title = f"[{len(report.findings)} findings, with {listing.loss}:]"
            lines = [*lead[:-1], title, *listing.lines]
            if result := self._composer.retold(lines, listing.rows, covered, room, "asked"):
                return result
        return None

    def _mixed(self) -> Filtered | None:
        """The ranker chooses within each long stretch of routine lines. All else stays."""
        room = self._ranker_budget * 3 // 4
        picks = self._noise(room)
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
        indexes = {row.index for row in wanted}
        picks = within((row for row in unique(picks) if row.index not in indexes), room)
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
        is_one_line = beside is not None and not self._output.full
        picks: list[Row] = []
        if shape or self.decision.kind != "data":
            room = min(budget, self._ranker_budget) // 3
            picks = self._choice.ranking.choose(room, self._composer.layout)
        if not is_one_line:
            picks += self._standouts(budget // 4)
        rows = self._ends(budget, 3)
        if is_one_line:
            # A query will serve better than any part of so long a line.
            budget, method = min(budget, self._ranker_budget + (beside or 0)), "ranker"
            picks += self._choice.asked(budget // 4)
            rows.sort(key=lambda row: bool(row.flags))
        lead = shape or file_index(stretch, budget // 2)
        return self._composer.cut([*picks, *rows], budget, method, lead, points_on=True)

    def _ends(self, budget: int, head_parts: int) -> list[Row]:
        return _by_depth(self._stretch.head(budget)[0], self._stretch.tail(budget), head_parts)

    def _told(self, result: Filtered, remark: str = "") -> Filtered:
        kind, reason = self.decision.kind, self.decision.told(remark)
        return replace(result, record=replace(result.record, kind=kind, reason=reason))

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
