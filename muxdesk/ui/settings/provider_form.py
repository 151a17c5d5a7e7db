"""Setting up one provider, and testing the connection to it."""

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.presets import PRESETS
from muxdesk.protocol.providers import ProviderStatus
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.form import Field, Note
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.model_trial import ModelTrial
from muxdesk.ui.settings.provider_fields import (
    ENTRY_WIDTH,
    PROTOCOLS,
    ConfigField,
    KeyField,
    WorkspaceField,
    provider_key,
)
from muxdesk.ui.settings.provider_lists import DeploymentList, HeaderList
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.layout import STRETCH, column, row


class ProviderForm(QWidget):
    def __init__(self, live: LiveSettings, name: str) -> None:
        super().__init__()
        self._live, self._name = live, name
        is_preset = name in PRESETS
        self._key = KeyField(live.bridge, name)
        self._url = ConfigField(live, name, "base_url", "Base URL", "")
        self._variable = ConfigField(
            live,
            name,
            "api_key_env",
            "Key variable",
            "The environment variable that holds the key.",
        )
        self._protocol = Dropdown("Protocol", PROTOCOLS)
        self._protocol.setMinimumWidth(current_theme().px(ENTRY_WIDTH))
        self._workspace = WorkspaceField(live.bridge, name)
        self._headers = HeaderList(live.bridge, name)
        self._deployments = DeploymentList(live.bridge, name)
        self._trial = ModelTrial(live.bridge)
        self._test = Button("Test connection")
        self._remove = ConfirmButton(
            *(
                ("Reset", "Forget key and settings")
                if is_preset
                else ("Remove gateway", "Remove for good")
            )
        )
        self._outcome = Note()
        self._outcome.setAccessibleName("Connection result")
        actions = column(
            row(self._test, STRETCH, self._remove),
            self._outcome,
            margins=(Space.L, 6, Space.L, Space.M),
        )
        protocol = Field("Protocol", "", self._protocol)
        fields = (self._key, self._workspace, self._url, protocol, self._variable)
        lists = (self._headers, self._deployments)
        self.setLayout(column(*fields, *lists, actions, self._trial, spacing=0))
        for field in (*fields, *lists):
            field.body.setContentsMargins(Space.L, 6, Space.L, 6)
        self._trial.body.setContentsMargins(Space.L, 0, Space.L, Space.M)
        for field in (protocol, self._variable, self._deployments):
            field.setVisible(not is_preset)
        self._workspace.setVisible(name == "anthropic")
        self._protocol.changed.connect(self._change_protocol)
        self._test.clicked.connect(self._run_test)
        self._remove.confirmed.connect(self._forget)

    def show_status(self, status: ProviderStatus) -> None:
        stored = self._live.current.providers.get(self._name)
        self._key.show_status(status)
        config = stored or ProviderConfig()
        self._url.show_config(config, status.base_url)
        self._variable.show_config(config, "None")
        self._workspace.show_config(config)
        headers = dict(config.headers)
        if not self._workspace.isHidden():
            headers.pop(WorkspaceField.HEADER, None)
        self._headers.show_headers(headers)
        # A preset at its own address needs none.
        self._headers.setVisible(bool(headers or config.base_url))
        self._deployments.load()
        self._protocol.set_value(status.protocol)
        self._remove.setVisible(stored is not None)

    def _run_test(self) -> None:
        for field in (self._url, self._variable, self._key, self._workspace):
            field.commit()
        if (
            self._url.problem.text()
            or self._variable.problem.text()
            or self._outcome.text() == "Connecting…"
        ):
            return
        work = self._live.bridge.service.config.connect(self._name, self._key.unsaved)
        self._trial.hide()
        self._outcome.say("Connecting…", "small")
        self._live.bridge.run(work, self._on_connected, self._on_failed)

    def _change_protocol(self, protocol: str) -> None:
        key = provider_key(self._name, "protocol")
        self._live.save(key, protocol, lambda problem: self._outcome.say(problem, "danger"), self)

    def _forget(self) -> None:
        work = self._live.bridge.service.providers.forget(self._name)
        self._outcome.say("")
        self._trial.hide()
        self._live.bridge.run(work, failed=self._on_failed)

    def _on_connected(self, outcome: tuple[tuple[str, ...] | None, list[str]]) -> None:
        models, known = outcome
        self._trial.offer(known)
        if models is None:
            self._outcome.say("It has no list of models, so try one to see if it works.", "small")
        elif models:
            self._outcome.say(
                f"Connected. It lists {format_count(len(models), 'model')}.", "success"
            )
        else:
            self._outcome.say("Connected, but it lists no models. Add one under Models.", "warning")

    def _on_failed(self, error: MuxdeskError) -> None:
        self._outcome.say(str(error), "danger")
