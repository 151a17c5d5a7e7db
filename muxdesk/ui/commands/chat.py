"""The Chat menu. Without its argument, a slash command opens the matching picker."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.thinking import parse_level
from muxdesk.ui.command_registry import Pending, Slash, command
from muxdesk.ui.window.main_window import MainWindow


@command("Write a message", "edit", menu="Chat/turn", shortcut="Ctrl+L", needs="chat")
def write_message(window: MainWindow) -> None:
    window.chat.composer.setFocus()


@command("Attach files…", "attach", menu="Chat/turn", shortcut="Ctrl+U", needs="chat")
def attach_files(window: MainWindow) -> None:
    window.chat.composer.choose_files()


@command("Go to approval", "shield", menu="Chat/turn", shortcut="Ctrl+Shift+A", needs="stored")
def go_to_approval(window: MainWindow) -> None:
    if not window.chat.transcript.focus_approval():
        window.chat.question.setFocus()


@command("Queue message for after this turn", "clock", menu="Chat/turn", needs="chat")
def queue_message(window: MainWindow) -> None:
    window.chat.composer.queue()


@command("Show or hide the to-do list", "checklist", menu="Chat/turn", needs="stored")
def toggle_todos(window: MainWindow) -> None:
    if not window.chats.current.todos:
        raise MuxdeskError("The model has made no to-do list in this chat.")
    window.chat.todos.toggle()


@command("Stop", "stop", menu="Chat/turn", shortcut="Ctrl+.", needs="stored")
def stop(window: MainWindow) -> None:
    window.chats.stop()


@command("Edit last message", "edit", menu="Chat/turn", needs="stored")
def edit_last_message(window: MainWindow) -> None:
    window.chat.transcript.edit_last_message()


@command("Regenerate last reply", "refresh", menu="Chat/turn", needs="stored")
def regenerate_last_reply(window: MainWindow) -> None:
    window.chat.transcript.regenerate_last_reply()


@command(
    "Compact",
    "compact",
    menu="Chat/turn",
    slash=Slash("compact", "Summarise earlier messages", "[focus]"),
    needs="stored",
)
def compact(window: MainWindow, focus: str) -> Pending:
    chats = window.chats
    return Pending(chats.bridge.service.compaction.compact(chats.current_id, focus))


@command(
    "Switch model…",
    "sparkle",
    menu="Chat/set-up",
    shortcut="Ctrl+Shift+M",
    slash=Slash("model", "Switch the model", "[provider:model]"),
    needs="chat",
)
def switch_model(window: MainWindow, name: str) -> Pending | None:
    if ":" not in name:
        window.chat.composer.model.open(name)
        return None
    facts = window.chats.bridge.service.config.facts(normalize_model(name))
    return Pending(facts, lambda found: window.chats.change(model=found.id))


@command(
    "Set reasoning level…",
    "reasoning",
    menu="Chat/set-up",
    slash=Slash("thinking", "Set the reasoning level", "[level]"),
    needs="chat",
)
def set_reasoning_level(window: MainWindow, level: str) -> None:
    if level:
        window.chats.change(thinking=parse_level(level))
    elif window.chat.composer.level.isHidden():
        raise MuxdeskError("This model has no reasoning levels.")
    else:
        window.chat.composer.level.open()


@command("Set access mode…", "shield-check", menu="Chat/set-up", needs="chat")
def set_access_mode(window: MainWindow) -> None:
    window.chat.header.access.open()


@command("Choose tools…", "tool", menu="Chat/set-up", needs="chat")
def choose_tools(window: MainWindow) -> None:
    window.chat.header.tools.open()


@command(
    "Change folder…",
    "folder",
    menu="Chat/set-up",
    slash=Slash("folder", "Work in another folder", "[path]"),
    needs="chat",
)
def change_folder(window: MainWindow, path: str) -> None:
    if path:
        window.chat.header.folder.set_folder(path)
    else:
        window.chat.header.folder.open()


@command("Next chat", "arrow-down", menu="Chat/go", shortcut="Ctrl+Tab; Ctrl+PgDown", needs="chat")
def next_chat(window: MainWindow) -> None:
    window.sidebar.step(1)


@command(
    "Previous chat", "arrow-up", menu="Chat/go", shortcut="Ctrl+Shift+Tab; Ctrl+PgUp", needs="chat"
)
def previous_chat(window: MainWindow) -> None:
    window.sidebar.step(-1)


@command(
    "Rename",
    "edit",
    menu="Chat/keep",
    shortcut="F2",
    slash=Slash("rename", "Rename this chat", "[title]"),
    needs="chat",
)
def rename(window: MainWindow, title: str) -> None:
    if title:
        window.chats.change(title=" ".join(title.split()))
    elif session_id := window.sidebar.list.focused_chat():
        window.sidebar.rename(session_id)
    else:
        window.chat.header.rename()


@command("Pin or unpin", "pin", menu="Chat/keep", needs="stored")
def toggle_pin(window: MainWindow) -> None:
    window.operations.toggle_pin(window.chats.current)


@command("Archive or unarchive", "archive", menu="Chat/keep", needs="stored")
def toggle_archive(window: MainWindow) -> None:
    window.operations.toggle_archive(window.chats.current)


@command("Delete", "trash", menu="Chat/keep", needs="stored")
def delete_chat(window: MainWindow) -> None:
    window.operations.delete(window.chats.current)


@command("Restore deleted chat", "undo", menu="Chat/keep", shortcut="Ctrl+Shift+T")
def restore_deleted_chat(window: MainWindow) -> None:
    window.operations.restore_last()
