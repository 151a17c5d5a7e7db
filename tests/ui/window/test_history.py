"""Shelving in the transcript, and the search of a chat's logs."""

from tests.support.driving import open_popup, pick, result_of, until
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, control_names, wait_for_text
from tests.support.window_driver import chat, enter


def run_scripts(window, server, *scripts):
    bridge = window.chats.bridge
    chat(window, "hello")
    result_of(bridge, bridge.service.sessions.update(window.chats.current_id, access="full"))
    server.script(*(Answer(calls=[Call("bash", {"script": each})]) for each in scripts))
    chat(window, "go")


def test_a_line_that_the_model_never_saw_is_found_and_opened(window, server):
    run_scripts(window, server, "seq -f 'step %g' 9000", "echo other")
    enter(window, "/logs 4711 STEP")
    until(lambda: open_popup(window).list.options)
    assert open_popup(window).list.options[0].detail.startswith("line 4,711 of seq")
    pick(window, "step 4711")
    view = window.inspector._log.panel.view
    until(lambda: view.has_caret and view.selection.caret.row == 4710)


def test_shelving_shows_in_the_transcript_and_can_be_undone(window, server):
    bridge = window.chats.bridge
    for key, value in {"experiments.shelving": True, "shelving.keep_results": 0}.items():
        result_of(bridge, bridge.service.config.set(key, value))
    run_scripts(window, server, "seq 9000", "true", "true")
    wait_for_text(window, "Shelved 1 old result")
    click_control(window, "Undo shelving")
    wait_for_text(window, "Shelved old results (undone)")
    assert "Undo shelving" not in control_names(window)
    assert "4711" not in server.requests[-1].text
    chat(window, "again")
    assert "4711" in server.requests[-1].text
