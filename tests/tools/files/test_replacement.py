import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.tools.files.replacement import replace_text


@pytest.mark.parametrize(
    ("text", "old", "new", "result", "named"),
    [
        ("a\xa0b = 1\n", "a b = 1", "a b = 2", "a\xa0b = 2\n", "file has U+00A0 NO-BREAK SPACE"),
        ("say “hi” now", 'say "hi" now', 'ask "bye" then', "ask “bye” then", "file has U+201C"),
        ("f(“x”)", 'f("x")', "f('x')", "f('x')", "file has U+201C"),
        ("it's 1", "it’s 1", "it’s 2", "it's 2", "old_text has U+2019"),
        ("1–2… x", "1-2... x", "1-2... y", "1–2… y", "U+2013 EN DASH, U+2026"),
        ("go\u200b on: 1", "go on: 1", "go on: 2", "go\u200b on: 2", "U+200B"),
        ("cafe\u0301 noir", "café noir", "café blanc", "cafe\u0301 blanc", "U+0301"),
        ("x：1", "x:1", "x:12", "x：12", "U+FF1A"),
    ],
)
def test_look_alikes_match_and_stay_where_nothing_was_changed(text, old, new, result, named):
    changed, note = replace_text(text, old, new, everywhere=False)
    assert changed == result
    assert named in note


def test_an_exact_match_wins_over_a_look_alike():
    assert replace_text("a\xa0b a b", "a b", "x", everywhere=True) == ("a\xa0b x", "")


def test_several_look_alikes_need_replace_all():
    text = "a\xa0b\na\u202fb\n"
    with pytest.raises(MuxdeskError, match="at lines 1, 2"):
        replace_text(text, "a b", "a c", everywhere=False)
    assert replace_text(text, "a b", "a c", everywhere=True)[0] == "a\xa0c\na\u202fc\n"


@pytest.mark.parametrize(
    ("text", "old", "named"),
    [
        ("total = p\u0430ssword", "total = password", "U\\+0430 CYRILLIC SMALL LETTER A"),
        ("un\xa0café", "un cafe", "U\\+00E9"),
        ("un\xa0cafe\u0301", "un cafe", "U\\+0301"),
        ("abc", "\u200b", "Nothing is close"),
    ],
)
def test_another_letter_is_named_and_not_matched(text, old, named):
    with pytest.raises(MuxdeskError, match=named):
        replace_text(text, old, "x", everywhere=False)


def test_a_try_at_mending_a_look_alike_without_typing_it_is_told_how():
    with pytest.raises(MuxdeskError, match=r"U\+00A0 NO-BREAK SPACE\. Give that character"):
        replace_text("é\nx =\xa01\n", "x = 1", "x = 1", everywhere=False)
