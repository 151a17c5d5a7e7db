import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.logs.search import matching_rows, next_match
from muxdesk.protocol.log_rows import LogReader, row_text


def no_pause():
    pass


def found(data, text, **options):
    reader = LogReader.of_bytes(data)
    return list(matching_rows(reader, Query(text, **options), range(reader.extent.rows), no_pause))


def test_text_is_not_a_pattern_and_ignores_case_unless_asked():
    log = b"a.c\nabc\nA.C\n"
    assert found(log, "a.c") == [0, 2]
    assert found(log, "a.c", match_case=True) == [0]
    assert found(log, "a.c", is_regex=True) == [0, 1, 2]
    assert found("Größe\nÉTÉ\n".encode(), "été") == [1]


def test_binary_data_shows_its_ascii_and_latin1_text_stays_text():
    reader = LogReader.of_bytes(b"\x7fELF\x02\xff\x00main\rexit\ncaf\xe9\n")
    assert [row_text(row) for row in reader.rows(0, 2)] == ["·ELF···main·exit", "caf\ufffd"]


def test_search_sees_what_the_screen_shows():
    log = b"\x1b[31merror\x1b[0m: here\nerror: hidden\rprogress: 100%\nerror: last\r\n"
    assert found(log, "error: ") == [0, 2]
    assert found(log, "last$", is_regex=True) == [2]
    assert found(log, "31m") == []


@pytest.mark.parametrize("before", range(1018, 1026))
def test_a_match_across_two_pieces_of_a_long_line_is_found_once(before):
    assert len(found(b"x" * before + b"needle" + b"x" * 5000, "needle")) == 1


@given(
    st.lists(st.sampled_from([b"ab", b" ", b"\n", b"\r\n", b"\x1b[1m", b"b", b"\r"]), max_size=30),
    st.sampled_from(["^ab", "b$", r"\Ab", r"b\Z", r"b(?!\s)", r"(?<!\s)a", "^$", r"b\s*$"]),
)
def test_skipping_whole_blocks_never_loses_a_match(pieces, pattern):
    data = b"".join(pieces)
    reader = LogReader.of_bytes(data)
    texts = [row_text(row) for row in reader.rows(0, reader.extent.rows)]
    expected = [index for index, text in enumerate(texts) if re.search(pattern, text)]
    assert found(data, pattern, is_regex=True) == expected


def test_the_next_match_goes_round_the_end_in_both_directions():
    reader = LogReader.of_bytes((b"noise\n" * 20_000 + b"hit\n") * 2 + b"noise\n")
    query = Query("hit")
    assert next_match(reader, query, 20_001, 1, no_pause) == 40_001
    assert next_match(reader, query, 40_002, 1, no_pause) == 20_000
    assert next_match(reader, query, 40_000, -1, no_pause) == 20_000
    assert next_match(reader, query, -1, -1, no_pause) == 40_001
    assert next_match(reader, query, 19_999, -1, no_pause) == 40_001
    assert next_match(reader, Query("absent"), 5, 1, no_pause) is None
    assert next_match(LogReader.of_bytes(b""), query, 0, -1, no_pause) is None


def test_a_runaway_pattern_ends_with_advice(monkeypatch):
    monkeypatch.setattr("muxdesk.base.query.ROW_TIMEOUT_SECS", 0.02)
    with pytest.raises(MuxdeskError, match="takes too long"):
        found(b"a" * 200 + b"!\n", "(a|aa)+$", is_regex=True)


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [("(open", "missing \\)"), ("(a{9999}){9999}", "too large"), ("a" * 1001, "at most 1,000")],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, complaint):
    with pytest.raises(MuxdeskError, match=complaint):
        Query(pattern, is_regex=True)
