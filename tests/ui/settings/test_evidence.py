"""Evidence, trials and the comparison, as a user reaches them."""

import re
import shlex
import sys
from dataclasses import replace

import pytest

from muxdesk.conversation.parts import Text
from muxdesk.protocol.experiments import EXPERIMENTS, Effect
from muxdesk.providers import tour
from muxdesk.ui.settings.evidence import FIGURES
from muxdesk.ui.theme import PROSE_WIDTH
from tests.support import noisy_output
from tests.support.driver import CLAUDE, GPT
from tests.support.driving import (
    all_named,
    click,
    named,
    pick,
    result_of,
    settle,
    shown_text,
    until,
)
from tests.support.forms import fill, says, stored
from tests.support.launching import served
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


def test_the_inspector_and_the_card_give_one_account_of_a_saving(open_window, home, server):
    server.write_settings(home, f'model = "{CLAUDE}"\ntools.access = "full"')
    window = open_window()
    failing = "seq -f 'compiling module %g' 9000; exit 1"
    server.script(Answer(calls=[Call("bash", {"script": failing})]), Answer("It fails."))
    chat(window, "Build it")
    window.show_inspector("log")
    (told,) = until(lambda: re.findall(r"Sent [\d.]+ K?B instead of 16 KB", shown_text(window)))
    window.show_inspector("context")
    says(window.inspector, told)
    window.show_settings("experiments")
    says(named(window, "Local filter evidence"), told)


def test_a_saving_is_always_a_figure():
    def shown(dollars, **tokens):
        return FIGURES["Saved, net"](Effect(2, 0, 0, 900, 90, 0, dollars, tokens))

    assert shown(0.5) == "$0.50"
    assert shown(0, one=3000, other=-1000) == "2k tokens"
    assert shown(-0.5, free=3000) == "−$0.50 and 3k tokens"


def test_the_tour_is_neither_evidence_nor_replayed(open_window, home, server):
    server.write_settings(home, f'model = "{CLAUDE}"')
    window = open_window()
    bridge = window.chats.bridge
    session = result_of(bridge, bridge.service.sessions.create(model=tour.MODEL, access="full"))
    result_of(bridge, bridge.service.chat.send(session.id, [Text(tour.OPENING)]))
    store = served(bridge).core.store
    until(lambda: any(each.results for each in store.branch(session.id)))
    result_of(bridge, bridge.service.chat.stop(session.id))
    result_of(bridge, bridge.service.experiments.catch_up())
    window.show_settings("experiments")
    says(named(window, "Local filter evidence"), "Not used in your chats yet.")
    open_trial(window, "System 1")
    click(named(window, "Replay"))
    says(window, "Your latest chats have no output to replay.")


def test_only_the_filter_in_use_shows_as_on(pane, home):
    pane.show_page("experiments")
    system1, local = named(pane, "System 1"), named(pane, "Local filter")
    click(system1)
    says(pane, "System 1 is used instead")
    assert (system1.isChecked(), local.isChecked()) == (True, False)
    click(system1)
    until(local.isChecked)
    click(system1)
    until(lambda: not local.isChecked())
    click(local)
    until(lambda: local.isChecked() and not system1.isChecked())
    assert not stored(home).experiments.system1


def test_a_third_filter_joins_the_comparison(used, monkeypatch):
    window, _ = used
    third = replace(EXPERIMENTS["shelving"], title="Third", method="head_tail")
    monkeypatch.setitem(EXPERIMENTS, "shelving", third)
    window.show_inspector("log")
    click(named(window, "Compare the filters on this log"))
    says(window, "Only Local filter: 0. Only Third: 0.")
    named(window, "Run System 1")


def test_the_log_takes_the_chats_empty_margins_until_it_is_dragged(used):
    window, _ = used
    window.resize(1920, 1080)
    window.show_inspector("log")
    until(lambda: window.columns.sizes()[2] == window.inspector.width() > 800)
    assert window.chat.transcript.surface.viewport.width == PROSE_WIDTH
    window.columns.moveSplitter(1400, 2)
    window.resize(1900, 1080)
    until(lambda: window.width() == 1900 and window.inspector.width() == 519)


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


def test_choosing_the_local_filter_for_one_chat_turns_system1_off_there(open_window, home, server):
    server.write_settings(home, f'model = "{CLAUDE}"\nexperiments.system1 = true')
    window = open_window()
    run_command(window, "Choose this chat's experiments…")
    pick(window, "Local filter in this chat")
    toast_with(window, "Local filter is on in this chat.")
    assert window.chats.current.experiments == (("system1", False),)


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
