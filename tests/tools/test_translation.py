# ruff: noqa: E501
import json
import random

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import ToolCall
from muxdesk.tools.aliases import name_key
from muxdesk.tools.registry import BUILTIN_TOOL_NAMES, TOOLS
from muxdesk.tools.translation import translated

LS = {"script": "ls"}
EDIT = {"path": "a", "old_text": "x", "new_text": "y"}
STEP = {"content": "Fix", "status": "pending"}


def translate(name, arguments, offered=BUILTIN_TOOL_NAMES):
    call = translated(ToolCall("c", name, json.dumps(arguments)), offered)
    assert translated(call, offered) is call
    return call.name, json.loads(call.arguments)


# fmt: off
CALLS = [
    ("Bash", {"command": "ls", "description": "List", "timeout": 120000}, "bash", {**LS, "display_name": "List", "timeout_secs": 120}),
    ("BASH", {"command": "ls", "dangerouslyDisableSandbox": True}, "bash", {**LS, "outside_sandbox": True}),
    ("bash", {"command": "ls", "timeout": 30}, "bash", {**LS, "timeout_secs": 30}),
    ("bash", {"command": "ls", "script": "ls", "cmd": None}, "bash", LS),
    ("bash", {**LS, "description": "a", "display_name": "b"}, "bash", {**LS, "display_name": "b"}),
    ("functions.bash", LS, "bash", LS),
    ("shell", {"command": ["bash", "-lc", "ls | wc"], "workdir": "s", "timeout_ms": 1500}, "bash", {"script": "ls | wc", "cwd": "s", "timeout_secs": 1.5}),
    ("shell", {"command": ["echo", "a b", "$HOME"]}, "bash", {"script": "echo 'a b' '$HOME'"}),
    ("shell", {"command": '["ls", "-l"]'}, "bash", {"script": "ls -l"}),
    ("shell", {"command": '[ "$a" ] && ls'}, "bash", {"script": '[ "$a" ] && ls'}),
    ("exec_command", {"cmd": "ls", "yield_time_ms": 1000, "max_output_tokens": 9, "shell": "/bin/bash", "login": True, "sandbox_permissions": "use_default"}, "bash", LS),
    ("exec_command", {"cmd": "ls", "sandbox_permissions": "require_escalated", "justification": "?"}, "bash", {**LS, "outside_sandbox": True}),
    ("run_shell_command", {"command": "ls", "dir_path": "s", "is_background": True}, "bash", {**LS, "cwd": "s", "run_in_background": True}),
    ("exec_command", {"cmd": "ls", "tty": True}, "bash", {**LS, "interactive": True}),
    ("write_stdin", {"session_id": 7, "chars": "y\n", "yield_time_ms": 250}, "bash_input", {"process_id": 7, "text": "y\n", "timeout_secs": 0.25}),
    ("write_stdin", {"session_id": "7"}, "bash_input", {"process_id": "7"}),
    ("BashOutput", {"bash_id": "1"}, "bash_output", {"process_id": "1"}),
    ("TaskOutput", {"task_id": "1", "block": True, "timeout": 30000}, "task_await", {"task_ids": "1", "timeout_secs": 30}),
    ("TaskOutput", {"task_id": "1", "block": False, "timeout": 30000}, "task_await", {"task_ids": "1", "timeout_secs": 0}),
    ("KillShell", {"shell_id": "1"}, "task_terminate", {"task_ids": "1"}),
    ("Read", {"file_path": "a", "offset": 10, "limit": 5}, "file_read", {"path": "a", "start_line": 10, "end_line": 14}),
    ("read", {"filePath": "a", "offset": 0, "limit": "5"}, "file_read", {"path": "a", "start_line": 1, "end_line": 5}),
    ("read_file", {"absolute_path": "a", "start_line": 3, "limit": 2}, "file_read", {"path": "a", "start_line": 3, "end_line": 4}),
    ("Read", {"file_path": "a", "pages": "2-3"}, "file_read", {"path": "a", "start_line": 2, "end_line": 3}),
    ("view_image", {"path": "a"}, "file_read", {"path": "a"}),
    ("read_log", {"log_id": "l", "offset": 9}, "read_log", {"log_id": "l", "offset": 9}),
    ("Edit", {"file_path": "a", "old_string": "x", "new_string": ""}, "file_edit", {**EDIT, "new_text": ""}),
    ("edit", {"filePath": "a", "oldString": "x", "newString": "y", "replaceAll": True}, "file_edit", {**EDIT, "replace_all": True}),
    ("edit", {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]}, "file_edit", {**EDIT, "replace_all": False}),
    ("replace", {"file_path": "a", "old_string": "x", "new_string": "y", "instruction": "Do", "expected_replacements": 1}, "file_edit", EDIT),
    ("Write", {"file_path": "a", "content": ""}, "file_write", {"path": "a", "content": ""}),
    ("TodoWrite", {"todos": [STEP, {**STEP, "status": "cancelled"}]}, "todo_write", {"todos": [STEP]}),
    ("update_plan", {"plan": [STEP]}, "todo_write", {"todos": [STEP]}),
    ("WebFetch", {"url": "u", "prompt": "Sum up", "format": "text"}, "web_fetch", {"url": "u"}),
    ("web_fetch", {"prompt": "Sum up https://example.com/a."}, "web_fetch", {"url": "https://example.com/a"}),
    ("WebSearch", {"query": "x", "allowed_domains": ["a.io", "b.io"], "blocked_domains": ["c.io"]}, "web_search", {"query": "x site:a.io OR site:b.io -site:c.io"}),
    ("websearch", {"q": "x", "numResults": 8, "livecrawl": "fallback"}, "web_search", {"query": "x"}),
    ("google_web_search", {"queries": ["x"]}, "web_search", {"query": "x"}),
    ("Task", {"prompt": "p", "description": "d", "subagent_type": "Explore"}, "task", {"prompt": "p", "display_name": "d", "read_only": True}),
    ("Agent", {"prompt": "p", "subagent_type": "general-purpose"}, "task", {"prompt": "p"}),
    ("Skill", {"skill": "s", "args": "a"}, "skill", {"name": "s", "arguments": "a"}),
    ("AskUserQuestion", {"questions": [{"question": "q", "header": "h", "options": [{"label": "a"}]}]}, "ask_user", {"question": "q", "choices": ["a"]}),
]
# fmt: on


@pytest.mark.parametrize(("name", "given", "tool", "meant"), CALLS)
def test_a_call_as_for_another_program_becomes_the_one_that_it_means(
    desk, name, given, tool, meant
):
    assert translate(name, given) == (tool, meant)
    desk.tools[tool].read_arguments(meant)


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("bash", {"script": "ls", "command": "rm a"}, "`script` and `command` disagree"),
        ("Read", {"file_path": "a", "filePath": "b"}, "Give only `path`"),
        ("Read", {"path": "a", "limit": 5, "end_line": 9}, "Give only `end_line`"),
        ("Read", {"path": "a", "offset": -5}, "from 0 up"),
        ("Bash", {"command": "ls", "timeout": 3600}, "seconds or milliseconds"),
        ("Bash", {"command": "ls", "timeout": "soon"}, "must be a number"),
        ("shell", {"command": ["ls", "|", "wc"]}, "as text"),
        ("exec_command", {"cmd": "ls", "shell": "fish"}, "run in bash"),
        ("replace", {**EDIT, "expected_replacements": 3}, "replace_all"),
        ("MultiEdit", {"path": "a", "edits": [{"old_string": "x"}]}, "Each edit takes"),
        ("question", {"questions": [{"question": "a"}, {"question": "b"}]}, "one question"),
    ],
)
def test_a_name_with_two_meanings_is_refused(name, given, said):
    with pytest.raises(MuxdeskError, match=f"The call was not run.*{said}"):
        translate(name, given)


def test_no_alias_stands_in_for_a_tool_of_an_mcp_server():
    offered = [*BUILTIN_TOOL_NAMES, "mcp__fs__read_file", "mcp__fs__bash"]
    given = {"file_path": "a"}
    assert translate("mcp__fs__read_file", given, offered) == ("mcp__fs__read_file", given)
    assert translate("bash", LS, offered) == ("bash", LS)
    with pytest.raises(MuxdeskError, match="may mean file_read or mcp__fs__read_file"):
        translate("read_file", given, offered)


def test_any_values_give_a_call_that_needs_no_second_translation_or_a_plain_error():
    chance = random.Random(0)
    values = [
        None,
        "",
        "x",
        -1,
        2.5,
        10**400,
        True,
        [],
        [1],
        ["a", "b"],
        [{}],
        {"a": []},
        '["',
        [STEP],
    ]
    for _ in range(3000):
        tool = chance.choice(TOOLS)
        names = [*tool.aliases.arguments, *tool.accepted.parameters["properties"], "other"]
        given = {name: chance.choice(values) for name in chance.choices(names, k=3)}
        try:
            assert translate(tool.name.upper(), given)[0] == tool.name
        except MuxdeskError as error:
            assert str(error).startswith("The call was not run")


def test_each_name_belongs_to_one_tool():
    names = [n for t in TOOLS for n in (t.name, *t.aliases.names, *t.aliases.instead_of)]
    assert len(set(map(name_key, names))) == len(names)


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("Grep", {"pattern": "a"}, "rg -n PATTERN"),
        ("glob", {"pattern": "*"}, "rg --files"),
        ("teleport", {}, "Its tools: bash,"),
        ("Bash", {"command": "ls", "env": {"A": "1"}}, 'no argument "env"'),
    ],
)
async def test_what_is_lacking_is_named_with_the_way(shell, name, given, said):
    result = await shell.call(name, json.dumps(given))
    assert result.status == "error" and said in result.content


async def test_several_edits_are_one_write_or_none(shell):
    shell.change_session(access="ask")
    (file := shell.folder / "a").write_text("one two two\n")
    edits = [
        {"old_string": "one", "new_string": "1"},
        {"old_string": "two", "new_string": "2"},
    ]
    result = await shell.call("MultiEdit", file_path="a", edits=edits)
    assert "Edit 2 of 2 failed" in result.content and not shell.asked
    edits[1]["replace_all"] = True
    result = await shell.call("MultiEdit", file_path="a", edits=edits)
    assert (result.name, file.read_text(), len(shell.asked)) == ("file_edit", "1 2 2\n", 1)
