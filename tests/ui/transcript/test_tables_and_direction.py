from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.ui.transcript.blocks.markdown import MarkdownBlocks
from muxdesk.ui.transcript.blocks.table import MEASURED_ROWS
from muxdesk.ui.transcript.paint.look import current_look
from muxdesk.ui.transcript.paint.text_box import Lettering
from tests.support.driving import named, until
from tests.support.transcript import control_names, rect_of
from tests.support.transcript_chat import reply

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def table(*rows):
    lines = [" | ".join(row) for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
    return reply("\n".join(lines))


WIDE = table([f"head{n}" for n in range(20)], [*["41,000,000"] * 19, "farthest"])


def lines_of(chat, text):
    placed = next(each for each in chat.surface.viewport.placed if text in each.block.text)
    start = placed.block.text.index(text)
    rects = (rect for box in placed.sheet.boxes for rect in box.rects(start, start + len(text)))
    return len({rect.top() for rect in rects if rect.width()})


def shows(chat, text):
    chat.settle()
    return 0 < rect_of(chat.view, text).center().x() < chat.surface.width() - 24


def test_a_number_stays_whole_beside_prose_however_far_down_it_is(chat):
    prose = "some words that go on " * 10
    chat.open(
        [table(["n", "a", "b"], *[["1", "x", "y"]] * MEASURED_ROWS, ["41,000,000", prose, prose])]
    )
    assert lines_of(chat, "41,000,000") == 1
    assert lines_of(chat, prose.strip()) > 1
    assert "Scroll sideways" not in control_names(chat.view)


def test_a_wide_table_scrolls_by_its_bar_the_wheel_and_the_keys(chat):
    chat.open([WIDE])
    assert lines_of(chat, "41,000,000") == 1
    assert not shows(chat, "farthest")
    bar = next(rect for _, each, rect in chat.surface.controls() if each.name == "Scroll sideways")
    start = QPoint(int(bar.left()) + 10, int(bar.center().y()))
    QTest.mousePress(chat.surface, LEFT, pos=start)
    QTest.mouseMove(chat.surface, start + QPoint(700, 30))
    QTest.mouseRelease(chat.surface, LEFT, pos=start + QPoint(700, 30))
    assert shows(chat, "farthest") and shows(chat, "head19")

    point = QPointF(rect_of(chat.view, "farthest").center())
    turn = (QPoint(), QPoint(9000, 0), Qt.MouseButton.NoButton, NO_KEYS)
    event = QWheelEvent(point, point, *turn, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(chat.surface, event)
    assert shows(chat, "head0")
    chat.press(Qt.Key.Key_Right)
    chat.press(Qt.Key.Key_Right)
    assert not shows(chat, "head0")


def test_find_scrolls_a_table_to_its_match(chat):
    chat.open([WIDE])
    chat.view.show_find("farthest")
    until(lambda: named(chat.view, "Matches").text() == "1 of 1")
    assert shows(chat, "farthest")


def test_a_right_to_left_list_is_indented_from_the_right(chat):
    chat.open([reply("פתיחה\n\n- `ls`\n- ראשון\n  - שני\n- English\n\nBack\n\n- left")])
    words = ("פתיחה", "ls", "ראשון", "שני", "English")
    intro, code, first, nested, english = (rect_of(chat.view, each).right() for each in words)
    assert intro - 15 > first > nested + 15
    assert abs(code - first) < 4 and abs(english - first) < 4
    assert rect_of(chat.view, "left").left() < 100


def test_code_in_a_right_to_left_sentence_reads_from_the_left_and_selects_whole(chat):
    chat.open([reply("😀 קרא `--all()` וגם `b` סוף")])
    lefts = [rect_of(chat.view, each).left() for each in ("סוף", "וגם", "--", "all", "()", "קרא")]
    assert lefts == sorted(lefts)
    QTest.mouseDClick(chat.surface, LEFT, pos=rect_of(chat.view, "סוף").center().toPoint())
    chat.press(Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text() == "סוף"


def test_a_table_that_streamed_is_as_wide_as_one_shown_whole(theme):
    source = "a | b\n--|--\n[x](https://a.example/a/long/address) | `**y**`\n1 | 2\n"
    streamed, whole = (MarkdownBlocks((), Lettering(), print) for _ in range(2))

    def columns(blocks):
        sheets = [block.lay_out(current_look(), 600) for block in blocks]
        return [box.rect for sheet in sheets for box in sheet.boxes]

    for end in range(len(source)):
        columns(streamed.blocks(source[:end], finished=False))
    assert columns(streamed.blocks(source)) == columns(whole.blocks(source))
