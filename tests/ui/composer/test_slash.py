from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.commands import BUILT_IN
from muxdesk.ui.composer.slash import parse
from tests.support.driving import click, named, shown_text, until
from tests.support.repositories import make_repository
from tests.support.strict_server import MODELS, Answer, Call
from tests.support.window_driver import chat, enter, hold_turn, press, toast_with

COMMANDS = {each.slash.name: each for each in BUILT_IN if each.slash}


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("/Compact  the parser\nand tests ", ("compact", "the parser\nand tests")),
        ("\n/new ", ("new_chat", "")),
        ("/clear", ("new_chat", "")),
        ("/effort high", ("set_reasoning_level", "high")),
        ("/worktree Add a tagline", ("use_worktree", "Add a tagline")),
        *((path, None) for path in ("/", " /new", "/usr/bin is missing", "/logs/ is empty")),
        *((f"{path} is odd", None) for path in ("/tmp", "/home", "/dev", "/host", "/plan.md")),
        *((f"{path} gives 500", None) for path in ("/users", "/health", "/api", "/comments")),
    ],
)
def test_commands_are_told_from_paths(text, parsed):
    assert parse(text, COMMANDS) == parsed


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("/commit fix the cart", "takes no words"),
        ("/clear everything", "takes no words"),
        ("/wroktree Add a tagline", "Did you mean /worktree?"),
        ("/ocmpact", "Did you mean /compact?"),
        ("/claer", "Did you mean /clear?"),
        ("/undo.", "Did you mean /undo?"),
        ("/init", "AGENTS.md"),
        ("/exit", "Ctrl\\+Q"),
    ],
)
def test_what_is_nearly_a_command_is_refused_with_a_hint(text, hint):
    with pytest.raises(MuxdeskError, match=hint):
        parse(text, COMMANDS)


def test_a_mistyped_command_stays_in_the_composer(window, server):
    enter(window, "/wroktree Add a tagline")
    window.chats.changed.emit()
    assert "Did you mean /worktree?" in shown_text(window.chat.composer)
    assert window.chat.composer.editor.text == "/wroktree Add a tagline" and not server.requests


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


@pytest.mark.parametrize("has_begun", [False, True])
def test_worktree_with_a_task_does_the_task_in_the_worktree(
    open_window, server, tmp_path, has_begun
):
    repo = make_repository(tmp_path / "shop", {"a.txt": "a\n"})
    window = open_window(str(repo))
    window.chats.change(access="full")
    until(lambda: window.chats.head)
    for wanted in ("clean", None):
        press("Ctrl+Shift+W")
        assert window.chats.worktree_start == wanted
    if has_begun:
        chat(window, "hello")
    server.script(Answer(calls=[Call("file_write", {"path": "tagline", "content": "Buy"})]))
    chat(window, "/worktree Add a tagline")
    assert server.requests[has_begun].last_user_text.startswith("Add a tagline")
    assert Path(window.chats.current.folder, "tagline").exists() and not (repo / "tagline").exists()
