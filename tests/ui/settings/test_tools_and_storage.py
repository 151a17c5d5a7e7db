import os
import time

from muxdesk.conversation.approvals import ApprovalRule
from tests.support.driving import choose, click, named, result_of, settle, until
from tests.support.forms import fill, says, stored


def test_one_rule_is_removed_and_the_others_stay(pane, bridge, home):
    rules = (ApprovalRule("/srv/a", "git status"), ApprovalRule("/srv/b", "git status"))
    pane.show_page("tools")
    result_of(bridge, bridge.service.config.set("rules", rules))
    click(named(pane, "Remove the rule for git status in /srv/a"))
    until(lambda: stored(home).rules == rules[1:])


def test_instructions_and_access_are_saved(pane, home):
    pane.show_page("tools")
    fill(pane, "Global instructions", "Be brief.")
    choose(named(pane, "Access of new chats"), "Chat only")
    until(lambda: (stored(home).instructions, stored(home).tools.access) == ("Be brief.", "chat"))
    assert named(pane, "Global instructions").toPlainText() == "Be brief."


def test_without_bubblewrap_the_sandbox_says_why_and_is_not_on_offer(pane, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    pane.show_page("tools")
    says(pane, "The sandbox needs bubblewrap")
    options = named(pane, "Access of new chats").options
    assert [each.value for each in options if not each.enabled] == ["sandbox"]


def test_old_logs_are_deleted_only_after_a_second_click(pane, home, bridge):
    home.session_logs("ses_a").mkdir()
    old, new = (home.log_path("ses_a", name) for name in ("log_old", "log_new"))
    for path in (old, new):
        path.write_bytes(b"x" * 2048)
    os.utime(old, (0, time.time() - 40 * 86_400))
    pane.show_page("storage")
    says(pane, "The full output of 2 commands")
    click(named(pane, "Delete logs"))
    click(named(pane, "Cancel"))
    settle(bridge)
    assert old.exists()
    click(named(pane, "Delete logs"))
    click(named(pane, "Delete for good"))
    says(pane, "Freed 2 KB")
    says(pane, "The full output of 1 command.")
    assert (old.exists(), new.exists()) == (False, True)
