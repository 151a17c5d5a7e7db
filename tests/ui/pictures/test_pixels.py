import base64

import pytest
from PySide6.QtCore import QSize

from muxdesk.base import children
from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.pictures.pixels import decode
from tests.support.pictures import colours_in, make_png, make_svg

MOST = QSize(200, 200)


def embedded(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def test_an_svg_reads_no_file_and_fetches_nothing(qapp, tmp_path, server):
    (secret := tmp_path / "secret.png").write_bytes(make_png(4, 4, "ff0000"))
    (sheet := tmp_path / "a.css").write_text("rect { fill: #ff0000 }")

    def image(address, name="xlink:href", width=40):
        return f'<image {name}="{address}" width="{width}" height="20"/>'

    addresses = (secret, f"file://{secret}", f"{server.url}/a", embedded(make_svg(image(secret))))
    body = "".join(image(each, name) for each in addresses for name in ("href", "xlink:href"))
    own = image(embedded(make_png(4, 4, "00ff00")), width=10)
    svg = make_svg(
        f'<rect width="40" height="20" fill="&blue;"/><script>fetch("{server.url}")</script>'
        f"{body}{own}",
        f'<?xml-stylesheet type="text/css" href="{sheet}"?>'
        '<!DOCTYPE svg [<!ENTITY blue "#0000ff">]>',
    )
    pixels = decode(svg, "a.svg", MOST)
    assert pixels.size == QSize(40, 20)
    assert colours_in(pixels.image) == {"0000ff", "00ff00"} and not server.requests


def test_svg_bombs_and_entities_from_files_are_refused(qapp, tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("words")
    laughs = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
    for entities in (f'<!ENTITY a10 SYSTEM "{secret}">', f'<!ENTITY a0 "ha">{laughs}'):
        with pytest.raises(MuxdeskError, match="not valid SVG"):
            decode(make_svg("<text>&a10;</text>", f"<!DOCTYPE svg [{entities}]>"), "a.svg", MOST)
    monkeypatch.setattr(children, "DRAWING_SECS", 0.001)
    with pytest.raises(MuxdeskError, match="takes more than"):
        decode(make_svg("<rect/>" * 10_000), "a.svg", MOST)


@pytest.mark.parametrize("data", [b"", make_svg(""), make_png(9, 9)[:20]])
def test_a_name_does_not_make_a_picture(qapp, data):
    with pytest.raises(MuxdeskError):
        decode(data, "a.png", MOST)
