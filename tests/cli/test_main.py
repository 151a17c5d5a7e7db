import json
import subprocess
import sys

import pytest

from muxdesk import __version__
from muxdesk.base.app_log import app_log_path
from muxdesk.cli.main import COMMANDS
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from tests.support.sample_session import (
    LOGS,
    add_rich_session,
    everything_in,
    new_session,
    write_log,
)


def modules_after(code):
    script = f"import sys; before = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_window_opens_with_or_without_a_folder(muxdesk, tmp_path):
    (tmp_path / "sessions").mkdir()
    assert muxdesk().opened == [None]
    assert muxdesk("./sessions/").opened == [str(tmp_path / "sessions")]
    assert muxdesk("sessions").opened == []


def test_the_way_to_the_window_imports_next_to_nothing():
    loaded = modules_after(
        "from muxdesk.cli.main import run_command_line; run_command_line(['.'], len)"
    )
    assert {name for name in loaded if "collections" not in name} <= {
        *("muxdesk", "muxdesk.cli", "muxdesk.cli.main", "__future__"),
        *("itertools", "keyword", "operator", "_operator", "reprlib"),
    }


def test_no_subcommand_imports_qt_or_an_sdk_that_it_does_not_use():
    loaded = modules_after(
        f"from muxdesk.cli.dispatch import load_command; [*map(load_command, {list(COMMANDS)})]"
    )
    assert {"muxdesk.cli.run", "muxdesk.cli.doctor", "muxdesk.cli.filter"} <= loaded
    assert not loaded & {"PySide6", "shiboken6", "qasync", "openai", "anthropic"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["sesions"], "Did you mean `muxdesk sessions`?"),
        (["/no/such/place"], "neither a command nor a folder"),
        ([sys.executable], "is a file"),
        ([".", "extra"], "nothing may follow"),
        (["--frobnicate"], "usage:"),
        (["run"], "PROMPT"),
        (["run", "hi", "--thinking", "max"], "xhigh"),
        (["export", "ses_1", "--format", "pdf"], "json"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(muxdesk, arguments, named):
    result = muxdesk(*arguments)
    assert (result.code, result.out, result.opened) == (2, "", [])
    assert named in result.err


def test_version_and_help(muxdesk):
    assert muxdesk("--version").out == f"muxdesk {__version__}\n"
    overview = muxdesk("--help").out
    for name in COMMANDS:
        assert f" {name} " in overview
        assert muxdesk(name, "--help").out.startswith(f"usage: muxdesk {name}")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["log", "../../etc/passwd"], "no log"),
        (["export", "ses_gone", "--format", "json"], "no session 'ses_gone'"),
        (["compact", "ses_gone"], "no session 'ses_gone'"),
        (["import", "absent.json"], "No such file"),
        (["config", "thinking", "loud"], "must be off, low"),
        (["config", "providers.absent"], "not set"),
    ],
)
def test_a_failure_is_one_clear_line(muxdesk, arguments, named):
    result = muxdesk(*arguments)
    assert (result.code, result.out) == (1, "")
    assert named in result.err and result.err.count("\n") == 1


def test_a_bug_is_logged_and_not_shown_as_a_traceback(muxdesk, home, monkeypatch):
    monkeypatch.setattr("muxdesk.cli.sessions.run", lambda args: 1 / 0)
    result = muxdesk("sessions")
    assert result.code == 1
    assert str(app_log_path(home)) in result.err and "Traceback" not in result.err
    assert "Traceback" in app_log_path(home).read_text()


def test_sessions_are_listed_newest_first_and_titles_cannot_drive_the_terminal(muxdesk, store):
    assert json.loads(muxdesk("sessions", "--json").out) == []
    old = new_session(store, updated_at=1e9, title="two\nlines \x1b[2J\ud800")
    new = new_session(store)
    assert [each["id"] for each in json.loads(muxdesk("sessions", "--json").out)] == [new, old]
    listing = muxdesk("sessions").out
    assert [line.split()[0] for line in listing.splitlines()] == [new, old]
    assert "\x1b" not in listing


def test_a_log_is_printed_byte_for_byte(muxdesk, store, home):
    add_rich_session(store, home)
    assert muxdesk("log", "log_binary").data == LOGS["log_binary"]
    assert muxdesk("log", "log_binary-text").data == LOGS["log_binary"]


def test_a_reader_that_leaves_early_is_not_an_error_message(spawn_muxdesk, home):
    write_log(home, "ses_1", "log_long", b"line\n" * 1_000_000)
    process = spawn_muxdesk("log", "log_long")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_export_pipes_into_another_home(
    muxdesk, spawn_muxdesk, store, home, other_store, other_home, monkeypatch
):
    session_id = add_rich_session(store, home)
    assert muxdesk("export", session_id).out.startswith("# Build")
    exported = muxdesk("export", session_id, "--format", "JSON").data
    monkeypatch.setenv("MUXDESK_HOME", str(other_home.data))
    assert spawn_muxdesk("import", "-").communicate(exported) == (f"{session_id}\n".encode(), b"")
    assert everything_in(other_store, other_home, session_id) == everything_in(
        store, home, session_id
    )


def test_an_export_has_the_reply_that_a_crash_cut_off(muxdesk, store):
    session_id = new_session(store)
    store.checkpoint(session_id, Message("assistant", (Text("Half a repl"),)))
    assert muxdesk("export", session_id).out.endswith("> Half a repl\n\n*Interrupted.*\n")


def test_config_sets_gets_and_lists_without_showing_tokens(muxdesk):
    assert muxdesk("config", "System1.Thinking", " HIGH ").code == 0
    muxdesk("config", "mcp.hub.headers.Authorization", "Bearer 0123456789abcdef")
    assert muxdesk("config", "system1.thinking").out == "high\n"
    assert muxdesk("config", "experiments.system1").out == "false\n"
    assert muxdesk("config", "storage").out == "storage.log_retention_days = 0\n"
    listing = muxdesk("config").out
    assert 'system1.thinking = "high"\n' in listing
    assert "Authorization" in listing and "0123456789" not in listing


def test_config_passes_on_a_bad_stored_value_until_it_is_replaced(muxdesk, home):
    home.settings_file.write_text("thinking = 7")
    result = muxdesk("config", "thinking")
    assert result.out == "medium\n" and "not 7" in result.err
    assert muxdesk("config", "thinking", "low").err == ""
