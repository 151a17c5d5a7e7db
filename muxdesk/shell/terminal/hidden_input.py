"""Keeps what the user types at a password prompt out of the log."""

import re

from muxdesk.shell.terminal import keys

HIDDEN = "[hidden input]"
_ASKS_FOR_A_SECRET = re.compile(
    r"(?i)(?:pass(?:word|phrase|code)|secret|token|(?:api|access)[ _-]?key|\b(?:pin|otp)\b"
    r"|verification code).{0,120}[:?>\u203a\u00bb]\s*$"
)
# The answers to "Save the token?", which hide nothing.
_NO_SECRETS = ("", "y", "n", "yes", "no")
_SHORT_CHARS = 4
_PASTE_BRACKET = re.compile(r"\x1b\[20[01]~")


def asks_for_a_secret(prompt: str) -> bool:
    return _ASKS_FOR_A_SECRET.search(prompt[-400:]) is not None


class HiddenInput:
    """A terminal does not echo a password, but a program may, or may print it later."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._typed: list[str] = []
        # The line at which the user is typing a secret.
        self._prompt: str | None = None

    def note(self, typed: bytes, line: str, is_secret: bool) -> None:
        """Before the user's keys are sent. `line` is the one that the cursor is on."""
        for stroke in keys.strokes(
            _PASTE_BRACKET.sub("", typed.decode(errors="replace")), named=False
        ):
            if self._prompt is None and is_secret:
                self._prompt = line
            if self._prompt is None:
                continue
            self._typed.append(stroke)
            if stroke in (keys.ENTER, keys.INTERRUPT, "\x04"):
                # The echo has the effect of keys that edit the line. Stars are no secret.
                echo = line.removeprefix(self._prompt)
                self._secrets |= {
                    keys.as_lines(self._typed[:-1]).strip(),
                    echo.strip() * any(map(str.isalnum, echo)),
                }
                self._typed, self._prompt = [], None

    def hide(self, text: str) -> str:
        if self._prompt and self._prompt.strip():
            text = re.sub(f"(?<={re.escape(self._prompt.rstrip())}) *\\S.*", f" {HIDDEN}", text)
        secrets = [each for each in self._secrets if each.lower() not in _NO_SECRETS]
        # A prompt for so many digits needs no Enter.
        if len(so_far := keys.as_lines(self._typed)) >= _SHORT_CHARS:
            secrets.append(so_far)
        if not secrets:
            return text
        patterns = (
            rf"(?<!\w){re.escape(each)}(?!\w)" if len(each) < _SHORT_CHARS else re.escape(each)
            for each in sorted(secrets, key=len, reverse=True)
        )
        return re.sub("|".join([re.escape(HIDDEN), *patterns]), HIDDEN, text)
