"""Reading and clicking a diff view, whose rows and buttons are painted."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from muxdesk.ui.review.section import Line
from tests.support.driving import named, until


def loaded(root, name="Diff"):
    view = named(root, name)
    until(lambda: view.sections and all(each.is_loaded for each in view.sections))
    return view


def files_in(view):
    return {each.entry.name: each.diff and each.diff.state for each in view.sections}


def changed_lines(view):
    return [
        section.marked(row, side)
        for section in view.sections
        for row in section.rows
        if isinstance(row, Line) and row.block
        for side in row.sides
    ]


def point_at(view, text, column=0):
    """On the first line in view that reads so. A negative column is in the gutter."""
    for place, band in view.in_view():
        section, line = view.sections[place.section], view.row_at(place)
        for each in view.canvas.cells(section, line)[::-1] if isinstance(line, Line) else ():
            if each.box and section.text(line, each.side) == text:
                x = next(each.box.rects(*[max(column, 0)] * 2)).x()
                return QPoint(each.left + 4 if column < 0 else round(x) + 1, band.center().y())
    raise AssertionError(f"{text!r} is not in view")


def hover(view, text):
    QTest.mouseMove(view.viewport(), point_at(view, text, 1))


def drag(view, start, end):
    QTest.mousePress(view.viewport(), Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(view.viewport(), end)
    QTest.mouseRelease(view.viewport(), Qt.MouseButton.LeftButton, pos=end)


def controls(view):
    view.viewport().repaint()
    return [each.label for each in view.canvas.controls]


def click_control(view, label):
    until(lambda: label in controls(view))
    box = next(each.box for each in view.canvas.controls if each.label == label)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=box.center())
