"""What tells chats, models and summaries apart."""

from muxdesk.conversation.messages import Compaction, Message
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.parts import Text
from tests.support.driving import named, until
from tests.support.strict_server import MODELS
from tests.support.transcript import click_control, rect_of, visible_text, wait_for_text
from tests.support.transcript_chat import Chat, numbered
from tests.support.window_driver import chat, enter


def test_each_fork_has_a_title_of_its_own(window):
    chat(window, "Plan")
    for title in ("Fork of Plan", "Fork 2 of Plan"):
        click_control(window, "Fork from here")
        until(lambda title=title: window.chats.current.title == title)
        wait_for_text(window, "Plan")


def test_a_switch_of_model_is_marked_once_and_the_composer_names_the_provider(window):
    chat(window, "one")
    enter(window, f"/model {MODELS['responses']}")
    assert named(window, "Model").text() == model_name(MODELS["responses"])
    assert named(window, "Model").toolTip() == MODELS["responses"]
    chat(window, "two")
    chat(window, "three")
    text = visible_text(window)
    assert text.count("Switched") == 1
    assert (
        text.index("two")
        < text.index(f"Switched to {model_name(MODELS['responses'])}")
        < text.index("three")
    )


def test_a_summary_opens_into_view_without_the_notes_meant_for_the_model(qtbot, bridge, tmp_path):
    sizes = Compaction(None, 9000, 900, '- log_1: bash {"script": "make"}')
    summary = Message("compaction", (Text("## Goal\n\nShip it.\n\nLast words."),), compaction=sizes)
    shown = Chat(bridge, tmp_path)
    qtbot.addWidget(shown.view)
    shown.open([*numbered(30), summary])
    click_control(shown.view, "Expand summary")
    shown.settle()
    assert rect_of(shown.view, "whole request").bottom() < shown.surface.height()
    assert "Last words." in visible_text(shown.view)
    assert "script" not in visible_text(shown.view)
