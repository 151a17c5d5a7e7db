import asyncio
import codecs
import errno
import os
import re
import threading

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.tools.permissions import Denied
from muxdesk.workplace.checkpoints.ledger import FileLedger


async def test_an_edit_shows_its_diff_first_and_keeps_both_versions(desk):
    file = desk.put("src/a.py", "a = 1\nb = 2\n")
    result = await desk.edit("src/a.py", "b = 2", "b = 3")
    diff = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,2 @@\n a = 1\n-b = 2\n+b = 3\n"
    assert [(request.title, request.detail) for request in desk.asked] == [
        ("Write src/a.py?", diff)
    ]
    assert (result.content, result.change.diff) == ("Changed src/a.py (+1 -1 lines).", diff)
    ledger = FileLedger(desk.home, desk.session.id)
    assert ledger.snapshot(result.change.before) == b"a = 1\nb = 2\n"
    assert ledger.snapshot(result.change.after) == file.read_bytes() == b"a = 1\nb = 3\n"


async def test_a_denied_write_leaves_no_trace(desk):
    desk.answer = "deny"
    with pytest.raises(Denied):
        await desk.write("new/a.py", "x")
    assert list(desk.folder.iterdir()) == []


async def test_a_new_file_gets_its_folders_and_the_usual_mode(desk):
    result = await desk.write("a/b/c.txt", "é\r\n")
    file = desk.folder / "a/b/c.txt"
    assert (file.read_bytes(), result.change.before) == ("é\r\n".encode(), None)
    assert file.stat().st_mode == desk.put("plain", "").stat().st_mode


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_mode_encoding_bom_and_line_ends_are_kept(desk, bom, encoding, end):
    def saved(text):
        return bom + text.replace("\n", end).encode(encoding)

    file = desk.put("run.sh", saved("café\none\ntwo"))
    file.chmod(0o751)
    await desk.edit("run.sh", "one\ntwo", "über\r\n2\n3", encoding=encoding)
    assert file.read_bytes() == saved("café\nüber\n2\n3")
    await desk.read("run.sh")
    await desk.call("file_write", path="run.sh", content="né\nnew\n", encoding=encoding)
    assert file.read_bytes() == saved("né\nnew\n")
    assert file.stat().st_mode & 0o777 == 0o751


async def test_extended_attributes_are_kept(desk):
    file = desk.put("a", "1")
    try:
        os.setxattr(file, "user.tag", b"red")
    except (AttributeError, OSError):
        pytest.skip("This file system has none")
    await desk.edit("a", "1", "2")
    assert os.getxattr(file, "user.tag") == b"red"


async def test_mixed_line_ends_stay_line_by_line(desk):
    file = desk.put("a", "a\r\nb\nc\r\nd\ne\rf\n")
    await desk.edit("a", "b\nc\n", "B\nC\nC2\n")
    assert file.read_bytes() == b"a\r\nB\nC\r\nC2\r\nd\ne\rf\n"


async def test_writing_through_a_symlink_keeps_the_link(desk):
    (desk.folder / "link").symlink_to(desk.put("real", "1"))
    await desk.edit("link", "1", "2")
    assert (desk.folder / "link").is_symlink()
    assert (desk.folder / "real").read_text() == "2"


@pytest.mark.parametrize(
    ("new", "error"), [("日本", "cp1252"), ("\ud800", "cannot hold"), ("\0", "NUL")]
)
async def test_text_that_the_file_cannot_hold_is_refused(desk, new, error):
    file = desk.put("a", b"caf\xe9")
    with pytest.raises(MuxdeskError, match=error):
        await desk.edit("a", "caf", new, encoding="cp1252")
    assert file.read_bytes() == b"caf\xe9"


async def test_a_file_that_changed_since_it_was_read_is_not_replaced_also_after_a_restart(desk):
    await desk.read(desk.put("a", "one\n"))
    file = desk.put("a", "one\nmine\n")
    desk.restart()
    with pytest.raises(MuxdeskError, match="changed since it was read"):
        await desk.write("a", "1")
    await desk.read("a")
    desk.restart()
    await desk.write("a", "1")
    assert file.read_text() == "1"


async def test_after_a_formatter_an_edit_that_still_matches_applies(desk):
    await desk.write("a.py", "x=1\ny = 2\n")
    file = desk.put("a.py", "x = 1\ny = 2\n")
    with pytest.raises(MuxdeskError, match=r"(?s)changed since it was read.*1\| x = 1"):
        await desk.edit("a.py", "x=1", "x=3")
    assert "changed since it was read" in (await desk.edit("a.py", "y = 2", "y = 3")).content
    assert file.read_text() == "x = 1\ny = 3\n"
    with pytest.raises(MuxdeskError, match="not seen"):
        await desk.write("a.py", "x=1\n")


async def test_a_file_is_replaced_only_once_every_line_has_been_seen(desk):
    file = desk.put("a", "".join(f"<{n}>\n" for n in range(1, 5001)))
    await desk.edit("a", "<9>", "nine")
    with pytest.raises(MuxdeskError, match="lines 1-5000"):
        await desk.write("a", "x")
    await desk.read("a", end_line=3)
    await desk.read("a", start_line=3001)
    await desk.edit("a", "<2>\n", "two\nand more\n")
    with pytest.raises(MuxdeskError, match=r"lines 5-3001\."):
        await desk.write("a", "x")
    await desk.read("a", start_line=5)
    await desk.read("a", start_line=2005)
    await desk.write("a", "x")
    await desk.write("a", "y")
    assert file.read_text() == "y"


async def test_a_line_that_was_cut_has_not_been_seen(desk):
    await desk.read(desk.put("a", "short\n" + "x" * 5000))
    with pytest.raises(MuxdeskError, match="lines 2-2"):
        await desk.write("a", "x")


async def test_a_masked_key_counts_as_seen(desk):
    key = "-----BEGIN PRIVATE KEY-----\n" + ("Ab1+" * 16 + "\n") * 3 + "-----END PRIVATE KEY-----\n"
    assert "Ab1+" not in (await desk.read(desk.put("a", key + "x\n"))).content
    assert (await desk.write("a", "y")).change


async def test_a_hard_link_is_not_written_through_and_the_result_says_so(desk):
    (desk.folder / "a").hardlink_to(store := desk.put("../store", "1"))
    assert "hard link, with 2 names" in (await desk.edit("a", "1", "2")).content
    assert store.read_text() == "1"
    assert "hard link" not in (await desk.edit("a", "2", "3")).content


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "problem"),
    [
        ("a.json", '{"a": 1,\n"b": 2}', ",", "", r"valid JSON .*line 2"),
        ("a.ipynb", '{"cells": [], "nbformat": 4}', "[]", '["x\n"]', "a valid notebook"),
        ("a.ipynb", '{"cells": [], "nbformat": 4}', "[]", "[{}]", "a valid notebook .cell 1"),
        ("a.jsonl", "1\n2\n", "2", "{", "valid JSON Lines .*line 2"),
        ("a.toml", "a = 1\n", "1", "x", "valid TOML"),
        ("a.YML", "a: !Ref b\nc: 1\n", "1", "[", "valid YAML"),
        ("a.xml", "<a><b/></a>", "<b/>", "<b>", "valid XML"),
    ],
)
async def test_a_write_that_breaks_a_data_file_says_so_until_it_is_mended(
    desk, name, text, old, new, problem
):
    broken = text.replace(old, new)
    assert "Warning" not in (await desk.write(name, text)).content
    for result in (await desk.edit(name, old, new), await desk.write(name, f"{broken} ")):
        assert re.search(f"Warning: the file is now not {problem}", result.content)
        assert result.details == {"warning": "left invalid"}
    assert "Warning" not in (await desk.write(name, text)).content


async def test_a_file_that_was_never_valid_gets_no_warning(desk):
    desk.put("tsconfig.json", '{\n// strict\n"a": 1}')
    assert "Warning" not in (await desk.edit("tsconfig.json", "1", "2")).content


async def test_a_name_that_only_looks_the_same_finds_the_file(desk):
    file = desk.put("Bob’s cafe\u0301/9.41\u202fAM.txt", "“hi”\n")
    typed = "Bob's café/9.41 AM.txt"
    assert (await desk.read(typed)).content == "1| “hi”"
    assert "U+201C" in (await desk.edit(typed, '"hi"', '"bye"')).content
    await desk.write("Bob's café/new", "x")
    assert file.read_text() == "“bye”\n"
    assert list(desk.folder.iterdir()) == [file.parent]


async def test_a_look_alike_name_is_judged_by_where_it_leads(desk):
    (desk.folder / "a\xa0b").symlink_to(outside := desk.put("../outside", "x"))
    await desk.read("a b")
    assert [request.detail for request in desk.asked] == [str(outside.resolve())]


@pytest.mark.parametrize("exists", [True, False])
async def test_a_file_that_changes_while_the_approval_is_open_is_refused(desk, exists):
    if exists:
        await desk.read(desk.put("a", "old"))
    desk.answer = lambda request: desk.put("a", "mine") and "once"
    with pytest.raises(MuxdeskError, match="changed since it was read"):
        await desk.write("a", "new")
    assert [(file.name, file.read_text()) for file in desk.folder.iterdir()] == [("a", "mine")]
    assert FileLedger(desk.home, desk.session.id).writes() == []


async def test_an_unread_file_is_not_overwritten(desk):
    desk.put("a", "precious")
    with pytest.raises(MuxdeskError, match="Read it with file_read"):
        await desk.write("a", "x")


async def test_a_read_only_file_is_refused(desk):
    desk.put("a", "1").chmod(0o444)
    with pytest.raises(MuxdeskError, match="read-only"):
        await desk.edit("a", "1", "2")


async def test_writing_the_same_content_asks_and_records_nothing(desk):
    await desk.read(desk.put("a", "same\r\n"))
    assert (await desk.write("a", "same\n")).change is None
    assert desk.asked == []


async def test_a_full_disk_leaves_the_file_whole(desk, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    file = desk.put("a", "1")
    monkeypatch.setattr(os, "fchown", full)
    with pytest.raises(MuxdeskError, match="No space left"):
        await desk.edit("a", "1", "2")
    assert (list(desk.folder.iterdir()), file.read_text()) == ([file], "1")


async def test_nothing_is_written_that_could_not_be_reverted(desk):
    file = desk.put("a", "1")
    desk.put(desk.home.session_logs(desk.session.id), "in the way")
    with pytest.raises(MuxdeskError, match="history"):
        await desk.edit("a", "1", "2")
    assert file.read_text() == "1"


async def test_a_stop_in_mid_write_still_reports_the_write(desk, monkeypatch):
    writing, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fchown", lambda *_: (writing.set(), go_on.wait(30)))
    file = desk.put("a", "1")
    edit = asyncio.create_task(desk.edit("a", "1", "2"))
    await asyncio.to_thread(writing.wait, 30)
    edit.cancel()
    go_on.set()
    assert (await edit).change is not None
    assert file.read_text() == "2"


SOURCE = "def total(items):\n\tresult = 0\n\treturn result\n\nprint(total([]))\n"


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("result", "sum", "more than once, at lines 2, 3"),
        ("    result = 0\n    return result", "x", "only in spaces.*\n2\\| \tresult = 0\n3\\| \t"),
        ("2| \tresult = 0\n3| \treturn", "x", "line numbers"),
        ("print(totals([]))", "x", "closest.*\n5\\| print"),
        ("def total(items):\n\tresult = 1", "x", "closest.*\n1\\| def.*\n2\\| \tresult = 0"),
        ("import os", "print(total([]))", "already at line 5"),
        ("import os", "x", "Nothing is close"),
        ("", "x", "empty"),
        ("total", "total", "the same"),
    ],
)
async def test_a_failed_edit_tells_the_model_how_to_retry(desk, old, new, hint):
    desk.put("a.py", SOURCE)
    with pytest.raises(MuxdeskError, match=hint):
        await desk.edit("a.py", old, new)
    assert desk.asked == []


async def test_replace_all_changes_every_match(desk):
    file = desk.put("a.py", SOURCE)
    await desk.edit("a.py", "result", "n", replace_all=True)
    assert file.read_text() == SOURCE.replace("result", "n")
