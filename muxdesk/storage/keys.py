"""API keys. They live in the system's keyring or in this process's memory, and nowhere else."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from muxdesk.base.app_log import keep_secret, redact
from muxdesk.base.errors import MuxdeskError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "muxdesk"
_WAY_OUT = (
    "Keys that you enter last until muxdesk quits. To keep them, run a keyring such as GNOME "
    "Keyring, or KWallet or KeePassXC with Secret Service on, or set each provider's environment "
    "variable."
)


class KeyStore:
    """Every method may wait for the keyring, and for the user to unlock it: call it in a thread."""

    def __init__(self) -> None:
        self._turn = threading.RLock()
        # Misses too, so that a locked keyring asks for its password once and not per request.
        self._looked_up: dict[str, str | None] = {}
        self._for_this_run: dict[str, str] = {}
        self._failure: str | None = None

    def get(self, provider: str) -> str | None:
        name = provider.strip().lower()
        if key := self._for_this_run.get(name):
            return key
        with self._turn:
            if name not in self._looked_up:
                self._looked_up[name] = self._read(name)
            return self._looked_up[name]

    def set(self, provider: str, key: str) -> bool:
        """False if no keyring took it, in which case it is kept for this run."""
        name, key = provider.strip().lower(), key.strip()
        if not key:
            raise MuxdeskError("The key is empty. Paste it again.")
        keep_secret(key)
        with self._turn:
            self._for_this_run[name] = key
            if self._backend is None:
                return False
            try:
                self._backend.set_password(_SERVICE, name, key)
            except Exception as error:
                self._note(error)
                return False
            self._looked_up[name] = self._for_this_run.pop(name)
            self._failure = None
            return True

    def delete(self, provider: str) -> None:
        name = provider.strip().lower()
        with self._turn:
            self._for_this_run.pop(name, None)
            was_kept = self._looked_up.pop(name, None) or self._read(name)
            if self._backend is None or not was_kept:
                return
            try:
                self._backend.delete_password(_SERVICE, name)
            except Exception as error:
                raise MuxdeskError(
                    f"The keyring did not delete the key ({_cause(error)}). "
                    "Unlock it, then try again."
                ) from error

    def is_for_this_run(self, provider: str) -> bool:
        return provider.strip().lower() in self._for_this_run

    def problem(self) -> str | None:
        """Why keys would not outlive this run, if they would not."""
        with self._turn:
            if self._backend is None:
                return f"{self._failure or 'There is no system keyring.'} {_WAY_OUT}"
            return self._failure and f"{self._failure} {_WAY_OUT}"

    @cached_property
    def _backend(self) -> "KeyringBackend | None":
        import keyring

        try:
            chosen = keyring.get_keyring()
            # Below priority 1 are the backends that drop a key or write it to a plain file.
            candidates: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
            return next((each for each in candidates if each.priority >= 1), None)
        except Exception as error:
            self._note(error)
            return None

    def _read(self, name: str) -> str | None:
        try:
            key = self._backend.get_password(_SERVICE, name) if self._backend else None
        except Exception as error:
            self._note(error)
            return None
        keep_secret(key or "")
        return (key or "").strip() or None

    def _note(self, error: Exception) -> None:
        """Backends raise whatever D-Bus or the platform raised, so callers catch broadly."""
        self._failure = f"The system keyring did not work ({_cause(error)})."


def _cause(error: Exception) -> str:
    return redact(str(error)) or type(error).__name__
