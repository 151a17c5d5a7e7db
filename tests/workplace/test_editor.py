import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.file_lines import FileLine
from muxdesk.workplace.editor import editor_command, find_file, start_editor
from muxdesk.workplace.workplace import Workplace
from tests.support.repositories import make_repository

FILE = "/my code/$(x) {line}.py"


@pytest.fixture
def command(tmp_path):
    def build(setting, installed, **variables):
        for name in installed.split():
            (tmp_path / name).touch(0o700)
        return editor_command(setting, FileLine(FILE, 7), {"PATH": str(tmp_path), **variables})

    return build


@pytest.mark.parametrize(
    ("setting", "installed", "variables", "expected"),
    [
        ("", "vim code", {}, ["code", "-g", f"{FILE}:7:1"]),
        ("", "code nvim", {"EDITOR": "nvim"}, ["nvim", "+7", FILE]),
        ("", "zed joe", {"EDITOR": "joe"}, ["joe", "+7", FILE]),
        ("", "zed", {"EDITOR": "vi", "VISUAL": "zed -n"}, ["zed", "-n", f"{FILE}:7:1"]),
        ("pycharm", "pycharm", {"EDITOR": "vi"}, ["pycharm", "--line", "7", FILE]),
        ("mine 'at {line}' {file}", "mine", {}, ["mine", "at 7", FILE]),
        ("emacs -nw", "emacs", {}, ["emacs", "-nw", "+7", FILE]),
        ("kitty vim {file}", "kitty", {}, ["kitty", "vim", FILE]),
        ("mine", "mine", {}, ["mine", FILE]),
    ],
)
def test_each_editor_gets_the_line_its_own_way(command, setting, installed, variables, expected):
    assert command(setting, installed, **variables) == (
        expected,
        expected[0] in ("nvim", "joe", "emacs"),
    )


@pytest.mark.parametrize(
    ("setting", "installed", "reason"),
    [
        ("", "", "No editor was found"),
        ("gone", "", "gone is not installed"),
        ("'open", "", "cannot be read"),
    ],
)
def test_a_missing_editor_is_explained(command, setting, installed, reason):
    with pytest.raises(MuxdeskError, match=reason):
        command(setting, installed)


def test_an_editor_that_cannot_start_is_reported(tmp_path):
    (tmp_path / "broken").write_text("no program")
    with pytest.raises(MuxdeskError, match="does not start"):
        start_editor([str(tmp_path / "broken")], tmp_path, {})


def test_a_file_is_found_from_wherever_a_tool_ran(tmp_path):
    names = ("top.py", "web/src/app.ts", "web/x.py", "api/x.py", "a/y.py", "b/y.py")
    repo = make_repository(tmp_path, dict.fromkeys(names, ""))
    workplace = Workplace.at(repo / "api")
    for name, found in {"x.py": "api/x.py", "top.py": "top.py", "./app.ts": names[1]}.items():
        assert find_file(workplace, name) == repo / found
    for name, reason in {"y.py": "2 files", "pp.ts": "no file", "/app.ts": "no file"}.items():
        with pytest.raises(MuxdeskError, match=reason):
            find_file(workplace, name)
