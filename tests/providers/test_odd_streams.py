"""Whatever a stream holds is understood or reported."""

import pytest

from muxdesk.conversation.parts import Reasoning
from muxdesk.conversation.requests import WINDOW_FULL
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.wire.leaked_calls import has_leaked_call
from tests.support.chats import Chat
from tests.support.strict_server import MODELS, Answer, Call, HttpError, Think

LS, PWD = '{"script": "ls"}', '{"script": "pwd"}'


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def call(arguments, name="bash", **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.fixture
def play(gateway, server):
    def stream(*events, protocol="chat"):
        server.script(Answer(events=events))
        return Chat(gateway, MODELS[protocol]).say()

    return stream


async def test_content_may_be_a_list_of_typed_chunks(play):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    reply = await play(
        chunk(content=[thought, {"type": "text", "text": "Do not "}]),
        chunk("stop", content="delete it."),
    )
    assert [part.text for part in reply.parts] == ["Hmm", "Do not delete it."]
    assert reply.warnings == ()


@pytest.mark.parametrize("streamed", [[], [call(LS)]])
async def test_calls_in_a_closing_copy_of_the_message_run_once(play, streamed):
    whole = {"content": "Hi", **call(LS)["choices"][0]["delta"]}
    last = {"choices": [{"message": whole, "finish_reason": "stop"}]}
    reply = await play(chunk(content="Hi"), *streamed, last)
    assert (reply.text, [part.arguments for part in reply.parts[1:]]) == ("Hi", [LS])


@pytest.mark.parametrize(
    ("protocol", "error", "end"),
    [
        ("chat", {"object": "error", "message": "It died"}, "[DONE]"),
        ("chat", {"detail": "It died"}, "[DONE]"),
        ("chat", '{}\n\nerror: {"code": 500, "message": "It died"}', "[DONE]"),
        ("chat", '{}\n\nevent: error\ndata: "It died"', "[DONE]"),
        ("anthropic", {"type": "error", "message": "It died"}, {"type": "message_stop"}),
    ],
)
async def test_an_error_of_any_shape_fails_the_stream(gateway, server, protocol, error, end):
    server.respond_with(lambda received: Answer(events=[chunk(content="Half"), error, end]))
    with pytest.raises(ProviderError, match="It died"):
        await Chat(gateway, MODELS[protocol]).say()


async def test_the_whole_message_may_come_in_one_chunk(play):
    reply = await play({"choices": [{"message": {"content": "All"}, "finish_reason": "stop"}]})
    assert reply.text == "All"


@pytest.mark.parametrize(
    ("events", "stop"),
    [([chunk(content="Hi")], "end"), ([call(LS)], "tool_use"), ([call(LS[:-3])], "length")],
)
async def test_done_ends_a_stream_that_gives_no_reason(play, server, events, stop):
    assert ((await play(*events, "[DONE]")).stop, len(server.requests)) == (stop, 1)


@pytest.mark.parametrize(
    ("events", "calls"),
    [
        (
            [call(LS[:5], index=0, id="a"), call(LS[5:], "", index=0), call(LS, index=0, id="a")],
            [LS],
        ),
        ([call(LS, index=0, id="a"), call(LS.replace(" ", ""), "", index=0)], ['{"script":"ls"}']),
        ([call(LS[:5], index=0), call(LS[:9], index=0), call(LS, index=0)], [LS]),
        ([call("{}", index=0, id="a"), call(LS[:5], "", index=0), call(LS[5:], "", index=0)], [LS]),
        ([call(LS, id="a"), call(PWD, id="b"), call(LS, id="a"), call(PWD, id="b")], [LS, PWD]),
        ([call(LS, index=0), call(PWD, index=0)], [LS, PWD]),
        ([call(LS, index=0, id="a"), call(LS, index=1, id="b")], [LS, LS]),
        ([call('{"a":', index=0), call('{"a":1}', "", index=0), call("}", "")], ['{"a":{"a":1}}']),
        ([chunk(tool_calls=[{"name": "bash", "arguments": LS}])], [LS]),
        ([{"choices": [*chunk()["choices"], *call(LS)["choices"]]}], [LS]),
        ([chunk(function_call={"name": "bash", "arguments": LS})], [LS]),
    ],
)
async def test_each_call_that_was_meant_runs_once(play, events, calls):
    reply = await play(*events, chunk("tool_calls"))
    assert ([part.arguments for part in reply.parts], reply.stop) == (calls, "tool_use")


@pytest.mark.parametrize(
    ("reason", "stop", "is_quoted"),
    [
        ("STOP", "end", False),
        ("eos_token", "end", False),
        ("model_length", "length", False),
        ("content_filter: RECITATION", "refusal", True),
        ("PROHIBITED_CONTENT", "refusal", True),
        ("brand_new", "end", True),
    ],
)
async def test_a_stop_reason_is_understood_or_reported(play, reason, stop, is_quoted):
    reply = await play(chunk(reason, content="I will write the file now."), "[DONE]")
    assert (reply.stop, reason in "".join(reply.warnings)) == (stop, is_quoted)


async def test_a_full_window_is_told_from_a_long_reply(play, gateway, server):
    said = {"type": "content_block_start", "content_block": {"type": "text", "text": "Half"}}
    full = {"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}}
    reply = await play(said, full, {"type": "message_stop"}, protocol="anthropic")
    assert (reply.stop, reply.warnings) == ("length", (WINDOW_FULL,))
    for tokens, warnings in ((999_000, (WINDOW_FULL,)), (5000, ())):
        server.script(Answer("Half", stop="length", input_tokens=tokens))
        assert (await Chat(gateway, MODELS["chat"]).say()).warnings == warnings


@pytest.mark.parametrize(
    "last",
    [
        chunk("function_call_filter: MALFORMED_FUNCTION_CALL"),
        chunk("tool_calls"),
        chunk("stop", content="\n<function=bash>\n<parameter=script>ls</parameter>\n</function>"),
    ],
)
async def test_a_call_that_got_lost_is_left_for_the_turn_to_explain(gateway, server, last):
    server.script(Answer(events=[chunk(content="Now."), last]))
    with pytest.raises(ProviderError, match="tool call") as raised:
        await Chat(gateway, MODELS["chat"]).say()
    assert (raised.value.cause, len(server.requests)) == ("lost_call", 1)


@pytest.mark.parametrize(
    ("text", "leaked"),
    [
        ('<tool_call>\n{"name": "bash", "arguments": {}}\n</tool_call>', True),
        ('[TOOL_CALLS]bash[ARGS]{"script": "ls"}', True),
        ('{"name": "bash", "parameters": {"script": "ls"}}', True),
        ('<bash>[\n{"name":"bash","arguments":{"script": "ls"}}]</bash>', True),
        ('<invoke name="bash">', True),
        ('{"name": "Bash", "arguments": {"command": "ls"}}', True),
        ("Now.\n<function=Read>\n<parameter=file_path>a</parameter>\n</function>\n", True),
        ('```json\n{"name": "bash", "arguments": {}}\n```', True),
        ('A call is:\n```json\n{"name": "bash", "arguments": {}}\n```', False),
        ("Qwen writes `<function=bash>` for a call.", False),
        ("Like so:\n```\n<function=bash>\n```", False),
        ("It printed <function main at 0x7f>.", False),
    ],
)
def test_talk_about_calls_is_no_leaked_call(text, leaked):
    assert has_leaked_call(text, ["bash"]) == leaked


@pytest.mark.parametrize(
    ("protocol", "events"),
    [
        ("chat", [chunk("stop", content=["Hi", {"type": "hologram"}])]),
        ("chat", [chunk("stop", content="Hi", hologram=[1], token_ids=[2], audio=None)]),
        (
            "anthropic",
            [
                {"type": "content_block_start", "index": 1, "content_block": {"type": "hologram"}},
                {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hi"}},
                {"type": "message_stop"},
            ],
        ),
        (
            "responses",
            [
                {"type": "response.output_text.delta", "delta": "Hi"},
                {"type": "response.completed", "response": {"output": [{"type": "hologram"}]}},
            ],
        ),
    ],
)
async def test_unknown_content_is_reported(play, protocol, events):
    reply = await play(*events, protocol=protocol)
    [warning] = reply.warnings
    assert reply.text == "Hi" and "hologram" in warning


async def test_a_call_that_only_the_finished_response_lists_is_not_lost(play):
    listed = [{"type": "message"}, {"type": "function_call", "name": "bash", "arguments": LS}]
    reply = await play(
        {"type": "response.output_text.delta", "delta": "Hi"},
        {"type": "response.completed", "response": {"output": listed}},
        protocol="responses",
    )
    assert (reply.text, reply.parts[-1].arguments) == ("Hi", LS)


async def test_the_apis_explanation_of_a_refusal_is_not_the_models_word(play):
    delta = {"stop_reason": "refusal", "stop_details": {"explanation": "Flagged as cyber."}}
    events = [{"type": "message_delta", "delta": delta}, {"type": "message_stop"}]
    reply = await play(*events, protocol="anthropic")
    assert (reply.stop, reply.text, reply.warnings) == ("refusal", "", ("Flagged as cyber.",))


async def test_a_policy_block_is_a_refusal_and_is_not_sent_again(gateway, server):
    error = {"error": {"code": "misalignment_policy_violation", "message": "Blocked"}}
    server.script(Answer(error=HttpError(403, error)))
    reply = await Chat(gateway, MODELS["responses"]).say()
    assert (reply.stop, reply.usage.total_tokens, len(server.requests)) == ("refusal", 0, 1)
    assert "Review its commands" in reply.warnings[0]


@pytest.mark.parametrize(
    ("level", "asked", "is_note"),
    [("off", False, True), ("low", True, True), ("low", False, False)],
)
async def test_claudes_notes_are_told_from_its_reasoning(
    gateway, server, home, level, asked, is_note
):
    home.model_overrides.write_text(f'[[model]]\nmatch = "*"\nshows_notes = {str(asked).lower()}')
    gateway.configure(server.providers(), RetryPolicy())
    server.script(Answer(blocks=[Think("Now the tests."), Call("bash", LS)]))
    chat = Chat(gateway, "anthropic:claude-sonnet-5-5", level)
    thought = (await chat.say()).parts[0]
    assert isinstance(thought, Reasoning) and ("note" in thought.metadata) == is_note
    await chat.add_results().reply()
    assert server.requests[1].reasoning_from == {chat.model}


async def test_a_call_that_ollama_swallowed_is_the_likely_cause_of_an_empty_reply(gateway, server):
    swallowed = Answer(events=[{"done": True, "done_reason": "stop", "eval_count": 27}])
    server.respond_with(lambda received: swallowed)
    with pytest.raises(ProviderError, match=r"27 tokens.*tool that does not exist"):
        await Chat(gateway, "ollama:qwen3:8b").say()
