"""A text with too many lines for the code view, or too long ones, in the log's view."""

from muxdesk.protocol.viewing import ViewedFile
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.sources import LogRows
from muxdesk.ui.inspector.log.text_panel import TextPanel, text_document
from muxdesk.ui.widgets.labels import ElidedLabel


class LargeText(TextPanel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge, "Large file")
        self._rows: LogRows | None = None
        self._path = ""
        self.toolbar.insertStretch(0, 1)
        self.toolbar.insertWidget(0, ElidedLabel("Too large for colours and comments", "caption"))

    @property
    def line(self) -> int:
        view = self.view
        row = view.selection.caret.row if view.has_caret else view.visible.top.row
        return found.line if (found := view.document.source.row(row)) else 1

    def show_file(self, file: ViewedFile | None) -> None:
        if file and file.has_grown and self._rows:
            self._rows.catch_up()
            return
        if self._rows:
            self._rows.close()
        top = self.view.visible.top if file and file.path == self._path else None
        self._rows, self._path = None, file.path if file else ""
        if file and file.kind == "large":
            rows = self._rows = LogRows(self._bridge, file.path, self, is_file=True)
            rows.asking.connect(self.view.await_screen)
            rows.arrived.connect(self._on_arrived)
            rows.watch(True)
        self.complete, self.file_name = not self._rows, self._path.rpartition("/")[2]
        text = file.text if file else ""
        self.show_document(LogDocument(self._rows) if self._rows else text_document(text))
        if top is not None:

            def go_back() -> bool:
                if is_there := self.complete or top.row < self.view.document.extent.rows:
                    self.view.visible.scroll_to(top)
                return is_there

            self.view.when_loaded(go_back)
        elif file:
            self.wrap_button.setChecked(file.kind != "large")

    def _on_arrived(self) -> None:
        if self._rows:
            self.footer.indexed_share = self._rows.indexed_share
            self.complete = self._rows.indexed_share >= 1
            # Once it is indexed, the tab says when it has changed.
            self._rows.watch(not self.complete)
            self.refresh()
