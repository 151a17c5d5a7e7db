"""2,000 turns of one chat in the real window, with commands, filtering and compactions.

The model server is another process, so this one's CPU time is the app's own. The first and
the last stretch are compared, after a warm-up that fills the app's caches.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from muxdesk.conversation import events
from tests.support.launching import launch, quit_window
from tests.support.strict_server import MODELS
from tests.support.window_driver import chat

TURNS = int(os.environ.get("TURNS", "2000"))
STRETCH = TURNS // 10
PROMPTS = (
    "run: seq 4000; echo error: step {n} failed; exit 1",
    "words: 300",
    "run: echo turn {n}",
    "say: **Turn {n}** has `code` and a [link](https://example.com)",
)


def stretches(window):
    """CPU time per turn, memory, threads and descriptors after each stretch of turns."""
    process = psutil.Process()
    for start in range(0, TURNS, STRETCH):
        began = time.process_time()
        for n in range(start, start + STRETCH):
            chat(window, PROMPTS[n % len(PROMPTS)].format(n=n))
        spent = (time.process_time() - began) / STRETCH
        yield spent, process.memory_info().rss / 2**20, process.num_threads(), process.num_fds()


def soak(home):
    home.model_overrides.write_text('[[model]]\nmatch = "*:*"\ncontext_window = 24000\n')
    window = launch(home)
    bridge, counts = window.chats.bridge, {"compaction": 0, "failed": 0}

    def count(event):
        if isinstance(event, events.MessageAdded):
            counts["compaction"] += event.entry.message.role == "compaction"
        elif isinstance(event, events.TurnEnded):
            counts["failed"] += event.outcome != "done"

    bridge.event.connect(count)
    _, first, *_, last = stretches(window)
    quit_window(window)
    print(
        f"Soak: {TURNS:,} turns, {counts['compaction']} compactions | {counts['failed']} failed | 0"
    )
    times = f"{first[0] * 1000:.0f} ms, then {last[0] * 1000:.0f} ms"
    print(f"Soak: CPU time a turn | {times} ({last[0] / first[0]:.2f}x) | 1.5x")
    for index, name in enumerate(("memory, MiB", "threads", "file descriptors"), 1):
        print(f"Soak: {name} | {first[index]:.0f}, then {last[index]:.0f} | flat")


def main():
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
        home = Home.at(Path(folder, "home"))
        command = [sys.executable, "-m", "tests.support.strict_server", "--home", home.data]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            server.stdout.readline()
            chosen = f'model = "{MODELS["anthropic"]}"\ntools.access = "full"\n'
            home.settings_file.write_text(chosen + home.settings_file.read_text())
            soak(home)
    application.quit()
    sys.exit(server.returncode)


if __name__ == "__main__":
    main()
