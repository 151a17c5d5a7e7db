"""Small real pictures."""

import struct
import zlib


def make_png(width, height, colour="ff0000", *, rows=None):
    """With `rows`, it holds only so many, whatever size it claims."""

    def chunk(kind, data):
        check = zlib.crc32(kind + data)
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", check)

    pixels = zlib.compress((b"\0" + bytes.fromhex(colour) * width) * (rows or height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def make_svg(body, prologue=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'{prologue}<svg {spaces} width="40" height="20">{body}</svg>'.encode()


def colours_in(image):
    points = ((x, y) for x in range(0, image.width(), 3) for y in range(0, image.height(), 3))
    return {f"{image.pixel(x, y) & 0xFFFFFF:06x}" for x, y in points}
