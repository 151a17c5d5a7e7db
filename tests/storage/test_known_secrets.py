import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.known_secrets import known_secrets, mcp_only_variables
from muxdesk.storage.settings import Settings
from tests.support.made_up_secrets import noise

VALUE = "v-" + noise(14)


def with_server(**config):
    return Settings(mcp={"docs": McpServerConfig(**config)})


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        (with_server(env={"API_KEY": VALUE}), "API_KEY"),
        (with_server(headers={"Authorization": f"Bearer {VALUE}"}), "Authorization"),
        (with_server(args=("--api-key", VALUE)), "api-key"),
        (with_server(args=("-v", f"--token={VALUE}")), "token"),
        (with_server(args=("--header", f"Authorization: Bearer {VALUE}")), "Authorization"),
        (with_server(args=(f"postgres://me:{VALUE}@db/app",)), "password"),
        (with_server(url=f"https://example.com/mcp?a=1&apiKey={VALUE}"), "apiKey"),
        (Settings(providers={"work": ProviderConfig(headers={"X-Key": VALUE})}), "X-Key"),
    ],
)
def test_a_secret_written_into_the_settings_is_known(settings, name):
    assert known_secrets(settings)[VALUE] == name


def test_a_variable_is_a_secret_by_its_name_its_use_or_its_looks(monkeypatch):
    secret = {"DOCS_PAT": noise(9), "DOCS": noise(10), "ODD": noise(31) + "1"}
    plain = {"REGION": "us-east-1", "CREDENTIALS": "/etc/docs/key.json", "PROJECT": "my-project-1"}
    for name, value in {**secret, **plain, "WORK": noise(11)}.items():
        monkeypatch.setenv(name, value)
    server = McpServerConfig(
        args=tuple(f"${{{name}}}" for name in ("DOCS_PAT", "ODD", "HOME", *plain)),
        headers={"Authorization": "Bearer ${env:DOCS}"},
    )
    settings = Settings(mcp={"docs": server}, providers={"w": ProviderConfig(api_key_env="WORK")})
    assert mcp_only_variables(settings) == set(secret)
    known = set(known_secrets(settings).values())
    assert known >= {*secret, "WORK"} and not known & {*plain, "HOME"}


@pytest.mark.parametrize("value", ["ollama", "postgres", "not-needed", "/run/secrets/db", "100000"])
def test_a_value_that_is_also_ordinary_text_is_left_alone(monkeypatch, value):
    monkeypatch.setenv("DB_PASSWORD", value)
    assert value not in known_secrets(Settings())


def test_other_common_names_of_secrets_are_known_and_fingerprints_are_not(monkeypatch):
    secret = ("GH_PAT", "SMTP_PASS", "MYSQL_PWD", "SECRET_KEY_BASE", "AZURE_OPENAI_KEY")
    plain = ("CACHE_KEY", "STRIPE_PUBLISHABLE_KEY", "OLDPWD", "BYPASS")
    for name in (*secret, *plain):
        monkeypatch.setenv(name, "aZ1" + noise(30, name))
    monkeypatch.setenv("GPG_KEY", noise(40, alphabet="0123456789ABCDEF"))
    known = set(known_secrets(Settings()).values())
    assert known >= set(secret) and not known & {*plain, "GPG_KEY"}
