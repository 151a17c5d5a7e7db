"""From a host's name to a new chat in one of its folders."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.routing import bare, host_of, on_host
from muxdesk.ui.chats import Chats
from muxdesk.ui.hosts.dialog import HostDialog
from muxdesk.ui.hosts.folders import FolderBrowser
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup
from muxdesk.ui.widgets.toast import Toasts


class HostOpener(QObject):
    def __init__(
        self, window: QWidget, chats: Chats, toasts: Toasts, new_chat: Callable[[str], object]
    ) -> None:
        super().__init__(window)
        self._window, self._chats, self._bridge = window, chats, chats.bridge
        self._toasts, self._new_chat = toasts, new_chat
        # By host: what is to follow once it is online.
        self._next: dict[str, Callable[[], object]] = {}
        self._bridge.host_changed.connect(self._on_changed)

    def choose_host(self) -> None:
        def offer(configured: Sequence[str]) -> None:
            names = dict.fromkeys((*self._bridge.hosts, *configured))
            popup.set_options([Option(each, each, icon="server") for each in names])

        popup = ChoicePopup(
            self._window,
            (),
            name="Hosts",
            width=560,
            placeholder="Choose a host, or type user@host",
            nothing="Type a host as you would for ssh. Those in ~/.ssh/config appear here.",
            typed=_typed_host,
        )
        popup.chosen.connect(lambda name: self._connect(name, partial(self._browse, name, "")))
        offer(())
        popup.open()
        self._bridge.run(self._bridge.service.hosts.names(), offer, owner=popup)

    def open(self, place: str) -> None:
        """`HOST:FOLDER`, where the folder may be relative, or empty for the user to choose it."""
        host, typed = host_of(place), bare(place)

        def find() -> None:
            work = self._bridge.on(host).files.find_folder(typed)
            self._bridge.run(work, self._new_chat, lambda _: self._browse(host, typed), owner=self)

        self._connect(host, find if typed else partial(self._browse, host, ""))

    def reconnect(self, name: str) -> None:
        self._connect(name, None)

    def _connect(self, name: str, then: Callable[[], object] | None) -> None:
        try:
            host = self._bridge.add_host(name)
        except MuxdeskError as error:
            self._bridge.show_error(error)
            return
        if host.is_online and then:
            then()
        elif not host.is_online:
            self._next |= {name: then} if then else {}
            if host.asker:
                # Its dialog is open already.
                return
            dialog = HostDialog(self._window, self._bridge, host)
            dialog.connected.connect(lambda: self._next.pop(name, lambda: None)())
            dialog.cancelled.connect(partial(self._give_up, name))

    def _give_up(self, name: str) -> None:
        self._next.pop(name, None)
        if name not in self._chats.listed_hosts:
            self._bridge.remove_host(name)

    def _on_changed(self, name: str) -> None:
        """The user has left the dialog and may be typing, so the news is a toast."""
        host = self._bridge.hosts.get(name)
        if not host or host.asker or name not in self._next:
            return
        if host.is_online:
            self._toasts.show(f"{name} is ready.", action=("Open a folder", self._next.pop(name)))
        elif not host.is_connecting:
            again = partial(self._connect, name, self._next.pop(name))
            self._toasts.show(f"{name} is not connected.", "warning", ("Connect", again))

    def _browse(self, host: str, start: str) -> None:
        FolderBrowser(self._window, self._bridge, on_host(host, start), self._new_chat).open()


def _typed_host(query: str) -> Option | None:
    name = query.removeprefix("ssh ").strip()
    return Option(name, f"Connect to {name}", icon="plus") if name else None
