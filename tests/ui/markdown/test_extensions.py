import pytest

from muxdesk.ui.markdown.document import MarkdownDocument
from muxdesk.ui.markdown.inline import parse_inline
from muxdesk.ui.markdown.nodes import AlertTitle, Code, Nesting
from muxdesk.ui.markdown.styled import runs_right_to_left
from muxdesk.ui.markdown.typed import split_fences, with_code


def parsed(source):
    document = MarkdownDocument()
    document.extend(source)
    return document


def marked(styled):
    return [(styled.text[span.start : span.end], span.style) for span in styled.spans]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("**注意：**先备份", [("注意：", "strong")]),
        ("これは**「重要」**です", [("「重要」", "strong")]),
        ("**스크립트(script)**는", [("스크립트(script)", "strong")]),
        ("运行**`ls`**命令", [("ls", "code"), ("ls", "strong")]),
        (
            "**一：**甲，**二：**乙~~错。~~对",
            [("一：", "strong"), ("二：", "strong"), ("错。", "strike")],
        ),
        ("变量_名字_不变 and 2 * 三 * 4", []),
    ],
)
def test_emphasis_works_beside_east_asian_punctuation(source, expected):
    assert marked(parse_inline(source, {})) == expected


def test_only_a_cell_takes_a_break_tag_and_no_other_html():
    source = "a<br>b<BR />c `<br>` &lt;br&gt; <b>d</b>"
    assert parse_inline(source, {}, cell=True).text == "a\nb\nc <br> <br> <b>d</b>"
    assert parse_inline("a<br>b", {}).text == "a<br>b"


def test_footnotes_are_numbered_and_a_mark_without_one_stays_as_typed():
    document = parsed("A[^why] [^a-z]\n[^why]: Because\n\n    of this.\n[^7]: word\n\nEnd")
    text, first, second, end = document.nodes
    assert [(each.nesting.marker, each.source) for each in (first, second, end)] == [
        ("1.", "Because\nof this."),
        ("7.", "word"),
        ("", "End"),
    ]
    styled = parse_inline(text.source, document.references)
    assert (styled.text, styled.spans[0].tip) == ("A[1] [^a-z]", "Because\nof this.")


def test_an_alert_has_a_title_and_holds_its_blocks():
    title, item, quote = parsed("> [!warning]\n> - Careful\n\n> [!OTHER]").nodes
    assert title == AlertTitle(Nesting(("warning",)), "warning")
    assert item.nesting.containers == ("warning", "item")
    assert (quote.nesting.containers, quote.source) == (("quote",), "[!OTHER]")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("`git push origin main` מסוכן", True),
        ("Python هي لغة برمجة", True),
        ("שלום means peace", False),
        ("`ls` 12", None),
    ],
)
def test_a_text_runs_the_way_of_most_of_its_words(source, expected):
    assert runs_right_to_left(parse_inline(source, {})) is expected


def test_a_users_fences_are_code_and_the_rest_is_as_typed():
    text = "# *hi*\n\n````py why?\n```\n\n  x\n````\n\n- after\n```\nopen"
    assert list(split_fences(text)) == [
        "# *hi*",
        Code(Nesting(), "py", ("why?", "```", "", "  x")),
        "- after",
        Code(Nesting(), "", ("open",)),
    ]


def test_a_users_backticks_are_code_unless_a_tool_quoted_with_them():
    styled = with_code("**a** `b*c` ```d``` https://e.example")
    assert styled.text == "**a** b*c d https://e.example"
    assert marked(styled) == [("b*c", "code"), ("d", "code"), ("https://e.example", "link")]
    assert with_code("no `main' in `start'").text == "no `main' in `start'"


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| x | `str | None` | last |", ("x", "`str | None`", "last")),
        (r"| $P(A|B)$ | \(|x|\) | a \| b |", ("$P(A|B)$", r"\(|x|\)", "a | b")),
        ("$5 | $10 | `a || b`", ("$5", "$10", "`a || b`")),
        ("| a | b | c | d | |", ("a", "b", "c | d")),
        ("| `a|b|c|d` |", ("`a|b|c|d`", "", "")),
        ("| ` | tick | ` |", ("`", "tick", "`")),
    ],
)
def test_a_row_with_more_bars_than_columns_loses_nothing(row, cells):
    (table,) = parsed(f"> | 1 | 2 | 3 |\n> |-|-|-|\n> {row}").nodes
    assert table.rows[1] == cells
