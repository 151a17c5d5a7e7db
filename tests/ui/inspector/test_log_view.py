"""Reading a log: what is drawn, and moving about in it."""

import asyncio
import random
import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QScrollArea

from muxdesk.conversation.events import Alert
from muxdesk.service.api.logs import Logs
from tests.support.driving import click, named, settle, until
from tests.support.inspecting import numbered_log


def colours_in(widget, left, top, width, height):
    image = widget.grab().toImage()
    return {
        image.pixelColor(x, y).name()
        for x in range(left, left + width)
        for y in range(top, top + height)
    }


def test_terminal_codes_are_applied_and_a_colour_carries_over_lines(inspecting, theme):
    inspecting.open(b"10%\r100%\n\x1b[42mgreen\nstill green\x1b[0m\n<b>plain</b>\n")
    assert inspecting.screen() == ["100%", "green", "still green", "<b>plain</b>"]
    paper = inspecting.view.viewport()
    for line, is_green in enumerate([False, True, True, False]):
        point = inspecting.point(line)
        assert (theme.ansi[2].name() in colours_in(paper, point.x(), point.y(), 20, 2)) == is_green


def test_lines_that_the_model_saw_are_marked_in_the_gutter_and_on_the_strip(inspecting, theme):
    inspecting.open(numbered_log(1000), kept=((2, 3), (500, 500)))
    paper, accent = inspecting.view.viewport(), theme.colours.accent.name()
    marked = [accent in colours_in(paper, 0, inspecting.point(n).y(), 2, 1) for n in range(4)]
    assert marked == [False, True, True, False]
    strip = named(inspecting.panel, "Overview of the log")
    middle = strip.height() // 2
    assert accent in colours_in(strip, 4, middle - 4, 1, 8)
    assert accent not in colours_in(strip, 4, middle + 10, 1, 100)
    QTest.mouseClick(strip, Qt.MouseButton.LeftButton, pos=QPoint(4, middle))
    assert inspecting.caret_text() == "line 500"


def test_kept_lines_have_gaps_that_open_by_mouse_and_by_keyboard(inspecting):
    inspecting.open(numbered_log(1000), kept=((3, 3), (900, 900)))
    click(named(inspecting.panel, "Kept"))
    until(lambda: inspecting.screen() == [(1, 2), "line 3", (4, 899), "line 900", (901, 1000)])
    inspecting.click_at(inspecting.point(0))
    assert inspecting.screen()[:4] == ["line 1", "line 2", "line 3", (4, 899)]
    inspecting.press("Down", "Down", "Down", "Return")
    assert inspecting.view.document.gap_at(100)[1:] == (24, 879)
    inspecting.press(*["Down"] * 20, "Shift+Return")
    assert inspecting.view.document.count == 901


def test_a_screen_reader_gets_the_line_that_the_caret_moves_to(inspecting):
    inspecting.open(numbered_log(5))
    inspecting.press("Home", "Down")
    assert inspecting.view.accessibleDescription() == "line 2"


def test_the_keyboard_steps_through_the_kept_lines(inspecting):
    inspecting.open(numbered_log(1000), kept=((30, 35), (900, 900)))
    seen = []
    for key in ("F7", "F7", "F7", "Shift+F7"):
        inspecting.press(key)
        seen.append(inspecting.caret_text())
    assert seen == ["line 30", "line 900", "line 30", "line 900"]


def test_go_to_line_waits_for_a_line_that_is_not_indexed_yet(inspecting, monkeypatch):
    may_index, index = threading.Event(), Logs._index

    async def index_later(logs, path):
        await asyncio.to_thread(may_index.wait, 30)
        await index(logs, path)

    monkeypatch.setattr("muxdesk.service.api.logs._INDEX_AT_ONCE_BYTES", 100_000)
    monkeypatch.setattr(Logs, "_index", index_later)
    inspecting.open(numbered_log(300_000))
    inspecting.press("Ctrl+G")
    inspecting.type("soon\r")
    inspecting.says("Type a line number")
    inspecting.press("Ctrl+A")
    inspecting.type("250,000\r")
    inspecting.says("reading, 4%")
    assert inspecting.caret_text() is None
    may_index.set()
    until(lambda: inspecting.caret_text() == "line 250000")
    assert "line 250000" in inspecting.screen()
    until(lambda: inspecting.view.document.extent.lines == 300_000)
    inspecting.press("Ctrl+G")
    inspecting.type("999999999\r")
    assert inspecting.caret_text() == "line 300000"


def test_paging_and_the_scroll_bar_reach_both_ends(inspecting):
    inspecting.open(numbered_log(200))
    last_whole = inspecting.screen()[inspecting.view.visible.lines - 1]
    inspecting.press("PgDown")
    assert inspecting.screen()[0] == last_whole
    bar = inspecting.view.verticalScrollBar()
    bar.setValue(bar.maximum())
    until(lambda: inspecting.screen()[-1] == "line 200")
    inspecting.press("Home")
    assert (inspecting.screen()[0], bar.value()) == ("line 1", 0)


def test_wrapping_reaches_the_end_of_a_line_that_is_taller_than_the_view(inspecting):
    inspecting.open(b"first\n" + b"word " * 400 + b"last")
    view = inspecting.view
    assert view.horizontalScrollBar().maximum() > 0
    inspecting.press("Alt+Z")
    assert view.horizontalScrollBar().maximum() == 0
    assert view.visible.height(1) > view.visible.lines
    inspecting.press("End")
    inspecting.click_at(inspecting.point(view.visible.lines - 1, 38))
    assert inspecting.caret_text()[: view.selection.caret.column].endswith("word last")


def test_a_huge_line_and_binary_data_are_shown_and_keep_their_line_numbers(inspecting):
    noise = random.Random(1).randbytes(50_000).replace(b"\n", b"")
    inspecting.open(noise + b"\n" + b"x" * 5_000_000 + b"\nthe end\n")
    inspecting.panel.grab()
    inspecting.says("3 lines")
    inspecting.press("End")
    assert inspecting.caret_text() == "the end"
    inspecting.says("Line 3 of 3")


def test_an_empty_log_takes_every_key(inspecting):
    inspecting.open(b"")
    inspecting.press("Down", "End", "PgUp", "Ctrl+A", "Ctrl+C", "F8", "Alt+Z", "Ctrl+Return")
    inspecting.press("Ctrl+A", "Ctrl+F", "Esc")
    inspecting.click_at(inspecting.point(3))
    inspecting.says("No output")
    assert inspecting.attached == []


def test_dragging_selects_and_copies_by_character_past_an_emoji(inspecting):
    inspecting.open("first \x1b[31mred\x1b[0m\n😀 second\nthird\n".encode())
    paper, left = inspecting.view.viewport(), Qt.MouseButton.LeftButton
    QTest.mousePress(paper, left, pos=inspecting.point(0, 6))
    QTest.mouseMove(paper, inspecting.point(1, 30))
    QTest.mouseRelease(paper, left, pos=inspecting.point(1, 30))
    inspecting.press("Shift+Left", "Ctrl+C")
    until(lambda: QApplication.clipboard().text() == "red\n😀 secon")


def test_lines_selected_in_the_gutter_go_to_the_chat_with_their_numbers(inspecting):
    path = inspecting.open(numbered_log(50))
    inspecting.click_at(inspecting.point(1, -3))
    inspecting.click_at(inspecting.point(3, -3), Qt.KeyboardModifier.ShiftModifier)
    click(named(inspecting.panel, "Send to chat"))
    inspecting.says("Added to your message")
    inspecting.press("Home", "Shift+Down", "Ctrl+Return")
    until(lambda: len(inspecting.attached) == 2)
    assert [(each.name, each.text) for each in inspecting.attached] == [
        (f"Lines 2–4 of {path.stem}", "2| line 2\n3| line 3\n4| line 4"),
        (f"Line 1 of {path.stem}", "1| line 1"),
    ]


def test_saving_writes_every_byte_and_says_so(inspecting, tmp_path):
    data = b"\x1b[31mraw\r\xff\x00" * 100_000
    inspecting.open(data)
    alerts = []
    inspecting.bridge.event.connect(lambda each: isinstance(each, Alert) and alerts.append(each))
    inspecting.press("Ctrl+S")
    dialog = until(lambda: inspecting.panel.findChild(QFileDialog))
    dialog.fileSelected.emit(str(tmp_path / "missing" / "copy.log"))
    assert "Cannot save" in until(lambda: alerts)[0].text
    dialog.fileSelected.emit(str(tmp_path / "copy.log"))
    dialog.close()
    assert "Saved" in until(lambda: alerts[1:])[0].text
    assert (tmp_path / "copy.log").read_bytes() == data


def test_the_inspector_fits_a_narrow_column_whatever_it_shows(inspecting):
    inspecting.open(numbered_log(100_000), kept=((1, 1),))
    inspecting.press("Ctrl+A", "Ctrl+F")
    inspecting.type("line")
    inspecting.says("100,000+")
    assert inspecting.panel.minimumSizeHint().width() <= 340
    inspecting.panel.resize(340, 400)
    inspecting.turn("bash", script="echo " + "long" * 100, run_in_background=True)
    for tab, words in (("jobs", "Exit 0"), ("context", "Usage in this chat")):
        inspecting.panel.show_tab(tab)
        inspecting.says(words)
        settle(inspecting.bridge)
        [area] = [each for each in inspecting.panel.findChildren(QScrollArea) if each.isVisible()]
        assert area.widget().minimumSizeHint().width() <= area.viewport().width()


def test_the_menu_runs_commands_and_greys_out_those_that_do_not_apply(inspecting):
    path = inspecting.open(numbered_log(5))
    click(named(inspecting.panel, "More actions"))
    menu = until(lambda: inspecting.panel.findChild(QMenu))
    actions = {each.text().partition("\t")[0]: each for each in menu.actions()}
    assert not actions["Next kept lines"].isEnabled()
    actions["Copy the log's path"].trigger()
    menu.close()
    assert QApplication.clipboard().text() == str(path)


def test_the_logs_keys_come_before_the_windows_shortcuts(inspecting):
    stolen = []
    QShortcut(QKeySequence("Ctrl+G"), inspecting.panel, lambda: stolen.append(True))
    inspecting.open(numbered_log(5))
    inspecting.press("Ctrl+G")
    assert named(inspecting.panel, "Go to line").hasFocus()
    assert not stolen


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 25))]
)
def test_random_use_of_a_growing_log_keeps_the_view_within_it(inspecting, seed):
    pick = random.Random(seed)
    pieces = [b"\n", b"word ", b"error: x\n", b"\x1b[1;31m", b"\r", "😀\t語".encode(), b"\xff\0"]

    def more():
        return b"".join(pick.choice(pieces) * pick.choice([1, 3, 400]) for _ in range(4))

    path = inspecting.open(more() * pick.randrange(3), kept=((2, 4), (300, 305)), sent="a\nb")
    view, panel = inspecting.view, inspecting.panel
    keys = ["Up", "Down", "PgUp", "PgDown", "Home", "End", "Left", "Right", "Return", "F7", "F8"]
    keys += [f"Shift+{key}" for key in keys] + ["Alt+Z", "Ctrl+A", "Ctrl+C", "Ctrl+Return", "F3"]

    def grow():
        with path.open("ab") as file:
            file.write(more())

    def somewhere():
        return QPoint(pick.randrange(1, 300), pick.randrange(1, 400))

    actions = [
        *[lambda: inspecting.press(pick.choice(keys))] * 5,
        lambda: inspecting.click_at(somewhere()),
        lambda: QTest.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=somewhere()),
        lambda: click(named(panel, pick.choice(["Full log", "Kept", "As sent"]))),
        lambda: click(named(panel, "Overview of the log")),
        lambda: panel.resize(pick.randrange(340, 700), pick.randrange(300, 700)),
        lambda: view.verticalScrollBar().setValue(pick.randrange(500)),
        lambda: (inspecting.press("Ctrl+F"), inspecting.type("o\r")),
        grow,
    ]
    for _ in range(200):
        view.setFocus()
        pick.choice(actions)()
        QApplication.processEvents()
        assert view.visible.top <= view.visible.end()
        assert view.selection.end.row < max(view.document.extent.rows, 1)
