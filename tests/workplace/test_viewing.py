import os

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.protocol.comments import QUOTED_CHARS, Comment, as_message
from muxdesk.protocol.file_lines import FileLine, linked_file
from muxdesk.workplace.viewing.privacy import is_private, without_secrets
from muxdesk.workplace.viewing.reading import project_picture, view_file
from muxdesk.workplace.workplace import Workplace
from tests.support.repositories import make_repository, write

TEXT = "# Grüße aus Köln, für die Prüfung\nstraße = 'schön und größer'\n"


@pytest.fixture
def place(tmp_path):
    return Workplace.at(make_repository(tmp_path / "project", {".gitignore": "local/\n"}))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "a").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    file = view_file(Workplace.at(tmp_path), "a", None)
    assert (file.kind, file.text) == ("text", TEXT)
    assert view_file(Workplace.at(tmp_path), "a", file.stamp) is None


def test_a_name_is_looked_for_and_a_problem_is_told_once(place):
    write(place.root, {"a/x/b.py": "", "a/c.py": "", "d/c.py": ""})
    (place.root / "loop").symlink_to("loop")
    assert view_file(place, "x/b.py", None).name == "a/x/b.py"
    for name, reason in (("c.py", "2 files"), ("e.py", "no file e.py"), ("loop", "cannot be read")):
        file = view_file(place, name, None)
        assert reason in file.problem and view_file(place, file.named, file.stamp) is None


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
def test_an_unreadable_file_says_so(tmp_path):
    (tmp_path / "a").touch(mode=0)
    assert "Permission denied" in view_file(Workplace.at(tmp_path), "a", None).problem


def test_only_the_projects_pictures_are_read(place):
    write(place.root, {"img/a.png": "inside", "notes.txt": "text"})
    write(place.root.parent, {"out/a.png": "outside", "project-2/a.png": "outside"})
    (place.root / "away").symlink_to("../out")
    os.mkfifo(place.root / "pipe.png")
    beside = str(place.root / "docs/a.md")
    for target in ("img/a.png", "/img/a.png", "../img/a.png", str(place.root / "img/a.png")):
        assert project_picture(place, target, beside) == b"inside"
    for target in ("away/a.png", "../out/a.png", "../project-2/a.png", "pipe.png", "notes.txt"):
        with pytest.raises(MuxdeskError, match="not a picture in this project"):
            project_picture(place, target, None)


def test_which_files_are_private(place):
    make_repository(place.root / "local/inner", {"a": ""})
    make_repository(place.root / "inner", {".gitignore": "own\n"})
    private = ("local/a", "local/inner/a", "inner/own", ".git/config", "a/.env.local", "id_rsa")
    plain = ("a.py", "inner/a", ".env.example", "secrets.py", "environment.yml")
    assert [n for n in (*private, *plain) if is_private(place, place.root / n)] == [*private]


def test_a_quote_holds_no_part_of_a_secret(place):
    token, body = (
        "ghp_" + "Zk3x9QpL7vT2" * 3,
        "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj",
    )
    begin, end = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    lines = ["kept = 1", f"{'x' * (QUOTED_CHARS - 25)} {token}", begin, body, body[::-1], end]
    write(place.root, {"a.py": "\n".join(lines)})
    comments = [
        Comment(str(place.root / "a.py"), n, n, False, f" {lines[n - 1]}"[:QUOTED_CHARS], "Why?")
        for n in (1, 2, 4)
    ]
    sent = as_message(list(without_secrets(place, comments, Masker())), str(place.root))
    assert "kept = 1" in sent and token[:12] not in sent and body[:20] not in sent


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("docs/a%20b.md#usage", FileLine("docs/a b.md")),
        ("../a.py#L3", FileLine("../a.py", 3)),
        ("file:///tmp/a.pdf", FileLine("/tmp/a.pdf")),
        *((each, None) for each in ("#usage", "https://a.test/b.png", "//a.test/b.png", "")),
        *((each, None) for each in ("example.com/a.png", "data:image/png;a.b", "javascript:a.b")),
    ],
)
def test_which_links_name_a_file(target, expected):
    assert linked_file(target) == expected
