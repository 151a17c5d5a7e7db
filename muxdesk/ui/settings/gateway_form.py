"""Adding a provider of one's own."""

import re
from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import ProviderConfig, WireProtocol
from muxdesk.protocol.presets import PRESETS
from muxdesk.ui.settings.form import Field, TextEntry
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.provider_fields import (
    ENTRY_WIDTH,
    PROTOCOLS,
    address_problem,
    provider_key,
)
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.options import Option

# Each one's title, protocol and address. A word in capitals is for the user to replace.
_CLOUDS = {
    "azure": ("Azure OpenAI", "responses", "https://RESOURCE.openai.azure.com/openai/v1"),
    "foundry": (
        "Claude on Foundry",
        "anthropic",
        "https://RESOURCE.services.ai.azure.com/anthropic",
    ),
    "bedrock": (
        "Claude on Bedrock",
        "anthropic",
        "https://bedrock-mantle.REGION.api.aws/anthropic",
    ),
    "bedrock-gpt": (
        "GPT on Bedrock",
        "responses",
        "https://bedrock-mantle.REGION.api.aws/openai/v1",
    ),
}
_BLANK = re.compile(r"\b(RESOURCE|REGION)\b")


class GatewayForm(QWidget):
    added = Signal(str)

    def __init__(self, live: LiveSettings) -> None:
        super().__init__()
        self._live = live
        self._name = TextEntry("Gateway name", "work", ENTRY_WIDTH)
        self._url = TextEntry("Gateway URL", "https://llm.example.com/v1", ENTRY_WIDTH)
        self._protocol = Dropdown("Gateway protocol", PROTOCOLS)
        clouds = (Option(name, title) for name, (title, _, _) in _CLOUDS.items())
        self._service = Dropdown("Gateway service", [Option("", "Any compatible server"), *clouds])
        self._service.changed.connect(self._start_from)
        for dropdown in (self._service, self._protocol):
            dropdown.setMinimumWidth(current_theme().px(ENTRY_WIDTH))
        self._name_field = Field("Gateway name", "Its models are called name:model.", self._name)
        self._url_field = Field("Gateway URL", "", self._url)
        fields = (
            Field("Service", "", self._service),
            self._name_field,
            self._url_field,
            Field("Gateway protocol", "", self._protocol),
        )
        for field in fields:
            field.body.setContentsMargins(Space.L, 6, Space.L, 6)
        add = Button("Add gateway", icon_name="plus")
        actions = row(STRETCH, add, margins=(Space.L, 6))
        self.setLayout(column(*fields, actions, spacing=0, margins=(0, 6)))
        for signal in (add.clicked, self._name.returnPressed, self._url.returnPressed):
            signal.connect(self._add)

    def _start_from(self, cloud: str) -> None:
        _, protocol, url = _CLOUDS.get(cloud, ("", "chat", ""))
        self._name.setText(cloud)
        self._protocol.set_value(protocol)
        self._url.setText(url)
        self._url.setFocus()
        if blank := _BLANK.search(url):
            self._url.setSelection(blank.start(), len(blank[0]))

    def _add(self) -> None:
        name, url = self._name.text().strip().lower(), self._url.text().strip()
        name_problem, url_problem = self._name_problem(name), address_problem(url)
        if blank := _BLANK.search(url):
            url_problem = f"Replace {blank[0]} with the name of your {blank[0].lower()}."
        for field, entry, problem in (
            (self._name_field, self._name, name_problem),
            (self._url_field, self._url, url_problem),
        ):
            field.problem.say(problem)
            entry.show_verdict(problem)
        if not name_problem and not url_problem:
            config = ProviderConfig(protocol=cast(WireProtocol, self._protocol.value), base_url=url)
            work = self._live.bridge.service.config.set(provider_key(name), config)
            self._live.bridge.run(work, lambda _: self._on_added(name), self._on_failed, owner=self)

    def _name_problem(self, name: str) -> str:
        if not re.fullmatch(r"[\w-]{1,40}", name):
            return "Use one word of letters, digits and hyphens."
        is_taken = name in PRESETS or name in self._live.current.providers
        return f"There is a provider called {name} already." if is_taken else ""

    def _on_added(self, name: str) -> None:
        self._name.clear()
        self._url.clear()
        self._service.set_value("")
        self.added.emit(name)

    def _on_failed(self, error: MuxdeskError) -> None:
        self._name_field.problem.say(str(error))
