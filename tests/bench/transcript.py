"""Opening, scrolling and streaming in the real window, at 1920x1080, with the server in a process.

A stall is the time between two runs of a 1 ms timer on the UI thread. Key press to paint runs
from the moment that a key is due until the composer has been painted with it.
"""

import gc
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count, islice, pairwise

from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMainWindow

from muxdesk.base.home import Home
from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import Reasoning, Text
from muxdesk.conversation.sessions import Session
from muxdesk.storage.store import Store
from muxdesk.ui.app import run_window
from tests.support.driver import CLAUDE, ONE_PER_PROTOCOL
from tests.support.driving import named
from tests.support.transcript import visible_text, wheel
from tests.support.transcript_chat import call, reply, result, store_messages, user

STALLS = "p99 ≤ 16 ms, worst ≤ 100 ms"
PHRASE = "the parser reads each `line` of input and **keeps** what a caller may need later"
CHANCE = random.Random(0)
PRINTER = """import sys, time
chunk, start = (b"compiling module and linking its objects " * 2 + b"\\n") * 12_048, time.time()
for done in range(1, 2000):
    sys.stdout.buffer.write(chunk)
    time.sleep(max(0, start + done / 50 - time.time()))
"""


def sentence(words):
    return " ".join(CHANCE.choices(PHRASE.split(), k=words)) + "."


def code(functions):
    body = (
        f'def step_{n}(items: list[int]) -> int:\n    """Adds the large ones."""\n'
        f"    return sum(item * {n} for item in items if item > 10)  # why not\n\n"
        for n in range(functions)
    )
    return f"```python\n{''.join(body)}```\n\n"


def prose():
    items = "".join(f"- {sentence(12)}\n" for _ in range(3))
    table = f"| a | b |\n|---|---|\n| 1 | {sentence(5)} |\n| 2 | {sentence(6)} |\n"
    return f"## {sentence(3)}\n\n{sentence(70)}\n\n{items}\n{table}\n"


def turns():
    for number in count():
        yield user(sentence(20))
        yield reply(Reasoning(sentence(60)), sentence(15), call("a", script=f"make test{number}"))
        yield result("a", sentence(200), exit_code=number % 2, seconds=1.5, log_id="log_1")
        yield reply(prose() + code(4) + sentence(30))


def one_long_turn():
    yield user(sentence(20))
    for number in count(1):
        yield reply(Reasoning(sentence(60)), call("a", script=f"make test{number}"))
        yield result("a", sentence(200), exit_code=int(number % 200 == 0), log_id="log_1")


def add_session(store, size, source=turns):
    messages = []
    for depth, message in enumerate(islice(source(), size)):
        messages.append(
            replace(message, depth=depth, parent_id=messages[-1].id if messages else None)
        )
    session = Session(CLAUDE, title=f"{size} messages", head_id=messages[-1].id)
    store.add_whole(session, messages, {})
    return session.id


@contextmanager
def model_server(home, pace):
    """It sends one four-character token an event."""
    options = ["--home", str(home.data), "--pace", str(pace), "--chunk-chars", "4"]
    command = [sys.executable, "-m", "tests.support.strict_server", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        yield


def spin(done, each_tick=lambda: None):
    """Runs the event loop until `done()`. Returns each stall, and the UI thread's CPU in it."""
    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    marks = [(time.perf_counter(), time.thread_time())]

    def tick():
        marks.append((time.perf_counter(), time.thread_time()))
        if done():
            loop.quit()
        else:
            each_tick()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return [[b - a for a, b in pairwise(clock)] for clock in zip(*marks, strict=True)]


def after(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() >= end


def spread(seconds):
    p99 = statistics.quantiles(seconds, n=100, method="inclusive")[-1]
    return f"p99 {p99 * 1000:.1f} ms, worst {max(seconds) * 1000:.0f} ms"


def report_stalls(measure, stalls):
    print(f"{measure} | {spread(stalls[0])} | {STALLS}")
    print(f"UI thread CPU in those stalls | {spread(stalls[1])} | none", flush=True)


class Paints(QObject):
    def __init__(self, widget):
        super().__init__(widget)
        self.count = 0
        widget.installEventFilter(self)

    def eventFilter(self, _watched, event):
        self.count += event.type() == QEvent.Type.Paint
        return False


class Bench:
    def __init__(self, window, home):
        self.window, self.home, self.bridge = window, home, window.chats.bridge
        self.service, self.view = self.bridge.service, window.chat.transcript
        self.paints = Paints(self.view.surface)

    def run(self, work):
        results = []
        self.bridge.run(work, results.append, results.append)
        spin(lambda: results)
        if isinstance(results[0], Exception):
            raise results[0]
        return results[0]

    def open(self, session_id):
        """Seconds until its last messages are painted."""
        started, surface = time.perf_counter(), self.view.surface
        self.window.open_chat(session_id)
        spin(lambda: not surface.awaiting_branch)
        painted = self.paints.count
        surface.update()
        spin(lambda: self.paints.count > painted)
        seconds = time.perf_counter() - started
        spin(lambda: self.view.settled and not self.bridge.busy)
        return seconds

    def opening(self, short, long):
        first = self.open(long)
        runs = [(self.open(short), self.open(long)) for _ in range(9)]
        small, large = map(statistics.median, zip(*runs, strict=True))
        figure = f"{large * 1000:.0f} ms, {large / small:.2f}× a 100-message one"
        print(f"Open a 10,000-message session | {figure} | ≤ 150 ms, and ≤ 1.5×")
        print(f"The first open after launch | {first * 1000:.0f} ms | ≤ 120 ms", flush=True)

    def scrolling(self, long):
        self.open(long)
        turning = QTimer(interval=16)
        turning.timeout.connect(lambda: wheel(self.view, -2))
        turning.start()
        report_stalls("Scrolling it at 10,000 px/s", spin(after(8)))
        turning.stop()

    def folding(self):
        with closing(Store(self.home)) as store:
            session_id = add_session(store, 2001, one_long_turn)
        started = time.perf_counter()
        self.window.open_chat(session_id)
        stalls = spin(lambda: "Ran 1,000 commands" in visible_text(self.view))
        print(f"Open and fold a turn of 1,000 calls | {time.perf_counter() - started:.2f} s | none")
        report_stalls("The window meanwhile", stalls)

    def finding(self):
        rows = "".join(f"+row {number} of the data file\n" for number in range(200_000))
        change = FileChange("data.txt", f"@@ -0,0 +1,200000 @@\n{rows}", None, "0")
        write = call("a", "file_write", path="data.txt", content=rows)
        cases = {
            "a 200,000-line write": [
                reply(write),
                result("a", "Wrote", "file_write", change=change),
            ],
            "a 1 MB line": [reply(call("a", script="make")), result("a", "row," * 250_000)],
        }
        for name, messages in cases.items():
            session = self.run(self.service.sessions.create(model=CLAUDE))
            with closing(Store(self.home)) as store:
                store_messages(store, session.id, [user("Go"), *messages])
            self.open(session.id)
            self.view.show_find("row")
            status = named(self.view, "Matches")
            wall, cpu = spin(lambda status=status: " of " in status.text())
            figure = f"worst stall {max(wall) * 1000:.0f} ms, {max(cpu) * 1000:.0f} ms of CPU"
            print(f"Find 200,000 matches or more in {name} | {figure} | none", flush=True)

    def start_turn(self, model, text):
        session = self.run(self.service.sessions.create(model=model, access="full"))
        self.run(self.service.chat.send(session.id, [Text(text)]))
        return session.id

    def streaming(self):
        text = "".join(prose() for _ in range(15)) + code(200) + "".join(prose() for _ in range(15))
        with model_server(self.home, pace=0.0018):
            self.run(self.service.chat.wait(self.start_turn(CLAUDE, "Hello")))
            self.open(self.start_turn(CLAUDE, f"say: {text}"))
            state = self.view.surface.state
            spin(lambda: state.live.reply)
            remaining = len(text) - len(state.live.reply.text)
            stalls = spin(lambda: state.live.activity == "idle")
        rate = remaining / 4 / sum(stalls[0])
        report_stalls(f"Streaming {rate:.0f} tokens/s into a {len(text) // 1000} KB reply", stalls)

    def crowd(self):
        with model_server(self.home, pace=0.01):
            for model in ONE_PER_PROTOCOL:
                self.run(self.service.chat.wait(self.start_turn(model, "Hello")))
            models = islice(ONE_PER_PROTOCOL * 4, 10)
            text = "".join(prose() + code(4) for _ in range(20))
            started = [self.start_turn(model, f"say: {text}") for model in models]
            script = shlex.join([sys.executable, "-c", PRINTER])
            started.append(self.start_turn(CLAUDE, f"run: {script}"))
            self.open(started[0])
            while not self.run(self.service.jobs.running()):
                spin(after(0.1))
            logged, since = self.logged_bytes(), time.perf_counter()
            delays, cpu = zip(*(self.type_one_key() for _ in range(200)), strict=True)
            rate = (self.logged_bytes() - logged) / (time.perf_counter() - since) / 1e6
            assert len(self.run(self.service.sessions.activities())) == 11, "a turn ended early"
            for session_id in started:
                self.run(self.service.chat.stop(session_id))
        measure = f"Key press to paint: 10 sessions at 100 tokens/s, a command at {rate:.0f} MB/s"
        print(f"{measure} | {spread(delays)} | p99 ≤ 16 ms")
        print(f"CPU of the window's threads in that time | {spread(cpu)} | none", flush=True)

    def logged_bytes(self):
        return sum(path.stat().st_size for path in self.home.logs.glob("*/*.log"))

    def type_one_key(self):
        editor = self.window.chat.composer.editor
        wait = CHANCE.uniform(0.02, 0.06)
        due = time.perf_counter() + wait
        is_due, cpu = after(wait), [time.process_time()]
        spin(is_due, lambda: cpu.append(time.process_time()))
        paints = Paints(editor.viewport())
        QTest.keyClick(editor, CHANCE.choice("etaoin "))
        spin(lambda: paints.count)
        paints.deleteLater()
        return time.perf_counter() - due, time.process_time() - cpu[-1]


def measure(window, home, short, long):
    window.resize(1920, 1080)
    # The app loads the model's SDK in the background after its first paint.
    spin(lambda: not window.chats.bridge.busy)
    bench = Bench(window, home)
    bench.opening(short, long)
    bench.scrolling(long)
    bench.folding()
    bench.finding()
    bench.streaming()
    bench.crowd()


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "xcb" if "DISPLAY" in os.environ else "offscreen")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MUXDESK_HOME"] = folder
        home = Home.from_environment()
        home.create()
        with closing(Store(home)) as store:
            short, long = add_session(store, 100), add_session(store, 10_000)
        finished = []

        def start(window):
            # The launch is over once the collector is back on. A loop in here would hold it up.
            if not gc.isenabled():
                QTimer.singleShot(100, lambda: start(window))
                return
            try:
                measure(window, home, short, long)
                finished.append(True)
            except Exception:
                traceback.print_exc()
            window.quit()

        def show(window, show=QMainWindow.show):
            show(window)
            QTimer.singleShot(500, lambda: start(window))

        QMainWindow.show = show
        with model_server(home, pace=0):
            run_window(None)
    sys.exit(0 if finished else 1)


if __name__ == "__main__":
    main()
