"""A file tool's writes. They need no snapshot, so even an ignored file has an undo."""

from collections.abc import Sequence
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.workplace.checkpoints.contents import Step, remove_if_empty, replace_content
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Write
from muxdesk.workplace.checkpoints.neighbours import announced


def write_recorded(
    ledger: FileLedger, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str = ""
) -> list[Write]:
    """Changes all of the files or none."""
    # First, so that a crash cannot leave a write that has no way back.
    writes = ledger.add(steps, turn_id, prompt, reply_id)
    changes = [Change(write.path, *write.versions()) for write in writes]
    done: list[Step] = []
    with announced(ledger.home, ledger.session_id, changes):
        try:
            # New files go first and deletions last, since taking those back needs no room on disk.
            for step in sorted(steps, key=lambda step: (step.old is not None, step.new is None)):
                replace_content(Path(step.path), step.old, step.new, new_id(".muxdesk"))
                done.append(step)
        except MuxdeskError as error:
            stuck = [step.path for step in reversed(done) if not _put_back(step)]
            ledger.discard(*(write for write in writes if write.path not in stuck))
            for folder in sorted({each for w in writes for each in w.new_folders}, reverse=True):
                remove_if_empty(Path(folder))
            outcome = " No file was changed." * (len(steps) > 1)
            if stuck:
                outcome = f" These stay changed, since putting them back failed: {', '.join(stuck)}"
            raise MuxdeskError(f"{error}{outcome}") from error
    return writes


def _put_back(step: Step) -> bool:
    try:
        replace_content(Path(step.path), step.new, step.old, new_id(".muxdesk"))
    except MuxdeskError:
        return False
    return True
