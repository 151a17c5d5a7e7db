import json
import signal

import pytest

from muxdesk.base.resources import prompt
from tests.support.driver import CLAUDE
from tests.support.shell_session import is_gone, process_in, until
from tests.support.strict_server import Answer, Call


@pytest.fixture
def delegating(home, server):
    def start(script):
        def respond(request):
            if prompt("subagent") not in request.system:
                return None
            step = Answer("Child talk.", calls=[Call("bash", {"script": script})])
            return Answer("Child report.") if request.results else step

        server.write_settings(home)
        server.respond_with(respond)
        server.script(Answer(calls=[Call("task", {"prompt": "Look"})]), Answer("All done."))
        return "run", "Go", "--model", CLAUDE

    return start


@pytest.mark.parametrize("approve", [(), ("--approve", "all")])
def test_a_run_answers_for_the_child_and_prints_only_the_parent(
    muxdesk, delegating, tmp_path, approve
):
    ran = muxdesk(*delegating("touch made"), *approve)
    assert (ran.code, ran.out) == (0, "All done.\n")
    assert (tmp_path / "made").exists() == bool(approve) != ("Denied: touch made" in ran.err)
    assert len(json.loads(muxdesk("sessions", "--json").out)) == 1


def test_the_json_events_are_the_parents(muxdesk, delegating):
    ran = muxdesk(*delegating("true"), "--approve", "all", "--json")
    events = [json.loads(line) for line in ran.out.splitlines()]
    kinds = [event["type"] for event in events]
    assert len({event["session_id"] for event in events if "session_id" in event}) == 1
    assert kinds.count("turn_ended") == kinds.count("approval_requested") == 1


async def test_a_crash_leaves_no_childs_command_running(spawn_muxdesk, delegating, tmp_path):
    app = spawn_muxdesk(*delegating("echo $$ > pid; sleep 600"), "--approve", "all")
    command = await process_in(tmp_path / "pid")
    app.send_signal(signal.SIGKILL)
    assert await until(lambda: is_gone(command))
