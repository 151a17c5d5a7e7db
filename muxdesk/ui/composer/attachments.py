"""Turns files and pastes into parts of a message. Safe on any thread."""

from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, detect_encoding, sniff_unicode
from muxdesk.conversation.parts import Attachment, Image
from muxdesk.protocol.files import MAX_FILE_BYTES, START_BYTES, FileContent, read_file
from muxdesk.ui.widgets.formatting import format_bytes

Attached = Image | Attachment

MAX_ATTACHMENTS = 20
MAX_TEXT_BYTES = 2 * 1024 * 1024


def read_attachment(path: Path) -> Attached:
    return as_attachment(read_file(path))


def as_attachment(file: FileContent) -> Attached:
    """Goes by what the file holds, not by its name."""
    from muxdesk.conversation import pdf
    from muxdesk.ui.composer import pictures

    name, data, start = file.name, file.data, file.data[:START_BYTES]
    is_text = not (pictures.is_picture(start) or pdf.is_pdf(start))
    if is_text and b"\0" in start and sniff_unicode(start) is None:
        raise MuxdeskError(
            f"{name} is neither text, a PDF nor a PNG, JPEG, WebP, GIF, BMP or TIFF image. "
            "Convert it, or give the model its path."
        )
    _check_size(name, file.size, MAX_TEXT_BYTES if is_text else MAX_FILE_BYTES)
    if is_text:
        encoding = detect_encoding(data)
        guess = f"\n[Not UTF-8. It was read as {encoding.name}, which is a guess.]"
        return Attachment(name, decode_text(data) + (guess if encoding.is_guess else ""))
    if not pdf.is_pdf(data):
        return pictures.read_picture(data, name)
    with pdf.opened_pdf(name, data) as opened:
        document = opened.part(1, opened.page_count)
    _check_size(f"The text of {name}", len(document.text.encode()), MAX_TEXT_BYTES)
    return document


def pasted_text(text: str) -> Attachment:
    _check_size("The pasted text", len(text.encode(errors="replace")), MAX_TEXT_BYTES)
    return Attachment("Pasted text", text)


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise MuxdeskError(
            f"{name} is {format_bytes(size)}, and the limit is {format_bytes(limit)}. "
            "Attach a part of it, or give the model a file's path to search."
        )
