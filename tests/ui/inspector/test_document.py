import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.logs.reader import LogReader
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.inspector.log.selection import ROW_END, Excerpt, Place, Selection

line_ranges = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), max_size=6)


def numbered(count, kept=None):
    document = LogDocument(
        LogReader.of_bytes(b"".join(b"line %d\n" % (n + 1) for n in range(count)))
    )
    if kept is not None:
        document.kept = LineSet(kept)
        document.fold(True)
    return document


def excerpt(document, start, end):
    return Excerpt(document, Selection(Place(*start), Place(*end)))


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


def test_copied_text_runs_from_column_to_column():
    assert "".join(excerpt(numbered(5), (3, 4), (1, 5)).plain_pieces()) == "2\nline 3\nline"
    assert "".join(excerpt(numbered(5), (1, 0), (2, 0)).plain_pieces()) == "line 2\n"


def test_a_long_line_is_copied_in_one_piece():
    document = LogDocument(LogReader.of_bytes(b"x" * 5000 + b"\nend"))
    everything = excerpt(document, (0, 0), (document.count - 1, ROW_END))
    assert "".join(everything.plain_pieces()) == "x" * 5000 + "\nend"


def test_an_attachment_holds_whole_numbered_lines_and_none_from_a_gap():
    attachment = excerpt(numbered(9, [(2, 3), (8, 9)]), (2, 3), (7, 1)).attachment("log_1")
    assert (attachment.name, attachment.text) == ("Lines 3–8 of log_1", "3| line 3\n8| line 8")


def test_too_much_for_a_message_is_refused():
    with pytest.raises(MuxdeskError, match="more than 256 KiB"):
        excerpt(numbered(40_000), (0, 0), (39_999, 1)).attachment("log_1")
