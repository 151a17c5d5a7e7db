"""A command on a terminal, which a model and the user can both type into."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.platform import process_folder
from muxdesk.shell.keeper.command import append_to_log
from muxdesk.shell.keeper.protocol import REPORT_INTERVAL_SECS, CommandState, Order
from muxdesk.shell.process import create_log
from muxdesk.shell.terminal import keys
from muxdesk.shell.terminal.hidden_input import HiddenInput, asks_for_a_secret
from muxdesk.shell.terminal.terminal import Terminal
from muxdesk.shell.terminal.transcript import Transcript
from muxdesk.shell.terminal.waiting import Interest, Observation, observe

COLUMNS, ROWS = 120, 40
# How long a program must be silent and idle to count as waiting, by what the system says of it:
# if it shows what looks like a prompt, if it shows any unfinished line, and otherwise. An event
# loop watches its terminal also while it waits for a timer or the network.
_QUIET_SECS: dict[Interest, tuple[float, float, float]] = {
    "reads": (0.04, 0.04, 0.04),
    "polls": (0.2, 1.0, 3.0),
    "polls_with_timer": (0.3, 3.0, 10.0),
    "unknown": (1.0, 5.0, float("inf")),
    "none": (float("inf"),) * 3,
}
# A prompt counts after this much more silence even if a thread beside it never rests.
_BUSY_SECS = 3.0
_PROMPT_END = re.compile(r"[:?>$#%*)\]\u203a\u00bb\u276f]\s*$|^\s*\? |[?>] \S")
_QUICK_LOOK_SECS, _SLOW_LOOK_SECS = 0.02, 0.5
_SETTLED_SECS = 0.25
# The user is not done while they pause for less than this within a line.
_USER_PAUSE_SECS = 2.0
_KEY_SECS = 0.005
# Followed sooner by another key, Escape would be read as Alt.
_ESCAPE_SECS = 0.12
_PATIENCE_SECS = 1.0


@dataclass
class Work:
    """From the start, or from the model's input, until the program waits or the user types."""

    # The model's keys from the start of a line, and where the program was then.
    strokes: list[str]
    folder: str
    # As `time.time` gives them.
    started: float
    until: float | None = None
    is_finished: bool = False
    # The seconds that went on pauses between keys.
    pauses: float = 0.0


class Dialogue:
    """To a `Task` it is a `Process`. Its log has the terminal's text, not its bytes."""

    def __init__(self, order: Order, log: Path, on_report: Callable[[], None]) -> None:
        self.report = CommandState()
        self.is_waiting = False
        # Whether it has waited within the last moment. Unlike `is_waiting`, an echo leaves it set.
        self.takes_input = False
        # These count up, so that a reader can tell what has happened since it last looked.
        # Its start is the first event.
        self.events, self.user_inputs = 1, 0
        # The model's keys since its last Enter.
        self.unfinished: list[str] = []
        self.work = [Work([], order.folder, time.time())]
        self._idle_at: float | None = None
        self._on_report, self._log_cap = on_report, order.log_cap
        self._hidden = HiddenInput()
        self._stirred = asyncio.Event()
        self._active_at = self._busy_at = time.monotonic()
        self._waited_at = self._user_busy_until = 0.0
        self._log = create_log(log)
        try:
            self.terminal = Terminal(
                order, COLUMNS, ROWS, self._on_output, self._on_user_input, self._on_change
            )
        except MuxdeskError:
            os.close(self._log)
            log.unlink()
            raise
        self._transcript = Transcript((COLUMNS, ROWS), self._write, self._hidden.hide)
        self._watcher = asyncio.create_task(self._watch())

    @property
    def has_ended(self) -> bool:
        return self.report.gone or self.report.exit_code is not None

    @property
    def folder(self) -> str:
        """That of the program in the foreground, as far as it is known."""
        return process_folder(self.terminal.pty.foreground) or self.work[-1].folder

    @property
    def wants_a_secret(self) -> bool:
        by_lines, echoes = self.terminal.pty.modes
        if by_lines and not echoes:
            return True
        screen = self.terminal.screen
        return not screen.is_alternate and asks_for_a_secret(screen.line_at_cursor())

    def end(self) -> None:
        self.terminal.pty.end()

    def log_screen(self) -> None:
        if not self.report.gone:
            self._transcript.log_screen()

    def unlogged_lines(self) -> list[str]:
        return [] if self.report.gone else self._transcript.unlogged_lines()

    async def type(self, strokes: list[str], seconds: float) -> list[str]:
        """Types as a person does, each line once the program asks for it. Returns what is left."""
        deadline, user_inputs = time.monotonic() + seconds, self.user_inputs
        if strokes:
            self._end_work(is_finished=False)
            self.work.append(Work([*self.unfinished, *strokes], self.folder, time.time()))
        is_ready = True
        for position, stroke in enumerate(strokes):
            if position:
                is_new_line = strokes[position - 1] == keys.ENTER and stroke != keys.INTERRUPT
                if strokes[position - 1] == keys.ESCAPE:
                    await asyncio.sleep(_ESCAPE_SECS)
                    self.work[-1].pauses += _ESCAPE_SECS
                limit = time.monotonic() + _PATIENCE_SECS
                # A program that was too busy for one key gets the rest of the line at once.
                if is_ready or is_new_line:
                    is_ready = await self._ready(max(deadline, limit) if is_new_line else limit)
                if is_new_line and not is_ready:
                    return strokes[position:]
            if self.has_ended or self.user_inputs != user_inputs:
                return strokes[position:]
            self.work[-1].until = None
            self.work[-1].pauses += 3 * _KEY_SECS
            self.terminal.pty.write(keys.encoded(stroke, self.terminal.screen.has_application_keys))
            self.unfinished = [] if stroke == keys.ENTER else [*self.unfinished, stroke]
            self._stir()
        return []

    async def _ready(self, deadline: float) -> bool:
        """Until the program has dealt with all that was typed, and wants more."""
        in_a_row = 0
        while in_a_row < 2 and not self.has_ended and time.monotonic() < deadline:
            await asyncio.sleep(_KEY_SECS if in_a_row else _KEY_SECS + self._silence() / 10)
            interest, is_busy = self._observe()
            in_a_row = in_a_row + 1 if self.is_waiting or not (is_busy or interest == "none") else 0
        return in_a_row >= 2

    def _end_work(self, *, is_finished: bool) -> None:
        if (work := self.work[-1]).until is None:
            work.until, work.is_finished = self._idle_at or time.time(), is_finished

    def _silence(self) -> float:
        return time.monotonic() - self._active_at

    def _stir(self) -> None:
        self.events += 1
        self.is_waiting, self._idle_at = False, None
        self._active_at = time.monotonic()
        self._stirred.set()

    def _on_output(self, output: bytes) -> None:
        self._stir()
        self._transcript.feed(output, self.terminal.screen.size)

    def _on_user_input(self, typed: bytes) -> None:
        self._hidden.note(typed, self.terminal.screen.line_at_cursor(), self.wants_a_secret)
        self.user_inputs += 1
        self._end_work(is_finished=False)
        self._stir()
        self._user_busy_until = self._active_at + _USER_PAUSE_SECS * (not typed.endswith(b"\r"))

    def _on_change(self) -> None:
        kept = self.terminal.pty.report
        if kept.gone:
            self._watcher.cancel()
            self._transcript.close()
            os.close(self._log)
        elif kept.exit_code is not None:
            self._transcript.log_screen()
        self.report = self.report._replace(
            pid=kept.pid,
            keeper_pid=kept.keeper_pid,
            exit_code=kept.exit_code,
            gone=kept.gone,
            problem=self.report.problem or kept.problem,
        )
        if self.has_ended:
            self.is_waiting = self.takes_input = False
            self._idle_at = None
            self._end_work(is_finished=True)
        self._on_report()

    def _write(self, text: str) -> None:
        self.report = append_to_log(self._log, text.encode(), self.report, self._log_cap)
        if self.report.capped or self.report.problem:
            self.end()

    async def _watch(self) -> None:
        settled_at = reported_at = 0.0
        reported = self.report, self.events
        while True:
            await asyncio.sleep(_QUICK_LOOK_SECS)
            self._stirred.clear()
            now, before = time.monotonic(), (self.is_waiting, self.takes_input)
            if now - settled_at >= _SETTLED_SECS:
                settled_at = now
                self._transcript.log_settled()
            if not self.has_ended:
                self.is_waiting = self._waits(now)
                if self.is_waiting:
                    self._waited_at = now
                    self._end_work(is_finished=True)
                self.takes_input = (
                    now < max(self._waited_at, self._user_busy_until) + _PATIENCE_SECS
                )
            is_due = now - reported_at >= REPORT_INTERVAL_SECS
            if before != (self.is_waiting, self.takes_input) or (
                is_due and reported != (self.report, self.events)
            ):
                reported, reported_at = (self.report, self.events), now
                self._on_report()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(self._silence() / 5, _SLOW_LOOK_SECS)):
                    await self._stirred.wait()

    def _waits(self, now: float) -> bool:
        if self._silence() < _QUICK_LOOK_SECS or now < self._user_busy_until:
            return False
        interest, is_busy = self._observe()
        if is_busy or interest == "none":
            self._busy_at, self._idle_at = now, None
        elif interest != "unknown":
            self._idle_at = self._idle_at or time.time()
        screen = self.terminal.screen
        line = screen.line_at_cursor()
        is_prompt = screen.is_alternate or not screen.shows_cursor or _PROMPT_END.search(line)
        needed = _QUIET_SECS[interest][0 if is_prompt else 1 if line.strip() else 2]
        if self.is_waiting and interest != "none":
            return True
        if is_prompt and self._silence() >= needed + _BUSY_SECS and interest != "unknown":
            return True
        return now - max(self._active_at, self._busy_at) >= needed

    def _observe(self) -> Observation:
        pty = self.terminal.pty
        if pty.report.pid is None or pty.has_unread:
            return Observation("none", True)
        return observe(pty.report.pid, pty.device, pty.foreground)
