"""The server's rules for web search really reject."""

from tests.providers.test_strict_server import HELLO, assert_breaks
from tests.support.strict_server.seals import seal


def test_a_search_is_continued_only_as_it_was_paused(server):
    page = {"type": "web_search_result", "url": "u", "encrypted_content": seal({"at": "u"}, "u")}
    call = {"type": "server_tool_use", "id": "a", "name": "web_search", "input": {"query": "q"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "a", "content": [page]}
    tool = {"type": "web_search_20250305", "name": "web_search"}

    def paused(*blocks):
        return {"messages": [HELLO, {"role": "assistant", "content": blocks}]}

    body = {"model": "claude-haiku-5-5", "max_tokens": 99, "tools": [tool], "stream": True}
    for rule, change in (
        (40, {"tools": [tool | {"strict_mode": True}]}),
        (42, {"tools": []}),
        (42, paused(call, {"type": "text", "text": "So"})),
        (43, paused(call, found | {"content": [page | {"encrypted_content": ""}]})),
    ):
        assert_breaks(server, "/v1/messages", body | paused(call, found), rule, change)
    body = {
        "model": "gpt-6-luna",
        "input": [HELLO],
        "tools": [{"type": "web_search"}],
        "stream": True,
    }
    for change in ({"model": "gpt-4.1-nano"}, {"include": ["sources"]}):
        assert_breaks(server, "/v1/responses", body, 44, change)
