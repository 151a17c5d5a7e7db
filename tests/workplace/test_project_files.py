import shutil
import subprocess

from muxdesk.workplace import project_files
from muxdesk.workplace.project_files import ProjectFiles, list_files, ranked
from tests.support.repositories import git


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_repository_lists_what_git_does_not_ignore_and_runs_none_of_its_programs(tmp_path):
    make(tmp_path, "src/naïve file.py", "out/junk.o")
    (tmp_path / ".gitignore").write_text("out/\n")
    for command in (["init", "-q"], ["add", "."], ["config", "core.fsmonitor", "touch ran #"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    assert sorted(list_files(str(tmp_path))) == [".gitignore", "src/naïve file.py"]
    assert not (tmp_path / "ran").exists()


def test_a_plain_folder_is_walked_without_its_clutter(tmp_path):
    make(tmp_path, "a.txt", "docs/b.md", "node_modules/c.js", ".cache/d")
    assert sorted(list_files(str(tmp_path))) == ["a.txt", "docs/b.md"]


def test_a_match_in_the_name_beats_one_in_the_path_or_scattered_letters():
    paths = ["s/t/o/r/e.py", "store/index.py", "src/restore.py", "src/deep/Store.py", "other.py"]
    assert list(ranked(paths, "store")) == list(reversed(paths[:4]))
    assert list(ranked(["a/[id].tsx", "a^-b\\c"], "[]x")) == ["a/[id].tsx"]


def committed(folder, *names):
    make(folder, *names)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        git(folder, *command)


def test_files_in_submodules_and_nested_repositories_are_offered(tmp_path):
    committed(tmp_path / "vendor/lib/deep", "core.h")
    committed(tmp_path / "vendor/lib", "core.c")
    committed(tmp_path / "absent", "core.go")
    committed(tmp_path, "core.py")
    committed(tmp_path / "cloned later", "core.rs")
    shutil.rmtree(tmp_path / "absent")
    (tmp_path / "absent").mkdir()
    assert ProjectFiles(str(tmp_path)).find("core") == [
        "core.py",
        "vendor/lib/core.c",
        "cloned later/core.rs",
        "vendor/lib/deep/core.h",
    ]


def test_deleted_files_and_broken_links_are_not_offered(tmp_path):
    gone = [f"a{number}.py" for number in range(40)]
    (tmp_path / "a-link").symlink_to("nowhere")
    committed(tmp_path, "a-file-that-stays.py", *gone)
    for name in gone:
        (tmp_path / name).unlink()
    assert ProjectFiles(str(tmp_path)).find("a") == ["a-file-that-stays.py"]


def test_a_typed_path_is_found_past_the_limit_and_comes_first(tmp_path, monkeypatch):
    monkeypatch.setattr(project_files, "MAX_FILES", 3)
    committed(tmp_path, "a/zed/main.c.bak", "b", "c", "zed/main.c", "zed/util.c")
    files = ProjectFiles(str(tmp_path))
    assert (
        files.find("zed/main.c") == files.find("./zed/main.c") == ["zed/main.c", "a/zed/main.c.bak"]
    )
    assert files.find("zed/ut") == ["zed/util.c"]
