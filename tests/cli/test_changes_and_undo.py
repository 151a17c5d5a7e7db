import subprocess
from pathlib import Path

import pytest

from muxdesk.workplace.checkpoints import snapshots, undo
from tests.support.checkpointed import LINES, contents
from tests.support.repositories import git, make_repository, write
from tests.support.strict_server import Answer, Call


@pytest.fixture
def turn(muxdesk, server, home, store, tmp_path):
    server.write_settings(home, 'model = "openai:gpt-6-luna"')
    make_repository(tmp_path, {"a": LINES, "b c": "1\n", "old": LINES.upper(), "run": "x"})

    def turn(script, *flags):
        server.script(Answer(calls=[Call("bash", {"script": script})]), Answer("Done"))
        again = [word for each in store.sessions() for word in ("--session", each.id)]
        assert muxdesk("run", "Go", "--access", "full", *again, *flags).code == 0
        return store.sessions()[0].id

    return turn


def test_the_diff_applies_with_git_and_undo_and_redo_go_there_and_back(muxdesk, turn, tmp_path):
    before = contents(tmp_path)
    session = turn(
        "sed -i 's/line 3$/x/' a; rm 'b c'; mv old new; echo more >> new; chmod +x run;"
        "ln -s a link; printf 'é\\r\\nend' > $'odd\\tname'; touch empty"
    )
    after, patch = contents(tmp_path), muxdesk("changes", session).data
    assert muxdesk("changes", session, "--names").out.splitlines() == [
        *("M\ta", "D\tb c", "A\tempty", "A\tlink", "R\told\tnew", 'A\t"odd\\tname"', "M\trun")
    ]
    assert "-x\n+line 3\n" in muxdesk("undo", session, "--dry-run").out
    assert contents(tmp_path) == after
    undone = muxdesk("undo", session)
    assert (undone.code, contents(tmp_path)) == (0, before)
    assert "You undid the changes to a, b c, empty and 5 more." in undone.err
    assert "all been undone" in muxdesk("changes", session).err
    assert muxdesk("undo", session).code == 1
    assert (muxdesk("undo", session, "--redo").code, contents(tmp_path)) == (0, after)
    muxdesk("undo", session)
    (tmp_path / ".git/patch").write_bytes(patch)
    git(tmp_path, "apply", ".git/patch")
    assert contents(tmp_path) == after


def test_the_diff_applies_in_any_encoding_and_across_symlinks(muxdesk, turn, tmp_path):
    (tmp_path / "latin").write_bytes(b"caf\xe9 cr\xe8me\nx\n")
    (tmp_path / "marked").write_bytes(b"\xef\xbb\xbfone\r\n")
    (tmp_path / "link").symlink_to("a")
    session = turn("echo 2 | tee -a latin marked; rm link run; echo 3 > link; ln -s a run")
    after = contents(tmp_path)
    (tmp_path / ".git/patch").write_bytes(muxdesk("changes", session).data)
    muxdesk("undo", session)
    git(tmp_path, "apply", ".git/patch")
    assert contents(tmp_path) == after


def test_git_refuses_a_diff_that_lacks_a_binary_file(muxdesk, turn, tmp_path):
    session = turn("head -c 9 /dev/zero > picture")
    patch = muxdesk("changes", session).data
    muxdesk("undo", session)
    applied = subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, capture_output=True)
    assert b"binary patch" in applied.stderr and not (tmp_path / "picture").exists()


def test_repeating_an_undo_that_was_cut_short_undoes_no_other_turn(
    muxdesk, turn, tmp_path, monkeypatch
):
    turn("touch first")
    session = turn("touch second")
    with monkeypatch.context() as crashing:
        crashing.setattr(undo, "replace_all", lambda *_: 1 / 0)
        assert muxdesk("undo", session).code != 0
    assert muxdesk("undo", session).code == 0
    assert [(tmp_path / name).exists() for name in ("first", "second")] == [True, False]


def test_undo_lists_only_the_files_that_it_changed(muxdesk, turn, tmp_path):
    session = turn("rm a; touch new")
    git(tmp_path, "restore", "a")
    assert muxdesk("undo", session).out == "D\tnew\n"


def test_a_rename_of_a_file_that_has_moved_on_is_a_conflict(muxdesk, turn):
    turn("mv a second")
    refused = muxdesk("undo", turn("mv second third"), "--turn", 2)
    assert refused.code == 1 and "moved or deleted since. A later turn" in refused.err


def test_from_a_subfolder_each_reader_gets_the_names_that_it_knows(muxdesk, turn, server, tmp_path):
    write(tmp_path, {"src/x": "1"})
    session = turn("rm x ../a", "--cwd", tmp_path / "src")
    assert "You undid the changes to a and src/x." in muxdesk("undo", session).err
    turn("true")
    assert f"changes to {tmp_path}/a and x." in str(server.requests[-1].body)


def test_a_conflict_stops_the_undo_unless_it_is_skipped(muxdesk, turn, tmp_path):
    turn("echo 1 > earlier")
    session = turn("echo model | tee a new")
    write(tmp_path, {"a": "mine\n"})
    refused = muxdesk("undo", session)
    assert refused.code == 1 and "Conflict in a. The same lines" in refused.err
    assert (tmp_path / "new").exists()
    assert muxdesk("undo", session, "--skip-conflicts").out == "D\tnew\n"
    assert muxdesk("undo", session, "--turn", 2).out == "D\tearlier\n"
    assert "Choose from 1 to 2" in muxdesk("changes", session, "--turn", 0).err
    assert muxdesk("changes", session, "--uncommitted", "--names").out == "M\ta\n"


def test_an_earlier_turn_is_not_undone_in_place_of_one_without_a_checkpoint(
    muxdesk, turn, tmp_path, monkeypatch
):
    turn("touch first")
    monkeypatch.setattr(snapshots, "MAX_SECS", 0)
    refused = muxdesk("undo", turn("touch second"))
    assert refused.code == 1 and "checkpoint of this turn is missing" in refused.err
    assert (tmp_path / "first").exists()


def test_what_may_be_the_users_is_named_and_left_unless_shared(muxdesk, turn, tmp_path):
    write(tmp_path, {"run_tests": "echo mine | tee -a a >> notes.md"})
    turn("sed -i 's/line 3$/x/' a")
    session = turn("touch new; sh run_tests")
    undone = muxdesk("undo", session)
    assert (
        undone.out == "D\tnew\n" and "Maybe yours, so left as they are: a, notes.md." in undone.err
    )
    undone = muxdesk("undo", session, "--shared")
    assert undone.out == "M\ta\nD\tnotes.md\n"
    assert (Path(undone.err.split(" are in ")[1].strip()) / "notes.md").read_text() == "mine\n"


@pytest.mark.parametrize("script", ["rm -r node_modules", "rm ~/notes", "rm -rf .git"])
def test_what_cannot_come_back_is_named_and_no_earlier_turn_is_undone(
    muxdesk, turn, tmp_path, script
):
    write(tmp_path, {".gitignore": "node_modules", "node_modules/x": "1"})
    write(Path.home(), {"notes": "1"})
    turn("touch first")
    refused = muxdesk("undo", turn(script))
    assert refused.code == 1 and f"{script.split()[-1].strip('~')}. To undo an" in refused.err
    assert (tmp_path / "first").exists()


def test_an_ignored_files_lines_are_in_no_printed_diff(muxdesk, turn, server, tmp_path):
    write(tmp_path, {".gitignore": ".env*", ".env": "COLOUR=teal\n"})
    session = turn("mv .env env.old")
    server.script(Answer(calls=[Call("file_write", {"path": ".env2", "content": "COLOUR=teal"})]))
    assert muxdesk("run", "Go", "--access", "full", "--session", session).code == 0
    for command in (("changes",), ("undo", "--dry-run"), ("undo", "--dry-run", "--turn", 2)):
        shown = muxdesk(*command, session).out
        assert "Git ignores it" in shown and "teal" not in shown
