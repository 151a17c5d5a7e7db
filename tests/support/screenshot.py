"""Makes the README's screenshot: `make screenshot`.

The model's words are scripted. The window, the pytest runs, the filter, the sub-agent's
search and the edit are real.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from muxdesk.base.home import Home
from tests.support.driving import named, shown_text, until
from tests.support.launching import launch, quit_window
from tests.support.repositories import make_repository
from tests.support.strict_server import Answer, Call, StrictServer
from tests.support.transcript import click_control
from tests.support.window_driver import chat, store_chat

SOURCE = '''def refund(price: float, share: float) -> int:
    """The refund in whole cents."""
    return int(price * share * 100)
'''
TESTS = """import pytest

from refunds import refund


@pytest.mark.parametrize("dollars", range(1, 701))
def test_full_refund(dollars):
    assert refund(dollars, 1) == dollars * 100


def test_refund_keeps_the_last_cent():
    assert refund(19.99, 1) == 1999


@pytest.mark.parametrize("dollars", range(1, 501))
def test_half_refund(dollars):
    assert refund(dollars, 0.5) == dollars * 50
"""
RUN = Call("bash", {"script": "pytest -v --color=yes"})
FIX = {"path": "refunds.py", "old_text": "int(price", "new_text": "round(price"}
SEARCH = {
    "display_name": "Look for the same slip",
    "prompt": "Does other code cut prices down with int()?",
    "read_only": True,
}
REPLIES = (
    Answer("I'll run the suite first.", "The failure should show in the test output.", [RUN]),
    Answer(
        "One test fails. `19.99 * 100` is `1998.9999999999998`, and `int()` cuts it down.",
        calls=[Call("file_edit", FIX), Call("task", SEARCH)],
    ),
    Answer(calls=[Call("bash", {"script": "grep -rnw int --include='*.py' ."})]),
    Answer("Nothing else cuts a price down."),
    Answer(calls=[RUN]),
    Answer(
        "All **1,201 tests** pass now. `refund` rounds to the nearest cent, "
        "and nothing else in the shop cuts a price down.",
        input_tokens=212_000,
    ),
)
OTHER_CHATS = {
    "shop": ("Add an index for order search", "Why is checkout slow on Mondays?"),
    "infra": ("Upgrade Postgres to 17", "Flaky deploy job", "Shrink the base image"),
}


def prepare(user, server):
    home = Home.at(user / ".muxdesk")
    home.create()
    server.write_settings(
        home,
        'model = "anthropic:claude-sonnet-5-6"\ntools.access = "full"\nappearance.theme = "dark"',
    )
    files = {"refunds.py": SOURCE, "test_refunds.py": TESTS, ".gitignore": "__pycache__\n"}
    make_repository(user / "shop", files)
    for hours, (name, title) in enumerate(
        (n, t) for n, titles in OTHER_CHATS.items() for t in titles
    ):
        (user / name).mkdir(exist_ok=True)
        store_chat(
            home, title, folder=str(user / name), updated_at=time.time() - 9000 * (hours + 1) ** 2
        )
    (user / "bin").mkdir()
    (user / "bin/pytest").write_text(
        f"#!/bin/sh\nPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "
        f'exec {sys.executable} -B -m pytest --no-header "$@"'
    )
    (user / "bin/pytest").chmod(0o755)
    os.environ["PATH"] = f"{user / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return home


def main(target):
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder, StrictServer() as server:
        os.environ.update(HOME=folder, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
        window = launch(prepare(Path(folder), server), f"{folder}/shop")
        window.resize(1440, 760)
        server.script(*REPLIES)
        chat(window, "The refund tests are failing. Find out why and fix it.")
        click_control(window, "Expand Edit*")
        click_control(window, "Open full log", index=0)
        until(lambda: "1,217 lines · " in shown_text(window))
        QTest.keySequence(named(window, "Log text"), QKeySequence("Ctrl+End"))
        still = time.monotonic() + 2
        until(lambda: time.monotonic() > still)
        window.grab().save(target)
        quit_window(window)
    application.quit()


if __name__ == "__main__":
    main(sys.argv[1])
