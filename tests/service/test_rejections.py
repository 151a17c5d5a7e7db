"""No refusal, empty reply or bad image ends a chat."""

import base64

import pytest

from muxdesk.conversation.parts import Image, Text
from tests.support.driver import CLAUDE, GPT, ONE_PER_PROTOCOL
from tests.support.strict_server import Answer, Call, HttpError
from tests.support.strict_server.anthropic_rules import DAMAGE

ECHO = Call("bash", {"script": "echo worked"})


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_refused_turn_is_left_out_of_later_requests(driver, server, model):
    session = await driver.session(model)
    server.script(Answer("Earlier", "Hmm"), Answer("Partly", calls=[ECHO], stop="refusal"))
    await driver.say(session, "Harmless")
    assert (await driver.say(session, "Flagged")).outcome == "failed"
    assert (await driver.say(session, "Reworded")).outcome == "done"
    last = server.requests[-1]
    assert not any(words in last.text for words in ("Flagged", "Partly", "echo", "left out"))
    assert last.extends(server.requests[0]) and last.reasoning_from == {model}
    assert "Flagged" in [message.text for message in driver.branch(session)]


async def test_the_model_hears_that_a_blocked_turn_did_work(driver, server):
    session = await driver.session(GPT)
    blocked = HttpError(403, {"error": {"code": "misalignment_policy_violation", "message": "No"}})
    server.script(Answer(calls=[ECHO]), Answer(error=blocked))
    await driver.say(session, "Flagged")
    assert "Review its commands" in driver.branch(session)[-1].warnings[0]
    await driver.say(session, "Next")
    assert "files may have changed" in server.requests[-1].text
    assert "Flagged" not in server.requests[-1].text and not server.requests[-1].results


async def test_another_model_gets_the_whole_turn_that_was_refused(driver, server):
    session = await driver.session(CLAUDE)
    server.script(Answer(stop="refusal"))
    await driver.say(session, "Flagged")
    await driver.service.chat.regenerate(session, driver.branch(session)[-1].id, GPT)
    await driver.ended(session)
    assert server.requests[-1].last_user_text == "Flagged"


async def test_silence_after_a_result_ends_a_turn_that_has_said_something(driver, server):
    session = await driver.session(CLAUDE)
    server.script(Answer("Done, and checking.", calls=[ECHO]), Answer())
    assert ((await driver.say(session)).outcome, len(server.requests)) == ("done", 2)
    assert "without a closing message" in driver.branch(session)[-1].warnings[0]
    assert (await driver.say(session)).outcome == "done"


@pytest.mark.parametrize(("then", "outcome"), [("It worked.", "done"), ("", "failed")])
async def test_a_turn_that_has_said_nothing_is_asked_once_to_go_on(driver, server, then, outcome):
    session = await driver.session(CLAUDE)
    server.script(Answer(reasoning="Hmm", calls=[ECHO]), Answer(), Answer(then), Answer())
    assert (await driver.say(session)).outcome == outcome
    assert "Continue" in server.requests[2].last_user_text
    assert server.requests[-1].text.count("Continue, or") == 1
    await driver.say(session)
    assert server.requests[-1].extends(server.requests[2])


async def test_a_repair_is_told_once_and_outlasts_a_restart(driver, server):
    session = await driver.session(CLAUDE)
    damaged = Image("image/png", base64.b64encode(DAMAGE).decode(), "shot.png")
    await driver.service.chat.send(session, [Text("Look"), damaged])
    assert (await driver.ended(session)).outcome == "done"
    await driver.restart()
    await driver.say(session)
    _, first, _, second = driver.branch(session)
    assert "shot.png" in first.warnings[0] and second.warnings is None
    assert len(server.take_rejections()) == 1


async def test_a_local_model_sees_the_image_in_its_very_first_request(driver, server):
    server.native["props"] = {"modalities": {"vision": True}}
    session = await driver.session("llamacpp:local")
    await driver.service.chat.send(session, [Image("image/png", "AAAA")])
    await driver.ended(session)
    assert len(server.requests[0].images) == 1


async def test_lm_studios_overflow_is_compacted_away(driver, server):
    session = await driver.session("lmstudio:typed", access="chat")
    for _ in range(4):
        await driver.say(session, "word " * 1500)
    server.context_window = 6000
    assert (await driver.say(session)).outcome == "done"
    assert any(message.compaction for message in driver.branch(session))


async def test_a_quirk_that_every_reply_has_is_told_once_in_a_turn(driver, server):
    def odd(**delta):
        return Answer(events=[{"choices": [{"delta": {"odd": "x", **delta}}]}, "[DONE]"])

    call = {"function": {"name": "bash", "arguments": ECHO.text}}
    server.script(odd(tool_calls=[call]), odd(content="Done"))
    session = await driver.session("vllm:a")
    await driver.say(session)
    assert [bool(message.warnings) for message in driver.branch(session)].count(True) == 1
