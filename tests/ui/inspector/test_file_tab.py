import os

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.protocol.file_lines import FileLine
from muxdesk.ui.editor import open_in_viewer
from muxdesk.ui.inspector.file import tab
from muxdesk.ui.transcript.blocks.picture import LinkedPicture
from tests.support.driving import all_named, click, named, pick, settle, shown_text, until
from tests.support.pdfs import make_pdf, with_password
from tests.support.pictures import colours_in, make_png, make_svg
from tests.support.repositories import git, make_repository, write
from tests.support.reviewing import click_control, loaded
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import chat, finish_turn, press, type_text

CODE = "".join(f"value_{n} = {n}\n" for n in range(1, 501))


@pytest.fixture
def project(tmp_path):
    files = {"src/app.py": CODE, ".gitignore": "local/\n"}
    return make_repository(tmp_path.resolve() / "project", files)


@pytest.fixture
def window(open_window, project, server, monkeypatch):
    monkeypatch.setattr(tab, "_POLL_MS", 20)
    window = open_window(str(project))
    window.resize(1300, 800)
    window.chats.change(access="full")
    return window


def say(window, server, text="Done", script=None):
    server.script(*[Answer(calls=[Call("bash", {"script": script})])] * bool(script), Answer(text))
    chat(window, "Go")


def view(window, path, line=None):
    open_in_viewer(window.chats.bridge, FileLine(str(path), line))
    until(lambda: window.findChild(tab.FileTab).file)


def code_of(window):
    return until(lambda: [each for each in all_named(window, "File") if hasattr(each, "section")])[
        0
    ]


def comment(text):
    press("C")
    type_text(text)
    press("Return")


def shows(widget, colour):
    return colour in colours_in(widget.grab().toImage())


def activate(surface, name):
    rect = until(lambda: [rect for _, each, rect in surface.controls() if each.name == name])[0]
    QTest.mouseClick(surface, Qt.MouseButton.LeftButton, pos=rect.center().toPoint())


def test_a_file_is_opened_searched_and_followed_by_keyboard(window, project):
    press("Ctrl+P")
    type_text("app.py:300")
    press("Return")
    code = code_of(window)
    assert code.hasFocus() and code.marking.text() == "value_300 = 300"
    assert code.marking.caret.row in [place.row for place, _ in code.in_view()]
    colours = until(lambda: code.section.colours(code.marking.row, "new", 1e18))
    assert [span.style for span in colours] == ["number"]
    press("Ctrl+F")
    type_text("_49")
    for keys, expected in (("Return", 490), ("Return", 491), ("Shift+Return", 490)):
        press(keys)
        assert code.line == expected
    assert "2 of 11" in shown_text(window)
    press("Esc")
    press("Ctrl+G")
    type_text("250")
    press("Return")
    press("Shift+Down")
    write(project, {"src/app.py": f"import os\n\n{CODE}"})
    until(lambda: len(code.section.lines) == 502)
    press("Ctrl+C")
    assert (code.line, QApplication.clipboard().text()) == (253, "value_250 = 250\nvalue_251 = 251")
    (project / "src/app.py").unlink()
    until(lambda: "There is no such file." in shown_text(window))
    write(project, {"src/app.py": "back = 1\n"})
    assert code_of(window).section.lines == ["back = 1"] and code.hasFocus()


def test_comments_are_those_of_changes_and_quote_no_secret(window, server, project):
    secrets = {"local/notes": "ignored words\n", ".env": "plain words\n"}
    write(project, secrets)
    write(project.parent, {"outside": "foreign words\n"})
    (project / "link").symlink_to("../outside")
    say(window, server, script="sed -i 2s/2$/two/ src/app.py")
    press("Ctrl+Shift+D")
    diff = loaded(window)
    comment("From the diff")
    press("V")
    code = code_of(window)
    assert (code.line, code.section.rows[3].text) == (2, "From the diff")
    press("Up")
    comment("From the file")
    assert [each.text for each in diff.comments.written] == ["From the diff", "From the file"]
    for name in (*secrets, "link"):
        view(window, name, 1)
        comment(f"About {name}")
    server.script(Answer("Noted"))
    click(named(window, "Send 5 comments"))
    settle(window.chats.bridge)
    finish_turn(window)
    sent = server.requests[-1].text
    assert "src/app.py:1\n```diff\n value_1 = 1\n```\nFrom the file" in sent
    assert "local/notes:1\nAbout local/notes" in sent and "About link" in sent
    assert not any(f"{each} words" in sent for each in ("ignored", "plain", "foreign"))
    assert not diff.comments.written and not code.comments.written


def test_a_new_chats_comments_go_with_its_first_message(window, server, project):
    view(window, project / "src/app.py", 7)
    comment("Why seven?")
    click(named(window, "Send 1 comment"))
    until(lambda: window.chat.composer.drafts.parts)
    say(window, server)
    assert " value_7 = 7\n```\nWhy seven?" in server.requests[-1].text
    assert code_of(window).line == 7


def test_a_reply_shows_the_projects_pictures_and_links_to_its_files(window, server, project):
    guide = (
        "---\ntitle: A\n---\n# Guide\n\nOne\nline, [code](../src/app.py#L9).\n\n![up](../a%20b.png)"
    )
    write(project, {"docs/guide.md": guide})
    (project / "a b.png").write_bytes(make_png(60, 40, "12ab34"))
    (project.parent / "out.png").write_bytes(make_png(60, 40, "ab1234"))
    (project / "link.png").symlink_to("../out.png")
    foreign = ("../out.png", "link.png", project.parent / "out.png", f"{server.url}/a.png")
    images = "\n\n".join(f"![x]({each})" for each in ("a%20b.png", *foreign))
    say(window, server, f"See [the guide](docs/guide.md).\n\n{images}")
    surface, asked = window.chat.transcript.surface, len(server.requests)
    until(lambda: shows(surface, "12ab34") and surface.viewport.prepared)
    blocks = [each.block for each in surface.viewport.placed]
    assert [bool(b.pixels) for b in blocks if isinstance(b, LinkedPicture)] == [True, *[False] * 3]
    assert not shows(surface, "ab1234") and len(server.requests) == asked
    activate(surface, "Open docs/guide.md")
    document = named(window, "Document")
    until(lambda: shows(document, "12ab34"))
    assert {"Guide", "One line, code."} <= {each.block.text for each in document.viewport.placed}
    activate(document, "Open ../src/app.py#L9")
    assert code_of(window).line == 9
    press("Alt+Left")
    assert named(window, "Document").hasFocus()
    click(named(window, "Show source"))
    assert code_of(window).section.lines[3] == "# Guide"
    press("S")
    press("Shift+F10")
    menu = named(window, "Message actions")
    assert [each.text() for each in menu.actions() if each.text()] == ["Select all", "Find…"]
    menu.close()


def test_pictures_and_pdfs_are_drawn_and_followed(window, project):
    (project / "a.png").write_bytes(make_png(60, 40, "12ab34"))
    view(window, project / "a.png")
    pages = named(window, "Pages")
    until(lambda: shows(pages, "12ab34"))
    press("+")
    assert pages.status == "60 × 40 · 125%"
    (project / "a.png").write_bytes(make_png(2000, 900, "ab1234"))
    until(lambda: shows(pages, "ab1234"))
    press("0")
    QTest.mouseDClick(pages.viewport(), Qt.MouseButton.LeftButton)
    across = pages.horizontalScrollBar()
    assert "100%" in pages.status and abs(across.value() - across.maximum() / 2) < 9
    (project / "a.svg").write_bytes(make_svg('<rect width="40" height="20" fill="#3412ab"/>'))
    view(window, project / "a.svg")
    until(lambda: shows(pages, "3412ab"))
    press("S")
    assert "<rect" in code_of(window).section.lines[0]
    (project / "a.pdf").write_bytes(make_pdf("", "", "", "The last page"))
    view(window, project / "a.pdf", 4)
    assert len(colours_in(until(lambda: pages.drawn.get(3))[1])) > 1
    assert "of 4" in pages.status


def test_what_cannot_be_shown_says_why(window, project):
    os.mkfifo(project / "pipe")
    files = {
        "a.bin": (bytes(range(256)), "a binary file"),
        "empty": (b"", "This file is empty"),
        "bomb.png": (make_png(60_000, 60_000, rows=1), "60,000 × 60,000 pixels"),
        "cut.pdf": (make_pdf("a")[:60], "damaged or incomplete PDF"),
        "locked.pdf": (with_password(make_pdf("a")), "needs a password"),
        "pipe": (None, "a named pipe"),
        "src": (None, "a folder"),
        "/dev/zero": (None, "a device"),
    }
    for name, (data, reason) in files.items():
        if data is not None:
            (project / name).write_bytes(data)
        view(window, project / name)
        until(lambda reason=reason: reason in shown_text(window))


def test_huge_and_one_line_files_are_read_in_ranges(window, project, monkeypatch):
    monkeypatch.setattr("muxdesk.workplace.viewing.reading.MAX_TEXT_BYTES", 20_000)
    write(project, {"big": CODE * 4, "min.js": "a=1;" * 4000 + "end"})
    view(window, project / "big", 1777)
    large = named(window, "Large file")

    def text_of(row):
        return (found := large.document.source.row(row)) and found.text

    until(lambda: large.has_caret and text_of(large.selection.caret.row) == "value_277 = 277")
    with (project / "big").open("a") as file:
        file.write("more\n")
    until(lambda: large.document.extent.lines == 2001)
    (project / "big").write_text("another\n" * 9000)
    until(lambda: large.document.extent.lines == 9000 and text_of(1776) == "another")
    view(window, project / "min.js")
    assert large.wraps and text_of(large.document.count - 1).endswith("end")


def test_changes_shows_a_picture_before_and_after(window, server, project):
    (project / "logo.png").write_bytes(make_png(60, 40, "12ab34"))
    git(project, "add", ".")
    git(project, "commit", "-m", "Add a logo")
    (project.parent / "new.png").write_bytes(make_png(50, 50, "ab1234"))
    say(window, server, script="cp ../new.png logo.png")
    press("Ctrl+Shift+D")
    for scope in ("Turn", "Uncommitted"):
        click(named(window, scope))
        diff = loaded(window)
        until(lambda diff=diff: shows(diff, "12ab34") and shows(diff, "ab1234"))
    click_control(diff, "View logo.png")
    pages = named(window, "Pages")
    until(lambda: shows(pages, "ab1234"))
    press("Esc")
    assert window.chat.isVisible()


def test_each_chat_has_its_own_file_and_quick_open_finds_chats(window, server, project):
    say(window, server, "See src/app.py:12")
    title = window.chats.current.title
    activate(window.chat.transcript.surface, "Open src/app.py:12")
    assert code_of(window).line == 12
    press("Ctrl+N")
    assert not all_named(window, "File")
    press("Ctrl+P")
    pick(window, title)
    click(named(window, "File"))
    assert code_of(window).line == 12


def test_a_calls_row_opens_its_file_at_the_line(window, server):
    read = Call("file_read", {"path": "src/app.py", "start_line": 40})
    edit = Call("file_edit", {"path": "src/app.py", "old_text": "= 77\n", "new_text": "= 0\n"})
    for call, line in ((read, 40), (edit, 77)):
        server.script(Answer(calls=[call]), Answer("Done"))
        chat(window, "Go")
        until(lambda: window.chat.transcript.settled)
        surface = window.chat.transcript.surface
        *_, button = (rect for _, c, rect in surface.controls() if c.name == "View src/app.py")
        QTest.mouseClick(surface, Qt.MouseButton.LeftButton, pos=button.center().toPoint())
        assert code_of(window).line == line
