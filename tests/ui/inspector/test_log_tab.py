"""The log tab beside real commands and real filters."""

import json

from muxdesk.conversation.omissions import omissions_in
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolResult
from tests.support.driver import DEEPSEEK
from tests.support.driving import all_named, click, named, result_of, settle, shown_text, until
from tests.support.inspecting import numbered_log
from tests.support.strict_server import Answer

NOISY = "for n in $(seq 3000); do echo step $n; done; exit 3"


def use_system1(inspecting, answer):
    result_of(inspecting.bridge, inspecting.service.config.set("experiments.system1", True))
    inspecting.server.respond_with(lambda sent: None if sent.tools else Answer(answer))


def test_it_shows_who_filtered_which_lines_and_the_exact_text(inspecting):
    use_system1(inspecting, json.dumps({"keep_ranges": [{"start": 7, "end": 9}]}))
    result = inspecting.turn("bash", script=NOISY)
    inspecting.panel.show_log(result.log_id)
    inspecting.says(f"System 1 kept {result.outputs[0].kept_lines} of 3,000 lines")
    inspecting.says("DeepSeek V4 Flash · reasoning off")
    inspecting.says("Treated as a log because the command failed with a lot of output.")
    inspecting.says("Exit 3")
    inspecting.says(NOISY)
    click(named(inspecting.panel, "Kept"))
    until(lambda: inspecting.screen()[:4] == [(1, 6), "step 7", "step 8", "step 9"])
    click(named(inspecting.panel, "As sent"))
    assert "\n".join(inspecting.screen()) == inspecting.server.requests[-1].results[-1]


def test_the_lines_of_a_result_show_together_with_its_verdict(inspecting, monkeypatch):
    for interval in ("_BUSY_MS", "_QUIET_MS", "_ENDED_MS"):
        monkeypatch.setattr(f"muxdesk.ui.inspector.log.sources.{interval}", 600_000)
    path = inspecting.open(b"")
    path.write_bytes(numbered_log(3))
    record = Filtering(path.stem, "ranker", "Too long", 1, 3, ((2, 2),), 21, 7)
    result = ToolResult("call", "bash", "line 2", log_id=path.stem, outputs=(record,))
    inspecting.panel.show_log(path.stem, result)
    until(lambda: inspecting.screen() == ["line 1", "line 2", "line 3"])


def test_it_says_why_system1_failed_open(inspecting):
    use_system1(inspecting, "I would rather not.")
    result = inspecting.turn("bash", script="seq 100")
    inspecting.panel.show_log(result.log_id, result)
    inspecting.says("Sent whole: 100 lines")
    inspecting.says(result.outputs[0].failure)


def test_a_running_command_is_followed_and_marked_when_its_result_arrives(inspecting):
    script = "seq 100; until [ -e go ]; do sleep 0.01; done; echo finished"
    inspecting.start_turn("bash", script=script)
    (job,) = until(lambda: inspecting.bridge.live[inspecting.session.id].running_jobs)
    inspecting.panel.show_log(job.log_id)
    inspecting.says("Not sent to the model yet")
    until(lambda: inspecting.screen()[-1:] == ["100"])
    assert not named(inspecting.panel, "As sent").isEnabled()
    (inspecting.folder / "go").touch()
    inspecting.says("Sent whole: 101 lines")
    until(lambda: inspecting.screen()[-1] == "finished")
    inspecting.says("Exit 0")
    assert 101 in inspecting.view.document.kept


def test_new_output_does_not_move_a_view_that_was_scrolled_up(inspecting):
    path = inspecting.open(numbered_log(100))
    inspecting.press("End")
    inspecting.view.scroll_lines(-5)
    before = inspecting.screen()
    with path.open("ab") as file:
        file.write(b"more\n" * 100)
    until(lambda: inspecting.view.document.extent.lines == 200)
    assert inspecting.screen() == before


def test_every_read_of_a_job_is_marked_and_can_be_stepped_through(inspecting):
    script = "echo early; until [ -e go ]; do sleep 0.01; done; echo late"
    log_id = inspecting.turn("bash", script=script, run_in_background=True).log_id
    process_id = log_id.removeprefix("log_")
    inspecting.panel.show_log(log_id)
    until(lambda: inspecting.screen() == ["early"])
    first = inspecting.turn("bash_output", process_id=process_id)
    (inspecting.folder / "go").touch()
    second = inspecting.turn("task_await", task_ids=[f"bash:{process_id}"])
    inspecting.says("Read 2 of 2 · Wait for tasks · lines 2–2")
    assert inspecting.view.document.kept.ranges == [(1, 2)]
    click(named(inspecting.panel, "As sent"))
    assert inspecting.screen() == second.content.splitlines()
    click(named(inspecting.panel, "Earlier read"))
    assert inspecting.screen() == first.content.splitlines()


def test_a_deleted_log_says_so_and_keeps_the_text_that_was_sent(inspecting):
    inspecting.open(numbered_log(50), kept=((1, 1),), sent="line 1\n[the rest]").unlink()
    inspecting.says("This log is gone")
    assert inspecting.screen() == ["line 1", "[the rest]"]
    assert not named(inspecting.panel, "Full log").isEnabled()
    inspecting.panel.show_log("log_never_was")
    inspecting.says("This log is gone")
    assert not all_named(inspecting.panel, "Log text")


def test_a_log_that_was_cut_short_is_read_again(inspecting):
    inspecting.open(numbered_log(50)).write_bytes(b"anew\n")
    until(lambda: inspecting.screen() == ["anew"])


def test_another_session_does_not_show_this_ones_log(inspecting):
    inspecting.turn("bash", script="echo mine")
    until(lambda: all_named(inspecting.panel, "Log text") and inspecting.screen() == ["mine"])
    other = result_of(inspecting.bridge, inspecting.service.sessions.create(model=DEEPSEEK))
    inspecting.panel.show_session(other.id)
    settle(inspecting.bridge)
    assert "No log is open" in shown_text(inspecting.panel)
    assert not all_named(inspecting.panel, "Log text")


def test_a_log_opens_at_the_first_lines_that_the_model_saw(inspecting):
    inspecting.open(numbered_log(5000), kept=((2317, 2319), (5000, 5000)))
    until(lambda: "line 2317" in inspecting.screen())


def test_with_no_log_picked_the_chats_latest_is_shown(inspecting):
    inspecting.panel.show_tab("jobs")
    inspecting.turn("bash", script="echo older")
    inspecting.turn("bash", script="echo newer")
    inspecting.panel.show_tab("log")
    until(lambda: inspecting.screen() == ["newer"])


def test_the_latest_log_is_followed_past_a_background_job_until_one_is_in_use(inspecting):
    inspecting.panel.show_tab("log")
    inspecting.turn(
        "bash", script="echo serving; sleep 600", run_in_background=True, display_name="Up"
    )
    until(lambda: inspecting.screen() == ["serving"])
    inspecting.turn("bash", script="echo second")
    until(lambda: inspecting.screen() == ["second"])
    inspecting.click_at(inspecting.point(0, 2))
    inspecting.turn("bash", script="echo third")
    button = named(inspecting.panel, "Go to the latest log")
    assert inspecting.screen() == ["second"]
    click(button)
    inspecting.turn("bash", script="echo fourth")
    until(lambda: inspecting.screen() == ["fourth"])


def test_a_kind_of_omitted_line_is_shown_as_told_and_steps_through_its_lines(inspecting):
    script = "seq -f '10:00:00 INFO paid %g' 900; seq -f '10:00:01 INFO <b>sent %g' 700; echo end"
    result = inspecting.turn("bash", script=script)
    inspecting.panel.show_log(result.log_id, result)
    sent = next(e for e in omissions_in(result.content, result.log_id) if "sent" in e.template)
    for number in (1, 2):
        click(named(inspecting.panel, f"{sent.count} more like INFO <b>sent #"))
        inspecting.says(f"{number} of 700")
        inspecting.says(f"Line {900 + number} of 1,601")
