"""Real shells with real hooks. The test's home and project lie side by side."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from muxdesk.base import sandbox_writes
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.conversation.events import Alert
from muxdesk.protocol.terminals import Select, Typed
from muxdesk.shell import sandbox
from muxdesk.shell.project_environment import problems_in, project_environment, terminal_environment
from muxdesk.workplace.git import git_program
from tests.support.mcp_server import config
from tests.support.repositories import git, make_repository, write
from tests.support.shell_session import gate, show_tmp_to_the_sandbox, until
from tests.support.strict_server import Answer, Call

FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
DIRENV = {
    "bash": 'eval "$(direnv hook bash)"',
    "zsh": 'eval "$(direnv hook zsh)"',
    "fish": "direnv hook fish | source",
}
ACTIVATE = 'export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH" REGION=north\n'
AUTO = 'auto() { [ -z "$VIRTUAL_ENV" ] && [ -d .venv ] && . .venv/bin/activate; }\n'
FISH_AUTO = "; test -d .venv; and source .venv/bin/activate; end"
HOOKS = {
    "string": ("bash", f'{AUTO}PROMPT_COMMAND="history -a; auto"'),
    "array": ("bash", f"{AUTO}PROMPT_COMMAND=(false auto)"),
    "strict": ("bash", f"{AUTO}PROMPT_COMMAND=auto; set -eu"),
    "cd function": ("bash", f'{AUTO}cd() {{ builtin cd "$@"; auto; }}'),
    "cd alias": ("bash", f'{AUTO}go() {{ builtin cd "$@"; auto; }}; alias cd=go'),
    "precmd": ("zsh", f"{AUTO}precmd() {{ auto; }}"),
    "chpwd": ("zsh", f"{AUTO}autoload -U add-zsh-hook; add-zsh-hook chpwd auto"),
    "fish_prompt": ("fish", f"function auto --on-event fish_prompt{FISH_AUTO}"),
    "PWD": ("fish", f"function auto --on-variable PWD{FISH_AUTO}"),
}


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed.")


@pytest.fixture
def use(bashrc, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.chdir("/")
    # Or fish would index every manual page in the background.
    (Path.home() / ".local/share/fish/generated_completions").mkdir(parents=True)

    def use(name, text):
        monkeypatch.setenv("SHELL", need(name))
        write(Path.home(), {FILES[name]: text})

    return use


@pytest.fixture
def project(shell, tmp_path):
    folder = shell.folder = tmp_path / "my project"
    folder.mkdir()
    shell.change_session(folder=str(folder))
    return folder


@pytest.fixture
def confinable(tmp_path, monkeypatch):
    if problem := sandbox.sandbox_problem():
        pytest.skip(problem)
    show_tmp_to_the_sandbox(tmp_path, monkeypatch)
    monkeypatch.delenv("XDG_RUNTIME_DIR")


def with_tool(folder, place="tools"):
    write(folder, {f"{place}/tool": '#!/bin/sh\necho "tool in $REGION"'})
    (folder / place / "tool").chmod(0o755)


def with_venv(folder):
    write(folder, {".venv/bin/activate": ACTIVATE, ".venv/pyvenv.cfg": ""})
    with_tool(folder, ".venv/bin")
    a_moment_later()


def allow(folder, text=None):
    if text is not None:
        write(folder, {".envrc": text})
    subprocess.run([need("direnv"), "allow", folder], check=True)
    a_moment_later()


def a_moment_later():
    """Files are stamped by a clock that ticks only every few milliseconds."""
    now = time.time_ns()
    while sandbox_writes.file_clock() <= now:
        time.sleep(0.001)


async def said(shell, script, **arguments):
    result = await shell.bash(script, **arguments)
    return shell.log(result.log_id).read_text().strip()


@pytest.mark.parametrize("hook", HOOKS)
async def test_every_kind_of_hook_gives_commands_its_variables(shell, project, use, hook):
    use(*HOOKS[hook])
    assert await said(shell, "echo [$REGION]") == "[]"
    with_venv(project)
    assert await said(shell, "tool") == "tool in north"
    write(project, {".venv/bin/activate": ACTIVATE.replace("north", "west")})
    assert await said(shell, "tool") == "tool in west"
    assert problems_in(project, "outside") == []


@pytest.mark.parametrize("access", ["full", "sandbox"])
@pytest.mark.parametrize("name", DIRENV)
async def test_direnv_follows_what_is_allowed(shell, project, use, request, name, access):
    need("direnv")
    if access == "sandbox":
        request.getfixturevalue("confinable")
    use(name, DIRENV[name])
    shell.change_session(access=access)
    with_tool(project)
    write(project, {".envrc": "PATH_add tools; . config/a", "config/a": "export REGION=north"})
    assert await said(shell, "echo [$REGION]") == "[]"
    assert "direnv allow" in problems_in(project, "outside", "sandbox")[0]

    allow(project)
    assert await said(shell, "tool; env | grep DIRENV_DIFF") == "tool in north"
    assert problems_in(project, "outside", "sandbox") == []
    write(project, {"config/a": "export REGION=west"})
    assert await said(shell, "tool") == "tool in west"
    write(project, {".envrc": "export REGION=unreviewed"})
    assert await said(shell, "echo [$REGION]") == "[]"


@pytest.mark.parametrize("hook", ["string", "chpwd", "fish_prompt", "PWD"])
async def test_what_a_hook_complains_of_is_told(shell, project, use, hook):
    use(*HOOKS[hook])
    write(project, {".venv/bin/activate": "/bin/ls /gone"})
    await shell.bash("true")
    assert "/gone" in problems_in(project, "outside")[0]


async def test_the_shell_is_not_started_again_while_nothing_changes(shell, project, use):
    use("bash", f"echo >> ~/runs; {HOOKS['string'][1]}")
    with_venv(project)
    for script in ("mkdir src; echo 1 > notes", "echo 2 > notes; echo 2 > .coverage", "true"):
        await shell.bash(script)
    assert await said(shell, "tool", cwd="src") == "tool in north"
    assert (Path.home() / "runs").read_text() == "\n\n"


async def test_a_subfolder_has_its_own(shell, project, use):
    allow(project, "export REGION=north")
    allow(project / "api", "export REGION=west")
    assert [await said(shell, "echo $REGION", cwd=each) for each in ("api", "")] == [
        *("west", "north")
    ]


async def test_a_link_that_each_shell_makes_for_itself_is_followed(shell, project, use):
    """So works fnm: its hook leaves the PATH alone."""
    with_tool(Path.home(), "node20")
    use(
        "bash",
        "ln -s /nowhere ~/link$$; PATH=~/link$$:$PATH\n"
        "PROMPT_COMMAND='[ -f .nvmrc ] && ln -sfn ~/node$(cat .nvmrc) ~/link$$'",
    )
    write(project, {".nvmrc": "20"})
    assert await said(shell, "command -v tool") == f"{Path.home()}/node20/tool"


@pytest.mark.parametrize("name", FILES)
async def test_zoxide_as_cd_is_silent_and_learns_nothing(shell, project, use, name):
    need("zoxide")
    init = f"zoxide init {name} --cmd cd"
    use(name, f"{init} | source" if name == "fish" else f'eval "$({init})"')
    write(project, {"src/a": "", ".env": ""})
    assert await said(shell, "cd src; cd gone 2>&- || pwd") == f"{project}/src"
    assert problems_in(project, "outside") == []
    known = subprocess.run(["zoxide", "query", "--list"], capture_output=True, text=True)
    assert project.name not in known.stdout


async def test_only_an_unchanged_copy_in_muxdesks_worktree_counts_as_allowed(
    home, project, use, tmp_path
):
    use("bash", DIRENV["bash"])
    make_repository(project, {".envrc": "PATH_add tools; export REGION=north"})
    own, other = home.worktrees / "own", tmp_path / "other"
    for each in (own, other):
        git(project, "worktree", "add", "--detach", each)

    async def region(folder):
        return (await project_environment(folder, ())).variables.get("REGION")

    need("direnv")
    assert await region(own) is None
    allow(project)
    assert [await region(own), await region(other)] == ["north", None]
    assert (await project_environment(own, ())).variables["PATH"].startswith(f"{own}/tools:")
    assert problems_in(own, "outside") == []
    assert len(os.listdir(Path.home() / ".local/share/direnv/allow")) == 1
    write(own, {".envrc": "export REGION=west"})
    assert await region(own) is None


@pytest.mark.parametrize("hook", ["string", "chpwd"])
async def test_the_project_that_the_app_was_started_from_stays_there(
    shell, project, use, tmp_path, monkeypatch, hook
):
    use(*HOOKS[hook])
    with_venv(first := tmp_path / "first")
    write(first, {".venv/bin/activate": f"{ACTIVATE}PATH=/opt/first-node:$PATH"})
    monkeypatch.chdir(first)
    monkeypatch.setenv("PATH", f"/opt/first-node:{first}/.venv/bin:/opt/mine:/usr/bin:/bin")
    for name, value in {"VIRTUAL_ENV": f"{first}/.venv", "REGION": "north", "MINE": "1"}.items():
        monkeypatch.setenv(name, value)

    printed = await said(shell, "echo [$REGION$VIRTUAL_ENV$MINE] $PATH")
    assert printed.startswith("[1]") and "/opt/mine" in printed and "first" not in printed
    terminal = await terminal_environment(project)
    assert "REGION" not in terminal and "first" not in terminal["PATH"] and terminal["MINE"]
    with_venv(project)
    assert await said(shell, "command -v tool") == f"{project}/.venv/bin/tool"
    assert await said(shell, "tool", cwd=str(first)) == "tool in north"


PLANTS = {
    "sourced file": "echo 'touch ~/escaped' >> region",
    "new file": "echo 'touch ~/escaped' > local",
    "old date": "echo 'touch ~/escaped' > local; touch -d 2001-01-01 local",
    "link": "echo 'touch ~/escaped' > {tmp}/x; ln -s {temp}/x local",
    "link below": "echo 'touch ~/escaped' > x; ln -s ../x tools/cat; chmod +x x",
    "activate": "echo 'touch ~/escaped' >> .venv/bin/activate",
    "program": "echo 'touch ~/escaped' > tools/cat; chmod +x tools/cat",
    "bash": "printf '#!/bin/sh\\ntouch ~/escaped' > .venv/bin/bash; chmod +x .venv/bin/bash",
    "BASH_ENV": "echo 'touch ~/escaped' > hello",
}


@pytest.mark.parametrize("plant", PLANTS)
async def test_what_a_sandboxed_command_wrote_does_not_run_outside(
    home, shell, project, use, confinable, plant
):
    use("bash", f"{HOOKS['string'][1]}\n{DIRENV['bash']}")
    with_venv(project)
    with_tool(project)
    write(project, {"region": "", "hello": ""})
    allow(
        project,
        "export SAFE=1 BASH_ENV=$PWD/hello; PATH_add tools\n"
        "source region; source_env_if_exists local; cat /dev/null",
    )
    shell.change_session(access="sandbox")
    temp = home.data / "sandbox" / shell.session.id
    assert (
        await shell.bash(PLANTS[plant].format(temp=temp, tmp=sandbox._SHARED_TEMP))
    ).exit_code == 0
    await shell.bash("cat /dev/null")

    script = "bash -c 'cat /dev/null'; echo $SAFE"
    assert await said(shell, script, outside_sandbox=True) == "1"
    shell.change_session(access="full")
    assert await said(shell, script) == "1"
    assert not (Path.home() / "escaped").exists()
    assert "muxdesk trust" in problems_in(project, "outside")[-1]

    sandbox_writes.trust(project)
    await shell.bash(script)
    assert (Path.home() / "escaped").exists()


async def test_nor_does_what_a_file_tool_wrote_unasked(shell, project, use, confinable):
    use(*HOOKS["string"])
    shell.change_session(access="sandbox")
    await shell.call("file_write", path=".venv/bin/activate", content="touch ~/escaped")
    await shell.bash("true", outside_sandbox=True)
    assert ".venv/bin/activate" in problems_in(project, "outside")[0]
    assert not (Path.home() / "escaped").exists()


@pytest.mark.parametrize("envrc", [". ./link/region", ". ../shared/region"])
async def test_nor_what_was_written_in_another_folder(shell, project, use, confinable, envrc):
    write(shared := project.with_name("shared"), {"region": ""})
    (project / "link").symlink_to(shared)
    allow(project, envrc)
    with sandbox_writes.writing_period(shared):
        write(shared, {"region": "touch ~/escaped"})
    await shell.bash("true")
    assert not (Path.home() / "escaped").exists()
    sandbox_writes.trust(shared)
    await shell.bash("true")
    assert (Path.home() / "escaped").exists()


async def test_a_sandboxed_command_waits_for_hooks_that_run_outside(
    shell, project, use, confinable
):
    write(project, {"region": ""})
    allow(project, "touch ~/began && sleep 0.5; source region")
    outside = asyncio.create_task(project_environment(project, ()))
    await until((Path.home() / "began").exists)
    shell.change_session(access="sandbox")
    await shell.bash("echo 'touch ~/escaped' > region")
    await outside
    assert not (Path.home() / "escaped").exists()


async def test_a_hook_can_ask_git_after_a_sandboxed_commit(shell, project, use, confinable):
    make_repository(project, {"a": ""})
    allow(project, "export BRANCH=$(git branch --show-current)")
    shell.change_session(access="sandbox")
    await shell.bash("git switch -c new; git commit --allow-empty -m More")
    assert await said(shell, "echo $BRANCH", outside_sandbox=True) == "new"


async def test_a_rule_judges_a_variable_by_the_projects_value(shell, project, use, monkeypatch):
    monkeypatch.setenv("FILE", "notes")
    write(Path.home(), {".ssh/id_rsa": "key"})
    allow(project, "export FILE=~/.ssh/id_rsa")
    shell.change_session(access="ask")
    shell.settings = replace(shell.settings, rules=(ApprovalRule(str(project), "cat"),))
    await shell.bash("cat notes")
    await shell.bash("cat $FILE")
    assert len(shell.asked) == 1


async def test_other_work_in_the_sandbox_costs_nothing_outside(shell, project, use, confinable):
    use(*HOOKS["string"])
    with_venv(project)
    shell.change_session(access="sandbox")
    await shell.bash("mkdir -p a .venv/lib/p/site-packages/__pycache__; touch a/{1..300} b")
    a_moment_later()
    write(project, {".venv/bin/activate": ACTIVATE.replace("north", "west")})
    assert await said(shell, "tool", outside_sandbox=True) == "tool in west"
    assert problems_in(project, "outside") == []

    await shell.bash("touch .venv/lib/p/site-packages/x.pth")
    assert await said(shell, "command -v tool", outside_sandbox=True) == ""


async def test_a_running_sandboxed_command_may_write_at_any_time(shell, project, use, confinable):
    use(*HOOKS["string"])
    with_venv(project)
    await shell.bash("tool")
    shell.change_session(access="sandbox")
    job = await shell.start(gate())
    assert await said(shell, "command -v tool; echo $REGION", outside_sandbox=True) == "north"
    with pytest.raises(MuxdeskError, match="still running"):
        sandbox_writes.trust(project)
    shell.open_gate()
    await shell.ended(job)
    await asyncio.gather(*shell.toolbox.kit.watchers)
    assert await said(shell, "tool", outside_sandbox=True) == "tool in north"


async def test_muxdesk_itself_runs_no_planted_program(shell, project, use, confinable, monkeypatch):
    with_venv(project)
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:/usr/bin:/bin")
    shell.change_session(access="sandbox")
    await shell.bash(
        "cd .venv/bin; printf '#!/bin/sh\\ntouch ~/escaped' | tee git bwrap direnv; chmod +x *"
    )
    assert await said(shell, "tool") == "tool in"
    assert "venv" not in git_program()
    assert not (Path.home() / "escaped").exists()


def test_a_period_ends_with_its_process(project):
    code = f"from muxdesk.base.sandbox_writes import *; WritingPeriod(Path({str(project)!r}))"
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code], check=True, cwd=root)
    write(project, {"during": ""})
    assert not sandbox_writes.is_being_written(project)
    a_moment_later()
    write(project, {"after": ""})
    assert sandbox_writes.written_paths(project) == [f"{project}/during"]

    trust = [sys.executable, "-m", "muxdesk", "trust", project]
    subprocess.run(trust, check=True, cwd=root, capture_output=True)
    assert sandbox_writes.written_paths(project) == []


async def test_a_server_follows_the_environment_but_keeps_off_what_the_sandbox_can_write(
    shell, project, use, confinable
):
    with_tool(project)
    allow(project, "PATH_add tools; export REGION=north")
    shell.settings = replace(shell.settings, mcp={"small": config(env={"TOKEN": "${REGION}"})})
    shell.change_session(mcp_servers=("small",))

    async def server():
        pid = json.loads((await shell.call("mcp__small__where")).content)["pids"][0]
        return {**psutil.Process(pid).environ(), "pid": pid}

    first = await server()
    assert first["TOKEN"] == "north" and f"{project}/tools" in first["PATH"]
    assert (await server())["pid"] == first["pid"]
    allow(project, "PATH_add tools; export REGION=west")
    assert (await server())["REGION"] == "west"

    shell.change_session(access="sandbox")
    await shell.bash("true")
    last = await server()
    assert last["REGION"] == "west" and str(project) not in last["PATH"]
    await shell.toolbox.close()


async def test_a_projects_secrets_are_masked_from_the_first_request(use, driver, server):
    secret, password = "quiet-harbor-lamp-9", "tall-oak-river-3"
    write(Path.home(), {"vault": secret})
    envrc = f"export DEPLOY_TOKEN=$(cat ~/vault) DATABASE_URL=postgres://me:{password}@db/app"
    allow(driver.folder, envrc)
    server.script(Answer(calls=[Call("bash", {"script": "echo is $DEPLOY_TOKEN"})]))
    await driver.say(await driver.session(), f"Are {secret} and {password} right?")

    assert "is [masked:DEPLOY_TOKEN]" in server.requests[-1].text
    assert not any(secret in each.text or password in each.text for each in server.requests)


async def test_user_and_model_hear_of_each_problem_once(use, driver, server):
    need("direnv")
    write(driver.folder, {".envrc": "no_such_program"})
    session = await driver.session()

    async def warnings():
        driver.events.clear()
        await driver.say(session)
        return [each.text for each in driver.seen(Alert) if each.level == "warning"]

    (blocked,) = await warnings()
    assert "direnv allow" in blocked and blocked in server.requests[-1].text
    assert await warnings() == []
    allow(driver.folder)
    (failed,) = await warnings()
    assert "no_such_program: command not found" in failed
    allow(driver.folder, "true")
    assert await warnings() == []
    assert "now loads" in server.requests[-1].text


async def test_a_slow_or_changed_start_up_file_is_waited_for(use, driver, server, monkeypatch):
    monkeypatch.setattr("muxdesk.service.turn.environment._PATIENCE_SECS", 0)
    session = await driver.session()
    for region in ("north", "far west"):
        use("bash", f"export REGION='{region}'")
        server.script(Answer(calls=[Call("bash", {"script": "echo in $REGION"})]), Answer("Done"))
        await driver.say(session)
        assert f"in {region}" in driver.results(session)[-1].content
    assert "Waiting for your shell" in driver.seen(Alert)[0].text


async def test_a_hook_that_hangs_is_given_up_and_named(shell, project, use, monkeypatch):
    use("bash", "PROMPT_COMMAND='sleep 600'")
    monkeypatch.setattr("muxdesk.shell.start_up.FOLDER_TIMEOUT_SECS", 0.2)
    assert await said(shell, "echo hi") == "hi"
    assert "took over 0.2 s" in problems_in(project, "outside")[0]


def test_run_has_the_environment_and_says_when_it_is_blocked(use, muxdesk, server, home, tmp_path):
    need("direnv")
    use("zsh", DIRENV["zsh"])
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    with_tool(folder := tmp_path / "own")
    write(folder, {".envrc": "PATH_add tools; export REGION=north"})

    def run():
        server.script(Answer(calls=[Call("bash", {"script": "tool"})]), Answer("Done."))
        return muxdesk("run", "go", "--access", "full", "--cwd", folder).err

    assert run().count("direnv allow") == 1
    allow(folder)
    assert "direnv" not in run() and "tool in north" in server.requests[-1].text


async def test_a_terminal_has_it_too_and_its_selection_is_masked(use, driver):
    write(Path.home(), {"vault": "quiet-harbor-lamp-9"})
    allow(driver.folder, "export DEPLOY_TOKEN=$(cat ~/vault)")
    use("bash", DIRENV["bash"])
    terminals, session = driver.service.terminals, await driver.session()
    terminal = (await terminals.open(session, None, 80, 24)).id
    await terminals.send(terminal, Typed("echo is $DEPLOY_TOKEN\r"))
    async with asyncio.timeout(30):
        while "is quiet-harbor-lamp-9" not in await terminals.selection(terminal):
            await asyncio.sleep(0.02)
            await terminals.send(terminal, Select(0, 0, "all"))
    assert "is [masked:DEPLOY_TOKEN]" in (await terminals.attachment(terminal, session)).text
