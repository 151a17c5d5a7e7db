import re

from PySide6.QtGui import QDesktopServices

from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.usage import Usage
from muxdesk.ui.transcript.branch import PAGE
from tests.support.strict_server import Answer, Call
from tests.support.transcript import click_control, visible_text, wait_for_text
from tests.support.transcript_chat import call, numbered, reply, result, user


def filtering(log_id, kept, total, failure=None):
    return Filtering(log_id, "ranker", "", 1, total, ((1, kept),), 0, 0, failure=failure)


def logs_asked_for(chat):
    asked = []
    chat.view.log_requested.connect(lambda *arguments: asked.append(arguments))
    return asked


def test_a_row_sums_the_call_up_and_opens_into_what_the_model_saw(chat):
    outputs = (filtering("log_1", 31, 4120, "It timed out."),)
    answer = result("a", "seen <b>", exit_code=2, seconds=4.2, log_id="log_1", outputs=outputs)
    chat.open([reply(call("a", script="make\nmake test", display_name="Build")), answer])
    assert visible_text(chat.view).splitlines() == [
        "Build  make ↵ make test  local filter kept 31 of 4,120 lines  "
        "System 1 failed  exit 2  4.2 s",
    ]
    asked = logs_asked_for(chat)
    click_control(chat.view, "Open full log")
    assert asked == [("log_1", answer.results[0])]
    click_control(chat.view, "Expand Build*")
    assert "make\nmake test\nWhat the model saw  Full log\nseen <b>" in visible_text(chat.view)


def test_each_output_of_one_result_has_its_own_log(chat):
    outputs = (filtering("log_1", 3, 400), filtering("log_2", 5, 5))
    chat.open([reply(call("a", "task_await")), result("a", "", "task_await", outputs=outputs)])
    asked = logs_asked_for(chat)
    click_control(chat.view, "Open full log log_2")
    click_control(chat.view, "Open full log log_1")
    assert [log_id for log_id, _ in asked] == ["log_2", "log_1"]


def test_results_find_their_calls_out_of_order_and_when_ids_repeat(chat):
    chat.open(
        [
            reply(call("0", script="one"), call("1", script="two")),
            result("1", "", exit_code=2),
            result("0", "", exit_code=1),
            reply(call("0", script="lost")),
            reply(call("0", script="three"), call("0", script="four")),
            result("0", "", exit_code=3),
            result("0", "", exit_code=4),
            result("orphan", "", "file_read", status="error"),
        ]
    )
    assert visible_text(chat.view).splitlines() == [
        "Bash  one  exit 1",
        "Bash  two  exit 2",
        "Bash  lost  no result",
        "Bash  three  exit 3",
        "Bash  four  exit 4",
        "Read  failed",
    ]


def test_a_call_and_its_result_pair_up_across_a_page_edge(chat):
    edge = [reply(call("a", script="edge")), result("a", "", exit_code=7)]
    session_id = chat.create([*numbered(PAGE - 1), *edge, *numbered(3 * PAGE)])
    for depth in (PAGE // 2, PAGE):
        chat.view.show_session(session_id, depth)
        chat.settle()
    assert "Bash  edge  exit 7" in visible_text(chat.view)


def test_arguments_that_were_cut_off_are_shown_as_they_came(chat):
    chat.open([user("go"), reply(ToolCall("a", "bash", '{"script": "echo \\"hi'), stop="length")])
    assert 'Bash  echo "hi  no result\nCut off' in visible_text(chat.view)
    click_control(chat.view, "Expand Bash*")
    assert '{"script": "echo \\"hi' in visible_text(chat.view)


def test_a_running_command_shows_its_tail_and_can_go_to_the_background(chat, server):
    server.script(Answer(calls=[Call("bash", {"script": "seq 101 120; sleep 600"})]))
    chat.open()
    chat.send()
    wait_for_text(chat.view, "119\n120")
    click_control(chat.view, "Send to background")
    chat.finish()
    (job,) = chat.run(chat.service.jobs.list(chat.id))
    assert (job.status, job.background) == ("running", True)
    assert "sleep 600  background" in visible_text(chat.view)


def test_a_written_file_is_one_row_whose_diff_is_a_click_away(chat, server):
    content = "".join(f"line {number}\n" for number in range(1, 21))
    server.script(Answer(calls=[Call("file_write", {"path": "a.txt", "content": content})]))
    chat.view.resize(820, 900)
    chat.open()
    chat.say()
    assert re.search(r"Write  a.txt  \+20  −0.*\nok", visible_text(chat.view))
    click_control(chat.view, "Expand Write*")
    assert "line 20" in visible_text(chat.view)


def test_a_search_links_its_web_sources_and_its_cost_is_the_turns(chat, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    sources = [
        {"url": "file:///etc/passwd", "title": "Not the web"},
        {"url": "https://ex\u0430mple.com/", "title": "<b>[a](b)</b>"},
        *({"url": f"https://a.example/{n}", "title": f"Page {n}"} for n in range(4)),
        "junk",
    ]
    found = result("a", "", "web_search", details={"sources": sources}, usage=Usage(9, cost=0.25))
    chat.open([user("Look"), reply(call("a", "web_search", query="q")), found, reply("So.")])
    text = visible_text(chat.view)
    assert "<b>[a](b)</b>  xn--" in text and "$0.25" in text
    assert "Not the web" not in text and "Page 3" not in text
    click_control(chat.view, "Show 2 more")
    click_control(chat.view, "https://a.example/3")
    assert opened == ["https://a.example/3"]
