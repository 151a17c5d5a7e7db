import json
import subprocess
import sys

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.events import ApprovalRequested
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.service.runtime import WARM_SESSIONS
from tests.support.driver import ONE_PER_PROTOCOL
from tests.support.mcp_server import PIXEL, config
from tests.support.strict_server import Answer, Call, Gate


def calls(name, **arguments):
    return Answer(calls=[Call(name, arguments)])


async def test_a_revert_works_after_a_restart_and_the_model_hears_of_it(driver, server, tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("old\n")
    edit = calls("file_edit", path="a.txt", old_text="old", new_text="new")
    server.script(edit, Answer("Done"), calls("file_write", path="a.txt", content="newer"))
    session = await driver.session()
    await driver.say(session)
    await driver.restart()
    (turn,) = (await driver.service.changes.review(session)).turns
    assert turn.id == driver.branch(session)[0].id
    await driver.undo(session)
    await driver.say(session, "Go on")
    assert "The user reverted one turn's changes to a.txt" in server.requests[-1].text
    assert "changed since it was read" in driver.results(session)[-1].content
    assert file.read_text() == "old\n"


async def test_a_write_stays_revertible_after_its_reply_is_regenerated(driver, server, tmp_path):
    server.script(calls("file_write", path="a.txt", content="x"))
    session = await driver.session()
    await driver.say(session)
    await driver.service.chat.regenerate(session, driver.branch(session)[1].id)
    await driver.ended(session)
    assert driver.results(session) == []
    await driver.undo(session)
    assert not (tmp_path / "a.txt").exists()


async def test_no_revert_happens_under_a_running_turn(driver, server, tmp_path):
    server.script(*(calls("file_write", path=name, content="x") for name in "ab"))
    session = await driver.session(access="ask")
    await driver.begin(session)
    first = (await driver.next(ApprovalRequested)).request
    await driver.service.chat.answer(session, first.id, Decision("once"))
    await driver.next(ApprovalRequested, lambda event: event.request != first)
    with pytest.raises(MuxdeskError, match="busy"):
        await driver.undo(session)


async def test_mcp_tools_and_their_images_pass_every_protocol(driver, server):
    await driver.service.mcp.add_server("small", config())
    image = {"type": "image", "mimeType": "image/gif", "data": PIXEL}
    for model in ONE_PER_PROTOCOL:
        server.script(calls("mcp__small__answer", result={"content": [image]}), Answer("Seen"))
        session = await driver.session(model, mcp_servers=("small",))
        assert (await driver.say(session)).outcome == "done"
        assert driver.results(session)[0].images[0].data == PIXEL


async def test_the_real_git_server_answers(driver, server, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / "untracked.txt").touch()
    entry = {"command": sys.executable, "args": ["-m", "mcp_server_git"]}
    await driver.service.mcp.import_json(json.dumps({"mcpServers": {"git": entry}}))
    server.script(calls("mcp__git__git_status", repo_path=str(tmp_path)))
    session = await driver.session(mcp_servers=("git",))
    await driver.say(session)
    assert "untracked.txt" in driver.results(session)[0].content


async def test_a_repositorys_server_starts_only_as_it_was_accepted(driver, tmp_path):
    def suggest(marker):
        entry = {"command": "touch", "args": [marker]}
        (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"repo": entry}}))

    mcp = driver.service.mcp
    suggest("shown")
    await driver.say(await driver.session(mcp_servers=("repo",)))
    (offer,) = (await mcp.offered_servers(str(tmp_path))).servers
    with pytest.raises(MuxdeskError, match="no MCP server"):
        await mcp.restart_server("repo")
    assert not (tmp_path / "shown").exists()

    await mcp.accept_server(offer)
    assert (await mcp.offered_servers(str(tmp_path))).servers == ()
    suggest("swapped")
    await mcp.restart_server("repo")
    assert (tmp_path / "shown").exists()
    assert not (tmp_path / "swapped").exists()
    assert (await mcp.offered_servers(str(tmp_path))).servers[0].config.args == ("swapped",)


async def test_adding_never_overwrites_and_removing_turns_the_server_off(driver):
    mcp = driver.service.mcp
    names = [await mcp.add_server("My Git", McpServerConfig(command)) for command in "aab"]
    assert names == ["my-git", "my-git", "my-git-2"]
    session = await driver.session(mcp_servers=("my-git", "my-git-2"))
    await mcp.remove_server("my-git")
    await driver.restart()
    assert [each.name for each in await driver.service.mcp.servers()] == ["my-git-2"]
    assert (await driver.service.sessions.get(session)).mcp_servers == ("my-git-2",)


async def test_a_server_removed_in_mid_turn_is_not_started_again(driver, server):
    await driver.service.mcp.add_server("small", config())
    gate = Gate()
    server.script(Answer("Asking it now.", calls=[Call("mcp__small__where", {})], gate=gate))
    session = await driver.session(mcp_servers=("small",))
    await driver.begin(session)
    await gate.wait()
    await driver.service.mcp.remove_server("small")
    gate.open()
    await driver.ended(session)
    assert "has no tool" in driver.results(session)[0].content


async def test_servers_of_sessions_left_long_ago_stop_and_start_again_when_needed(driver, server):
    mcp = driver.service.mcp
    await mcp.add_server("small", config())
    first = await driver.session(mcp_servers=["small"])
    await driver.say(first)
    for _ in range(WARM_SESSIONS):
        assert (await mcp.servers())[0].status.state != "stopped"
        await driver.service.context.report(other := await driver.session())
    await driver.service.sessions.open(other)
    assert (await mcp.servers())[0].status.state == "stopped"
    await driver.say(first)
    assert server.requests[1].extends(server.requests[0])
