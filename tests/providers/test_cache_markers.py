"""Claude's prompt is cached under any name, and on any server that can cache it."""

import json

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.providers.retries import RetryPolicy
from tests.providers.test_repairs import after_a_call, holding, refuse
from tests.support.chats import Chat

OPUS = "anthropic:claude-opus-5-6"


@pytest.fixture(autouse=True)
def with_a_company_gateway(gateway, server):
    work = ProviderConfig(base_url=f"{server.url}/work/v1")
    gateway.configure(server.providers() | {"work": work}, RetryPolicy())


def markers(received):
    return json.dumps(received.body).count('"cache_control"')


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("openrouter:~anthropic/claude-sonnet-latest", 1),
        ("openrouter:anthropic/claude-sonnet-5.6:nitro", 1),
        ("openrouter:openrouter/auto", 1),
        ("openrouter:@preset/coding", 1),
        ("work:claude-sonnet-5-6", 3),
        ("work:bedrock/us.anthropic.claude-opus-5-6-v1:0", 3),
        ("work:databricks-claude-sonnet-5", 3),
        ("work:Sonnet", 3),
        ("work:gpt-4o", 0),
        ("vllm:Qwen3-Claude-Distilled", 0),
    ],
)
async def test_a_chat_is_marked_and_a_side_request_is_not(gateway, server, model, expected):
    chat = await after_a_call(gateway, server, model)
    assert (await chat.reply()).usage.cached_tokens
    await chat.say(cache_key=None)
    assert [markers(each) for each in server.requests] == [expected, expected, 0]


@pytest.mark.parametrize("model", [OPUS, "work:claude-opus-5-6"])
async def test_a_marker_that_is_refused_on_the_request_moves_to_its_end(gateway, server, model):
    refuse(server, lambda received: "cache_control" in received.body, "cache_control: Extra inputs")
    chat = await after_a_call(gateway, server, model)
    replies = [await chat.reply(), await chat.say()]
    assert all(reply.usage.cached_tokens and not reply.warnings for reply in replies)
    assert [markers(each) for each in server.requests[1:]] == [2, 2, 2]


@pytest.mark.parametrize("said", ["cache_control: Extra inputs", "content must be a string", "No"])
async def test_a_gateway_that_refuses_marked_blocks_still_caches(gateway, server, said):
    refuse(server, holding('"type": "text"'), said)
    chat = await after_a_call(gateway, server, "work:claude-opus-5-6")
    assert (await chat.reply()).usage.cached_tokens


@pytest.mark.parametrize("model", [OPUS, "work:claude-opus-5-6"])
async def test_losing_the_cache_is_told_once_with_its_cost(gateway, server, model):
    refuse(server, holding('"cache_control"'), "cache_control: Extra inputs")
    [warning] = (await Chat(gateway, model).say()).warnings
    assert "cache_control" in warning and "ten times" in warning
    server.requests.clear()
    assert not (await Chat(gateway, model).say()).warnings and len(server.requests) == 1
