"""Recognises the values that a chat has had masked, without holding any of them."""

import json
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, count
from pathlib import Path

from muxdesk.base.secrets.masks import named_mask

# A hash cannot be searched for. So a value also leaves three bits of each of its first eight
# bytes, which is enough to find the few places that are worth hashing.
_HINT_BYTES = 8
_AS_HINT = bytes(ord("a") + (byte ^ byte >> 3) % 8 for byte in range(256))
# With more hints than this, one pass over the text is quicker than a search for each.
_FEW_HINTS = 16
_MAX_VALUES = 20_000


class MaskMemory:
    """With a path it lasts: a line with a salt, then a JSON line for each value."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._salt = os.urandom(16).hex()
        self._masks: dict[str, str] = {}
        self._lengths: dict[int, set[int]] = {}
        self._taken: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._bytes_read = 0

    def __len__(self) -> int:
        return len(self._masks)

    def has_mask(self, mask: str) -> bool:
        return mask in self._taken

    def mask_for(self, value: bytes, name: str, *, anywhere: bool) -> str:
        """One value has one mask, and two values never share one, so an edit can restore them."""
        with self._lock:
            if known := self._masks.get(self._digest(value)):
                return known
            while (mask := named_mask(name, self._numbers[name] + 1)) in self._taken:
                self._numbers[name] += 1
            self.add(value, mask, anywhere=anywhere)
            return mask

    def add(self, value: bytes, mask: str, *, anywhere: bool = True) -> None:
        """`anywhere` if `find` is to look for it."""
        with self._lock:
            if (digest := self._digest(value)) in self._masks or len(self) >= _MAX_VALUES:
                return
            is_sought = anywhere and len(value) >= _HINT_BYTES
            hint = value[:_HINT_BYTES].translate(_AS_HINT).decode() if is_sought else ""
            self._keep(digest, mask, hint, len(value))
            self._save(json.dumps([digest, mask, hint, len(value)]))

    def find(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the mask of each value."""
        blurred = data.translate(_AS_HINT)
        for at in self._places(blurred):
            for length in tuple(self._lengths[_number(blurred[at : at + _HINT_BYTES])]):
                if mask := self._masks.get(self._digest(data[at : at + length])):
                    yield at, at + length, mask

    def refresh(self) -> None:
        """Reads what an earlier process, or another one, has added."""
        with self._lock, suppress(OSError):
            if self._path is None or self._path.stat().st_size == self._bytes_read:
                return
            data = self._path.read_bytes()
            self._bytes_read = len(data)
            self._salt, *lines = data.decode(errors="replace").split("\n")
            for line in lines:
                # A crash may have cut a line short.
                with suppress(ValueError, TypeError):
                    self._keep(*json.loads(line))

    def _places(self, blurred: bytes) -> Iterator[int]:
        """Where a value's hint stands."""
        if len(self._lengths) > _FEW_HINTS:
            for offset in range(_HINT_BYTES):
                rest = blurred[offset:]
                numbers = memoryview(rest[: len(rest) - len(rest) % _HINT_BYTES]).cast("Q")
                yield from compress(count(offset, _HINT_BYTES), map(self._lengths.get, numbers))
            return
        for hint in [each.to_bytes(_HINT_BYTES, sys.byteorder) for each in list(self._lengths)]:
            at = -1
            while (at := blurred.find(hint, at + 1)) >= 0:
                yield at

    def _keep(self, digest: str, mask: str, hint: str, length: int) -> None:
        self._masks[digest] = mask
        self._taken.add(mask)
        if hint:
            self._lengths.setdefault(_number(hint.encode()), set()).add(length)

    def _save(self, line: str) -> None:
        if self._path is None:
            return
        # On a full disk, this process still remembers.
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with open(self._path, "ab", opener=lambda at, how: os.open(at, how, 0o600)) as file:
                self._bytes_read += file.write(
                    f"{'' if file.tell() else self._salt}\n{line}".encode()
                )

    def _digest(self, value: bytes) -> str:
        from hashlib import sha256

        return sha256(self._salt.encode() + value).hexdigest()[:12]


def _number(hint: bytes) -> int:
    return int.from_bytes(hint, sys.byteorder)
