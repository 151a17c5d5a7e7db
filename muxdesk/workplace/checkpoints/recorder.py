"""Records what one turn changes. Everything here blocks.

A span runs from a snapshot before commands start to one after they end. What changes between
spans, while the model thinks or the user is asked, is someone else's work.
"""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.workplace.checkpoints.contents import (
    Content,
    Step,
    digest,
    in_order,
    read_content,
    replace_all,
)
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Span, Version, Write
from muxdesk.workplace.checkpoints.neighbours import Watch, announced, is_watching
from muxdesk.workplace.checkpoints.snapshots import (
    DELETED_FOLDER,
    Comparison,
    LimitError,
    Snapshot,
    Snapshots,
)
from muxdesk.workplace.disk import replace_file
from muxdesk.workplace.workplace import Workplace

_log = logging.getLogger(__name__)
_MAX_NAMED = 200
# Lines as short as a closing bracket are in every file.
_TRIVIAL = 4
MAX_CHAT_BYTES = 2 << 30


def write_recorded(
    ledger: FileLedger,
    path: Path,
    before: bytes | None,
    after: bytes,
    turn_id: str,
    prompt: str,
    reply_id: str = "",
) -> Write:
    """A file tool's write. It needs no snapshot, so it has an undo even in an ignored file."""
    step = Step(str(path), None if before is None else Content(before), Content(after))
    with _recorded(ledger, [step], turn_id, prompt, reply_id) as (write,):
        replace_file(path, before, after)
    return write


def write_all(
    ledger: FileLedger, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str = ""
) -> None:
    """Changes all of the files or none, as that turn's own work."""
    steps = in_order(steps)
    with _recorded(ledger, steps, turn_id, prompt, reply_id):
        replace_all(steps, new_id(".muxdesk"))


def record_all(
    ledger: FileLedger, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str = ""
) -> None:
    """The same, for changes that muxdesk has made in another way."""
    with _recorded(ledger, steps, turn_id, prompt, reply_id):
        pass


@contextmanager
def _recorded(
    ledger: FileLedger, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str
) -> Iterator[list[Write]]:
    # First, so that a crash cannot leave a write that has no way back.
    writes = ledger.add(steps, turn_id, prompt, reply_id)
    changes = [Change(write.path, *write.versions()) for write in writes]
    try:
        with announced(ledger.home, ledger.session_id, changes):
            yield writes
    except MuxdeskError:
        ledger.discard(*writes)
        raise


def _is_saved_since(change: Change, nanoseconds: int) -> bool:
    """Whether the version that was recorded is newer than that."""
    with suppress(OSError, MuxdeskError):
        # A time in the future comes from a file server's clock, and proves nothing.
        if change.after and nanoseconds < os.lstat(change.path).st_ctime_ns <= time.time_ns():
            now = read_content(Path(change.path))
            return now is not None and digest(now.data) == change.after.digest
    return False


class Recorder:
    """Nothing in it raises: what goes wrong is recorded as a missing checkpoint."""

    def __init__(self, ledger: FileLedger, workplace: Workplace, turn_id: str, prompt: str) -> None:
        self._ledger = ledger
        self._turn = turn_id, prompt
        self._folder = workplace.folder
        self._snapshots = self._snapshots_of(workplace.root)
        self._abandoned = False
        self._last: Snapshot | None = None
        self._began = self._last_at = ledger.now()
        self._span: Span | None = None
        self._watch: Watch | None = None
        self._opened_at = 0.0
        self._by_others: set[str] = set()
        self._changed = False
        # Once a snapshot has failed, the turn's other commands do not wait for another try.
        self._failure = ""
        self._told_of_failure = False

    def begin(self) -> None:
        """The turn's first snapshot, and the only one that may have to read every file."""
        with self._failing():
            try:
                self._take_first()
            except LimitError:
                if self._snapshots.root == self._folder:
                    raise
            else:
                if not self._last or not self._last.leaves_out(self._name(self._folder) + "/"):
                    return
            # The repository is a home folder or too large, or it ignores the chat's folder.
            self._snapshots, self._last = self._snapshots_of(self._folder), None
            self._take_first()

    def go_without(self, reason: str) -> None:
        """In place of `begin`."""
        self._failure = reason

    def abandon_first_snapshot(self) -> None:
        """For a turn that ran no command. Any thread may call it."""
        self._abandoned = self._last is None

    def open(self, reply_id: str) -> None:
        if self._span is not None or self._told_of_failure:
            return
        with self._failing():
            if not self._failure:
                ledger, root = self._ledger, self._snapshots.root
                self._watch = Watch(ledger.home, ledger.session_id, root)
                self._note_others()
        self._begin_span(reply_id, with_job=False)

    def close(self, *, job_goes_on: bool = False, ended_at: int | None = None) -> None:
        """`ended_at` is when the commands ended. For a job, the next span begins at once."""
        if self._span is None:
            return
        span = replace(self._span, seconds=time.monotonic() - self._opened_at)
        with self._failing():
            if not self._failure:
                span = self._filled(span, None if job_goes_on or span.with_job else ended_at)
        span = replace(span, missing=self._failure)
        worth_keeping = bool(span.changes or span.left_out or span.missing or span.moved_head)
        with suppress(MuxdeskError):
            (self._ledger.save if worth_keeping else self._ledger.discard)(span)
        self._span, self._told_of_failure = None, bool(self._failure)
        self._changed |= bool(span.changes)
        if job_goes_on and self._last and not self._failure:
            self._begin_span(span.reply_id, with_job=True)
        elif self._watch:
            self._watch.close()

    def end(self) -> None:
        """Call it after `close`."""
        if not (self._changed or self._ledger.writes(since=self._began)):
            return
        with self._failing():
            if not self._failure:
                self._note_others()
        if self._by_others:
            span = self._ledger.begin_span(*self._turn, "")
            named = tuple(sorted(self._by_others)[:_MAX_NAMED])
            with suppress(MuxdeskError):
                self._ledger.save(replace(span, seconds=0, by_others=named))

    def _begin_span(self, reply_id: str, *, with_job: bool) -> None:
        span = self._ledger.begin_span(*self._turn, reply_id)
        self._span = replace(span, missing=self._failure, with_job=with_job)
        self._opened_at = time.monotonic()
        # Saved now, so that after a crash the turn shows as missing and not as unchanged.
        with suppress(MuxdeskError):
            self._ledger.save(self._span)

    def _take_first(self) -> None:
        if self._snapshots.root.is_dir():
            self._last = self._snapshots.take(may_start_afresh=not is_watching(self._ledger.home))

    def _note_others(self) -> None:
        before, since = self._last, self._last_at
        self._last_at = self._ledger.now()
        self._last = self._snapshots.take()
        if before is not None:
            # Another chat may have started the directory afresh, which costs only this remark.
            with suppress(MuxdeskError):
                changed = self._snapshots.changed_names(before, self._last)
                written = {write.path for write in self._ledger.writes(since)}
                self._by_others |= set(map(self._path, changed)) - written

    def _filled(self, span: Span, ended_at: int | None) -> Span:
        before, root = self._last, self._snapshots.root
        assert before is not None and self._watch is not None
        self._last_at = self._ledger.now()
        writes = self._ledger.writes(since=span.nanoseconds)
        is_deleted = not os.path.lexists(root) and root.name not in os.listdir(root.parent)
        after = DELETED_FOLDER if is_deleted else self._snapshots.take()
        # That never starts a span: a folder that came back would look new, for undo to delete.
        self._last = None if is_deleted else after
        # A command may have put back what a file tool wrote.
        written = {self._name(Path(w.path)) for w in writes if Path(w.path).is_relative_to(root)}
        comparison = self._snapshots.compare(before, after, also=written)
        changes, theirs = self._watch.attribute(self._kept(comparison))
        self._by_others.update(theirs)
        if ended_at is not None:
            # The model goes on, and so may the user, while the snapshot is still being taken.
            changes = [c._replace(shared=c.shared or _is_saved_since(c, ended_at)) for c in changes]
        left_out = [each for each in comparison.left_out.items() if each[0] not in written]
        return replace(
            span,
            changes=tuple(self._with_doubt_followed(changes)),
            last_write=writes[-1].nanoseconds if writes else 0,
            new_folders=tuple(map(self._path, comparison.new_folders)),
            left_out={self._path(name): why for name, why in sorted(left_out)[:_MAX_NAMED]},
            moved_head=not is_deleted and before.head_stamp != after.head_stamp,
            deleted_root=is_deleted,
        )

    def _kept(self, comparison: Comparison) -> list[Change]:
        ids = {blob.id for each in comparison.files for blob in (each.before, each.after) if blob}
        if ids and self._ledger.kept_bytes() > MAX_CHAT_BYTES:
            raise MuxdeskError(
                f"This chat's copies of files have passed {MAX_CHAT_BYTES >> 30} GiB. Go on in a "
                "new chat, and list large files that keep changing in .gitignore."
            )
        blobs = self._snapshots.read(ids)
        digests = {blob_id: self._ledger.keep(data, durably=False) for blob_id, data in blobs}
        return [
            Change(
                self._path(name),
                before and Version(digests[before.id], before.mode),
                after and Version(digests[after.id], after.mode),
                renamed_from and self._path(renamed_from),
            )
            for name, before, after, renamed_from in comparison.files
        ]

    def _with_doubt_followed(self, changes: list[Change]) -> list[Change]:
        """Lines may have moved out of a file that undo will leave. Then it must leave them too."""

        def lines(version: Version | None) -> set[bytes]:
            data = self._ledger.snapshot(version.digest) if version else b""
            return {line for line in map(bytes.strip, data.splitlines()) if len(line) > _TRIVIAL}

        doubtful = [each for each in changes if each.shared]
        certain = [each for each in changes if not each.shared]
        while doubtful and certain:
            gone = set[bytes]().union(
                *(lines(each.before) - lines(each.after) for each in doubtful)
            )
            paths = {each.path for each in doubtful}
            doubtful = [
                each
                for each in certain
                if each.renamed_from in paths or gone & (lines(each.after) - lines(each.before))
            ]
            certain = list(set(certain).difference(doubtful))
        sure = set(certain)
        return [each._replace(shared=each not in sure) for each in changes]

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
            self._failure = str(error)
        except OSError as error:
            self._failure = f"{error.filename or self._folder}: {error.strerror}."
        except Exception as error:
            _log.exception("A checkpoint failed")
            self._failure = f"muxdesk hit a bug ({type(error).__name__}). The app log has details."
