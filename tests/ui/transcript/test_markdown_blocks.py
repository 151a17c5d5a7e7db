from hypothesis import given
from hypothesis import strategies as st

from muxdesk.ui.transcript.blocks.markdown import MarkdownBlocks
from muxdesk.ui.transcript.blocks.table import MEASURED_ROWS, share_out
from muxdesk.ui.transcript.paint.text_box import Lettering

LINES = [
    *("", "", "text *em*", "# head", "---", "    indented", "- item", "  more", "2. two", "> q"),
    *("```", "```py", "  ```", "- ```", "``", "a | b", "--|--", "[r]: https://a.example", "[r]"),
    *("$$", "x^2 $$ so", "> [!NOTE]", "[^n]", "[^n]: note", "```mermaid", "- שלום", "שלום"),
    "a | b\n--|--" + "\n1 | 2" * MEASURED_ROWS,
]


def markdown():
    return MarkdownBlocks((), Lettering(), print)


def shape(blocks):
    return [(type(block), block.frames, block.lead, block.text, block.height) for block in blocks]


@given(st.lists(st.sampled_from(LINES), max_size=10), st.integers(1, 12))
def test_streaming_gives_the_same_blocks_as_showing_the_whole(lines, step):
    source, streamed = "\n".join(lines), markdown()
    for end in range(0, len(source), step):
        streamed.blocks(source[:end], finished=False)
    assert shape(streamed.blocks(source)) == shape(markdown().blocks(source))


def test_blocks_that_did_not_change_are_kept():
    source, streamed = "Intro\n\n```py\n" + "x = 1\n" * 50, markdown()
    before = list(streamed.blocks(source, finished=False))
    after = streamed.blocks(source + "y = 2\n", finished=False)
    fresh = [block.text for block in after if block.selectable and block not in before]
    assert fresh == ["x = 1", "y = 2"]


def test_a_long_listing_streams_into_the_same_runs_of_lines():
    lines = [f"line {number}" + "x" * 20_000 * (number == 1100) for number in range(1200)]
    source, streamed = "```\n" + "\n".join(lines), markdown()
    for end in range(0, len(source), 997):
        streamed.blocks(source[:end], finished=False)
    blocks = streamed.blocks(source)
    assert shape(blocks) == shape(markdown().blocks(source))
    assert (
        "".join(each.lead + each.text for each in blocks if each.selectable).split()
        == " ".join(lines).split()
    )


def test_only_the_last_piece_of_a_huge_paragraph_is_laid_out_again():
    source, streamed = "word " * 2000, markdown()
    *kept, last = streamed.blocks(source, finished=False)
    *after, grown = streamed.blocks(source + "more", finished=False)
    assert kept
    assert (after, grown.text) == (kept, f"{last.text} more")


def test_a_retried_reply_starts_again():
    streamed = markdown()
    streamed.blocks("First try")
    assert [block.text for block in streamed.blocks("Second")] == ["Second"]


def test_narrow_columns_keep_their_width_and_wide_ones_share_the_rest():
    assert share_out([60, 50, 60], [900, 50, 2000], 450) == [200, 50, 200]
    assert share_out([300, 50, 60], [900, 50, 2000], 450) == [300, 50, 100]
