from hypothesis import given
from hypothesis import strategies as st

from muxdesk.protocol.logs import Excerpt
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.inspector.log.selection import Selection, TextPosition
from muxdesk.ui.inspector.log.sources import TextRows

line_ranges = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), max_size=6)


def numbered(count, kept=None):
    document = LogDocument(TextRows("".join(f"line {n + 1}\n" for n in range(count))))
    if kept is not None:
        document.kept = LineSet(kept)
        document.fold(True)
    return document


@given(line_ranges)
def test_a_folded_log_shows_each_kept_line_and_one_gap_for_each_run_of_others(ranges):
    kept = {line for first, last in ranges for line in range(first, last + 1)}
    document = numbered(30, ranges)
    expected = [row for row in range(30) if row + 1 in kept or row == 0 or row in kept]
    assert [document.row_at(ordinal) for ordinal in range(document.count)] == expected
    assert [document.ordinal(row) for row in expected] == list(range(len(expected)))
    assert all((document.gap_at(row) is None) == (row + 1 in kept) for row in range(30))


def test_a_long_gap_opens_from_both_ends_and_a_short_one_at_once():
    document = numbered(102, [(1, 1), (102, 102)])
    document.open_gap(document.gap_at(1))
    gap = document.gap_at(50)
    assert (gap.first_line, gap.last_line) == (22, 81)
    document.open_gap(gap)
    assert document.count == 102


def test_an_excerpt_runs_from_the_earlier_end_and_leaves_out_gaps():
    selection = Selection(TextPosition(7, 1), TextPosition(2, 3))
    excerpt = selection.excerpt(numbered(9, [(2, 3), (8, 9)]))
    assert excerpt == Excerpt(((2, 3), (7, 8)), (2, 3), (7, 1))
    assert Selection(TextPosition(1), TextPosition(2)).excerpt(numbered(5)).stretches == ((1, 2),)
