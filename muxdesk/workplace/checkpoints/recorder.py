"""Records what one turn changes. Everything here blocks.

A span runs from a snapshot before commands start to one after they end. What changes between
spans, while the model thinks or the user is asked, is someone else's work. What changes
during one is the turn's only on evidence.
"""

import logging
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.repositories import is_repository
from muxdesk.protocol.changes import Version
from muxdesk.protocol.locks import one_at_a_time
from muxdesk.workplace.checkpoints.comparison import (
    DELETED_FOLDER,
    Comparison,
    Difference,
    Reason,
    Snapshot,
)
from muxdesk.workplace.checkpoints.contents import (
    Step,
)
from muxdesk.workplace.checkpoints.evidence import QUICK_SECS, Call, Evidence
from muxdesk.workplace.checkpoints.history import grouped
from muxdesk.workplace.checkpoints.ignored import is_log
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Origin, Span
from muxdesk.workplace.checkpoints.neighbours import Watch, announced, is_watching
from muxdesk.workplace.checkpoints.origins import NamedFiles
from muxdesk.workplace.checkpoints.snapshots import LimitError, Snapshots
from muxdesk.workplace.git import ignored_among
from muxdesk.workplace.workplace import Workplace

_log = logging.getLogger(__name__)
_MAX_NAMED = 200
MAX_CHAT_BYTES = 2 << 30


def record_all(
    ledger: FileLedger, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str = ""
) -> None:
    """Changes that muxdesk has made without a file tool, as that turn's own work."""
    writes = ledger.add(steps, turn_id, prompt, reply_id)
    changes = [Change(write.path, *write.versions()) for write in writes]
    with announced(ledger.home, ledger.session_id, changes):
        pass


def recover(ledger: FileLedger) -> None:
    """Finishes the span that was open when muxdesk was ended, from its first snapshot."""
    if not ledger.open_span_notes() or is_watching(ledger.home, ledger.session_id):
        return
    with (
        suppress(MuxdeskError, OSError),
        one_at_a_time(ledger.home, f"recovery-{ledger.session_id}"),
    ):
        notes = ledger.open_span_notes()
        for span in ledger.spans() if notes else ():
            if span.nanoseconds == notes[0]["span"] and span.seconds is None:
                root = Path(span.root)
                recorder = Recorder(ledger, Workplace(root, root, root), span.turn_id, span.prompt)
                recorder.finish_after_crash(span, notes[0], [Call(*each) for each in notes[1:]])
        ledger.drop_open_span_notes()


class Recorder:
    """Nothing in it raises: what goes wrong is recorded as a missing checkpoint."""

    def __init__(self, ledger: FileLedger, workplace: Workplace, turn_id: str, prompt: str) -> None:
        self._ledger = ledger
        self._turn = turn_id, prompt
        self._root, self._folder = workplace.root, workplace.folder
        self._snapshots = self._snapshots_of(workplace.root)
        self._named = NamedFiles(workplace.root)
        self._abandoned = False
        self._last: Snapshot | None = None
        self._began = self._last_at = ledger.now()
        self._span: Span | None = None
        self._watch: Watch | None = None
        self._opened_at = 0.0
        self._by_others: set[str] = set()
        self._changed = False
        # Once a snapshot has failed, the turn's other commands do not wait for another try.
        self.failure = ""
        self._told_of_failure = False

    def begin(self) -> None:
        """The turn's first snapshot, and the only one that may have to read every file."""
        with self._failing():
            recover(self._ledger)
            self._require_room()
            if self._snapshots.root != self._folder and not self._ignored_among(
                [str(self._folder)]
            ):
                with suppress(LimitError):
                    self._take_first()
                    return
            # The repository may be too large, or ignore the chat's folder.
            self._snapshots = self._snapshots_of(self._folder)
            self._named.root = self._folder
            self._take_first()

    def go_without(self, reason: str) -> None:
        """In place of `begin`."""
        self.failure = reason

    def abandon_first_snapshot(self) -> None:
        """For a turn that ran no command. Any thread may call it."""
        self._abandoned = self._last is None

    def open(self, reply_id: str) -> None:
        if self._span is not None or self._told_of_failure:
            return
        with self._failing():
            if not self.failure:
                ledger, root = self._ledger, self._snapshots.root
                self._watch = Watch(ledger.home, ledger.session_id, root)
                self._note_others()
        self._begin_span(reply_id, with_job=False)

    def expect(self, script: str, folder: str) -> None:
        """Just before it runs, in an open span."""
        with self._failing():
            if self._span and self._last and not self.failure:
                self._named.expect(script, folder, self._last)
                now = time.time()
                self._ledger.note_open_span(Call(script, folder, now, now + QUICK_SECS, False))

    def glance(self) -> None:
        """Now and then, while commands run."""
        self._named.glance()

    def close(self, calls: Sequence[Call] = (), *, job_goes_on: bool = False) -> None:
        """`calls` are those that ran during the span. For a job, the next span begins at once."""
        if self._span is None:
            return
        span = replace(self._span, seconds=time.monotonic() - self._opened_at)
        with self._failing():
            if not self.failure:
                span = self._filled(span, calls)
        self._save(replace(span, missing=self.failure))
        self._ledger.drop_open_span_notes()
        self._span, self._told_of_failure = None, bool(self.failure)
        self._changed |= bool(span.changes)
        if job_goes_on and self._last and not self.failure:
            self._begin_span(span.reply_id, with_job=True)
        elif self._watch:
            self._watch.close()

    def end(self) -> None:
        """Call it after `close`."""
        written = {write.path for write in self._ledger.writes(since=self._began)}
        if not (self._changed or written):
            return
        with self._failing():
            if not self.failure:
                self._note_others()
        ignored = written.intersection(map(self._path, self._last.ignored if self._last else ()))
        ignored |= self._ignored_among(written - ignored)
        if self._by_others or ignored:
            span = self._ledger.begin_span(*self._turn, "")
            named = tuple(sorted(self._by_others)[:_MAX_NAMED])
            with suppress(MuxdeskError):
                self._ledger.save(replace(span, seconds=0, by_others=named, ignored=tuple(ignored)))

    def finish_after_crash(self, span: Span, start: dict[str, Any], calls: Sequence[Call]) -> None:
        """If that fails, the span stays as it is, and shows as missing."""
        with self._failing():
            self._last, self._named.began = Snapshot.load(start["snapshot"]), start["began"]
            self._last_at = span.nanoseconds
            self._named.begin_span(self._last, (), job_goes_on=False)
            # A project that was moved since must not look deleted.
            if self._snapshots.root.is_dir():
                self._save(replace(self._filled(span, calls), seconds=0, recovered=True))

    def _save(self, span: Span) -> None:
        with self._failing():
            if span.changes or span.left_out or span.missing or span.moved_head:
                self._ledger.save_span(span)
            else:
                self._ledger.discard(span)

    def _begin_span(self, reply_id: str, *, with_job: bool) -> None:
        span = self._ledger.begin_span(*self._turn, reply_id)
        root = str(self._snapshots.root)
        self._span = replace(span, missing=self.failure, with_job=with_job, root=root)
        self._opened_at = time.monotonic()
        with self._failing():
            # Saved now, so that after a crash the turn does not show as unchanged.
            self._ledger.save_span(self._span)
            if self._last and not self.failure:
                made = (w.path for w in self._ledger.writes(self._began) if w.before is None)
                self._named.begin_span(self._last, made, job_goes_on=with_job)
                start = {"span": span.nanoseconds, "began": self._named.began}
                self._ledger.note_open_span({**start, "snapshot": self._last.dump()}, is_first=True)

    def _take_first(self) -> None:
        if self._snapshots.root.is_dir():
            self._last = self._snapshots.take(may_start_afresh=not is_watching(self._ledger.home))

    def _ignored_among(self, paths: Collection[str]) -> set[str]:
        """By the user's repository, which answers also where there is no snapshot."""
        root = self._root
        inside = [path for path in paths if Path(path).is_relative_to(root)]
        return ignored_among(root, inside) if inside and is_repository(root) else set()

    def _require_room(self) -> None:
        """Before the turn's commands, while the user can still be warned."""
        if self._ledger.kept_bytes() > MAX_CHAT_BYTES:
            raise MuxdeskError(
                f"This chat's copies of files have passed {MAX_CHAT_BYTES >> 30} GiB. Go on in a "
                "new chat, and list large files that keep changing in .gitignore."
            )

    def _note_others(self) -> None:
        before, since = self._last, self._last_at
        self._last_at = self._ledger.now()
        self._last = self._snapshots.take()
        if before is not None:
            # Another chat may have started the directory afresh, which costs only this remark.
            with suppress(MuxdeskError):
                changed = set(self._snapshots.changed_names(before, self._last))
                changed.difference_update(before.ignored, self._last.ignored)
                written = {write.path for write in self._ledger.writes(since)}
                self._by_others |= set(map(self._path, changed)) - written

    def _filled(self, span: Span, calls: Sequence[Call]) -> Span:
        before, root = self._last, self._snapshots.root
        assert before is not None
        since, self._last_at = self._last_at / 1e9, self._ledger.now()
        writes = self._ledger.writes(since=span.nanoseconds)
        is_deleted = not os.path.lexists(root) and root.name not in os.listdir(root.parent)
        after = DELETED_FOLDER if is_deleted else self._snapshots.take()
        # That never starts a span: a folder that came back would look new, for undo to delete.
        self._last = None if is_deleted else after
        # A command may have put back what a file tool wrote.
        written = {self._name(Path(w.path)) for w in writes if Path(w.path).is_relative_to(root)}
        comparison = self._snapshots.compare(before, after, also=written)
        ignored = {*before.ignored, *after.ignored}
        files, uncopied = self._within_room(comparison, ignored - written)
        left_out = {self._path(name): why for name, why in uncopied.items() if name not in written}
        private = {self._path(n) for n, *_ in files if n in ignored or ".git" in n.split("/")}
        links = {self._path(n): inode for n, inode in before.links.items() & after.links.items()}
        new_folders = set(map(self._path, comparison.new_folders))

        changes = self._kept(files)
        if self._watch:
            changes, theirs = self._watch.attribute(changes)
            self._by_others.update(theirs)
        programs, read = self._named.programs, self._ledger.snapshot
        evidence = Evidence(calls, programs, changes, new_folders, read)
        by_path = grouped(writes, lambda write: write.path)
        changes = [
            each
            for each in evidence.judged(by_path, self._named.times_of_changes(), since, links)
            if not (each.shared and each.after and each.path in private and is_log(each.path))
        ]

        found = self._named.origins(changes, calls, evidence, new_folders, before, after)
        origins = self._without_copies(list(found), files, before)
        left_out |= self._named.changed_without_copy(left_out, origins)
        origins += self._watch.share(origins) if self._watch else []
        return replace(
            span,
            changes=tuple(changes),
            last_write=writes[-1].nanoseconds if writes else 0,
            new_folders=tuple(new_folders),
            left_out=dict(sorted(left_out.items())[:_MAX_NAMED]),
            moved_head=bool(before.head and after.head) and before.head != after.head,
            deleted_root=is_deleted,
            origins=tuple(origins),
            folder_modes={self._path(name): mode for name, mode in comparison.folder_modes.items()},
            ignored=tuple(private),
            linked=tuple(each.path for each in changes if each.path in links),
        )

    def _within_room(
        self, comparison: Comparison, ignored: Collection[str]
    ) -> tuple[list[Difference], dict[str, Reason]]:
        """A database that changes during every command must not use up the chat's copies."""
        files, left_out = list(comparison.files), dict(comparison.left_out)
        busy = {each.name for each in files if each.name in ignored and each.before and each.after}
        if busy and self._ledger.kept_bytes() > MAX_CHAT_BYTES // 2:
            left_out |= dict.fromkeys(busy, "too large")
            files = [each for each in files if each.name not in busy]
        return files, left_out

    def _kept(self, files: Sequence[Difference]) -> list[Change]:
        ids = {blob.id for each in files for blob in (each.before, each.after) if blob}
        blobs = self._snapshots.read(ids)
        digests = {blob_id: self._ledger.keep(data, durably=False) for blob_id, data in blobs}
        return [
            Change(
                self._path(name),
                before and Version(digests[before.id], before.mode),
                after and Version(digests[after.id], after.mode),
                renamed_from and self._path(renamed_from),
            )
            for name, before, after, renamed_from in files
        ]

    def _without_copies(
        self, origins: Sequence[Origin], files: Sequence[Difference], before: Snapshot
    ) -> list[Origin]:
        """Less the files whose very content the folder held before."""
        if not any(each.paths for each in origins):
            return []
        held = self._snapshots.blob_ids(before) | {each.before.id for each in files if each.before}
        safe = {self._path(each.name) for each in files if each.after and each.after.id in held}
        kept = (o._replace(paths=tuple(p for p in o.paths if p not in safe)) for o in origins)
        return [each for each in kept if each.paths]

    def _snapshots_of(self, root: Path) -> Snapshots:
        return Snapshots(self._ledger.home, root, self._ledger.session_id, lambda: self._abandoned)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._snapshots.root))

    def _path(self, name: str) -> str:
        return f"{self._snapshots.root}/{name.removesuffix('/')}"

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except MuxdeskError as error:
            self.failure = str(error)
        except OSError as error:
            self.failure = f"{error.filename or self._folder}: {error.strerror}."
        except Exception as error:
            _log.exception("A checkpoint failed")
            self.failure = f"muxdesk hit a bug ({type(error).__name__}). The app log has details."
