"""An undo in words: once for the model, and once for the user."""

from collections.abc import Sequence

from muxdesk.base.labels import listed
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.ledger import Reversal

_NAMED_TO_MODEL = 60


def told_to_model(history: History, reversal: Reversal, left: Sequence[str]) -> str:
    """`left` are the paths that an undo, finished after a crash, could not change."""
    verb = "made again, after reverting them," if reversal.redo else "reverted"
    sentences = [f"The user {verb} {_what(history, reversal)} to {_named(reversal.names)}."]
    if gone := [history.name(step.path) for step in reversal.steps if step.after is None]:
        sentences.append(f"Now deleted: {_named(gone)}.")
    if back := [history.name(step.path) for step in reversal.steps if step.before is None]:
        sentences.append(f"Now back: {_named(back)}.")
    if stayed := sorted({*left, *_doubtful(history, reversal)}):
        sentences.append(f"Left as changed: {_named([history.name(path) for path in stayed])}.")
    return " ".join([*sentences, "Read before editing again."])


def told_to_user(history: History, reversal: Reversal, left: Sequence[str]) -> str:
    verb = "redid" if reversal.redo else "undid"
    what = "a hunk of" if reversal.hunks else "the changes to"
    text = f"You {verb} {what} {listed(reversal.names)}."
    if left:
        text += f" {history.listed(left)} had been edited since, and stayed as it was."
    if doubtful := _doubtful(history, reversal):
        text += (
            f" Changes to {history.listed(doubtful)} stay, as they may be yours or the only copy."
        )
    return text


def _what(history: History, reversal: Reversal) -> str:
    if reversal.hunks:
        return "some of the changes"
    return (
        "one turn's changes" if len(history.turns_of(reversal.edits)) == 1 else "the changes made"
    )


def _doubtful(history: History, reversal: Reversal) -> set[str]:
    """What is left of the turns, if an undo leaves all of it."""
    turns = history.turns_of(reversal.edits)
    rest = [edit for edit in history.standing(history.edits) if edit.source.turn_id in turns]
    doubtful = {edit.change.path for edit in rest if history.is_left_by_undo(edit)}
    is_all = all(edit.change.path in doubtful for edit in rest)
    return doubtful if is_all and not reversal.redo else set()


def _named(names: Sequence[str]) -> str:
    return listed(names, _NAMED_TO_MODEL)
