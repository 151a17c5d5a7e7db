from tests.support.driving import click, named, until
from tests.support.strict_server import MODELS, Answer
from tests.support.window_driver import chat, enter, hold_turn, toast_with


def test_only_known_commands_are_commands(window):
    parsed = {
        "/Compact  the parser\nand tests ": ("compact", "the parser\nand tests"),
        "/new ": ("new_chat", ""),
        "/new is not a folder": None,
        "/usr/bin is missing": None,
        "/": None,
        " /new": None,
    }
    assert {text: window.commands.parse(text) for text in parsed} == parsed


def test_commands_change_the_chat_and_never_reach_the_model(window, server, tmp_path):
    enter(window, f"/model {MODELS['responses']}")
    enter(window, "/thinking HIGH")
    enter(window, f"/folder {tmp_path}")
    enter(window, "/rename Named early")
    chat(window, "/etc/hosts is odd")
    (request,) = server.requests
    assert (request.model_id, request.effort) == (MODELS["responses"], "high")
    assert (window.chats.current.title, window.chats.current.folder) == (
        "Named early",
        str(tmp_path),
    )
    enter(window, "/ne")
    assert window.chats.current_id == ""


def test_a_bad_argument_is_explained_and_kept_for_correction(window):
    enter(window, "/thinking hard")
    toast_with(window, "not a thinking level")
    assert window.chat.composer.editor.text == "/thinking hard"


def test_a_focus_that_a_busy_chat_refuses_is_kept(window, server):
    hold_turn(window, server)
    enter(window, "/compact the llama census")
    toast_with(window, "busy")
    assert window.chat.composer.editor.text == "/compact the llama census"


def test_compact_passes_its_focus_on_and_the_meter_falls(window, server):
    server.script(*(Answer("word " * 9000, chunk_chars=9000) for _ in range(4)))
    for number in range(4):
        chat(window, f"question {number}")
    meter = named(window, "Context")
    before = until(lambda: meter.share > 0.02 and meter.share)
    server.script(Answer("## Goal\nA summary."))
    chat(window, "/compact the llama census")
    assert "the llama census" in server.requests[-1].text
    until(lambda: meter.share < before)
    click(meter)
    assert named(window, "Inspector").tab == "context"


def test_the_manual_lists_every_command(window, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "using.md").read_text()
    assert [name for name in window.commands.by_slash_name if f"`/{name}" not in manual] == []
