from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import looks_binary
from muxdesk.tools.files.text import TextFile

STRAY = "こんにちは café\n".encode() + b"# \xa9 2003 \x81\n"
# Shift JIS has ≒ at 0x81e0 and at 0x8790, and Python writes only the first.
TWICE = "設定を読み込みます。こんにちは、世界。\n".encode("cp932") + b"\x87\x90 2003 \x81\xe0\n"


def edited(data, old, new, encoding=""):
    file = TextFile.decode(Path("f"), data, encoding)
    assert old in file.text
    return file.encode_text(file.text.replace(old, new))


@given(st.text("ab\r\n", max_size=20))
def test_unchanged_text_goes_back_as_the_same_bytes(raw):
    assert edited(raw.encode(), "", "") == raw.encode()


@pytest.mark.parametrize(("data", "encoding"), [(STRAY, "utf-8"), (TWICE, "cp932")])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("old", ["こんにちは", "2003"])
def test_bytes_outside_an_edit_stay_also_on_its_own_line(data, encoding, end, old):
    data = data.replace(b"\n", end)
    wanted = data.replace(old.encode(encoding), "日本".encode(encoding))
    assert edited(data, old, "日本", encoding) == wanted


@given(st.binary(max_size=40), st.binary(max_size=40), st.sampled_from(["", "é ü ñ ç" * 9]))
def test_whatever_surrounds_an_edit_stays(before, after, start):
    data = start.encode() + before + b" <old> " + after
    assume(b"\0" not in data and b"\r" not in data and not looks_binary(data.decode("latin-1")))
    assert edited(data, "<old>", "<new>") == data.replace(b"<old>", b"<new>")


def test_stray_bytes_that_an_edit_would_join_into_a_letter_are_refused():
    with pytest.raises(MuxdeskError, match="iconv"):
        edited("日本語です".encode() + b"\xc3-\xa9", "-", "", "utf-8")


LEGACY = [
    ("# 設定\n", "保存", "euc_jp"),
    ("# Uložit\n", "Zrušit", "iso8859-2"),
    ("é\n", "è", "cp1252"),
]


@pytest.mark.parametrize(("line", "new", "encoding"), LEGACY)
async def test_only_ascii_is_written_in_a_guessed_encoding(desk, line, new, encoding):
    file = desk.put("a", f"{line}a = 1\nb = 2\n".encode(encoding))
    assert "which is a guess" in (await desk.read("a")).content
    await desk.edit("a", "1", "3")
    for change in (desk.edit("a", "2", new), desk.write("a", new)):
        with pytest.raises(MuxdeskError, match=r"is a guess.*`encoding`"):
            await change
    assert file.read_bytes() == f"{line}a = 3\nb = 2\n".encode(encoding)
    assert (await desk.read("a", encoding=encoding)).content == f"1| {line}2| a = 3\n3| b = 2"
    await desk.edit("a", "2", new, encoding=encoding)
    assert file.read_bytes() == f"{line}a = 3\nb = {new}\n".encode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "Shift-JIS", "utf-8-sig", "UTF-16", "utf-16-be"])
async def test_a_new_file_is_saved_in_the_encoding_that_is_named(desk, encoding):
    await desk.call("file_write", path="a", content="5°\n", encoding=encoding)
    assert (desk.folder / "a").read_bytes() == "5°\n".encode(encoding)


@pytest.mark.parametrize(
    ("saved", "named", "error"),
    [
        ("utf-8", "cp1252", "is not cp1252. It is utf-8"),
        ("cp1252", "utf-8", "is not utf-8"),
        ("utf-8", "utf-16", "is not utf-16"),
        ("utf-8", "klingon", "no known encoding"),
        ("utf-8", "hex", "no known encoding"),
        ("utf-8", "idna", "no known encoding"),
    ],
)
async def test_an_encoding_that_the_file_does_not_have_is_refused(desk, saved, named, error):
    file = desk.put("a", "café = 1\n".encode(saved))
    with pytest.raises(MuxdeskError, match=error):
        await desk.edit("a", "1", "ü", encoding=named)
    assert file.read_bytes() == "café = 1\n".encode(saved)
