"""Handing a file to the user's editor."""

import asyncio
from pathlib import Path

from muxdesk.base import user_environment
from muxdesk.protocol.file_lines import FileLine
from muxdesk.service.api.terminals import Terminals
from muxdesk.service.core import Core
from muxdesk.shell.environment import command_environment
from muxdesk.workplace.editor import (
    command_over_ssh,
    editor_command,
    find_file,
    start_editor,
    terminal_editor,
)
from muxdesk.workplace.workplace import Workplace


class Editor:
    def __init__(self, core: Core, terminals: Terminals) -> None:
        self._core, self._terminals = core, terminals

    async def locate(self, place: FileLine, session_id: str | None = None) -> FileLine:
        """A relative path is looked for in that chat's folder and repository."""
        file = await asyncio.to_thread(find_file, self._workplace(session_id), place.path)
        return place._replace(path=str(file))

    async def open_over_ssh(self, host: str, place: FileLine) -> bool:
        """False if the user's editor cannot reach a host."""
        environment = await _environment()
        if command := command_over_ssh(self._core.settings.editor, host, place, environment):
            await asyncio.to_thread(start_editor, command, Path.home(), environment)
        return bool(command)

    async def open(
        self, place: FileLine, session_id: str | None = None, *, in_terminal: bool = False
    ) -> None:
        workplace, place = self._workplace(session_id), await self.locate(place, session_id)
        file, environment = Path(place.path), await _environment()
        setting = self._core.settings.editor
        if in_terminal:
            command = terminal_editor(setting, place, environment)
        else:
            command, in_terminal = editor_command(setting, place, environment)
        if in_terminal:
            is_inside = workplace is not None and file.is_relative_to(workplace.root)
            folder = workplace.folder if workplace and is_inside else file.parent
            self._terminals.hold_editor(command, folder, environment)
        else:
            await asyncio.to_thread(start_editor, command, file.parent, environment)

    def _workplace(self, session_id: str | None) -> Workplace | None:
        session = self._core.store.session(session_id) if session_id else None
        return Workplace.of(session, self._core.home) if session else None


async def _environment() -> dict[str, str]:
    # The rest of a command's environment would tell the editor that it has no user.
    return {**user_environment.variables(), "PATH": (await command_environment())["PATH"]}
