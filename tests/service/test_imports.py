import asyncio
import json
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.codec import to_plain
from muxdesk.conversation.parts import Image, Reasoning, Text, ToolCall
from muxdesk.protocol.errors import StorageError
from muxdesk.service.imports import json_files
from muxdesk.storage.exchange import validation
from tests.support import foreign_chats as foreign
from tests.support.driver import CLAUDE, ONE_PER_PROTOCOL, Driver, is_summary_request
from tests.support.made_up_secrets import github_token, leaks

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


async def imported(driver, path):
    report = await driver.service.imports.add_files([path])
    assert report.problems == ()
    return report.session_ids[0], report


def outline(messages):
    """Each message in a few words."""

    def words(part):
        if isinstance(part, ToolCall):
            return f"{part.name}({json.loads(part.arguments).get('script', '')})"
        if isinstance(part, Image | Reasoning):
            return part.kind
        return part.text if isinstance(part, Text) else getattr(part, "status", part.kind)

    return [f"{each.role}: {' '.join(map(words, each.parts))}".strip() for each in messages]


def everything(driver, session_id):
    return list(driver.service.core.store.all_messages(session_id))


ASKED, FIXED = "user: Fix the build", "assistant: Fixed."
OLD_CODEX = [ASKED, "assistant: reasoning bash(make)", "tool: error", "assistant: bash(ls -l)"]
OLD_CODEX += ["tool: ok", FIXED]
OPENCODE = ["user: Forgotten words", "compaction: What happened", f"{ASKED} image"]
OPENCODE += ["assistant: reasoning bash(make) task()", "tool: error", "tool: ok", FIXED]
# The title, the branch in view, the messages off it, and whether a sub-agent comes along.
EXPECTED = {
    foreign.claude_chat: (
        "The build",
        [
            *(f"{ASKED} image", "assistant: reasoning Looking. bash(make ) file_read()"),
            *("tool: error", "tool: ok", "assistant: file_edit()", "tool: ok", "assistant: task()"),
            *("tool: ok", FIXED, "user: Second try", "assistant: Second branch"),
        ],
        ["user: First try", "assistant: First branch"],
        True,
    ),
    foreign.old_claude_chat: (
        "Counting",
        [
            *("user: Forgotten words", "assistant: task()", "tool: ok", "assistant: Kept words"),
            *("compaction: What happened", "user: Go on", "assistant: unknown_call()", "tool: ok"),
            "assistant: bash(sleep 9)",
        ],
        [],
        True,
    ),
    foreign.codex_chat: (
        "The build",
        [
            *(f"{ASKED} image", "assistant: reasoning bash(make) apply_patch()", "tool: error"),
            *("tool: ok", "assistant: task()", "tool: ok", FIXED),
        ],
        [],
        True,
    ),
    foreign.old_codex_chat: (
        "Fix the build",
        [*OLD_CODEX, "user: Thanks"],
        ["user: A mistake"],
        False,
    ),
    foreign.oldest_codex_chat: ("Fix the build", OLD_CODEX, [], False),
    foreign.opencode_export: ("The build", OPENCODE, [], False),
    foreign.opencode_folders: ("The build", OPENCODE, [], True),
    foreign.opencode_database: ("The build", OPENCODE, [], True),
    foreign.chatgpt_archive: (
        "The build",
        [f"{ASKED} image", "assistant: reasoning python()", "tool: ok", FIXED],
        ["assistant: Another branch"],
        False,
    ),
    foreign.claude_ai_archive: (
        "The build",
        [f"{ASKED} attachment", "assistant: reasoning repl()", "tool: ok", FIXED],
        ["assistant: Another branch"],
        False,
    ),
}


def files_in(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


@pytest.mark.parametrize("write", foreign.EVERY_FORMAT)
async def test_a_chat_arrives_whole_and_once_and_its_files_stay(driver, tmp_path, write):
    path, (title, shown, aside, has_child) = write(tmp_path), EXPECTED[write]
    before = files_in(tmp_path)
    session_id, _ = await imported(driver, path)
    session, branch = await driver.service.sessions.get(session_id), driver.branch(session_id)
    assert outline(branch) == shown
    assert outline(each for each in everything(driver, session_id) if each not in branch) == aside
    assert (session.title, session.created_at, session.folder) == (title, foreign.SECONDS, None)
    for message in branch:
        validation.checked_message(to_plain(message), "A message")
    children = [
        each.details["chat"] for each in driver.results(session_id) if "chat" in each.details
    ]
    spoken = [outline(driver.branch(each)) for each in children]
    assert spoken == [["user: Count lines", "assistant: Two"]] * has_child
    if write is not foreign.old_claude_chat:
        (hit,) = await driver.service.sessions.search("walrus")
        (result,) = driver.service.core.store.message(session_id, hit.message_id).results
        assert driver.home.log_path(session_id, result.log_id).read_text() == "undefined walrus "
    sessions, messages = await driver.service.sessions.list(), everything(driver, session_id)
    _, again = await imported(driver, path)
    assert (again.added, again.updated) == (0, 0)
    assert await driver.service.sessions.list() == sessions
    assert everything(driver, session_id) == messages
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_every_format_goes_on_with_any_model(driver, server, tmp_path, model):
    secret = github_token()
    for write in foreign.EVERY_FORMAT:
        session_id, _ = await imported(driver, write(tmp_path / write.__name__, secret))
        await driver.switch(session_id, model)
        assert (await driver.say(session_id, "And now?")).outcome == "done"
        sent = json.dumps(server.requests[-1].body)
        assert "[masked:" in sent and not leaks(secret, sent)
        assert "Foreign thought" not in sent and "Forgotten words" not in sent
        assert ("Kept words" in sent) == (write is foreign.old_claude_chat)
    assert not server.rejections


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_chat_larger_than_the_window_is_compacted_first(driver, server, tmp_path, model):
    chat, secret = foreign.Claude(), github_token()
    for number in range(25):
        chat.user(f"Step {number} " + "words " * 1000)
        chat.command(f"build {secret}", f"{secret}\n" + "a line of output\n" * 300)
    session_id, _ = await imported(driver, foreign.write_lines(tmp_path / "c.jsonl", chat.records))
    server.context_window = driver.set_window(model, 24_000)
    await driver.switch(session_id, model)
    assert (await driver.say(session_id)).outcome == "done"
    assert sum(map(is_summary_request, server.requests)) > 1 and not server.overflows
    assert not leaks(secret, json.dumps([each.body for each in server.requests]))


@pytest.mark.parametrize("write", [foreign.claude_chat, foreign.codex_chat, foreign.old_codex_chat])
async def test_a_file_that_is_being_written_ends_as_one_import_would(driver, tmp_path, write):
    path = write(tmp_path / "source")
    whole, imports = path.read_bytes(), driver.service.imports
    for end in [*range(100, len(whole), 150), len(whole), len(whole) // 2]:
        path.write_bytes(whole[:end])
        report = await imports.add_files([path])
    assert report.updated == 0 and report.skipped["damaged or unfinished records"] == 1
    path.write_bytes(whole)
    other = await Driver.start(type(driver.home).at(tmp_path / "home"), tmp_path)
    session_id, _ = await imported(other, path)
    assert everything(driver, session_id) == everything(other, session_id)
    assert driver.branch(session_id) == other.branch(session_id)
    assert (await driver.service.sessions.get(session_id)).title == EXPECTED[write][0]
    await other.service.close()


async def test_what_the_user_did_here_stays_when_the_source_grows(driver, tmp_path):
    chat, path = foreign.Claude(), tmp_path / "c.jsonl"
    chat.user("Build it")
    chat.reply(foreign.use("a", "Bash", command="make"))
    session_id, _ = await imported(driver, foreign.write_lines(path, chat.records))
    await driver.service.sessions.update(session_id, title="Mine", model=CLAUDE)
    await driver.say(session_id, "My own words")
    mine = driver.branch(session_id)
    chat.result("a", "Built")
    _, report = await imported(driver, foreign.write_lines(path, chat.records))
    assert (report.updated, report.branched) == (1, 1)
    assert driver.branch(session_id) == mine
    assert (await driver.service.sessions.get(session_id)).title == "Mine"
    page = await driver.service.sessions.page(session_id, 1, 1)
    await driver.service.sessions.switch_branch(session_id, page.entries[0].sibling_ids[1])
    assert driver.results(session_id)[0].content == "Exit code: 0\nBuilt"


@pytest.mark.parametrize("is_purged", [False, True])
async def test_a_deleted_import_comes_back(driver, tmp_path, is_purged):
    session_id, _ = await imported(driver, path := foreign.claude_chat(tmp_path))
    before = await driver.service.sessions.list(), driver.branch(session_id)
    await driver.service.sessions.delete(session_id)
    if is_purged:
        driver.service.core.store.purge_deleted(0)
    assert (await imported(driver, path))[1].added == 1
    assert {*await driver.service.sessions.list()} == {*before[0]}
    assert driver.branch(session_id) == before[1]
    assert driver.home.log_path(session_id, driver.results(session_id)[0].log_id).is_file()


async def test_past_cost_is_shown_but_not_spent_and_rights_do_not_come_along(driver, tmp_path):
    driver.set("tools.access", "full")
    driver.set("usage.chat_limit_usd", 1)
    session_id, report = await imported(driver, foreign.claude_chat(tmp_path, cwd=str(tmp_path)))
    assert report.skipped == {"unknown 'hologram'": 1}
    session, store = await driver.service.sessions.get(session_id), driver.service.core.store
    assert (session.access, session.folder) == ("ask", str(tmp_path))
    program, past = store.usage(session_id).imported
    assert (program, past.cost, past.total_tokens) == ("Claude Code", 12.5, 7 * 1030)
    assert store.spending().total.usage.total_tokens == store.usage(session_id).main.cost == 0
    assert driver.results(session_id)[2].diffs[0].endswith("@@\n-a\n+b\n")
    assert (await driver.say(session_id)).outcome == "done"


async def test_broken_text_images_and_paths_cost_only_themselves(driver, server, tmp_path):
    chat, huge = foreign.Claude(), foreign.PNG_64[:-16] + "A" * 6_000_000 + foreign.PNG_64[-16:]
    chat.user(
        [foreign.text("a\0b \ud83d"), *map(foreign.image, ("???", huge, foreign.PNG_64[:40]))]
    )
    chat.records += [[], 7, {"type": "assistant", "uuid": "x", "message": 3}]
    chat.command("echo \ud83d\0", "c\0d \udc00")
    preview = "<persisted-output>\nToo large. Full output saved to: {}\n\nline 1\n"
    chat.command("make", preview.format("/elsewhere/tool-results/long.txt"))
    chat.command("make", preview.format(tmp_path / "private.txt"))
    (tmp_path / "private.txt").write_text("private")
    foreign.write_lines(tmp_path / "c/tool-results/long.txt", range(1000))
    session_id, report = await imported(
        driver, foreign.write_lines(tmp_path / "c.jsonl", chat.records)
    )
    assert sorted(report.skipped.values()) == [1, 2, 3]
    assert len(driver.branch(session_id)[0].parts[2].data) < 1000
    assert driver.branch(session_id)[0].parts[0].text == "a\ufffdb \ufffd"
    _, long, private = driver.results(session_id)
    assert long.outputs[0].total_lines == 1000 and long.log_id in long.content
    assert "line 1" in driver.home.log_path(session_id, private.log_id).read_text()
    for model in ONE_PER_PROTOCOL:
        await driver.switch(session_id, model)
        assert (await driver.say(session_id)).outcome == "done"


async def test_a_compressed_fork_gets_its_origins_beginning(driver, tmp_path):
    origin = foreign.old_codex_chat(tmp_path)
    origin.with_suffix(".jsonl.zst").write_bytes(zstd.compress(origin.read_bytes()))
    origin.unlink()
    base = {"thread_id": "old", "end_ordinal_exclusive": 12}
    lines = [("response_item", foreign.said("user", "Go on"))]
    fork = foreign.rollout(tmp_path, "fork", lines, history_base=base)
    assert outline(driver.branch((await imported(driver, fork))[0])) == [*OLD_CODEX, "user: Go on"]


@pytest.mark.parametrize("has_index", [True, False])
async def test_a_database_in_use_is_read_with_its_log_and_left_alone(driver, tmp_path, has_index):
    path = foreign.opencode_database(tmp_path / "live")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE session SET title = 'Only in the log'")
        if not has_index:
            shutil.copytree(path.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
            path = tmp_path / "copy" / path.name
        before = files_in(path.parent)
        session_id, _ = await imported(driver, path)
        after = files_in(path.parent)
    assert after.keys() == before.keys() and after[path] == before[path]
    assert (await driver.service.sessions.get(session_id)).title == "Only in the log"


async def test_a_wildcard_brings_no_sub_agent_twice(driver, tmp_path):
    foreign.claude_chat(tmp_path), foreign.codex_chat(tmp_path), foreign.opencode_folders(tmp_path)
    patterns = ("chat.jsonl", "agent-*.jsonl", "rollout-*", "session/*/ses_*.json")
    files = [file for each in patterns for file in tmp_path.rglob(each)]
    report = await driver.service.imports.add_files(files)
    assert (len(files), report.added, report.problems) == (6, 3, ())
    assert (await imported(driver, files[1]))[1].added == 1


async def test_a_programs_own_words_are_told_from_the_users(driver, tmp_path):
    chat, reminder = foreign.Claude(), "<system-reminder>\nRules\n</system-reminder>\n"
    printed = "a.py: '<system-reminder>'\nb.py: '</system-reminder>'"
    chat.user("<bash-input>ls</bash-input>")
    chat.user("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>")
    filler = {"model": "<synthetic>", "content": "No response requested."}
    chat.add("assistant", message=filler)
    chat.user(f"{reminder}Why is <system-reminder> in my log?")
    chat.command("grep -r reminder", f"{printed}\n\n{reminder}")
    session_id, _ = await imported(driver, foreign.write_lines(tmp_path / "a.jsonl", chat.records))
    said = ["user: !ls attachment", "user: Why is <system-reminder> in my log?"]
    assert outline(driver.branch(session_id))[:2] == said
    assert driver.branch(session_id)[0].parts[1].text == "a.py"
    assert driver.results(session_id)[0].content == f"Exit code: 0\n{printed}"

    items = [
        foreign.said("user", "Look"),
        {"type": "function_call", "call_id": "a", "name": "view_image", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "attached local image path"},
        {"type": "message", "role": "user", "content": [{"image_url": foreign.PNG_URL}]},
    ]
    path = foreign.rollout(tmp_path, "old", [("response_item", each) for each in items])
    session_id, _ = await imported(driver, path)
    assert [each.role for each in driver.branch(session_id)] == ["user", "assistant", "tool"]
    assert len(driver.results(session_id)[0].images) == 1


async def test_web_exports_keep_every_word_and_send_no_reasoning(driver, server, tmp_path):
    def message(role, *parts, name=None, **more):
        content = {"content_type": "multimodal_text", "parts": parts}
        return {"author": {"role": role, "name": name}, "content": content, **more}

    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    files = [{"id": "file_1", "name": "shown.png"}, {"id": "file_2", "name": "spec.pdf"}]
    source = {"matched_text": "\ue200cite\ue202turn0\ue201", "alt": "([A](https://example.com))"}
    messages = [
        message("user", picture, "Look", metadata={"attachments": files}),
        message("tool", "Foreign thought", name="a8km123"),
        message("assistant", "Foreign thought", channel="analysis"),
        message("assistant", picture),
        message("assistant", source["matched_text"], metadata={"content_references": [source]}),
    ]
    mapping = {str(n): {"parent": str(n - 1), "message": each} for n, each in enumerate(messages)}
    files = {"attachments": [{"file_name": "spec.pdf"}], "files": [{"file_name": "spec.pdf"}]}
    flat = [
        {"sender": "human", "text": "Look", **files},
        {"sender": "assistant", "text": "<antThinking>Foreign thought</antThinking>\nSeen"},
    ]
    chats = [{"id": "a", "mapping": mapping}, {"uuid": "b", "chat_messages": flat}]
    members = {"conversations.json": chats, "file_1.dat": foreign.PNG}
    _, report = await imported(driver, foreign.archive(tmp_path / "a.zip", members))
    missing = "Look [The export does not hold this file: spec.pdf]"
    assert [outline(driver.branch(each)) for each in report.session_ids] == [
        [
            *(f"user: image {missing}", "assistant: reasoning reasoning image()", "tool: ok"),
            f"assistant: {source['alt']}",
        ],
        [f"user: {missing}", "assistant: reasoning Seen"],
    ]
    for session_id in report.session_ids:
        await driver.switch(session_id, CLAUDE)
        assert (await driver.say(session_id)).outcome == "done"
        assert "Foreign thought" not in server.requests[-1].text


async def test_files_that_cannot_be_imported_are_named_with_the_cause(
    driver, tmp_path, monkeypatch
):
    monkeypatch.setattr(json_files, "_FREE_BYTES", 1000)
    spaces = b" " * 3_000_000
    (tmp_path / "bomb.zst").write_bytes(zstd.compress(spaces))
    (tmp_path / "cut.zip").write_bytes(foreign.chatgpt_archive(tmp_path).read_bytes()[:300])
    (tmp_path / "cut.json").write_text('[{"mapping": {"a": ')
    with closing(sqlite3.connect(viewed := foreign.opencode_database(tmp_path))) as db:
        db.executescript("DROP TABLE part; CREATE VIEW part (id, message_id, data) AS "
                         "SELECT 1, 'msg_ses_main_0', token FROM account")  # fmt: skip
    causes = {
        tmp_path / "bomb.zst": "times its size",
        foreign.archive(tmp_path / "bomb.zip", {"conversations.json": spaces}): "times its size",
        foreign.archive(tmp_path / "other.zip", {"a.txt": b""}): "no conversations.json",
        tmp_path / "cut.zip": "incomplete",
        tmp_path / "cut.json": "cut off",
        foreign.write_json(tmp_path / "other.json", {"a": 1}): "nor a chat of",
        tmp_path / "absent": "No such file",
        viewed: "account.token is prohibited",
    }
    report = await driver.service.imports.add_files([*causes, foreign.claude_chat(tmp_path)])
    for problem, (path, cause) in zip(report.problems, causes.items(), strict=True):
        assert str(path) in problem and cause in problem
    assert report.added == 1


async def test_a_cancelled_import_leaves_no_half_chat(driver, tmp_path, monkeypatch):
    monkeypatch.setattr("muxdesk.service.api.imports._REPORT_SECS", 0)
    chat = foreign.Claude()
    for _ in range(3000):
        chat.command("ls", "x.c")
    path = foreign.write_lines(tmp_path / "c.jsonl", chat.records)
    work = asyncio.create_task(driver.service.imports.add_files([path], lambda *_: work.cancel()))
    await asyncio.wait([work])
    assert work.cancelled() and not driver.seen(events.SessionChanged)
    assert await driver.service.sessions.list() == []


async def test_a_long_chat_is_searchable_from_its_first_batch_to_its_last(driver, tmp_path):
    chat = foreign.Claude()
    for number in range(1200):
        chat.user(f"word{number}x")
    await imported(driver, foreign.write_lines(tmp_path / "c.jsonl", chat.records))
    for number in (0, 99, 100, 1199):
        assert [each.depth for each in await driver.service.sessions.search(f"word{number}x")] == [
            number
        ]


async def test_all_three_programs_chats_are_found(driver, home):
    user, imports, rows = home.data.parent, driver.service.imports, []
    assert await imports.programs() == ()
    path = foreign.claude_chat(user / ".claude/projects/-app")
    for write in (foreign.codex_chat, foreign.oldest_codex_chat):
        write(user / ".codex")
    for write in (foreign.opencode_folders, foreign.opencode_database):
        write(user / ".local/share/opencode")
    assert await imports.programs() == ("Claude Code", "Codex", "opencode")
    assert await imports.find(rows.extend) == ()
    assert sorted((each.program, each.title) for each in rows) == [
        *(("Claude Code", "The build"), ("Codex", "Fix the build")),
        *(("Codex", "The build"), ("opencode", "The build")),
    ]
    assert {(each.project, each.state) for each in rows} == {("/nowhere/app", "new")}
    assert (await imports.add(rows)).added == 4
    os.utime(path, (time.time() + 5,) * 2)
    await imports.find((rows := []).extend)
    assert [each.state for each in rows] == ["changed", "imported", "imported", "imported"]


async def test_a_sub_agent_that_arrives_later_has_its_parents_rights(driver, tmp_path):
    whole = (path := foreign.claude_chat(tmp_path)).read_text()
    path.write_text(whole.partition("\n")[0])
    session_id, _ = await imported(driver, path)
    await driver.service.sessions.update(session_id, access="plan")
    path.write_text(whole)
    await imported(driver, path)
    assert [each.access for each in await driver.service.sessions.list()] == ["plan", "plan"]


async def test_a_trial_measures_against_what_the_other_program_sent(driver, tmp_path, monkeypatch):
    monkeypatch.setattr("muxdesk.service.evidence.trial._ENOUGH_MESSAGES", 3)
    preview = "<persisted-output>\nFull output saved to: long.txt\n" + "Compiling\n" * 200
    for name in ("one", "two"):
        chat = foreign.Claude(name)
        chat.user("Build it")
        chat.command("make", preview)
        lines = (f"Compiling module_{number}.c\n" for number in range(9000))
        (tmp_path / name / "tool-results").mkdir(parents=True)
        (tmp_path / name / "tool-results/long.txt").write_text("".join(lines))
        await imported(driver, foreign.write_lines(tmp_path / f"{name}.jsonl", chat.records))
    experiments = driver.service.experiments
    trial = await experiments.prepare_trial("local_filter", driver.service.core.settings)
    outcome = await experiments.run_trial(trial)
    assert (outcome.chats, outcome.recorded.calls, outcome.replayed.calls) == (1, 0, 1)
    assert len(preview) <= outcome.replayed.bytes_before < len(preview) + 100


async def test_a_failed_write_stops_the_import_and_shows_no_chat_with_a_gap(
    driver, tmp_path, monkeypatch
):
    def refuse(*_):
        raise StorageError("The disk is full.")

    paths = [foreign.claude_chat(tmp_path), foreign.codex_chat(tmp_path)]
    with monkeypatch.context() as full, pytest.raises(StorageError, match="disk is full"):
        full.setattr(driver.service.core.store.arrivals, "receive", refuse)
        await driver.service.imports.add_files(paths)
    assert await driver.service.sessions.list() == []
    report = await driver.service.imports.add_files(paths * 2)
    assert (report.added, len(report.session_ids)) == (2, 2)
