import os

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.conversation.events import Alert, SettingsChanged
from muxdesk.storage.settings.file import SettingsFile
from tests.support.sample_session import write_log
from tests.support.strict_server import Answer, Call

KEY = "opaque-0123456789"


async def status(service, name):
    return next(each for each in await service.config.providers() if each.name == name)


async def test_a_pasted_key_is_used_and_reaches_no_file(driver, server, home):
    server.required_key = KEY
    assert not await driver.service.config.set_key("deepseek", f' "{KEY}"\r\n')
    assert (await status(driver.service, "deepseek")).key_source == "run"
    ended = await driver.say(await driver.session("deepseek:deepseek-v4-flash"))
    assert ended.outcome == "done"
    files = [each for each in home.data.parent.rglob("*") if each.is_file()]
    assert not any(KEY.encode() in each.read_bytes() for each in files)


async def test_a_key_puts_a_presets_models_on_offer_also_after_a_restart(
    system_keyring, driver, home
):
    home.settings_file.unlink()
    assert await driver.service.config.models() == []
    assert await driver.service.config.set_key("Anthropic", KEY)
    await driver.restart()
    assert (await status(driver.service, "anthropic")).key_source == "keyring"
    assert {each.id.split(":")[0] for each in await driver.service.config.models()} == {"anthropic"}
    await driver.service.config.delete_key("anthropic")
    assert await driver.service.config.models() == []


async def test_testing_a_key_does_not_keep_it(service, server):
    server.required_key = KEY
    with pytest.raises(MuxdeskError, match="key"):
        await service.config.test_connection("deepseek", "a-wrong-key")
    assert await service.config.test_connection("deepseek", f"{KEY}\n")
    assert (await status(service, "deepseek")).key_source is None


async def test_a_change_is_announced_and_so_is_a_bad_edit_of_the_file(driver, home):
    config = driver.service.config
    assert (await config.set("thinking", "High")).thinking == "high"
    assert driver.seen(SettingsChanged)
    home.settings_file.write_text("thinking = 7")
    assert (await config.settings()).thinking == "medium"
    assert "not 7" in driver.seen(Alert)[-1].text


async def test_removing_a_rule_keeps_one_that_another_process_added(service, home):
    ours, theirs = ApprovalRule("/a", "make"), ApprovalRule("/a", "ls")
    await service.config.set("rules", (ours,))
    SettingsFile(home).set("rules", (ours, theirs))
    await service.config.remove_rule(ours)
    assert (await service.config.settings()).rules == (theirs,)


async def test_old_logs_go_at_start_only_once_a_retention_is_set(driver, home):
    log = write_log(home, "ses_1", "log_old", b"old")
    os.utime(log, (0, 0))
    await driver.restart()
    assert (await driver.service.config.disk_use()).log_count == 1
    driver.set("storage.log_retention_days", 30)
    await driver.restart()
    assert not log.exists()


async def test_clearing_logs_spares_a_running_job(driver, server, home):
    write_log(home, "ses_1", "log_done", b"done")
    server.script(Answer(calls=[Call("bash", {"script": "sleep 60", "run_in_background": True})]))
    await driver.say(await driver.session("deepseek:deepseek-v4-flash"))
    assert await driver.service.config.clear_logs() == 4
    (job,) = await driver.service.jobs.running()
    assert home.find_log(job.log_id).exists()
