"""Opening and scrolling a diff of 500 files and 50,000 lines: `python -m tests.bench.review`.

Each file is 400 lines of Python's standard library, of which ten stretches of five are changed.
The clock runs from the request until the window has been painted full of lines.
"""

import os
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.ui.review.section import Line
from tests.support.driving import click, named, until
from tests.support.launching import bridge_to_process, launch, quit_window
from tests.support.repositories import make_repository
from tests.support.reviewing import loaded
from tests.support.strict_server import Answer, Call, StrictServer
from tests.support.window_driver import chat

FILES, LINES = 500, 400
EDIT = "sed -i -E '" + ";".join(f"{n}~40s/^( *)/\\1changed = /" for n in range(10, 15)) + "' */*.py"


def sources():
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for path in paths for line in path.read_text("utf-8").splitlines(True)]
    starts = (number * 211 % (len(lines) - LINES) for number in range(FILES))
    return {f"p{n // 25}/f{n}.py": "".join(lines[at : at + LINES]) for n, at in enumerate(starts)}


def time_to_first_screen(window, open_it):
    began = time.perf_counter()
    open_it()
    view = named(window, "Diff")

    def is_full():
        places = [place for place, _ in view.in_view()]
        shown = [view.sections[place.section] for place in places]
        has_lines = any(isinstance(view.row_at(place), Line) for place in places)
        return has_lines and all(each.is_loaded for each in shown)

    until(is_full)
    view.viewport().repaint()
    first = time.perf_counter() - began
    loaded(window)
    assert sum(each.diff.added + each.diff.removed for each in view.sections) == 50_000
    return first, time.perf_counter() - began


def main():
    application = QApplication([])
    with tempfile.TemporaryDirectory() as top, StrictServer() as server:
        os.environ.update(HOME=top, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
        home = Home.at(Path(top, "home"))
        home.create()
        server.write_settings(home, 'tools.access = "full"')
        project = make_repository(Path(top, "project"), sources())
        window = launch(home, str(project), bridge_to_process)
        window.resize(1920, 1080)
        server.script(Answer(calls=[Call("bash", {"script": EDIT})]), Answer("Done"))
        chat(window, "Change everything")
        first, _ = time_to_first_screen(window, lambda: window.commands.run("review_changes"))
        print(f"First screen, the first time that Changes opens | {first * 1000:.0f} ms | ≤ 200 ms")
        times = {"Uncommitted": [], "Turn": []}
        for scope in [*times] * 3:
            button = named(window, scope)
            times[scope].append(time_to_first_screen(window, lambda b=button: click(b)))
        for scope, pairs in times.items():
            first, whole = map(statistics.median, zip(*pairs, strict=True))
            figure = f"{first * 1000:.0f} ms; all files in {whole:.1f} s"
            print(f"First screen of {scope} | {figure} | ≤ 200 ms")
        view, frames = named(window, "Diff"), []
        for _ in range(300):
            began = time.perf_counter()
            view.scroll_by(60)
            view.viewport().repaint()
            frames.append((time.perf_counter() - began) * 1000)
        figure = f"median {statistics.median(frames):.0f} ms, worst {max(frames):.0f} ms"
        print(f"A frame while scrolling side by side | {figure} |")
        quit_window(window)
    application.quit()


if __name__ == "__main__":
    main()
