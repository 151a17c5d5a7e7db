"""Shows what an undo would do to each file, and does it for those that the user leaves ticked."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.changes import UndoOutcome, UndoPreview, UndoSelection
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.review.notes import Notes
from muxdesk.ui.review.section import Section
from muxdesk.ui.review.view import DiffView
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toggle import Toggle

_WIDTH = 820
_MEASURED_ROWS = 60
_MOST_UNFOLDED = 3
_HINT = "This is what would happen. Later edits are kept, and what is replaced goes to the trash."
_MAYBE_HINT = "Changed while the chat was working, but possibly not by the chat."
_REWIND_HINT = (
    "The messages that you are replacing changed these files. Rewinding takes those changes back, "
    "as shown, and keeps edits made since."
)


def offer_undo(bridge: Bridge, session_id: str, selection: UndoSelection, host: QWidget) -> None:
    def show(preview: UndoPreview) -> None:
        if preview.outcomes:
            UndoDialog(bridge, session_id, preview, host).open()
        else:
            nothing = f"There is nothing left to {'redo' if selection.redo else 'undo'} there."
            bridge.alert(" ".join([nothing, *preview.notes[:1]]))

    bridge.run(bridge.service.changes.preview(session_id, selection), show, owner=host)


class UndoDialog(Popup):
    """With `go_on`, it is the question before an edit or a retry, which follows either answer."""

    def __init__(
        self,
        bridge: Bridge,
        session_id: str,
        preview: UndoPreview,
        host: QWidget,
        go_on: Callable[[], object] | None = None,
    ) -> None:
        content = column(spacing=0)
        super().__init__(host.window(), content, _WIDTH)
        self._bridge, self._session_id, self._preview = bridge, session_id, preview
        self._go_on = go_on
        self._verb = "Rewind" if go_on else "Redo" if preview.selection.redo else "Undo"
        self._sections = [_section(each, len(preview.outcomes)) for each in preview.outcomes]
        self._view = DiffView("Preview", preview=True)
        self._problem = Label(role="danger", wrap=True, selectable=True)
        self._confirm = Button(self._verb, "default" if go_on else "primary")
        keep, cancel = Button("Keep the files", "primary"), Button("Cancel", "ghost")
        notes = Notes()
        what = "this hunk" if preview.selection.hunks else "these changes"
        title = Label("Rewind the files too?" if go_on else f"{self._verb} {what}?", "heading")
        hint = Label(_REWIND_HINT if go_on else _HINT, "small", wrap=True)
        content.addLayout(column(title, hint, spacing=Space.XS, margins=(Space.L, Space.M)))
        for widget in (notes, Divider(), self._view, Divider()):
            content.addWidget(widget)
        buttons = row(STRETCH, cancel, self._confirm, keep)
        self._maybe = [each for each in self._sections if each.shared and not each.conflict]
        self._with_shared = Toggle("Include what may be yours")
        group = self._maybe_group()
        content.addLayout(column(group, self._problem, buttons, margins=(Space.L, Space.M)))
        notes.show_notes(preview.notes)
        keep.setVisible(go_on is not None)
        self._problem.hide()
        self._view.show_sections(self._sections, self._sections)
        self._view.ticks_changed.connect(self._count)
        group.setVisible(bool(self._maybe))
        self._with_shared.toggled.connect(self._tick_group)
        self._confirm.clicked.connect(self._apply)
        keep.clicked.connect(self._finish)
        cancel.clicked.connect(self.dismiss)
        self._count()
        # Enter, pressed once too often in the message's editor, must not change files.
        self.setFocusProxy(keep if go_on else self._confirm if self._chosen() else cancel)

    def place(self) -> None:
        view, px = self._view, current_theme().px
        view.canvas.width = self.card.width() - px(12)
        rows = range(min(view.row_count, _MEASURED_ROWS))
        wanted = sum(view.height_of(view.place_of(index)) for index in rows)
        # A folded file needs room to be read in, once it is opened.
        wanted = max(wanted, px(260) if any(each.is_folded for each in self._sections) else 0)
        view.setFixedHeight(wanted)
        super().place()
        room = self.height() - 2 * px(Space.XL)
        view.setFixedHeight(max(wanted - max(self.card.height() - room, 0), min(wanted, px(80))))
        super().place()
        self.card.move(self.card.x(), min(self.card.y(), (self.height() - self.card.height()) // 2))

    def _maybe_group(self) -> QWidget:
        files = format_count(len(self._maybe), "file")
        title = Label(f"{self._verb} the changes to {files} that may be yours", wrap=True)
        words = column(title, Label(_MAYBE_HINT, "small", wrap=True), spacing=0)
        line = row(self._with_shared, words, spacing=Space.M)
        line.setStretchFactor(words, 1)
        group = QWidget()
        group.setLayout(line)
        return group

    def _tick_group(self, ticked: bool) -> None:
        """Its files get ticks of their own only once it is chosen."""
        for section in self._maybe:
            section.ticked = ticked or None
        self._view.viewport().update()
        self._count()

    def _chosen(self) -> list[UndoOutcome]:
        return [
            each
            for each, shown in zip(self._preview.outcomes, self._sections, strict=True)
            if not each.conflict and (shown.ticked if each.shared else shown.ticked is not False)
        ]

    def _count(self) -> None:
        count = len({each.diff.entry.path for each in self._chosen()})
        whole = "hunk" if self._preview.selection.hunks else format_count(count, "file")
        self._confirm.set_text(f"{self._verb} {whole}" if count else self._verb)
        self._confirm.setEnabled(count > 0)

    def _apply(self) -> None:
        # A disabled button would hand the focus on, and out of the dialog.
        self._view.setFocus()
        self._confirm.setEnabled(False)
        work = self._bridge.service.changes.undo(
            self._session_id, self._preview.only(self._chosen())
        )
        self._bridge.run(work, lambda _: self._finish(), self._on_refused, owner=self)

    def _finish(self) -> None:
        self.dismiss()
        if self._go_on is not None:
            self._go_on()

    def _on_refused(self, error: MuxdeskError) -> None:
        self._problem.setText(str(error))
        self._problem.show()
        self._count()
        self.place()


def _section(outcome: UndoOutcome, among: int) -> Section:
    section = Section(outcome.diff.entry, replace(outcome.diff, state="current"))
    section.conflict, section.shared = outcome.conflict, outcome.shared
    section.is_outcome = True
    # Among many files, which ones are touched matters first.
    section.folded = (
        bool(outcome.conflict) or (outcome.shared and among > 1) or among > _MOST_UNFOLDED or None
    )
    if not (outcome.conflict or outcome.shared) and among > 1:
        section.ticked = True
    return section
