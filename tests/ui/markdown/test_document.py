import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from muxdesk.ui.markdown.document import MarkdownDocument
from muxdesk.ui.markdown.nodes import CHECKED, UNCHECKED, Code, Prose, Rule, Table
from muxdesk.ui.markdown.parser import MAX_NESTING, parser


def parsed(source, step=None):
    document = MarkdownDocument()
    step = step or len(source) or 1
    for start in range(0, len(source), step):
        document.extend(source[start : start + step])
    return document


def test_every_kind_of_block_becomes_a_leaf():
    heading, code, table, rule = parsed(
        "## Title\n\n```py x\na\n\nb\n```\n\n| l | r |\n|:--|--:|\n| 1 | *2* |\n\n---\n"
    ).nodes
    assert (heading.source, heading.heading) == ("Title", 2)
    assert code == Code(code.nesting, "py", ("a", "", "b"))
    assert table == Table(table.nesting, ("left", "right"), (("l", "r"), ("1", "*2*")))
    assert isinstance(rule, Rule)


def test_items_are_numbered_from_the_first_and_tasks_get_boxes():
    nodes = parsed("3. a\n1. b\n   - [x] c\n   - [ ] d\n\n   e\n1.\n", step=1).nodes
    assert [(node.nesting.marker, len(node.nesting.containers), node.source) for node in nodes] == [
        ("3.", 1, "a"),
        ("4.", 1, "b"),
        (CHECKED, 2, "c"),
        (UNCHECKED, 2, "d"),
        ("", 1, "e"),
        ("5.", 1, ""),
    ]


def test_html_stays_text():
    source = "<script>alert(1)</script>\n<img src=x>"
    (node,) = parsed(source).nodes
    assert node == Prose(node.nesting, source)


def test_markup_past_the_nesting_limit_is_shown_as_typed():
    deep, after = parsed("> " * (MAX_NESTING + 2) + "deep\n\nafter").nodes
    assert len(deep.nesting.containers) == MAX_NESTING
    assert (deep.source, after.source) == ("> > deep", "after")


def test_a_list_nested_thousands_deep_loses_no_text():
    assert parsed("- " * 5000 + "deep").nodes[-1].source.endswith("- deep")


LINES = [
    *("", "", "text", "# head", "#tag", "===", "---", "***", "    indented", "\tx", "a\rb"),
    *("- item", "  - inner", "  more", "- [x] done", "-", "1. one", "7. seven", "1) other"),
    *("```", "```py", "  ```", "````", "~~~", "- ```", "> ```", "```a|b", "```x"),
    *("> quote", ">", "> - both", "a | b", "--|--", "--|--x", "  a | b", "  --|--", "[r]: /url"),
    *("$$", "$$x", "$$ x = 1", "$$x$$", "x $$ after", "  $$", "- $$", "\\[", "\\]", "> $$"),
    *("> [!TIP]", "> [!TIP]x", "[^a]: one", "[^b]:", "[^a] two"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(LINES), max_size=14), st.integers(1, 9), st.booleans())
@example(["```", "a", "b", "```x", "c", "```", "after", "", "more"], 1, False)
@example(["text", "a | b", "--|--x", "more"], 1, True)
@example(["a | b", "--|--", "a | b", "text", "# head", "a | b", "--|--", "text"], 2, False)
def test_streaming_gives_the_same_document_as_one_parse(lines, step, crlf):
    source = ("\r\n" if crlf else "\n").join(lines)
    streamed, whole = parsed(source, step), parsed(source)
    assert streamed.nodes == whole.nodes
    assert streamed.references.keys() == whole.references.keys()


@pytest.mark.parametrize(
    ("opening", "repeated"),
    [
        ("", "A paragraph.\n\n"),
        ("", "- an item\n"),
        ("```\n", "code()\n"),
        ("1. step\n   ```\n", "   code()\n"),
        ("a | b\n--|--\n", "1 | 2\n"),
    ],
)
def test_streaming_never_reads_the_whole_text_again(opening, repeated, monkeypatch):
    sizes = []
    parse = parser().block.parse
    monkeypatch.setattr(
        parser().block, "parse", lambda text, *rest: (sizes.append(len(text)), parse(text, *rest))
    )
    parsed(opening + repeated * 200, step=10)
    assert max(sizes) < 80
