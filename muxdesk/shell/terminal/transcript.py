"""Turns a terminal's output into the plain lines of a log.

A line is logged when it scrolls off the screen, when it has stood unchanged for a moment, before
the screen is cleared, and when a reader asks. So a redrawn line is logged as it ended up. One that
changes after it was logged is logged again, with the lines below it.
"""

import codecs
import re
from collections.abc import Callable
from itertools import takewhile, zip_longest

from muxdesk.shell.terminal.screen import Screen

# What takes text off the screen: clearing it, a reset, and a switch to the full screen.
_WIPE = re.compile(
    r"(\x1b\[[23]J|\x1bc|\x1b\[(?:[01]?;?[01]?)H\x1b\[0?J|\x1b\[\?(?:1049|1047|47)h)"
)
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,32})?\Z")
_MOVES_CURSOR = re.compile(r"\x08|\x1b\[[0-?]*[A-JLMPX@`a-fr]")
# A terminal turns a tab into spaces, which would spoil a diff or a Makefile. This stands for it.
_TAB = "\U0010fffd"
# So many line feeds fit into the scrollback.
_SLICE_CHARS = 8192
_LONG_LINE_CHARS = 64 * 1024
_TRAILING_SPACES = re.compile(r"(?<! ) +\n")


class Transcript:
    """It has a screen of its own, since it empties the scrollback as it goes."""

    def __init__(
        self, size: tuple[int, int], write: Callable[[str], None], hide: Callable[[str], str]
    ) -> None:
        """`hide` takes out of a text what must not be logged."""
        self._screen = Screen(*size, on_reply=lambda _: None)
        self._write, self._hide = write, hide
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        # The start of a line that has only partly scrolled off.
        self._head = ""
        # That and the screen, as far as the log has them, and as `log_settled` last saw them.
        self._logged = self._seen = ""
        self._logged_full_screen = ""
        # The lines of the screen that was last cleared.
        self._frame: list[str] = []
        self._is_mid_line = False

    def feed(self, output: bytes, size: tuple[int, int]) -> None:
        if size != self._screen.size:
            self._screen.resize(*size)
        text, self._held = self._held + self._decoder.decode(output), ""
        if unfinished := _UNFINISHED_ESCAPE.search(text, max(len(text) - 40, 0)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        for position, piece in enumerate(_WIPE.split(text)):
            if position % 2:
                self._wipe(piece)
                continue
            if "\t" in piece and not (self._screen.is_alternate or _MOVES_CURSOR.search(piece)):
                piece = piece.replace("\t", _TAB)
            for start in range(0, len(piece), _SLICE_CHARS):
                self._screen.feed(piece[start : start + _SLICE_CHARS].encode())
                self._log_scrolled()

    def log_settled(self) -> None:
        """Call it now and then. It logs the complete lines that were there the last time, too."""
        # A program hides the cursor while it draws a menu or progress.
        if self._screen.is_alternate or not self._screen.shows_cursor:
            return
        seen, self._seen = self._seen, self._text()
        if (settled := seen[: _end_of_same_lines(seen, self._seen)]).startswith(self._logged):
            self._log(settled)

    def log_screen(self) -> None:
        text = self._text()
        if not self._screen.is_alternate:
            self._logged_full_screen = ""
            self._log(text.rstrip(" "))
        elif text != self._logged_full_screen:
            self._logged_full_screen = text
            self._end_line()
            self._append(text.rstrip() + "\n")

    def unlogged_lines(self) -> list[str]:
        text = self._text()
        if self._screen.is_alternate:
            return [] if text == self._logged_full_screen else text.split("\n")
        if text.rstrip() == self._logged.rstrip():
            return []
        return text[_end_of_same_lines(text, self._logged) :].removesuffix("\n").split("\n")

    def close(self) -> None:
        # The first ends an escape sequence that the program left open.
        self._screen.feed(b"\x18")
        self._log_scrolled()
        self.log_screen()

    def _wipe(self, sequence: str) -> None:
        if not self._screen.is_alternate and (text := self._text().rstrip(" ")):
            lines = text.splitlines(keepends=True)
            if self._logged or not sequence.endswith(("2J", "0J", "[J", "c")):
                self._log(text)
            else:
                # It did not stand for a moment, so it is a frame. Only what has changed counts.
                self._append(
                    "".join(
                        new for new, old in zip_longest(lines, self._frame) if new and new != old
                    )
                )
            self._frame = lines
        self._screen.feed(sequence.encode())
        if not self._screen.is_alternate and sequence != "\x1b[3J":
            self._screen.take_scrollback()
            self._end_line()
            self._head = self._logged = ""

    def _text(self) -> str:
        head = "" if self._screen.is_alternate else self._head
        return self._plain(head + self._screen.lines())

    def _plain(self, text: str) -> str:
        if " \n" in text:
            text = _TRAILING_SPACES.sub("\n", text)
        return self._hide(text.replace(_TAB, "\t"))

    def _log_scrolled(self) -> None:
        text = self._head + self._screen.take_scrollback()
        end = text.rfind("\n") + 1
        if len(text) - end > _LONG_LINE_CHARS:
            end = len(text)
        scrolled, self._head = self._plain(text[:end]), text[end:]
        if not self._logged.startswith(scrolled):
            self._log(scrolled)
            self._frame = []
        self._logged = self._logged[len(scrolled) :]
        self._seen = self._seen[len(scrolled) :]

    def _log(self, text: str) -> None:
        """Brings the log up to `text`, which starts where `_logged` does."""
        logged = self._logged
        if logged.rstrip("\n") == text.rstrip("\n") and len(text) <= len(logged):
            return
        if text.startswith(logged):
            self._append(text[len(logged) :])
        else:
            self._end_line()
            self._append(text[_end_of_same_lines(text, logged) :])
        self._logged = text

    def _append(self, text: str) -> None:
        if text:
            self._is_mid_line = not text.endswith("\n")
            self._write(text)

    def _end_line(self) -> None:
        self._append("\n" * self._is_mid_line)


def _end_of_same_lines(one: str, other: str) -> int:
    pairs = zip(one.split("\n")[:-1], other.split("\n")[:-1], strict=False)
    return sum(len(line) + 1 for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
