import shlex
import sys

import pytest

from muxdesk.tools.commands import bash

PYTHON = f"{sys.executable} -S"
TOLD = "interactive: true"
FILES = {
    "release.sh": "#!/bin/bash\nset -e\necho building\nread -rp 'Publish? ' a\necho published\n",
    "lines.sh": "#!/bin/bash\necho a | while read x; do :; done\nread y < lines.sh\nexit 1\n",
    "bug.py": "print(1)\n",
    "notes.txt": "EOFError: EOF when reading a line\nthe input device is not a TTY\nGo on? [y/N] ",
}


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


def prints(text, code=0):
    """A program that the script's words say nothing of."""
    return python(
        f"import os; os.write(1, bytes.fromhex('{text.encode().hex()}')); os._exit({code})"
    )


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)


async def test_commands_that_wanted_input_say_so(shell):
    scripts = [
        python("input('Version: ')"),
        f"{python('input()')} 2>&1 | tail -3",
        python("import getpass; getpass.getpass()"),
        python("breakpoint(); print(1)"),
        f"{PYTHON} -m pdb bug.py",
        "python3",
        "./release.sh",
        "read -p 'Name: ' name",
        "rm -i bug.py",
        "stty size",
        "exec 3</dev/tty",
        prints("the input device is not a TTY\n", 1),
        prints("sudo: a terminal is required to read the password\n", 1),
        prints("Do you want to continue? [Y/n] Abort.\n", 1),
        prints("Project name: Aborted!\n", 1),
        prints("(gdb) quit\n"),
        prints("(1/1) Stage this hunk [y,n,q,a,d,e,?]? \n\nnothing to commit\n"),
        prints("Press ^C at any time to quit.\npackage name: (app) "),
        prints("\x1b[?25l│\n◆  Project name:\n│  vite-project\n└\n"),
    ]
    assert [each for each in scripts if TOLD not in (await shell.bash(each)).content] == []


async def test_ordinary_commands_raise_no_alarm(shell):
    scripts = [
        "cat",
        "echo a | cat | wc -l",
        "cat notes.txt",
        "grep -e EOFError -e TTY notes.txt missing.txt",
        "printf 'Total: '",
        "./lines.sh",
        "seq 3 | while read n; do echo $n; done",
        "read -r a < bug.py; echo $a",
        "yes | rm -i bug.py",
        f"echo q | {PYTHON} -i",
        python("import pickle; pickle.loads(b'')"),
        python("print('Is it done?')"),
        prints("Pseudo-terminal will not be allocated because stdin is not a terminal.\nok\n"),
        prints("FAILED test_terminal.py::test_not_a_tty - assert 1 == 2\n", 1),
        prints("Overwrite? [y/N] y\ndone\n"),
        prints("<html>\n<p>hi</p>"),
        prints("\x1b[?25lbuilding\r\x1b[?25hdone\n"),
    ]
    assert [each for each in scripts if TOLD in (await shell.bash(each)).content] == []


async def test_a_command_that_hangs_at_a_prompt_is_not_waited_for(shell, monkeypatch):
    monkeypatch.setattr(bash, "_STUCK_SECS", 0.2)
    hangs = await shell.bash(f"{prints('debug> ')}; sleep 600")
    works = await shell.bash(f"{prints('Waiting for the database: ')}; sleep 0.6; echo up")
    assert hangs.status == "background" and TOLD in hangs.content and "debug>" in hangs.content
    assert works.status == "ok" and TOLD not in works.content
