import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Reasoning, Text
from muxdesk.conversation.sessions import Draft, Session
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.errors import StorageError
from muxdesk.storage.store import Store
from tests.support.sample_session import (
    AWKWARD,
    LOGS,
    MODEL,
    add_chain,
    add_rich_session,
    chain,
    everything_in,
    new_session,
    say,
)

any_text = st.text(st.characters() | st.sampled_from("\0\ud83d\ude00\udc80"))


def texts(page):
    return [entry.message.text for entry in page.entries]


def test_everything_is_there_after_a_restart(store, home):
    session_id = add_rich_session(store, home)
    before = everything_in(store, home, session_id)
    store.close()
    with closing(Store(home)) as reopened:
        assert everything_in(reopened, home, session_id) == before
        assert reopened.notices == []


@given(text=any_text)
def test_any_text_round_trips_even_lone_surrogates_and_nuls(store, text):
    session = Session(text, title=text, folder=text, tools=(text,), mcp_servers=(text,))
    store.add_session(session)
    assert store.session(session.id) == session
    message = say(store, session.id, (Text(text), Reasoning(text, {text: [text]})), "assistant")
    assert store.branch(session.id) == [message]
    store.save_draft(session.id, draft := Draft((Text(text),)))
    assert store.draft(session.id) == draft
    store.set_state(text, text)
    assert store.state(text) == text


def test_a_new_message_brings_its_session_to_the_top_and_a_rename_does_not(store):
    old, middle, new = (new_session(store, updated_at=time) for time in (1, 2, 3))
    say(store, old, "hello")
    store.update_session(middle, title="Renamed")
    assert [session.id for session in store.sessions()] == [old, new, middle]


def test_an_update_keeps_what_another_process_changed(store, home):
    session_id = new_session(store)
    with closing(Store(home)) as other:
        other.update_session(session_id, title="From the CLI")
    updated = store.update_session(session_id, pinned=True, tools=())
    assert (updated.title, updated.pinned, updated.tools) == ("From the CLI", True, ())
    assert store.session(session_id) == updated


def test_an_unknown_session_or_message_is_named(store):
    with pytest.raises(StorageError, match="no session 'ses_gone'"):
        store.append("ses_gone", Message("user"))
    with pytest.raises(StorageError, match="no message 'msg_gone'"):
        store.update_session(new_session(store), head_id="msg_gone")


@pytest.mark.parametrize("wrong", [{"parent_id": "msg_gone", "depth": 1}, {"depth": 7}])
def test_a_message_that_fits_nowhere_changes_nothing(store, wrong):
    session_id = add_chain(store, ["a"])
    before = store.session(session_id)
    with pytest.raises(StorageError):
        store.append(session_id, Message("user", (Text("stray"),), **wrong))
    assert store.session(session_id) == before
    assert store.search("stray") == []


def test_pages_are_counted_from_the_root_or_from_the_end(store):
    session_id = add_chain(store, "abcde")
    assert texts(store.page(session_id, None, 2)) == ["d", "e"]
    assert texts(store.page(session_id, None, 9)) == list("abcde")
    assert texts(store.page(session_id, 1, 2)) == ["b", "c"]
    assert texts(store.page(session_id, 4, 9)) == ["e"]
    assert store.page(session_id, 5, 9).entries == ()
    assert store.page(session_id, 0, 0).total == 5


@settings(max_examples=30)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 40)), max_size=25))
def test_the_branch_in_view_follows_every_append_and_switch(store, steps):
    session_id = new_session(store)
    paths = [[]]
    for appending, choice in steps:
        path = paths[choice % len(paths)]
        head_id = path[-1].id if path else None
        if appending:
            path = [*path, Message("user", parent_id=head_id, depth=len(path))]
            paths.append(path)
            store.append(session_id, path[-1])
        else:
            store.update_session(session_id, head_id=head_id)
        messages = [each[-1] for each in paths[1:]]
        page = store.page(session_id, 0, 99)
        assert [entry.message for entry in page.entries] == path == store.branch(session_id)
        for entry in page.entries:
            siblings = (each.id for each in messages if each.parent_id == entry.message.parent_id)
            assert entry.sibling_ids == tuple(siblings)
        for message in messages:
            assert store.is_on_branch(session_id, message.id) == (message in path)
            newest = [each[-1] for each in paths if message in each][-1]
            assert store.latest_leaf(session_id, message.id) == newest.id


def test_the_tail_and_a_new_message_cost_no_more_in_a_long_session(store):
    def steps(session_id):
        counted = []
        with store._database.reading() as db:
            db.set_progress_handler(lambda: counted.append(1), 10)
        store.page(session_id, None, 20)
        store.page(session_id, 30, 20)
        store.append(
            session_id, replace(store.page(session_id, None, 1).entries[0].message, id="b")
        )
        return len(counted)

    short, long = add_chain(store, [""] * 100), add_chain(store, [""] * 2000)
    assert steps(long) <= steps(short) * 1.2


def test_a_checkpoint_lasts_until_the_reply_is_stored(store):
    session_id = new_session(store)
    partial = Message("assistant", (Text("Hal"),))
    store.checkpoint(session_id, Message("assistant"))
    store.checkpoint(session_id, partial)
    assert store.checkpointed(session_id) == partial
    assert store.branch(session_id) == []
    store.append(session_id, partial)
    assert store.checkpointed(session_id) is None


def test_drafts_and_queues_are_kept_apart(store):
    session_id = new_session(store)
    first, second, third = (Draft((Text(text),)) for text in ("a", "b", AWKWARD))
    store.save_draft("", first)
    store.save_queue(session_id, (second, third))
    assert (store.draft(""), store.draft(session_id)) == (first, None)
    assert store.queue(session_id) == (second, third)
    store.save_draft("", None)
    store.save_queue(session_id, ())
    assert (store.draft(""), store.queue(session_id)) == (None, ())


def test_usage_adds_up_and_savings_are_net_of_system1(store):
    session_id = new_session(store)
    for cost in (0.25, 0.5):
        store.add_usage(session_id, "main", Usage(100, cost=cost))
    store.add_usage(session_id, "system1", Usage(40, output_tokens=10, cost=None), saved_tokens=500)
    store.add_usage(session_id, "system1", Usage(), saved_tokens=100)
    report = store.usage(session_id)
    assert (report.main, report.compaction) == (Usage(200, cost=0.75), Usage())
    assert report.system1.cost is None
    assert report.tokens_saved == 550


def test_a_fork_has_the_history_and_its_logs_and_outlives_its_origin(store, home):
    origin = add_rich_session(store, home)
    snapshot = home.session_logs(origin) / "files" / "snapshots" / "0a"
    snapshot.parent.mkdir(parents=True)
    snapshot.write_text("before")
    history = store.branch(origin, "msg_3")
    fork = store.fork(origin, "msg_3")
    assert (store.session(fork.id), fork.pinned) == (fork, False)
    store.delete(origin)
    store.purge_deleted(0)
    assert store.branch(fork.id) == list(store.all_messages(fork.id)) == history
    assert home.find_log("log_text").read_bytes() == LOGS["log_text"]
    assert not home.log_path(fork.id, "log_binary").exists()
    assert (home.session_logs(fork.id) / "files/snapshots/0a").read_text() == "before"
    assert [hit.session_id for hit in store.search("cargo build")] == [fork.id]


def test_a_deleted_session_comes_back_whole_until_it_is_purged(store, home):
    session_id = add_rich_session(store, home)
    before = everything_in(store, home, session_id)
    store.delete(session_id)
    assert store.sessions() == store.search("build") == []
    store.purge_deleted(3600)
    assert store.restore(session_id) == before[0]
    assert everything_in(store, home, session_id) == before


def test_a_purge_leaves_no_row_and_no_log_and_gives_the_space_back(store, home):
    session_id = add_rich_session(store, home)
    say(store, session_id, (Reasoning("x" * 2_000_000),), "assistant")
    store.save_draft(session_id, Draft((Text("unsent"),)))
    home.scratch(session_id).mkdir(parents=True)
    store.set_state(f"review_comments:{session_id}", "unsent")
    store.set_state("layout", "wide")
    store.delete(session_id)
    store.purge_deleted(0)
    assert (store.state(f"review_comments:{session_id}"), store.state("layout")) == (None, "wide")
    with pytest.raises(StorageError):
        store.restore(session_id)
    store.close()
    assert list(home.logs.iterdir()) == []
    assert not home.scratch(session_id).exists()
    assert home.database.stat().st_size < 200_000
    with closing(sqlite3.connect(home.database)) as db:
        for table in ("sessions", "messages", "bodies", "branch", "search", "usage", "pending"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,), table


def test_a_whole_session_is_unseen_while_it_arrives_and_gone_if_it_fails(store):
    session = Session(MODEL)

    def messages():
        yield from chain(["needle"] * 150)
        assert store.sessions() == store.search("needle") == []
        raise OSError

    with pytest.raises(OSError):
        store.add_whole(session, messages(), {})
    assert not store.is_taken(session.id)


def test_one_unreadable_message_is_an_error_for_its_session_alone(store, home):
    broken, sound = add_chain(store, ["a b"]), add_chain(store, ["b"])
    with closing(sqlite3.connect(home.database)) as db, db:
        db.execute("UPDATE bodies SET json = '{\"role' WHERE id = 1")
    with pytest.raises(StorageError, match="damaged"):
        store.branch(broken)
    assert texts(store.page(sound, None, 5)) == ["b"]
    assert [hit.session_id for hit in store.search("b")] == [sound]


def test_a_driven_sessions_head_is_remembered_only_while_it_is_driven(home, store):
    session = Session("a:b")
    store.add_session(session)
    first = Message("user", (Text("one"),))
    second = Message("assistant", (Text("two"),), parent_id=first.id, depth=1)
    store.set_driven(session.id, True)
    for message in (first, second):
        store.append(session.id, message)
        assert store.head_id(session.id) == message.id
    with pytest.raises(StorageError):
        store.append(session.id, Message("user", parent_id=second.id, depth=9))
    assert store.head_id(session.id) == second.id
    store.update_session(session.id, head_id=first.id)
    assert store.head_id(session.id) == first.id

    store.append(session.id, third := Message("assistant", parent_id=first.id, depth=1))
    assert store.head_id(session.id) == third.id
    store.set_driven(session.id, False)
    with closing(Store(home)) as other:
        other.update_session(session.id, head_id=second.id)
    assert store.head_id(session.id) == second.id
