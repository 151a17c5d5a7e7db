"""Several chats at work: their marks, their places, their worktrees and their titles."""

import time

import pytest

from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import SearchHit, Session
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.ui.sessions.delegate import _hit_lines
from muxdesk.ui.sessions.rows import Places
from tests.support.driver import CLAUDE
from tests.support.driving import result_of, settle, until
from tests.support.made_up_secrets import github_token
from tests.support.repositories import commit, git, make_repository
from tests.support.strict_server import Answer, Call, Gate
from tests.support.window_driver import chat, listed, press, store_chat, toast_with

GITHUB = github_token()
REQUEST = "The checkout page has been getting slower for weeks, see what you can do"


def run_turn(window, server, chat_id, *answers, wait=True):
    bridge = window.chats.bridge
    server.script(*answers)
    result_of(bridge, bridge.service.chat.send(chat_id, [Text("Go")]))
    if wait:
        result_of(bridge, bridge.service.chat.wait(chat_id))


def test_rows_keep_their_place_and_one_key_visits_those_in_need(open_window, home, server):
    names = ("Asks", "Plans", "Fails", "Ends", "Idle")
    ids = {
        name: store_chat(home, name, access="plan" if name == "Plans" else "ask") for name in names
    }
    window = open_window()
    run_turn(window, server, ids["Ends"], Answer("Done."))
    run_turn(window, server, ids["Fails"], Answer(stop="refusal"))
    run_turn(window, server, ids["Plans"], Answer("# Plan\n1. This\n2. That"))
    run_turn(
        window, server, ids["Asks"], Answer(calls=[Call("bash", {"script": "rm x"})]), wait=False
    )
    rows = ["Idle", "Ends, done", "Fails, failed", "Plans, needs you", "Asks, needs you"]
    until(lambda: listed(window)[1:] == rows)
    visited = []
    for _ in range(4):
        press("Ctrl+Shift+J")
        settle(window.chats.bridge)
        visited.append(window.chats.current.title)
    assert visited == ["Fails", "Plans", "Asks", "Plans"]
    window = open_window()
    assert {"Fails, failed", "Plans, needs you", "Ends, done"} < set(listed(window))
    run_turn(window, server, ids["Fails"], Answer("Better."))
    assert "Fails, done" in listed(window)


def test_a_turn_that_died_with_the_app_shows_as_failed(open_window, home):
    store_chat(home, "Cut off", outcome="running")
    window = open_window()
    until(lambda: listed(window) == ["Chats", "Cut off, failed"])
    press("Ctrl+Shift+J")
    press("Ctrl+Shift+J")
    toast_with(window, "No other chat needs you")


def test_a_chat_moves_up_only_when_it_is_taken_up_after_a_day():
    places, now = Places(), time.time()
    assert places(Session("a:b", id="a", updated_at=5)) == 5
    assert places(Session("a:b", id="a", updated_at=now)) == 5
    assert places(Session("a:b", id="a", updated_at=now, outcome="running")) == now
    assert places(Session("a:b", id="a", updated_at=now + 60, outcome="running")) == now


def test_a_worktree_is_not_folded_away_until_it_is_merged(open_window, home, tmp_path):
    repo = make_repository(tmp_path.resolve() / "repo", {"a": "1\n"})
    store_chat(home, "Elsewhere")
    bridge = open_window().chats.bridge
    create = bridge.service.sessions.create(folder=str(repo), title="Tag", worktree="clean")
    tree = result_of(bridge, create).folder
    commit(type(repo)(tree), {"a": "2\n3\n"})
    for number in range(10):
        store_chat(home, f"Newer {number}", folder=str(repo))
    window = open_window()
    until(lambda: listed(window)[9:11] == ["Tag, muxdesk/tag, +2 −1 not merged", "Show 2 more"])
    git(repo, "merge", "muxdesk/tag")
    until(lambda: listed(window)[9] == "Show 3 more")


def test_a_hit_shows_three_lines_with_its_match_in_the_first_two(theme):
    text = "word " * 12 + "NEEDLE" + " more" * 30
    lines = _hit_lines(SearchHit("", "", "", 0, text, (60, 66)), 120)
    assert len(lines) == 3 and "NEEDLE" in lines[1][1]
    assert all(text.startswith(line, start) for start, line in lines)


def answer_titles(server, answer):
    server.respond_with(lambda got: answer if "Write a title" in got.system else None)


def test_the_providers_cheap_model_writes_the_title_from_masked_text(window, home, server):
    SettingsFile(home).set("appearance.titles", "model")
    answer_titles(server, Answer('"Checkout speed."'))
    window.chats.change(model=CLAUDE)
    chat(window, f"{REQUEST} with {GITHUB}")
    until(lambda: window.chats.current.title == "Checkout speed")
    chat(window, "And the basket page, which is just as slow")
    (asked,) = [each for each in server.requests if "Write a title" in each.system]
    assert "checkout page" in str(asked.body) and GITHUB not in str(asked.body)
    bridge = window.chats.bridge
    models = {each.name for each in result_of(bridge, bridge.service.usage.report(None)).by_model}
    assert models == {CLAUDE, "anthropic:claude-haiku-5-5"}


def test_a_title_of_the_users_is_never_replaced(window, home, server):
    SettingsFile(home).set("appearance.titles", "model")
    answer_titles(server, Answer("A title in pieces, slowly", gate=(gate := Gate())))
    bridge = window.chats.bridge
    started = bridge.service.chat.start(Session(CLAUDE), [Text(REQUEST)])
    chat_id = result_of(bridge, started).id
    until(gate.reached.is_set)
    result_of(bridge, bridge.service.sessions.update(chat_id, title="Mine"))
    gate.open()
    settle(bridge)
    assert window.chats.sessions[chat_id].title == "Mine"


@pytest.mark.parametrize(
    ("choice", "answer", "requests"),
    [
        ("auto", Answer("Unasked"), 1),
        ("local", Answer("Unasked"), 1),
        ("model", Answer("Sure!\nFirst, I will"), 2),
        ("model", Answer("No", stop="refusal"), 2),
    ],
)
def test_the_local_title_stays_otherwise(window, home, server, choice, answer, requests):
    SettingsFile(home).set("appearance.titles", choice)
    answer_titles(server, answer)
    window.chats.change(model=CLAUDE)
    chat(window, REQUEST)
    assert window.chats.current.title.startswith("The checkout page has been")
    assert len(server.requests) == requests and not window.toasts.shown
