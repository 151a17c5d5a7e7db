"""How full the context window is, and with what."""

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from muxdesk.base.amounts import format_tokens
from muxdesk.conversation.usage import ContextReport
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.labels import Figure, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.painting import fill_rounded

# A field of the report, its label, and its place in the theme's terminal palette.
_SHARES = (
    ("system", "System prompt", 8),
    ("tools", "Tools", 6),
    ("chat", "Chat", 4),
    ("tool_output", "Tool output", 3),
    ("reasoning", "Reasoning", 5),
)


class _ShareBar(QWidget):
    """Coloured shares of a whole, side by side, and perhaps a tick at a limit."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._shares: list[tuple[float, int]] = []
        self._tick: float | None = None

    def show_shares(self, shares: list[tuple[float, int]], tick: float | None) -> None:
        self._shares, self._tick = shares, tick
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(100, current_theme().px(14))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        track = QRectF(self.rect()).adjusted(0, 3, 0, -3)
        outline = QPainterPath()
        outline.addRoundedRect(track, track.height() / 2, track.height() / 2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, theme.colours.pressed)
            left = 0.0
            for share, colour in self._shares:
                width = max(share * track.width(), 2) if share else 0
                stretch = QPainterPath()
                stretch.addRect(left, 0, width, self.height())
                painter.fillPath(outline.intersected(stretch), theme.ansi[colour])
                left += width
            if self._tick is not None:
                x = round(self._tick * track.width())
                painter.fillRect(x, 0, 1, self.height(), theme.colours.text_faint)


class _Swatch(QWidget):
    def __init__(self, colour: int) -> None:
        super().__init__()
        self._colour = colour
        self.setFixedSize(8, 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            fill_rounded(painter, self.rect(), current_theme().ansi[self._colour], 2)


class Meter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._tokens, self._window = Label("", "title"), Label("", "muted")
        self._percent = Label("", "muted")
        self._bar = _ShareBar("Context meter")
        self._note = Label("", "small", wrap=True)
        self._figures = {field: (Figure(label), Figure("", "small")) for field, label, _ in _SHARES}
        legend = QGridLayout()
        legend.setHorizontalSpacing(Space.S)
        legend.setVerticalSpacing(6)
        legend.setColumnStretch(1, 1)
        legend.setColumnMinimumWidth(3, 36)
        for line, (field, label, colour) in enumerate(_SHARES):
            for place, cell in enumerate((_Swatch(colour), Label(label), *self._figures[field])):
                legend.addWidget(cell, line, place)
        for beside in (self._window, self._percent):
            # On the baseline of the large figure.
            beside.setContentsMargins(0, current_theme().px(5), 0, 0)
        top = row(self._tokens, self._window, STRETCH, self._percent, spacing=6)
        self.setLayout(column(top, self._bar, self._note, Space.XS, legend, spacing=6))

    def show_report(self, report: ContextReport, compacts_at: int | None) -> None:
        """`compacts_at` is a percentage, or None if compaction is not automatic."""
        self._tokens.setText(format_tokens(report.tokens))
        self._window.setText(f"of {format_tokens(report.window)} tokens")
        self._percent.setText(_percent(report.tokens, report.window))
        whole = max(report.window, report.tokens, 1)
        shares = [(getattr(report, field) / whole, colour) for field, _, colour in _SHARES]
        self._bar.show_shares(shares, None if compacts_at is None else compacts_at / 100)
        self._bar.setAccessibleDescription(f"{report.tokens:,} of {report.window:,} tokens")
        source = "From the provider's last count." if report.reported else "An estimate."
        limit = f"Compacts at {compacts_at}%." if compacts_at else "Automatic compaction is off."
        self._note.setText(f"{source} {limit}")
        for field, (tokens, share) in self._figures.items():
            tokens.setText(f"{getattr(report, field):,}")
            share.setText(_percent(getattr(report, field), report.tokens))


def _percent(part: int, whole: int) -> str:
    share = part / max(whole, 1)
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
