import json
import os
import pty
import re
import signal

import pytest

from muxdesk.protocol.locks import SessionLock
from muxdesk.storage.settings.file import SettingsFile
from tests.support import mcp_server
from tests.support.sample_session import new_session
from tests.support.strict_server import Answer, Call, Gate

GPT = "openai:gpt-6-luna"
SMALL = "deepseek:deepseek-v4-flash"


@pytest.fixture(autouse=True)
def providers(server, home):
    server.write_settings(home, f'model = "{GPT}"')


@pytest.fixture
def interruptible():
    """A suite that a script starts in the background ignores SIGINT, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def bash(script):
    return Answer(calls=[Call("bash", {"script": script})])


def last_message(store):
    return store.branch(store.sessions()[0].id)[-1]


def test_a_real_process_reads_its_prompt_runs_a_tool_and_never_loads_qt(
    spawn_muxdesk, server, store, tmp_path
):
    server.script(bash("echo made > made.txt"), Answer("Fertig ✓"))
    process = spawn_muxdesk("run", "-", "--approve", "all", python_options=["-X", "importtime"])
    out, err = process.communicate("Grüße\r\nagain\r\n".encode("utf-16"))
    assert (process.returncode, out.decode()) == (0, "Fertig ✓\n")
    assert server.requests[0].last_user_text == "Grüße\nagain"
    assert (tmp_path / "made.txt").read_text() == "made\n"
    assert b"> bash: echo made > made.txt\n" in err and b"< bash: exit 0" in err
    assert b"openai" in err and b"PySide6" not in err
    assert store.sessions()[0].access == "ask"


def test_only_the_reply_reaches_a_pipe_even_after_a_retry(muxdesk, server):
    server.script(Answer("void " * 20, fault="reset"), Answer("Whole.", reasoning="Hmm."))
    result = muxdesk("run", "hi", "--model", SMALL, "--thinking", "High")
    assert (result.code, result.out) == (0, "Whole.\n")
    assert "Trying again" in result.err
    assert server.requests[-1].effort == "high"


def test_a_reply_of_thinking_alone_does_not_end_in_silence(muxdesk, server):
    server.script(Answer(reasoning="Hmm."))
    result = muxdesk("run", "hi")
    assert result.out == "" and "gave no answer" in result.err


def test_without_approval_a_call_is_denied_and_the_flag_is_named(muxdesk, server, tmp_path):
    server.script(bash("touch made.txt"), Answer("I could not."))
    result = muxdesk("run", "hi")
    assert not (tmp_path / "made.txt").exists()
    assert "--approve all" in result.err
    assert "--approve all" in server.requests[-1].text


def test_the_results_of_parallel_calls_say_which_call_they_are_from(muxdesk, server):
    server.script(Answer(calls=[Call("bash", {"script": f"exit {code}"}) for code in (7, 8)]))
    progress = muxdesk("run", "hi", "--approve", "all").err
    for number, code in ((1, 7), (2, 8)):
        assert all(f"{way} [{number}] bash: exit {code}" in progress for way in "><")


def test_json_is_one_typed_event_a_line(muxdesk, server, store):
    server.script(bash("echo hi"), Answer("Line one\n\u2028two"))
    result = muxdesk("run", "hi", "--json", "--approve", "all")
    events = [json.loads(line) for line in result.out.splitlines()]
    by_type = {event["type"]: event for event in events}
    assert {"reply_delta", "approval_requested", "tool_progress"} <= set(by_type)
    assert (
        by_type["message_added"]["entry"]["message"]["parts"][-1]["text"] == "Line one\n\u2028two"
    )
    session_id = store.sessions()[0].id
    assert by_type["turn_ended"] == {
        "type": "turn_ended",
        "session_id": session_id,
        "outcome": "done",
    }


@pytest.mark.parametrize(
    ("answer", "named"),
    [(Answer(fault="unauthorized"), "key"), (Answer("a", stop="length"), "limit")],
)
def test_a_turn_that_does_not_finish_exits_non_zero(muxdesk, server, answer, named):
    server.script(answer)
    result = muxdesk("run", "hi")
    assert result.code == 1 and named in result.err


def test_a_run_that_reaches_its_spending_limit_says_how_to_go_on(muxdesk, server, store):
    server.script(Answer(calls=[Call("task_list", {})], input_tokens=50_000), Answer("Done."))
    paused = muxdesk("run", "hi", "--limit", "0.0001")
    session = store.sessions()[0].id
    assert paused.code == 1 and f"--session {session}" in paused.err and "--limit" in paused.err
    assert muxdesk("run", "Go on.", "--session", session, "--limit", "5").out == "Done.\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([" "], "empty"),
        (["hi", "--model", "gpt"], "provider:model"),
        (["hi", "--system1-model", "opnai:x"], "opnai"),
        (["hi", "--cwd", "absent"], "not a folder"),
        (["hi", "--tools", "bash,sudo"], "no tool 'sudo'"),
        (["hi", "--mcp", "absent"], "no MCP server 'absent'"),
        (["hi", "--session", "ses_gone"], "no session"),
    ],
)
def test_a_bad_option_leaves_no_session_behind(muxdesk, server, store, arguments, named):
    result = muxdesk("run", *arguments)
    assert result.code == 1 and named in result.err
    assert store.sessions() == server.requests == []


def test_a_session_continues_with_its_options_and_can_be_compacted(muxdesk, server, store):
    server.script(Answer("word " * 3000), Answer("more " * 3000), Answer("Third."))
    muxdesk("run", "first words", "--tools", "Bash, read_log")
    (session,) = store.sessions()
    muxdesk("run", "second", "--session", session.id)
    assert "first words" in server.requests[-1].text and len(server.requests[-1].tools) == 2
    muxdesk("run", "third", "--session", session.id, "--thinking", "low")
    assert server.requests[-1].effort == "low"
    server.script(Answer("Goal: be brief."))
    result = muxdesk("compact", session.id, "--model", SMALL)
    assert (result.code, result.out) == (0, "Goal: be brief.\n")
    assert "Compacted from" in result.err
    assert server.requests[-1].model_id == SMALL
    assert store.session(session.id).model == GPT


def test_a_configured_mcp_server_is_on_only_when_it_is_named(muxdesk, server, store, home):
    SettingsFile(home).set("mcp.Small", mcp_server.config())
    server.script(Answer(calls=[Call("mcp__Small__where")]))
    result = muxdesk("run", "hi", "--mcp", "small", "--tools", "", "--approve", "all")
    assert result.code == 0 and "pids" in server.requests[1].results[0]
    for more, offered in (([], len(mcp_server.TOOLS)), (["--mcp", ""], 0)):
        muxdesk("run", "again", "--session", store.sessions()[0].id, *more)
        assert len(server.requests[-1].tools) == offered


def test_a_session_in_use_elsewhere_is_refused_unchanged(muxdesk, store, home):
    session = store.session(new_session(store))
    lock = SessionLock(home, session.id)
    lock.acquire()
    result = muxdesk("run", "hi", "--session", session.id, "--model", GPT)
    lock.release()
    assert result.code == 1 and "Another muxdesk process" in result.err
    assert store.session(session.id) == session


def test_system1_is_on_for_that_run_alone(muxdesk, server, home):
    muxdesk("config", "system1.thinking_timeout_secs", "100")
    before = home.settings_file.read_bytes()
    ranges = Answer('{"keep_ranges": [{"start": 77, "end": 77}]}')
    server.respond_with(lambda request: ranges if request.model_id == SMALL else None)
    server.script(bash("for n in $(seq 300); do echo step $n of the build; done"))
    result = muxdesk(
        *("run", "hi", "--approve", "all", "--thinking", "low"),
        *("--system1-model", SMALL, "--system1-thinking", "high"),
    )
    sent = [(request.model_id, request.effort) for request in server.requests]
    assert sent == [(GPT, "low"), (SMALL, "high"), (GPT, "low")]
    assert "step 77 " in server.requests[-1].text and "step 150 " not in server.requests[-1].text
    assert "of 300 lines" in result.err
    assert home.settings_file.read_bytes() == before


@pytest.mark.usefixtures("interruptible")
def test_a_terminal_sees_the_reply_stream_and_ctrl_c_keeps_it(spawn_muxdesk, server, store):
    server.script(Answer("\x1b[2JPartial reply, never ending. " * 9, gate=(gate := Gate(after=2))))
    ours, theirs = pty.openpty()
    process = spawn_muxdesk("run", "hi", stdout=theirs)
    os.close(theirs)
    shown = b""
    while b"Partial" not in shown:
        shown += os.read(ours, 1000)
    process.send_signal(signal.SIGINT)
    err = process.stderr.read()
    gate.open()
    os.close(ours)
    assert process.wait() == 130
    assert b"\x1b" not in shown and b"Traceback" not in err
    assert (last_message(store).stop, last_message(store).text[4:11]) == ("stopped", "Partial")


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_does_not_wait_for_an_sdk_to_be_imported(spawn_muxdesk, store, tmp_path):
    (tmp_path / "openai.py").write_text(
        "import time; print('importing', flush=True); time.sleep(600)"
    )
    process = spawn_muxdesk("run", "hi", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert process.stdout.readline() == b"importing\n"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert last_message(store).stop == "stopped"


def test_a_closed_pipe_quietly_stops_the_turn_and_its_command(spawn_muxdesk, server, store):
    server.script(bash("while :; do echo tick; sleep 0.05; done"))
    process = spawn_muxdesk("run", "hi", "--json", "--approve", "all")
    while "tick" not in json.loads(process.stdout.readline()).get("tail", ""):
        pass
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert last_message(store).results[0].status == "stopped"


def test_a_prompt_can_call_a_custom_command(spawn_muxdesk, server, tmp_path):
    (tmp_path / ".opencode/commands").mkdir(parents=True)
    (tmp_path / ".opencode/commands/fix.md").write_text("Mend issue $1 with $2")
    process = spawn_muxdesk("run", "--cwd", str(tmp_path), "/fix 12 great care")
    process.communicate()
    assert process.returncode == 0
    assert "Mend issue 12 with great care" in str(server.requests[0].body)


def test_a_provider_named_like_a_vendor_works_while_the_vendor_gets_nothing(
    muxdesk, server, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    home.settings_file.write_text(f"[providers.openapi]\nbase_url = '{server.url}/openapi/v1'")
    assert muxdesk("run", "--model", "openapi:large", "Hello").code == 0
    refused = muxdesk("run", "--model", GPT, "Hello")
    assert refused.code == 1 and "Did you mean providers.openai?" in refused.err
    assert [request.provider for request in server.requests] == ["openapi"]


def test_a_run_answers_a_prompt(muxdesk, server, tmp_path):
    def answer(request):
        if asked := re.findall(r"bash:(\w+)", request.text):
            typing = Call("bash_input", {"process_id": asked[-1], "text": "made\n"})
            return Answer("Done.") if "Name? made" in request.text else Answer(calls=[typing])
        script = "read -p 'Name? ' name; touch $name"
        return Answer(calls=[Call("bash", {"script": script, "interactive": True})])

    server.respond_with(answer)
    run = muxdesk("run", "--cwd", str(tmp_path), "--access", "ask", "--approve", "all", "Go")
    assert run.code == 0 and (tmp_path / "made").exists()
