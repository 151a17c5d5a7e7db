import io
import os
import re
import shlex
import subprocess
import sys

import pytest

from muxdesk.cli.main import run_command_line
from tests.support.strict_server import Answer

ERROR = "prix.c:9:2: error: «café» is not declared"
LOG = "".join(f"{ERROR}\n" if n == 500 else f"compiled unit {n}\n" for n in range(1, 1001))


@pytest.fixture
def muxdesk(monkeypatch, capfd):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = run_command_line(arguments, open_window=None)
        return code, *capfd.readouterr()

    return run


def test_the_note_names_a_log_that_can_be_printed(muxdesk):
    code, out, _ = muxdesk("filter", "--command", "make", "--exit-code", "2", stdin=LOG.encode())
    assert code == 0 and ERROR in out and out.endswith("Exit code: 2\n")
    assert len(out.encode()) <= 6 * 1024
    assert muxdesk("log", re.search(r"Full log (\w+)", out)[1])[1] == LOG


@pytest.mark.parametrize(
    ("log", "command"), [("", ""), ("a\n\nb\n", ""), (LOG, "cat a.c")], ids=len
)
def test_output_that_is_not_cut_passes_through_and_leaves_no_file(muxdesk, home, log, command):
    assert muxdesk("filter", "--command", command, stdin=log.encode()) == (0, log, "")
    assert not list(home.logs.glob("*/*"))


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("latin-1", "\r")],
)
def test_a_log_reads_the_same_however_it_was_saved(muxdesk, encoding, ending):
    plain = muxdesk("filter", stdin=LOG.encode())[1]
    saved = muxdesk("filter", stdin=LOG.replace("\n", ending).encode(encoding))[1]
    assert saved.partition("Full log")[0] == plain.partition("Full log")[0]


def test_a_home_that_cannot_be_written_costs_only_the_saved_log(muxdesk, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MUXDESK_HOME", str(tmp_path / "file" / "home"))
    code, out, _ = muxdesk("filter", stdin=LOG.encode())
    assert code == 0 and ERROR in out and "could not be saved" in out


def test_a_model_can_pick_the_lines(muxdesk, home, server):
    server.write_settings(home)
    server.script(Answer('{"keep_ranges": [{"start": 1000, "end": 1000}]}'))
    flags = ("--system1-model", "Ollama:small", "--system1-thinking", "LOW")
    out = muxdesk("filter", *flags, stdin=LOG.encode())[1]
    assert ERROR in out and "[lines 501-999 omitted]\ncompiled unit 1000\n" in out
    assert (server.requests[0].model_id, server.requests[0].effort) == ("ollama:small", "low")


def test_a_model_that_fails_is_reported_beside_the_output(muxdesk, home, server):
    server.write_settings(home)
    server.script(Answer("No."))
    code, out, err = muxdesk("filter", "--system1-model", "ollama:small", stdin=LOG.encode())
    assert code == 0 and ERROR in out and "no valid line ranges" in err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--system1-model", "small"), "provider:model"),
        (("--system1-model", "nowhere:small"), "nowhere"),
        (("--system1-thinking", "low"), "--system1-model"),
    ],
)
def test_a_wrong_flag_names_the_way_out(muxdesk, flags, said):
    code, out, err = muxdesk("filter", *flags, stdin=LOG.encode())
    assert code != 0 and out == "" and said in err


def test_a_command_is_run_and_its_exit_code_passed_on(muxdesk, tmp_path):
    (tmp_path / "a log").write_text(LOG)
    script = f"import sys; sys.stderr.write(open({str(tmp_path / 'a log')!r}).read()); sys.exit(3)"
    code, out, _ = muxdesk("filter", "--", sys.executable, "-c", script)
    assert code == 3 and ERROR in out and "omitted" in out and out.endswith("Exit code: 3\n")
    assert muxdesk("filter", "--", "cat", str(tmp_path / "a log")) == (0, LOG, "")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (("--", "echo one && exit 4"), 4, "one\n"),
        (("--", "echo so far; kill -TERM $$"), 143, "so far\n"),
        (("--", "echo so far; kill -TERM $PPID; exec sleep 60"), 143, "so far\n"),
        (("--", "no-such-program", "x"), 127, "Cannot run no-such-program"),
        (("--system1-model", "nowhere:small", "--", "echo", "ran"), 0, "ran\n"),
        (("--", "echo one; echo two > /dev/stderr"), 0, "one\ntwo\n"),
        (("--", "GREETING=hello", "printenv", "GREETING"), 0, "hello\n"),
        (("make",), 2, "after --"),
    ],
)
def test_however_a_command_ends_its_output_and_code_come_through(muxdesk, arguments, code, said):
    ended, out, err = muxdesk("filter", *arguments)
    assert ended == code and said in out + err


def test_the_local_filter_starts_without_the_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "muxdesk", "filter", "--command", "make"]
    done = subprocess.run(command, input=LOG, capture_output=True, text=True, check=True)
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "muxdesk.system1.local" in imported
    assert not imported & {"asyncio", "tree_sitter", "pydantic", "openai", "PySide6", "sqlite3"}


def test_a_stop_reaches_all_that_the_command_started(tmp_path):
    inner = "trap 'kill $! 2>/dev/null; echo inner; exit' TERM; sleep 60 & kill -TERM $0; wait"
    script = f"trap : TERM; bash -c {shlex.quote(inner)} $PPID; echo outer"
    command = [sys.executable, "-m", "muxdesk", "filter", "--", script]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=50).stdout
    assert printed.endswith("inner\nouter\n")


def test_a_daemon_neither_holds_the_command_up_nor_dies_with_it(tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    os.mkfifo(go)
    os.mkfifo(done)
    script = f"(exec 3>{done}; read x < {go}; echo late; echo alive >&3) & echo started"
    command = [sys.executable, "-m", "muxdesk", "filter", "--", script]
    assert subprocess.run(command, capture_output=True, timeout=50).stdout == b"started\n"
    with done.open() as answer:
        go.write_text("\n")
        assert answer.read() == "alive\n"
