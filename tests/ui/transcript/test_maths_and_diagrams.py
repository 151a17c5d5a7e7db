import signal
from collections import deque

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from muxdesk.ui.markdown import mermaid, typesetter
from muxdesk.ui.transcript.blocks.diagram import Diagram
from tests.support.driving import until
from tests.support.transcript import click_control, control_names, rect_of, wait_for_text
from tests.support.transcript_chat import reply, user

CTRL = Qt.KeyboardModifier.ControlModifier


def copied(chat):
    chat.press(Qt.Key.Key_A, CTRL)
    chat.press(Qt.Key.Key_C, CTRL)
    return QApplication.clipboard().text()


def lightnesses(chat, rect):
    image = chat.surface.grab(rect.toRect()).toImage()
    points = ((x, y) for x in range(image.width()) for y in range(0, image.height(), 2))
    return [QColor(image.pixel(x, y)).lightness() for x, y in points]


def diagram_of(chat):
    return next(each for each in chat.surface.viewport.placed if isinstance(each.block, Diagram))


def test_a_formula_is_drawn_in_its_line_and_follows_the_theme_and_zoom(chat, theme):
    formula = r"\(\displaystyle\frac{\alpha}{\beta}\)"
    chat.open([reply(f"Before {formula} after")])
    drawn, after = rect_of(chat.view, formula), rect_of(chat.view, "after")
    assert drawn.width() < 30 < drawn.height()
    assert 0 < after.left() - drawn.right() < 10
    assert min(lightnesses(chat, drawn)) < 100

    theme.apply("dark", 200)
    chat.settle()
    zoomed = rect_of(chat.view, formula)
    assert abs(zoomed.width() - 2 * drawn.width()) < 2
    assert max(lightnesses(chat, zoomed)) > 180


def test_a_formula_in_a_right_to_left_sentence_is_drawn_in_the_room_left_for_it(chat):
    chat.open([reply(r"שלום $\blacksquare\blacksquare\blacksquare$ עולם")])
    first, last = rect_of(chat.view, "שלום"), rect_of(chat.view, "עולם")
    between = last.adjusted(last.width() + 4, 0, first.left() - last.right() - 4, 0)
    assert between.width() > 25
    assert min(lightnesses(chat, between)) < 100


def test_maths_copies_as_source_and_what_cannot_be_typeset_is_shown_as_source(chat):
    broken, huge = r"\(\nosuch{x} \{\)", r"$\rule{1em}{999em}$"
    source = f"So $a_1 * b_2$ and {broken} {huge}\n\n\\[\nx \\\\ y\n\\]\n\n$$\n\\frac{{\n$$"
    chat.open([reply(source)])
    assert rect_of(chat.view, broken).width() > 100
    assert rect_of(chat.view, huge).height() < 30
    assert rect_of(chat.view, "\\frac{").width() > 30
    assert copied(chat) == source


def typesetters():
    running = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [each for each in running if "--typeset" in each.cmdline()]


def test_one_process_typesets_all_formulas_and_the_window_does_not_wait_for_it(chat):
    assert typesetter.typeset("$first$").result(30)
    (child,) = typesetters()
    cell = r"$\mathrm{\mathbf{\mathit{\alpha}}}$"
    child.suspend()
    try:
        chat.view.show_session(chat.create([reply(f"| {cell} | next |\n|-|-|\n| a | b |")]))
        wait_for_text(chat.view, "next")
        source, column = rect_of(chat.view, cell).width(), rect_of(chat.view, "next").left()
    finally:
        child.resume()
    chat.settle()
    assert rect_of(chat.view, cell).width() < 20 < 150 < source
    assert rect_of(chat.view, "next").left() < column - 130
    assert typesetters() == [child]


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 11)", "time.sleep(60)"])
def test_a_formula_that_crashes_or_hangs_the_library_stays_as_source_alone(
    chat, tmp_path, monkeypatch, fault
):
    (tmp_path / "sitecustomize.py").write_text(
        "import mathra, os, time; real = mathra.render\n"
        f"mathra.render = lambda tex, **how: {fault} if 'omega' in tex else real(tex, **how)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(typesetter, "TIMEOUT_SECS", 0.5)

    def end_the_child():
        for each in typesetters():
            each.send_signal(signal.SIGKILL)
        until(lambda: not typesetters())

    end_the_child()
    bad, good = (rf"$\mathit{{\{name}}}_{{{len(fault)}}}$" for name in ("omega", "gamma"))
    chat.open([reply(f"{bad} then {good}")])
    end_the_child()
    assert rect_of(chat.view, good).width() < 40 < 100 < rect_of(chat.view, bad).width()


def test_a_table_of_more_formulas_than_are_remembered_comes_to_rest(chat, monkeypatch):
    monkeypatch.setattr(typesetter, "_recent", deque(maxlen=2))
    rows = "".join(f"| $\\lambda_{{{n}}}$ | $\\kappa_{{{n}}}$ |\n" for n in range(25))
    chat.open([reply(f"| a | b |\n|-|-|\n{rows}")])
    assert rect_of(chat.view, r"$\kappa_{24}$").width() < 30


def test_a_diagram_is_drawn_follows_the_theme_and_zoom_and_keeps_its_source(chat, theme):
    source = "flowchart LR\n  A[Start] --> B[End]\n  style B fill:#fdf"
    chat.open([reply(f"```mermaid\n{source}\n```")])
    light = diagram_of(chat).sheet.stands_for_text
    assert light.width() > 100
    assert copied(chat) == source
    chat.press(Qt.Key.Key_Escape)

    theme.apply("dark", 150)
    chat.settle()
    placed = diagram_of(chat)
    dark = placed.sheet.stands_for_text.translated(chat.surface.origin(placed))
    assert abs(dark.width() - 1.5 * light.width()) < 3
    themed = dark.adjusted(0, 0, -dark.width() * 0.6, 0)
    assert sorted(shades := lightnesses(chat, themed))[len(shades) // 2] < 60
    pale = dark.adjusted(dark.width() * 0.7, dark.height() * 0.3, -30, -dark.height() * 0.3)
    assert min(lightnesses(chat, pale)) < 100

    click_control(chat.view, "Show source")
    chat.settle()
    assert rect_of(chat.view, "A[Start]")


def test_a_broken_or_slow_diagram_stays_as_source(chat, monkeypatch):
    chat.open([reply("```mermaid\nflowchart LR\n  A[--\n```")])
    assert rect_of(chat.view, "A[--")
    assert "Unterminated" in diagram_of(chat).block.problem
    monkeypatch.setattr(mermaid, "TIMEOUT_SECS", 1e-6)
    chat.open([reply("```mermaid\nflowchart LR\n  Slow --> B\n```")])
    assert "took over" in diagram_of(chat).block.problem
    assert "Show source" not in control_names(chat.view)


def test_a_diagram_waits_for_its_closing_fence(chat):
    chat.open([reply("```mermaid\nflowchart LR\n  A --> B")])
    assert not any(isinstance(each.block, Diagram) for each in chat.surface.viewport.placed)


def test_code_in_a_users_message_can_be_copied_and_the_rest_stays_as_typed(chat):
    chat.open([user("Why *not* `f()`?\n```py\nx = 1\n```")])
    assert rect_of(chat.view, "Why *not* f()?")
    click_control(chat.view, "Copy code")
    assert QApplication.clipboard().text() == "x = 1"
