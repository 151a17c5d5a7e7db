from tests.support.driving import all_named, click, named, result_of, shown_text, until


def test_a_command_is_a_job_only_once_it_is_in_the_background(inspecting):
    panel, bridge, chat_id = inspecting.panel, inspecting.bridge, inspecting.session.id
    click(named(panel, "Jobs"))
    inspecting.turn("bash", script="echo over; exit 7")
    inspecting.start_turn("bash", script="sleep 600", display_name="<b>Server</b>")
    (job,) = until(lambda: bridge.live[chat_id].running_jobs)
    assert "No jobs" in shown_text(panel)
    (found,) = result_of(bridge, inspecting.service.jobs.search_logs(chat_id, "over")).matches
    assert "exit 7" in found.call.arguments
    result_of(bridge, inspecting.service.jobs.to_background(chat_id, job.process_id))
    assert inspecting.finish_turn().status == "background"
    inspecting.says("<b>Server</b>")
    assert named(panel, "Jobs").accessibleDescription() == "1 running"
    click(named(panel, "Stop job"))
    inspecting.says("Stopped")
    assert result_of(bridge, inspecting.service.jobs.running()) == ()
    assert not all_named(panel, "Stop job")


def test_each_session_lists_its_own_jobs_and_an_ended_one_can_be_restarted(inspecting):
    inspecting.turn(
        "bash", script="[ -e ran ] && exit 8; touch ran; exit 7", run_in_background=True
    )
    inspecting.panel.show_tab("jobs")
    inspecting.says("Exit 7")
    inspecting.panel.show_session(None)
    inspecting.says("No jobs")
    result_of(inspecting.bridge, inspecting.service.sessions.open(inspecting.session.id))
    inspecting.panel.show_session(inspecting.session.id)
    click(named(inspecting.panel, "Restart job"))
    inspecting.says("Exit 8")
    assert "Exit 7" not in shown_text(inspecting.panel)


def test_the_arrow_keys_move_between_tabs(inspecting):
    inspecting.panel.setFocus()
    inspecting.press("Right")
    assert inspecting.panel.tab == "jobs"
