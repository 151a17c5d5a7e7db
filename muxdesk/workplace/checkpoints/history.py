"""A chat's changes as one sequence of edits, whether a file tool or a command made them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from muxdesk.base.labels import listed
from muxdesk.base.records import record
from muxdesk.protocol.changes import FileRuns, Run, Turn, Version
from muxdesk.workplace.checkpoints.contents import LINK
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Span, Write
from muxdesk.workplace.checkpoints.neighbours import is_watching
from muxdesk.workplace.checkpoints.origins import what_is_gone

T = TypeVar("T")


@record
class Edit:
    key: str
    change: Change
    source: Write | Span
    # Where it stands among the chat's edits.
    order: int


class History:
    """The ledger as it was when this was made, which blocks."""

    def __init__(self, ledger: FileLedger, folder: Path | str | None) -> None:
        self.ledger = ledger
        self._folder = f"{os.path.realpath(folder).rstrip('/')}/" if folder else ""
        self.root = Path(self._folder) if folder else None
        writes = ledger.writes()
        self.spans = ledger.spans()
        if is_watching(ledger.home, ledger.session_id):
            # What is still being recorded is not missing.
            still_open = [span for span in self.spans if span.seconds is None][-1:]
            self.spans = [span for span in self.spans if span.missing or [span] != still_open]
        self.edits = sorted(_edits(writes, self.spans), key=_place)
        self.reversals = ledger.reversals()
        self.undone = {_key(write.nanoseconds, write.path) for write in writes if write.reverted}
        # Each undone hunk, with the edits in whose diff it was.
        self._hunks: set[tuple[str, frozenset[str]]] = set()
        for reversal in self.reversals:
            keys = frozenset(reversal.edits)
            if not reversal.hunks:
                self.undone = self.undone - keys if reversal.redo else self.undone | keys
            elif reversal.redo:
                self._hunks -= {h for h in self._hunks if h[0] in reversal.hunks and h[1] & keys}
            else:
                self._hunks |= {(hunk, keys) for hunk in reversal.hunks}

    @cached_property
    def ignored(self) -> set[str]:
        """The changed files that git ignores. Such a file often holds secrets."""
        return {path for span in self.spans for path in span.ignored}

    @cached_property
    def last_copies(self) -> dict[str, str]:
        """The edits that undo leaves, as their content may exist nowhere else, and why."""
        reasons = {
            (span.nanoseconds, path): why
            for span in self.spans
            # One that names its source comes first, and says more.
            for origin in reversed(span.origins)
            if (why := what_is_gone(origin, span.root, self.name))
            for path in origin.paths
        }
        return {
            edit.key: why
            for edit in (self.edits if reasons else ())
            if isinstance(edit.source, Span)
            and (why := reasons.get((edit.source.nanoseconds, edit.change.path), ""))
        }

    def is_left_by_undo(self, edit: Edit) -> bool:
        """Unless the user chooses what may be theirs."""
        return edit.change.shared or edit.key in self.last_copies

    def name(self, path: str) -> str:
        """Relative to the folder that was given, where it is inside."""
        return path.removeprefix(self._folder)

    def lost_folder(self, path: str) -> Path | None:
        """The chat's folder or worktree that held the file, if someone else has taken it away."""
        worktrees = [Path(os.path.realpath(each)) for each in self.ledger.home.worktree_folders]
        for folder in Path(path).parents:
            is_root = f"{folder}/" == self._folder or folder.parent.parent in worktrees
            if is_root and not folder.is_dir():
                return None if any(span.deleted_root for span in self.spans) else folder
        return None

    def turns(self) -> list[Turn]:
        """Those that changed files, or may have. Newest first."""
        gaps = {span.turn_id: span for span in self.spans if _missing(span) or span.left_out}
        sources = [*(edit.source for edit in self.edits), *gaps.values()]
        sources.sort(key=lambda source: source.nanoseconds, reverse=True)
        return [
            Turn(turn_id, own[-1].prompt, own[-1].nanoseconds / 1e9, turn_id in gaps)
            for turn_id, own in grouped(sources, lambda source: source.turn_id).items()
        ]

    def of_turn(self, turn_id: str | None) -> list[Edit]:
        """Without an id, those of every turn."""
        return [edit for edit in self.edits if turn_id in (None, edit.source.turn_id)]

    def turns_of(self, keys: Iterable[str]) -> set[str]:
        wanted = set(keys)
        return {edit.source.turn_id for edit in self.edits if edit.key in wanted}

    def standing(self, edits: Iterable[Edit]) -> list[Edit]:
        return [edit for edit in edits if edit.key not in self.undone]

    def files(self, edits: Iterable[Edit], *, even_unchanged: bool = False) -> list[FileRuns]:
        by_path = grouped(edits, lambda edit: edit.change.path)
        files = {path: self._runs(own) for path, own in sorted(by_path.items())}
        if not even_unchanged:
            files = {path: [run for run in runs if _differs(run)] for path, runs in files.items()}
        return _with_renames({path: runs for path, runs in files.items() if runs})

    def left_as(self) -> dict[str, str | None]:
        """The digest that each file had when this chat, or an undo in it, last changed it."""
        events = [
            (edit.order, edit.change.path, edit.change.after)
            for edit in self.edits
            if not (isinstance(edit.source, Write) and edit.source.reverted)
        ]
        for reversal in self.reversals:
            events += [(reversal.nanoseconds, step.path, step.after) for step in reversal.steps]
        events.sort(key=lambda event: event[0])
        return {path: version and version.digest for _, path, version in events}

    def notes(
        self, turn_ids: Collection[str] | None = None, *, with_left_files: bool = True
    ) -> list[str]:
        """What the user should know before trusting those turns' lists of changes, or all."""
        spans = [span for span in self.spans if turn_ids is None or span.turn_id in turn_ids]
        one = turn_ids is not None and len(turn_ids) == 1
        this, during = ("this turn", "the turn") if one else ("a turn", "a turn")
        notes = [
            f"A checkpoint of {this} is missing, so what its commands changed is not all shown, "
            f"and cannot be undone. {why}"
            for why in dict.fromkeys(filter(None, map(_missing, spans)))
        ]
        if any(span.recovered for span in spans):
            notes.append(f"muxdesk was ended during {this}, and compared the files only later.")
        if with_left_files:
            edits = (e for e in self.edits if turn_ids is None or e.source.turn_id in turn_ids)
            standing = self.standing(edits)
            notes += self.notes_on_last_copies(standing)
            shared = (e for e in standing if e.change.shared and e.key not in self.last_copies)
            if maybe := {edit.change.path for edit in shared}:
                notes.append(
                    f"Maybe yours: {self.listed(maybe)}. Nothing shows that the chat's commands "
                    "made those changes, so undo leaves them unless you choose them."
                )
        if others := {path for span in spans for path in span.by_others}:
            notes.append(
                f"Someone else changed {self.listed(others)} during {during}. Undo leaves that."
            )
        if one and any(span.moved_head for span in spans):
            notes.append(
                "This turn committed, switched branch or reset. Undo changes only files, "
                "so git may then list what it took back as uncommitted."
            )
        left_out = {path: why for span in spans for path, why in span.left_out.items()}
        for why, paths in grouped(left_out, left_out.__getitem__).items():
            notes.append(f"Changed too, but {why}, so not shown or undone: {self.listed(paths)}.")
        return notes

    def notes_on_last_copies(self, edits: Sequence[Edit]) -> Iterator[str]:
        kept = [edit for edit in edits if edit.key in self.last_copies]
        for why, own in grouped(kept, lambda edit: self.last_copies[edit.key]).items():
            names = self.listed({edit.change.path for edit in own})
            yield f"Undo leaves {names}, so as not to take the last copy: the content {why}."

    def listed(self, paths: Iterable[str]) -> str:
        return listed(sorted(map(self.name, paths)))

    def _runs(self, edits: Sequence[Edit]) -> list[Run]:
        runs: list[Run] = []
        for edit in edits:
            _, before, after, renamed_from, shared = edit.change
            if runs and _same(runs[-1].after, before) and runs[-1].shared == shared:
                last = runs.pop()
                # A file tool leaves the mode as it finds it.
                before, after = _with_mode(last.before, before), _with_mode(after, last.after)
                runs.append(
                    replace(last, before=before, after=after, edits=(*last.edits, edit.key))
                )
            else:
                runs.append(Run(before, after, (edit.key,), frozenset(), shared, renamed_from))
        return [self._with_undone_hunks(run) for run in runs] if self._hunks else runs

    def _with_undone_hunks(self, run: Run) -> Run:
        undone = frozenset(hunk for hunk, keys in self._hunks if not keys.isdisjoint(run.edits))
        return replace(run, undone_hunks=undone)


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _edits(writes: Sequence[Write], spans: Sequence[Span]) -> Iterator[Edit]:
    """A span holds the writes made during it too. It is left with what they do not explain."""
    by_path = grouped(writes, lambda write: write.path)
    modes: dict[Write, int | None] = {}
    for span in spans:
        for change in span.changes:
            state, order = change.before, span.nanoseconds
            for write in by_path.get(change.path, ()):
                if span.nanoseconds < write.nanoseconds <= span.last_write:
                    known = (each.mode for each in (state, change.after) if each)
                    mode = modes[write] = next((each for each in known if each != LINK), None)
                    found, written = write.versions(mode)
                    if state != found:
                        piece = change._replace(before=state, after=found)
                        yield Edit(_key(order, change.path, "+"), piece, span, order)
                    state, order = written, write.nanoseconds
            if state != change.after:
                piece = change._replace(before=state)
                yield Edit(_key(order, change.path, "+"), piece, span, order)
    for write in writes:
        change = Change(write.path, *write.versions(modes.get(write)))
        yield Edit(_key(write.nanoseconds, write.path), change, write, write.nanoseconds)


def _place(edit: Edit) -> tuple[int, bool]:
    """What a command did after a write shares its order."""
    return edit.order, isinstance(edit.source, Span)


def _key(order: int, path: str, suffix: str = "") -> str:
    return f"{order}{suffix} {path}"


def _missing(span: Span) -> str:
    return span.missing or ("muxdesk was ended while they ran." if span.seconds is None else "")


def _same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    modes = {one.mode, other.mode}
    return one.digest == other.digest and (len(modes) == 1 or (None in modes and LINK not in modes))


def _differs(run: Run) -> bool:
    return not _same(run.before, run.after)


def _with_mode(version: Version | None, neighbour: Version | None) -> Version | None:
    if version and version.mode is None and neighbour and neighbour.mode != LINK:
        return version._replace(mode=neighbour.mode)
    return version


def _with_renames(files: dict[str, list[Run]]) -> list[FileRuns]:
    """Joins a deleted file with the new one that git found like it, or that alone equals it."""
    gone = {
        path: run
        for path, (run, *later) in files.items()
        if run.before and not run.after and not later
    }
    new = {path: run for path, (run, *_) in files.items() if run.after and not run.before}
    counts = Counter(run.after for run in new.values()) + Counter(r.before for r in gone.values())
    by_content = {run.before: path for path, run in gone.items() if counts[run.before] == 2}
    sources: dict[str, str] = {}
    for path, run in new.items():
        source = run.renamed_from if run.renamed_from in gone else by_content.get(run.after)
        if source in gone and gone[source].shared == run.shared:
            old = gone.pop(source)
            files[path][0] = replace(run, before=old.before, edits=(*old.edits, *run.edits))
            sources[path] = source
            del files[source]
    return [FileRuns(path, tuple(runs), sources.get(path)) for path, runs in files.items()]
