"""Puts the prompts of a chat's MCP servers in the palette and the composer's `/` list."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from muxdesk.conversation.events import Event, McpChanged
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry, Pending, Slash
from muxdesk.ui.composer.composer import Composer

if TYPE_CHECKING:
    from muxdesk.protocol.mcp import McpPrompt

_SOURCE = "mcp"


class McpPrompts(QObject):
    def __init__(self, chats: Chats, commands: CommandRegistry, composer: Composer) -> None:
        super().__init__(composer)
        self._chats, self._commands, self._composer = chats, commands, composer
        self._read_for: tuple[tuple[str, ...], str | None] = ((), None)
        chats.changed.connect(self._on_changed)
        chats.bridge.event.connect(self._on_event)

    def _on_changed(self) -> None:
        chat = self._chats.current
        now = (chat.mcp_servers, chat.folder if chat.mcp_servers else None)
        if now != self._read_for:
            self._read_for = now
            self._commands.provide(_SOURCE, ())
            self._read()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, McpChanged) and event.server in self._read_for[0]:
            self._read()

    def _read(self) -> None:
        bridge = self._chats.bridge
        work = bridge.service.mcp.prompts(self._chats.current)
        bridge.run(work, partial(self._offer, self._read_for), owner=self)

    def _offer(self, read_for: object, prompts: "Sequence[McpPrompt]") -> None:
        if read_for == self._read_for:
            self._commands.provide(_SOURCE, map(self._as_command, prompts))

    def _as_command(self, prompt: "McpPrompt") -> Command:
        name = "-".join(f"{prompt.server}:{prompt.name}".split())
        return Command(
            f"mcp:{name}",
            f"Prompt: {name}",
            "plug",
            partial(self._fetch, prompt, name),
            slash=Slash(name, prompt.description, prompt.hint),
            needs="chat",
        )

    def _fetch(self, prompt: "McpPrompt", name: str, typed: str) -> Pending | None:
        """Into the composer, since the user should see what they are about to say."""
        chat, composer = self._chats.current, self._composer
        composer.setFocus()
        if not typed and any(required for _, required in prompt.arguments):
            composer.editor.set_text(f"/{name} {composer.editor.text}")
            self._chats.bridge.alert(f"/{name} takes: {prompt.hint}")
            return None
        work = self._chats.bridge.service.mcp.expand_prompt(chat, prompt, typed)
        return Pending(work, lambda parts: composer.drafts.add(chat.id, tuple(parts)))
