"""A chat's turns on a real folder, without a model: only what checkpoints and undo see of them."""

import os
import stat
import subprocess
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from muxdesk.base.ids import new_id
from muxdesk.protocol.changes import UndoSelection
from muxdesk.workplace.checkpoints import undo
from muxdesk.workplace.checkpoints.contents import Content, Step
from muxdesk.workplace.checkpoints.evidence import Call
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.checkpoints.recorder import Recorder
from muxdesk.workplace.checkpoints.writes import write_recorded
from muxdesk.workplace.review.diffs import chat_diff
from muxdesk.workplace.review.listing import review_chat, review_turn
from muxdesk.workplace.workplace import Workplace

LINES = "".join(f"line {number}\n" for number in range(30))


class Chat:
    def __init__(self, home, folder, session_id=None):
        self.folder = Path(os.path.realpath(folder))
        self.ledger = FileLedger(home, session_id or new_id("ses"))
        self.recorder = self.turn_id = self.calls = None

    @property
    def history(self):
        return History(self.ledger, self.folder)

    @contextmanager
    def turn(self):
        self.turn_id = new_id("msg")
        self.recorder = Recorder(self.ledger, Workplace.at(self.folder), self.turn_id, "Go")
        self.recorder.begin()
        yield self.turn_id
        self.recorder.end()

    @contextmanager
    def command(self):
        """A span. The scripts that `shell` runs in it are the turn's."""
        self.recorder.open("")
        self.calls = []
        yield
        calls, self.calls = self.calls, None
        self.recorder.close(calls)

    @contextmanager
    def running(self, script):
        """In a span: what happens inside happens while that script runs."""
        self.recorder.expect(script, str(self.folder))
        started = time.time()
        yield
        self.calls.append(Call(script, str(self.folder), started, time.time()))

    def run(self, script):
        """A whole turn of one command. Returns its id."""
        with self.turn() as turn_id, self.command():
            self.shell(script)
        return turn_id

    def shell(self, script):
        """Outside a span, it is the user's."""
        with nullcontext() if self.calls is None else self.running(script):
            subprocess.run(["bash", "-ec", script], cwd=self.folder, check=True)

    def write(self, name, text):
        """As a file tool does."""
        path = self.folder / name
        before = Content(path.read_bytes()) if path.exists() else None
        write_recorded(
            self.ledger, [Step(str(path), before, Content(text.encode()))], self.turn_id, "Go"
        )

    def review(self, turn_id=None):
        return review_turn(self.history, turn_id) if turn_id else review_chat(self.history)

    def kinds(self, turn_id=None):
        return {entry.name: entry.kind for entry in self.review(turn_id).entries}

    def notes(self, turn_id=None):
        return "\n".join(self.review(turn_id).notes)

    def diff(self, name, turn_id=None):
        (entry,) = (each for each in self.review(turn_id).entries if each.name == name)
        return chat_diff(self.ledger, entry)

    def undo(self, turn_id=None, name=None):
        """What stands of a turn, a file or both, less what may be someone else's."""
        entries = self.review(turn_id).entries
        entries = (each for each in entries if name is None or name in (each.name, each.old_name))
        runs = (run for entry in entries for run in entry.file.runs if not run.shared)
        return self.apply(UndoSelection(tuple(key for run in runs for key in run.edits)))

    def redo(self):
        return self.apply(self.review().last_undo.redo)

    def apply(self, selection):
        reversal = undo.apply(self.history, selection)
        self.ledger.finish()
        return reversal


def contents(folder, *, with_git=False):
    """Everything below it: a folder as None, a link as its target, a file as bytes and mode."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if with_git or name != ".git"]
        for path in (Path(parent, name) for name in folders + files):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file():
                found[name] = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
            else:
                found[name] = None
    return found
