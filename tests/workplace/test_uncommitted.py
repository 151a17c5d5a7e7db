import os
import shutil

import pytest

from muxdesk.workplace.checkout import find_checkout
from muxdesk.workplace.review.diffs import diff_of
from muxdesk.workplace.review.uncommitted import reader, review_branch, review_uncommitted
from tests.support.checkpointed import LINES, contents
from tests.support.repositories import commit, git, make_repository, write


def described(folder, review):
    read = reader(folder, review.entries)
    diffs = (diff_of(entry, read, committed=True) for entry in review.entries)
    return {d.entry.name: (d.entry.kind, d.added, d.removed, *d.remarks) for d in diffs}


def test_staged_unstaged_and_new_work_is_listed_and_nothing_is_written(tmp_path):
    names = ("both", "touched", "gone", "crlf", "script")
    make_repository(tmp_path, {**dict.fromkeys(names, "1\n"), "old": LINES, ".gitignore": "*.log"})
    git(tmp_path, "mv", "old", "moved")
    write(tmp_path, {"both": "1\n2\n"})
    git(tmp_path, "add", "both")
    files = {
        "both": "1\n2\n3\n",
        "touched": "1\n",
        "new/file": "x\n",
        "a.log": "",
        "crlf": "1\r\n2\r\n",
    }
    write(tmp_path, files)
    (tmp_path / "gone").unlink()
    (tmp_path / "script").chmod(0o755)
    (tmp_path / "huge").write_bytes(bytes(11 << 20))
    make_repository(tmp_path / "nested", {"x": "1"})
    before = contents(tmp_path, with_git=True)
    assert described(tmp_path, review_uncommitted(find_checkout(tmp_path))) == {
        "both": ("modified", 2, 0),
        "crlf": ("modified", 1, 0),
        "gone": ("deleted", 0, 1),
        "huge": ("added", 0, 0, "It is over 10 MB, and is not shown."),
        "moved": ("renamed", 0, 0),
        "nested": ("added", 0, 0, "It is a repository of its own, and has changed."),
        "script": ("modified", 0, 0, "Permissions changed from 644 to 755."),
        "new/file": ("added", 1, 0),
    }
    assert contents(tmp_path, with_git=True) == before


def test_a_branch_is_compared_with_where_it_left_its_base(tmp_path):
    make_repository(tmp_path)
    write(tmp_path, {"a": "1\n"})
    checkout = find_checkout(tmp_path)
    review = review_branch(checkout, None)
    assert "no base branch" in review.notes[0]
    assert described(tmp_path, review) == {"a": ("added", 1, 0)}
    commit(tmp_path, {})
    git(tmp_path, "branch", "topic")
    commit(tmp_path, {"only-on-main": "1\n"})
    git(tmp_path, "switch", "-q", "topic")
    commit(tmp_path, {"a": "2\n"})
    write(tmp_path, {"b": "1\n"})
    review = review_branch(checkout, None)
    assert review.base == "main"
    assert described(tmp_path, review) == {"a": ("modified", 1, 1), "b": ("added", 1, 0)}


@pytest.mark.parametrize("trunk", ["main", "develop", "release"])
def test_a_branch_keeps_its_changes_once_it_is_pushed(tmp_path, trunk):
    remote = make_repository(tmp_path / "remote", {"a": "1\n"})
    git(remote, "branch", "-M", trunk)
    git(tmp_path, "clone", "-q", remote, "own")
    own = tmp_path / "own"
    git(own, "config", "include.path", remote / ".git/config")
    commit(remote, {"by-others": "1\n"})
    git(own, "fetch", "-q")
    git(own, "checkout", "-qb", "feat", f"origin/{trunk}")
    for count, name in enumerate("bc", 1):
        commit(own, {name: "1\n"})
        git(own, "push", "-qu", "origin", "feat")
        review = review_branch(find_checkout(own), None)
        assert (review.base, len(review.entries)) == (f"origin/{trunk}", count)
    git(own, "checkout", "-q", trunk)
    commit(own, {"unpushed": "1\n"})
    assert described(own, review_branch(find_checkout(own), None)) == {"unpushed": ("added", 1, 0)}


def test_edits_in_a_submodule_are_listed_and_an_ignored_mode_is_not(tmp_path):
    repo = make_repository(tmp_path / "repo", {"a": "1\n"})
    git(repo, "submodule", "add", "-q", make_repository(tmp_path / "lib", {"x": "1\n"}), "lib")
    commit(repo, {})
    git(repo, "config", "core.fileMode", "false")
    write(repo, {"a": "2\n", "lib/x": "1\n2\n"})
    (repo / "a").chmod(0o755)
    assert described(repo, review_uncommitted(find_checkout(repo))) == {
        "a": ("modified", 1, 1),
        "lib/x": ("modified", 1, 0),
    }


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize("kind", ["one way", "both ways", "git-lfs"])
def test_a_filtered_file_shows_only_its_edit(tmp_path, scope, kind):
    make_repository(tmp_path)
    if kind == "git-lfs":
        if not shutil.which("git-lfs"):
            pytest.skip("Git LFS is not installed.")
        git(tmp_path, "lfs", "install", "--skip-repo", *[scope] * (scope == "--local"))
    else:
        clean = "grep -v output" if kind == "one way" else "base64"
        git(tmp_path, "config", scope, "filter.lfs.clean", clean)
    if kind == "both ways":
        git(tmp_path, "config", scope, "filter.lfs.smudge", "base64 -d")
    files = dict.fromkeys(("edited.csv", "touched.csv"), f"output\n{LINES}")
    commit(tmp_path, {".gitattributes": "*.csv filter=lfs\n", **files})
    write(tmp_path, {**files, "edited.csv": f"output\n{LINES}more\n"})
    os.utime(tmp_path / "touched.csv", (1, 1))
    review = review_uncommitted(find_checkout(tmp_path))
    assert described(tmp_path, review) == {"edited.csv": ("modified", 1, 0)}


def test_a_filter_that_fails_is_named_and_the_rest_is_listed(tmp_path):
    make_repository(tmp_path, {".gitattributes": "a filter=x\n", "a": "1\n", "b": "1\n"})
    git(tmp_path, "config", "filter.x.clean", "false")
    git(tmp_path, "config", "filter.x.required", "true")
    write(tmp_path, {"a": "2\n", "b": "2\n"})
    review = review_uncommitted(find_checkout(tmp_path))
    assert "filter 'x' failed" in review.notes[0]
    assert described(tmp_path, review)["b"] == ("modified", 1, 1)
