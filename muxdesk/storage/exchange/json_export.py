"""Writes a session with all of its branches, usage and logs, one record at a time."""

import base64
import codecs
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.home import Home
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.transcoding import SAMPLE_BYTES, Transcoding
from muxdesk.conversation.codec import to_plain
from muxdesk.storage.errors import explained
from muxdesk.storage.exchange.masking import without_secrets
from muxdesk.storage.exchange.records import FORMAT_NAME, FORMAT_VERSION, LogChunk, UsageRecord
from muxdesk.storage.log_files import logs_of
from muxdesk.storage.store import Store

_CHUNK_BYTES = 256 * 1024
# JSON spends six bytes on each control character, so text that is full of them goes as Base64.
_BINARY = re.compile("\0{4}")


def export_json(
    store: Store, home: Home, session_id: str, out: BinaryIO, masker: Masker | None = None
) -> None:
    """Lossless, unless it is given a masker."""
    masker = masker or Masker(enabled=False)
    logs = logs_of(home, session_id)
    # A value may stand alone in one log, and under its name only in a later one.
    for log in logs if masker.enabled else ():
        deque(_pieces(log, masker), maxlen=0)
    session = without_secrets(store.session(session_id), masker)
    out.write(f'{{\n"format": "{FORMAT_NAME}",\n"version": {FORMAT_VERSION},\n"session": '.encode())
    out.write(_encoded(session))
    ledger = store.ledger(session_id).items()
    _write_list(out, "usage", (UsageRecord(purpose, *spent) for purpose, spent in ledger))
    messages = store.all_messages(session_id)
    _write_list(out, "messages", (without_secrets(each, masker) for each in messages))
    _write_list(out, "logs", (chunk for log in logs for chunk in _chunks(log, masker)))
    out.write(b"\n}\n")


def holds_secrets(store: Store, home: Home, session_id: str, masker: Masker) -> bool:
    """Whether masking would change the export."""
    records = chain([store.session(session_id)], store.all_messages(session_id))
    return any(without_secrets(each, masker) != each for each in records) or any(
        whole != masked
        for log in logs_of(home, session_id)
        for whole, masked in _pieces(log, masker)
    )


def _write_list(out: BinaryIO, name: str, records: Iterable[object]) -> None:
    out.write(f',\n"{name}": ['.encode())
    for index, record in enumerate(records):
        out.write((b",\n" if index else b"\n") + _encoded(record))
    out.write(b"\n]")


def _encoded(record: object) -> bytes:
    # Python's escape for a lone surrogate is also JSON's.
    return json.dumps(to_plain(record), ensure_ascii=False).encode(errors="backslashreplace")


def _chunks(path: Path, masker: Masker) -> Iterator[LogChunk]:
    offset = 0
    for _, data in _pieces(path, masker):
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = None
        if text is None or _BINARY.search(text):
            yield LogChunk(path.stem, offset, base64=base64.b64encode(data).decode())
        else:
            yield LogChunk(path.stem, offset, text=text)
        offset += len(data)


def _pieces(path: Path, masker: Masker) -> Iterator[tuple[bytes, bytes]]:
    """Each as it is and masked, up to the log's present end. An empty log has one."""
    with explained(path), path.open("rb") as log:
        size, start = os.fstat(log.fileno()).st_size, 0

        def read_at(offset: int, count: int) -> bytes:
            return os.pread(log.fileno(), count, offset)

        if masker.enabled and (wide := _wide_text(read_at, size)):
            whole, text = wide
            # Spaced out by zeros, no secret would be found. So a log that has one goes as UTF-8.
            if (hidden := masker.mask(text)) != text:
                yield whole, hidden.encode()
                return
        while True:
            data = read_at(start, min(_CHUNK_BYTES, size - start))
            last = len(data) < _CHUNK_BYTES or start + len(data) == size
            with suppress(UnicodeDecodeError):
                # Stops before a character that the end of the piece would split.
                data = data[: codecs.utf_8_decode(data, "strict", last)[1]]
            yield data, masker.read(read_at, start, start + len(data))
            if last:
                return
            start += len(data)


def _wide_text(read_at: Callable[[int, int], bytes], size: int) -> tuple[bytes, str] | None:
    """The bytes and the text of a log that holds UTF-16 or UTF-32."""
    sample = read_at(0, min(size, SAMPLE_BYTES))
    if b"\0" not in sample or not (way := Transcoding.needed_for(sample, is_file=False)):
        return None
    whole = read_at(0, size)
    return whole, b"".join(way.apply([whole])).decode()
