"""What the model and the user get of an MCP server, through whole turns."""

import json

import pytest

from muxdesk.conversation import events
from muxdesk.protocol.settings.tables import McpServerConfig
from tests.support.driver import ONE_PER_PROTOCOL
from tests.support.mcp_server import config
from tests.support.repositories import make_repository
from tests.support.sdk_servers import INSTRUCTIONS, serving
from tests.support.strict_server import Answer, Call


def calling(name):
    return Answer(reasoning="Next step.", calls=[Call(f"mcp__{name}")])


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_tool_added_in_mid_turn_is_in_the_next_request(driver, server, model):
    await driver.service.mcp.add_server("small", config("--grows"))
    session_id = await driver.session(model, mcp_servers=("small",))
    server.script(calling("small__grow"), calling("small__grown"), Answer("Done."))
    assert (await driver.say(session_id)).outcome == "done"

    assert ["small__grown" in str(each.body["tools"]) for each in server.requests] == [
        *(False, True, True)
    ]
    assert [result.status for result in driver.results(session_id)] == ["ok", "ok"]
    assert "New: small grown." in driver.seen(events.Alert)[0].text


@pytest.mark.parametrize("somebody_is_there", [True, False])
async def test_instructions_reach_the_model_and_a_form_the_user(driver, server, somebody_is_there):
    service = driver.service
    service.core.answers_questions = somebody_is_there
    with serving() as shop:
        await service.mcp.add_server("shop", McpServerConfig(url=shop.url))
        session_id = await driver.session(mcp_servers=("shop",))
        server.script(calling("shop__order"), Answer("Done."))
        await driver.begin(session_id)
        for field, answer in {"Size": "small", "Count": "3"}.items() if somebody_is_there else ():
            asked = await driver.next(events.QuestionAsked, lambda e, f=field: f in e.question.text)
            await service.chat.answer_question(session_id, asked.question.id, answer)
        await driver.ended(session_id)

    assert INSTRUCTIONS in server.requests[0].system
    assert ("3 small" in driver.results(session_id)[0].content) == somebody_is_there


async def test_a_projects_server_works_on_the_chats_worktree(driver, server, tmp_path):
    repo = make_repository(tmp_path / "repo", {"a": ""})
    await driver.service.mcp.add_server("small", config(cwd=str(repo)))
    session_id = await driver.session(folder=repo, worktree="clean", mcp_servers=("small",))
    server.script(calling("small__where"), Answer("Done."))
    await driver.say(session_id)

    folder = (await driver.service.sessions.get(session_id)).folder
    assert json.loads(driver.results(session_id)[0].content)["cwd"] == folder
