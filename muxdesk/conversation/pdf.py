"""PDFs, with the text of each page for the models that cannot take them whole. It blocks."""

import base64
import ctypes
import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Attachment, Pdf

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage

MAX_PAGES = 5000
_MAX_PIXELS, _MAX_SIDE = 16_000_000, 16_000
_NO_TEXT = "[No text: the page is blank, a picture or a scan.]"
# PDFium keeps global state.
_one_at_a_time = threading.Lock()


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


class OpenPdf:
    def __init__(self, name: str, data: bytes, document: "PdfDocument") -> None:
        self._name, self._data, self._document = name, data, document
        self.page_count: int = len(document)

    def text(self, first: int, last: int) -> str:
        """Pages count from 1."""
        pages = range(first, last + 1)
        return "\n\n".join(f"[Page {page}]\n{self._text(page) or _NO_TEXT}" for page in pages)

    def _text(self, page: int) -> str:
        with closing(self._document[page - 1]) as opened, closing(opened.get_textpage()) as text:
            found = "\n".join([text.get_text_range(errors="replace"), *_annotations(opened)])
        # PDFium joins a word that a line's end has split, and marks the place.
        return found.replace("\r\n", "\n").replace("\ufffe", "-").replace("\0", "").strip()

    def sizes(self) -> list[tuple[float, float]]:
        return [self._document.get_page_size(index) for index in range(self.page_count)]

    def picture(self, page: int, width: int) -> bytes:
        """As a PPM file, that many pixels wide unless it would be too large."""
        self._document.init_forms()
        with closing(self._document[page - 1]) as opened:
            across, down = opened.get_size()
            scale = min(width / across, (_MAX_PIXELS / across / down) ** 0.5, _MAX_SIDE / down)
            with closing(opened.render(scale, rev_byteorder=True)) as drawn:
                return f"P6 {drawn.width} {drawn.height} 255\n".encode() + bytes(drawn.buffer)

    def part(self, first: int, last: int) -> Attachment:
        """Those pages, as a PDF of their own."""
        import pypdfium2

        data = self._data
        # Providers refuse an encrypted file, even one that opens with no password.
        encrypted = pypdfium2.raw.FPDF_GetSecurityHandlerRevision(self._document) >= 0
        if encrypted or (first, last) != (1, self.page_count):
            with closing(pypdfium2.PdfDocument.new()) as copy:
                copy.import_pages(self._document, list(range(first - 1, last)))
                copy.save(saved := io.BytesIO())
            data = saved.getvalue()
        pdf = Pdf(base64.b64encode(data).decode(), last - first + 1)
        return Attachment(self._name, self.text(first, last), pdf=pdf)


def _annotations(page: "PdfPage") -> Iterator[str]:
    """What was filled in or noted, which is no part of the page's own text."""
    from pypdfium2 import raw

    def entry(annotation: object, key: bytes) -> str:
        size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
        units = (ctypes.c_ushort * (size // 2))()
        raw.FPDFAnnot_GetStringValue(annotation, key, units, size)
        return bytes(units).decode("utf-16-le", "replace").strip("\0").replace("\r", "\n")

    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        name, value, comment = (entry(annotation, key) for key in (b"T", b"V", b"Contents"))
        raw.FPDFPage_CloseAnnot(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and value:
            yield f"[Form field]\n{name}: {value}"
        elif kind not in (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK) and comment:
            yield f"[Comment]\n{comment}"


@contextmanager
def opened_pdf(name: str, data: bytes) -> Iterator[OpenPdf]:
    import pypdfium2

    try:
        with _one_at_a_time, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise MuxdeskError(
                    f"{name} has {len(document):,} pages, and the limit is {MAX_PAGES:,}. Split it."
                )
            yield OpenPdf(name, data, document)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise MuxdeskError(f"{name} needs a password. Save a copy that has none.") from None
        raise MuxdeskError(f"{name} is a damaged or incomplete PDF. Save it again.") from None
