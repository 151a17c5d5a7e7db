"""A second process, a clock set back, a full disk and a large draft."""

import resource
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from muxdesk.conversation.parts import Attachment, Image, Text
from muxdesk.conversation.sessions import Draft, Session
from muxdesk.protocol.errors import StorageError
from muxdesk.storage.store import Store
from tests.support.sample_session import MODEL, add_chain, chain, new_session, say

LARGE = Attachment("dump.txt", "line \ud83d\n" * 50_000)


def test_no_other_process_purges_what_a_running_one_can_restore(store, home):
    restored, forgotten = add_chain(store, ["a"]), add_chain(store, ["b"])
    store.delete(restored)
    store.delete(forgotten)
    with closing(Store(home)) as other:
        other.purge_deleted(0)
        assert store.branch(store.restore(restored).id)[0].text == "a"
        store.close()
        other.purge_deleted(0)
        assert not other.is_taken(forgotten)


def test_a_purge_spares_a_session_that_is_still_arriving(store):
    messages = chain("abc")

    def arriving():
        store.purge_deleted(0)
        yield from messages

    store.add_whole(session := Session(MODEL, head_id=messages[-1].id), arriving(), {})
    assert store.branch(session.id) == messages


def test_a_clock_set_back_reorders_nothing(store, monkeypatch):
    first, second = new_session(store), new_session(store)
    say(store, second, "word one")
    earlier = time.time() - 86_400
    monkeypatch.setattr(time, "time", lambda: earlier)
    message = say(store, first, "word two", created_at=earlier)
    third = new_session(store, updated_at=earlier)
    fork = store.fork(first, message.id).id
    assert [each.id for each in store.sessions()] == [fork, third, first, second]
    assert store.session(first).updated_at == earlier
    assert store.search("word")[0].snippet == "word two"
    monkeypatch.undo()
    say(store, second, "the clock is right again")
    assert store.sessions()[0].id == second


def test_typing_beside_an_attachment_does_not_write_it_again(store, home):
    journal = Path(f"{home.database}-wal")
    store.save_draft("", Draft((LARGE,)))
    before = journal.stat().st_size
    for count in range(1, 11):
        store.save_draft("", draft := Draft((Text("k" * count), LARGE)))
    assert journal.stat().st_size - before < len(LARGE.text)
    assert store.draft("") == draft


def test_an_attachment_lasts_as_long_as_a_draft_or_the_queue_holds_it(store, home):
    def kept():
        with closing(sqlite3.connect(home.database)) as db:
            return db.execute("SELECT count(*) FROM attachments").fetchone()[0]

    session_id = new_session(store)
    store.save_draft(session_id, Draft((LARGE, Image("image/png", "AAAA" * 5000))))
    store.save_queue(session_id, queue := (Draft((Text('"digest"'), LARGE)),))
    assert kept() == 2
    store.save_draft(session_id, None)
    assert (kept(), store.queue(session_id)) == (1, queue)
    store.delete(session_id)
    store.purge_deleted(0)
    assert kept() == 0


@contextmanager
def no_file_may_grow():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_chats_open_on_a_full_disk_and_go_on_once_there_is_room(store, home):
    session_id = add_chain(store, ["kept"])
    store.close()
    with no_file_may_grow():
        window, command = Store(home), Store(home)
        assert window.branch(session_id) == command.branch(session_id) != []
        assert window.is_cramped
        with pytest.raises(StorageError, match="full"):
            say(window, session_id, "no room")
    say(window, session_id, "room again")
    assert [each.text for each in command.branch(session_id)] == ["kept", "room again"]
    assert not window.is_cramped
    window.close()
    command.close()


def test_a_reader_shows_what_a_damaged_database_holds_and_moves_no_file(home):
    shutil.copyfile(Path(__file__).parent / "format_1" / "muxdesk.db", home.database)
    home.database.with_name("muxdesk.db.is-damaged").touch()
    before = home.database.read_bytes()
    with closing(Store(home, repair=False)) as reader:
        assert "is damaged" in reader.notices[0]
        assert len(reader.branch("ses_rich")) == 9
        assert reader.draft("ses_rich").parts[0].text == "unsent"
    assert home.database.read_bytes() == before
    assert not list(home.data.glob("*.damaged-*"))
