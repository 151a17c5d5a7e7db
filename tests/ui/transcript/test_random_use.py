import random

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.support.launching import served
from tests.support.sample_session import add_rich_session
from tests.support.transcript import click_control, control_names, visible_text, wheel

Key, Held = Qt.Key, Qt.KeyboardModifier
KEYS = [Key.Key_Up, Key.Key_Down, Key.Key_Left, Key.Key_Right, Key.Key_Home, Key.Key_End]
HELD = [Held.NoModifier, Held.ShiftModifier, Held.ControlModifier]
HARMLESS = ("Expand", "Collapse", "Copy", "Show", "Previous", "Next")


@pytest.mark.parametrize("seed", range(2))
def test_random_use_of_an_awkward_session_leaves_a_gapless_view(chat, home, seed):
    chance, surface = random.Random(seed), chat.surface
    chat.view.show_session(add_rich_session(served(chat.bridge).core.store, home))

    def point():
        return QPoint(chance.randrange(surface.width()), chance.randrange(surface.height()))

    def drag():
        QTest.mousePress(surface, Qt.MouseButton.LeftButton, pos=QPoint(1, point().y()))
        QTest.mouseMove(surface, end := point())
        QTest.mouseRelease(surface, Qt.MouseButton.LeftButton, pos=end)

    def click():
        if names := [name for name in control_names(chat.view) if name.startswith(HARMLESS)]:
            click_control(chat.view, chance.choice(names))

    moves = [
        drag,
        click,
        lambda: wheel(chat.view, chance.uniform(-4, 4)),
        lambda: chat.view.resize(chance.randrange(260, 900), chance.randrange(150, 700)),
        lambda: QTest.keyClick(surface, chance.choice(KEYS), chance.choice(HELD)),
        lambda: QTest.keyClick(surface, chance.choice("ac"), Held.ControlModifier),
        lambda: QTest.keyClick(surface, Key.Key_Tab),
        lambda: chat.view.show_find(chance.choice(["e", "中文", "build", "\0"])),
    ]
    for _ in range(120):
        chat.settle()
        viewport = surface.viewport
        assert viewport.placed[0].top <= 0
        assert viewport.placed[-1].bottom >= surface.height() or viewport.at_top
        chance.choice(moves)()
    chat.settle()
    QTest.keyClick(surface, Key.Key_Home)
    assert "a.txt" in visible_text(chat.view) or "Fix the build" in visible_text(chat.view)
