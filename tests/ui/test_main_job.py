"""The product's main job, by clicks and keys in the real window."""

import json
import re
import shlex
import sys

from PySide6.QtWidgets import QApplication

from tests.support import noisy_output
from tests.support.driving import all_named, choose, click, named, settle, until
from tests.support.strict_server import MODELS, Answer, Call
from tests.support.transcript import click_control, wait_for_text
from tests.support.window_driver import enter, finish_turn, press, type_text

MAIN, SYSTEM1 = MODELS["anthropic"], MODELS["responses"]
NEEDLE = "ONLY_RELEVANT_NUMBER=48213"
SCRIPT = shlex.join([sys.executable, noisy_output.__file__, "--bursts", "2", "--number", "48213"])


def both_models(received):
    """Each answers only from what it was sent."""
    if received.model_id == SYSTEM1:
        line = int(re.search(r"(\d+)\| ONLY_RELEVANT_NUMBER", received.text)[1])
        return Answer(json.dumps({"keep_ranges": [{"start": line, "end": line}]}))
    if received.ends_with_result:
        number = re.search(r"ONLY_RELEVANT_NUMBER=(\d+)", received.results[-1])[1]
        return Answer(f"The number is {number}.")
    return Answer("Running it.", "A private thought.", [Call("bash", {"script": SCRIPT})])


def pick_model(window, picker, model):
    click(named(window, picker))
    type_text(model)
    press("Return")
    until(lambda: named(window, picker).value == model)
    settle(window.chats.bridge)


def open_experiments(window):
    press("Ctrl+,")
    click(named(window, "Experiments"))
    settle(window.chats.bridge)


def ask_for_the_number(window, server):
    """The requests of the turn: the main model's, System 1's, and the main model's again."""
    settle(window.chats.bridge)
    press("Esc")
    server.requests.clear()
    enter(window, "Find the number.")
    wait_for_text(window, "noisy_output.py")
    until(lambda: window.chats.activity == "waiting")
    assert len(server.requests) == 1
    click_control(window, "Allow")
    finish_turn(window)
    wait_for_text(window, "The number is 48213.")
    assert [each.model_id for each in server.requests] == [MAIN, SYSTEM1, MAIN]
    return list(server.requests)


def test_system1_cuts_a_noisy_command_and_the_full_log_is_a_click_away(open_window, server):
    server.respond_with(both_models)
    window = open_window()
    pick_model(window, "Model", MAIN)
    choose(named(window, "Reasoning level"), "High")
    open_experiments(window)
    assert not all_named(window, "System 1 Model")
    click(named(window, "System 1"))
    pick_model(window, "System 1 Model", SYSTEM1)
    assert named(window, "System 1 Reasoning").text() == "Off"

    asked, filtering, answered = ask_for_the_number(window, server)
    assert (asked.effort, filtering.effort, answered.effort) == ("high", "off", "high")
    assert "Find the number." in filtering.text
    assert "A private thought." not in filtering.text
    noise = re.findall(r"noise(?: [a-z]+){10}", filtering.text)
    assert len(noise) == 2 * noisy_output.LINES_PER_BURST
    assert NEEDLE in answered.results[-1]
    assert not any(line in answered.text for line in noise)

    wait_for_text(window, "kept 1 of 241 lines")
    click_control(window, "Open full log")
    named(window, "Log text").setFocus()
    for keys in ("Ctrl+A", "Ctrl+C"):
        settle(window.chats.bridge)
        press(keys)
    copied = until(lambda: NEEDLE in (text := QApplication.clipboard().text()) and text)
    assert [line for line in copied.splitlines() if line != NEEDLE] == noise

    # After a restart the switch and the model still hold, and only the level is changed.
    window = open_window()
    open_experiments(window)
    choose(named(window, "System 1 Reasoning"), "Low")
    again, filtering, answered_again = ask_for_the_number(window, server)
    assert filtering.effort == "low"
    for request in (again, answered_again):
        assert request.extends(answered)
        assert without_history(request) == without_history(asked)


def without_history(request):
    return {name: value for name, value in request.body.items() if name != "messages"}
