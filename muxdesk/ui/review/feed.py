"""Keeps a review's sections up to date with the disk, while someone is looking."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, QTimer, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, MessageAdded, TurnEnded
from muxdesk.protocol.changes import FileDiff, Review, Scope
from muxdesk.protocol.viewing import is_picture_name
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.review.section import Section

if TYPE_CHECKING:
    from muxdesk.ui.pictures.pixels import Pixels

_MOST_PIXELS = QSize(1600, 520)
# The first screen comes by itself, ahead of the rest.
_FIRST_FILES, _LATER_FILES = 6, 24
# Diffs further from the view than this wait until it nears them.
_READ_AHEAD = 1000
# Nothing announces an edit in another program, so we look, for about a hundredth of the time.
_POLL_LIMITS_MS, _POLL_RATIO = (2000, 30_000), 100


class ReviewFeed(QObject):
    # With the sections whose content is new.
    changed = Signal(list)

    def __init__(self, bridge: Bridge, parent: QObject) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self.session_id: str | None = None
        self.scope: Scope = "turn"
        self.turn_id: str | None = None
        self.review: Review | None = None
        self.problem = ""
        self.sections: list[Section] = []
        self._reading_at = 0
        self._watching = self._listing = self._outdated = self._reading = False
        # An answer to a question from before the last `show` is dropped.
        self._epoch = 0
        self._poll = QTimer(self, singleShot=True)
        self._poll.timeout.connect(self.refresh)
        bridge.event.connect(self._on_event)

    def show(self, session_id: str | None, scope: Scope, turn_id: str | None = None) -> None:
        self.session_id, self.scope, self.turn_id = session_id, scope, turn_id
        self._epoch += 1
        self._listing = self._reading = False
        self.review, self.problem, self.sections = None, "", []
        self.changed.emit([])
        self.refresh()

    def watch(self, watching: bool) -> None:
        self._watching = watching
        self.refresh()

    def read_from(self, index: int) -> None:
        """The section at the top of the view, whose diff is wanted first."""
        if index != self._reading_at:
            self._reading_at = index
            self._read_diffs(_FIRST_FILES)

    def refresh(self) -> None:
        self._poll.stop()
        self._outdated = self._listing
        if self._watching and self.session_id and not self._listing:
            self._listing = True
            work = self._bridge.service.changes.review(self.session_id, self.scope, self.turn_id)
            answered = partial(self._on_listed, self._epoch, time.monotonic())
            self._bridge.run(work, answered, answered, owner=self)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, MessageAdded):
            message = event.entry.message
            if not (message.notice or message.results):
                return
        if isinstance(event, MessageAdded | TurnEnded) and event.session_id == self.session_id:
            self.refresh()

    def _on_listed(self, epoch: int, asked_at: float, answer: Review | MuxdeskError) -> None:
        if epoch != self._epoch:
            return
        self._listing = False
        if isinstance(answer, MuxdeskError):
            self.review, self.problem, self.sections = None, str(answer), []
            self.changed.emit([])
        elif answer != self.review:
            self._take(answer)
        self._read_diffs(_FIRST_FILES)
        if self._outdated:
            self.refresh()
        elif self._watching:
            least, most = _POLL_LIMITS_MS
            wait = round((time.monotonic() - asked_at) * 1000 * _POLL_RATIO)
            self._poll.start(max(least, min(most, wait)))

    def _take(self, review: Review) -> None:
        """A file that is still there keeps its place, and its old diff until the new one comes."""
        same_turn = self.review is not None and self.review.turn == review.turn
        known = {each.entry.path: each for each in self.sections if same_turn}
        self._reading_at = self._reading_at if known else 0
        if review.turns and review.turns[0].id == self.turn_id:
            # Whoever looks at the latest turn wants to see the next one too.
            self.turn_id = None
        self.review, self.problem, self.sections = review, "", []
        fresh = []
        for entry in review.entries:
            section = known.get(entry.path) or Section(entry)
            if section.entry != entry or not section.rows:
                section.entry = entry
                fresh.append(section)
            self.sections.append(section)
        # A list of bare headers would only flash up before its first diffs.
        if any(each.diff for each in self.sections) or not self.sections:
            self.changed.emit(fresh)

    def _read_diffs(self, count: int) -> None:
        at = self._reading_at
        ordered = self.sections[at : at + _READ_AHEAD] + self.sections[:at][::-1][:_READ_AHEAD]
        wanted = [each for each in ordered if not each.is_loaded][:count]
        if wanted and self.review and self.session_id and self._watching and not self._reading:
            self._reading = True
            entries = [each.entry for each in wanted]
            # The whole list would otherwise travel back with each batch.
            review = replace(self.review, entries=())
            work = self._bridge.service.changes.diffs(self.session_id, review, entries)
            then = partial(self._on_read, self._epoch, wanted)

            def failed(error: MuxdeskError) -> None:
                then([FileDiff(entry, remarks=(str(error),)) for entry in entries])

            self._bridge.run(work, then, failed, owner=self)

    def _on_read(self, epoch: int, sections: list[Section], diffs: Sequence[FileDiff]) -> None:
        if epoch == self._epoch:
            self._reading, read = False, set(sections)
            for section, diff in zip(sections, diffs, strict=True):
                section.set_diff(diff)
                # Only once they are painted, since a review may have hundreds.
                load = cache(partial(self._load_pictures, section, diff))
                is_picture = is_picture_name(diff.entry.name) and (diff.is_binary or diff.parts)
                section.load_pictures = load if is_picture else None
            self.changed.emit([each for each in self.sections if each in read or not each.rows])
            # Behind the paint that has just been asked for.
            QTimer.singleShot(0, self, partial(self._read_diffs, _LATER_FILES))

    def _load_pictures(self, section: Section, diff: FileDiff) -> None:
        if not (self.review and self.session_id):
            return
        entry, review = diff.entry, replace(self.review, entries=())
        versions = self._bridge.service.changes.versions(self.session_id, review, entry)

        async def read() -> "list[Pixels | str | None]":
            from muxdesk.ui.pictures.pixels import pixels_of

            return [
                None if data is None else await pixels_of(data, entry.name, _MOST_PIXELS)
                for data in await versions
            ]

        def show(sides: "list[Pixels | str | None] | MuxdeskError") -> None:
            if section.diff is diff:
                section.pictures = [None, str(sides)] if isinstance(sides, MuxdeskError) else sides
                self.changed.emit([])

        self._bridge.run(read(), show, show, owner=self)
