"""The manual's examples run or are the real code, and its links lead somewhere."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.driver import CLAUDE
from tests.support.strict_server import Answer, Call

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_python_example_runs_a_turn(home, server, tmp_path):
    server.write_settings(home, f'model = "{CLAUDE}"')
    (tmp_path / "notes.txt").touch()
    calls = [Call("bash", {"script": script}) for script in ("ls", "rm notes.txt")]
    server.script(Answer(calls=calls), Answer("One file."))
    (example,) = python_in("python.md")
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)

    assert printed == "One file.\n"
    assert "notes.txt" in server.requests[1].results[0] and (tmp_path / "notes.txt").exists()


def test_the_names_that_python_programs_may_rely_on_import():
    page = (ROOT / "docs/python.md").read_text()
    rows = re.findall(r"^\| `(\w+)`(?:, `(\w+)`)?.*? \| `(muxdesk[\w.]+)` \|", page, re.MULTILINE)
    promised = {name: module for *names, module in rows for name in names if name}
    assert len(promised) == 8
    for name, module in promised.items():
        assert isinstance(getattr(importlib.import_module(module), name), type)


def test_the_architectures_examples_are_the_real_code():
    source = "\n".join(path.read_text() for path in (ROOT / "muxdesk").rglob("*.py"))
    examples = python_in("architecture.md")
    assert len(examples) == 3
    assert [example for example in examples if example not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{name}#{anchor}"
