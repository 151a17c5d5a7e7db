import os
import random
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.locks import SessionLock
from muxdesk.storage.database import Database
from muxdesk.storage.migrations import MIGRATIONS
from muxdesk.storage.store import Store
from tests.support.sample_session import add_chain, new_session, say

PAGE = 4096
NOBODY = 65534


def start_python(code):
    """A second process with `home`, the store's class and the sample helpers at hand."""
    prelude = """
        import sys
        from muxdesk.base.home import Home
        from muxdesk.storage.store import Store
        from tests.support.sample_session import new_session, say
        home = Home.from_environment()
    """
    return subprocess.Popen(
        [sys.executable, "-uc", textwrap.dedent(prelude) + textwrap.dedent(code)],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(path, query):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query).fetchall()


def set_aside(home):
    (kept,) = (each for each in home.data.glob("*.damaged-*") if each.name[-1].isdigit())
    return kept


def test_files_are_private_whatever_the_umask(tmp_path):
    home = Home.at(tmp_path / "fresh")
    before = os.umask(0)
    try:
        with closing(Store(home)) as store:
            add_chain(store, ["secret"])
            modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in tmp_path.rglob("*")}
    finally:
        os.umask(before)
    assert "muxdesk.db-wal" in modes
    assert set(modes.values()) == {0o600, 0o700}


def test_a_migration_follows_a_backup(store, home):
    add_chain(store, ["kept"])
    store.close()
    Database(home, [*MIGRATIONS, "ALTER TABLE sessions ADD COLUMN colour TEXT"]).close()
    (backup,) = home.data.glob(f"muxdesk.db.format-{len(MIGRATIONS)}-*")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert ask(backup, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert ask(backup, "SELECT count(*) FROM messages") == [(1,)]
    assert ask(home.database, "SELECT colour FROM sessions") == [(None,)]
    assert ask(home.database, "PRAGMA user_version") == [(len(MIGRATIONS) + 1,)]


def test_a_migration_that_fails_halfway_changes_nothing(store, home):
    session_id = add_chain(store, ["kept"])
    store.close()
    with pytest.raises(StorageError, match="nowhere"):
        Database(home, [*MIGRATIONS, "DELETE FROM branch; DROP TABLE nowhere"])
    with closing(Store(home)) as reopened:
        assert reopened.page(session_id, None, 5).total == 1


def test_a_migration_waits_until_the_older_app_is_closed(store, home):
    with pytest.raises(StorageError, match="another muxdesk has it open"):
        Database(home, [*MIGRATIONS, "DROP TABLE state"])
    assert store.state("layout") is None


def test_a_newer_format_is_refused_untouched(store, home):
    store.close()
    Database(home, [*MIGRATIONS, "DROP TABLE sessions"]).close()
    before = home.database.read_bytes()
    with pytest.raises(StorageError, match=r"newer muxdesk.*Upgrade"):
        Store(home)
    assert home.database.read_bytes() == before
    assert not list(home.data.glob("*.damaged-*"))


def test_each_damaged_file_is_set_aside_under_its_own_name(home):
    rubbish = {b"not a database" * 100, b"SQLite format 3\0" + b"\xff" * 5000}
    for data in rubbish:
        home.database.write_bytes(data)
        with closing(Store(home)) as store:
            assert "set aside as" in store.notices[0]
            add_chain(store, ["works"])
    assert rubbish <= {each.read_bytes() for each in home.data.glob("*.damaged-*")}


def test_another_programs_database_is_set_aside_and_not_added_to(home):
    ask(home.database, "CREATE TABLE recipes (name)")
    Store(home).close()
    assert ask(set_aside(home), "SELECT name FROM sqlite_master") == [("recipes",)]


def test_damage_met_later_is_set_aside_at_the_next_start_and_the_rest_rescued(store, home):
    sound = add_chain(store, [f"sound {number} " * 50 for number in range(40)])
    hurt = add_chain(store, [f"hurt {number} " * 50 for number in range(60)])
    expected = store.branch(sound)
    store.close()
    data = bytearray(home.database.read_bytes())
    page = data.index(b'"text":"hurt 30 ') // PAGE * PAGE
    data[page : page + PAGE] = b"\xff" * PAGE
    home.database.write_bytes(data)

    with closing(Store(home)) as running:
        with pytest.raises(StorageError, match=r"damaged\. Restart"):
            running.branch(hurt)
        with pytest.raises(StorageError, match="another muxdesk has it open"):
            Store(home)
    with closing(Store(home)) as restarted:
        assert "Rescued from it: 2 session" in restarted.notices[0]
        assert restarted.branch(sound) == expected
        assert 45 < len(restarted.branch(hurt)) < 60
        assert restarted.branch(hurt)[-1].text.startswith("hurt 59")
    assert set_aside(home).read_bytes() == data


def test_a_damaged_search_index_costs_no_message_and_no_draft(store, home):
    session_id = add_chain(store, ["needle"])
    store.save_draft(session_id, draft := Draft((Text("unsent"),)))
    store.close()
    ask(home.database, "UPDATE search_data SET block = x'ffffffffffff' WHERE id > 10")
    with closing(Store(home)) as running, pytest.raises(StorageError, match="Restart"):
        running.search("needle")
    with closing(Store(home)) as restarted:
        assert [hit.session_id for hit in restarted.search("needle")] == [session_id]
        assert restarted.draft(session_id) == draft


def test_a_garbled_column_name_counts_as_damage(store, home):
    session_id = add_chain(store, ["kept"])
    store.close()
    home.database.write_bytes(home.database.read_bytes().replace(b"saved_tokens", b"sav_d_tokens"))
    with closing(Store(home)) as restarted:
        assert "set aside" in restarted.notices[0]
        assert restarted.usage(session_id).tokens_saved == 0
        assert restarted.branch(session_id)[0].text == "kept"


def test_damage_that_makes_a_message_its_own_ancestor_does_not_hang(store, home):
    session_id = add_chain(store, "abc")
    first, _, last = store.branch(session_id)
    ask(home.database, f"UPDATE messages SET parent_id = '{last.id}' WHERE depth = 0")
    assert len(store.branch(session_id)) == 3
    assert store.latest_leaf(session_id, first.id) == last.id
    assert store.fork(session_id, last.id).head_id == last.id


@pytest.mark.parametrize("seed", range(6))
def test_random_damage_gives_clear_errors_and_then_a_working_store(store, home, seed):
    session_id = add_chain(store, [f"message {number} " * 20 for number in range(30)])
    store.close()
    chance = random.Random(seed)
    data = bytearray(home.database.read_bytes())
    if seed % 3 == 0:
        del data[chance.randrange(100, len(data)) :]
    else:
        for page in chance.sample(range(len(data) // PAGE), 3):
            data[page * PAGE : page * PAGE + 300] = chance.randbytes(300)
    home.database.write_bytes(data)
    for _ in range(2):
        with closing(Store(home)) as damaged, suppress(StorageError):
            damaged.sessions()
            damaged.search("message")
            say(damaged, session_id, "more")
            add_chain(damaged, ["fresh"])
    with closing(Store(home)) as healed:
        assert healed.branch(add_chain(healed, ["works"]))[0].text == "works"


def test_a_full_disk_is_named_and_loses_nothing(store):
    session_id = add_chain(store, ["kept"])
    store.save_draft(session_id, draft := Draft((Text("unsent"),)))
    with store._database.reading() as db:
        db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="disk is full"):
        say(store, session_id, "large " * 50_000)
    with pytest.raises(StorageError, match="disk is full"):
        store.save_draft(session_id, Draft((Text("large " * 50_000),)))
    assert store.draft(session_id) == draft
    db.execute("PRAGMA max_page_count = 100000")
    say(store, session_id, "room again")
    assert [message.text for message in store.branch(session_id)] == ["kept", "room again"]


def test_a_write_that_the_system_refuses_corrupts_nothing(store, home):
    session_id = new_session(store)
    with start_python(f"""
        import resource
        store = Store(home)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
        try:
            while True:
                print(say(store, {session_id!r}, "filler " * 500).id)
        except Exception as error:
            print(type(error).__name__, error)
    """) as writer:
        *saved, error = writer.stdout.read().splitlines()
    assert error.startswith("StorageError") and "full" in error
    assert [message.id for message in store.branch(session_id)] == saved != []
    assert ask(home.database, "PRAGMA integrity_check") == [("ok",)]


def test_a_read_only_home_is_named_and_left_alone():
    # Outside pytest's own folders, which another user could not enter.
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        Store(home).close()
        for path in [*home.data.rglob("*"), home.data]:
            path.chmod(0o555)
        user = os.geteuid()
        # No permission binds root.
        os.seteuid(user or NOBODY)
        try:
            with pytest.raises(MuxdeskError, match=r"read-only.*MUXDESK_HOME"):
                Store(home)
        finally:
            os.seteuid(user)
        assert not list(home.data.glob("*.damaged-*"))


def test_processes_create_and_fill_one_database_together(home):
    code = """
        print("ready")
        sys.stdin.read()
        store = Store(home)
        session_id = new_session(store)
        for number in range(40):
            say(store, session_id, f"number {number}")
    """
    writers = [start_python(code) for _ in range(3)]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 3
    with ThreadPoolExecutor() as pool:
        list(pool.map(subprocess.Popen.communicate, writers))
    with closing(Store(home)) as store:
        assert [len(store.branch(session.id)) for session in store.sessions()] == [40] * 3


def test_threads_share_one_store(store):
    def fill(session_id):
        return [say(store, session_id, "text") for _ in range(30)] == store.branch(session_id)

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(fill, [new_session(store) for _ in range(4)]))


def test_a_killed_writer_loses_no_message_and_frees_its_session(home):
    with start_python("""
        from muxdesk.protocol.locks import SessionLock
        store = Store(home)
        SessionLock(home, new_session(store, id="ses_1")).acquire()
        while True:
            print(say(store, "ses_1", "text " * 200).id)
    """) as writer:
        try:
            confirmed = [writer.stdout.readline().strip() for _ in range(30)]
            with pytest.raises(MuxdeskError, match="Another muxdesk process"):
                SessionLock(home, "ses_1").acquire()
        finally:
            writer.send_signal(signal.SIGKILL)
        confirmed += writer.stdout.read().split()
    lock = SessionLock(home, "ses_1")
    lock.acquire()
    lock.release()
    with closing(Store(home)) as store:
        assert store.notices == []
        assert [message.id for message in store.branch("ses_1")][: len(confirmed)] == confirmed
