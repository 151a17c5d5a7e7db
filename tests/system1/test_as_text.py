import pytest

from muxdesk.base.files import decode_text
from muxdesk.system1.output import Output, as_text

TABLE = "name,größe,share\nMüller,3,40%\nGrüße für später,4,60%\n"


def read(tmp_path, data, command):
    (tmp_path / "log_1.log").write_bytes(data)
    output, note = as_text(Output(tmp_path / "log_1.log", "log_1", command, 0))
    assert (tmp_path / "log_1.log").read_bytes() == data
    assert output.path == tmp_path / f"{output.log_id}.log"
    return output.path.read_bytes().replace(b"\r\n", b"\n"), note


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_cat_gives_the_text_of_the_file(tmp_path, encoding, end):
    data = TABLE.replace("\n", end).encode(encoding)
    text, note = read(tmp_path, data, "cat table.csv")
    assert text.decode() == decode_text(data) == TABLE
    assert ("is a guess" in note) == (encoding == "cp1252")


@pytest.mark.parametrize(
    "file", ["a,b\r\n1,2\r\n".encode("utf-16"), b"a,b\r1,2\r"], ids=["utf-16", "returns"]
)
@pytest.mark.parametrize(
    ("before", "after"), [("--\n", ""), ("", "done\n"), ("==> a <==\n", "ok!\n")]
)
def test_a_file_amid_other_output_keeps_its_rows(tmp_path, file, before, after):
    text, _ = read(tmp_path, before.encode() + file + after.encode(), "echo; cat a; echo")
    assert text.decode() == f"{before}a,b\n1,2\n{after}"


@pytest.mark.parametrize(
    ("data", "command"),
    [
        (b"10%\r50%\r100%\n", "./download"),
        (b"start\n\r1 of 2\r2 of 2\ndone\n", "make | tail"),
        (b"working\rdone\n", "./build"),
        (bytes(range(256)) * 8, "cat a.bin"),
        (b"a.txt\0b.txt\0", "find -print0"),
    ],
)
def test_redraws_and_binary_output_stay_as_they_are(tmp_path, data, command):
    assert read(tmp_path, data, command) == (data, "")
    assert len(list(tmp_path.glob("log_*"))) == 1


def test_a_cat_of_a_file_with_a_stray_byte_gives_what_file_read_does(tmp_path):
    data = "größe\n".encode() * 3 + b"caf\xe9\n"
    text, _ = read(tmp_path, data, "cat a.txt")
    assert text.decode(errors="replace") == decode_text(data)


@pytest.mark.parametrize(
    "command", ["make", "make | tail", "cat a.txt | cut -c1-9", "grep -r e .", "git diff"]
)
def test_a_stray_byte_in_other_output_is_told_and_garbles_nothing_else(tmp_path, command):
    data = "✓ größe\n".encode() + b"caf\xe9 \xe9t\xe9 \xe0 No\xebl\n" * 3
    text, note = read(tmp_path, data, command)
    assert text == data
    assert "not UTF-8" in note
    assert "guess" not in note


@pytest.mark.parametrize(
    "command", ["cd data && head -5 t.csv", "sed -n 1,9p t.csv; echo", "git show HEAD:t.csv"]
)
def test_other_ways_to_print_a_file_give_its_text(tmp_path, command):
    assert read(tmp_path, TABLE.encode("cp1252"), command)[0].decode() == TABLE
