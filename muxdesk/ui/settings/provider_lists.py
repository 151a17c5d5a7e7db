"""The two lists in a provider's form: its headers and its deployments."""

from collections.abc import Coroutine, Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.providers import FROM_KEYRING, variables_in
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Field, TextEntry
from muxdesk.ui.settings.provider_fields import is_variable_name
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import column, row
from muxdesk.ui.widgets.options import Option

Work = Coroutine[Any, Any, None]
_PLACES = (
    Option("keyring", "In the keyring"),
    Option("variable", "From a variable"),
    Option("settings", "In the settings"),
)


class _PairList(Field):
    """Named things that can be removed, and a line for a new one that shows on request."""

    def __init__(
        self,
        bridge: Bridge,
        noun: str,
        about: str,
        name: TextEntry,
        value: TextEntry,
        *between: QWidget,
    ) -> None:
        self._bridge, self._name, self._value = bridge, name, value
        self._shown: Mapping[str, str] = {}
        opener, save = Button(f"Add {noun}", icon_name="plus"), Button(f"Save {noun}")
        super().__init__(f"{noun.capitalize()}s", about, opener)
        self._rows, self._editor = QWidget(), QWidget()
        for entry in (name, value):
            entry.stretch()
            entry.returnPressed.connect(save.click)
        self._editor.setLayout(row(name, *between, value, save))
        for place, part in enumerate((self._rows, self._editor), 1):
            self.body.insertWidget(place, part)
            part.hide()
        opener.clicked.connect(self._toggle_editor)
        save.clicked.connect(self._save)

    def add(self, name: str, value: str) -> Work:
        raise NotImplementedError

    def remove(self, name: str) -> Work:
        raise NotImplementedError

    def show_pairs(self, pairs: Mapping[str, str]) -> None:
        if pairs == self._shown:
            return
        lines = []
        for name, about in pairs.items():
            remove = IconButton("trash", f"Remove {name}")
            remove.clicked.connect(partial(self._remove, name))
            lines.append(row(Label(name, "mono"), ElidedLabel(about, "small"), remove))
            lines[-1].setStretch(1, 1)
        earlier, self._rows, self._shown = self._rows, QWidget(), pairs
        self._rows.setLayout(column(*lines, spacing=Space.XS))
        self.body.replaceWidget(earlier, self._rows)
        self._rows.setVisible(bool(pairs))
        earlier.hide()
        earlier.deleteLater()

    def _toggle_editor(self) -> None:
        self._editor.setVisible(self._editor.isHidden())
        self._name.setFocus()
        self.problem.say("")

    def _save(self) -> None:
        try:
            work = self.add(self._name.text(), self._value.text())
        except MuxdeskError as error:
            self._on_failed(error)
        else:
            self._bridge.run(work, self._on_saved, self._on_failed, owner=self)

    def _remove(self, name: str) -> None:
        self._bridge.run(self.remove(name), failed=self._on_failed, owner=self)

    def _on_saved(self, _: None) -> None:
        self._name.clear()
        self._value.clear()
        self._editor.hide()
        self.problem.say("")

    def _on_failed(self, error: MuxdeskError) -> None:
        self.problem.say(str(error))


class HeaderList(_PairList):
    def __init__(self, bridge: Bridge, provider: str) -> None:
        self._provider = provider
        self._place = Dropdown("Header kept", _PLACES)
        name, value = TextEntry("Header name", "Name"), TextEntry("Header value")
        super().__init__(bridge, "header", "Sent with every request.", name, value, self._place)
        self._place.changed.connect(self._on_place_changed)
        self._on_place_changed(self._place.value)

    def show_headers(self, headers: Mapping[str, str]) -> None:
        self.show_pairs({name: _whereabouts(value) for name, value in headers.items()})

    def add(self, name: str, value: str) -> Work:
        if self._place.value == "variable" and not variables_in(value):
            # This is written to the settings file, so a secret pasted by mistake must not pass.
            if not is_variable_name(value):
                raise MuxdeskError("Type a variable's name in capitals, such as TEAM_TOKEN.")
            value = f"${{{value.strip().removeprefix('$')}}}"
        secret = self._place.value == "keyring"
        return self._bridge.service.providers.set_header(self._provider, name, value, secret=secret)

    def remove(self, name: str) -> Work:
        return self._bridge.service.providers.remove_header(self._provider, name)

    def _on_place_changed(self, place: str) -> None:
        modes = TextEntry.EchoMode
        self._value.setEchoMode(modes.Password if place == "keyring" else modes.Normal)
        self._value.setPlaceholderText("TEAM_TOKEN" if place == "variable" else "Value")


class DeploymentList(_PairList):
    def __init__(self, bridge: Bridge, provider: str) -> None:
        self._provider = provider
        name, model = (
            TextEntry("Deployment name", "Its name"),
            TextEntry("Same as", "claude-sonnet-5-6"),
        )
        about = "Models that this server has under names of your own."
        super().__init__(bridge, "deployment", about, name, model, Label("is the same as", "small"))

    def load(self) -> None:
        def show(models: Mapping[str, str]) -> None:
            self.show_pairs({name: f"The same as {model}" for name, model in models.items()})

        work = self._bridge.service.providers.deployments(self._provider)
        self._bridge.run(work, show, self._on_failed, owner=self)

    def add(self, name: str, value: str) -> Work:
        return self._bridge.service.providers.add_deployment(self._provider, name, value)

    def remove(self, name: str) -> Work:
        return self._bridge.service.providers.remove_deployment(self._provider, name)


def _whereabouts(value: str) -> str:
    """Never the value, which may be a secret that was written into the file."""
    if FROM_KEYRING in value:
        return "In the keyring"
    names = variables_in(value)
    return f"From {', '.join(names)}" if names else "In the settings"
