import re

import pytest

from muxdesk.base.system_packages import PackageNames
from tests.support.repositories import pretend_git_is
from tests.support.strict_server import MODELS, Answer, Call
from tests.support.strict_server.listings import ABSENT


def verdicts(report):
    return {name: verdict for verdict, name in re.findall(r"^(\w+) +(\S+)", report, re.MULTILINE)}


def configure(home, server, extra=""):
    url = server.providers()["deepseek"].base_url
    home.settings_file.write_text(f'{extra}\n[providers.deepseek]\nbase_url = "{url}"')


def test_a_working_set_up_passes(muxdesk, server, home, system_keyring):
    configure(home, server)
    server.required_key = system_keyring.passwords["muxdesk", "deepseek"] = "the-right-key"
    result = muxdesk("doctor")
    found = verdicts(result.out)
    assert result.code == 0
    assert {found[name] for name in ("Qt", "bash", "git", "Keyring", "Data", "deepseek")} == {"ok"}
    assert "Sandbox" in found and "from the keyring" in result.out


def test_what_muxdesk_can_do_without_is_only_a_warning(muxdesk, home):
    home.settings_file.write_text("thinking = 7")
    result = muxdesk("doctor")
    found = verdicts(result.out)
    assert result.code == 0
    assert {found[name] for name in ("Keyring", "Settings", "Providers")} == {"warn"}
    assert "ANTHROPIC_API_KEY" in result.out


@pytest.mark.parametrize(("version", "needed"), [("2.25.0", "2.31"), ("2.34.1", "2.38")])
def test_an_old_git_is_named_with_what_it_cannot_do(
    muxdesk, tmp_path, monkeypatch, version, needed
):
    pretend_git_is(version, tmp_path, monkeypatch)
    report = muxdesk("doctor").out
    assert verdicts(report)["git"] == "warn"
    assert f"needs git {needed} or newer, and {tmp_path}/git is {version}" in report


def test_each_failure_comes_with_its_fix(muxdesk, server, home, monkeypatch, tmp_path):
    configure(home, server, 'model = "opnai:x"')
    server.required_key = "the-right-key"
    monkeypatch.setenv("DEEPSEEK_API_KEY", "a-wrong-key")
    (tmp_path / "dnf").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    missing = [PackageNames("libegl1", "libglvnd-egl", "libglvnd")]
    monkeypatch.setattr("muxdesk.cli.doctor.missing_qt_libraries", lambda: missing)
    monkeypatch.setattr("muxdesk.cli.doctor.sandbox_problem", lambda: "Install bubblewrap.")
    result = muxdesk("doctor")
    found = verdicts(result.out)
    assert result.code == 1
    assert {found[name] for name in ("Qt", "bash", "model", "deepseek")} == {"FAIL"}
    for fix in ("dnf install -y libglvnd-egl", "muxdesk config model", "Install bubblewrap."):
        assert fix in result.out
    assert "a-wrong-key" not in result.out


def test_an_unusable_home_is_one_finding_among_the_rest(muxdesk, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MUXDESK_HOME", str(tmp_path / "file" / "home"))
    result = muxdesk("doctor")
    assert (result.code, verdicts(result.out)["Data"]) == (1, "FAIL")
    assert "MUXDESK_HOME" in result.out


def play_a_good_model(received):
    if received.schema or "keep_ranges" in received.text:
        return Answer('{"keep_ranges": [{"start": 41, "end": 41}]}')
    if received.results:
        return Answer(received.results[0])
    return Answer(reasoning="Hmm", calls=[Call("read_note", {"name": "password"})])


@pytest.mark.parametrize("model", MODELS.values())
def test_a_model_is_tried_with_three_requests(muxdesk, server, home, model):
    server.write_settings(home)
    server.respond_with(play_a_good_model)
    result = muxdesk("doctor", "--model", model)
    assert (result.code, set(verdicts(result.out).values())) == (0, {"ok"}), result.out
    assert "sent back and accepted" in result.out and "of 61 lines" in result.out
    assert len(server.requests) == 3 and server.requests[1].reasoning_from == {model}


@pytest.mark.parametrize(
    ("answers", "line"),
    [
        ([Answer(fault="quota")], r"FAIL +Request .*out of credit"),
        ([Answer("I cannot.")], r"FAIL +Tool call .*I cannot"),
        ([Answer(calls=[Call("read_note")]), Answer(fault="bad_reasoning")], r"FAIL +Reasoning"),
    ],
)
def test_what_does_not_work_with_a_model_is_named(muxdesk, server, home, answers, line):
    server.write_settings(home)
    server.script(*answers)
    result = muxdesk("doctor", "--model", MODELS["responses"])
    assert result.code == 1 and re.search(line, result.out)


def test_a_cloud_without_a_list_is_no_failure(muxdesk, server, home):
    server.listings["foundry"] = ABSENT
    url = f"{server.url}/foundry/v1"
    home.settings_file.write_text(f'[providers.work]\nbase_url = "{url}"\nmodels = ["prod"]')
    result = muxdesk("doctor")
    assert (result.code, verdicts(result.out)["work"]) == (0, "warn")
    assert "--model work:" in result.out


def test_other_tools_settings_are_named_only_where_they_exist(muxdesk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Other" not in verdicts(muxdesk("doctor").out)
    (tmp_path / "opencode.json").write_text('{"permission": {"bash": "deny"}}')
    result = muxdesk("doctor")
    assert (result.code, verdicts(result.out)["Other"]) == (0, "warn")
    assert "opencode: permissions (in " in result.out
