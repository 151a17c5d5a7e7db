import os
import shutil
import subprocess
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.worktrees import WorktreeConflictError, WorktreeWork
from muxdesk.workplace.worktrees import making
from muxdesk.workplace.worktrees.bringing import bring_back_changes
from muxdesk.workplace.worktrees.merging import merge_back, undo_merge
from muxdesk.workplace.worktrees.records import all_worktrees, find_worktree
from muxdesk.workplace.worktrees.removal import remove_worktree, work_in
from tests.support.checkpointed import contents
from tests.support.repositories import commit, git, make_repository, write

LINES = "".join(f"line {number}\n" for number in range(12))


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "repo", {"a": LINES, "pkg/b": "b\n", ".gitignore": "*.env\n"})


@pytest.fixture
def make(home, repo):
    return lambda about="Fix it", folder=repo, **options: making.make_worktree(
        home, folder, about, **options
    )


@pytest.fixture
def record(home):
    return lambda folder: find_worktree(home, folder)


def edit(file, old, new):
    file.write_text(file.read_text().replace(f"{old}\n", f"{new}\n"))


def users_state(repo):
    return (repo / ".git/index").read_bytes(), git(repo, "for-each-ref"), git(repo, "stash", "list")


def test_it_lies_outside_the_checkout_on_a_new_branch(make, repo, record):
    git(repo, "branch", "muxdesk/fix-the-ünï-parser")
    write(repo, {"a": "uncommitted\n"})
    folder = make("Fix the ünï/parser!", repo / "pkg")

    assert repo not in folder.parents
    assert git(folder, "branch", "--show-current") == "muxdesk/fix-the-ünï-parser-2"
    assert (folder.parent / "a").read_text() == LINES
    assert record(folder).in_source(folder) == repo / "pkg"
    assert record(repo) is None


@pytest.mark.parametrize("about", ["", "..lock", "-x", "字" * 300, "a b " * 99])
def test_any_title_gives_a_name_even_beside_a_branch_called_muxdesk(make, repo, about):
    git(repo, "branch", "muxdesk")
    assert git(make(about), "branch", "--show-current").startswith("muxdesk-")


def test_it_needs_a_repository_with_a_commit(make, tmp_path):
    with pytest.raises(MuxdeskError, match="needs a git repository"):
        make(folder=tmp_path)
    with pytest.raises(MuxdeskError, match="starts from a commit"):
        make(folder=make_repository(tmp_path / "empty"))


def test_the_projects_git_hooks_do_not_run(make, repo):
    write(repo, {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {repo}/ran"})
    (repo / ".git/hooks/post-checkout").chmod(0o700)
    make()
    assert not (repo / "ran").exists()


def test_programs_in_the_repositorys_own_config_do_not_run(make, repo, record, tmp_path):
    nested = make_repository(repo / "nested", {"a": ""})
    commit(repo, {})
    for each in (repo, nested):
        write(each, {".git/info/attributes": "* filter=a=b merge=m\n", "a": LINES + "end\n"})
        for key in ("filter.a=b.clean", "filter.a=b.smudge", "merge.m.driver"):
            git(each, "config", key, f"touch {tmp_path}/ran; cat")
        git(each, "config", "filter.a=b.required", "true")
    (nested / "a").write_text("")
    folder = make(with_changes=True)
    write(folder, {"pkg/b": "c\n"})

    assert work_in(record(folder)).files == ("a", "pkg/b")
    assert bring_back_changes(record(folder)) == ["pkg/b"]
    assert not (tmp_path / "ran").exists()


def test_the_users_global_filters_do_run(make, repo):
    git(repo, "config", "--global", "filter.upper.smudge", "tr a-z A-Z")
    commit(repo, {".gitattributes": "b filter=upper\n"})
    assert (make() / "pkg/b").read_text() == "B\n"


def test_a_config_cannot_widen_the_checkout(make, repo):
    git(repo, "config", "core.worktree", repo.parent)
    with pytest.raises(MuxdeskError, match="needs a git repository"):
        make(with_changes=True)


def test_a_file_and_a_folder_can_swap_places(make, repo, record):
    folder = make()
    (folder / "a").unlink()
    shutil.rmtree(folder / "pkg")
    write(folder, {"a/in": "1", "pkg": "2"})
    bring_back_changes(record(folder))
    assert [(repo / name).read_text() for name in ("a/in", "pkg")] == ["1", "2"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_named_files_and_instructions_are_copied(make, repo, record, encoding):
    files = {"x.env": "1", "pkg/y.env": "2", "no.env": "", "CLAUDE.local.md": "3", "other": ""}
    write(repo, {**files, "a": "uncommitted"})
    (repo / ".worktreeinclude").write_bytes("*.env \r\n# a\r\n!no.env\r\na\r\n".encode(encoding))
    folder = make()

    assert {name for name in files if (folder / name).exists()} == {
        *("x.env", "pkg/y.env", "CLAUDE.local.md")
    }
    assert (folder / "a").read_text() == LINES
    assert not work_in(record(folder))
    write(folder, {"x.env": "edited"})
    assert work_in(record(folder)) == WorktreeWork(ignored=("x.env",))
    assert (repo / "x.env").read_text() == "1"


def test_too_much_to_copy_is_refused_before_anything_is_made(make, repo, home, monkeypatch):
    monkeypatch.setattr(making, "MAX_FILES", 1)
    write(repo, {".worktreeinclude": "*.env", "1.env": "", "2.env": ""})
    with pytest.raises(MuxdeskError, match="limit"):
        make()
    assert not all_worktrees(home)


def test_a_failure_half_way_leaves_nothing_to_block_a_retry(make, repo, home, monkeypatch):
    before = users_state(repo)
    with monkeypatch.context() as broken, pytest.raises(MuxdeskError, match="could not be made"):
        broken.setattr(making, "copy_files", lambda *_: open(repo / "missing"))  # noqa: SIM115
        make()
    assert users_state(repo) == before
    assert not list(home.worktrees.glob("*/*"))
    assert make().name == "fix-it"


def test_uncommitted_changes_can_come_along_and_go_back_changed(make, repo, record):
    edit(repo / "a", "line 1", "mine")
    write(repo, {"new": "new\n"})
    git(repo, "rm", "-q", "pkg/b")
    folder = make(with_changes=True)
    assert git(folder, "status", "--porcelain") == " M a\n D pkg/b\n?? new"

    edit(folder / "a", "mine", "mine, improved")
    (folder / "new").unlink()
    assert bring_back_changes(record(folder)) == ["a", "new"]
    assert "mine, improved\n" in (repo / "a").read_text()
    assert not (repo / "new").exists()


def test_changes_come_back_around_the_users_own(make, repo, record):
    folder = make()
    git(folder, "mv", "pkg/b", "pkg/c")
    commit(folder, {})
    edit(folder / "a", "line 1", "theirs")
    (folder / "link").symlink_to("a")
    (folder / "a").chmod(0o755)
    edit(repo / "a", "line 10", "ours")
    git(repo, "add", "a")
    before = users_state(repo)

    assert bring_back_changes(record(folder)) == ["a", "link", "pkg/b", "pkg/c"]
    assert (repo / "a").read_text() == LINES.replace("line 1\n", "theirs\n").replace(
        "line 10", "ours"
    )
    assert (repo / "link").readlink() == Path("a")
    assert (repo / "a").stat().st_mode & 0o100
    assert users_state(repo) == before


def test_changes_come_back_again_after_more_work_or_a_discard(make, repo, record):
    folder = make()
    for text in ("first\n", "second\n"):
        write(folder, {"pkg/b": text})
        assert bring_back_changes(record(folder)) == ["pkg/b"]
    assert bring_back_changes(record(folder)) == []
    git(repo, "checkout", ".")
    assert bring_back_changes(record(folder)) == ["pkg/b"]
    assert (repo / "pkg/b").read_text() == "second\n"


@pytest.mark.parametrize("bring", [merge_back, bring_back_changes])
@pytest.mark.parametrize("committed", [True, False])
def test_a_conflict_is_named_and_changes_nothing(make, repo, record, bring, committed):
    folder = make()
    commit(folder, {"pkg/b": "theirs\n", "fine": ""})
    (commit if committed else write)(repo, {"pkg/b": "ours\n"})
    before = users_state(repo)
    with pytest.raises(
        WorktreeConflictError, match="both" if committed else "uncommitted"
    ) as raised:
        bring(record(folder))

    assert raised.value.paths == ("pkg/b",)
    assert bool(raised.value.commit) == committed
    assert (repo / "pkg/b").read_text() == "ours\n"
    assert not (repo / "fine").exists()
    assert users_state(repo) == before


@pytest.mark.parametrize("bring", [merge_back, bring_back_changes])
@pytest.mark.parametrize(
    ("theirs", "ours"), [("x.env", "x.env"), ("x.env/in", "x.env"), ("out", "out/x.env")]
)
def test_an_ignored_file_is_never_overwritten(make, repo, record, bring, theirs, ours):
    folder = make()
    commit(folder, {".gitignore": "", theirs: "theirs"})
    write(repo, {ours: "secret"})
    with pytest.raises(WorktreeConflictError, match=ours):
        bring(record(folder))
    assert (repo / ours).read_text() == "secret"


def test_a_merge_takes_the_branch_that_the_worktree_is_on_now(make, repo, record):
    folder = make()
    git(folder, "switch", "-qc", "other")
    write(folder, {"new": ""})
    with pytest.raises(MuxdeskError, match="Commit it first"):
        merge_back(record(folder))
    commit(folder, {})
    commit(repo, {"pkg/b": "moved on\n"})
    write(repo, {"a": "uncommitted\n"})

    assert merge_back(record(folder)) == ["new"]
    assert git(repo, "log", "-1", "--format=%s") == "Merge branch 'other'"
    assert git(repo, "status", "--porcelain") == " M a"
    remove_worktree(record(folder))
    assert git(repo, "branch", "--format=%(refname:short)") == "main\nother"


@pytest.mark.parametrize("kind", ["untracked", "commit", "detached", "left behind", "no folder"])
def test_work_is_removed_only_by_discarding_it(make, repo, record, home, kind):
    folder = make()
    if kind == "detached":
        git(folder, "switch", "--detach")
    (write if kind == "untracked" else commit)(folder, {"new": ""})
    if kind == "left behind":
        git(folder, "switch", "--detach", "main")
    if kind == "no folder":
        shutil.rmtree(folder)
    with pytest.raises(MuxdeskError, match=r"has 1 un(committed file|merged commit), so it was"):
        remove_worktree(record(folder))

    remove_worktree(record(folder), discard=True)
    assert not list(home.worktrees.glob("*/*"))
    assert git(repo, "branch") == "* main"
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_a_worktree_whose_repository_is_gone_is_kept(make, repo, record):
    folder = make()
    repo.rename(repo.with_name("moved"))
    with pytest.raises(MuxdeskError, match="no longer at"):
        remove_worktree(record(folder))
    assert (folder / "a").exists()


def test_submodules_come_from_the_checkout_and_their_commits_go_back(make, repo, record, tmp_path):
    library = make_repository(tmp_path / "library", {"code": ""})
    git(repo, "submodule", "add", "-q", library, "lib")
    commit(repo, {})
    shutil.rmtree(library)
    config = (repo / ".git/config").read_text()
    folder = make()
    assert git(folder / "lib", "remote", "get-url", "origin") == str(library)
    assert (repo / ".git/config").read_text() == config
    assert not work_in(record(folder))

    write(folder, {"lib/code": "edited"})
    assert work_in(record(folder)) == WorktreeWork(submodules=("lib",))
    git(folder / "lib", "-c", "user.name=n", "-c", "user.email=e", "commit", "-amx")
    commit(folder, {})
    assert work_in(record(folder)) == WorktreeWork((), 1, ("lib",))
    merge_back(record(folder))
    remove_worktree(record(folder))
    assert git(repo / "lib", "cat-file", "-t", git(repo, "rev-parse", "HEAD:lib")) == "commit"
    assert not folder.exists()


def with_submodule(repo, tmp_path):
    library = make_repository(tmp_path / "library", {"code": LINES})
    git(repo, "submodule", "add", "-q", library, "lib")
    git(repo, "config", "--global", "include.path", library / ".git/config")
    commit(repo, {})


def test_edits_in_a_submodule_come_back_and_its_other_commits_stay(make, repo, record, tmp_path):
    with_submodule(repo, tmp_path)
    commit(repo / "lib", {"ahead": "of the recorded commit\n"})
    git(repo, "commit", "-qam", "Newer")
    git(repo / "lib", "checkout", "-q", "HEAD~")
    folder = make()
    assert bring_back_changes(record(folder)) == []
    commit(folder / "lib", {"new": "1\n"})
    edit(repo / "lib/code", "line 10", "ours")
    for old, new in (("line 1", "first"), ("first", "second")):
        edit(folder / "lib/code", old, new)
        assert "lib/code" in bring_back_changes(record(folder))
    assert git(repo / "lib", "status", "--porcelain") == " M code\n?? new"
    assert {"second", "ours"} < set((repo / "lib/code").read_text().split())
    assert not work_in(record(folder), less_shared=True)

    write(folder, {"lib/code": "stashed\n"})
    git(folder / "lib", "stash", "-qu")
    bring_back_changes(record(folder))
    assert work_in(record(folder), less_shared=True) == WorktreeWork(submodules=("lib",))


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("git init -q svc; cd svc; touch a; git add a; git commit -qm x", "svc/"),
        ("git init -q svc; cd svc; touch a; git add a; git commit -qm x; cd ..; git add .", "svc/"),
        ("git init -q pkg", "pkg/"),
        ("git init -q out.env", "out.env/"),
        ("echo theirs > mine.env", "mine.env"),
        ("mkdir many.env; cd many.env; touch $(seq 501)", "many.env/1"),
        ("git commit -q --allow-empty -m x; git switch -q --detach HEAD~", None),
        ("git switch -q --detach; git commit -q --allow-empty -m x; git switch -q -", None),
    ],
)
def test_what_cannot_come_back_is_still_work(make, repo, record, script, left):
    git(repo, "config", "--global", "include.path", repo / ".git/config")
    write(repo, {"mine.env": "mine\n"})
    folder = make()
    subprocess.run(f"{script}; echo new > {folder}/new", shell=True, cwd=folder, check=True)

    assert bring_back_changes(record(folder)) == ["new"]
    work = work_in(record(folder), less_shared=True)
    assert (work.names[:1], work.commits) == (((left,), 0) if left else ((), 1))
    assert (repo / "mine.env").read_text() == "mine\n"


def test_ignored_and_overlooked_files_come_back_but_no_build_output(make, repo, record):
    ignoring = "*.env\n*.csv\nnode_modules/\n*.pyc\nenv/\n"
    commit(repo, {".gitignore": ignoring, "build/make.sh": "", ".worktreeinclude": "*.env"})
    write(repo, {"x.env": "1\n", "y.env": "1\n"})
    folder = make()
    generated = ("node_modules/a/b.js", "pkg/__pycache__/b.pyc", "env/pyvenv.cfg")
    write(folder, dict.fromkeys(generated, "made"))
    assert not work_in(record(folder))

    git(folder, "update-index", "--assume-unchanged", "a")
    for text in ("2\n", "3\n"):
        write(folder, dict.fromkeys(("a", "build/results.csv", "x.env"), text))
        assert work_in(record(folder)).names == ("a", "build/results.csv", "x.env")
        assert bring_back_changes(record(folder)) == ["a", "build/results.csv", "x.env"]
        assert not work_in(record(folder), less_shared=True)
    assert (repo / "x.env").read_text() == "3\n"

    write(repo, {"y.env": "mine\n"})
    write(folder, {"y.env": "theirs\n"})
    assert bring_back_changes(record(folder)) == []
    assert work_in(record(folder), less_shared=True) == WorktreeWork(ignored=("y.env",))


def test_a_build_folder_is_output_only_beside_a_build_and_less_its_documents(make, repo, record):
    commit(repo, {".gitignore": "build/\n", "pkg/Makefile": "", "README.md": "copied"})
    folder = make()
    write(folder, dict.fromkeys(("build/notes", "pkg/build/app", "pkg/build/report.md"), "made"))
    write(folder, {"pkg/build/runs/scores.csv": "made", "pkg/build/lib/README.md": "copied"})
    assert work_in(record(folder)) == WorktreeWork(
        ignored=("build/notes", "pkg/build/report.md", "pkg/build/runs/scores.csv")
    )


def test_results_in_a_build_folder_are_work_and_a_builds_own_files_are_not(make, repo, record):
    commit(repo, {".gitignore": "build/\n", "Makefile": "", "public/logo.png": ""})
    results = ("plot.png", "results.json", "runs/model.pt")
    built = ("CMakeCache.txt", "compile_commands.json", "asset-manifest.json", ".rustc_info.json")
    built += ("logo.png", "hero-3f9a1c7b.png", "assets/icon.svg", "index.html", "main.o")
    write(folder := make(), {f"build/{name}": "made" for name in (*results, *built)})
    assert work_in(record(folder)).names == tuple(f"build/{name}" for name in results)


@pytest.mark.parametrize("with_changes", [False, True])
def test_a_file_that_the_work_tells_git_to_ignore_is_not_deleted(make, repo, record, with_changes):
    write(repo, {"notes": "mine\n"})
    folder = make(with_changes=with_changes)
    git(folder, "rm", "-q", "--cached", "pkg/b")
    commit(folder, {".gitignore": "b\nnotes\n"})
    for changed in ([".gitignore"], []):
        assert bring_back_changes(record(folder)) == changed
    assert [(repo / name).read_text() for name in ("notes", "pkg/b")] == ["mine\n", "b\n"]
    assert not work_in(record(folder), less_shared=True)


def test_what_a_filter_strips_has_not_come_back(make, repo, record):
    git(repo, "config", "filter.strip.clean", "grep -v output")
    commit(repo, {".gitattributes": "*.nb filter=strip\n", "a.nb": "code\noutput 1\n"})
    folder = make()
    assert not work_in(record(folder))
    write(folder, {"a.nb": "code\noutput 2\n"})
    assert bring_back_changes(record(folder)) == []
    assert work_in(record(folder), less_shared=True) == WorktreeWork(("a.nb",))


def test_a_file_outside_a_sparse_checkout_comes_back(make, repo, record):
    folder = make()
    git(repo, "sparse-checkout", "set", "--no-cone", "/a")
    write(folder, {"pkg/b": "edited\n"})
    assert bring_back_changes(record(folder)) == ["pkg/b"]
    assert (repo / "pkg/b").read_text() == "edited\n"


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """While the file that it returns exists, git cannot write past 500 kB of a file."""
    limit = f"[ -e {tmp_path}/full ] && trap '' XFSZ && ulimit -f 1000"
    write(tmp_path, {"bin/git": f'#!/bin/sh\n{limit}\nexec {shutil.which("git")} "$@"'})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return tmp_path / "full"


@pytest.mark.parametrize("bring", [merge_back, bring_back_changes])
@pytest.mark.parametrize("moved_on", [False, True])
def test_a_write_that_fails_half_way_changes_nothing(
    make, repo, record, small_disk, bring, moved_on
):
    commit(repo, {"m": LINES, "gone/file": "1\n"})
    folder = make()
    shutil.rmtree(folder / "gone")
    commit(folder, {"a": "new\n", "b/new": "", "m": LINES + "more\n" * 400_000, "gone": ""})
    if moved_on:
        commit(repo, {"other": ""})
    if bring is bring_back_changes:
        edit(repo / "m", "line 1", "uncommitted")
    write(repo, {"pkg/b": "too long for git to write it again\n" * 20_000})
    before = contents(repo), users_state(repo)
    small_disk.touch()
    with pytest.raises(MuxdeskError, match=r"(?s)Nothing was changed.*disk may be full"):
        bring(record(folder))

    assert (contents(repo), users_state(repo)) == before
    small_disk.unlink()
    assert "m" in bring(record(folder))


@pytest.mark.parametrize("options", ["--no-commit", "--squash", "--no-ff"])
def test_a_merge_is_committed_whatever_the_options_and_can_be_undone(make, repo, record, options):
    folder = make()
    commit(folder, {"new": "1\n", "pkg/b": "2\n"})
    commit(repo, {"other": ""})
    git(repo, "config", "branch.main.mergeOptions", options)
    before = git(repo, "rev-parse", "HEAD")
    merge_back(record(folder))
    assert not work_in(record(folder)) and not git(repo, "status", "--porcelain")

    write(repo, {"a": "staged since\n"})
    git(repo, "add", "a")
    undo_merge(record(folder))
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (before, "M  a")
    with pytest.raises(MuxdeskError, match="moved on"):
        undo_merge(record(folder))


def test_a_merge_that_cannot_be_signed_changes_nothing(make, repo, record):
    folder = make()
    commit(folder, {"new": "", "a": "theirs\n"})
    commit(repo, {"other": ""})
    write(repo, {"pkg/b": "uncommitted\n"})
    git(repo, "config", "commit.gpgSign", "true")
    git(repo, "config", "gpg.program", "false")
    before = contents(repo), users_state(repo)
    with pytest.raises(MuxdeskError, match=r"(?s)Nothing was changed.*sign"):
        merge_back(record(folder))
    assert (contents(repo), users_state(repo)) == before
    assert not (repo / ".git/MERGE_HEAD").exists()


def test_where_only_fast_forwards_are_allowed_the_way_out_is_a_rebase(make, repo, record):
    folder = make()
    commit(folder, {"new": ""})
    commit(repo, {"other": ""})
    git(repo, "config", "merge.ff", "only")
    with pytest.raises(
        WorktreeConflictError, match="Rebase the worktree's branch onto main"
    ) as raised:
        merge_back(record(folder))
    git(folder, "rebase", "-q", raised.value.commit)
    assert merge_back(record(folder)) == ["new"]


@pytest.mark.parametrize("bring", [merge_back, bring_back_changes])
@pytest.mark.parametrize("tool", ["base64", "git-crypt", "git-lfs"])
def test_files_keep_their_form_under_the_repositorys_own_filter(make, repo, record, bring, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed.")
    set_up = {
        "base64": "git config filter.base64.clean base64 && "
        "git config filter.base64.smudge 'base64 -d'",
        "git-crypt": "git-crypt init",
        "git-lfs": "git lfs install --local --skip-repo",
    }
    subprocess.run(set_up[tool], shell=True, cwd=repo, check=True)
    attributes = f"*.txt filter={tool.replace('git-lfs', 'lfs')}\n"
    commit(repo, {".gitattributes": attributes, "same.txt": LINES, "edited.txt": LINES})
    folder = make()
    for each in (repo, folder):
        os.utime(each / "same.txt", (1, 1))
    commit(folder, {"edited.txt": LINES + "more\n"})

    assert bring(record(folder)) == ["edited.txt"]
    assert [(repo / n).read_text() for n in ("same.txt", "edited.txt")] == [LINES, LINES + "more\n"]
