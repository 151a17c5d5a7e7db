import random
from itertools import pairwise

import pytest

from muxdesk.shell.terminal import keys
from muxdesk.shell.terminal.transcript import Transcript

SIZE = (20, 5)
READ = object()


def logged(*steps):
    written = []
    transcript = Transcript(SIZE, written.append, lambda text: text)
    for step in steps:
        if step is READ:
            transcript.log_screen()
        else:
            transcript.feed(step if isinstance(step, bytes) else step.encode(), SIZE)
            transcript.log_settled()
    transcript.close()
    return "".join(written)


@pytest.mark.parametrize("seed", range(30))
def test_plain_lines_are_logged_once_however_they_arrive_and_are_read(seed):
    chance = random.Random(seed)
    words = ("a", "word ", "é", "漢字", "x" * 45, "\x1b[31m", "\x1b]0;title\x07", "  b")
    lines = ["".join(chance.choices(words, k=chance.choice((0, 0, 1, 3, 12)))) for _ in range(40)]
    data = "\r\n".join([*lines, "end\r\n"]).encode()
    cuts = sorted({0, *chance.sample(range(len(data)), chance.choice((1, 20, 200))), len(data)})
    pieces = (data[start:end] for start, end in pairwise(cuts))
    steps = (step for piece in pieces for step in (piece, *[READ] * (chance.random() < 0.3)))
    plain = (line.replace(words[5], "").replace(words[6], "").rstrip() for line in lines)
    assert logged(*steps) == "\n".join([*plain, "end\n"])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["1%", "\r50%", "\r\x1b[Kdone\r\n"], "done\n"),
        (["\x1b[?25lPick\r\n> a\r\n  b", "\x1b[A\r  a\r\n> b", "\r\n"], "Pick\n  a\n> b\n"),
        (["Pick\r\n> a\r\n  b", READ, "\x1b[A\r  a\r\n> b"], "Pick\n> a\n  b\n  a\n> b"),
        (["FAIL\r\n\x1b[H\x1b", "[2J\x1b[3JFAIL\r\n", READ, "\x1bcok\r\n"], "FAIL\nFAIL\nok\n"),
        (["".join(f"\x1b[H\x1b[2JTitle\r\n{n}\r\n" for n in "1123")], "Title\n1\n2\nTitle\n3\n"),
        (["$ ", "\x1b[?1049h\x1b[Hpage", READ, READ, "\x1b[?1049lback\r\n"], "$\npage\n back\n"),
        (["all:\r\n\tcc a.c\r\n"], "all:\n\tcc a.c\n"),
        (["\r\n" * 20_000, "x" * 200_000, "\r\n"], "\n" * 20_000 + "x" * 200_000 + "\n"),
    ],
    ids=["progress", "menu", "menu read", "cleared", "frames", "full screen", "tab", "long"],
)
def test_what_is_redrawn_is_logged_as_it_ended_up(steps, expected):
    assert logged(*steps) == expected


@pytest.mark.parametrize(
    ("text", "strokes"),
    [
        ("a\r\nb\n", ["a", "\r", "b", "\r"]),
        ("<down><Ctrl+C><c-d>\x1b[A\x1b:q", ["\x1b[B", "\x03", "\x04", "\x1b[A", "\x1b", ":q"]),
        ("<div><lt>Tab> a<b", ["<div>", "<", "Tab> a<b"]),
        (r"\x03", ["\x03"]),
        (r"print('\x03')", [r"print('\x03')"]),
    ],
)
def test_keys_are_named_or_given_as_characters(text, strokes):
    assert keys.strokes(text) == strokes
