import base64
import random
import subprocess
import sys
from pathlib import Path

import pytest

from muxdesk.protocol.terminals import (
    ALT,
    BOLD,
    CTRL,
    SHIFT,
    UNDERLINE,
    Colours,
    Cursor,
    Found,
    Key,
    Mouse,
    Run,
    Select,
    Wheel,
)
from muxdesk.shell.terminal.screen import SCROLLBACK_ROWS, Screen

RECORDINGS = Path(__file__).with_name("recordings")


def screen_with(output, columns=20, rows=4, replies=None):
    screen = Screen(columns, rows, (replies if replies is not None else []).append)
    screen.feed(output.encode())
    return screen


def drawn(shown):
    lines = []
    for y in range(len(shown)):
        line, column = "", 0
        for run in shown[y].runs:
            line += " " * (run.column - column) + run.text
            column = run.column + run.width
        lines.append(line.rstrip())
    return lines


def view(screen):
    shown = {}
    screen.frame(shown)
    return drawn(shown)


@pytest.mark.parametrize("name", ["htop", "misc", "repl", "vim", "vim-quit", "wide"])
def test_a_recorded_stream_gives_its_screen(name):
    stream = (RECORDINGS / f"{name}.bin").read_bytes()
    expected = (RECORDINGS / f"{name}.txt").read_text().splitlines()
    screen, shown = screen_with("", 80, 24), {}
    for start in range(0, len(stream), 37):
        screen.feed(stream[start : start + 37])
        screen.frame(shown)
    assert "\n".join(drawn(shown)).rstrip() == "\n".join(expected).rstrip()
    assert screen.text().rstrip() == "\n".join(expected).rstrip()


def test_a_frame_has_styles_widths_and_only_what_changed():
    screen, shown = screen_with("a\x1b[1;4;31mb\x1b[0;48;2;1;2;3m漢e\u0301\x1b[m\r\n"), {}
    assert screen.frame(shown).changed[0][1].runs == (
        Run(0, 1, "a"),
        Run(1, 1, "b", 1, None, BOLD | UNDERLINE),
        Run(2, 2, "漢", None, "#010203"),
        Run(4, 1, "e\u0301", None, "#010203", is_cluster=True),
    )
    screen.feed(b"\x1b[48;2;4;5;6m\x1b[K\x1b[6 q")
    frame = screen.frame(shown)
    assert [(y, row.runs) for y, row in frame.changed] == [
        (1, (Run(0, 20, " " * 20, None, "#040506"),))
    ]
    assert frame.cursor == Cursor(0, 1, "bar")
    assert screen.frame(shown).changed == ()
    assert len(screen.frame({}).changed) == 4


def test_scrollback_is_long_and_bounded():
    screen = screen_with("".join(f"{n}\r\n" for n in range(50_000)), 200, 40)
    assert 0.9 * SCROLLBACK_ROWS < screen.frame({}).total < 1.1 * SCROLLBACK_ROWS


def test_a_scrolled_view_stays_put_under_new_output():
    screen = screen_with("".join(f"{n}\r\n" for n in range(20)))
    screen.scroll_to(5)
    screen.feed(b"more\r\n")
    assert view(screen) == ["5", "6", "7", "8"]
    assert screen.turn_wheel(Wheel(-2)) == b""
    assert view(screen)[0] == "3"
    screen.scroll_to(999)
    screen.feed(b"last")
    assert view(screen)[-1] == "last"


def test_a_selection_spans_scrollback_and_joins_wrapped_rows():
    screen = screen_with("first\r\n" + "x" * 30 + " word\r\n" + "line\r\n" * 6 + "end")
    screen.select(Select(2, 3))
    assert not screen.frame({}).has_selection
    screen.scroll_to(0)
    screen.select(Select(1, 0, extends=True))
    assert screen.selected_text() == "irst\n" + "x" * 30 + " word\n" + "line\n" * 6 + "en"
    assert screen.frame({}).selected[:2] == ((0, 1, 20), (1, 0, 20))
    screen.select(Select(3, 2, "word"))
    assert screen.selected_text() == "x" * 30
    screen.select(Select(3, 1, "line"))
    assert screen.selected_text() == "x" * 30 + " word"
    screen.select(Select(0, 1))
    screen.select(Select(20, 1, extends=True))
    assert screen.selected_text() == "x" * 20


def test_find_goes_from_the_newest_match_through_scrollback():
    screen = screen_with("x" * 17 + "Needle\r\n" + "hay\r\n" * 20 + "a needle")
    assert screen.find("needle") == Found(1, 2)
    assert screen.frame({}).matches == ((3, 2, 8),)
    assert screen.find("needle") == Found(2, 2)
    assert screen.selected_text() == "Needle"
    assert screen.frame({}).matches == ((0, 17, 20), (1, 0, 3))
    assert screen.find("needle", older=False) == Found(1, 2)
    assert screen.find("absent") == Found(0, 0)


@pytest.mark.parametrize(
    ("modes", "key", "sent"),
    [
        ("", Key("a", "A", SHIFT), b"A"),
        ("", Key("", "é"), "é".encode()),
        ("", Key("c", "c", CTRL), b"\x03"),
        ("", Key("c", "с", CTRL), b"\x03"),
        ("", Key("space", " ", CTRL), b"\x00"),
        ("", Key("bracket_left", "[", CTRL), b"\x1b"),
        ("", Key("i", "i", CTRL), b"\t"),
        ("", Key("m", "m", CTRL), b"\r"),
        ("", Key("", "_", CTRL | SHIFT), b"\x1f"),
        ("", Key("b", "b", ALT), b"\x1bb"),
        ("", Key("enter"), b"\r"),
        ("", Key("enter", "", SHIFT), b"\r"),
        ("", Key("backspace"), b"\x7f"),
        ("", Key("tab", "", SHIFT), b"\x1b[Z"),
        ("", Key("arrow_left", "", CTRL), b"\x1b[1;5D"),
        ("", Key("arrow_up"), b"\x1b[A"),
        ("\x1b[?1h", Key("arrow_up"), b"\x1bOA"),
        ("\x1b[>1u", Key("escape"), b"\x1b[27u"),
        ("\x1b[>1u", Key("enter", "", SHIFT), b"\x1b[13;2u"),
    ],
)
def test_keys_are_encoded_for_the_programs_modes(modes, key, sent):
    assert screen_with(modes).encode_key(key) == sent


def test_a_paste_cannot_end_its_own_brackets():
    assert screen_with("").encode_paste("a\r\nb\n") == b"a\rb\r"
    pasted = screen_with("\x1b[?2004h").encode_paste("a\x1b[201~\x03\nb")
    assert pasted == b"\x1b[200~a [201~ \nb\x1b[201~"


def test_the_mouse_reaches_only_a_program_that_asked():
    click = Mouse("press", "left", 4, 2)
    assert screen_with("").encode_mouse(click) == b""
    screen = screen_with("\x1b[?1002h\x1b[?1006h")
    assert screen.encode_mouse(click) == b"\x1b[<0;5;3M"
    assert screen.encode_mouse(Mouse("motion", "left", 5, 2)) == b"\x1b[<32;6;3M"
    assert screen.encode_mouse(Mouse("motion", None, 6, 2)) == b""
    assert screen.turn_wheel(Wheel(-3)) == b"\x1b[<64;1;1M"
    assert screen_with("\x1b[?1049h").turn_wheel(Wheel(2)) == b"\x1b[B\x1b[B"


def test_queries_are_answered_but_none_reads_the_clipboard_a_title_or_a_file(tmp_path):
    replies = []
    screen = screen_with("ab\x1b[6n", replies=replies)
    screen.set_colours(Colours("#000000", "#ffffff"))
    screen.feed(b"\x1b]11;?\x07\x1b[c")
    assert replies[:2] == [b"\x1b[1;3R", b"\x1b]11;rgb:ffff/ffff/ffff\x07"]
    assert replies[2].startswith(b"\x1b[?")
    replies.clear()
    (tmp_path / "pixel").write_bytes(b"abc")
    path = base64.b64encode(bytes(tmp_path / "pixel"))
    screen.feed(b"\x1b]52;c;?\x07\x1b]2;echo hi\x07\x1b[21t")
    screen.feed(b"\x1b_Ga=q,i=1,t=f,f=24,s=1,v=1;" + path + b"\x1b\\")
    assert replies == []


def test_damaged_output_with_resizes_selections_and_searches_is_survived():
    chance = random.Random(1)
    stream = b"".join(path.read_bytes() for path in sorted(RECORDINGS.glob("*.bin")))
    screen, shown = screen_with("", 80, 24), {}
    for _ in range(1500):
        start = chance.randrange(len(stream))
        screen.feed(stream[start : start + chance.randrange(900)] + chance.randbytes(3))
        x, y = chance.randrange(-2, 130), chance.randrange(-2, 50)
        match chance.randrange(8):
            case 0:
                screen.resize(max(x, 2), max(y, 1))
            case 1:
                screen.find(chance.choice(["", "e", "return"]), x > 60)
            case 2:
                screen.scroll_to(y)
            case 3:
                screen.feed(chance.choice([b"\x1bc", b"\x1b[3J", b"\x1b[?1049h", b"\x1b[?1049l"]))
            case _:
                screen.select(Select(x, y, chance.choice(["cell", "word", "line", "all"]), x > 30))
        screen.selected_text()
        screen.frame(shown)
        assert drawn(shown) == view(screen)


def test_without_the_emulator_the_import_says_so():
    code = "import sys; sys.modules['pyghostty'] = None; import muxdesk.shell.terminal.screen"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MuxdeskError: Terminals are unavailable on this system" in result.stderr
