"""A chat's changes with their diffs as text, as programs get them from the service."""

from pathlib import Path

from muxdesk.base.records import record
from muxdesk.workplace.checkpoints import undo
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.review.diffs import FileState, chat_diff
from muxdesk.workplace.review.listing import Entry, entries
from muxdesk.workplace.review.patch import unified


@record
class ChangedFile:
    path: str
    # Relative to the session's folder where it is inside.
    name: str
    # What the chat's tools and commands changed, never what the user did.
    diff: str
    added: int
    removed: int
    created: bool
    state: FileState
    # The chat deleted it, or gave it this name in place of another.
    deleted: bool = False
    renamed_from: str | None = None


@record
class ChangedTurn:
    user_message_id: str
    prompt: str
    at: float
    files: tuple[ChangedFile, ...]
    # What the list leaves out or may have wrong, such as a missing checkpoint.
    notes: tuple[str, ...] = ()


class FileHistory:
    """Every method reads the disk, so call it in a thread."""

    def __init__(self, ledger: FileLedger, folder: Path | str | None) -> None:
        self._ledger = ledger
        self._folder = folder

    def files(self) -> list[ChangedFile]:
        return list(self._files(History(self._ledger, self._folder), None))

    def turns(self) -> list[ChangedTurn]:
        """Newest first."""
        history = History(self._ledger, self._folder)
        return [
            ChangedTurn(
                turn.id,
                turn.prompt,
                turn.at,
                self._files(history, turn.id),
                tuple(history.notes([turn.id])),
            )
            for turn in history.turns()
        ]

    def revert(self, *, path: str | None = None, turn_id: str | None = None) -> list[str]:
        """Undo the edits that match, in all of their files or none. Returns the files' names."""
        history = History(self._ledger, self._folder)
        reversal = undo.apply(history, undo.select(history, path, turn_id))
        self._ledger.finish()
        return list(reversal.names)

    def _files(self, history: History, turn_id: str | None) -> tuple[ChangedFile, ...]:
        return tuple(map(self._file, entries(history, history.of_turn(turn_id))))

    def _file(self, entry: Entry) -> ChangedFile:
        diff = chat_diff(self._ledger, entry)
        return ChangedFile(
            path=entry.path,
            name=entry.name,
            diff=unified(diff) or "".join(f"{remark}\n" for remark in diff.remarks),
            added=diff.added,
            removed=diff.removed,
            created=entry.kind == "added",
            state=diff.state,
            deleted=entry.kind == "deleted",
            renamed_from=entry.old_name,
        )
