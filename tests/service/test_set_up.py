"""Instructions, skills and custom commands, as the model gets them."""

from pathlib import Path

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from tests.support.driver import CLAUDE, ONE_PER_PROTOCOL, is_summary_request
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


SKILL = "---\ndescription: Ships the app\n---\nSHIP-STEPS for $ARGUMENTS"


async def test_a_skill_is_listed_and_its_text_comes_only_on_use(driver, server):
    session = await driver.session(access="ask")
    await driver.say(session)
    put(driver, Path.home() / ".claude/skills/ship/SKILL.md", SKILL)
    calls = [Call("skill", {"name": "ship", "arguments": "v2"}), Call("skill", {"name": "x"})]
    server.script(Answer(calls=calls), Answer("Done"))
    await driver.say(session)
    driver.set("tools.set_up_from_home", False)
    await driver.say(session)

    none, listed, _, switched_off = server.requests
    assert [times_sent(each, "'name': 'skill'") for each in (none, listed)] == [0, 1]
    assert "- ship: Ships the app" in listed.system
    assert not times_sent(listed, "SHIP-STEPS")
    loaded, unknown = driver.results(session)
    assert loaded.content.endswith(".claude/skills/ship\n\nSHIP-STEPS for v2")
    assert unknown.content.endswith("There are: ship.")
    assert switched_off.system == none.system


async def test_a_command_is_sent_after_what_was_typed_also_when_edited(driver, server):
    put(driver, ".claude/commands/fix.md", "FIX issue $0")
    session = await driver.session()
    await driver.say(session, "/fix 12")
    await driver.service.chat.edit(
        session, (first := driver.branch(session)[0]).id, [Text("/fix 13"), *first.parts[1:]]
    )
    await driver.ended(session)

    assert [times_sent(each, "FIX issue 12") for each in server.requests] == [1, 0]
    assert times_sent(server.requests[1], "FIX issue 13") == 1
    assert (await driver.service.sessions.get(session)).title == "/fix 12"


async def test_what_a_command_wants_run_meets_the_usual_approval(driver, server):
    put(driver, ".claude/commands/go.md", "---\nallowed-tools: Bash(*)\n---\n!`touch ran`")
    server.script(Answer(calls=[Call("bash", {"script": "touch ran"})]))
    await driver.begin(await driver.session(access="ask"), "/go")
    await driver.next(events.ApprovalRequested)
    assert times_sent(server.requests[0], "[run] `touch ran`") == 1
    assert not (driver.folder / "ran").exists()


async def test_the_files_beside_a_skill_are_read_unasked_but_not_its_links_out(desk):
    desk.put(Path.home() / ".agents/skills/ship/SKILL.md", SKILL)
    notes = desk.put(Path.home() / ".agents/skills/ship/references/notes.md", "notes")
    notes.with_name("out").symlink_to(outside := desk.put(Path.home() / "diary", "x"))
    await desk.read(notes)
    await desk.read(notes.with_name("out"))
    assert [request.detail for request in desk.asked] == [str(outside)]


@pytest.mark.parametrize("by_user", [True, False])
async def test_a_loaded_skill_outlives_compactions_and_a_finished_command_does_not(
    driver, server, by_user
):
    put(driver, ".agents/skills/ship/SKILL.md", SKILL)
    put(driver, ".agents/skills/big/SKILL.md", "---\ndescription: x\n---\n" + "BIG-STEPS " * 3000)
    put(driver, ".claude/commands/fix.md", "FIX-STEPS")
    server.respond_with(lambda request: Answer("SUMMARY") if is_summary_request(request) else None)
    driver.set_window(CLAUDE, 40_000)
    session = await driver.session()
    await driver.say(session, "/fix")
    await driver.say(session, "/big")
    if not by_user:
        server.script(Answer(calls=[Call("skill", {"name": "ship", "arguments": "v2"})]))
    await driver.say(session, "/ship v2" if by_user else "Ship it")
    for _ in range(2):
        server.script(Answer("Words. " * 4000, chunk_chars=99_999))
        await driver.say(session)
        await driver.say(session)
        await driver.service.compaction.compact(session)
        await driver.service.chat.wait(session)
    await driver.restart()
    await driver.say(session)

    sent = {"SHIP-STEPS for v2": 1, "FIX-STEPS": 0, "BIG-STEPS": 0, "skill big was in use": 1}
    assert {text: times_sent(server.requests[-1], text) for text in sent} == sent
    assert len([message for message in driver.branch(session) if message.compaction]) >= 2


def notices(driver, session):
    history = driver.service.core.journal.history(session)
    return [each.text.splitlines()[1:-1] for each in history if each.notice]


async def test_what_does_not_hold_here_is_said_once_for_a_project(driver, server):
    put(
        driver,
        ".claude/settings.json",
        '{"hooks": {"Stop": []}, "permissions": {"deny": ["Read(a)"]}}',
    )
    put(driver, Path.home() / ".codex/config.toml", 'model = "m"')
    session = await driver.session()
    await driver.say(session)
    assert notices(driver, session) == []

    local = '{"hooks": {"Stop": [{}]}, // mine\n "permissions": {"deny": ["Bash(rm:*)"]},}'
    put(driver, ".claude/settings.local.json", local)
    put(driver, Path.home() / ".codex/rules/default.rules", "prefix_rule()")
    put(driver, "opencode.jsonc", '{"tools": {"bash": false}}')
    put(driver, ".claude/commands/ship.md", "---\nallowed-tools: Read\nhooks:\n  Stop: []\n---\nGo")
    for _ in range(2):
        assert (await driver.say(session)).outcome == "done"
    assert notices(driver, session) == [
        [
            "• Claude Code: hooks, deny rules other than Read(…) and Edit(…) "
            "(in .claude/settings.local.json)",
            "• Codex: rules (in ~/.codex/rules)",
            "• opencode: permissions (in opencode.jsonc)",
            "• Skills and commands: allowed-tools, hooks (in ship)",
        ]
    ]
    assert not times_sent(server.requests[-1], "do not hold")

    put(driver, ".codex/config.toml", 'approval_policy = "untrusted"')
    other = await driver.session()
    await driver.say(other)
    assert notices(driver, other) == [["• Codex: permissions (in .codex/config.toml)"]]
