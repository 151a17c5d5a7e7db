"""Real programs on a terminal, called as a model calls them."""

import asyncio
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace

import pytest

from muxdesk.conversation.approvals import ApprovalRule, Decision
from muxdesk.protocol.terminals import Key, Pasted, Typed
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.shell.terminal import dialogue
from muxdesk.shell.terminal.waiting import Observation
from tests.support.shell_session import fenced, gate, is_gone, process_in, until

PYTHON = f"{sys.executable} -S -q"
WAITS = "It waits for input"
needs_sandbox = pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


class Program:
    def __init__(self, shell, result):
        assert result.status == "background", result.content
        self.shell, self.first = shell, result
        self.id = re.search(r"bash:(\w+)", result.content)[1]
        self.task = shell.toolbox.kit.tasks.find(self.id)

    async def type(self, text="", **arguments):
        return await self.shell.call("bash_input", process_id=self.id, text=text, **arguments)

    def user_types(self, text):
        for character in text:
            self.task.terminal.take(Key("enter") if character == "\n" else Typed(character))


async def start(shell, script, **arguments):
    return Program(shell, await shell.bash(script, interactive=True, **arguments))


def shown(result):
    return "".join(fenced(result.content))


@pytest.mark.parametrize("access", ["full", pytest.param("sandbox", marks=needs_sandbox)])
async def test_prompts_are_answered_one_by_one_and_the_log_is_their_text(shell, access):
    shell.change_session(access=access)
    script = rf"""read -p 'Name? ' a; printf '\e[1mhi\e[0m\t%s\n' $a
        {python("print(input('Age: ') * 2)")}; read -p 'Sure? ' b </dev/tty; exit $b"""
    program = await start(shell, script)
    second, third, last = [await program.type(text) for text in ("Ada\n", "4<Enter>", "3\r\n")]

    assert WAITS in program.first.content and shown(program.first) == "Name?\n"
    assert shown(second) == "Name? Ada\nhi\tAda\nAge:\n"
    assert shown(third) == "Age: 4\n44\nSure?\n"
    assert (last.exit_code, shown(last)) == (3, "Sure? 3\n")
    assert program.task.log.read_text() == "Name? Ada\nhi\tAda\nAge: 4\n44\nSure? 3\n"
    assert "Nothing was typed" in (await program.type("more\n")).content
    assert not shell.asked


async def test_a_command_that_never_waits_ends_as_any_other(shell):
    result = await shell.bash(r"test -t 0 && printf '1%%\r50%%\rdone\n'", interactive=True)
    assert (result.status, result.content) == ("ok", "Exit code: 0\ndone")


@pytest.mark.parametrize(
    "script",
    [
        "printf 'Loading: '; sleep 1.2; read -p 'Go? '",
        pytest.param(
            """node -e 'const r = require("readline").createInterface(process.stdin, process.stdout)
            setTimeout(() => r.question("Go? ", () => r.close()), 1200)'""",
            marks=needs("node"),
        ),
    ],
)
async def test_silence_is_not_taken_for_waiting(shell, script):
    program = await start(shell, script)
    assert shown(program.first).endswith("Go?\n") and WAITS in program.first.content


async def test_a_program_that_works_on_is_left_running_and_ctrl_c_reaches_it(shell):
    program = await start(shell, "echo $$ >pid; echo working; sleep 600", timeout_secs=0.5)
    process = await process_in(shell.folder / "pid")
    assert "has not asked for input" in program.first.content
    await program.type("<C-z>", timeout_secs=0.1)
    assert (await program.type("^C")).exit_code == 130
    assert is_gone(process)


async def test_a_debugger_takes_several_lines_in_one_call(shell):
    (shell.folder / "bug.py").write_text(
        "total = 0\nfor n in (1, 2):\n    total = n\nprint(total)\n"
    )
    program = await start(shell, f"{PYTHON} -m pdb bug.py")
    result = await program.type("b 4\nc\np total\n")
    assert shown(result).endswith("(Pdb) p total\n2\n(Pdb)\n") and "\x1b" not in result.content
    assert (await program.type("<C-d>")).exit_code == 0


@needs("vim")
async def test_a_full_screen_program_gives_its_screen(shell):
    (shell.folder / "a.txt").write_text("one\ntwo\n")
    program = await start(shell, "vim -u NONE -N -n a.txt; echo left")
    edited = await program.type("<Down>Amore<Esc>")
    last = await program.type(":wq\n")

    assert shown(program.first).startswith("one\ntwo\n~\n")
    assert shown(edited).startswith("one\ntwomore\n~\n") and "row 2, column 7" in edited.content
    assert shown(last) == "left\n" and (shell.folder / "a.txt").read_text() == "one\ntwomore\n"


async def test_a_flood_is_filtered_and_logged_whole_and_its_prompt_survives(shell):
    program = await start(shell, "seq -f 'Compiling crate%g v1.0' 60000; read -p 'Again? '")
    assert len(program.first.content) < 20_000 and "\nAgain?\n" in shown(program.first)
    lines = program.task.log.read_text().splitlines()
    assert lines == [*(f"Compiling crate{n} v1.0" for n in range(1, 60001)), "Again?"]


async def test_the_log_cap_ends_it(shell):
    shell.configure("tools", log_cap_mib=1)
    result = await shell.bash(f"yes {'x' * 100}", interactive=True)
    assert "log reached 1 MiB" in result.content


async def test_until_sees_a_prompt_and_task_await_does_not_sit_out_a_question(shell):
    script = f"{gate()}; read -p 'First? '; {gate('next')}; read -p 'Second? '"
    program = await start(shell, script, run_in_background=True)
    shell.open_gate()
    found = await shell.call("bash_output", process_id=program.id, until=r"First\? $")
    await program.type("a\n", timeout_secs=0)
    shell.open_gate("next")
    awaited = await shell.call("task_await", timeout_secs=600)
    assert shown(found) == "First?\n" and shown(awaited).endswith("Second?\n")


async def test_what_a_script_leaves_running_survives_its_end(shell):
    script = f"({gate()}; echo alive; sleep 600) & echo $! >pid"
    result = await shell.bash(script, interactive=True)
    shell.open_gate()
    later = await shell.call("bash_output", process_id=result.log_id, until="alive")
    assert "runs on as task" in result.content and shown(later) == "alive\n"
    process = await process_in(shell.folder / "pid")
    await shell.toolbox.close()
    assert is_gone(process)


@pytest.mark.parametrize(
    "ask",
    [
        python("import getpass; print('got', getpass.getpass('Mot de passe : '))"),
        'read -p "API token: " a; echo "got $a"',
    ],
)
@pytest.mark.parametrize("is_pasted", [False, True])
async def test_a_password_reaches_neither_the_log_nor_the_model(shell, ask, is_pasted):
    program = await start(shell, f"{ask}; read -p 'Next? '")
    program.user_types("hunx\x7ft")
    halfway = await program.type(timeout_secs=0.1)
    program.task.terminal.take(Pasted("er 2\n")) if is_pasted else program.user_types("er 2\n")
    result = await program.type()

    assert "waits for a password" in program.first.content and "The user typed" in result.content
    assert shown(result).endswith("got [hidden input]\nNext?\n")
    assert "hun" not in f"{halfway.content}{result.content}{program.task.log.read_text()}"
    assert "hunt" not in repr(shell.events)


async def test_a_pin_that_needs_no_enter_is_hidden_too(shell):
    program = await start(shell, "read -s -n 4 -p 'PIN: ' a; echo; echo wrong $a")
    program.user_types("4711")
    assert shown(await program.type()) == "wrong [hidden input]\n"


async def test_where_the_system_tells_nothing_a_prompt_is_taken_at_its_word(shell, monkeypatch):
    monkeypatch.setattr(dialogue, "observe", lambda *_: Observation("unknown", False))
    program = await start(shell, "echo starting; sleep 1.3; read -p 'Go? '")
    assert shown(program.first) == "starting\nGo?\n" and WAITS in program.first.content


async def test_the_model_does_not_type_over_the_user(shell):
    program = await start(shell, "read -p 'One? ' a; read -p 'Two? ' b; echo \"$a,$b\"")
    program.user_types("mine\n")
    await until(lambda: program.task.waits_anew)
    refused, typed = await program.type("first\n"), await program.type("second\n")
    assert "Nothing was typed" in refused.content and "One? mine" in shown(refused)
    assert shown(typed).endswith("mine,second\n")


async def test_input_that_cannot_work_is_refused(shell):
    program = await start(shell, "cat")
    plain = await shell.start("sleep 600")
    assert "at most" in (await program.type("x" * 5000 + "\n")).content
    assert "masks a secret" in (await program.type("[masked:API_KEY]\n")).content
    assert "no Enter" in (await program.type("half")).content
    assert (
        "interactive: true" in (await shell.call("bash_input", process_id=plain, text="y")).content
    )


async def test_a_rule_for_the_program_does_not_allow_its_input(shell):
    shell.change_session(access="ask")
    shell.settings = replace(shell.settings, rules=(ApprovalRule(str(shell.folder), "bash"),))
    program = await start(shell, "bash --norc")
    await program.type(timeout_secs=0)
    await program.type("<C-c>")
    assert not shell.asked
    await program.type("touch a")
    shell.decision = Decision("deny")
    denied = await program.type("b<Enter>")
    assert [each.detail for each in shell.asked] == ["touch a", "touch ab\n"]
    assert denied.status == "denied" and not list(shell.folder.glob("a*"))

    shell.decision = Decision("session")
    await program.type("\n")
    await program.type("touch c\n")
    assert len(shell.asked) == 3 and (shell.folder / "c").exists()
    await (await start(shell, "bash --norc")).type("exit\n")
    assert len(shell.asked) == 4


@needs_sandbox
async def test_input_is_judged_by_how_the_program_was_started(shell):
    unconfined = await start(shell, "cat")
    shell.change_session(access="sandbox")
    confined = await start(shell, "cat")
    await unconfined.type("a\n")
    await confined.type("a\n")
    assert [(each.title, each.choices) for each in shell.asked] == [
        ("Type this into cat, outside the sandbox?", ("once", "deny"))
    ]
    shell.change_session(access="plan")
    reading = await start(shell, "bash --norc")
    assert [(await each.type("a\n")).status for each in (unconfined, confined)] == ["denied"] * 2
    assert "Read-only file system" in (await reading.type("touch made\n")).content


@pytest.mark.parametrize("pieces", [["cat .env\n"], ["cat .e", "nv\n"], ["x = (\n!cat .env\n"]])
async def test_a_denied_file_cannot_be_read_by_typing(shell, pieces):
    (shell.folder / ".env").write_text("A=1\n")
    (shell.folder / ".claude").mkdir()
    denials = {"permissions": {"deny": ["Read(./.env)"]}}
    (shell.folder / ".claude/settings.json").write_text(json.dumps(denials))
    program = await start(shell, "bash --norc")
    assert [(await program.type(piece)).status for piece in pieces][-1] == "denied"


async def test_a_stop_ends_the_first_call_but_only_the_wait_of_a_later_one(shell):
    program = await start(shell, "read; sleep 600")
    typing = asyncio.create_task(program.type("\n"))
    starting = asyncio.create_task(shell.bash("printf begun; sleep 600", interactive=True))
    await shell.progress(lambda progress: "begun" in progress.tail)
    typing.cancel()
    starting.cancel()
    assert (await typing).status == "stopped" and program.task.running
    assert (await starting).content.endswith("\nbegun")
