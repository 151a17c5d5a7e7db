"""format_2/ holds files from a real run, and `contents` as read then. A release freezes them."""

import json
import shutil
import tomllib
from contextlib import closing
from pathlib import Path

from muxdesk.conversation.codec import to_plain
from muxdesk.storage.exchange.json_import import import_json
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.storage.store import Store
from tests.storage.test_format_1 import within
from tests.support.sample_session import say

FORMAT_2 = Path(__file__).parent / "format_2"


def contents(store):
    chats = {
        each.id: {
            "session": each,
            "messages": list(store.all_messages(each.id)),
            "usage": store.usage(each.id),
            "draft": store.draft(each.id),
            "queue": store.queue(each.id),
        }
        for each in store.sessions()
    }
    return to_plain({"chats": chats, "order": list(chats), "spending": store.spending()})


def test_the_database_opens_whole_and_takes_new_messages(home):
    shutil.copyfile(FORMAT_2 / "muxdesk.db", home.database)
    written = json.loads((FORMAT_2 / "contents.json").read_bytes())
    with closing(Store(home)) as store:
        assert store.notices == []
        assert within(written, contents(store)) == written
        message = say(store, "ses_main", "years later")
        assert store.search("years")[0].message_id == message.id
        assert store.sessions()[0].id == "ses_main"


def test_the_export_imports_whole(store, home):
    written = json.loads((FORMAT_2 / "export.json").read_bytes())
    session = import_json(store, home, FORMAT_2 / "export.json")
    messages = to_plain(list(store.all_messages(session.id)))
    assert within(written["messages"], messages) == written["messages"]
    assert to_plain(session.todos) == written["session"]["todos"]
    for chunk in written["logs"]:
        assert chunk["text"] in home.find_log(chunk["log_id"]).read_text()


def test_the_settings_are_read_whole(home):
    shutil.copyfile(FORMAT_2 / "settings.toml", home.settings_file)
    file = SettingsFile(home)
    written = tomllib.loads(home.settings_file.read_text(encoding="utf-8"))
    assert file.notices == []
    assert within(written, to_plain(file.current)) == written
