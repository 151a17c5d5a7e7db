import os

import pytest

from muxdesk.workplace.instructions import MAX_INSTRUCTION_CHARS, load_instructions


def texts(folder):
    return [file.text for file in load_instructions(folder)]


@pytest.mark.parametrize("git", [".git/HEAD", ".git"])
def test_files_load_from_the_repository_root_down_to_the_folder(desk, git):
    for name in (git, "../AGENTS.md", "AGENTS.md", "CLAUDE.md", "a/CLAUDE.md", "a/b/c/agents.md"):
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
