import pytest
import regex

from muxdesk.base.lookalikes import look_alike, loose_pattern


def test_a_name_stands_for_another_only_if_there_is_no_doubt():
    assert look_alike("a b", ["a\xa0b", "ab"]) == "a\xa0b"
    assert look_alike("a b", ["a\xa0b", "a\u202fb"]) is None


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ('can\'t open "x"', "can’t\xa0open “x”"),
        ("1–2 +ms", "1-2\u202f ms"),
        (r"(?-i:[a-c ']\-)x-y", "b-x—y"),
    ],
)
def test_a_loose_pattern_keeps_its_syntax_and_matches_look_alikes(pattern, line):
    assert not regex.search(pattern, line)
    assert regex.fullmatch(loose_pattern(pattern), line)
