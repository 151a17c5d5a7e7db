import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.changes import UndoSelection
from muxdesk.workplace.checkpoints import undo
from muxdesk.workplace.checkpoints.contents import LINK, Content, Step, read_content, replace_all
from muxdesk.workplace.checkpoints.recorder import record_all
from muxdesk.workplace.review.patch import unified
from muxdesk.workplace.review.preview import preview
from tests.support.checkpointed import LINES, Chat, contents
from tests.support.repositories import write

SET_UP = """ln -s a link; ln -s src folder-link; mkdir empty; printf '\\0\\1' > binary
echo key > private; chmod 600 private; echo run > script; chmod 755 script"""


@pytest.mark.parametrize(
    ("script", "kinds"),
    [
        ("rm private script", {"private": "deleted", "script": "deleted"}),
        ("rm -r src", {"src/b": "deleted"}),
        (
            "mkdir -p new/deep; touch new/deep/x empty/y",
            {"new/deep/x": "added", "empty/y": "added"},
        ),
        ("mv a moved", {"moved": "renamed"}),
        ("mv src lib; echo more >> lib/b", {"lib/b": "renamed"}),
        ("mv a t; mv src/b a; mv t src/b", {"a": "modified", "src/b": "modified"}),
        ("chmod +x a; chmod -x script", {"a": "modified", "script": "modified"}),
        ("chmod 644 private; chmod 400 a", {"a": "modified", "private": "modified"}),
        ("ln -sf src/b link; ln -s nowhere new", {"link": "modified", "new": "added"}),
        ("rm link; echo a > link; ln -sf link a", {"a": "modified", "link": "modified"}),
        ("rm a; mkdir a; echo x > a/x", {"a": "deleted", "a/x": "added"}),
        ("rm -r src; echo x > src", {"src": "added", "src/b": "deleted"}),
        ("rm -r src; ln -s empty src", {"src": "added", "src/b": "deleted"}),
        ("printf '\\0\\2' > binary", {"binary": "modified"}),
        ("touch -- $'-n\\n\"\\xff*'", {'-n\n"\udcff*': "added"}),
        ("sed -i 's/$/\\r/' a", {"a": "modified"}),
    ],
)
def test_each_kind_of_change_is_undone_and_redone_exactly(chat, script, kinds):
    chat.shell(SET_UP)
    before = contents(chat.folder)
    chat.run(script)
    after = contents(chat.folder)
    assert chat.kinds() == kinds
    chat.undo()
    assert contents(chat.folder) == before
    assert all(entry.undone for entry in chat.review().entries)
    chat.redo()
    assert contents(chat.folder).items() ^ after.items() <= {("src", None)}
    assert chat.review().last_undo is None


def test_a_folder_that_a_command_deleted_whole_comes_back(chat):
    before = contents(chat.folder)
    chat.run('rm -r "$PWD"')
    chat.undo()
    assert contents(chat.folder) == before


def test_later_edits_and_modes_follow_a_renamed_file_back(chat):
    chat.run("mv a moved; sed -i 's/line 1$/model/' moved")
    chat.shell("sed -i 's/line 20/mine/' moved; chmod +x moved")
    chat.undo(name="a")
    assert contents(chat.folder)["a"] == (LINES.replace("line 20", "mine").encode(), 0o755)
    assert not (chat.folder / "moved").exists()


@pytest.mark.parametrize(
    ("script", "meddling", "why"),
    [
        ("rm a", "echo mine > a", "a. Another file has been made in its place"),
        ("mv a b", "echo mine > a", "b. There is a file at a again"),
        ("rm a", "mkdir a; touch a/mine", "a. a/mine is in its way"),
        ("rm -r src", "mkdir other; ln -s other src", "src/b. src is in its way"),
        ("echo > a", "rm a", "a. It has been deleted since"),
        ("echo > a", "chmod -w a", "a. It has been made read-only"),
        ("printf '\\0' >> a", "sed -i 1d a", "a. .* binary"),
        ("ln -s a link", "ln -sf src link", "link. It has been edited"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_touched(chat, script, meddling, why):
    chat.run(f"{script}; touch clean")
    chat.shell(meddling)
    before = contents(chat.folder)
    with pytest.raises(MuxdeskError, match=f"Cannot revert {why}"):
        chat.undo()
    assert contents(chat.folder) == before
    shown = preview(chat.history, chat.review().standing)
    chat.apply(shown.only(shown.certain))
    assert contents(chat.folder).keys() == before.keys() - {"clean"}


def test_the_preview_shows_the_file_as_it_is_now_and_writes_nothing(chat):
    chat.run("sed -i 's/line 10/model/' a")
    chat.shell("sed -i 's/line 12/mine/' a")
    before = contents(chat.folder)
    (outcome,) = preview(chat.history, chat.review().standing).outcomes
    assert "-model\n+line 10\n line 11\n mine\n" in unified(outcome.diff)
    assert contents(chat.folder) == before


def test_hunks_are_undone_one_by_one_in_any_scope_and_redone_in_turn(chat):
    def hunk(index, turn=None):
        (part,) = chat.diff("a", turn).parts
        return UndoSelection(part.run.edits, tuple(block.id for block in part.hunks[index]))

    def models():
        return [line for line in (chat.folder / "a").read_text().split("\n") if "model" in line]

    first = chat.run("sed -i 's/line \\(1\\|14\\)$/model \\1/' a")
    chat.run("sed -i 's/line 28/model 28/' a")
    chat.shell("sed -i 's/line 8/mine/' a")
    chat.apply(hunk(1, first))
    assert models() == ["model 1", "model 28"]
    assert chat.diff("a").parts[0].run.undone_hunks == set(hunk(1).hunks)
    chat.apply(hunk(2))
    assert models() == ["model 1"]
    chat.apply(hunk(0))
    assert (models(), chat.diff("a").state) == ([], "reverted")
    for expected in (["model 1"], ["model 1", "model 28"], ["model 1", "model 14", "model 28"]):
        chat.redo()
        assert models() == expected
    chat.undo()
    assert (chat.folder / "a").read_text() == LINES.replace("line 8", "mine")


@pytest.mark.parametrize("encoding", ["shift_jis", "utf-16", "utf-8-sig"])
def test_a_merge_keeps_the_encoding_and_the_diff_is_readable(chat, encoding):
    text, file = f"こんにちは、世界の皆さん\n{LINES}", chat.folder / "a"
    file.write_text(text, encoding)
    with chat.turn(), chat.command(), chat.running("translate > a"):
        file.write_text(text.replace("こんにちは", "さようなら"), encoding)
    file.write_text(file.read_text(encoding) + "私の行\n", encoding)
    assert "+さようなら、世界の皆さん" in unified(chat.diff("a"))
    chat.undo()
    assert file.read_bytes() == f"{text}私の行\n".encode(encoding)


KILLED = """
import os, signal, sys
from muxdesk.base.home import Home
from tests.support.checkpointed import Chat

replace = os.replace
def dying(source, target, **options):
    if target == "f2":
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target, **options)
os.replace = dying
Chat(Home.from_environment(), *sys.argv[1:]).undo()
"""


def test_an_undo_that_was_killed_is_finished_around_what_the_user_did_since(chat):
    write(chat.folder, {f"f{number}": LINES for number in range(5)})
    chat.run("sed -i 's/line 1$/model/' f?")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, chat.folder, chat.ledger.session_id],
        cwd=Path(__file__).parents[3],
    )
    assert killed.returncode == -signal.SIGKILL
    assert "model" not in (chat.folder / "f1").read_text()
    chat.shell("echo mine | tee -a f1 f3; sed -i s/model/mine/ f4")
    assert undo.resume(chat.ledger, chat.ledger.unfinished()) == [str(chat.folder / "f4")]
    texts = [(chat.folder / f"f{number}").read_text() for number in range(5)]
    mine = f"{LINES}mine\n"
    assert texts == [LINES, mine, LINES, mine, LINES.replace("line 1\n", "mine\n")]
    assert not [name for name in os.listdir(chat.folder) if name.startswith(".")]


def test_no_temporary_file_shows_in_the_folder_while_it_is_being_written(chat, monkeypatch):
    try:
        os.close(os.open(chat.folder, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("This file system has no unnamed files")
    chat.run("echo > a")
    listings = []
    monkeypatch.setattr(os, "fsync", lambda _: listings.append(sorted(os.listdir(chat.folder))))
    chat.undo()
    assert listings and all(each == ["a", "src"] for each in listings)


def test_a_write_that_fails_puts_the_other_files_back(chat, monkeypatch):
    def failing(source, target, **options):
        if target == "b":
            raise OSError(28, "No space left on device")
        replace(source, target, **options)

    chat.run("echo | tee a src/b new")
    before, replace = contents(chat.folder), os.replace
    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(MuxdeskError, match=r"No space left.*put back"):
        chat.undo()
    assert contents(chat.folder) == before
    assert chat.ledger.unfinished() is None and chat.review().last_undo is None


@pytest.mark.parametrize("is_worktree", [False, True])
def test_nothing_is_undone_in_a_folder_that_was_taken_away(home, tmp_path, is_worktree):
    folder = (home.worktrees if is_worktree else tmp_path) / "shop/fix"
    write(folder, {"old": "1"})
    chat = Chat(home, folder)
    turn_id = chat.run("rm old; echo 2 > new")
    folder.rename(tmp_path / "moved")
    if is_worktree:
        chat.folder = tmp_path
    with pytest.raises(MuxdeskError, match="moved or removed since"):
        chat.undo(turn_id)
    assert not folder.exists()


@pytest.mark.parametrize("during_a_command", [False, True])
def test_files_that_muxdesk_writes_together_are_the_turns_own(chat, during_a_command):
    new = {"a": Content(b"x", 0o755), "src/b": None, "lib/link": Content(b"../a", LINK)}
    paths = {chat.folder / name: content for name, content in new.items()}
    steps = [Step(str(path), read_content(path), content) for path, content in paths.items()]
    before = contents(chat.folder)
    with chat.turn() as turn, chat.command() if during_a_command else nullcontext():
        stale = Step(str(chat.folder / "z"), Content(b"?"), Content(b""))
        with pytest.raises(MuxdeskError, match="put back"):
            replace_all([*steps[:2], stale], ".temporary")
        assert (contents(chat.folder), chat.kinds()) == (before, {})
        record_all(chat.ledger, steps, turn, "Go")
        replace_all(steps, ".temporary")
    assert chat.kinds() == {"a": "modified", "lib/link": "added", "src/b": "deleted"}
    assert chat.notes(turn) == ""
    chat.undo()
    assert contents(chat.folder) == before


def test_a_ledger_of_format_2_is_listed_undone_and_redone(home, tmp_path):
    stored = json.loads(Path(__file__).with_name("format_2.json").read_text())
    chat = Chat(home, tmp_path)
    write(tmp_path, stored["folder"])
    ledger = {name: t.replace("$ROOT", str(chat.folder)) for name, t in stored["ledger"].items()}
    write(home.session_logs(chat.ledger.session_id) / "files", ledger)
    kinds = {"a": "modified", "gone": "deleted", "lib/new": "renamed"}
    assert chat.kinds() == {**kinds, "later": "added", "theirs": "added"}
    assert "ignored, so not shown or undone: local" in chat.notes()
    chat.redo()
    assert (tmp_path / "later").read_text() == "later\n"
    chat.undo()
    assert set(contents(tmp_path)) == {".gitignore", "a", "gone", "local", "old", "theirs"}
    assert (tmp_path / "a").read_text() == "".join(f"line {number}\n" for number in range(12))
