import os
from pathlib import Path

import pytest

from muxdesk.conversation.parts import Attachment, Text
from muxdesk.conversation.sessions import Session
from muxdesk.workplace.instructions import load_instructions
from muxdesk.workplace.invocation import with_invocation
from muxdesk.workplace.prompt_files import split_front_matter
from muxdesk.workplace.skills import find_skill, listing, load_skills
from tests.support.repositories import make_repository


def skill(description, body="Body"):
    return f"---\ndescription: {description}\n---\n{body}"


def test_the_nearest_skill_of_a_name_wins_and_the_loser_says_so(desk):
    make_repository(desk.folder)
    desk.put("app/.claude/skills/deploy/SKILL.md", skill("near", "1"))
    desk.put(".agents/skills/deploy/SKILL.md", skill("root", "2"))
    desk.put(".agents/skills/group/lint/SKILL.md", skill("lint"))
    desk.put(".agents/skills/group/lint/references/x/SKILL.md", skill("part of lint"))
    desk.put(".claude/skills/lint/SKILL.md", skill("a copy"))
    desk.put(Path.home() / "dotfiles/notes/SKILL.md", skill("mine"))
    (Path.home() / ".claude/skills").mkdir(parents=True)
    (Path.home() / ".claude/skills/notes").symlink_to("../../dotfiles/notes")
    skills = load_skills(desk.folder / "app")

    assert listing(skills, 1000) == "- deploy: near\n- lint: lint\n- notes: mine"
    assert [each.description for each in skills if each.problem] == ["root"]
    assert [each.name for each in load_skills(None)] == ["notes"]
    assert load_skills(None, from_home=False) == ()


@pytest.mark.parametrize(
    "front",
    [
        "description: Use when: asked\nargument-hint: [a] [b]",
        "description: >\n  Use when:\n  asked\nargument-hint: '[a] [b]'\nmetadata: {x: [1]}",
        'Description: "Use when: asked"\nargument_hint: [a] [b]\nname: Not A Name!',
        "description: |\n\tUse when: asked\nargument-hint: [a] [b]\nx: !!python/name:os.system",
        "description: Use\nwhen_to_use: 'when: asked'\nargument-hint: '[a] [b]'\n# a comment",
    ],
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_front_matter_is_read_as_people_write_it(desk, front, encoding, end):
    text = f"\n--- \n{front}\n---\n\nBody\n---\nmore\n".replace("\n", end)
    desk.put(".claude/skills/pdf/skill.md", text.encode(encoding))
    (found,) = load_skills(desk.folder)
    assert (found.name, found.description) == ("pdf", "Use when: asked")
    assert (found.argument_hint, found.body, found.problem) == ("[a] [b]", "Body\n---\nmore", None)


@pytest.mark.parametrize(
    ("text", "for_model", "for_user", "problem"),
    [
        (skill("x\ndisable-model-invocation: true"), False, True, ""),
        (skill("x\nuser-invocable: false"), True, False, ""),
        ("# No front matter", False, True, "no description"),
        ("", False, False, "empty"),
        (bytes(range(256)), False, False, "not a text file"),
    ],
)
def test_who_may_call_a_skill(desk, text, for_model, for_user, problem):
    desk.put(".agents/skills/a/SKILL.md", text)
    (found,) = load_skills(desk.folder)
    assert (found.for_model, found.for_user) == (for_model, for_user)
    assert problem in (found.problem or "") and bool(problem) == bool(found.problem)


@pytest.mark.parametrize(
    ("policy", "for_model"),
    [
        ("policy:\n  allow_implicit_invocation: false\n", False),
        ("policy: {allow_implicit_invocation: False}", False),
        ("policy:\n  # allow_implicit_invocation: false\n  allow_implicit_invocation: true", True),
    ],
)
def test_codex_can_keep_a_skill_for_the_user_also_in_a_moved_home(
    desk, monkeypatch, policy, for_model
):
    monkeypatch.setenv("CODEX_HOME", str(desk.folder / "codex"))
    desk.put("codex/skills/deploy/SKILL.md", skill("Deploys"))
    desk.put("codex/skills/deploy/agents/openai.yaml", policy)
    (found,) = load_skills(None)
    assert (found.for_model, found.for_user) == (for_model, True)


def test_a_repositorys_skill_cannot_link_out_of_it_or_loop(desk):
    desk.put(".claude/skills/a/x", "")
    (desk.folder / ".claude/skills/a/SKILL.md").symlink_to(desk.put("../secret", skill("key")))
    (desk.folder / ".claude/skills/loop").symlink_to(".")
    assert {(each.body, each.problem) for each in load_skills(desk.folder)} == {
        ("", "Not loaded: it leads to a file outside the repository.")
    }


def test_a_skill_is_found_by_its_name_its_folder_or_a_look_alike(desk):
    desk.put(".claude/skills/folder/SKILL.md", skill("x\nname: fix-it"))
    skills = load_skills(desk.folder)
    assert {find_skill(name, skills) for name in ("fix‑it", "/Fix-It", "folder")} == {skills[0]}
    assert find_skill("fix", skills) is None


def test_a_long_list_keeps_every_name_and_cuts_the_longest_descriptions(desk):
    for n in range(40):
        desk.put(f".claude/skills/s{n}/SKILL.md", skill("word " * 200 if n else "short", n))
    text = listing(load_skills(desk.folder), 4000)
    assert 3000 < len(text) <= 4000
    assert text.count("\n") == 39
    assert "- s0: short\n" in text


def called(desk, text, *others):
    return with_invocation([Text(text), *others], Session("p:m", id="s1", folder=str(desk.folder)))


def sent(desk, file, text, arguments):
    desk.put(file, text)
    filled = called(desk, f"/x {arguments}")[1].text
    return filled.partition("\n\n")[2] if file.endswith("SKILL.md") else filled


COMMAND, SKILL = ".claude/commands/x.md", ".agents/skills/x/SKILL.md"
HINT = "---\nargument-hint: [a]\n---\n"
REST = '\n\nAll the arguments: it\'s "b c" $1'


@pytest.mark.parametrize(
    ("file", "template", "filled"),
    [
        (COMMAND, "$0|$1|$ARGUMENTS[2]|$3", "it's|b c|$1|$3"),
        (COMMAND, "PR #$1 for $2", f"PR #it's for b c{REST}"),
        (".codex/commands/x.md", "$1|$2|$0", f"it's|b c|$0{REST}"),
        (".opencode/commands/x.md", "$1|$2", "it's|b c $1"),
        (".opencode/commands/x.md", "$1|$2|$3|$4", "it's|b c|$1|"),
        (".opencode/commands/x.md", "Fix $1 for $3 or $20", "Fix it's b c $1 for $3 or $20"),
        (COMMAND, "---\nargument-hint: <a> <b> <c>\n---\n$1|$3", f"it's|$1{REST}"),
        (COMMAND, "All: $ARGUMENTS", 'All: it\'s "b c" $1'),
        (COMMAND, "$ARGUMENTS: `cat $1`", "it's \"b c\" $1: `cat it's`"),
        (COMMAND, "No sed, it's slow: $1 $2 $3's", "No sed, it's slow: it's b c $1's"),
        (COMMAND, "None", 'None\n\nit\'s "b c" $1'),
        (COMMAND, "```sh\ngh pr view $1 >$2_$3.md\n```", "```sh\ngh pr view it's >b c_$1.md\n```"),
        (COMMAND, "$1\n```yaml\n$2: $3\n```", "it's\n```yaml\nb c: $1\n```"),
        (
            COMMAND,
            r"$0 \$1 $1.50 `awk -F, '{print $1}' $1`",
            f"it's $1 $1.50 `awk -F, '{{print $1}}' b c`{REST}",
        ),
        (SKILL, "Move $0 from $1 to $2.", "Move it's from b c to $1."),
        (SKILL, f"{HINT}$1: $2M, $20, `WHERE a = $1`", f"it's: $2M, $20, `WHERE a = $1`{REST}"),
        (
            SKILL,
            "---\narguments: [a, b-c, d, e]\n---\n$b-c/$a-x $d$e.$ab \\$a",
            "b c/it's-x $1.$ab $a",
        ),
        (COMMAND, "---\narguments: a\n---\nFix $a in $HOME", f"Fix it's in $HOME{REST}"),
    ],
)
def test_arguments_go_where_the_file_means_them_and_none_is_dropped(desk, file, template, filled):
    assert sent(desk, file, template, 'it\'s "b c" $1') == filled


@pytest.mark.parametrize("file", [SKILL, COMMAND])
@pytest.mark.parametrize("front", ["", HINT])
@pytest.mark.parametrize(
    "text",
    [
        "Sales were $2M. Use WHERE id = $1 and =A2*$B$3.",
        "It costs $20, or $1 per seat, $2/month, $0-$50 or $3 million.",
        "Use WHERE\xa0id\xa0=\xa0$1.",
        "`awk -F'|' '{print $1}'` or `awk -F '|' '{print $2}'`",
        "`INSERT INTO t VALUES ($1, $2)`",
        "```js\nname.replace(/(a)(b)/, '$2 $1')\n```",
        "```bash\nlog() {\n  echo $1\n}\n```",
        "```\n#!/bin/sh\ncd $1\n```",
    ],
)
def test_a_file_whose_dollars_are_its_own_stays_and_the_arguments_follow(desk, file, front, text):
    assert sent(desk, file, front + text, "check last month") == f"{text}\n\ncheck last month"


@pytest.mark.parametrize("text", ["The fee is $1.", "In bash, `$0` is the name and `$1` a word."])
def test_a_skill_that_declares_no_arguments_takes_none_by_number(desk, text):
    assert sent(desk, SKILL, text, "a b") == f"{text}\n\na b"


@pytest.mark.parametrize("file", [SKILL, COMMAND])
def test_claude_codes_variables_are_filled_in_but_not_in_the_arguments(desk, file):
    text = (
        '${CLAUDE_PROJECT_DIR}/a "$CLAUDE_PROJECT_DIR" ${CLAUDE_PROJECT_DIR:-.} '
        "${CLAUDE_SKILL_DIR} "
        "${CLAUDE_PLUGIN_ROOT} ${CLAUDE_SESSION_ID} ${CLAUDE_EFFORT} ${CLAUDE_X} $ARGUMENTS"
    )
    top = desk.folder
    assert sent(desk, file, text, "${CLAUDE_EFFORT}") == (
        f'{top}/a "{top}" {top} {(top / file).parent} {top / file.partition("/")[0]} s1 medium '
        "${CLAUDE_X} ${CLAUDE_EFFORT}"
    )


def test_an_edit_that_keeps_the_size_and_the_time_applies_at_once(desk):
    path = desk.put(SKILL, skill("one"))
    assert listing(load_skills(desk.folder), 100) == "- x: one"
    before = path.stat()
    path.write_text(skill("two"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert listing(load_skills(desk.folder), 100) == "- x: two"


@pytest.mark.parametrize("name", ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG_DIR"])
def test_a_moved_home_gives_its_skills_and_instructions(desk, monkeypatch, name):
    monkeypatch.setenv(name, str(desk.folder / "moved"))
    desk.put("moved/skills/x/SKILL.md", skill("Moved"))
    desk.put("moved/AGENTS.md", "Main")
    desk.put("moved/rules/tabs.md", "Tabs")
    assert listing(load_skills(None), 100) == "- x: Moved"
    texts = [each.text for each in load_instructions(None)]
    assert texts == ["Main", *["Tabs"] * (name == "CLAUDE_CONFIG_DIR")]


def test_a_command_follows_the_typed_line_with_the_files_that_it_names(desk):
    desk.put("style.md", "Tabs")
    desk.put("../secret", "key")
    mine = Attachment("mine", "text")
    desk.put(".opencode/command/git/review.md", "Review $1 by @style.md, not @../secret")
    parts = called(desk, "/git:review a.py", mine)

    assert [part.as_text for part in parts[1:]] == [
        '<command name="/git:review">\nReview a.py by @style.md, not @../secret\n</command>',
        '<file name="style.md">\nTabs\n</file>',
        mine.as_text,
    ]
    assert called(desk, "/review a.py", *parts[1:])[1:] == parts[1:]
    assert called(desk, "/usr/bin/review is slow", *parts[1:])[1:] == (mine,)


def test_an_embedded_command_is_left_to_the_model_and_its_approval(desk):
    desk.put(".claude/commands/c.md", "---\nallowed-tools: Bash(*)\n---\nNow: !`touch $0`, `a!`b`")
    text = called(desk, "/c ran !`x`")[1].text
    assert text.endswith("\n\nNow: [run] `touch ran`, `a!`b`\n\nAll the arguments: ran !`x`")
    assert not (desk.folder / "ran").exists()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ('a: Use when: they say "ship"', 'Use when: they say "ship"'),
        ("a: true # only by hand", "true"),
        ('a: "He said "go" twice"', 'He said "go" twice'),
        ('a:\n  - **/*.ts\n  - "src/**"', "**/*.ts\nsrc/**"),
        ("a:\n- *.py\n- *.pyi", "*.py\n*.pyi"),
        ("a: >-\n  Folded\n  text", "Folded text"),
    ],
)
def test_each_field_of_invalid_yaml_is_read_as_it_was_meant(field, value):
    fields, _ = split_front_matter(f"---\n{field}\nargument-hint: [a] [b]\n---\nBody")
    assert fields == {"a": value, "argument-hint": "[a] [b]"}
