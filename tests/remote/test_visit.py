"""What goes to a host, and what the host makes of it."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from muxdesk.base.home import Home
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.protocol import hosts, wire
from muxdesk.providers.errors import ProviderError
from muxdesk.service.service import Service
from muxdesk.service.visitor import Visitor

SETTINGS = """
thinking = "high"
editor = "code"
instructions = "Deploy with hush-from-a-variable-1."
rules = [{folder = "/p", prefix = "rm"}]
storage.log_retention_days = 1
providers.ollama = {}
providers.anthropic.base_url = "https://gateway.example/anthropic"
providers.anthropic.headers = {X-Team = "blue", X-Auth = "hush-2", X-Id = "${DEPLOY_TOKEN}"}
providers.login.base_url = "https://me:hush-3@models.example/v1"
providers.query.base_url = "https://models.example/v1?api-key=hush-4"
mcp.plain = {command = "npx", args = ["-y", "@scope/server-sequential-thinking"]}
mcp.named = {url = "https://mcp.example/v1", headers = {Authorization = "Bearer ${MCP_TOKEN}"}}
mcp.header = {url = "https://mcp.example", headers = {Authorization = "Bearer hush-5"}}
mcp.option = {command = "srv", args = ["--token", "hush-6"]}
mcp.fallback = {command = "srv", env = {API_KEY = "${KEY:-hush-7}"}}
mcp.link = {url = "https://mcp.example/s/hush8aB3dE5fG7hJ9kL1mN3p/sse"}
mcp.files = {command = "npx", args = ["files", "/home/me"]}
mcp.near = {url = "http://localhost:3000/mcp"}
mcp.database = {command = "srv", args = ["postgres://me@127.0.0.1/db"]}
agents.mine.command = "~/bin/agent"
"""


@pytest.fixture
async def local(home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hush-key-9")
    monkeypatch.setenv("DEPLOY_TOKEN", "hush-from-a-variable-1")
    home.settings_file.write_text(SETTINGS)
    service = Service(home)
    assert not service.core.settings_file.faults
    yield service
    await service.close()


async def test_no_secret_rule_or_local_program_goes_unasked(local):
    visit = await local.hosts.visit("box")
    assert b"hush" not in wire.encode(visit)
    assert "hush-key" not in str(await local.hosts.route("box"))
    brought = visit.settings
    assert (brought.thinking, brought.rules, brought.editor) == ("high", (), "")
    assert set(brought.mcp) == {"plain", "named"} and not brought.agents
    assert brought.providers["anthropic"].headers["X-Team"] == "blue"
    assert set(visit.keys) == {"anthropic", "anthropic/x-auth", "anthropic/x-id"}
    assert "lend_keys" in visit.withheld["login"] and "lend_keys" in visit.withheld["query"]


async def test_only_providers_keys_are_lent_and_only_with_consent(local):
    local.core.keys.set("mcp/named", "hush-sign-in")
    assert await local.hosts.lent_key("box", "anthropic") is None
    assert "anthropic" in await local.hosts.lending_question("box")
    await local.hosts.set_lending("me@box.example", True)
    assert await local.hosts.lent_key("box", "anthropic") is None
    assert not await local.hosts.lending_question("me@box.example")
    names = ("anthropic", "anthropic/x-auth", "mcp/named", "openai", "DEPLOY_TOKEN")
    lent = [await local.hosts.lent_key("me@box.example", name) for name in names]
    assert lent == ["hush-key-9", "hush-2", None, None, None]


async def test_the_host_keeps_its_rules_keys_and_servers(local, tmp_path, monkeypatch):
    visit, wanted, far = await local.hosts.visit("box"), [], Home.at(tmp_path)
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    def lend(message):
        wanted.append(message.name)
        visitor.takes(hosts.KeyLent(message.name, "hush-key-9"))

    visitor = Visitor(lambda: [SimpleNamespace(send=lend)])
    visitor.takes(visit)
    monkeypatch.setattr(Visitor, "current", visitor)
    far.settings_file.write_text(
        'rules = [{folder = "/p", prefix = "ls"}]\n'
        'providers.anthropic = {}\nmcp.plain.command = "x"'
    )
    core = Service(far).core
    try:
        settings = core.settings
        assert (settings.thinking, settings.storage.log_retention_days) == ("high", 0)
        assert settings.rules == (ApprovalRule(folder="/p", prefix="ls"),)
        assert settings.mcp["plain"].command == "x"
        assert settings.providers["anthropic"].base_url == "https://gateway.example/anthropic"
        with pytest.raises(ProviderError, match=r"runs on your computer.*box cannot reach"):
            await core.gateway.discover("ollama")
        core.keys.set("anthropic", "the-hosts-own")
        assert core._key("anthropic") == "the-hosts-own" and not wanted
        core.keys.delete("anthropic")
        assert core._key("anthropic") == "hush-key-9" and wanted == ["anthropic"]
        with pytest.raises(ProviderError, match=r"box has no key for OpenAI.*lend_keys"):
            await core.gateway.discover("openai")
        core.change_setting("providers.anthropic.base_url", "https://elsewhere.example")
        assert core._key("anthropic") is None
    finally:
        await core.close()


async def test_the_hosts_of_the_ssh_config(local):
    folder = Path.home() / ".ssh"
    (folder / "conf.d").mkdir(parents=True)
    (folder / "conf.d/work").write_text('host=build "gpu.example" # two\r\nInclude config\r\n')
    (folder / "config").write_text(
        "\ufeffHost first *.example !not -oBad q?\n  HostName hidden\nInclude conf.d/* ~/gone\n"
        '# Host commented\nMatch host matched\nHost "unclosed\n\tHOST last first\nHost *\n'
    )
    await local.hosts.set_lending("typed", False)
    assert await local.hosts.names() == ["first", "build", "gpu.example", "last", "typed"]
