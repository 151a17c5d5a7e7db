"""What models are offered, and calls that they write as for other programs."""

import json

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.tokens import text_tokens, tool_tokens
from muxdesk.service.turn_setup import set_up_turn
from muxdesk.tools.registry import TOOLS
from tests.support.driver import CLAUDE, DEEPSEEK, GEMINI, GPT
from tests.support.strict_server import Answer, Call

FAMILIES = (CLAUDE, GPT, DEEPSEEK, GEMINI)
AS_TEXT = Answer('<tool_call>\n{"name": "bash", "arguments": {"script": "ls"}}\n</tool_call>')


async def offer(driver, model=CLAUDE, **options):
    return await set_up_turn(driver.service._runtimes[await driver.session(model, **options)])


def arguments_of(setup, name):
    return set(next(tool for tool in setup.tools if tool.name == name).parameters["properties"])


@pytest.mark.parametrize("model", FAMILIES)
async def test_the_prompt_and_every_tool_fit_3500_tokens(driver, model):
    driver.service.core.answers_questions = True
    driver.set("search.searxng_url", "localhost:8888")
    setup = await offer(driver, model)
    # The skill tool is offered only where there are skills, and some arguments only in git.
    names = {tool.name for tool in setup.tools} | {"skill"}
    assert {tool.name for tool in TOOLS} - names <= (set() if model == GPT else {"apply_patch"})
    whole = tuple(tool.spec for tool in TOOLS if tool.name in names)
    assert text_tokens(setup.system) + tool_tokens(whole) <= 3500


def test_every_argument_is_described():
    def undescribed(schema):
        for name, each in schema.get("properties", {}).items():
            yield from [name] * (not each.get("description"))
            yield from undescribed(each.get("items", {}))

    assert [(t.name, name) for t in TOOLS for name in undescribed(t.spec.parameters)] == []


async def test_nothing_is_offered_that_cannot_work(driver):
    later = {"run_in_background", "wake_on_exit", "wake_on_line"}
    usual = await offer(driver)
    assert later <= arguments_of(usual, "bash") and "read_log" in usual.system
    assert "worktree" not in arguments_of(usual, "task")
    assert "more_edits" not in arguments_of(usual, "file_edit")
    alone = await offer(driver, tools=("bash",))
    assert not later & arguments_of(alone, "bash") and "read_log" not in alone.system
    reader = await offer(driver, GPT, read_only=True)
    assert not {"file_edit", "file_write", "apply_patch"} & {tool.name for tool in reader.tools}
    driver.set("tools.wake_limit", 0)
    assert later & arguments_of(await offer(driver), "bash") == {"run_in_background"}


@pytest.mark.parametrize("model", FAMILIES)
async def test_all_see_the_real_tool_and_every_provider_takes_the_history(driver, server, model):
    calls = [
        Call("Write", {"file_path": "a", "content": "one\n"}),
        Call("shell", {"command": ["bash", "-lc", "cat a > b"], "description": "\ud83d"}),
        Call("Bash", {"command": "ls", "cmd": "pwd"}),
    ]
    server.script(Answer(reasoning="Hm.", calls=calls))
    session = await driver.session(model)
    assert (await driver.say(session)).outcome == "done"
    parts = [event.part for event in driver.seen(events.ReplyDelta)]
    assert {part.name for part in parts if part.kind == "tool_call"} == {"file_write", "bash"}
    stored = [call for message in driver.branch(session) for call in message.calls]
    assert json.loads(stored[0].arguments) == {"path": "a", "content": "one\n"}
    results = [(each.name, each.status) for each in driver.results(session)]
    assert results == [("file_write", "ok"), ("bash", "ok"), ("Bash", "error")]
    for other in FAMILIES:
        await driver.switch(session, other)
        assert (await driver.say(session)).outcome == "done"
    assert len(server.requests) == 2 + len(FAMILIES)


async def test_what_an_alias_changed_can_be_undone(driver, server, tmp_path):
    driver.folder = tmp_path / "project"
    driver.folder.mkdir()
    server.script(Answer(calls=[Call("exec_command", {"cmd": "echo hi > made"})]))
    await driver.say(session := await driver.session())
    assert (driver.folder / "made").exists()
    await driver.undo(session)
    assert not (driver.folder / "made").exists()


@pytest.mark.parametrize(
    ("options", "status"),
    [({"access": "plan"}, "denied"), ({"tools": ("file_read",)}, "error")],
)
async def test_an_alias_gets_round_no_mode_and_no_switch(driver, server, options, status):
    write = Call("Write", {"file_path": "made", "content": "x"})
    escalated = {"cmd": "touch made", "sandbox_permissions": "require_escalated"}
    server.script(Answer(calls=[write, Call("exec_command", escalated)]))
    await driver.say(session := await driver.session(**options))
    assert [each.status for each in driver.results(session)] == [status, status]
    assert not (driver.folder / "made").exists()


@pytest.mark.parametrize("model", (CLAUDE, GPT, DEEPSEEK))
async def test_a_call_written_as_text_is_explained_to_the_model(driver, server, model):
    server.script(AS_TEXT, Answer(reasoning="Oh.", calls=[Call("bash", {"script": "echo hi"})]))
    assert (await driver.say(await driver.session(model))).outcome == "done"
    first, second, third = server.requests
    assert "as text" not in first.text and "wrote a tool call as text" in second.text
    assert third.extends(second) and "hi" in third.results[0]


async def test_a_model_that_keeps_writing_calls_as_text_fails_the_turn(driver, server):
    server.respond_with(lambda request: AS_TEXT)
    ended = await driver.say(await driver.session(DEEPSEEK))
    assert "wrote a tool call as text" in ended.failure.message
    assert len({request.text for request in server.requests}) == len(server.requests) == 3


@pytest.mark.parametrize("model", (CLAUDE, GPT))
async def test_a_patch_shows_in_changes_and_is_undone_whole(driver, server, tmp_path, model):
    folder = driver.folder = tmp_path / "project"
    (folder / "sub").mkdir(parents=True)
    files = {"a": "a\n", "gone": "g\n", "sub/run": "r\n", "sub/AGENTS.md": "Use tabs."}
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "sub/run").chmod(0o750)
    patch = (
        "*** Begin Patch\n*** Update File: a\n@@\n-a\n+A\n*** Delete File: gone\n"
        "*** Add File: new/n\n+n\n*** Update File: sub/run\n*** Move to: sub/go\n*** End Patch"
    )
    server.script(Answer(calls=[Call("bash", {"script": f"apply_patch <<'EOF'\n{patch}\nEOF"})]))
    await driver.say(session := await driver.session(model))
    assert ("apply_patch" in server.requests[0].tools) == (model == GPT)
    assert "Use tabs." in server.requests[1].text
    await driver.restart()
    (result,) = driver.results(session)
    assert (result.name, len(result.changes)) == ("apply_patch", 5)
    assert {"a", "gone", "new/n", "sub/go"} <= set(await driver.diffs(session))
    await driver.undo(session)
    found = {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}
    assert found == files and not (folder / "new").exists()
    assert (folder / "sub/run").stat().st_mode & 0o777 == 0o750


async def test_a_call_that_a_local_server_swallowed_is_explained_to_the_model(driver, server):
    server.script(Answer(events=[{"done": True, "prompt_eval_count": 900, "eval_count": 30}]))
    assert (await driver.say(await driver.session("ollama:qwen3"))).outcome == "done"
    assert "a tool that does not exist" in server.requests[1].text
