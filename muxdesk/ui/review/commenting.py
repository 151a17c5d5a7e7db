"""The comments of a diff view, and the editor that sits in the one being written."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QRect, Signal

from muxdesk.protocol.comments import Comment
from muxdesk.ui.review.scroller import RowAddress, Scroller
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.transcript.editor import MessageEditor


class Commenting(QObject):
    # With the paths whose rows must be made again.
    moved = Signal(object)
    edited = Signal()

    def __init__(self, view: Scroller) -> None:
        super().__init__(view)
        self._view = view
        # With the new one that is being written, which has no text yet.
        self.placed: list[Comment] = []
        self.editing: Comment | None = None
        self._editor: MessageEditor | None = None
        view.scrolled.connect(self._place_editor)

    @property
    def written(self) -> list[Comment]:
        return [each for each in self.placed if each.text]

    @property
    def editor_height(self) -> int:
        return self._editor.fit(0) + current_theme().px(44) if self._editor else 0

    def set_comments(self, comments: list[Comment]) -> None:
        paths = {each.path for each in {*self.placed} ^ {*comments}}
        self.placed = comments
        if self._editor is not None and self.editing not in comments:
            self._close_editor(self._editor)
        self.moved.emit(paths)

    def edit(self, comment: Comment) -> None:
        self.finish()
        if comment.id not in (each.id for each in self.placed):
            self.set_comments([*self.placed, comment])
        self.editing = next(each for each in self.placed if each.id == comment.id)
        editor = self._editor = MessageEditor(
            self.editing.text,
            "Comment text",
            "Save comment",
            self._view.viewport(),
            enter_submits=True,
        )
        editor.submitted.connect(self._save)
        editor.cancelled.connect(partial(self._save, self.editing.text))
        editor.grown.connect(self._show_editor)
        self._show_editor()
        editor.show()
        editor.setFocus()

    def delete(self, comment: Comment) -> None:
        self.set_comments([each for each in self.placed if each != comment])
        self.edited.emit()

    def finish(self) -> None:
        """Keeps what is being typed."""
        if self._editor is not None:
            self._save(self._editor.text)

    def _save(self, text: str) -> None:
        if self._editor is not None:
            old = self.editing
            self._close_editor(self._editor)
            edited = (replace(c, text=text.strip()) if c == old else c for c in self.placed)
            self.set_comments([each for each in edited if each.text])
            self.edited.emit()

    def _show_editor(self) -> None:
        for index, section in enumerate(self._view.sections):
            if (
                self.editing
                and section.entry.path == self.editing.path
                and self.editing in section.rows
            ):
                self._view.bring_into_view(RowAddress(index, section.rows.index(self.editing)))

    def _place_editor(self) -> None:
        if self._editor is not None and self.editing is not None:
            view, px = self._view, current_theme().px
            bands = (band for place, band in view.in_view() if view.row_at(place) == self.editing)
            # Hiding it would take its focus away.
            card = view.canvas.comment_card(
                next(bands, QRect(0, -1000, view.canvas.width, 200)), self.editing
            )
            self._editor.setGeometry(card.adjusted(px(10), px(29), -px(Space.S), -px(Space.S)))

    def _close_editor(self, editor: MessageEditor) -> None:
        self._editor = self.editing = None
        if editor.isAncestorOf(self._view.window().focusWidget() or self._view):
            self._view.setFocus()
        editor.hide()
        editor.deleteLater()
