"""A mistake in settings.toml sends nothing anywhere, and no command moves the file unasked."""

import pytest

from tests.support.sample_session import add_chain
from tests.support.strict_server import Answer

MODEL = "deepseek:deepseek-v4-flash"
MISTAKES = (f'model = "{MODEL}"\nthinking = high', f'# Mine\nmodle = "{MODEL}"')


@pytest.fixture(params=MISTAKES, ids=("syntax", "misspelt"))
def written(request, home, server, monkeypatch):
    """With another vendor at hand, which the defaults would pick."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.providers()["anthropic"].base_url)
    server.write_settings(home, request.param)
    return home.settings_file.read_bytes()


def test_no_command_sends_anything_or_moves_the_file(written, muxdesk, server, home, store):
    session_id = add_chain(store, ["question", "answer"] * 2)
    sending = [("run", "hi"), ("run", "hi", "--session", session_id), ("compact", session_id)]
    for arguments in [*sending, ("doctor",), ("filter", "--system1-model", MODEL)]:
        ran = muxdesk(*arguments)
        assert ran.code == 1
        assert (ran.out + ran.err).count("line 2") == 1
    for arguments in [("config",), ("config", "model"), ("sessions",), ("export", session_id)]:
        muxdesk(*arguments)
    assert server.connections == 0
    assert home.settings_file.read_bytes() == written
    assert [len(store.branch(each.id)) for each in store.sessions()] == [4]


def test_a_reset_keeps_the_file_and_lets_the_defaults_apply(written, muxdesk, server, home):
    reset = muxdesk("config", "--reset")
    (kept,) = home.config.glob("settings.toml.before-reset-*")
    assert kept.read_bytes() == written and kept.name in reset.err
    server.script(Answer("Hello."))
    assert muxdesk("run", "hi").out == "Hello.\n"


def test_one_key_can_be_described_and_reset(muxdesk):
    muxdesk("config", "appearance.zoom_percent", "150")
    described = muxdesk("config", "--describe", "appearance.zoom_percent").out
    assert "from 70 to 200. Default: 100\n  Zoom." in described
    assert muxdesk("config", "--reset", "appearance.zoom_percent").code == 0
    assert muxdesk("config", "appearance.zoom_percent").out == "100\n"


@pytest.mark.parametrize("command", ["sessions", "doctor"])
def test_a_command_that_reads_leaves_a_damaged_database_in_place(muxdesk, home, command):
    home.database.write_bytes(rubbish := b"not a database" * 100)
    ran = muxdesk(command)
    assert "is damaged" in ran.out + ran.err
    assert home.database.read_bytes() == rubbish
