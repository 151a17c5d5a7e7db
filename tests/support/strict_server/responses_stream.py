"""An Answer as the events of OpenAI's Responses API."""

import os

from tests.support.strict_server import searches
from tests.support.strict_server.script import Call, Frame, Search, Think
from tests.support.strict_server.seals import seal


def frames(received, answer):
    for number, frame in enumerate(_unnumbered(received, answer)):
        frame.data["sequence_number"] = number
        yield frame


def _unnumbered(received, answer):
    response = {"id": "resp_1", "object": "response", "model": received.model, "output": []}
    yield Frame({"type": "response.created", "response": response | {"status": "in_progress"}})
    output, reasoning_id = [], ""
    for index, block in enumerate(answer.content):
        if isinstance(block, Think):
            reasoning_id = f"rs_{os.urandom(6).hex()}"
            added, done, kind = _reasoning(block, reasoning_id, received.model_id)
        elif isinstance(block, Search):
            (added, done), kind = searches.gpt_item(block, received), ""
        else:
            suffix = os.urandom(4).hex() + reasoning_id
            added, done, kind = (
                _call(block, suffix)
                if isinstance(block, Call)
                else _message(block, suffix, refusal=answer.stop == "refusal")
            )
        place = {"output_index": index}
        yield Frame({"type": "response.output_item.added", "item": added} | place)
        delta = {"type": f"response.{kind}.delta", "item_id": added["id"]} | place
        delta["summary_index" if isinstance(block, Think) else "content_index"] = 0
        for piece in [] if getattr(block, "redacted", not kind) else answer.pieces(block.text):
            yield Frame(delta | {"delta": piece}, content=True)
        yield Frame({"type": "response.output_item.done", "item": done} | place)
        output.append(done)
    usage = {
        "input_tokens": answer.input_tokens or received.tokens,
        "input_tokens_details": {"cached_tokens": received.cached_tokens},
        "output_tokens": answer.tokens(),
        "output_tokens_details": {"reasoning_tokens": answer.tokens(Think)},
    }
    final = response | {"status": "completed", "output": output, "usage": usage}
    if answer.stop == "length" or (answer.stop and not answer.content):
        reason = "max_output_tokens" if answer.stop == "length" else "content_filter"
        final |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield Frame({"type": f"response.{final['status']}", "response": final})


def _reasoning(block, item_id, model_id):
    ciphertext = seal({"model": model_id}, item_id)
    shown = block.text and not block.redacted
    summary = [{"type": "summary_text", "text": block.text}] if shown else []
    # Only the finished item has all of the ciphertext.
    added = {"type": "reasoning", "id": item_id, "summary": [], "encrypted_content": ciphertext[:9]}
    done = added | {"summary": summary, "encrypted_content": ciphertext}
    return added, done, "reasoning_summary_text"


def _call(block, suffix):
    added = {
        "type": "function_call",
        "id": f"fc_{suffix}",
        "call_id": block.id_or_new("call"),
        "name": block.name,
        "arguments": "",
    }
    done = added | {"arguments": block.text, "status": "completed"}
    return added, done, "function_call_arguments"


def _message(block, suffix, *, refusal):
    added = {"type": "message", "id": f"msg_{suffix}", "role": "assistant", "content": []}
    if block.phase:
        added["phase"] = block.phase
    part = (
        {"type": "refusal", "refusal": block.text}
        if refusal
        else {
            "type": "output_text",
            "text": block.text,
            "annotations": searches.gpt_citations(block),
        }
    )
    return added, added | {"content": [part], "status": "completed"}, part["type"]
