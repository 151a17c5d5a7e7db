"""No request holds a secret, whichever way the text came, and no file gets a mask."""

import json
import re
import shlex
from dataclasses import replace

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.messages import Message, Notice, Shelving, Stub
from muxdesk.conversation.parts import Attachment, Text
from muxdesk.conversation.projection import project
from muxdesk.storage import known_secrets
from tests.support.driver import CLAUDE, GPT
from tests.support.made_up_secrets import github_token, leaks, noise, pem, web_token
from tests.support.repositories import make_repository
from tests.support.strict_server import Answer, Call

OWN_KEY = "own-" + noise(28)
TOKEN = github_token()
KEY = pem()
ENV = f"PORT=80\nOWN={OWN_KEY}\nGITHUB={TOKEN}\n"


@pytest.fixture(autouse=True)
def own_key(monkeypatch, tmp_path):
    monkeypatch.setenv("GROQ_API_KEY", OWN_KEY)
    (tmp_path / ".env").write_text(ENV)
    (tmp_path / "key.pem").write_text("\n".join(KEY) + "\n")


def bash(script):
    return Call("bash", {"script": script})


def leaked(server, *secrets):
    sent = json.dumps([request.body for request in server.requests])
    return [secret for secret in secrets if leaks(secret, sent)]


async def run(driver, server, session, *calls):
    server.script(Answer(calls=calls), Answer("Done."))
    assert (await driver.say(session)).outcome == "done"
    return driver.results(session)[-1]


async def test_results_are_masked_and_the_log_stays_whole(driver, server, home):
    session = await driver.session()
    await run(driver, server, session, Call("file_read", {"path": ".env"}))
    result = await run(driver, server, session, bash("cat .env"))
    assert "PORT=80\nOWN=[masked:GROQ_API_KEY]\nGITHUB=[masked:github-token:" in result.content
    assert not leaked(server, OWN_KEY, TOKEN)
    assert home.log_path(session, result.log_id).read_text() == ENV
    assert server.requests[-1].text.count("stands for a secret") == 1


async def test_what_the_user_wrote_is_kept_whole_and_sent_masked(driver, server, tmp_path):
    (tmp_path / "AGENTS.md").write_text(f"Deploy with {TOKEN}")
    session = await driver.session()
    parts = (Text(f"A request with this key gets a 401: {TOKEN}"), Attachment(".env", ENV))
    await driver.service.chat.send(session, parts)
    await driver.ended(session)
    await driver.restart()
    await driver.say(session)
    assert driver.branch(session)[0].parts == parts
    assert "PORT=80" in server.requests[-1].text
    assert server.requests[-1].extends(server.requests[0])
    assert not leaked(server, OWN_KEY, TOKEN)
    assert not leaks(TOKEN, (await driver.service.sessions.get(session)).title)


async def test_a_key_from_the_keyring_is_known_before_the_first_message(
    system_keyring, driver, server
):
    stored = "stored-" + noise(25)
    system_keyring.set_password("muxdesk", "deepseek", stored)
    await driver.say(await driver.session(GPT), f"Is {stored} valid?")
    assert not leaked(server, stored)


async def test_a_secret_that_was_sent_before_it_was_masked_is_not_sent_again(
    driver, server, monkeypatch
):
    later = "later-" + noise(20)
    session = await driver.session()
    await driver.say(session, f"{TOKEN} {later}")
    monkeypatch.setenv("DEPLOY_TOKEN", later)
    await driver.say(session)
    assert "[masked:DEPLOY_TOKEN]" in server.requests[-1].text
    driver.set("tools.mask_secrets", False)
    assert OWN_KEY in (await run(driver, server, session, bash("cat .env"))).content
    driver.set("tools.mask_secrets", True)
    server.requests.clear()
    await driver.say(session)
    await driver.say(session)
    assert server.requests[1].extends(server.requests[0])
    await driver.service.compaction.compact(session)
    assert not leaked(server, OWN_KEY, TOKEN, later)


async def test_a_token_that_the_model_made_up_does_not_change_what_was_sent(driver, server):
    session = await driver.session()
    await run(driver, server, session, bash(f"echo {TOKEN} > fixture"))
    await driver.say(session)
    assert server.requests[-1].extends(server.requests[-2])


async def test_a_secret_that_only_the_shell_exports_is_known_before_any_command(
    bashrc, driver, server, tmp_path
):
    exported = "exported-" + noise(20)
    bashrc.write_text(f"export DEPLOY_TOKEN={exported}")
    (tmp_path / "AGENTS.md").write_text(f"Deploy with {exported}")
    session = await driver.session()
    await driver.say(session, f"Is {exported} valid?")
    await run(driver, server, session, Call("file_read", {"path": "AGENTS.md"}))
    assert not leaked(server, exported)


async def test_system_1_sees_no_secret_and_cannot_pick_the_middle_of_a_key(driver, server):
    driver.set("experiments.system1", True)
    driver.set("system1.model", GPT)
    driver.set("system1.timeout_secs", 100)
    picked = {"keep_ranges": [{"start": 48, "end": 52}]}
    script = f"seq 40; bash -c 'cat .env key.pem'; seq 9000; exit 1 # {TOKEN}"
    server.script(Answer(calls=[bash(script)]), Answer(json.dumps(picked)), Answer("Done."))
    await driver.say(await driver.session(), f"{'word ' * 156}{TOKEN}{' word' * 200}")
    _, side, after = server.requests
    assert side.model_id == GPT and after.model_id == CLAUDE
    assert not [each for each in (OWN_KEY, TOKEN, *KEY[1:-1]) if leaks(each, side.text)]
    assert not leaked(server, OWN_KEY, *KEY[1:-1])


async def test_no_way_of_cutting_a_log_or_a_file_uncovers_a_secret(driver, server, tmp_path):
    token = web_token(1500)
    (tmp_path / "long").write_text(f"{'a' * 1900}&error={token}&{'b' * 40_000}\n")
    (tmp_path / "tail").write_text(f"{'c' * 1975} {TOKEN}\n")
    session = await driver.session()
    log_id = (await run(driver, server, session, bash("sh -c 'cat key.pem long'; false"))).log_id
    await run(
        *(driver, server, session),
        Call("read_log", {"log_id": log_id, "start_line": 5, "end_line": 6}),
        Call("read_log", {"log_id": log_id, "pattern": re.escape(KEY[9][:6])}),
        Call("read_log", {"log_id": log_id, "start_line": len(KEY) + 1, "offset": 2500}),
        Call("file_read", {"path": "key.pem", "start_line": 9, "end_line": 11}),
        Call("file_read", {"path": "tail"}),
        Call("file_edit", {"path": "key.pem", "old_text": KEY[5][:9] + "!", "new_text": "x"}),
        Call("file_edit", {"path": "tail", "old_text": "c" * 300 + "!", "new_text": "x"}),
    )
    assert all("[masked:" in result.content for result in driver.results(session)[1:6])
    assert not leaked(server, token, TOKEN, *KEY[1:-1])


async def test_a_request_that_stands_alone_is_masked_at_the_gateway(service, server):
    facts, question = service.core.facts(GPT), Message("user", (Text(ENV),))
    await service.core.gateway.complete(project([question], facts, system=ENV, thinking="off"))
    assert "PORT=80" in server.requests[0].text
    assert not leaked(server, OWN_KEY, TOKEN)


async def test_a_rewrite_or_an_edit_keeps_the_values_behind_its_masks(driver, server, tmp_path):
    session = await driver.session()
    shown = await run(driver, server, session, Call("file_read", {"path": ".env"}))
    content = re.sub(r"(?m)^\d+\| ", "", shown.content).replace("PORT=80", "PORT=81") + "\n"
    await run(driver, server, session, Call("file_write", {"path": ".env", "content": content}))
    assert (tmp_path / ".env").read_text() == ENV.replace("PORT=80", "PORT=81")
    edit = {"path": ".env", "old_text": "OWN=[masked:GROQ_API_KEY]\n", "new_text": ""}
    await run(driver, server, session, Call("file_edit", edit))
    assert (tmp_path / ".env").read_text() == f"PORT=81\nGITHUB={TOKEN}\n"
    assert not leaked(server, OWN_KEY, TOKEN)


@pytest.mark.parametrize(
    "call",
    [
        Call("file_write", {"path": "copy", "content": "OWN=[masked:GROQ_API_KEY]\n"}),
        Call("file_edit", {"path": ".env", "old_text": "80", "new_text": "[masked:OTHER]"}),
        bash(f"echo {shlex.quote('OWN=[masked:GROQ_API_KEY]')} > .env"),
    ],
)
async def test_a_mask_that_cannot_be_restored_is_never_written(driver, server, tmp_path, call):
    result = await run(driver, server, await driver.session(), call)
    assert result.status == "error" and "masks a secret" in result.content
    assert (tmp_path / ".env").read_text() == ENV
    assert not (tmp_path / "copy").exists()


async def test_commands_do_without_what_is_only_an_mcp_secret(driver, server, monkeypatch):
    values = {"DOCS_AUTH": "docs-" + noise(9), "REGION": "us-east-1", "GH_TOKEN": noise(12)}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    driver.set("mcp.docs", {"command": "x", "env": {name: f"${{{name}}}" for name in values}})
    script = 'echo "<$DOCS_AUTH|$REGION|$GH_TOKEN>"; echo ' + values["DOCS_AUTH"]
    result = await run(driver, server, await driver.session(), bash(script))
    assert "<|us-east-1|[masked:GH_TOKEN]>\n[masked:DOCS_AUTH]" in result.content


async def test_what_one_model_was_sent_unmasked_is_kept_from_the_next(driver, server):
    driver.set("tools.mask_secrets", False)
    session = await driver.session()
    await run(driver, server, session, bash(f"cat .env key.pem # {TOKEN}"))
    driver.set("tools.mask_secrets", True)
    server.requests.clear()
    await driver.switch(session, GPT)
    await run(driver, server, session, Call("search_history", {"query": KEY[5][:8]}))
    fork = await driver.service.sessions.fork(session, driver.branch(session)[-1].id)
    await driver.restart()
    await driver.say(fork.id)
    assert "PORT=80" in server.requests[-1].text
    assert server.requests[-1].extends(server.requests[0])
    assert not leaked(server, OWN_KEY, TOKEN, *KEY[1:-1])
    assert OWN_KEY in driver.results(session)[0].content


async def test_no_branch_is_named_after_a_secret(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter22x")
    folder = make_repository(tmp_path / "repo", {"a.txt": "a"})
    unsaved = replace(await driver.service.sessions.defaults(), model=GPT, folder=str(folder))
    session = await driver.service.chat.start(unsaved, [Text("Try hunter22x here")], "clean")
    await driver.ended(session.id)
    assert (await driver.service.worktrees.status(session.id)).branch == "muxdesk/try-secret-here"


PASSWORD, OTHER = noise(20, 1), noise(20, 2)
COMPOSE = f"db:\n  password: {PASSWORD}\ncache:\n  password: {OTHER}\n  port: 1\n"


async def test_a_file_with_two_passwords_under_one_name_can_be_rewritten_later(
    driver, server, tmp_path
):
    (tmp_path / "app.yml").write_text(COMPOSE)
    session = await driver.session()
    shown = await run(driver, server, session, Call("file_read", {"path": "app.yml"}))
    await driver.restart()
    known_secrets._memories.clear()
    lines = re.sub(r"(?m)^\d+\| ", "", shown.content).split("\n")
    content = "\n".join([*lines[2:], *lines[:2], ""])
    await run(driver, server, session, Call("file_write", {"path": "app.yml", "content": content}))
    swapped = f"cache:\n  password: {OTHER}\n  port: 1\ndb:\n  password: {PASSWORD}\n"
    assert (tmp_path / "app.yml").read_text() == swapped
    assert not leaked(server, PASSWORD, OTHER)


@pytest.mark.parametrize(
    ("name", "text", "call"),
    [
        (".env", f"DB_PASSWORD={PASSWORD}\n", bash('source .env; echo "$DB_PASSWORD"')),
        (".env.local", f"DB_PASSWORD={PASSWORD}\n", bash("cut -d= -f2 .e*.l*l")),
        ("app.yml", COMPOSE, bash("awk '{print $2}' app.yml")),
        ("id_rsa", "\n".join(KEY), bash("sed -n 5,9p id_rsa")),
        ("master.key", f"{PASSWORD}\n", bash("cat master.key")),
        ("db_password.txt", PASSWORD, Call("file_read", {"path": "db_password.txt"})),
    ],
)
async def test_a_value_that_arrives_without_its_name_is_masked(
    driver, server, tmp_path, name, text, call
):
    (tmp_path / name).write_text(text)
    assert "[masked:" in (await run(driver, server, await driver.session(), call)).content
    assert not leaked(server, PASSWORD, OTHER, *KEY[1:-1])


async def test_what_was_masked_once_stays_masked_in_a_later_process_and_in_a_fork(
    driver, server, home, monkeypatch
):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    session = await driver.session()
    log_id = (await run(driver, server, session, bash("echo $DB_PASSWORD"))).log_id
    monkeypatch.delenv("DB_PASSWORD")
    fork = await driver.service.sessions.fork(session, driver.branch(session)[-1].id)
    await driver.restart()
    known_secrets._memories.clear()
    for each in (session, fork.id):
        result = await run(driver, server, each, Call("read_log", {"log_id": log_id}))
        assert "1| [masked:DB_PASSWORD]" in result.content
    assert not leaked(server, PASSWORD)
    files = [path for path in home.data.rglob("*") if path.is_file()]
    holders = [path for path in files if leaks(PASSWORD, path.read_text("latin-1"), 6)]
    assert {path.stem for path in holders} == {log_id}


async def test_a_value_in_a_summary_is_masked_once_it_is_known(driver, server, monkeypatch):
    session = await driver.session()
    for _ in range(3):
        await driver.say(session, "Long. " * 2000)
    server.script(Answer(f"The user logs in with {PASSWORD}."))
    await driver.service.compaction.compact(session)
    await driver.say(session)
    assert PASSWORD in server.requests[-1].text
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    server.requests.clear()
    await driver.say(session)
    monkeypatch.delenv("DB_PASSWORD")
    await driver.say(session)
    assert "logs in with [masked:DB_PASSWORD]" in server.requests[1].text
    assert server.requests[1].extends(server.requests[0])
    assert not leaked(server, PASSWORD)


async def test_a_value_in_a_stub_is_masked_once_it_is_known(driver, server, monkeypatch):
    session = await driver.session()
    await run(driver, server, session, bash("echo shelve this"))
    result = next(each for each in driver.branch(session) if each.results)
    shelving = Shelving((Stub(result.id, 0, f"[Shelved] Starts: {PASSWORD}"),), 2, 1)
    batch = Message("notice", (Text("Shelved."),), notice=Notice("shelved"), shelving=shelving)
    driver.service.core.journal.append(session, batch)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    await driver.say(session)
    assert "Starts: [masked:DB_PASSWORD]" in server.requests[-1].text
    assert not leaked(server, PASSWORD)


async def test_replacing_a_word_everywhere_does_not_reach_into_a_masked_value(desk):
    file = desk.put(".env", "DB_USER=shop\nDB_PASSWORD=shop-2031!x\n")
    with pytest.raises(MuxdeskError, match="masked value in line 2"):
        await desk.edit(".env", "shop", "store", replace_all=True)
    await desk.edit(".env", "DB_", "PG_", replace_all=True)
    assert file.read_text() == "PG_USER=shop\nPG_PASSWORD=shop-2031!x\n"
