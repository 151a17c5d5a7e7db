from tests.support.driving import (
    all_named,
    choose,
    click,
    named,
    result_of,
    settle,
    shown_text,
    until,
)
from tests.support.forms import fill, says, stored
from tests.support.launching import served
from tests.support.strict_server import Answer, Call

KEY = "sk-pasted-0123456789"


def test_a_key_is_tested_kept_for_this_run_and_written_nowhere(pane, server, home):
    server.required_key = KEY
    says(pane, "There is no system keyring")
    header = named(pane, "DeepSeek")
    click(header)
    click(named(pane, "Test connection"))
    until(lambda: named(pane, "Connection result").property("role") == "danger")
    field = fill(pane, "API key", f" {KEY} ")
    click(named(pane, "Test connection"))
    says(pane, "Connected. It lists")
    until(lambda: header.accessibleDescription() == "Key for this run · Ready" and not field.text())
    files = [path for path in home.data.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)
    click(named(pane, "Remove key"))
    until(lambda: header.accessibleDescription() == "Not tested")


def test_text_that_is_no_key_or_no_address_is_refused_beside_its_field(pane, home, bridge):
    before = stored(home).providers["openai"]
    click(named(pane, "OpenAI"))
    named(pane, "API key").insert("sk-shortened…1234")
    click(named(pane, "Test connection"))
    assert "copy" in named(pane, "API key problem").text().lower()
    fill(pane, "Base URL", "not an address\r")
    assert "not a web address" in named(pane, "Base URL problem").text()
    settle(bridge)
    assert stored(home).providers["openai"] == before


def test_a_gateway_is_added_tested_and_removed_with_its_key(pane, server, home, bridge):
    fill(pane, "Gateway name", "OpenAI\r")
    says(pane, "There is a provider called openai already")
    fill(pane, "Gateway name", "Work")
    choose(named(pane, "Gateway protocol"), "OpenAI Responses")
    fill(pane, "Gateway URL", server.providers()["openai"].base_url + "\r")
    click(named(pane, "Test connection"))
    says(pane, "Connected. It lists")
    assert stored(home).providers["work"].protocol == "responses"
    models = result_of(bridge, bridge.service.config.models())
    assert any(each.id.startswith("work:") for each in models)
    fill(pane, "Key variable", KEY + "\r")
    says(pane, "not a key")
    fill(pane, "API key", KEY + "\r")
    named(pane, "Remove key")
    assert KEY not in home.settings_file.read_text()
    click(named(pane, "Remove gateway"))
    click(named(pane, "Remove for good"))
    until(lambda: not all_named(pane, "work"))
    assert "work" not in stored(home).providers
    assert served(bridge).core.keys.get("work") is None


def test_a_key_in_the_environment_is_named_and_not_shown(pane, bridge, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    result_of(bridge, bridge.service.config.set("thinking", "low"))
    click(named(pane, "Anthropic"))
    says(pane, "From ANTHROPIC_API_KEY")
    assert named(pane, "API key").text() == ""


def test_with_a_keyring_there_is_no_notice_and_the_key_goes_there(system_keyring, pane):
    click(named(pane, "OpenAI"))
    fill(pane, "API key", KEY + "\r")
    says(pane, "Kept in your system's keyring")
    assert list(system_keyring.passwords.values()) == [KEY]
    assert "no system keyring" not in shown_text(pane)


def test_a_model_is_tried_after_the_connection(pane, server):
    server.script(Answer(calls=[Call("read_note")]), Answer("It is marmalade."))
    header = named(pane, "DeepSeek")
    assert header.accessibleDescription() == "Not tested"
    click(header)
    click(named(pane, "Test connection"))
    until(lambda: header.accessibleDescription() == "Ready")
    assert not server.requests
    click(named(pane, "Try model"))
    says(pane, "It read the result and answered from it")
    says(pane, "tokens, at $")


def test_a_cloud_gets_its_headers_and_deployments(system_keyring, pane, server, home, bridge):
    home.model_overrides.write_text("# Mine\n")
    choose(named(pane, "Gateway service"), "Claude on Foundry")
    click(named(pane, "Add gateway"))
    says(pane, "Replace RESOURCE")
    fill(pane, "Gateway URL", server.url + "\r")
    click(named(pane, "Add header"))
    fill(pane, "Header name", "X-Token")
    fill(pane, "Header value", KEY + "\r")
    named(pane, "Remove X-Token")
    click(named(pane, "Add deployment"))
    fill(pane, "Deployment name", "prod")
    fill(pane, "Same as", "opus\r")
    says(pane, "knows no model 'opus'")
    fill(pane, "Same as", "claude-opus-5-6\r")
    says(pane, "The same as claude-opus-5-6")

    result_of(bridge, bridge.service.providers.check_model("foundry:prod", lambda finding: None))
    sent = server.requests[0]
    assert (sent.headers["x-token"], sent.body["thinking"]["type"]) == (KEY, "adaptive")
    assert KEY not in home.settings_file.read_text()
    click(named(pane, "Remove prod"))
    until(lambda: home.model_overrides.read_text().strip() == "# Mine")
    click(named(pane, "Remove gateway"))
    click(named(pane, "Remove for good"))
    until(lambda: not system_keyring.passwords)


def test_a_workspace_id_is_a_header_until_it_is_cleared(pane, home):
    click(named(pane, "Anthropic"))
    field = fill(pane, "Workspace ID", "wrkspc_01\r")
    until(
        lambda: (
            stored(home).providers["anthropic"].headers == {"anthropic-workspace-id": "wrkspc_01"}
        )
    )
    field.selectAll()
    fill(pane, "Workspace ID", "\b\r")
    until(lambda: not stored(home).providers["anthropic"].headers)
