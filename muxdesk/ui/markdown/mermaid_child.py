"""The process that draws one diagram. It prints its width and a PNG, or why it could not."""

import json
import re
import signal
import sys

_MAX_PIXELS, _MAX_SIDE = 12_000_000, 16_000


def main() -> int:
    source, scale, seconds = json.load(sys.stdin)
    # The kernel ends it even inside native code, and even if the window has gone.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        width, png = _draw(source, scale)
    except ValueError as error:
        sys.stdout.buffer.write(" ".join(str(error).split())[:300].encode(errors="replace"))
        return 1
    sys.stdout.buffer.write(f"{width}\n".encode() + png)
    return 0


def _draw(source: str, scale: float) -> tuple[float, bytes]:
    import mmdr

    diagram = mmdr.render(source)
    svg = diagram.svg()
    if re.search(r"<image[^>]*href", svg):
        raise ValueError("it names an image, and those are not loaded")
    box = re.search(r'viewBox="\S+ \S+ (\S+) ([^"]+)"', svg)
    width, height = (float(box[1]), float(box[2])) if box else (0, 0)
    if not (width >= 1 and height >= 1):
        raise ValueError("it is empty")
    fitting = min((_MAX_PIXELS / width / height) ** 0.5, _MAX_SIDE / max(width, height))
    if fitting < 0.5:
        raise ValueError("it is too large to be legible")
    return width, diagram.png(width=width * min(scale, fitting))


if __name__ == "__main__":
    sys.exit(main())
