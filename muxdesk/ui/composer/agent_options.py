"""What an agent offers beside its models: its modes and other options, and its commands."""

from functools import partial

from muxdesk.protocol.agents import AgentCommand, AgentOffer, option_key
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry, Slash
from muxdesk.ui.composer.editor import Editor
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_SOURCE = "agent"
_ABOUT_CHARS = 90


class AgentOptions(Chip):
    def __init__(self, chats: Chats, commands: CommandRegistry, editor: Editor) -> None:
        super().__init__("Agent's options", "settings", chevron=True, framed=False)
        self._chats, self._commands, self._editor = chats, commands, editor
        self._model, self._offer = "", AgentOffer()
        self._checked: set[str] = set()
        self.hide()
        self.show_text("Options")
        self.clicked.connect(self._open)

    def has_command(self, name: str) -> bool:
        return any(each.name == name for each in self._offer.commands)

    def follow(self, model: str) -> None:
        """The chat's agent, or nothing."""
        if model != self._model:
            self._model = model
            self._show(model, AgentOffer())
        if model:
            bridge = self._chats.bridge
            bridge.run(bridge.here.agents.offer(model), partial(self._show, model), owner=self)

    def _show(self, model: str, offer: AgentOffer | None) -> None:
        if model != self._model:
            return
        if offer is None and model not in self._checked:
            self._checked.add(model)
            # What it offers comes as SettingsChanged. A problem is told with the first message.
            bridge = self._chats.bridge
            bridge.run(bridge.here.agents.check(model), failed=lambda _: None, owner=self)
        self._offer = offer or AgentOffer()
        self.setVisible(bool(self._options()))
        self._commands.provide(_SOURCE, ())
        taken = self._commands.by_slash_name
        commands = [self._as_command(each, each.name in taken) for each in self._offer.commands]
        if self._options():
            title = "Agent's options…"
            commands.append(Command("agent_options", title, "settings", self._open, needs="chat"))
        self._commands.provide(_SOURCE, commands)

    def _options(self) -> list[Option]:
        chat, listed = self._chats.current, []
        for option in self._offer.options:
            if option.category in ("model", "thought_level"):
                continue
            key = option_key(self._model, option)
            current = option.chosen(dict(chat.agent_options).get(key), chat.access == "full")
            for choice in option.choices:
                is_barred = choice.needs_full_access and chat.access != "full"
                label, detail = f"{option.name}: {choice.name}", "Needs Full access" * is_barred
                checked, value = choice.value == current, f"{key}\n{choice.value}"
                listed.append(Option(value, label, detail, checked=checked, enabled=not is_barred))
        return listed

    def _open(self) -> None:
        popup = ChoicePopup(self, self._options(), name=self.accessibleName(), width=340)
        popup.chosen.connect(self._choose)
        popup.open()

    def _choose(self, chosen: str) -> None:
        key, _, value = chosen.partition("\n")
        options = dict(self._chats.current.agent_options) | {key: value}
        self._chats.change(agent_options=tuple(options.items()))

    def _as_command(self, command: AgentCommand, is_taken: bool) -> Command:
        name = f"{_SOURCE}:{command.name}" if is_taken else command.name
        about = command.description.partition("\n")[0].partition(". ")[0][:_ABOUT_CHARS]
        return Command(
            f"{_SOURCE}:{command.name}",
            f"Agent's command: {command.name}",
            "command",
            partial(self._editor.start_with, f"/{name} "),
            slash=Slash(name, about, command.hint[:_ABOUT_CHARS], is_message=True),
            needs="chat",
        )
