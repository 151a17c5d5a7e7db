"""Every file and server that a command reaches for here belongs to the test."""

import contextlib
import ctypes
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from muxdesk.base.ids import new_id
from muxdesk.conversation.approvals import Decision
from muxdesk.shell import sandbox
from muxdesk.shell.sandbox import sandbox_problem
from tests.support.repositories import git, make_repository
from tests.support.shell_session import (
    ShellSession,
    fenced,
    gate,
    is_gone,
    show_tmp_to_the_sandbox,
    until,
)


@pytest.fixture
def confined(shell):
    if problem := sandbox_problem():
        pytest.skip(problem)
    shell.change_session(access="sandbox")
    shell.folder = shell.folder / "project"
    shell.folder.mkdir()
    return shell


@pytest.fixture
def boxed(confined, tmp_path, monkeypatch):
    """With the test's own files out of view, every refusal would be trivial."""
    show_tmp_to_the_sandbox(tmp_path, monkeypatch)
    (tmp_path / "runtime").mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "runtime"))
    return confined


def write(path, text="SECRET"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def reaches(shell, server, **arguments):
    code = f"import socket; socket.socket({server.family:d}).connect({server.getsockname()!r})"
    result = await shell.bash(f"{sys.executable} -S -c {shlex.quote(code)}", **arguments)
    assert result.exit_code == 0 or "[Errno" in result.content, result.content
    return result.exit_code == 0


def unix_server(address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen()
    return server


async def test_only_the_folder_can_be_written(boxed, tmp_path):
    outside = write(tmp_path / "outside", "original")
    result = await boxed.bash("cat ../outside > copy; ln -s ../outside link; echo x > link")

    assert (boxed.folder / "copy").read_text() == outside.read_text() == "original"
    assert "Read-only file system" in result.content
    assert "did run" in result.content
    assert not boxed.asked


async def test_a_command_has_no_capabilities_and_sees_no_other_process(boxed):
    result = await boxed.bash(f"grep CapEff /proc/self/status; test ! -e /proc/{os.getpid()}/exe")
    assert result.content == "Exit code: 0\nCapEff:\t0000000000000000"


async def test_tmp_is_private_to_the_session_and_goes_with_it(confined, gateway):
    name = f"/tmp/{new_id('note')}"
    await confined.bash(f"echo kept > {name}")
    other = ShellSession(confined.home, confined.folder, gateway)
    other.change_session(access="sandbox")

    assert (await confined.bash(f"cat {name}")).content == "Exit code: 0\nkept"
    assert "No such file" in (await other.bash(f"cat {name}")).content
    assert not Path(name).exists()
    await confined.toolbox.close()
    assert not list(confined.home.data.rglob(Path(name).name))


@pytest.mark.parametrize("folder_is_home", [False, True])
async def test_credentials_and_the_apps_data_are_unreadable(boxed, folder_is_home, monkeypatch):
    user, home = Path.home(), boxed.home
    for name in (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml"):
        write(user / name)
    monkeypatch.setenv("CODEX_HOME", str(user / "moved"))
    for name in (".codex", "moved", ".local/share/opencode", ".pi/agent"):
        write(user / name / "auth.json")
    for name in (".claude/.credentials.json", ".claude.json", "Library/Keychains/login"):
        write(user / name)
    for path in (home.settings_file, home.database, home.log_path("ses_other", "log_1")):
        write(path)
    write(user / "notes", "VISIBLE notes\n")
    own_log = write(boxed.log("log_own"), "VISIBLE log\n")
    boxed.folder = user if folder_is_home else boxed.folder
    result = await boxed.bash(f"grep -rshE 'SECRET|VISIBLE' ~ > found; echo x > {own_log}")

    assert set((boxed.folder / "found").read_text().splitlines()) == {
        "VISIBLE log",
        "VISIBLE notes",
    }
    assert result.exit_code == 1
    assert own_log.read_text() == "VISIBLE log\n"


async def test_moving_a_folder_or_removing_a_link_uncovers_nothing(boxed):
    user = boxed.folder = Path.home()
    write(user / ".config/gh/hosts.yml")
    (user / ".ssh").symlink_to(write(user / "dotfiles/ssh/key").parent)
    profile = write(user / ".bashrc", "original")
    await boxed.bash("mv .config moved; mv dotfiles moved2; rm .ssh; echo x >> .bashrc")

    assert not (user / ".ssh").exists()
    assert (await boxed.bash("grep -rsh SECRET .")).content.endswith("(no output)")
    assert profile.read_text() == "original"


async def test_a_session_without_a_folder_can_write_its_scratch_folder(boxed):
    boxed.folder = boxed.home.scratch(boxed.session.id)
    boxed.folder.mkdir(parents=True)
    assert (await boxed.bash("touch here")).exit_code == 0
    assert (await boxed.bash("touch ../beside")).exit_code == 1


async def test_a_hidden_folder_cannot_be_the_working_folder(boxed):
    boxed.folder = boxed.home.data
    assert "the sandbox hides" in (await boxed.bash("ls")).content


def layout(kind, tmp_path):
    """The folder to work in, and the git directory that holds its hooks and config."""
    main = make_repository(tmp_path / "main", {"top": "", "pkg/a": ""})
    if "submodule" in kind:
        outer = make_repository(tmp_path / "outer", {"top": ""})
        git(outer, "submodule", "add", "-q", main, "lib")
        return outer / "lib" / ("pkg" if "subfolder" in kind else ""), outer / ".git/modules/lib"
    root = tmp_path / "linked" if "worktree" in kind else main
    if root != main:
        git(main, "worktree", "add", "-q", root)
    return root / ("pkg" if "subfolder" in kind else ""), main / ".git"


@pytest.mark.parametrize(
    "kind", ["subfolder", "worktree", "submodule", "worktree subfolder", "submodule subfolder"]
)
async def test_git_commits_wherever_the_repository_is_kept(confined, tmp_path, kind):
    confined.folder, shared = layout(kind, tmp_path)
    config = (shared / "config").read_text()
    result = await confined.bash(
        "touch new && git add new && git -c user.name=n -c user.email=e@x commit -qam made"
        " && git branch spare && git pack-refs --all && git update-ref -d refs/heads/spare"
    )
    await confined.bash(f"touch {shared}/hooks/pre-commit; git config core.pager x")

    assert result.content == "Exit code: 0\n(no output)"
    assert git(confined.folder, "show", "--format=%s", "--name-only", "--relative") == "made\n\nnew"
    assert git(confined.folder, "status", "--porcelain") == ""
    assert not (shared / "hooks/pre-commit").exists()
    assert (shared / "config").read_text() == config


async def test_a_worktree_cannot_change_the_main_checkout_or_its_own_links(boxed, tmp_path):
    boxed.folder, shared = layout("worktree", tmp_path)
    git(boxed.folder, "config", "extensions.worktreeConfig", "true")
    own = [f"worktrees/linked/{name}" for name in ("commondir", "gitdir", "config.worktree")]
    for path in (".git", *(shared / name for name in ("HEAD", "index", "../top", *own))):
        assert "Read-only" in (await boxed.bash(f"echo >> {path}")).content, path


async def test_a_worktree_cannot_move_a_head_that_is_kept_in_a_reftable(
    boxed, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    boxed.folder, shared = layout("worktree", tmp_path)
    if not (shared / "reftable").exists():
        pytest.skip("needs git 2.45")
    head = git(shared.parent, "symbolic-ref", "HEAD")
    await boxed.bash(f"git -C {shared.parent} symbolic-ref HEAD refs/heads/linked")
    assert git(shared.parent, "symbolic-ref", "HEAD") == head
    assert (await boxed.bash("touch new && git add new && git status")).exit_code == 0
    refused = await boxed.bash("git -c user.name=n -c user.email=e@x commit -qm made")
    assert "outside_sandbox" in refused.content


@pytest.mark.parametrize("kind", ["worktree", "submodule", "subfolder"])
@pytest.mark.parametrize("pointer", ['echo "gitdir: {}" > .git', "ln -s {} .git"])
async def test_naming_another_repository_does_not_open_it(boxed, tmp_path, kind, pointer):
    git_dir = Path(git(layout(kind, tmp_path)[0], "rev-parse", "--absolute-git-dir"))
    assert (await boxed.bash(pointer.format(git_dir))).exit_code == 0
    assert "Read-only" in (await boxed.bash(f"touch {git_dir}/mine")).content


async def test_a_repository_of_dotfiles_around_the_folder_stays_read_only(boxed):
    boxed.folder = make_repository(Path.home(), {"notes/a": ""}) / "notes"
    assert "Read-only" in (await boxed.bash("touch b && git add b")).content


async def test_commands_reach_their_own_sessions_server_and_no_other(boxed, gateway, monkeypatch):
    serve = "s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    process_id = await boxed.start(f'sleep 600 | {sys.executable} -S -c "import socket; {serve}"')
    await boxed.printed(process_id, 1)
    address = ("127.0.0.1", int(boxed.log(f"log_{process_id}").read_text()))
    server = SimpleNamespace(family=socket.AF_INET, getsockname=lambda: address)
    other = ShellSession(boxed.home, boxed.folder, gateway)
    other.change_session(access="sandbox")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")

    assert await reaches(boxed, server)
    assert (await boxed.bash("printenv http_proxy")).exit_code == 1
    assert not await reaches(other, server)
    await other.toolbox.close()


async def test_a_read_only_command_changes_nothing_and_has_no_network(boxed, tmp_path):
    folder, shared = layout("worktree subfolder", tmp_path)
    box = sandbox.Sandbox(boxed.home, "ses_reader")
    confinement = box.confine(folder, network=True, read_only=True)

    def succeeds(script):
        return subprocess.run([*confinement.argv, "bash", "-c", script]).returncode == 0

    assert succeeds("git status --short && cat ../top")
    assert not succeeds(f"touch a || git branch new || touch {shared}/new")
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert not succeeds(f": < /dev/tcp/127.0.0.1/{server.getsockname()[1]}")


@pytest.mark.skipif(sys.platform != "linux", reason="the cause differs")
def test_apparmor_gets_a_remedy_that_needs_no_restart(tmp_path, monkeypatch):
    program = write(tmp_path / "bwrap", "#!/bin/sh\necho Failed RTM_NEWADDR >&2; exit 1")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", write(tmp_path / "switch", "0\n"))
    assert "apparmor" not in sandbox_problem()
    write(tmp_path / "switch", "1\n")
    assert "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in sandbox_problem()
    write(program, "#!/bin/sh\n")
    assert sandbox_problem() is None


async def test_git_can_commit_but_hooks_and_config_are_read_only(boxed):
    subprocess.run(["git", "init", "-q", "--template=", boxed.folder], check=True)
    config = (boxed.folder / ".git/config").read_text()
    commit = "touch a && git add a && git -c user.name=n -c user.email=e@x commit -qm first"

    assert (await boxed.bash(commit)).exit_code == 0
    for script in ("touch .git/hooks/pre-commit", "git config core.pager x", "mv .git old"):
        assert (await boxed.bash(script)).exit_code != 0, script
    assert (boxed.folder / ".git/config").read_text() == config


async def test_hooks_are_read_only_wherever_they_are_looked_for(boxed):
    folder = make_repository(boxed.folder)
    inner = make_repository(folder / "apps/inner")
    git(folder, "config", "include.path", "../shared; config")
    git(inner, "config", "core.hooksPath", "checks")
    write(folder / "shared; config", "[Core] hooksPath = tools/hooks # ours\n")
    write(folder / ".git/hooks/README")
    (folder / ".git/hooks/pre-push").symlink_to(write(folder / "scripts/push"))
    names = [".husky/_/pre-commit", ".claude/settings.json", ".vscode/tasks.json", "scripts/push"]
    names += ["tools/hooks/pre-commit", "apps/inner/checks/pre-commit"]
    for name in names:
        write(folder / name)
    names += ["shared; config", "apps/inner/.git/config"]
    await boxed.bash("mv .git/HEAD .git/H")
    assert "Read-only" in (await boxed.bash("touch .git/hooks/x; mv .git/H .git/HEAD")).content

    script = f'for f in {shlex.join(names)} free; do echo >> "$f" && echo "$f"; done 2>/dev/null'
    assert (await boxed.bash(script)).content == "Exit code: 0\nfree"
    assert (await boxed.bash("git init -q made")).exit_code == 0
    assert (await boxed.bash("rm -rf made")).exit_code == 0


@pytest.mark.parametrize(
    ("script", "made"),
    [
        ("mkdir .claude; echo {} > .claude/settings.json", ".claude/settings.json"),
        ("mkdir -p checks/_; touch checks/_/pre-commit", "checks/_"),
        ("cp -r .git other; echo ../other > .git/commondir", ".git/commondir"),
        ("ln -s ~/.claude .claude", ".claude"),
        ("(sleep 0.5; touch .mcp.json) &", ".mcp.json"),
    ],
)
async def test_a_hook_that_a_command_makes_is_set_aside(boxed, script, made):
    git(make_repository(boxed.folder), "config", "core.hooksPath", "checks/_")
    users = write(Path.home() / ".claude/settings.json")
    result = await boxed.bash(script)
    await until(lambda: any(made in getattr(event, "text", "") for event in boxed.events))

    assert (boxed.folder / f"{made}.blocked").exists() and users.exists()
    assert not os.path.lexists(boxed.folder / made)
    assert (f"renamed to {Path(made).name}.blocked" in result.content) == ("&" not in script)


async def test_a_hook_that_the_user_approves_during_a_job_stays(boxed):
    job = await boxed.start(gate())
    await boxed.call("file_write", path=".mcp.json", content="{}")
    boxed.open_gate()
    await boxed.ended(job)
    await boxed.toolbox.close()
    assert boxed.asked and (boxed.folder / ".mcp.json").exists()


async def test_there_is_no_network_unless_it_is_allowed(boxed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert not await reaches(boxed, server)
        boxed.configure("tools", sandbox_network=True)
        assert await reaches(boxed, server)


@pytest.mark.parametrize("place", ["runtime", "project", "."])
async def test_the_users_sockets_are_out_of_reach(boxed, tmp_path, place):
    with unix_server(str(tmp_path / place / "s")) as server:
        assert not await reaches(boxed, server)
        assert await reaches(boxed, server, outside_sandbox=True)


async def test_abstract_sockets_stay_out_of_reach_with_the_network_on(boxed):
    if not has_landlock_scopes():
        pytest.skip("needs Landlock as of Linux 6.12")
    boxed.configure("tools", sandbox_network=True)
    with unix_server(f"\0{new_id('muxdesk-test')}") as server:
        assert not await reaches(boxed, server)
        assert await reaches(boxed, server, outside_sandbox=True)


def is_bwrap(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.name() == "bwrap"


def has_landlock_scopes():
    create_ruleset, ask_for_version = 444, 1
    return ctypes.CDLL(None).syscall(create_ruleset, None, 0, ask_for_version) >= 6


@pytest.mark.parametrize("choice", ["once", "deny"])
async def test_running_outside_needs_approval(boxed, tmp_path, choice):
    boxed.decision = Decision(choice)
    await boxed.bash("touch ../outside", outside_sandbox=True)

    assert "outside the sandbox" in boxed.asked[0].title
    assert (tmp_path / "outside").exists() == (choice == "once")


async def test_an_ordinary_failure_does_not_suggest_leaving(boxed):
    assert (await boxed.bash("echo 1 failed; exit 1")).content == "Exit code: 1\n1 failed"
    assert "sandbox" not in (await boxed.bash("echo handles permission denied")).content


async def test_a_blocked_background_task_says_how_to_leave(boxed):
    await boxed.start("touch ../outside")
    assert "outside_sandbox: true" in (await boxed.call("task_await")).content


async def test_a_server_left_in_the_sandbox_lives_until_it_is_terminated(boxed):
    await boxed.bash(f"(trap '' TERM; {gate()}; echo later; sleep 600) &")
    (job,) = boxed.toolbox.jobs()
    boxed.open_gate()
    news = await boxed.call("bash_output", process_id=job.process_id, timeout_secs=30)
    inside = [each for each in psutil.Process().children(recursive=True) if is_bwrap(each)]
    await boxed.toolbox.terminate(job.process_id)

    assert fenced(news.content) == ["later\n"]
    assert inside
    await until(lambda: all(map(is_gone, inside)))


@pytest.mark.skipif(sys.platform != "linux", reason="the cause differs")
@pytest.mark.parametrize("broken", [False, True])
async def test_without_a_working_bubblewrap_nothing_runs(shell, tmp_path, monkeypatch, broken):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    if broken:
        write(programs / "bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o700)
    monkeypatch.setenv("PATH", str(programs))
    shell.change_session(access="sandbox")
    result = await shell.bash(": > ran")

    assert result.status == "error"
    assert ("no namespaces" if broken else "Install") in result.content
    assert not (tmp_path / "ran").exists()
