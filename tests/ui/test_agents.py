import json

from tests.support.driving import all_named, choose, click, named, pick, settle, shown_text, until
from tests.support.fixtures_agents import steps
from tests.support.window_driver import allow, chat, enter, finish_turn, press, type_text


def set_up(home, small_agent):
    table = "\n".join(f"{key} = {json.dumps(x)}" for key, x in small_agent.config().items())
    with home.settings_file.open("a") as settings:
        settings.write(f"\n[agents.small]\n{table}\n[agents.absent]\ncommand = 'no-such-agent'\n")


def test_an_agent_is_chosen_and_used_like_a_model(home, server, small_agent, open_window):
    set_up(home, small_agent)
    window = open_window()
    composer = window.chat.composer
    window.show_welcome()
    until(lambda: named(window.welcome, "Agent").options)
    choose(named(window.welcome, "Agent"), "absent")
    assert "'no-such-agent', was not found" in shown_text(window.welcome)
    choose(named(window.welcome, "Agent"), "small")
    click(named(window.welcome, "Use this agent"))
    until(lambda: window.chats.current.model == "agent:small" and composer.isVisible())

    click(composer.model)
    type_text("agent:small")
    pick(window, "small · Large")
    until(lambda: window.chats.current.model == "agent:small:large")
    settle(window.chats.bridge)
    click(until(lambda: all_named(composer, "Agent's options"))[0])
    pick(window, "Speed: Fast")
    enter(window, steps(["write", "a.txt", "new\n"]))
    until(lambda: all_named(window, "Allow"))
    allow(window)
    finish_turn(window)
    chosen = [small_agent.prompt[name] for name in ("model", "speed", "mode")]
    assert chosen == ["large", "fast", "default"]
    assert (home.scratch(window.chats.current_id) / "a.txt").read_text() == "new\n"

    assert "tidy" in window.commands.by_slash_name
    chat(window, "/tidy up")
    assert small_agent.prompt["text"] == "/tidy up"
    window.show_inspector("context")
    until(lambda: "keeps its own context: 2" in shown_text(window.inspector))
    assert not all_named(window, "Compact") and not all_named(window, "What the model sees")

    enter(window, steps(["hang"]))
    enter(window, "Later")
    assert [each.kind for each in window.chats.live.queue] == ["message"]
    press("Esc")
    finish_turn(window)

    window.chats.change(model="openai:gpt-6-luna")
    until(lambda: not all_named(composer, "Agent's options"))
    assert "tidy" not in window.commands.by_slash_name

    window.show_settings("providers")
    click(until(lambda: all_named(window, "Check absent"))[0])
    until(lambda: "agents.absent.command" in shown_text(window))
