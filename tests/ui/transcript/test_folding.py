import random
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from muxdesk.conversation.outputs import FileChange, Filtering
from muxdesk.conversation.parts import Reasoning
from muxdesk.conversation.usage import Usage
from muxdesk.ui.transcript.branch import MAX_LOADED, PAGE
from tests.support.driving import named, until
from tests.support.launching import served
from tests.support.strict_server import Answer, Call
from tests.support.transcript import (
    click_control,
    control_names,
    rect_of,
    visible_text,
    wait_for_text,
    wheel,
)
from tests.support.transcript_chat import call, numbered, reply, result, user

CONTROL = Qt.KeyboardModifier.ControlModifier


def step(name="bash", content="", thought="", outcome=None, **arguments):
    asked = reply(*([Reasoning(thought)] if thought else []), call("a", name, **arguments))
    return [asked, result("a", content, name, **(outcome or {}))]


def ran(script, content="", exit_code=0, **outcome):
    outcome = {"exit_code": exit_code, "log_id": f"log_{script}", "seconds": 0.02, **outcome}
    return step("bash", content, f"Why {script}", outcome, script=script)


def commands(count, failing=()):
    return [m for n in range(count) for m in ran(f"c{n}", f"out{n}.", int(n in failing))]


def lines(chat):
    return visible_text(chat.view).splitlines()


def audit():
    cut = Filtering("log_make", "ranker", "", 1, 4120, ((1, 31),), 0, 0)
    edit = FileChange("a.py", "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n", "0", "1")
    return [
        *step("todo_write"),
        *(each for path in "aba" for each in step("file_read", thought="Hm", path=path)),
        *ran("make", outputs=(cut,)),
        *step("todo_write"),
        *ran("pytest", exit_code=1),
        *step(script="rm -r x", outcome={"status": "denied"}),
        *step("file_edit", path="a.py", outcome={"change": edit}),
        reply(Reasoning("So"), "The answer."),
    ]


def test_a_run_is_one_line_with_its_failures_denials_edits_and_cuts_in_view(chat):
    chat.open(audit())
    assert lines(chat)[:-1] == [
        "Read 2 files, ran 2 commands, edited 1 file  local filter kept 31 of 4,120 lines",
        "Bash  pytest  exit 1",
        "Bash  rm -r x  denied",
        "Edit  a.py  +1  −1",
        "The answer.",
    ]


def test_a_log_is_two_clicks_away_and_opening_moves_nothing_above(chat):
    chat.open([*numbered(21), *audit()])
    asked, before = [], rect_of(chat.view, "message 20.")
    chat.view.log_requested.connect(lambda log_id, _: asked.append(log_id))
    click_control(chat.view, "Expand steps*")
    assert rect_of(chat.view, "message 20.") == before
    wheel(chat.view, 9)
    assert "Bash  make  local filter kept 31 of 4,120 lines" in lines(chat)
    assert "to-do" not in visible_text(chat.view)
    click_control(chat.view, "Open full log", 0)
    assert asked == ["log_make"]


def test_words_and_steering_end_a_run_and_a_lone_call_keeps_its_row(chat):
    said = reply("Next.", call("a", script="lone"))
    chat.open([*commands(2), said, result("a", ""), user("Also"), *commands(3)])
    shown = [line for line in lines(chat) if ":" not in line]
    assert shown == ["Ran 2 commands", "Next.", "Bash  lone", "Also", "Ran 3 commands"]


@pytest.mark.parametrize("depth", [None, 0, 7 * PAGE + 1])
def test_a_run_longer_than_memory_is_counted_whole_from_anywhere(chat, depth):
    failing = range(5, 300, 21)
    chat.id = chat.create([user("Go"), *commands(300, failing), reply("Done.")])
    chat.view.resize(820, 900)
    chat.view.show_session(chat.id, depth)
    wait_for_text(chat.view, "Done.")
    chat.settle()
    assert "Ran 300 commands" in lines(chat)
    assert [n for n in range(300) if f"Bash  c{n}  exit 1" in lines(chat)] == [*failing]


def test_a_folded_run_is_not_loaded_until_find_leads_into_it(chat):
    chat.open([user("Go"), *commands(300), reply("Done.")])
    wait_for_text(chat.view, "Ran 300 commands")
    assert len(chat.surface.state.branch.entries) < MAX_LOADED / 2
    for text in ("out150.", "Why c77"):
        chat.view.show_find(text)
        until(lambda text=text: rect_of(chat.view, text))
        assert named(chat.view, "Matches").text() == "1 of 1"
    assert "c149" not in visible_text(chat.view)
    chat.press(Qt.Key.Key_Escape)
    chat.press(Qt.Key.Key_A, CONTROL)
    chat.press(Qt.Key.Key_C, CONTROL)
    copied = QApplication.clipboard().text()
    assert copied.split("\n\n") == ["Go", "Why c77", "c150", "out150.", "Done."]
    click_control(chat.view, "Expand steps*")
    click_control(chat.view, "Collapse steps*")
    assert "out150." not in visible_text(chat.view)


@pytest.mark.parametrize("text", ["out60.", "words that the row does not show"])
def test_a_search_hit_comes_out_of_its_fold(chat, text):
    chat.id = chat.create([user("Go"), *commands(150), reply("Done.")])
    chat.view.show_session(chat.id, 122, text)
    wait_for_text(chat.view, "Ran 150 commands")
    chat.settle()
    assert "Bash  c60" in lines(chat)
    assert ("out60." in lines(chat)) == (text == "out60.")


def test_the_keyboard_opens_and_closes_a_run(chat):
    chat.open(commands(3))
    chat.surface.setFocus()
    chat.press(Qt.Key.Key_Tab)
    chat.press(Qt.Key.Key_Return)
    assert "Bash  c1" in lines(chat)
    chat.press(Qt.Key.Key_Space)
    assert lines(chat) == ["Ran 3 commands"]


def gated(chat, server):
    """Two commands that end at once, then one that waits for the returned file."""
    scripts = ("echo 1", "echo 2", "until [ -e go ]; do sleep 0.02; done", "echo 4", "echo 5")
    server.script(*(Answer(calls=[Call("bash", {"script": each})]) for each in scripts))
    chat.open(numbered(20))
    chat.send()
    until(lambda: "Send to background" in control_names(chat.view) and "until" in lines(chat)[-1])
    return chat.folder / "go"


def test_what_runs_stays_out_and_folds_when_it_is_done(chat, server):
    gate = gated(chat, server)
    assert lines(chat)[-2] == "Ran 2 commands  echo 2"
    gate.touch()
    chat.finish()
    assert lines(chat)[-3:-1] == ["Ran 5 commands", "ok"]


def test_nothing_folds_under_someone_who_has_scrolled_up(chat, server):
    gate = gated(chat, server)
    chat.surface.scroll_by(-8)
    chat.settle()
    before = rect_of(chat.view, "Hello")
    gate.touch()
    chat.finish()
    assert rect_of(chat.view, "Hello") == before
    assert any(line.startswith("Bash  until") for line in lines(chat))


def test_a_turn_ends_with_the_totals_of_all_its_requests(chat):
    each = Usage(1000, output_tokens=100, cost=0.01, seconds=2)
    child = chat.create()
    served(chat.bridge).core.store.add_usage(child, "main", Usage(20_000, cost=0.25))
    side = Filtering("log", "system1", "", 1, 9, ((1, 1),), 0, 0, usage=Usage(800, cost=0.03))
    turn = [
        *commands(99),
        *ran("make", outputs=(side,)),
        *step("task", outcome={"details": {"chat": child}}),
        reply("Done."),
    ]
    turn = [replace(m, usage=each) if m.role == "assistant" else m for m in turn]
    chat.open([user("One"), reply("First.", usage=each), user("Two"), *turn])
    wait_for_text(chat.view, "Done.\n133k tokens  ·  $1.30  ·  3 min 24 s")
    assert "First.\n1.1k tokens  ·  $0.0100  ·  2 s" in visible_text(chat.view)


@pytest.mark.parametrize("seed", range(3))
def test_scrolling_through_any_chat_meets_every_failure_and_every_word(chat, seed):
    chance, messages, wanted = random.Random(seed), [], set()
    for n in range(330):
        kind = chance.choices(["user", "words", "failure", "quiet"], [1, 2, 4, 70])[0]
        if kind in ("user", "words"):
            messages.append((user if kind == "user" else reply)(f"said {n}."))
            wanted.add(f"said {n}.")
        else:
            messages += ran(f"c{n}", exit_code=int(kind == "failure"))
            wanted |= {f"Bash  c{n}  exit 1"} if kind == "failure" else set()
    chat.open(messages)
    for _ in range(40):
        chat.settle()
        wanted -= set(lines(chat))
        wheel(chat.view, -2)
    assert not wanted
