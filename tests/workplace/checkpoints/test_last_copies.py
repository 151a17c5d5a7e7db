"""Undo never takes the last copy, and brings back what git does not keep."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkpoints import choosing, ignored, recorder, snapshots
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.review.listing import last_turn
from muxdesk.workplace.review.preview import preview
from tests.support.checkpointed import LINES, Chat, contents
from tests.support.repositories import git, make_repository, write


@pytest.fixture
def chat(home, tmp_path):
    make_repository(tmp_path, {"a": LINES, ".gitignore": ".env\n*.db*\ndata/\nnode_modules/\n"})
    write(Path.home(), {"Downloads/d.csv": "1,2\n", "Downloads/set/e.csv": "3,4\n"})
    for file in Path.home().glob("Downloads/**/*.csv"):
        os.utime(file, (0, 1e9))
    return Chat(home, tmp_path)


def undo_all(chat):
    """With everything ticked. Returns the preview's notes."""
    shown = preview(chat.history, last_turn(chat.history, with_shared=True))
    chat.apply(shown.only(shown.wanted(with_shared=True)))
    return "\n".join(shown.notes)


@pytest.mark.parametrize(
    ("script", "stays"),
    [
        ("mv ~/Downloads/d.csv .", "d.csv"),
        ("mv ~/Downloads/d.csv . && echo 5,6 >> d.csv", "d.csv"),
        ("mv ~/Downloads/d.csv . && gzip d.csv", "d.csv.gz"),
        ("mv ~/Downloads/* .", "set/e.csv"),
        ("cp ~/Downloads/d.csv x && rm ~/Downloads/d.csv", "x"),
        ("sort < ~/Downloads/d.csv > x; rm -r ~/Downloads", "x"),
        ("tar -czf set.tar -C ~/Downloads set && rm -r ~/Downloads/set", "set.tar"),
        ("find ~/Downloads -name d.csv -exec mv {} . ';'", "d.csv"),
        ('for f in ~/Downloads/s*; do mv "$f" .; done', "set/e.csv"),
        ("cp -r ~/Downloads/set . && rm ~/Downloads/set/*", "set/e.csv"),
        ("sh -c 'cat ~/D*/d.csv > x'; rm ~/Downloads/d.csv", "x"),
        ('f="$HOME/Downloads/d.csv"; cp "$f" .; rm "$f"', "d.csv"),
        ('for f in ~/Downloads/*.csv; do sort "$f" > x; rm "$f"; done', "x"),
        ("gzip big", "big.gz"),
        ("split -b 600 $(ls big) part; rm big", "partab"),
    ],
)
def test_a_file_stays_if_its_source_cannot_come_back(chat, monkeypatch, script, stays):
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOT_BYTES", 1000)
    write(chat.folder, {"big": "x" * 1001})
    chat.run(f"{script}; sed -i 's/line 1$/x/' a")
    kept = (chat.folder / stays).read_bytes()
    assert "so as not to take the last copy" in undo_all(chat)
    assert (chat.folder / stays).read_bytes() == kept
    assert (chat.folder / "a").read_text() == LINES


@pytest.mark.parametrize(
    "script",
    [
        "cp -p ~/Downloads/d.csv .",
        "tar -cf - -C ~/Downloads set | tar -xf -",
        "gzip a",
        "sort a > ~/t && mv ~/t a",
        'python3 -c \'import shutil; shutil.copy2("a", "b")\'',
        "sed -i 1d a; git stash -q; git stash pop -q",
        "rm ~/Downloads/d.csv; sort a > b",
    ],
)
def test_a_file_goes_if_its_source_is_safe(chat, script):
    os.utime(chat.folder / "a", (0, 1e9))
    before = contents(chat.folder)
    chat.run(script)
    assert "last copy" not in undo_all(chat)
    assert contents(chat.folder) == before


def test_a_copy_stays_when_the_user_renames_it_and_reuses_its_name(chat):
    script = "cp ~/Downloads/d.csv x && rm ~/Downloads/d.csv"
    with chat.turn(), chat.command(), chat.running(f"{script}; pytest"):
        chat.shell(script)
        (chat.folder / "x").rename(chat.folder / "y")
        write(chat.folder, {"x": "something else\n"})
    assert len(chat.history.last_copies) == 2


def test_a_copy_stays_once_its_original_has_gone(chat):
    turn = chat.run("cp ~/Downloads/d.csv .")
    assert chat.notes(turn) == ""
    chat.shell("rm ~/Downloads/d.csv")
    with pytest.raises(MuxdeskError, match="nothing left"):
        chat.undo()
    assert "d.csv, which is gone" in chat.notes(turn)


@pytest.mark.parametrize(
    ("script", "later"), [("git stash pop", "true"), ("git stash apply", "git stash drop")]
)
def test_work_from_the_stash_stays_once_the_stash_has_lost_it(chat, script, later):
    chat.shell("echo mine | tee -a a new; git stash -u")
    stashed = chat.run(f"{script}; touch marker")
    chat.run(later)
    chat.undo(stashed)
    assert set(contents(chat.folder)) == {".gitignore", "a", "new"}
    assert (chat.folder / "a").read_text() == f"{LINES}mine\n"


def test_half_of_a_move_is_not_undone(chat):
    chat.run("sed -n 5,20p a > b; sed -i 5,20d a")
    with pytest.raises(MuxdeskError, match="moved from a, and they would be lost"):
        chat.undo(name="b")
    chat.undo(name="a")
    chat.undo(name="b")
    assert git(chat.folder, "status", "--short") == ""


def test_lines_that_a_later_change_kept_were_not_moved(chat):
    with chat.turn():
        chat.write("a", f"a line that is long enough to be told apart\n{LINES}")
        with chat.command():
            write(chat.folder, {"a": (chat.folder / "a").read_text() + "mine\n"})
    chat.undo()
    assert (chat.folder / "a").read_text() == f"{LINES}mine\n"


@pytest.mark.parametrize("has_trash", [True, False])
def test_what_undo_replaces_outlives_the_chat(home, chat, has_trash):
    if not has_trash:
        write(Path.home(), {".local": "a file"})
    chat.run("echo 1 > a; mkdir lib; echo 2 > lib/new")
    folder = Path(chat.undo().trash)
    shutil.rmtree(home.logs)
    assert [(folder / name).read_text() for name in ("a", "lib/new")] == ["1\n", "2\n"]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    trash = Path.home() / ".local/share/Trash" if has_trash else home.data / "trash"
    assert f"Path={chat.folder}/" in (trash / f"info/{folder.name}.trashinfo").read_text()


def test_nothing_is_undone_without_a_trash(home, chat):
    write(Path.home(), {".local": "a file"})
    write(home.data, {"trash": "a file"})
    chat.run("touch new")
    with pytest.raises(MuxdeskError, match="No file was touched"):
        chat.undo()
    assert (chat.folder / "new").exists()


@pytest.mark.parametrize(
    "script",
    [
        "git clean -ffdx -e node_modules",
        "rm -r data",
        "rm -rf lib",
        "mv lib moved",
        "rm -r private",
    ],
)
def test_ignored_files_nested_repositories_and_folders_come_back_whole(chat, script):
    files = (".env", "dev.db", "data/raw/x", "node_modules/y", "private/deep/key")
    write(chat.folder, dict.fromkeys(files, "1"))
    make_repository(chat.folder / "lib", {"x": "unpushed"})
    chat.shell("chmod 700 private; chmod 750 private/deep; mkdir data/empty; git -C lib gc -q")
    before = contents(chat.folder, with_git=True)
    turn = chat.run(script)
    chat.undo()
    assert (contents(chat.folder, with_git=True), chat.notes(turn)) == (before, "")
    modes = [(chat.folder / name).stat().st_mode & 0o777 for name in ("private", "private/deep")]
    assert modes == [0o700, 0o750]
    assert git(chat.folder / "lib", "show", "HEAD:x") == "unpushed"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("rm -r data", "too large, so not shown or undone: data."),
        ("rm data/raw/1", "too large, so not shown or undone: data/raw/1."),
        ("rm -rf lib", "too large, so not shown or undone: lib/.git."),
        ("chmod 700 lib", "permissions, so not shown or undone: lib."),
    ],
)
def test_what_is_too_large_to_come_back_is_named(chat, monkeypatch, script, named):
    monkeypatch.setattr(ignored, "MAX_FOLDER_FILES", 5)
    write(chat.folder, {f"data/raw/{number}": "1" for number in range(9)})
    make_repository(chat.folder / "lib", {"x": "1"})
    assert named in chat.notes(chat.run(script))


def test_ignored_files_are_covered_within_a_budget_and_small_ones_first(chat, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_IGNORED_BYTES", 100)
    write(chat.folder, {".env": "x" * 50, "data/small": "x" * 20, "data/large": "x" * 40})
    turn = chat.run("git clean -fdx")
    assert set(chat.kinds()) == {".env", "data/small"}
    assert "too large, so not shown or undone: data/large." in chat.notes(turn)


@pytest.mark.parametrize("rules", ["", "src\ndist\n.env", "*"])
def test_new_ignore_rules_change_no_other_file(chat, rules):
    write(chat.folder, dict.fromkeys((".env", "data/x", "node_modules/y", "src/z", "dist/w"), "1"))
    turn = chat.run(f"echo '{rules}' > .gitignore")
    assert (chat.kinds(), chat.notes(turn)) == ({".gitignore": "modified"}, "")


def test_an_ignored_log_that_grows_during_tests_is_no_change_but_comes_back(chat):
    write(chat.folder, {".gitignore": "*.log", "app.log": "1", "tests": "echo 2 >> app.log"})
    chat.run("sh tests")
    assert chat.review().turns == ()
    chat.run("rm app.log")
    assert chat.kinds() == {"app.log": "deleted"}


def test_a_database_is_not_put_back_under_a_newer_journal(chat):
    def connect():
        return closing(sqlite3.connect(chat.folder / "dev.db", isolation_level=None))

    with connect() as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
    with chat.turn(), chat.command(), chat.running("touch dev.db"), connect() as database:
        database.execute("DROP TABLE t")
    with connect() as database:
        database.execute("CREATE TABLE u (x)")
        with pytest.raises(MuxdeskError, match="Close the program that uses it"):
            chat.undo()


@pytest.mark.parametrize("other", ["twin", "../twin"])
def test_both_names_of_a_hard_link_are_as_before(home, tmp_path, other):
    write(tmp_path, {"project/a": "1\n"})
    chat = Chat(home, tmp_path / "project")
    chat.shell(f"ln a {other}")
    chat.run("echo x >> a")
    chat.undo()
    assert (chat.folder / other).samefile(chat.folder / "a")
    assert (chat.folder / other).read_text() == "1\n"


def test_a_file_that_the_turn_linked_to_is_not_written_through(chat):
    chat.run("ln -f .gitignore a")
    chat.undo()
    assert git(chat.folder, "status", "--short") == ""


@pytest.mark.parametrize("by_next_turn", [False, True])
def test_a_turn_that_was_killed_is_undone_from_its_first_snapshot(home, chat, by_next_turn):
    write(chat.folder, {"untracked": "only here"})
    with chat.turn() as turn:
        chat.recorder.open("")
        chat.recorder.expect("rm untracked; sleep 30", str(chat.folder))
        chat.shell("rm untracked")
        chat.recorder._watch._file.close()
    write(chat.folder, {"a": "mine, since"})
    chat.run("touch new") if by_next_turn else recorder.recover(chat.ledger)
    assert chat.kinds(turn) == {"a": "modified", "untracked": "deleted"}
    chat.undo(turn)
    assert [(chat.folder / n).read_text() for n in ("untracked", "a")] == [
        "only here",
        "mine, since",
    ]


def test_a_turn_that_could_not_be_saved_is_not_passed_over(chat, monkeypatch):
    def full(*_):
        raise MuxdeskError("No space left on device.")

    chat.run("touch first")
    with monkeypatch.context() as broken:
        broken.setattr(FileLedger, "_save", full)
        chat.run("rm a")
    assert "No space" in chat.recorder.failure
    with pytest.raises(MuxdeskError, match="checkpoint of this turn is missing"):
        last_turn(chat.history)


def test_a_hook_that_ignores_itself_is_shown_and_undone(chat):
    write(chat.folder, {".husky/_/.gitignore": "*", ".husky/_/pre-commit": "true\n"})
    chat.run("echo false >> .husky/_/pre-commit")
    assert chat.diff(".husky/_/pre-commit").added == 1
    chat.undo()
    assert (chat.folder / ".husky/_/pre-commit").read_text() == "true\n"


def test_a_commit_is_noticed_without_a_reflog(chat):
    chat.shell("git config core.logAllRefUpdates false; rm -r .git/logs")
    assert "This turn committed" in chat.notes(chat.run("echo > a; git commit -qam x"))
