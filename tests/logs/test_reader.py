import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.logs.reader import open_log
from muxdesk.protocol.log_rows import BLOCK_BYTES, MAX_ROW_BYTES, LogReader

runs = st.tuples(
    st.sampled_from([b"\n", b"x", b"a line\n", "é語😀".encode(), b"\x1b[31m", b"\r", b"\xff\x00"]),
    st.sampled_from([1, 2, 100, 1023, 1024, 1025, 5000]),
)
logs = st.lists(runs, max_size=8).map(lambda each: b"".join(run * count for run, count in each))


def index_all(reader):
    while reader.index_more():
        pass


def lines_of(reader):
    lines = []
    for row in reader.rows(0, reader.extent.rows):
        if row.starts_line:
            lines.append(b"")
        assert row.line == len(lines)
        assert len(row.data) <= MAX_ROW_BYTES
        lines[-1] += row.data
    return lines


def split(data):
    return data.removesuffix(b"\n").split(b"\n") if data else []


@given(logs)
def test_rows_join_up_to_the_lines_between_line_feeds(data):
    reader = LogReader.of_bytes(data)
    assert lines_of(reader) == split(data)
    assert reader.extent.lines == len(split(data))


@given(logs.filter(bool), st.data())
def test_any_line_is_found_without_reading_from_the_start(data, draw):
    reader = LogReader.of_bytes(data)
    line = draw.draw(st.integers(1, reader.extent.lines))
    index = reader.row_of_line(line)
    row = reader.row(index)
    assert (row.line, row.starts_line) == (line, True)
    assert row.offset == sum(len(each) + 1 for each in split(data)[: line - 1])
    assert index in reader.rows_of_block(reader.block_of_row(index))


@pytest.mark.parametrize("size", [BLOCK_BYTES - 1, BLOCK_BYTES, BLOCK_BYTES + 1])
@pytest.mark.parametrize("unit", [b"x", b"\n", b"abc\n"])
def test_a_log_that_ends_at_a_block_boundary_loses_no_row(size, unit):
    data = (unit * size)[:size]
    reader = LogReader.of_bytes(data)
    assert lines_of(reader) == split(data)
    blocks = range(reader.block_of_row(reader.extent.rows - 1) + 1)
    assert sum(len(reader.rows_of_block(block)) for block in blocks) == reader.extent.rows


def test_a_growing_log_reads_the_same_as_a_finished_one(tmp_path):
    path = tmp_path / "grows.log"
    path.touch()
    reader = open_log(path)
    written = b""
    for more in (b"half", b" a line\nnext", b"x" * 40_000, b"\n", b"tail\n" * 9000, b"end"):
        written += more
        with path.open("ab") as file:
            file.write(more)
        index_all(reader)
        assert lines_of(reader) == split(written)


def test_a_long_line_is_not_cut_inside_a_character_or_an_escape_sequence():
    reader = LogReader.of_bytes("語\x1b[1;31m😀".encode() * 3000)
    assert reader.extent.lines == 1 < reader.extent.rows
    for row in reader.rows(0, reader.extent.rows):
        assert set(row.data.decode().replace("\x1b[1;31m", "")) <= {"語", "😀"}


def test_a_missing_file_is_named_in_the_error(tmp_path):
    with pytest.raises(MuxdeskError, match=r"gone\.log: No such file"):
        open_log(tmp_path / "gone.log").index_more()
