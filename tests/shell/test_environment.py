import asyncio
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from muxdesk.base import user_environment
from muxdesk.conversation.models import ProviderConfig
from muxdesk.shell import sandbox, start_up
from muxdesk.shell.environment import command_environment, functions_for
from muxdesk.shell.keeper.launch import guarded
from tests.support.repositories import write
from tests.support.shell_session import show_tmp_to_the_sandbox, until


@pytest.fixture
def profile(bashrc):
    return bashrc.with_name(".bash_profile")


async def search_path():
    return (await command_environment())["PATH"].split(":")


async def test_the_login_path_is_read_once_whatever_the_profile_prints(profile):
    profile.write_text('printf hello; read x; echo . >> ~/runs; PATH="/opt/my tools:/usr/bin"')
    paths = await asyncio.gather(search_path(), search_path())

    assert [*paths, await search_path()] == [["/bin", "/opt/my tools", "/usr/bin"]] * 3
    assert (Path.home() / "runs").read_text() == ".\n"


async def test_a_hanging_login_shell_is_ended_and_the_apps_path_is_used(profile, monkeypatch):
    profile.write_text("echo $$ > ~/new; mv ~/new ~/pid; sleep 600")
    pid_file, seconds = Path.home() / "pid", 0.25
    # On a busy machine the time can run out before the shell has got as far as hanging.
    while not pid_file.exists():
        monkeypatch.setattr(start_up, "_answers", {})
        monkeypatch.setattr(start_up, "TIMEOUT_SECS", seconds := seconds * 2)
        stopped, waiting = asyncio.create_task(search_path()), asyncio.create_task(search_path())
        await asyncio.sleep(0)
        stopped.cancel()
        assert await waiting == ["/usr/bin", "/bin"]

    await until(lambda: not psutil.pid_exists(int(pid_file.read_text())))


async def test_a_missing_login_shell_leaves_the_apps_path(profile, monkeypatch):
    monkeypatch.setenv("SHELL", "/no/such/shell")
    assert await search_path() == ["/usr/bin", "/bin"]


@pytest.mark.parametrize(("active", "is_kept"), [("/apps/muxdesk", False), ("/project", True)])
async def test_only_the_apps_own_virtual_environment_is_dropped(
    profile, monkeypatch, active, is_kept
):
    monkeypatch.setattr(sys, "prefix", "/apps/muxdesk")
    monkeypatch.setenv("VIRTUAL_ENV", active)
    monkeypatch.setenv("PATH", f"{active}/bin:/usr/bin")

    assert ("VIRTUAL_ENV" in await command_environment()) == is_kept
    assert (f"{active}/bin" in await search_path()) == is_kept


@pytest.mark.parametrize("login", [None, "# not .bashrc", "[ -f ~/.bashrc ] && . ~/.bashrc"])
async def test_commands_get_what_bashrc_exports_whether_or_not_the_profile_reads_it(
    shell, bashrc, profile, monkeypatch, login
):
    if login:
        profile.write_text(login)
    bashrc.write_text(
        "case $- in *i*) ;; *) return;; esac; echo . >> ~/runs; UNEXPORTED=1\n"
        "export JAVA_HOME='/opt/jdk 21' TWO=$'a\\nb=c' MINE=rc PAGER=less OPENAI_API_KEY=sk-rc"
    )
    monkeypatch.setenv("MINE", "app")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    result = await shell.bash('echo "$JAVA_HOME|$TWO|$MINE|$PAGER|$OPENAI_API_KEY|$UNEXPORTED"')

    assert shell.log(result.log_id).read_text() == "/opt/jdk 21|a\nb=c|app|cat||\n"
    assert (Path.home() / "runs").read_text() == ".\n"
    assert user_environment.variables()["OPENAI_API_KEY"] == "sk-rc"
    assert "JAVA_HOME" not in os.environ


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("nvm use 20 && echo \"$NODE\" 'é\\n'", b"v20\xff \xc3\xa9\\n\n"),
        ("echo 'nvm use 18' > env.sh; . ./env.sh; echo $NODE", b"v18\xff\n"),
        ("nvm use 20\n\necho $LINENO; missing_program 2>/dev/null; echo $?", b"3\n127\n"),
        ("nvm use 20; env | grep -c ^BASH_FUNC", b"0\n"),
    ],
)
async def test_commands_can_call_the_users_functions(shell, bashrc, script, printed):
    bashrc.write_bytes(
        b"shopt -s extglob\n_pick() { case $1 in +([0-9])) NODE='v'$1'\xff';; esac; }\n"
        b'nvm() { _pick "$2"; }\ncommand_not_found_handle() { return 9; }'
    )
    result = await shell.bash(script)
    assert shell.log(result.log_id.removesuffix("-text")).read_bytes() == printed
    assert [job.script for job in shell.toolbox.jobs()] == [script]


async def test_a_script_that_calls_no_function_goes_without_them(bashrc):
    bashrc.write_text("nvm() { :; }")
    assert await functions_for("ls ~/.nvm && grep -r x . | head") == ""
    assert "nvm ()" in await functions_for("echo $(nvm current)")


async def test_a_start_up_file_that_hands_over_to_another_shell_still_counts(bashrc):
    bashrc.write_text("export JAVA_HOME_21=/opt/jdk\nexec sh")
    assert (await command_environment())["JAVA_HOME_21"] == "/opt/jdk"


async def test_functions_survive_a_start_up_file_that_stops_at_errors(bashrc):
    bashrc.write_text("set -eu; nvm() { :; }")
    assert "nvm ()" in await functions_for("nvm use 20")


async def test_another_shell_gives_its_variables(bashrc, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    bashrc.with_name(".profile").write_text("export FROM_PROFILE=1")
    assert (await command_environment())["FROM_PROFILE"] == "1"


async def test_commands_get_no_provider_keys_pagers_or_prompts(shell, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GATEWAY_KEY"):
        monkeypatch.setenv(name, "sk-secret")
    monkeypatch.setenv("PAGER", "less")
    monkeypatch.setenv("THE_USERS_OWN", "kept")
    custom = {"mine": ProviderConfig(api_key_env="GATEWAY_KEY")}
    shell.settings = replace(shell.settings, providers=custom)
    printed = shell.log((await shell.bash("env")).log_id).read_text()

    assert "sk-secret" not in printed
    assert {"PAGER=cat", "GIT_TERMINAL_PROMPT=0", "THE_USERS_OWN=kept"} <= set(printed.split("\n"))


@pytest.mark.parametrize("original", [None, "/opt/cuda/lib"])
async def test_a_bundles_libraries_do_not_leak(monkeypatch, original):
    await command_environment()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "_MEIPASS", "/opt/muxdesk/_internal", raising=False)
    monkeypatch.delenv("LD_LIBRARY_PATH_ORIG", raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/muxdesk/_internal")
    if original:
        monkeypatch.setenv("LD_LIBRARY_PATH_ORIG", original)
    monkeypatch.setenv("QT_PLUGIN_PATH", "/opt/muxdesk/_internal/PySide6/Qt/plugins")
    monkeypatch.setenv("_PYI_ARCHIVE_FILE", "/opt/muxdesk/muxdesk")
    monkeypatch.setenv("PATH", "/opt/muxdesk/_internal:/usr/bin")
    cleaned = await command_environment()

    assert not [name for name, value in cleaned.items() if "/opt/muxdesk" in value]
    assert cleaned.get("LD_LIBRARY_PATH") == original


def test_a_bundle_reaches_the_helpers_through_the_apps_own_entry_point(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "_MEIPASS", "/opt/muxdesk/_internal", raising=False)
    app, *arguments = guarded(["echo", "guarded"])
    root = os.fspath(Path(__file__).parents[2])
    done = subprocess.run([app, "-m", "muxdesk", *arguments], cwd=root, capture_output=True)
    assert done.stdout == b"guarded\n"


async def test_cd_is_always_the_shells_own(shell, bashrc):
    bashrc.write_text('cd() { echo "a hook is missing"; builtin cd /; }\nhello() { echo hi; }')
    assert (await shell.bash("hello; cd gone 2>/dev/null || echo stays")).content.split()[-2:] == [
        *("hi", "stays")
    ]


@pytest.mark.skipif(not shutil.which("direnv"), reason="direnv is not installed.")
@pytest.mark.parametrize("access", ["full", "sandbox"])
async def test_commands_get_their_own_projects_envrc(shell, tmp_path, monkeypatch, access):
    if access == "sandbox" and (problem := sandbox.sandbox_problem()):
        pytest.skip(problem)
    own, other = tmp_path / "own", tmp_path / "other"
    envrc = f"PATH_add tools\n. ./region\nexport OPENAI_API_KEY=sk-own\ntouch {tmp_path}/ran"
    write(own, {".envrc": envrc, "region": "export REGION=north", "tools/tool": "echo $REGION"})
    write(other, {".envrc": "export REGION=south ONLY_THERE=1\nPATH_add bin"})
    (own / "tools/tool").chmod(0o755)
    subprocess.run(["direnv", "allow", other], check=True)
    there = subprocess.run(["direnv", "export", "json"], cwd=other, capture_output=True).stdout
    for name, value in json.loads(there).items():
        monkeypatch.setenv(name, value)
    show_tmp_to_the_sandbox(tmp_path, monkeypatch)
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    shell.folder = own
    shell.change_session(access=access)

    async def printed():
        script = 'tool 2>&-; echo "[$ONLY_THERE$OPENAI_API_KEY]"; [[ $PATH != */other/* ]]'
        return (await shell.bash(script)).content

    assert await printed() == "Exit code: 0\n[]"
    subprocess.run(["direnv", "allow", own], check=True)
    assert [await printed(), await printed()] == ["Exit code: 0\nnorth\n[]"] * 2
    assert (tmp_path / "ran").exists() == (access == "full")
