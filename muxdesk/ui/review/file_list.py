"""The files of a review, under their folders."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractListModel, QSize, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.review.section import Section
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import NO_PARENT, Index
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

_MARKS = {
    "added": ("A", "diff_added"),
    "deleted": ("D", "diff_removed"),
    "renamed": ("R", "accent_text"),
    "modified": ("M", "warning"),
}


class _Model(QAbstractListModel):
    # A folder's name, or a file in it.
    items: Sequence[str | Section] = ()

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        item = self.items[index.row()]
        name = item if isinstance(item, str) else item.entry.name
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(reveal(name).text)
        return reveal(name).text if role == Qt.ItemDataRole.DisplayRole else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        is_folder = isinstance(self.items[index.row()], str)
        return Qt.ItemFlag.NoItemFlags if is_folder else super().flags(index)


class _Delegate(QStyledItemDelegate):
    def __init__(self, model: _Model) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, style: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, current_theme().px(26))

    def paint(self, painter: QPainter, style: QStyleOptionViewItem, index: Index) -> None:
        theme, item = current_theme(), self._model.items[index.row()]
        line = style.rect.adjusted(theme.px(Space.S), 0, -theme.px(Space.S), 0)
        if isinstance(item, str):
            painter.setFont(theme.font("small"))
            elide = Qt.TextElideMode.ElideLeft
            name = painter.fontMetrics().elidedText(reveal(item).text, elide, line.width())
            draw_line(painter, line.adjusted(0, theme.px(4), 1, 0), name, "small", "text_faint")
            return
        if style.state & QStyle.StateFlag.State_Selected:
            has_focus = style.state & QStyle.StateFlag.State_HasFocus
            fill_rounded(painter, style.rect, "accent_soft" if has_focus else "pressed")
        elif style.state & QStyle.StateFlag.State_MouseOver:
            fill_rounded(painter, style.rect, "hover")
        entry, (letter, colour) = item.entry, _MARKS[item.entry.kind]
        draw_line(painter, line, letter, "caption", "text_faint" if entry.undone else colour)
        line.setLeft(line.left() + theme.px(18))
        counts = "undone" if entry.undone else counts_of(item)
        used = draw_line(painter, line, counts, "caption", "text_faint", right=True)
        line.setRight(line.right() - used - theme.px(Space.S))
        name = reveal(entry.name.rpartition("/")[2]).text
        draw_line(painter, line, name, "ui", "text_faint" if entry.undone else "text")


class FileList(QListView):
    # The index of the section.
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self._sections: Sequence[Section] = ()
        self._following = False
        self.setAccessibleName("Changed files")
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self._model))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setViewportMargins(6, 6, 6, 6)
        self.clicked.connect(self._choose)
        self.selectionModel().selectionChanged.connect(lambda: self._choose(self.currentIndex()))

    def show_sections(self, sections: Sequence[Section]) -> None:
        if sections != self._sections:
            items: list[str | Section] = []
            last = ""
            for section in sections:
                if (folder := section.entry.name.rpartition("/")[0]) != last:
                    items.append(last := folder)
                items.append(section)
            self._model.beginResetModel()
            self._model.items, self._sections = items, sections
            self._model.endResetModel()
        self.viewport().update()

    def follow(self, section: Section) -> None:
        """Marks the file that is being read."""
        if section in self._sections:
            self._following = True
            self.setCurrentIndex(self._model.index(self._model.items.index(section)))
            self._following = False

    def _choose(self, index: Index) -> None:
        item = self._model.items[index.row()] if index.isValid() else ""
        if isinstance(item, Section) and not self._following:
            self.chosen.emit(self._sections.index(item))
            # Near the end, the view cannot put it at the top.
            self.follow(item)


def counts_of(*sections: Section) -> str:
    diffs = [each.diff for each in sections if each.diff]
    added, removed = sum(each.added for each in diffs), sum(each.removed for each in diffs)
    return " ".join(f"{sign}{count:,}" for sign, count in (("+", added), ("−", removed)) if count)
