"""Launch time, memory and idle CPU with 1,000 stored sessions, against an empty Qt window.

Each figure is the median of launches that take turns with the empty window's. The clock runs
from before the process is spawned until the event loop is free after its first paint. By then
the chats are listed and the composer takes keys. The last chat follows, and then the service.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from muxdesk.base.home import Home
from muxdesk.storage.store import Store
from muxdesk.ui.snapshot import SavedLayout
from tests.bench.steps import RELEASE, ROOT, released_source
from tests.support.sample_session import add_chain, new_session
from tests.support.strict_server import MODELS, Answer, Call, StrictServer
from tests.support.transcript_chat import call, reply, result, store_messages, user

SESSIONS, LAUNCHES = 1000, 15
SETTLE_SECS, IDLE_SECS = 3, 10
PROBE = """
import sys, time
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

class Probe(QObject):
    def eventFilter(self, window, event):
        if event.type() == QEvent.Type.Paint:
            window.removeEventFilter(self)
            QTimer.singleShot(0, report)
        return False

def report():
    print(time.monotonic(), time.process_time(), flush=True)
    sys.stdin.readline()

def show(window, show=QMainWindow.show):
    window.installEventFilter(Probe(window))
    show(window)

QMainWindow.show = show
"""
EMPTY = f"""{PROBE}
application, window = QApplication([]), QMainWindow()
window.resize(1240, 800)
window.show()
application.exec()
"""
# It reports once a paint of the transcript, with the stored reply in it, has returned.
WITH_TRANSCRIPT = """
class Probe(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.ChildPolished:
            for widget in (event.child(), *event.child().children()):
                widget.installEventFilter(self)
        elif event.type() == QEvent.Type.Paint and watched.accessibleName() == "Transcript":
            watched.paintEvent(event)
            if any("Answer" in each.block.text for each in watched.viewport.placed):
                report()
        return False

def show(window):
    window.chat.findChild(QStackedWidget).installEventFilter(Probe(window))
    QWidget.show(window)

from PySide6.QtWidgets import QStackedWidget
QMainWindow.show = show
"""
WITH_TURN = """
def show(window, show=QMainWindow.show):
    from muxdesk.conversation.events import TurnEnded
    from muxdesk.conversation.parts import Text
    from muxdesk.conversation.sessions import Draft

    def send():
        chats.new_chat(None)
        chats.change(access="full")
        chats.send(Draft((Text("Count"),)), lambda: None, print)

    chats = window.chats
    chats.started.connect(send)
    chats.bridge.event.connect(lambda e: isinstance(e, TurnEnded) and print(e.outcome, flush=True))
    show(window)

QMainWindow.show = show
"""


def app_with(probe):
    """The probe waits until the app has imported Qt in its own order."""
    return f"""
import muxdesk.ui.app as app

def start_qt(*arguments, start_qt=app.start_qt):
    application = start_qt(*arguments)
    exec({probe!r}, {{}})
    return application

app.start_qt = start_qt
from muxdesk.__main__ import main
main()
"""


APP, APP_WITH_TRANSCRIPT = app_with(PROBE), app_with(PROBE + WITH_TRANSCRIPT)


def fill(home):
    home.create()
    with closing(Store(home)) as store:
        for number in range(SESSIONS - 1):
            texts = [f"Question {number}", f"Answer **{number}**"]
            add_chain(store, texts, title=f"Chat {number}", folder=f"/code/{number % 12}")
        last = new_session(store, title="Left open")
        turn = [user("Question"), reply(call("a", script="make")), result("a", "Done")]
        store_messages(store, last, [*turn, reply("Answer **1**")])
        layout = SavedLayout(chat_id=last, default_model=MODELS["anthropic"])
        store.set_state("layout", layout.dump())


@contextmanager
def launched(program, home, source=ROOT):
    """The process, held at its first paint, and its wall seconds, CPU seconds and megabytes."""
    environment = {"QT_QPA_PLATFORM": "xcb" if "DISPLAY" in os.environ else "offscreen"}
    environment |= {**os.environ, "MUXDESK_HOME": str(home.data)}
    # An installed app has its bytecode compiled, so the first, uncounted launch writes it.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home.data / "code")}
    command = [sys.executable, "-c", program]
    start = time.monotonic()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen(command, env=environment, cwd=source, **pipes) as process:
        try:
            painted, cpu = map(float, process.stdout.readline().split())
            yield process, (painted - start, cpu, megabytes([process]))
        finally:
            # A service that was still loading would slow the next launch.
            for each in with_service(process):
                each.kill()


def with_service(window):
    return [window, *(each for each in window.children() if each.cmdline()[-1:] == ["--stdio"])]


def megabytes(processes):
    memories = (each.memory_full_info() for each in processes)
    return sum(getattr(memory, "pss", memory.uss) for memory in memories) / 1e6


def after_a_turn(home, server, source=ROOT):
    """The memory of the window and its service, and then their share of a core while idle."""
    server.script(Answer(calls=[Call("bash", {"script": "seq 1000"})]), Answer("Done"))
    with launched(app_with(PROBE + WITH_TURN), home, source) as (process, _):
        process.stdin.close()
        assert process.stdout.readline() == b"done\n"
        processes = with_service(process)

        def percent(seconds):
            for each in processes:
                each.cpu_percent()
            time.sleep(seconds)
            return sum(each.cpu_percent() for each in processes)

        deadline = time.monotonic() + 60
        while percent(SETTLE_SECS) > 2 and time.monotonic() < deadline:
            pass
        return megabytes(processes), percent(IDLE_SECS)


def memory_in_a_new_home(server, source):
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        home.create()
        server.write_settings(home)
        # The first run compiles the bytecode.
        return [after_a_turn(home, server, source)[0] for _ in range(2)][-1]


def main():
    with tempfile.TemporaryDirectory() as folder, StrictServer() as server:
        home = Home.at(Path(folder))
        fill(home)
        server.write_settings(home)
        runs = {EMPTY: [], APP: [], APP_WITH_TRANSCRIPT: []}
        for _ in range(1 + LAUNCHES):
            for program, figures in runs.items():
                with launched(program, home) as (_, measured):
                    figures.append(measured)
        empty, app, whole = (
            [*map(statistics.median, zip(*each[1:], strict=True))] for each in runs.values()
        )
        rows = (
            ("Launch to a usable window, 1,000 sessions", app, 0, "{:.2f} s", "≤ 2.0×"),
            ("The window's CPU time in that launch", app, 1, "{:.2f} s", "none"),
            ("The window's memory at first paint", app, 2, "{:.0f} MB", "≤ 2×"),
            ("Launch until the last chat is on screen", whole, 0, "{:.2f} s", "≤ 2.5×"),
        )
        for measure, figures, column, unit, target in rows:
            ours, floor = figures[column], empty[column]
            figure = (
                f"{unit.format(ours)}, {ours / floor:.2f}× an empty window's {unit.format(floor)}"
            )
            print(f"{measure} | {figure} | {target}", flush=True)
        print(f"Idle | {after_a_turn(home, server)[1]:.1f}% of a core | under 1%", flush=True)
        with released_source() as release:
            now, then = (memory_in_a_new_home(server, source) for source in (ROOT, release))
        figure = f"{now:.0f} MB, {now / then:.2f}× the {then:.0f} MB of {RELEASE}"
        print(f"Memory of window and service after a turn | {figure} | ≤ 1.3×")


if __name__ == "__main__":
    main()
