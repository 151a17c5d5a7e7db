"""A list of things to choose from, as every popup and completion draws it."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QPainter
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from muxdesk.base.records import record
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

Index = QModelIndex | QPersistentModelIndex
NO_PARENT = QModelIndex()
_STEPS: dict[int, int] = {
    Qt.Key.Key_Down: 1,
    Qt.Key.Key_Up: -1,
    Qt.Key.Key_PageDown: 8,
    Qt.Key.Key_PageUp: -8,
}


@record
class Option:
    value: str
    label: str
    # Faint and right-aligned, such as a shortcut.
    detail: str = ""
    # Wrapped under the label.
    about: str = ""
    icon: str | None = None
    checked: bool = False
    enabled: bool = True


def match_options(options: Iterable[Option], query: str) -> list[Option]:
    """Those that hold every word of the query, with matches at the label's start first."""
    words = query.casefold().split()
    found = [
        option
        for option in options
        if all(word in f"{option.label} {option.detail}".casefold() for word in words)
    ]
    return sorted(found, key=lambda each: not each.label.casefold().startswith(" ".join(words)))


class _Model(QAbstractListModel):
    options: Sequence[Option] = ()

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.options)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        return self.options[index.row()].label if role == Qt.ItemDataRole.DisplayRole else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "OptionList") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, style: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, self._view.height_of(self._view.options[index.row()]))

    def paint(self, painter: QPainter, style: QStyleOptionViewItem, index: Index) -> None:
        theme, option = current_theme(), self._view.options[index.row()]
        if index == self._view.currentIndex():
            fill_rounded(painter, style.rect, "pressed")
        line = style.rect.adjusted(theme.px(Space.S), 0, -theme.px(Space.S), 0)
        line.setHeight(theme.px(30))
        tone = "text" if option.enabled else "text_faint"
        if option.icon:
            box = line.adjusted(0, 0, theme.px(16) - line.width(), 0)
            paint_icon(painter, option.icon, box, "text_muted" if option.enabled else tone)
            line.setLeft(line.left() + theme.px(Space.XL))
        if option.about:
            painter.setFont(theme.font("small"))
            painter.setPen(theme.colours.text_faint)
            below = style.rect.adjusted(line.left() - style.rect.left(), theme.px(25), 0, 0)
            below.setRight(line.right())
            painter.drawText(below, Qt.TextFlag.TextWordWrap, option.about)
        if option.checked:
            box = line.adjusted(line.width() - theme.px(16), 0, 0, 0)
            paint_icon(painter, "check", box, "accent_text", 14)
            line.setRight(box.left() - theme.px(Space.S))
        used = draw_line(painter, line, option.label, "ui", tone)
        line.setLeft(line.left() + used + theme.px(Space.M))
        draw_line(painter, line, option.detail, "small", "text_faint", right=True)


class OptionList(QListView):
    """It never holds the focus: whatever does passes keys to `navigate`."""

    chosen = Signal(str)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self.text_width = 0
        self.setAccessibleName(name)
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMouseTracking(True)
        self.entered.connect(self.setCurrentIndex)
        self.clicked.connect(self._choose)

    @property
    def options(self) -> Sequence[Option]:
        return self._model.options

    @property
    def highlighted(self) -> str | None:
        index = self.currentIndex()
        return self.options[index.row()].value if index.isValid() else None

    def highlight(self, value: str | None) -> None:
        for row, option in enumerate(self.options):
            if option.value == value:
                self.setCurrentIndex(self._model.index(row))

    def show_options(self, options: Sequence[Option], width: int, current: int = 0) -> None:
        """It becomes as tall as its rows, up to ten plain ones."""
        self.text_width = width - current_theme().px(Space.XL + Space.L)
        self.setUniformItemSizes(not any(option.about for option in options))
        self._model.beginResetModel()
        self._model.options = options
        self._model.endResetModel()
        self.setFixedHeight(min(sum(map(self.height_of, options[:11])), current_theme().px(315)))
        self.setCurrentIndex(self._model.index(current))

    def height_of(self, option: Option) -> int:
        theme = current_theme()
        if not option.about:
            return theme.px(30)
        metrics = QFontMetrics(theme.font("small"))
        about = metrics.boundingRect(
            0, 0, self.text_width, 0, Qt.TextFlag.TextWordWrap, option.about
        )
        return theme.px(32) + about.height()

    def navigate(self, event: QKeyEvent) -> bool:
        """True if the key moved through the list or chose from it."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            self._choose(self.currentIndex())
            return True
        if (step := _STEPS.get(event.key())) is None:
            return False
        if count := len(self.options):
            wanted = self.currentIndex().row() + step
            row = wanted % count if abs(step) == 1 else max(0, min(count - 1, wanted))
            self.setCurrentIndex(self._model.index(row))
        return True

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid() and self.options[index.row()].enabled:
            self.chosen.emit(self.options[index.row()].value)
