import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from tests.support.driving import all_named, named, open_popup, pick, until
from tests.support.launching import served
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, visible_text, wait_for_text, wheel
from tests.support.transcript_chat import numbered


def ask(chat, server, *calls, earlier=()):
    server.script(Answer(calls=calls))
    chat.open(earlier, access="ask")
    chat.send()
    named(chat.view, "Allow")


def lasting_answers(chat):
    click_control(chat.view, "Always")
    return {each.label: each.about for each in open_popup(chat.view).list.options}


def bash(script):
    return Call("bash", {"script": script})


def test_the_whole_command_is_shown_with_hidden_characters_spelled_out(chat, server):
    ask(chat, server, bash("touch made\n# \u202egnp.a\u200b\n" + "true; " * 60 + "last"))
    text = visible_text(chat.view)
    assert "touch made\n# ‹U+202E›gnp.a‹U+200B›\n" + "true; " * 60 + "last" in text
    assert "invisible or direction-changing" in text
    assert not (chat.folder / "made").exists()
    click_control(chat.view, "Allow")
    chat.finish()
    assert (chat.folder / "made").exists()
    assert not all_named(chat.view, "Allow")


def test_a_write_can_be_denied_by_keyboard_alone(chat, server):
    ask(chat, server, Call("file_write", {"path": "a.txt", "content": "new\n"}))
    assert "new" in visible_text(chat.view)
    chat.view.focus_request()
    for key in (Qt.Key.Key_Tab, Qt.Key.Key_Tab, Qt.Key.Key_Return):
        chat.press(key)
    chat.finish()
    assert not (chat.folder / "a.txt").exists()
    assert "denied" in visible_text(chat.view)
    assert chat.view.focusWidget() is chat.surface


def test_always_allow_says_what_it_covers_and_saves_that(chat, server):
    ask(chat, server, bash("git status"))
    assert "start with “git status”" in lasting_answers(chat)["Always allow “git status”"]
    pick(chat.view, "Always allow “git status”")
    chat.finish()
    assert [rule.prefix for rule in served(chat.bridge).core.settings.rules] == ["git status"]


def test_the_second_half_of_a_double_click_approves_nothing(chat, server):
    ask(chat, server, bash("true"))
    button, left = named(chat.view, "Allow"), Qt.MouseButton.LeftButton
    point = QPointF(button.rect().center())
    for kind in (QEvent.Type.MouseButtonDblClick, QEvent.Type.MouseButtonRelease):
        event = QMouseEvent(kind, point, point, left, left, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(button, event)
    chat.settle()
    assert chat.run(chat.service.sessions.activities()) == {chat.id: "waiting"}


def test_a_request_out_of_view_is_pointed_to_and_survives_a_visit_elsewhere(chat, server):
    ask(chat, server, bash("echo asked"), earlier=numbered(20))
    wheel(chat.view, -10)
    chat.view.show_session(None)
    chat.view.show_session(chat.id)
    click_control(chat.view, "Approval needed")
    wait_for_text(chat.view, "Run this command?\necho asked")
    chat.run(chat.service.chat.stop(chat.id))
    until(lambda: not all_named(chat.view, "Allow"))


def test_allowing_for_the_chat_says_that_it_covers_every_command(chat, server):
    ask(chat, server, bash("touch one"), bash("mkdir two"))
    assert "until you revoke" in lasting_answers(chat)["Allow all commands in this chat"]
    pick(chat.view, "Allow all commands in this chat")
    chat.finish()
    assert sorted(path.name for path in chat.folder.iterdir()) == ["one", "two"]


@pytest.mark.parametrize(("program", "begun"), [("touch", 1), ("cat", 2)])
def test_a_call_behind_another_calls_question_does_not_look_as_if_it_ran(
    chat, server, program, begun
):
    ask(chat, server, bash(f"{program} one"), bash(f"{program} two"))
    until(lambda: len(chat.surface.state.live.tools) == begun)
    chat.settle()
    text = visible_text(chat.view)
    assert "waiting for approval" in text
    assert "queued" in text


def test_a_patch_is_one_question_and_one_row_that_names_each_file(chat, server):
    for name, text in (("a.py", "one\n-- two\nthree\n"), ("old.py", "x\n"), ("gone.py", "g\n")):
        (chat.folder / name).write_text(text)
    patch = (
        "*** Begin Patch\n*** Update File: a.py\n@@\n one\n--- two\n+++ 2\n"
        "*** Delete File: gone.py\n*** Update File: old.py\n*** Move to: moved.py\n"
        "*** Add File: b.py\n+b\n*** End Patch"
    )
    chat.view.resize(820, 900)
    ask(chat, server, Call("apply_patch", {"patchText": patch}))
    text = visible_text(chat.view)
    assert "Write 4 files?" in text and "old.py → moved.py" in text
    assert "one\n-- two\n++ 2\nthree" in text and "@@" not in text and "a/" not in text
    click_control(chat.view, "Allow")
    chat.finish()
    text = visible_text(chat.view)
    assert "a.py, gone.py, old.py, moved.py, b.py" in text and "old.py → moved.py" in text
    click_control(chat.view, "Expand Patch*")
    text = visible_text(chat.view)
    assert "deleted" in text and "++ 2" in text and "Begin Patch" not in text


def test_a_diff_shows_all_of_a_long_line_and_spells_out_hidden_characters(chat, server):
    line = "word " * 700 + "\u202eend"
    ask(chat, server, Call("file_write", {"path": "a.txt", "content": line}))
    assert "word ‹U+202E›end" in visible_text(chat.view)
    assert "invisible or direction-changing" in visible_text(chat.view)
