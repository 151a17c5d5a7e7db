import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from muxdesk.providers import tour
from tests.support.driving import all_named, choose, click, named, result_of, shown_text, until
from tests.support.launching import served


@pytest.fixture
def page(window):
    window.show_welcome()
    return window.welcome


def default_model(window):
    bridge = window.chats.bridge
    return result_of(bridge, bridge.service.sessions.defaults()).model


def paste(page, key):
    field = named(page, "API key")
    field.clear()
    QTest.keyClicks(field, key)
    QTest.keyClick(field, Qt.Key.Key_Return)


def test_the_page_opens_only_when_there_is_no_key(open_window, home, server, monkeypatch):
    home.settings_file.unlink()
    assert all_named(open_window(), "Welcome")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-x")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    window = open_window()
    assert not all_named(window, "Welcome")
    assert window.chat.composer.editor.hasFocus()


def test_a_key_is_kept_only_once_its_provider_accepts_it(window, page, server, home):
    server.required_key = "sk-proj-right"
    keys = served(window.chats.bridge).core.keys
    paste(page, "sk-proj-wrong")
    until(lambda: "401" in shown_text(page))
    assert keys.get("openai") is None

    paste(page, " sk-proj-right ")
    until(lambda: not page.isVisible())
    assert keys.get("openai") == "sk-proj-right"
    assert default_model(window).startswith("openai:")
    assert "no keyring" in shown_text(window)
    assert "sk-proj" not in home.settings_file.read_text()


def test_local_servers_are_found_when_asked(window, page, server):
    server.listings["llamacpp"] = [{"id": "tiny"}]
    assert not all_named(page, "Local model")
    click(named(page, "Find servers"))
    choose(named(page, "Local model"), "tiny")
    click(named(page, "Use this model"))
    until(lambda: not page.isVisible())
    assert default_model(window) == "llamacpp:tiny"


def test_ollama_downloads_a_model_with_progress(window, page, server):
    server.listings["ollama"] = []
    click(named(page, "Find servers"))
    QTest.keyClicks(named(page, "Model to download"), "qwen3")
    click(named(page, "Download"))
    values = []
    named(page, "Download progress").valueChanged.connect(values.append)
    until(lambda: not page.isVisible())
    assert values[-2:] == [500, 1000]
    assert default_model(window) == "ollama:qwen3:latest"


def test_a_failed_download_says_why(page, server):
    server.pull_events = [{"error": "pull model manifest: file does not exist"}]
    click(named(page, "Find servers"))
    QTest.keyClicks(named(page, "Model to download"), "nope")
    click(named(page, "Download"))
    until(lambda: "knows no model 'nope'" in shown_text(page))
    assert all_named(page, "Download")


def test_the_tour_opens_a_chat_that_says_it_is_scripted(window, page):
    click(named(page, "Take the tour"))
    until(lambda: window.chats.current.model == tour.MODEL)
    assert "scripted assistant" in shown_text(window)


def test_without_a_keyring_the_page_names_the_variable_that_keeps_a_key(page):
    QTest.keyClicks(named(page, "API key"), "sk-or-")
    until(lambda: "no keyring here" in shown_text(page))
    assert "Set OPENROUTER_API_KEY" in shown_text(page)
    assert "system's keyring" not in shown_text(page)


def test_with_a_keyring_the_page_says_that_the_key_goes_there(system_keyring, page):
    until(lambda: "kept in your system's keyring" in shown_text(page))
