from hypothesis import given
from hypothesis import strategies as st

from muxdesk.ui.markdown.diff import DiffIndex
from muxdesk.workplace.lines import unified_diff

FILES = st.lists(st.sampled_from(["a\n", "b\n", "@@ -1 +1 @@\n", "-- c\n"]), max_size=25)


@given(FILES, FILES, st.sampled_from(["", "end"]))
def test_each_line_of_a_diff_gets_its_number_in_its_version(old, new, last):
    old = [*old, last]
    index = DiffIndex(unified_diff("x", "".join(old), "".join(new)))
    assert bool(index.marks) == ("".join(old) != "".join(new))
    for at, (mark, text) in enumerate(zip(index.marks, index.texts, strict=True)):
        if mark != "@":
            is_new, line = mark != "-", text + "\n" * (at not in index.unended)
            assert (old, new)[is_new][index.numbers_at(at)[is_new] - 1] == line
