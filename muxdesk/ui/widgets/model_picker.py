"""Choosing a model from those that are known, or by typing provider:model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_tokens
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, SettingsChanged
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.models import ModelFacts, normalize_model
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

if TYPE_CHECKING:
    from muxdesk.protocol.providers import ProviderStatus


class ModelPopup(ChoicePopup):
    """`then` gets a model whose provider exists, or "" for the `inherit` option."""

    def __init__(
        self,
        bridge: Bridge,
        anchor: QWidget,
        current: str,
        then: Callable[[str], object],
        inherit: str = "",
        *,
        with_agents: bool = True,
        for_chat: bool = True,
    ) -> None:
        super().__init__(
            anchor,
            (),
            name="Models",
            width=480,
            placeholder="Search, or type provider:model",
            nothing="No known model matches. Type provider:model, or add a provider in Settings.",
            typed=_typed_model,
        )
        self._bridge, self._current, self._then, self._inherit = bridge, current, then, inherit
        self._with_agents = with_agents
        # A chat's models are those of its machine, and those in Settings are this computer's.
        self._service = bridge.here if for_chat else bridge.service
        self._lists: dict[str, Sequence[ModelFacts]] = {"models": (), "agents": ()}
        self.chosen.connect(self._check)
        bridge.event.connect(self._on_event)
        self._load()
        bridge.run(self._service.config.providers(), self._discover)

    def _discover(self, providers: Sequence["ProviderStatus"]) -> None:
        """The table knows the hosted models. Only a server of the user's can say what it holds."""
        from muxdesk.protocol.presets import PRESETS

        for each in providers:
            if each.usable and (each.local or each.name not in PRESETS):
                # An answer comes as SettingsChanged. A server that is down keeps its last list.
                work = self._service.config.test_connection(each.name)
                self._bridge.run(work, failed=lambda _: None)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SettingsChanged):
            self._load()

    def _load(self) -> None:
        bridge = self._bridge
        bridge.run(self._service.config.models(), partial(self._show, "models"), owner=self)
        if self._with_agents:
            # Apart, since finding them waits for the user's shell.
            bridge.run(self._service.agents.models(), partial(self._show, "agents"), owner=self)

    def _show(self, kind: str, listed: Sequence[ModelFacts]) -> None:
        if kind == "agents" and listed == (self._lists[kind] or []):
            return
        self._lists[kind] = listed
        options = [Option("", self._inherit, checked=not self._current)] if self._inherit else []
        for facts in (*self._lists["models"], *self._lists["agents"]):
            window = f" · {format_tokens(facts.context_window)}" if facts.window_known else ""
            detail = f"{'' if facts.accepts_tools else 'no tools · '}{facts.id}{window}"
            checked = facts.id == self._current
            options.append(
                Option(facts.id, facts.agent or model_name(facts.id), detail, checked=checked)
            )
        self.set_options(options)

    def _check(self, model: str) -> None:
        then = self._then
        if model:
            self._bridge.run(self._service.config.facts(model), lambda _: then(model))
        else:
            then(model)


class ModelPicker(Chip):
    """`changed` fires only for the user's choices. `inherit` labels the empty value."""

    changed = Signal(str)

    def __init__(
        self,
        bridge: Bridge,
        name: str,
        *,
        inherit: str = "",
        framed: bool = True,
        with_agents: bool = True,
    ) -> None:
        super().__init__(name, None if framed else "sparkle", chevron=True, framed=framed)
        self._bridge, self._inherit, self._with_agents = bridge, inherit, with_agents
        self._is_in_a_form = framed
        self.set_value("")
        self.clicked.connect(lambda: self.open())

    def set_value(self, model: str) -> None:
        self.value = model
        self.show_text(model_name(model) or self._inherit or "Choose a model")
        self.setToolTip(plain_tooltip(model))

    def open(self, query: str = "") -> None:
        popup = ModelPopup(
            self._bridge,
            self,
            self.value,
            self._on_chosen,
            self._inherit,
            with_agents=self._with_agents,
            for_chat=not self._is_in_a_form,
        )
        popup.search.setText(query)
        popup.open()

    def _on_chosen(self, model: str) -> None:
        if model != self.value:
            self.set_value(model)
            self.changed.emit(model)


def _typed_model(query: str) -> Option | None:
    try:
        model = normalize_model(query)
    except MuxdeskError:
        return None
    return Option(model, f"Use {model}", icon="plus")
