import random
import re
import tracemalloc
from dataclasses import replace
from itertools import filterfalse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.omissions import is_omission
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.storage.settings import Settings
from muxdesk.system1 import stretch
from muxdesk.system1.local import MIN_BUDGET_BYTES, LocalFilter
from tests.support.filtering import filtered

KIB = 1024
BOTH_OFF = Settings(experiments=ExperimentSettings(local_filter=False))
ERROR = "pay.c:9:2: error: unknown type name 'money'"


def build(count, error_at=None):
    return [ERROR if n == error_at else f"compiled unit number {n}" for n in range(1, count + 1)]


def rebuilt_numbers(text, first_line=1):
    """Each shown line by its number, worked out from the gap markers alone."""
    shown, number = {}, first_line
    for line in filterfalse(is_omission, text.split("\n")[:-1]):
        if gap := re.match(r"\[lines? (\d+)(?:-(\d+))? omitted", line):
            assert int(gap[1]) == number
            number = int(gap[2] or gap[1]) + 1
        else:
            shown[number], number = line, number + 1
    return shown, number - 1


@pytest.mark.parametrize(
    ("count", "settings", "method", "most_bytes"),
    [
        (0, Settings(), "whole", 0),
        (240, Settings(), "whole", 6 * KIB),
        (260, Settings(), "ranker", 6 * KIB),
        (640, BOTH_OFF, "whole", 16 * KIB),
        (680, BOTH_OFF, "head_tail", 16 * KIB),
    ],
)
def test_size_and_experiments_decide_the_method(output_of, count, settings, method, most_bytes):
    result = filtered(output_of(build(count)), settings)
    assert result.record.method == method
    assert result.record.sent_bytes == len(result.text.encode()) <= most_bytes
    assert (result.text == "\n".join(build(count))) == (method == "whole") != result.is_cut


@pytest.mark.parametrize("settings", [Settings(), BOTH_OFF])
def test_markers_and_the_record_account_for_every_line_of_a_stretch(output_of, settings):
    lines = build(3000, error_at=1500)
    start, end = (len("".join(f"{line}\n" for line in lines[:n])) for n in (100, 2900))
    output = output_of(lines, start_byte=start, end_byte=end, first_line=101)
    result = filtered(output, settings)
    shown, last = rebuilt_numbers(result.text, first_line=101)
    assert last == 2900 and 2900 in shown
    assert all(lines[number - 1] == text for number, text in shown.items())
    assert list(shown) == [n for low, high in result.record.kept for n in range(low, high + 1)]
    assert result.text.endswith(f"[Kept {len(shown)} of 2800 lines. Full log log_1: {output.path}]")


def test_with_both_filters_off_the_head_and_tail_share_the_room(output_of):
    (first, head_end), (tail_start, last) = filtered(output_of(build(9000)), BOTH_OFF).record.kept
    assert (first, last) == (1, 9000)
    assert head_end > 250 and last - tail_start > 250


def test_exact_copies_are_counted_and_spend_no_budget(output_of):
    log = [*build(400), *["error: the socket is closed"] * 2000, *build(400)]
    text = filtered(output_of(log)).text
    sent = text.split("\n").count(log[400])
    assert 0 < sent < 15 and f"[{2000 - sent} more like: {log[400]}]" in text


@given(st.lists(st.sampled_from(["", "x", "}", "fatal: no", "compiling " * 30]), min_size=40))
def test_no_marker_is_longer_than_what_it_hides(output_of, log):
    result = filtered(output_of(log, "make"), share=0.3)
    for gap in re.finditer(r"\[lines? (\d+)(?:-(\d+))? omitted.*", result.text):
        assert len("\n".join(log[int(gap[1]) - 1 : int(gap[2] or gap[1])])) >= len(gap[0])
    if result.is_cut:
        shown, _ = rebuilt_numbers(result.text)
        assert all(log[number - 1] == text for number, text in shown.items())
        assert len(shown) == result.record.kept_lines


def test_only_the_named_lines_are_candidates(output_of):
    lines = build(3000, error_at=1500)
    few = filtered(output_of(lines, only_lines=[(7, 8), (2000, 2000)]))
    assert list(rebuilt_numbers(few.text)[0]) == [7, 8, 2000]
    many = filtered(output_of(lines, only_lines=[(1, 1400), (1600, 2000)]))
    assert many.record.method == "ranker" and ERROR not in many.text
    assert many.record.total_lines == 3000


def test_short_output_loses_colours_and_old_frames_but_no_error(output_of):
    output = output_of("\x1b[32mok\x1b[0m\r\nget 1%\rerror: bad mirror\rget 100%\n")
    assert filtered(output).text == "ok\nerror: bad mirror\nget 100%"


def test_the_note_says_when_lines_are_binary_or_kept_only_in_part(output_of):
    output = output_of(["word " * 20_000])
    assert "[Kept 1 of 1 lines, some only in part. Full log" in filtered(output).text
    output.path.write_bytes(random.Random(0).randbytes(100_000))
    assert "lines, which hold binary data. Full log" in filtered(output).text


def test_a_missing_log_is_a_clear_error(output_of, tmp_path):
    with pytest.raises(MuxdeskError, match=r"Cannot read the log .*gone"):
        filtered(output_of("", path=tmp_path / "gone"))


def test_past_the_work_allowance_errors_and_the_end_keep_their_numbers(output_of, monkeypatch):
    monkeypatch.setattr(stretch, "WORK_ALLOWANCE", 1)
    lines = build(150_000, error_at=70_000)
    shown, last = rebuilt_numbers(filtered(output_of(lines)).text)
    assert (shown[70_000], shown[last], last) == (ERROR, lines[-1], 150_000)


def test_one_huge_line_is_cut_within_and_never_held_whole(output_of):
    half = b"z" * 8_000_000
    output = output_of(half + b" fatal: bad sector " + half)
    tracemalloc.start()
    text = filtered(output).text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "bad sector" in text and "[…]" in text
    assert peak < len(half)


PIECES = [b"\n", b"\r", b"\xff", b"\x1b[31m", "日".encode(), b"word ", ERROR.encode(), b"<" * 7]


@given(
    parts=st.lists(
        st.tuples(st.lists(st.sampled_from(PIECES), max_size=5), st.integers(1, 1500)), max_size=4
    ),
    command=st.sampled_from(["make", "cat a.c", "make; cat a.c", "ruff check", "./run"]),
    exit_code=st.sampled_from([None, 0, 1]),
    share=st.sampled_from([1, 0.3, 0.001]),
    path=st.sampled_from(["ranker", "both_off", "failed_open", "picked"]),
)
def test_no_path_exceeds_its_limit(output_of, parts, command, exit_code, share, path):
    log = b"".join(b"".join(pieces) * times for pieces, times in parts)
    output = replace(output_of(log, command), exit_code=exit_code)
    local = LocalFilter(output, BOTH_OFF if path == "both_off" else Settings(), share)
    result = local.exempt()
    if not result and path == "picked":
        shown = local.numbered(24 * KIB)
        assert len((shown.text + shown.listing).encode()) <= 24 * KIB
        result = local.picked(shown, [(1, local.lines[1] // 2)]) or local.failed_open()
    result = result or (local.failed_open() if path == "failed_open" else local.without_system1())
    kept_all = result.record.reason.endswith("System 1 kept everything")
    if result.record.kind != "noise" or kept_all:
        limit = 48 * KIB
    else:
        limit = 6 * KIB if result.record.method in ("ranker", "system1") else 16 * KIB
    assert len(result.text.encode()) <= max(MIN_BUDGET_BYTES, limit * share)
    assert not result.is_cut or "log_1" in result.text.rpartition("\n")[2]
