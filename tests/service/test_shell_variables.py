"""An app that was started from a launcher, with its user's set-up in .bashrc."""

import os

import pytest

from muxdesk.conversation.events import Alert
from tests.support.driver import CLAUDE, Driver
from tests.support.strict_server import Answer, Call


@pytest.mark.parametrize("is_window", [True, False])
async def test_only_the_window_takes_keys_and_addresses_from_the_shell(
    bashrc, home, server, tmp_path, is_window
):
    bashrc.write_text(
        f"export ANTHROPIC_API_KEY=from-the-shell ANTHROPIC_BASE_URL={server.url}"
        " NO_PROXY=inside QT_SCALE_FACTOR=9"
    )
    driver = await Driver.start(home, tmp_path)
    try:
        session = await driver.session(CLAUDE)
        if is_window:
            driver.service.core.shell_variables.start_reading()
            server.script(Answer(calls=[Call("bash", {"script": "echo [$ANTHROPIC_API_KEY]"})]))
        ended = await driver.say(session)
    finally:
        results = driver.results(session)
        await driver.service.close()

    assert ended.outcome == ("done" if is_window else "failed")
    assert ["[]" in each.content for each in results] == [True] * is_window
    assert {each.key for each in server.requests} <= {"from-the-shell"}
    assert (os.environ.get("NO_PROXY") == "inside") == is_window
    assert "QT_SCALE_FACTOR" not in os.environ


async def test_a_shell_that_never_starts_is_named_once(bashrc, driver, server, monkeypatch):
    bashrc.write_text("sleep 600")
    monkeypatch.setattr("muxdesk.shell.start_up.TIMEOUT_SECS", 0.2)
    session = await driver.session()
    await driver.say(session)
    (alert,) = driver.seen(Alert)
    await driver.say(session)
    assert driver.seen(Alert) in ([], [alert])
    assert "start-up files" in alert.text and "start-up files" in server.requests[0].text


async def test_the_first_message_finds_a_command_in_a_home_that_the_shell_moves(
    bashrc, driver, server, tmp_path
):
    bashrc.write_text(f"sleep 0.2; export CLAUDE_CONFIG_DIR={tmp_path}/moved")
    (tmp_path / "moved/commands").mkdir(parents=True)
    (tmp_path / "moved/commands/fix.md").write_text("Mend issue $1")
    session = await driver.session()
    driver.service.core.shell_variables.start_reading()
    await driver.say(session, "/fix 7")
    assert "Mend issue 7" in server.requests[0].text
