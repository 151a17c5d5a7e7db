import shutil

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.review.patch import unified
from tests.support.checkpointed import Chat

ORIGINAL = "".join(f"line {name}\n" for name in "abcdefghij")


@pytest.fixture
def chat(desk):
    return Chat(desk.home, desk.folder, desk.session.id)


def user_edits(file, old, new, encoding="utf-8"):
    file.write_bytes(file.read_bytes().replace(old.encode(encoding), new.encode(encoding)))


async def test_several_writes_show_as_one_diff_and_revert_to_the_original(desk, chat):
    file = desk.put("a.txt", ORIGINAL)
    file.chmod(0o755)
    await desk.edit(file, "line b", "draft")
    desk.new_turn("Again")
    await desk.edit(file, "draft", "final")
    changed = chat.diff("a.txt")
    assert (changed.added, changed.removed, changed.state) == (1, 1, "current")
    assert "-line b\n+final\n" in unified(changed)
    assert [turn.prompt for turn in chat.review().turns] == ["Again", "Hello"]
    assert chat.undo().names == ("a.txt",)
    assert (file.read_text(), file.stat().st_mode & 0o777) == (ORIGINAL, 0o755)
    assert chat.diff("a.txt").state == "reverted"
    with pytest.raises(MuxdeskError, match="nothing left"):
        chat.undo()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
async def test_the_users_edits_between_and_after_the_writes_are_kept(desk, chat, encoding):
    windows = ORIGINAL.replace("\n", "\r\n")
    file = desk.put("a.txt", windows.encode(encoding))
    await desk.edit(file, "line a\n", "model 1\nmodel 2\n")
    user_edits(file, "line d", "user 1", encoding)
    await desk.read(file)
    await desk.edit(file, "line g\n", "")
    user_edits(file, "line j", "user 2", encoding)
    changed = chat.diff("a.txt")
    assert (changed.state, changed.added, changed.removed) == ("edited", 2, 2)
    chat.undo(name=file.name)
    expected = windows.replace("line d", "user 1").replace("line j", "user 2")
    assert file.read_bytes() == expected.encode(encoding)


@pytest.mark.parametrize(
    ("meddle", "why"),
    [
        (lambda folder: user_edits(folder / "old", "model", "user"), "old.*same lines"),
        (lambda folder: (folder / "old").unlink(), "old.*deleted since"),
        (lambda folder: user_edits(folder / "new", "fresh", "user"), "new.*edited since"),
    ],
)
async def test_a_turn_is_not_reverted_at_all_if_that_would_lose_work(desk, chat, meddle, why):
    await desk.edit(desk.put("clean", ORIGINAL), "line a", "model")
    await desk.edit(desk.put("old", ORIGINAL), "line a", "model")
    await desk.write("new", "fresh")
    meddle(desk.folder)
    before = {file: file.read_bytes() for file in desk.folder.iterdir()}
    with pytest.raises(MuxdeskError, match=why):
        chat.undo(desk.turn.id)
    assert {file: file.read_bytes() for file in desk.folder.iterdir()} == before
    assert not any(entry.undone for entry in chat.review().entries)


async def test_a_write_that_fails_in_mid_revert_puts_the_other_files_back(desk, chat):
    for name in ("a", "b"):
        await desk.edit(desk.put(name, "old"), "old", "new")
    (desk.folder / "b").chmod(0o444)
    with pytest.raises(MuxdeskError, match="read-only"):
        chat.undo(desk.turn.id)
    assert (desk.folder / "a").read_text() == "new"


async def test_reverting_an_earlier_turn_keeps_a_later_one_and_removes_what_it_created(desk, chat):
    first, file = desk.turn.id, desk.put("a", ORIGINAL)
    await desk.edit(file, "line a", "first")
    await desk.write("new", "x")
    desk.new_turn("More")
    await desk.edit(file, "line j", "second")
    chat.undo(first)
    assert list(desk.folder.iterdir()) == [file]
    assert file.read_text() == ORIGINAL.replace("line j", "second")
    chat.undo(name=file.name)
    assert file.read_text() == ORIGINAL


async def test_a_turn_that_a_later_one_builds_on_says_which_to_revert_first(desk, chat):
    first, file = desk.turn.id, desk.put("a", "0\n")
    await desk.edit(file, "0", "1")
    second = desk.new_turn("More")
    await desk.edit(file, "1", "2")
    with pytest.raises(MuxdeskError, match="later turn"):
        chat.undo(first)
    chat.undo(second)
    assert chat.diff("a").state == "current"
    chat.undo(first)
    assert file.read_text() == "0\n"


async def test_a_change_that_the_user_already_undid_reverts_to_nothing(desk, chat):
    file = desk.put("a", ORIGINAL)
    await desk.edit(file, "line a", "model")
    file.write_text(ORIGINAL + "mine\n")
    chat.undo(name=file.name)
    assert file.read_text() == ORIGINAL + "mine\n"


async def test_a_revert_does_not_follow_a_link_put_in_the_files_place(desk, chat):
    file = desk.put("a", "old")
    await desk.edit(file, "old", "new")
    file.unlink()
    file.symlink_to(desk.put("../elsewhere", "new"))
    with pytest.raises(MuxdeskError, match="symlink"):
        chat.undo(name=file.name)
    assert file.read_text() == "new"


async def test_lost_snapshots_are_reported_and_change_nothing(desk, chat):
    file = desk.put("a", "old")
    await desk.edit(file, "old", "new")
    shutil.rmtree(desk.home.session_logs(desk.session.id) / "files/snapshots")
    assert "missing or damaged" in chat.diff("a").remarks[0]
    with pytest.raises(MuxdeskError, match="missing or damaged"):
        chat.undo(name=file.name)
    assert file.read_text() == "new"
