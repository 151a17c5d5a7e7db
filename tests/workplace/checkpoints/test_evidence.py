"""Whose a change is, by a script and the time at which the change was made."""

import random

import pytest

from muxdesk.protocol.changes import Version
from muxdesk.workplace.checkpoints.evidence import Call, Evidence
from muxdesk.workplace.checkpoints.ledger import Change
from tests.support.repositories import write

CONTENTS = {"old": b"f( 'a',b )", "tidy": b'f("a", b,)\n', "new": b"f(a, b + c)"}
SIDES = {
    "edited": ("old", "new"),
    "tidied": ("old", "tidy"),
    "made": (None, "new"),
    "deleted": ("old", None),
}


@pytest.mark.parametrize(
    ("script", "seconds", "change", "is_the_turns"),
    [
        ("python fix.py", 0.3, "src/a.py edited 0.2", True),
        ("python fix.py", 0.3, "src/a.py edited 0.6", False),
        ("python server.py", 9, "server.py edited 0.2", False),
        ("for f in src/*.py; do sed -i s/a/b/ $f; done", 0.3, "src/a.py edited 0.2", True),
        ("grep -rl a | xargs sed -i s/a/b/", 0.3, "src/a.py edited 0.2", True),
        ("grep -rl a | xargs sed -i s/a/b/; pytest", 3, "notes.md edited 0.2", False),
        ("sed -i s/a/b/ src/a.py", 0.3, "notes.md edited 0.2", False),
        ("sed -i s/a/b/ src/*.py && pytest", 3, "src/a.py edited 0.1", True),
        ("sed -i s/a/b/ src/*.py && pytest", 3, "src/a.py edited 0.1 1.5", False),
        ("sed -i s/a/b/ src/*.py && pytest", 3, "src/a.py deleted", False),
        ("pytest; cd src && echo x >> a.py", 3, "src/a.py edited 2.9", True),
        ("pytest; cd src && echo x >> a.py", 3, "src/a.py edited 1 2.9", False),
        ("(cd src; pytest); perl -pi -e s/a/b/ notes.md", 3, "notes.md edited 2.9", True),
        ("python - <<E\nopen('src/a.py', 'w')\nE\npytest", 3, "src/a.py edited 0.2", True),
        ("python - <<E\nopen('x', 'w')\nE\npytest src/a.py", 3, "src/a.py edited 0.2", False),
        ("pytest -q src/a.py 2>&1 | tail", 0.5, "src/a.py edited 0.2", False),
        ("source v/bin/activate && python -m unittest", 0.5, "notes.md edited 0.2", False),
        ("uv run pytest", 0.5, "notes.md deleted", False),
        ("CI=1 timeout 9 npm run test:unit", 0.5, "notes.md made 0.2", False),
        ("pytest > out.txt", 3, "out.txt edited 2", True),
        ("pytest", 3, "src/__pycache__/a.pyc made 2", True),
        ("npx prettier --write . && npm test", 9, "src/a.py tidied 4", True),
        ("npx prettier --write . && npm test", 9, "src/a.py edited 4", False),
        ("black --check .", 9, "src/a.py tidied 4", False),
        ("eslint --fix src/a.py", 9, "src/a.py edited 8", True),
        ("npm install left-pad", 9, "package.json edited 8", True),
        ("npm install left-pad", 9, "notes.md edited 8", False),
        ("git clone https://example.com/x fresh", 9, "fresh/x made 8", True),
        ("python gen.py src", 9, "src/mine.py made 8", False),
        ("sleep 1; rm -rf src; sleep 1", 3, "src/a.py deleted", True),
        ("rm -rf src; pytest", 3, "src/a.py made 0.1", False),
        ("git clean -fdx", 9, ".env deleted", True),
        ("find . -name '*.md' -delete", 9, "notes.md deleted", True),
        ("cp /x/a.py src; pytest", 3, "src/a.py edited 0.1", True),
        ("cp /x/a.py .; pytest", 3, "notes.md edited 0.1", False),
        ("rm 'app/[id].tsx'; pytest", 3, "app/[id].tsx deleted", True),
        ("rm *; pytest", 3, ".env deleted", False),
    ],
)
def test_a_change_is_the_turns_only_on_evidence(tmp_path, script, seconds, change, is_the_turns):
    write(tmp_path, {"src/a.py": ""})
    name, how, *times = change.split()
    versions = (side and Version(side) for side in SIDES[how])
    call = Call(script, str(tmp_path), 100, 100 + seconds)
    evidence = Evidence([call], [str(tmp_path / "fresh")], CONTENTS.get)
    moments = [100 + float(each) for each in times]
    assert evidence.accounts_for(Change(str(tmp_path / name), *versions), moments) == is_the_turns


def test_no_script_costs_a_turn_its_checkpoint(chat):
    text = "mv cp rm ln sed -i -t -- xargs find -exec git stash pop cd python > < | ; && ( ) ' \""
    words = [*text.split(), "", "''", "a", "src/*", "~", "~nobody/x", "$x", "{}", "[", "/", ".."]
    words += ["\ud800", "x" * 300]
    generator = random.Random(1)
    with chat.turn(), chat.command():
        for _ in range(1500):
            with chat.running(" ".join(generator.choices(words, k=generator.randint(1, 5)))):
                pass
        chat.shell("rm a")
    assert (chat.kinds(), chat.recorder.failure) == ({"a": "deleted"}, "")
