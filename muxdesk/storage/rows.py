"""The frozen data as column values, and back."""

import json
from typing import TypeVar

from muxdesk.conversation.codec import from_plain, to_plain, trusted_fields
from muxdesk.protocol.errors import StorageError

T = TypeVar("T")


def pack(text: str) -> str | bytes:
    """SQLite's text cannot hold a lone surrogate, so text that has one is stored as a blob."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
    return text


def unpack(value: str | bytes) -> str:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value


def dump(value: object) -> str | bytes:
    return pack(json.dumps(to_plain(value), ensure_ascii=False, separators=(",", ":")))


def load(kind: type[T], value: str | bytes, *, validate: bool = True) -> T:
    try:
        plain = json.loads(unpack(value))
        return from_plain(kind, plain) if validate else kind(**trusted_fields(kind, plain))
    except (ValueError, TypeError, LookupError) as error:
        raise StorageError(
            "A stored record is damaged and cannot be read. Other sessions are not affected."
        ) from error
