"""Branch, commit, worktree and editor, through the real window."""

from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from muxdesk.workplace.worktrees.records import all_worktrees
from tests.support import transcript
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
from tests.support.repositories import commit, git, make_repository, write
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import (
    chat,
    enter,
    finish_turn,
    hold_turn,
    listed,
    press,
    run_command,
    toast_with,
    type_text,
)

LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop", {"cart.py": "one\n", "src/tax.py": "two\n"})


@pytest.fixture
def window(open_window, repo):
    window = open_window(str(repo))
    window.chats.change(access="full")
    until(window.chat.setup.branch.isVisible)
    return window


def run(window, server, script, reply="Done."):
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer(reply))
    chat(window, "Fix the cart")


def click_when_shown(window, name):
    until(lambda: all_named(window, name))
    click(named(window, name))
    settle(window.chats.bridge)


@pytest.fixture
def worktree(window, server):
    """The chat in view has changed a file in its own."""
    click(window.chat.setup.branch)
    pick(window, "Work in a new worktree")
    run(window, server, "echo fixed > cart.py")
    return Path(window.chats.current.folder)


def test_the_header_follows_the_branch(window, server, tmp_path):
    branch = window.chat.setup.branch
    assert branch.text() == "main"
    run(window, server, "git switch -qc 'a&b'")
    until(lambda: branch.text() == "a&b")
    window.chats.change(folder=str(tmp_path))
    until(branch.isHidden)


def test_a_worktree_chat_stays_with_its_project_and_brings_its_work_back(window, worktree, repo):
    assert window.chat.setup.branch.text() == "muxdesk/fix-the-cart"
    assert "shop" in listed(window)[0]
    assert (repo / "cart.py").read_text() == "one\n"

    run_command(window, "Bring the worktree's work back…")
    click_when_shown(window, "As uncommitted changes")
    toast_with(window, "Changed 1 file in shop")
    assert (repo / "cart.py").read_text() == "fixed\n"
    press("Ctrl+N")
    assert (window.chats.current.folder, window.chats.worktree_start) == (str(repo), None)


def test_a_merge_can_be_undone(window, worktree, repo):
    commit(worktree, {})
    for button, said in (("Merge", "Merged 1 file"), ("Undo the merge", "main is as it was")):
        run_command(window, "Bring the worktree's work back…")
        click_when_shown(window, button)
        toast_with(window, said)
    assert (repo / "cart.py").read_text() == "one\n"


def test_a_conflict_is_explained_and_can_be_handed_to_the_model(window, worktree, repo):
    commit(worktree, {})
    commit(repo, {"cart.py": "mine\n"})
    run_command(window, "Bring the worktree's work back…")
    click_when_shown(window, "Merge")
    assert "main and this chat both changed cart.py" in shown_text(window)
    click_when_shown(window, "Ask the model to resolve it")
    assert git(repo, "rev-parse", "HEAD")[:12] in window.chat.composer.editor.text


@pytest.mark.parametrize(
    ("command", "answer", "work_stays"),
    [
        ("Delete", "Keep worktree", True),
        ("Archive or unarchive", "Discard the work", False),
    ],
)
def test_putting_a_chat_away_asks_about_its_work(window, worktree, command, answer, work_stays):
    run_command(window, command)
    click_when_shown(window, "Cancel")
    assert [each.archived for each in window.chats.sessions.values()] == [False]
    run_command(window, command)
    assert "1 uncommitted file" in shown_text(window)
    click_when_shown(window, answer)
    assert all(each.archived for each in window.chats.sessions.values())
    assert worktree.exists() == work_stays


def test_storage_lists_a_worktree_and_removes_it(window, worktree, home):
    window.show_settings("storage")
    until(lambda: "muxdesk/fix-the-cart has 1 uncommitted file" in shown_text(window))
    click_when_shown(window, "Remove")
    click_when_shown(window, "Discard the work")
    assert not all_worktrees(home)


def test_a_second_running_chat_is_offered_a_worktree(window, server):
    hold_turn(window, server)
    press("Ctrl+N")
    hold_turn(window, server, "Second")
    server.script(Answer("Went on."))
    click(named(toast_with(window, "Another chat is working in shop"), "Use a worktree"))
    toast_with(window, "now works in its own worktree")
    finish_turn(window)
    transcript.wait_for_text(window, "Went on.")
    assert window.chats.current.folder in server.requests[-1].system


def test_a_commit_keeps_its_edited_message_until_the_hook_agrees(window, server, repo):
    run(window, server, "echo x >> cart.py; echo y > notes")
    write(repo, {".git/hooks/pre-commit": "#!/bin/sh\necho lint says no; test -e .git/fine"})
    (repo / ".git/hooks/pre-commit").chmod(0o700)
    server.script(Answer("Fix the cart"))
    enter(window, "/commit")
    until(named(window, "Commit message").toPlainText)
    type_text(" at last")
    named(window, "Files to commit").item(1).setCheckState(Qt.CheckState.Unchecked)
    press("Ctrl+Return")
    until(lambda: "lint says no" in shown_text(window))
    click_when_shown(window, "Log")
    assert window.inspector.tab == "log"

    write(repo, {".git/fine": ""})
    enter(window, "/commit")
    press("Ctrl+Return")
    toast_with(window, "Committed")
    assert git(repo, "show", "--format=%s", "--name-only") == "Fix the cart at last\n\ncart.py"


def test_lines_of_files_open_from_a_reply_and_from_a_log(window, server, repo, tmp_path):
    opened, bridge = tmp_path / "opened", window.chats.bridge
    opened.touch()
    for name in ("cart.py", "src/tax.py"):
        (repo / name).write_text("pass\n" * 9)
    editor = f"""sh -c 'echo "$0" >> {opened}' {{file}}:{{line}}"""
    result_of(bridge, bridge.service.config.set("editor", editor))
    reply = "See `cart.py:3` and [the tax](src/tax.py#L4).\n\n```\ngone.py:1\n```"
    run(window, server, "echo tax.py:9: error", reply)

    def click_text(text, modifier=Qt.KeyboardModifier.NoModifier):
        point = transcript.rect_of(window, text).center().toPoint()
        QTest.mouseClick(window.chat.transcript.surface, LEFT, modifier, point)
        settle(bridge)

    for text in ("cart.py:3", "the tax"):
        click_text(text)
        press("O")
    click_text("gone.py:1", CONTROL)
    assert "There is no file gone.py" in shown_text(window)
    window.show_inspector("log")
    settle(bridge)
    view = named(window, "Log text")
    until(lambda: view.document.count)
    QTest.mouseClick(view.viewport(), LEFT, CONTROL, QPoint(view.gutter + 10, 10))
    settle(bridge)
    press("O")
    places = {str(repo / each) for each in ("cart.py:3", "src/tax.py:4", "src/tax.py:9")}
    until(lambda: set(opened.read_text().split()) == places)
