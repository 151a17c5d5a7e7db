import base64
import io
import random

import pytest
from PIL import Image
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.tokens import part_tokens
from muxdesk.tools.images import MAX_IMAGE_BYTES, checked_image

GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
WEBP_LOSSLESS = base64.b64decode("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
WEBP_LOSSY = base64.b64decode("UklGRiIAAABXRUJQVlA4IBYAAAAwAQCdASoBAAEADsD+JaQAA3AAAAAA")


def picture(kind, width=30, height=20):
    image, buffer = QImage(width, height, QImage.Format.Format_RGB32), QBuffer()
    image.fill(0x336699)
    assert image.save(buffer, kind)
    return bytes(buffer.data())


@pytest.mark.parametrize(
    ("make", "described"),
    [
        (lambda: picture("PNG"), "image/png, 30×20"),
        (lambda: picture("JPEG"), "image/jpeg, 30×20"),
        (lambda: GIF, "image/gif, 1×1"),
        (lambda: WEBP_LOSSLESS, "image/webp, 1×1"),
        (lambda: WEBP_LOSSY, "image/webp, 1×1"),
    ],
)
def test_an_image_is_known_by_its_content_and_refused_when_cut_short(make, described):
    data = make()
    image, description = checked_image(data, "shot.txt")
    assert described in description
    assert base64.b64decode(image.data) == data
    for length in range(0, len(data) - 8, 3):
        with pytest.raises(MuxdeskError):
            checked_image(data[:length], "shot")


def saved(image, kind, **options):
    image.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def scaled(data):
    image, description = checked_image(data, "shot")
    assert len(image.data) <= 5_000_000
    result = Image.open(io.BytesIO(base64.b64decode(image.data)))
    assert "smaller copy of {}×{}".format(*result.size) in description
    assert Image.MIME[result.format] == image.media_type
    return result


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_past_the_providers_limits_is_scaled(kind):
    result = scaled(saved(Image.new("RGB", (10304, 40), "red"), kind))
    assert result.size == (2576, 10)
    assert result.getpixel((9, 5))[:3] == pytest.approx((255, 0, 0), abs=4)


def test_a_heavy_image_is_compressed_with_white_for_what_is_transparent():
    noise = Image.frombytes("RGBA", (1100, 1100), random.Random(1).randbytes(4 * 1100**2))
    noise.paste((0, 0, 0, 0), (0, 0, 32, 32))
    result = scaled(saved(noise, "PNG", compress_level=0))
    assert (result.format, result.size, result.getpixel((4, 4))) == ("JPEG", noise.size, (255,) * 3)


def test_a_scaled_image_keeps_its_way_up_and_its_greys():
    (turned := Image.Exif())[0x0112] = 6
    assert scaled(saved(Image.new("RGB", (10304, 40)), "JPEG", exif=turned)).size == (10, 2576)
    grey = scaled(saved(Image.new("I;16", (10304, 40), 0x8000), "PNG"))
    assert grey.getpixel((0, 0)) == (128,) * 3


def test_an_image_that_cannot_be_scaled_is_refused():
    small = picture("PNG")
    with pytest.raises(MuxdeskError, match="megapixels"):
        checked_image(small[:16] + (20_000).to_bytes(4) * 2 + small[24:], "shot")
    with pytest.raises(MuxdeskError, match="damaged"):
        checked_image(small[:40] + bytes(MAX_IMAGE_BYTES) + small[-12:], "shot")


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize(("side", "tokens"), [(30, 1600), (1400, 2500), (2100, 4784)])
def test_a_large_image_is_estimated_by_its_size(kind, side, tokens):
    assert part_tokens(checked_image(saved(Image.new("L", (side, side)), kind), "a")[0]) == tokens


async def test_file_read_returns_an_image(desk):
    result = await desk.read(desk.put("shot.jpg", picture("PNG")))
    assert [(image.media_type, image.name) for image in result.images] == [
        ("image/png", "shot.jpg")
    ]
