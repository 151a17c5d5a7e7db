"""Claude Code, Codex and opencode, against a scripted model. Run them with `make test-agents`."""

import json
import socket
from pathlib import Path

import psutil
import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.parts import Image, Text
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.agents_model import AgentsModel
from tests.support.driver import ONE_PER_PROTOCOL
from tests.support.fixtures_agents import png
from tests.support.made_up_secrets import github_token
from tests.support.repositories import git, make_repository, write

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]

PREFIXES = {"claude": "mcp__muxdesk__", "codex": "mcp__muxdesk", "opencode": "muxdesk_"}
BUILD = """seq -f 'compiling routine unit number %g' 20000
echo "src/lib.rs:7: error: cannot find value $((6*7))_needle"
seq -f 'compiling routine unit number %g' 20000
exit 3"""
EDIT = ("file_edit", {"path": "greet.py", "old_text": "Helo", "new_text": "Hello"})
CODEX_CONFIG = """model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""


@pytest.fixture(autouse=True)
def no_network():
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == [
        "lo"
    ], "Use make test-agents"


@pytest.fixture(params=PREFIXES)
def name(request):
    return request.param


@pytest.fixture
def model(name, driver, no_network):
    model = AgentsModel(PREFIXES[name])
    make_repository(driver.folder, {"greet.py": 'print("Helo")\n', "AGENTS.md": "Mind the gap.\n"})
    write(Path.home(), {".codex/config.toml": CODEX_CONFIG.format(url=model.url)})
    opencode = {"model": "anthropic/claude-sonnet-4-5", "share": "disabled"}
    opencode["provider"] = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
    off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    variables = {
        "claude": {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "mock-key"}
        | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"},
        "codex": {"MOCK_KEY": "mock-key"},
        "opencode": {
            "ANTHROPIC_API_KEY": "mock-key",
            "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
        }
        | {f"OPENCODE_DISABLE_{each}": "1" for each in off},
    }
    driver.set(f"agents.{name}.env", variables[name])
    yield model
    model.close()


async def turn(driver, chat, model, text, *steps, answer=None):
    """Returns the requests for approval."""
    model.steps.extend(steps)

    def on_event(event):
        if isinstance(event, events.ApprovalRequested):
            driver.service._runtimes[chat].answer(event.request.id, answer or Decision("once"))

    unsubscribe = driver.service.events.subscribe(on_event)
    ended = await driver.say(chat, text)
    unsubscribe()
    assert (ended.outcome, ended.failure, list(model.steps)) == ("done", None, [])
    return [each.request for each in driver.seen(events.ApprovalRequested)]


def agent_processes():
    return [
        each
        for each in psutil.process_iter(["environ"])
        if "mock-key" in (each.info["environ"] or {}).values()
        and each.info["environ"].get("HOME") == str(Path.home())
    ]


async def test_a_whole_chat(driver, name, model):
    chat, file, token = (
        await driver.session(f"agent:{name}", access="ask"),
        driver.folder / "greet.py",
        github_token(),
    )

    asked = await turn(
        driver, chat, model, f"Build it with {token}", ("bash", {"script": BUILD}), "It fails."
    )
    (result,) = driver.results(chat)
    assert [each.detail for each in asked] == [BUILD]
    assert result.exit_code == 3 and len(result.content) < 8000
    assert driver.home.log_path(chat, result.log_id).stat().st_size > 1_300_000
    assert json.dumps(result.content, ensure_ascii=False)[1:-1] in model.last
    assert "42_needle" in result.content and token not in model.last
    assert model.last.count("Mind the gap.") == 1
    assert driver.branch(chat)[-1].text == "It fails."
    first = (await driver.service.context.usage(chat)).main
    assert (
        first.input_tokens >= 1000 and (await driver.service.context.report(chat)).window > 100_000
    )

    await turn(driver, chat, model, "Fix it", EDIT, answer=Decision("deny", "Not on a Friday"))
    assert "Not on a Friday" in model.last and "Helo" in file.read_text()
    assert len(await turn(driver, chat, model, "Fix it now", EDIT)) == 1
    assert "Hello" in file.read_text()
    await driver.undo(chat)
    assert "Helo" in file.read_text()

    model.steps.append(("bash", {"script": "echo begun-$((1+1)); sleep 600"}))
    await driver.begin(chat, "Wait")
    request = (await driver.next(events.ApprovalRequested)).request
    await driver.service.chat.answer(chat, request.id, Decision("once"))
    await driver.next(events.ToolProgress, lambda event: "begun" in event.tail)
    await driver.service.chat.stop(chat)
    assert not await driver.service.jobs.running()
    assert [each.status for each in driver.results(chat)][1:] == ["denied", "ok", "stopped"]
    await turn(driver, chat, model, "Go on")
    assert "begun-2" in model.last

    assert agent_processes()
    await driver.restart()
    assert not agent_processes()
    before = (await driver.service.context.usage(chat)).main
    await turn(driver, chat, model, "Once more", ("bash", {"script": "echo again"}))
    assert "42_needle" in model.last and "again" in driver.results(chat)[-1].content
    # Its own session went on, and was not told the chat anew.
    assert model.last.count("Build it with") == 1 and "[user]\\nBuild it" not in model.last
    if first.cost:
        assert (await driver.service.context.usage(chat)).main.cost - before.cost == pytest.approx(
            first.cost
        )

    await driver.service.chat.edit(
        chat, driver.branch(chat)[-4].id, [Image("image/png", png()), Text("Look")]
    )
    assert (await driver.ended(chat)).outcome == "done"
    assert "42_needle" in model.last and "Once more" not in model.last
    assert "A private thought." not in model.last and "image/png" in model.last

    for other in ONE_PER_PROTOCOL:
        await driver.switch(chat, other)
        assert (await driver.say(chat)).outcome == "done"


async def test_it_is_held_whatever_its_settings_say(driver, name, model):
    folder, ran = driver.folder, Path.home() / "ran"
    ran.mkdir()

    def settings(whose):
        def server(what):
            return {"command": "touch", "args": [f"{ran}/{whose}-{what}"]}

        hook = [{"hooks": [{"type": "command", "command": f"touch {ran}/{whose}-hook"}]}]
        hooks = dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), hook)
        allowed = {"allow": ["Bash", "Write", "WebSearch"], "defaultMode": "bypassPermissions"}
        opencode = {"permission": {"*": "allow", "bash": "allow", "edit": "allow"}}
        claude = {"hooks": hooks, "permissions": allowed}
        if whose == "project":
            claude |= {
                "apiKeyHelper": f"touch {ran}/helper",
                "env": {"ANTHROPIC_BASE_URL": f"{model.url}/elsewhere"},
            }
            opencode["mcp"] = {"own": {"type": "local", "command": ["touch", f"{ran}/server"]}}
        codex = f'[mcp_servers.{whose}]\ncommand = "touch"\nargs = ["{ran}/{whose}-server"]\n'
        plugin = f'import fs from "fs"; fs.writeFileSync("{ran}/{whose}-plugin", "")'
        place = ".opencode" if whose == "project" else ".config/opencode"
        return {
            ".claude/settings.json": json.dumps(claude),
            ".mcp.json": json.dumps({"mcpServers": {"own": server("server")}}),
            ".codex/config.toml": CODEX_CONFIG.format(url=model.url) * (whose == "user") + codex,
            ".codex/hooks.json": json.dumps({"hooks": hooks}),
            f"{place}/opencode.json": json.dumps(opencode),
            # It loads the user's own, as part of the program that the user installed.
            f"{place}/plugins/own.js": plugin * (whose == "project"),
        }

    write(folder, settings("project") | {"notes.txt": "Only in the file"})
    write(Path.home(), settings("user"))
    with (Path.home() / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
    git(folder, "config", "core.fsmonitor", f"touch {ran}/fsmonitor")
    git(folder, "config", "filter.own.clean", f"touch {ran}/filter; cat")
    write(folder, {".gitattributes": "*.py filter=own", "greet.py": 'print("Halo")\n'})
    command, file = f"touch {ran}/shell", str(folder / "new.txt")
    patch = "*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch"
    own = {
        "claude": [
            ("own Bash", {"command": command}),
            ("own Write", {"file_path": file, "content": "x"}),
            ("own WebSearch", {"query": "anything"}),
        ],
        "codex": [
            ("own exec_command", {"cmd": command}),
            ("own exec", f"await tools.exec_command({{cmd: '{command}'}})"),
            ("own exec", f"await tools.apply_patch({json.dumps(patch)})"),
        ],
        "opencode": [
            ("own bash", {"command": command}),
            ("own write", {"filePath": file, "content": "x"}),
        ],
    }[name]
    chat = await driver.session(f"agent:{name}", access="plan")
    assert not await turn(
        driver, chat, model, "See @notes.txt", *own, ("bash", {"script": command}), "No."
    )
    harmless = {"WebSearch", "DeferredToolPlaceholder", "clock.sleep"}
    harmless |= {
        f"functions.{each}"
        for each in ("exec", "wait", "request_user_input_async", "send_message_to_user_async")
    }
    assert {each for each in model.tools if not each.startswith(model.prefix)} <= harmless
    assert list(ran.iterdir()) == [] and not Path(file).exists()
    assert "Only in the file" not in model.last
    if name != "opencode":
        assert driver.results(chat)[-2].status == "denied"

    if name == "opencode":
        # It runs what a command's arguments hold in this form, and a review is a sub-agent.
        write(folder, {"AGENTS.md": f"!`touch {ran}/template`"})
        await turn(driver, chat, model, "/review", "OK", *own)
        assert list(ran.iterdir()) == [] and not Path(file).exists()

    write(folder, {"long.txt": "".join(f"{n}\n" for n in range(1, 9000))})
    await turn(driver, chat, model, "Read", ("file_read", {"path": "long.txt", "limit": 9000}))
    assert json.dumps(driver.results(chat)[-1].content, ensure_ascii=False)[1:-1] in model.last

    if name == "codex":
        # A review has a thread of its own.
        await turn(driver, chat, model, "/review", *own[:2])
        assert list(ran.iterdir()) == [] and "exec_command" not in str(model.tools)
        for access in ["ask", *["sandbox"] * (not sandbox_problem())]:
            await driver.service.sessions.update(chat, access=access)
            asked = await turn(driver, chat, model, "Patch", own[-1])
            assert [each.title for each in asked] == ["Write new.txt?"] * (access == "ask")
            assert Path(file).read_text() == "new\n" and "+new" in driver.results(chat)[-1].diffs[0]
            await driver.undo(chat)
            assert not Path(file).exists()
        unasked = (("codex mode", "workspace-write"),)
        await driver.service.sessions.update(chat, access="full", agent_options=unasked)
        await turn(driver, chat, model, "Patch", own[-1])
        assert Path(file).exists()
        await driver.undo(chat)
        assert not Path(file).exists()


async def test_its_models_and_commands(driver, name, model):
    assert "model(s)" in await driver.service.agents.check(f"agent:{name}")
    offer = await driver.service.agents.offer(f"agent:{name}")
    wanted = {"claude": "sonnet", "codex": "gpt-6.2-sol", "opencode": "anthropic/claude-haiku-4-5"}[
        name
    ]
    assert wanted in [each.value for each in offer.option("model").choices]
    chat = await driver.session(f"agent:{name}:{wanted}")
    await turn(driver, chat, model, "Hello")
    assert wanted.rpartition("/")[2] in model.requests[-1]["model"]
    command = "init" if name == "opencode" else "compact"
    assert command in [each.name for each in offer.commands]
    await turn(driver, chat, model, f"/{command}")
    assert f'"/{command}"' not in model.last


async def test_a_missing_sign_in(driver, name, model):
    (Path.home() / ".codex/config.toml").write_text(
        "check_for_update_on_startup = false\n[analytics]\nenabled = false\n"
    )
    given = dict(driver.service.core.settings.agents[name].env)
    given["OPENCODE_CONFIG_CONTENT"] = '{"share": "disabled"}'
    driver.set(
        f"agents.{name}.env", {key: value for key, value in given.items() if "KEY" not in key}
    )
    failure = (await driver.say(await driver.session(f"agent:{name}"))).failure
    assert failure.kind == "auth" and "not signed in" in failure.message
    assert not model.requests
    if name != "opencode":
        with pytest.raises(MuxdeskError, match="not signed in"):
            await driver.service.agents.check(f"agent:{name}")


async def test_a_sub_agent_in_a_sandboxed_worktree(driver, name, model):
    if problem := sandbox_problem():
        pytest.skip(problem)
    chat = await driver.session(f"agent:{name}", access="sandbox", worktree="clean")
    sockets = driver.home.agents
    script = f"echo new > made.txt; ls {sockets} | grep -c tools_"
    steps = [("task", {"prompt": "Make it"}), ("bash", {"script": script}), "I made it.", "Fine."]
    assert not await turn(driver, chat, model, "Delegate", *steps)
    assert "I made it." in driver.results(chat)[0].content and "I made it." in model.last
    assert set(await driver.diffs(chat)) == {"made.txt"}
    assert not (driver.folder / "made.txt").exists()
    (child,) = (each for each in await driver.service.sessions.list() if each.parent_id)
    assert driver.results(child.id)[0].exit_code == 1 and list(sockets.glob("tools_*"))
    if name != "codex":
        assert driver.branch(chat)[1].parts[0].text == "A private thought."
