import pytest

from muxdesk.protocol.file_lines import FileLine, file_line_at, file_lines, parse_file_line


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("See src/app.py:12.", "src/app.py:12"),
        ("  --> src/main.rs:4:17", "src/main.rs:4:17"),
        ("main.go:7:2: undefined: x", "main.go:7:2"),
        ("at run (/srv/@x/app/[id].tsx:10:5)", "/srv/@x/app/[id].tsx:10:5"),
        ("at file:///srv/a.mjs:3:1", "/srv/a.mjs:3:1"),
        ('  File "/my code/a.py", line 9, in f', "/my code/a.py:9"),
        ("src/a.ts(12,5): error TS2322", "src/a.ts:12:5"),
        ("make: *** [Makefile:31: test] Error 1", "Makefile:31"),
        ("at a.b.Main.run(Main.java:88)", "Main.java:88"),
        ("../bin/deploy:3 and", "../bin/deploy:3"),
        ("docs/ü.md#L4-L9", "docs/ü.md:4"),
        ("~/.bashrc:10-12", "~/.bashrc:10"),
    ],
)
def test_what_tools_and_models_write(text, found):
    assert [str(each) for _, _, each in file_lines(text)] == [found]
    assert str(parse_file_line(found)) == found


@pytest.mark.parametrize(
    "text",
    [
        *("at 12:30:45", "localhost:8080", "127.0.0.1:80", "example.com:443", "v1.2:3", "a:1"),
        *("https://my.host.de:8080/x", "git@host.de:22", "grid.get(1, 2)", "2026/01/02:10"),
        *('File "<string>", line 1', "a/" * 50_000),
    ],
    ids=lambda text: text[:20],
)
def test_what_only_looks_like_one(text):
    assert not list(file_lines(text))


def test_the_one_under_an_offset():
    text = "first\na.py:1 or b.py:2"
    assert [file_line_at(text, at) for at in (2, 8, 14, 20)] == [
        *(None, FileLine("a.py", 1), None, FileLine("b.py", 2))
    ]
    assert parse_file_line("https://example.com/a.py:1") is None
