"""The process that draws one page of a PDF."""

import json
import os
import zlib
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.pdf import opened_pdf


def draw(path: str, page: str, width: str) -> bytes:
    """A line with the sizes of all pages, and then this one's pixels."""
    name = os.path.basename(path)
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise MuxdeskError(f"Cannot read {name}: {error.strerror}.") from error
    with opened_pdf(name, data) as pdf:
        pixels = pdf.picture(min(int(page), pdf.page_count), int(width))
        return f"{json.dumps(pdf.sizes())}\n".encode() + zlib.compress(pixels, 1)
