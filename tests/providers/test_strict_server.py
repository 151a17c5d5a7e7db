"""The server's rules really reject: each case breaks a request that is otherwise accepted."""

import base64
import copy
import http.client
import json
import struct
import subprocess
import sys

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import Answer, Call, Say, StrictServer, Think

HELLO = {"role": "user", "content": "Hello"}
CALL = Call("bash", {"script": "ls"}, id="call_1")
OPEN = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
CLOSED = OPEN | {"additionalProperties": False}
BUDGET = {"type": "enabled", "budget_tokens": 1024}
MARKED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}


@pytest.fixture(scope="module")
def shared_server():
    with StrictServer() as running:
        yield running


@pytest.fixture
def strict(shared_server):
    shared_server.reset()
    return shared_server


def post(server, path, body):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request("POST", path, json.dumps(body))
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    if response.status != 200:
        return response.status, json.loads(text)
    lines = [line[6:] for line in text.splitlines() if line.startswith("data: {")]
    return 200, [json.loads(line) for line in lines]


def assert_breaks(server, path, body, rule, change):
    assert post(server, path, body)[0] == 200, server.rejections
    broken = copy.deepcopy(body)
    broken.update(change) if isinstance(change, dict) else change(broken)
    status, error = post(server, path, broken)
    assert status == 400
    [rejection] = server.take_rejections()
    assert f"rule {rule}:" in rejection
    return error


def claude_reply(server, body, *blocks):
    """Extends the conversation by a reply with these blocks, and by the user's answer to it."""
    server.script(Answer(blocks=blocks, chunk_chars=1000))
    content = []
    for event in post(server, "/anthropic/v1/messages", body)[1]:
        if event["type"] == "content_block_start":
            content.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            delta = event["delta"]
            content[-1] |= {key: delta[key] for key in delta.keys() - {"type", "partial_json"}}
    calls = [block["id"] for block in content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": each, "content": "done"} for each in calls]
    body["messages"] += [
        {"role": "assistant", "content": content},
        {"role": "user", "content": results or "Go on"},
    ]


def claude_conversation(server, model):
    body = {"model": f"claude-{model}", "max_tokens": 2000, "system": "Hi", "messages": [HELLO]}
    claude_reply(server, body, Think("one"), Say("First"))
    claude_reply(server, body, Think("two"), Say("Second"))
    claude_reply(server, body, Think("3"), Think(redacted=True), Say("Third"), Think("4"), CALL)
    return copy.deepcopy(body)


def blocks(body, index):
    return body["messages"][index]["content"]


def said(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


def png(side):
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, 1)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def enforcing(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def rename_call(body, new):
    blocks(body, 5)[-1]["id"] = blocks(body, 6)[0]["tool_use_id"] = new


def strip_thinking(body):
    for message in body["messages"][1::2]:
        message["content"] = [each for each in message["content"] if "thinking" not in each["type"]]


@pytest.mark.parametrize(
    ("rule", "model", "change"),
    [
        (1, "opus-5-6", {"temperature": 0}),
        (2, "opus-5-6", {"thinking": {"type": "disabled"}}),
        (2, "sonnet-5-5", {"thinking": {"type": "disabled"}}),
        (2, "opus-4-7", {"thinking": BUDGET}),
        (2, "haiku-4-5", {"thinking": {"type": "adaptive"}}),
        (3, "haiku-4-5", {"output_config": {"effort": "low"}}),
        (3, "opus-4-6", {"output_config": {"effort": "xhigh"}}),
        (3, "haiku-5-5", {"thinking": {"type": "disabled"}, "output_config": {"effort": "max"}}),
        (4, "haiku-4-5", {"thinking": BUDGET | {"budget_tokens": 1023}}),
        (4, "haiku-4-5", {"thinking": BUDGET, "max_tokens": 1024}),
        (4, "haiku-4-5", {"max_tokens": 64_001}),
        (4, "opus-5-6", lambda body: body.pop("max_tokens")),
        (5, "opus-5-6", {"tool_choice": {"type": "any"}}),
        (5, "haiku-4-5", {"tool_choice": {"type": "any"}, "thinking": BUDGET}),
        (6, "opus-4-6", {"messages": [HELLO, {"role": "assistant", "content": "Well"}]}),
        (7, "opus-5", lambda body: blocks(body, 1)[0].update(thinking="altered")),
        (7, "opus-5", lambda body: blocks(body, 1)[0].update(signature="")),
        (8, "opus-5-6", {"system": "Another prompt"}),
        (8, "opus-5-6", {"tools": [{"name": "new", "input_schema": OPEN}]}),
        (8, "opus-5-6", lambda body: body["messages"][2].update(content="Edited")),
        (8, "opus-5-6", lambda body: blocks(body, 3).pop(0)),
        (8, "opus-5-6", {"thinking": {"type": "adaptive", "block_binding": {}}}),
        (9, "opus-5", lambda body: blocks(body, 5).pop(1)),
        (9, "opus-5", lambda body: blocks(body, 5).pop(2)),
        (10, "opus-5", lambda body: blocks(body, 1).pop()),
        (11, "haiku-4-5", lambda body: (strip_thinking(body), body.update(thinking=BUDGET))),
        (12, "opus-5", lambda body: body["messages"][6].update(content="Never mind")),
        (12, "opus-5", lambda body: blocks(body, 6).insert(0, MARKED)),
        (13, "opus-5", said({"type": "tool_result", "tool_use_id": "lost", "content": "x"})),
        (14, "opus-5", lambda body: rename_call(body, "functions.bash:0")),
        (14, "opus-5", lambda body: body["messages"].extend(body["messages"][5:])),
        (14, "opus-5", lambda body: blocks(body, 5)[-1].update(input="{}")),
        (15, "opus-5", said()),
        (15, "opus-5", said({"type": "text", "text": " \n"})),
        (16, "opus-5", enforcing(OPEN)),
        (16, "opus-5", enforcing(CLOSED | {"properties": {"a": {"minimum": 1}}})),
        (16, "opus-5", enforcing(CLOSED | {"properties": {"a": {"$ref": "#"}}})),
        (16, "opus-5", enforcing(CLOSED | {"properties": {str(n): {} for n in range(25)}})),
        (16, "opus-5", {"tools": [{"name": "a", "input_schema": CLOSED, "strict": True}] * 21}),
        (17, "opus-5", said(*[MARKED] * 5)),
        (17, "opus-5", said(png(8001))),
        (17, "opus-5", said(*[png(2001)] * 21)),
        (17, "haiku-4-5", said(*[png(1)] * 101)),
        (0, "opus-5", said({"type": "text", "text": "\ud83d"})),
    ],
)
def test_messages_rule(strict, rule, model, change):
    body = claude_conversation(strict, model)
    error = assert_breaks(strict, "/anthropic/v1/messages", body, rule, change)
    assert error["error"]["type"] == "invalid_request_error"


@pytest.mark.parametrize(
    ("model", "change"),
    [
        ("opus-5-6", strip_thinking),
        ("opus-5-6", lambda body: blocks(body, 1).pop(0)),
        ("opus-5-6", lambda body: blocks(body, 1)[1].update(cache_control={"type": "ephemeral"})),
        ("opus-5-6", lambda body: body.update(model="claude-fable-5-2", system="Another prompt")),
        ("mythos-5-1", lambda body: body.update(system="Another prompt")),
    ],
)
def test_prefix_binding_allows_what_the_real_one_allows(strict, model, change):
    body = claude_conversation(strict, model)
    change(body)
    assert post(strict, "/anthropic/v1/messages", body)[0] == 200


def test_another_models_reasoning_is_traced_to_it(strict):
    body = claude_conversation(strict, "opus-5-6") | {"model": "claude-haiku-5-5"}
    post(strict, "/anthropic/v1/messages", body)
    assert strict.requests[-1].reasoning_from == {"anthropic:claude-opus-5-6"}
    assert not strict.requests[0].extends(strict.requests[1])


def responses_conversation(server, path="/v1/responses"):
    """Its input is a user message, reasoning, a call and its output."""
    body = {"model": "gpt-6-luna", "store": False, "input": [HELLO]}
    server.script(Answer(reasoning="Hmm", calls=[CALL]))
    body["input"] += post(server, path, body)[1][-1]["response"]["output"]
    body["input"].append({"type": "function_call_output", "call_id": CALL.id, "output": "done"})
    return body


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        (18, {"reasoning": {"effort": "minimal"}}),
        (18, {"model": "gpt-6.3-astra", "reasoning": {"effort": "none"}}),
        (18, {"temperature": 0}),
        (18, {"max_output_tokens": 15}),
        (19, lambda body: body.update(input=[*body["input"][:2], HELLO])),
        (20, lambda body: body["input"].pop(1)),
        (20, lambda body: body["input"].append(body["input"][2] | {"id": "toolu_1"})),
        (21, lambda body: body["input"][1].pop("encrypted_content")),
        (22, lambda body: body["input"][1].update(encrypted_content="altered")),
        (22, lambda body: body["input"][1].update(id="rs_another")),
        (23, lambda body: body["input"].pop()),
        (23, lambda body: body.update(input=[HELLO, body["input"][3]])),
        (24, lambda body: [item.update(call_id="x" * 65) for item in body["input"][2:]]),
        (25, {"tools": [{"type": "function", "name": "a", "parameters": OPEN}]}),
        (25, {"text": {"format": {"strict": True, "schema": CLOSED | {"required": []}}}}),
    ],
)
def test_responses_rule(strict, rule, change):
    assert_breaks(strict, "/v1/responses", responses_conversation(strict), rule, change)


def test_ciphertext_from_another_backend_is_rejected(strict):
    foreign = responses_conversation(strict, "/azure/v1/responses")
    error = assert_breaks(strict, "/v1/responses", responses_conversation(strict), 22, foreign)
    assert error["error"]["code"] == "invalid_encrypted_content"


def call_in(body):
    return body["messages"][1]["tool_calls"][0]


def lengthen_call_id(body):
    call_in(body)["id"] = body["messages"][2]["tool_call_id"] = "x" * 41


@pytest.mark.parametrize(
    ("rule", "provider", "change"),
    [
        (26, "openai", {"model": "gpt-6-luna", "tools": [{"function": {"name": "bash"}}]}),
        (26, "openai", {"model": "gpt-6-luna", "reasoning_effort": "max"}),
        (26, "openai", lengthen_call_id),
        (27, "vllm", lambda body: body["messages"].pop()),
        (27, "vllm", lambda body: body["messages"].pop(1)),
        (27, "vllm", lambda body: body["messages"].insert(2, HELLO)),
        (28, "deepseek", lambda body: body["messages"][1].pop("reasoning_content")),
        (28, "deepseek", {"tool_choice": "required"}),
        (28, "deepseek", {"response_format": {"type": "json_schema"}}),
        (29, "gemini", lambda body: call_in(body).pop("extra_content")),
        (30, "ollama", lambda body: call_in(body)["function"].update(arguments="{")),
        (30, "ollama", {"reasoning_effort": "extreme"}),
        (29, "gemini", {"tools": [{"function": {"name": "a", "parameters": {"properties": {}}}}]}),
        (31, "vllm", {"model": "devstral", "chat_template_kwargs": {}}),
        (32, "vllm", {"model": "devstral"}),
    ],
)
def test_chat_rule(strict, rule, provider, change):
    signed = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    call = {"id": "c1", "function": {"name": "bash", "arguments": "{}"}, "extra_content": signed}
    reply = {"role": "assistant", "reasoning_content": "", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "c1", "content": "done"}
    body = {"model": "some-model", "messages": [HELLO, reply, result]}
    error = assert_breaks(strict, f"/{provider}/v1/chat/completions", body, rule, change)
    assert isinstance(error, list) == (provider == "gemini")


async def test_as_a_process_it_follows_the_users_directions(gateway):
    command = [sys.executable, "-m", "tests.support.strict_server", "--pace", "0.001"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().decode()
        gateway.configure({"openai": ProviderConfig(base_url=url)}, RetryPolicy())
        chat = Chat(gateway, "openai:gpt-6-luna")
        assert (await chat.say("run: ls -l")).parts[-1].arguments == '{"script": "ls -l"}'
        assert "finished" in (await chat.add_results().reply()).text
        assert (await chat.say("words: 3")).text == "word0 word1 word2"
    assert process.returncode == 0
