"""The terminal in the real window, with the service in its own process: echo, and floods."""

import os
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QEvent, QEventLoop, QObject, QTimer
from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.storage.settings.file import SettingsFile
from tests.bench.log_inspector import Watch, build_lines, row
from tests.support.driving import named, until
from tests.support.launching import bridge_to_process, launch, quit_window
from tests.support.window_driver import press, type_text

KEYS = 1000
FLOODS = {
    "build log": build_lines,
    "Chinese and Cyrillic": lambda: "".join(
        f"{n} " + "编译模块并链接目标文件 сборка модуля "[n % 9 :] * 3 + "\n" for n in range(9000)
    ).encode(),
    "a true colour for each cell": lambda: "".join(
        "".join(f"\x1b[38;2;{n % 256};{x};90m{chr(33 + (n + x) % 90)}" for x in range(150))
        + "\x1b[m\n"
        for n in range(500)
    ).encode(),
}


class Painted(QObject):
    """Waits until a view has been painted with a text on it, and the paint is on the screen."""

    def __init__(self, view):
        super().__init__()
        self.view, self.loop, self.is_wanted = view, QEventLoop(), None
        view.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint and self.is_wanted and self.is_wanted():
            QTimer.singleShot(0, self.loop.quit)
        return False

    def milliseconds(self, act, is_wanted):
        started, self.is_wanted = time.perf_counter(), is_wanted
        act()
        self.loop.exec()
        self.is_wanted = None
        return (time.perf_counter() - started) * 1000


def enter(line):
    type_text(line)
    press("Return")


def echo(view, painted, watch):
    times = []
    for number in range(KEYS):
        column, erases = view.frame.cursor.column, number // 40 % 2
        act = (lambda: press("Backspace")) if erases else (lambda: type_text("x"))
        times.append(painted.milliseconds(act, lambda at=column: view.frame.cursor.column != at))
        pause = time.monotonic() + 0.01
        watch.until(lambda end=pause: time.monotonic() > end)
    press("Ctrl+U")
    times.sort()
    figure = f"median {times[KEYS // 2]:.1f} ms, p99 {times[KEYS * 99 // 100]:.1f} ms"
    row("Key press to painted echo, in bash", figure, "p99 ≤ 16 ms")


def flood(name, path, view, painted, watch):
    def at_prompt():
        return view.frame.cursor.column == len("READY ") and view.text().endswith("READY")

    def start(line):
        enter(line)
        watch.until(lambda: view.frame.cursor.row > 0 and "READY" not in view.text())

    # The scrollback fills first. After that, memory should stay as it is.
    start(f"clear; head -n 20000 {path.name}; echo")
    watch.until(at_prompt)
    watch.stalls, watch.work, watch.peak = [], [], (before := watch.memory())
    start(f"cat {path.name}; echo")
    seconds = watch.until(at_prompt)
    stalls = f"worst stall {max(watch.stalls):.0f} ms ({max(watch.work):.0f} ms of CPU)"
    memory = f"{(watch.peak - before) / 1e6:+.1f} MB"
    row(f"cat of 100 MB, {name}", f"{seconds:.1f} s, {stalls}, {memory}", "≤ 50 ms, flat memory")
    stops = []
    for _ in range(10):
        start(f"cat {path.name} {path.name}")
        pause = time.monotonic() + 0.3
        watch.until(lambda end=pause: time.monotonic() > end)
        stops.append(painted.milliseconds(lambda: press("Ctrl+C"), at_prompt))
    row(f"Ctrl+C to painted prompt, {name}", f"worst of 10: {max(stops):.0f} ms", "≤ 200 ms")


def main():
    _application = QApplication([])
    switch_threads_often()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, SHELL="/bin/bash")
        Path(folder, ".bashrc").write_text("PS1='READY '")
        home = Home.at(Path(folder, "muxdesk"))
        home.create()
        SettingsFile(home).set("model", "anthropic:claude-opus-5-5")
        window = launch(home, folder, bridge_to_process)
        window.resize(1400, 1000)
        started = time.perf_counter()
        window.commands.run("enlarge_terminal")
        view = named(window, "Terminal")
        until(lambda: "READY" in view.text())
        figure = f"{(time.perf_counter() - started) * 1000:.0f} ms"
        until(lambda: view.capacity == (view.frame.columns, view.frame.height))
        row("First terminal, {}×{}: to its prompt".format(*view.capacity), figure)
        painted, watch = Painted(view), Watch(window.chats.bridge)
        echo(view, painted, watch)
        for name, make in FLOODS.items():
            unit, path = make(), Path(folder, "flood")
            path.write_bytes(unit * (100_000_000 // len(unit) + 1))
            flood(name, path, view, painted, watch)
        quit_window(window)


if __name__ == "__main__":
    main()
