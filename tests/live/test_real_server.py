"""The real service against a real model server: `make test-live`.

MUXDESK_LIVE_BASE_URL and MUXDESK_LIVE_MODEL name it. MUXDESK_LIVE_API_KEY and
MUXDESK_LIVE_PRESET are optional. With Ollama, `chat` goes through its own API.
"""

import asyncio
import json
import os
import warnings

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.providers.errors import ProviderError
from tests.support.chats import Chat
from tests.support.driver import Driver

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

COMMAND = "cat notes.txt"
# A tiny model sometimes misses one. That says nothing about the wire, so it gets another.
WORDINGS = (
    f'Make a <tool_call> to the function "bash" with the script "{COMMAND}".',
    f"Please call the bash function with script set to {COMMAND}",
    f'Call the function named bash with the arguments {{"script": "{COMMAND}"}}',
    f"Use bash to run: {COMMAND}",
    f"Call the bash tool with the script: {COMMAND}",
)
# A tiny model may not answer from it, so the server's count shows that it arrived.
NOTE_TOKENS = 100
NOTE = (
    "The shop opens at nine. It sells bread, jam and tea, and it is closed on Sundays. " * 5
    + "End."
)


@pytest.fixture(params=["anthropic", "responses", "chat"])
def model(request, home):
    url, name = (os.environ.get(f"MUXDESK_LIVE_{each}") for each in ("BASE_URL", "MODEL"))
    if not (url and name):
        pytest.fail("Set MUXDESK_LIVE_BASE_URL and MUXDESK_LIVE_MODEL.", pytrace=False)
    table = {"protocol": request.param, "base_url": url}
    if preset := os.environ.get("MUXDESK_LIVE_PRESET"):
        table["preset"] = preset
    if os.environ.get("MUXDESK_LIVE_API_KEY"):
        table["api_key_env"] = "MUXDESK_LIVE_API_KEY"
    lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    home.settings_file.write_text("\n".join(["[providers.live]", *lines]))
    # A small model can ramble until its window is full.
    home.model_overrides.write_text('[[model]]\nmatch = "live:*"\nmax_output_tokens = 80')
    return f"live:{name}"


@pytest.fixture
async def live(home, model, tmp_path):
    driver = await Driver.start(home, tmp_path)
    yield driver
    await driver.service.close()


async def test_a_tool_round_trip(live, model):
    (live.folder / "notes.txt").write_text(NOTE)
    answers = []

    def allow_only_the_command(event):
        if isinstance(event, events.ApprovalRequested):
            decision = Decision("once" if event.request.detail.strip() == COMMAND else "deny")
            answer = live.service.chat.answer(event.session_id, event.request.id, decision)
            answers.append(asyncio.ensure_future(answer))

    live.service.events.subscribe(allow_only_the_command)
    for wording in WORDINGS:
        session = await live.session(model, thinking="off", access="ask", tools=("bash",))
        failure = (await live.say(session, wording)).failure
        # A miss may also be a call that the server dropped, or left in the text.
        assert failure is None or failure.kind in ("empty", "bad_response")
        # A reply that reaches the token limit is followed by a notice.
        branch = [message for message in live.branch(session) if not message.notice]
        if ran := any(NOTE in result.content for result in live.results(session)):
            break
        warnings.warn(f"The model did not make the call: {branch[1].parts}", stacklevel=1)
    await asyncio.gather(*answers)
    assert ran
    assert branch[-1].stop in ("end", "length") and branch[-1].text.strip(), branch
    assert branch[-1].usage.input_tokens - NOTE_TOKENS > branch[1].usage.input_tokens > 0


async def test_the_token_limit_is_recognised(live, model):
    chat = Chat(live.service.core.gateway, model, "off", tools=())
    reply = await chat.say("Tell a long story about a lighthouse.", max_output_tokens=16)
    assert reply.stop == "length"


@pytest.mark.parametrize("model", ["chat"], indirect=True)
async def test_a_long_request_is_read_whole_and_one_too_long_is_refused(live, model):
    gateway = live.service.core.gateway
    await gateway.inspect(model)
    window = gateway.facts(model).context_window
    if not 8192 <= window <= 65_536:
        pytest.skip(f"A window of {window:,} tokens is too small or too dear to fill.")
    # Each of these words is a token, and Ollama's default window holds 4,096.
    reply = await Chat(gateway, model, "off", tools=()).say("tea " * 4400, max_output_tokens=16)
    assert reply.usage.input_tokens > 4400
    with pytest.raises(ProviderError) as caught:
        await Chat(gateway, model, "off", tools=()).say("tea " * (window + 100))
    assert caught.value.failure.kind == "overflow"


@pytest.mark.parametrize("model", ["chat"], indirect=True)
async def test_an_answer_follows_its_schema(live, model):
    schema = {"type": "object", "properties": {"open": {"type": "boolean"}}}
    chat = Chat(live.service.core.gateway, model, "off", tools=())
    reply = await chat.say("Is the shop open? Answer in JSON.", output_schema=schema)
    assert list(json.loads(reply.text)) == ["open"]


async def test_the_model_is_listed(live, model):
    assert model in await live.service.core.gateway.discover("live")
