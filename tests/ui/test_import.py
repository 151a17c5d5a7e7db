from PySide6.QtCore import Qt

from tests.support import foreign_chats as foreign
from tests.support.driving import all_named, click, named, shown_text, until
from tests.support.window_driver import answer_dialog, press, run_command, toast_with, type_text


def noisy_chat(folder):
    chat = foreign.Claude("noisy", cwd="/nowhere/other")
    chat.user("Why is it slow?")
    for _ in range(12):
        chat.command("make", "".join(f"Compiling module_{at}.c\n" for at in range(1200)))
    chat.reply(foreign.text("It compiles a lot."))
    foreign.write_lines(folder / "noisy.jsonl", chat.records)


def test_a_newcomer_without_a_key_imports_and_sees_the_saving(open_window, home, server):
    home.settings_file.unlink()
    noisy_chat(home.data.parent / ".claude/projects/-other")
    window = open_window()
    until(lambda: "Found in Claude Code." in shown_text(window))
    click(named(named(window, "Welcome"), "Import chats…"))
    click(named(window, "Import 1 chat"))
    click(named(toast_with(window, "Imported 1 chat."), "See savings"))
    click(named(named(window, "Local filter evidence"), "Try it on my chats"))
    click(named(window, "Replay"))
    until(lambda: "From 1 chat." in shown_text(window))
    figures = [each for each in shown_text(window).split("\n") if each.startswith("$")]
    assert figures and float(figures[-1][1:]) > 0
    assert not server.requests and not window.chats.current.model
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    window.chats.bridge.run(window.chats.bridge.service.config.current())
    until(lambda: window.chats.current.model == "openai:gpt-6-luna")


def test_chats_are_chosen_by_project_or_filter_or_come_from_a_file(window, home, tmp_path):
    projects = home.data.parent / ".claude/projects"
    noisy_chat(projects / "-other")
    foreign.claude_chat(projects / "-app")
    foreign.codex_chat(home.data.parent / ".codex")
    run_command(window, "Import chats…")
    named(window, "Import 3 chats")
    tree = named(window, "Chats to import")
    (other,) = tree.findItems("/nowhere/other", Qt.MatchFlag.MatchExactly)
    other.setCheckState(0, Qt.CheckState.Unchecked)
    named(window, "Import 2 chats")
    type_text("claude")
    press("Return")
    toast_with(window, "Imported 1 chat.")
    assert window.chats.current.title == "The build"
    assert sorted(each.title for each in window.chats.sessions.values()) == ["Count", "The build"]
    window.show_inspector("context")
    until(lambda: "In Claude Code it used" in shown_text(window) and "$12.50" in shown_text(window))

    run_command(window, "Import chats…")
    click(named(window, "From a file…"))
    answer_dialog(window, foreign.chatgpt_archive(tmp_path))
    until(lambda: len(window.chats.sessions) == 3)
    assert not all_named(window, "Chats to import")
