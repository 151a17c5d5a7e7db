"""Streams and errors as real servers send them, and arbitrary ones."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.conversation.requests import Request
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.diagnosis import Diagnosis
from muxdesk.providers.endpoints import resolve_endpoints
from muxdesk.providers.errors import StreamError
from muxdesk.providers.plan import plan_request
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.wire.adapters import ADAPTERS
from muxdesk.providers.wire.reply_builder import ReplyBuilder
from muxdesk.providers.wire.think_tags import ThinkTags
from tests.support.chats import Chat
from tests.support.strict_server import Answer, Call, Received, Say
from tests.support.strict_server.server import PROTOCOLS

PLAN = plan_request(
    Request("a:b", "off", "", (), (Message("user", (Text("Hi"),)),)), "b", Profile()
)


@pytest.fixture
def llama(gateway, server):
    def chat(protocol, *events):
        config = ProviderConfig("llamacpp", protocol, f"{server.url}/llamacpp")
        gateway.configure({"llama": config}, RetryPolicy(attempts=1))
        server.script(Answer(events=events))
        return Chat(gateway, "llama:smol", "off")

    return chat


def shape(reply):
    return [(type(p), p.arguments if isinstance(p, ToolCall) else p.text) for p in reply.parts]


def item_events(item, delta_name, delta, **finished):
    item_id = item.get("id") or item["call_id"]
    return [
        {"type": "response.output_item.added", "item": item},
        {"type": f"response.{delta_name}.delta", "item_id": item_id, "delta": delta},
        {"type": "response.output_item.done", "item": item | finished},
    ]


def call_events(call_id, arguments):
    item = {"type": "function_call", "call_id": call_id, "name": "bash", "arguments": ""}
    return item_events(item, "function_call_arguments", arguments, arguments=arguments)


def completed(**response):
    return {"type": "response.completed", "response": {"status": "completed", **response}}


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


async def test_responses_events_need_no_indexes_item_ids_or_ciphertext(llama, server):
    thought = {"content": [{"type": "reasoning_text", "text": "Hmm"}], "encrypted_content": ""}
    items = [
        item_events({"type": "reasoning", "id": "rs_1"}, "reasoning_text", "Hmm", **thought),
        item_events({"type": "message", "id": "1234"}, "output_text", "Hi"),
        call_events("fc_1", '{"a": 1}'),
        call_events("fc_2", '{"b": 2}'),
    ]
    # llama.cpp finishes all of its items at the end.
    events = [event for item in items for event in item[:2]] + [item[2] for item in items]
    chat = llama("responses", *events, completed())
    assert shape(await chat.say()) == [
        (Reasoning, "Hmm"),
        (Text, "Hi"),
        (ToolCall, '{"a": 1}'),
        (ToolCall, '{"b": 2}'),
    ]
    await chat.add_results().reply()
    assert not any("id" in item for item in server.requests[1].body["input"])


async def test_a_call_cut_to_a_brace_is_not_run_and_goes_back_as_an_object(llama, server):
    chat = llama("responses", *call_events("fc_1", "{"), completed())
    assert (await chat.say()).stop == "length"
    await chat.reply()
    assert server.requests[1].body["input"][2]["arguments"] == "{}"


async def test_a_reply_that_used_every_token_hit_the_limit_whatever_it_says(llama):
    events = item_events({"type": "message", "id": "1"}, "output_text", "And then")
    chat = llama("responses", *events, completed(usage={"output_tokens": 20}))
    assert (await chat.say(max_output_tokens=20)).stop == "length"


async def test_a_gateway_may_send_only_the_finished_response(llama):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Whole"}]}
    assert (await llama("responses", completed(output=[message])).say()).text == "Whole"


async def test_anthropic_blocks_may_overlap_and_the_last_usage_counts(llama):
    starts = [{"type": "thinking"}, {"type": "text"}, {"type": "tool_use", "id": "1", "name": "a"}]
    deltas = [
        (2, {"type": "input_json_delta", "partial_json": '{"a"'}),
        (0, {"type": "thinking_delta", "thinking": "Hmm"}),
        (1, {"type": "text_delta", "text": "Hi"}),
        (2, {"type": "input_json_delta", "partial_json": ": 1}"}),
        (0, {"type": "signature_delta", "signature": ""}),
    ]
    usage = {"input_tokens": 170, "output_tokens": 9}
    reply = await llama(
        "anthropic",
        {"type": "message_start", "message": {"usage": {"input_tokens": 3}}},
        *(
            {"type": "content_block_start", "index": i, "content_block": s}
            for i, s in enumerate(starts)
        ),
        *({"type": "content_block_delta", "index": i, "delta": delta} for i, delta in deltas),
        *({"type": "content_block_stop", "index": i} for i in range(3)),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ).say()
    assert shape(reply) == [(Reasoning, "Hmm"), (Text, "Hi"), (ToolCall, '{"a": 1}')]
    assert (reply.stop, reply.usage.input_tokens) == ("tool_use", 170)


async def test_llamacpp_is_told_not_to_think_through_its_template(llama, protocol):
    chat = llama(protocol).add_user("Hello")
    body = await chat.gateway.wire_body(chat.request())
    assert body["chat_template_kwargs"] == {"enable_thinking": False}


async def test_usage_is_estimated_when_a_server_gives_none(llama):
    reply = await llama("chat", chunk(content="Hello there"), chunk("stop")).say()
    assert reply.usage.input_tokens > 0 and reply.usage.output_tokens > 0


async def test_calls_may_share_an_index_or_have_objects_for_arguments(llama):
    def call(call_id, arguments):
        function = {"name": "bash", "arguments": arguments}
        return chunk(tool_calls=[{"index": 0, "id": call_id, "function": function}])

    reply = await llama(
        "chat", call("a", "{"), call("a", "}"), call("b", {"x": 1}), chunk("stop")
    ).say()
    assert (shape(reply), reply.stop) == ([(ToolCall, "{}"), (ToolCall, '{"x": 1}')], "tool_use")


async def test_the_cost_that_a_server_reports_is_used(llama):
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "total_tokens": 50, "cost": 0.25}}
    spent = (await llama("chat", chunk("stop", content="Hi"), usage).say()).usage
    assert (spent.cost, spent.output_tokens) == (0.25, 45)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("\n<think>a < b</think>\n\nYes", [(Reasoning, "a < b"), (Text, "Yes")]),
        ("<think>\n\n</think>\n\nYes", [(Text, "Yes")]),
        ("No opener\n</think>\n\nYes", [(Reasoning, "No opener\n"), (Text, "Yes")]),
        ("<think>Cut off </thi", [(Reasoning, "Cut off </thi")]),
        ("Write <think>\n</think>\n so", None),
        ("Close it:\n```\n</think>\n```", None),
        ("<thin", None),
    ],
)
async def test_think_tags_become_reasoning_unless_they_are_quoted(gateway, server, text, parts):
    server.script(Answer(text, chunk_chars=3))
    assert shape(await Chat(gateway, "vllm:a").say()) == (parts or [(Text, text)])


async def test_tagged_reasoning_goes_back_in_tags_and_only_to_its_model(gateway, server):
    chat = Chat(gateway, "vllm:a")
    server.script(Answer("<think>Secret</think>Yes"))
    await chat.say()
    await chat.say()
    chat.model = "vllm:b"
    await chat.say()
    contents = [request.body["messages"][2]["content"] for request in server.requests[1:]]
    assert contents == ["<think>\nSecret\n</think>\n\nYes", "Yes"]


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "a", "\n", " "])),
    st.integers(1, 9),
)
def test_think_tags_do_not_depend_on_the_chunking(words, size):
    def split(pieces):
        tags = ThinkTags()
        pairs = [*map(tags.feed, pieces), tags.flush()]
        return ["".join(side) for side in zip(*pairs, strict=True)]

    text = "".join(words)
    assert split(Answer(chunk_chars=size).pieces(text)) == split([text])


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def stop_with_arguments(arguments):
    builder = ReplyBuilder()
    builder.append(builder.call(0, "id", "bash"), arguments)
    builder.stop = "end"
    return builder.reply(PLAN).stop


@given(JSON)
def test_every_beginning_of_arguments_counts_as_cut_off(value):
    whole = json.dumps({"a": value, "b": [-1.5e-9, True, None, "é🙂\\"]})
    assert {stop_with_arguments(whole[:end]) for end in range(1, len(whole))} == {"length"}
    assert stop_with_arguments(whole) == "tool_use"


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openrouter", "gemini"])
def test_no_field_of_the_wrong_type_crashes_a_reader(provider):
    protocol = resolve_endpoints({})[provider].info.protocol
    received = Received(provider, protocol, {"stream_options": {"include_usage": True}}, {})
    answer = Answer("Hi", "Hmm", [Call("bash"), Say("Bye")])
    frames = PROTOCOLS[protocol][1](received, answer)
    events = [frame.data for frame in frames if frame.data != "[DONE]"]
    replies = 0
    for holder, key in [place for event in events for place in places(event)]:
        original = holder[key]
        for holder[key] in (None, -1, 10**30, "x", [[]], {"type": {}}, original):
            builder = ReplyBuilder()
            reader = ADAPTERS[protocol].reader(builder)
            for event in events:
                reader.read(event)
            if builder.stop:
                replies += all(isinstance(text, str) for _, text in shape(builder.reply(PLAN)))
    assert replies > 100


def test_a_reply_that_broke_its_schema_is_discarded():
    reader = ADAPTERS["anthropic"].reader(ReplyBuilder())
    with pytest.raises(StreamError):
        reader.read(
            {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}
        )


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, [{"error": {"code": 400, "message": "API key not valid."}}], "auth"),
        (402, {"error": {"message": "Insufficient Balance"}}, "quota"),
        (429, [{"error": {"message": "You exceeded your current quota"}}], "rate_limit"),
        (429, {"error": {"message": "Request too large for gpt-6-luna on TPM"}}, "overflow"),
        (200, {"code": "context_length_exceeded", "message": "Too long"}, "overflow"),
        (200, {"error": {"type": "rate_limit_error", "message": "Slow down"}}, "rate_limit"),
        (200, {"code": "invalid_prompt", "message": "Flagged"}, "rejected"),
        (413, "<html>Request Entity Too Large</html>", "overflow"),
        (404, {"error": {"message": "Items are not persisted"}}, "reasoning_rejected"),
        (404, {"error": "model 'qwen9' not found"}, "model_not_found"),
        (400, {"error": {"message": "a/b is not a valid model ID"}}, "model_not_found"),
        (404, "404 page not found", "setup"),
        (500, {"error": {"code": 500, "message": "tools param requires --jinja flag"}}, "rejected"),
        (529, {"error": {"type": "overloaded_error", "message": "Overloaded"}}, "server"),
        (422, {"detail": [{"msg": "field required"}]}, "rejected"),
    ],
)
def test_errors_are_classified_by_what_they_mean(status, body, kind):
    error = Diagnosis(resolve_endpoints({})["vllm"], "").of_response(status, body, {}, "a")
    assert (error.failure.kind, error.retryable) == (kind, kind in ("rate_limit", "server"))


@given(st.sampled_from([200, 307, 400, 404, 500]), JSON, st.text(max_size=30))
def test_any_error_body_gives_a_short_message_that_can_be_stored(status, junk, wait):
    diagnosis = Diagnosis(resolve_endpoints({})["vllm"], "")
    for body in (junk, {"error": junk}, {"message": "\ud83d" * 9000, "code": junk}):
        error = diagnosis.of_response(status, body, {"retry-after": wait}, "a")
        assert 0 < len(error.failure.message.encode()) < 1000
