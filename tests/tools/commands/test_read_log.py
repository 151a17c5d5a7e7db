import re

import pytest

from muxdesk.conversation.omissions import omissions_in
from muxdesk.logs import access as log_access
from muxdesk.tools.commands import log_page


@pytest.fixture
def write_log(shell):
    def write(data, log_id="log_1", session_id=shell.session.id):
        path = shell.home.log_path(session_id, log_id)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path

    return write


async def read(shell, **arguments):
    return (await shell.call("read_log", **{"log_id": "log_1"} | arguments)).content


async def every_page(shell, **arguments):
    pages = [await read(shell, **arguments)]
    while more := re.search(r"Go on with start_line=(\d+)(?:, offset=(\d+))?\]$", pages[-1]):
        pages.append(await read(shell, **arguments | {"start_line": more[1], "offset": more[2]}))
    return pages


def numbers(count):
    return "".join(f"row {n}\n" for n in range(1, count + 1)).encode()


async def test_lines_are_counted_by_line_feeds_alone(shell, write_log):
    write_log("10%\r100%\r\na\x0cb\u2028c\n\n\x1b[31mred\x1b[0m".encode())
    lines = (await read(shell)).split("\n")
    assert [lines[0], *lines[2:]] == ["1| 100%", "3| ", "4| red", "[Lines 1-4 of 4]"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"start_line": 3, "end_line": 4}, "3| row 3\n4| row 4\n[Lines 3-4 of 9]"),
        ({"start_line": -1}, "9| row 9\n[Lines 9-9 of 9]"),
        ({"start_line": 9, "end_line": 500}, "9| row 9\n[Lines 9-9 of 9]"),
        ({"pattern": "[27]$", "start_line": 3}, "7| row 7\n[1 matching among lines 3-9 of 9]"),
        ({"pattern": "absent"}, "[0 matching among lines 1-9 of 9]"),
        ({"start_line": 10}, "There is no line 10: the log ends at line 9."),
        ({"start_line": 5, "end_line": 2}, "end_line 2 is before start_line 5."),
        ({"offset": 5}, "Line 1 has only 5 bytes."),
    ],
)
async def test_ranges_and_patterns(shell, write_log, arguments, expected):
    write_log(numbers(9))
    assert await read(shell, **arguments) == expected


@pytest.mark.parametrize(("pattern", "step"), [(None, 1), ("[02468]$", 2)])
async def test_pages_are_bounded_and_cover_the_log_once(shell, write_log, pattern, step):
    write_log(numbers(6000))
    pages = await every_page(shell, pattern=pattern)

    assert len(pages) > 1
    assert max(len(page.encode()) for page in pages) <= shell.settings.output.unfiltered_bytes
    found = re.findall(r"^(\d+)\| row \1$", "\n".join(pages), re.MULTILINE)
    assert found == [str(n) for n in range(step, 6001, step)]


async def test_a_search_out_of_time_says_where_to_go_on(shell, write_log, monkeypatch):
    monkeypatch.setattr(log_access, "SEARCH_SECS", 0)
    write_log(numbers(12_000))
    pages = await every_page(shell, pattern="row (1|5001|12000)$")
    assert [page.split("|")[0] for page in pages] == ["1", "5001", "12000"]


async def test_a_huge_line_can_be_read_to_its_end(shell, write_log):
    line = "".join(f"{n}語" for n in range(20_000))
    write_log(f"before\n{line}\nafter\n".encode())
    page = await read(shell)
    assert "\n3| after\n" in page

    pieces = []
    while True:
        entry = re.search(
            r"^2\| (?:\[from offset \d+\] )?([^ \n]*)(?:.*offset=(\d+)\])?$", page, re.MULTILINE
        )
        pieces.append(entry[1])
        if entry[2] is None:
            break
        page = await read(shell, start_line=2, end_line=2, offset=entry[2])
    assert "".join(pieces) == line


async def test_each_match_inside_a_huge_line_is_shown(shell, write_log):
    write_log(b"x" * 300_029 + b"needle-one" + b"y" * 300_000 + b"needle-two\nneedle-three")
    page = await read(shell, pattern="needle")
    assert re.findall(r"needle-[a-z]{3}", page) == ["needle-one", "needle-two", "needle-thr"]


async def test_binary_lines_stay_within_the_smallest_budget(shell, write_log):
    shell.configure("output", unfiltered_bytes=1024)
    write_log((b"\x80" * 9000 + b"\n") * 3)
    page = await read(shell)
    assert page.startswith("1| \ufffd\ufffd")
    assert len(page.encode()) <= 1024


async def test_a_large_log_is_indexed_only_as_far_as_needed_and_may_grow(
    shell, write_log, monkeypatch
):
    monkeypatch.setattr(log_page, "_COUNTED_BYTES", 1)
    path = write_log(b"a line of output\n" * 300_000)
    assert "of at least" in await read(shell, end_line=1)
    assert (await read(shell, start_line=-1)).startswith("300000| ")
    with path.open("ab") as log:
        log.write(b"new")
    assert (await read(shell, start_line=300_001)).startswith("300001| new")


async def test_another_sessions_log_is_out_of_reach(shell, write_log):
    write_log(b"mine\n")
    theirs = write_log(b"theirs\n", "log_2", "ses_other")

    for log_id in ("log_2", "../ses_other/log_2", str(theirs), "*", "\0"):
        assert (await read(shell, log_id=log_id)).startswith("This session has no log")
    assert (await read(shell, log_id=" bash:1 ")).startswith("1| mine")


async def test_context_lines_surround_each_match_once(shell, write_log):
    write_log(b"hit\nb\nc\nd\ne\nhit\ng\nhit\ni\nj\n")
    result = await shell.call("read_log", log_id="log_1", pattern="hit", context=1)
    assert result.outputs[0].kept == ((1, 2), (5, 9))
    assert result.content.endswith("7| g\n8| hit\n9| i\n[3 matching among lines 1-10 of 10]")


@pytest.mark.parametrize("line", ["INFO order %g reconciled", "[info] (%g left) *sent* a+b?"])
async def test_a_kind_from_the_account_is_a_pattern(shell, line):
    result = await shell.bash(f"seq -f '10:00:00 {line}' 900; echo 10:00:01 INFO done")
    [kind] = omissions_in(result.content, result.log_id)
    found = await shell.call("read_log", log_id=result.log_id, pattern=kind.template, end_line=901)
    assert found.outputs[0].kept == ((1, 900),)
