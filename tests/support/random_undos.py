"""Random turns of two chats, edits by the user, undos and redos, on a real repository.

Every line is written once and names its author, so a lost edit is a line that is gone. The user
edits between turns and between a turn's commands, but never while a command runs, since no snapshot
can tell that from the command's own work. The other chat does.
"""

import random
from collections import Counter
from itertools import count

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkpoints.undo import Selection
from muxdesk.workplace.review.diffs import chat_diff
from tests.support.checkpointed import Chat, contents
from tests.support.repositories import make_repository

STEPS = 12
NAMES = ("a", "b", "src/c", "src/d", "src/deep/e", "f")
# Lines that repeat, as in real code, give the merge a chance to align wrongly.
FILLERS = ("\n", "}\n")


class Sequence:
    def __init__(self, home, folder, seed):
        self.random = random.Random(seed)
        self.folder = folder
        self.numbers = count()
        make_repository(folder, {name: "".join(self.fresh("start", 24)) for name in NAMES[:3]})
        self.chats = {name: Chat(home, folder) for name in ("one", "two")}
        # What each author has taken out of a file, also by moving it to another.
        self.removed = {name: set() for name in ("one", "two", "user")}
        self.written = {}
        self.tally = Counter()

    def run(self):
        for _ in range(STEPS):
            name = self.random.choice(["one", "one", "two"])
            step = self.random.choice([self.turn, self.turn, self.user, self.undo, self.undo])
            step(name)
        return self.tally

    def fresh(self, author, most=3):
        lines = [f"{author} {next(self.numbers)}\n" for _ in range(self.random.randint(1, most))]
        return [*lines, *self.random.sample(FILLERS, self.random.randint(0, 2))]

    def lines(self):
        paths = (self.folder / name for name in NAMES)
        texts = (path.read_text() for path in paths if path.exists())
        return {line for text in texts for line in text.splitlines(True)} - set(FILLERS)

    def edit(self, author, write=None):
        name = self.random.choice(NAMES)
        path, how = self.folder / name, self.random.random()
        old = path.read_text().splitlines(True) if path.exists() else []
        free = [each for each in NAMES if not (self.folder / each).exists()]
        if path.exists() and not write and how < 0.25:
            if how < 0.08:
                path.chmod(path.stat().st_mode ^ 0o111)
                return
            self.removed[author].update(old)
            if how < 0.16 and free:
                target = self.folder / self.random.choice(free)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)
            else:
                path.unlink()
            return
        start = self.random.randint(0, len(old))
        end = start + self.random.choice([0, 0, 1, 2])
        self.removed[author].update(old[start:end])
        added = self.fresh(author) if how < 0.9 or not old else []
        text = "".join([*old[:start], *added, *old[end:]])
        if write:
            write(name, text)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def user(self, _=None):
        for _ in range(self.random.randint(1, 3)):
            self.edit("user")

    def turn(self, name, inside_a_command=False):
        chat, before = self.chats[name], self.lines()
        with chat.turn() as turn_id:
            for _ in range(self.random.randint(1, 3)):
                kind = self.random.random()
                if kind < 0.2 and not inside_a_command:
                    self.user()
                elif kind < 0.45:
                    self.edit(name, chat.write)
                else:
                    with chat.command():
                        self.edit(name)
                        if kind < 0.55 and name == "one":
                            self.turn("two", inside_a_command=True)
                        self.edit(name, chat.write if kind > 0.85 else None)
        self.written[turn_id] = {line for line in self.lines() - before if line.startswith(name)}

    def undo(self, name):
        chat = self.chats[name]
        if not (turns := chat.review().turns):
            return
        turn_id = self.random.choice([None, turns[0].id, self.random.choice(turns).id])
        review = chat.review(turn_id)
        own = [entry for entry in review.entries if not entry.undone and not entry.shared]
        kind = self.random.choice(["turn", "turn", "file", "hunk", "redo"])
        before, tree = self.lines(), contents(self.folder)
        try:
            if kind == "redo" and review.last_undo:
                chat.redo()
            elif kind == "file" and own:
                chat.undo(turn_id, self.random.choice(own).name)
            elif kind == "hunk" and (hunks := self.hunks(chat, own)):
                chat.apply(self.random.choice(hunks))
            else:
                kind = "turn"
                chat.undo(turn_id)
        except MuxdeskError as error:
            assert contents(self.folder) == tree
            self.tally["conflict" if "Cannot" in str(error) else "nothing to do"] += 1
            return
        self.tally[kind] += 1
        moved = {line for line in before - self.lines() if not line.startswith(name)}
        if kind in ("file", "hunk") and moved and moved <= self.removed[name]:
            # The chat had moved them here from another file, whose change was not chosen.
            self.tally["half of a move"] += 1
            chat.redo()
            assert contents(self.folder) == tree
        self.check(name, kind, before, turn_id if own == list(review.entries) else None)

    def hunks(self, chat, entries):
        return [
            Selection(part.run.edits, tuple(block.id for block in hunk))
            for entry in entries
            for part in chat_diff(chat.ledger, entry).parts
            if part.run.before and part.run.after
            for hunk in part.hunks
        ]

    def check(self, name, kind, before, whole_turn):
        after = self.lines()
        lost = {line for line in before - after if not line.startswith(name)}
        # Only a redo may remove others' lines, and only those that the turn itself had removed.
        assert lost <= (self.removed[name] if kind == "redo" else set()), (kind, lost)
        revived = {line for line in after - before if not line.startswith(name)}
        assert revived <= self.removed[name], (kind, revived)
        if kind == "turn" and whole_turn:
            # Someone may have carried a line off to another file.
            moved = set().union(*self.removed.values())
            assert self.written[whole_turn] & after <= moved
