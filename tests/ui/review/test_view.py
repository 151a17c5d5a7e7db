import random

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from muxdesk.ui.review.section import Line, Section, shown_text
from muxdesk.ui.review.view import DiffView
from muxdesk.workplace.review.diffs import chat_diff
from tests.support.checkpointed import Chat
from tests.support.driving import until
from tests.support.repositories import write
from tests.support.reviewing import click_control, point_at

SOURCE = 'class A:\n    def f(self):\n        """\n' + "".join(
    f"        if {n}\n" for n in range(200)
)


def view_of(qtbot, home, folder, files, script):
    write(folder, files)
    chat = Chat(home, folder)
    chat.run(script)
    sections = [Section(each, chat_diff(chat.ledger, each)) for each in chat.review().entries]
    view = DiffView("Diff")
    qtbot.addWidget(view)
    view.resize(700, 400)
    view.show()
    view.show_sections(sections, sections)
    return view


def test_context_opens_by_clicks_and_colours_come_from_the_whole_file(qtbot, home, tmp_path):
    files = {"a.py": f'{SOURCE}        """\n'}
    view = view_of(qtbot, home, tmp_path, files, "sed -i 's/if 70$/if x/' a.py")
    (section,) = view.sections
    assert (section.rows[1].lines, section.heading(section.rows[1])) == (70, "def f(self):")
    changed = next(row for row in section.rows if isinstance(row, Line) and row.block)
    assert [span.style for span in until(lambda: section.colours(changed, "old", 1e18))] == [
        "string"
    ]
    for _ in range(2):
        click_control(view, "Show more lines")
    assert point_at(view, "class A:")


def test_an_error_in_a_handler_is_reported_and_the_view_goes_on(
    qtbot, theme, home, tmp_path, monkeypatch
):
    view = view_of(qtbot, home, tmp_path, {"a": "one\n"}, "echo two > a")
    monkeypatch.setattr("muxdesk.ui.review.marking.Marking.take_word", lambda _: [][0])
    with qtbot.captureExceptions() as reported:
        for text in ("one", "two"):
            QTest.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point_at(view, text))
    assert [kind for kind, *_ in reported] == [IndexError] * 2
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point_at(view, "one"))
    assert view.marking.text() == "one"


def test_random_use_of_awkward_files_breaks_nothing(qtbot, home, tmp_path):
    files = {"long": "x" * 9000, "odd": "a\u202eb\t😀\r\n\n" * 30, "gone": "1\n", "a.py": SOURCE}
    script = """printf y >> long; sed -i '3s/a/c/;40d' odd; rm gone
        printf '\\0' > binary
        sed -i '9~25s/if/while/' a.py
        touch $'\\xff\\n'; printf 'caf\\xe9\\n' > latin"""
    view, chance = view_of(qtbot, home, tmp_path, files, script), random.Random(1)
    keys = [
        Qt.Key[f"Key_{name}"]
        for name in ["Up", "Down", "N", "P", "C", "Return", "Left", "Delete", "End", "Home"]
    ]
    view.can_undo, copied = True, set()
    for _ in range(250):
        point = QPoint(chance.randrange(view.width() - 12), chance.randrange(400))
        held = chance.choice(
            [Qt.KeyboardModifier.NoModifier] * 3 + [Qt.KeyboardModifier.ShiftModifier]
        )
        match chance.randrange(8):
            case 0:
                view.set_split(chance.random() < 0.5)
            case 1:
                view.scroll_by(chance.randint(-500, 500))
            case 2:
                QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, held, point)
            case 3:
                QTest.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point)
            case _:
                QTest.keyClick(view, chance.choice(keys), held)
        view.viewport().repaint()
        assert next(view.in_view())[1].top() <= 0
        if (marking := view.marking) and (lines := list(marking.lines())):
            name = marking.section.entry.name
            encoding = "latin-1" if name == "latin" else "utf-8"
            for text, (_, line, side) in zip(marking.text().split("\n"), lines, strict=True):
                whole = files[name] if side == "old" else (tmp_path / name).read_text(encoding)
                source = whole.replace("\r", "").split("\n")[getattr(line, side)]
                if marking.by_line or marking.anchor == marking.caret:
                    assert text == source
                else:
                    assert text in shown_text(source).text or text == source
                copied.add((marking.by_line, side))
    assert len(copied) == 4
