"""Commands on a terminal, in whole turns."""

import asyncio
import shutil
import sys

import pytest

from muxdesk.conversation.events import JobChanged
from muxdesk.protocol.terminals import Typed
from tests.support.repositories import write
from tests.support.strict_server import Answer, Call, Gate

PYTHON = f"{sys.executable} -S -q"
SCAFFOLDER = """import os, time
name = input("Project name (starter): ") or "starter"
input("Install? ")
time.sleep(1.2)
os.mkdir(name)
open(os.path.join(name, "index.html"), "w").write(os.urandom(9).hex())
"""


async def started(driver, server, script):
    """The session, and a function that makes a reply which types."""
    server.script(Answer(calls=[Call("bash", {"script": script, "interactive": True})]))
    session = await driver.session()
    await driver.say(session)
    (job,) = await driver.service.jobs.list(session)

    def typing(text):
        return Answer(calls=[Call("bash_input", {"process_id": job.process_id, "text": text})])

    return session, typing


def files(folder):
    found = (each for each in folder.rglob("*") if each.is_file())
    return {str(each.relative_to(folder)): each.read_text() for each in found}


@pytest.mark.parametrize(
    ("script", "texts"),
    [
        ("bash --norc", ["cd sub\n", "rm b.txt; echo more >>../a.txt\n"]),
        (PYTHON, ["name = 'a.txt'\n", "open(name, 'w').write('typed words')\n"]),
        ("vim -u NONE -N -n -i NONE a.txt", ["ccnew line<Esc>", ":wq\n"]),
        (f"{PYTHON} create.py", ["my app\n", "y\n"]),
        (f"{PYTHON} create.py", ["\n", "y\n"]),
    ],
    ids=["shell", "interpreter", "editor", "scaffolder", "its default"],
)
async def test_what_typing_changes_is_undone_and_what_the_user_saves_is_not(
    driver, server, tmp_path, script, texts
):
    if not shutil.which(script.split()[0]):
        pytest.skip("not installed")
    write(tmp_path, {"a.txt": "one\n", "sub/b.txt": "b\n", "create.py": SCAFFOLDER})
    before = files(tmp_path)
    session, typing = await started(driver, server, script)
    gate = Gate(after=0)
    last = typing(texts[1])
    last.gate = gate
    server.script(typing(texts[0]), last)
    await driver.begin(session)
    await gate.wait()
    await asyncio.sleep(0.3)
    write(tmp_path, {"mine.txt": "my own notes\n"})
    gate.open()
    await driver.ended(session)

    assert files(tmp_path) != {**before, "mine.txt": "my own notes\n"}
    await driver.undo(session)
    assert files(tmp_path) == {**before, "mine.txt": "my own notes\n"}


async def test_the_users_own_command_waits_for_their_answers(driver, server):
    driver.set("tools.timeout_secs", 2)
    session = await driver.session(access="ask")
    script = "read -p 'Name? ' a; read -s -p 'Password: ' b; echo \"$a $b\""
    await driver.service.chat.run_command(session, script)
    job = (await driver.next(JobChanged, lambda event: event.job.waiting)).job
    task = driver.service._runtimes[session].toolbox.kit.tasks.find(job.process_id)
    task.terminal.take(Typed("Ada\r"))
    await asyncio.sleep(2.1)
    task.terminal.take(Typed("s3cret\r"))
    await driver.ended(session)
    await driver.say(session, "And?")

    assert job.by_user and job.interactive
    assert "Name? Ada\\nPassword: Ada [hidden input]" in repr(server.requests[0].text)
    assert "The user typed" in server.requests[0].text and "s3cret" not in server.requests[0].text


async def test_a_secret_that_typing_prints_is_masked_even_across_the_edge(driver, server, tmp_path):
    write(tmp_path, {"sub/.env": "DB_PASSWORD=kq8Zr2mVx7Lp4Tn9\n"})
    session, typing = await started(driver, server, "bash --norc")
    server.script(typing("cd sub\n"), typing("printf '%112s' ''; cut -d= -f2 .env\n"))
    await driver.say(session)
    assert "[masked:DB_PASSWORD]" in server.requests[-1].text
    assert "kq8Z" not in server.requests[-1].text
