"""A rejected request is repaired, the user is told, and what helped is remembered."""

import base64
import json
from dataclasses import replace

import pytest

from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.parts import Attachment, Image, Pdf, Text
from muxdesk.conversation.requests import ToolSpec
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.gateway import Gateway
from muxdesk.providers.repairs import MAX_REPAIRS
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import BASH, Chat
from tests.support.strict_server import MODELS, Answer, Call, HttpError
from tests.support.strict_server.anthropic_rules import DAMAGE
from tests.support.strict_server.chat_rules import HIDDEN_MISTRAL

LS = Call("bash", {"script": "ls"})


def image(name, content=b"fine", media_type="image/png"):
    return Image(media_type, base64.b64encode(content + name.encode()).decode(), name)


def refuse(server, when, said, status=400, **fields):
    error = HttpError(status, {"error": {"message": said, **fields}})
    server.respond_with(lambda received: Answer(error=error) if when(received) else None)


def holding(text):
    return lambda received: text in json.dumps(received.body)


def broken_rules(server):
    return [int(each.split("rule ")[1].partition(":")[0]) for each in server.take_rejections()]


async def after_a_call(gateway, server, model):
    chat = Chat(gateway, model)
    server.script(Answer(calls=[LS]))
    await chat.say()
    return chat.add_results()


@pytest.mark.parametrize(
    ("model", "field", "said"),
    [
        ("vllm:a", "stream_options", "Unrecognized request argument supplied: stream_options"),
        ("vllm:a", "chat_template_kwargs", "body.chat_template_kwargs: Extra inputs"),
        ("vllm:a", "strict", "Unknown name \"strict\" at 'tools[0].function': Cannot find field."),
        ("openai:gpt-6-luna", "prompt_cache_key", "Das Feld prompt_cache_key ist unbekannt"),
        ("openai:gpt-6-luna", "store", "Unsupported parameter: 'store'"),
        ("anthropic:claude-opus-5-6", "display", "thinking.adaptive.display: Extra inputs"),
    ],
)
async def test_a_field_that_the_error_names_is_left_out_for_good(
    gateway, server, home, model, field, said
):
    refuse(server, holding(f'"{field}":'), said)
    reply = await Chat(gateway, model).say()
    assert (reply.text, len(server.requests)) == ("ok", 2)
    assert field in reply.warnings[0]
    assert server.requests[1].effort or field == "chat_template_kwargs"

    restarted = Gateway(home, {}.get)
    restarted.configure(server.providers(), RetryPolicy())
    assert (await Chat(restarted, model).say()).warnings == ()
    await restarted.close()
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("status", "said", "fields"),
    [
        (400, "Bad request", {"param": "stream_options"}),
        (400, "Bad request", {"errors": [{"path": "stream_options", "message": "forbidden"}]}),
        (400, "Bad request", {"details": [{"fieldViolations": [{"field": "streamOptions"}]}]}),
        (400, "include_usage is not implemented", {}),
        (500, 'json: unknown field "stream_options"', {}),
    ],
)
async def test_a_field_may_be_blamed_in_other_ways(gateway, server, status, said, fields):
    refuse(server, holding('"stream_options":'), said, status, **fields)
    assert ((await Chat(gateway, "vllm:a").say()).text, len(server.requests)) == ("ok", 2)


async def test_an_output_limit_is_read_from_a_plain_sentence(gateway, server):
    said = "The value of max_tokens can be no more than 2000"
    refuse(server, lambda received: received.body["max_tokens"] > 2000, said)
    assert "2,000 tokens" in (await Chat(gateway, "vllm:a").say()).warnings[0]


async def test_a_repair_that_did_not_help_is_not_remembered(gateway, server):
    refuse(server, lambda received: True, "Unknown fields: stream_options, strict")
    chat = Chat(gateway, "vllm:a").add_user(*(image(f"{n}.png") for n in range(5)))
    with pytest.raises(ProviderError, match="Unknown fields"):
        await chat.reply()
    assert 2 < len(server.requests) <= MAX_REPAIRS + 1
    server.respond_with(None)
    await chat.reply()
    assert server.requests[-1].body == server.requests[0].body


async def test_a_server_that_never_runs_out_of_complaints_is_given_up(gateway, server):
    def complain(received):
        said = f"max_tokens must be at most {received.max_tokens - 1}"
        return Answer(error=HttpError(400, {"error": said}))

    server.respond_with(complain)
    with pytest.raises(ProviderError):
        await Chat(gateway, "vllm:a").say()
    assert len(server.requests) == MAX_REPAIRS + 1


@pytest.mark.parametrize(
    ("said", "cap"),
    [
        ("`max_tokens` must be less than or equal to `4096`", 4096),
        (
            "max_tokens is too large: 8192. This model supports at most 2,048 completion tokens",
            2048,
        ),
        ("maxOutputTokens: the supported range is from 1 (inclusive) to 4097 (exclusive)", 4096),
        ("max_tokens exceeds the limit of this model", 2048),
    ],
)
async def test_an_output_cap_is_found_in_any_wording(gateway, server, said, cap):
    refuse(server, lambda received: received.max_tokens > cap, said)
    await Chat(gateway, "vllm:a").say()
    assert server.requests[-1].max_tokens == cap == gateway.facts("vllm:a").max_output_tokens


async def test_low_credit_shortens_this_reply_alone(gateway, server):
    said = "You requested up to 42000 tokens, but can only afford 27342."
    server.script(Answer(error=HttpError(402, {"error": {"message": said, "code": 402}})))
    chat = Chat(gateway, "openrouter:anthropic/claude-haiku-5.5")
    assert "27,342" in (await chat.say()).warnings[0]
    await chat.say()
    assert [request.max_tokens for request in server.requests] == [42_000, 27_342, 42_000]


async def test_a_count_that_is_only_a_lower_bound_still_finds_room(gateway, server):
    server.context_window = 16_384
    chat = Chat(gateway, "vllm:a")
    await chat.say("word " * 11_000, input_tokens=3000)
    assert server.requests[-1].max_tokens > 500 and len(server.overflows) <= 2


@pytest.mark.parametrize("place", ["message", "result"])
async def test_only_the_damaged_image_is_left_out_and_for_good(gateway, server, place):
    images = (image("bad.png", DAMAGE), *(image(f"{n}.png") for n in range(4)))
    chat = Chat(gateway, MODELS["anthropic"])
    server.script(Answer(reasoning="Hmm", calls=[LS]), Answer("Seen", reasoning="Hmm"))
    await chat.say()
    chat.add_results(images=images) if place == "result" else chat.add_results().add_user(*images)
    assert "bad.png" in (await chat.reply()).warnings[0]
    await chat.say()
    assert broken_rules(server) == [36]
    assert len(server.requests[-1].images) == 4
    assert server.requests[-1].extends(server.requests[-2])
    assert "could not read it: bad.png" in server.requests[-1].text


async def test_a_gif_is_kept_from_ollama_and_from_no_other_model(gateway, server):
    server.native["api/show"] = {"capabilities": ["vision", "tools", "thinking"]}
    await gateway.inspect("ollama:qwen3:8b")
    chat = Chat(gateway, "ollama:qwen3:8b")
    await chat.say(image("a.gif", b"GIF89a", "image/gif"), image("b.png"))
    await chat.say()
    assert (broken_rules(server), len(server.requests[-1].images)) == ([34], 1)
    chat.model = MODELS["responses"]
    await chat.say()
    assert len(server.requests[-1].images) == 2


@pytest.mark.parametrize(
    ("said", "status", "fields", "left"),
    [
        ("No.", 400, {"code": "image_parse_error"}, 1),
        ("failed to decode image: unknown format", 500, {}, 1),
        ("Requête invalide", 400, {}, 0),
    ],
)
async def test_a_bad_image_is_found_without_being_named(
    gateway, server, said, status, fields, left
):
    bad = image("bad.png")
    refuse(server, holding(bad.data), said, status, **fields)
    assert (await Chat(gateway, "vllm:a").say(bad, image("good.png"))).text == "ok"
    assert len(server.requests[-1].images) == left


@pytest.mark.parametrize(("model", "status"), [("vllm:a", 503), (MODELS["anthropic"], 500)])
async def test_an_image_that_keeps_crashing_a_server_is_left_out(gateway, server, model, status):
    refuse(server, lambda received: received.images, "model runner has stopped", status)
    reply = await Chat(gateway, model).say(image("a.png"))
    assert "could not read a.png" in reply.warnings[0]
    assert len(server.requests) > 2 and all(each.images for each in server.requests[:-1])


@pytest.mark.parametrize("status", [502, 503, 529])
async def test_an_outage_is_not_blamed_on_an_image(gateway, server, status):
    refuse(server, lambda received: received.images, "Unavailable", status)
    with pytest.raises(ProviderError, match="Unavailable"):
        await Chat(gateway, MODELS["anthropic"]).say(image("a.png"))


async def test_a_blind_model_answers_at_once_without_the_images(gateway, server):
    refuse(server, lambda received: received.images, "a is not a multimodal model")
    assert "cannot see images" in (await Chat(gateway, "vllm:a").say(image("a.png"))).warnings[0]
    assert not gateway.facts("vllm:a").accepts_images


async def test_a_mistral_under_any_name_takes_over_a_chat_in_mid_turn(gateway, server):
    chat = await after_a_call(gateway, server, MODELS["anthropic"])
    chat.model = f"vllm:{HIDDEN_MISTRAL}"
    server.script(Answer(calls=[LS, LS]))
    reply = await chat.add_user("Stop, do this instead.").add_user("A note.").reply()
    assert (broken_rules(server), len(reply.warnings)) == ([31, 32, 33], 3)
    await chat.add_results(images=(image("a.png"),)).reply()
    roles = [message["role"][0] for message in server.requests[-1].body["messages"]]
    assert "".join(roles) == "suatauattau"
    assert server.requests[-1].extends(server.requests[-2])


async def test_a_mistral_by_name_needs_no_repair(gateway, server):
    chat = await after_a_call(gateway, server, "lmstudio:mistralai/Devstral-Small")
    assert (await chat.say()).warnings == ()


@pytest.mark.parametrize(
    ("said", "status"),
    [("Jinja Exception: Conversation roles must alternate", 500), ("messages 参数非法", 400)],
)
async def test_the_order_of_roles_is_repaired_in_any_wording(gateway, server, said, status):
    chat = await after_a_call(gateway, server, "llamacpp:local")
    refuse(server, lambda received: received.body["messages"][-2]["role"] == "tool", said, status)
    assert (await chat.say()).text == "ok"
    assert len(server.requests) == 3


async def test_a_template_without_a_system_role_or_lists_gets_one_text(gateway, server):
    def complain(received):
        [first, *_] = received.body["messages"]
        if first["role"] == "system":
            return Answer(error=HttpError(500, {"error": "System role not supported"}))
        if isinstance(first["content"], list):
            return Answer(error=HttpError(400, {"error": "messages.0.content must be a string"}))
        return None

    server.respond_with(complain)
    await Chat(gateway, "vllm:a").add_user("First").say()
    assert server.requests[-1].body["messages"] == [
        {"role": "user", "content": "Be brief.\n\nFirst\n\nHello"}
    ]


@pytest.mark.parametrize(("level", "sent"), [("high", "high"), ("off", "low")])
async def test_a_deployment_of_a_newer_claude_is_found_out(gateway, server, level, sent):
    gateway.configure({"work": ProviderConfig("", "anthropic", server.url)}, RetryPolicy())
    refuse(
        server,
        lambda received: received.body["thinking"]["type"] != "adaptive",
        '"thinking.type.enabled" is not supported for this model.',
    )
    assert (await Chat(gateway, "work:prod", level).say()).thinking == sent


async def test_an_older_api_version_is_tried(gateway, server):
    def is_new(received):
        return received.headers["anthropic-version"] != "2023-06-01"

    refuse(server, is_new, "Invalid anthropic-version for this model")
    assert (await Chat(gateway, "anthropic:claude-opus-4-6").say()).text == "ok"


async def test_gemini_gets_no_empty_schema(gateway, server):
    bare = ToolSpec("task_list", "Lists tasks", {"type": "object", "properties": {}})
    await Chat(gateway, "gemini:gemini-4-carbon", tools=(BASH, bare)).say()
    sent = ["parameters" in tool["function"] for tool in server.requests[0].body["tools"]]
    assert sent == [True, False]


def with_pdf(chat, content, place):
    """The request, with a PDF in the last message or result."""
    pdf = Attachment("docs/spec.pdf", "Page one", pdf=Pdf(base64.b64encode(content).decode(), 1))
    request = chat.request()
    *earlier, last = request.messages
    if place == "result":
        return replace(
            request,
            messages=(*earlier, replace(last, parts=(replace(last.parts[0], document=pdf),))),
        )
    return replace(request, messages=(*request.messages, Message("user", (pdf, Text("Read")))))


@pytest.mark.parametrize("place", ["message", "result"])
@pytest.mark.parametrize("model", [MODELS["anthropic"], MODELS["responses"], "ollama:glm:cloud"])
async def test_a_pdf_goes_whole_or_else_as_its_text(gateway, server, home, model, place):
    home.model_overrides.write_text('[[model]]\nmatch = "ollama:*"\naccepts_documents = true')
    gateway.configure(server.providers(), RetryPolicy())
    chat = await after_a_call(gateway, server, model)
    if model == MODELS["responses"]:
        refuse(server, holding(base64.b64encode(DAMAGE).decode()), "No.", code="invalid_file")
    reply = await gateway.complete(with_pdf(chat, DAMAGE, place))
    refused, repaired = server.requests[1], server.requests[-1]
    assert len(refused.documents) == 1 and "Page one" not in refused.text
    assert not repaired.documents and "Page one" in repaired.text
    assert "spec.pdf, and got the text" in reply.warnings[0]
    server.take_rejections()


async def test_an_error_that_quotes_a_call_id_is_about_its_form(gateway, server):
    chat = await after_a_call(gateway, server, "vllm:a")
    [made] = chat.branch[1].calls
    refuse(server, holding(made.id), f"Kennung {made.id} ist ungültig")
    assert "short ids" in (await chat.reply()).warnings[0]


async def test_room_for_an_answer_that_is_above_the_window_needs_no_compaction(gateway, server):
    said = "max_tokens exceeds the context window of 4096"
    refuse(server, lambda received: received.max_tokens > 4096, said)
    assert (await Chat(gateway, "vllm:a").say()).text == "ok"


@pytest.mark.parametrize(
    "listed", ["Supported values are: 'high'.", "It must be one of high, max", "Valid levels: high"]
)
async def test_the_efforts_that_an_error_lists_are_learnt_at_once(gateway, server, listed):
    said = f"Unsupported value: 'low' for reasoning.effort. {listed}"
    refuse(server, lambda received: received.effort != "high", said)
    reply = await Chat(gateway, "openai:gpt-7-pro", thinking="low").say()
    assert (reply.thinking, len(reply.warnings), len(server.requests)) == ("high", 1, 2)
    assert gateway.facts("openai:gpt-7-pro").levels == ("high",)


@pytest.mark.parametrize(
    "said",
    [
        "To access this model, your organization must have data retention enabled.",
        "data retention mode 'default' is not available for this model",
    ],
)
async def test_a_model_that_needs_data_retention_gets_advice_that_helps(gateway, server, said):
    refuse(server, bool, said)
    with pytest.raises(ProviderError, match=r"allow retention.*Opus 5\.5"):
        await Chat(gateway, "anthropic:claude-opus-5-6").say()
    assert len(server.requests) == 1
