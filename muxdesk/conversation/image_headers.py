"""An image's kind and size, read without decoding it."""

import struct
from collections.abc import Callable

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def image_type(data: bytes) -> str | None:
    """The media type that the content shows, whatever the file is called."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png"
    if data.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif"
    return "image/webp" if data[:4] == b"RIFF" and data[8:12] == b"WEBP" else None


def image_size(data: bytes) -> tuple[int, int]:
    """Its start is enough. Zeros if that does not say."""
    try:
        return _SIZE_READERS[image_type(data) or ""](data)
    except (struct.error, LookupError):
        return 0, 0


def is_complete(data: bytes) -> bool:
    """Of an image that has a size."""
    match image_type(data):
        case "image/png":
            return b"IEND" in data
        case "image/gif":
            return data.rstrip(b"\0").endswith(b";")
        case "image/jpeg":
            return data.rfind(b"\xff\xd9") > _jpeg_frame(data)
        case _:
            return len(data) >= 8 + int.from_bytes(data[4:8], "little")


def _jpeg_frame(data: bytes) -> int:
    offset = 2
    while data[offset + 1] not in _JPEG_FRAMES:
        is_padding = data[offset + 1] == 0xFF
        offset += 1 if is_padding else 2 + struct.unpack_from(">H", data, offset + 2)[0]
    return offset


def _webp_size(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


_SIZE_READERS: dict[str, Callable[[bytes], tuple[int, int]]] = {
    "image/png": lambda data: struct.unpack_from(">II", data, 16),
    "image/jpeg": lambda data: struct.unpack_from(">HH", data, _jpeg_frame(data) + 5)[::-1],
    "image/gif": lambda data: struct.unpack_from("<HH", data, 6),
    "image/webp": _webp_size,
}
