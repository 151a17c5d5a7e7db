"""Searching in the log inspector."""

from muxdesk.ui.inspector.log import finder
from tests.support.driving import all_named, click, named, until
from tests.support.inspecting import numbered_log


def find(inspecting, text):
    inspecting.press("Ctrl+F")
    inspecting.type(text)


def test_typing_goes_to_the_first_match_and_enter_steps_round_the_log(inspecting):
    inspecting.open(b"noise\n" * 500 + b"Needle one\n" + b"noise\n" * 9000 + b"needle two\n")
    find(inspecting, "needle")
    inspecting.says("1 of 2")
    until(lambda: "Needle one" in inspecting.screen())
    for key, text in [("Return", "needle two"), ("F3", "Needle one"), ("Shift+F3", "needle two")]:
        inspecting.press(key)
        until(lambda text=text: inspecting.caret_text() == text)
    click(named(inspecting.panel, "Match case"))
    inspecting.says("1 of 1")


def test_a_match_far_to_the_right_is_scrolled_into_view(inspecting):
    inspecting.open(b"." * 500 + b"needle\n")
    find(inspecting, "needle")
    inspecting.says("1 of 1")
    view = inspecting.view
    x = view.visible.layouts[0].locate(500)[1] - view.horizontalScrollBar().value()
    assert 0 <= x < view.viewport().width() - view.gutter


def test_a_match_inside_a_gap_opens_the_gap_around_it(inspecting):
    inspecting.open(numbered_log(1000), kept=((1, 1),))
    click(named(inspecting.panel, "Kept"))
    find(inspecting, "line 777")
    until(lambda: "line 777" in inspecting.screen())
    assert inspecting.screen()[1] == (2, 774)


def test_stepping_goes_on_past_the_last_match_that_was_counted(inspecting, monkeypatch):
    monkeypatch.setattr(finder, "MAX_COUNTED", 3)
    inspecting.open(numbered_log(100))
    find(inspecting, "line")
    inspecting.says("1 of 3")
    inspecting.press("Shift+Return")
    until(lambda: inspecting.caret_text() == "line 100")


def test_bad_and_runaway_patterns_are_explained_beside_the_field(inspecting, monkeypatch):
    monkeypatch.setattr("muxdesk.base.query.ROW_TIMEOUT_SECS", 0.02)
    inspecting.open(b"a" * 200 + b"!\n")
    find(inspecting, "(a|aa")
    inspecting.says("No matches")
    click(named(inspecting.panel, "Regular expression"))
    inspecting.says("Not a regular expression: missing )")
    inspecting.type(")+$")
    inspecting.says("takes too long")
    inspecting.press("Ctrl+A")
    inspecting.type("a+!")
    inspecting.says("1 of 1")


def test_matches_are_counted_once_as_a_half_written_line_grows(inspecting):
    path = inspecting.open(b"hit\nhit and a")
    find(inspecting, "hit")
    inspecting.says("1 of 2")
    with path.open("ab") as file:
        file.write(b" hit\nmiss\nhit\n")
    inspecting.says("1 of 3")


def test_escape_closes_the_search_and_returns_to_the_log(inspecting):
    inspecting.open(numbered_log(5))
    find(inspecting, "line")
    inspecting.says("1 of 5")
    inspecting.press("Esc")
    assert not all_named(inspecting.panel, "Find")
    assert inspecting.view.hasFocus()
    assert inspecting.view.query is None


def test_next_error_skips_lines_that_only_mention_errors(inspecting):
    inspecting.open(
        b"compiling\n0 errors so far\nmain.c:3: \x1b[31merror\x1b[0m: expected ';'\n"
        + b"compiling\n" * 8000
        + b"FAILED tests/test_a.py::test_b\n"
    )
    click(named(inspecting.panel, "Next error"))
    until(lambda: inspecting.caret_text() == "main.c:3: error: expected ';'")
    inspecting.press("F8")
    until(lambda: inspecting.caret_text().startswith("FAILED"))
    inspecting.open(numbered_log(5))
    inspecting.press("F8")
    inspecting.says("No line looks like an error")
