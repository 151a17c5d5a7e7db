"""Searches every full log of a chat while the user types."""

from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import short_line
from muxdesk.protocol.logs import LogMatch, LogMatches
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.transcript.rows.call_summary import summarise
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_WIDTH, _PAUSE_MS, _COMMAND_CHARS = 760, 150, 24
_INVITATION = "Finds lines with all of your words, also those that the model never saw."
_MORE = Option("", "There may be more. Add a word to narrow the search.", enabled=False)


class LogSearch(ChoicePopup):
    # A log's id and a line of it.
    line_chosen = Signal(str, int)

    def __init__(self, window: QWidget, bridge: Bridge, session_id: str) -> None:
        title = "Search this chat's logs"
        super().__init__(
            window, (), name=title, width=_WIDTH, placeholder=title, nothing=_INVITATION
        )
        self._bridge, self._session_id = bridge, session_id
        self._searching: Future[None] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.search.textChanged.connect(lambda: self._pause.start())
        self.chosen.connect(self._open)

    def dismiss(self) -> None:
        self._pause.stop()
        self._give_up()
        super().dismiss()

    def matching(self, query: str) -> list[Option]:
        return list(self._options)

    def _give_up(self) -> None:
        if self._searching is not None:
            self._searching.cancel()

    def _search(self) -> None:
        self._give_up()
        if not (query := self.search.text().strip()):
            self._say(_INVITATION)
            return
        self._say("Searching…", clear=False)
        work = self._bridge.service.jobs.search_logs(self._session_id, query)
        self._searching = self._bridge.run(work, partial(self._show, query), self._fail, owner=self)

    def _show(self, query: str, found: LogMatches) -> None:
        if query == self.search.text().strip():
            self._say("No log of this chat has a line with these words.")
            self.set_options([*map(_option, found.matches), *[_MORE] * (not found.is_complete)])

    def _fail(self, error: MuxdeskError) -> None:
        self._say(str(error))

    def _say(self, text: str, clear: bool = True) -> None:
        self._nothing.setText(text)
        if clear:
            self.set_options(())

    def _open(self, value: str) -> None:
        log_id, _, line = value.partition(":")
        self.line_chosen.emit(log_id, int(line))


def _option(match: LogMatch) -> Option:
    summary = summarise(match.call) if match.call else None
    source = (summary.subject or summary.title) if summary else "a job"
    detail = f"line {match.line:,} of {short_line(source, _COMMAND_CHARS)}"
    return Option(f"{match.log_id}:{match.line}", match.text, detail)
