"""PDFs, with the text of each page for the models that cannot take them whole. It blocks."""

import base64
import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Attachment, Image, Pdf

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

MAX_PAGES = 5000
MAX_SCANS = 20
_SCAN_SIDE, _STAMP_CHARS = 1600, 100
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
        self._pages: dict[int, tuple[str, str]] = {}

    def text(self, first: int, last: int) -> str:
        """Pages count from 1."""
        pages = range(first, last + 1)
        return "\n\n".join(f"[Page {page}]\n{self._text(page) or _NO_TEXT}" for page in pages)

    def _text(self, page: int) -> str:
        return "\n".join(filter(None, self._read(page)))

    def _read(self, page: int) -> tuple[str, str]:
        """Its own text, and its form fields and comments."""
        from muxdesk.conversation.pdf_annotations import annotations_of

        if page not in self._pages:
            with (
                closing(self._document[page - 1]) as opened,
                closing(opened.get_textpage()) as text,
            ):
                found, notes = text.get_text_range(errors="replace"), annotations_of(opened)
            # PDFium joins a word that a line's end has split, and marks the place.
            found = found.replace("\r\n", "\n").replace("\ufffe", "-").replace("\0", "").strip()
            self._pages[page] = found, "\n".join(notes)
        return self._pages[page]

    def scanned_pages(self, first: int, last: int) -> list[int]:
        """Those that only a picture can show. A scanner may stamp a few words on each."""
        from pypdfium2 import raw

        def is_scan(page: int) -> bool:
            text = self._read(page)[0]
            if len(text) > _STAMP_CHARS:
                return False
            with closing(self._document[page - 1]) as opened:
                kinds = [raw.FPDF_PAGEOBJ_IMAGE] + [raw.FPDF_PAGEOBJ_PATH] * (not text)
                return next(opened.get_objects(kinds), None) is not None

        return list(filter(is_scan, range(first, last + 1)))

    def scan(self, page: int) -> Image:
        with closing(self._document[page - 1]) as opened:
            scale = _SCAN_SIDE / max(opened.get_size())
            with closing(opened.render(scale)) as drawn:
                drawn.to_pil().convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=80)
        data = base64.b64encode(saved.getvalue()).decode()
        return Image("image/jpeg", data, f"{self._name}, page {page}")

    def sizes(self) -> list[tuple[float, float]]:
        return [self._document.get_page_size(index) for index in range(self.page_count)]

    def picture(self, page: int, width: int) -> bytes:
        """As a PPM file, that many pixels wide unless it would be too large."""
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
        pages, scanned = range(first, last + 1), self.scanned_pages(first, last)
        notes = (f"[Page {page}]\n{self._read(page)[1]}" for page in pages if self._read(page)[1])
        pdf = Pdf(
            base64.b64encode(data).decode(),
            len(pages),
            notes="\n".join(notes),
            scans=tuple(map(self.scan, scanned[:MAX_SCANS])),
            scanned_pages=len(scanned),
        )
        return Attachment(self._name, self.text(first, last), pdf=pdf)


@contextmanager
def opened_pdf(name: str, data: bytes) -> Iterator[OpenPdf]:
    import pypdfium2

    try:
        with _one_at_a_time, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise MuxdeskError(
                    f"{name} has {len(document):,} pages, and the limit is {MAX_PAGES:,}. Split it."
                )
            document.init_forms()
            yield OpenPdf(name, data, document)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise MuxdeskError(f"{name} needs a password. Save a copy that has none.") from None
        raise MuxdeskError(f"{name} is a damaged or incomplete PDF. Save it again.") from None
