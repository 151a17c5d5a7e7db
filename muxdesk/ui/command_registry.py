"""The one table behind the menus, the shortcuts, the palette and the composer's `/` list.

The window's own commands are declared in `ui/commands/`.
"""

import inspect
from collections.abc import Callable, Coroutine, Iterable
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from PySide6.QtCore import QObject, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.chats import NEW_CHAT, Chats

T = TypeVar("T")


class Slash(NamedTuple):
    """How a command is typed in the composer."""

    name: str
    about: str
    # Such as "[path]". With one, the action's last parameter gets the typed words.
    argument: str = ""
    # The line is sent as a message, and the service adds what it calls for.
    is_message: bool = False


class Pending(NamedTuple):
    """Work for the service that an action hands back, so that its failure is the command's."""

    work: Coroutine[Any, Any, Any]
    then: Callable[[Any], object] | None = None


class Pages(Protocol):
    """What a command may bring into view."""

    def new_chat(self, folder: str | None) -> None: ...
    def show_settings(self, page: str = "") -> None: ...
    def show_welcome(self) -> None: ...
    def show_inspector(self, tab: str) -> None: ...


# What an action gets for a parameter of this name, and where the window has it.
SUBJECTS: dict[str, Callable[[Any], object]] = {
    "pages": lambda window: window,
    # As a plain QWidget: a parent for dialogs, and something to close.
    "window": lambda window: window,
    "chats": attrgetter("chats"),
    "columns": attrgetter("columns"),
    "commands": attrgetter("commands"),
    "composer": attrgetter("chat.composer"),
    "header": attrgetter("chat.header"),
    "hosts": attrgetter("hosts"),
    "inspector": attrgetter("inspector"),
    "operations": attrgetter("operations"),
    "palette": attrgetter("command_palette"),
    "pane": attrgetter("chat"),
    "plan": attrgetter("chat.plan"),
    "setup": attrgetter("chat.setup"),
    "sidebar": attrgetter("sidebar"),
    "terminals": attrgetter("terminals"),
    "toasts": attrgetter("toasts"),
    "transcript": attrgetter("chat.transcript"),
}
# Its parameters name the subjects that it acts on. It raises MuxdeskError to refuse.
Action = Callable[..., Pending | None]
# "chat" first brings the chat into view. "stored" also needs one that has a message.
Needs = Literal["chat", "stored"] | None


class Command(NamedTuple):
    id: str
    title: str
    icon: str
    action: Action
    # "Menu/group". A line separates the groups of a menu.
    menu: str = ""
    # Alternatives are separated by "; ".
    shortcut: str = ""
    slash: Slash | None = None
    needs: Needs = None
    # Takes subjects, as the action does.
    checked: Callable[..., bool] | None = None
    in_palette: bool = True
    # The focused widget handles the shortcut itself, and the menu only shows it.
    shortcut_is_native: bool = False
    # Takes subjects. While it is false, the menu greys the command out.
    applies: Callable[..., bool] | None = None


def command(
    title: str,
    icon: str,
    *,
    menu: str = "",
    shortcut: str = "",
    slash: Slash | None = None,
    needs: Needs = None,
    checked: Callable[..., bool] | None = None,
    in_palette: bool = True,
    applies: Callable[..., bool] | None = None,
) -> Callable[[Action], Command]:
    """Make a function a command, with the function's name as its id."""

    def declare(action: Action) -> Command:
        shown = (menu, shortcut, slash, needs, checked, in_palette)
        return Command(action.__name__, title, icon, action, *shown, applies=applies)

    return declare


class CommandRegistry(QObject):
    starting = Signal(object)
    finished = Signal()
    # The chat's id, why the command failed, and the line that was typed if it had an argument.
    refused = Signal(str, str, str)

    def __init__(self, window: QObject, chats: Chats, built_in: Iterable[Command]) -> None:
        super().__init__(window)
        self._window, self._chats = window, chats
        self._by_source = {"": tuple(built_in)}

    @property
    def all(self) -> list[Command]:
        return [each for commands in self._by_source.values() for each in commands]

    @property
    def by_slash_name(self) -> dict[str, Command]:
        """Of two with one name the earlier wins, so nothing can take over a built-in one."""
        found: dict[str, Command] = {}
        for each in self.all:
            if each.slash is not None:
                found.setdefault(each.slash.name.lower(), each)
        return found

    def provide(self, source: str, commands: Iterable[Command]) -> None:
        """Replace the commands from a source that changes, such as a folder's skills.

        They are in the palette and the composer, and have no menu or shortcut.
        """
        self._by_source[source] = tuple(commands)

    def is_available(self, command: Command) -> bool:
        return command.needs != "stored" or self._chats.current_id != NEW_CHAT

    def applies(self, command: Command) -> bool:
        return self.is_available(command) and (not command.applies or self._call(command.applies))

    def is_checked(self, command: Command) -> bool:
        return command.checked is not None and self._call(command.checked)

    def runner(self, command_id: str) -> Callable[[], None]:
        """For connecting a signal, whatever it carries, to a command."""
        return lambda: self.run(command_id)

    def run(self, command_id: str, argument: str = "") -> None:
        command = {each.id: each for each in reversed(self.all)}[command_id]
        chat_id, slash = self._chats.current_id, command.slash

        def refuse(error: MuxdeskError) -> None:
            typed = f"/{slash.name} {argument}" if slash and argument else ""
            self.refused.emit(chat_id, str(error), typed)

        self.starting.emit(command)
        try:
            if not self.is_available(command):
                name = f"/{slash.name}" if slash else f"“{command.title}”"
                raise MuxdeskError(f"There is nothing for {name} yet. Send a message first.")
            if pending := self._call(command.action, argument):
                self._chats.bridge.run(pending.work, pending.then, refuse, owner=self)
        except MuxdeskError as error:
            refuse(error)
        self.finished.emit()

    def _call(self, function: Callable[..., T], words: str = "") -> T:
        names = inspect.signature(function).parameters
        return function(*(SUBJECTS[n](self._window) if n in SUBJECTS else words for n in names))
