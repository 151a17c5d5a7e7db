import pytest

from muxdesk.ui.markdown.words import changed_words, pieces


def emphasised(old, new):
    old, new = old.splitlines(True), new.splitlines(True)
    return [
        [line[start:end] for line, own in zip(lines, side, strict=True) for start, end in own]
        for lines, side in zip((old, new), changed_words(old, new), strict=True)
    ]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("return int(a * b)\n", "return round(a * b)\n", [["int"], ["round"]]),
        ("x = 'a b' + rest\n", "x = 'c d' + rest\n", [["a b"], ["c d"]]),
        ("请先备份文件\n", "请先删除文件\n", [["备份"], ["删除"]]),
        ("import something\n", "raise Failure(1)\n", [[], []]),
    ],
)
def test_only_the_words_that_differ_stand_out(old, new, words):
    assert emphasised(old, new) == words


def test_a_line_is_paired_with_the_one_that_it_became():
    old = ["import disk\n", "total = price * count\n"]
    new = ["total = price * amount\n", "log(total)\n", "return\n"]
    assert pieces(old, new, (0, 2, 0, 3)) == [(0, 1, 0, 0), (1, 2, 0, 1), (2, 2, 1, 3)]
