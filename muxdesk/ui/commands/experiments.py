"""An experiment, switched for one chat."""

from PySide6.QtWidgets import QWidget

from muxdesk.conversation.model_names import model_name
from muxdesk.protocol.experiments import EXPERIMENTS, for_chat, is_in_use, switches_for
from muxdesk.protocol.settings.schema import SettingInfo, describe_settings, value_of
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry, command
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup
from muxdesk.ui.widgets.toast import Toasts


def _switch(info: SettingInfo) -> Command:
    name = info.key.partition(".")[2]

    def is_on(chats: Chats) -> bool:
        return is_in_use(for_chat(chats.settings, chats.current), name)

    def toggle(chats: Chats, toasts: Toasts) -> None:
        wanted = not is_on(chats)
        own = dict(chats.current.experiments) | (switches_for(name) if wanted else {name: False})
        # Back at what Settings says, the chat follows Settings again.
        for each in switches_for(name) if wanted else [name]:
            if own[each] == getattr(chats.settings.experiments, each):
                del own[each]
        chats.change(experiments=tuple(own.items()))
        text = f"{info.row.title} is {'on' if wanted else 'off'} in this chat."
        if wanted and (key := EXPERIMENTS[name].model_key) and not value_of(chats.settings, key):
            _offer_cheap_model(chats, toasts, text, key)
        else:
            toasts.show(text)

    title = f"{info.row.title} in this chat"
    return Command(
        f"chat_{name}",
        title,
        "flask",
        toggle,
        "Chat/experiments",
        needs="chat",
        checked=is_on,
        in_palette=False,
    )


def _offer_cheap_model(chats: Chats, toasts: Toasts, text: str, key: str) -> None:
    bridge, model = chats.bridge, chats.current.model

    def offer(cheap: object) -> None:
        if isinstance(cheap, str) and cheap != model:
            use = (
                f"Use {model_name(cheap)}",
                lambda: bridge.run(bridge.service.config.set(key, cheap)),
            )
            toasts.show(f"{text} A cheaper model than the chat's would do.", action=use)
        else:
            toasts.show(text)

    bridge.run(bridge.service.config.cheap_model(model), offer, offer, owner=toasts)


_SWITCHES = tuple(_switch(each) for each in describe_settings() if each.shape.experiment)


@command("Choose this chat's experiments…", "flask", needs="chat")
def choose_experiments(window: QWidget, commands: CommandRegistry) -> None:
    options = [Option(each.id, each.title, checked=commands.is_checked(each)) for each in _SWITCHES]
    popup = ChoicePopup(window, options, name="Experiments in this chat", width=320)
    popup.chosen.connect(commands.run)
    popup.open()


COMMANDS = (*_SWITCHES, choose_experiments)
