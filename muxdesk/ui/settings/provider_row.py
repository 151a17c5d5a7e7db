"""One provider: a line that says whether it is ready, and opens into its form."""

from functools import cached_property

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from muxdesk.protocol.providers import ProviderStatus
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.provider_form import ProviderForm
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.flat_choice import FlatChoice
from muxdesk.ui.widgets.layout import column
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

_KEY_SOURCES = {
    "environment": "Key from the environment",
    "keyring": "Key in the keyring",
    "run": "Key for this run",
}


def _readiness(status: ProviderStatus) -> str:
    if status.usable:
        state = "Ready" if status.answered else "Not tested"
        return f"{_KEY_SOURCES[status.key_source]} · {state}" if status.key_source else state
    return "Needs a key" if status.configured else "Not set up"


class _Header(FlatChoice):
    status: ProviderStatus

    def sizeHint(self) -> QSize:
        return QSize(0, current_theme().px(42))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, status = current_theme(), self.status
        inner = self.rect().toRectF().adjusted(4, 3, -4, -2)
        with QPainter(self) as painter:
            if self.underMouse():
                fill_rounded(painter, inner, "hover")
            self.paint_ring(painter, inner)
            box = self.rect().adjusted(Space.L, 0, -Space.M, 0)
            chevron = box.adjusted(box.width() - theme.px(16), 0, 0, 0)
            paint_icon(painter, f"chevron-{'up' if self.isChecked() else 'down'}", chevron, size=14)
            box.setRight(chevron.left() - Space.S)
            tone = "success" if status.usable and status.answered else "text_faint"
            used = draw_line(painter, box, _readiness(status), "small", tone, right=True)
            box.setRight(box.right() - used - Space.L)
            box.setLeft(box.left() + draw_line(painter, box, status.title, "strong") + Space.M)
            address = status.base_url.partition("://")[2].partition("/")[0]
            draw_line(painter, box, address, "small", "text_faint")


class ProviderRow(QWidget):
    def __init__(self, live: LiveSettings, status: ProviderStatus) -> None:
        super().__init__()
        self._live = live
        self.header = _Header(status.title, exclusive=False)
        self._column = column(self.header, spacing=0)
        self.setLayout(self._column)
        self.header.toggled.connect(self._on_toggled)
        self.show_status(status)

    @cached_property
    def _form(self) -> ProviderForm:
        form = ProviderForm(self._live, self.header.status.name)
        self._column.addWidget(form)
        return form

    def show_status(self, status: ProviderStatus) -> None:
        self.header.status = status
        self.header.setAccessibleDescription(_readiness(status))
        self.header.update()
        if self.header.isChecked():
            self._form.show_status(status)

    def _on_toggled(self, is_open: bool) -> None:
        self._form.show_status(self.header.status)
        self._form.setVisible(is_open)
