"""Opening and searching a file of 100,000 lines: `python -m tests.bench.viewer`.

The lines are from Python's standard library. The clock runs from the request, through the real
service, until line 90,000 has been painted.
"""

import gc
import os
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil
from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.base.query import Query
from muxdesk.protocol.file_lines import FileLine
from muxdesk.ui.editor import open_in_viewer
from tests.support.driving import settle, until
from tests.support.launching import bridge_to_process, launch, quit_window
from tests.support.repositories import make_repository
from tests.support.strict_server import Answer, StrictServer
from tests.support.window_driver import chat

LINES = 100_000


def clocks(children):
    """The wall's, and the processor time of the window and the service."""
    spent = sum(sum(each.cpu_times()[:4]) for each in children)
    return time.perf_counter(), time.process_time() + spent


def time_to_open(window, name):
    # Finding them reads every process of the machine, so it stays off the clock.
    children = psutil.Process().children()
    began = clocks(children)
    open_in_viewer(window.chats.bridge, FileLine(name, 90_000))
    view = until(lambda: getattr(found := window.focusWidget(), "section", None) and found)
    view.viewport().repaint()
    taken = [(now - then) * 1000 for now, then in zip(clocks(children), began, strict=True)]
    assert (view.section.entry.name, len(view.section.lines), view.line) == (name, LINES, 90_000)
    return taken


def main():
    application = QApplication([])
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for path in paths for line in path.read_text("utf-8").split("\n")][:LINES]
    files = {f"f{number}.py": "\n".join(lines) + "\n" for number in range(6)}
    with tempfile.TemporaryDirectory() as top, StrictServer() as server:
        os.environ.update(HOME=top, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
        home = Home.at(Path(top, "home"))
        home.create()
        server.write_settings(home)
        window = launch(home, str(make_repository(Path(top, "project"), files)), bridge_to_process)
        window.resize(1920, 1080)
        gc.freeze()
        server.script(Answer("Hello"))
        chat(window, "Hello")
        first, *later = (time_to_open(window, name) for name in files)
        for when, (wall, cpu) in (
            ("the first time that the viewer opens", first),
            ("later", map(statistics.median, zip(*later, strict=True))),
        ):
            print(f"{LINES:,} lines, {when} | {wall:.0f} ms (CPU {cpu:.0f} ms) | ≤ 200 ms")
        section = window.focusWidget().section
        for query in (Query("no such words"), Query(r"def \w+_of\b", is_regex=True)):
            began = time.process_time()
            count = len(list(section.find(query)))
            spent = (time.process_time() - began) * 1000
            print(f"A search with {count} matches | CPU {spent:.0f} ms |")
        settle(window.chats.bridge)
        quit_window(window)
    application.quit()


if __name__ == "__main__":
    main()
