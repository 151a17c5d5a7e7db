"""Browsing a host's folders."""

import os
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.routing import bare, host_of
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.widgets.options import Option, match_options
from muxdesk.ui.widgets.popup import ChoicePopup

# No folder's name is empty.
_THIS_ONE = ""


class FolderBrowser(ChoicePopup):
    """A row leads into its folder, and the first row chooses the present one."""

    def __init__(
        self, window: QWidget, bridge: Bridge, start: str, then: Callable[[str], object]
    ) -> None:
        """`start` carries the host's name. It may be relative to the user's home there."""
        self._host = host_of(start)
        super().__init__(
            window,
            (),
            name="Folders on the host",
            width=560,
            placeholder=f"Search, or type a path on {self._host}",
            nothing="Nothing to show yet",
            typed=_typed_path,
        )
        self._bridge, self._then = bridge, then
        self._folder: str | None = None
        self._is_moving = False
        self._go(bare(start))

    def matching(self, query: str) -> list[Option]:
        if not query:
            return list(self._options)
        inside = [each for each in self._options if each.value not in (_THIS_ONE, os.pardir)]
        return match_options(inside, query)

    def _on_chosen(self, value: str) -> None:
        if self._is_moving:
            return
        if value != _THIS_ONE:
            self._go(value)
        elif self._folder:
            self.dismiss()
            self._then(self._folder)

    def _go(self, typed: str) -> None:
        files = self._bridge.on(self._host).files

        async def read() -> tuple[str, Sequence[str]]:
            folder = await files.find_folder(typed, self._folder)
            return folder, await files.folders(folder)

        def on_failed(error: MuxdeskError) -> None:
            self._is_moving = False
            self._bridge.alert(f"{self._host}: {error}", "warning")
            if self._folder is None and typed:
                self._go("")

        self._is_moving = True
        self._bridge.run(read(), lambda found: self._show(*found), on_failed, owner=self)

    def _show(self, folder: str, names: Sequence[str]) -> None:
        self._folder, self._is_moving = folder, False
        options = [Option(_THIS_ONE, "Open this folder", reveal(folder).text, icon="check")]
        if bare(folder) != "/":
            options.append(Option(os.pardir, "Up", icon="arrow-up"))
        options += [Option(f"./{name}", reveal(name).text, icon="folder") for name in names]
        self._options = ()
        self.search.clear()
        self.set_options(options)


def _typed_path(query: str) -> Option | None:
    is_path = "/" in query or query in ("~", os.pardir)
    return Option(query, f"Go to {query}", icon="arrow-right") if is_path else None
