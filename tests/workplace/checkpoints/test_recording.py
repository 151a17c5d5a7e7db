import os
import shutil
import subprocess
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkpoints import recorder, snapshots
from muxdesk.workplace.git import Git, GitError
from tests.support.checkpointed import LINES, Chat, contents
from tests.support.repositories import git, make_repository, write


def store_of(home):
    (directory,) = (home.data / "checkpoints").iterdir()
    return directory


def test_the_users_repository_is_not_touched_and_its_attributes_change_no_byte(home, tmp_path):
    make_repository(tmp_path, {".gitattributes": "* text=auto eol=crlf ident\n", "a": "1\n"})
    (tmp_path / "mixed").write_bytes(b"$Id: x $\r\nb\n")
    write(tmp_path, {"a": "staged\n"})
    git(tmp_path, "add", "a")
    chat, before = Chat(home, tmp_path), contents(tmp_path, with_git=True)
    chat.run("echo more >> a; rm mixed")
    chat.undo()
    assert contents(tmp_path, with_git=True) == before


def test_a_command_and_file_tools_make_one_diff(chat):
    with chat.turn() as turn:
        chat.write("a", LINES.replace("line 1\n", "tool\n"))
        with chat.command():
            chat.shell("sed -i s/tool/sed/ a")
            chat.write("a", (chat.folder / "a").read_text().replace("line 20", "tool again"))
            chat.write("scratch", "x")
            chat.shell("sed -i s/again/formatted/ a; rm scratch")
    diff = chat.diff("a", turn)
    assert chat.kinds() == {"a": "modified"}
    assert (len(diff.parts), diff.added, diff.removed, diff.state) == (1, 2, 2, "current")
    assert {"sed\n", "tool formatted\n"} < set(diff.parts[0].new)
    chat.undo(turn)
    assert (chat.folder / "a").read_text() == LINES


def test_what_changes_while_no_command_runs_is_named_and_left_alone(chat):
    with chat.turn() as turn:
        write(chat.folder, {"early": "mine"})
        with chat.command():
            chat.shell("sed -i 's/line 1$/model/' a")
        chat.shell("sed -i 's/line 20/mine/' a")
        with chat.command():
            chat.shell("echo > new")
        write(chat.folder, {"late": "mine"})
    assert chat.kinds() == {"a": "modified", "new": "added"}
    assert "Someone else changed a, early and late during the turn" in chat.notes(turn)
    chat.undo(turn)
    assert (chat.folder / "a").read_text() == LINES.replace("line 20", "mine")
    assert sorted(os.listdir(chat.folder)) == ["a", "early", "late", "src"]


def test_undo_keeps_what_another_chat_did_during_a_long_command(home, chat):
    other = Chat(home, chat.folder)
    with chat.turn() as turn, chat.command():
        with other.turn():
            other.write("by-tool", "theirs")
            with other.command():
                other.shell("echo theirs > by-command")
        chat.shell("echo ours > ours")
    assert {e.name: e.shared for e in chat.review().entries} == {"by-command": True, "ours": False}
    assert "Maybe yours: by-command." in chat.notes(turn)
    assert "Someone else changed by-tool" in chat.notes(turn)
    chat.undo(turn)
    assert sorted(os.listdir(chat.folder)) == ["a", "by-command", "by-tool", "src"]
    with pytest.raises(MuxdeskError, match="nothing left"):
        chat.undo(turn)
    # Neither can be sure, but the user can choose it.
    other.apply(other.review().standing)
    assert sorted(os.listdir(chat.folder)) == ["a", "src"]


def test_a_file_moved_from_a_name_that_another_chat_then_took_is_not_deleted(home, chat):
    other = Chat(home, chat.folder)
    with chat.turn() as turn, chat.command():
        chat.shell("mv a moved; touch ours")
        with other.turn():
            other.write("a", "theirs")
    chat.undo(turn)
    assert sorted(os.listdir(chat.folder)) == ["a", "moved", "src"]


def test_undo_in_a_subfolder_reaches_what_the_turn_changed_and_no_sibling(home, tmp_path):
    make_repository(tmp_path, {"app/a": "1", "lib/b": "1", "lib/c": "1"})
    chat = Chat(home, tmp_path / "app")
    chat.run("echo 2 > a; echo 2 > ../lib/b")
    write(tmp_path, {"lib/c": "mine", "lib/d": "mine"})
    chat.undo()
    assert git(tmp_path, "status", "--short") == " M lib/c\n?? lib/d"


def test_files_in_nested_repositories_are_recorded_even_without_a_commit(chat):
    make_repository(chat.folder / "empty")
    make_repository(chat.folder / "vendor/lib", {"x": "1\n"})
    make_repository(chat.folder / "vendor/lib/deeper", {"y": "1\n"})
    before = contents(chat.folder, with_git=True)
    chat.run("echo 2 | tee a vendor/lib/x vendor/lib/deeper/y empty/z")
    assert set(chat.kinds()) == {"a", "vendor/lib/x", "vendor/lib/deeper/y", "empty/z"}
    chat.undo()
    assert contents(chat.folder, with_git=True) == before


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("mv build built", "build output, so not shown or undone: build and built/out"),
        ("rm -r build", "build output, so not shown or undone: build."),
        ("rm build/out", "build output, so not shown or undone: build/out."),
        ("mv big plain", "too large, so not shown or undone: big and plain"),
        ("echo tiny > big", "too large, so not shown or undone: big"),
        ("cat big >> a", "too large, so not shown or undone: a"),
    ],
)
def test_a_file_that_was_left_out_is_never_taken_for_new_or_deleted(chat, monkeypatch, script, why):
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOT_BYTES", 1000)
    files = {".gitignore": "secret\nbuild/\n", "secret": "1", "build/out": "1", "big": "x" * 1001}
    write(chat.folder, files)
    turn = chat.run(f"{script}; touch marker")
    after = contents(chat.folder)
    assert why in chat.notes(turn)
    assert set(chat.kinds()) <= {".gitignore", "marker"}
    chat.undo(turn)
    assert contents(chat.folder).keys() == after.keys() - {"marker"}


def test_what_the_repository_tracks_or_excludes_counts(home, tmp_path):
    make_repository(tmp_path, {"build/keep": "1"})
    write(tmp_path, {".gitignore": "build/", ".git/info/exclude": "local", "local": "1"})
    chat = Chat(home, tmp_path)
    chat.run("echo 2 | tee build/keep build/other local")
    assert chat.kinds() == {"build/keep": "modified", "build/other": "added", "local": "modified"}
    assert {each.name for each in chat.review().entries if each.ignored} == {"build/other", "local"}


def test_a_tracked_file_stays_covered_when_a_turn_ignores_it(home, tmp_path):
    make_repository(tmp_path, {"build/keep": "1"})
    chat = Chat(home, tmp_path)
    chat.run("echo build/ > .gitignore; echo 2 > build/keep")
    assert chat.kinds() == {".gitignore": "added", "build/keep": "modified"}


def test_a_turn_that_commits_or_switches_branch_says_that_undo_leaves_that(home, tmp_path):
    make_repository(tmp_path, {"a": "1"})
    chat = Chat(home, tmp_path)
    assert not chat.notes(chat.run("echo 2 > a; git add a"))
    with chat.turn() as turn_id:
        for script in ("echo 3 > a", "git checkout -qb other"):
            with chat.command():
                chat.shell(script)
    assert "Undo changes only files" in chat.notes(turn_id)


def test_a_folder_that_its_repository_ignores_is_recorded_by_itself(home, tmp_path):
    make_repository(tmp_path, {".gitignore": "play/\n"})
    write(tmp_path, {"play/a": "1"})
    chat = Chat(home, tmp_path / "play")
    chat.run("rm a")
    assert chat.kinds() == {"a": "deleted"}


def test_a_home_folder_is_never_read_but_a_project_in_its_repository_is(home):
    make_repository(Path.home())
    write(Path.home(), {"project/a": "1"})
    chat = Chat(home, Path.home())
    with chat.turn() as turn:
        with chat.command():
            chat.shell("touch by-command")
        chat.write("by-tool", "x")
    assert "no checkpoints of a home folder" in chat.notes(turn)
    assert chat.kinds() == {"by-tool": "added"}
    assert not (home.data / "checkpoints").exists()
    inside = Chat(home, Path.home() / "project")
    inside.run("rm a")
    assert (inside.kinds(), inside.notes()) == ({"a": "deleted"}, "")


def test_muxdesks_own_data_inside_the_folder_is_left_out(home, chat):
    inner = home.at(chat.folder / "data [1]")
    inner.create()
    chat = Chat(inner, chat.folder)
    chat.run("touch new")
    assert chat.kinds() == {"new": "added"}


@pytest.mark.parametrize(
    ("limit", "value", "why"),
    [("MAX_FILES", 1, "over 1 files"), ("MAX_BYTES", 9, "over 0 MB"), ("MAX_SECS", 0, "over 0 s")],
)
def test_past_a_limit_the_checkpoint_is_missing_and_nothing_is_stored(
    home, chat, monkeypatch, limit, value, why
):
    monkeypatch.setattr(snapshots, limit, value)
    turn = chat.run("touch new")
    assert chat.kinds() == {}
    assert "checkpoint of this turn is missing" in chat.notes(turn) and why in chat.notes(turn)
    assert not [each for each in store_of(home).glob("objects/**/*") if each.is_file()]


def test_a_folder_past_a_limit_is_not_read_again_until_its_gitignore_changes(chat, monkeypatch):
    with monkeypatch.context() as small:
        small.setattr(snapshots, "MAX_FILES", 1)
        chat.run("true")
    assert "over 1 files" in chat.notes(chat.run("touch one"))
    write(chat.folder, {".gitignore": "src"})
    assert chat.kinds(chat.run("touch two")) == {"two": "added"}


def test_a_chats_copies_are_bounded(chat, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_CHAT_BYTES", 100)
    first = chat.run("echo > a")
    assert "new chat" in chat.notes(chat.run("touch new"))
    chat.undo(first)
    assert (chat.folder / "a").read_text() == LINES


@pytest.mark.parametrize("command", ["diff-files", "ls-files", "update-index", "write-tree"])
@pytest.mark.parametrize("at_the_end", [False, True])
def test_a_failed_snapshot_is_missing_and_not_an_old_or_empty_tree(
    chat, monkeypatch, command, at_the_end
):
    def failing(self, *arguments, **options):
        if arguments[0] == command:
            raise GitError("git failed", 128)
        return run(self, *arguments, **options)

    run = Git.run
    with monkeypatch.context() as broken, chat.turn() as turn:
        write(chat.folder, {"mine": "1"})
        if not at_the_end:
            broken.setattr(Git, "run", failing)
        with chat.command():
            chat.shell("echo more >> a")
            broken.setattr(Git, "run", failing)
    assert chat.kinds() == {}
    assert "is missing" in chat.notes(turn) and "git failed" in chat.notes(turn)
    with pytest.raises(MuxdeskError, match="nothing left"):
        chat.undo(turn)
    assert chat.kinds(chat.run("touch new")) == {"new": "added"}


def test_a_turn_that_was_killed_is_missing_and_a_running_one_is_not(home, chat):
    with chat.turn() as turn:
        chat.recorder.open("")
        assert chat.review().turns == ()
        chat.recorder._watch._file.close()
    assert "muxdesk was ended" in chat.notes(turn)
    other = Chat(home, chat.folder)
    other.run("touch new")
    assert other.notes() == ""


def test_what_a_killed_git_left_is_cleared_away(home, chat):
    chat.run("touch one")
    store = store_of(home)
    state = store / "state.json"
    state.write_text(state.read_text().replace(git(store, "--git-dir=.", "write-tree"), ""))
    for leftover in ("index.lock", "objects/pack/tmp_pack_1"):
        (store / leftover).touch()
    assert chat.kinds(chat.run("touch two")) == {"two": "added"}
    assert not (store / "objects/pack/tmp_pack_1").exists()


@pytest.mark.parametrize(
    ("damage", "is_lost"),
    [("echo junk > index", True), ("rm -r objects/??", True), ("rm state.json", False)],
)
def test_a_damaged_directory_costs_at_most_one_turn(home, chat, damage, is_lost):
    chat.run("touch one")
    subprocess.run(damage, shell=True, cwd=store_of(home), check=True)
    turn = chat.run("echo 1 >> a")
    assert chat.kinds(turn) == ({} if is_lost else {"a": "modified"})
    assert ("A checkpoint of this turn is missing" in chat.notes(turn)) is is_lost
    assert chat.kinds(chat.run("echo 2 >> src/b")) == {"src/b": "modified"}


def test_undo_outlives_the_snapshots(home, chat):
    before = contents(chat.folder)
    chat.run("rm -r src; echo > a")
    shutil.rmtree(store_of(home))
    chat.undo()
    assert contents(chat.folder) == before


def test_superseded_versions_do_not_pile_up(home, chat, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_GROWTH_BYTES", 30_000)
    for _ in range(6):
        assert chat.kinds(chat.run("head -c 20000 /dev/urandom > a")) == {"a": "modified"}
    objects = (each for each in store_of(home).glob("objects/**/*") if each.is_file())
    assert sum(each.stat().st_size for each in objects) < 70_000


def test_a_clock_set_back_keeps_turns_in_order(chat, monkeypatch):
    first = chat.run("echo 1 > a")
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    with chat.turn() as second:
        chat.write("a", "2\n")
    third = chat.run("echo 3 > a")
    assert [turn.id for turn in chat.review().turns] == [third, second, first]
    chat.undo()
    assert (chat.folder / "a").read_text() == LINES
