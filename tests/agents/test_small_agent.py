"""Chats that an ACP agent runs. Starting one is slow, so each test goes through several turns."""

import json

import psutil
import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.parts import Image, Reasoning, Text
from muxdesk.conversation.pdf import opened_pdf
from tests.support.driver import CLAUDE, ONE_PER_PROTOCOL, until
from tests.support.fixtures_agents import AGENT, png, steps
from tests.support.made_up_secrets import anthropic_key, github_token
from tests.support.pdfs import SCAN, make_pdf
from tests.support.repositories import make_repository
from tests.support.strict_server import Answer, Call

BUILD = (
    "seq -f 'compiling unit %g' 20000; echo 'error: no such crate'; seq -f 'unit %g' 9000; false"
)
ONCE = Decision("once")


@pytest.fixture
def agent(driver, small_agent):
    make_repository(driver.folder, {"a.txt": "one\n", ".gitignore": "ignored.txt\n"})
    driver.set("agents.small", small_agent.config())
    return small_agent


def bash(script):
    return ["lent", "bash", {"script": script}]


async def answered(driver, chat, text, decision):
    """Runs a turn, and returns the one request that it made."""
    await driver.begin(chat, text)
    request = (await driver.next(events.ApprovalRequested)).request
    await driver.service.chat.answer(chat, request.id, decision)
    assert (await driver.ended(chat)).outcome == "done"
    assert len(driver.seen(events.ApprovalRequested)) == 1
    return request


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


async def test_lent_calls_are_like_our_own(driver, agent, server, monkeypatch):
    token, key = github_token(), anthropic_key()
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-given-on-purpose")
    driver.set("agents.small.env", {"ITS_KEY": "${OPENAI_API_KEY}"})
    (driver.folder / ".env").write_text(f"TOKEN={token}\n")
    (driver.folder / "AGENTS.md").write_text("Mind the gap.")
    chat = await driver.session(AGENT, access="ask")

    prompt = steps(["think", "Hm, a build."], ["say", "Building."], bash(BUILD))
    request = await answered(driver, chat, f"Use {token}\n{prompt}", Decision("session"))
    _, reply, _, last = driver.branch(chat)
    (result,), got = driver.results(chat), agent.seen("result")[-1]["content"][0]["text"]
    assert request.detail == BUILD
    assert [type(part) for part in reply.parts[:2]] == [Reasoning, Text]
    assert (reply.calls[0].name, result.exit_code, last.text) == ("bash", 1, "Done.")
    assert got == result.content and "error: no such crate" in got and len(got) < 8000
    assert driver.home.log_path(chat, result.log_id).stat().st_size > 400_000
    assert "Mind the gap." in agent.knows and "Access mode: ask" in agent.knows
    (start,) = agent.seen("start")
    assert {"ANTHROPIC_API_KEY", "OPENAI_API_KEY"}.isdisjoint(start["environment"])
    assert start["environment"]["ITS_KEY"] == "sk-given-on-purpose"
    assert start["folder"] != str(driver.folder)

    edit = ["lent", "file_edit", {"path": "a.txt", "old_text": "one", "new_text": "two"}]
    await answered(driver, chat, steps(edit), Decision("deny", "Not yet"))
    assert agent.seen("result")[-1]["isError"] and "Not yet" in str(agent.seen("result")[-1])
    both = ["together", [*bash("cat .env"), False, "Calling "], bash("echo new > b.txt")]
    await answered(driver, chat, steps(edit, both), Decision("once"))
    assert [each.name for each in driver.results(chat)][2:] == ["file_edit", "bash", "bash"]
    assert set(await driver.diffs(chat)) == {"a.txt", "b.txt"}
    await driver.undo(chat)
    assert (driver.folder / "a.txt").read_text() == "one\n"
    assert not (driver.folder / "b.txt").exists()

    plan = {"entries": [{"content": "Look", "priority": "high", "status": "pending"}]}
    picture = {"type": "image", "mimeType": "image/png", "data": png()}
    shows = steps(["send", "plan", plan], ["send", "agent_message_chunk", {"content": picture}])
    await driver.service.chat.send(chat, [Image("image/png", picture["data"]), Text(shows)])
    await driver.ended(chat)
    assert "a.txt" in agent.prompt["text"] and "transcript" not in agent.prompt["text"]
    assert agent.prompt["images"] == len(driver.results(chat)[-1].images) == 1
    assert (await driver.service.sessions.get(chat)).todos[0].content == "Look"
    assert token not in json.dumps([agent.seen("prompt"), agent.seen("result")])
    usage, context = (
        await driver.service.context.usage(chat),
        await driver.service.context.report(chat),
    )
    assert (usage.main.cost, usage.main.input_tokens, usage.main.cached_tokens) == (1.0, 480, 400)
    assert usage.tokens_saved > 100_000
    assert (context.tokens, context.window) == (4000, 50_000)
    with pytest.raises(MuxdeskError, match="keeps its own context"):
        await driver.service.compaction.compact(chat)

    for model in ONE_PER_PROTOCOL:
        await driver.switch(chat, model)
        server.script(Answer(f"Says {model}", reasoning="A private thought."))
        assert (await driver.say(chat)).outcome == "done"
        sent = server.requests[-1].text
        assert "error: no such crate" in sent and "Hm, a build." not in sent.replace(prompt, "")
    await driver.switch(chat, AGENT)
    await driver.say(chat, "Back again")
    assert all(f"Says {model}" in agent.prompt["text"] for model in ONE_PER_PROTOCOL)
    assert "A private thought." not in agent.knows and len(agent.seen("start")) == 1


async def test_own_calls_are_asked_about_shown_and_undone(driver, agent, server):
    chat = await driver.session(AGENT, access="ask")
    write = ["write", "a.txt", "two\n"]

    request = await answered(driver, chat, steps(write), Decision("deny", "Leave it be"))
    assert request.title == "Write a.txt?" and "-one\n+two" in request.detail
    assert "Leave it be" in agent.prompt["text"]
    assert [each.status for each in driver.results(chat)] == ["denied"]

    (driver.folder / "ignored.txt").write_text("mine\n")
    await answered(driver, chat, steps(write, ["write", "ignored.txt", "x\n"]), Decision("session"))
    assert {each["option"] for each in agent.seen("answer")} == {"reject_once", "allow_once"}
    assert "+two" in driver.results(chat)[1].diffs[0]
    await driver.undo(chat)
    assert (driver.folder / "a.txt").read_text() == "one\n"
    assert (driver.folder / "ignored.txt").read_text() == "mine\n"

    # A command with the name of a lent tool is still the agent's own.
    request = await answered(driver, chat, steps(["run", "muxdesk_bash"]), Decision("deny"))
    assert request.detail == "muxdesk_bash"

    ended = await driver.say(chat, steps(["run", "echo x > c.txt", False], ["hang"]))
    assert ended.outcome == "paused" and "without asking" in driver.branch(chat)[-1].text
    await driver.undo(chat)
    assert not (driver.folder / "c.txt").exists()

    bypass = ["send", "current_mode_update", {"currentModeId": "yolo"}]
    assert (await driver.say(chat, steps(bypass, ["hang"]))).outcome == "paused"
    await driver.service.sessions.update(chat, agent_options=(("small mode", "yolo"),))
    await driver.say(chat)
    assert {each["mode"] for each in agent.seen("prompt")} == {"default"}

    await driver.begin(chat, steps(["say", "Waiting."], ["hang"]))
    await driver.next(events.ReplyDelta)
    await driver.service.sessions.update(chat, access="plan")
    assert (await driver.ended(chat)).outcome == "paused"
    prompts = len(agent.seen("prompt"))
    for access in ("plan", "chat"):
        await driver.service.sessions.update(chat, access=access)
        assert "cannot run in" in (await driver.say(chat)).failure.message
    assert len(agent.seen("prompt")) == prompts

    await driver.service.sessions.update(chat, access="ask", model=CLAUDE)
    assert (await driver.say(chat)).outcome == "done"


async def test_calls_in_another_agents_terms(driver, agent):
    chat = await driver.session(AGENT, access="ask")

    # A lent call is one row, whatever the agent calls it.
    script = {"script": "touch b.txt"}
    for shown in (
        {"title": "Make a file", "kind": "execute", "rawInput": script},
        {"title": "Make a file", "kind": "edit", "rawInput": {"arguments": script}},
        {"title": json.dumps(script)},
    ):
        await answered(driver, chat, steps([*bash("touch b.txt"), False, "", shown]), ONCE)
    assert [each.name for each in driver.results(chat)] == ["bash"] * 3

    # What it asks about is not allowed for lack of details, nor by an earlier call's id.
    lent = ["lent", "task_list", {}, True, "muxdesk_", {"toolCallId": "0"}]
    for kind, given, asked in (
        ("execute", {"command": "rm", "args": ["-r", "a b"]}, "rm -r 'a b'"),
        ("read", {"absolute_path": "/elsewhere/x"}, "Read /elsewhere/x, outside"),
        ("search", {"within": "/elsewhere"}, "Call the agent's own"),
        ("move", {"path": "a.txt", "to": "/elsewhere/x"}, "/elsewhere/x"),
        ("think", {"remember": "this"}, "Call the agent's own"),
        ("fetch", {"url": "http://[broken"}, "Call the agent's own"),
    ):
        call = {"toolCallId": "0", "title": "Work", "kind": kind, "rawInput": given}
        request = await answered(driver, chat, steps(lent, ["request", call]), ONCE)
        assert asked in f"{request.title} {request.detail}"

    quoted = {"type": "resource", "resource": {"uri": "file:///a", "text": "Quoted. "}}
    await driver.say(chat, steps(["send", "agent_message_chunk", {"content": quoted}]))
    assert driver.branch(chat)[-1].text == "Quoted. Done."

    (driver.folder / "a.pdf").write_bytes(scan := make_pdf(SCAN))
    reads = steps(["lent", "file_read", {"path": "a.pdf"}])
    with opened_pdf("a.pdf", scan) as pdf:
        await driver.service.chat.send(chat, [pdf.part(1, 1)])
    await driver.ended(chat)
    assert agent.prompt["images"] == 1 and "As pictures: a.pdf" in agent.prompt["text"]
    await driver.say(chat, reads)
    assert [each["type"] for each in agent.seen("result")[-1]["content"]] == ["text", "image"]

    failure = (await driver.say(chat, steps(["fail", -32000, "Out of quota"]))).failure
    assert failure.message == "small failed: Out of quota"

    driver.set("agents.small", agent.config("two-modes"))
    await driver.service.sessions.update(chat, access="full")
    await driver.say(chat)
    assert agent.prompt["mode"] == "build"


async def test_a_preset_is_held_to_plan_mode(driver, agent):
    driver.set("agents.small.preset", "claude")
    chat = await driver.session(AGENT, access="plan")
    for step in (["write", "a.txt", "two\n"], ["run", "rm a.txt"], bash("rm a.txt")):
        await driver.say(chat, steps(step))
        assert not driver.seen(events.ApprovalRequested)
    assert [each.status for each in driver.results(chat)][:2] == ["denied", "denied"]
    assert (driver.folder / "a.txt").read_text() == "one\n"


async def test_it_has_the_history_of_the_branch(driver, agent, server):
    chat = await driver.session(CLAUDE)
    call = Call("bash", {"script": "echo from-$((6*7))"})
    server.script(Answer(reasoning="A private thought.", calls=[call]), Answer("Apples."))
    await driver.say(chat, "First")
    await driver.switch(chat, AGENT)
    await driver.say(chat, "Second")
    assert all(word in agent.knows for word in ("First", "from-42", "Apples.", "Second"))
    assert "A private thought." not in agent.knows

    await driver.restart()
    await driver.say(chat, "Third")
    assert agent.prompt["text"] == "Third" and "Second" in agent.knows
    assert all("A replay." not in each.text for each in driver.branch(chat))

    await driver.service.chat.edit(chat, driver.branch(chat)[-2].id, [Text("Fourth")])
    await driver.ended(chat)
    assert "Third" not in agent.knows and "Second" in agent.knows and "Fourth" in agent.knows

    await driver.service.chat.regenerate(chat, driver.branch(chat)[-1].id)
    await driver.ended(chat)
    assert agent.knows.count("Fourth") == 1 and agent.knows.endswith("Fourth")

    fork = await driver.service.sessions.fork(chat, driver.branch(chat)[-3].id)
    await driver.say(fork.id, "/tidy")
    assert "Fourth" not in agent.knows and "Second" in agent.knows
    assert agent.prompt["text"] == "/tidy"

    await driver.restart()
    for session in agent.seen("session"):
        (agent.state / session["id"]).unlink(missing_ok=True)
    await driver.say(chat, "Sixth")
    assert "/tidy" not in agent.knows and "from-42" in agent.knows and "Fourth" in agent.knows
    await driver.restart()
    assert all(is_gone(each["pid"]) for each in agent.seen("start"))


async def test_models_options_and_commands(driver, agent, server):
    chat = await driver.session("Agent:Small:large", thinking="xhigh")
    choices = (("small speed", "fast"), ("small mode", "yolo"))
    await driver.service.sessions.update(chat, agent_options=choices)
    await driver.say(chat)
    chosen = [agent.prompt[name] for name in ("model", "effort", "mode", "speed")]
    assert chosen == ["large", "high", "yolo", "fast"]
    assert [each.name for each in (await driver.service.agents.offer(AGENT)).commands] == ["tidy"]
    models = {each.id: each for each in await driver.service.agents.models()}
    assert models["agent:small:large"].levels == ("low", "high")

    await driver.switch(chat, AGENT)
    await driver.say(chat, "/tidy up")
    assert (agent.prompt["text"], agent.prompt["model"]) == ("/tidy up", "small")
    await driver.say(chat, "/login")
    assert not agent.prompt["text"].startswith("/") and "Access mode" not in agent.prompt["text"]

    # After its own compaction it is told again how things stand.
    await driver.say(chat, steps(["send", "usage_update", {"used": 10, "size": 50_000}]))
    await driver.say(chat)
    assert "Access mode" in agent.prompt["text"] and "MCP server `muxdesk`" in agent.prompt["text"]

    driver.set("experiments.system1", True)
    await driver.say(chat, steps(bash(BUILD)))
    assert "Choose a model" in driver.results(chat)[-1].outputs[0].failure
    assert "error: no such crate" in driver.results(chat)[-1].content
    driver.set("system1.model", CLAUDE)
    server.script(Answer('{"keep_ranges": [{"start": 20001, "end": 20001}], "keep_kinds": []}'))
    await driver.say(chat, steps(bash(BUILD)))
    assert driver.results(chat)[-1].outputs[0].method == "system1"

    await driver.switch(chat, "agent:small:huge")
    assert "It offers: small, large" in (await driver.say(chat)).failure.message


async def test_stop_and_a_crash_leave_nothing_running(driver, agent):
    chat = await driver.session(AGENT)
    await driver.begin(chat, steps(bash("echo begun-$((1+1)); sleep 600")))
    await driver.next(events.ToolProgress, lambda event: "begun" in event.tail)
    await driver.service.chat.stop(chat)
    assert driver.results(chat)[-1].status == "stopped" and not await driver.service.jobs.running()

    await driver.begin(chat, steps(["run", "exec sleep 600"]))
    await until(lambda: agent.seen("child"))
    assert "begun-2" in agent.prompt["text"] and len(agent.seen("start")) == 1
    await driver.service.chat.stop(chat)
    assert is_gone(agent.seen("child")[-1]["child"])
    assert [each.status for each in driver.results(chat)] == ["stopped", "stopped"]

    failure = (await driver.say(chat, steps(["say", "So far."], ["crash"]))).failure
    assert "exited with code 3" in failure.message and "Out of biscuits" in failure.message
    assert driver.branch(chat)[-1].text == "So far."
    assert is_gone(agent.seen("child")[-1]["child"])


async def test_what_cannot_start_says_why(driver, agent, monkeypatch):
    with pytest.raises(MuxdeskError, match="no agent 'nobody'"):
        await driver.session("agent:nobody")
    chat = await driver.session(AGENT)
    driver.set("agents.small", agent.config("signed-out"))
    failure = (await driver.say(chat)).failure
    assert failure.kind == "auth" and "not signed in" in failure.message

    driver.set(
        "agents.small", {"command": "sh", "args": ["-c", "printf 'x\\nNode.js v20.2.0' >&2"]}
    )
    assert "may need Node 22 or later" in (await driver.say(chat)).failure.message

    # A project cannot supply the program.
    planted = driver.folder / "planted"
    planted.write_text("#!/bin/sh\ntouch ran\n")
    planted.chmod(0o755)
    monkeypatch.chdir(driver.folder)
    monkeypatch.setenv("PATH", ".:/usr/bin:/bin")
    for command in ("planted", "./planted"):
        driver.set("agents.small", {"command": command})
        assert "was not found" in (await driver.say(chat)).failure.message
    statuses = {each.name: each for each in await driver.service.agents.statuses()}
    assert statuses["small"].path == ""
    assert statuses["codex"].path or "\nnpm install -g " in statuses["codex"].problem


def test_the_command_line(muxdesk, small_agent):
    assert muxdesk("config", "agents.small", json.dumps(small_agent.config())).code == 0
    prompt = steps(bash("echo hi"))
    ran = muxdesk("run", "--model", AGENT, "--approve", "all", prompt)
    assert (ran.code, ran.out) == (0, "Done.\n") and "> bash: echo hi" in ran.err
    assert is_gone(small_agent.prompt["pid"])

    muxdesk("config", "agents.absent.command", "no-such-agent")
    lines = [" ".join(line.split()) for line in muxdesk("doctor").out.splitlines()]
    assert "ok agent:small small 1.0 starts with small, of 2 model(s)." in lines
    assert any(line.startswith("FAIL agent:absent The program of absent") for line in lines)
    token = github_token()
    muxdesk("config", "agents.small.env", json.dumps({"ITS_TOKEN": token}))
    assert token not in muxdesk("config").out


async def test_no_commit_message_is_asked_of_an_agent(driver, agent, server):
    chat = await driver.session(AGENT)
    (driver.folder / "a.txt").write_text("two\n")
    assert await driver.service.repository.draft_message(chat, ["a.txt"]) == ""
    assert not server.requests and not agent.seen("start")
