"""A file is replaced only while the model can see all of it, and a `cat` shows what a read does."""

import re

import pytest

from muxdesk.conversation.messages import Message, Notice, Shelving, Stub
from muxdesk.conversation.parts import Attachment, Text
from tests.support.made_up_secrets import noise
from tests.support.strict_server import Answer, Call

TEXT = "".join(f"\tline {n} of the notes\n\n" for n in range(30)) + f"DB_PASSWORD={noise(20)}\n"
READ = Call("file_read", {"path": "notes"})
WRITE = Call("file_write", {"path": "notes", "content": "gone\n"})


def bash(script):
    return Call("bash", {"script": script})


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").write_text(TEXT)
    return tmp_path / "notes"


async def run(driver, server, session, *calls):
    server.script(Answer(calls=calls), Answer("Done."))
    assert (await driver.say(session)).outcome == "done"
    return driver.results(session)[-1]


async def is_refused(driver, server, session):
    return "have not seen" in (await run(driver, server, session, WRITE)).content


@pytest.mark.parametrize("look", [READ, bash("cat notes")], ids=["file_read", "cat"])
@pytest.mark.parametrize("how", ["shelved", "compacted"])
async def test_a_read_counts_only_while_the_model_can_see_it(driver, server, notes, look, how):
    session = await driver.session()
    await run(driver, server, session, look)
    if how == "shelved":
        result = next(each for each in driver.branch(session) if each.results)
        shelving = Shelving((Stub(result.id, 0, "[Shelved]"),), 2, 1)
        batch = Message("notice", (Text("Shelved."),), notice=Notice("shelved"), shelving=shelving)
        driver.service.core.journal.append(session, batch)
    else:
        for _ in range(3):
            await driver.say(session, "Long. " * 2000)
        await driver.service.compaction.compact(session)
    assert await is_refused(driver, server, session)
    assert notes.read_text() == TEXT
    await run(driver, server, session, look)
    assert not await is_refused(driver, server, session)
    assert notes.read_text() == "gone\n"


@pytest.mark.parametrize(
    ("script", "counts"),
    [
        ("cat -n notes", True),
        ("ls; cat no*", True),
        ("head -n 59 notes", False),
        ("cat notes; echo more >> notes", False),
        ("seq 99000 >> notes; cat notes", False),
    ],
)
async def test_only_a_whole_cat_of_the_present_file_counts(driver, server, notes, script, counts):
    session = await driver.session()
    await run(driver, server, session, bash(script))
    assert await is_refused(driver, server, session) != counts


async def test_a_cat_still_counts_after_an_edit(driver, server, notes):
    session = await driver.session()
    await run(driver, server, session, bash("cat notes"))
    edit = Call("file_edit", {"path": "notes", "old_text": "line 7 ", "new_text": "seventh "})
    await run(driver, server, session, edit)
    assert not await is_refused(driver, server, session)


async def test_an_attachment_counts(driver, server, notes):
    session = await driver.session()
    await driver.service.chat.send(session, (Text("Look."), Attachment("notes", TEXT)))
    await driver.ended(session)
    assert not await is_refused(driver, server, session)


async def test_a_read_in_the_same_reply_comes_too_late(driver, server, notes):
    await run(driver, server, await driver.session(), READ, WRITE)
    assert notes.read_text() == TEXT


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-16", "\r\n"), ("utf-8", "\r"), ("cp1252", "\r\n")]
)
async def test_a_cat_shows_what_a_read_does_and_its_log_stays_whole(
    driver, server, notes, home, encoding, end
):
    text = f"Größe für Müller,1\nGrüße – später,2\nDB_PASSWORD={noise(20)}\n"
    notes.write_bytes(data := text.replace("\n", end).encode(encoding))
    session = await driver.session()
    printed = await run(driver, server, session, bash("cat notes"))
    read = await run(driver, server, session, READ)
    lines = re.findall(r"(?m)^\d+\| (.*)", read.content)
    assert lines == ["Größe für Müller,1", "Grüße – später,2", "DB_PASSWORD=[masked:DB_PASSWORD]"]
    assert "\n".join(lines) in printed.content
    assert ("a guess" in printed.content) == ("a guess" in read.content) == (encoding == "cp1252")
    fork = await driver.service.sessions.fork(session, driver.branch(session)[-1].id)
    for each in (session, fork.id):
        assert data in [log.read_bytes() for log in home.session_logs(each).glob("*.log")]
