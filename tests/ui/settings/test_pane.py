"""What holds on every page."""

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from muxdesk.protocol.settings.schema import describe_settings
from muxdesk.ui.settings.fields import BoundField
from tests.support.driving import click, named, result_of, settle, until
from tests.support.forms import fill, says, stored

PAGES = (
    "Providers",
    "Models",
    "Experiments",
    "Compaction",
    "Tools",
    "MCP",
    "Appearance",
    "Usage",
    "Storage",
)


def test_every_setting_has_a_field_and_every_control_a_name(pane, bridge):
    for page in PAGES:
        click(named(pane, page))
        settle(bridge)
    fields = pane.findChildren(BoundField)
    assert sorted(each.key for each in fields) == sorted(each.key for each in describe_settings())
    stops = [w for w in pane.findChildren(QWidget) if w.focusPolicy() & Qt.FocusPolicy.TabFocus]
    assert [each for each in stops if not each.accessibleName()] == []


@pytest.mark.parametrize(("typed", "saved"), [("1,500", 1500), (" 2,5 ", 2.5), ("90", 90)])
def test_a_number_is_saved_on_enter_as_people_write_it(pane, home, typed, saved):
    pane.show_page("tools")
    fill(pane, "Command time-out", typed + "\r")
    until(lambda: stored(home).tools.timeout_secs == saved)


def test_a_bad_number_is_refused_beside_its_field_until_it_is_reset(pane, home, bridge):
    pane.show_page("tools")
    fill(pane, "Repeat limit", "9\r")
    for bad in ("many", "1", "2.5", "inf"):
        field = fill(pane, "Repeat limit", bad + "\r")
        assert "whole number from 2 to 100" in named(pane, "Repeat limit problem").text()
    settle(bridge)
    assert (field.text(), stored(home).tools.repeat_limit) == ("inf", 9)
    click(named(pane, "Reset Repeat limit to 4"))
    until(lambda: field.text() == "4" and not field.property("invalid"))
    assert "repeat_limit" not in home.settings_file.read_text()


def test_a_half_typed_number_takes_effect_only_on_leaving(pane, home, bridge):
    pane.show_page("storage")
    fill(pane, "Log retention", "30")
    settle(bridge)
    assert stored(home).storage.log_retention_days == 0
    pane.hide()
    until(lambda: stored(home).storage.log_retention_days == 30)


def test_an_outside_change_shows_up_without_wiping_what_is_being_typed(pane, bridge):
    pane.show_page("tools")
    typing = fill(pane, "Log cap", "12")
    result_of(bridge, bridge.service.config.set("tools.timeout_secs", 33))
    until(lambda: named(pane, "Command time-out").text() == "33")
    assert typing.text() == "12"


def test_a_change_that_cannot_be_saved_says_why_and_springs_back(pane, home):
    pane.show_page("experiments")
    home.settings_file.unlink()
    home.settings_file.mkdir()
    toggle = named(pane, "System 1")
    click(toggle)
    assert "settings.toml" in named(pane, "System 1 problem").text()
    until(lambda: not toggle.isChecked())


def test_the_wheel_changes_no_control(pane, home, bridge):
    pane.show_page("tools")
    before = home.settings_file.read_text()
    for name in ("Access of new chats", "Command time-out", "Network in the sandbox"):
        control = named(pane, name)
        control.setFocus()
        place, keys = QPointF(5, 5), Qt.KeyboardModifier.NoModifier
        turn = (QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, keys)
        wheel = QWheelEvent(place, place, *turn, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(control, wheel)
        assert not wheel.isAccepted()
    settle(bridge)
    assert home.settings_file.read_text() == before


def test_the_keyboard_goes_from_the_page_list_through_a_page_in_order(pane, bridge):
    pane.setFocus()
    for _ in range(3):
        QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Down)
    says(pane, "Compaction Model")
    visited = []
    for _ in range(4):
        QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
        visited.append(QApplication.focusWidget().accessibleName())
    assert visited == [
        "Compaction Model",
        "Compaction Reasoning",
        "Tool output",
        "Compact automatically",
    ]


def test_a_line_of_text_and_a_list_get_their_own_controls(pane, home):
    pane.show_page("tools")
    fill(pane, "Editor", "nvim\r")
    named(pane, "Trusted set-up scripts").setPlainText(" one \n\ntwo")
    until(lambda: stored(home).worktrees.trusted_scripts == ("one", "two"))
    assert stored(home).editor == "nvim"


def test_the_theme_is_saved(pane, home):
    pane.show_page("appearance")
    click(named(pane, "Dark"))
    until(lambda: stored(home).appearance.theme == "dark")
