"""Whose a change is, by a script and the time at which the change was made."""

import json
import os
import random
import subprocess
import time
from unittest.mock import ANY, patch

import pytest

from muxdesk.protocol.changes import Version
from muxdesk.workplace.checkpoints import evidence
from muxdesk.workplace.checkpoints.evidence import Call, Evidence
from muxdesk.workplace.checkpoints.ledger import Change
from muxdesk.workplace.checkpoints.programs import Programs
from tests.support.checkpointed import Chat, contents
from tests.support.repositories import make_repository, write

CONTENTS = {"old": b"f( 'a',b )", "tidy": b'f("a", b,)\n', "new": b"f(b, b)"}
CONTENTS["typed"] = b"f(a, b, mine)"
SIDES = {
    "edited": ("old", "new"),
    "retyped": ("old", "typed"),
    "tidied": ("old", "tidy"),
    "made": (None, "new"),
    "deleted": ("old", None),
}


@pytest.mark.parametrize(
    ("script", "seconds", "change", "is_the_turns"),
    [
        ("python fix.py", 0.3, "src/a.py edited 0.2", False),
        ("python fix.py src/a.py", 0.3, "src/a.py edited 0.2", True),
        ("python fix.py src/a.py", 0.3, "src/a.py edited 0.6", False),
        ("python fix.py src/a.py", 0.3, "src/a.py retyped 0.2", False),
        ("pandoc x.md -o notes.md", 3, "notes.md retyped 2", True),
        ("sed -i s/a/b/ src/a.py && pytest", 3, "src/a.py retyped 0.2", False),
        ("sed -i s/b/b,mine/ src/a.py && pytest", 3, "src/a.py retyped 0.2", True),
        ("cp x src/a.py; pytest; echo >> src/a.py", 3, "src/a.py retyped 0.1 2.9", False),
        ("cp x src/a.py; echo >> src/a.py; pytest", 3, "src/a.py retyped 0.1", True),
        ("ruff check --fix", 0.3, "src/a.py edited 0.2", True),
        ("ruff check --fix", 0.3, "src/a.py retyped 0.2", False),
        ("ruff check --fix", 0.3, "notes.md edited 0.2", False),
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
    made = Change(str(tmp_path / name), *versions)
    judge = Evidence([call], Programs(), [made], [str(tmp_path / "fresh")], CONTENTS.get)
    moments = [100 + float(each) for each in times]
    assert judge.accounts_for(made, moments) == is_the_turns


PROJECT = {
    "app.py": "import os\nprint('debug')\nlimit = old_name(5)  \n",
    "lib/util.py": "def old_name(count):\n    return count\n",
    "mine.py": "wait = 5\n",
    "notes.md": "A first thought\nA second\n",
    "colours.csv": "red\ngreen\n",
    "package.json": json.dumps({"version": "1.2.3", "scripts": {"format": "sh tidy.sh"}}, indent=1),
    "tidy.sh": "sed -i 's/ *$//; s/limit/most/' app.py",
    "Makefile": "FILE = app.py\nfmt: stamp\n\t@sed -i s/os/sys/ $(FILE)\nstamp:\n\tdate > $@\n",
}
EACH_FILE = "import pathlib, re\nfor p in pathlib.Path().rglob('*.py'):\n  t = p.read_text()\n  "


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("python3 ../fix.py", "open('app.py', 'a').write('done = True\\n')"),
        ("python3 ../fix.py; rm ../fix.py", "import os; os.rename('app.py', 'main.py')"),
        ("python3 ../fix.py", "import shutil; shutil.rmtree('lib')"),
        ("python3 ../fix.py", EACH_FILE + "'old_' in t and p.write_text(t.replace('old_', 'new'))"),
        ("python3 ../fix.py", EACH_FILE + "'(' in t and p.write_text(re.sub('print.*', '', t))"),
        ("python3 ../fix.py", "for n in range(9): open(f'lib/part{n}.txt', 'w').write(str(n**9))"),
        (
            "cp ../fix.py lib/job.py; python3 -Bm lib.job",
            "open('mine.py').read(); open('out.h', 'w').write(open('colours.csv').read().upper())",
        ),
        (
            "python3 ../fix.py",
            "import json; d = json.load(open('package.json')); d['version'] = f'1.2.{2 * 2}'\n"
            "json.dump(d, open('package.json', 'w'), indent=2)",
        ),
        ("sh ../fix.py", "#!/bin/sh\nmkdir out; uname > out/system; cp app.py out; rm lib/*"),
        ("python3 ../fix.py", "import shutil; shutil.copytree('lib', 'spare')"),
        ("python3 ../fix.py", "import sys; print(sys.copyright, file=open('report', 'w'))"),
        ("sh ../fix.py", 'for n in 1 2; do uname > "part$n.txt"; done'),
        ("make fmt", ""),
        ("npm() { sh tidy.sh; }; npm run format", ""),
        ("for f in app.py lib/*.py; do cp $f $f.bak; sed -i s/old_name/fresh/ $f; done", ""),
        ("git apply ../fix.py", "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+Some text\n"),
        ("git checkout -q other", ""),
        ("tar xf ../old.tar", ""),
    ],
)
def test_a_quick_program_is_undone_and_what_was_saved_meanwhile_stays(home, tmp_path, script, code):
    folder = tmp_path / "project"
    make_repository(folder, PROJECT)
    chat = Chat(home, folder)
    chat.shell("git checkout -qb other; echo Elsewhere | tee x.txt > app.py; git add .")
    chat.shell("git commit -qm Other; tar cf ../old.tar --mtime=2020-01-01 x.txt")
    chat.shell("git checkout -q -")
    write(tmp_path, {"fix.py": code})
    before = contents(folder)
    saves = {"notes.md": "A first thought\n", "mine.py": "wait = 60\n", "lib.py": "my idea\n"}
    with (
        patch.object(evidence, "QUICK_SECS", 60),
        chat.turn(),
        chat.command(),
        chat.running(script),
    ):
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
        assert contents(folder) != before
        write(folder, saves)
    chat.undo()
    assert contents(folder) == before | {n: (t.encode(), ANY) for n, t in saves.items()}


@pytest.mark.parametrize("source", ["'../mine.csv'", "os.pardir + os.sep + 'mi' + 'ne.csv'"])
def test_a_file_that_a_program_moves_in_and_rewrites_stays(home, tmp_path, source):
    code = f"import os; os.rename({source}, 'in.csv'); open('in.csv', 'a').write('total')"
    write(tmp_path, {"mine.csv": "My only copy\n", "project/fetch.py": code})
    chat = Chat(home, tmp_path / "project")
    chat.run("python3 fetch.py; touch done")
    chat.undo()
    assert contents(chat.folder).keys() == {"fetch.py", "in.csv"}


@pytest.mark.parametrize("script", ["uv run fetch", "npm run fetch", "go run ./fetch"])
def test_a_package_managers_script_is_not_taken_to_unpack(home, tmp_path, script):
    write(tmp_path, {"mine.csv": "My only copy\n", "project/a": ""})
    os.utime(tmp_path / "mine.csv", (0, 0))
    chat = Chat(home, tmp_path / "project")
    with chat.turn(), chat.command(), chat.running(script):
        (tmp_path / "mine.csv").rename(chat.folder / "in.csv")
    assert "was moved in" in chat.notes()


@pytest.mark.parametrize(("first", "is_shared"), [("", True), ("rm a; ", False)])
def test_a_deletion_during_tests_is_not_hidden_by_a_later_write(chat, first, is_shared):
    with patch.multiple(evidence, QUICK_SECS=0, _EDGE_SECS=0.05), chat.turn(), chat.command():
        script = f"{first}pytest; echo new >> a"
        chat.recorder.expect(script, str(chat.folder))
        started = time.time()
        (chat.folder / "a").unlink()
        chat.recorder.glance()
        time.sleep(0.15)
        write(chat.folder, {"a": "new\n"})
        ended = (chat.folder / "a").stat().st_ctime
        chat.calls.append(Call(script, str(chat.folder), started, ended))
    assert [entry.shared for entry in chat.review().entries] == [is_shared]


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
