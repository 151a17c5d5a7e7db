"""From a prompt to a pushed branch and its checks, through the real window."""

from pathlib import Path

import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication

from muxdesk.ui.git import checks
from tests.support import transcript
from tests.support.driving import (
    all_named,
    click,
    named,
    open_popup,
    pick,
    settle,
    shown_text,
    until,
)
from tests.support.fixtures_forge import HOST, add_remote, sign_in
from tests.support.repositories import commit, git, make_repository, write
from tests.support.strict_server import Answer, Call
from tests.support.window_driver import chat, enter, finish_turn, press, toast_with, type_text

LINES = "".join(f"{number}\n" for number in range(40))


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop", {"cart.py": LINES})


@pytest.fixture
def window(open_window, repo):
    window = open_window(str(repo))
    window.chats.change(access="full")
    until(window.chat.setup.branch.isVisible)
    return window


def keys(window, *pressed):
    for each in pressed:
        press(each)
        settle(window.chats.bridge)


def next_step(window, label):
    keys(window, "Ctrl+Shift+G")
    assert open_popup(window).list.options[0].label == label
    keys(window, "Return")


def work_in_a_worktree(window, server, script):
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done."))
    type_text("/worktree Fix the cart")
    keys(window, "Return")
    until(lambda: window.chats.current_id)
    finish_turn(window)
    return Path(window.chats.current.folder)


def has_focus(name):
    return QApplication.focusWidget().accessibleName() == name


def test_the_whole_way_by_keyboard(forge, window, server, repo, tmp_path, monkeypatch):
    forge.host(repo, tmp_path / "bare.git")
    worktree = work_in_a_worktree(window, server, "sed -i 's/^3$/fixed/; s/^33$/debug/' cart.py")
    server.script(Answer("Fix the cart"))
    next_step(window, "Commit…")
    keys(window, "Tab", "Tab", "Tab", "N", "N", "Space")
    assert named(window, "Files to commit").item(0).checkState().name == "PartiallyChecked"
    keys(window, "Ctrl+Return")
    assert git(worktree, "diff", "--numstat") == "1\t1\tcart.py"
    assert "debug" not in git(worktree, "show")
    git(worktree, "restore", ".")

    next_step(window, "Push to origin")
    transcript.wait_for_text(window, "Pushed 1 commit to origin/muxdesk/fix-the-cart.")
    server.script(Answer("Fix the cart\n\nIt was off."))
    next_step(window, "Open a pull request…")
    type_text(" at last")
    forge.add_run("tests", "failure", "AssertionError: the cart is off\n")
    monkeypatch.setattr(checks, "POLL_MS", 1)
    keys(window, "Return")
    assert [(e["title"], e["sent"]["body"]) for e in forge.pulls] == [
        ("Fix the cart at last", "It was off.")
    ]
    toast_with(window, "“tests” failed on pull request #1")
    monkeypatch.setattr(checks, "POLL_MS", 60_000)

    next_step(window, "Pull request #1")
    assert "1 check failed" in shown_text(window)
    server.script(Answer("Fixed it."))
    keys(window, "Return")
    transcript.wait_for_text(window, "Fixed it.")
    assert "the cart is off" in str(server.requests[-1].body)


def test_signed_out_it_says_that_it_pushes_and_opens_the_browser(
    forge, window, server, repo, tmp_path, monkeypatch
):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    sign_in(tmp_path / "gh", "")
    forge.host(repo, tmp_path / "bare.git")
    work_in_a_worktree(window, server, "git commit -qm Empty --allow-empty")
    server.script(Answer("Title"))
    enter(window, "/pr")
    assert "fix" not in git(forge.bare, "branch")
    click(named(window, "Push and continue in the browser"))
    until(lambda: opened)
    assert opened[0].startswith(f"http://{HOST}/acme/shop/compare/main...muxdesk/fix-the-cart?")
    assert "fix" in git(forge.bare, "branch")


def test_a_rejected_push_leads_through_a_pull(window, server, repo, tmp_path):
    bare = add_remote(repo, tmp_path / "bare.git")
    commit(repo, {"theirs": ""})
    git(repo, "push", "-q")
    git(repo, "reset", "-q", "--hard", "HEAD~")
    commit(repo, {"mine": ""})
    server.script(Answer("Hello."))
    chat(window, "Hi")
    enter(window, "/push")
    for button in ("Pull", "Merge"):
        assert has_focus(button)
        keys(window, "Return")
    next_step(window, "Push to origin")
    assert git(bare, "ls-tree", "--name-only", "main") == "cart.py\nmine\ntheirs"


def test_a_new_chat_makes_a_branch_and_starts_a_worktree_from_another(window, server, repo):
    enter(window, "/branch next step")
    keys(window, "Return")
    until(lambda: window.chat.setup.branch.text() == "next-step")
    commit(repo, {"later": ""})
    click(window.chat.setup.branch)
    pick(window, "New worktree from a branch…")
    pick(window, "main")
    server.script(Answer("Hello."))
    chat(window, "Hi")
    assert window.chats.current.project and not Path(window.chats.current.folder, "later").exists()


def test_enter_commits_what_is_in_the_way_and_then_merges(window, server, repo):
    work_in_a_worktree(window, server, "sed -i 's/^3$/fixed/' cart.py")
    write(repo, {"cart.py": LINES + "mine\n", "notes": ""})
    keys(window, "Ctrl+Shift+G")
    pick(window, "Bring the work back…")
    settle(window.chats.bridge)
    for message in ("The chat's", "Mine"):
        assert has_focus("Commit…") and not all_named(window, "Merge")
        server.script(Answer(message))
        keys(window, "Return", "Ctrl+Return")
        assert has_focus("Merge")
        keys(window, "Return")
    transcript.wait_for_text(window, "Merged muxdesk/fix-the-cart into main.")
    assert git(repo, "log", "--first-parent", "-2", "--format=%s").endswith("\nMine")
    assert git(repo, "status", "--porcelain") == "?? notes"


def test_a_late_question_does_not_take_the_keys_from_a_message(window, repo, tmp_path):
    add_remote(repo, tmp_path / "bare.git")
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    window.commands.run("push")
    type_text("and then ")
    toast_with(window, "Pull first")
    assert window.chat.composer.editor.hasFocus()
