import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.ui.transcript import branch, flow, viewport
from tests.support.driving import all_named, until
from tests.support.strict_server import Answer, Gate
from tests.support.transcript import (
    click_control,
    control_names,
    rect_of,
    visible_text,
    wait_for_text,
    wheel,
)
from tests.support.transcript_chat import call, numbered, reply, result, user

PROSE = "".join(f"Paragraph {number}: {'word ' * 45}\n\n" for number in range(60))


def top_text(chat):
    """The first text that starts inside the view, and where."""
    chat.settle()
    placed = next(
        each for each in chat.surface.viewport.placed if each.block.text and each.top >= 0
    )
    return placed.block.text, placed.top


def test_a_long_session_opens_at_its_end_and_reads_only_that(chat):
    chat.open(numbered(300))
    assert "message 299." in visible_text(chat.view)
    assert len(chat.surface.state.branch.entries) <= 2 * branch.PAGE
    chat.press(Qt.Key.Key_Home)
    assert visible_text(chat.view).startswith("message 0.")
    click_control(chat.view, "Jump to latest")
    assert "message 299." in visible_text(chat.view)
    assert not all_named(chat.view, "Jump to latest")


def test_each_notch_moves_the_text_equally_while_pages_load(chat):
    chat.open(numbered(130))
    moves = set()
    while "message 8." not in visible_text(chat.view):
        text, top = top_text(chat)
        wheel(chat.view, -4)
        chat.settle()
        moves.add(rect_of(chat.view, text).top() - top)
    assert len(moves) == 1


def test_dragging_the_handle_reaches_the_middle_of_what_was_never_loaded(chat):
    chat.open(numbered(400))
    bar = chat.surface.scroll_bar
    QTest.mousePress(bar, Qt.MouseButton.LeftButton, pos=QPoint(5, bar.height() - 10))
    QTest.mouseMove(bar, bar.rect().center())
    QTest.mouseRelease(bar, Qt.MouseButton.LeftButton, pos=bar.rect().center())
    assert 170 < int(top_text(chat)[0].split()[1].rstrip(".")) < 230


def test_the_stream_is_followed_only_from_the_bottom(chat, server):
    gate = Gate(after=30)
    server.script(Answer(PROSE + "The end", chunk_chars=240, gate=gate))
    chat.open()
    chat.send()
    wait_for_text(chat.view, "Paragraph 29")
    wheel(chat.view, -1)
    before = top_text(chat)
    gate.open()
    chat.finish()
    assert top_text(chat) == before

    wheel(chat.view, 100)
    chat.settle()
    server.script(Answer(PROSE + "Another end", chunk_chars=2000))
    chat.say()
    assert "Another end" in visible_text(chat.view)


@pytest.mark.parametrize("change", ["narrower", "shorter", "zoom"])
def test_the_top_paragraph_stays_through_a_new_layout(chat, theme, change):
    chat.open([reply(PROSE)])
    wheel(chat.view, -15)
    chat.settle()
    before = chat.surface.viewport.placed[0].place
    if change == "zoom":
        theme.apply("light", 150)
    else:
        chat.view.resize(*{"narrower": (400, 560), "shorter": (820, 300)}[change])
    chat.settle()
    assert chat.surface.viewport.placed[0].place == before


def test_expanding_a_row_at_the_bottom_leaves_it_where_it_was(chat):
    chat.open([reply(PROSE, call("a", script="seq 500")), result("a", "line\n" * 500)])
    before = top_text(chat)
    click_control(chat.view, "Expand Bash seq 500")
    assert top_text(chat) == before
    assert "Collapse Bash seq 500" in control_names(chat.view)


def test_coming_back_to_a_session_finds_the_same_place(chat):
    chat.open(numbered(120))
    wheel(chat.view, -50)
    before, first = top_text(chat), chat.id
    chat.open([user("elsewhere")])
    assert visible_text(chat.view).startswith("elsewhere")
    chat.view.show_session(first)
    assert top_text(chat) == before


def test_a_search_hit_deep_in_an_old_result_is_brought_into_view(chat):
    found = [reply(call("a", script="make")), result("a", "noise\n" * 90 + "the Needle\n")]
    session_id = chat.create([*numbered(11), *found, *numbered(150)])
    chat.view.show_session(session_id, 12, "needle")
    chat.settle()
    assert chat.surface.rect().contains(rect_of(chat.view, "Needle").toRect())


def test_what_is_kept_in_memory_is_bounded(chat, monkeypatch):
    monkeypatch.setattr(branch, "MAX_LOADED", 4 * branch.PAGE)
    monkeypatch.setattr(flow, "MAX_ROWS", 40)
    monkeypatch.setattr(viewport, "MAX_SHEETS", 0)
    chat.open(numbered(300))
    seen = set()
    while not chat.surface.viewport.at_top:
        seen.update(each.block for each in chat.surface.viewport.placed)
        chat.press(Qt.Key.Key_PageUp)
    assert len(chat.surface.state.branch.entries) <= 4 * branch.PAGE
    assert len(chat.surface.flow._rows) <= 40
    assert sum(block.sheet is not None for block in seen) <= chat.view.height() // 2 < len(seen)


def test_no_timer_runs_once_the_turn_is_over(chat, server):
    server.script(Answer("```python\nx = 1\n```"))
    chat.open()
    chat.say()
    timers = chat.view.findChildren(QTimer)
    until(lambda: not any(timer.isActive() for timer in timers))
    assert timers
    assert "x = 1" in visible_text(chat.view)


def test_repainting_only_what_changed_leaves_nothing_stale(chat, server):
    def on_screen_is_current():
        chat.settle()
        QApplication.processEvents()
        shown = chat.view.screen().grabWindow(chat.view.winId()).toImage()
        return shown == chat.view.grab().toImage().convertToFormat(shown.format())

    source = "```python\nx = 1\n```\n\n|a|b|\n|-|-|\n|1|2|\n\n" + PROSE[:2000]
    server.script(Answer(source, reasoning="Hm.", chunk_chars=60, pace=0.005))
    chat.open([reply(call("a", script="ls")), result("a", "line\n" * 5)])
    for _ in range(2):
        click_control(chat.view, control_names(chat.view)[0])
        assert on_screen_is_current()
    chat.say()
    assert on_screen_is_current()
    for notches in (-1, -2, 0.3, -0.1, 1, 1, 1):
        wheel(chat.view, notches)
        assert on_screen_is_current()
