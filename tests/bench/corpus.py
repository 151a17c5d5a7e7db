"""Labelled logs, and how much of what they must keep survives the filter.

A folder holds `NAME.log` or `NAME.log.gz`, and `cases.jsonl` with each log's `name`, `command`,
`exit_code`, `kind` and `must_keep`. docs/evaluation.md describes the corpus.
"""

import gzip
import json
import re
import statistics

from tests.support.planted_logs import Case

FULL_MARKS_LINES = 30
# Of these kinds only the first bytes count. The others, "verbatim" and "used", are wanted whole.
RANKED_BYTES = 6 * 1024
RANKED_KINDS = ("failure", "success", "needle")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def read_folder(folder, kinds=RANKED_KINDS):
    cases = []
    for line in (folder / "cases.jsonl").read_text("utf-8").splitlines():
        fields = json.loads(line)
        if fields["kind"] not in kinds:
            continue
        path = folder / f"{fields['name']}.log"
        zipped = path.with_name(f"{path.name}.gz")
        log = path.read_bytes() if path.exists() else gzip.decompress(zipped.read_bytes())
        keys = ("name", "command", "exit_code", "must_keep")
        cases.append(Case(*(fields[key] for key in keys), log))
    return cases


def project_of(case):
    return case.name.rsplit("-", 1)[0]


def held_back_projects(cases):
    """Every fourth project. Nobody reads their logs or their misses while tuning."""
    return set(sorted({project_of(case) for case in cases})[3::4])


def squash(text):
    return "".join(_COLOUR.sub("", text).split())


def recall(case, text):
    seen = squash(text)
    found = sum(squash(line) in seen for line in case.must_keep)
    return min(1.0, found / min(len(case.must_keep), FULL_MARKS_LINES))


def describe(cases, texts, most_bytes=None):
    counted = (text.encode()[:most_bytes].decode(errors="replace") for text in texts)
    marks = [recall(case, text) for case, text in zip(cases, counted, strict=True)]
    size = statistics.mean(len(text.encode()) for text in texts)
    return (
        f"recall {statistics.mean(marks):.3f}, blind {marks.count(0) / len(marks):.3f}, "
        f"{size:.0f} bytes, {len(cases)} logs"
    )
