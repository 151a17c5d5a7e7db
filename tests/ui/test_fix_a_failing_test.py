"""A failing test is fixed in a real repository, by clicks and keys in the real window."""

import re
import shlex
import subprocess
import sys

import pytest

from muxdesk.base.labels import short_line
from muxdesk.storage.settings.file import SettingsFile
from tests.support import reviewing
from tests.support.driving import click, named, until
from tests.support.strict_server import MODELS, Answer, Call
from tests.support.transcript import click_control, wait_for_text
from tests.support.window_driver import allow_always, chat, enter, finish_turn

PYTEST = f"{shlex.quote(sys.executable)} -m pytest"
RUN = Call("bash", {"script": f"{PYTEST} -v"})
PRICES = (
    '"""Prices."""\r\n\r\n\r\ndef average(prices):\r\n    return sum(prices) // len(prices)\r\n'
)
TESTS = """\
import pytest
from prices import average

@pytest.mark.parametrize("price", range(300))
def test_one_price(price):
    assert average([price]) == price

def test_half_a_cent():
    assert average([1, 2]) == 1.5
"""


def git(folder, *args):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    files = {
        "prices.py": PRICES,
        "test_prices.py": TESTS,
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
        "AGENTS.md": "Never round a price.",
        ".gitignore": "__pycache__\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    for args in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(tmp_path, *args)
    return tmp_path


def model(received):
    """Takes each step from what the last result really said."""
    if not received.ends_with_result:
        return (
            Answer("Running the tests.", calls=[RUN]) if "Fix" in received.last_user_text else None
        )
    result = received.results[-1]
    if failed := re.search(r"FAILED test_(\w+\.py)::", result):
        return Answer(calls=[Call("file_read", {"path": failed[1]})])
    if faulty := re.search(r"\d+\| +(return .*//.*)", result):
        edit = {
            "path": "prices.py",
            "old_text": faulty[1],
            "new_text": faulty[1].replace("//", "/"),
        }
        return Answer(calls=[Call("file_edit", edit)])
    if result.startswith("Changed"):
        return Answer(calls=[RUN])
    return Answer(f"Fixed: {re.search(r'[0-9]+ passed', result)[0]}.")


def test_run_read_edit_approve_rerun_and_revert(open_window, server, home, repository):
    prices = repository / "prices.py"
    server.respond_with(model)
    SettingsFile(home).set("model", MODELS["anthropic"])
    window = open_window(str(repository))
    assert named(window, "Instructions").accessibleDescription() == "AGENTS.md"

    enter(window, "Fix the failing test.")
    wait_for_text(window, "pytest -v")
    allow_always(window, f"Always allow “{short_line(PYTEST, 32)}”")

    wait_for_text(window, "return sum(prices) / len(prices)")
    assert "Never round a price." in server.requests[0].system
    failure = server.requests[1].results[-1]
    assert failure.startswith("Exit code: 1")
    assert "assert 1 == 1.5" in failure
    assert failure.count("PASSED") < 30
    assert git(repository, "status", "--short") == ""
    click_control(window, "Allow")

    # The second run is covered by the rule, so nothing more is asked.
    finish_turn(window)
    wait_for_text(window, "Fixed: 301 passed.")
    assert prices.read_bytes() == PRICES.replace("//", "/").encode()
    assert [rule.prefix for rule in SettingsFile(home).current.rules] == [PYTEST]

    mine = ("Prices.", "Prices, in cents.")
    prices.write_bytes(prices.read_bytes().decode().replace(*mine).encode())
    window = open_window()
    click(named(window, "Toggle inspector"))
    click(named(window, "Changes"))
    diff = reviewing.loaded(window)
    assert "+    return sum(prices) / len(prices)" in reviewing.changed_lines(diff)
    assert reviewing.files_in(diff) == {"prices.py": "edited"}
    reviewing.click_control(diff, "Undo prices.py")
    click(named(window, "Undo 1 file"))
    until(lambda: reviewing.files_in(diff) == {"prices.py": "reverted"})
    assert prices.read_bytes() == PRICES.replace(*mine).encode()
    assert git(repository, "diff", "--numstat") == "1\t1\tprices.py\n"

    chat(window, "Where do we stand?")
    assert "The user reverted one turn's changes to prices.py" in server.requests[-1].text
