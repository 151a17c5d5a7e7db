"""The process that draws one SVG. Qt runs no scripts, but would read the files that it names."""

import base64
import binascii
import re
import sys

from lxml import etree  # type: ignore[import-untyped]
from PySide6.QtCore import QBuffer, QSize, Qt
from PySide6.QtGui import QGuiApplication, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.viewing import raster_format

_EMBEDDED = re.compile(r"\s*data:[^,]*;base64,(.*)", re.DOTALL)


def draw(most_side: str) -> bytes:
    """A line with its own width and height, and then a PNG."""
    application = QGuiApplication(["muxdesk", "-platform", "offscreen"])
    renderer = QSvgRenderer(_self_contained(sys.stdin.buffer.read()))
    own, side = renderer.defaultSize(), int(most_side)
    if not renderer.isValid() or own.isEmpty():
        raise MuxdeskError("It is not an SVG picture that can be drawn.")
    size = own.scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))
    image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    with QPainter(image) as painter:
        renderer.render(painter)
    image.save(png := QBuffer(application), "PNG", 90)  # type: ignore[call-overload]
    return f"{own.width()} {own.height()}\n".encode() + bytes(png.data().data())


def _self_contained(source: bytes) -> bytes:
    """It keeps only references to its own parts, and to the bitmaps that it embeds."""
    parser = etree.XMLParser(resolve_entities="internal", remove_pis=True, huge_tree=True)
    try:
        root = etree.fromstring(source.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise MuxdeskError(f"It is not valid SVG: {error.msg}.") from error
    for element in root.iter(etree.Element):
        is_image = etree.QName(element).localname.lower() in ("image", "feimage")
        for name, value in element.items():
            if name.endswith("href") and (is_image or not value.startswith("#")):
                element.set(name, _bitmap(value))
    return bytes(etree.tostring(root))


def _bitmap(address: str) -> str:
    try:
        data = base64.b64decode(found[1]) if (found := _EMBEDDED.match(address)) else b""
    except (binascii.Error, ValueError):
        return ""
    kind = raster_format(data)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}" if kind else ""
