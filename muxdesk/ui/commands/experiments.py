"""An experiment, switched for one chat."""

from muxdesk.protocol.settings.overrides import for_chat
from muxdesk.protocol.settings.schema import SettingInfo, describe_settings
from muxdesk.ui.command_registry import Command, command
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup
from muxdesk.ui.window.main_window import MainWindow


def _switch(info: SettingInfo) -> Command:
    name = info.key.partition(".")[2]

    def is_on(window: MainWindow) -> bool:
        return bool(
            getattr(for_chat(window.chats.settings, window.chats.current).experiments, name)
        )

    def toggle(window: MainWindow) -> None:
        chats, wanted = window.chats, not is_on(window)
        own = {**dict(chats.current.experiments), name: wanted}
        # Back at what Settings says, the chat follows Settings again.
        if wanted == getattr(chats.settings.experiments, name):
            del own[name]
        chats.change(experiments=tuple(own.items()))
        text = f"{info.row.title} is {'on' if wanted else 'off'} in this chat."
        if name == "system1" and wanted and not chats.settings.system1.model:
            _offer_cheap_model(window, text)
        else:
            window.toasts.show(text)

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


def _offer_cheap_model(window: MainWindow, text: str) -> None:
    bridge, model = window.chats.bridge, window.chats.current.model

    def offer(cheap: object) -> None:
        if isinstance(cheap, str) and cheap != model:
            use = (
                f"Use {cheap.partition(':')[2]}",
                lambda: bridge.run(bridge.service.config.set("system1.model", cheap)),
            )
            window.toasts.show(f"{text} A cheaper model than the chat's would do.", action=use)
        else:
            window.toasts.show(text)

    bridge.run(bridge.service.config.cheap_model(model), offer, offer, owner=window)


_SWITCHES = tuple(_switch(each) for each in describe_settings() if each.shape.experiment)


@command("Choose this chat's experiments…", "flask", needs="chat")
def choose_experiments(window: MainWindow) -> None:
    options = [
        Option(each.id, each.title, checked=bool(each.checked and each.checked(window)))
        for each in _SWITCHES
    ]
    popup = ChoicePopup(window, options, name="Experiments in this chat", width=320)
    popup.chosen.connect(window.commands.run)
    popup.open()


COMMANDS = (*_SWITCHES, choose_experiments)
