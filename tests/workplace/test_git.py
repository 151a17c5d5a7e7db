import pytest

from muxdesk.workplace.checkout import FileStatus, Head, find_checkout
from muxdesk.workplace.git import Git, GitError
from tests.support.repositories import git, make_repository, write


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "repo", {"a.txt": "a\n", "sub/b.txt": "b\n"})


def test_a_failure_carries_what_git_said(repository):
    with pytest.raises(GitError, match=r"git cat-file failed in .*nothing") as raised:
        Git(repository).run("cat-file", "-p", "nothing")
    assert raised.value.exit_code == 128
    assert Git(repository).ask("config", "no.such") is None


def test_a_missing_git_or_folder_is_named(repository, monkeypatch):
    with pytest.raises(GitError, match=r"cannot run in .*gone"):
        Git(repository / "gone").run("status")
    monkeypatch.setenv("PATH", str(repository))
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
