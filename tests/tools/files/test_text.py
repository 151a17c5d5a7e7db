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


def edited(data, old, new):
    file = TextFile.decode(Path("f"), data)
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
    assert edited(data, old, "日本") == data.replace(old.encode(encoding), "日本".encode(encoding))


@given(st.binary(max_size=40), st.binary(max_size=40), st.sampled_from(["", "é ü ñ ç" * 9]))
def test_whatever_surrounds_an_edit_stays(before, after, start):
    data = start.encode() + before + b" <old> " + after
    assume(b"\0" not in data and b"\r" not in data and not looks_binary(data.decode("latin-1")))
    assert edited(data, "<old>", "<new>") == data.replace(b"<old>", b"<new>")


def test_stray_bytes_that_an_edit_would_join_into_a_letter_are_refused():
    with pytest.raises(MuxdeskError, match="iconv"):
        edited("日本語です".encode() + b"\xc3-\xa9", "-", "")
