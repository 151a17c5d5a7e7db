"""What the window takes from the user's shell, and from other tools' files."""

import os

from tests.support.driving import click, named, settle, until
from tests.support.window_driver import chat, enter, finish_turn, press, run_command, type_text


def test_a_key_in_bashrc_is_used_and_a_slow_shell_does_not_hold_up_the_next_launch(
    bashrc, open_window, home, server, monkeypatch
):
    home.settings_file.write_text("")
    bashrc.write_text(f"export ANTHROPIC_API_KEY=from-the-shell ANTHROPIC_BASE_URL={server.url}")
    window = open_window()
    chat(window, "hello")
    assert [request.key for request in server.requests] == ["from-the-shell"]

    monkeypatch.setattr("muxdesk.shell.start_up._answers", {})
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        del os.environ[name]
    bashrc.write_text(f"until [ -e ~/go ]; do sleep 0.05; done; {bashrc.read_text()}")
    window = open_window()
    try:
        until(lambda: window.chat.composer.isVisible() and window.chats.defaults.model)
        window.chat.composer.editor.set_text("again")
        window.chat.composer.submit()
        until(lambda: window.chats.activity == "running")
    finally:
        bashrc.with_name("go").touch()
    finish_turn(window)
    assert [request.key for request in server.requests] == ["from-the-shell"] * 2


def test_skills_and_commands_are_in_the_header_the_slash_list_and_the_palette(
    window, server, tmp_path
):
    for name, text in {
        "AGENTS.md": "@gone.md",
        ".claude/commands/git/tidy.md": "TIDY $ARGUMENTS",
        ".claude/commands/compact.md": "MY-COMPACT",
        ".agents/skills/ship/SKILL.md": "---\ndescription: Ships\n---\nSHIP",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    enter(window, f"/folder {tmp_path}")
    until(lambda: "ship" in window.commands.by_slash_name)
    click(window.chat.setup.instructions)
    options = named(window, "Loaded instructions").options
    labels = ["AGENTS.md", "gone.md", "/ship", "/compact", "/git:tidy"]
    assert [option.label for option in options] == labels
    assert "does not exist" in options[1].about
    press("Esc")

    enter(window, "/tid")
    type_text("a.py")
    assert window.chat.composer.editor.text == "/git:tidy a.py"
    press("Return")
    settle(window.chats.bridge)
    finish_turn(window)
    run_command(window, "Command: compact")
    assert window.chat.composer.editor.text == "/skill:compact "
    chat(window, "now")
    assert all(text in str(server.requests[-1].body) for text in ("TIDY a.py", "MY-COMPACT"))
