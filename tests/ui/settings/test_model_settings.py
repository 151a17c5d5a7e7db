"""The Models, Experiments and Compaction pages."""

import pytest

from tests.support.driver import CLAUDE, DEEPSEEK
from tests.support.driving import (
    all_named,
    choose,
    click,
    named,
    result_of,
    settle,
    shown_text,
    until,
)
from tests.support.forms import fill, says, stored


def levels_of(bridge, model):
    return list(result_of(bridge, bridge.service.config.facts(model)).levels)


def offered(dropdown):
    return [option.value for option in dropdown.options]


@pytest.fixture
def claude_session(pane, bridge):
    pane.show_session(result_of(bridge, bridge.service.sessions.create(model=CLAUDE)))
    pane.hide()
    pane.show()
    settle(bridge)


def test_turning_system1_on_reveals_its_model_and_suggests_a_cheap_one(pane, home, claude_session):
    pane.show_page("experiments")
    assert not all_named(pane, "System 1 Model")
    click(named(pane, "System 1"))
    picker = named(pane, "System 1 Model")
    assert picker.text() == "The chat's model"
    suggestion = named(pane, "Use the suggested model")
    until(lambda: not suggestion.size().isEmpty())
    click(suggestion)
    until(lambda: picker.text() == "Claude Haiku 5.5")
    assert not all_named(pane, "Use the suggested model")
    click(named(pane, "Advanced"))
    fill(pane, "Kept size", "1.5\r")
    until(lambda: stored(home).system1.max_kept_bytes == 1536)
    assert stored(home).experiments.system1
    assert stored(home).system1.model == picker.value


@pytest.mark.parametrize(
    ("page", "name", "inherited"),
    [("experiments", "System 1", []), ("compaction", "Compaction", [""])],
)
def test_reasoning_offers_only_what_its_own_model_supports(
    pane, bridge, home, claude_session, page, name, inherited
):
    result_of(bridge, bridge.service.config.set("experiments.system1", True))
    pane.show_page(page)
    reasoning = named(pane, f"{name} Reasoning")
    assert levels_of(bridge, CLAUDE) != levels_of(bridge, DEEPSEEK)
    until(lambda: offered(reasoning) == inherited + levels_of(bridge, CLAUDE))
    choose(named(pane, f"{name} Model"), "DeepSeek V4 Flash")
    until(lambda: offered(reasoning) == inherited + levels_of(bridge, DEEPSEEK))
    choose(reasoning, "High")
    table = "system1" if page == "experiments" else page
    until(lambda: getattr(stored(home), table).thinking == "high")
    assert (stored(home).model, stored(home).thinking) == ("", "medium")


def test_a_level_that_the_model_lacks_is_explained(pane):
    pane.show_page("models")
    choose(named(pane, "Default Model"), "DeepSeek V4 Flash")
    says(pane, "DeepSeek V4 Flash has no “Medium”")


def test_a_stored_model_of_a_removed_provider_is_flagged(pane, bridge):
    result_of(bridge, bridge.service.config.set("compaction.model", "gone:model"))
    pane.show_page("compaction")
    says(pane, "There is no provider 'gone'")


def test_a_typed_model_is_listed_until_it_is_removed(pane, home):
    pane.show_page("models")
    fill(pane, "Add a model", "nowhere:x\r")
    says(pane, "There is no provider 'nowhere'")
    fill(pane, "Add a model", " Ollama:mine:7b\r")
    remove = named(pane, "Remove ollama:mine:7b")
    assert stored(home).providers["ollama"].models == ("mine:7b",)
    click(remove)
    until(lambda: "mine:7b" not in shown_text(pane))
    assert stored(home).providers["ollama"].base_url


def test_refresh_applies_overridden_facts(pane, home):
    pane.show_page("models")
    fill(pane, "Search models", "V4 flash")
    says(pane, DEEPSEEK)
    assert CLAUDE not in shown_text(pane)
    home.model_overrides.write_text(f'[[model]]\nmatch = "{DEEPSEEK}"\ncontext_window = 77000\n')
    click(named(pane, "Refresh"))
    says(pane, "77k")


def test_a_search_model_that_cannot_search_is_pointed_out(pane, bridge):
    pane.show_page("tools")
    result_of(bridge, bridge.service.config.set("search.model", DEEPSEEK))
    until(lambda: "cannot search" in shown_text(pane))
