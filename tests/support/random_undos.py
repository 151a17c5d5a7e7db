"""Random turns of two chats, edits by the user, undos and redos, on a real repository.

Every line is written once and names its author, so a lost edit is a line that is gone. The user
saves between turns, between a turn's commands and while they run, and turns move the user's files
in from outside. The other chat works during commands too.

A command is played in this process, beside the script that would do the same. The limits on what
is quick are scaled down, so that a test run takes a tenth of a second.
"""

import os
import random
import time
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.changes import UndoSelection
from muxdesk.workplace.checkpoints import evidence
from muxdesk.workplace.checkpoints.scripts import runs_a_program
from muxdesk.workplace.review.diffs import chat_diff
from muxdesk.workplace.review.preview import preview
from tests.support.checkpointed import Chat, contents
from tests.support.repositories import make_repository

STEPS = 12
NAMES = ("a", "b", "src/c", "src/d", "src/deep/e", "f", ".env")
SHAPES = ("named", "named", "then tests", "tests first", "slow program", "program", "moves in")
QUICK_SECS, WAIT_SECS = 0.025, 0.05
# Lines that repeat, as in real code, give the merge a chance to align wrongly.
FILLERS = ("\n", "}\n")


class Sequence:
    def __init__(self, home, folder, seed):
        self.random = random.Random(seed)
        self.folder = folder
        self.numbers = count()
        files = {name: "".join(self.fresh("start", 24)) for name in (*NAMES[:3], ".env")}
        secret = files.pop(".env")
        make_repository(folder, {**files, ".gitignore": ".env\n"})
        self.save(".env", secret)
        self.downloads = folder.with_name(f"{folder.name}-downloads")
        self.downloads.mkdir()
        self.tools = folder.with_name(f"{folder.name}-tools")
        self.tools.mkdir()
        self.chats = {name: Chat(home, folder) for name in ("one", "two")}
        # What each author has taken out of a file, also by moving it to another.
        self.removed = {name: set() for name in ("one", "two", "user")}
        self.written = {}
        # What the user took out of a file as a command wrote it. Undo may bring that back.
        self.indistinct_removals = set()
        # What others did while a chat's commands ran, and what the user has let undo take of that.
        self.meanwhile, self.taken_for_own, self.brought_back = set(), set(), set()
        self.tally = Counter()

    def run(self):
        with patch.multiple(evidence, QUICK_SECS=QUICK_SECS, _EDGE_SECS=QUICK_SECS):
            for _ in range(STEPS):
                name = self.random.choice(["one", "one", "two"])
                step = self.random.choice([self.turn, self.turn, self.user, self.undo, self.undo])
                step(name)
        return self.tally

    def fresh(self, author, most=3):
        numbers = [next(self.numbers) for _ in range(self.random.randint(1, most))]
        lines = [f"{author} wrote this, which is line {number}\n" for number in numbers]
        return [*lines, *self.random.sample(FILLERS, self.random.randint(0, 2))]

    def lines(self):
        paths = (self.folder / name for name in NAMES)
        texts = (path.read_text() for path in paths if path.exists())
        return {line for text in texts for line in text.splitlines(True)} - set(FILLERS)

    def planned(self, author, names=NAMES, write=None):
        """A random edit: its script, the same in Python, the files named, and what makes it."""
        name, how = self.random.choice(names), self.random.random()
        path = self.folder / name
        free = [each for each in names if not (self.folder / each).exists()]
        target = self.random.choice(free) if free else None

        added = self.fresh(author) if how < 0.9 or not path.exists() else []

        def take_out():
            if path.exists():
                self.removed[author].update(path.read_text().splitlines(True))
            return path.exists()

        def chmod():
            if path.exists():
                path.chmod(path.stat().st_mode ^ 0o111)

        def move():
            if not (self.folder / target).exists() and take_out():
                (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
                path.rename(self.folder / target)

        def rewrite():
            old = path.read_text().splitlines(True) if path.exists() else []
            start = self.random.randint(0, len(old))
            end = start + self.random.choice([0, 0, 1, 2])
            self.removed[author].update(old[start:end])
            text = "".join([*old[:start], *added, *old[end:]])
            if write:
                write(name, text)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)

        if write or not path.exists() or how >= 0.25:
            lines = "".join(added).replace("\n", "\\n")
            return f"sed -i '/here/c {lines}' {name}", f"write({name!r}, {added})", {name}, rewrite
        if how < 0.08:
            return f"chmod +x {name}", f"os.chmod({name!r}, mode)", {name}, chmod
        if how < 0.16 and target:
            return f"mv {name} {target}", f"os.rename{name, target}", {name, target}, move
        return f"rm {name}", f"os.remove({name!r})", {name}, lambda: take_out() and path.unlink()

    def edit(self, author, names=NAMES, write=None):
        self.planned(author, names, write)[-1]()

    def user(self, _=None, names=NAMES):
        for _ in range(self.random.randint(1, 3)):
            self.edit("user", names)

    def command(self, name, shapes=SHAPES):
        """Returns whether it was quick."""
        chat, (script, code, named, change) = self.chats[name], self.planned(name)
        shape = self.random.choice(shapes)
        if shape == "moves in":
            self.move_in(name)
            return True
        script = {
            "named": script,
            "program": self.program(code),
            "then tests": f"{script} && pytest",
            "tests first": f"pytest; {script}",
            "slow program": self.program(code),
        }[shape]
        is_quick = shape in ("named", "program")
        saves_over = is_quick and self.random.random() < 0.3
        saves_over &= script.startswith(("sed", "python"))
        with self.running(name, f"{script} && pytest" if saves_over else script, is_quick):
            if shape != "tests first":
                change()
            if is_quick:
                self.save_meanwhile([each for each in NAMES if each not in named])
                if saves_over:
                    self.save_over(named)
            else:
                time.sleep(WAIT_SECS)
                self.save_meanwhile(NAMES)
                chat.recorder.glance()
                time.sleep(WAIT_SECS)
            if shape == "tests first":
                change()
        return is_quick

    def program(self, code):
        """The script that runs it. Some programs give nothing away, like a compiled one."""
        path = self.tools / f"tool{next(self.numbers)}.py"
        path.write_text(self.random.choice([code, code, "import library; library.main()"]))
        return f"python {path}"

    @contextmanager
    def running(self, name, script, is_quick=True):
        chat = self.chats[name]
        with chat.running(script):
            yield
        if is_quick:
            # However busy this machine is.
            call = chat.calls.pop()
            chat.calls.append(call._replace(delay=call.until - call.started))
        if runs_a_program(script, str(self.folder)):
            # As in a real turn, the span ends with it.
            chat.recorder.close(chat.calls)
            chat.recorder.open("")
            chat.calls = []

    def save_over(self, names):
        """In the very file that a command is writing, and at the same moment."""
        before = self.lines()
        self.edit("user", sorted(names), write=self.save)
        self.indistinct_removals |= before - self.lines()
        self.tally["saves over a command's file"] += 1

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def save_meanwhile(self, names):
        if self.random.random() < 0.5:
            self.tally["saves during a command"] += 1
            self.user(names=names)

    def move_in(self, name):
        source, to = self.downloads / str(next(self.numbers)), self.random.choice(NAMES)
        target = self.folder / to
        source.write_text("".join(self.fresh("download")))
        os.utime(source, (0, time.time() - 3600))
        program = self.program(f"shutil.move{str(source), to}")
        script = self.random.choice(
            [f"mv {source} {to}", f"cp {source} {to} && rm {source}", program]
        )
        with self.running(name, script):
            if target.exists():
                self.removed[name].update(target.read_text().splitlines(True))
            self.save(to, source.read_text())
            source.unlink() if script.startswith("cp") else source.replace(target)
        self.tally["files moved in"] += 1

    def turn(self, name, inside_a_command=False):
        chat, before = self.chats[name], self.lines()
        with chat.turn() as turn_id:
            for _ in range(self.random.randint(1, 3)):
                kind = self.random.random()
                if kind < 0.2:
                    self.user()
                elif kind < 0.45:
                    self.edit(name, write=chat.write)
                else:
                    earlier = self.lines()
                    with chat.command():
                        was_quick = self.command(name)
                        if kind < 0.55 and not inside_a_command and name == "one":
                            self.turn("two", inside_a_command=True)
                        if kind > 0.85:
                            self.edit(name, write=chat.write)
                        elif kind > 0.6 and was_quick:
                            # In a long turn, a span stays open from a quick call to the next.
                            time.sleep(WAIT_SECS)
                            self.command(name, SHAPES[:5])
                    self.meanwhile |= self.lines() - earlier
                    if kind > 0.6:
                        # A file that the user deleted and the reply made again comes back.
                        self.indistinct_removals |= earlier - self.lines()
        self.written[turn_id] = {line for line in self.lines() - before if line.startswith(name)}

    def undo(self, name):
        chat = self.chats[name]
        if not (turns := chat.review().turns):
            return
        turn_id = self.random.choice([None, turns[0].id, self.random.choice(turns).id])
        review = chat.review(turn_id)
        own = [entry for entry in review.entries if not entry.undone and not entry.shared]
        kind = self.random.choice(["turn", "turn", "skipping", "shared", "file", "hunk", "redo"])
        before, tree = self.lines(), contents(self.folder)
        try:
            if kind == "redo" and review.last_undo:
                done = chat.redo()
            elif kind == "file" and own:
                done = chat.undo(turn_id, self.random.choice(own).name)
            elif kind == "hunk" and (hunks := self.hunks(chat, own)):
                done = chat.apply(self.random.choice(hunks))
            elif kind in ("skipping", "shared"):
                shown = preview(chat.history, review.standing)
                wanted = shown.wanted(with_shared=kind == "shared")
                done = chat.apply(shown.only([each for each in wanted if not each.conflict]))
            else:
                kind = "turn"
                done = chat.undo(turn_id)
        except MuxdeskError as error:
            assert contents(self.folder) == tree
            self.tally["conflict" if "Cannot" in str(error) else "nothing to do"] += 1
            return
        self.tally[kind] += 1
        files = Path(done.trash).rglob("*") if done.trash else ()
        trashed = {line for f in files if f.is_file() for line in f.read_text().splitlines(True)}
        assert before - self.lines() <= trashed
        is_whole = own == list(review.entries) and not chat.history.last_copies
        self.check(name, kind, before, turn_id if is_whole else None)

    def hunks(self, chat, entries):
        return [
            UndoSelection(part.run.edits, tuple(block.id for block in hunk))
            for entry in entries
            for part in chat_diff(chat.ledger, entry).parts
            if part.run.before and part.run.after
            for hunk in part.hunks
        ]

    def check(self, name, kind, before, whole_turn):
        after = self.lines()
        lost = {line for line in before - after if not line.startswith(name)}
        if kind == "redo":
            # It may remove others' lines, but only those that the turn itself had removed.
            lost -= self.removed[name] | self.brought_back | self.indistinct_removals
        revived = {line for line in after - before if not line.startswith(name)}
        if kind == "shared":
            # The user has given up what changed during commands, but never a file moved in.
            given_up = self.meanwhile.union(*self.removed.values())
            self.taken_for_own |= given_up
            self.brought_back |= revived
            lost = {line for line in lost if line.startswith("download") or line not in given_up}
        assert not lost, (kind, lost)
        revived -= self.indistinct_removals
        if kind in ("shared", "redo"):
            revived -= self.taken_for_own
        assert revived <= self.removed[name], (kind, revived)
        if kind == "turn" and whole_turn:
            # Someone may have carried a line off to another file.
            moved = set().union(*self.removed.values())
            assert self.written[whole_turn] & after <= moved
