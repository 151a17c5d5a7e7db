"""Grants, reads, shortcuts, long requests and plans, as a user meets them."""

from PySide6.QtCore import QPoint

from muxdesk.ui.transcript.view import TranscriptView
from tests.support.driving import all_named, click, named, pick, settle, shown_text, until
from tests.support.forms import fill, says, stored
from tests.support.made_up_secrets import github_token
from tests.support.strict_server import Answer, Call
from tests.support.transcript import rect_of, visible_text, wait_for_text, wheel
from tests.support.window_driver import (
    allow,
    allow_always,
    answer_dialog,
    chat,
    enter,
    finish_turn,
    press,
    run_command,
    toast_with,
    type_text,
)

PLAN = "# Plan\n\n1. Make the file.\n2. Check it."


def bash(script):
    return Answer(calls=[Call("bash", {"script": script})])


def test_a_grant_shows_by_the_composer_until_it_is_revoked(open_window, server, tmp_path):
    window = open_window(str(tmp_path))
    server.script(bash("touch one"), bash("touch two"), Answer("Done."), bash("touch three"))
    enter(window, "go")
    allow_always(window, "Allow all commands in this chat")
    finish_turn(window)
    chip = named(window, "Access mode")
    assert "every command" in chip.toolTip() and "approve each" not in chip.toolTip()
    click(chip)
    pick(window, "Revoke all commands")
    until(lambda: "approve each" in chip.toolTip())
    enter(window, "again")
    named(window, "Allow")
    press("Alt+N")
    finish_turn(window)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two"]


def test_one_click_lets_reads_run_and_one_shortcut_answers_the_rest(
    open_window, server, home, tmp_path
):
    window = open_window(str(tmp_path))
    server.script(bash("ls"), bash("pwd | wc -c"), bash("touch made"), Answer("Done."))
    enter(window, "go")
    allow_always(window, "Always allow reads")
    wait_for_text(window, "Run this command?\ntouch made")
    press("Alt+Y")
    finish_turn(window)
    assert (tmp_path / "made").exists() and stored(home).tools.allow_reads


def test_a_long_request_keeps_its_file_and_buttons_in_view(open_window, server, tmp_path):
    window = open_window(str(tmp_path))
    content = "".join(f"line {number}\n" for number in range(300))
    server.script(Answer(calls=[Call("file_write", {"path": "long.txt", "content": content})]))
    enter(window, "go")
    named(window, "Allow")
    view = window.findChild(TranscriptView)
    until(lambda: "Write long.txt?" in shown_text(view))
    assert "line 299" in visible_text(view) and "line 5\n" not in visible_text(view)
    wheel(view, -20)
    dock = named(window, "Request in view")
    assert "Write long.txt?" in shown_text(dock)
    click(named(dock, "Allow"))
    finish_turn(window)
    assert (tmp_path / "long.txt").read_text() == content
    until(lambda: not all_named(window, "Request in view"))


def test_a_short_edit_has_one_title_marks_its_word_and_gives_the_keys_back(
    open_window, server, tmp_path
):
    (tmp_path / "a.py").write_text("".join(f"size_{number} = {number}\n" for number in range(20)))
    window = open_window(str(tmp_path))
    edit = {"path": "a.py", "old_text": "size_9 = 9", "new_text": "size_9 = nine"}
    server.script(
        *(
            Answer(calls=[each])
            for each in (Call("file_read", {"path": "a.py"}), Call("file_edit", edit))
        )
    )
    enter(window, "go")
    wait_for_text(window, "size_9 = 9\nsize_9 = nine")
    view = window.findChild(TranscriptView)
    assert (visible_text(view) + shown_text(view)).count("Write a.py?") == 1
    picture = view.surface.grab().toImage()

    def wash(text):
        return picture.pixelColor(rect_of(view, text).topLeft().toPoint() + QPoint(3, 2)).name()

    assert len({wash("nine"), wash("size_9 = nine"), wash("size_10")}) == 3
    view.setFocus()
    allow(window)
    type_text("next")
    assert window.chat.composer.editor.text == "next"


def test_the_shortcut_does_not_answer_a_request_that_is_out_of_sight(open_window, server, tmp_path):
    window = open_window(str(tmp_path))
    server.script(bash("touch made"))
    enter(window, "go")
    named(window, "Allow")
    press("Ctrl+,")
    until(lambda: not all_named(window, "Allow"))
    press("Alt+Y")
    settle(window.chats.bridge)
    assert window.chats.activity == "waiting"


def test_a_plan_is_rejected_then_edited_and_accepted(open_window, server, tmp_path):
    window = open_window(str(tmp_path))
    server.script(Answer(PLAN), Answer(PLAN), bash("touch made"), Answer("Done."))
    enter(window, "/plan make a file")
    click(named(window, "Reject"))
    until(lambda: not all_named(window, "Proposed plan"))
    chat(window, "try again")
    click(named(window, "Edit"))
    type_text(" Quickly.")
    press("Return")
    pick(window, "Full access")
    until(lambda: window.chats.current.access == "full")
    finish_turn(window)
    assert server.requests[2].last_user_text.endswith("2. Check it. Quickly.")
    assert (tmp_path / "made").exists() and not all_named(window, "Proposed plan")


def test_a_rule_is_added_in_settings_or_refused_with_the_reason(pane, home, tmp_path):
    pane.show_page("tools")
    fill(pane, "Folder of the new rule", str(tmp_path))
    fill(pane, "Command of the new rule", "make | sh")
    click(named(pane, "Add rule"))
    says(pane, "without pipes")
    for typed, prefix in (("npm  test:*", "npm test"), ("python", "python")):
        fill(pane, "Command of the new rule", f"{typed}\r")
        until(lambda: prefix in [rule.prefix for rule in stored(home).rules])  # noqa: B023
    says(pane, "can run nearly anything")


def test_the_window_says_what_was_masked_and_offers_to_mask_an_export(
    open_window, server, tmp_path
):
    token, window = github_token(), open_window(str(tmp_path))
    (tmp_path / ".env").write_text(token)
    server.script(bash("cat .env"), Answer("Done."))
    enter(window, f"Is it {token}")
    click(named(window, "Allow"))
    finish_turn(window)
    wait_for_text(window, "Masked for the model: GitHub token")
    press("Ctrl+1")
    until(lambda: "Masked for the model: GitHub token" in shown_text(window))
    run_command(window, "Export as JSON…")
    answer_dialog(window, tmp_path / "chat.json")
    warning = toast_with(window, "holds keys")
    assert token in (tmp_path / "chat.json").read_text()
    click(named(warning, "Mask them"))
    until(lambda: token not in (tmp_path / "chat.json").read_text())
