"""Small real PDFs."""

import re

SCAN = "612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /RGB /BPC 8 /F /AHx ID FF0000> EI"


def make_pdf(*pages, annotations="", fields=()):
    """A page for each text, a line at a time, or a picture for SCAN.

    `fields` are the objects of a form. Each may name the first as `@0`, and so on.
    """
    first = 4 + 2 * len(pages)
    fields = [re.sub(r"@(\d+)", lambda n: f"{first + int(n[1])} 0 R", each) for each in fields]
    places = {f"{first + n} 0 R": each for n, each in enumerate(fields)}
    annotations += " ".join(place for place, each in places.items() if "/Widget" in each)
    tops = " ".join(place for place, each in places.items() if "/FT" in each)
    form = f"/AcroForm << /Fields [{tops}] >> " if fields else ""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form}>>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for number, text in enumerate(pages):
        lines = " ".join(f"({line}) '" for line in text.splitlines())
        stream = SCAN if text == SCAN else f"BT /F 9 Tf 11 TL 40 760 Td {lines} ET"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Annots [{annotations}] "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {5 + 2 * number} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects := objects + fields, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode("cp1252")


def with_password(pdf):
    """Its trailer names a key that the empty password does not give."""
    keys = f"/O <{'ab' * 32}> /U <{'cd' * 32}>"
    entry = f"/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {keys} >>"
    return pdf.replace(b"/Root 1 0 R", f"/Root 1 0 R {entry}".encode())
