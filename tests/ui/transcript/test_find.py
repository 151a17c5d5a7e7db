from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import Reasoning
from tests.support.driving import all_named, named, until
from tests.support.strict_server import Answer
from tests.support.transcript import rect_of, wheel
from tests.support.transcript_chat import call, numbered, reply, result, user


def find(chat, query):
    chat.view.show_find()
    QTest.keyClicks(named(chat.view, "Find in chat"), query)
    chat.press(Qt.Key.Key_Return)


def wait_for_status(chat, text):
    until(lambda: named(chat.view, "Matches").text() == text)


def in_view(chat, text):
    rect = rect_of(chat.view, text)
    return rect is not None and chat.surface.rect().contains(rect.toRect())


def test_matches_are_visited_from_the_end_through_folds_and_unloaded_pages(chat):
    old = [
        user("first NEEDLE"),
        reply(Reasoning("Hm.\n\nthought needle"), call("a", script="make")),
        result("a", "noise\n" * 80 + "output needle"),
    ]
    chat.open([*old, *numbered(150), reply("last nee**dle**")])
    find(chat, "needle")
    for status, text in [
        ("4 of 4", "last needle"),
        ("3 of 4", "output needle"),
        ("2 of 4", "thought needle"),
        ("1 of 4", "first NEEDLE"),
    ]:
        wait_for_status(chat, status)
        assert in_view(chat, text)
        chat.press(Qt.Key.Key_Return)
    wait_for_status(chat, "4 of 4")
    chat.press(Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    wait_for_status(chat, "1 of 4")


def test_text_that_is_only_markup_is_not_a_match(chat):
    chat.open([reply("[label](https://a.example/hidden(.*)")])
    find(chat, "(.*")
    wait_for_status(chat, "1 of 1")
    chat.open([reply("[label](https://a.example/hidden)")])
    find(chat, "hidden")
    wait_for_status(chat, "No matches")


def test_a_reply_that_arrives_later_is_found_and_escape_closes_the_bar(chat, server):
    server.script(Answer("a late needle"))
    chat.open([user("needle"), reply("ok")])
    find(chat, "needle")
    wait_for_status(chat, "1 of 1")
    chat.say()
    chat.press(Qt.Key.Key_Return)
    wait_for_status(chat, "2 of 2")
    chat.press(Qt.Key.Key_Escape)
    assert not all_named(chat.view, "Find in chat")
    assert chat.surface.overlay.needle is None


def test_the_bar_opens_without_moving_the_text(chat):
    def on_screen():
        return rect_of(chat.view, "message 24.").top() + chat.surface.y()

    chat.open(numbered(30))
    wheel(chat.view, -2)
    before = on_screen()
    chat.view.show_find()
    assert chat.surface.y() > 0
    assert on_screen() == before


def test_a_match_far_down_a_long_write_is_shown_without_a_block_for_every_line(chat):
    lines = [f"+row {number}." for number in range(20_000)]
    change = FileChange("a.txt", "@@ -0,0 +1,20000 @@\n" + "\n".join(lines) + "\n", None, "x")
    write = call("a", "file_write", path="a.txt", content="")
    chat.open([user("go"), reply(write), result("a", "Wrote", "file_write", change=change)])
    find(chat, "ROW 1500")
    wait_for_status(chat, "11 of 11")
    assert in_view(chat, "row 15009.")
    assert len(list(chat.surface.flow.blocks_of(1))) < 2000

    point = rect_of(chat.view, "15007").center().toPoint()
    QTest.mouseDClick(chat.surface, Qt.MouseButton.LeftButton, pos=point)
    chat.surface.setFocus()
    chat.press(Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text() == "15007"
