"""The providers' own web search: its events, and rules 40 to 44 for a request that has it."""

import json
import os
import re

from tests.support.strict_server.received import require
from tests.support.strict_server.seals import seal, unseal

# Of an organisation that has turned web search off.
NO_SEARCH_KEY = "key-without-search"
_CLAUDE_TOOL = {"type", "name", "max_uses", "allowed_domains", "blocked_domains", "user_location"}
_GPT_TOOL = {"type", "filters", "search_context_size", "external_web_access", "user_location"}
_INCLUDES = r"reasoning\.encrypted_content|web_search_call\.(action\.sources|results)"


def _tools(received, allowed):
    tools = [
        t for t in received.body.get("tools", ()) if t.get("type", "").startswith("web_search")
    ]
    for tool in tools:
        require(tool.keys() <= allowed, 40, f"tools: {tool.keys() - allowed}: Extra inputs")
        require(received.provider in ("anthropic", "openai"), 40, "tools: unknown type")
        message = "Web search is not enabled for this organization."
        require(received.key != NO_SEARCH_KEY, 41, message)
    return tools


def check_claude(received, turns):
    """True if the request continues a paused reply, which is no prefill."""
    tools = _tools(received, _CLAUDE_TOOL | {"allowed_callers", "cache_control"})
    for tool in tools:
        is_known = re.fullmatch(r"web_search_(20250305|20260209|20260318)", tool["type"])
        require(is_known and tool.get("name") == "web_search", 40, "tools: Input tag is not valid")
        require(tool.get("max_uses", 1) > 0, 40, "max_uses: Input should be greater than 0")
        require(not received.schema, 40, "Citations cannot be used with output_config.format.")
    blocks = [block for _, each in turns for block in each]
    calls = [block for block in blocks if block["type"] == "server_tool_use"]
    results = [block for block in blocks if block["type"] == "web_search_tool_result"]
    require(tools or not calls, 42, "Tool 'web_search' not found in provided tools")
    ids, answered = [call["id"] for call in calls], [each["tool_use_id"] for each in results]
    is_paused = bool(calls) and turns[-1][0] == "assistant"
    waiting = [blocks[-1]["id"]] if is_paused and blocks[-1] is calls[-1] else []
    message = "`web_search` tool use found without a corresponding `web_search_tool_result` block"
    require(ids == answered + waiting, 42, message)
    require(all(call["input"].get("query") for call in calls), 42, "server_tool_use.input: empty")
    pages = [
        page for each in results if isinstance(each["content"], list) for page in each["content"]
    ]
    for entry in (*pages, *(each for block in blocks for each in block.get("citations") or ())):
        sealed = entry.get("encrypted_content") or entry.get("encrypted_index")
        require(unseal(sealed, entry["url"]), 43, "Invalid encrypted_content in search result")
    return is_paused


def check_gpt(received):
    body = received.body
    for tool in _tools(received, _GPT_TOOL):
        message = "Hosted tool 'web_search' is not supported with this model."
        require(received.model != "gpt-4.1-nano", 44, message)
        location = tool.get("user_location", {"type": "approximate"})
        require(location.get("type") == "approximate", 44, "Invalid 'user_location.type'.")
    for name in body.get("include", ()):
        require(re.fullmatch(_INCLUDES, name), 44, f"Invalid value for 'include': '{name}'.")


def claude_blocks(search, received):
    """Each block's start and deltas. A call that was paused gets its result in the next reply."""
    last, blocks = received.items[-1].block, []
    call_id = last["id"] if search.resumed else f"srvtoolu_{os.urandom(8).hex()}"
    if not search.resumed:
        start = {"type": "server_tool_use", "id": call_id, "name": "web_search", "input": {}}
        given = json.dumps({"query": search.text})
        pieces = [{"type": "input_json_delta", "partial_json": x} for x in (given[:5], given[5:])]
        blocks.append((start, pieces))
    pages = [
        _page(url, title, "web_search_result", "content") for url, title in search.pages.items()
    ]
    failure = {"type": "web_search_tool_result_error", "error_code": search.error}
    content = failure if search.error else [page | {"page_age": "May 2, 2026"} for page in pages]
    result = {"type": "web_search_tool_result", "tool_use_id": call_id, "content": content}
    return blocks if search.paused else [*blocks, (result, [])]


def claude_citations(say):
    cited = (_page(*each, "web_search_result_location", "index") for each in say.cites.items())
    return [
        {"type": "citations_delta", "citation": c | {"cited_text": "As quoted."}} for c in cited
    ]


def _page(url, title, kind, sealed):
    return {"type": kind, "url": url, "title": title, f"encrypted_{sealed}": seal({"at": url}, url)}


def gpt_item(search, received):
    action = {"type": "search", "query": search.text}
    if "web_search_call.action.sources" in received.body.get("include", ()):
        action["sources"] = [{"type": "url", "url": url} for url in search.pages]
    added = {"type": "web_search_call", "id": f"ws_{os.urandom(6).hex()}", "status": "in_progress"}
    return added, added | {"action": action, "status": "failed" if search.error else "completed"}


def gpt_citations(say):
    return [
        {"type": "url_citation", "url": f"{url}?utm_source=openai", "title": title}
        for url, title in say.cites.items()
    ]
