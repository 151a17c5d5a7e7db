import stat
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.settings.experiments.system1 import System1Settings
from muxdesk.protocol.settings.schema import describe_settings
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.settings import Settings
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.storage.settings.strays import withheld_vendors

WRITTEN = """\
# Café settings
instructions = '''
Sé breve.
'''
from_the_future = [1, 2]

[system1]
thinking = "low"  # cheap enough

[providers.gateway]
# Ask Ops before changing this.
base_url = "http://127.0.0.1:1/v1"
region = "eu"
"""
READ = Settings(
    instructions="Sé breve.\n",
    system1=System1Settings(thinking="low"),
    providers={"gateway": ProviderConfig(base_url="http://127.0.0.1:1/v1")},
)


def opened(home, content):
    home.settings_file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return SettingsFile(home)


def test_reading_with_no_file_gives_the_defaults_and_writes_nothing(home):
    file = SettingsFile(home)
    assert (file.current, file.notices) == (Settings(), [])
    assert not home.settings_file.exists()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_every_common_encoding_reads_and_saves_alike(home, encoding, newline):
    file = opened(home, WRITTEN.replace("\n", newline).encode(encoding))
    assert (file.current, file.notices) == (READ, [])
    file.set("system1.thinking", "high")
    saved = WRITTEN.replace('"low"', '"high"').replace("\n", newline)
    assert home.settings_file.read_bytes() == saved.encode()


def test_no_break_spaces_from_a_web_page_do_not_cost_the_file(home):
    assert opened(home, WRITTEN.replace(" = ", "\xa0=\xa0")).current == READ


def test_letter_case_and_stray_spaces_do_not_matter(home):
    file = opened(
        home,
        'Model = " OpenAI : GPT-x "\n[System1]\n  Thinking = " XHigh "\nmin-lines = 3.0\n'
        '[providers." Local "]\npreset = "Ollama"\nprotocol = "CHAT"\nbase_url = " http://a "\n',
    )
    assert file.notices == []
    assert file.current == Settings(
        model="openai:GPT-x",
        system1=System1Settings(thinking="xhigh", min_lines=3),
        providers={"local": ProviderConfig("ollama", "chat", "http://a")},
    )
    file.set("system1.min_lines", 4)
    assert tomllib.loads(home.settings_file.read_text())["System1"] == {
        "Thinking": " XHigh ",
        "min-lines": 4,
    }


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('system1.thinking = "maximum"', "system1.thinking must be off, low"),
        ("system1.thinking = 3", "system1.thinking"),
        ('system1.model = "gpt"', "provider:model"),
        ('system1.min_lines = "many"', "whole number from 0 to 100000"),
        ("system1.min_lines = true", "not true"),
        ("system1.min_lines = 1.5", "not 1.5"),
        ("system1.min_lines = -1", "not -1"),
        ("system1.timeout_secs = nan", "not nan"),
        ("system1.min_bytes = inf", "not inf"),
        ("experiments.system1 = 1", "true or false"),
        ("instructions = 2026-01-01", "must be text"),
        ("system1 = true", "must be a table"),
        ('providers = ["a"]', "must be a table"),
        ('providers.a = "http://a"', "providers.a must be a table"),
        ('providers."a:b" = {}', "cannot name a provider"),
        ('rules = [{folder = "/a", prefix = " "}]', "has no prefix"),
        ('thinkng = "low"', "Did you mean thinking?"),
    ],
)
def test_a_bad_value_falls_back_alone_with_a_notice(home, line, named):
    file = opened(home, f"{line}\nappearance.theme = 'dark'")
    assert file.current.appearance.theme == "dark"
    assert replace(file.current, appearance=Settings().appearance) == Settings()
    (notice,) = file.notices
    assert named in notice
    assert line in home.settings_file.read_text()


def test_a_key_in_the_file_is_ignored_and_never_repeated(home):
    file = opened(
        home, '[providers.a]\napi_key = "sk-one"\napi_key_env = "sk-two"\nheaders = "sk-3"'
    )
    assert file.current.providers == {"a": ProviderConfig()}
    assert len(file.notices) == 3
    assert "sk-" not in "".join(file.notices)
    with pytest.raises(MuxdeskError, match="keys do not belong"):
        file.set("providers.b", {"api_key": "sk-four"})


def test_replacing_a_table_keeps_its_comments_and_unknown_keys(home):
    file = opened(home, WRITTEN)
    file.set("providers.Gateway", ProviderConfig(protocol="chat", base_url="http://b"))
    file.unset("system1.thinking")
    text = home.settings_file.read_text()
    assert "# Café settings" in text and "# Ask Ops" in text
    stored = tomllib.loads(text)
    assert stored["providers"]["gateway"] == {
        "base_url": "http://b",
        "region": "eu",
        "protocol": "chat",
    }
    assert stored["from_the_future"] == [1, 2]
    assert file.current.system1 == System1Settings()


@pytest.mark.parametrize(
    "layout",
    [
        "",
        "[mcp.a]\ncommand = 'a'\n[tools]\naccess = 'ask'\n[mcp.z]\ncommand = 'z'\n",
        "mcp.a.command = 'a'\ntools.access = 'ask'\nmcp.a.env.OLD = '1'\nrules = []",
        "mcp = {a = {command = 'a'}}\ntools = {access = 'ask'}\n",
        "mcp = 3\ntools = 'oops'\nrules = 1\n",
        "[[rules]]\nfolder = '/x'\nprefix = 'ls'\n[mcp.a.env]\nOLD = '1'\n[mcp.a]\nurl = 'u'",
    ],
)
def test_tables_can_be_changed_however_they_are_laid_out(home, layout):
    file = opened(home, layout)
    server = McpServerConfig("run", ("-x", " y "), {"Path": "a\nb"}, timeout_secs=5)
    rules = (ApprovalRule("/a", "git status"), ApprovalRule("/b", "make"))
    changes = {"mcp.a": server, 'mcp."b.url"': server, "tools.repeat_limit": 9, "rules": rules}
    for key, value in (changes | {"model": "a:b"}).items():
        file.set(key, value)
    assert {key: SettingsFile(home).get(key) for key in changes} == changes
    file.unset("mcp.a")
    assert file.set("rules", ()).rules == ()
    assert "a" not in SettingsFile(home).current.mcp


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("Experiments.System1", " On ", True),
        ("system1.timeout-secs", "2.5", 2.5),
        ("system1.min_bytes", "8_192", 8192),
        ("compaction.thinking", "", ""),
        ("providers.my.host.models", "a, b:7b", ("a", "b:7b")),
        ("providers.a.headers.X-Team", "Tools", "Tools"),
        ("mcp.git.args", '["--port", 80]', ("--port", "80")),
        ("mcp.git", "{command = 'git-mcp'}", McpServerConfig("git-mcp")),
    ],
)
def test_typed_text_becomes_the_keys_own_type(home, key, typed, value):
    SettingsFile(home).set(key, typed)
    assert SettingsFile(home).get(key) == value


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("system1.thinkng", "low", "Did you mean system1.thinking?"),
        ("theme", "dark", "Did you mean appearance.theme?"),
        ("", "x", "no setting"),
        ("thinking.level", "low", "no setting"),
        ("appearance.zoom_percent", "900", "from 70 to 200"),
        ("compaction.auto", "maybe", "true or false"),
        ("instructions", "\udc80", "not valid text"),
        ("mcp.a.timeout_secs", "0", "a number"),
    ],
)
def test_a_bad_change_is_refused_and_leaves_the_file_alone(home, key, value, named):
    with pytest.raises(MuxdeskError) as refusal:
        opened(home, WRITTEN).set(key, value)
    assert named in str(refusal.value)
    assert home.settings_file.read_text() == WRITTEN


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\"'\\\n\r\x1b\x7f\0")))
def test_any_text_survives_saving(home, text):
    server = McpServerConfig(args=(text,), env={f"A{text}Z": text})
    file = SettingsFile(home)
    file.set("instructions", text)
    file.set("mcp.a", server)
    assert SettingsFile(home).current == Settings(instructions=text, mcp={"a": server})


def test_every_default_is_valid_and_can_be_written(home):
    file = SettingsFile(home)
    for info in describe_settings():
        assert file.set(info.key, info.default) == Settings()
        assert info.shape.about
    assert stat.S_IMODE(home.settings_file.stat().st_mode) == 0o600


def test_simultaneous_changes_are_all_kept(home):
    def add_rule(number):
        rule = ApprovalRule("/project", f"command{number}")
        files[number].update("rules", lambda settings: (*settings.rules, rule))
        files[number].set(f"providers.p{number}", ProviderConfig())

    files = [SettingsFile(home) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_rule, range(6)))
    merged = SettingsFile(home).current
    assert len(merged.rules) == len(merged.providers) == 6


def test_another_processs_change_is_noticed_once(home):
    file = opened(home, "thinking = 'low'")
    assert not file.reload_if_changed()
    SettingsFile(home).set("thinking", "off")
    assert file.reload_if_changed() and not file.reload_if_changed()
    assert file.current.thinking == "off"


@pytest.mark.parametrize("damaged", [b"a = 1\nthinking = low", b"\0" * 99, b"a = " + b"[" * 9999])
def test_a_damaged_file_stays_as_it_is_until_a_reset(home, damaged):
    file = opened(home, damaged)
    assert file.faults and SettingsFile(home).faults == file.faults
    with pytest.raises(MuxdeskError, match="config --reset"):
        file.set("thinking", "low")
    assert home.settings_file.read_bytes() == damaged
    assert file.reset().read_bytes() == damaged
    assert (file.current, file.faults, file.reset()) == (Settings(), [], None)


def test_a_typo_saved_while_running_keeps_the_settings_and_the_file(home):
    file = opened(home, WRITTEN)
    home.settings_file.write_text(typo := f"{WRITTEN}oops")
    assert file.reload_if_changed()
    assert file.current == READ
    assert "not valid TOML" in file.refusal and "line 14" in file.refusal
    with pytest.raises(MuxdeskError):
        file.set("thinking", "off")
    assert home.settings_file.read_text() == typo
    home.settings_file.write_text(WRITTEN)
    assert file.reload_if_changed() and not file.refusal


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("thinking = 'low'\nmodel = 'large'", 2),
        ("# Mine\nModle = 'work:large'", 2),
        ("default_model = 'work:large'", 1),
        ("llm = 'work:large'\n[providers.work]\nbase_url = 'http://127.0.0.1:1'", 1),
        ("[tools]\nmode = 'chat'", 2),
        ("model = 'a:b'\nMODEL = 'c:d'", 1),
        ("[appearance]\ntheme = 'dark'\n\nmodel = 'work:large'", 4),
        ("[general]\nmodel = 'work:large'", 2),
        ("[system1]\nmodel = 7", 2),
        ("instructions = '''\n[compaction]\nmodel = 1\n'''\n[compaction]\nmodel = 'x'", 6),
        ("[provider.anthropic]\nbase_url = 'http://a'", 1),
        ("[anthropic]\nbase_url = 'http://a'", 2),
        ("[providers.anthropic]\nbaseurl = 'http://a'", 2),
        ("[providers.anthropic]\nendpoint = 'http://a'", 2),
        ("[providers.'My.Host']\n\nbase_url = ['http://a']", 3),
        ("\nproviders = {a = {protocol = 'smoke'}}", 2),
        ("tools.access = 'chat only'", 1),
        ("access = 'chat'", 1),
        ("[tool]\naccess = 'chat'", 1),
        ("tools = 'chat'", 1),
        ("[[rules]]\nfolder = '/a'\nprefix = 'ls'\n[[rules]]\nfolder = '/a'", 4),
        ("[mcp.db]\ncommand = 'db'\nargs = '--read-only'", 3),
    ],
)
def test_a_mistake_about_where_prompts_go_or_what_may_run_is_a_fault(home, text, line):
    file = opened(home, text)
    with pytest.raises(MuxdeskError, match=f"settings.toml, line {line}: .*Nothing is sent"):
        file.check()
    with pytest.raises(MuxdeskError):
        file.update("rules", lambda settings: settings.rules)
    assert home.settings_file.read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        "appearance.zoom_percent = 900",
        "thinkng = 'low'",
        "[notes]\nmodel = 'the big one'\naccess = 'by badge'",
        "model = 'a:b'\nold_model = 'c:d'",
        "[providers.a]\nbase_url = 'http://a'\nmanual = 'http://b'",
        "[providers.openai2]\nbase_url = 'http://a'",
        "[providers.openapi]\nbase_url = 'http://a'\nprotocol = 'chat'",
    ],
)
def test_other_mistakes_hold_nothing_up(home, text):
    assert opened(home, text).faults == []


@pytest.mark.parametrize(
    ("name", "models", "withheld"),
    [
        ("antropic", "", ["anthropic"]),
        ("open-ai", "", ["openai"]),
        ("openapi", "model = 'openai:a'", ["openai"]),
        ("openapi", "model = 'openapi:a'", []),
        ("OpenApi", "system1.model = 'openapi:a'", []),
        ("openapi", "compaction.model = 'openapi:a'", []),
        ("openapi", "tools.subagent_model = 'openapi:a'", []),
    ],
)
def test_an_address_under_a_misspelt_vendor_holds_up_that_vendor(home, name, models, withheld):
    file = opened(home, f"{models}\n[providers.{name}]\nbase_url = 'http://a'")
    assert list(withheld_vendors(file.current)) == withheld
    assert file.faults == []
    assert sum("line 2: providers." in each for each in file.warnings) == len(withheld)


def test_an_mcp_server_with_a_mistake_is_left_out_whole(home):
    file = opened(home, "mcp.db = {command = 'db', args = '--read-only'}\nmcp.git.command = 'git'")
    assert list(file.current.mcp) == ["git"]
    assert file.set("mcp.db.args", "--read-only").mcp["db"].command == "db"


def test_a_faulty_value_can_be_mended_by_setting_it(home):
    file = opened(home, "model = 'large'")
    assert file.set("model", "work:large").model == "work:large"
    assert file.faults == []


def test_a_link_to_a_missing_file_is_a_fault(home, tmp_path):
    home.settings_file.symlink_to(tmp_path / "unmounted" / "settings.toml")
    assert "link to a file that is gone" in SettingsFile(home).refusal


def test_a_linked_file_stays_linked(home, tmp_path):
    (tmp_path / "dotfile.toml").write_text(WRITTEN)
    home.settings_file.symlink_to(tmp_path / "dotfile.toml")
    SettingsFile(home).set("thinking", "off")
    assert 'thinking = "off"' in (tmp_path / "dotfile.toml").read_text()


def test_a_file_that_cannot_be_read_is_named_and_not_replaced(home):
    home.settings_file.mkdir()
    file = SettingsFile(home)
    assert "Is a directory" in file.notices[0]
    with pytest.raises(MuxdeskError, match=r"settings\.toml"):
        file.set("thinking", "off")


def test_a_model_written_at_the_end_of_the_file_is_told_where_it_goes(home):
    home.create()
    home.settings_file.write_text("[providers.work]\nmodel = 'work:large'")
    assert "goes above the first [header]" in SettingsFile(home).refusal
