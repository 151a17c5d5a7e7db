"""A scripted model for the real agents, whose requests the strict server would reject."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_NUMBERS = count()


class AgentsModel:
    """A step is a text, or a tool's name and arguments. A name of muxdesk's gets its prefix."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.steps, self.requests = deque(), []
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._listener.model = self
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        threading.Thread(target=self._listener.serve_forever, daemon=True).start()

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()

    @property
    def last(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)

    @property
    def tools(self):
        body = self.requests[-1]
        added = (each for each in body.get("input", ()) if each.get("type") == "additional_tools")
        listed = [*body.get("tools", ()), *(tool for each in added for tool in each["tools"])]
        return {
            f"{tool['name']}." * ("tools" in tool) + inner.get("name", inner.get("type"))
            for tool in listed
            for inner in tool.get("tools", [tool])
        }

    def step_for(self, body):
        # A side request, as for a title, has no tools or goes to a small model.
        if body.get("model") == "gpt-5.6-luna" or not (body.get("tools") or "input" in body):
            return "A title"
        self.requests.append(body)
        return self.steps.popleft() if self.steps else "Done."


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path, model = self.path.partition("?")[0], self.server.model
        if not (stream := {"/v1/messages": _messages, "/v1/responses": _responses}.get(path)):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in stream(model.step_for(body), model.prefix, body["model"], next(_NUMBERS)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None


def _messages(step, prefix, model, number):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        name = step[0][4:] if step[0].startswith("own ") else prefix + step[0]
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1000, "output_tokens": 20}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": model, "usage": usage}}
    thought = {"type": "thinking_delta", "thinking": "A private thought."}
    blocks = [
        (
            {"type": "thinking", "thinking": ""},
            [thought, {"type": "signature_delta", "signature": "c2ln"}],
        ),
        (block, [delta]),
    ]
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": x} for x in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = "end_turn" if isinstance(step, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(step, prefix, model, number):
    item = {"id": f"item_{number}", "call_id": f"call_{number}"}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    if isinstance(step, str):
        item = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "item": item}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": step}
        item = item | {"content": [{"type": "output_text", "text": step}]}
    elif isinstance(step[1], str):
        item |= {"type": "custom_tool_call", "name": step[0][4:], "input": step[1]}
    else:
        named = (
            {"name": step[0][4:]}
            if step[0].startswith("own ")
            else {"name": step[0], "namespace": prefix}
        )
        item |= {"type": "function_call", "arguments": json.dumps(step[1]), **named}
    yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 1000, "output_tokens": 20, "total_tokens": 1020}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}
