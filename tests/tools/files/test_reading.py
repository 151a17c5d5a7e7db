import os
import re

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.disk import MAX_FILE_BYTES
from tests.support.pdfs import make_pdf


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_lines_are_numbered_alike_in_every_encoding(desk, encoding, end):
    desk.put("a.txt", f"café{end}{end}page\fbreak{end}".encode(encoding))
    named = {"encoding": encoding} if encoding == "cp1252" else {}
    assert (await desk.read("a.txt", **named)).content == "1| café\n2| \n3| page\fbreak"
    assert desk.asked == []


async def test_following_the_pages_gives_every_line_once_within_the_budget(desk):
    lines = [f"line {n} " + "é" * (n % 90) for n in range(1, 3001)]
    desk.put("a.txt", "\n".join(lines))
    seen, start = [], 1
    while start:
        page = (await desk.read("a.txt", start_line=start)).content
        assert len(page.encode()) < desk.settings.output.asked_bytes + 100
        seen += re.findall(r"^\d+\| (.*)", page, re.MULTILINE)
        more = re.search(r"start_line=(\d+)", page)
        start = more and int(more[1])
    assert seen == lines


async def test_a_range_is_inclusive_and_says_what_is_left(desk):
    desk.put("a", "1\n2\n3\n4\n")
    page = (await desk.read("a", start_line=2, end_line=3)).content
    assert page == "2| 2\n3| 3\n[Lines 2-3 of 4. For more, use start_line=4.]"
    with pytest.raises(MuxdeskError, match="ends at line 4"):
        await desk.read("a", start_line=5)
    with pytest.raises(MuxdeskError, match="before start_line"):
        await desk.read("a", start_line=3, end_line=2)


async def test_a_huge_line_is_cut_and_an_empty_file_is_named(desk):
    assert (await desk.read(desk.put("a", "x" * 100_000))).content.endswith(
        "98,000 more characters]"
    )
    assert "empty" in (await desk.read(desk.put("b", ""))).content


async def test_a_missing_file_names_its_near_misses(desk):
    desk.put("settings.py", "")
    with pytest.raises(MuxdeskError, match=r"no file .*setings\.py.*settings\.py"):
        await desk.read("setings.py")
    desk.put("p\u0430ge.py", "")
    with pytest.raises(MuxdeskError, match="CYRILLIC SMALL LETTER A"):
        await desk.read("page.py")


async def test_a_pdf_is_read_by_page_whatever_it_is_called(desk):
    desk.put("book", make_pdf(*(f"Text {n}" for n in range(1, 24))))
    start = await desk.read("book")
    assert start.content.endswith("Text 20\n[Pages 1-20 of 23. For more, use start_line=21.]")
    rest = await desk.read("book", start_line=22, end_line=99)
    text = "[Page 22]\nText 22\n\n[Page 23]\nText 23"
    assert rest.content == f"book: a PDF, pages 22-23 of 23.\n{text}"
    assert (rest.document.text, rest.document.pdf.pages) == (text, 2)
    with pytest.raises(MuxdeskError, match="ends at page 23"):
        await desk.read("book", start_line=24)


async def test_dense_pages_of_a_pdf_come_within_the_budget(desk):
    result = await desk.read(desk.put("a.pdf", make_pdf(*[("word " * 20 + "\n") * 60] * 20)))
    assert len(result.content) < desk.settings.output.asked_bytes + 150
    assert f"start_line={result.document.pdf.pages + 1}.]" in result.content


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("pipe", "named pipe"),
        ("/dev/null", "a device"),
        (".", "a directory"),
        ("/", "a directory"),
        ("binary", "binary file"),
        ("huge", "at most 16 MiB"),
        ("loop", "loops"),
        ("binary/inside", "not a directory"),
        ("nul\0", "not a path"),
        (" ", "not a path"),
        ("n" * 5000, "too long"),
    ],
    ids=lambda value: value[:12],
)
async def test_what_is_not_a_text_file_is_refused_by_every_tool(desk, name, error):
    desk.update(access="full")
    os.mkfifo(desk.folder / "pipe")
    desk.put("binary", b"\x7fELF\2\1\1" + bytes(range(256)))
    os.truncate(desk.put("huge", ""), MAX_FILE_BYTES + 1)
    (desk.folder / "loop").symlink_to("loop")
    for call in (desk.read, lambda n: desk.edit(n, "a", "b"), lambda n: desk.write(n, "a")):
        with pytest.raises(MuxdeskError, match=error):
            await call(name)
