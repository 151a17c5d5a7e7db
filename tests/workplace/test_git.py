import os
import socket
import subprocess
import tempfile

import pytest

from muxdesk.base.repositories import is_repository
from muxdesk.protocol.repository import FileStatus, Head
from muxdesk.shell import sandbox
from muxdesk.workplace.checkout import checkout_at, find_checkout
from muxdesk.workplace.git import Git, GitError, git_version
from muxdesk.workplace.workplace import Workplace
from tests.support.repositories import commit, git, make_repository, pretend_git_is, write


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "repo", {"a.txt": "a\n", "sub/b.txt": "b\n"})


def test_a_failure_carries_what_git_said(repository):
    with pytest.raises(GitError, match=r"git cat-file failed in .*nothing") as raised:
        Git(repository).run("cat-file", "-p", "nothing")
    assert raised.value.exit_code == 128
    assert Git(repository).ask("config", "no.such") is None


def test_a_missing_git_or_folder_is_named(repository, monkeypatch, bashrc):
    with pytest.raises(GitError, match=r"cannot run in .*gone"):
        Git(repository / "gone").run("status")
    monkeypatch.setenv("PATH", str(repository))
    bashrc.write_text(f"PATH={repository}")
    with pytest.raises(GitError, match="Install"):
        Git(repository).run("status")


def test_a_command_that_hangs_is_stopped(repository):
    with pytest.raises(GitError, match="was stopped"):
        Git(repository, config=("alias.hang=!sleep 600",)).run("hang", timeout=0.05)


def test_inherited_variables_do_not_redirect_it(repository, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / "index"))
    assert Git(repository).fields("ls-files", "-z") == ["a.txt", "sub/b.txt"]


def test_an_own_directory_and_index_leave_the_users_alone(repository, tmp_path):
    before = (repository / ".git/index").read_bytes()
    write(repository, {"*.txt": "star\n"})
    own = Git(repository, git_dir=tmp_path / "own", index=tmp_path / "index")
    own.run("init")
    own.run("add", "--pathspec-from-file=-", input=b"*.txt")
    assert own.fields("ls-files", "-z") == ["*.txt"]
    assert (repository / ".git/index").read_bytes() == before


def test_branch_and_status_from_a_subfolder(repository):
    git(repository, "mv", "a.txt", "é b.txt")
    write(repository, {"sub/b.txt": "changed\n", "new/c\n.txt": ""})
    checkout = find_checkout(repository / "sub")
    assert (checkout.root, checkout.common_dir) == (repository, repository / ".git")
    assert checkout.head() == Head("main", git(repository, "rev-parse", "HEAD"))
    assert set(checkout.status()) == {
        FileStatus("é b.txt", "R ", "a.txt"),
        FileStatus("sub/b.txt", " M"),
        FileStatus("new/c\n.txt", "??"),
    }


def test_heads_without_a_branch_or_a_commit(repository, tmp_path):
    git(repository, "checkout", "--detach")
    assert find_checkout(repository).head().label == git(repository, "rev-parse", "HEAD")[:8]
    assert find_checkout(make_repository(tmp_path / "new")).head() == Head("main", None)
    assert find_checkout(tmp_path) is None


@pytest.mark.parametrize(
    "files",
    [
        *({}, {".git": ""}, {".git": "notes"}, {".git": "gitdir: gone"}, {".git/hooks/x": ""}),
        *({".git/HEAD": "ref: refs/heads/main"}, {".git/objects/x": "", ".git/refs/x": ""}),
    ],
)
def test_the_name_alone_makes_no_repository(repository, files):
    write(repository / "sub", files)
    if not files:
        (repository / "sub/.git").mkdir()
    assert not is_repository(repository / "sub")
    assert Workplace.at(repository / "sub").root == repository


def test_worktrees_submodules_and_links_are_repositories(repository, tmp_path):
    git(repository, "worktree", "add", "-q", tmp_path / "linked")
    git(repository, "submodule", "add", "-q", make_repository(tmp_path / "lib", {"a": ""}), "lib")
    (tmp_path / "twin").mkdir()
    (tmp_path / "twin/.git").symlink_to(repository / ".git")
    assert all(map(is_repository, (tmp_path / "linked", repository / "lib", tmp_path / "twin")))


def test_git_finds_the_programs_of_the_users_shell(repository, tmp_path, bashrc):
    write(tmp_path, {"tools/upper": "#!/bin/sh\ntr a-z A-Z"})
    (tmp_path / "tools/upper").chmod(0o755)
    bashrc.write_text(f"PATH={tmp_path}/tools:$PATH")
    git(repository, "config", "--global", "filter.upper.smudge", "upper")
    write(repository, {".gitattributes": "* filter=upper"})
    assert Git(repository).text("cat-file", "--filters", "HEAD:a.txt") == "A"


def test_hooks_named_in_a_config_do_not_run(repository, tmp_path):
    if git_version() < (2, 54):
        pytest.skip("This git takes no hooks from its config.")
    for scope in ("--local", "--global"):
        git(repository, "config", scope, f"hook.x{scope}.command", f"touch {tmp_path}/ran #")
        for event in ("post-checkout", "post-index-change", "reference-transaction"):
            git(repository, "config", scope, "--add", f"hook.x{scope}.event", event)
    Git(repository).run("worktree", "add", tmp_path / "linked")
    for each in (Git(repository, trusted=True), Git(repository, repository / ".git")):
        each.run("update-index", "--force-remove", "a.txt")
        each.run("update-ref", "refs/x", "HEAD")
    assert not (tmp_path / "ran").exists()
    git(repository, "add", "a.txt")
    assert (tmp_path / "ran").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="Only root can give a folder away.")
def test_a_distrusted_repository_gives_gits_reason(repository, monkeypatch):
    subprocess.run(["chown", "-R", "12345", repository], check=True)
    with pytest.raises(GitError, match=r"safe\.directory"):
        checkout_at(repository)
    settings = {"KEY_0": "core.bare", "VALUE_0": "true", "KEY_1": "safe.directory", "VALUE_1": "*"}
    for name, value in {**settings, "COUNT": "2"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    git(repository, "config", "filter.any.clean", "cat")
    assert checkout_at(repository).status() == []


def test_an_old_git_reads_no_file_and_says_why(repository, tmp_path, monkeypatch):
    pretend_git_is("2.30.2", tmp_path / "bin", monkeypatch)
    checkout = checkout_at(repository)
    with pytest.raises(GitError, match=r"needs git 2\.31 or newer, and .*bin/git is 2\.30\.2"):
        checkout.status()
    assert checkout.head().branch == "main"


@pytest.fixture
def filtered(repository, tmp_path):
    """Its own config strips a notebook's output, and a notebook has been touched."""
    strip = f"touch {tmp_path}/ran; test -f %f && printf %%s '' && grep -v '^out 100%'"
    git(repository, "config", "filter.strip.clean", strip)
    commit(repository, {".gitattributes": "*.nb filter=strip", "it's a.nb": "in\nout 100%\n"})
    (tmp_path / "ran").unlink()
    os.utime(repository / "it's a.nb", (1, 1))
    return checkout_at(repository)


@pytest.mark.skipif(bool(sandbox.sandbox_problem()), reason="There is no sandbox here.")
def test_the_repositorys_own_filter_runs_and_can_change_nothing(filtered, tmp_path):
    assert filtered.status() == []
    assert not (tmp_path / "ran").exists()
    write(tmp_path, {"a": ""})
    git(filtered.root, "config", "filter.strip.clean", f"rm {tmp_path}/a && cat")
    with pytest.raises(GitError, match="git config --global"):
        filtered.status()


@pytest.mark.skipif(bool(sandbox.sandbox_problem()), reason="There is no sandbox here.")
def test_that_filter_starts_although_another_programs_socket_has_just_gone(repository):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as other:
        other.bind(f"{folder}/socket")
        confinement = sandbox.filter_confinement(repository)
    assert subprocess.check_output([*confinement, "cat", "a.txt"], cwd=repository) == b"a\n"


def test_without_a_sandbox_that_filter_runs_only_when_asked_for(filtered, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "sandbox_problem", lambda: "None here.")
    Git(filtered.root, own_filters="if confined").run("status")
    assert not (tmp_path / "ran").exists()
    assert filtered.status() == []
