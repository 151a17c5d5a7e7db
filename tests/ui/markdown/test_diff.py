from hypothesis import given
from hypothesis import strategies as st

from muxdesk.ui.markdown.diff import DiffIndex
from muxdesk.workplace.lines import unified_diff

FILES = st.lists(st.sampled_from(["a\n", "b\n", "@@ -1 +1 @@\n", "-- c\n"]), max_size=25)


@given(FILES, FILES)
def test_each_line_of_a_diff_gets_its_number_in_its_version(old, new):
    lines = unified_diff("x", "".join(old), "".join(new)).splitlines(keepends=True)[2:]
    index = DiffIndex(lines)
    for at, line in enumerate(lines):
        if line[0] != "@":
            is_new = line[0] != "-"
            assert (old, new)[is_new][index.numbers_at(at)[is_new] - 1] == line[1:]
