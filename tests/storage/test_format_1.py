"""format_1/ holds files as the first release wrote them. They must never be made again."""

import json
import shutil
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from muxdesk.conversation.codec import to_plain
from muxdesk.storage.exchange.json_import import import_json
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.storage.store import Store
from tests.support.sample_session import say

FORMAT_1 = Path(__file__).parent / "format_1"
EXPORT = json.loads((FORMAT_1 / "export.json").read_bytes())


def within(written, read):
    """What was read, cut down to the fields that were written: later versions may add more."""
    if isinstance(written, dict) and isinstance(read, dict):
        return {key: within(value, read[key]) for key, value in written.items() if key in read}
    if isinstance(written, list) and isinstance(read, list):
        return [within(*pair) for pair in zip(written, read, strict=True)]
    return read


def assert_holds_the_session(store):
    ledger = store.ledger("ses_rich").items()
    read = {
        "session": store.session("ses_rich"),
        "messages": list(store.all_messages("ses_rich")),
        "usage": [{"purpose": name, "usage": it[0], "saved_tokens": it[1]} for name, it in ledger],
    }
    written = {name: EXPORT[name] for name in read}
    assert within(written, to_plain(read)) == written
    assert store.page("ses_rich", 7, 1).entries[0].sibling_ids == ("msg_7", "msg_other")
    for query, message_id in {"客": "msg_8", "such crat": "msg_2", "ROAD": "msg_other"}.items():
        assert [hit.message_id for hit in store.search(query)] == [message_id]


@pytest.fixture
def old_store(home):
    shutil.copyfile(FORMAT_1 / "muxdesk.db", home.database)
    with closing(Store(home)) as opened:
        yield opened


def test_the_database_opens_whole(old_store):
    assert old_store.notices == []
    assert_holds_the_session(old_store)
    _, fork = old_store.sessions()
    assert (fork.title, fork.archived, len(old_store.branch(fork.id))) == ("Fork", True, 2)
    assert old_store.draft("ses_rich").parts[0].text == "unsent"
    assert old_store.queue("ses_rich")[0].parts[0].text == "queued"
    assert old_store.checkpointed("ses_rich").text == "half a re"
    assert old_store.state("layout") == "wide"
    assert old_store.branch(old_store.restore("ses_deleted").id)[0].text == "deleted"


def test_the_database_takes_new_messages(old_store):
    message = say(old_store, "ses_rich", "years later")
    assert old_store.search("years")[0].message_id == message.id
    assert len(old_store.branch("ses_rich")) == 10


def test_the_export_imports_whole(store, home):
    import_json(store, home, FORMAT_1 / "export.json")
    assert_holds_the_session(store)
    assert home.find_log("log_binary").read_bytes() == bytes(range(256))
    assert home.find_log("log_text").read_bytes().endswith("`sérde`\r\n".encode())
    assert home.find_log("log_empty").read_bytes() == b""


def test_the_settings_are_read_whole(home):
    shutil.copyfile(FORMAT_1 / "settings.toml", home.settings_file)
    file = SettingsFile(home)
    written = tomllib.loads(home.settings_file.read_text(encoding="utf-8"))
    assert file.notices == []
    assert within(written, to_plain(file.current)) == written
