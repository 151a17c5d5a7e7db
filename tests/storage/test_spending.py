import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from muxdesk.base.amounts import parse_dollars
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.usage import Usage
from muxdesk.storage.exchange.json_export import export_json
from muxdesk.storage.exchange.json_import import import_json
from muxdesk.storage.store import Store
from tests.support.sample_session import MODEL, new_session, say

DAY = 86_400


def spend(store, session_id, cost, model=MODEL):
    usage = Usage(1000, 600, 0, 100, 0, cost)
    store.add_usage(session_id, "main", usage, model=model)
    return say(
        store, session_id, "reply", "assistant", model=model, usage=usage, created_at=time.time()
    )


def costs(spent):
    return [(each.name, each.cost, each.unpriced_tokens) for each in spent]


@pytest.fixture
def busy(store, monkeypatch):
    """A chat with two models on two days, and one with an unknown price."""
    now = time.time()
    first = new_session(store, folder="/a", created_at=now - 20 * DAY)
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - 10 * DAY)
        spend(store, first, 1.0, "other:model")
    spend(store, first, 2.0)
    store.add_usage(first, "system1", Usage(50, cost=0.5))
    spend(store, new_session(store), None)
    return first


def test_it_adds_up_by_day_project_model_and_purpose(store, busy):
    report = store.spending()
    assert (report.total.requests, report.total.cost, report.total.cached_tokens) == (4, 3.5, 1800)
    assert [each.cost for each in report.by_day] == [1.0, 2.5]
    assert costs(report.by_project) == [("/a", 3.5, 0), ("", 0, 1100)]
    assert costs(report.by_model) == [(MODEL, 2.5, 1100), ("other:model", 1.0, 0)]
    assert costs(report.by_purpose) == [("main", 3.0, 1100), ("system1", 0.5, 0)]
    assert store.spending(7).total.cost == 2.5


def test_a_sub_agents_cost_adds_up_in_its_chat_and_counts_once(store, busy):
    spend(store, child := new_session(store, parent_id=busy), 3.0)
    spend(store, grandchild := new_session(store, parent_id=child), 1.0)
    assert (store.chat_of(grandchild).id, store.usage(busy).main.cost) == (busy, 7.0)
    assert (store.spent(busy).cost, store.usage(busy).subagents.cost) == (7.5, 4.0)
    assert store.spending().total.cost == 7.5
    assert costs(store.spending().by_purpose)[0] == ("subagent", 4.0, 0)


def test_forking_copying_and_deleting_change_nothing(store, home, busy, tmp_path):
    before = store.spending()
    store.fork(busy, store.session(busy).head_id)
    with open(tmp_path / "out.json", "wb") as out:
        export_json(store, home, busy, out)
    import_json(store, home, tmp_path / "out.json")
    store.delete(busy)
    store.purge_deleted(0)
    assert store.spending() == before


def test_an_import_is_itemised_from_its_messages(
    store, home, busy, other_store, other_home, tmp_path
):
    with open(tmp_path / "out.json", "wb") as out:
        export_json(store, home, busy, out)
    import_json(other_store, other_home, tmp_path / "out.json")
    report = other_store.spending()
    assert [each.cost for each in report.by_day] == [1.0, 2.5]
    assert costs(report.by_model) == [(MODEL, 2.5, 0), ("other:model", 1.0, 0)]


def test_format_1_is_counted_once_beside_what_is_spent_after_the_upgrade(home, muxdesk):
    shutil.copyfile(Path(__file__).parent / "format_1" / "muxdesk.db", home.database)
    with closing(Store(home)) as store:
        spend(store, "ses_rich", 1.0)
        used = store.usage("ses_rich")
    for _ in range(2):
        total = json.loads(muxdesk("usage", "--json").out)["total"]
        assert total["cost"] == pytest.approx(used.main.cost)
        assert total["unpriced_tokens"] == used.system1.total_tokens
    assert "$1.01+" in muxdesk("usage").out
    assert muxdesk("usage", "--days", "0").code == 2


@pytest.mark.parametrize(
    ("typed", "dollars"),
    [
        ("$2.50", 2.5),
        ("2,5 $", 2.5),
        ("1,000", 1000),
        ("10,000", 10_000),
        ("0,005", 0.005),
        (".5", 0.5),
        ("Off", 0),
    ],
)
def test_dollars_as_people_type_them(typed, dollars):
    assert parse_dollars(typed) == dollars


@pytest.mark.parametrize("typed", ["-1", "nan", "inf", "5 euros", "1e9", "1.2.3"])
def test_what_is_no_amount_is_refused(typed):
    with pytest.raises(MuxdeskError, match="not an amount"):
        parse_dollars(typed)
