"""How fast the log inspector opens and searches huge logs, and what that costs the window."""

import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.ui.inspector.panel import Inspector
from muxdesk.ui.theme import current_theme
from tests.support.driving import named, result_of, until
from tests.support.launching import bridge_to_process

GB = 1_000_000_000
TICK_MS = 2


def row(measure, figure, target="none"):
    print(f"{measure} | {figure} | {target}", flush=True)


def write_log(home, log_id, unit, size, ending=b""):
    path = home.log_path("bench", log_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    chunk = unit * (1_000_000 // len(unit) + 1)
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(chunk)
        file.write(ending)
        file.flush()
        os.fsync(file.fileno())
    return path


def build_lines():
    choose = random.Random(0)
    words = ["compiling", "linking", "cache", "target", "module", "release", "artifact", "index"]
    lines = (
        f"[{n:6}] " + " ".join(choose.choices(words, k=8)) + (" \x1b[32mok\x1b[0m" * (n % 10 == 0))
        for n in range(10_000)
    )
    return "\n".join(lines).encode() + b"\n"


class Watch:
    """Runs the event loop, and notes how late a fast timer fires and how high memory gets."""

    def __init__(self, bridge):
        self.processes = [psutil.Process(), *psutil.Process().children()]
        self.base = self.peak = self.memory()
        self.stalls, self.work, self.answers = [], [], []
        self.bridge, self.asking = bridge, None

    def memory(self):
        """Of the window and the service."""
        return sum(each.memory_info().rss for each in self.processes)

    def cpu(self):
        return sum(sum(each.cpu_times()[:2]) for each in self.processes)

    def ask(self):
        """Times a call that needs only the service's loop."""
        if self.asking is None or self.asking.done():
            started = time.perf_counter()
            self.asking = self.bridge.run(
                self.bridge.service.jobs.running(),
                lambda _: self.answers.append((time.perf_counter() - started) * 1000),
            )

    def report_answers(self, measure):
        answers, self.answers = sorted(self.answers), []
        median, p99 = (answers[int(len(answers) * share)] for share in (0.5, 0.99))
        row(measure, f"median {median:.0f} ms, p99 {p99:.0f} ms")

    def until(self, condition, each_tick=lambda: None):
        loop, timer = QEventLoop(), QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        started = last = time.perf_counter()
        last_cpu = time.thread_time()

        def tick():
            nonlocal last, last_cpu
            now, cpu = time.perf_counter(), time.thread_time()
            self.stalls.append(max((now - last) * 1000 - TICK_MS, 0))
            self.work.append((cpu - last_cpu) * 1000)
            last, last_cpu = now, cpu
            self.peak = max(self.peak, self.memory())
            each_tick()
            if condition():
                loop.quit()

        timer.timeout.connect(tick)
        timer.start()
        loop.exec()
        timer.stop()
        return time.perf_counter() - started

    def report_stalls(self, measure):
        p99, cpu = (sorted(each)[int(len(each) * 0.99)] for each in (self.stalls, self.work))
        figure = f"p99 {p99:.0f} ms ({cpu:.0f} ms of CPU), worst {max(self.stalls):.0f} ms"
        self.stalls, self.work = [], []
        row(measure, figure, "p99 ≤ 16 ms, worst ≤ 100 ms")


def open_log(inspector, path, name, watch):
    started = time.perf_counter()
    inspector.show_log(path.stem)
    view = named(inspector, "Log text")
    until(view.screen_rows)
    inspector.repaint()
    row(f"{name}: first screen", f"{(time.perf_counter() - started) * 1000:.0f} ms", "≤ 200 ms")
    size = path.stat().st_size
    seconds = watch.until(lambda: view.document.extent.size == size, watch.ask)
    row(f"{name}: index", f"{seconds:.1f} s")
    return view


def scroll_at_random(view, watch):
    bar, choose, jumps = view.verticalScrollBar(), random.Random(0), iter(range(300, -1, -1))
    watch.until(lambda: not next(jumps), lambda: bar.setValue(choose.randint(0, bar.maximum())))


def search(inspector, view, watch):
    """Each search crosses the log's last 50 MB, to the one match in its last line."""
    last = view.document.extent.rows - 1
    find = {"text": "needle", "regex": r"nee\w+le \d+", "next error": ""}
    inspector.show_find()
    for kind, text in find.items():
        view.jump_to(last - last // 20)
        named(inspector, "Find").setText(text)
        named(inspector, "Regular expression").setChecked(kind == "regex")
        if not text:
            named(inspector, "Next error").click()
        seconds = watch.until(lambda: view.selection.caret.row == last)
        row(f"1 GB log: search, {kind}", f"{GB / 20 / 1e6 / seconds:.0f} MB/s")
    named(inspector, "Close find").click()


def follow(home, inspector, watch):
    path = write_log(home, "log_live", b"starting\n", 0, b"starting\n")
    inspector.show_log(path.stem)
    view = named(inspector, "Log text")
    view.follow(True)
    flood = f"for _ in $(seq 50); do yes {'built-unit-' * 7} | head -c 5000000; sleep 0.08; done"
    with path.open("ab") as file, subprocess.Popen(["bash", "-c", flood], stdout=file) as writer:
        seconds = watch.until(
            lambda: writer.poll() is not None and view.document.extent.size == path.stat().st_size
        )
    row("A growing log: followed at", f"{path.stat().st_size / 1e6 / seconds:.0f} MB/s")
    watch.report_stalls("A growing log: stalls")


def measure(home, bridge, inspector):
    path = write_log(home, "log_big", build_lines(), GB, b"error: needle 42\n")
    watch = Watch(bridge)
    view = open_log(inspector, path, "1 GB log", watch)
    watch.report_stalls("1 GB log: stalls while indexing")
    watch.report_answers("1 GB log: another call while indexing")
    scroll_at_random(view, watch)
    watch.report_stalls("1 GB log: stalls while jumping about")
    search(inspector, view, watch)
    watch.report_stalls("1 GB log: stalls while searching")
    row("1 GB log: more memory, at most", f"{(watch.peak - watch.base) / 1e6:.0f} MB", "≤ 100 MB")
    cpu = watch.cpu()
    loop = QEventLoop()
    QTimer.singleShot(5000, loop.quit)
    loop.exec()
    row("Idle with it open", f"{(watch.cpu() - cpu) / 5:.2%} of a core", "< 1%")
    for name, unit in (
        ("100 MB line", b'{"key": 1234}, '),
        ("100 MB of binary", random.Random(0).randbytes(10**6)),
    ):
        path = write_log(home, f"log_{len(unit)}", unit, GB // 10)
        scroll_at_random(open_log(inspector, path, name, watch), watch)
        watch.report_stalls(f"{name}: stalls while jumping about")
    follow(home, inspector, watch)


def main():
    application = QApplication([])
    current_theme().apply("dark")
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        bridge = bridge_to_process(home)
        inspector = Inspector(bridge)
        inspector.resize(600, 1000)
        inspector.show()
        application.processEvents()
        result_of(bridge, bridge.service.jobs.running())
        try:
            measure(home, bridge, inspector)
        finally:
            bridge.close()
    application.quit()


if __name__ == "__main__":
    main()
