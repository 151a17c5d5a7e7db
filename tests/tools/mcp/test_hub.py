import asyncio
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Alert
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.mcp import hub as hub_module
from muxdesk.tools.mcp import server as server_module
from muxdesk.tools.permissions import Denied
from tests.support.driver import until
from tests.support.mcp_server import PIXEL, config
from tests.support.shell_session import Unattended


def alive(pids):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, pids))


def alerts(desk):
    return [event.text for event in desk.events if isinstance(event, Alert)]


async def where(desk):
    return json.loads((await desk.call("where")).content)


def text(content):
    return {"type": "text", "text": content}


async def test_a_server_runs_in_the_folder_with_its_variables_and_without_provider_keys(
    desk, hub, enable, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setenv("MY_TOKEN", "t0ken")
    assert len(await enable(small=config(env={"TOKEN": "${MY_TOKEN}"}))) == 6
    found = await where(desk)
    assert (found["cwd"], found["TOKEN"], found["OPENAI_API_KEY"]) == (
        str(desk.folder),
        "t0ken",
        None,
    )
    status = hub.status("small")
    assert (status.state, status.stderr) == ("running", f"ready {found['pids'][0]}")
    await hub.close()
    assert alive(found["pids"]) == []


async def test_a_call_needs_approval_and_arrives_under_the_servers_own_names(desk, enable):
    spec = next(spec for spec in await enable(small=config()) if "echo" in spec.name)
    (parameter,) = spec.parameters["properties"]
    result = await desk.call(spec.name.split("__")[2], **{parameter: "x"})
    assert json.loads(result.content) == {"$filter": "x"}
    assert desk.asked[0].title == "Call notes/echo.v2 on small?"
    with pytest.raises(MuxdeskError, match="surrogate"):
        await desk.call("where", text="\ud83d")
    desk.answer = "deny"
    with pytest.raises(Denied):
        await desk.call("die")


async def test_results_keep_errors_images_and_structure_and_large_ones_are_filtered(desk, enable):
    await enable(small=config())

    async def answer(*content, **more):
        return await desk.call("answer", result={"content": list(content), **more})

    refused = await desk.call("refuse")
    assert (refused.status, refused.content.strip()) == ("error", "No such ticket")
    assert (await answer(text("bad"), isError=True)).status == "error"
    assert (await answer()).content == "[No output]"
    assert json.loads((await answer(structuredContent={"n": 1})).content) == {"n": 1}
    odd = await answer(text("kept"), {"type": "chart", "x": 1})
    assert odd.content.strip() == 'kept\n{"type": "chart", "x": 1}'
    for value, shown in (({"n": 1}, '{"n":1}'), ({"result": "hi"}, "hi"), ({"result": [1]}, "1")):
        assert (await answer(text(shown), structuredContent=value)).content.strip() == shown

    image = {"type": "image", "mimeType": "image/png", "data": PIXEL}
    mixed = await answer(
        image, {**image, "data": "AAAA"}, {**image, "type": "audio", "mimeType": "audio/wav"}
    )
    assert [(each.media_type, each.data) for each in mixed.images] == [("image/gif", PIXEL)]
    assert "image cannot be shown" in mixed.content
    assert Path(re.search(r"audio/wav.* as (.*)\]", mixed.content)[1]).read_bytes()[:3] == b"GIF"

    rows = [{"id": n, "state": "ok"} for n in range(3000)]
    rows[1500]["state"] = "ERROR: disk quota exceeded"
    large = await answer(text(json.dumps(rows)))
    assert "disk quota exceeded" in large.content
    assert len(large.content) < 7000
    assert large.outputs[0].method == "ranker"
    assert json.loads(desk.home.find_log(large.log_id).read_text()) == rows


async def test_a_server_that_dies_gives_an_error_and_comes_back_with_the_same_tools(
    desk, hub, enable
):
    specs = await enable(small=config())
    first = (await where(desk))["pids"]
    with pytest.raises(MuxdeskError, match=r"(?s)It exited.*out of memory"):
        await desk.call("die")
    assert (alive(first), hub.status("small").state) == ([], "failed")
    assert await enable(small=config()) == specs
    second = (await where(desk))["pids"]
    psutil.Process(second[0]).kill()
    await until(lambda: hub.status("small").state == "failed")
    await hub.restart("small", desk.settings)
    assert repr(await enable(small=config())) == repr(specs)


async def test_odd_tools_cost_no_others(desk, enable):
    await enable(small=config("--odd"))
    assert desk.tools.keys() >= {"where", "die", "empty", "union", "broken", "bare"}
    assert json.loads((await desk.call("union", b=1)).content) == {"b": 1}


async def test_a_server_that_exits_on_the_new_greeting_gets_the_old_one_from_then_on(desk, enable):
    assert await enable(old=config("--legacy"))
    later = hub_module.McpHub(desk.home, desk.events.append)
    assert await later.tools(desk.session, desk.settings, Unattended())
    assert "expected an initialize" not in later.status("old").stderr
    await later.close()
    assert not alerts(desk)


async def test_a_stop_ends_the_call_and_removal_ends_the_server_for_good(desk, hub, enable):
    await enable(small=config())
    pids = (await where(desk))["pids"]
    stopped, waiting = (asyncio.create_task(desk.call("hang")) for _ in range(2))
    await until(lambda: "hanging" in hub.status("small").stderr)
    stopped.cancel()
    with pytest.raises(asyncio.CancelledError):
        await stopped
    await hub.remove("small")
    for call in (waiting, desk.call("where")):
        with pytest.raises(MuxdeskError, match="removed"):
            await call
    await until(lambda: not alive(pids))


@pytest.mark.parametrize(
    ("server", "why"),
    [
        (McpServerConfig("no-such-program"), "no-such-program"),
        (McpServerConfig("sh", ("-c", "echo bad token >&2")), "bad token"),
        (config(env={"TOKEN": "${NOT_SET}"}), "${NOT_SET} has no value"),
        (config(env={"TOKEN": "{env:NOT_SET}"}), "{env:NOT_SET} has no value"),
        (config(env={"TOKEN": "{file:~/token}"}), "is not supported"),
        (config(cwd="gone"), "does not exist"),
        (McpServerConfig(), "a command or a url"),
    ],
)
async def test_a_server_that_cannot_start_is_announced_once_with_the_cause(
    desk, hub, enable, server, why
):
    assert await enable(broken=server) == await enable(broken=server) == []
    (alert,) = alerts(desk)
    assert why in alert
    assert hub.status("broken").state == "failed"


async def test_a_server_that_never_greets_is_given_up_on(desk, hub, enable, monkeypatch):
    monkeypatch.setattr(server_module, "START_SECS", 0.3)
    assert await enable(mute=config("--mute", desk.session.id)) == []
    assert "did not start within" in alerts(desk)[0]

    def commands():
        return (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))

    await until(lambda: all(desk.session.id not in command for command in commands()))


async def test_sessions_share_a_server_until_the_last_one_lets_go(desk, hub, enable):
    await enable(small=config())
    first, pids = desk.session.id, (await where(desk))["pids"]
    desk.update(id="ses_second")
    await enable(small=config())
    await hub.release(first)
    assert (await where(desk))["pids"][0] == pids[0]
    await enable(small=config("--changed"))
    await until(lambda: not alive(pids))
    pids = (await where(desk))["pids"]
    await enable()
    await until(lambda: not alive(pids))


async def test_more_tools_than_providers_take_are_cut_with_a_warning(desk, enable, monkeypatch):
    monkeypatch.setattr(hub_module, "MAX_TOOLS", 4)
    assert len(await enable(small=config())) == 4
    assert "6 tools" in alerts(desk)[0]


async def test_a_server_that_is_not_enabled_is_not_started(desk, hub):
    settings = replace(desk.settings, mcp={"small": config()})
    assert await hub.tools(desk.session, settings, Unattended()) == []
    assert hub.status("small").state == "stopped"


APP = """
import asyncio, sys
from muxdesk.base.home import Home
from muxdesk.storage.keys import KeyStore
from muxdesk.tools.mcp.hub import Memory, Server
from muxdesk.tools.mcp.caller import Caller
from tests.support.mcp_server import config
assert "mcp" not in sys.modules

async def main():
    memory, caller = Memory(Home.from_environment(), KeyStore()), Caller()
    server = Server("small", config(), config(cwd="."), (), memory, lambda: None)
    for tool in ("where", "hang"):
        reply = await server.send(lambda link: link.call(tool, {}, caller), caller)
        print(reply.text, flush=True)

asyncio.run(main())
"""


async def test_the_sdk_loads_on_demand_and_no_server_outlives_a_killed_app(pytestconfig):
    command = [sys.executable, "-c", APP]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) as app:
        try:
            pids = json.loads(app.stdout.readline())["pids"]
            assert alive(pids) == pids
        finally:
            app.kill()
    await until(lambda: not alive(pids))


async def test_a_variable_can_come_from_the_users_shell(bashrc, desk, enable):
    bashrc.write_text("export MY_TOKEN=t0ken")
    await enable(small=config(env={"TOKEN": "${MY_TOKEN}"}))
    assert (await where(desk))["TOKEN"] == "t0ken"


async def test_an_env_file_reaches_the_server_and_its_secrets_are_masked(desk, hub, enable):
    server = replace(config(), env_file="${workspaceFolder}/.env")
    assert await enable(tools=server) == []
    assert ".env does not exist" in hub.status("tools").problem

    desk.put(".env", "TOKEN=from-the-env-file\nSHOP_AUTH=Hush-hush-42\nREGION=north-by-west")
    await hub.restart("tools", desk.settings)
    await enable(tools=server)
    assert (await where(desk))["TOKEN"].startswith("[masked")
    masked = masker_for(desk.settings).mask("from-the-env-file Hush-hush-42 north-by-west")
    assert re.fullmatch(r"\[.*TOKEN.*\] \[.*SHOP_AUTH.*\] north-by-west", masked)
