"""The kinds of line that the model did not get, as it was told them."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.conversation.omissions import Omission
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.layout import clear_layout, column

_FIRST_KINDS = 3


class OmittedKinds(QWidget):
    # The template of the kind that was clicked.
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._omissions: Sequence[Omission] = ()
        self._rows = column(spacing=0)
        self.setLayout(self._rows)
        self.setAccessibleName("Omitted lines by kind")
        self.hide()

    def show_omissions(self, omissions: Sequence[Omission]) -> None:
        if omissions != self._omissions:
            self._omissions = omissions
            self._fill(is_folded=len(omissions) > _FIRST_KINDS + 1)
        self.setVisible(bool(omissions))

    def _fill(self, is_folded: bool) -> None:
        clear_layout(self._rows)
        for each in self._omissions[: _FIRST_KINDS if is_folded else None]:
            if each.template:
                chip = self._add(f"{each.count:,} more like {each.template}", "search")
                chip.setToolTip(plain_tooltip(f"{each.template}\n\nClick to step through them."))
                chip.clicked.connect(lambda _=False, kind=each.template: self.chosen.emit(kind))
            else:
                self._add(f"{each.count:,} more {each.remainder}", "more").setEnabled(False)
        if len(self._omissions) > _FIRST_KINDS + 1:
            words = "Show all that was omitted" if is_folded else "Show less"
            fold = self._add(words, "chevron-right" if is_folded else "chevron-down")
            fold.clicked.connect(lambda: self._fill(not is_folded))

    def _add(self, words: str, icon: str) -> Chip:
        chip = Chip(words, icon)
        chip.show_text(words)
        chip.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        chip.setFixedHeight(chip.sizeHint().height() * 4 // 5)
        self._rows.addWidget(chip)
        return chip
