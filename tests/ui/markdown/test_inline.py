import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.ui.markdown.inline import can_open, parse_inline
from muxdesk.ui.markdown.styled import pieces, reveal


def marked(styled):
    return [(styled.text[span.start : span.end], span.style, span.target) for span in styled.spans]


def test_styles_cover_their_words():
    styled = parse_inline("😀 **b *i*** ~~s~~ `<c>` &amp; \\*", {})
    assert styled.text == "😀 b i s <c> & *"
    assert {(text, style) for text, style, _ in marked(styled)} == {
        ("b i", "strong"),
        ("i", "em"),
        ("s", "strike"),
        ("<c>", "code"),
    }


@pytest.mark.parametrize(
    "url", ["file:///etc/passwd", "javascript:alert(1)", "data:text/html,x", "src/a.py", "http:/x"]
)
def test_only_web_and_mail_links_can_open(url):
    assert not can_open(url)
    # A file goes to the viewer, and never to another program.
    style = "link" if url in ("file:///etc/passwd", "src/a.py") else "dead_link"
    assert marked(parse_inline(f"[x]({url})", {})) == [("x", style, url)]
    assert can_open("HTTPS://example.org")
    assert can_open("mailto:a@example.org")


def test_an_image_becomes_a_link_to_itself():
    styled = parse_inline("![chart](https://example.org/a.png)", {})
    assert marked(styled) == [("[image: chart]", "link", "https://example.org/a.png")]


def test_a_bare_address_leaves_its_punctuation_out():
    styled = parse_inline("(see https://example.org/a_(b)). 見https://x.org `https://y.org`", {})
    assert [text for text, style, _ in marked(styled) if style == "link"] == [
        "https://example.org/a_(b)",
        "https://x.org",
    ]


def test_invisible_and_bidi_characters_are_spelled_out():
    styled = reveal("rm\u202e é日\u200b\r\u00a0\u3164\tx")
    assert styled.text == "rm‹U+202E› é日‹U+200B›‹U+000D›‹U+00A0›‹U+3164›\tx"
    assert [text for text, _, _ in marked(styled)][:2] == ["‹U+202E›", "‹U+200B›"]


@given(st.text("ab \n", max_size=60), st.integers(2, 12))
def test_pieces_are_short_and_lose_nothing(text, size):
    cut = list(pieces(text, size))
    assert "".join(cut) == text
    assert max(map(len, cut)) <= size


@given(st.text("*_~`[]()!<>\\&#; a\n:/h", max_size=40))
def test_spans_stay_inside_the_text(source):
    styled = parse_inline(source, {})
    assert all(0 <= span.start <= span.end <= len(styled.text) for span in styled.spans)
