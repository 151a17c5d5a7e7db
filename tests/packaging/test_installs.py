"""Each way to install, used outside the checkout on an X display: `make test-install`."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from muxdesk import __version__
from muxdesk.storage.settings.file import SettingsFile
from tests.support.driver import until
from tests.support.pdfs import make_pdf
from tests.support.strict_server import MODELS, Answer, Call
from tests.support.strict_server.__main__ import directed_answer
from tests.support.web_site import Site

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
CHECKOUT = Path(__file__).resolve().parents[2]
# Read before each test gets a home of its own, because pip's settings and cache live there.
INSTALLER_ENVIRONMENT = dict(os.environ)
SOURCES = {
    "wheel": str(CHECKOUT / f"dist/muxdesk-{__version__}-py3-none-any.whl"),
    "sdist": str(CHECKOUT / f"dist/muxdesk-{__version__}.tar.gz"),
    "git": f"git+{CHECKOUT.as_uri()}",
}


@pytest.fixture(scope="module", params=[*SOURCES, "bundle"])
def program(request, tmp_path_factory):
    place = tmp_path_factory.mktemp("installed") / "app"
    if request.param == "bundle":
        shutil.copytree(CHECKOUT / "dist/muxdesk", place, symlinks=True)
        yield place / "muxdesk"
    else:
        subprocess.run([sys.executable, "-m", "venv", place], check=True)
        pip = [
            place / "bin/pip",
            "install",
            "-q",
            "--no-compile",
            "-c",
            CHECKOUT / "requirements.lock",
        ]
        subprocess.run([*pip, SOURCES[request.param]], check=True, env=INSTALLER_ENVIRONMENT)
        yield place / "bin/muxdesk"
    shutil.rmtree(place)


@pytest.fixture(autouse=True)
def outside_the_checkout(home, server, tmp_path, monkeypatch):
    server.write_settings(home, f'model = "{MODELS["anthropic"]}"\n[tools]\naccess = "full"')
    server.respond_with(directed_answer)
    monkeypatch.chdir(tmp_path)
    for name in ("QT_QPA_PLATFORM", "PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV"):
        monkeypatch.delenv(name, raising=False)


def output_of(*command):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=120
    ).stdout


def test_the_window_runs_a_turn_with_a_filtered_command(program, server):
    with subprocess.Popen([program], stderr=subprocess.PIPE, text=True) as app:
        try:
            window = output_of("xdotool", "search", "--sync", "--onlyvisible", "--name", "muxdesk")
            output_of("xdotool", "windowfocus", "--sync", window.split()[0], "sleep", "1")
            output_of("xdotool", "type", "run: seq 9000; echo error: $((6 * 7)) failed; exit 1")
            output_of("xdotool", "key", "Return")
            asyncio.run(until(lambda: len(server.requests) == 2))
            # Time to draw the reply, which is what loads the Markdown libraries.
            time.sleep(2)
        finally:
            app.terminate()
        assert "Traceback" not in app.stderr.read()
    result = server.requests[1].results[0]
    assert "error: 42 failed" in result
    assert "of 9001 lines" in result


@pytest.mark.parametrize("model", MODELS.values())
def test_commands_see_nothing_of_the_installation(program, server, model):
    script = "env | grep -v '^_='; grep -o '/.*[.]so.*' /proc/self/maps | sort -u"
    reply = output_of(program, "run", f"run: ({script}) > seen", "--model", model)
    seen = Path("seen").read_text()
    assert "finished" in reply
    assert "libc.so" in seen
    assert str(program.parent) not in seen
    assert not [
        line for line in seen.splitlines() if line.startswith(("LD_", "QT_", "_PYI", "QML"))
    ]


def test_the_libraries_that_load_on_first_use_are_there(program, server):
    russian = "Сборка завершилась с ошибкой, потому что не найден нужный файл."
    Path("old.txt").write_bytes(russian.encode("cp1251"))
    Path("paper.pdf").write_bytes(make_pdf("Words of a paper"))
    Path("list.yaml").write_text("fruit: [apple, pear]\n")
    site = Site()
    url = site.serve("/", b"<ul><li>One<li>Two</ul>", Content_Type="text/html")
    expected = [
        (russian, "file_read", {"path": "old.txt"}),
        ("Words of a paper", "file_read", {"path": "paper.pdf"}),
        ("Two", "web_fetch", {"url": url}),
        ("YAML", "file_edit", {"path": "list.yaml", "old_text": "]", "new_text": ""}),
    ]
    server.respond_with(lambda received: None)
    server.script(Answer(calls=[Call(name, json.dumps(given)) for _, name, given in expected]))
    try:
        output_of(program, "run", "Read these.", "--model", MODELS["chat"], "--approve", "all")
    finally:
        site.shutdown()
        site.server_close()
    for (text, _, _), result in zip(expected, server.requests[1].results, strict=True):
        assert text in result


@pytest.mark.parametrize("program", ["bundle"], indirect=True)
def test_the_bundle_draws_a_diagram(program):
    order = json.dumps(["graph LR\nA-->B", 1, 10]).encode()
    assert b"\n\x89PNG" in subprocess.check_output([program, "--diagram"], input=order)


def test_it_typesets_a_formula(program):
    assert b"<path" in subprocess.check_output([program, "--typeset", "10"], input=b'"$x^2$"\n')


def test_it_sets_itself_up_on_a_host(program, ssh_host, server, home):
    SettingsFile(home).unset("hosts.box")
    server.write_settings(ssh_host.home)
    (ssh_host.ssh_folder / "known_hosts").write_text("")
    server.respond_with(None)
    server.script(Answer(calls=[Call("bash", {"script": "touch made"})]))
    master, terminal = os.openpty()
    # To the host's key, and to the set-up.
    os.write(master, b"y\ny\n")
    command = [program, "run", "--host", "box", "Go."]
    code = subprocess.call(command, preexec_fn=lambda: os.login_tty(terminal))
    shown = os.read(master, 1 << 16).decode()
    for each in (master, terminal):
        os.close(each)
    assert code == 0 and (ssh_host.user_folder / "made").exists(), shown
