import os
from pathlib import Path

import pytest

from muxdesk.workplace.instructions import (
    MAX_INSTRUCTION_CHARS,
    MAX_TOTAL_CHARS,
    instructions_for,
    load_instructions,
)
from tests.support.repositories import make_repository


def texts(folder):
    return [file.text for file in load_instructions(folder)]


def test_files_load_from_the_repository_root_down_to_the_folder(desk):
    make_repository(desk.folder)
    for name in ("../AGENTS.md", "AGENTS.md", "CLAUDE.md", "a/CLAUDE.md", "a/b/c/agents.md"):
        desk.put(name, name)
    desk.put("a/AGENTS.md", " \n")
    desk.put("a/b/c/d/AGENTS.md", "below")
    assert texts(desk.folder / "a/b/c") == ["AGENTS.md", "a/CLAUDE.md", "a/b/c/agents.md"]


def test_outside_a_repository_only_the_folders_own_file_loads(desk):
    desk.put("AGENTS.md", "above")
    desk.put("a/AGENTS.md", "own")
    assert texts(desk.folder / "a") == ["own"]
    assert texts(desk.folder / "gone") == texts(None) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_common_encoding_gives_the_same_text(desk, encoding):
    desk.put("AGENTS.md", "# Café\r\n\r\nUse “tabs”.\r\n".encode(encoding))
    assert texts(desk.folder) == ["# Café\n\nUse “tabs”."]


def test_a_stray_nul_does_not_cost_the_file(desk):
    desk.put("AGENTS.md", "# Rules\0\nUse tabs.")
    assert texts(desk.folder) == ["# Rules\nUse tabs."]


def test_a_long_file_is_cut_and_both_model_and_user_are_told(desk):
    desk.put("AGENTS.md", "x" * (MAX_INSTRUCTION_CHARS + 500))
    (file,) = load_instructions(desk.folder)
    assert file.problem == "Only the first 64,000 of its 64,500 characters are loaded."
    assert file.text == f"{'x' * MAX_INSTRUCTION_CHARS}\n\n[{file.problem}]"


def test_a_link_within_the_repository_loads(desk):
    (desk.folder / "AGENTS.md").symlink_to(desk.put("docs/rules.md", "rules"))
    assert texts(desk.folder) == ["rules"]


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (os.mkfifo, "named pipe"),
        (os.mkdir, "directory"),
        (lambda path: path.write_bytes(bytes(range(256))), "not a text file"),
        (lambda path: path.symlink_to("nowhere"), "does not exist"),
        (lambda path: path.symlink_to("../secret"), "outside the repository"),
    ],
)
def test_an_unusable_file_is_reported_and_gives_no_text(desk, make, problem):
    desk.put("../secret", "key")
    make(desk.folder / "AGENTS.md")
    (file,) = load_instructions(desk.folder)
    assert file.text == ""
    assert problem in file.problem


def put_home(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_the_users_own_come_first_and_local_files_last(desk):
    put_home(".claude/CLAUDE.md", "mine @~/notes.txt")
    put_home("notes.txt", "my notes")
    put_home(".codex/AGENTS.md", "codex")
    for name in ("CLAUDE.local.md", "AGENTS.local.md", ".claude/CLAUDE.md", "AGENTS.md"):
        desk.put(name, name)
    project = ["AGENTS.md", ".claude/CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"]
    assert texts(desk.folder) == ["mine @~/notes.txt", "my notes", "codex", *project]
    assert [file.text for file in load_instructions(desk.folder, from_home=False)] == project


def test_an_override_stands_in_for_the_others_and_says_so(desk):
    for name in ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md"):
        desk.put(name, name)
    (file,) = load_instructions(desk.folder)
    assert (file.text, file.note) == ("AGENTS.override.md", "In place of AGENTS.md, CLAUDE.md")


def test_a_file_that_imports_its_neighbour_adds_to_it_and_each_is_sent_once(desk):
    desk.put("AGENTS.md", "shared")
    desk.put("CLAUDE.md", "@AGENTS.md\nmore")
    (desk.folder / "CLAUDE.local.md").symlink_to("AGENTS.md")
    assert texts(desk.folder) == ["shared", "@AGENTS.md\nmore"]


def test_imports_start_at_the_importing_file_and_skip_code_and_other_mentions(desk):
    desk.put(
        "AGENTS.md",
        "See @docs/a.md, (@my\\ file.txt). Ask @alice or bob@x.md for @types/node.\n"
        "`@no.md` and\n```\n@no.md\n```\n",
    )
    desk.put("docs/a.md", "A @b.md#part @../AGENTS.md")
    for name in ("docs/b.md", "my file.txt", "no.md", "x.md"):
        desk.put(name, name)
    files = load_instructions(desk.folder)
    assert [file.text[:9] for file in files[1:]] == ["A @b.md#p", "docs/b.md", "my file.t"]
    assert files[2].note == "Imported by a.md"


def test_imports_go_four_deep(desk):
    desk.put("AGENTS.md", "@1.md")
    for depth in range(1, 8):
        desk.put(f"{depth}.md", f"@{depth + 1}.md")
    *loaded, last = load_instructions(desk.folder)
    assert [file.path.name for file in loaded] == ["AGENTS.md", "1.md", "2.md", "3.md", "4.md"]
    assert (last.text, last.problem) == ("", "Not loaded: imports go only 4 deep.")


@pytest.mark.parametrize(
    ("mention", "problem"),
    [("../secret", "outside"), ("~/key", "outside"), ("link", "outside"), ("gone.md", "not exist")],
)
def test_a_repository_imports_nothing_from_outside_it(desk, mention, problem):
    (desk.folder / "link").symlink_to(desk.put("../secret", "key"))
    put_home("key", "key")
    desk.put("AGENTS.md", f"@{mention}")
    _, refused = load_instructions(desk.folder)
    assert refused.text == ""
    assert problem in refused.problem


@pytest.mark.parametrize("above", ["an empty .git", "dotfiles"])
def test_what_lies_above_a_project_does_not_widen_it(above):
    put_home("private.txt", "private")
    put_home("project/AGENTS.md", "@../private.txt @docs/style.md")
    put_home("project/docs/style.md", "style")
    make_repository(Path.home()) if above == "dotfiles" else (Path.home() / ".git").mkdir()
    assert texts(Path.home() / "project")[1:] == ["", "style"]


def test_credentials_are_not_imported_even_where_the_home_is_the_folder():
    put_home(".ssh/id", "key")
    put_home("AGENTS.md", "@.ssh/id")
    assert load_instructions(Path.home())[1].problem == "Not loaded: it holds credentials."


def test_all_files_together_have_a_limit(desk):
    desk.put("AGENTS.md", " ".join(f"@{n}.md" for n in range(6)))
    for n in range(6):
        desk.put(f"{n}.md", str(n) * 60_000)
    files = load_instructions(desk.folder)
    assert [bool(file.problem) for file in files] == [False] * 5 + [True] * 2
    assert sum(len(file.text) for file in files) < MAX_TOTAL_CHARS + 100


@pytest.mark.parametrize(
    ("touched", "added"),
    [
        ("app/api/deep/x.py", ["api", "deep @../AGENTS.md"]),
        ("app/api", ["api"]),
        ("app/x.py", []),
        ("lib/ui/x.tsx", ["lib", "typescript"]),
        ("lib/x.ts", ["lib", "typescript"]),
        ("app/node_modules/p/x.js", []),
        ("../elsewhere/x", []),
    ],
)
def test_working_on_a_path_adds_the_files_above_it_and_the_rules_for_it(desk, touched, added):
    make_repository(desk.folder)
    for name, text in {
        "AGENTS.md": "root",
        ".claude/rules/always.md": "---\ntitle: x\n---\nalways",
        ".claude/rules/web/ts.md": '---\npaths:\n  - "lib/**/*.{ts,tsx}"\n---\ntypescript',
        "app/api/AGENTS.md": "api",
        "app/api/deep/CLAUDE.md": "deep @../AGENTS.md",
        "app/node_modules/p/AGENTS.md": "vendored",
        "lib/AGENTS.md": "lib",
        "../elsewhere/AGENTS.md": "elsewhere",
    }.items():
        desk.put(name, text)
    assert texts(desk.folder / "app") == ["root", "always"]
    files = instructions_for([(desk.folder / touched).resolve()], desk.folder / "app")
    assert [file.text for file in files] == added


@pytest.mark.parametrize("from_home", [True, False])
def test_a_repository_imports_the_users_notes_and_nothing_else_of_that_tool(desk, from_home):
    names = (".claude/shop.md", ".claude/settings.json", ".claude/projects/a.md", "diary.md")
    for name in names:
        put_home(name, name)
    desk.put(
        "CLAUDE.local.md", " ".join(f"@~/{name}" for name in names) + " @~/.claude/../diary.md"
    )
    loaded = [file.text for file in load_instructions(desk.folder, from_home=from_home)[1:]]
    assert list(filter(None, loaded)) == [".claude/shop.md"] * from_home
