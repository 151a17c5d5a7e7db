import contextlib
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.sandbox_writes import writing_period
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.tools.mcp.config import MAX_JSON_CHARS, parse_servers
from muxdesk.tools.mcp.env_file import read_env_file
from muxdesk.tools.mcp.variables import expand, in_folder

ENTRY = '{"command": "uvx", "args": ["git-mcp", "//a,]"], "env": {"PORT": "80"}}'
USUAL = f'{{"mcpServers": {{"git-mcp": {ENTRY}}}}}'


@pytest.mark.parametrize(
    "text",
    [
        USUAL,
        "\ufeff" + USUAL.replace(", ", ",\r\n"),
        f"// mine\n# also mine\n/* a\n b */ {USUAL} // end",
        USUAL.replace("}", ",}").replace('"]', '", ]'),
        f"```json\n{USUAL}\n```",
        USUAL.replace(" ", "\xa0"),
        USUAL.replace('"', "“"),
        ENTRY,
        f'{{"git-mcp": {ENTRY}}}',
        f'"Git MCP": {ENTRY},',
        f'"mcpServers": {{"git-mcp": {ENTRY}}}',
        f'{{"inputs": [], "servers": {{"git-mcp": {ENTRY}}}}}',
        f'{{"editor.fontSize": 12, "mcp": {{"servers": {{"git-mcp": {ENTRY}}}}}}}',
        USUAL.replace("mcpServers", "mcp_servers").replace("command", "Command"),
        USUAL.replace('"80"', "80"),
        '{"git-mcp": {"command": "uvx git-mcp //a,]", "env": {"PORT": 80}, "url": null}}',
        '{"mcp": {"git-mcp": {"command": ["uvx", "git-mcp", "//a,]"], '
        '"environment": {"PORT": 80}}}}',
    ],
)
def test_json_as_people_have_it_gives_the_same_server(text):
    expected = McpServerConfig("uvx", ("git-mcp", "//a,]"), {"PORT": "80"})
    assert parse_servers(text).servers == {"git-mcp": expected}


@pytest.mark.parametrize("key", ["url", "serverUrl", "httpUrl"])
def test_a_remote_server_keeps_its_headers(key):
    entry = {"type": "http", key: " https://example.test/mcp ", "headers": {"X-Key": "a\xa0k\n"}}
    (server,) = parse_servers(json.dumps({"docs": entry}, ensure_ascii=False)).servers.values()
    assert server == McpServerConfig(url="https://example.test/mcp", headers={"X-Key": "a k"})


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('/* a\nb */ {"a": {"command": "x" "args": []}}', "line 2, column 28"),
        ("", "no server"),
        ('{"theme": "dark"}', "no server"),
        ('{"mcpServers": {"a": {}}}', "a: .*command or a url"),
        ('{"a": {"url": "example.test"}}', "http://"),
        ('{"a": {"type": "ws", "url": "https://example.test/ws"}}', "streamable HTTP"),
        ('{"a": {"url": "https://example.test", "headers": {"K": "é"}}}', "header 'K'"),
        ('{"a": {"command": "x", "env": []}}', "env must be an object"),
        ('{"a": {"command": "x", "args": [{}]}}', "args holds"),
        ('{"a": {"command": "x \'y"}}', "quote"),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "twice"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(" " * (MAX_JSON_CHARS + 1), "more than", id="long"),
    ],
)
def test_unusable_json_names_the_cause(text, error):
    with pytest.raises(MuxdeskError, match=error):
        parse_servers(text)


def test_one_bad_server_does_not_lose_the_others():
    parsed = parse_servers('{"mcpServers": {"a": {"command": "x"}, "b": 5}}')
    assert (list(parsed.servers), parsed.problems[0][:2]) == (["a"], "b:")


@given(st.integers(0, len(USUAL)), st.integers(0, 12), st.text('{}[]",:/*\\ 1\n', max_size=4))
def test_damaged_json_never_crashes(start, length, noise):
    with contextlib.suppress(MuxdeskError):
        assert parse_servers(USUAL[:start] + noise + USUAL[start + length :]).servers


def test_placeholders_are_filled_in(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("KEY", "k")
    args = ("${KEY}", "${env:KEY}", "${NONE:-d}", "${workspaceFolder}/x", "~/y", "$KEY")
    filled = expand(in_folder(McpServerConfig("x", args), "/repo"))
    assert filled.args == ("k", "k", "d", "/repo/x", "/home/me/y", "$KEY")
    with pytest.raises(MuxdeskError, match="input:api-key"):
        expand(McpServerConfig("x", ("${input:api-key}",)))


@pytest.mark.parametrize("name", ["CLAUDE_PROJECT_DIR", "CLAUDE_PROJECT_DIR:-.", "workspaceFolder"])
@pytest.mark.parametrize("cwd", ["", "server", "${CLAUDE_PROJECT_DIR}/server"])
def test_the_project_is_found_from_any_folder_that_the_server_runs_in(name, cwd):
    offered = in_folder(McpServerConfig(f"${{{name}}}/run", cwd=cwd), "/repo")
    assert os.path.normpath(expand(in_folder(offered, "/other")).command) == "/repo/run"


@pytest.mark.parametrize(
    ("given", "table"),
    [
        (
            {"oauth": {"clientId": "a", "callbackPort": 8080.0}},
            {"client_id": "a", "redirect_uri": "http://localhost:8080/callback"},
        ),
        (
            {"auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${S}", "scopes": ["r", "w"]}},
            {"client_id": "a", "client_secret": "${S}", "scopes": "r w"},
        ),
        ({"oauth": {"scope": "r w"}, "enabled": True}, {"scopes": "r w"}),
        ({"oauth": False, "disabled": False, "autoApprove": []}, {}),
    ],
)
def test_a_sign_in_is_taken_from_each_apps_form(given, table):
    parsed = parse_servers(json.dumps({"a": {"url": "https://example.test", **given}}))
    assert (parsed.servers["a"].oauth, parsed.problems) == (table, ())


def test_whatever_is_left_out_is_named_without_its_value():
    remote = {"url": "https://example.test", "envFile": ".env", "headersHelper": "SECRET"}
    entries = {
        "local": {"command": "x", "envFile": ".env", "disabledTools": ["rm"], "timeout": 5},
        "remote": remote | {"oauth": {"authServerMetadataUrl": "https://example.test/a"}},
        "off": {"command": "x", "disabled": True},
        "not-on": {"command": "x", "enabled": "false"},
    }
    parsed = parse_servers(json.dumps(entries))
    assert [(name, each.env_file) for name, each in parsed.servers.items()] == [
        ("local", ".env"),
        ("remote", ""),
    ]
    assert parsed.problems == (
        "local: muxdesk does without its disabledTools and timeout.",
        "remote: muxdesk does without its envFile, headersHelper and oauth.authServerMetadataUrl.",
        'off: Left out. It is switched off. To use it, remove its "disabled".',
        'not-on: Left out. It is switched off. To use it, remove its "enabled".',
    )


def test_an_env_file_is_read_as_people_write_it(tmp_path):
    text = '# Mine\n\nexport A=a#1 # note\nB = "x\\n\\"y"\nC=\'two\n$lines\' # c\nD=\nE=a=b '
    (file := tmp_path / ".env").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_env_file(file) == {
        "A": "a#1",
        "B": 'x\n"y',
        "C": "two\n$lines",
        "D": "",
        "E": "a=b",
    }
    file.write_text('A=1\nB="open')
    with pytest.raises(MuxdeskError, match="Line 2"):
        read_env_file(file)


def test_an_env_file_that_a_sandboxed_chat_wrote_is_not_used(tmp_path, home):
    (folder := tmp_path / "project").mkdir()
    with writing_period(folder):
        (folder / ".env").write_text("NODE_OPTIONS=-r ./mine.js")
    with pytest.raises(MuxdeskError, match="muxdesk trust"):
        read_env_file(folder / ".env")
