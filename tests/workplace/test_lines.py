import subprocess

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from muxdesk.workplace.lines import count_changes, hunks, merge, split_lines, unified_diff

texts = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "+ x\n", "-- y\n", "c\n" * 7, "z"]), max_size=14
).map("".join)


@given(texts, texts)
def test_git_applies_the_diff(tmp_path, old, new):
    assume(old != new)
    (tmp_path / "f").write_text(old)
    diff = unified_diff("f", old, new)
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == new
    added, removed = count_changes(diff)
    assert added - removed == len(split_lines(new)) - len(split_lines(old))


@given(texts, texts)
def test_a_merge_with_one_change_or_the_same_change_twice_is_that_change(base, changed):
    assert merge(base, base, changed) == merge(base, changed, base) == changed
    assert merge(base, changed, changed) == changed


@given(texts, texts, texts, texts)
def test_changes_far_apart_are_both_kept(head, our_head, tail, their_tail):
    middle = "".join(f"kept {number}\n" for number in range(120))
    merged = merge(head + middle + tail, our_head + middle + tail, head + middle + their_tail)
    assert merged == our_head + middle + their_tail


@given(st.sets(st.integers(0, 12)), st.sets(st.integers(0, 12)))
def test_edits_merge_unless_they_touch(ours, theirs):
    def edited(**sides):
        return "".join(
            "".join(side for side, chosen in sides.items() if number in chosen) + f"{number}\n"
            for number in range(13)
        )

    touch = any(abs(one - other) <= 1 for one in ours for other in theirs)
    merged = merge(edited(), edited(ours=ours), edited(theirs=theirs))
    assert merged == (None if touch else edited(ours=ours, theirs=theirs))


def test_a_long_run_of_removed_lines_is_counted_and_not_shown():
    diff = unified_diff("f", "old\n" * 100_000, "new\n")
    assert diff.endswith("\\ 98,000 more lines removed\n+new\n")
    assert count_changes(diff) == (1, 100_000)


@given(st.lists(st.integers(0, 12)), st.lists(st.integers(0, 12)), st.sampled_from([2, 7, 1000]))
def test_hunks_give_the_new_text_wherever_they_are_cut(monkeypatch, old, new, limit):
    monkeypatch.setattr("muxdesk.base.alignment._MAX_ALIGNED", limit)
    patched = list(old)
    for start, end, lines in reversed(hunks(old, new)):
        patched[start:end] = lines
    assert patched == new


def test_far_apart_changes_in_a_long_file_stay_small_and_merge():
    base = "".join(f"name = {n}\n\n" for n in range(30_000))
    theirs = base.replace("= 5\n", "= x\n").replace("= 29000\n", "= y\nz\n")
    assert count_changes(unified_diff("f", base, theirs)) == (3, 2)
    mine = ("= 15000\n", "= mine\n")
    assert merge(base, base.replace(*mine), theirs) == theirs.replace(*mine)


@pytest.mark.parametrize("copies", [495, 15_000])
@pytest.mark.parametrize(
    ("item", "counts"),
    [("- name: a\n  on: true\n", (1, 1)), ("- name: a\n  on: false\n  x: 1\n", (1, 0))],
)
def test_each_of_many_equal_changes_is_a_change_of_its_own(copies, item, counts):
    diff = unified_diff("f", "- name: a\n  on: false\n" * copies, item * copies)
    assert count_changes(diff) == (counts[0] * copies, counts[1] * copies)


def test_changes_among_repeated_lines_with_nothing_unique_stay_small():
    old = [f"{n % 7}\n" for n in range(40_000)]
    new = [line for n, line in enumerate(old) if n % 1000 != 500]
    added, removed = count_changes(unified_diff("f", "".join(old), "".join(new)))
    assert removed - added == 40
    assert added < 10


def test_a_moved_line_is_all_that_changes():
    rest = "a\nb\n" * 2000
    assert count_changes(unified_diff("f", "moved\n" + rest, rest + "moved\n")) == (1, 1)


def test_an_added_function_is_one_piece():
    old = ["top\n", "}\n", "\n", "x\n", "y\n", "end\n"]
    new = ["TOP\n", "}\n", "\n", "new\n", "x\n", "}\n", "\n", "x\n", "y\n", "END\n"]
    assert hunks(old, new) == [(0, 1, new[:5]), (5, 6, ["END\n"])]
