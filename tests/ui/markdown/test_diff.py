from hypothesis import given
from hypothesis import strategies as st

from muxdesk.ui.markdown.diff import DiffIndex, numbered_kinds

LINES = [
    "--- a/x",
    "+++ b/x",
    "@@ -3,2 +7,2 @@",
    "@@ -20 +31 @@",
    " same",
    "+new",
    "-old",
    "",
    "\\ No",
]


@given(st.lists(st.sampled_from(LINES), max_size=12), st.integers(0, 12))
def test_numbering_from_any_line_agrees_with_the_walk_from_the_top(lines, first):
    whole, index, first = list(numbered_kinds(lines)), DiffIndex(lines), min(first, len(lines))
    assert list(numbered_kinds(lines[first:], *index.numbers_at(first))) == whole[first:]
    assert index.count("+") == sum(kind == "added" for kind, _ in whole)
