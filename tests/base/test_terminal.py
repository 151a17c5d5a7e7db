import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.terminal import PLAIN, Span, Style, decode_line, render_line, styled_line

TOKENS = [*"ab 日\r\b\t\x07\x1b[;m0123KGCD]\\:?", "\x1b[", "\x1b[31m", "\x1b[38;5;", "\x1b[2K"]
terminal_text = st.lists(st.sampled_from(TOKENS), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;31merror\x1b[0m: x\r\n", "error: x"),
        ("10%\r55%\r100%", "100%"),
        ("abcdef\rXY", "XYcdef"),
        ("downloading\r\x1b[Kdone", "done"),
        ("downloading\x1b[2K\x1b[1Gdone", "done"),
        ("abcd\x1b[2D\x1b[1K", "   d"),
        ("N\bNA\bA", "NA"),
        ("a\x1b[3Cb", "a   b"),
        ("\x1b]0;title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b(B\x1b=\x1b[?25la\tb\x00", "a\tb"),
    ],
)
def test_a_line_reads_as_a_terminal_would_show_it(raw, shown):
    assert render_line(raw) == shown


@pytest.mark.parametrize(
    ("codes", "style"),
    [
        ("1;31", Style(foreground=1, bold=True)),
        ("92;104", Style(foreground=10, background=12)),
        ("38;5;208;4", Style(foreground=208, underline=True)),
        ("48;2;1;2;300", Style(background=(1, 2, 255))),
        ("38:2::9:8:7", Style(foreground=(9, 8, 7))),
        ("1;3;31;22;39", Style(italic=True)),
        ("58;5;1;9", Style(strike=True)),
    ],
)
def test_colour_codes_become_spans(codes, style):
    assert styled_line(f"a\x1b[{codes}mbc\x1b[md").spans == (Span(1, 3, style),)


def test_a_style_carries_into_the_next_line():
    first = styled_line("\x1b[32mgreen")
    second = styled_line("still\x1b[0m plain", first.carried)
    assert (second.spans, second.carried) == ((Span(0, 5, Style(foreground=2)),), PLAIN)


def test_a_huge_cursor_move_does_not_make_a_huge_line():
    assert len(render_line("a\x1b[999999999Cb")) < 300


def test_stray_latin_1_bytes_leave_the_utf_8_around_them_alone():
    assert decode_line("größe ✓ ".encode() + "café".encode("latin-1")) == "größe ✓ caf\ufffd"


@given(terminal_text)
def test_both_renderings_agree_and_leave_no_control_character(raw):
    line = styled_line(raw)
    assert line.text == render_line(raw)
    assert line.text.replace("\t", "").isprintable()
    edges = [edge for span in line.spans for edge in (span.start, span.end)]
    assert edges == sorted(edges) and all(edge <= len(line.text) for edge in edges)
