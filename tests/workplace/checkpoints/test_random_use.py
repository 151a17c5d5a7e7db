from collections import Counter

from tests.support.random_undos import Sequence


def test_no_edit_is_lost_in_random_turns_edits_and_undos(home, tmp_path):
    """`make bench ARGS=undo_safety` runs 2,000 of them."""
    tallies = (Sequence(home, tmp_path / str(seed), seed).run() for seed in range(7, 11))
    assert sum(tallies, Counter()).keys() >= {"turn", "saves during a command", "files moved in"}
