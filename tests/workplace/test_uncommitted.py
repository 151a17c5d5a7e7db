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
