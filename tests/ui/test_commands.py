import inspect

from muxdesk.ui.command_registry import SUBJECTS, Command, Slash
from muxdesk.ui.commands import BUILT_IN
from tests.support.window_driver import enter, press, run_command, toast_with, type_text


def test_ids_titles_and_slash_names_are_distinct():
    slash_names = [each.slash.name for each in BUILT_IN if each.slash]
    for names in ([each.id for each in BUILT_IN], [each.title for each in BUILT_IN], slash_names):
        assert len(names) == len(set(names)) > 5


def test_menus_follow_the_declarations_with_a_line_between_groups(window):
    menus = {each.text(): each.menu() for each in window.menuBar().actions()}
    assert len([each for each in menus["Chat"].actions() if each.text()]) <= 18
    assert list(menus) == ["File", "Edit", "View", "Go", "Chat", "Project", "Help"]
    assert [each.text() for each in menus["File"].actions()][:4] == [
        "New chat",
        "Open folder…",
        "Open folder on a host…",
        "",
    ]


def test_provided_commands_join_the_composer_and_palette_but_replace_no_built_in_one(window):
    ran = []

    def skill(name):
        slash = Slash(name, "A skill", "[words]")
        return Command(f"skill:{name}", name, "book", lambda words: ran.append(words), slash=slash)

    window.commands.provide("skills", [skill("fix-ci"), skill("rename")])
    type_text("/fix-")
    press("Tab")
    enter(window, "the flaky one")
    run_command(window, "fix-ci")
    enter(window, "/rename Mine")
    assert ran == ["the flaky one", ""]
    assert window.chats.current.title == "Mine"
    window.commands.provide("skills", [])
    assert "fix-ci" not in window.commands.by_slash_name


def test_a_command_that_needs_a_message_says_so_and_gives_its_words_back(window):
    enter(window, "/compact the parser")
    toast_with(window, "Send a message first")
    assert window.chat.composer.editor.text == "/compact the parser"


def test_a_command_gets_what_its_parameters_say(window):
    for command in BUILT_IN:
        parameters = list(inspect.signature(command.action).parameters.values())
        if command.slash and command.slash.argument:
            assert parameters.pop().name not in SUBJECTS, command.id
        for test in filter(None, (command.checked, command.applies)):
            parameters += inspect.signature(test).parameters.values()
        for each in parameters:
            given = [kind.__name__ for kind in type(SUBJECTS[each.name](window)).__mro__]
            wanted = getattr(each.annotation, "__name__", each.annotation)
            assert wanted in given or (each.name, wanted) == ("pages", "Pages"), command.id
