"""Lists what the file tools changed, and takes it back without losing anyone else's edits."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.tools.files.access import shown_path
from muxdesk.tools.files.ledger import FileLedger, Write, digest
from muxdesk.tools.files.lines import count_changes, merge, unified_diff
from muxdesk.tools.files.text import TextFile
from muxdesk.workplace.disk import read_file, replace_file

# `edited`: the file is no longer as the tools, or a revert, left it.
FileState = Literal["current", "edited", "deleted", "reverted"]


@record
class ChangedFile:
    path: str
    # Relative to the session's folder where it is inside.
    name: str
    # The tools' own changes, never those of the user or of commands.
    diff: str
    added: int
    removed: int
    created: bool
    state: FileState


@record
class ChangedTurn:
    user_message_id: str
    prompt: str
    at: float
    files: tuple[ChangedFile, ...]


class FileHistory:
    """Every method reads the disk, so call it in a thread."""

    def __init__(self, ledger: FileLedger, folder: str | None) -> None:
        self._ledger = ledger
        self._folder = folder

    def files(self) -> list[ChangedFile]:
        writes = self._ledger.writes()
        return self._files(writes, writes)

    def turns(self) -> list[ChangedTurn]:
        """Newest first."""
        writes = self._ledger.writes()
        return [
            ChangedTurn(turn, own[0].prompt, own[0].nanoseconds / 1e9, (*self._files(own, writes),))
            for turn, own in reversed(_grouped(writes, lambda write: write.turn_id).items())
        ]

    def revert(self, *, path: str | None = None, turn_id: str | None = None) -> list[str]:
        """Undo the writes that match, in all of their files or none. Returns the files' names."""
        everything = [write for write in self._ledger.writes() if not write.reverted]
        chosen = _grouped(
            (w for w in everything if path in (None, w.path) and turn_id in (None, w.turn_id)),
            lambda write: write.path,
        )
        if not chosen:
            raise MuxdeskError("There is nothing left to revert there.")
        plans = []
        for file, writes in chosen.items():
            try:
                current = read_file(Path(file))
                plans.append((file, writes, current, self._undone(Path(file), current, writes)))
            except MuxdeskError as error:
                later = any(
                    w.path == file and w.nanoseconds > writes[-1].nanoseconds for w in everything
                )
                way_out = " A later turn changed it too: try reverting that first." if later else ""
                raise MuxdeskError(
                    f"Cannot revert {self._name(file)}. {error}{way_out} No file was touched."
                ) from error
        self._apply([(Path(file), old, new) for file, _, old, new in plans if old != new])
        for _, writes, _, _ in plans:
            for write in writes:
                self._ledger.mark_reverted(write)
        return [self._name(file) for file in chosen]

    def _apply(self, steps: list[tuple[Path, bytes | None, bytes | None]]) -> None:
        for index, (path, old, new) in enumerate(steps):
            try:
                replace_file(path, old, new)
            except MuxdeskError:
                for done, was, became in steps[:index]:
                    replace_file(done, became, was)
                raise

    def _undone(self, path: Path, current: bytes | None, writes: list[Write]) -> bytes | None:
        for before, after in reversed(_runs(writes)):
            original = None if before is None else self._ledger.snapshot(before)
            if current == original or (current is not None and digest(current) == after):
                current = original
            elif current is None:
                raise MuxdeskError("It has been deleted since.")
            elif original is None:
                raise MuxdeskError(
                    "It has been edited since it was created, and deleting it would lose that."
                )
            else:
                now = TextFile.decode(path, current)
                base, target = (
                    TextFile.decode(path, data).raw
                    for data in (self._ledger.snapshot(after), original)
                )
                merged = merge(base, now.raw, target)
                if merged is None:
                    raise MuxdeskError(
                        "The same lines, or those next to them, have been edited since, "
                        "and reverting would lose that."
                    )
                current = now.encode_raw(merged)
        return current

    def _files(self, writes: list[Write], everything: list[Write]) -> list[ChangedFile]:
        latest = {write.path: write for write in everything}
        by_path = _grouped(writes, lambda write: write.path)
        return [self._file(own, latest[path]) for path, own in sorted(by_path.items())]

    def _file(self, writes: list[Write], latest: Write) -> ChangedFile:
        standing = [write for write in writes if not write.reverted]
        shown, name = standing or writes, self._name(latest.path)
        try:
            diffs = [self._diff(name, before, after) for before, after in _runs(shown)]
        except MuxdeskError as error:
            diffs = [f"{error}\n"]
        counts = [count_changes(diff) for diff in diffs]
        return ChangedFile(
            path=latest.path,
            name=name,
            diff="".join(diffs),
            added=sum(added for added, _ in counts),
            removed=sum(removed for _, removed in counts),
            created=shown[0].before is None,
            state=_state(latest, standing[-1]) if standing else "reverted",
        )

    def _diff(self, name: str, before: str | None, after: str) -> str:
        def text(snapshot: str) -> str:
            return TextFile.decode(Path(name), self._ledger.snapshot(snapshot)).text

        return unified_diff(name, before and text(before), text(after))

    def _name(self, path: str) -> str:
        return shown_path(Path(path), self._folder)


def _state(latest: Write, last_standing: Write) -> FileState:
    try:
        current = read_file(Path(latest.path))
    except MuxdeskError:
        return "edited"
    if current is None:
        return "deleted"
    left_as = (last_standing.after, latest.before if latest.reverted else latest.after)
    return "current" if digest(current) in left_as else "edited"


def _runs(writes: list[Write]) -> list[tuple[str | None, str]]:
    """The snapshots around each run of writes that nobody else's edit came between."""
    runs: list[tuple[str | None, str]] = []
    for write in writes:
        before = runs.pop()[0] if runs and runs[-1][1] == write.before else write.before
        runs.append((before, write.after))
    return runs


def _grouped(writes: Iterable[Write], key: Callable[[Write], str]) -> dict[str, list[Write]]:
    groups = defaultdict(list)
    for write in writes:
        groups[key(write)].append(write)
    return groups
