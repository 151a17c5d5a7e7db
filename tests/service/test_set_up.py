"""Instructions, skills and custom commands, as the model gets them."""

import pytest

from tests.support.driver import ONE_PER_PROTOCOL
from tests.support.strict_server import Answer, Call


def put(driver, name, text):
    path = driver.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def times_sent(request, text):
    return str(request.body).count(text)


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_subfolders_instructions_come_once_and_leave_the_prompt_alone(
    driver, server, model
):
    put(driver, "api/AGENTS.md", "API-RULES")
    put(driver, "api/a.py", "x = 1")
    put(driver, "web app/CLAUDE.md", "WEB-RULES")
    session = await driver.session(model)
    read = Answer(calls=[Call("file_read", {"path": "api/a.py"})], reasoning="Hm")
    server.script(
        read, Answer(calls=[Call("bash", {"script": "cd 'web app' && ls"})]), Answer("Done")
    )
    server.script(read, Answer("Done"))
    for _ in range(2):
        assert (await driver.say(session)).outcome == "done"

    assert [times_sent(each, "API-RULES") for each in server.requests] == [0, 1, 1, 1, 1]
    assert [times_sent(each, "WEB-RULES") for each in server.requests] == [0, 0, 1, 1, 1]
    assert len({each.system for each in server.requests}) == 1
    listed = await driver.service.context.instructions(session)
    assert [file.text for file in listed] == ["API-RULES", "WEB-RULES"]
