from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall, ToolResult
from muxdesk.storage.exchange.markdown import export_markdown
from tests.support.sample_session import add_chain, add_rich_session, new_session, say

PIECES = (
    *("```", "````", "~~~", "`", "\n", "\n\n", "\r", "    ", "\t", "> ", "- ", "|", "\\", "word"),
    *("## User", "---", "===", "<img src=x>", "<!--", "<script>", "![a](http://a.test/b)"),
    *("[a](javascript:x)", "[a]: file:///x", "[a]", "\x1b", "\ud800", "a|b\n-|-\n", ">" * 30),
)


def test_the_branch_in_view_reads_as_a_document(store, home):
    text = export_markdown(store, add_rich_session(store, home))
    for expected in (
        "## Assistant (anthropic:claude-sample)\n\n**Reasoning**",
        "> Building **now**.",
        '```bash\ncargo build "--all"\n```',
        "**Result** bash · exit 101 · kept 1 of 2 lines of log_text",
        "```diff\n-sérde\n+serde\n```",
        "**Error:** Reset.",
        "## Compacted from 900 to 90 tokens",
        "## User\n\nThanks\n",
    ):
        assert expected in text
    assert "road not taken" not in text and "c2ln" not in text


def test_each_result_follows_its_call_whichever_ended_first(store):
    session_id = new_session(store)
    calls = [ToolCall(name, "bash", f'{{"script": "make {name}"}}') for name in ("slow", "quick")]
    say(store, session_id, calls, "assistant")
    for name in ("quick", "slow"):
        say(store, session_id, [ToolResult(name, "bash", f"{name} is built")], "tool")
    text = export_markdown(store, session_id)
    places = [*map(text.index, ("make slow", "slow is built", "make quick", "quick is built"))]
    assert places == sorted(places)


def test_html_within_code_does_not_cost_a_reply_its_formatting(store):
    reply = "Use `Vec<T>`, see [docs](https://a.test):\n```html\n<b>x</b>\n```"
    assert "> Use `Vec<T>`" in export_markdown(store, add_chain(store, ["hi", reply]))


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example("```\nnever closed")
@example("a|b\n-|-\n`|<img src=x>`")
def test_no_text_can_forge_a_turn_or_load_anything(store, text):
    session_id = new_session(store, title=text, folder=text)
    say(store, session_id, [Text(text), Attachment(text, text)])
    say(store, session_id, [Reasoning(text), Text(text), ToolCall("1", text, text)], "assistant")
    say(store, session_id, [ToolResult("1", text, text)], "tool")
    say(store, session_id, "Last")
    markdown = export_markdown(store, session_id).encode().decode()
    renderer = MarkdownIt("commonmark", {"maxNesting": 200}).enable("table")
    renderer.validateLink = lambda url: True
    tokens = renderer.parse(markdown)
    headings = [each.tag for each in tokens if each.type == "heading_open" and each.level == 0]
    assert headings == ["h1", "h2", "h2", "h2"]
    html = renderer.render(markdown)
    assert html.endswith("<h2>User</h2>\n<p>Last</p>\n")
    for active in ("<img", "<script", "<!--", 'href="javascript', 'href="file', "\x1b"):
        assert active not in html
