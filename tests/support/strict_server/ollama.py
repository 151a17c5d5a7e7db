"""Ollama's own API, as version 0.24 was seen to behave: its rules, its stream and its loading."""

import base64
import json

from tests.support.strict_server.chat_rules import OLLAMA_NON_THINKING
from tests.support.strict_server.received import require
from tests.support.strict_server.script import Call, Frame, HttpError, Say

_UNMARSHAL = "json: cannot unmarshal into Go struct field ChatRequest."


class Runner:
    """Holds one model at a time, and loads it anew whenever another window is asked for."""

    def __init__(self):
        # OLLAMA_CONTEXT_LENGTH, the Modelfile's `num_ctx`, and the model's own limit.
        self.default_window = 4096
        self.modelfile_window = None
        self.trained_window = 262_144
        # The largest window that its memory holds.
        self.memory = 1 << 30
        # The model and window of each load.
        self.loads = []

    def load(self, body):
        asked = body.get("options", {}).get("num_ctx")
        window = min(asked or self.modelfile_window or self.default_window, self.trained_window)
        if window > self.memory:
            needed = f"{5.1 + window / 8192:.1f} GiB"
            said = f"model requires more system memory ({needed}) than is available (6.2 GiB)"
            raise HttpError(500, {"error": said})
        if self.loads[-1:] != [(body["model"], window)]:
            self.loads.append((body["model"], window))
        return window

    def answer(self, path, body):
        match path:
            case "api/generate":
                self.load(body)
                return {"done": True, "done_reason": "load"}
            case "api/ps":
                return {"models": [{"name": m, "context_length": w} for m, w in self.loads[-1:]]}
            case "api/show":
                thinking = [] if body["model"] == OLLAMA_NON_THINKING else ["thinking"]
                info = {"general.architecture": "q", "q.context_length": self.trained_window}
                parameters = f"num_ctx    {self.modelfile_window}" if self.modelfile_window else ""
                return {
                    "capabilities": ["completion", "tools", *thinking],
                    "model_info": info,
                    "parameters": parameters,
                }
        return None


def check(received):
    body = received.body
    think = body.get("think", False)
    require(think in (True, False, "low", "medium", "high", "max"), 30, "invalid think value")
    can_think = received.model != OLLAMA_NON_THINKING
    require(can_think or not think, 30, f'"{received.model}" does not support thinking')
    for message in body["messages"]:
        require(isinstance(message["content"], str), 30, f"{_UNMARSHAL}messages.content")
        for call in message.get("tool_calls", ()):
            is_object = isinstance(call["function"]["arguments"], dict)
            require(is_object, 30, "Value looks like object, but can't find closing '}' symbol")
        for image in message.get("images", ()):
            require(not image.startswith("data:"), 34, "illegal base64 data at input byte 4")
            require(not base64.b64decode(image).startswith(b"GIF8"), 34, "image: unknown format")


def frames(received, answer):
    def line(message, **more):
        said = {"role": "assistant", "content": ""} | message
        return {"model": received.model, "message": said, "done": False} | more

    calls = 0
    for block in answer.content:
        if not isinstance(block, Call):
            name = "content" if isinstance(block, Say) else "thinking"
            yield from (Frame(line({name: piece}), True) for piece in answer.pieces(block.text))
            continue
        try:
            function = {"index": calls, "name": block.name, "arguments": json.loads(block.text)}
        except ValueError:
            # It passes on only the calls that it could parse.
            continue
        call = {"id": block.id_or_new("call"), "function": function}
        yield Frame(line({"tool_calls": [call]}), True)
        calls += 1
    counts = {
        "prompt_eval_count": answer.input_tokens or received.tokens,
        "prompt_eval_cached_count": received.cached_tokens,
        "eval_count": answer.tokens(),
    }
    reason = "length" if answer.stop == "length" else "stop"
    yield Frame(line({}, done=True, done_reason=reason, **counts))
