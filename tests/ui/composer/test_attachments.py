import base64
import os
import random

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QImageIOHandler, QImageWriter

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.composer.attachments import read_attachment
from muxdesk.ui.composer.pictures import MAX_SENT_IMAGE_BYTES, fit_image
from tests.support.pdfs import make_pdf

pytestmark = pytest.mark.usefixtures("qapp")


def picture(width, height, kind=QImage.Format.Format_RGB32):
    image = QImage(width, height, kind)
    image.fill(Qt.GlobalColor.darkCyan)
    return image


def decoded(part):
    return QImage.fromData(base64.b64decode(part.data))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_text_is_read_in_any_common_encoding(tmp_path, encoding):
    (tmp_path / "notes").write_bytes("BM café\r\nnaïve\r\n".encode(encoding))
    assert read_attachment(tmp_path / "notes").text == "BM café\nnaïve\n"


def test_a_legacy_encoding_is_said_to_be_a_guess(tmp_path):
    (tmp_path / "notes").write_bytes("Größe für Müller – 5 €\n".encode("cp1252"))
    text = read_attachment(tmp_path / "notes").text
    assert text.startswith("Größe für Müller – 5 €\n") and "which is a guess" in text


def test_an_image_within_the_limits_goes_as_it_is_whatever_its_name(tmp_path):
    path = tmp_path / "shot.txt"
    picture(300, 200).save(str(path), "png")
    part = read_attachment(path)
    assert part.media_type == "image/png"
    assert base64.b64decode(part.data) == path.read_bytes()


@pytest.mark.parametrize(
    ("name", "size", "media_type", "sent_size"),
    [
        ("wide.png", (4000, 1000), "image/png", (2000, 500)),
        ("photo.jpg", (1500, 3000), "image/jpeg", (1000, 2000)),
        ("line.png", (9000, 1), "image/png", (2000, 1)),
        ("old.bmp", (40, 30), "image/png", (40, 30)),
    ],
)
def test_other_images_are_made_acceptable(tmp_path, name, size, media_type, sent_size):
    picture(*size).save(str(tmp_path / name))
    part = read_attachment(tmp_path / name)
    assert (part.media_type, decoded(part).size().toTuple()) == (media_type, sent_size)


def test_a_phone_photo_is_turned_upright(tmp_path):
    writer = QImageWriter(str(tmp_path / "photo.tiff"))
    writer.setTransformation(QImageIOHandler.Transformation.TransformationRotate90)
    writer.write(picture(40, 20))
    del writer
    assert decoded(read_attachment(tmp_path / "photo.tiff")).size().toTuple() == (20, 40)


def test_noise_that_png_cannot_shrink_is_still_under_the_byte_limit():
    noise = random.Random(0).randbytes(1300 * 1300 * 3)
    part = fit_image(QImage(noise, 1300, 1300, 3900, QImage.Format.Format_RGB888), "noise")
    assert part.media_type == "image/jpeg"
    assert len(part.data) <= MAX_SENT_IMAGE_BYTES


def cut_off_png(path):
    picture(300, 300).save(str(path), "png")
    os.truncate(path, 60)


def huge_text(path):
    path.write_text("line\n" * 2000)
    os.truncate(path, 3 * 1024**3)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "is a folder"),
        (os.mkfifo, "not an ordinary file"),
        (lambda path: path.write_bytes(b"PK\3\4\0" + bytes(range(256))), "neither text, a PDF nor"),
        (lambda path: path.write_bytes(b"%PDF-1.7\n"), "damaged or incomplete PDF"),
        (huge_text, "is 3 GB, and the limit is 2 MB"),
        (cut_off_png, "damaged"),
        (
            lambda path: picture(9000, 9000, QImage.Format.Format_Mono).save(str(path), "png"),
            "64 mega",
        ),
    ],
)
@pytest.mark.qt_log_ignore("libpng", extend=True)
def test_what_cannot_be_attached_is_refused_with_the_reason(tmp_path, make, reason):
    make(tmp_path / "thing")
    with pytest.raises(MuxdeskError, match=reason):
        read_attachment(tmp_path / "thing")


def test_a_pdf_is_attached_with_the_text_of_its_pages(tmp_path):
    (tmp_path / "paper").write_bytes(make_pdf("One", "Two"))
    part = read_attachment(tmp_path / "paper")
    assert (part.name, part.text, part.pdf.pages) == ("paper", "[Page 1]\nOne\n\n[Page 2]\nTwo", 2)
