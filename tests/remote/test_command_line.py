import os
import pty
import re
import signal
from pathlib import Path

import pytest

from muxdesk.storage.settings.file import SettingsFile
from tests.support.linked import until
from tests.support.strict_server import Answer, Call, Gate


@pytest.fixture(autouse=True)
def providers(server, ssh_host, home):
    server.write_settings(ssh_host.home)
    SettingsFile(home).set("model", "anthropic:claude-sonnet-4-5")


async def test_a_run_goes_on_through_a_cut_and_ctrl_c_stops_it(spawn_muxdesk, server, ssh_host):
    first, last = Gate(), Gate()
    making = Answer("Grüße", calls=[Call("bash", {"script": "echo made >> made"})], gate=first)
    server.script(making, Answer("Half of a reply " * 9, gate=last))
    process = spawn_muxdesk(
        *("run", "--host", "box", "--approve", "all", "Go."),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    await first.wait()
    ssh_host.down()
    first.open()
    await last.wait()
    assert (ssh_host.user_folder / "made").read_text() == "made\n"
    process.send_signal(signal.SIGINT)
    ssh_host.up()
    out, err = (each.decode() for each in process.communicate(timeout=60))
    assert process.returncode == 130 and out.startswith("Grüße\n") and out.count("Grüße") == 1
    assert re.search(r"> bash: echo made >> made\n.*< bash: exit 0.*Stopped\.", err, re.DOTALL)
    await until(lambda: not ssh_host.services())
    assert not list(ssh_host.home.service_socket.parent.iterdir())


def test_an_error_there_is_an_error_here(muxdesk):
    result = muxdesk("run", "--host", "box", "--cwd", "nowhere", "Go.")
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith("muxdesk: nowhere is not a folder.")
    assert "cannot name a host" in muxdesk("run", "--host=-oProxyCommand=x", "Go.").err


def test_login_scripts_give_their_variables_and_run_before_no_command(muxdesk, server, ssh_host):
    (ssh_host.user_folder / ".bashrc").write_text(
        "echo Welcome; cd /usr; export ANTHROPIC_API_KEY=the-hosts-own-key\n"
        '[[ $- == *i* ]] || return\n[ -n "$SSH_CONNECTION" ] && exec false tmux\n'
        "export FROM_RC=yes\n"
    )
    script = 'echo "$PWD $FROM_RC ${ANTHROPIC_API_KEY-no key}"'
    server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done."))
    assert muxdesk("run", "--host", "box", "--access", "full", "Go.").code == 0
    (result,) = server.requests[-1].body["messages"][-1]["content"]
    assert result["content"] == f"Exit code: 0\n{ssh_host.user_folder} yes no key"


def test_advice_from_a_host_can_be_followed(muxdesk, ssh_host):
    missing = muxdesk("run", "--host", "box", "--session", "ses_1", "Go.")
    assert "`muxdesk sessions --host box`" in missing.err
    assert "muxdesk run --host box" in muxdesk("sessions", "--host", "box").err
    (ssh_host.user_folder / "app").mkdir()
    # What the shell here makes of ~/app.
    trusted = muxdesk("trust", "--host", "box", Path.home() / "app")
    assert f"of {ssh_host.user_folder}/app may" in trusted.out
    assert "comes before --host" in muxdesk("--host", "box", "doctor").err


def test_doctor_asks_on_the_terminal_and_checks_the_host(spawn_muxdesk, ssh_host, home):
    (ssh_host.ssh_folder / "known_hosts").write_text("")
    ssh_host.home.settings_file.unlink()
    SettingsFile(home).set("providers.ollama", "{}")
    SettingsFile(home).set("mcp.mine.command", "/home/me/server")
    unattended = spawn_muxdesk("doctor", "--host", "box", start_new_session=True)
    assert b"no terminal" in unattended.communicate()[1] and unattended.returncode == 1

    master, terminal = pty.openpty()
    os.write(master, b"y\n")
    process = spawn_muxdesk("doctor", "--host", "box", preexec_fn=lambda: os.login_tty(terminal))
    assert process.wait(60) == 0
    shown = os.read(master, 1 << 16).decode()
    for each in (master, terminal):
        os.close(each)
    assert "SHA256:" in shown and str(ssh_host.home.data) in shown and "Qt" not in shown
    assert "mcp.mine stays on your computer" in shown and "Ollama runs on your computer" in shown
