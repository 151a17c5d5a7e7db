"""The app's own rotating log. Keys are blanked out of everything that goes into it."""

import logging
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from muxdesk.base.home import Home

_MAX_BYTES = 1024 * 1024
_OLD_FILES = 3
_MAX_RECORD_CHARS = 20_000
# Anything shorter is a placeholder such as "none", and blanking it would garble ordinary words.
_MIN_SECRET_CHARS = 8
_BLANK = "[hidden]"
_SECRET_NAME = r"(?:key|token|secret|password|authorization|cookie)"
# Each has one group: the text before the secret, which stays.
_SECRET_SHAPES = (
    r"(\b)(?:sk-|AIza|gh[pousr]_|hf_|gsk_|xai-)[\w-]{16,}",
    r"(?i)(\b(?:bearer|basic) +)[\w.~+/=-]{8,}",
    rf"""(?i)({_SECRET_NAME}["']? *[:=] *b?["']?)[\w.~+/=-]{{12,}}""",
    r"(://)[^\s/:@]+:[^\s/@]+(?=@)",
)

_secrets: set[str] = set()
_log = logging.getLogger("muxdesk")


def app_log_path(home: Home) -> Path:
    return home.data / "muxdesk.log"


def keep_secret(secret: str) -> None:
    """From now on `redact` blanks this text, whatever it looks like."""
    _secrets.add(secret.strip())


def kept_secrets() -> list[str]:
    return sorted(_secrets)


def redact(text: str) -> str:
    from_environment = (
        value.strip()
        for name, value in list(os.environ.items())
        if re.search(f"(?i){_SECRET_NAME}$", name)
    )
    for secret in sorted({*_secrets, *from_environment}, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_CHARS:
            text = text.replace(secret, _BLANK)
    for shape in _SECRET_SHAPES:
        text = re.sub(shape, rf"\1{_BLANK}", text)
    return text


def start_app_log(home: Home, on_unexpected: Callable[[str], None] | None = None) -> None:
    """Sends warnings, errors and uncaught exceptions from every thread to the log.

    `on_unexpected` gets a sentence for the user, on the thread where the exception ended.
    """
    root = logging.getLogger()
    for earlier in [each for each in root.handlers if isinstance(each, _PrivateLog)]:
        root.removeHandler(earlier)
        earlier.close()
    root.addHandler(_PrivateLog(app_log_path(home)))

    def on_uncaught(
        kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None and not issubclass(kind, KeyboardInterrupt | SystemExit):
            sentence = report_unexpected(home, error)
            if on_unexpected:
                on_unexpected(sentence)

    sys.excepthook = on_uncaught
    threading.excepthook = lambda raised: on_uncaught(*raised[:3])
    sys.unraisablehook = lambda raised: _log.warning(
        "Exception ignored in a finalizer", exc_info=raised.exc_value
    )


def report_unexpected(home: Home, error: BaseException) -> str:
    """Logs the traceback, and returns what to tell the user."""
    _log.error("Unexpected error", exc_info=error)
    summary = redact(f"{type(error).__name__}: {error}").partition("\n")[0][:200]
    return f"Something unexpected went wrong ({summary}). The details are in {app_log_path(home)}."


class _PrivateLog(logging.Handler):
    """Opens the file for each record, as the window and the CLI may both write and rotate it."""

    def __init__(self, path: Path) -> None:
        # Below this level, the SDKs log whole requests.
        super().__init__(logging.WARNING)
        self._path = path
        self.setFormatter(
            logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(name)s: %(message)s")
        )

    def emit(self, record: logging.LogRecord) -> None:
        # Logging's own report of a failure would print the record to stderr, keys and all.
        with suppress(Exception):
            text = _without_middle(redact(self.format(record)))
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._path.is_file() and self._path.stat().st_size + len(text) > _MAX_BYTES:
                self._rotate()
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with open(descriptor, "a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"{text}\n")

    def _rotate(self) -> None:
        for age in reversed(range(_OLD_FILES)):
            with suppress(FileNotFoundError):
                os.replace(f"{self._path}.{age}" if age else self._path, f"{self._path}.{age + 1}")


def _without_middle(text: str) -> str:
    if len(text) <= _MAX_RECORD_CHARS:
        return text
    return f"{text[: _MAX_RECORD_CHARS // 2]}\n[…]\n{text[-_MAX_RECORD_CHARS // 2 :]}"
