"""Evidence, trials and the comparison, as a user reaches them."""

import shlex
import sys

import pytest

from muxdesk.protocol.experiments import Effect
from muxdesk.ui.settings.evidence import FIGURES
from tests.support import noisy_output
from tests.support.driver import CLAUDE, GPT
from tests.support.driving import all_named, click, named, pick, settle, shown_text, until
from tests.support.forms import fill, says, stored
from tests.support.strict_server import Answer, Call, Gate
from tests.support.window_driver import chat, run_command, toast_with

NOISY = f"{shlex.quote(sys.executable)} {shlex.quote(noisy_output.__file__)} --bursts 2 --number 7"
KEEP = '{"keep_ranges": [{"start": 181, "end": 181}]}'


@pytest.fixture
def used(open_window, home, server, tmp_path):
    """A window whose chat ran one noisy command. Returns it with that command's log id."""
    server.write_settings(
        home, f'model = "{CLAUDE}"\ntools.access = "full"\nsystem1.model = "{GPT}"'
    )
    window = open_window(str(tmp_path))
    server.script(Answer(calls=[Call("bash", {"script": NOISY})]), Answer("Seven."))
    chat(window, "Which number?")
    return window, next(home.logs.glob("*/log_*.log")).stem


def open_trial(window, title):
    window.show_settings("experiments")
    click(named(named(window, f"{title} evidence"), "Try it on my chats"))


def test_a_miss_leads_to_its_log(used, server):
    window, log_id = used
    server.script(Answer(calls=[Call("read_log", {"log_id": log_id})]), Answer("Still seven."))
    chat(window, "Look again")
    window.new_chat(None)
    window.show_settings("experiments")
    card = named(window, "Local filter evidence")
    until(lambda: [each.text() for each in all_named(card, "Misses")] == ["1"])
    click(named(card, "Latest misses"))
    click(named(card, "Open log"))
    says(window.inspector, "noisy_output.py")
    assert window.chats.current.title == "Which number?"


def test_work_that_was_not_timed_does_not_pass_for_instant():
    shown = FIGURES["Time added"]
    assert shown(Effect(2, 0, 0, 900, 90, 0, 0, {})) == "not timed"
    assert shown(Effect(2, 0, 0, 900, 90, 0.25, 0, {})) == "250 ms"


def test_a_number_is_tried_before_it_is_saved(used, home):
    window, _ = used
    open_trial(window, "Local filter")
    fill(window, "Local filter budget", "64")
    click(named(window, "Replay"))
    assert named(window, "Calls as it happened").text() == "1"
    assert named(window, "Calls with these values").text() == "0"
    assert stored(home).output.local_filter_bytes == 6144
    click(named(window, "Turn on with these values"))
    named(window, "Local filter evidence")
    assert stored(home).output.local_filter_bytes == 65_536


def test_a_paid_trial_shows_its_price_first_and_can_be_cancelled(used, server):
    window, _ = used
    open_trial(window, "System 1")
    click(named(window, "Replay"))
    says(window, f"This sends one log to {GPT}, and costs about $")
    assert len(server.requests) == 2
    server.script(Answer(KEEP, gate=(gate := Gate())))
    click(named(window, "Send and replay"))
    until(gate.reached.is_set)
    named(window, "Replay progress")
    click(named(window, "Cancel"))
    settle(window.chats.bridge)
    assert not all_named(window, "Replay progress") and "As it happened" not in shown_text(window)


def test_system1_for_one_chat_offers_a_cheap_model(open_window, home, server):
    server.write_settings(home, f'model = "{CLAUDE}"')
    window = open_window()
    run_command(window, "Choose this chat's experiments…")
    pick(window, "System 1 in this chat")
    toast_with(window, "A cheaper model")
    chat(window, "hello")
    assert window.chats.current.experiments == (("system1", True),)
    assert not stored(home).experiments.system1
    run_command(window, "Choose this chat's experiments…")
    pick(window, "System 1 in this chat")
    until(lambda: window.chats.current.experiments == ())


def test_system1s_numbers_are_under_advanced(pane):
    pane.show_page("experiments")
    click(named(pane, "System 1"))
    advanced = named(pane, "Advanced")
    assert not all_named(pane, "Line threshold")
    click(advanced)
    named(pane, "Line threshold")


def test_the_inspector_compares_both_filters_on_one_log(used, server):
    window, _ = used
    window.show_inspector("log")
    click(named(window, "Compare the filters on this log"))
    says(window, f"This sends one log to {GPT}")
    server.script(Answer(KEEP))
    click(named(window, "Run System 1"))
    says(window, "Only System 1: 0.")
    assert "System 1 kept" in shown_text(window) and "Local filter kept" in shown_text(window)
    click(named(window, "Close the comparison"))
    named(window, "What the model saw")


def test_the_card_says_that_system1s_model_has_no_key(open_window, home):
    home.settings_file.write_text(f'experiments.system1 = true\nsystem1.model = "{GPT}"')
    window = open_window()
    window.show_settings("experiments")
    says(window, "System 1 cannot run: OpenAI has no key.")
