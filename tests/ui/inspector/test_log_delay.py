"""What the log view paints while the service's answers take a while."""

import asyncio
from functools import wraps
from itertools import groupby

import pytest

from muxdesk.service.api.logs import Logs
from muxdesk.ui.inspector.log.painting import RowPainter
from tests.support.driving import click, named, settle, until
from tests.support.inspecting import numbered_log, texts_of

# It takes several rows, so that rows and lines differ and lines must be looked up.
LONG_LINE = b"x" * 3000 + b"\n"


@pytest.fixture(autouse=True)
def reads(monkeypatch):
    """Delays each call. The rows that each read asked for."""
    asked = []

    def delayed(call):
        @wraps(call)
        async def slowly(*arguments):
            await asyncio.sleep(0.05)
            if call.__name__ == "read":
                asked.append(sum(stop - first for first, stop in arguments[2]))
            return await call(*arguments)

        return slowly

    for name in ("read", "count", "next_match"):
        monkeypatch.setattr(Logs, name, delayed(getattr(Logs, name)))
    return asked


@pytest.fixture
def painted(monkeypatch):
    """Gives the different screens that were painted since it was last called."""
    screens, paint = [], RowPainter.paint

    def record(painter, screen, *arguments, **named):
        screens.append(texts_of(screen))
        paint(painter, screen, *arguments, **named)

    def take():
        different = [screen for screen, _ in groupby(screens)]
        screens.clear()
        return different

    monkeypatch.setattr(RowPainter, "paint", record)
    return take


def long_log(count):
    return LONG_LINE + numbered_log(count).partition(b"\n")[2]


def wait_for(inspecting, shown):
    until(lambda: shown in inspecting.screen())
    settle(inspecting.bridge)
    inspecting.view.viewport().repaint()
    return inspecting.screen()


def test_a_log_opens_at_its_kept_lines_with_no_other_lines_first(inspecting, painted):
    inspecting.open(long_log(5000), kept=((2317, 2319),))
    last = wait_for(inspecting, "line 2317")
    assert [screen for screen in painted() if screen] == [last]


@pytest.mark.parametrize("wrapping", [(), ("Alt+Z",)])
def test_each_jump_goes_from_one_whole_screen_to_the_next(inspecting, painted, wrapping):
    log = long_log(5000).replace(b"line 3000\n", b"error: no\n" + b"words " * 30)
    inspecting.open(log, kept=((2, 2), (4000, 4001)))
    inspecting.press(*wrapping)
    before = wait_for(inspecting, "line 2" if not wrapping else "x" * 1024)
    for act, shown in [
        (lambda: inspecting.press("End"), "line 5000"),
        (lambda: (inspecting.press("Ctrl+G"), inspecting.type("1500\r")), "line 1500"),
        (lambda: click(named(inspecting.panel, "Kept")), (3, 3999)),
        (lambda: inspecting.press("F8"), "error: no"),
    ]:
        painted()
        act()
        after = wait_for(inspecting, shown)
        assert all(screen in (before, after) for screen in painted())
        before = after


def test_scrolling_finds_its_rows_read_ahead(inspecting, reads):
    inspecting.open(numbered_log(5000))
    for _ in range(8):
        top = inspecting.view.visible.top.row + inspecting.view.visible.lines - 1
        inspecting.press("PgDown")
        assert inspecting.screen()[0] == f"line {top + 1}"
        settle(inspecting.bridge)
    assert max(reads) < 400


def test_a_dragged_scroll_bar_shows_where_it_has_been(inspecting):
    inspecting.open(numbered_log(500_000))
    bar, tops = inspecting.view.verticalScrollBar(), []

    def drag():
        bar.setValue(bar.value() + 500)
        tops.append(int(inspecting.screen()[0].split()[1]))
        assert bar.value() < bar.maximum()
        return len(set(tops)) > 3

    until(drag)
    assert tops == sorted(tops)


def test_a_flood_is_followed_in_whole_screens(inspecting):
    path = inspecting.open(numbered_log(100))
    inspecting.press("End")
    written, lasts = [100], []

    def flood():
        with path.open("a") as file:
            file.writelines(f"line {written[0] + n}\n" for n in range(1, 301))
        written[0] += 300
        numbers = [int(text.split()[1]) for text in inspecting.screen()]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        lasts.append(numbers[-1])
        return len(set(lasts)) > 4

    until(flood)
    assert lasts == sorted(lasts)
    until(lambda: inspecting.screen()[-1] == f"line {written[0]}")


def test_a_step_that_is_asked_for_before_the_last_has_arrived_is_not_lost(inspecting):
    names = (b"first", b"second", b"third")
    inspecting.open(b"".join(b"fine\n" * 900 + b"error: the %s\n" % name for name in names))
    inspecting.press("F8", "F8")
    wait_for(inspecting, "error: the second")
    assert inspecting.caret_text() == "error: the second"
