from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QInputMethodEvent
from PySide6.QtWidgets import QApplication

from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.locks import SessionLock
from tests.support.driving import all_named, choose, click, named, pick, settle, shown_text, until
from tests.support.launching import served
from tests.support.strict_server import MODELS
from tests.support.window_driver import (
    answer_dialog,
    chat,
    click_row,
    enter,
    finish_turn,
    hold_turn,
    paste,
    press,
    toast_with,
    type_text,
)


def typed(window):
    settle(window.chats.bridge)
    return window.chat.composer.editor.text


def paste_image():
    data, image = QMimeData(), QImage(30, 20, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.red)
    data.setImageData(image)
    paste(data)


def test_shift_enter_breaks_the_line_and_enter_sends(window, server):
    press("Return")
    type_text("one")
    press("Shift+Return")
    assert not window.chats.sessions
    chat(window, "two")
    assert [each.last_user_text for each in server.requests] == ["one\ntwo"]
    assert typed(window) == ""


def test_enter_does_not_send_during_ime_composition(window, server):
    editor = window.chat.composer.editor
    type_text("say ")
    QApplication.sendEvent(editor, QInputMethodEvent("にほん", []))
    press("Return")
    assert typed(window) == "say "
    commit = QInputMethodEvent()
    commit.setCommitString("日本")
    QApplication.sendEvent(editor, commit)
    chat(window, "")
    assert server.requests[0].last_user_text == "say 日本"


def test_two_quick_first_messages_go_to_one_chat(window, server):
    for text in ("first", "second"):
        type_text(text)
        press("Return")
    type_text("third, unsent")
    until(lambda: server.requests and server.requests[-1].text.endswith("second"))
    assert len(window.chats.sessions) == 1
    assert "first" in server.requests[-1].text
    assert typed(window) == "third, unsent"
    press("Ctrl+N")
    assert typed(window) == ""


def test_each_chat_keeps_its_draft_across_a_restart(open_window):
    window = open_window()
    chat(window, "hello")
    first = window.chats.current_id
    type_text("for the first")
    press("Ctrl+N")
    type_text("for the new")
    paste_image()
    named(window, "Remove Pasted image")

    window = open_window()
    assert typed(window) == "for the new"
    assert all_named(window, "Remove Pasted image")
    click_row(window, first)
    assert typed(window) == "for the first"
    assert not all_named(window, "Remove Pasted image")


def test_a_draft_that_cannot_be_stored_is_kept_in_memory(window, monkeypatch):
    async def full_disk(session_id, draft):
        raise StorageError("The disk is full.")

    chat(window, "hello")
    first = window.chats.current_id
    monkeypatch.setattr(served(window.chats.bridge).sessions, "save_draft", full_disk)
    type_text("precious words")
    press("Ctrl+N")
    toast_with(window, "only until you quit. The disk is full.")
    click_row(window, first)
    assert typed(window) == "precious words"


def test_a_failed_send_gives_the_message_back(window, home, server):
    chat(window, "hello")
    other_process = SessionLock(home, window.chats.current_id)
    other_process.acquire()
    enter(window, "precious words")
    toast_with(window, "Another muxdesk process")
    assert typed(window) == "precious words"
    other_process.release()
    chat(window, "")
    assert server.requests[-1].last_user_text == "precious words"


def test_a_first_message_that_fails_stores_no_chat(open_window, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    window = open_window(str(folder))
    folder.rmdir()
    enter(window, "precious words")
    toast_with(window, "is not a folder")
    assert typed(window) == "precious words"
    assert not window.chats.sessions


def test_messages_typed_during_a_turn_queue_and_can_be_edited_or_cancelled(window, server):
    gate = hold_turn(window, server)
    enter(window, "never mind")
    enter(window, "then this")
    click(named(window, "Cancel queued message"))
    until(lambda: "never mind" not in shown_text(window))
    press("Up")
    type_text(", edited")
    press("Return")
    until(lambda: "then this, edited" in shown_text(window))
    gate.open()
    finish_turn(window)
    assert [each.last_user_text for each in server.requests[1:]] == ["then this, edited"]
    assert not all_named(window, "Queued messages")


def test_an_edit_that_comes_too_late_for_the_queue_lands_in_the_composer(window, server):
    gate = hold_turn(window, server)
    enter(window, "next")
    click(named(window, "Edit queued message"))
    type_text(" with more")
    gate.open()
    finish_turn(window)
    press("Return")
    toast_with(window, "already been sent")
    assert typed(window) == "next with more"


def test_escape_closes_a_popup_first_then_stops_and_the_queue_waits(window, server):
    hold_turn(window, server)
    enter(window, "later")
    click(named(window, "Model"))
    press("Esc")
    settle(window.chats.bridge)
    assert window.chats.activity == "running"
    press("Esc")
    until(lambda: window.chats.activity == "idle")
    assert len(server.requests) == 1
    click(named(window, "Send now"))
    until(lambda: server.requests[-1].last_user_text == "later")


def test_pasted_dropped_and_picked_things_reach_the_model(window, server, tmp_path):
    (tmp_path / "dropped.txt").write_text("déposé", encoding="utf-16")
    (tmp_path / "picked.txt").write_text("picked words")
    press("Ctrl+U")
    answer_dialog(window, tmp_path / "picked.txt")
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(tmp_path / "dropped.txt")])
    drag = (
        Qt.DropAction.CopyAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    QApplication.sendEvent(window.chat, QDragEnterEvent(QPointF(9, 9), *drag))
    QApplication.sendEvent(window.chat, QDropEvent(QPointF(9, 9), *drag))
    paste_image()
    paste("a long log\n" * 3000)
    # Enter comes while the files are still being read.
    chat(window, "look")
    (request,) = server.requests
    assert len(request.images) == 1
    for words in ("look", "picked words", "déposé", "a long log\n" * 2999):
        assert words in request.text


def test_a_refused_paste_holds_the_message_back(window, server):
    paste("x" * 3_000_000)
    enter(window, "read this")
    toast_with(window, "the limit is 2 MB")
    assert typed(window) == "read this"
    assert not server.requests


def test_mentioning_a_file_attaches_it(open_window, server, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "parser.py").write_text("def parse(): ...")
    window = open_window(str(tmp_path))
    paste("🙂 explain ")
    type_text("@pars")
    named(window, "Completions")
    press("Tab")
    assert typed(window) == "🙂 explain @src/parser.py "
    chat(window, "")
    assert "def parse(): ..." in server.requests[0].text


def test_the_picked_model_and_level_are_sent_and_only_its_levels_are_offered(
    open_window, server, home
):
    home.model_overrides.write_text('[[model]]\nmatch = "deepseek:*"\naccepts_images = false\n')
    window = open_window()
    click(named(window, "Model"))
    type_text("deepseek flash")
    pick(window, "DeepSeek V4 Flash")
    settle(window.chats.bridge)
    level = named(window, "Reasoning level")
    assert "Medium" not in [each.label for each in level.options]
    paste_image()
    until(lambda: "cannot see images" in shown_text(window))
    choose(level, "Off")
    chat(window, "hello")
    assert (server.requests[0].model_id, server.requests[0].effort) == (MODELS["chat"], "off")


def test_a_typed_model_is_taken_unless_its_provider_is_unknown(window):
    for model in ("vLLM:my/tuned:7b", "nobody:model"):
        click(named(window, "Model"))
        type_text(model)
        press("Return")
        settle(window.chats.bridge)
    toast_with(window, "nobody")
    assert window.chats.current.model == "vllm:my/tuned:7b"
