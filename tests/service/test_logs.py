"""Logs as a client reads them."""

import asyncio

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.log_rows import Extent, LogReader
from muxdesk.protocol.logs import Excerpt, LogSearch, StoredLog
from muxdesk.service.api.logs import Logs

FIVE = b"".join(b"line %d\n" % n for n in range(1, 6))


@pytest.fixture
def logs(home):
    return Logs(home)


@pytest.fixture
def store(home):
    def write(data):
        path = home.log_path("chat", "log_1")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return StoredLog("log_1", LogReader.of_bytes(data).extent)

    return write


async def test_a_read_gives_the_rows_and_lines_that_exist(logs, store):
    log = store(b"\x1b[31m" + b"x" * 3000 + b"\nred\x1b[0m\nplain")
    part = await logs.read(log, ((2, 9), (50, 60), (-3, 1)), (2, 3, 4))
    assert (part.extent.lines, part.extent.rows, part.first_row_of_line) == (3, 5, {2: 3, 3: 4})
    assert part.rows[3] == (2, True, "red\x1b[0m", "\x1b[31m")
    assert part.rows[4] == (3, True, "plain", "")
    assert not part.rows[2].starts_line


async def test_a_new_service_answers_about_all_that_the_client_has_seen(logs, store, monkeypatch):
    monkeypatch.setattr("muxdesk.service.api.logs._INDEX_AT_ONCE_BYTES", 10)
    log = store(b"noise\n" * 100_000 + b"needle\n")
    assert await logs.next_match(log, LogSearch("needle"), 0, 1) == 100_000


async def test_a_large_log_is_answered_first_and_indexed_afterwards(logs, store, monkeypatch):
    monkeypatch.setattr("muxdesk.service.api.logs._INDEX_AT_ONCE_BYTES", 10)
    whole = store(b"noise\n" * 100_000).extent
    log = StoredLog("log_1", Extent())
    first = await logs.read(log, ((0, 1),))
    assert first.rows[0].text == "noise"
    assert first.extent.size < first.file_size == whole.size
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
    assert (await logs.read(log)).extent == whole


async def test_a_count_goes_on_from_the_row_that_it_reached(logs, store, monkeypatch):
    monkeypatch.setattr("muxdesk.service.api.logs._COUNT_SECS", 0)
    log, found, reached, steps = store((b"miss\n" * 999 + b"hit\n") * 12), [], 0, 0
    while reached < log.extent.rows:
        more, reached = await logs.count(log, LogSearch("hit"), (reached, log.extent.rows), 100)
        found, steps = found + more, steps + 1
    assert found == list(range(999, 12_000, 1000))
    assert steps > 1


async def test_only_logs_can_be_read_and_a_deleted_one_is_gone(logs, store, home):
    log = store(FIVE)
    (home.data / "other.log").write_text("not a log")
    for log_id in ("../../other", "*", ""):
        assert await logs.read(StoredLog(log_id, Extent())) is None
    (await logs.read(log)).path.unlink()
    assert await logs.read(log) is None


async def test_copied_text_runs_from_column_to_column(logs, store):
    assert await logs.copy(store(FIVE), Excerpt(((1, 4),), (1, 5), (3, 4))) == "2\nline 3\nline"
    assert await logs.copy(FIVE, Excerpt(((1, 2),), (1, 0), (2, 0))) == "line 2\n"


async def test_a_long_line_is_copied_in_one_piece(logs, store):
    log = store(b"x" * 5000 + b"\nend")
    everything = Excerpt(((0, log.extent.rows),), (0, 0), (log.extent.rows - 1, 9))
    assert await logs.copy(log, everything) == "x" * 5000 + "\nend"


async def test_an_attachment_holds_whole_numbered_lines(logs, store):
    attachment = await logs.attachment(store(FIVE), Excerpt(((2, 3), (4, 5)), (2, 3), (4, 1)))
    assert (attachment.name, attachment.text) == ("Lines 3–5 of log_1", "3| line 3\n5| line 5")


async def test_too_much_for_a_message_is_refused(logs, store):
    with pytest.raises(MuxdeskError, match="more than 256 KiB"):
        await logs.attachment(store(FIVE * 8000), Excerpt(((0, 40_000),), (0, 0), (39_999, 1)))
