import base64

import pytest
from PySide6.QtCore import QBuffer, QIODevice, QObject, Qt, QUrl, Slot
from PySide6.QtGui import QColor, QDesktopServices, QGuiApplication, QImage
from PySide6.QtTest import QTest

from muxdesk.conversation.parts import Attachment, Image, Reasoning
from muxdesk.ui.transcript.blocks import markdown
from tests.support.transcript import click_control, control_names, rect_of, visible_text, wheel
from tests.support.transcript_chat import reply, user

MAGENTA = QColor("#ff00ff")


def png():
    image, buffer = QImage(900, 600, QImage.Format.Format_RGB32), QBuffer()
    image.fill(MAGENTA)
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")
    return buffer.data().data()


def colours(chat, rect=None):
    """Of every pixel in `rect`, or of a grid over the whole view."""
    image, step = chat.surface.grab().toImage(), 1 if rect else 7
    rect = rect.toRect() if rect else image.rect()
    xs, ys = range(rect.left(), rect.right(), step), range(rect.top(), rect.bottom(), step)
    return {image.pixel(x, y) for x in xs for y in ys}


def nearest(chat, text, candidates):
    """Which of these colours the strongest ink in `text` is closest to."""
    pixels = [QColor(each).getRgb() for each in colours(chat, rect_of(chat.view, text))]
    ink = min(pixels, key=sum)

    def distance(name):
        return sum((a - b) ** 2 for a, b in zip(candidates[name].getRgb(), ink, strict=True))

    return min(candidates, key=distance)


@pytest.fixture
def opened_urls():
    class Browser(QObject):
        @Slot(QUrl)
        def open(self, url):
            urls.append(url.toString())

    urls, browser, schemes = [], Browser(), ("https", "mailto", "file")
    for scheme in schemes:
        QDesktopServices.setUrlHandler(scheme, browser, "open")
    yield urls
    for scheme in schemes:
        QDesktopServices.unsetUrlHandler(scheme)


def test_replies_are_markdown_and_user_text_is_as_typed(chat):
    source = "# T\n  **b** <b>x</b>\n\n|h|i|\n|-|-|\n|1|`2`|"
    chat.open([user(source), reply(source)])
    text = visible_text(chat.view)
    assert source.replace("`", "") in text
    assert "T\nb <b>x</b>\nh\ti\n1\t2" in text


def test_code_and_diffs_are_coloured_and_code_copies_exactly(chat, theme):
    code = "while True:\n\tname = 'é😀'"
    chat.open([reply(f"```diff\n+plus\n-minus\n```\n```python\n{code}\n```")])
    inks = {
        "text": theme.colours.text,
        "keyword": theme.syntax["keyword"],
        "added": theme.colours.diff_added,
        "removed": theme.colours.diff_removed,
    }
    seen = [nearest(chat, word, inks) for word in ("while", "name", "plus", "minus")]
    assert seen == ["keyword", "text", "added", "removed"]
    click_control(chat.view, "Copy code")
    assert QGuiApplication.clipboard().text() == code


def test_only_web_and_mail_links_open(chat, opened_urls, tmp_path):
    chat.open([reply(f"😀 [web](https://a.example) [disk](file://{tmp_path}) <me@a.example>")])
    for label in ("web", "disk", "me@"):
        point = rect_of(chat.view, label).center().toPoint()
        QTest.mouseClick(chat.surface, Qt.MouseButton.LeftButton, pos=point)
    assert opened_urls == ["https://a.example", "mailto:me@a.example"]


def test_an_attached_image_is_shown_and_one_from_outside_or_in_html_is_not(chat, tmp_path, home):
    for folder in (tmp_path, home.data):
        (folder / "a.png").write_bytes(png())
    data = base64.b64encode(png()).decode()
    chat.open([reply(f"![a]({home.data}/a.png) <img src='{tmp_path}/a.png'>")])
    assert MAGENTA.rgb() not in colours(chat)
    assert "[image: a]" in visible_text(chat.view)

    chat.open([user("see", Image("image/png", data, "a.png"))])
    assert MAGENTA.rgb() in colours(chat)
    small = rect_of(chat.view, "see").top()
    click_control(chat.view, "Enlarge a.png")
    assert rect_of(chat.view, "see").top() > 2 * small


@pytest.mark.parametrize("data", ["not base64!", "AAAA", "é"])
def test_a_damaged_image_does_not_hide_its_message(chat, data):
    chat.open([user("still here", Image("image/png", data))])
    assert "still here" in visible_text(chat.view)
    assert not any("Enlarge" in name for name in control_names(chat.view))


def test_reasoning_attachments_and_long_pastes_open_on_demand(chat):
    paste = "\n".join(f"row {number}" for number in range(30))
    attached = Attachment("a.py", "attached = 1\n")
    chat.view.resize(820, 1200)
    chat.open([user(paste, attached), reply(Reasoning("First.\n\nLater thought"), "Done")])
    for control, hidden in [
        ("Expand reasoning", "Later thought"),
        ("Expand a.py", "attached = 1"),
        ("Show all", "row 29"),
    ]:
        assert hidden not in visible_text(chat.view)
        click_control(chat.view, control)
        assert hidden in visible_text(chat.view)


def test_prose_keeps_a_readable_width_and_right_to_left_text_starts_on_the_right(chat):
    chat.view.resize(1900, 600)
    chat.open([reply("left\n\nשלום עולם")])
    left, right = rect_of(chat.view, "left").left(), rect_of(chat.view, "שלום").right()
    assert (round(left), round(right)) == (570, 1330)


@pytest.mark.parametrize(
    "source",
    [
        "[" * 30_000,
        "[a](" * 8000,
        "*a **b " * 4000,
        "> " * 10_000,
        "x" * 100_000,
        "\0\x1b[31m\u202e" * 100,
        "|a" * 300 + "\n" + "|-" * 300 + "\n" + "b\n" * 300,
        "```c\n" + " " * 50_000 + "x\n```",
    ],
    ids=lambda source: repr(source[:6]),
)
def test_pathological_markdown_is_shown_to_its_end(chat, source):
    chat.open([reply(f"{source}\n\nThe end")])
    assert "The end" in visible_text(chat.view)
    wheel(chat.view, -10)
    chat.settle()
    assert chat.surface.viewport.placed


def test_text_past_the_size_limit_is_shown_as_typed(chat, monkeypatch):
    monkeypatch.setattr(markdown, "MAX_LINES", 3)
    chat.open([reply("**a**\n\n**b**\n\n**c**")])
    assert visible_text(chat.view).split()[:3] == ["a", "b", "**c**"]
