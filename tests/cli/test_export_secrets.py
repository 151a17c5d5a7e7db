import json

import pytest

from muxdesk.storage import known_secrets
from muxdesk.storage.exchange.json_import import import_json
from tests.support.made_up_secrets import github_token, leaks, noise, pem
from tests.support.strict_server import Answer, Call

SECRETS = (github_token(1), github_token(2), *pem()[1:-1])


@pytest.fixture
def session(muxdesk, server, home, store, tmp_path):
    """Its key lies across the place where an export splits a log."""
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    (tmp_path / "key").write_text("line\n" * 52_300 + "\n".join(pem()))
    write = Call("file_write", {"path": "made", "content": SECRETS[1]})
    server.script(Answer(calls=[write, Call("bash", {"script": "cat key"})]), Answer("Done."))
    assert muxdesk("run", f"Try {SECRETS[0]} now", "--approve", "all").code == 0
    return store.sessions()[0].id


def shown(text):
    return [secret for secret in SECRETS if leaks(secret, text)]


def test_markdown_is_masked_and_json_is_whole_with_a_warning(muxdesk, session):
    markdown = muxdesk("export", session)
    assert "masked:github-token" in markdown.out and not shown(markdown.out)
    whole = muxdesk("export", session, "--format", "json")
    assert shown(whole.out) == list(SECRETS)
    assert whole.code == 0 and "--mask-secrets" in whole.err


def test_masked_json_holds_no_secret_and_still_imports(
    muxdesk, session, tmp_path, other_store, other_home
):
    masked = muxdesk("export", session, "--format", "json", "--mask-secrets")
    assert not shown(masked.out) and not masked.err
    (tmp_path / "chat.json").write_text(masked.out)
    imported = import_json(other_store, other_home, tmp_path / "chat.json")
    assert other_store.branch(imported.id)[0].text.endswith("] now")


@pytest.mark.parametrize("remembers", [True, False], ids=["this version", "0.2.0"])
def test_a_variable_that_is_no_longer_set_stays_masked(
    muxdesk, server, home, store, monkeypatch, remembers
):
    values = {"DB_PASSWORD": noise(20, 1), "API_TOKEN": noise(20, 2)}
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    echo = Call("bash", {"script": "echo first; echo $DB_PASSWORD; echo last"})
    server.script(Answer(calls=[echo]), Answer(f"You gave me {values['API_TOKEN']}."))
    with monkeypatch.context() as patch:
        for name, value in values.items():
            patch.setenv(name, value)
        assert muxdesk("run", f"Try {values['API_TOKEN']}", "--approve", "all").code == 0
    session = store.sessions()[0].id
    if not remembers:
        home.mask_memory(session).unlink()
    known_secrets._memories.clear()
    assert "--mask-secrets" in muxdesk("export", session, "--format", "json").err
    masked = muxdesk("export", session, "--format", "json", "--mask-secrets").out
    assert '"text": "first\\n[masked:DB_PASSWORD]\\nlast\\n"' in masked
    masked += muxdesk("export", session).out
    assert not [value for value in values.values() if leaks(value, masked)]


def test_a_log_in_utf_16_is_masked_too(muxdesk, server, home, store, tmp_path):
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    (tmp_path / "wide").write_text(f"PORT=80\r\nKEY={SECRETS[0]}\r\n", "utf-16")
    server.script(Answer(calls=[Call("bash", {"script": "cat wide"})]), Answer("Done."))
    assert muxdesk("run", "Look", "--approve", "all").code == 0
    masked = muxdesk("export", store.sessions()[0].id, "--format", "json", "--mask-secrets").out
    texts = [log.get("text", "") for log in json.loads(masked)["logs"]]
    assert texts and all("KEY=[masked:github-token" in text for text in texts)
