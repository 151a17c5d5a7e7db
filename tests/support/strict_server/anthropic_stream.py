"""An Answer as Anthropic's events."""

from tests.support.strict_server import searches
from tests.support.strict_server.anthropic_rules import own_thinking
from tests.support.strict_server.script import Frame, Say, Search, Think
from tests.support.strict_server.seals import digest, seal

_STOPS = {"length": "max_tokens", "refusal": "refusal", "pause": "pause_turn"}


def frames(received, answer):
    tokens, cached = answer.input_tokens or received.tokens, received.cached_tokens
    written = max(0, tokens - cached - 3) if received.marks_cache else 0
    usage = {
        "input_tokens": tokens - cached - written,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": written,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": received.model}
    yield Frame({"type": "message_start", "message": message | {"content": [], "usage": usage}})
    yield Frame({"type": "ping"})
    signatures = _signatures(received, answer.content)
    blocks = []
    for place, block in enumerate(answer.content):
        if isinstance(block, Search):
            blocks += searches.claude_blocks(block, received)
        else:
            blocks.append(_block(block, answer, signatures.get(place)))
    for index, (start, deltas) in enumerate(blocks):
        yield Frame({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            event = {"type": "content_block_delta", "index": index, "delta": delta}
            yield Frame(event, content=delta["type"] != "signature_delta")
        yield Frame({"type": "content_block_stop", "index": index})
    stop = _STOPS.get(answer.stop, "tool_use" if answer.has_calls else "end_turn")
    spent = {
        "output_tokens": answer.tokens(),
        "output_tokens_details": {"thinking_tokens": answer.tokens(Think)},
    }
    if searched := sum(isinstance(start.get("content"), list) for start, _ in blocks):
        spent["server_tool_use"] = {"web_search_requests": searched, "web_fetch_requests": 0}
    yield Frame({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": spent})
    yield Frame({"type": "message_stop"})


def _block(block, answer, signature):
    def deltas(kind, name):
        return [{"type": kind, name: piece} for piece in answer.pieces(block.text)]

    if isinstance(block, Say):
        return {"type": "text", "text": ""}, searches.claude_citations(block) + deltas(
            "text_delta", "text"
        )
    if isinstance(block, Think) and block.redacted:
        return {"type": "redacted_thinking", "data": signature}, []
    if isinstance(block, Think):
        signed = {"type": "signature_delta", "signature": signature}
        start = {"type": "thinking", "thinking": "", "signature": ""}
        return start, [*deltas("thinking_delta", "thinking"), signed]
    start = {"type": "tool_use", "id": block.id_or_new("toolu"), "name": block.name, "input": {}}
    return start, deltas("input_json_delta", "partial_json")


def _signatures(received, content):
    """Each names the model, the prefix, the block before it and its place in this reply."""
    thinking = [index for index, block in enumerate(content) if isinstance(block, Think)]
    if not thinking:
        return {}
    # Thinking at the end of a reply can never be sent back, so the others do not count on it.
    last_said = max(
        (i for i, block in enumerate(content) if i not in thinking and _shows(block)), default=-1
    )
    earlier = [token for _, token, _ in own_thinking(received)]
    previous = earlier[-1] if earlier else ""
    prefix = received.prefixes(reasoning=False)[-1]
    signatures = {}
    for place, index in enumerate(thinking):
        claims = {
            "model": received.model_id,
            "prefix": prefix,
            "after": digest(previous),
            "place": place,
            "of": sum(each < last_said for each in thinking),
            "touches": index - 1 in thinking,
        }
        block = content[index]
        previous = signatures[index] = seal(claims, "" if block.redacted else block.text)
    return signatures


def _shows(block):
    return not isinstance(block, Say) or block.text.strip()
