"""Keeps every test away from the user's home, keyring and network."""

import os
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from muxdesk.base.home import Home

pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("support/fixtures_*.py"))
]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
_UNSET_PREFIXES = ("XDG_", "OLLAMA_", "LLAMA_ARG_", "CODEX_", "CLAUDE_CONFIG_", "DIRENV_")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The test's own MUXDESK_HOME, beside its own empty HOME."""
    user = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        inherited = name.upper().endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN", "_PROXY"))
        if (inherited and not name.startswith("MUXDESK_LIVE_")) or name.startswith(_UNSET_PREFIXES):
            monkeypatch.delenv(name)
    # Left unset, `notify-send` would look for the user's bus through the display.
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(user))
    monkeypatch.setenv("MUXDESK_HOME", str(user / "muxdesk"))
    created = Home.from_environment()
    created.create()
    return created


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    """A look-up of any other host fails, and so does the test that made it."""
    look_up, strangers = socket.getaddrinfo, []

    def guarded(host, *rest, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name not in (None, "localhost", "127.0.0.1", "::1"):
            strangers.append(name)
            raise socket.gaierror(socket.EAI_NONAME, "Tests stay on loopback")
        return look_up(host, *rest, **options)

    if request.node.get_closest_marker("live") is None:
        monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not strangers


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Tests log lone surrogates on purpose, and xdist crashes on a report that holds one."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report
