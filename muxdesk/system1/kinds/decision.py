"""Weighs the command against the content. Only evidence makes an output noise."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from muxdesk.base.records import record
from muxdesk.conversation.outputs import OutputKind
from muxdesk.system1.kinds.findings import parse_findings
from muxdesk.system1.kinds.forms import ROUTINE, STRUCTURED, Form, forms_of, is_timed
from muxdesk.system1.purposes import COMPILERS, Purpose, purposes
from muxdesk.system1.ranker.landmarks import is_tally
from muxdesk.system1.rows import CUT_BEFORE, Row
from muxdesk.system1.stretch import Stretch

_NAMES: dict[OutputKind, str] = {
    "noise": "Treated as a log",
    "data": "Treated as data",
    "findings": "Treated as a list of findings",
    "mixed": "Treated as part log, part data",
    "unknown": "Treated as data",
}
_DESCRIBED: dict[Form, str] = {
    "logged": "log entries",
    "passing": "passing tests",
    "progress": "progress",
    "filler": "filler",
    "diff": "a diff",
    "json": "JSON",
    "search": "search results",
    "table": "a table",
}
_LEAST_FINDINGS = 8
_LEAST_RESULT_LINES, _MOST_RESULT_BYTES = 10, 48 * 1024
_LAST_LINES = 12
_LEAST_LOGGED = 5
_MAYBE_LOGGED = ("other", "progress", "passing", "search")
# The stack or the detail under a logged line.
_CONTINUED = re.compile(r"\s+at \S|\t|\s+File \"|Caused by: | {4,}\S")
# Up to here, a failed run that shows no other sign of being a log does not count as long.
_SHORT_RUN_BYTES = 16 * 1024
_HUGE_BYTES = 256 * 1024
_CONFLICT = re.compile(r"CONFLICT \(|\t(?:both|(?:added|deleted) by) \w+: ")
_CRASH_DETAIL = re.compile(
    r"\s*(?:at \S|File \"|#\d+ |E {3}|Traceback|\S*(?:[Ee]rror|ERROR|[Ww]arning|FAIL)\S*[: ])"
    r"|\S+ (?:fatal )?(?:error|warning|note):"
)


@record
class Decision:
    kind: OutputKind
    # For the user. It follows "because".
    why: str
    # Whether it was surely asked for, so that no model need judge it.
    is_sure: bool = False
    # Whether most of it is a program's own logging, and whether so many lines of it were asked for.
    is_logging: bool = False
    is_counted: bool = False

    def told(self, remark: str = "") -> str:
        return f"{_NAMES[self.kind]} because {self.why}{'. ' * bool(remark)}{remark}"


_IN_DOUBT = Decision("unknown", "it does not look like a log")


def decide(stretch: Stretch, most_whole: int) -> Decision:
    """`most_whole` is the size beyond which not even data can be sent whole."""
    output = stretch.output
    if output.full:
        return Decision("data", "the model asked for the full output", is_sure=True)
    if stretch.starts_binary:
        return Decision("noise", "it is binary")
    programs = purposes(output.command if output.is_script else "")
    is_large = stretch.size > most_whole
    is_end = programs.keys() <= {"read_end", "run_end"}
    if "read_end" in programs:
        programs.setdefault("read", programs.pop("read_end"))
    if programs.keys() == {"read"} and not (is_end or is_large):
        return Decision("data", f"{programs['read']} prints what was asked for", is_sure=True)
    content = _Content(stretch)
    names_a_log = is_end or programs.keys() == {"run"}
    is_logging = content.is_logging(is_large, names_a_log)
    is_one_output = is_end or programs.keys() in ({"read"}, {"unknown"}, {"run"})
    if is_logging and is_one_output and (is_end or is_large):
        return Decision("noise", "most lines are log entries", is_logging=True, is_counted=is_end)
    return replace(_by_purposes(programs, content, is_large, is_logging), is_logging=is_logging)


def _by_purposes(
    programs: dict[Purpose, str], content: "_Content", is_large: bool, is_logging: bool
) -> Decision:
    if programs.keys() == {"read"}:
        is_sure = not (is_large and content.is_json_lines())
        return Decision("data", f"{programs['read']} prints what was asked for", is_sure)
    if "read" in programs or "run_end" in programs:
        if programs.keys() <= {"read", "unknown"} and not (is_large and is_logging):
            return Decision("data", f"the script reads with {programs['read']}", is_sure=True)
        return Decision("mixed", "the command both runs a program and prints data", is_sure=True)
    if "." in programs.get("run", ""):
        # A script called `test_idea.py` may well print data, so its name alone is no evidence.
        programs.setdefault("unknown", programs.pop("run"))
    return content.decide(programs)


class _Content:
    def __init__(self, stretch: Stretch) -> None:
        self._size = stretch.size
        self._failed = bool(stretch.output.exit_code)
        self._rows = stretch.sample
        self._forms = forms_of(self._rows)
        self._bytes: Counter[Form] = Counter()
        for row, form in zip(self._rows, self._forms, strict=True):
            self._bytes[form] += row.size
        self._lines: Counter[Form] = Counter(form for form in self._forms if form != "blank")

    def is_logging(self, is_large: bool, names_a_log: bool) -> bool:
        """Lines that only open with a time could be data, so they count only if many.

        Rows of a table count only if the command is one that prints logs.
        """
        maybe = (*_MAYBE_LOGGED, *["table"] * names_a_log)
        lines = [
            (row.text, form)
            for row, form in zip(self._rows, self._forms, strict=True)
            if form != "blank" and not (row.flags & CUT_BEFORE or _CONTINUED.match(row.text))
        ]
        logged = sum(
            form == "logged" or (is_large and form in maybe and is_timed(text))
            for text, form in lines
        )
        return logged >= max(_LEAST_LOGGED, 0.5 * len(lines))

    def is_json_lines(self) -> bool:
        opened = sum(row.text.startswith('{"') and not row.flags & CUT_BEFORE for row in self._rows)
        return opened >= _LEAST_LOGGED

    def decide(self, programs: Mapping[Purpose, str]) -> Decision:
        runner, checker = programs.get("run"), programs.get("check")
        if checker and runner:
            return Decision("mixed", f"the script runs both {checker} and {runner}", is_sure=True)
        # Its start and end might miss the failure, whatever fills the rest.
        is_long_failure = self._failed and self._size > _MOST_RESULT_BYTES and not checker
        # In a build, warnings are part of the noise.
        findings = self._share_of_findings(count_warnings=not (runner or is_long_failure))
        if findings >= (0.5 if self._share(ROUTINE) < 0.15 else 0.8):
            return Decision("findings", "most lines point to a place in a file", bool(checker))
        if findings and (runner or checker) and findings + self._share(ROUTINE) >= 0.8:
            return Decision("mixed", "it has both routine lines and findings")
        if checker and checker not in COMPILERS and self._share(ROUTINE) < 0.3:
            return Decision("findings", f"it is a report from {checker}", is_sure=True)
        if any(_CONFLICT.match(row.text) for row in self._rows) and not self._lines["diff"]:
            return Decision("noise", "it reports merge conflicts among routine lines")
        is_only_run = programs.keys() == {"run"}
        if self._share(STRUCTURED) >= 0.7 and not (is_only_run and self._failed):
            form = max(STRUCTURED, key=self._bytes.__getitem__)
            if self._share(ROUTINE) < 0.1 and not (is_long_failure and form == "table"):
                is_sure = form in ("diff", "json") and not (self._failed or self.is_json_lines())
                return Decision("data", f"most of it is {_DESCRIBED[form]}", is_sure)
        if self._failed:
            return self._after_failure(programs)
        if self._ends_in_results(only_structured=is_only_run) and (runner or self._is_routine()):
            return Decision("mixed", "it has both routine lines and results")
        if runner and not is_only_run:
            return Decision("mixed", f"the script runs {runner} and something else")
        if runner:
            return Decision("noise", f"it comes from running {runner}")
        return self._by_routine() or _IN_DOUBT

    def _after_failure(self, programs: Mapping[Purpose, str]) -> Decision:
        if len(programs) > 1:
            has_data = self._share(STRUCTURED) >= 0.25 or self._ends_in_results(False)
        else:
            # A project's own script may run the tests and then show the changes.
            is_own_script = "unknown" in programs and self._size <= _MOST_RESULT_BYTES
            has_data = is_own_script and self._share(("diff",)) >= 0.1
        if has_data:
            return Decision("mixed", "it has both a failed run and data")
        details = sum(bool(_CRASH_DETAIL.match(row.text)) for row in self._rows)
        is_log = (
            "run" in programs
            or self._share(ROUTINE) >= 0.1
            or details >= 0.08 * self._lines.total()
            or self._has_tally()
            or self._is_one_pattern()
        )
        if not is_log and self._size <= _SHORT_RUN_BYTES:
            return _IN_DOUBT
        return Decision("noise", "the command failed with a lot of output")

    def _by_routine(self) -> Decision | None:
        if self._is_routine():
            form = max(ROUTINE, key=self._lines.__getitem__)
            return Decision("noise", f"much of it is {_DESCRIBED[form]}")
        if self._has_tally():
            return Decision("noise", "it ends with a test summary")
        if self._size > _HUGE_BYTES and self._is_one_pattern():
            return Decision("noise", "it has thousands of similar lines")
        return None

    def _share(self, forms: Sequence[Form]) -> float:
        return sum(self._bytes[form] for form in forms) / max(1, self._bytes.total())

    def _is_routine(self) -> bool:
        lines = sum(self._lines[form] for form in ROUTINE) / max(1, self._lines.total())
        return max(lines, self._share(ROUTINE)) >= 0.45

    def _has_tally(self) -> bool:
        return any(is_tally(row.text) for row in self._rows[-_LAST_LINES:])

    def _is_one_pattern(self) -> bool:
        """Whether most lines are sentences that open with the same few words."""
        openings = Counter(_opening(row) for row in self._rows)
        openings.pop("", None)
        return sum(count for _, count in openings.most_common(3)) >= 0.7 * self._lines.total()

    def _share_of_findings(self, count_warnings: bool) -> float:
        """0 if there are only a few."""
        findings = [each for each in parse_findings(self._rows) if count_warnings or each.is_error]
        size = sum(row.size for each in findings for row in each.rows)
        return size / self._bytes.total() if len(findings) >= _LEAST_FINDINGS else 0.0

    def _ends_in_results(self, only_structured: bool) -> bool:
        """Whether a diff, or a stretch of something else, stands apart from the routine lines."""
        if self._lines["diff"] >= _LEAST_RESULT_LINES:
            return True
        routine = [at for at, form in enumerate(self._forms) if form in ROUTINE]
        if not routine or self._size * (1 - self._share(ROUTINE)) > _MOST_RESULT_BYTES:
            return False
        for edge in (range(routine[0]), range(routine[-1] + 1, len(self._rows))):
            wanted = STRUCTURED if only_structured else (*STRUCTURED, "other")
            results = [at for at in edge if self._forms[at] in wanted]
            details = [at for at in edge if _CRASH_DETAIL.match(self._rows[at].text)]
            if len(results) >= max(_LEAST_RESULT_LINES, 10 * len(details)):
                return True
        return False


def _opening(row: Row) -> str:
    found = re.match(r"([A-Za-z]{2,}):? \S+ ", row.text)
    return found[1] if found else ""
