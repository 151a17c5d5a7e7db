"""The files and folders that a client names, and never reads itself."""

import os

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.files import MAX_FILE_BYTES, START_BYTES


async def test_a_search_keeps_its_listing_only_for_that_folder_and_until_asked(driver, tmp_path):
    find, one, other = driver.service.files.find, tmp_path / "one", tmp_path / "other"
    for folder in (one, other):
        folder.mkdir()
        (folder / f"{folder.name}.txt").touch()
    assert await find(str(one), "txt") == ["one.txt"]
    (one / "later.txt").touch()
    assert await find(str(one), "txt", afresh=False) == ["one.txt"]
    assert await find(str(one), "txt") == ["one.txt", "later.txt"]
    assert await find(str(other), "txt", afresh=False) == ["other.txt"]


async def test_only_the_start_of_a_huge_file_is_sent_and_a_pipe_is_refused(driver, tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_FILE_BYTES + 1)
    file = await driver.service.files.read(str(tmp_path), "huge")
    assert (file.size, len(file.data)) == (MAX_FILE_BYTES + 1, START_BYTES)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(MuxdeskError, match="pipe is not an ordinary file"):
        await driver.service.files.read(str(tmp_path), "pipe")


async def test_a_typed_folder_starts_from_the_chats_and_loses_its_links(driver, tmp_path):
    (real := tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(real)
    assert await driver.service.files.find_folder("../link", str(real)) == str(real.resolve())
    with pytest.raises(MuxdeskError, match=r"There is no folder .*real/gone"):
        await driver.service.files.find_folder("gone", str(real))
