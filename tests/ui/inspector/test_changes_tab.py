import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support import transcript
from tests.support.checkpointed import LINES
from tests.support.driving import all_named, click, named, pick, settle, shown_text, until
from tests.support.repositories import git, make_repository, write
from tests.support.reviewing import (
    changed_lines,
    click_control,
    controls,
    drag,
    files_in,
    hover,
    loaded,
    point_at,
)
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import chat, enter, finish_turn, press, run_command, type_text

TWO_HUNKS = "sed -i 's/line \\(2\\|20\\)$/model \\1/' a"


@pytest.fixture
def project(tmp_path):
    return make_repository(tmp_path / "project", {"a": LINES, "src/b": "b\n"})


@pytest.fixture
def window(open_window, project):
    window = open_window(str(project))
    window.resize(1300, 800)
    window.chats.change(access="full")
    return window


@pytest.fixture
def turn(window, server):
    def turn(script, prompt="Go"):
        server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done"))
        chat(window, prompt)

    return turn


def review(window):
    run_command(window, "Review changes")
    return loaded(window)


def test_a_turn_is_previewed_undone_without_its_conflict_and_redone(window, turn, project):
    turn(f"{TWO_HUNKS}; rm src/b; echo '<i>x</i>' > '<b>'; echo new > mine")
    write(project, {"mine": "edited\n"})
    view = review(window)
    assert files_in(view) == {
        "<b>": "current",
        "a": "current",
        "mine": "edited",
        "src/b": "current",
    }
    assert "+<i>x</i>" in changed_lines(view)
    click(named(window, "Undo turn"))
    preview = loaded(window, "Preview")
    assert "has been edited since it was created" in preview.sections[2].conflict
    click_control(preview, "Include <b>")
    assert not (project / "src/b").exists()
    click(named(window, "Undo 2 files"))
    until(lambda: files_in(view)["a"] == "reverted")
    assert git(project, "status", "--short") == "?? <b>\n?? mine"
    assert QApplication.focusWidget() is view
    press("Esc")
    until(lambda: "You undid the changes to a and src/b." in transcript.visible_text(window))
    assert "Read before editing" not in transcript.visible_text(window)
    click(named(window, "Redo"))
    click(named(window, "Redo 2 files"))
    until(lambda: files_in(view)["a"] == "current")
    assert not (project / "src/b").exists()
    assert window.inspector.isAncestorOf(QApplication.focusWidget())


def test_what_may_be_the_users_is_one_group_that_one_tick_includes(window, turn, project):
    write(project, {"run_tests": "echo mine | tee -a src/b >> notes.md"})
    turn(f"{TWO_HUNKS}; sh run_tests")
    review(window)
    click(named(window, "Undo turn"))
    preview = loaded(window, "Preview")
    assert [each.entry.name for each in preview.sections] == ["a", "notes.md", "src/b"]
    assert named(window, "Undo 1 file") and "Include notes.md" not in controls(preview)
    click(named(window, "Include what may be yours"))
    assert named(window, "Undo 3 files")
    click_control(preview, "Include notes.md")
    click(named(window, "Undo 2 files"))
    until(lambda: git(project, "status", "--short") == "?? notes.md\n?? run_tests")


def test_a_comment_on_an_ignored_file_quotes_none_of_it(window, turn, server, project):
    write(project, {".gitignore": ".env", ".env": "COLOUR=teal\nSIZE=1\n"})
    turn("sed -i 1d .env")
    view = review(window)
    drag(view, point_at(view, "COLOUR=teal"), point_at(view, "SIZE=1"))
    press("C")
    type_text("Why?")
    press("Return")
    click(named(window, "Send 1 comment"))
    until(lambda: "Why?" in server.requests[-1].text)
    finish_turn(window)
    assert ".env:1\nWhy?" in server.requests[-1].text and "teal" not in server.requests[-1].text


def test_a_hunk_is_undone_by_pointer_and_by_keys(window, turn, project):
    turn(TWO_HUNKS)
    view = review(window)
    hover(view, "model 20")
    click_control(view, "Undo hunk")
    assert changed_lines(loaded(window, "Preview")) == ["-model 20", "+line 20"]
    click(named(window, "Undo hunk"))
    until(lambda: "Redo hunk" in controls(view))
    assert (project / "a").read_text() == LINES.replace("line 2\n", "model 2\n")
    for key in ("N", "U"):
        press(key)
    loaded(window, "Preview")
    press("Return")
    until(lambda: files_in(view) == {"a": "reverted"})
    assert (project / "a").read_text() == LINES


def test_each_scope_shows_its_own_changes_and_follows_the_disk(window, turn, project):
    window.show_inspector("changes")
    assert named(window, "Turn") and not all_named(window, "Uncommitted")
    git(project, "switch", "-qc", "topic")
    turn("echo 1 > first; git add first; git commit -qm First", "One")
    turn("echo 2 > second", "Two")
    write(project, {"mine": "3\n"})
    until(lambda: transcript.control_names(window).count("1 file changed") == 2)
    transcript.click_control(window, "1 file changed", index=0)
    view = loaded(window)
    assert list(files_in(view)) == ["first"]
    click(named(window, "Turn shown"))
    pick(window, "Two")
    until(lambda: list(files_in(view)) == ["second"])
    for scope, names in (
        ("Chat", ["first", "second"]),
        ("Branch", ["first", "mine", "second"]),
        ("Uncommitted", ["mine", "second"]),
    ):
        click(named(window, scope))
        assert list(files_in(loaded(window))) == names
    assert not any(label.startswith("Undo") for label in controls(view))
    write(project, {"mine": "4\n"})
    until(lambda: changed_lines(view) == ["+4", "+2"])
    click(named(window, "Commit…"))
    named(window, "Commit message")


def test_comments_outlast_the_window_and_go_as_one_message(open_window, window, turn, server):
    turn(f"{TWO_HUNKS}; echo '```' > src/b")
    view = review(window)
    drag(view, point_at(view, "model 2", -1), point_at(view, "line 3", -1))
    press("C")
    type_text("Why?")
    press("Return")
    hover(view, "b")
    click_control(view, "Comment")
    type_text("Keep this")
    press("Return")
    hover(view, "model 20")
    click_control(view, "Comment")
    press("Esc")
    assert "2 comments not sent yet" in shown_text(window) and not window.chat.isVisible()
    click(named(window, "Discard"))
    assert "not sent yet" not in shown_text(window)
    click(named(window, "Restore comments"))
    settle(window.chats.bridge)
    window = open_window()
    review(window)
    click(named(window, "Send 2 comments"))
    until(window.chat.isVisible)
    finish_turn(window)
    assert (
        "a:3-4\n```diff\n+model 2\n line 3\n```\nWhy?\n\n"
        "src/b, removed at old line 1\n```diff\n-b\n```\nKeep this"
    ) in server.requests[-1].text
    assert not all_named(window, "Send 2 comments")


def test_text_is_selected_copied_found_and_opened_at_its_line(window, turn, project):
    turn(TWO_HUNKS)
    view, opened = review(window), []
    view.open_requested.disconnect()
    view.open_requested.connect(lambda *where: opened.append(where))
    drag(view, point_at(view, "model 2", 2), point_at(view, "line 3", 4))
    press("Ctrl+C")
    assert QApplication.clipboard().text() == "del 2\nline"
    QTest.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point_at(view, "model 20", 2))
    assert view.marking.text() == "model"
    press("Ctrl+F")
    type_text("LINE 21")
    until(lambda: view.marking.text() == "line 21")
    press("Esc")
    press("O")
    assert opened == [(str(project / "a"), 22)]
    click_control(view, "View a")
    until(lambda: any(getattr(each, "line", 0) == 3 for each in all_named(window, "File")))
    assert not window.chat.isVisible()


def test_many_files_are_listed_and_the_place_holds_while_they_change(window, turn, project):
    turn("for n in $(seq 10 69); do seq 50 > f$n; done; seq 4000 > lock")
    view = review(window)
    assert [each.entry.name for each in view.sections if each.is_folded] == ["lock"]
    files = named(window, "Changed files")
    box = files.visualRect(files.model().index(5))
    QTest.mouseClick(files.viewport(), Qt.MouseButton.LeftButton, pos=box.center())
    view.scroll_by(200)
    top = view.top
    assert view.sections[top.section].entry.name == "f15"
    write(project, {"f10": "", "f15": "mine"})
    until(lambda: files_in(view)["f15"] == "edited")
    assert view.top == top
    view.setFocus()
    press("End")
    assert "Unfold lock" in controls(view)


def test_editing_or_regenerating_offers_to_rewind_the_files(window, turn, server, project):
    turn("echo 1 > first", "One")
    turn("echo 2 > second", "Two")
    run_command(window, "Regenerate last reply")
    finish_turn(window)
    assert len(server.requests) == 5 and not all_named(window, "Preview")
    for answer, requests, stays in (("Cancel", 5, True), ("Rewind 1 file", 6, False)):
        window.chat.transcript.edit_last_message()
        click(named(window, "Resend"))
        preview = loaded(window, "Preview")
        assert list(files_in(preview)) == ["second"]
        click(named(preview.parent(), answer))
        settle(window.chats.bridge)
        finish_turn(window)
        assert (len(server.requests), (project / "second").exists()) == (requests, stays)
    assert (project / "first").exists()
    turn("echo 3 > third", "Three")
    window.chat.transcript.edit_last_message()
    click(named(window, "Resend"))
    loaded(window, "Preview")
    press("Return")
    until(lambda: len(server.requests) == 9)
    assert (project / "third").exists()


def test_the_undo_command_goes_back_a_turn_at_a_time(window, turn, project):
    turn("echo 1 > first")
    turn("echo 2 > second")
    for left in ("?? first", ""):
        enter(window, "/undo")
        click(named(window, "Undo 1 file"))
        until(lambda: not all_named(window, "Preview"))
        assert git(project, "status", "--short") == left
    assert window.chat.composer.isAncestorOf(QApplication.focusWidget())
    until(lambda: transcript.control_names(window).count("Changes undone") == 2)
