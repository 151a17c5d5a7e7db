import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checkpointed import LINES, contents
from tests.support.repositories import make_repository, write

TURNS = """
import os, sys
from muxdesk.base.home import Home
from tests.support.checkpointed import Chat

chat = Chat(Home.from_environment(), sys.argv[1])
assert (chat.folder / "BUTTON.TSX").exists()
for old, new, text in (("button.tsx", "Button.tsx", ""), ("src", "Src", ""), ("x", "X", "other")):
    with chat.turn() as turn, chat.command(), chat.running(f"mv {old} {new}"):
        os.rename(chat.folder / old, chat.folder / new)
        text and (chat.folder / new).write_text(text)
    print(*chat.kinds(turn).items())
    chat.undo(turn)
    chat.redo()
    assert new in os.listdir(chat.folder)
    chat.undo(turn)
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="Needs Linux and cc")
def test_a_rename_that_changes_only_case_is_undone_as_a_rename(home, tmp_path):
    here, library, project = Path(__file__).parent, tmp_path / "case.so", tmp_path / "project"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, here / "ignoring_case.c"], check=True)
    make_repository(project, {"button.tsx": LINES, "src/a": "1", "x": "2"})
    write(project, {"button.tsx": f"{LINES}uncommitted\n"})
    before = contents(project)
    printed = subprocess.check_output(
        [sys.executable, "-c", TURNS, project],
        cwd=here.parents[2],
        env={**os.environ, "LD_PRELOAD": str(library)},
        text=True,
    )
    assert printed.splitlines() == [str((n, "renamed")) for n in ("Button.tsx", "Src/a", "X")]
    assert contents(project) == before
