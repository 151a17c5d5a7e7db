import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.system1.ranges import parse_kinds, parse_ranges


@pytest.mark.parametrize(
    "answer",
    [
        '{"keep_ranges": [{"start": 3, "end": 9}]}',
        'Sure!\n```json\n{"keep_ranges": [{"end": 9, "start": 3, "reason": "x"}]}\n```',
        "{keep_ranges: [{'start': '3', 'end': 9.0},]}",
        '{"keep_ranges": [{"start": 9, "end": 3}]}',
        '{"keep_ranges": [{"start": 3, "end": 9}, {"start": 2',
        '{"keep_ranges": [[3, 5], [6, 9]]}',
        '{"keep_ranges": ["3-9"]}',
        '[{"start_line": 3, "end_line": 8}, {"start": 9}]',
        '<think>{"keep_ranges": [{"start": 1, "end": 2}]}?</think>[{"start": 3, "end": 9}]',
    ],
)
def test_sloppy_answers_are_understood(answer):
    assert parse_ranges(answer, 1, 50) == ((3, 9),)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "The build failed.",
        '{"keep_ranges": []}',
        '{"keep_ranges": [{"start": 51, "end": 60}]}',
        '{"keep_ranges": [{"start": null, "end": true}]}',
        '{"keep_ranges": [{"start": ' + "9" * 5000 + "}]}",
    ],
    ids=lambda answer: answer[:40],
)
def test_an_answer_with_nothing_inside_the_log_has_no_ranges(answer):
    assert parse_ranges(answer, 1, 50) == ()


@given(st.lists(st.tuples(st.integers(-20, 80), st.integers(-20, 80)), max_size=8))
def test_ranges_cover_exactly_the_named_lines_that_exist(pairs):
    answer = json.dumps({"keep_ranges": [{"start": a, "end": b} for a, b in pairs]})
    ranges = parse_ranges(answer, 11, 50)
    named = {line for pair in pairs for line in range(min(pair), max(pair) + 1)}
    covered = [line for start, end in ranges for line in range(start, end + 1)]
    assert covered == sorted(named & set(range(11, 51)))
    assert all(before[1] + 1 < after[0] for before, after in pairwise(ranges))


@given(st.lists(st.sampled_from([*'{}[]:,"-. 0179٣', "start", "end", "keep_ranges"]), max_size=60))
def test_any_text_gives_ranges_inside_the_log(tokens):
    assert all(1 <= start <= end <= 50 for start, end in parse_ranges("".join(tokens), 1, 50))


def test_a_list_of_kinds_is_not_read_as_a_range():
    answer = '{"keep_ranges": [], "keep_kinds": [3, "K5"]}'
    assert (parse_ranges(answer, 1, 100), parse_kinds(answer)) == ((), {3, 5})
    assert parse_ranges('{"keep_kinds": [3, 5]}', 1, 100) == ()
