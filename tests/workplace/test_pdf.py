import base64
import io

import pytest
from PIL import Image

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.pdf import opened_pdf
from tests.support.pdfs import SCAN, make_pdf, with_password

BOOK = make_pdf("Café\nline two", "", "Third")


def test_text_comes_by_page_and_a_page_without_any_says_so():
    with opened_pdf("a.pdf", BOOK) as pdf:
        whole = pdf.part(1, 3)
    assert whole.text == (
        "[Page 1]\nCafé\nline two\n\n"
        "[Page 2]\n[No text: the page is blank, a picture or a scan.]\n\n[Page 3]\nThird"
    )
    assert (base64.b64decode(whole.pdf.data), whole.pdf.pages) == (BOOK, 3)


def test_some_pages_are_a_pdf_of_their_own():
    with opened_pdf("a.pdf", BOOK) as pdf:
        part = pdf.part(3, 3)
    assert part.text == "[Page 3]\nThird"
    with opened_pdf("part", base64.b64decode(part.pdf.data)) as pdf:
        assert (pdf.page_count, pdf.text(1, 1)) == (1, "[Page 1]\nThird")


def test_a_damaged_or_locked_file_is_refused_with_the_way_out():
    for data, reason in ((BOOK[:60], "damaged"), (with_password(BOOK), "password")):
        with pytest.raises(MuxdeskError, match=reason), opened_pdf("a.pdf", data):
            pass


def test_what_was_filled_in_or_noted_is_part_of_the_text():
    field = "<< /Subtype /Widget /Rect [0 0 9 9] /FT /Tx /T (Name) /V (Alice) >>"
    note = "<< /Subtype /Text /Rect [0 0 9 9] /Contents (Wrong total) >>"
    with opened_pdf("a.pdf", make_pdf("Name:", annotations=field + note)) as pdf:
        assert (
            pdf.text(1, 1) == "[Page 1]\nName:\n[Form field]\nName: Alice\n[Comment]\nWrong total"
        )


@pytest.mark.parametrize("form", [b"/AcroForm", b"/LostForm"])
def test_every_kind_of_field_gives_its_value(form):
    def widget(entries):
        return f"<< /Type /Annot /Subtype /Widget /Rect [0 0 9 9] {entries} >>"

    def box(on, state):
        return f"/AP << /N << /{on} @0 /Off @0 >> >> /AS /{state}"

    fields = [
        "<< /Length 0 >>\nstream\n\nendstream",
        "<< /FT /Tx /T (f1) /TU (Surname) /V (Ng) /Kids [@2] >>",
        widget("/Parent @1"),
        "<< /FT /Btn /Ff 32768 /T (Size) /V /L /Kids [@4 @5] >>",
        widget(f"/Parent @3 {box('S', 'Off')}"),
        widget(f"/Parent @3 {box('L', 'L')}"),
        widget(f"/FT /Btn /T (Agree) /V /Yes {box('Yes', 'Yes')}"),
        widget(f"/FT /Btn /T (News) {box('Yes', 'Off')}"),
        widget("/FT /Ch /Ff 131072 /T (Land) /Opt [[(de) (Germany)] [(fr) (France)]] /V (fr)"),
        widget("/FT /Ch /Ff 2097152 /T (Days) /Opt [(Mon) (Tue) (Wed)] /V [(Mon) (Wed)]"),
    ]
    with opened_pdf("a.pdf", make_pdf("Form", fields=fields).replace(b"/AcroForm", form)) as pdf:
        assert pdf.text(1, 1).split("\n[Form field]\n")[1:] == [
            "f1 (Surname): Ng",
            "Size, S: not checked",
            "Size, L: checked",
            "Agree: checked",
            "News: not checked",
            "Land: France",
            "Days: Mon, Wed",
        ]


def test_a_scan_is_drawn_and_a_blank_page_is_not():
    with opened_pdf("a.pdf", make_pdf("Text", SCAN, "")) as pdf:
        (scan,) = pdf.part(1, 3).pdf.scans
    picture = Image.open(io.BytesIO(base64.b64decode(scan.data)))
    assert (scan.name, picture.height) == ("a.pdf, page 2", 1600)
    assert picture.getpixel((600, 800)) == pytest.approx((255, 0, 0), abs=3)
