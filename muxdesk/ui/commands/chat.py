"""The Chat menu. Without its argument, a slash command opens the matching picker."""

from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.thinking import parse_level
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Pending, Slash, command
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.sessions.operations import ChatOperations
from muxdesk.ui.sessions.sidebar import Sidebar
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane
from muxdesk.ui.window.header import Header
from muxdesk.ui.window.setup_bar import SetupBar

if TYPE_CHECKING:
    from muxdesk.ui.transcript.view import TranscriptView


def _is_busy(chats: Chats) -> bool:
    return chats.activity != "idle"


def _is_idle(chats: Chats) -> bool:
    return chats.activity == "idle"


@command("Write a message", "edit", shortcut="Ctrl+L", needs="chat")
def write_message(composer: Composer) -> None:
    composer.setFocus()


@command("Attach files…", "attach", menu="File/transfer", shortcut="Ctrl+U", needs="chat")
def attach_files(composer: Composer) -> None:
    composer.choose_files()


@command("Queue message for after this turn", "clock", needs="chat")
def queue_message(composer: Composer) -> None:
    composer.queue()


@command("Show or hide the to-do list", "checklist", needs="stored")
def toggle_todos(chats: Chats, pane: ChatPane) -> None:
    if not chats.current.todos:
        raise MuxdeskError("The model has made no to-do list in this chat.")
    pane.todos.toggle()


@command(
    "Stop",
    "stop",
    menu="Chat/turn",
    shortcut="Ctrl+.",
    needs="stored",
    applies=_is_busy,
)
def stop(chats: Chats) -> None:
    chats.stop()


@command("Edit last message", "edit", menu="Chat/turn", needs="stored", applies=_is_idle)
def edit_last_message(transcript: "TranscriptView") -> None:
    transcript.edit_last_message()


@command("Regenerate last reply", "refresh", menu="Chat/turn", needs="stored", applies=_is_idle)
def regenerate_last_reply(transcript: "TranscriptView") -> None:
    transcript.regenerate_last_reply()


@command(
    "Compact",
    "compact",
    menu="Chat/turn",
    slash=Slash("compact", "Summarise earlier messages", "[focus]"),
    needs="stored",
    applies=_is_idle,
)
def compact(chats: Chats, composer: Composer, focus: str) -> Pending | None:
    if composer.agent_options and composer.agent_options.has_command("compact"):
        composer.send_task(chats.current_id, f"/compact {focus}".strip())
        return None
    return Pending(chats.bridge.service.compaction.compact(chats.current_id, focus))


@command(
    "Switch model…",
    "sparkle",
    menu="Chat/set-up",
    shortcut="Ctrl+Shift+M",
    slash=Slash("model", "Switch the model", "[provider:model]"),
    needs="chat",
)
def switch_model(chats: Chats, composer: Composer, name: str) -> Pending | None:
    if ":" not in name:
        composer.model.open(name)
        return None
    facts = chats.bridge.here.config.facts(normalize_model(name))
    return Pending(facts, lambda found: chats.change(model=found.id))


@command(
    "Set reasoning level…",
    "reasoning",
    slash=Slash("thinking", "Set the reasoning level", "[level]"),
    needs="chat",
)
def set_reasoning_level(chats: Chats, composer: Composer, level: str) -> None:
    if level:
        chats.change(thinking=parse_level(level))
    elif composer.level.isHidden():
        raise MuxdeskError("This model has no reasoning levels.")
    else:
        composer.level.open()


@command(
    "Set access mode…",
    "shield-check",
    menu="Chat/set-up",
    shortcut="Ctrl+Shift+E",
    slash=Slash("access", "Choose what the model may do unasked"),
    needs="chat",
)
def set_access_mode(setup: SetupBar) -> None:
    setup.access.open()


@command("Choose tools…", "tool", needs="chat")
def choose_tools(setup: SetupBar) -> None:
    setup.tools.open()


@command(
    "Change folder…",
    "folder",
    menu="Project/folder",
    slash=Slash("folder", "Work in another folder", "[path]"),
    needs="chat",
)
def change_folder(setup: SetupBar, path: str) -> None:
    if path:
        setup.folder.set_folder(path)
    else:
        setup.folder.open()


@command("Next chat", "arrow-down", menu="Go/chats", shortcut="Ctrl+Tab; Ctrl+PgDown", needs="chat")
def next_chat(sidebar: Sidebar) -> None:
    sidebar.step(1)


@command(
    "Previous chat", "arrow-up", menu="Go/chats", shortcut="Ctrl+Shift+Tab; Ctrl+PgUp", needs="chat"
)
def previous_chat(sidebar: Sidebar) -> None:
    sidebar.step(-1)


@command("Next chat that needs you", "help", menu="Go/chats", shortcut="Ctrl+Shift+J", needs="chat")
def next_chat_in_need(chats: Chats, sidebar: Sidebar, toasts: Toasts) -> None:
    if session_id := sidebar.next_in_need():
        chats.open(session_id)
        sidebar.picked.emit()
    else:
        toasts.show("No other chat needs you.")


@command(
    "Rename",
    "edit",
    menu="Chat/keep",
    shortcut="F2",
    slash=Slash("rename", "Rename this chat", "[title]"),
    needs="chat",
)
def rename(chats: Chats, header: Header, sidebar: Sidebar, title: str) -> None:
    if title:
        chats.change(title=" ".join(title.split()))
    elif session_id := sidebar.list.focused_chat():
        sidebar.rename(session_id)
    else:
        header.rename()


@command("Pin or unpin", "pin", menu="Chat/keep", needs="stored")
def toggle_pin(chats: Chats, operations: ChatOperations) -> None:
    operations.toggle_pin(chats.current)


@command("Archive or unarchive", "archive", menu="Chat/keep", needs="stored")
def toggle_archive(chats: Chats, operations: ChatOperations) -> None:
    operations.toggle_archive(chats.current)


@command("Delete", "trash", menu="Chat/keep", needs="stored")
def delete_chat(chats: Chats, operations: ChatOperations) -> None:
    operations.delete(chats.current)


@command("Restore deleted chat", "undo", menu="File/transfer", shortcut="Ctrl+Shift+T")
def restore_deleted_chat(operations: ChatOperations) -> None:
    operations.restore_last()
