"""Makes an image from a tool one that every provider accepts.

One image that a provider rejects would fail every later request of the session.
"""

import base64
import io

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.image_headers import image_size, image_type, is_complete
from muxdesk.conversation.parts import Image

# 5 MB once it is in Base64.
MAX_IMAGE_BYTES = 3_750_000
MAX_IMAGE_SIDE = 8000
# No model looks at more.
_SCALED_SIDE = 2576
_MAX_PIXELS = 80_000_000
_DAMAGED = "{} is a damaged or incomplete image."


def checked_image(data: bytes, name: str) -> tuple[Image, str]:
    """The image, scaled down if it is too large, and a line that describes it. It blocks."""
    media_type, (width, height) = image_type(data), image_size(data)
    if media_type is None:
        raise MuxdeskError(f"{name} is not a PNG, JPEG, GIF or WebP image. Convert it to one.")
    if not (width and height and is_complete(data)):
        raise MuxdeskError(_DAMAGED.format(name))
    if width * height > _MAX_PIXELS:
        raise MuxdeskError(
            f"{name} is {width}×{height} pixels, and the limit is {_MAX_PIXELS // 10**6} "
            "megapixels. Use a smaller copy."
        )
    description = f"{name}: {media_type}, {width}×{height} pixels"
    if len(data) > MAX_IMAGE_BYTES or max(width, height) > MAX_IMAGE_SIDE:
        try:
            media_type, data = _smaller(data, is_photo=media_type == "image/jpeg")
        except (OSError, ValueError, SyntaxError):
            raise MuxdeskError(_DAMAGED.format(name)) from None
        description += ", shown as a smaller copy of {}×{}. Crop it to see more".format(
            *image_size(data)
        )
    return Image(media_type, base64.b64encode(data).decode(), name), description


def _smaller(data: bytes, *, is_photo: bool) -> tuple[str, bytes]:
    from PIL import Image as Pillow
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(Pillow.open(io.BytesIO(data)))
    if picture.mode == "I;16":
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_SCALED_SIDE, _SCALED_SIDE))
    if not is_photo:
        picture.save(saved := io.BytesIO(), "PNG", compress_level=3)
        if saved.tell() <= MAX_IMAGE_BYTES:
            return "image/png", saved.getvalue()
    # JPEG has no transparency, and would turn it black.
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    while True:
        flat.save(saved := io.BytesIO(), "JPEG", quality=85)
        if saved.tell() <= MAX_IMAGE_BYTES:
            return "image/jpeg", saved.getvalue()
        flat = ImageOps.scale(flat, 0.8)
